"""One table's times. The order of day and month is settled when a row first depends on it."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, timedelta
from functools import cached_property

import numpy as np

from edgephm.config.files import DateOrder, FileOptions
from edgephm.errors import InputError
from edgephm.sources.files.date_order import settle_order
from edgephm.sources.files.dates import Floats, Moments, are_years, as_new_years_days, with_day_and_month_swapped
from edgephm.sources.files.zones import WallClock, zone_in
from edgephm.sources.moments import MICRO
from edgephm.times import DAY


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
        moments = Moments(as_new_years_days(cells) if are_years(cells) else cells)
        times, zoned = moments.read(self._given_order or (self._order if moments.need_order else None))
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
            return f"{re.sub(r'[ T](0?0:00(:00)?|12:00(:00)? AM)$', '', date)} {_as_clock(clock)}".strip()
        case (year, month, day, hour):
            return f"{year}-{month}-{day} {_as_clock(hour)}"
        case _:
            return f"{'-'.join(cells[:3])} {':'.join(cells[3:])}"


def _as_clock(cell: str) -> str:
    if re.fullmatch(r"0[.,]\d+", cell):
        return str(timedelta(seconds=round(float(cell.replace(",", ".")) * DAY)))
    return f"{cell}:00" if cell.isdecimal() and len(cell) <= len("23") else cell
