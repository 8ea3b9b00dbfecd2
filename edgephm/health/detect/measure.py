"""How much each gas has risen over each span, and how much of that noise and drift could be."""

import math
from typing import Final

from edgephm.health.detect.history import believed, vouched_for
from edgephm.health.detect.layout import Array, inner
from edgephm.health.detect.rules import Thresholds
from edgephm.health.detect.state import (
    N_DRIFTS,
    N_SPANS,
    ONE_READING,
    SPANS,
    TWO_READINGS,
    Channel,
    DetectorState,
    GasHistory,
    Scratch,
    Totals,
)
from edgephm.reading import N_GASES, N_KEY_GASES
from edgephm.times import DAY

# A span compares the mean of its latest part with the mean around its start. These are ages, as shares of it.
_NOW, _START_NEWEST, START_OLDEST = 0.2, 0.8, 1.4
_LONGEST_NOW: Final = 7 * DAY
_ROOT_5: Final = math.sqrt(N_KEY_GASES)
_BASE: Final = 3  # readings, with which the latest one or two are compared
_ABOVE_ZERO: Final = 1.5  # times the least value that is not written as 0, for a gas to have risen at all
_CORRELATED: Final = SPANS.index(2 * DAY)  # drift up to this span is noise; beyond, it may be a slow fault


@inner
def measure(state: DetectorState, limits: Thresholds, scratch: Scratch) -> None:
    notable = False
    for gas in range(N_GASES):
        for index in range(N_SPANS):
            span = scratch.spans[index]
            span.rises[gas].measured, span.notable = False, span.notable and gas > 0
            notable |= span.notable
        if state.histories[gas].count and (gas < N_KEY_GASES or notable):  # CO and CO2 only explain the others
            _add_up(state.histories[gas], scratch.totals)
            _measure_gas(state.channels[gas], state.histories[gas], limits, scratch, gas)


@inner
def _add_up(history: GasHistory, totals: Array[Totals]) -> None:
    """Make `totals[n]` the sums over the first n buckets."""
    for index in range(history.count):
        bucket, before, after = history.buckets[index], totals[index], totals[index + 1]
        after.weight = before.weight + bucket.weight
        after.moment = before.moment + bucket.weight * (bucket.time - history.buckets[0].time)
        after.level = before.level + float(bucket.weight) * bucket.level


@inner
def _measure_gas(channel: Channel, history: GasHistory, limits: Thresholds, scratch: Scratch, gas: int) -> None:
    buckets, totals, count = history.buckets, scratch.totals, history.count
    base, vouched = 1 if channel.sampled else _BASE, vouched_for(channel)
    _compare(channel, history, limits, scratch, gas, ONE_READING, max(count - base, 0), count, vouched, 1.0, 0.0)
    if count < 2:
        return
    first, end = max(count - 1 - base, 0), count - 1
    start = (totals[end].level - totals[first].level) / (totals[end].weight - totals[first].weight)
    # The first of two readings vouches for as much again, had the rise gone on at the same pace.
    now = vouched if channel.sampled else min(channel.latest, max(2 * channel.previous - start, channel.previous))
    _compare(channel, history, limits, scratch, gas, TWO_READINGS, first, end, now, 1.0, 0.0)

    newest = channel.time if channel.sampled else buckets[count - 1].time
    first = end = recent = count
    for index in range(TWO_READINGS + 1, N_SPANS):
        span = min(SPANS[index], newest - buckets[0].time)
        while end > 1 and buckets[end - 1].time > newest - _START_NEWEST * span:
            end -= 1
        while first > 0 and (first >= end or buckets[first - 1].time > newest - START_OLDEST * span):
            first -= 1
        while recent > end and (recent == count or buckets[recent - 1].time > newest - min(_NOW * span, _LONGEST_NOW)):
            recent -= 1
        now, weight, lag = vouched, 1.0, 0.0
        if recent < count and not channel.sampled:
            weight = totals[count].weight - totals[recent].weight
            lag = channel.time - buckets[0].time - (totals[count].moment - totals[recent].moment) / weight
            # A mean may hold an excursion that is over, or gas that has just been removed.
            present = min(believed(channel), channel.latest / limits.tuning.dropped_to) + 2 * channel.noise
            now = min((totals[count].level - totals[recent].level) / weight, present)
        if newest - buckets[end - 1].time <= 2 * span and (channel.sampled or count > _BASE):
            _compare(channel, history, limits, scratch, gas, index, first, end, now, weight, lag)
        if span < SPANS[index]:  # that was all there is
            return


@inner
def _compare(
    channel: Channel,
    history: GasHistory,
    limits: Thresholds,
    scratch: Scratch,
    gas: int,
    index: int,
    first: int,
    end: int,
    now: float,
    readings: float,
    lag: float,
) -> None:
    """Fill in a rise from some buckets to `now`, which is the mean of so many readings, so long ago."""
    totals, span, tuning = scratch.totals, scratch.spans[index], limits.tuning
    rise, weight = span.rises[gas], totals[end].weight - totals[first].weight
    rise.measured, rise.earliest = True, history.buckets[first].time
    rise.since = history.buckets[0].time + (totals[end].moment - totals[first].moment) / weight
    rise.elapsed = channel.time - lag - (rise.earliest if index <= TWO_READINGS else rise.since)
    rise.start = (totals[end].level - totals[first].level) / weight
    floor = max(rise.start, channel.detection_limit)
    rise.confirmed, rise.latest = now - floor, channel.latest - floor
    rise.error = rise.latest_error = 0.0
    if gas >= N_KEY_GASES or max(rise.confirmed, rise.latest) <= 0:
        return
    if not channel.sampled:
        noise = tuning.noises * limits.caution * channel.noise * (1 + tuning.noise_unsure_for / channel.count)
        drift = _drift(channel, history, limits, index if index < N_DRIFTS else _CORRELATED)
        most = tuning.most_drift_rises * limits.min_rise[gas] + tuning.most_drift * rise.start
        drift = max(min(drift, most), _ABOVE_ZERO * channel.zero_below - rise.start)
        rise.error = max(noise * math.sqrt(1 / readings + 1 / weight), drift)
        rise.latest_error = max(noise * math.sqrt(1 + 1 / weight), drift)
    # Five gases add up as squares, so one of them must have come this near to any rule.
    near = limits.min_rise[gas] if channel.alone else max(rise.error, limits.min_rise[gas])
    span.notable |= rise.confirmed > near / _ROOT_5 or rise.latest > max(near, rise.latest_error) / _ROOT_5


@inner
def _drift(channel: Channel, history: GasHistory, limits: Thresholds, index: int) -> float:
    tuning = limits.tuning
    unlearned = max(1 - history.watched_for / (tuning.drift_learned_in + SPANS[index]), 0.0)
    assumed = 0.0 if index <= TWO_READINGS else unlearned * (tuning.first_drift * channel.noise) ** 2
    return tuning.drifts * limits.caution * math.sqrt(history.drift[index] + assumed)


@inner
def learn_drift(state: DetectorState, limits: Thresholds, scratch: Scratch) -> None:
    """Learn how far gases move when nothing is wrong, from their falls alone: so no fault can ever teach it."""
    for gas in range(N_KEY_GASES):
        channel, history = state.channels[gas], state.histories[gas]
        if not scratch.fresh[gas] or channel.sampled or channel.count == 1:
            continue
        for index in range(TWO_READINGS, N_DRIFTS):
            rise, scale = scratch.spans[index].rises[gas], max(SPANS[index], DAY / 2)
            if not rise.measured or rise.confirmed > 0 or rise.earliest - SPANS[index] < state.drop.time:
                continue
            usual = limits.min_rise[gas] + limits.tuning.usual_fall * rise.start
            fall = max(-rise.confirmed - max(channel.detection_limit - rise.start, 0.0), 0.0)
            if fall > 0.6 * usual:
                usual = max(usual, _drift(channel, history, limits, index))
            if fall < usual or history.watched_for < limits.tuning.drift_learned_in:  # or else it is a step or a dip
                weight = min(channel.gap, scale) / min(history.watched_for / 2 + scale, limits.tuning.drift_memory)
                history.drift[index] += weight * (min(fall, 0.6 * usual) ** 2 - history.drift[index])
        history.watched_for += min(channel.gap, DAY)
