"""A column of times. A cell is split into its date and its clock, and each is looked up, since a log repeats both."""

import re
import struct
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial
from operator import itemgetter
from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.config.files import DateOrder
from edgephm.sources.moments import NEEDS_ORDER, SPLIT, Moment, read_clock, read_day, rewritten
from edgephm.times import DAY

Floats = NDArray[np.float64]

_MONTHS: Final = 12
_DIGIT: Final = re.compile(r"\d")
_YEAR: Final = re.compile(r"((?:19[5-9]|20\d)\d)(?:\.0)?")
_REMEMBERED: Final = 1 << 15


class Moments:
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
    return not np.isnan(Moments([cell]).read(None)[0][0])


def are_years(cells: Sequence[str]) -> bool:
    """Only a whole column can show that: one such number among others is a count of something."""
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


def _column_reader(read: Callable[[str], Moment]) -> Callable[[Iterable[str]], Floats]:
    """Return a function that reads texts into an array, with a row for each that holds its `Moment`."""
    packed = lru_cache(_REMEMBERED)(lambda text: struct.pack("dd", *read(text)))
    return lambda texts: np.frombuffer(bytearray().join(map(packed, texts))).reshape(-1, 2)


_clocks: Final = _column_reader(read_clock)


@cache
def _day_reader(order: DateOrder | None) -> Callable[[Iterable[str]], Floats]:
    return _column_reader(partial(read_day, order=order))


def _days(dates: Sequence[str], order: DateOrder | None) -> Floats:
    return _day_reader(order)(dates)


def _split(cells: Sequence[str]) -> tuple[list[str], Floats]:
    parts = SPLIT.findall("\n".join(cells))
    if len(parts) != len(cells):  # a cell holds a line end, or there are none
        parts = [SPLIT.findall(" ".join(cell.split()))[0] for cell in cells]
    return list(map(itemgetter(0), parts)), _clocks(map(itemgetter(1), parts))
