"""A column of cells as a column of values."""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Final

import msgspec
import numpy as np

from edgephm.errors import InputError
from edgephm.reading import ABSENT, QUANTITY, Invalid
from edgephm.sources.cells import AMBIGUOUS, decimal_mark, parse_value
from edgephm.sources.files.dates import Floats
from edgephm.sources.units import CONVERTED_PLACES, NO_RATING, UNSTATED, Rating, Unit

_SWAP_MARKS: Final = str.maketrans(",.", ".,")
_SHAPE: Final = str.maketrans("23456789", "11111111")  # numbers of one shape show the same
_PLENTIFUL: Final = ("co2", "o2", "n2")
_JOINT: Final = "\x1f"

_parse_value = lru_cache(maxsize=1 << 12)(parse_value)


def read_values(
    quantity: str, cells: Sequence[str], unit: Unit, decimal: Callable[[], str], rating: Rating = NO_RATING
) -> tuple[Floats, dict[int, Invalid]]:
    """Return values in a reading's encoding, and the invalid ones by index. `decimal` is asked only if it matters."""
    if not (text := "".join(cells)):
        return np.full(len(cells), ABSENT), {}
    mark = decimal() if "," in text or "." in text else "."
    values = _floats(_translated(cells, _SWAP_MARKS) if mark[0] == "," else cells)
    # A plain number stands as it is; whatever else a cell holds is for `parse_value` to judge.
    known, unit = QUANTITY[quantity], unit.rated(rating)
    plain = values > 0 if known.group == "oil test" else values >= (0 if known.is_concentration else -np.inf)
    if unit.scale != 1 or unit.offset:
        with np.errstate(over="ignore", invalid="ignore"):
            values = (values * unit.scale + unit.offset).round(CONVERTED_PLACES)
    plain &= (values >= known.low) & (values <= known.high) & (not unit.per and unit != UNSTATED)
    invalid = {}
    for index in np.flatnonzero(~plain).tolist():
        value = _parse_value(quantity, cells[index], mark, unit, rating)
        if isinstance(value, Invalid):
            invalid[index], value = value, ABSENT
        values[index] = value
    return values + 0.0, invalid  # no negative zero


def _translated(cells: Sequence[str], table: dict[int, int]) -> list[str]:
    """Translate a whole column in one call, unless a cell holds the character that would join them."""
    translated = _JOINT.join(cells).translate(table).split(_JOINT)
    return translated if len(translated) == len(cells) else [cell.translate(table) for cell in cells]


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


def settle_decimal(parts: Iterable[Mapping[str, Sequence[str]]], separator: str | None) -> str:
    """Return a table's decimal mark, reading as far down its quantities' columns as it takes to show."""
    shown: dict[str, set[str]] = {}
    ambiguous: dict[str, str] = {}
    has_whole_numbers = False
    for columns in parts:
        for quantity, cells in columns.items():
            shapes = dict(zip(_translated(cells, _SHAPE), cells, strict=True))
            if marks := set(filter(None, map(decimal_mark, shapes))):
                shown[quantity] = marks
            if either_way := [cell for shape, cell in shapes.items() if AMBIGUOUS.fullmatch(shape.strip("< "))]:
                ambiguous[quantity] = either_way[0]
            has_whole_numbers |= any(shape.isdecimal() and "1" in shape for shape in shapes)
        if shown:
            break
    return _implied_mark(shown, ambiguous, has_whole_numbers, separator)


def _implied_mark(
    shown: dict[str, set[str]], ambiguous: dict[str, str], has_whole_numbers: bool, separator: str | None
) -> str:
    """Weigh the marks that some quantities' numbers prove against the numbers that could be read either way."""
    marks = set().union(*shown.values())
    examples = list(ambiguous.values())
    if not examples:
        return "," if marks == {","} else "."
    # Between commas, a point is decimal, and a quoted 1,234 among whole numbers is one of them.
    if separator == "," and "," not in marks and (marks or has_whole_numbers or "," not in "".join(examples)):
        return "."
    # CO2, O2 and N2 run to thousands, so there 4.506 is not a few ppm.
    unproven = (cell for quantity, cell in ambiguous.items() if quantity in _PLENTIFUL and quantity not in shown)
    thousands = [cell for cell in unproven if len(cell.strip()) <= len("99,999")]
    if marks or has_whole_numbers:
        marks |= {"," if "." in cell else "." for cell in thousands}
    if len(marks) != 1:
        example = (thousands or examples)[0]
        raise InputError(f"{example!r} could be a few ppm or thousands; give --decimal point or --decimal comma")
    return marks.pop()
