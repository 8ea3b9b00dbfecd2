"""What a column's header, or a message's key, says that it holds."""

import re
import unicodedata
from functools import lru_cache
from typing import Final, NamedTuple

from edgephm.reading import QUANTITIES, QUANTITY

MAX_HEADER: Final = 200

# Spellings, as they are after `fold`. They allow for the slips that people make (Oxigen, Acethylene, C02) rather than
# for any near word, since ethane, ethene and methane are each one letter from another.
_SPELLINGS: Final = {
    "c2h6": r"c ?2 ?h ?6|a?eth?an[eo]?|乙烷",
    "c2h4": r"c ?2 ?h ?4|a?eth?[iye]?ll?[ei]ne?o?|eth?ene?o?|乙烯",
    "c2h2": r"c ?2 ?h ?2|a[cz]{1,2}[ei]?th?[iyae]?ll?[ei]ne?o?|eth?[iy]n[eo]?|乙炔",
    "ch4": r"c ?h ?4|meth?[ae]n[eo]?|甲烷",
    "co2": r"c[o0] ?2|(?:carbon ?)?d[iy] ?ox[iy]d[eo]?(?: ?(?:de )?carbon[oe]?)?|(?:gas|anhidrido) carbonico"
    r"|kohlen(?:stoff)?dioxid|二氧化碳",
    "co": r"co|(?:carbon ?)?mono? ?ox[iy]d[eo]?(?: ?(?:de )?carbon[oe]?)?|kohlen(?:stoff)?monoxid|一氧化碳",
    "water": r"h ?2 ?[o0]|water|wc|moisture|agua|h?umi?[ei]dade?|wasser|eau|微水|水分|含水量|水",
    "h2": r"h ?2|h[iy]d(?:ro|or|o|r)g[ei]n(?:e|o|io)?|wasserstoff|氢气?",
    "o2": r"o ?2|ox[iy]?g[ei]n(?:e|o|io)?|sauerstoff|氧气?",
    "n2": r"n ?2|n[iy]trog[ei]n(?:e|o|io)?|a[sz]ot[eo]|stickstoff|氮气?",
    "oil_temp": r"(?:top ?)?(?:oil|fluid) ?t(?:emp(?:erature|c)?)?|t(?:emp(?:eratur[ea])?)?(?: (?:of|del?|do))?"
    r" ?(?:oil|aceite|oleo)|tmp|(?:顶层|上层)?油温度?",
}
_SPELLINGS.update({name: name.replace("_", " ") for name in QUANTITIES if name not in _SPELLINGS})
_QUANTITY: Final = re.compile("|".join(rf"(?P<{name}>\b(?:{words})\b)" for name, words in _SPELLINGS.items()))
# Chinese has no spaces, so the words that matter are parted from their neighbours.
_WORD_IN_CHINESE: Final = re.compile(
    r"[一二]氧化碳|[甲乙][烷烯炔]|[氢氧氮]气?|微水|水分|含水量|(?:顶层|上层)?油温度?|含量|浓度|[^\W\u4e00-\u9fff]+"
)
# Words that add nothing to a gas's name.
_PLAIN: Final = re.compile(
    r"gas(?:es)?|dga|dissolved|disuelto|dissolvido|conc|concentra(?:tion|cion|cao)|content|contenido|conteudo|teor"
    r"|val(?:ues?|or)?|level|readings?|results?|measure(?:d|ment)|in|of|en|em|del?|do|no|el|oil|aceite|oleo|main|tank"
    r"|siml|mag|[cfφ]|含量|浓度"
)
# A figure worked out from a gas, or something said about it, rather than its concentration.
_DERIVED: Final = re.compile(
    r"[%δ∆^]|/ ?(?:\d+ ?)?(?:d|h|hr|w|wk|m|mo|y|yr|a|dt)\b|[率比限阈警增均总差]|注意|标准|状态|趋势|饱和|最[大小]|归一"
    r"|\b(?:rates?|roc|rte|ratios?|limits?|lim|thresholds?|alarms?|alm|warn(?:ing)?|wrn|caution|alert|set ?point|status"
    r"|state|flag|quality|valid|invalid|below|delta|diff(?:erence)?|change|increase|rise|growth|trend|slope|gradient"
    r"|per|days?|daily|week(?:ly)?|month(?:ly)?|year(?:ly)?|(?:max|min)(?:imum|imo)?|std|sd|dev(?:iation)?|sigma|error"
    r"|uncertainty|accuracy|lod|ldl|log(?:10)?|ln|sqrt|norm(?:ali[sz]ed)?|scaled|score|index|percent(?:age|ile)?|pct"
    r"|perc|share|fraction|rel(?:ative|ativa)?|rs|rh|sat(?:uration)?|activity|aw|total|sum|td?cg|thc|baseline|pressure"
    r"|prev(?:ious)?|forecast|pred(?:icted)?|prognosis|cal(?:ibration)?|offset|units|ta[sx]a|velocidad|raz(?:on|ao)"
    r"|relac(?:ion|ao)|limites?|umbral|alarm[ae]|estado|variac(?:ion|ao)|incremento|tendencia|dia|porcentaje|percentual"
    r"|saturac(?:ion|ao))\b"
)


class Unit(NamedTuple):
    """ppm, or °C, is `scale` times the number plus `offset`."""

    scale: float = 1.0
    offset: float = 0.0


_CONCENTRATION_UNITS: Final = {
    r"ppm(?: ?\(?[vw] ?/ ?[vw]\)?|[vw]\b)?|parts per million|\bvpm\b|[μu]l ?[/_ ] ?l\b|[μu]l ?[·.*]? ?l ?[-−]1": Unit(),
    r"ml ?/ ?m3|mg ?[/_] ?(?:kg|l)\b|[μu]g ?/ ?g\b|[μu]mol ?/ ?mol|[x×]? ?10\^?[-−]6": Unit(),
    r"ppbv?|\bnl ?/ ?l\b": Unit(1e-3),
    r"\bml ?/ ?l\b": Unit(1e3),
}
_TEMPERATURE_UNITS: Final = {
    r"(?:°|deg(?:rees?)?)[ ._]*c(?:elsius)?\b|[(\[](?:o?c|cel)[)\]]|celsius": Unit(),
    r"(?:°|deg(?:rees?)?)[ ._]*f(?:ahrenheit)?\b|[(\[](?:o?f|fah)[)\]]|[ _]f$|fahrenheit": Unit(5 / 9, -160 / 9),
    r"[(\[]k[)\]]|kelvin": Unit(1, -273.15),
}
_UNITS: Final = {"ppm": _CONCENTRATION_UNITS, "°C": _TEMPERATURE_UNITS}
_ANY_UNIT: Final = re.compile("|".join(_CONCENTRATION_UNITS | _TEMPERATURE_UNITS), re.IGNORECASE)


class Heading(NamedTuple):
    """A header that names one quantity."""

    quantity: str
    qualifiers: frozenset[str]  # its other words, such as the name of a compartment
    derived: bool  # a rate, limit, share or the like


def fold(text: str) -> str:
    """Return text in lower case, without accents, and with subscripts and wide letters made plain."""
    if text.isascii():
        return text.lower()
    return "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char)).casefold()


def words_of(header: str) -> str:
    """Return a header's words, folded, with one space between them: `SampleDate_UTC` gives `sample date utc`."""
    parted = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z]{2})", " ", header[:MAX_HEADER])
    return " ".join(re.findall(r"[^\W_]+", fold(parted)))


def without_unit(header: str) -> str:
    return _ANY_UNIT.sub(" ", _with_plain_signs(header))


@lru_cache(maxsize=4096)
def unit_of(header: str, quantity: str) -> Unit:
    """Return the unit that a header or key states, or else the quantity's own."""
    units = _UNITS.get(QUANTITY[quantity].unit, {})
    text = _with_plain_signs(header)
    return next((unit for pattern, unit in units.items() if re.search(pattern, text, re.IGNORECASE)), Unit())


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
    text = without_unit(header)
    named, others = _named(text)
    if len(named) != 1:
        return None
    above, slash, below = text.partition("/")
    is_ratio = bool(slash and _named(above)[0] and _named(below)[1] and not _named(below)[0])
    return Heading(named.pop(), others, is_ratio or is_derived(header))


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
    words = " ".join(_WORD_IN_CHINESE.sub(r" \g<0> ", words_of(text)).split())
    others = frozenset(word for word in _QUANTITY.sub(" ", words).split() if not _PLAIN.fullmatch(word))
    return {str(match.lastgroup) for match in _QUANTITY.finditer(words)}, others
