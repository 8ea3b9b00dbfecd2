"""Reads the history. Safe beside a running daemon."""

import contextlib
import heapq
import math
import sqlite3
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from edgephm.errors import InputError
from edgephm.reading import ABSENT, GASES, QUANTITIES, Invalid, Origin, Reading
from edgephm.records.event import GATEWAY, Action, Event
from edgephm.records.logbook import LogEntry, logbook_of_period
from edgephm.store.database import as_current, log_length, reading
from edgephm.store.outbox import UNSENT_EVENTS
from edgephm.store.packing import pack_values, unpack_values
from edgephm.store.rollups import Rollups
from edgephm.store.trend import PointBlock, Trend, trend_of

SLICE = 2000  # readings, which are judged in a few hundredths of a second

_COLUMNS = "time, packed_values, lab, doubtful_time, invalid, moved_to"
_ID = "(SELECT id FROM transformers WHERE name = ?)"
_OF_TRANSFORMER = f"transformer = {_ID}"
_IN_PERIOD = f"readings WHERE {_OF_TRANSFORMER} AND time BETWEEN ? AND ?"
# Nearly all readings are a monitor's, judged at their own time. The few others have an index of their own.
_USUAL = f"readings INDEXED BY readings_by_time WHERE {_OF_TRANSFORMER} AND NOT lab AND moved_to IS NULL"
_OTHERS = f"readings INDEXED BY readings_apart WHERE {_OF_TRANSFORMER} AND (lab OR moved_to IS NOT NULL) AND lab = "
_JUDGED = "coalesce(moved_to, time)"
_BY_JUDGED_TIME: dict[Origin, list[tuple[str, str]]] = {
    "monitor": [("time", _USUAL), (_JUDGED, f"{_OTHERS} 0")],
    "lab": [(_JUDGED, f"{_OTHERS} 1")],
}
_GASSING = f"""events WHERE {_OF_TRANSFORMER} AND instr(record, '"alarm":"gassing"')"""  # as its index spells it
_NO_COLUMNS = ", ".join("NULL" for _ in _COLUMNS.split())
_JOURNAL = (
    " UNION ALL ".join(
        f"SELECT sequence, transformer, '{table}', {columns} FROM {table} WHERE sequence > ?1"
        for table, columns in {
            **dict.fromkeys(("readings", "voided"), f"NULL, {_COLUMNS}"),
            **dict.fromkeys(("events", "actions"), f"record, {_NO_COLUMNS}"),
        }.items()
    )
    + " ORDER BY 1 LIMIT ?2"
)
_NO_GAS = pack_values((ABSENT,) * len(QUANTITIES))[: 8 * len(GASES)]
_MAY_HAVE_GAS = f"(substr(packed_values, 1, {len(_NO_GAS)}) != x'{_NO_GAS.hex()}' OR invalid != 0)"


class Entry(msgspec.Struct):
    """A transformer's row in the store."""

    id: int
    name: str
    configured: bool = True
    source: str | None = None
    renamed_from: str | None = None  # as declared, and carried out
    durable: bytes | None = None  # these two are what its Tracker saved
    learned: bytes | None = None
    poll_memory: bytes | None = None

    @property
    def saved(self) -> tuple[bytes, bytes] | None:
        return (self.durable, self.learned or b"") if self.durable else None


class Voided(NamedTuple):
    """A reading that a person has withdrawn."""

    reading: Reading


class Journaled(NamedTuple):
    place: int
    owner: int  # the `id` of its transformer's entry, which no rename changes
    record: Reading | Voided | Event | Action


class History:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    @classmethod
    @contextlib.contextmanager
    def open(cls, database: Path) -> Iterator[Self]:
        try:
            with reading(database) as stored, as_current(stored, database) as connection:
                yield cls(connection)
        except sqlite3.Error as error:
            raise InputError(f"cannot read {database}: {error}") from None

    def transformers(self) -> list[str]:
        """Every transformer that was ever configured. `gateway`, which has events but no readings, is left out."""
        rows = self._connection.execute("SELECT name FROM transformers WHERE name != ? ORDER BY id", (GATEWAY,))
        return [name for (name,) in rows]

    def trend(self, name: str, since: float, until: float, about: int) -> Trend:
        """A period at about so many points, in flat memory and in a time that hardly grows with its length."""
        (number,) = self._connection.execute(f"SELECT coalesce({_ID}, 0)", (name,)).fetchone()

        def read(origin: Origin, widest: float) -> Iterator[PointBlock]:
            return Rollups(self._connection, number, origin).read(since, math.nextafter(until, math.inf), widest)

        return trend_of(read, since, until, about)

    def count(self, name: str, since: float = -math.inf, until: float = math.inf) -> int:
        return int(self._connection.execute(f"SELECT count(*) FROM {_IN_PERIOD}", (name, since, until)).fetchone()[0])

    def readings(self, name: str, since: float = -math.inf, until: float = math.inf) -> Iterator[Reading]:
        """Oldest first."""
        return (_reading(name, *row[1:]) for row in self._in_order("readings", _COLUMNS, name, since, until))

    def placed_readings(self, name: str, since: float, until: float) -> Iterator[tuple[int, Reading]]:
        """Oldest first, each with its place in the journal."""
        return ((row[0], _reading(name, *row[1:])) for row in self._in_order("readings", _COLUMNS, name, since, until))

    def voided(self, name: str, since: float = -math.inf, until: float = math.inf) -> Iterator[tuple[int, Reading]]:
        """Likewise, those that have been withdrawn."""
        return ((row[0], _reading(name, *row[1:])) for row in self._in_order("voided", _COLUMNS, name, since, until))

    def _in_order(self, table: str, columns: str, name: str, since: float, until: float) -> Iterator[tuple[Any, ...]]:
        """Rows are fetched in slices, as the daemon's log of changes grows while any query is open."""
        query = (
            f"SELECT sequence, {columns} FROM {table} WHERE {_OF_TRANSFORMER} AND time BETWEEN ? AND ?"
            " AND (time > ?2 OR sequence > ?4) ORDER BY time, 1 LIMIT ?5"
        )
        place = 0
        while rows := self._connection.execute(query, (name, since, until, place, SLICE)).fetchall():
            yield from rows
            place, since = rows[-1][:2]

    def to_judge(self, name: str, origin: Origin, after: float, until: float) -> list[tuple[int, Reading]]:
        """The next readings of one origin by judged time, each with its place in the journal. Ties stay together."""
        cursors = [
            self._connection.execute(
                f"SELECT {time}, sequence, {_COLUMNS} FROM {rows} AND {time} > ? AND {time} <= ? ORDER BY {time}",
                (name, after, until),
            )
            for time, rows in _BY_JUDGED_TIME[origin]
        ]
        found = heapq.merge(*cursors, key=itemgetter(0))
        taken = list(islice(found, SLICE))
        for row in found:
            if row[0] > taken[-1][0]:
                break
            taken.append(row)
        for cursor in cursors:
            cursor.close()
        return [
            (place, _reading(name, time, packed, lab, doubtful_time, invalid, moved_to))
            for _, place, time, packed, lab, doubtful_time, invalid, moved_to in taken
        ]

    def latest(self, name: str) -> Reading | None:
        """The last reading of gases by judged time, which no wrong clock misleads."""
        found: list[tuple[Any, ...]] = []
        for time, rows in (part for parts in _BY_JUDGED_TIME.values() for part in parts):
            query = f"SELECT {time}, sequence, {_COLUMNS} FROM {rows} AND {_MAY_HAVE_GAS} ORDER BY {time} DESC"
            with contextlib.closing(self._connection.execute(query, (name,))) as cursor:
                found += islice((row for row in cursor if _reading(name, *row[2:]).mentions(GASES)), 1)
        return _reading(name, *max(found)[2:]) if found else None

    def samples(self, name: str) -> Iterator[Reading]:
        """The laboratory's."""
        rows = self._connection.execute(f"SELECT {_COLUMNS} FROM {_OTHERS} 1 ORDER BY time, sequence", (name,))
        return (_reading(name, *row) for row in rows)

    def events(self, name: str, last: int = -1, until: float = math.inf) -> Iterator[Event]:
        """All the events, or the last so many, oldest first: imported history has its place among the rest."""
        newest = f"SELECT * FROM events WHERE {_OF_TRANSFORMER} AND time <= ? ORDER BY time DESC, sequence DESC LIMIT ?"
        rows = self._connection.execute(f"SELECT record FROM ({newest}) ORDER BY time, sequence", (name, until, last))
        return (msgspec.json.decode(record, type=Event) for (record,) in rows)

    def gassing_events(self, name: str) -> Iterator[Event]:
        rows = self._connection.execute(f"SELECT record FROM {_GASSING} ORDER BY time, sequence", (name,))
        return (msgspec.json.decode(record, type=Event) for (record,) in rows)

    def has_event(self, name: str, event: Event) -> bool:
        time = event.time.timestamp()
        records = self._in_order("events", "time, record", name, time, time)
        return any(msgspec.json.decode(record, type=Event).id == event.id for *_, record in records)

    def unsent_events(self) -> Iterator[tuple[Event, str]]:
        """Those that the broker has yet to take, each with its topic."""
        rows = self._connection.execute(f"SELECT record, topic FROM {UNSENT_EVENTS} ORDER BY events.sequence")
        return ((msgspec.json.decode(record, type=Event), topic) for record, topic in rows)

    def journal(self, after: int, limit: int) -> list[Journaled]:
        """What was stored after a place in the journal, in that order. The last word on a reading stands."""
        # One statement sees one moment. With several, a commit between them could put a record behind the cursor.
        rows = self._connection.execute(_JOURNAL, (after, limit)).fetchall()
        names = dict(self._connection.execute("SELECT id, name FROM transformers"))
        found = []
        for place, owner, table, record, *columns in rows:
            if table in ("events", "actions"):
                record = msgspec.json.decode(record, type=Event if table == "events" else Action)
            else:
                record = _reading(names.get(owner, ""), *columns)  # it has no name while it waits to be merged
            found.append(Journaled(place, owner, Voided(record) if table == "voided" else record))
        return found

    def actions(self, name: str) -> Iterator[Action]:
        rows = self._connection.execute(
            f"SELECT record FROM actions WHERE {_OF_TRANSFORMER} ORDER BY sequence", (name,)
        )
        return (msgspec.json.decode(record, type=Action) for (record,) in rows)

    def logbook(self, name: str, since: float = -math.inf, until: float = math.inf) -> list[LogEntry]:
        """Alarms, samples, notes and actions, oldest first."""

        def events(start: float, end: float) -> Iterator[Event]:
            records = self._in_order("events", "time, record", name, start, end)
            return (msgspec.json.decode(record, type=Event) for *_, record in records)

        return logbook_of_period(name, events, self.actions(name), self.samples(name), since, until)

    def marks(self, kind: str) -> list[str]:
        return [mark for (mark,) in self._connection.execute("SELECT mark FROM marks WHERE kind = ?", (kind,))]

    def replaced_stores(self) -> list[str]:
        """The files that a restore set aside, unless the alarms here have changed since, and so are the newer.

        That happens on going back to 0.1.0, which runs on a restored store without taking anything over.
        """
        has_changed = any(int(length) != log_length(self._connection) for length in self.marks("restored"))
        return [] if has_changed else self.marks("replaced")

    def entries(self) -> list[Entry]:
        return [Entry(*row) for row in self._connection.execute("SELECT * FROM transformers")]


def _reading(
    name: str, time: float, packed: bytes, lab: int, doubtful_time: int, invalid: bytes | None, moved_to: float | None
) -> Reading:
    reasons = msgspec.json.decode(invalid, type=dict[str, Invalid]) if invalid else None
    values = unpack_values(packed)
    return Reading(name, time, values, "lab" if lab else "monitor", reasons, bool(doubtful_time), moved_to)
