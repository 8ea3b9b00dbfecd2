"""How much each gas has risen over each span, and how much of that nothing harmless explains."""

import math
from typing import Final

from edgephm.health.history import count_until, mean_level, mean_time, stretch
from edgephm.health.memory import (
    FAST,
    JUMP,
    KEY,
    MAY_BE_REBOUND,
    MAY_BE_STEP,
    MAY_BE_WARM_UP,
    NO_DOUBT,
    SPANS,
    TRACKED,
    Memory,
    Rise,
    Scratch,
)
from edgephm.health.rebound import returning_share
from edgephm.health.thresholds import Thresholds
from edgephm.jit import kernel
from edgephm.reading import C2H6, CH4, CO, CO2
from edgephm.times import DAY

WARM_UP: Final = 2 * DAY
SIGNIFICANT: Final = 4.0  # standard deviations
CREEP_SHARE: Final = 0.15  # of its level, that a gas must gain for the fixed limits to count

# A span compares the mean of its latest part with the mean around its start. These are ages, as shares of it.
_NOW, _START_NEWEST, _START_OLDEST = 0.2, 0.8, 1.4
_STRETCHED: Final = 2.2  # by a gap: a longer span then has the better idea of what is usual
_JUMP_BASE: Final = 3  # readings
_BEFORE_A_DIP: Final = (4 * DAY, 2 * DAY)  # recovering to the level between these times before the start is no rise
_MOST_GAIN: Final = 0.5
_LEAST_SHARE: Final = 0.05  # of its level, that a gas must gain
_LEAST_RISE_SPAN: Final = 6 * DAY  # beyond this, the least rise grows with the span
_NEEDS_COMPANY: Final = 0.85  # no fault makes methane or ethane alone, but a poor separation of peaks does
_IN_THE_MIX: Final = 0.3  # of a gas's threshold
_LIKELY_EXPLAINED: Final = 0.4  # of the most that could be
_WANDER_MEMORY: Final = 90 * DAY
_WANDER_OUTLIER: Final = 0.6  # of a gas's threshold
_FIRST_WANDER: Final = 1.5  # thresholds


@kernel()
def measure_latest(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    """Measure the leap of the latest reading alone, and the jump that the last two agree on."""
    count = memory.history.count
    for gas in range(TRACKED):
        scratch.now[gas] = memory.channels[gas].latest if scratch.usable[gas] else math.nan
    _compare(memory, thresholds, scratch, scratch.leap, JUMP, max(count - _JUMP_BASE, 0), count, memory.time, 1.0)
    for gas in range(TRACKED):
        if scratch.usable[gas]:
            scratch.now[gas] = min(memory.channels[gas].latest, memory.channels[gas].previous)
    end = max(count - 1, 0)
    _compare(memory, thresholds, scratch, scratch.rises[JUMP], JUMP, max(end - _JUMP_BASE, 0), end, memory.time, 2.0)


@kernel()
def measure_spans(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    history, totals = memory.history, scratch.totals
    count, oldest = history.count, count_until(history, _horizon(memory))
    newest_time = history.knots[max(count - 1, 0)].time
    exhausted = count - oldest <= _JUMP_BASE
    for index in range(JUMP + 1, len(SPANS)):
        rise, span = scratch.rises[index], SPANS[index]
        rise.measured = False
        if exhausted:
            continue
        if newest_time - _START_NEWEST * span < history.knots[oldest].time:  # use all there is, once
            span, exhausted = newest_time - history.knots[oldest].time, True
        first, end = stretch(history, newest_time - _START_OLDEST * span, newest_time - _START_NEWEST * span)
        first, recent = max(first, oldest), min(count_until(history, newest_time - _NOW * span), count - 1)
        if not first < end <= recent:
            continue
        time = mean_time(history, totals, recent, count)
        if time - mean_time(history, totals, first, end) > _STRETCHED * span:
            continue
        for gas in range(TRACKED):
            channel, mean = memory.channels[gas], mean_level(totals, recent, count, gas)
            still_there = channel.level + 2 * channel.noise
            scratch.now[gas] = still_there if mean > still_there else mean
        _compare(
            memory, thresholds, scratch, rise, index, first, end, time, totals[count].weight - totals[recent].weight
        )


@kernel()
def _horizon(memory: Memory) -> float:
    """Return the time before which no span looks. Without CO2 to show a warm-up, its readings are left behind."""
    warm = memory.started_at + WARM_UP
    if memory.channels[CO2].count == 0 and memory.time > warm + WARM_UP / 4:
        return max(memory.accepted_at, warm)
    return memory.accepted_at


@kernel()
def _compare(
    memory: Memory,
    thresholds: Thresholds,
    scratch: Scratch,
    rise: Rise,
    index: int,
    first: int,
    end: int,
    time: float,
    readings: float,
) -> None:
    """Fill in a rise from some knots to `scratch.now`, which is the mean of so many readings around a time."""
    history, totals = memory.history, scratch.totals
    rise.measured = first < end
    if not rise.measured:
        return
    rise.since = mean_time(history, totals, first, end)
    rise.span = time - rise.since
    dip_first, dip_end = stretch(history, rise.since - _BEFORE_A_DIP[0], rise.since - _BEFORE_A_DIP[1])
    for gas in range(TRACKED):
        start, before = mean_level(totals, first, end, gas), mean_level(totals, dip_first, dip_end, gas)
        rise.start[gas] = start
        rise.total[gas] = scratch.now[gas] - start
        rise.new[gas] = scratch.now[gas] - (before if before > start else start)
    warming = history.knots[first].time < memory.started_at + WARM_UP
    _discount(memory, thresholds, rise, time, warming)
    stepped = history.knots[max(first - 1, 0)].time < memory.step.time
    error = math.sqrt(1 / readings + 1 / (totals[end].weight - totals[first].weight))
    _score(memory, thresholds, scratch, rise, index, error, stepped, warming and memory.channels[CO2].count == 0)


@kernel()
def _discount(memory: Memory, thresholds: Thresholds, rise: Rise, time: float, warming: bool) -> None:
    """Take off the rise that a rebound allows, or that CO and CO2 share: seasons and calibration move all gases."""
    gain = 0.0
    if rise.start[CO2] > 0 and rise.total[CO2] > 0:
        gain = rise.total[CO2] / rise.start[CO2]
        if rise.start[CO] > 0:
            gain = min(gain, rise.total[CO] / rise.start[CO]) if rise.total[CO] > 0 else 0.0
    returning = returning_share(memory.rebound, rise.since, time)
    rise.doubt = MAY_BE_REBOUND if returning > 0 else MAY_BE_WARM_UP if warming else NO_DOUBT
    for gas in range(TRACKED):
        start = rise.start[gas]
        shared = min(gain, _MOST_GAIN) * start if gas < KEY else 0.0
        if warming and gain > _MOST_GAIN:
            shared = gain * (start + (thresholds.least[gas] if start == 0 else 0.0))
        allowed, missing = shared, memory.rebound.ceiling[gas] - start
        if returning > 0 and missing > 0:
            allowed = max(shared, min(max(returning * missing, gain * start), missing))
        if gas < KEY:
            rise.mix[gas] = rise.total[gas] - _LIKELY_EXPLAINED * allowed
        if rise.total[gas] - allowed < rise.new[gas]:
            rise.new[gas] = rise.total[gas] - allowed


@kernel()
def threshold(memory: Memory, thresholds: Thresholds, rise: Rise, index: int, gas: int, error: float) -> float:
    """Return the rise of one gas that would be significant by itself."""
    spread = memory.channels[gas].noise * error
    least = thresholds.least[gas] * math.sqrt(max(rise.span / _LEAST_RISE_SPAN, 1.0))
    least = max(least, _LEAST_SHARE * rise.start[gas] / thresholds.sensitivity)
    wander = memory.wander[min(index, FAST - 1)]
    if index != JUMP:
        if wander.learned_for == 0:
            least *= _FIRST_WANDER
        spread = max(spread, math.sqrt(wander.variance[gas]))
    return max(least, SIGNIFICANT * spread / math.sqrt(thresholds.sensitivity))


@kernel()
def _score(
    memory: Memory,
    thresholds: Thresholds,
    scratch: Scratch,
    rise: Rise,
    index: int,
    error: float,
    stepped: bool,
    cold: bool,
) -> None:
    squares = creep = 0.0
    for gas in range(KEY):
        if math.isnan(rise.new[gas]):
            rise.mix[gas] = math.nan if memory.channels[gas].count == 0 else 0.0
            continue
        needed = threshold(memory, thresholds, rise, index, gas, error)
        fixed = max(thresholds.columns[scratch.column].creep[gas], CREEP_SHARE * rise.start[gas])
        fixed = max(fixed, SIGNIFICANT * memory.channels[gas].noise * error)
        if rise.mix[gas] < _IN_THE_MIX * min(needed, fixed):
            rise.mix[gas] = 0.0
        if cold:
            needed, fixed = max(needed, thresholds.large[gas]), max(fixed, thresholds.large[gas])
        forgiven = memory.step.size[gas] if stepped else 0.0
        if rise.new[gas] / fixed > creep:
            creep = rise.new[gas] / fixed
            if forgiven > rise.new[gas] / 2:
                rise.doubt = MAY_BE_STEP
        ratio = max(rise.new[gas] - forgiven, 0.0) / needed
        squares += (min(ratio, _NEEDS_COMPANY) if gas in (CH4, C2H6) and ratio < SIGNIFICANT else ratio) ** 2
    rise.score, rise.creep = math.sqrt(squares), creep


@kernel()
def learn_wander(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    """Learn how far gases move when nothing is wrong. Large moves count for little, so a fault cannot teach it."""
    for index in range(JUMP + 1, FAST):
        rise, wander = scratch.rises[index], memory.wander[index]
        if not rise.measured or rise.span < _START_NEWEST * SPANS[index] or scratch.elapsed == 0:
            continue
        elapsed = min(scratch.elapsed, SPANS[index])
        weight = elapsed / min(wander.learned_for + 4 * max(SPANS[index], DAY), _WANDER_MEMORY)
        for gas in range(KEY):
            if math.isnan(rise.new[gas]):
                continue
            needed = threshold(memory, thresholds, rise, index, gas, 0.0)
            if wander.learned_for == 0:
                wander.variance[gas] = (needed / SIGNIFICANT) ** 2
            moved = max(rise.new[gas], 0.0) if rise.total[gas] > 0 else -rise.total[gas]
            wander.variance[gas] += weight * (min(moved, _WANDER_OUTLIER * needed) ** 2 - wander.variance[gas])
        wander.learned_for += elapsed
