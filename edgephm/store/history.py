"""Reads the history. Safe beside a running daemon."""

import contextlib
import heapq
import math
import sqlite3
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgephm.errors import InputError
from edgephm.reading import ABSENT, QUANTITIES, Invalid, Reading
from edgephm.records.event import GATEWAY, Action, Event
from edgephm.store.database import open_for_reading
from edgephm.times import EARLIEST_TRUE_TIME

_PACKING = struct.Struct(f"<{len(QUANTITIES)}d")
_ROW = np.dtype([("times", "f8"), ("values", "<f8", len(QUANTITIES)), ("lab", "?"), ("doubtful_time", "?")], align=True)
_PACKED_ROW = np.dtype(f"f8, V{_PACKING.size}, ?, ?", align=True)
_COLUMNS = "time, packed_values, lab, doubtful_time, invalid"
_OF_TRANSFORMER = "transformer = (SELECT id FROM transformers WHERE name = ?)"


def pack_values(values: tuple[float, ...]) -> bytes:
    """Equal values give equal bytes, as they are part of a reading's key: one NaN, and no negative zero."""
    return _PACKING.pack(*[value + 0.0 if value == value else ABSENT for value in values])


class Series(NamedTuple):
    """Readings as columns, oldest first."""

    times: NDArray[np.float64]
    values: NDArray[np.float64]  # a row for each reading
    lab: NDArray[np.bool_]
    doubtful_time: NDArray[np.bool_]


class History:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    @classmethod
    @contextlib.contextmanager
    def open(cls, database: Path) -> Iterator[Self]:
        try:
            with contextlib.closing(open_for_reading(database)) as connection:
                yield cls(connection)
        except sqlite3.Error as error:
            raise InputError(f"cannot read {database}: {error}") from None

    def transformers(self) -> list[str]:
        """Every transformer that was ever configured. `gateway`, which has events but no readings, is left out."""
        rows = self._connection.execute("SELECT name FROM transformers WHERE name != ? ORDER BY id", (GATEWAY,))
        return [name for (name,) in rows]

    def series(self, name: str, since: float = -math.inf, until: float = math.inf) -> Series:
        rows = self._select_readings(name, "AND time BETWEEN ? AND ? ORDER BY time", since, until)
        table = np.fromiter((row[:4] for row in rows), _PACKED_ROW).view(_ROW)
        return Series(*(table[column] for column in Series._fields))

    def readings(self, name: str, since: float = -math.inf, until: float = math.inf) -> Iterator[Reading]:
        """Oldest first."""
        rows = self._select_readings(name, "AND time BETWEEN ? AND ? ORDER BY time", since, until)
        return (_reading(name, *row) for row in rows)

    def as_assessed(self, name: str, until: float) -> Iterator[Reading]:
        """Every reading for the alarms to be learned from again, such that no wrong clock changes the outcome.

        Those that were assessed as they came keep that order and those times. The rest are fitted in by their times.
        """
        rows = self._select_readings(name, "AND turn IS NULL AND time <= ? ORDER BY time", until)
        imported = (_reading(name, *row) for row in rows)
        return heapq.merge(imported, self._in_turn(name), key=_place)

    def _in_turn(self, name: str) -> Iterator[Reading]:
        query = f"SELECT assessed_time, {_COLUMNS} FROM readings WHERE {_OF_TRANSFORMER} AND turn ORDER BY turn"
        last_time = -math.inf
        for assessed_time, *row in self._connection.execute(query, (name,)):
            reading = _reading(name, *row)
            if assessed_time is not None:
                reading = reading.moved_to(assessed_time, after=last_time)
            last_time = reading.time
            yield reading

    def latest(self, name: str, until: float = math.inf) -> Reading | None:
        """Give `until` to pass over readings that claim a time in the future."""
        row = self._select_readings(name, "AND time <= ? ORDER BY time DESC LIMIT 1", until).fetchone()
        return _reading(name, *row) if row else None

    def events(self, name: str, last: int = -1) -> Iterator[Event]:
        """All the events, or the last so many, in the order in which they were made."""
        newest = f"SELECT * FROM events WHERE {_OF_TRANSFORMER} ORDER BY sequence DESC LIMIT ?"
        rows = self._connection.execute(f"SELECT record FROM ({newest}) ORDER BY sequence", (name, last))
        return (msgspec.json.decode(record, type=Event) for (record,) in rows)

    def actions(self, name: str) -> Iterator[Action]:
        rows = self._connection.execute(f"SELECT record FROM actions WHERE {_OF_TRANSFORMER}", (name,))
        return (msgspec.json.decode(record, type=Action) for (record,) in rows)

    def saved_state(self, name: str) -> bytes | None:
        """What a Tracker saved, from which it gives the present alarms and prognosis."""
        row = self._connection.execute("SELECT state FROM transformers WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def _select_readings(self, name: str, clauses: str, *parameters: float) -> sqlite3.Cursor:
        query = f"SELECT {_COLUMNS} FROM readings WHERE {_OF_TRANSFORMER} {clauses}"
        return self._connection.execute(query, (name, *parameters))


def _place(reading: Reading) -> float:
    """A clock that was never set says 1970, but means now."""
    return math.inf if reading.doubtful_time and reading.time < EARLIEST_TRUE_TIME else reading.time


def _reading(name: str, time: float, packed: bytes, lab: int, doubtful_time: int, invalid: bytes | None) -> Reading:
    reasons = msgspec.json.decode(invalid, type=dict[str, Invalid]) if invalid else None
    return Reading(name, time, _PACKING.unpack(packed), "lab" if lab else "monitor", reasons, bool(doubtful_time))
