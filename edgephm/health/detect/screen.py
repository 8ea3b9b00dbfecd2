"""Which values of a reading are new measurements of the oil, and what is wrong with those that are not."""

import math
from typing import Final

from edgephm.health.detect import codes
from edgephm.health.detect.history import believed, level_at, remember
from edgephm.health.detect.layout import Array, inner
from edgephm.health.detect.rules import Thresholds
from edgephm.health.detect.state import N_CHANNELS, WATER_CHANNEL, Channel, DetectorState, GasHistory, Scratch
from edgephm.health.timeline import SAMPLE_SPACING
from edgephm.reading import C2H2, CO, CO2, H2, N_GASES, N_KEY_GASES, WATER
from edgephm.times import DAY

_AIR_H2_OR_CO: Final = 2.0  # ppm, at the most
_AIR_CO2: Final = (250.0, 1000.0)
_TRACE: Final = 0.2  # ppm; every gas is below this in a reading that is in percent
_LEAST_CO2: Final = 10.0  # even the best degassing leaves more
_CURVATURE_VARIANCE: Final = 6.0  # of a - 2b + c in noises squared, which a steady rise does not touch


@inner
def screen(
    state: DetectorState, limits: Thresholds, scratch: Scratch, values: Array[float], invalid: int, lab: bool
) -> bool:
    """Take the believable values into their channels, and return whether there is anything new to judge."""
    time, blindness = scratch.time, _blindness(state, limits, values)
    anything = analysed = False  # hydrogen often has a quicker sensor of its own, so it cannot vouch for the rest
    for gas in range(H2 + 1, N_GASES):
        analysed |= not math.isnan(values[gas]) and max(values[gas], 0.0) != state.channels[gas].reported
    for index in range(N_CHANNELS):
        channel, quantity = state.channels[index], WATER if index == WATER_CHANNEL else index
        value, trouble, was_alone = values[quantity], blindness, channel.alone
        scratch.fresh[index] = False
        if math.isnan(value):
            trouble = codes.INVALID if invalid >> quantity & 1 else codes.SOUND
        elif not (trouble or lab) and index < N_GASES and _has_vanished(state, limits, values, index):
            trouble = codes.ZERO
        if time < channel.heard_at:  # each quantity keeps its own time
            continue
        apart = lab or time - channel.heard_at >= SAMPLE_SPACING
        if trouble or not math.isnan(value):
            channel.heard_at = time
        if trouble:
            _trouble(channel, trouble, time)
        elif math.isnan(value):
            channel.alone |= _has_stood(channel, limits, time)
        else:
            anew = analysed or (apart and time > channel.time)
            scratch.fresh[index] = _take(state, limits, index, time, value, anew, lab)
        anything |= scratch.fresh[index] or channel.alone != was_alone
    return anything


@inner
def _blindness(state: DetectorState, limits: Thresholds, values: Array[float]) -> int:
    """Say why a whole reading cannot be of this oil. None that shows more fault gas is ever set aside."""
    blank, expected, zeros, traces = True, not math.isnan(values[CO2]), 0, 0 < abs(values[CO2]) <= _LEAST_CO2
    for gas in range(N_GASES):
        level, plenty = state.channels[gas].middle, limits.tuning.plentiful * limits.min_rise[gas]
        if gas < N_KEY_GASES and values[gas] > (level if level > 0 else 0.0) + plenty:
            return codes.SOUND
        blank &= not values[gas] >= _TRACE
        if 0 <= values[gas] < _TRACE:
            expected, zeros = expected or level > plenty, zeros + 1
    if blank and (expected or zeros >= N_KEY_GASES):
        return codes.IMPOSSIBLE if values[H2] > 0 else codes.ZERO
    if traces:
        return codes.IMPOSSIBLE
    is_air = values[H2] < _AIR_H2_OR_CO and values[CO] < _AIR_H2_OR_CO and _AIR_CO2[0] < values[CO2] < _AIR_CO2[1]
    return codes.AIR if is_air else codes.SOUND


@inner
def _has_vanished(state: DetectorState, limits: Thresholds, values: Array[float], gas: int) -> bool:
    """Whether a gas that was plentiful is gone, though no other has dropped as in degassing."""
    channel = state.channels[gas]
    if not 0 <= values[gas] < limits.min_rise[gas] * (2 if channel.trouble == codes.ZERO else 0.5):
        return False
    yesterday, real = channel.time - DAY, False  # it has lasted a day, or came with others that are still there
    for each in range(N_GASES):
        history = state.histories[each]
        was = level_at(history, yesterday) if history.buckets[0].time <= yesterday else math.nan
        real |= _is_plenty(state, limits, each, was if each == gas else values[each] - was)
    if not (real and _is_plenty(state, limits, gas, min(channel.latest, channel.middle))):
        return False
    alone = values[gas] == 0  # a trace may be what degassing left, unless another gas shows that there was none
    for other in range(N_GASES):
        level = max(state.channels[other].middle, level_at(state.histories[other], yesterday))
        if other != gas and values[other] > 0 and _is_plenty(state, limits, other, level):
            if values[other] < limits.tuning.dropped_to * level:
                return False
            alone = True
    return alone


@inner
def _is_plenty(state: DetectorState, limits: Thresholds, gas: int, level: float) -> bool:
    return level > limits.tuning.plentiful * max(limits.min_rise[gas], 2 * state.channels[gas].noise)


@inner
def _trouble(channel: Channel, trouble: int, time: float) -> None:
    if not channel.trouble:
        channel.troubled_since = time
    channel.trouble = trouble


@inner
def _has_stood(channel: Channel, limits: Thresholds, time: float) -> bool:
    """Whether a new measurement is overdue, so that the latest value is all that there is to go by."""
    return time - channel.time > limits.tuning.repeat_stands * channel.cycle > 0


@inner
def _take(
    state: DetectorState, limits: Thresholds, index: int, time: float, reported: float, analysed: bool, lab: bool
) -> bool:
    """Return whether the value is a new measurement. One that is only repeated confirms nothing."""
    channel, value = state.channels[index], max(reported, 0.0)
    gap, changed = time - channel.time, value != channel.reported
    sampled = lab or (channel.count > 0 and min(gap, channel.gap) >= SAMPLE_SPACING)
    if changed or channel.trouble != codes.FROZEN:
        channel.trouble = codes.SOUND
    if not (changed or analysed or (gap > 0 and channel.cycle == 0)):
        if _has_stood(channel, limits, time):
            _keep(state, index, channel.middle)
            channel.time, channel.alone = time, True
        return False
    if reported < 0:
        channel.detection_limit = -reported
    elif 0 < reported < channel.detection_limit:
        channel.detection_limit = 0.0
    if channel.count == 0:
        channel.latest = channel.previous = value
    earlier, previous = channel.previous, channel.latest
    middle = previous if sampled else max(min(earlier, previous), min(max(earlier, previous), value))
    if index < N_GASES and not sampled:
        _note_falls(channel, state.histories[index], limits, index, middle, reported)
    channel.middle = middle
    if channel.count > 0:
        _keep(state, index, channel.middle)
    if changed or analysed:
        _learn_timing(channel, time, gap, changed)
    channel.previous, channel.latest, channel.reported = previous, value, value
    channel.time, channel.gap, channel.count = time, gap, channel.count + 1
    channel.sampled = channel.alone = sampled
    if index < N_GASES:
        _learn_noise(channel, limits, index, earlier)
    return True


@inner
def _note_falls(
    channel: Channel, history: GasHistory, limits: Thresholds, gas: int, middle: float, value: float
) -> None:
    """No fault makes a gas fall, so a fall tells of the instrument."""
    if middle < limits.tuning.dropped_to * channel.middle and channel.gap < limits.tuning.drop_takes:
        lasting = min(channel.middle, level_at(history, channel.time - limits.tuning.level_lasts))
        if middle < limits.tuning.dropped_to * lasting:
            channel.dipped_at, channel.dipped_from = channel.time, lasting
    if value == 0 < channel.latest <= 2 * limits.min_rise[gas]:
        channel.zero_below = min(channel.latest, channel.zero_below or math.inf)
    elif 0 < value < channel.zero_below:
        channel.zero_below = value


@inner
def _keep(state: DetectorState, index: int, level: float) -> None:
    if index < N_GASES:
        remember(state.histories[index], state.channels[index].time, level)


@inner
def _learn_timing(channel: Channel, time: float, gap: float, changed: bool) -> None:
    """A monitor can speed up at once, but an outage must not set its cycle. A coarse gas often stands still."""
    if channel.count > 1 and channel.measured_at > 0:
        channel.cycle = min(time - channel.measured_at, 2 * max(channel.cycle, min(gap, channel.gap)))
    if channel.count > 0:
        channel.measured_at = time
    if changed and channel.count > 0:
        still = min(time - channel.changed_at, 4 * max(channel.usually_still, min(gap, channel.gap)))
        channel.usually_still = max(still, channel.usually_still * 0.98)
        channel.changes += 1
    if changed:
        channel.changed_at = time


@inner
def _learn_noise(channel: Channel, limits: Thresholds, gas: int, earlier: float) -> None:
    """Noise shows in the curvature of three values. A rise that is far beyond it teaches nothing."""
    tuning, floor = limits.tuning, limits.min_rise[gas] / 4
    ceiling = tuning.outlier * channel.noise + floor
    if channel.count == 1 or channel.sampled:
        channel.noise = max(floor, limits.accuracy[gas] / 4) + tuning.first_noise * channel.latest
    elif channel.count > 2 and channel.latest - earlier < 2 * ceiling:
        variance = min((earlier - 2 * channel.previous + channel.latest) ** 2 / _CURVATURE_VARIANCE, ceiling**2)
        weight = 1 / min(channel.count + 3, tuning.noise_memory)
        noise = math.sqrt(channel.noise**2 + weight * (variance - channel.noise**2))
        channel.noise = min(
            noise, max(2 * limits.min_rise[gas], limits.accuracy[gas]) + tuning.most_noise * channel.middle
        )


@inner
def notice_frozen(state: DetectorState, limits: Thresholds, time: float) -> None:
    """Flag the gases that have stood still, repeated or not resent, for far longer than they ever do."""
    tuning = limits.tuning
    reported, liveliest, last_change = 0, math.inf, -math.inf
    for gas in range(N_GASES):
        channel = state.channels[gas]
        if channel.latest > 0 and not channel.sampled:
            reported, last_change = reported + 1, max(last_change, channel.changed_at)
            liveliest = min(liveliest, channel.usually_still if channel.changes or gas == CO2 else math.inf)
    all_still = reported > 2 and time - last_change > max(tuning.frozen_after, tuning.all_frozen_stills * liveliest)
    for gas in range(N_GASES):
        channel = state.channels[gas]
        longest_still = max(tuning.frozen_after, tuning.frozen_stills * channel.usually_still)
        alone = channel.changes >= tuning.lively and time - channel.changed_at > longest_still
        if channel.latest > 0 and not (channel.trouble or channel.sampled) and (all_still or alone):
            _trouble(channel, codes.FROZEN, time)


@inner
def is_witness(state: DetectorState, limits: Thresholds, gas: int, level: float) -> bool:
    """Whether a gas at this level can speak for all. CO and CO2 do, where they are measured: faults make little."""
    has_oxides = state.channels[CO].latest > 0 or state.channels[CO2].latest > 0
    return (gas > C2H2) == has_oxides and _is_plenty(state, limits, gas, level)


@inner
def notice_drop(state: DetectorState, limits: Thresholds, time: float) -> None:
    """Notice that the oil has lost much of its gas. If nearly all, doubt the monitor until some comes back."""
    drop, tuning = state.drop, limits.tuning
    if drop.in_doubt:
        drop.in_doubt = not _is_coming_back(state, limits)
        return
    took = tuning.drop_takes
    if not _has_dropped(state, limits, took):
        took = tuning.fade_takes
        if not _has_dropped(state, limits, took):
            return
    if time - drop.time > 2 * took:
        goes_on = time - drop.time < 2 * tuning.fade_takes
        drop.time, drop.declared, drop.deep = time, False, False
        for gas in range(N_GASES):
            before = level_at(state.histories[gas], state.channels[gas].time - took)
            drop.before[gas] = max(before, drop.before[gas]) if goes_on else before
    if not (drop.deep or drop.declared or state.sampled) and _has_collapsed(state, limits):
        drop.deep = drop.in_doubt = True
        for gas in range(N_GASES):
            drop.lowest[gas] = believed(state.channels[gas])


@inner
def _has_dropped(state: DetectorState, limits: Thresholds, within: float) -> bool:
    dropped = False
    for gas in range(N_GASES - 1, -1, -1):  # CO2 usually settles it
        channel = state.channels[gas]
        before = level_at(state.histories[gas], channel.time - within)
        if is_witness(state, limits, gas, before):
            if believed(channel) >= limits.tuning.dropped_to * before:
                return False
            dropped |= gas != H2 or within <= limits.tuning.drop_takes  # hydrogen does fade by itself
    return dropped


@inner
def _has_collapsed(state: DetectorState, limits: Thresholds) -> bool:
    before = state.drop.before
    for gas in range(N_GASES):
        level = believed(state.channels[gas])
        as_in_air = gas == CO2 and level < _AIR_CO2[1] and is_witness(state, limits, CO, before[CO])
        remains = level >= limits.tuning.collapsed_to * before[gas] and not as_in_air
        if remains and is_witness(state, limits, gas, before[gas]):
            return False
    return True


@inner
def _is_coming_back(state: DetectorState, limits: Thresholds) -> bool:
    """Whether all the witnesses are, or there is a new hydrocarbon, which no air has."""
    drop, all_rising, any_new = state.drop, True, False
    for gas in range(N_GASES):
        level = believed(state.channels[gas])
        drop.lowest[gas] = min(drop.lowest[gas], level)
        any_new |= H2 < gas < N_KEY_GASES and _is_plenty(state, limits, gas, level - drop.lowest[gas])
        if is_witness(state, limits, gas, drop.before[gas]):
            all_rising &= level > limits.tuning.came_back * drop.lowest[gas] + 2 * state.channels[gas].noise
    return all_rising or any_new
