"""Round numbers and round times to mark a chart with."""

import math
from datetime import UTC, datetime
from typing import Final

from edgephm.times import DAY, HOUR, MINUTE, YEAR, as_datetime

_MOST_TICKS: Final = 6
_ROUND_TOPS: Final = (1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10)
_CLOCK_STEPS: Final = (10 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 14 * DAY)
_MONTH_STEPS: Final = (1, 2, 3, 6, 12, 24, 60, 120, 600, 24_000)
_FIRST_MONDAY: Final = 4 * DAY


def round_above(value: float) -> float:
    if value <= 0:
        return 0.0
    decade = 10.0 ** math.floor(math.log10(value))
    return next(top * decade for top in _ROUND_TOPS if top * decade >= value)


def time_ticks(start: float, end: float) -> dict[float, str]:
    """Return a few round UTC times between two others, with their labels."""
    least_step = (end - start) / _MOST_TICKS
    if step := next((step for step in _CLOCK_STEPS if step >= least_step), None):
        first = start + (_FIRST_MONDAY - start) % step
        times = (first + step * count for count in range(int((end - first) // step) + 1))
        return {time: _clock_label(as_datetime(round(time))) for time in times}
    months = next(months for months in _MONTH_STEPS if months * YEAR / 12 >= least_step)
    counts = range(12 * as_datetime(start).year, 12 * (as_datetime(end).year + 1))
    firsts = (datetime(count // 12, count % 12 + 1, 1, tzinfo=UTC) for count in counts if count % months == 0)
    pattern = "%b %Y" if months < 12 else "%Y"
    return {first.timestamp(): first.strftime(pattern) for first in firsts if start <= first.timestamp() <= end}


def _clock_label(moment: datetime) -> str:
    return f"{moment:%H:%M}" if moment.hour or moment.minute else f"{moment.day} {moment:%b}"
