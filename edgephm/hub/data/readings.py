"""Readings into their table and out again. There are millions, so this is plain SQL."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Final, cast

import msgspec
from django.db import connection

from edgephm.errors import InputError
from edgephm.reading import ABSENT, QUANTITIES, Invalid, Reading
from edgephm.records.journal import ReadingLine
from edgephm.store.packing import pack_values
from edgephm.times import DAY

Row = tuple[Any, ...]

_TYPES: Final = {
    "history_id": "int8",
    "time": "float8",
    "digest": "int4",
    "place": "int8",
    "generation": "int4",
    "lab": "bool",
    "voided": "bool",
    "doubtful_time": "bool",
    "moved_to": "float8",
    "invalid": "text",
    **dict.fromkeys(QUANTITIES, "float8"),
}
_CORRECTED: Final = ("place", "generation", "lab", "voided", "doubtful_time", "moved_to", "invalid")
_UPDATE: Final = "UPDATE SET " + ", ".join(f"{column} = excluded.{column}" for column in _CORRECTED)
_NO_VALUES: Final = (ABSENT,) * len(QUANTITIES)
_WORTH_COPYING: Final = 20
_FIRST_SLICE, _LONGEST_SLICE = 64, 4096  # many callers want only the first reading

READING: Final = f"time, lab, doubtful_time, moved_to, invalid, {', '.join(QUANTITIES)}"  # for `reading_of`


def _digest(values: tuple[float | None, ...]) -> int:
    given = tuple([ABSENT if value is None else value for value in values]) if None in values else values
    return zlib.crc32(pack_values(cast(tuple[float, ...], given) + _NO_VALUES[len(values) :])) >> 1


def row_of(line: ReadingLine, history: int, generation: int) -> Row:
    """It ends where the line's values do."""
    if len(line.values) > len(QUANTITIES):
        raise InputError("a reading has a quantity that only a later release knows; upgrade the hub")
    invalid = msgspec.json.encode(line.invalid).decode() if line.invalid else None
    filing = line.origin == "lab", line.voided, line.doubtful_time, line.moved_to, invalid
    return history, line.time, _digest(line.values), line.place, generation, *filing, *line.values


def line_of(reading: Reading, place: int = 0, voided: bool = False) -> ReadingLine:
    values = tuple([value if value == value else None for value in reading.values])
    filing = reading.origin, voided, reading.doubtful_time, reading.moved_to, reading.invalid
    return ReadingLine(place, 0, reading.time, values, *filing)


def reading_of(name: str, row: Sequence[Any]) -> Reading:
    time, lab, doubtful_time, moved_to, invalid, *given = row
    values = tuple([ABSENT if value is None else value for value in given])
    reasons = msgspec.json.decode(invalid, type=dict[str, Invalid]) if invalid else None
    return Reading(name, time, values, "lab" if lab else "monitor", reasons, bool(doubtful_time), moved_to)


def store(rows: Sequence[Row], correcting: bool = True) -> None:
    """Add readings, in the open transaction. One that is stored already is corrected, or else left as it is."""
    if not rows:
        return
    width = max(map(len, rows))
    rows, columns = [row + (None,) * (width - len(row)) for row in rows], ", ".join(list(_TYPES)[:width])
    on_conflict = f"ON CONFLICT (history_id, time, digest) DO {_UPDATE if correcting else 'NOTHING'}"
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql" and len(rows) >= _WORTH_COPYING:
            cursor.execute("CREATE TEMPORARY TABLE IF NOT EXISTS arriving (LIKE hub_reading)")
            with (
                connection.wrap_database_errors,
                cursor.copy(f"COPY arriving ({columns}) FROM STDIN (FORMAT BINARY)") as copy,
            ):
                copy.set_types(list(_TYPES.values())[:width])
                for row in {row[:3]: row for row in rows}.values():
                    copy.write_row(row)
            cursor.execute(f"INSERT INTO hub_reading SELECT * FROM arriving {on_conflict}; TRUNCATE arriving")
        else:
            cursor.executemany(
                f"INSERT INTO hub_reading ({columns}) VALUES ({placeholders(rows[0])}) {on_conflict}", rows
            )
    mark_changed({(row[0], int(row[1] // DAY)) for row in rows if not row[5]})
    if sampled := {(row[0], int(row[1] // DAY)) for row in rows if row[5]}:  # one may have been filed as the monitor's
        query = f"SELECT history_id, day FROM (VALUES {pairs(sampled)}) AS days JOIN hub_rollup"
        mark_changed(set(fetch(f"{query} ON history_id = column1 AND width = {DAY:.0f} AND day = column2")))


def mark_changed(days: set[tuple[int, int]]) -> None:
    if days:
        with connection.cursor() as cursor:
            cursor.execute(f"INSERT INTO hub_changedday (history_id, day) VALUES {pairs(days)} ON CONFLICT DO NOTHING")


def pairs(numbers: Iterable[tuple[int, int]]) -> str:
    return ", ".join(f"({one:d}, {other:d})" for one, other in numbers)


def placeholders(parameters: Iterable[object]) -> str:
    return ", ".join("%s" for _ in parameters)


def fetch(query: str, *parameters: Any) -> list[Row]:
    with connection.cursor() as cursor:
        cursor.execute(query, parameters)
        return list(cursor.fetchall())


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
