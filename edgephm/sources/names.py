"""What a column's header, or a message's key, says that it holds."""

import re
import unicodedata
from functools import lru_cache
from typing import Final, NamedTuple

from edgephm.reading import QUANTITIES, QUANTITY
from edgephm.sources.words import any_of, fold, within

MAX_HEADER: Final = 200

# The longest first, or `CO 2` would be CO.
_NAMES: Final = {name: f"{any_of(name)}|{name.replace('_', ' ')}" for name in sorted(QUANTITIES, key=len)[::-1]}
_QUANTITY: Final = re.compile("|".join(rf"\b(?P<{name}>{words})\b" for name, words in _NAMES.items()))
_JOINED: Final = re.compile(rf"{any_of('joined')}|(?<=[\u4e00-\u9fff])[a-z\d]+|[a-z\d]+(?=[\u4e00-\u9fff])")
# In Russian a formula is often typed with letters that only look Latin. A letter alone is a phase.
_FORMULA: Final = re.compile(r"\b(?:[choсно\d]{2,}|[сно](?= \d))\b")
_TO_LATIN: Final = str.maketrans("сно", "cho")
_PLAIN: Final = re.compile(rf"\b{any_of('plain', 'link')}\b")
_DERIVED: Final = re.compile(rf"[%δ∆^]|/ ?(?:\d+ ?)?(?:d|h|hr|w|wk|m|mo|y|yr|a|j|dt)\b|{within('derived', 'limit')}")


class Unit(NamedTuple):
    """ppm, or °C, is `scale` times the number plus `offset`."""

    scale: float = 1.0
    offset: float = 0.0


_CONCENTRATION_UNITS: Final = {
    r"ppm(?: ?\(?[vw] ?/ ?[vw]\)?|[vw]\b)?|parts per million|\bvpm\b|[μu]l ?[/_ ] ?l\b|[μu]l ?[·.*]? ?l ?[-−]1": Unit(),
    r"ml ?/ ?m3|mg ?[/_] ?(?:kg|l)\b|[μu]g ?/ ?g\b|[μu]mol ?/ ?mol|[x×]? ?10\^?[-−]6|мкл ?/ ?л|\bг ?/ ?т\b": Unit(),
    r"% ?об\w*\.?|\bоб\.? ?%": Unit(1e4),  # of the oil's volume; elsewhere a percentage is a share of the gas
    r"ppbv?|\bnl ?/ ?l\b": Unit(1e-3),
    r"\bml ?/ ?l\b": Unit(1e3),
}
_TEMPERATURE_UNITS: Final = {
    r"(?:°|deg(?:rees?)?)[ ._]*[cс](?:elsius)?\b|[(\[](?:o?c|cel)[)\]]|[ _]c$|celsius": Unit(),
    r"(?:°|deg(?:rees?)?)[ ._]*f(?:ahrenheit)?\b|[(\[](?:o?f|fah)[)\]]|[ _]f$|fahrenheit": Unit(5 / 9, -160 / 9),
    r"[(\[]k[)\]]|kelvin": Unit(1, -273.15),
}
_UNITS: Final = {"ppm": _CONCENTRATION_UNITS, "°C": _TEMPERATURE_UNITS}
_ANY_UNIT: Final = _CONCENTRATION_UNITS | _TEMPERATURE_UNITS


class Heading(NamedTuple):
    """A header that names one quantity."""

    quantity: str
    qualifiers: frozenset[str]  # its other words, such as the name of a compartment
    derived: bool  # a rate, limit, share or the like


def words_of(header: str) -> str:
    """Return a header's words, folded, with one space between them: `SampleDate_UTC` gives `sample date utc`."""
    parted = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z]{2})", " ", header[:MAX_HEADER])
    return " ".join(re.findall(r"[^\W_]+", fold(parted)))


def without_unit(header: str, quantity: str | None = None) -> str:
    """Return a header less the units of a quantity, or of any."""
    units = _UNITS.get(QUANTITY[quantity].unit) if quantity else None
    return re.sub("|".join(units or _ANY_UNIT), " ", _with_plain_signs(header), flags=re.IGNORECASE)


def unit_of(header: str, quantity: str) -> Unit:
    """Return the unit that a header or key states, or else the quantity's own."""
    return stated_unit(header, quantity) or Unit()


@lru_cache(maxsize=4096)
def stated_unit(header: str, quantity: str) -> Unit | None:
    units = _UNITS.get(QUANTITY[quantity].unit, {})
    text = _with_plain_signs(header)
    return next((unit for pattern, unit in units.items() if re.search(pattern, text, re.IGNORECASE)), None)


@lru_cache(maxsize=4096)
def unit_named(name: str, quantity: str) -> Unit | None:
    """Return the unit that a text such as `°F` names and no more, or None if it is no unit of this quantity."""
    own, text = QUANTITY[quantity].unit, _with_plain_signs(name).strip()
    for pattern, unit in (_UNITS.get(own) or {re.escape(own): Unit()}).items():
        if any(re.fullmatch(pattern, spelling, re.IGNORECASE) for spelling in (text, f"({text})")):
            return unit
    return None


def is_derived(header: str) -> bool:
    text = without_unit(header)
    return bool(_DERIVED.search(fold(text)) or _DERIVED.search(words_of(text)))


@lru_cache(maxsize=4096)
def heading_of(header: str) -> Heading | None:
    """Return what a header says, or None unless it names exactly one quantity."""
    named, _ = _named(without_unit(header))
    if len(named) != 1:
        return None
    text = without_unit(header, quantity := named.pop())  # the C of `H2 (C)` is a phase
    above, slash, below = text.partition("/")
    is_ratio = bool(slash and _named(above)[0] and _named(below)[1] and not _named(below)[0])
    return Heading(quantity, _named(text)[1], is_ratio or is_derived(header))


@lru_cache(maxsize=4096)
def quantity_of(header: str) -> str | None:
    """Return the quantity that a header or key names, in ppm or °C and with no word that might change its meaning."""
    heading = heading_of(header)
    if not heading or heading.qualifiers or heading.derived or unit_of(header, heading.quantity) != Unit():
        return None
    return heading.quantity


def _with_plain_signs(header: str) -> str:
    return unicodedata.normalize("NFKC", header[:MAX_HEADER].replace("º", "°"))


def _named(text: str) -> tuple[set[str], frozenset[str]]:
    """Return the quantities that a text names, and its other words that matter."""
    words = " ".join(_JOINED.sub(r" \g<0> ", words_of(text)).split())
    words = words if words.isascii() else _FORMULA.sub(lambda formula: formula[0].translate(_TO_LATIN), words)
    others = frozenset(_PLAIN.sub(" ", _QUANTITY.sub("|", words)).replace("|", " ").split())
    return {str(match.lastgroup) for match in _QUANTITY.finditer(words)}, others
