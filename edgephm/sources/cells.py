"""A value as people and instruments write it: `12.5`, `1.234,5`, `<0.5`, `ND`, `-`."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import Final
from urllib.parse import quote, unquote

from edgephm.reading import ABSENT, OIL_TESTS, QUANTITY, Invalid
from edgephm.sources.units import NO_RATING, OWN_UNIT, Rating, Unit, converted, unit_named
from edgephm.sources.words import any_of, fold

MAX_RAW: Final = 80
NOT_MEASURED: Final = "n/a"
DASHES: Final = frozenset("-‐‑‒–—−－")
# One mark and three digits: a thousand and more in one country, one and a bit in the next.
AMBIGUOUS: Final = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")

_NOT_DETECTED: Final = re.compile(any_of("not_detected"))
_NOT_MEASURED: Final = re.compile(rf"[-‐–—−_*?/. ]*|{any_of('not_measured')}")
_NUMBER: Final = re.compile(
    r"(?P<sign>[<≤>≥]=?|[-−+]|) ?(?P<digits>[\d.,' ’]*\d[.,]?)(?P<exponent>e[-+]?\d+)?"
    r" ?(?P<unit>(?:[^\W\d]|[°%])(?:[^\W\d]|[/ ])*?3?)?"
    r" ?(?:\*{1,3}|[↑↓]|\([hlHL]\))?"  # a laboratory's mark on a high or low result
)
_ACCOUNTANTS_MINUS: Final = re.compile(r"^\(([\d.,]+)\)$|^([\d.,]+)-$")
_GROUPED: Final = re.compile(r"[1-9]\d{0,2}([.,' ’])(?:\d{2,3}\1)*\d{3}")
_MARKED_INVALID: Final = re.compile(r"invalid \((?P<reason>.*?)\): (?P<raw>.*)", re.DOTALL)


def parse_value(
    quantity: str, text: str, decimal: str = ".", unit: Unit = OWN_UNIT, rating: Rating = NO_RATING
) -> float | Invalid:
    """Return a value in a reading's encoding. `decimal` only settles a number that could be read either way.

    A value over an instrument's range, `>5000`, is that bound: to leave it out would hide the worst faults.
    An empty cell and a dash are absent here: only their row can tell whether they mean "not detected".
    """
    if marked := _MARKED_INVALID.fullmatch(text):
        return Invalid(unquote(marked["raw"]), marked["reason"])
    raw = text.strip()[:MAX_RAW]
    folded = fold(raw).removeprefix("'")
    if _NOT_MEASURED.fullmatch(folded):
        return ABSENT
    if _NOT_DETECTED.fullmatch(folded):
        return 0.0 if QUANTITY[quantity].is_concentration else ABSENT
    if not QUANTITY[quantity].is_concentration:
        folded = _ACCOUNTANTS_MINUS.sub(r"-\1\2", folded)
    match = _NUMBER.fullmatch(folded)
    digits = match and _plain_digits(match["digits"], ".," if match["exponent"] else decimal)
    if not match or not digits:
        return Invalid(raw, "not a number")
    if not (stated := unit_named(match["unit"], quantity) if match["unit"] else unit):
        return Invalid(raw, f"not in {QUANTITY[quantity].unit}")
    number = float(digits + (match["exponent"] or "")) * (-1 if match["sign"] in ("-", "−") else 1)
    value = converted(quantity, number, stated.rated(rating))
    if isinstance(value, Invalid):
        return Invalid(raw, value.reason)
    if not match["sign"].startswith(("<", "≤")):
        return value
    if QUANTITY[quantity].is_concentration:
        return 0.0 - value
    return value if quantity in OIL_TESTS else Invalid(raw, "it has no detection limit")


def parse_measure(
    quantity: str, raw: float | str, unit: str | Unit = "", rating: Rating = NO_RATING
) -> float | Invalid:
    """Return a number, or a text as `parse_value` takes it, that comes with a unit or its name, such as `°F`."""
    if not (known := unit if isinstance(unit, Unit) else unit_named(unit, quantity) if unit.strip() else OWN_UNIT):
        return Invalid(f"{raw} {unit}"[:MAX_RAW], f"not in {QUANTITY[quantity].unit}")
    if isinstance(raw, float):
        return converted(quantity, raw, known.rated(rating))
    return parse_value(quantity, str(raw), ".", known, rating)


def as_written(text: str, decimal: str = ".") -> tuple[Decimal, str] | None:
    """Return a number with as many places as it was given, and the name of its unit."""
    match = _NUMBER.fullmatch(fold(text.strip()[:MAX_RAW]))
    if not match or not (digits := _plain_digits(match["digits"], ".," if match["exponent"] else decimal)):
        return None
    return Decimal("-" * (match["sign"] in ("-", "−")) + digits + (match["exponent"] or "")), match["unit"] or ""


def spell_value(quantity: str, value: float | Invalid) -> float | str:
    """Return a value that is not absent as a number, or else as the text that `parse_value` turns back into it."""
    if isinstance(value, Invalid):
        raw = "".join(char if char.isprintable() and char != "%" else quote(char) for char in value.raw)
        return f"invalid ({value.reason}): {raw}"
    if value == 0 and quantity in OIL_TESTS:
        return "ND"  # a plain 0 would be "not tested"
    return f"<{-value!r}" if value < 0 and QUANTITY[quantity].is_concentration else value


@lru_cache(maxsize=1 << 14)
def spell_number(number: float) -> str:
    """Return a number from a workbook or JSON as text that reads the same under either decimal mark."""
    text = repr(number).removesuffix(".0")
    return f"{text}e0" if AMBIGUOUS.fullmatch(text) else text


def decimal_mark(text: str) -> str | None:
    """Return the decimal mark that a number proves its writer to use, if it proves one."""
    match = _NUMBER.fullmatch(unicodedata.normalize("NFKC", text.strip()[:MAX_RAW]))
    if not match or match["exponent"] or AMBIGUOUS.fullmatch(digits := match["digits"]):
        return None
    if _GROUPED.fullmatch(digits):
        return "." if "," in digits else "," if "." in digits else None
    return max(".,", key=digits.rfind) if "." in digits or "," in digits else None


def _plain_digits(digits: str, decimals: str) -> str | None:
    """Return digits with no grouping and with a decimal point, or None if their marks make no sense."""
    if _GROUPED.fullmatch(digits) and not (AMBIGUOUS.fullmatch(digits) and set(decimals) & set(digits)):
        return re.sub(r"\D", "", digits)
    mark = max(".,", key=digits.rfind)
    whole, _, fraction = digits.rpartition(mark) if mark in digits else (digits, "", "")
    if _GROUPED.fullmatch(whole) and mark not in whole:
        whole = re.sub(r"\D", "", whole)
    return f"{whole}.{fraction}" if (whole + fraction).isdecimal() else None
