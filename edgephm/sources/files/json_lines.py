"""JSON lines, or one list of objects, as a table with a column for each key. A nested key is headed `gases.h2`."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any, Final, TextIO

import msgspec

from edgephm.errors import InputError
from edgephm.sources.cells import NOT_MEASURED, spell_number
from edgephm.sources.files.header import MAX_COLUMNS, Row
from edgephm.sources.names import heading_of

OpenText = Callable[[], AbstractContextManager[TextIO]]

_LIST: Final = re.compile(r"\s*\[\s*\{")
_OBJECT: Final = re.compile(r'\s*\{\s*"')


@lru_cache(maxsize=1 << 14)
def _as_cell(number: str) -> str:
    return spell_number(float(number))


_STRICT: Final = msgspec.json.Decoder(float_hook=_as_cell)
_LENIENT: Final = json.JSONDecoder(parse_float=_as_cell, parse_constant=_as_cell)


def _decode(text: str) -> Any:
    """The strict decoder is several times as fast, but refuses the NaN that many programs write."""
    try:
        return _STRICT.decode(text)
    except ValueError:
        return _LENIENT.decode(text)


def is_json(head: list[str]) -> bool:
    return bool(_LIST.match("".join(head)) or any(map(_OBJECT.match, head)))


def json_rows(text: OpenText, head: list[str]) -> Callable[[], Iterator[Row]]:
    """Find every key, since any record may bring a new one, and return the function that reads the rows."""
    records = _listed if _LIST.match("".join(head)) else _line_by_line
    # In JSON a gas that is null or left out was not measured, which an empty cell need not mean.
    blanks: dict[str, str] = {}
    for record in records(text):
        if record and not record.keys() <= blanks.keys():
            blanks |= {key: NOT_MEASURED if heading_of(key) else "" for key in record}
        if len(blanks) > MAX_COLUMNS:
            raise InputError(f"has more than {MAX_COLUMNS:,} different keys")
    if not blanks:
        raise InputError("is not JSON lines, which has one whole object on each line")

    def rows() -> Iterator[Row]:
        yield list(blanks)
        for record in records(text):
            # What is no object becomes a row too wide for the header, and is reported as such.
            yield ["?"] * (len(blanks) + 1) if record is None else list((blanks | record).values() if record else ())

    return rows


def _line_by_line(text: OpenText) -> Iterator[dict[str, str] | None]:
    with text() as lines:
        for line in lines:
            try:
                yield _record(_decode(line.rstrip().removesuffix(",")))
            except (ValueError, RecursionError):
                yield None if "{" in line or "}" in line else {}  # else a comment, which holds no record


def _listed(text: OpenText) -> Iterator[dict[str, str] | None]:
    with text() as file:
        try:
            yield from map(_record, _decode(file.read()))
        except (ValueError, RecursionError) as error:
            raise InputError(f"is not valid JSON: {error}") from None


def _record(value: object) -> dict[str, str] | None:
    return _flattened(value, "", {}) if isinstance(value, dict) else None


def _flattened(record: dict[str, object], prefix: str, cells: dict[str, str]) -> dict[str, str]:
    for key, value in record.items():
        if isinstance(value, str) and value.isascii():
            cells[prefix + key] = value
        elif isinstance(value, dict):
            _flattened(value, f"{prefix}{key}.", cells)
        elif value is not None:
            cells[prefix + key] = str(value).encode(errors="backslashreplace").decode()  # JSON allows half a character
    return cells
