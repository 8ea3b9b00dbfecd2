"""A table's times: its cells, the order of day and month, and the zone.

A cell is split into its date and its time of day, and each is looked up, since a log repeats both.
"""

import math
import re
import struct
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, cached_property, lru_cache, partial
from operator import itemgetter
from typing import Final, get_args

import numpy as np
from numpy.typing import NDArray

from edgephm.config.files import DateOrder, FileOptions
from edgephm.errors import InputError
from edgephm.sources.files.batch import Floats
from edgephm.sources.timestamps import MICRO, NEEDS_ORDER, SPLIT, TimePart, read_clock, read_day, rewritten
from edgephm.times import DAY, as_datetime

_MONTHS: Final = 12
_DIGIT: Final = re.compile(r"\d")
_YEAR: Final = re.compile(r"((?:19[5-9]|20\d)\d)(?:\.0)?")
_REMEMBERED: Final = 1 << 15  # spellings

_STRAY_SHARE: Final = 0.05  # of the dates that show their order, so many may be slips of the pen
# A format in the header counts only where no date shows the order, as people often ignore their template's.
_FORMATS: Final = {
    "dmy": r"(?:dd|jj|tt|дд)\W?(?:mm|мм)\W?(?:yy|aa|jj|гг)",
    "mdy": r"mm\W?dd\W?(?:yy|aa)",
    "ymd": r"(?:yy|aa)\W?mm\W?(?:dd|jj)",
}
_TOO_MANY_FOR_CHANCE: Final = 5


class TimeColumn:
    def __init__(
        self,
        header: str,
        whole: Callable[[], Iterable[Sequence[str]]],
        options: FileOptions,
        in_doubt: Callable[[str], None],
    ) -> None:
        self._header = header
        self._whole = whole
        self._given_order = options.date_order
        self._swap = options.swap_dates
        self._in_doubt = in_doubt
        self._clock = WallClock(zone_in(header) or options.zone or UTC)

    def read(self, cells: Sequence[str], names: Sequence[str]) -> Floats:
        """Return Unix seconds: NaN for text that is no time, and infinity for one that stays in doubt."""
        split = SplitTimes(as_new_years_days(cells) if are_years(cells) else cells)
        times, zoned = split.read(self._given_order or (self._order if split.need_order else None))
        if self._swap:
            dated = np.isfinite(times)
            seconds = times[dated] // MICRO
            times[dated] += (with_day_and_month_swapped(seconds) - seconds) * MICRO
        local = np.flatnonzero(np.isfinite(times) & ~zoned)
        times[local] = self._clock.to_utc(times[local], lambda index: names[local[index]])
        return times / MICRO

    @cached_property
    def _order(self) -> DateOrder | None:
        try:
            return settle_order(self._whole(), self._header)
        except InputError as doubt:
            self._in_doubt(str(doubt))
            return None


def joined_time(*cells: str) -> str:
    """Join a date and a time of day, or a year, month, day and so on."""
    match cells:
        case (date, clock):
            return f"{_without_midnight(date)} {_as_clock(clock)}".strip()
        case (year, month, day, hour):
            return f"{year}-{month}-{day} {_as_clock(hour)}"
        case _:
            return f"{'-'.join(cells[:3])} {':'.join(cells[3:])}"


@lru_cache(_REMEMBERED)
def _without_midnight(date: str) -> str:
    return re.sub(r"[ T](0?0:00(:00)?|12:00(:00)? AM)$", "", date)


@lru_cache(_REMEMBERED)
def _as_clock(cell: str) -> str:
    if re.fullmatch(r"0[.,]\d+", cell):
        return str(timedelta(seconds=round(float(cell.replace(",", ".")) * DAY)))
    return f"{cell}:00" if cell.isdecimal() and len(cell) <= len("23") else cell


class SplitTimes:
    """A column's cells, each split into its date and its clock."""

    def __init__(self, cells: Sequence[str]) -> None:
        self.dates, self._clocks = _split(cells)
        self._unordered = _days(self.dates, None) + self._clocks
        if rare := [index for index in np.flatnonzero(np.isnan(self._unordered[:, 0])).tolist() if cells[index]]:
            dates, self._clocks[rare] = _split([rewritten(cells[index]) for index in rare])
            self._unordered[rare] = _days(dates, None) + self._clocks[rare]
            for index, text in zip(rare, dates, strict=True):
                self.dates[index] = text

    @property
    def need_order(self) -> bool:
        return NEEDS_ORDER in self._unordered[:, 0]

    def read(self, order: DateOrder | None) -> tuple[Floats, NDArray[np.bool_]]:
        """Return microseconds since 1970, and whether each is UTC already rather than the wall clock's."""
        micros, is_utc = (_days(self.dates, order) + self._clocks if order else self._unordered).T
        return micros.copy(), is_utc > 0


def is_date(cell: str) -> bool:
    return not np.isnan(SplitTimes([cell]).read(None)[0][0])


def are_years(cells: Sequence[str]) -> bool:
    """Whether every number in a column is a year. One such among other numbers is a count of something."""
    figures = filter(_DIGIT.search, cells)  # which leaves out the word Total, for one
    return bool(_YEAR.fullmatch(next(figures, ""))) and all(map(_YEAR.fullmatch, figures))


def as_new_years_days(cells: Sequence[str]) -> list[str]:
    return [_YEAR.sub(r"\1-01-01", cell) for cell in cells]


def read_days(dates: Sequence[str], order: DateOrder | None) -> Floats:
    return _days(dates, order)[:, 0]


def with_day_and_month_swapped(seconds: Floats) -> Floats:
    """Swap them wherever both are 12 or less, as a spreadsheet of another country does. No time may be NaN."""
    days = (seconds // DAY).astype(int).astype("datetime64[D]")
    years, months = days.astype("datetime64[Y]"), days.astype("datetime64[M]")
    day, month = (days - months).astype(int), (months - years).astype(int)
    swapped = (years.astype(months.dtype) + day.astype("timedelta64[M]")) + month.astype("timedelta64[D]")
    return np.asarray(seconds + np.where(day < _MONTHS, (swapped - days).astype(int), 0) * DAY)


def _cached_reader(read: Callable[[str], TimePart]) -> Callable[[Iterable[str]], Floats]:
    """Return a function that reads texts into an array, with a row for each that holds its `TimePart`."""
    packed = lru_cache(_REMEMBERED)(lambda text: struct.pack("dd", *read(text)))
    return lambda texts: np.frombuffer(bytearray().join(map(packed, texts))).reshape(-1, 2)


_clocks: Final = _cached_reader(read_clock)


@cache
def _day_reader(order: DateOrder | None) -> Callable[[Iterable[str]], Floats]:
    return _cached_reader(partial(read_day, order=order))


def _days(dates: Sequence[str], order: DateOrder | None) -> Floats:
    return _day_reader(order)(dates)


def _split(cells: Sequence[str]) -> tuple[list[str], Floats]:
    parts = SPLIT.findall("\n".join(cells))
    if len(parts) != len(cells):  # a cell holds a line end, or there are none
        parts = [SPLIT.findall(" ".join(cell.split()))[0] for cell in cells]
    return list(map(itemgetter(0), parts)), _clocks(map(itemgetter(1), parts))


def settle_order(column: Iterable[Sequence[str]], header: str) -> DateOrder:
    """Return the order of day, month and year, reading as far down a column as it takes to show."""
    orders: list[DateOrder] = list(get_args(DateOrder))
    example = None
    for cells in column:
        dates = list(dict.fromkeys(SplitTimes(cells).dates))
        settled = read_days(dates, None)
        if not (unsettled := [date.strip() for date, day in zip(dates, settled, strict=True) if day == NEEDS_ORDER]):
            continue
        days = {order: read_days(unsettled, order) for order in orders}
        _check_is_not_half_converted(settled[np.isfinite(settled)], days, unsettled[0])
        orders = _fitting_orders(days, unsettled)
        if len(orders) == 1:
            return orders[0]
        differing = np.flatnonzero(np.ptp([days[order] for order in orders], axis=0) > 0)
        example = example or (unsettled[differing[0]] if len(differing) else None)
    if example and (stated := [order for order in orders if re.search(_FORMATS[order], header, re.IGNORECASE)]):
        return stated[0]
    if example:
        flags = " or ".join(f"--date-order {order}" for order in orders)
        raise InputError(f"no date shows the order of day and month in {example!r}; give {flags}")
    return orders[0]


def _fitting_orders(days: dict[DateOrder, Floats], dates: list[str]) -> list[DateOrder]:
    """Return the orders in which the most texts are dates."""
    valid = {order: ~np.isnan(read) for order, read in days.items()}
    if "ymd" in days and _year_is_last(days):
        del valid["ymd"]
    most = max(map(np.count_nonzero, valid.values()))
    best = [order for order in valid if np.count_nonzero(valid[order]) == most]
    for rival in valid.values():
        ours, theirs = np.flatnonzero(valid[best[0]] & ~rival), np.flatnonzero(rival & ~valid[best[0]])
        if len(theirs) > _STRAY_SHARE * len(ours):
            raise InputError(
                f"the dates {dates[ours[0]]!r} and {dates[theirs[0]]!r} are in different orders; "
                "mend them, or give --date-order to read one kind and skip the other"
            )
    return best


def _year_is_last(days: dict[DateOrder, Floats]) -> bool:
    """Nearly any 31/12/24 is also a date in 2031, but a log's days taken for years scatter it over decades."""
    spans = {order: float(np.ptp(valid)) for order, read in days.items() if len(valid := read[~np.isnan(read)])}
    return len(spans) > 1 and spans.get("ymd", math.inf) > min(spans.values())


def _check_is_not_half_converted(converted: Floats, texts: dict[DateOrder, Floats], example: str) -> None:
    """A spreadsheet of another country turns the dates that it can into wrong ones, and leaves the rest as text."""
    days = [as_datetime(time / MICRO).day for time in converted.tolist()]
    either_way = np.isfinite(np.add(texts.get("dmy", math.nan), texts.get("mdy", math.nan)))
    if len(days) >= _TOO_MANY_FOR_CHANCE and max(days) <= _MONTHS and not either_way.any():
        raise InputError(
            f"dates such as {example!r} are text, and the others all fall on days 1 to 12, so a spreadsheet seems "
            "to have swapped their day and month; use the original, or give --date-order and, unless they are "
            "right, --swap-dates"
        )


def zone_in(header: str) -> tzinfo | None:
    """Return the zone that a header such as `Time (UTC+8)` states."""
    match = re.search(r"(?:utc|gmt) ?(?:([-+])([01]?\d)(?::?([0-5]\d))?)?", header, re.IGNORECASE)
    if not match:
        return None
    ahead = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
    return timezone(-ahead if match[1] == "-" else ahead)


class WallClock:
    """Turns local times into UTC. Only the order of a table's rows tells the two passes of a repeated hour apart."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._passing: dict[tuple[str, float], float] = {}  # by transformer and day: the last time in a repeated hour
        self._forwards = 0  # steps forwards in time, less those backwards

    def to_utc(self, times: Floats, name_at: Callable[[int], str]) -> Floats:
        """Convert microseconds, of which none is NaN."""
        if self._zone is UTC or not len(times):
            return times
        self._forwards += int(np.sign(np.diff(times)).sum())
        days, day_of = np.unique(times // (DAY * MICRO) * DAY, return_inverse=True)
        at_start = np.array([self._ahead(day) for day in days.tolist()])[day_of]
        at_end = np.array([self._ahead(day + DAY, fold=1) for day in days.tolist()])[day_of]
        for index in np.flatnonzero(at_start != at_end).tolist():
            at_start[index] = self._ahead_on_day_of_change(times[index] / MICRO, name_at(index))
        return np.asarray(times - at_start * MICRO)

    def _ahead_on_day_of_change(self, time: float, name: str) -> float:
        first, second = self._ahead(time), self._ahead(time, fold=1)
        if first <= second:
            return first
        direction = 1 if self._forwards >= 0 else -1
        met_first, met_second = (first, second)[::direction]
        last = self._passing.get((name, time // DAY))
        ahead = met_first if last is None or direction * (time - met_first - last) > 0 else met_second
        self._passing[name, time // DAY] = time - ahead
        return ahead

    def _ahead(self, time: float, fold: int = 0) -> float:
        offset = datetime.fromtimestamp(time, UTC).replace(tzinfo=self._zone, fold=fold).utcoffset()
        return offset.total_seconds() if offset else 0.0
