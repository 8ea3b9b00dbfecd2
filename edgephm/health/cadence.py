"""When a monitor's readings come: their pace, and a timeline that no step of the clock can bend."""

from typing import Final

from msgspec import Struct

from edgephm.reading import Reading
from edgephm.times import DAY, HOUR

STALE_INTERVALS: Final = 3
SAMPLE_SPACING: Final = 5 * DAY  # readings this far apart are samples, whatever they are marked as

_REMEMBERED: Final = 24
_ENOUGH: Final = 3
_SPARSE_AMONG: Final = 8
_SHORTEST_LEARNED: Final = 20.0  # a quick burst on the bench sets no deadline that a network hiccup would miss


class Cadence(Struct):
    last_time: float | None = None
    last_was_doubtful: bool = False
    correction: float = 0.0  # added to a reading's time, it takes out every step of the clock so far
    gaps: list[float] = []  # the latest, oldest first
    is_sparse: bool = False  # most readings are too far apart to learn noise from

    @property
    def interval(self) -> float | None:
        """The longest usual gap. Monitors speed up for a while when gas rises, and an outage is no habit."""
        if len(self.gaps) < _ENOUGH:
            return None
        return max(sorted(self.gaps)[-1 - len(self.gaps) // 8], _SHORTEST_LEARNED)

    def place(self, reading: Reading) -> float | None:
        """Return a reading's time on the steady timeline, or None if it is older than the last."""
        if self.last_time is not None:
            gap = reading.time - self.last_time
            if reading.doubtful_time or self.last_was_doubtful:
                gap = self._believable(gap, reading)
            if gap < 0:
                return None
            self.gaps.append(gap)
            del self.gaps[:-_REMEMBERED]
            if self.is_sparse or gap >= SAMPLE_SPACING:
                latest = self.gaps[-_SPARSE_AMONG:]
                self.is_sparse = 2 * sum(each >= SAMPLE_SPACING for each in latest) >= len(latest)
        self.last_time, self.last_was_doubtful = reading.time, reading.doubtful_time
        return reading.time + self.correction

    def _believable(self, gap: float, reading: Reading) -> float:
        """Take the usual gap in place of one that a step of the clock has made."""
        usual = sorted(self.gaps)[len(self.gaps) // 2] if self.gaps else HOUR
        same_clock = reading.doubtful_time == self.last_was_doubtful
        if (same_clock and 0 <= gap <= STALE_INTERVALS * usual) or not (reading.doubtful_time or gap > DAY):
            return gap
        self.correction += usual - gap
        return usual
