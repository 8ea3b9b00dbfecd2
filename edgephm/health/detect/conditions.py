"""The standing conditions: levels of gas, and the instrument's own trouble."""

import math

from edgephm.health.detect import codes
from edgephm.health.detect.backstop import heard_again, seen
from edgephm.health.detect.layout import inner
from edgephm.health.detect.rules import Thresholds
from edgephm.health.detect.state import N_CHANNELS, AlarmCondition, DetectorState, Scratch, Standing
from edgephm.reading import CO, N_GASES, N_KEY_GASES
from edgephm.records.event import ADVISORY, CRITICAL, NONE, WARNING
from edgephm.times import DAY, YEAR


@inner
def judge_levels(standing: Standing, state: DetectorState, limits: Thresholds, scratch: Scratch) -> None:
    """A level rises in severity when two readings agree, and falls after a day well below it. A sample stands alone."""
    episode, tuning, high = standing.episode, limits.tuning, limits.columns[state.column].high
    first_look = scratch.time - standing.watched_since < tuning.first_look and episode.state == codes.QUIET
    for index in range(N_GASES):
        channel, condition = state.channels[index], standing.levels[index]
        if channel.trouble or not (scratch.fresh[index] or channel.alone):
            continue
        level, surge = seen(channel, False), _co_surge(state, limits) if index == CO else NONE
        severity = max(grade_level(state, limits, index, level, first_look), surge)
        margin = 1.0 if channel.sampled else tuning.hysteresis
        holds = max(grade_level(state, limits, index, channel.latest / margin, first_look), surge)
        if channel.count == 1 and not channel.sampled:  # nothing to confirm it with, yet it cannot wait
            severity = min(severity, WARNING if scratch.time == standing.watched_since else NONE)
        # What the very first reading raised, the second may take back.
        at_once = channel.sampled or condition.called_at == standing.watched_since == channel.time - channel.gap
        watched = math.inf if at_once else min(channel.gap, DAY) if channel.cycle else 0.0  # it may only be repeated
        watched = watched if scratch.fresh[index] and not (state.drop.in_doubt or scratch.undated) else 0.0
        bit = codes.LEVEL if index < N_KEY_GASES else codes.PAPER
        if move(condition, severity, holds, watched, tuning.calm_to_clear, scratch.time):
            condition.told = channel.latest
            scratch.news |= bit
        elif index < N_KEY_GASES and episode.severity >= WARNING:  # `gassing` tells of it
            condition.told = max(condition.told, episode.told[index])
        elif condition.severity >= WARNING and heard_again(level, condition.told, high[index], True):
            condition.told, condition.called_at = channel.latest, scratch.time
            scratch.news |= bit
            scratch.calls |= bit


@inner
def grade_level(state: DetectorState, limits: Thresholds, index: int, level: float, first_look: bool) -> int:
    above = limits.columns[state.column].levels
    if level > above.critical[index]:
        return CRITICAL
    if level > above.warning[index] or (first_look and level > above.first_look[index]):
        return WARNING
    sampled = state.channels[index].sampled
    return ADVISORY if level > above.advisory[index] or (sampled and level > above.sample[index]) else NONE


@inner
def _co_surge(state: DetectorState, limits: Thresholds) -> int:
    """Grade a rise in CO, within a month, of more than IEEE Table 3 allows between samples."""
    channel, history, column = state.channels[CO], state.histories[CO], limits.columns[state.column]
    level = seen(channel, False)
    for index in range(history.count - 1, -1, -1):
        bucket = history.buckets[index]
        if channel.time - bucket.time > 30 * DAY:
            break
        start = max(bucket.level, state.drop.before[CO] if bucket.time - state.drop.time < YEAR else 0.0)
        if level - start >= max(column.co_change, limits.tuning.co_surge * start):
            return WARNING if level > column.high[CO] else ADVISORY
    return NONE


@inner
def move(
    condition: AlarmCondition, severity: int, holds: int, watched: float, calm_to_clear: float, time: float
) -> bool:
    """Raise a condition at once, or lower it to what still holds after enough calm. Return whether it has changed."""
    condition.calm_for = condition.calm_for + watched if holds < condition.severity else 0.0
    if severity > condition.severity:
        condition.severity, condition.called_at = severity, time
    elif condition.calm_for > calm_to_clear:
        condition.severity = holds
    else:
        return False
    condition.calm_for = 0.0
    return True


@inner
def judge_sensor(standing: Standing, state: DetectorState, limits: Thresholds, scratch: Scratch) -> None:
    """Trouble that a second reading shows is an advisory. A day without a key gas is a warning."""
    severity, troubles, tuning = NONE, 0, limits.tuning
    for index in range(N_CHANNELS):
        channel = state.channels[index]
        lasted = scratch.time - channel.troubled_since
        if channel.trouble and (lasted > 0 or channel.trouble == codes.FROZEN or scratch.lab):
            blind = index < N_KEY_GASES and lasted >= tuning.blind_warning and not scratch.lab
            severity, troubles = max(severity, WARNING if blind else ADVISORY), troubles | 1 << channel.trouble
            troubles |= 1 << 8 + index if blind else 0
    if state.drop.in_doubt:
        long = scratch.time - state.drop.time >= tuning.collapse_warning
        severity, troubles = max(severity, WARNING if long else ADVISORY), troubles | 1 << codes.COLLAPSED
    watched = math.inf if scratch.lab else scratch.watched
    if move(standing.sensor, severity, severity, watched, tuning.calm_to_trust, scratch.time):
        standing.troubles = troubles
        scratch.news |= codes.SENSOR
    elif troubles & ~standing.troubles and severity == standing.sensor.severity:
        standing.troubles |= troubles
        standing.sensor.called_at = scratch.time
        scratch.news |= codes.SENSOR
        scratch.calls |= codes.SENSOR if severity >= WARNING else 0
