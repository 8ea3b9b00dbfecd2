"""The one writer. Changes wait in memory until `commit` makes them all durable together, or none."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Literal

import msgspec

from edgephm.reading import Origin, Reading
from edgephm.records.event import Action, Event
from edgephm.store.database import cannot_write, is_damage, open_for_writing, open_stand_in
from edgephm.store.history import Entry, History
from edgephm.store.outbox import Outbox
from edgephm.store.packing import pack_values, what_it_adds
from edgephm.store.rollups import roll_up_some
from edgephm.store.scada_queue import ScadaQueue

MarkKind = Literal[
    "command", "done", "merging", "moved", "retained", "notice", "remark", "replaced", "restored", "run", "session"
]
_Key = tuple[int, float, bytes]  # a reading's identity
_Row = tuple[int, int, float, bytearray, int, int, bytes | int, float]  # of the table of readings

# Ageing is measured from this many readings back, so that a clock that has leapt ahead cannot purge the history.
_READINGS_TO_TRUST = 500
_PURGED_AT_ONCE = 5000
_MERGED_AT_ONCE = 5000
_ROWS_A_STATEMENT = 100  # each statement has a fixed cost, which a trigger doubles

# The sqlite3 module is slow to bind None, bool and bytes: nulls are made in SQL, and the values go as a bytearray.
_INSERT_READING = "INSERT INTO readings VALUES (?1, ?2, ?3, ?4, ?5, ?6, nullif(?7, 0), nullif(?8, ?3))"
_INSERT_READINGS = (
    "INSERT INTO readings SELECT column1, column2, column3, column4, column5, column6, nullif(column7, 0),"
    f" nullif(column8, column3) FROM (VALUES {', '.join(['(?, ?, ?, ?, ?, ?, ?, ?)'] * _ROWS_A_STATEMENT)})"
)
_READING = "transformer, time, packed_values, lab, doubtful_time, invalid, moved_to"
# An update of the same size rewrites only the pages that differ, where a replacement would take all new ones.
_SAVE_ENTRY = "INSERT INTO transformers VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET " + ", ".join(
    f"{field} = excluded.{field}" for field in Entry.__struct_fields__[1:]
)
_AT_TIMES = " UNION ALL ".join(
    f"SELECT time, packed_values, sequence, {lab} FROM {table} WHERE transformer = ?1"
    f" AND time IN ({', '.join(f'?{number + 2}' for number in range(_ROWS_A_STATEMENT))})"
    for table, lab in (("readings", "lab"), ("voided", "NULL"))
)
_END_OF_JOURNAL = " UNION ".join(
    f"SELECT coalesce(max(sequence), 0) FROM {table}"
    for table in ("readings", "voided", "events", "actions", "cursors")
)


class Store:
    def __init__(self, path: Path, converting: Callable[[], None] | None = None) -> None:
        self.path = path
        self._unwritable: str | None = None  # why, while the connection is only a stand-in
        self._connection = self._connect(converting)
        try:
            self.history = History(self._connection)
            self.entries = self.history.entries()
            self.outbox = Outbox(self._connection)
            self.scada = ScadaQueue(self._connection)
            self.position: int = max(self._connection.execute(_END_OF_JOURNAL))[0]  # in the journal
            self.committed = self.position  # the position at the last commit
            voided = self._connection.execute("SELECT sequence, transformer, time, packed_values FROM voided")
            self._voided: dict[_Key, int] = {row[1:]: row[0] for row in voided}  # their places
        except sqlite3.Error:
            self.close()
            raise
        self._newest: dict[int, float] = {}  # each transformer's latest time
        self._changed_entries: dict[int, Entry] = {}
        self._readings: dict[_Key, _Row] = {}
        self._statements: list[tuple[str, tuple[object, ...]]] = []
        self._marks: dict[tuple[MarkKind, str], bool] = {}
        self._purges: dict[int, tuple[float, float]] = {}  # the period that is still to go, by transformer
        self._changes = (self._changed_entries, self._readings, self._statements, self._marks)

    def _connect(self, converting: Callable[[], None] | None = None) -> sqlite3.Connection:
        """A disk that takes nothing is no reason not to start: changes wait in memory, as when it fills later."""
        try:
            connection, self._unwritable = open_for_writing(self.path, converting), None
        except (OSError, sqlite3.Error) as error:
            if not cannot_write(error):
                raise
            connection, self._unwritable = open_stand_in(self.path, error), getattr(error, "strerror", str(error))
        return connection

    def _reconnect(self) -> None:
        self.close()  # first, as closing any descriptor of a file gives up all this process's locks on it
        self._connection = self._connect()
        self.history = History(self._connection)
        self.outbox.reconnect(self._connection)

    def close(self) -> None:
        self._connection.close()

    @property
    def unwritten_readings(self) -> int:
        return len(self._readings)

    def new_entry(self, name: str) -> Entry:
        taken = [*(entry.id for entry in self.entries), *(_ids(mark)[0] for mark in self.marks("merging"))]
        entry = Entry(max(taken, default=0) + 1, name)
        self.entries.append(entry)
        self.save(entry)
        return entry

    def save(self, entry: Entry) -> None:
        self._changed_entries[entry.id] = entry

    def find(self, entry: Entry, reading: Reading) -> tuple[int, Origin] | None:
        """Return a reading's place in the journal and the origin that it is filed under, if it is stored.

        One that has been voided is found too, whatever its origin, so that nothing brings it back.
        """
        if self._voided and (place := self._voided.get(_key(entry, reading))):
            return place, reading.origin
        if reading.time > self._newest_of(entry):  # as nearly every one is
            return None
        key = _key(entry, reading)
        if waiting := self._readings.get(key):
            return waiting[0], "lab" if waiting[4] else "monitor"
        query = "SELECT sequence, lab, packed_values FROM readings WHERE transformer = ? AND time = ?"
        rows = self._connection.execute(query, key[:2]).fetchall()
        return next(((place, "lab" if lab else "monitor") for place, lab, packed in rows if packed == key[2]), None)

    def add_missing(self, entry: Entry, readings: Sequence[Reading]) -> tuple[list[Reading], list[tuple[int, Reading]]]:
        """Add what the history lacks of a file's readings. Call it with no reading waiting for a commit.

        Return what was added, and the readings that are stored under the other origin, each with its place.
        """
        times = [reading.time for reading in readings]
        added, misfiled, stored = [], [], self._stored_at(entry, times)
        for given in readings:
            reading, packed, rows = given, pack_values(given.values), stored.get(given.time)
            if rows and packed not in rows:
                reading = what_it_adds(given, rows)
                packed = pack_values(reading.values)
            if rows and packed in rows:
                place, lab = rows[packed]
            elif twin := self._readings.get(key := (entry.id, reading.time, packed)):
                place, lab = twin[0], twin[4]
            else:
                self._add(key, reading)
                added.append(reading)
                continue
            if lab is not None and lab != (reading.origin == "lab"):
                misfiled.append((place, reading))
        self._newest[entry.id] = max([self._newest_of(entry), *times])
        return added, misfiled

    def _stored_at(self, entry: Entry, times: list[float]) -> dict[float, dict[bytes, tuple[int, int | None]]]:
        """Return, by time and values, each reading's place and whether it is a laboratory's: None if it is voided."""
        stored: dict[float, dict[bytes, tuple[int, int | None]]] = defaultdict(dict)
        if not self._voided and min(times, default=math.inf) > self._newest_of(entry):
            return stored
        times = times + times[:1] * (-len(times) % _ROWS_A_STATEMENT)
        for at in range(0, len(times), _ROWS_A_STATEMENT):
            rows = self._connection.execute(_AT_TIMES, (entry.id, *times[at : at + _ROWS_A_STATEMENT]))
            for time, packed, place, lab in rows:
                stored[time][packed] = place, lab
        return stored

    def _newest_of(self, entry: Entry) -> float:
        if entry.id not in self._newest:
            query = "SELECT coalesce(max(time), ?) FROM readings WHERE transformer = ?"
            (self._newest[entry.id],) = self._connection.execute(query, (-math.inf, entry.id)).fetchone()
        return self._newest[entry.id]

    def add_reading(self, entry: Entry, reading: Reading) -> None:
        """Add a reading that `find` does not know."""
        self._add(_key(entry, reading), reading)
        if reading.time > self._newest_of(entry):
            self._newest[entry.id] = reading.time

    def _add(self, key: _Key, reading: Reading) -> None:
        self.position += 1
        transformer, time, packed = key
        self._readings[key] = (
            self.position,
            transformer,
            time,
            bytearray(packed),
            1 if reading.origin == "lab" else 0,
            1 if reading.doubtful_time else 0,
            msgspec.json.encode(reading.invalid) if reading.invalid else 0,
            time if reading.moved_to is None else reading.moved_to,
        )

    def refile(self, place: int, origin: Origin) -> None:
        """Correct a stored reading's origin. It moves to the end of the journal, so that every consumer hears of it."""
        self.position += 1
        self._later(
            "UPDATE readings SET sequence = ?, lab = ? WHERE sequence = ?", self.position, origin == "lab", place
        )

    def is_voided(self, entry: Entry, reading: Reading) -> bool:
        return _key(entry, reading) in self._voided

    def void(self, entry: Entry, reading: Reading, place: int) -> None:
        self._voided[_key(entry, reading)] = self._shift("readings", place, "voided")

    def unvoid(self, entry: Entry, reading: Reading) -> None:
        self._shift("voided", self._voided.pop(_key(entry, reading)), "readings")
        self._newest[entry.id] = max(self._newest_of(entry), reading.time)

    def _shift(self, table: str, place: int, to: str) -> int:
        """Move a reading to another table and to the end of the journal, and return its place there."""
        self.position += 1
        self._later(f"INSERT INTO {to} SELECT ?, {_READING} FROM {table} WHERE sequence = ?", self.position, place)
        self._later(f"DELETE FROM {table} WHERE sequence = ?", place)
        return self.position

    def add_event(self, entry: Entry, event: Event, topic: str | None) -> None:
        self.position += 1
        self.outbox.add_event(self.position, entry.id, event.time.timestamp(), msgspec.json.encode(event), topic)

    def add_action(self, entry: Entry, action: Action) -> None:
        self.position += 1
        self._later("INSERT INTO actions VALUES (?, ?, ?)", self.position, entry.id, msgspec.json.encode(action))

    def merge(self, newer: Entry, older: Entry, action: Action) -> None:
        """Two entries turn out to be one transformer: give the newer's history to the older.

        The latest readings move with the next commit, and `tidy` moves the rest.
        """
        for source, target in [*map(_ids, self.marks("merging")), (newer.id, newer.id)]:
            if target == newer.id:
                self.set_mark("merging", f"{source} {target}", present=False)
                self.set_mark("merging", f"{source} {older.id}")
        for table in ("events", "actions"):
            self._later(f"UPDATE {table} SET transformer = ? WHERE transformer = ?", older.id, newer.id)
        self._later("DELETE FROM transformers WHERE id = ?", newer.id)
        self.add_action(older, msgspec.structs.replace(action, merged=newer.id))
        self._merge_voided(newer, older)
        older.poll_memory = newer.poll_memory
        self.entries.remove(newer)
        self.save(older)
        self._newest[older.id] = math.inf  # so that every reading is looked up

    def _merge_voided(self, newer: Entry, older: Entry) -> None:
        """A reading that either has voided is void in both, and the journal says so again after the merge."""
        places = {key: self._voided.pop(key) for key in list(self._voided) if key[0] in (newer.id, older.id)}
        for (_, time, packed), place in places.items():
            if (key := (older.id, time, packed)) in self._voided:
                self._later("DELETE FROM voided WHERE sequence = ?", place)
                continue
            self._voided[key] = self.position = self.position + 1
            self._later(
                "UPDATE voided SET sequence = ?, transformer = ? WHERE sequence = ?", self.position, older.id, place
            )
            self._later("DELETE FROM readings WHERE (transformer, time, packed_values) = (?, ?, ?)", *key)

    @property
    def is_merging(self) -> bool:
        return bool(self.marks("merging"))

    def _merge_some(self) -> bool:
        """Move readings, newest first, less those that both histories have."""
        run = self._connection.execute
        query = "SELECT time FROM readings WHERE transformer = ? ORDER BY time DESC LIMIT 1 OFFSET ?"
        same = " UNION ALL ".join(
            f"SELECT 1 FROM {table} WHERE transformer = ?2 AND time = own.time AND packed_values = own.packed_values"
            for table in ("readings", "voided")
        )
        for (mark,) in (marks := run("SELECT mark FROM marks WHERE kind = 'merging'").fetchall()):
            source, target = _ids(mark)
            (since,) = run(query, (source, _MERGED_AT_ONCE // len(marks))).fetchone() or (-math.inf,)
            due, parameters = "transformer = ?1 AND time >= ?3", (source, target, since)
            run(f"DELETE FROM readings AS own WHERE {due} AND EXISTS ({same})", parameters)
            run(f"UPDATE readings SET transformer = ?2 WHERE {due}", parameters)
            if since == -math.inf:
                run("DELETE FROM marks WHERE (kind, mark) = ('merging', ?)", (mark,))
        return bool(marks)

    def purge(self, entry: Entry, now: float, keep: float) -> None:
        """Have `tidy` drop readings older than `keep` seconds. Those whose time is in doubt have no age, and stay."""
        query = "SELECT time FROM readings WHERE transformer = ? ORDER BY time DESC LIMIT 1 OFFSET ?"
        if trusted := self._connection.execute(query, (entry.id, _READINGS_TO_TRUST)).fetchone():
            self._purges[entry.id] = (-math.inf, min(now, trusted[0]) - keep)

    def tidy(self) -> bool:
        """Merge, purge or roll up a short stretch, in a transaction of its own. Return whether to call again."""
        if self._unwritable:
            return False
        try:
            with self._connection:
                return self._merge_some() or self._purge_some() or roll_up_some(self._connection)
        except sqlite3.Error as error:
            if is_damage(error):
                raise
            return False  # it can wait, and `commit` tells of a disk that fails

    def _purge_some(self) -> bool:
        if not self._purges:
            return False
        transformer, (after, before) = self._purges.popitem()
        period = "FROM readings WHERE transformer = ? AND time > ? AND time < ?"
        query = f"SELECT time {period} ORDER BY time LIMIT 1 OFFSET {_PURGED_AT_ONCE}"
        if last := self._connection.execute(query, (transformer, after, before)).fetchone():
            self._purges[transformer] = (last[0], before)
            before = math.nextafter(last[0], math.inf)
        self._connection.execute(f"DELETE {period} AND NOT doubtful_time", (transformer, after, before))
        return True

    def _later(self, statement: str, *parameters: object) -> None:
        self._statements.append((statement, parameters))

    def set_mark(self, kind: MarkKind, mark: str, present: bool = True) -> None:
        self._marks[kind, mark] = present

    def has_mark(self, kind: MarkKind, mark: str) -> bool:
        query = "SELECT 1 FROM marks WHERE kind = ? AND mark = ?"
        return self._marks.get((kind, mark), bool(self._connection.execute(query, (kind, mark)).fetchone()))

    def marks(self, kind: MarkKind) -> list[str]:
        found = {(kind, mark): True for mark in self.history.marks(kind)} | self._marks
        return [mark for (its_kind, mark), present in found.items() if present and its_kind == kind]

    def wait_for_disk(self, waits: bool) -> None:
        """A power cut can undo the commits that did not wait, whole and last first, until one has waited again."""
        self._connection.execute(f"PRAGMA synchronous = {'FULL' if waits else 'NORMAL'}")

    def commit(self) -> None:
        """Raises sqlite3.Error if the disk will not take the changes, which then wait for the next try."""
        if self._unwritable:
            self._reconnect()
        if self._unwritable:
            raise sqlite3.OperationalError(self._unwritable)
        if not (any(self._changes) or self.outbox.has_changes or self.scada.has_changes):
            return
        with self._connection:
            self.outbox.write()
            self.scada.write(self._connection)
            self._write()
        self.outbox.written()
        self.committed = self.position
        self.scada.written()
        for changes in self._changes:
            changes.clear()

    def _write(self) -> None:
        run = self._connection.executemany
        entries = map(msgspec.structs.astuple, self._changed_entries.values())
        run(_SAVE_ENTRY, entries)
        rows = list(self._readings.values())
        in_groups = len(rows) - len(rows) % _ROWS_A_STATEMENT
        for at in range(0, in_groups, _ROWS_A_STATEMENT):
            self._connection.execute(_INSERT_READINGS, list(chain(*rows[at : at + _ROWS_A_STATEMENT])))
        run(_INSERT_READING, rows[in_groups:])
        for statement, parameters in self._statements:
            self._connection.execute(statement, parameters)
        for mark, present in self._marks.items():
            change = "REPLACE INTO marks VALUES (?, ?)" if present else "DELETE FROM marks WHERE (kind, mark) = (?, ?)"
            self._connection.execute(change, mark)
        if any(kind == "merging" for kind, _ in self._marks):
            self._merge_some()


def _ids(merging: str) -> tuple[int, int]:
    """Return whose readings are still to move, and to whom."""
    source, target = merging.split()
    return int(source), int(target)


def _key(entry: Entry, reading: Reading) -> _Key:
    return entry.id, reading.time, pack_values(reading.values)
