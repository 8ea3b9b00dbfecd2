"""A monitor's readings summarised by day, hour and ten minutes, so that a long period is read in few rows.

Rollups are only a short cut. Triggers note a day as changed whenever one of its readings is, and its rollups are then
passed over until they are made again. Where there is no rollup, finer ones are read, and in the end the readings.
"""

import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from edgephm.reading import Origin
from edgephm.store.packing import padded, unpack_table
from edgephm.store.trend import BLOCK, NOTHING, POINT, WIDTHS, Floats, PointBlock, joined, points_of
from edgephm.times import DAY

LEAST_READINGS = 20  # in a rollup, as fewer are soon read; an hourly monitor has a rollup for each day
_OPEN_DAYS = 2  # the last to have changed are likely to change again
_READINGS_AT_ONCE = 10_000  # rolled up in a few hundredths of a second, or a whole day if that has more
_DAYS_AT_ONCE = 500

_TIME_AND_ROWS: Final[dict[Origin, tuple[str, str]]] = {
    "monitor": ("time", "readings INDEXED BY readings_by_time WHERE NOT lab"),
    "lab": (
        "coalesce(moved_to, time)",
        "readings INDEXED BY readings_apart WHERE (lab OR moved_to IS NOT NULL) AND lab = 1",
    ),
}
_ROLLUPS: Final = """
    SELECT start, point FROM reading_rollups WHERE transformer = ?1 AND width = ?2 AND start BETWEEN ?3 AND ?4 - ?2
    AND NOT EXISTS (SELECT 1 FROM reading_changes WHERE transformer = ?1 AND day = start / 86400) ORDER BY start
"""
_ABSENT: Final = NOTHING.tobytes()

_Row = tuple[float, bytes, int] | tuple[float, bytes]  # a reading or a rollup


class Rollups:
    """One instrument's readings and rollups. A period includes its start and not its end."""

    def __init__(self, connection: sqlite3.Connection, transformer: int, origin: Origin = "monitor") -> None:
        self._run, self._transformer = connection.execute, transformer
        self._widths = WIDTHS if origin == "monitor" else ()  # samples are few
        time, rows = _TIME_AND_ROWS[origin]
        self._period = f"FROM {rows} AND transformer = ? AND {time} >= ? AND {time} < ?"
        self._select = f"SELECT {time}, packed_values, doubtful_time {self._period} ORDER BY {time}"

    def read(self, start: float, end: float, widest: float) -> Iterator[PointBlock]:
        return _blocks(self._rows(start, end, [width for width in self._widths if width <= widest]))

    def _rows(self, start: float, end: float, widths: Sequence[float]) -> Iterator[_Row]:
        """The fewest rows that cover a period, in order."""
        return chain.from_iterable(self._stretches(start, end, widths))

    def _stretches(self, start: float, end: float, widths: Sequence[float]) -> Iterator[Iterable[_Row]]:
        if start >= end:
            return
        if not widths:
            yield self._run(self._select, (self._transformer, start, end))
            return
        *finer, width = widths
        for rollup in self._run(_ROLLUPS, (self._transformer, width, start, end)):
            yield from self._stretches(start, rollup[0], finer)
            yield [rollup]
            start = rollup[0] + width
        yield from self._stretches(start, end, finer)

    def roll_up(self) -> None:
        """Make the rollups of some of the days that have changed, in the open transaction."""
        query = "SELECT day FROM reading_changes WHERE transformer = ? ORDER BY rowid DESC LIMIT ? OFFSET ?"
        days: dict[float, list[Iterable[_Row]]] = defaultdict(list)  # by the width of their finest rollups
        left = _READINGS_AT_ONCE
        for (day,) in sorted(self._run(query, (self._transformer, _DAYS_AT_ONCE, _OPEN_DAYS))):
            start, end = day * DAY, (day + 1) * DAY
            self._run("DELETE FROM reading_changes WHERE transformer = ? AND day = ?", (self._transformer, day))
            self._run(
                "DELETE FROM reading_rollups WHERE transformer = ? AND start >= ? AND start < ? AND width IN (?, ?, ?)",
                (self._transformer, start, end, *WIDTHS),
            )
            rest = self._run(self._select, (self._transformer, start, end))
            readings = rest.fetchmany(_READINGS_AT_ONCE)
            # A day with few readings is soon read, even if they all fall in one hour.
            if widths := [width for width in WIDTHS if len(readings) * width / DAY >= LEAST_READINGS]:
                days[widths[0]] += readings, rest
                left -= len(readings)
            if left <= 0:
                break
        for finest, stretches in days.items():
            self._store(chain.from_iterable(stretches), finest)

    def _store(self, readings: Iterator[Any], finest: float) -> None:
        """Make the rollups of some whole days."""
        block = joined(PointBlock.of_readings(*_columns(some), finest) for some in _in_slices(readings))
        for width in WIDTHS[WIDTHS.index(finest) :]:
            times, points = block = block.by(width)
            worth_it = points["readings"] >= LEAST_READINGS
            for start, point in zip(times[worth_it].tolist(), points[worth_it], strict=True):
                row = (self._transformer, width, start, _compressed(point.tobytes()))
                self._run("INSERT INTO reading_rollups VALUES (?, ?, ?, ?)", row)


def roll_up_some(connection: sqlite3.Connection) -> bool:
    """Do a short stretch of what is due, in the open transaction, and return whether anything was."""
    query = "SELECT transformer FROM reading_changes GROUP BY 1 HAVING count(*) > ? LIMIT 1"
    if due := connection.execute(query, (_OPEN_DAYS,)).fetchone():
        Rollups(connection, due[0]).roll_up()
    return bool(due)


def _compressed(point: bytes) -> bytes:
    packer = zlib.compressobj(level=1, wbits=11, memLevel=4)  # the usual tables take longer to clear than to use
    return packer.compress(point) + packer.flush()


def _in_slices(rows: Iterator[Any]) -> Iterator[list[Any]]:
    while some := list(islice(rows, BLOCK)):
        yield some


def _blocks(rows: Iterator[_Row]) -> Iterator[PointBlock]:
    for some in _in_slices(rows):
        readings, rollups = ([row for row in some if len(row) == columns] for columns in (3, 2))
        if not (readings and rollups):
            yield _of_readings(readings) if readings else _of_rollups(rollups)
            continue
        times, points = joined([_of_readings(readings), _of_rollups(rollups)])
        yield PointBlock(times[order := times.argsort(kind="stable")], points[order])


def _columns(readings: list[tuple[float, bytes, int]]) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    times, packed, doubtful_time = zip(*readings, strict=True)
    return np.array(times), unpack_table(packed), np.array(doubtful_time, bool)


def _of_readings(rows: list[tuple[float, bytes, int]]) -> PointBlock:
    times, values, doubtful_time = _columns(rows)
    return PointBlock(times, points_of(times, values, doubtful_time))


def _of_rollups(rows: list[tuple[float, bytes]]) -> PointBlock:
    times, packed = zip(*rows, strict=True)
    whole = b"".join(padded(zlib.decompress(point), _ABSENT) for point in packed)
    return PointBlock(np.array(times, float), np.frombuffer(whole, POINT))
