"""Reads a column of load, heat or an oil test, and asks for what its numbers need: a unit, or a rating."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Final

import numpy as np

from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.reading import Invalid
from edgephm.sources.files.dates import Floats
from edgephm.sources.files.numbers import read_values
from edgephm.sources.files.remarks import Remarks
from edgephm.sources.units import (
    ASSUMED,
    NO_RATING,
    OPEN_QUESTIONS,
    OWN_UNIT,
    UNRATED_REASON,
    UNSTATED,
    UNSTATED_REASON,
    Rating,
    Unit,
    declared_unit,
    usual_units,
)

_Read = tuple[Floats, dict[int, Invalid]]

# A column that is mostly above this is in some other unit, even under edgephm's own name.
_MOST_USUAL: Final = {"load": 2.0, "furfural": 5.0}


def _either_mark(cells: Sequence[str]) -> str:
    """None of these reaches a thousand in its own unit, so there both marks are decimal. The usual one comes first."""
    text = "".join(cells)
    return ",." if text.count(",") > text.count(".") else ".,"


class FurtherColumn:
    """Beside gases, a column with an open question is left out and the gases are read. Without them it is refused."""

    def __init__(
        self, quantity: str, header: str, unit: Unit, options: FileOptions, remarks: Remarks, is_optional: bool
    ) -> None:
        self._quantity, self._options, self._remarks, self._is_optional = quantity, options, remarks, is_optional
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
            self._remarks.on_table(f"left out: {self._subject} {cause}")
