"""What looks like a fault and is none: a rebound, a warm-up, and seasons or calibration, which move all gases."""

import math
from typing import Final

from edgephm.health.inner import inner
from edgephm.health.memory import (
    KEY,
    MAY_BE_REBOUND,
    MAY_BE_WARM_UP,
    NO_DOUBT,
    TRACKED,
    Memory,
    Rise,
)
from edgephm.health.rebound import returning_share
from edgephm.health.thresholds import Thresholds
from edgephm.reading import CO, CO2
from edgephm.times import DAY

WARM_UP: Final = 2 * DAY
_GASES_TO_SHOW_WARM_UP: Final = 4
_MOST_GAIN: Final = 0.5
_GAIN_SLACK: Final = 1.3  # for the noise in the fault gases that bear a gain out
_REBOUND_LEEWAY: Final = (2.0, 1.0, 1.0, 0.5, 0.0, 1.0, 1.0)  # least rises; hydrogen comes back quickest
_LIKELY_EXPLAINED: Final = 0.4  # of the most that could be


@inner
def discount(memory: Memory, thresholds: Thresholds, rise: Rise, time: float, warming: bool) -> bool:
    """Take off what look-alikes could explain. Return whether a warm-up may have left more than that."""
    blind = warming and memory.channels[CO2].count == 0
    gain = _least_gain(thresholds, rise) if blind else _common_gain(thresholds, rise)
    climbing = warming and gain > _MOST_GAIN
    returning = returning_share(memory.rebound, rise.since, time)
    rise.doubt = MAY_BE_WARM_UP if time < memory.started_at + WARM_UP else NO_DOUBT
    for gas in range(TRACKED):
        start, least = rise.start[gas], thresholds.least[gas]
        allowed = min(gain, _MOST_GAIN) * start if gas < KEY else 0.0
        if climbing:
            allowed = gain * (start if start > 0 else least)
        missing = memory.rebound.ceiling[gas] - start
        if returning > 0 and missing > 0:
            leeway = _REBOUND_LEEWAY[gas] * least
            allowed = max(allowed, min(max(returning * missing, gain * start) + leeway, missing))
            if gas < KEY and allowed < rise.total[gas] < missing + allowed:
                rise.doubt = MAY_BE_REBOUND
        allowed = max(allowed, memory.channels[gas].detection_limit - start)
        if gas < KEY:
            rise.mix[gas] = rise.total[gas] - _LIKELY_EXPLAINED * allowed
        if rise.total[gas] - allowed < rise.new[gas]:
            rise.new[gas] = rise.total[gas] - allowed
    return blind or climbing


@inner
def _common_gain(thresholds: Thresholds, rise: Rise) -> float:
    """Return the share by which CO2 and CO have risen, as far as fault gases besides the leading one bear it out."""
    if not rise.total[CO2] > 0:
        return 0.0
    gain = rise.total[CO2] / max(rise.start[CO2], 1.0)
    if rise.start[CO] > 0:
        gain = min(gain, rise.total[CO] / rise.start[CO]) if rise.total[CO] > 0 else 0.0
    lead, starts, totals = -1, 0.0, 0.0
    for gas in range(KEY):
        if rise.start[gas] > 2 * thresholds.least[gas] and not math.isnan(rise.total[gas]):
            starts, totals = starts + rise.start[gas], totals + rise.total[gas]
            if lead < 0 or rise.total[gas] / rise.start[gas] > rise.total[lead] / rise.start[lead]:
                lead = gas
    if lead < 0 or starts - rise.start[lead] < 1:
        return gain
    return min(gain, _GAIN_SLACK * max(totals - rise.total[lead], 0.0) / (starts - rise.start[lead]))


@inner
def _least_gain(thresholds: Thresholds, rise: Rise) -> float:
    """Return the share by which every gas has risen, if there are enough for that to be no fault's doing."""
    gain, gases = math.inf, 0
    for gas in range(TRACKED):
        if rise.start[gas] > thresholds.least[gas] / 4 and not math.isnan(rise.total[gas]):
            gain, gases = min(gain, rise.total[gas] / rise.start[gas]), gases + 1
    return gain if gases >= _GASES_TO_SHOW_WARM_UP and gain > 0 else 0.0
