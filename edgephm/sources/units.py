"""The units that files, messages and registers give each quantity in, and how each becomes the quantity's own."""

import re
import unicodedata
from functools import lru_cache
from typing import Final, Literal, NamedTuple

from edgephm.config.asset import Nameplate
from edgephm.errors import InputError
from edgephm.reading import ABSENT, QUANTITY, Invalid, checked

MAX_HEADER: Final = 200
CONVERTED_PLACES: Final = 9  # drops the binary error that scaling leaves

# Why a sound number cannot be used until someone says more of it.
UNSTATED_REASON: Final = "its unit is not stated"
FOREIGN_REASON: Final = "its unit is not stated, and it is too large to be in edgephm's own"
UNRATED_REASON: Final = "the transformer's rating is not known"
OPEN_QUESTIONS: Final = (UNSTATED_REASON, FOREIGN_REASON, UNRATED_REASON)


class Rating(NamedTuple):
    """What a load of one per unit is."""

    amps: float | None = None
    mva: float | None = None

    @classmethod
    def of(cls, nameplate: Nameplate) -> "Rating":
        return cls(nameplate.rated_amps, nameplate.mva)


class Unit(NamedTuple):
    """A reading's value is `scale` times the number plus `offset`, over any rating that it is `per`."""

    scale: float = 1.0
    offset: float = 0.0
    per: Literal["amps", "mva"] | None = None
    doubt: Literal["assumed", "unstated"] | None = None

    def rated(self, rating: Rating) -> "Unit":
        """Return a unit that needs no rating, if this one has what it needs."""
        return Unit(self.scale / whole) if self.per and (whole := getattr(rating, self.per)) else self


OWN_UNIT: Final = Unit()
ASSUMED: Final = Unit(doubt="assumed")  # its own, going only by edgephm's name for it
UNSTATED: Final = Unit(doubt="unstated")
NO_RATING: Final = Rating()

# These come in several units, none of them usual, and a number seldom shows which.
CHOICES: Final[dict[str, tuple[str, ...]]] = {
    "load": ("pu", "%", "A", "MVA"),
    "water_rs": ("%", "aw"),
    "furfural": ("ppb", "ppm"),
    "tan_delta": ("%", "fraction"),
}


def _word(pattern: str) -> str:
    """Unlike a word's boundary, this holds beside the underscore of `load_pu`."""
    return rf"(?<![^\W_])(?:{pattern})(?![^\W_])"


_PERCENT: Final = rf"%|{_word('pct|per ?cent(?:age)?')}"
_CONCENTRATION: Final = {
    r"ppm(?: ?\(?[vw] ?/ ?[vw]\)?|[vw]\b)?|parts per million|\bvpm\b|[μu]l ?[/_ ] ?l\b|[μu]l ?[·.*]? ?l ?[-−]1": Unit(),
    r"ml ?/ ?m3|mg ?[/_] ?(?:kg|l)\b|[μu]g ?/ ?g\b|[μu]mol ?/ ?mol|[x×]? ?10\^?[-−]6|мкл ?/ ?л|\bг ?/ ?т\b": Unit(),
    r"% ?об\w*\.?|\bоб\.? ?%": Unit(1e4),  # of the oil's volume; elsewhere a percentage is a share of the gas
    r"ppbv?|\bnl ?/ ?l\b": Unit(1e-3),
    r"\bml ?/ ?l\b": Unit(1e3),
}
_TEMPERATURE: Final = {
    r"(?:°|deg(?:rees?)?)[ ._]*[cс](?:elsius)?\b|[(\[](?:o?c|cel)[)\]]|[ _]c$|celsius": Unit(),
    r"(?:°|deg(?:rees?)?)[ ._]*f(?:ahrenheit)?\b|[(\[](?:o?f|fah)[)\]]|[ _]f$|fahrenheit": Unit(5 / 9, -160 / 9),
    r"[(\[]k[)\]]|kelvin": Unit(1, -273.15),
}
_BY_OWN_UNIT: Final = {"ppm": _CONCENTRATION, "°C": _TEMPERATURE}
_UNITS: Final = {
    **{name: _BY_OWN_UNIT.get(it.unit, {_word(re.escape(it.unit)): Unit()}) for name, it in QUANTITY.items()},
    "load": {
        _word(r"p\.? ?u\.?|per[ _]unit|о\.? ?е\.?") + "|标幺值?": Unit(),
        _PERCENT: Unit(0.01),
        # A bare A, as in `Load_A`, is a phase.
        rf"[(\[][aа][)\]]|, ?[aа]$|(?<=[\u4e00-\u9fff])/a$|{_word('amps?|amp[eè]res?')}": Unit(per="amps"),
        _word("ka|ка"): Unit(1e3, per="amps"),
        _word("m ?v[·. ]?a|мв[·.]?а"): Unit(per="mva"),
        _word("k ?v[·. ]?a|кв[·.]?а"): Unit(1e-3, per="mva"),
    },
    "water_rs": {rf"% ?(?:r[sh]|sat(?:uration)?)\b|{_PERCENT}": Unit(), _word("aw|activity|fraction"): Unit(100)},
    "furfural": _CONCENTRATION | {r"[μu]g ?[/_] ?(?:kg|l)\b|мкг ?/ ?кг": Unit(1e-3), "мг ?/ ?кг": Unit()},
    "bdv": {_word(r"(?:k ?v|кв)(?: ?/ ?2[.,]5 ?mm)?"): Unit()},
    "acidity": {r"(?:mg|мг)[ _]?(?:koh|кон)?[ _]?[/_] ?[gг]\b": Unit()},
    "ift": {r"(?:mn|мн) ?[/_] ?[mм]\b|dyn(?:es?|as?)? ?[/_] ?cm": Unit(), _word("n ?/ ?m"): Unit(1e3)},
    "tan_delta": {_PERCENT: Unit(), _word("fraction|abs(?:olute)?|pu"): Unit(100)},
}
_OF_MONITORS: Final = _CONCENTRATION | _TEMPERATURE


def without_unit(header: str, quantity: str | None = None) -> str:
    """Return a header less the units of a quantity, or else less any of concentration and temperature."""
    units = _UNITS[quantity] if quantity else _OF_MONITORS
    return re.sub("|".join(units), " ", _with_plain_signs(header), flags=re.IGNORECASE)


@lru_cache(maxsize=4096)
def stated_unit(header: str, quantity: str) -> Unit | None:
    text = _with_plain_signs(header)
    if quantity in CHOICES:
        text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text)  # as in LoadMVA
    return next((unit for pattern, unit in _UNITS[quantity].items() if re.search(pattern, text, re.IGNORECASE)), None)


def unit_of(header: str, quantity: str) -> Unit:
    """Return the unit that a header or key states. Failing that, edgephm's own name for a quantity has its own unit."""
    is_own_name = re.split("[./]", header)[-1].strip() == quantity
    return stated_unit(header, quantity) or (
        unit_by_name(quantity) if is_own_name or quantity not in CHOICES else UNSTATED
    )


def unit_by_name(quantity: str) -> Unit:
    """Return the unit of what is known only by edgephm's own name for it."""
    return ASSUMED if quantity in CHOICES else OWN_UNIT


@lru_cache(maxsize=4096)
def unit_named(name: str, quantity: str) -> Unit | None:
    """Return the unit that a text such as `°F` names and no more, or None if it is no unit of this quantity."""
    text = _with_plain_signs(name).strip()
    for pattern, unit in _UNITS[quantity].items():
        if any(re.fullmatch(pattern, spelling, re.IGNORECASE) for spelling in (text, f"({text})")):
            return unit
    return None


def usual_units(quantity: str) -> tuple[str, ...]:
    """Return the names to offer a person."""
    own = QUANTITY[quantity].unit
    return CHOICES.get(quantity) or {"°C": ("C", "F", "K"), "ppm": ("ppm", "ppb")}.get(own, (own,))


def declared_unit(name: str, quantity: str, rating: Rating | None = None) -> Unit:
    """Check a unit that a person gave and, with a `rating`, that it is all that the unit needs."""
    if not (unit := unit_named(name, quantity)):
        raise InputError(f"{name[:40]!r} is no unit of {quantity}; give {' or '.join(usual_units(quantity))}")
    if rating is not None and (unit := unit.rated(rating)).per:
        keys = "mva" if unit.per == "mva" else "kv and mva, or amps if the current is not that of the kv winding"
        raise InputError(f"a load in {name} needs the rating: give the transformer its {keys}")
    return unit


def converted(quantity: str, number: float, unit: Unit) -> float | Invalid:
    """Return a number as a value of a reading, or say why it cannot be one."""
    if number == 0 and QUANTITY[quantity].group == "oil test":  # how laboratories' databases say "not tested"
        return ABSENT
    if unit.per or unit == UNSTATED:
        return Invalid(repr(number), UNRATED_REASON if unit.per else UNSTATED_REASON)
    if unit.scale != 1 or unit.offset:
        number = round(number * unit.scale + unit.offset, CONVERTED_PLACES)
    if quantity == "load":
        number = abs(number)  # it heats the windings whichever way it flows
    if unit == ASSUMED and number > QUANTITY[quantity].high:
        return Invalid(repr(number), FOREIGN_REASON)
    return checked(quantity, number)


def _with_plain_signs(header: str) -> str:
    return unicodedata.normalize("NFKC", header[:MAX_HEADER].replace("º", "°"))
