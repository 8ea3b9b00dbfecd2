"""Events and reading messages on their way to the broker.

Events are sent from the journal, by a cursor for each topic. A message is added and marked as sent in memory;
`write` puts both into the store's next transaction.
"""

import sqlite3
from collections.abc import Collection
from typing import NamedTuple

_CONSUMER = "mqtt "  # and the topic
# Fewer than this wait for a commit that is needed anyway, which spares the disk. After a crash they go out again.
_SENT_READINGS_WORTH_A_COMMIT = 100
UNSENT_EVENTS = (
    f"events LEFT JOIN cursors ON consumer = '{_CONSUMER}' || topic"
    " WHERE topic IS NOT NULL AND events.sequence > coalesce(cursors.sequence, 0)"
)


class Message(NamedTuple):
    sequence: int
    topic: str
    payload: bytes
    retain: bool


class Outbox:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.limit = 0  # how many reading messages are kept, unless more topics than that have one to retain
        self.shed = 0  # how many have been dropped to keep to it
        (self._sequence,) = connection.execute("SELECT coalesce(max(sequence), 0) FROM reading_messages").fetchone()
        self.unsent_events: dict[str, int] = dict(
            connection.execute(f"SELECT topic, count(*) FROM {UNSENT_EVENTS} GROUP BY 1")
        )
        self._stored_readings: int = connection.execute("SELECT count(*) FROM reading_messages").fetchone()[0]
        self._newest_to_retain: dict[str, int] = dict(
            connection.execute("SELECT topic, max(sequence) FROM reading_messages WHERE retain GROUP BY 1")
        )
        self._new_events: list[tuple[int, int, float, bytes, str | None]] = []
        self._released = 0  # how many of those are in `unsent_events`
        self._new_readings: list[Message] = []
        self._sent_events: dict[str, int] = {}  # the last sequence number, by topic
        self._sent_readings: set[int] = set()
        self._left_after_write = self._shed_by_write = 0
        self._last_shed = 0  # no message with a higher sequence number has been shed
        self._last_written: list[Message] = []  # these usually go next, so they need no query
        self._is_closing = False

    def reconnect(self, connection: sqlite3.Connection) -> None:
        """Go on with another connection to the same rows."""
        self._connection = connection

    @property
    def waiting_readings(self) -> int:
        return max(0, self._stored_readings - len(self._sent_readings))

    @property
    def depth(self) -> int:
        return sum(self.unsent_events.copy().values()) + self.waiting_readings

    @property
    def has_changes(self) -> bool:
        enough_sent = len(self._sent_readings) >= (1 if self._is_closing else _SENT_READINGS_WORTH_A_COMMIT)
        return bool(self._new_events or self._new_readings or self._sent_events or enough_sent)

    def record_all_sent(self) -> None:
        """Have the next commit record every message that has gone, as before a stop."""
        self._is_closing = bool(self._sent_readings)

    def add_event(self, sequence: int, transformer: int, time: float, record: bytes, topic: str | None) -> None:
        """Log an event at a place in the journal, and queue it if there is a topic to send it to."""
        self._new_events.append((sequence, transformer, time, record, topic))

    def release_events(self) -> None:
        """Let the new events go out: once they are committed, or once it is clear that they cannot be."""
        for *_, topic in self._new_events[self._released :]:
            if topic:
                self.unsent_events[topic] = self.unsent_events.get(topic, 0) + 1
        self._released = len(self._new_events)

    def add_reading(self, topic: str, payload: bytes, retain: bool) -> None:
        self._sequence += 1
        self._new_readings.append(Message(self._sequence, topic, payload, retain))

    def next_event(self, topic: str) -> Message:
        """The oldest event on one of `unsent_events`; from memory, if the disk would not take it."""
        sent = self._sent_events.get(topic, 0)
        query = (
            "SELECT sequence, record FROM events WHERE topic = ?1 AND sequence > max(?2, coalesce("
            f"(SELECT sequence FROM cursors WHERE consumer = '{_CONSUMER}' || ?1), 0)) ORDER BY 1 LIMIT 1"
        )
        sequence, record = self._connection.execute(query, (topic, sent)).fetchone() or next(
            (sequence, record) for sequence, *_, record, to in self._new_events if to == topic and sequence > sent
        )
        return Message(sequence, topic, record, retain=False)

    def next_readings(self, after: int, count: int, blocked: Collection[str]) -> list[Message]:
        """The oldest reading messages after a sequence number, passing over the blocked topics."""
        if self._last_written and after + 1 >= self._last_written[0].sequence and not blocked:
            rest = self._last_written[after + 1 - self._last_written[0].sequence :]
            return [message for message in rest if message.sequence not in self._sent_readings][:count]
        query = (
            "SELECT * FROM reading_messages WHERE sequence > ?"
            f" AND topic NOT IN ({', '.join('?' * len(blocked))}) ORDER BY sequence LIMIT ?"
        )
        while rows := self._connection.execute(query, (after, *blocked, count)).fetchall():
            if unsent := [Message(*row) for row in rows if row[0] not in self._sent_readings]:
                return unsent
            after = rows[-1][0]
        return []

    def event_sent(self, message: Message) -> None:
        self._sent_events[message.topic] = message.sequence
        self.unsent_events[message.topic] -= 1
        if not self.unsent_events[message.topic]:
            del self.unsent_events[message.topic]

    def reading_sent(self, message: Message) -> None:
        stored = "SELECT 1 FROM reading_messages WHERE sequence = ?"  # it may have been shed on its way out
        if message.sequence > self._last_shed or self._connection.execute(stored, (message.sequence,)).fetchone():
            self._sent_readings.add(message.sequence)
        if self._newest_to_retain.get(message.topic) == message.sequence:
            del self._newest_to_retain[message.topic]

    def has_reading_to_retain(self, topic: str) -> bool:
        return topic in self._newest_to_retain

    def write(self) -> None:
        """Put the changes into the open transaction. Call `written` once that is committed."""
        run = self._connection.executemany
        if self._new_events:
            run("INSERT INTO events VALUES (?, ?, ?, ?, ?)", self._new_events)
        if self._sent_events:
            run(f"REPLACE INTO cursors VALUES ('{_CONSUMER}' || ?, ?)", self._sent_events.items())
        removed = run("DELETE FROM reading_messages WHERE sequence = ?", zip(self._sent_readings)).rowcount
        run("INSERT INTO reading_messages VALUES (?, ?, ?, ?)", self._new_readings)
        left = self._stored_readings - removed + len(self._new_readings)
        self._shed_by_write = self._shed_oldest(left - self.limit) if self._new_readings and left > self.limit else 0
        self._left_after_write = left - self._shed_by_write

    def _shed_oldest(self, count: int) -> int:
        """Return how many went. Each topic's latest stays, or the broker would go on retaining an older one."""
        latest = set((self._newest_to_retain | self._new_to_retain()).values())
        query = "SELECT sequence FROM reading_messages ORDER BY 1 LIMIT ?"
        oldest = self._connection.execute(query, (count + len(latest),))
        shed = [sequence for (sequence,) in oldest if sequence not in latest][:count]
        self._connection.executemany("DELETE FROM reading_messages WHERE sequence = ?", zip(shed))
        self._last_shed = max([self._last_shed, *shed])
        return len(shed)

    def _new_to_retain(self) -> dict[str, int]:
        return {message.topic: message.sequence for message in self._new_readings if message.retain}

    def written(self) -> None:
        self.release_events()
        self._released, self._is_closing = 0, False
        self._last_written = [] if self._shed_by_write else self._new_readings.copy()
        self._newest_to_retain |= self._new_to_retain()
        self._stored_readings = self._left_after_write
        self.shed += self._shed_by_write
        for changes in (self._new_events, self._new_readings, self._sent_events, self._sent_readings):
            changes.clear()
