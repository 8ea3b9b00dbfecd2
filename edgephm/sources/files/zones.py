"""Turns the wall clock's times into UTC, through the hour that it repeats when summer time ends."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo

import numpy as np

from edgephm.sources.files.dates import Floats
from edgephm.sources.moments import MICRO
from edgephm.times import DAY


def zone_in(header: str) -> tzinfo | None:
    """Return the zone that a header such as `Time (UTC+8)` states."""
    match = re.search(r"(?:utc|gmt) ?(?:([-+])([01]?\d)(?::?([0-5]\d))?)?", header, re.IGNORECASE)
    if not match:
        return None
    ahead = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
    return timezone(-ahead if match[1] == "-" else ahead)


class WallClock:
    """Follows one table, a part at a time, since only the order of its rows tells the two passes of an hour apart."""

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
