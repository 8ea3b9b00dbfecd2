"""The gateway's two clocks, and how far the wall clock can be trusted."""

import logging
import time
from collections.abc import Callable

from edgephm.times import EARLIEST_TRUE_TIME, MINUTE, iso

_SMALLEST_STEP = MINUTE

log = logging.getLogger(__name__)


class Clock:
    def __init__(self, wall: Callable[[], float] = time.time, monotonic: Callable[[], float] = time.monotonic) -> None:
        self.monotonic = monotonic
        self.steps = 0  # how often the wall clock has been seen to jump
        self._wall = wall
        self._offset = wall() - monotonic()

    def now(self) -> float:
        wall = self._wall()
        offset = wall - self.monotonic()
        if abs(offset - self._offset) > _SMALLEST_STEP:
            self.steps += 1
            log.warning("the clock stepped by %+.0f s, to %s", offset - self._offset, iso(wall))
        self._offset = offset
        return round(wall, 6)

    @property
    def is_set(self) -> bool:
        return self._wall() >= EARLIEST_TRUE_TIME
