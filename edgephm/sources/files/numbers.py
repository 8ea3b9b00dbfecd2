"""A column of cells as a column of values."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Final

import msgspec
import numpy as np

from edgephm.errors import InputError
from edgephm.reading import ABSENT, MAX_PPM, Invalid
from edgephm.sources.cells import AMBIGUOUS, decimal_mark, parse_value
from edgephm.sources.files.dates import Floats
from edgephm.sources.names import Unit

_SWAP_MARKS: Final = str.maketrans(",.", ".,")
_SHAPE: Final = str.maketrans("23456789", "11111111")  # numbers of one shape show the same
_HOT_OIL: Final = 150
_JOINT: Final = "\x1f"

_parse_value = lru_cache(maxsize=1 << 12)(parse_value)


def read_values(
    quantity: str, cells: Sequence[str], unit: Unit, decimal: Callable[[], str]
) -> tuple[Floats, dict[int, Invalid]]:
    """Return values in a reading's encoding, and the invalid ones by index. `decimal` is asked only if it matters."""
    text = _JOINT.join(cells)
    mark = decimal() if "," in text or "." in text else "."
    pointed = text.translate(_SWAP_MARKS).split(_JOINT) if mark == "," else cells
    values = _floats(pointed if len(pointed) == len(cells) else [""] * len(cells))
    # A plain number stands as it is; whatever else a cell holds is for `parse_value` to judge.
    plain = (values >= 0) & (values <= (_HOT_OIL if quantity == "oil_temp" else MAX_PPM)) & (unit == Unit())
    invalid = {}
    for index in np.flatnonzero(~plain).tolist():
        value = _parse_value(quantity, cells[index], mark, unit)
        if isinstance(value, Invalid):
            invalid[index], value = value, ABSENT
        values[index] = value
    return values + 0.0, invalid  # no negative zero


def _floats(cells: Sequence[str]) -> Floats:
    """Convert at the speed of C, with NaN for what is no number."""
    with suppress(msgspec.ValidationError):  # four times as fast as `float`, but all or nothing
        return np.fromiter(msgspec.convert(cells, list[float], strict=False), np.float64, len(cells))
    numbers, remaining = array("d"), map(float, cells)
    while len(numbers) < len(cells):
        try:
            numbers.extend(remaining)  # keeps all that came before an error
        except ValueError:
            numbers.append(ABSENT)
    return np.frombuffer(numbers)


def settle_decimal(parts: Iterable[list[Sequence[str]]], separator: str | None) -> str:
    """Return a table's decimal mark, reading as far down its columns of values as it takes to show."""
    marks: set[str | None] = set()
    example, has_whole_numbers = None, False
    for columns in parts:
        cells = dict.fromkeys(map(str.strip, chain(*columns)))
        example = example or next((cell for cell in cells if AMBIGUOUS.fullmatch(cell.lstrip("< "))), None)
        has_whole_numbers |= any(cell.isdecimal() and int(cell[:9]) for cell in cells)
        marks = set(map(decimal_mark, {cell.translate(_SHAPE) for cell in cells})) - {None}
        if marks:
            break
    if len(marks) == 1:
        return str(marks.pop())
    # Between commas, a point is decimal, and a quoted 1,234 among whole numbers is one of them.
    if not example or (not marks and separator == "," and ("." in example or has_whole_numbers)):
        return "."
    raise InputError(f"nothing shows whether {example!r} is about one or a thousand; give --decimal point or comma")
