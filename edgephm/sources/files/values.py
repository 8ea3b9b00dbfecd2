"""A column of cells as a column of values: its unit, its decimal mark and its numbers."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Final

import msgspec
import numpy as np

from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.reading import ABSENT, FURTHER, GASES, QUANTITY, Invalid
from edgephm.sources.cells import AMBIGUOUS, decimal_mark, parse_value
from edgephm.sources.files.batch import Floats
from edgephm.sources.files.header import Header
from edgephm.sources.files.messages import FileMessages
from edgephm.sources.names import heading_of, is_derived, words_of
from edgephm.sources.units import (
    ASSUMED,
    CONVERTED_PLACES,
    NO_RATING,
    OPEN_QUESTIONS,
    OWN_UNIT,
    UNRATED_REASON,
    UNSTATED,
    UNSTATED_REASON,
    Rating,
    Unit,
    declared_unit,
    stated_unit,
    unit_named,
    unit_of,
    usual_units,
    without_unit,
)
from edgephm.sources.words import within

_SWAP_MARKS: Final = str.maketrans(",.", ".,")
_SHAPE: Final = str.maketrans("23456789", "11111111")  # numbers that differ only in such digits prove the same
_PLENTIFUL: Final = ("co2", "o2", "n2")
_JOINER: Final = "\x1f"

_Read = tuple[Floats, dict[int, Invalid]]  # values, and the invalid ones by index

# A column that is mostly above this is in some other unit, even under edgephm's own name.
_MOST_USUAL: Final = {"load": 2.0, "furfural": 5.0}

_parse_value = lru_cache(maxsize=1 << 12)(parse_value)


def read_values(
    quantity: str, cells: Sequence[str], unit: Unit, decimal: Callable[[], str], rating: Rating = NO_RATING
) -> _Read:
    """Return values in a reading's encoding. `decimal` is asked for the decimal mark only if that matters."""
    if not (text := "".join(cells)):
        return np.full(len(cells), ABSENT), {}
    mark = decimal() if "," in text or "." in text else "."
    try:  # four times as fast as `float`, but all or nothing
        numbers = msgspec.convert(_with_points(cells, mark), list[float], strict=False)
    except msgspec.ValidationError:  # a cell such as `<0.5` comes again and again, so each is read once
        indexes = {text: index for index, text in enumerate(dict.fromkeys(cells))}
        texts, places = list(indexes), np.fromiter(map(indexes.__getitem__, cells), np.intp, len(cells))
        values, invalid = _checked(quantity, texts, _floats(_with_points(texts, mark)), mark, unit, rating)
        bad = np.flatnonzero(np.isin(places, list(invalid))).tolist() if invalid else []
        return values[places], {at: invalid[indexes[cells[at]]] for at in bad}
    return _checked(quantity, cells, np.fromiter(numbers, np.float64, len(cells)), mark, unit, rating)


def _checked(quantity: str, cells: Sequence[str], values: Floats, mark: str, unit: Unit, rating: Rating) -> _Read:
    """A plain number stands as it is; whatever else a cell holds is for `parse_value` to judge."""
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


def _with_points(cells: Sequence[str], mark: str) -> Sequence[str]:
    return _translated(cells, _SWAP_MARKS) if mark[0] == "," else cells


def _translated(cells: Sequence[str], table: dict[int, int]) -> list[str]:
    """Translate a whole column in one call, unless a cell holds the character that would join them."""
    translated = _JOINER.join(cells).translate(table).split(_JOINER)
    return translated if len(translated) == len(cells) else [cell.translate(table) for cell in cells]


def _floats(cells: Sequence[str]) -> Floats:
    """Return NaN for what is no number."""
    numbers, remaining = array("d"), map(float, cells)
    while len(numbers) < len(cells):
        try:
            numbers.extend(remaining)  # keeps all that came before an error
        except ValueError:
            numbers.append(ABSENT)
    return np.frombuffer(numbers)


def settle_decimal(chunks: Iterable[Mapping[str, Sequence[str]]], separator: str | None) -> str:
    """Return a table's decimal mark, reading as far down its quantities' columns as it takes to show."""
    shown: dict[str, set[str]] = {}
    ambiguous: dict[str, str] = {}
    has_whole_numbers = False
    for columns in chunks:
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


def units_of(
    header: Header, gases: dict[str, int], labels: Iterable[str], declared: Mapping[str, str], messages: FileMessages
) -> dict[str, Unit]:
    """Return each column's unit: that of its header, or else one that the table states for all its gases.

    `labels` are cells beside the values that may give their unit.
    """
    own = {
        quantity: unit_named(declared[quantity], quantity)
        if quantity in declared
        else stated_unit(header.cells[at], quantity)
        for quantity, at in gases.items()
    }
    bare = [gas for gas in GASES if gas in own and not own[gas]]
    texts = [*header.titles, *(header.groups[gases[gas]] for gas in bare), *labels] if bare else []
    stated = {unit: text[:60] for text in texts if (unit := stated_unit(text, "h2")) and _is_about_all_gases(text)}
    if len(stated) > 1:
        raise InputError(f"the gases' unit could be that of {' or '.join(map(repr, stated.values()))}; add it to each")
    for unit in stated.keys() - {OWN_UNIT}:
        messages.on_table(f"the gases are converted to ppm, from the unit in {stated[unit]!r}")
        own |= dict.fromkeys(bare, unit)
    temperatures = [quantity for quantity in own if QUANTITY[quantity].unit == "°C"]
    if any(own[quantity] not in (None, OWN_UNIT) for quantity in temperatures):  # so a bare one need not be °C
        own |= {quantity: own[quantity] or UNSTATED for quantity in temperatures if quantity in FURTHER}
    return {quantity: unit or unit_of(header.cells[gases[quantity]], quantity) for quantity, unit in own.items()}


def _is_about_all_gases(text: str) -> bool:
    """It is only a unit, or speaks of gases or results, and not of one quantity, a limit or a figure of its own."""
    bare = without_unit(text)
    if heading_of(text) or is_derived(text) or re.search(r"[\s:=]\d[\d.,]*(?<![.,])\W*$", bare):
        return False
    words = words_of(bare)
    return not words or bool(re.search(within("gases"), words) and not re.search(within("other_test"), words))


def _either_mark(cells: Sequence[str]) -> str:
    """Return both marks, the commoner first: no such quantity reaches a thousand, so neither can group digits."""
    text = "".join(cells)
    return ",." if text.count(",") > text.count(".") else ".,"


class FurtherColumn:
    """A column of load, heat or an oil test, whose numbers may need a unit or a rating.

    Beside gases, one that lacks it is left out and the gases are read. Without them it is refused.
    """

    def __init__(
        self, quantity: str, header: str, unit: Unit, options: FileOptions, messages: FileMessages, is_optional: bool
    ) -> None:
        self._quantity, self._options, self._messages, self._is_optional = quantity, options, messages, is_optional
        self._subject = f"{quantity} ({' '.join(header.split())[:60]!r})" if header.strip() else quantity
        self._unit = Unit(1 / options.rated_load) if quantity == "load" and options.rated_load else unit
        self._asked: set[str] = set()

    def read(self, cells: Sequence[str], owners: Sequence[str], decimal: Callable[[], str]) -> _Read:
        """`owners` names each cell's transformer, where the file does."""
        if self._unit == ASSUMED and any(cells):
            self._unit = OWN_UNIT if self._suits_own_unit(cells) else UNSTATED
        values, invalid = self._converted(cells, owners, decimal)
        reasons = {value.reason for value in invalid.values()}
        if UNSTATED_REASON in reasons and self._ask_for_unit():
            return self.read(cells, owners, decimal)
        if UNRATED_REASON in reasons:
            self._leave_out(
                "is in amperes or MVA, and the rating is not known; give it in the column's unit with --rated-load N, "
                "or give the transformer its kv and mva in the configuration"
            )
        return values, {index: value for index, value in invalid.items() if value.reason not in OPEN_QUESTIONS}

    def _suits_own_unit(self, cells: Sequence[str]) -> bool:
        values, invalid = read_values(self._quantity, cells, ASSUMED, lambda: _either_mark(cells))
        too_large = sum(value.reason in OPEN_QUESTIONS for value in invalid.values())
        usual = np.count_nonzero((values > 0) & (values <= (most := _MOST_USUAL.get(self._quantity, np.inf))))
        return bool(too_large + np.count_nonzero(values > most) <= usual)

    def _converted(self, cells: Sequence[str], owners: Sequence[str], decimal: Callable[[], str]) -> _Read:
        def mark() -> str:
            return _either_mark(cells) if self._unit in (OWN_UNIT, UNSTATED) else decimal()

        ratings = {owner: self._rating_of(owner) for owner in set(owners)} if self._quantity == "load" else {}
        if len(distinct := set(ratings.values())) <= 1:
            return read_values(self._quantity, cells, self._unit, mark, *distinct)
        places, values, invalid = defaultdict(list), np.empty(len(cells)), dict[int, Invalid]()
        for index, owner in enumerate(owners):
            places[ratings[owner]].append(index)
        for rating, own in places.items():
            values[own], bad = read_values(self._quantity, [cells[at] for at in own], self._unit, mark, rating)
            invalid |= {own[index]: value for index, value in bad.items()}
        return values, invalid

    def _rating_of(self, owner: str) -> Rating:
        """A row that names no transformer belongs to the configured one, if there is only one."""
        nameplates = self._options.nameplates
        name = next(iter(nameplates)) if not owner and len(nameplates) == 1 else owner
        return Rating.of(nameplates[name]) if name in nameplates else NO_RATING

    def _ask_for_unit(self) -> bool:
        """Return whether someone gave it."""
        quantity, units = self._quantity, usual_units(self._quantity)
        flags = " or ".join(f"--units {quantity}={unit}" for unit in units)
        question = f"states no unit; give {flags}" + (", or --rated-load N" if quantity == "load" else "")
        if question not in self._asked and (answer := self._options.ask(f"Which unit has {self._subject}?", units)):
            self._unit = declared_unit(answer, quantity)
            return True
        self._leave_out(question)
        return False

    def _leave_out(self, cause: str) -> None:
        if not self._is_optional:
            raise InputError(f"{self._subject} {cause}; --column {self._quantity}= leaves it out")
        if cause not in self._asked:
            self._asked.add(cause)
            self._messages.on_table(f"left out: {self._subject} {cause}")
