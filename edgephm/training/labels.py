"""Turns the words that people label cases with into faults."""

import re
import unicodedata
from functools import lru_cache
from typing import Final

from edgephm.reading import FAULTS, Fault

Label = tuple[Fault, ...]  # the faults that a case may be: one, several for a coarse label, or none if it is normal

NORMAL: Final[Label] = ()
_DISCHARGE: Final[Label] = ("D1", "D2")
_THERMAL: Final[Label] = ("T1", "T2", "T3")
_UP_TO_700: Final[Label] = ("T1", "T2")
_COARSE_CODES: Final = {"n": NORMAL, "nf": NORMAL, "d": _DISCHARGE, "d12": _DISCHARGE, "t": _THERMAL, "t12": _UP_TO_700}

# Traditional characters, and those that scanning mistakes for them.
_SIMPLIFIED: Final = str.maketrans("溫過熱電髙屮暈無＜＞≤≥", "温过热电高中晕无<><>")
_CODE = re.compile(r"\b(pd|dp|d[12]|t[123])\b")
_NORMAL = re.compile(r"\bnormal|\b(healthy|ok|no ?fault|sin fall[ao]s?|sem (falhas?|defeitos?))\b|(运行)?正常|无故障")
_DOUBT = re.compile(r"\b(no|not|non|sin|sem|nao|dt)\b|[非无]")
_PARTIAL = re.compile(r"par[tc]ia(l|is)|corona|局部放电|局放|电晕")
_ELECTRIC = re.compile(r"discharg|descarga|electrica|eletrica|\benerg|放电")
_ARC = re.compile(r"\barc(s|ing|os?)?\b|电弧")
_SPARK = re.compile(r"spark|chisp|centelh|faisc|火花")
_HEAT = re.compile(r"t(h)?erm[ai]|heat|hot ?spot|calenta|aquecim|temp|[过高中低][热温]")
_LOW = re.compile(r"\b(low|baj[ao]|baix[ao])|低")
_MIDDLE = re.compile(r"\b(mid|med|moderat)|中")
_HIGH = re.compile(r"\b(high|alt[ao])|高")
_DEGREES = re.compile(r"(?<!\d)(?:150|300|700)(?!\d)")
_UNDER = re.compile(r"(<|below|under|less|lower|menor|inferior|abaixo|debajo|低于|小于)\D*\d|\d\D*以下")
_OVER = re.compile(r"(>|above|over\b|more|greater|higher|mayor|maior|superior|acima|encima|高于|大于)\D*\d|\d\D*以上")


@lru_cache(maxsize=1024)
def parse_label(text: str) -> Label | None:
    """Read a code, or English, Spanish, Portuguese or Chinese words. None if unknown, or a mix of families."""
    letters = unicodedata.normalize("NFKD", text.translate(_SIMPLIFIED).casefold())
    words = "".join(letter for letter in letters if not unicodedata.combining(letter)).replace("_", " ").strip()
    if words in _COARSE_CODES:
        return _COARSE_CODES[words]
    if _NORMAL.match(words):
        return NORMAL
    if _DOUBT.search(words):
        return None
    if codes := {code.upper().replace("DP", "PD") for code in _CODE.findall(words)}:
        return tuple(fault for fault in FAULTS if fault in codes) if len({code[0] for code in codes}) == 1 else None
    discharge, thermal = _discharge(words), _thermal(words)
    return None if discharge and thermal else discharge or thermal


def _discharge(words: str) -> Label | None:
    if _PARTIAL.search(words):
        return ("PD",)
    if not any(pattern.search(words) for pattern in (_ELECTRIC, _ARC, _SPARK)):
        return None
    low, high = bool(_LOW.search(words)), bool(_HIGH.search(words))
    if not low and not high:
        low, high = bool(_SPARK.search(words)), bool(_ARC.search(words))
    return _DISCHARGE if low == high else ("D1",) if low else ("D2",)


def _thermal(words: str) -> Label | None:
    degrees = sorted(map(int, _DEGREES.findall(words)))
    if degrees:
        coldest = 0 if len(degrees) == 1 and _UNDER.search(words) else degrees[0]
        hottest = 1000 if len(degrees) == 1 and _OVER.search(words) else degrees[-1]
        bands = (coldest < 300, coldest < 700 and hottest > 300, hottest > 700)
    elif _HEAT.search(words):
        bands = (bool(_LOW.search(words)), bool(_MIDDLE.search(words)), bool(_HIGH.search(words)))
    else:
        return None
    named = tuple(fault for fault, within in zip(_THERMAL, bands, strict=True) if within)
    return named or (_THERMAL if _HEAT.search(words) else None)
