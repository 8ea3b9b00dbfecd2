"""A date and a time of day as people and programs write them, in a file's cell or in a message."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, tzinfo
from typing import Final, NamedTuple, get_args

from edgephm.config.files import DateOrder
from edgephm.errors import InputError
from edgephm.sources.words import each_of, fold, within
from edgephm.times import DAY, HOUR, MINUTE, as_datetime, parse_iso

MICRO: Final = 1e6
NEEDS_ORDER: Final = math.inf  # stands for a date such as 01/02/2026 while the order is not known

_YEARS: Final = range(1950, 9999)
_FIRST_SHORT_YEAR: Final = 70  # 69 is 2069, and 70 is 1970
_EPOCH: Final = date(1970, 1, 1)
_SPREADSHEET_EPOCH: Final = (date(1899, 12, 30) - _EPOCH).days
_SERIAL_DAYS: Final = (20_000, 80_000)
_UNIX_SECONDS: Final = (3e8, 7e9)
_YEAR_9999: Final = 253_370_764_800
_LONGEST: Final = 80

_MONTHS: Final = each_of("months")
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
_FILLER: Final = re.compile(rf"{within('date_filler')}|(?<=\d)(?:st|nd|rd|th|er|[tг]\b)")
_COMPACT: Final = re.compile(r"\d{8}[Tt]?")
_NUMBER: Final = re.compile(r"\d+(?:[.,]\d+)?")
_LONG_YEAR: Final = re.compile(r"\d{4}")
_WORD: Final = re.compile(r"\d+|[^\W\d_]+")
SPLIT: Final = re.compile(r"^([^:\n]*(?<!\d)(?=\d\d?:)|.*)(.*)", re.MULTILINE | re.ASCII)  # before the hour
_CLOCK_TEXT: Final = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d?)(?::(?P<second>\d\d?(?:[.,]\d+)?))?"
    r" ?(?:(?P<half>[ap])\.? ?m\b\.?|(?:h|hrs|uhr)\b)?"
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


class TimePart(NamedTuple):
    """A date or a time of day. The two add up to a time."""

    micros: float  # whole microseconds, which a float holds exactly; NaN for text that is no time
    is_utc: bool = False  # rather than the wall clock's


_NO_TIME: Final = TimePart(math.nan)


def parse_time(raw: object, zone: tzinfo = UTC) -> float:
    """Return the Unix seconds of one time that stands alone. `zone` is that of a time which states none.

    It is read as in a file, but for the forms that only a column can vouch for: 01/02/2026, and a spreadsheet's 46095.
    """
    text = str(raw).strip()
    time = _lone_time(text, zone)
    if math.isnan(time) and re.fullmatch(r"\d{9,19}(?:\.\d+)?", text):  # a wrong clock must not cost the reading
        time = float(text)
        while time > _YEAR_9999:
            time /= 1000
    if math.isnan(time):
        raise InputError(f"{text[:40]!r} is not an ISO 8601 time such as 2026-03-01T08:00:00Z, nor Unix time")
    if not 0 <= time <= _YEAR_9999:
        raise InputError(f"{text[:40]!r} is not a possible time")
    return time


def _lone_time(text: str, zone: tzinfo) -> float:
    if not _NUMBER.fullmatch(text):
        with suppress(InputError):
            return parse_iso(text, zone)
    elif float(text.replace(",", ".")) < _SERIAL_DAYS[1]:
        return math.nan
    for spelling in (str, rewritten):
        day_text, clock_text = SPLIT.findall(spelling(" ".join(text.split())))[0]
        day, clock = _lone_day(day_text), read_clock(clock_text)
        if math.isfinite(time := (day.micros + clock.micros) / MICRO):
            return time if day.is_utc or clock.is_utc else as_datetime(time).replace(tzinfo=zone).timestamp()
    return math.nan


def _lone_day(text: str) -> TimePart:
    if (day := read_day(text, None)).micros != NEEDS_ORDER:
        return day
    days = {read for order in get_args(DateOrder) if not math.isnan((read := read_day(text, order)).micros)}
    if len(days) > 1:
        raise InputError(f"{text.strip()!r} does not show the order of day and month; send it as in 2026-03-01")
    return days.pop()


def rewritten(cell: str) -> str:
    """Return a time that is written in a rare way in the usual one."""
    text = " ".join(fold(cell[:_LONGEST]).split())
    for pattern, usual in _REWRITES:
        text = pattern.sub(usual, text)
    return text


def read_day(text: str, order: DateOrder | None) -> TimePart:
    text = text.strip().removeprefix("'")
    if len(text) > _LONGEST:
        return _NO_TIME
    if _COMPACT.fullmatch(text):
        return TimePart(_midnight(text[:4], text[4:6], text[6:8]))
    return _counted(text) if _NUMBER.fullmatch(text) else TimePart(_written(text, order))


def _written(text: str, order: DateOrder | None) -> float:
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


def _counted(text: str) -> TimePart:
    """Read a spreadsheet's count of days, or Unix time in seconds, milliseconds, microseconds or nanoseconds."""
    number = float(text.replace(",", "."))
    if _SERIAL_DAYS[0] <= number < _SERIAL_DAYS[1]:
        return TimePart(round((number + _SPREADSHEET_EPOCH) * DAY) * MICRO)
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= number / per_second < _UNIX_SECONDS[1]:
            return TimePart(round(number * (MICRO / per_second)), is_utc=True)
    return _NO_TIME


def _midnight(year: str, month: str, day: str) -> float:
    if month.isalpha():
        month = next((str(number) for number, name in enumerate(_MONTHS, 1) if re.match(name, month)), month)
    if len(year) == len("26") and year.isdecimal():
        year = f"19{year}" if int(year) >= _FIRST_SHORT_YEAR else f"20{year}"
    try:
        midnight = date(int(year), int(month), int(day))
    except (ValueError, OverflowError):
        return math.nan
    return (midnight - _EPOCH).days * DAY * MICRO if midnight.year in _YEARS else math.nan


def read_clock(text: str) -> TimePart:
    if not text:
        return TimePart(0)
    if not (match := _CLOCK.fullmatch(text.strip().lower())):
        return _NO_TIME
    hour, minute, second = int(match["hour"]), int(match["minute"]), float((match["second"] or "0").replace(",", "."))
    if match["half"] and hour <= 12:
        hour = hour % 12 + (12 if match["half"] == "p" else 0)
    seconds = hour * HOUR + minute * MINUTE + second
    if seconds > DAY or minute >= 60 or second >= 61:
        return _NO_TIME
    ahead = int(match["hours"] or 0) * HOUR + int(match["minutes"] or 0) * MINUTE
    seconds -= -ahead if match["sign"] == "-" else ahead
    seconds -= 0 if match["sign"] else _ZONES.get(match["zone"], 0) * HOUR
    return TimePart(round(seconds * MICRO), bool(match["zone"] or match["sign"]))
