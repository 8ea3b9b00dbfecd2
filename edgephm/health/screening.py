"""Which values of a reading can be believed, how noisy each gas is, and whether the monitor itself is in trouble."""

import math
from typing import Final

from edgephm.health.finding import ADVISORY, NONE, WARNING
from edgephm.health.history import count_until
from edgephm.health.inner import inner
from edgephm.health.layout import Array
from edgephm.health.memory import (
    FROZEN,
    INVALID,
    KEY,
    MISSING,
    SENSOR,
    SOUND,
    TRACKED,
    WATER_CHANNEL,
    ZERO,
    Channel,
    Memory,
    Scratch,
)
from edgephm.health.thresholds import Thresholds
from edgephm.reading import CO2, WATER
from edgephm.times import DAY

_FIRST_NOISE_SHARE: Final = 0.02  # of the first value, until readings say better
_NOISE_IN_LEAST_RISE: Final = 4.0
_FIRST_NOISE_WEIGHT: Final = 3
_NOISE_MEMORY: Final = 100  # readings
_OUTLIER: Final = 3.0  # standard deviations: anything larger counts as this much
_CURVATURE_VARIANCE: Final = 6.0  # of a - 2b + c, which a steady rise does not touch

_CANNOT_VANISH: Final = 4.0  # least rises, and twice as many standard deviations
_FALLEN: Final = 0.6

_UNUSABLE_ADVISORY, _UNUSABLE_WARNING = 3, 24  # readings in a row
_BLIND_WARNING: Final = DAY
_SOUND_TO_CLEAR: Final = 12  # readings in a row

_FROZEN_REPEATS: Final = 12  # times the usual number
_FIRST_USUAL_REPEATS: Final = 2.0
_REPEATS_FORGETTING: Final = 0.02
_LIVELY_CHANGES: Final = 20
_GASES_NEVER_ALL_STILL: Final = 3


@inner
def screen(
    memory: Memory, thresholds: Thresholds, scratch: Scratch, time: float, values: Array[float], invalid: int
) -> bool:
    """Take the believable values into their channels, and return whether any was a gas."""
    blank, falling, repeated = _is_blank(memory, thresholds, values), _is_falling(memory, values), True
    any_gas = False
    for index in range(TRACKED + 1):
        channel, quantity = memory.channels[index], WATER if index == WATER_CHANNEL else index
        value, trouble = values[quantity], SOUND
        if math.isnan(value):
            lost = channel.count > 0 and time - channel.seen_at > DAY
            trouble = INVALID if invalid >> quantity & 1 else MISSING if lost else SOUND
        elif blank or (value == 0 and index < TRACKED and not falling and _cannot_vanish(memory, thresholds, index)):
            trouble = ZERO
        scratch.usable[index] = trouble == SOUND and not math.isnan(value)
        if trouble != SOUND:
            channel.unusable += 1
            channel.trouble = trouble
        if index < TRACKED:
            scratch.middle[index] = scratch.curvature[index] = math.nan
        if scratch.usable[index]:
            _take(channel, thresholds, scratch, index, value)
            channel.seen_at = time
            any_gas = any_gas or index < TRACKED
            repeated = repeated and channel.repeats > 0
    if repeated:  # the same measurement, sent again
        for gas in range(TRACKED):
            scratch.curvature[gas] = math.nan
    return any_gas


@inner
def _is_blank(memory: Memory, thresholds: Thresholds, values: Array[float]) -> bool:
    """No oil is without CO2, and none loses every gas at once."""
    expected = not math.isnan(values[CO2])
    for gas in range(TRACKED):
        if values[gas] > 0:
            return False
        if values[gas] == 0 and memory.channels[gas].level > _CANNOT_VANISH * thresholds.least[gas]:
            expected = True
    return expected


@inner
def _is_falling(memory: Memory, values: Array[float]) -> bool:
    """Whether some gas that is still reported has dropped, as it does when the oil is degassed."""
    for gas in range(TRACKED):
        channel = memory.channels[gas]
        if 0 < values[gas] < _FALLEN * channel.level - _OUTLIER * channel.noise:
            return True
    return False


@inner
def _cannot_vanish(memory: Memory, thresholds: Thresholds, gas: int) -> bool:
    """Whether a gas has been plentiful since yesterday, so that a zero is a failed measurement."""
    channel, history = memory.channels[gas], memory.history
    plenty = _CANNOT_VANISH * max(thresholds.least[gas], 2 * channel.noise)
    yesterday = count_until(history, memory.time - DAY) - 1
    if yesterday < 0 or history.knots[yesterday].level[gas] <= plenty:
        return False
    return min(channel.level, channel.latest) > plenty


@inner
def _take(channel: Channel, thresholds: Thresholds, scratch: Scratch, index: int, reported: float) -> None:
    first = channel.count == 0
    value = max(reported, 0.0)
    earlier, previous = (value, value) if first else (channel.previous, channel.latest)
    channel.previous, channel.latest = previous, value
    channel.level = max(min(earlier, previous), min(max(earlier, previous), channel.latest))
    if reported < 0:
        channel.detection_limit = -reported
    elif 0 < reported < channel.detection_limit:
        channel.detection_limit = 0.0
    channel.unusable, channel.trouble = 0, SOUND
    channel.count += 1
    if first:
        channel.repeats, channel.usual_repeats = 0, _FIRST_USUAL_REPEATS
    else:
        _count_repeats(channel)
    if index == WATER_CHANNEL:
        return
    scratch.middle[index] = math.nan if first else channel.level
    if first:
        floor = max(thresholds.least[index], thresholds.accuracy[index]) / _NOISE_IN_LEAST_RISE
        channel.noise = floor + _FIRST_NOISE_SHARE * value
    elif channel.count > 2:
        scratch.curvature[index] = earlier - 2 * previous + value


@inner
def _count_repeats(channel: Channel) -> None:
    """`usual_repeats` jumps to a long run and forgets it slowly, as a coarse or quiet sensor has many."""
    if channel.latest == channel.previous:
        channel.repeats += 1
        return
    faded = channel.usual_repeats - _REPEATS_FORGETTING * (channel.usual_repeats - 1)
    channel.usual_repeats = max(faded, min(channel.repeats / 2, _FROZEN_REPEATS * channel.usual_repeats))
    channel.repeats = 0
    channel.changes += 1


@inner
def learn_noise(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    for gas in range(TRACKED):
        channel = memory.channels[gas]
        if not math.isnan(scratch.curvature[gas]):
            ceiling = _OUTLIER * channel.noise + thresholds.least[gas] / _NOISE_IN_LEAST_RISE
            variance = min(scratch.curvature[gas] ** 2 / _CURVATURE_VARIANCE, ceiling**2)
            weight = 1 / min(channel.count + _FIRST_NOISE_WEIGHT, _NOISE_MEMORY)
            channel.noise = math.sqrt(channel.noise**2 + weight * (variance - channel.noise**2))


@inner
def judge_sensor(memory: Memory, scratch: Scratch, time: float) -> None:
    severity = _mark_frozen(memory, scratch)
    for index in range(TRACKED + 1):
        channel = memory.channels[index]
        if channel.unusable >= _UNUSABLE_ADVISORY:
            long = channel.unusable >= _UNUSABLE_WARNING or (channel.count and time - channel.seen_at >= _BLIND_WARNING)
            severity = max(severity, WARNING if long and index < KEY else ADVISORY)
    memory.sensor_calm = memory.sensor_calm + 1 if severity < memory.sensor else 0
    if severity > memory.sensor or memory.sensor_calm >= _SOUND_TO_CLEAR:
        memory.sensor, memory.sensor_calm = severity, 0
        scratch.news |= SENSOR


@inner
def _mark_frozen(memory: Memory, scratch: Scratch) -> int:
    """Mark the gases that have stood still for far longer than they ever do, and return how serious that is."""
    reported = still = lively = 0
    for gas in range(TRACKED):
        channel = memory.channels[gas]
        if channel.latest > 0:
            reported += 1
            still += channel.repeats >= _FROZEN_REPEATS * channel.usual_repeats
            lively += channel.changes > 0
    # With no change ever seen, only days tell a dead monitor from one that sends each measurement many times.
    believable = lively > 0 or (memory.channels[CO2].latest > 0 and memory.watched_for > 2 * DAY)
    all_still = believable and still == reported
    severity = NONE
    for gas in range(TRACKED):
        channel = memory.channels[gas]
        alone = channel.changes >= _LIVELY_CHANGES and channel.repeats >= 2 * _FROZEN_REPEATS * channel.usual_repeats
        if channel.latest > 0 and channel.trouble in (SOUND, FROZEN) and (all_still or alone):
            channel.trouble = FROZEN
            sure = all_still and (reported >= _GASES_NEVER_ALL_STILL or alone)
            severity = max(severity, WARNING if sure else ADVISORY)
    return severity
