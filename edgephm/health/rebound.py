"""Degassing, and the old gas that the paper gives back afterwards."""

import math
from typing import Final

from edgephm.health.history import mean_level, stretch
from edgephm.health.inner import inner
from edgephm.health.memory import TRACKED, TREATMENT_LASTS, Memory, Rebound, Scratch
from edgephm.health.thresholds import Thresholds
from edgephm.times import DAY

REBOUND_LASTS: Final = 90 * DAY
_SETTLING: Final = 20 * DAY
_STRENGTH: Final = 1.3  # so that three quarters of what was removed may come back
_TREATMENT: Final = (10 * DAY, 2 * DAY)  # the levels before it are those between these ages
REMAINS: Final = 0.6  # of a gas, at the most, after degassing
_PLENTIFUL: Final = 3.0  # least rises


@inner
def notice_degassing(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    """Most of the plentiful gases have lost much of their level within days."""
    if memory.time - memory.rebound.time < TREATMENT_LASTS:
        return
    first, end = stretch(memory.history, memory.time - _TREATMENT[0], memory.time - _TREATMENT[1])
    plentiful = removed = 0
    for gas in range(TRACKED):
        before = mean_level(scratch.totals, first, end, gas)
        if before > _PLENTIFUL * max(thresholds.least[gas], memory.channels[gas].noise):
            plentiful += 1
            removed += memory.channels[gas].level < REMAINS * before
    if 2 * removed > plentiful:
        memory.rebound.time = memory.time
        for gas in range(TRACKED):
            memory.rebound.ceiling[gas] = mean_level(scratch.totals, first, end, gas)


@inner
def returning_share(rebound: Rebound, since: float, until: float) -> float:
    """Return the most of the gas still missing at one time that can have come back by another."""
    if since - rebound.time >= REBOUND_LASTS:
        return 0.0
    opens, closes = max(since - rebound.time, 0.0), min(max(until - rebound.time, 0.0), REBOUND_LASTS)
    return 1 - math.exp(-_STRENGTH * (math.exp(-opens / _SETTLING) - math.exp(-closes / _SETTLING)))
