"""How much each gas has risen over each span."""

import math
from typing import Final

from edgephm.health.history import count_until, mean_level, mean_time, stretch
from edgephm.health.inner import inner
from edgephm.health.look_alikes import WARM_UP, discount
from edgephm.health.memory import (
    JUMP,
    SPANS,
    TRACKED,
    Memory,
    Rise,
    Scratch,
)
from edgephm.health.rebound import REMAINS
from edgephm.health.significance import score
from edgephm.health.thresholds import Thresholds
from edgephm.reading import C2H2, CO2
from edgephm.times import DAY

# A span compares the mean of its latest part with the mean around its start. These are ages, as shares of it.
_NOW, _START_NEWEST, _START_OLDEST = 0.2, 0.8, 1.4
_LONGEST_NOW: Final = 7 * DAY
_STRETCHED: Final = 2.2  # by a gap: a longer span then has the better idea of what is usual
_JUMP_BASE: Final = 3  # readings
_BEFORE_A_DIP: Final = (4 * DAY, 2 * DAY)  # recovering to the level between these times before the start is no rise
_QUICKER_THAN_CO2: Final = 3.0


@inner
def measure_latest(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    """Measure the leap of the latest reading alone, and the jump that the last two agree on."""
    count = memory.history.count
    for gas in range(TRACKED):
        scratch.now[gas] = memory.channels[gas].latest if scratch.usable[gas] else math.nan
    _compare(memory, thresholds, scratch, scratch.leap, max(count - _JUMP_BASE, 0), count, memory.time, 1.0)
    end = max(count - 1, 0)
    first = max(end - _JUMP_BASE, 0)
    for gas in range(TRACKED):
        previous, start = memory.channels[gas].previous, mean_level(scratch.totals, first, end, gas)
        vouched_for = 2 * previous - start if previous > start else previous  # had it gone on at the same pace
        if scratch.now[gas] > vouched_for:
            scratch.now[gas] = vouched_for
    _compare(memory, thresholds, scratch, scratch.rises[JUMP], first, end, memory.time, 1.0)
    for gas in range(TRACKED):  # what people are told is what was measured
        scratch.rises[JUMP].total[gas] = memory.channels[gas].latest - scratch.rises[JUMP].start[gas]


@inner
def measure_spans(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    history, totals = memory.history, scratch.totals
    count, oldest = history.count, count_until(history, _horizon(memory))
    newest_time = history.knots[max(count - 1, 0)].time
    exhausted = count - oldest <= _JUMP_BASE
    for index in range(JUMP + 1, len(SPANS)):
        rise, span = scratch.rises[index], SPANS[index]
        rise.place, rise.measured = index, False
        if exhausted:
            continue
        if newest_time - _START_NEWEST * span < history.knots[oldest].time:  # use all there is, once
            span, exhausted = newest_time - history.knots[oldest].time, True
        first, end = stretch(history, newest_time - _START_OLDEST * span, newest_time - _START_NEWEST * span)
        first = max(first, oldest)
        recent = min(count_until(history, newest_time - min(_NOW * span, _LONGEST_NOW)), count - 1)
        if not first < end <= recent:
            continue
        time = mean_time(history, totals, recent, count)
        if time - mean_time(history, totals, first, end) > _STRETCHED * span:
            continue
        for gas in range(TRACKED):
            channel, mean = memory.channels[gas], mean_level(totals, recent, count, gas)
            still_there = channel.level + 2 * channel.noise  # or else the mean holds an excursion that is over
            scratch.now[gas] = still_there if mean > still_there else mean
        _compare(memory, thresholds, scratch, rise, first, end, time, totals[count].weight - totals[recent].weight)


@inner
def _horizon(memory: Memory) -> float:
    """Return the time before which no span looks. Without CO2 to show a warm-up, its readings are left behind."""
    warm = memory.started_at + WARM_UP
    if memory.channels[CO2].count == 0 and memory.time > warm + WARM_UP / 4:
        return max(memory.accepted_at, warm)
    return memory.accepted_at


@inner
def _compare(
    memory: Memory,
    thresholds: Thresholds,
    scratch: Scratch,
    rise: Rise,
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
    if rise.new[C2H2] < rise.total[C2H2]:
        recovered = _recovered_share(rise, mean_level(totals, dip_first, dip_end, CO2))
        rise.new[C2H2] = rise.total[C2H2] - recovered * (rise.total[C2H2] - rise.new[C2H2])
    cold = discount(memory, thresholds, rise, time, history.knots[first].time < memory.started_at + WARM_UP)
    stepped = history.knots[max(first - 1, 0)].time < memory.step.time
    error = math.sqrt(1 / readings + 1 / (totals[end].weight - totals[first].weight))
    score(memory, thresholds, scratch, rise, error, stepped, cold)


@inner
def _recovered_share(rise: Rise, co2_before: float) -> float:
    """Return the most of a dip that can be over. While CO2 stays down the oil was degassed, and acetylene is new."""
    if not rise.start[CO2] < REMAINS * co2_before or math.isnan(rise.total[CO2]):
        return 1.0
    return min(_QUICKER_THAN_CO2 * max(rise.total[CO2], 0.0) / (co2_before - rise.start[CO2]), 1.0)
