"""Readings as rows that the reader of files gives back unchanged, for `export` and the page's download."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Final

from edgephm.outputs.text import csv_line
from edgephm.reading import KEY_GASES, QUANTITIES, Reading
from edgephm.sources.cells import NOT_MEASURED, spell_value
from edgephm.times import iso

_FIELDS: Final = (*QUANTITIES, "transformer", "time", "origin", "doubtful_time")


def row_of(reading: Reading) -> dict[str, object]:
    row: dict[str, object] = {"transformer": reading.transformer, "time": iso(reading.time), "origin": reading.origin}
    for quantity, value in zip(QUANTITIES, reading.values, strict=True):
        if not math.isnan(value):
            row[quantity] = spell_value(quantity, value)
        elif reading.invalid and quantity in reading.invalid:
            row[quantity] = spell_value(quantity, reading.invalid[quantity])
        elif reading.origin == "lab" and quantity in KEY_GASES:  # where an empty cell would mean "not detected"
            row[quantity] = NOT_MEASURED
    row["doubtful_time"] = reading.doubtful_time
    return row


def csv_lines(readings: Iterable[Reading], columns: Sequence[str]) -> Iterator[str]:
    """Yield the header, and then the line of each reading's `row_of`, with their line ends."""
    yield f"{csv_line(columns)}\n"
    chosen = itemgetter(*map(_FIELDS.index, columns))
    for reading in readings:
        if reading.invalid or reading.doubtful_time or reading.origin == "lab":
            yield f"{csv_line(map(row_of(reading).get, columns))}\n"
            continue
        # A monitor's sound readings come by the million, and their numbers need no quoting.
        cells = [
            repr(value) if value > 0 else _cell(spell_value(quantity, value)) if value == value else ""
            for quantity, value in zip(QUANTITIES, reading.values, strict=True)
        ]
        cells += _cell(reading.transformer), iso(reading.time), reading.origin, "false"
        yield ",".join(chosen(cells)) + "\n"


@lru_cache(maxsize=1024)
def _cell(value: float | str) -> str:
    return csv_line([value])
