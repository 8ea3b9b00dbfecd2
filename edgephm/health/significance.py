"""Whether a rise is more than noise and harmless wander would make, and learning how much that is."""

import math
from typing import Final

from edgephm.health.inner import inner
from edgephm.health.memory import (
    FAST,
    JUMP,
    KEY,
    MAY_BE_STEP,
    SOUND,
    SPANS,
    Memory,
    Rise,
    Scratch,
)
from edgephm.health.thresholds import Thresholds
from edgephm.reading import C2H6, CH4
from edgephm.times import DAY

_CREEP_SHARE: Final = 0.12  # of its level, that a gas must gain for the fixed limits to count

_LEAST_SHARE: Final = 0.06  # of its level, that a gas must gain
_LEAST_RISE_SPAN: Final = 6 * DAY  # beyond this, the least rise grows with the span
_NOISES, _WANDERS = 6.0, 5.0  # standard deviations: many, as five gases are tested thousands of times a year
_NOISE_UNSURE_FOR: Final = 6  # readings
_CORRELATED: Final = SPANS.index(2 * DAY)  # wander up to this span is noise; beyond, it may be a slow fault
_NEEDS_COMPANY: Final = 0.85  # no fault makes methane or ethane alone, but a poor separation of peaks does
_UNMISTAKABLE: Final = 4.0  # thresholds, beyond which they need none
_IN_THE_MIX: Final = 0.3  # of a gas's threshold

_WANDER_MEMORY: Final = 30 * DAY  # of falling
_WANDER_OUTLIER: Final = 0.6  # of a gas's threshold
_UNLEARNED: Final = 2.0  # times the least rise, until a span has seen a daily cycle
_FIRST_WANDER: Final = 2.5  # noises, assumed at first and less and less while it is being learned
_LEARNING: Final = 5 * DAY
_SHORTEST_LESSON: Final = DAY / 2
_WHOLE_SPAN: Final = 0.8  # of it, or there is too little history to learn from


@inner
def score(
    memory: Memory,
    thresholds: Thresholds,
    scratch: Scratch,
    rise: Rise,
    error: float,
    stepped: bool,
    cold: bool,
) -> None:
    """Score a rise whose standard error is so many noises. It may span a forgiven step, or a warm-up."""
    squares = creep = 0.0
    mostly_step = False
    for gas in range(KEY):
        if math.isnan(rise.new[gas]):
            rise.mix[gas] = math.nan if memory.channels[gas].count == 0 else 0.0
            continue
        needed = _threshold(memory, thresholds, rise, gas, error)
        fixed = creep_limit(thresholds, scratch.column, gas, rise.start[gas])
        fixed = max(fixed, _unusual(memory, min(rise.place, _CORRELATED), gas, error))
        if rise.mix[gas] < min(_IN_THE_MIX * min(needed, fixed), thresholds.large[gas]):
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
def creep_limit(thresholds: Thresholds, column: int, gas: int, level: float) -> float:
    """Return the rise that counts however long it took."""
    return max(thresholds.columns[column].creep[gas], _CREEP_SHARE * level)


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
def _unusual(memory: Memory, place: int, gas: int, error: float) -> float:
    """Return the rise that neither noise nor wander would make in years, given a standard error in noises."""
    channel = memory.channels[gas]
    noise = _NOISES * channel.noise * error * (1 + _NOISE_UNSURE_FOR / channel.count)
    wander = memory.wander[place]
    unlearned = 0.0 if place == JUMP else max(1 - wander.learned_for / (_LEARNING + SPANS[place]), 0.0)
    return max(noise, _WANDERS * math.sqrt(wander.variance[gas] + unlearned * (_FIRST_WANDER * channel.noise) ** 2))


@inner
def learn_wander(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    """Learn how far gases move when nothing is wrong, from their falls alone: so no fault can ever teach it."""
    for place in range(FAST):
        rise, wander = scratch.rises[place], memory.wander[place]
        if not rise.measured or rise.span < _WHOLE_SPAN * SPANS[place] or scratch.elapsed == 0:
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
