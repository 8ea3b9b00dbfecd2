"""The values on a monitor's display, as a person types them."""

import math
import re

from msgspec import Struct

from edgephm.errors import InputError, did_you_mean
from edgephm.reading import QUANTITY, Invalid
from edgephm.sources.cells import AMBIGUOUS, as_written, decimal_mark, parse_value
from edgephm.sources.names import any_heading_of
from edgephm.sources.units import NO_RATING, OWN_UNIT, Rating, declared_unit, unit_named, usual_units

_MAX_TEXT = 2000
_NAME = re.compile(r"(?:^|(?<=[\s,;]))([^\W\d][\w-]*)\s*[=:]")
_ANY = 1e39  # more than any register holds
_WETTEST = 3000  # ppm; a synthetic ester is saturated at about this
# What is live moves on between a look at the display and a read.
_KELVINS_OF_DRIFT, _SHARE_OF_DRIFT = 0.5, 0.03


class DisplayedValue(Struct, frozen=True):
    """One value, in the display's unit."""

    text: str
    number: float
    step: float  # of its last digit
    unit: str  # empty for the quantity's own
    low: float  # a display may round or cut off, so the value is from here
    high: float  # to here
    ceiling: float  # the most that the quantity can ever be
    is_limit: bool = False  # as in <0.5

    @property
    def is_blank(self) -> bool:
        """Every unused register would fit it."""
        return self.low <= 0 <= self.high


def parse_display(text: str, decimal: str | None = None, rating: Rating = NO_RATING) -> dict[str, DisplayedValue]:
    """Read such as `H2=12.3 ch4: 4,1 ppm c2h2=<0.5`."""
    if len(text) > _MAX_TEXT:
        raise InputError(f"the values are longer than {_MAX_TEXT} characters")
    before, *parts = _NAME.split(text.strip())
    if before:
        raise InputError(f"{before.strip()[:40]!r} is neither a Modbus input nor a value such as h2=12.3")
    texts: dict[str, str] = {}
    for name, value in zip(parts[::2], parts[1::2], strict=True):
        if (quantity := _quantity(name)) in texts:
            raise InputError(f"{quantity} is given twice")
        texts[quantity] = value.strip(" ,;")
    marks = {decimal} if decimal else set(filter(None, map(decimal_mark, texts.values())))
    for quantity, value in texts.items():
        # Either reading would fit the register, at a scale that differs a thousandfold.
        if len(marks) != 1 and AMBIGUOUS.fullmatch(re.sub(r"^[^\d]*([\d.,]*).*", r"\1", value)):
            raise InputError(f"{quantity}={value} can be read two ways; give --decimal point or --decimal comma")
    return {quantity: _shown(quantity, value, max(marks, default="."), rating) for quantity, value in texts.items()}


def _quantity(name: str) -> str:
    if (own := name.lower().replace("-", "_")) in QUANTITY:
        return own
    if (heading := any_heading_of(name)) and not (heading.derived or heading.qualifiers):
        return heading.quantity
    raise InputError(f"there is no quantity {name[:40]!r}{did_you_mean(name, QUANTITY)}")


def _shown(quantity: str, text: str, decimal: str, rating: Rating) -> DisplayedValue:
    known, written = QUANTITY[quantity], as_written(text, decimal)
    unit = declared_unit(written[1], quantity, rating) if written and written[1] else OWN_UNIT
    value = parse_value(quantity, text, decimal, rating=rating)
    if isinstance(value, Invalid) or math.isnan(value) or text.startswith((">", "≥")):
        reason = value.reason if isinstance(value, Invalid) else "no value that a register can be found by"
        raise InputError(f"{quantity}={text[:40]} is {reason}; its unit can be {' or '.join(usual_units(quantity))}")
    ceiling = ((_WETTEST if quantity == "water" else known.high) - unit.offset) / unit.scale
    if not written:  # not detected
        return DisplayedValue(text, 0, 1, "", -_ANY, _ANY, ceiling)
    number, step = float(written[0]), 10.0 ** int(written[0].as_tuple().exponent)
    name = "" if unit == OWN_UNIT else _spelled(written[1], quantity)
    if known.is_concentration and value <= 0:
        return DisplayedValue(text, number, step, name, -_ANY, max(number, 0) + step, ceiling, is_limit=value < 0)
    drift = 0.0
    if known.group == "operating":
        drift = _KELVINS_OF_DRIFT if known.unit == "°C" else _SHARE_OF_DRIFT * abs(number)
    under, over = (step / 2, step) if number >= 0 else (step, step / 2)
    return DisplayedValue(text, number, step, name, number - under - drift, number + over + drift, ceiling)


def _spelled(unit: str, quantity: str) -> str:
    usual = (name for name in usual_units(quantity) if unit_named(name, quantity) == unit_named(unit, quantity))
    return next(usual, unit)
