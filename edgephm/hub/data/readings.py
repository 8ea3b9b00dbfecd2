"""Readings into their table and out again. There are millions, so this is plain SQL."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any, Final, cast

import msgspec

from edgephm.errors import InputError
from edgephm.hub import models
from edgephm.hub.data.sql import BulkWriter, Row, execute, fetch, placeholders
from edgephm.reading import ABSENT, QUANTITIES, Invalid, Reading
from edgephm.records.journal import ReadingLine
from edgephm.store.packing import pack_values
from edgephm.times import DAY

_CORRECTED: Final = ("place", "generation", "lab", "voided", "doubtful_time", "moved_to", "invalid")
_READINGS: Final = BulkWriter(models.Reading, ("history_id", "time", "digest"), (*_CORRECTED, *QUANTITIES), _CORRECTED)
_LAB: Final = 5  # its place in a row
_NO_VALUES: Final = (ABSENT,) * len(QUANTITIES)
_FIRST_SLICE, _LONGEST_SLICE = 64, 4096  # many callers want only the first reading

READING: Final = f"time, lab, doubtful_time, moved_to, invalid, {', '.join(QUANTITIES)}"  # for `reading_of`


def row_of(reading: Reading, history: int, place: int, is_voided: bool) -> Row:
    """Of the hub's own transformers. It ends with the last value that there is."""
    packed = pack_values(reading.values)  # eight bytes each, without most of those that are absent at the end
    values = [value if value == value else None for value in reading.values[: len(packed) // 8]]
    while values and values[-1] is None:
        values.pop()
    return history, reading.time, _digest(packed), place, 0, *_filing(reading, is_voided), *values


def row_of_line(line: ReadingLine, history: int, generation: int) -> Row:
    """It ends where the line's values do."""
    values = line.values
    if len(values) > len(QUANTITIES):
        raise InputError("a reading has a quantity that only a later release knows; upgrade the hub")
    given = tuple([ABSENT if value is None else value for value in values]) if None in values else values
    packed = pack_values(cast(tuple[float, ...], given) + _NO_VALUES[len(values) :])
    return history, line.time, _digest(packed), line.place, generation, *_filing(line, line.voided), *values


def _digest(packed: bytes) -> int:
    return zlib.crc32(packed) >> 1  # to fit a signed column


def _filing(reading: Reading | ReadingLine, is_voided: bool) -> Row:
    invalid = msgspec.json.encode(reading.invalid).decode() if reading.invalid else None
    return reading.origin == "lab", is_voided, reading.doubtful_time, reading.moved_to, invalid


def reading_of(name: str, row: Sequence[Any]) -> Reading:
    time, lab, doubtful_time, moved_to, invalid, *given = row
    values = tuple([ABSENT if value is None else value for value in given])
    reasons = msgspec.json.decode(invalid, type=dict[str, Invalid]) if invalid else None
    return Reading(name, time, values, "lab" if lab else "monitor", reasons, bool(doubtful_time), moved_to)


def store(rows: Sequence[Row], correcting: bool = True, are_new: bool = False) -> None:
    """Add readings, in the open transaction. One that is stored already is corrected, or else left as it is."""
    if are_new:
        _READINGS.insert(rows)
    else:
        _READINGS.upsert(rows, correcting)
    monitored = {(row[0], int(row[1] // DAY)) for row in rows if not row[_LAB]}
    sampled = {(row[0], int(row[1] // DAY)) for row in rows if row[_LAB]}
    mark_changed(monitored | _rolled_up(sampled))  # a sample may have been filed as the monitor's


def _rolled_up(days: set[tuple[int, int]]) -> set[tuple[int, int]]:
    if not days:
        return set()
    histories, numbers = {history for history, _ in days}, [day for _, day in days]
    query = f"SELECT history_id, day FROM hub_rollup WHERE history_id IN ({placeholders(histories)})"
    period = f"AND width = {DAY:.0f} AND day BETWEEN {min(numbers)} AND {max(numbers)}"
    return days.intersection(fetch(f"{query} {period}", *histories))


def mark_changed(days: set[tuple[int, int]]) -> None:
    if days:
        pairs = ", ".join(f"({history:d}, {day:d})" for history, day in days)
        execute(f"INSERT INTO hub_changedday (history_id, day) VALUES {pairs} ON CONFLICT DO NOTHING")


def slices(history: int, columns: str, start: float, end: float, only: str = "") -> Iterator[list[Row]]:
    """Rows of readings that are not voided, in the gateway's order, up to but not at `end`.

    `columns` begins with the time, and `only` is a further condition.
    """
    query = (
        f"SELECT {columns}, place, digest FROM hub_reading WHERE history_id = %s AND time >= %s AND time < %s"
        f" AND (time > %s OR (place, digest) > (%s, %s)) AND NOT voided {only and f'AND {only}'}"
        " ORDER BY time, place, digest LIMIT %s"
    )
    last, size = (-1, -1), _FIRST_SLICE
    while rows := fetch(query, history, start, end, start, *last, size):
        yield [row[:-2] for row in rows]
        if len(rows) < size:
            return
        start, last, size = rows[-1][0], rows[-1][-2:], min(16 * size, _LONGEST_SLICE)
