"""Who may use the hub: people, their roles, and API tokens."""
