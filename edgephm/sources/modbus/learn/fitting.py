"""Every way of reading the registers that gives what the display showed. It does no I/O."""

import math
import struct
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple

from msgspec import Struct

from edgephm.reading import QUANTITY
from edgephm.sources.modbus.learn.display import DisplayedValue
from edgephm.sources.modbus.learn.survey import ReadBlock
from edgephm.sources.modbus.profile import HOLDING_REGISTERS, INPUT_REGISTERS, RegisterSpan, RegisterType
from edgephm.sources.modbus.registers import FORMATS, in_order

WordOrder = Literal["high-first", "low-first"]
WORD_ORDERS: tuple[WordOrder, ...] = ("high-first", "low-first")
_SCALES = (10, 1, 0.1, 0.01, 0.001)
_FLOAT_ERROR = 1e-6
_MIRRORED = 0.9  # the rest may be clocks and live values


class RegisterFit(NamedTuple):
    function: int
    address: int
    type: RegisterType
    word_order: WordOrder | None  # none for 16 bits
    swap_bytes: bool
    scale: float = 1

    @property
    def span(self) -> RegisterSpan:
        return RegisterSpan(self.function, self.address, 2 if self.word_order else 1)

    @property
    def is_float(self) -> bool:
        return self.type == "float32"

    @property
    def anchor(self) -> int:
        """The word that alone would pass for the value: an integer's low one, or a float's high one."""
        return self.address + (self.word_order == ("low-first" if self.is_float else "high-first"))

    @property
    def partner(self) -> int:
        """The other word of 32 bits."""
        return 2 * self.address + 1 - self.anchor

    def widened(self, order: WordOrder) -> "RegisterFit":
        """The same place as 32 bits in that order."""
        wide = self._replace(type="float32" if self.is_float else "int32", word_order=order)
        return wide._replace(address=wide.address + self.anchor - wide.anchor)


class Observation(Struct, frozen=True, dict=True):
    """The display and the registers at one time."""

    shown: dict[str, DisplayedValue]
    blocks: list[ReadBlock]

    @cached_property
    def words(self) -> dict[tuple[int, int], int]:
        """By function and address."""
        return {(span.function, at): word for span, words in self.blocks for at, word in enumerate(words, span.start)}

    def value(self, fit: RegisterFit) -> float | None:
        try:
            words = [self.words[fit.function, fit.address + at] for at in range(2 if fit.word_order else 1)]
        except KeyError:
            return None
        number: float = struct.unpack(FORMATS[fit.type], in_order(words, fit.word_order, fit.swap_bytes))[0]
        return number * fit.scale

    @cached_property
    def numbers(self) -> list[tuple[RegisterFit, float]]:
        """Each reading of each word that is not zero, unscaled."""
        forms: list[tuple[RegisterType, WordOrder | None]] = [("int16", None), ("uint16", None)]
        forms += [(type_, order) for order in WORD_ORDERS for type_ in ("int32", "float32")]
        starts = {(function, at - back) for (function, at), word in self.words.items() if word for back in (0, 1)}
        fits = (RegisterFit(*start, *form, swap) for start, form, swap in product(sorted(starts), forms, (False, True)))
        return [(fit, number) for fit in fits if (number := self.value(fit)) and 1e-7 < abs(number) < 1e10]

    @property
    def is_mirrored(self) -> bool:
        """Whether the two tables are one."""
        used = {at for (_, at), word in self.words.items() if word}
        same = [self.words.get((HOLDING_REGISTERS, at)) == self.words.get((INPUT_REGISTERS, at)) for at in used]
        return sum(same) > _MIRRORED * len(same)


def fits_of(quantity: str, observations: Sequence[Observation]) -> list[RegisterFit]:
    """Return what agrees with every observation. Only if nothing does, allow for fewer digits on either side."""
    seen = [(observed, observed.shown[quantity]) for observed in observations if quantity in observed.shown]
    non_zero = next(((observed, shown) for observed, shown in seen if not shown.is_blank), None)
    if not non_zero:
        return []
    spare = HOLDING_REGISTERS if all(observed.is_mirrored for observed in observations) else None
    near = [fit for fit in _near(quantity, *non_zero) if fit.function != spare]
    exact, rough = (
        [fit for fit in near if all(_agrees(observed.value(fit), shown, fit, roughly) for observed, shown in seen)]
        for roughly in (False, True)
    )
    return exact or rough


def _near(quantity: str, observed: Observation, shown: DisplayedValue) -> Iterator[RegisterFit]:
    other_type = "int16" if QUANTITY[quantity].is_concentration else "uint16"
    reach = max(1, abs(shown.number) / 100)
    low, high = shown.low - reach, shown.high + reach
    for fit, number in observed.numbers:
        for scale in () if fit.type == other_type else (1,) if fit.is_float else _SCALES:
            if low <= number * scale <= high:
                yield fit._replace(scale=scale)


def _agrees(value: float | None, shown: DisplayedValue, fit: RegisterFit, roughly: bool) -> bool:
    if value is None or math.isnan(value):
        return value is not None and shown.is_blank
    error = _FLOAT_ERROR * abs(shown.number)
    if shown.low - error <= value < shown.high + (error if fit.is_float else -error):
        return True
    rounded_to = max(
        (tens for tens in (10, 100, 1000) if not shown.number % tens and shown.number >= 100 * tens), default=0
    )
    return roughly and abs(value - shown.number) < max(0 if fit.is_float else min(fit.scale, 1), rounded_to)
