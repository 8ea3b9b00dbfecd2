"""JSON lines as a table, with a column for each key. A nested key is headed by its path, as in `gases.h2`."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Final, TextIO

import msgspec

from edgephm.errors import InputError
from edgephm.sources.cells import NOT_MEASURED, spell_number
from edgephm.sources.files.header import Row
from edgephm.sources.names import heading_of

OpenText = Callable[[], AbstractContextManager[TextIO]]

MAX_KEYS: Final = 1000


def json_rows(text: OpenText) -> Callable[[], Iterator[Row]]:
    """Find every key, since any line may bring a new one, and return the function that reads the rows."""
    # In JSON a gas that is null or left out was not measured, which an empty cell need not mean.
    blanks: dict[str, str] = {}
    with text() as lines:
        for cells in map(_cells, lines):
            if not cells.keys() <= blanks.keys():
                blanks |= {key: NOT_MEASURED if heading_of(key) else "" for key in cells}
            if len(blanks) > MAX_KEYS:
                raise InputError(f"has more than {MAX_KEYS} different keys")
    if not blanks:
        raise InputError("is not JSON lines, which has one whole object on each line")

    def rows() -> Iterator[Row]:
        yield list(blanks)
        with text() as lines:
            for line in lines:
                cells = _cells(line)
                # A damaged line becomes a row too wide for the header, which is reported as such.
                yield list((blanks | cells).values()) if cells else [line.strip()] * (len(blanks) + 1)

    return rows


def _cells(line: str) -> dict[str, str]:
    try:
        return _flattened(msgspec.json.decode(line, type=dict), "", {})
    except (msgspec.DecodeError, RecursionError):
        return {}


def _flattened(record: dict[str, object], prefix: str, cells: dict[str, str]) -> dict[str, str]:
    for key, value in record.items():
        if isinstance(value, float):
            cells[prefix + key] = spell_number(value)
        elif isinstance(value, dict):
            _flattened(value, f"{prefix}{key}.", cells)
        elif value is not None:
            cells[prefix + key] = str(value)
    return cells
