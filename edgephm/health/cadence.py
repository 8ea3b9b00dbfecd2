"""When a monitor's readings come: their pace, and a timeline that no step of the clock can bend."""

from typing import Final

from msgspec import Struct

from edgephm.reading import Reading
from edgephm.times import DAY, HOUR

STALE_INTERVALS: Final = 3
SAMPLE_SPACING: Final = 5 * DAY  # readings this far apart are samples, whatever they are marked as

_REMEMBERED: Final = 9
_ENOUGH: Final = 3
_ALIKE: Final = 0.9
_HURRY_LASTS: Final = 14 * DAY
_SHORTEST_LEARNED: Final = 20.0  # a quick burst on the bench sets no deadline that a network hiccup would miss


class Cadence(Struct):
    last_time: float | None = None
    last_was_doubtful: bool = False
    correction: float = 0.0  # added to a reading's time, it takes out every step of the clock so far
    gaps: list[float] = []  # the latest, oldest first
    interval: float | None = None  # the longest usual gap
    quicker_for: float = 0.0  # how long every gap has been shorter than that
    is_sparse: bool = False  # most readings are too far apart to learn noise from

    def place(self, reading: Reading) -> float | None:
        """Return a reading's time on the steady timeline, or None if it is older than the last."""
        if self.last_time is not None:
            gap = reading.time - self.last_time
            if reading.doubtful_time or self.last_was_doubtful:
                gap = self._believable(gap, reading)
            if gap < 0:
                return None
            self._learn(gap)
        self.last_time, self.last_was_doubtful = reading.time, reading.doubtful_time
        return reading.time + self.correction

    def _learn(self, gap: float) -> None:
        """A monitor speeds up for some days when gas rises or someone tends it, and an outage is no habit."""
        gaps = self.gaps
        gaps.append(gap)
        del gaps[:-_REMEMBERED]
        if gap == self.interval and gap < SAMPLE_SPACING and not self.is_sparse:
            self.quicker_for = 0.0
            return
        self.is_sparse = 2 * sum(each >= SAMPLE_SPACING for each in gaps) >= len(gaps)
        if len(gaps) < _ENOUGH:
            return
        twice_running = min(gaps[-2:]) if min(gaps[-2:]) > _ALIKE * max(gaps[-2:]) else 0.0
        usual = max(sorted(gaps)[-1 - len(gaps) // _ENOUGH], twice_running, _SHORTEST_LEARNED)
        self.quicker_for += gap
        settled = self.interval is not None and self.interval < SAMPLE_SPACING and len(gaps) == _REMEMBERED
        if not settled or usual > _ALIKE * (self.interval or 0.0) or self.quicker_for > _HURRY_LASTS:
            self.interval, self.quicker_for = usual, 0.0

    def _believable(self, gap: float, reading: Reading) -> float:
        """Take the usual gap in place of one that a step of the clock has made."""
        usual = sorted(self.gaps)[len(self.gaps) // 2] if self.gaps else HOUR
        same_clock = reading.doubtful_time == self.last_was_doubtful
        if (same_clock and 0 <= gap <= STALE_INTERVALS * usual) or not (reading.doubtful_time or gap > DAY):
            return gap
        self.correction += usual - gap
        return usual
