"""What a column's header, or a message's key, says that it holds."""

import re
import unicodedata
from functools import lru_cache
from typing import Final, NamedTuple

MAX_HEADER: Final = 200

# Spellings, as they are after `fold`. They allow for the slips that people make (Oxigen, Acethylene, C02) rather than
# for any near word, since ethane, ethene and methane are each one letter from another.
_SPELLINGS: Final = {
    "c2h6": r"c ?2 ?h ?6|a?eth?an[eo]?|乙烷",
    "c2h4": r"c ?2 ?h ?4|a?eth?[iye]?ll?[ei]ne?o?|eth?ene?o?|乙烯",
    "c2h2": r"c ?2 ?h ?2|a[cz]{1,2}[ei]?th?[iyae]?ll?[ei]ne?o?|eth?[iy]n[eo]?|乙炔",
    "ch4": r"c ?h ?4|meth?an[eo]?|甲烷",
    "co2": r"c[o0] ?2|(?:carbon ?)?d[iy] ?ox[iy]d[eo]?(?: ?(?:de )?carbon[oe]?)?|gas carbonico|anhidrido carbonico"
    r"|kohlen(?:stoff)?dioxid|二氧化碳",
    "co": r"co|(?:carbon ?)?mono? ?ox[iy]d[eo]?(?: ?(?:de )?carbon[oe]?)?|kohlen(?:stoff)?monoxid|一氧化碳",
    "water": r"h ?2 ?[o0]|water|moisture|agua|h?umi?[ei]dade?|wasser|eau|微水|水分|含水量|水",
    "h2": r"h ?2|h[iy]dr?ogen(?:e|o|io)?|wasserstoff|氢气?",
    "o2": r"o ?2|ox[iy]gen(?:e|o|io)?|sauerstoff|氧气?",
    "n2": r"n ?2|n[iy]trogen(?:e|o|io)?|a[sz]ot[eo]|stickstoff|氮气?",
    "oil_temp": r"(?:top ?)?oil ?(?:temp(?:erature)?|t)|(?:temp(?:eratur[ea])?|t)(?: (?:of|del?|do))? ?(?:oil|aceite|oleo)"
    r"|tmp|(?:顶层|上层)?油温度?",
}
_QUANTITY: Final = re.compile("|".join(rf"(?P<{name}>\b(?:{words})\b)" for name, words in _SPELLINGS.items()))
_CHINESE_NAME: Final = re.compile(
    r"[一二]氧化碳|[甲乙][烷烯炔]|[氢氧氮]气?|微水|水分|含水量|(?:顶层|上层)?油温度?|含量|浓度|[^\W\u4e00-\u9fff]+"
)

# Each unit as (pattern, scale, offset): ppm or °C = scale * number + offset.
_UNITS: Final = tuple(
    (re.compile(pattern, re.IGNORECASE), scale, offset)
    for pattern, scale, offset in (
        (r"ppm(?: ?\(?[vw] ?/ ?[vw]\)?|[vw]\b)?|[μu]l ?[/_ ] ?l\b|[μu]l ?[·.*]? ?l ?[-−]1|ml ?/ ?m3", 1.0, 0.0),
        (r"mg ?[/_] ?(?:kg|l)\b|[μu]g ?/ ?g\b|[μu]mol ?/ ?mol|[x×]? ?10\^?[-−]6|\bvpm\b", 1.0, 0.0),
        (r"ppbv?|\bnl ?/ ?l\b", 1e-3, 0.0),
        (r"\bml ?/ ?l\b", 1e3, 0.0),
        (r"(?:[°º]|deg(?:rees)?[ ._]*)c\b|[(\[]o?c[)\]]|celsius", 1.0, 0.0),
        (r"(?:[°º]|deg(?:rees)?[ ._]*)f\b|[(\[]o?f[)\]]|fahrenheit", 5 / 9, -160 / 9),
    )
)

# A figure worked out from a gas, or something said about it, rather than its concentration.
_DERIVED: Final = re.compile(
    r"[%δ∆]|/ ?(?:\d+ ?)?(?:d|h|hr|w|wk|m|mo|y|yr|a|dt)\b|率|比|限|阈|警|增|注意|标准|均|总|状态|差|趋势|饱和|最[大小]|归一"
    r"|\b(?:rates?|roc|rte|ratios?|limits?|lim|thresholds?|alarms?|alm|warn(?:ing)?|wrn|caution|alert|set ?point|status"
    r"|state|flag|quality|valid|invalid|below|delta|diff(?:erence)?|change|increase|rise|growth|trend|slope|gradient"
    r"|per|day|daily|week(?:ly)?|month(?:ly)?|year(?:ly)?|max(?:imum|imo)?|min(?:imum|imo)?|std|sd|dev(?:iation)?|sigma"
    r"|error|uncertainty|accuracy|lod|ldl|log(?:10)?|ln|norm(?:alized|alised)?|scaled|score|index|percent(?:age)?|pct"
    r"|perc|share|fraction|rel(?:ative|ativa)?|rs|rh|sat(?:uration)?|activity|aw|total|sum|tdcg|baseline|prev(?:ious)?"
    r"|forecast|pred(?:icted)?|prognosis|cal(?:ibration)?|offset|units?|tasa|taxa|velocidad|razon|razao|relacion"
    r"|relacao|limites?|umbral|alarma|alarme|estado|variacion|variacao|incremento|tendencia|dia|porcentaje|percentual"
    r"|saturacion|saturacao)\b"
)
# Words that add nothing to a gas's name.
_PLAIN: Final = frozenset(
    [
        "gas",
        "gases",
        "dga",
        "dissolved",
        "disuelto",
        "dissolvido",
        "conc",
        "concentration",
        "concentracion",
        "concentracao",
        "content",
        "contenido",
        "teor",
        "conteudo",
        "value",
        "values",
        "val",
        "valor",
        "level",
        "reading",
        "readings",
        "result",
        "measured",
        "measurement",
        "in",
        "of",
        "en",
        "em",
        "de",
        "do",
        "no",
        "el",
        "oil",
        "aceite",
        "oleo",
        "main",
        "tank",
        "siml",
        "mag",
        "f",
        "含量",
        "浓度",
    ]
)


class Heading(NamedTuple):
    """A header that names one quantity."""

    quantity: str
    qualifiers: frozenset[str]  # its other words, such as the name of a compartment
    derived: bool  # a rate, limit, share or the like
    scale: float
    offset: float


def fold(text: str) -> str:
    """Return text in lower case, without accents, and with subscripts and wide letters made plain."""
    return "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char)).casefold()


def words_of(header: str) -> str:
    """Return a header's words, folded, with one space between them: `SampleDate_UTC` gives `sample date utc`."""
    parted = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z]{2})", " ", header[:MAX_HEADER])
    return " ".join(re.findall(r"[^\W_]+", fold(parted)))


def without_unit(header: str) -> tuple[str, float, float]:
    """Return a header less its unit, and that unit's scale and offset."""
    text = unicodedata.normalize("NFKC", header[:MAX_HEADER].replace("º", "°"))
    conversion = (1.0, 0.0)
    for pattern, scale, offset in _UNITS:
        text, count = pattern.subn(" ", text)
        conversion = (scale, offset) if count else conversion
    return text, *conversion


def is_derived(header: str) -> bool:
    text = without_unit(header)[0]
    return bool(_DERIVED.search(fold(text)) or _DERIVED.search(words_of(text)))


@lru_cache(maxsize=4096)
def heading_of(header: str) -> Heading | None:
    """Return what a header says, or None unless it names exactly one quantity."""
    text, scale, offset = without_unit(header)
    words = _CHINESE_NAME.sub(r" \g<0> ", words_of(text))
    words = " ".join(words.split())
    named = {str(match.lastgroup) for match in _QUANTITY.finditer(words)}
    if len(named) != 1:
        return None
    quantity = named.pop()
    others = frozenset(_QUANTITY.sub(" ", words).split()) - _PLAIN - ({"c"} if quantity == "oil_temp" else set())
    return Heading(quantity, others, is_derived(header), scale, offset)


def quantity_of(header: str) -> str | None:
    """Return the quantity that a header or key names, in ppm or °C and with no word that might change its meaning."""
    heading = heading_of(header)
    plain = heading and not heading.qualifiers and not heading.derived and heading.scale == 1
    return heading.quantity if heading and plain else None
