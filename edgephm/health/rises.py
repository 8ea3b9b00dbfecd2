"""How much each gas has risen over each span, and how much of that nothing harmless explains."""

import math
from typing import Final

from edgephm.health.history import count_until, mean_level, mean_time, stretch
from edgephm.health.inner import inner
from edgephm.health.memory import (
    FAST,
    JUMP,
    KEY,
    MAY_BE_REBOUND,
    MAY_BE_STEP,
    MAY_BE_WARM_UP,
    NO_DOUBT,
    SOUND,
    SPANS,
    TRACKED,
    Memory,
    Rise,
    Scratch,
)
from edgephm.health.rebound import returning_share
from edgephm.health.thresholds import Thresholds
from edgephm.reading import C2H6, CH4, CO, CO2
from edgephm.times import DAY

WARM_UP: Final = 2 * DAY
CREEP_SHARE: Final = 0.12  # of its level, that a gas must gain for the fixed limits to count

# A span compares the mean of its latest part with the mean around its start. These are ages, as shares of it.
_NOW, _START_NEWEST, _START_OLDEST = 0.2, 0.8, 1.4
_LONGEST_NOW: Final = 7 * DAY
_STRETCHED: Final = 2.2  # by a gap: a longer span then has the better idea of what is usual
_JUMP_BASE: Final = 3  # readings
_BEFORE_A_DIP: Final = (4 * DAY, 2 * DAY)  # recovering to the level between these times before the start is no rise
_GASES_TO_SHOW_WARM_UP: Final = 4
_REBOUND_LEEWAY: Final = (2.0, 1.0, 1.0, 0.5, 0.0, 1.0, 1.0)  # least rises; hydrogen comes back quickest
_GAIN_SLACK: Final = 1.3  # for the noise in the fault gases that bear a gain out
_MOST_GAIN: Final = 0.5
_LEAST_SHARE: Final = 0.06  # of its level, that a gas must gain
_LEAST_RISE_SPAN: Final = 6 * DAY  # beyond this, the least rise grows with the span
_NEEDS_COMPANY: Final = 0.85  # no fault makes methane or ethane alone, but a poor separation of peaks does
_UNMISTAKABLE: Final = 4.0  # thresholds, beyond which they need none
_NOISES, _WANDERS = 6.0, 5.0  # standard deviations: many, as five gases are tested thousands of times a year
_NOISE_UNSURE_FOR: Final = 6  # readings
_CORRELATED: Final = SPANS.index(2 * DAY)  # wander up to this span is noise; beyond, it may be a slow fault
_IN_THE_MIX: Final = 0.3  # of a gas's threshold
_LIKELY_EXPLAINED: Final = 0.4  # of the most that could be
_WANDER_MEMORY: Final = 30 * DAY  # of falling
_WANDER_OUTLIER: Final = 0.6  # of a gas's threshold
_UNLEARNED: Final = 2.0  # times the least rise, until a span has seen a daily cycle
_FIRST_WANDER: Final = 2.5  # noises, assumed at first and less and less while it is being learned
_LEARNING: Final = 5 * DAY
_SHORTEST_LESSON: Final = DAY / 2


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
        first, recent = (
            max(first, oldest),
            min(count_until(history, newest_time - min(_NOW * span, _LONGEST_NOW)), count - 1),
        )
        if not first < end <= recent:
            continue
        time = mean_time(history, totals, recent, count)
        if time - mean_time(history, totals, first, end) > _STRETCHED * span:
            continue
        for gas in range(TRACKED):
            channel, mean = memory.channels[gas], mean_level(totals, recent, count, gas)
            still_there = channel.level + 2 * channel.noise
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
    warming = history.knots[first].time < memory.started_at + WARM_UP
    without_co2 = warming and memory.channels[CO2].count == 0
    gain = _least_gain(thresholds, rise) if without_co2 else _common_gain(thresholds, rise)
    climbing = warming and gain > _MOST_GAIN
    _discount(memory, thresholds, rise, time, gain, climbing)
    stepped = history.knots[max(first - 1, 0)].time < memory.step.time
    error = math.sqrt(1 / readings + 1 / (totals[end].weight - totals[first].weight))
    _score(memory, thresholds, scratch, rise, error, stepped, without_co2 or climbing)


@inner
def _discount(memory: Memory, thresholds: Thresholds, rise: Rise, time: float, gain: float, climbing: bool) -> None:
    """Take off the rise that a rebound allows, or that CO and CO2 share: seasons and calibration move all gases."""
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


@inner
def _unusual(memory: Memory, place: int, gas: int, error: float) -> float:
    """Return the rise that neither noise nor wander would make in years, given a standard error in noises."""
    channel = memory.channels[gas]
    noise = _NOISES * channel.noise * error * (1 + _NOISE_UNSURE_FOR / channel.count)
    wander = memory.wander[place]
    unlearned = 0.0 if place == JUMP else max(1 - wander.learned_for / (_LEARNING + SPANS[place]), 0.0)
    return max(noise, _WANDERS * math.sqrt(wander.variance[gas] + unlearned * (_FIRST_WANDER * channel.noise) ** 2))


@inner
def _threshold(memory: Memory, thresholds: Thresholds, rise: Rise, gas: int, error: float) -> float:
    """Return the rise of one gas that would be significant by itself."""
    place = min(rise.place, FAST - 1)
    least = thresholds.least[gas] * math.sqrt(max(rise.span / _LEAST_RISE_SPAN, 1.0))
    least += _LEAST_SHARE * rise.start[gas] / thresholds.sensitivity
    if memory.wander[place].learned_for < DAY:
        least *= _UNLEARNED
    return max(least, _unusual(memory, place, gas, error) / math.sqrt(thresholds.sensitivity))


@inner
def _score(
    memory: Memory,
    thresholds: Thresholds,
    scratch: Scratch,
    rise: Rise,
    error: float,
    stepped: bool,
    cold: bool,
) -> None:
    squares = creep = 0.0
    mostly_step = False
    for gas in range(KEY):
        if math.isnan(rise.new[gas]):
            rise.mix[gas] = math.nan if memory.channels[gas].count == 0 else 0.0
            continue
        needed = _threshold(memory, thresholds, rise, gas, error)
        fixed = max(thresholds.columns[scratch.column].creep[gas], CREEP_SHARE * rise.start[gas])
        fixed = max(fixed, _unusual(memory, min(rise.place, _CORRELATED), gas, error))
        if rise.mix[gas] < _IN_THE_MIX * min(needed, fixed):
            rise.mix[gas] = 0.0
        if cold:
            needed, fixed = max(needed, thresholds.large[gas]), max(fixed, thresholds.large[gas])
        forgiven = memory.step.height[gas] if stepped else 0.0
        if rise.new[gas] / fixed > creep:
            creep = rise.new[gas] / fixed
            mostly_step = forgiven > rise.new[gas] / 2
        ratio = max(rise.new[gas] - forgiven, 0.0) / needed
        squares += (min(ratio, _NEEDS_COMPANY) if gas in (CH4, C2H6) and ratio < _UNMISTAKABLE else ratio) ** 2
    rise.score, rise.creep = math.sqrt(squares), creep
    if mostly_step and rise.score < 1:
        rise.doubt = MAY_BE_STEP


@inner
def learn_wander(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    """Learn how far gases move when nothing is wrong, from their falls alone: so no fault can ever teach it."""
    for place in range(FAST):
        rise, wander = scratch.rises[place], memory.wander[place]
        if not rise.measured or rise.span < _START_NEWEST * SPANS[place] or scratch.elapsed == 0:
            continue
        scale = max(SPANS[place], _SHORTEST_LESSON)
        elapsed = min(scratch.elapsed, scale)
        weight = elapsed / min((wander.learned_for + elapsed) / 2 + scale, _WANDER_MEMORY)
        degassed = rise.since - SPANS[place] < memory.rebound.time
        for gas in range(KEY):
            if math.isnan(rise.total[gas]):
                continue
            needed = _threshold(memory, thresholds, rise, gas, 0.0)
            if wander.learned_for == 0:
                least = thresholds.least[gas] / _WANDERS
                wander.variance[gas] = max(least**2, memory.wander[max(place - 1, 0)].variance[gas])
            a_drop = -rise.total[gas] > needed and wander.learned_for > _LEARNING  # a dip, or a recalibration
            if rise.total[gas] <= 0 and not (a_drop or degassed) and memory.channels[gas].trouble == SOUND:
                fall = min(-rise.total[gas], _WANDER_OUTLIER * needed)
                wander.variance[gas] += weight * (fall**2 - wander.variance[gas])
        wander.learned_for += elapsed
