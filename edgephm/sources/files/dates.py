"""Dates and times of day as people and programs write them.

A cell is split into its date and its clock, and each is looked up, since a log repeats both. Figures are whole
microseconds, which a float holds exactly; NaN is text that is no time.
"""

import math
import re
from collections.abc import Callable, Sequence
from datetime import date
from functools import cache, lru_cache
from operator import itemgetter
from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.config.files import DateOrder
from edgephm.sources.names import fold
from edgephm.times import DAY, HOUR, MINUTE

Floats = NDArray[np.float64]
# Times, plus 1j where they are UTC. NumPy gathers complex numbers far faster than pairs.
_Marked = NDArray[np.complex128]

MICRO: Final = 1e6
NEEDS_ORDER: Final = math.inf  # stands for a date such as 01/02/2026 while the order is not known

_YEARS: Final = range(1950, 9999)
_FIRST_SHORT_YEAR: Final = 70  # 69 is 2069, and 70 is 1970
_EPOCH: Final = date(1970, 1, 1)
_SPREADSHEET_EPOCH: Final = (date(1899, 12, 30) - _EPOCH).days
_SERIAL_DAYS: Final = (20_000, 80_000)
_UNIX_SECONDS: Final = (3e8, 7e9)
_REMEMBERED: Final = 1 << 15
_LONGEST: Final = 80

_MONTHS: Final = (
    *("jan|ene", "fe[bv]", "mar|mrz", "a[pbv]r", "ma[yi]", "jun|juin"),
    *("jul|juil", "aug|ago|aou", "se[pt]", "o[cuk]t", "nov", "d[ei][cz]"),
)
# Hours ahead of UTC. CST, IST and BST are left out, as each is the name of several zones.
_ZONES: Final = {
    "z": 0,
    "utc": 0,
    "gmt": 0,
    "wet": 0,
    "west": 1,
    "cet": 1,
    "cest": 2,
    "eet": 2,
    "eest": 3,
    "jst": 9,
    "aest": 10,
    "aedt": 11,
    "brt": -3,
    "edt": -4,
    "est": -5,
    "mdt": -6,
    "mst": -7,
    "pdt": -7,
    "pst": -8,
}
_FILLER: Final = re.compile(
    r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\b(?:del?|of|at)\b|(?<=\d)(?:st|nd|rd|th|t\b)|[年月日]|(?:星期|周)."
)
_COMPACT: Final = re.compile(r"\d{8}[Tt]?")
_NUMBER: Final = re.compile(rf"{_COMPACT.pattern}|\d+(?:[.,]\d+)?")
_LONG_YEAR: Final = re.compile(r"\d{4}")
_WORD: Final = re.compile(r"\d+|[^\W\d_]+")
_SPLIT: Final = re.compile(r"^([^:\n]*(?<!\d)(?=\d\d?:)|.*)(.*)", re.MULTILINE | re.ASCII)  # before the hour
_CLOCK_TEXT: Final = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d?)(?::(?P<second>\d\d?(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.? ?m\b\.?|h(?:rs)?\b)?"
    rf" ?(?P<zone>{'|'.join(_ZONES)})? ?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
_CLOCK: Final = re.compile(_CLOCK_TEXT)
# Rarer ways to write the time of day, and the usual form of each.
_REWRITES: Final = tuple(
    (re.compile(pattern), usual)
    for pattern, usual in (
        (r"( \d\d?:\d\d:\d\d):(\d{3})$", r"\1.\2"),
        (r"(\d+)[时点](\d+)分?(?:(\d+)秒)?", r" \1:\2:0\3"),
        (r":0(\d\d)", r":\1"),
        (r"(\d+)[时点]", r" \1:00"),
        (r"上午 *(.*)", r" \1 am"),
        (r"下午 *(.*)", r" \1 pm"),
        (r"^(\d{8}|\d{4}-\d\d-\d\d)[t _]?(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
        (r"^(\d{8}|\d{4}-\d\d-\d\d)[t _]?(\d\d)(\d\d)", r"\1 \2:\3"),
        (r"(?<=[ t_])(\d\d?)[.-](\d\d)[.-](\d\d)$", r"\1:\2:\3"),
        (r"(?<= )(\d\d)\.(\d\d)\.(\d\d(?:\.\d+)? [ap]m)$", r"\1:\2:\3"),
        (r"^(\d\d[a-z]{3}\d+):", r"\1 "),
        (r"(?<= )(\d\d?)[.h](\d\d)$", r"\1:\2"),
        (r"(?<= )(\d\d?) ?([ap]m)$", r"\1:00 \2"),
        (
            rf"^(?P<before>[^:]*?)(?<!\d)(?P<clock>{_CLOCK_TEXT}),? (?P<after>[^:\d]*\d[^:]*)$",
            r"\g<before> \g<after> \g<clock>",
        ),
    )
)


class Moments:
    """A column's cells, each split into its date and its clock."""

    def __init__(self, cells: Sequence[str]) -> None:
        self.dates, self._clocks = _split(cells)
        self._unordered = read_days(self.dates, None) + self._clocks
        if rare := [index for index in np.flatnonzero(np.isnan(self._unordered)).tolist() if cells[index]]:
            dates, self._clocks[rare] = _split([_rewritten(cells[index]) for index in rare])
            self._unordered[rare] = read_days(dates, None) + self._clocks[rare]
            for index, text in zip(rare, dates, strict=True):
                self.dates[index] = text

    @property
    def need_order(self) -> bool:
        return NEEDS_ORDER in self._unordered.real

    def read(self, order: DateOrder | None) -> tuple[Floats, NDArray[np.bool_]]:
        """Return microseconds since 1970, and whether each is UTC already rather than the wall clock's."""
        times = read_days(self.dates, order) + self._clocks if order else self._unordered
        return times.real.copy(), times.imag > 0


def is_date(cell: str) -> bool:
    return not np.isnan(Moments([cell]).read(None)[0][0])


def read_days(dates: Sequence[str], order: DateOrder | None) -> _Marked:
    return np.fromiter(map(_day_reader(order), dates), np.complex128, len(dates))


def _split(cells: Sequence[str]) -> tuple[list[str], _Marked]:
    parts = _SPLIT.findall("\n".join(cells))
    if len(parts) != len(cells):  # a cell holds a line end, or there are none
        parts = [_SPLIT.findall(" ".join(cell.split()))[0] for cell in cells]
    clocks = np.fromiter(map(_clock, map(itemgetter(1), parts)), np.complex128, len(parts))
    return list(map(itemgetter(0), parts)), clocks


def _rewritten(cell: str) -> str:
    text = " ".join(fold(cell[:_LONGEST]).split())
    for pattern, usual in _REWRITES:
        text = pattern.sub(usual, text)
    return text


@cache
def _day_reader(order: DateOrder | None) -> Callable[[str], complex]:
    return lru_cache(_REMEMBERED)(lambda text: _day(text, order))


def _day(text: str, order: DateOrder | None) -> complex:
    text = text.strip().removeprefix("'")
    if len(text) > _LONGEST:
        return math.nan
    if _NUMBER.fullmatch(text):
        return _midnight(text[:4], text[4:6], text[6:8]) if _COMPACT.fullmatch(text) else _counted(text)
    match _WORD.findall(_FILLER.sub(" ", fold(text))):
        case [year, month, day] if _LONG_YEAR.fullmatch(year):
            return _midnight(year, month, day)
        case [_, _] as words if years := [word for word in words if _LONG_YEAR.fullmatch(word)]:
            return _midnight(years[0], words[1 - words.index(years[0])], "1")
        case [month, day, year] if month.isalpha():
            return _midnight(year, month, day)
        case [first, second, third] if (first + third).isdecimal():
            by_order = {"dmy": (third, second, first), "mdy": (third, first, second), "ymd": (first, second, third)}
            if second.isalpha() or "年" in text:
                order = "ymd" if order == "ymd" or "年" in text else "dmy"
            if order:
                return _midnight(*by_order[order])
            return math.nan if all(math.isnan(_midnight(*parts)) for parts in by_order.values()) else NEEDS_ORDER
    return math.nan


def _counted(text: str) -> complex:
    """Read a spreadsheet's count of days, or Unix time in seconds, milliseconds, microseconds or nanoseconds."""
    number = float(text.replace(",", "."))
    if _SERIAL_DAYS[0] <= number < _SERIAL_DAYS[1]:
        return round((number + _SPREADSHEET_EPOCH) * DAY) * MICRO
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= number / per_second < _UNIX_SECONDS[1]:
            return complex(round(number * (MICRO / per_second)), 1)
    return math.nan


def _midnight(year: str, month: str, day: str) -> float:
    if month.isalpha():
        month = next((str(number) for number, name in enumerate(_MONTHS, 1) if re.match(name, month)), month)
    if len(year) == len("26") and year.isdecimal():
        year = f"19{year}" if int(year) >= _FIRST_SHORT_YEAR else f"20{year}"
    try:
        moment = date(int(year), int(month), int(day))
    except (ValueError, OverflowError):
        return math.nan
    return (moment - _EPOCH).days * DAY * MICRO if moment.year in _YEARS else math.nan


@lru_cache(_REMEMBERED)
def _clock(text: str) -> complex:
    if not text:
        return 0
    if not (match := _CLOCK.fullmatch(text.strip().lower())):
        return math.nan
    hour, minute, second = int(match["hour"]), int(match["minute"]), float((match["second"] or "0").replace(",", "."))
    if match["half"] and hour <= 12:
        hour = hour % 12 + (12 if match["half"] == "p" else 0)
    seconds = hour * HOUR + minute * MINUTE + second
    if seconds > DAY or minute >= 60 or second >= 61:
        return math.nan
    ahead = int(match["hours"] or 0) * HOUR + int(match["minutes"] or 0) * MINUTE
    seconds -= -ahead if match["sign"] == "-" else ahead
    seconds -= 0 if match["sign"] else _ZONES.get(match["zone"], 0) * HOUR
    return complex(round(seconds * MICRO), bool(match["zone"] or match["sign"]))
