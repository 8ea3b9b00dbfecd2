"""The SQLite store: history, state and the outbox."""
