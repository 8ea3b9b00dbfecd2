"""Standing levels: of the fault gases, of CO and CO2, and of water."""

from typing import Final

from edgephm.health.finding import ADVISORY, CRITICAL, NONE, WARNING
from edgephm.health.inner import inner
from edgephm.health.memory import (
    KEY,
    LEVEL,
    MOISTURE,
    MONTH,
    PAPER,
    SOUND,
    WATER_CHANNEL,
    Memory,
    Scratch,
)
from edgephm.health.thresholds import Thresholds
from edgephm.reading import C2H2, CO
from edgephm.times import DAY

FAR_ABOVE: Final = 2.0  # times the high limit
STEADY_AFTER: Final = 7 * DAY
_HYSTERESIS: Final = 0.85
_CALM_READINGS: Final = 24
_CO_SURGE_SHARE: Final = 0.3


def grade_level(thresholds: Thresholds, column: int, index: int, level: float, trend_known: bool) -> int:
    """Return the severity of one channel's level."""
    if index == WATER_CHANNEL:
        return WARNING if level > thresholds.water_warning else ADVISORY if level > thresholds.water_advisory else NONE
    high = thresholds.columns[column].high[index]
    if index < KEY and level > thresholds.extreme[index]:
        return CRITICAL
    if not level > high:
        return NONE
    if index == C2H2:
        return ADVISORY if thresholds.shared_oil else WARNING
    return WARNING if level > FAR_ABOVE * high and (index >= KEY or not trend_known) else ADVISORY


_grade_level = inner(grade_level)


@inner
def judge_levels(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    """A level rises in severity when two readings agree, and falls after many that are well below it."""
    trend_known = memory.watched_for >= STEADY_AFTER or memory.episode.severity > NONE
    for index in range(WATER_CHANNEL + 1):
        channel = memory.channels[index]
        if not scratch.usable[index] or (channel.trouble != SOUND and channel.standing):
            continue
        confirmed, latest = min(channel.latest, channel.previous), channel.latest
        surge = _co_surge(memory, thresholds, scratch) if index == CO else NONE
        grade = max(_grade_level(thresholds, scratch.column, index, confirmed, trend_known), surge)
        holds = max(_grade_level(thresholds, scratch.column, index, latest / _HYSTERESIS, trend_known), surge)
        channel.calm = channel.calm + 1 if holds < channel.standing else 0
        if channel.count == 1:  # nothing to confirm it with, yet it cannot wait
            severity = max(min(grade, WARNING), min(holds, channel.standing))
        elif channel.calm >= (1 if channel.count == 2 else _CALM_READINGS):
            severity = holds
        else:
            severity = max(grade, channel.standing)
        if severity != channel.standing:
            channel.standing, channel.calm = severity, 0
            scratch.news |= LEVEL if index < KEY else MOISTURE if index == WATER_CHANNEL else PAPER


@inner
def _co_surge(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> int:
    """Grade a rise in CO, within a month, of more than IEEE Table 3 allows between samples."""
    limits = thresholds.columns[scratch.column]
    for index in range(MONTH + 1):
        rise = scratch.rises[index]
        if rise.measured and rise.new[CO] >= max(limits.creep[CO], _CO_SURGE_SHARE * rise.start[CO]):
            return WARNING if memory.channels[CO].level > limits.high[CO] else ADVISORY
    return NONE
