"""Abrupt changes: those that cannot wait, and those that may be the monitor's own."""

from typing import Final

from edgephm.health.finding import WARNING
from edgephm.health.inner import inner
from edgephm.health.memory import JUMP, KEY, MAY_BE_STEP, SPANS, Memory, Rise, Scratch
from edgephm.health.thresholds import Thresholds
from edgephm.reading import C2H2, C2H4, H2
from edgephm.times import DAY, HOUR

_LARGE_SHARE: Final = 0.2  # of a gas's level
_LARGE_NOISES: Final = 8.0
_LARGE_DOUBLES_IN: Final = 30 * DAY  # of a gap, in which ordinary gassing goes unseen
_MOST_GAP_ALLOWANCE: Final = 2.0
_LARGE_ALONE: Final = 2.0  # large rises that one gas must make to be more than a step
_MOST_SERVICE_GAIN: Final = 2.0  # times a gas's level
_STEP_SCORE: Final = 0.5
_STILL_RISING: Final = 0.25  # of the first reading's rise, added by the second
_GIVEN_UP: Final = 3  # unusable readings in a row; its last value then stands
_ONE_STEP_IN: Final = 30 * DAY
_AT_ONCE: Final = SPANS.index(12 * HOUR)  # the gas of one flashover takes hours to reach a monitor
_BURST: Final = SPANS.index(2 * DAY)
_LULL_OF_ACETYLENE, _LULL = SPANS.index(8 * DAY), SPANS.index(16 * DAY)  # heat and its gases follow the week's load
_BURST_SHARE: Final = 0.5  # of a large rise
_LULL_SHARE: Final = 0.25  # of a burst, that the lull before it may have made


def large_rise(thresholds: Thresholds, gas: int, level: float, span: float) -> float:
    allowance = 0.0 if gas == C2H2 else min(span / _LARGE_DOUBLES_IN, _MOST_GAP_ALLOWANCE)
    return max(thresholds.large[gas] * (1 + allowance), _LARGE_SHARE * level)


_large_rise = inner(large_rise)


@inner
def _largeness(memory: Memory, thresholds: Thresholds, rise: Rise, gas: int) -> float:
    large = _large_rise(thresholds, gas, rise.start[gas], rise.span)
    return rise.new[gas] / max(large, _LARGE_NOISES * memory.channels[gas].noise) if rise.new[gas] > 0 else 0.0


@inner
def is_sudden(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> bool:
    """Whether the latest reading has a large rise in acetylene, or in several gases together."""
    large = 0
    for gas in range(KEY if scratch.leap.measured else 0):
        channel = memory.channels[gas]
        just_now = channel.latest - channel.previous > scratch.leap.new[gas] / 2
        if just_now and _largeness(memory, thresholds, scratch.leap, gas) >= 1:
            large += 2 if gas == C2H2 else 1
    return large >= 2


@inner
def is_sudden_acetylene(memory: Memory, thresholds: Thresholds, rise: Rise) -> bool:
    """Whether frequent readings have shown, bit by bit, what rarer ones would have shown as a sudden rise."""
    within_hours = JUMP < rise.place <= _AT_ONCE
    return within_hours and _largeness(memory, thresholds, rise, C2H2) >= 1


@inner
def is_fresh_burst(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> bool:
    """Whether a gas has risen much within two days, after a lull in which people were told nothing."""
    for gas in range(KEY):
        lull = scratch.rises[_LULL_OF_ACETYLENE if gas == C2H2 else _LULL]
        if not lull.measured or lull.since < memory.episode.announced_at:
            continue
        needed = _BURST_SHARE * _large_rise(thresholds, gas, lull.start[gas], 0.0)
        for index in range(_BURST + 1):
            rise = scratch.rises[index]
            burst = rise.measured and rise.score >= 1 and rise.mix[gas] > 0 and rise.new[gas] >= needed
            if burst and rise.start[gas] - lull.start[gas] < _LULL_SHARE * rise.new[gas]:
                return True
    return False


@inner
def can_confirm(memory: Memory, scratch: Scratch) -> bool:
    """Whether the latest reading has every gas of the sudden rise, apart from any that has been given up on."""
    for gas in range(KEY):
        if memory.episode.rise.mix[gas] > 0 and not scratch.usable[gas] and memory.channels[gas].unusable < _GIVEN_UP:
            return False
    return True


@inner
def leap_holds(memory: Memory, thresholds: Thresholds) -> bool:
    """Whether at least half of the sudden rise is still there in the next reading."""
    leap, claimed, held = memory.episode.rise, 0.0, 0.0
    for gas in range(KEY):
        if leap.mix[gas] > 0:
            claimed += leap.total[gas] / thresholds.least[gas]
            held += min(memory.channels[gas].latest - leap.start[gas], leap.total[gas]) / thresholds.least[gas]
    return held >= claimed / 2


@inner
def _is_beyond_service(memory: Memory, thresholds: Thresholds, jump: Rise, gas: int) -> bool:
    """Whether a jump is too much to blame on the monitor. The gases of hot metal get the least benefit of the doubt."""
    multiple = max(_MOST_SERVICE_GAIN * jump.start[gas], _LARGE_NOISES * memory.channels[gas].noise)
    if gas in (H2, C2H4) and jump.new[gas] > max(multiple, thresholds.large[gas]):  # even across a gap
        return True
    return _largeness(memory, thresholds, jump, gas) >= (1 if gas in (C2H4, C2H2) else _LARGE_ALONE)


@inner
def notice_step(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    """Forgive one modest jump that goes no further: it stays an advisory, but a second within a month does not."""
    step, jump = memory.step, scratch.rises[JUMP]
    for gas in range(KEY):
        if memory.channels[gas].level < step.start[gas] + step.height[gas] / 2:  # it has gone again
            step.height[gas] = max(min(step.height[gas], memory.channels[gas].level - step.start[gas]), 0.0)
    if not jump.measured or jump.score < _STEP_SCORE or memory.episode.severity >= WARNING:
        return
    first = further = earlier = 0.0
    for gas in range(KEY):
        channel, weight = memory.channels[gas], jump.mix[gas] / thresholds.least[gas] ** 2
        if weight > 0:
            if _is_beyond_service(memory, thresholds, jump, gas):
                jump.score = max(jump.score, 1.0)
                return
            first += weight * jump.total[gas]
            further += weight * (channel.latest - channel.previous)
            earlier += weight * step.height[gas]
    repeated = memory.time - step.time < _ONE_STEP_IN and earlier > first / 2
    if repeated or further >= _STILL_RISING * first:
        return
    step.time, jump.score, jump.doubt = memory.time, 0.0, MAY_BE_STEP
    for gas in range(KEY):
        channel, stepped = memory.channels[gas], jump.mix[gas] > 0
        step.start[gas] = jump.start[gas] if stepped else 0.0
        step.height[gas] = max(channel.latest, channel.previous) - step.start[gas] if stepped else 0.0
