"""For the assessors' kernels: which values of one quantity to believe, and when a grade becomes an alarm."""

import math
from typing import Annotated, Final

from edgephm.health.detect import codes
from edgephm.health.detect.conditions import move
from edgephm.health.detect.layout import Array, Code, Flag, Float, Record, Time, inner
from edgephm.health.detect.state import NEVER, AlarmCondition
from edgephm.health.timeline import SAMPLE_SPACING, STALE_INTERVALS
from edgephm.records.event import ADVISORY, NONE, WARNING
from edgephm.times import DAY, HOUR, MINUTE

# What a reading has to tell: of the alarm, loudly, of the gauges, and that a day's totals are ready.
CHANGED, CALL, DOUBT, DAY_OVER = (1 << bit for bit in range(4))

CALM: Final = 30 * HOUR  # a load cycle, whose peak may come hours later than the day before
_HOLDS_AT_LEAST: Final = 20 * MINUTE  # for a restart, or a hiccup of the network
_HOLDS_AT_MOST: Final = 13 * HOUR  # values that are further apart miss the daily cycle
_GONE_AFTER: Final = 30 * DAY
_LIVELY: Final = 20  # changes, after which it is known how long a gauge stands still
_REPEATS_FOR: Final = 2 * HOUR  # at the most, between two measurements
_STILL_FOR: Final = 6 * HOUR  # at the least, before it counts as frozen
_NEAR_ZERO: Final = 3.0  # K, ppm or percent; from further off, exactly 0 is a code for "no value"
_MAX_TEMPERATURE_CHANGE: Final = 15.0  # K, and as much again for each four hours
_MAX_LOAD_CHANGE: Final = 0.3
_HARMLESS_LOAD: Final = 1.2

Pair = Annotated[Array[Float], 2]  # the limits for an advisory and for a warning


class Gauge(Record):
    heard_at: Time = NEVER  # its latest value, good or bad
    time: Time = NEVER  # of the latest that was believed
    value: Float = math.nan
    reported: Time = math.nan
    cycle: Float = math.inf  # the usual time between values
    changed_at: Time = NEVER
    changes: Code
    usually_still: Float  # for this long
    trouble: Code


@inner
def take_value(gauge: Gauge, time: float, reported: float, invalid: int, max_change: float, may_be_zero: bool) -> bool:
    """Return whether a reading has a value to believe. One that is far from the last waits for the next."""
    if (math.isnan(reported) and not invalid) or time < gauge.heard_at:
        return False
    gap, gauge.heard_at = time - gauge.heard_at, time
    if 0 < gap < math.inf:  # neither an outage nor a few quick values set it
        slower = gap > gauge.cycle or gauge.cycle == math.inf
        gauge.cycle = min(gap, 2 * gauge.cycle) if slower else 0.9 * gauge.cycle + 0.1 * gap
    if invalid:
        gauge.trouble = codes.INVALID
        return False
    is_confirmed = gauge.trouble == codes.SUDDEN and (reported > gauge.value) == (gauge.reported > gauge.value)
    if reported != gauge.reported:
        _note_change(gauge, time, reported, gap)
    if reported == 0 and not (may_be_zero or abs(gauge.value) <= _NEAR_ZERO):
        gauge.trouble = codes.ZERO
    elif gauge.changes == _LIVELY and time - gauge.changed_at > max(_STILL_FOR, 2.5 * gauge.usually_still):
        gauge.trouble = codes.FROZEN if reported or not may_be_zero else codes.SOUND
    elif abs(reported - gauge.value) > max_change and (is_repeating(gauge) or not is_confirmed):
        gauge.trouble = codes.SUDDEN
    else:
        gauge.trouble = codes.SOUND
    if not gauge.trouble:
        gauge.time, gauge.value = time, reported
    return gauge.trouble == codes.SOUND


@inner
def _note_change(gauge: Gauge, time: float, reported: float, gap: float) -> None:
    if gauge.changed_at > NEVER:
        still = time - gauge.changed_at
        if gauge.changes:
            still = min(still, 2 * max(gauge.usually_still, min(gap, gauge.cycle)))
        gauge.usually_still = max(still, 0.95 * gauge.usually_still)
        gauge.changes = min(gauge.changes + 1, _LIVELY)
    gauge.reported, gauge.changed_at = reported, time


@inner
def take_temperature(gauge: Gauge, time: float, reported: float, invalid: int) -> bool:
    max_change = _MAX_TEMPERATURE_CHANGE * (1 + (time - gauge.time) / (4 * HOUR))
    return take_value(gauge, time, reported, invalid, max_change, False)


@inner
def take_load(gauge: Gauge, time: float, reported: float, invalid: int) -> bool:
    """One wild value, taken for an hour's load, would use up years of life."""
    max_change = _MAX_LOAD_CHANGE if reported > max(gauge.value, _HARMLESS_LOAD) else math.inf
    return take_value(gauge, time, reported, invalid, max_change, True)


@inner
def is_repeating(gauge: Gauge) -> bool:
    """Whether the latest value may be the measurement before it, sent again."""
    still = gauge.heard_at - gauge.changed_at
    return gauge.changes == _LIVELY and 0 < still < min(1.5 * gauge.usually_still, _REPEATS_FOR)


@inner
def is_current(gauge: Gauge, time: float) -> bool:
    holds_for = min(max(STALE_INTERVALS * gauge.cycle, _HOLDS_AT_LEAST), _HOLDS_AT_MOST)
    return time - gauge.time <= holds_for and (gauge.trouble == codes.SOUND or gauge.trouble >= codes.SUDDEN)


@inner
def is_gone(gauge: Gauge, time: float) -> bool:
    """Whether there is no such instrument, or none to wait for any longer."""
    return time - gauge.time > _GONE_AFTER


@inner
def is_in_doubt(gauge: Gauge) -> bool:
    """Whether one that used to work has long given nothing to believe."""
    patience = max(2 * DAY, 8 * gauge.usually_still) if gauge.trouble == codes.FROZEN else DAY
    return gauge.time > NEVER and gauge.heard_at - gauge.time > patience


class LastJudged(Record):
    """The reading that was last judged for a condition."""

    time: Time = NEVER
    gap: Float  # since the one before
    grade: Code
    held: Code  # the highest grade that has held in the last day of a calm
    was_first: Flag


@inner
def grade_above(value: float, limits: Pair) -> int:
    return WARNING if value > limits[1] else ADVISORY if value > limits[0] else NONE


@inner
def stands_alone(watch: LastJudged, time: float, lab: bool) -> bool:
    return lab or SAMPLE_SPACING <= min(time - watch.time, watch.gap) < math.inf


@inner
def judge(
    condition: AlarmCondition, watch: LastJudged, time: float, grade: int, holds: int, alone: bool, may_clear: bool
) -> int:
    """Raise a condition when two readings agree, and after a calm load cycle lower it to what that day's peak held.

    A sample stands alone. The very first reading can raise a warning, which the second may take back.
    """
    gap, first = time - watch.time, watch.time == NEVER
    severity = grade if alone else min(grade, WARNING if first else watch.grade)
    at_once = alone or (watch.was_first and condition.called_at == watch.time)
    watched = math.inf if at_once else 0.0 if first else min(gap, DAY)
    watch.time, watch.gap, watch.grade, watch.was_first = time, 0.0 if first else gap, grade, first
    watch.held = grade if alone else max(holds, watch.held) if condition.calm_for > CALM - DAY else holds
    return settle(condition, time, severity, watch.held, watched if may_clear else 0.0, CALM)


@inner
def settle(condition: AlarmCondition, time: float, severity: int, holds: int, watched: float, calm: float) -> int:
    rises = severity > condition.severity
    if not move(condition, severity, holds, watched, calm, time):
        return 0
    return CHANGED | CALL if rises and severity >= WARNING else CHANGED
