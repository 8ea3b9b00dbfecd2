"""The one writer. Changes wait in memory until `commit` makes them all durable together, or none."""

import math
import sqlite3
from pathlib import Path
from typing import Literal

import msgspec

from edgephm.reading import Reading
from edgephm.records.event import Action
from edgephm.store.database import open_for_writing
from edgephm.store.history import History, pack_values
from edgephm.store.outbox import Outbox

MarkKind = Literal["command", "retained", "notice"]

# Ageing is measured from this many readings back, so that a clock that has leapt ahead cannot purge the history.
_READINGS_TO_TRUST = 500

# The sqlite3 module is slow to bind None, so the nulls are made in SQL.
_INSERT_READING = "INSERT INTO readings VALUES (?1, ?2, ?3, ?4, ?5, nullif(?6, 0), nullif(?7, 0), nullif(?8, ?2))"


class Entry(msgspec.Struct):
    """A transformer's row."""

    id: int
    name: str
    configured: bool = True
    source: str | None = None
    state: bytes | None = None
    poll_memory: bytes | None = None
    turns: int = 0


class Store:
    def __init__(self, path: Path) -> None:
        self._connection = open_for_writing(path)
        try:
            self.entries = [Entry(*row) for row in self._connection.execute("SELECT * FROM transformers")]
            self.outbox = Outbox(self._connection)
        except sqlite3.Error:
            self.close()
            raise
        self.history = History(self._connection)
        self._newest: dict[int, float] = {}  # each transformer's latest time
        self._changed_entries: dict[int, Entry] = {}
        self._readings: dict[tuple[int, float, bytes], tuple[object, ...]] = {}  # the rest of the row, by key
        self._statements: list[tuple[str, tuple[object, ...]]] = []
        self._marks: dict[tuple[MarkKind, str], bool] = {}
        self._changes = (self._changed_entries, self._readings, self._statements, self._marks)

    def close(self) -> None:
        self._connection.close()

    @property
    def unwritten_readings(self) -> int:
        return len(self._readings)

    def new_entry(self, name: str) -> Entry:
        entry = Entry(max((entry.id for entry in self.entries), default=0) + 1, name)
        self.entries.append(entry)
        self.save(entry)
        return entry

    def save(self, entry: Entry) -> None:
        self._changed_entries[entry.id] = entry

    def has_reading(self, entry: Entry, reading: Reading) -> bool:
        if entry.id not in self._newest:
            query = "SELECT coalesce(max(time), ?) FROM readings WHERE transformer = ?"
            (self._newest[entry.id],) = self._connection.execute(query, (-math.inf, entry.id)).fetchone()
        if reading.time > self._newest[entry.id]:  # as nearly every one is
            return False
        key = _key(entry, reading)
        query = "SELECT 1 FROM readings WHERE transformer = ? AND time = ? AND packed_values = ?"
        return key in self._readings or bool(self._connection.execute(query, key).fetchone())

    def add_reading(self, entry: Entry, reading: Reading, assessed_time: float | None = None) -> bool:
        """Add a reading and return True, unless it is there already. Give `assessed_time` if it has been assessed."""
        if self.has_reading(entry, reading):
            return False
        turn = 0
        if assessed_time is not None:
            turn = entry.turns = entry.turns + 1
            self.save(entry)
        self._readings[_key(entry, reading)] = (
            int(reading.origin == "lab"),
            int(reading.doubtful_time),
            msgspec.json.encode(reading.invalid) if reading.invalid else 0,
            turn,
            reading.time if assessed_time is None else assessed_time,
        )
        if reading.time > self._newest[entry.id]:
            self._newest[entry.id] = reading.time
        return True

    def add_action(self, entry: Entry, action: Action) -> None:
        self._later("INSERT INTO actions (transformer, record) VALUES (?, ?)", entry.id, msgspec.json.encode(action))

    def merge(self, newer: Entry, older: Entry) -> None:
        """Two entries turn out to be one transformer: move the newer's history to the end of the older's."""
        move = "UPDATE OR IGNORE readings SET transformer = ?, turn = turn + ? WHERE transformer = ?"
        self._later(move, older.id, older.turns, newer.id)
        for table in ("events", "actions"):
            self._later(f"UPDATE {table} SET transformer = ? WHERE transformer = ?", older.id, newer.id)
        self._later("DELETE FROM readings WHERE transformer = ?", newer.id)  # those that both had
        self._later("DELETE FROM transformers WHERE id = ?", newer.id)
        older.turns, older.poll_memory = older.turns + newer.turns, newer.poll_memory
        self.entries.remove(newer)
        self.save(older)
        self._newest[older.id] = math.inf  # so that every reading is looked up

    def purge(self, entry: Entry, now: float, keep: float) -> None:
        """Drop readings older than `keep` seconds. Those whose time is in doubt have no known age, and stay."""
        trusted = "SELECT time FROM readings WHERE transformer = ? ORDER BY time DESC LIMIT 1 OFFSET ?"
        purge = f"DELETE FROM readings WHERE transformer = ? AND NOT doubtful_time AND time < min(?, ({trusted})) - ?"
        self._later(purge, entry.id, now, entry.id, _READINGS_TO_TRUST, keep)

    def _later(self, statement: str, *parameters: object) -> None:
        self._statements.append((statement, parameters))

    def set_mark(self, kind: MarkKind, mark: str, present: bool = True) -> None:
        self._marks[kind, mark] = present

    def has_mark(self, kind: MarkKind, mark: str) -> bool:
        query = "SELECT 1 FROM marks WHERE kind = ? AND mark = ?"
        return self._marks.get((kind, mark), bool(self._connection.execute(query, (kind, mark)).fetchone()))

    def marks(self, kind: MarkKind) -> list[str]:
        rows = self._connection.execute("SELECT kind, mark FROM marks WHERE kind = ?", (kind,))
        found = dict.fromkeys(rows, True) | self._marks
        return [mark for (its_kind, mark), present in found.items() if present and its_kind == kind]

    def commit(self) -> None:
        """Raises sqlite3.Error if the disk will not take the changes, which then wait for the next try."""
        if not any(self._changes) and not self.outbox.has_changes:
            return
        with self._connection:
            self._write()
            self.outbox.write()
        self.outbox.written()
        for changes in self._changes:
            changes.clear()

    def _write(self) -> None:
        run = self._connection.executemany
        entries = map(msgspec.structs.astuple, self._changed_entries.values())
        run("REPLACE INTO transformers VALUES (?, ?, ?, ?, ?, ?, ?)", entries)
        run(_INSERT_READING, (key + rest for key, rest in self._readings.items()))
        for statement, parameters in self._statements:
            self._connection.execute(statement, parameters)
        for mark, present in self._marks.items():
            change = "REPLACE INTO marks VALUES (?, ?)" if present else "DELETE FROM marks WHERE (kind, mark) = (?, ?)"
            self._connection.execute(change, mark)


def _key(entry: Entry, reading: Reading) -> tuple[int, float, bytes]:
    return entry.id, reading.time, pack_values(reading.values)
