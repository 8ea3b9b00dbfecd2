"""The one kernel that takes readings in."""

import math

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.limits import limit_column
from edgephm.health.detect import codes
from edgephm.health.detect.codes import CLEARS_NOTHING, DOUBTFUL, FIRST_VALUE, INVALID_BITS, TIME
from edgephm.health.detect.conditions import judge_levels, judge_sensor
from edgephm.health.detect.episode import follow, learn_pace
from edgephm.health.detect.explain import explain
from edgephm.health.detect.grade import grade
from edgephm.health.detect.layout import Array, inlined, inner
from edgephm.health.detect.measure import learn_drift, measure
from edgephm.health.detect.rules import Thresholds
from edgephm.health.detect.screen import notice_drop, notice_frozen, screen
from edgephm.health.detect.state import N_CHANNELS, WATER_CHANNEL, DetectorState, Scratch, Standing
from edgephm.health.timeline import SAMPLE_SPACING
from edgephm.jit import kernel
from edgephm.reading import N2, N_KEY_GASES, O2, WATER
from edgephm.times import DAY

_limit_column = inner(limit_column)


@kernel()
def advance(
    standings: Array[Standing],
    states: Array[DetectorState],
    thresholds: Array[Thresholds],
    scratches: Array[Scratch],
    rows: NDArray[np.float64],
    start: int,
) -> tuple[int, int]:
    """Take rows in until one has news of an alarm, and return the index of the next, and that news."""
    standing, state, limits, scratch = standings[0], states[0], thresholds[0], scratches[0]
    scratch.quantities = 0
    for index in range(start, len(rows)):
        scratch.news = scratch.calls = 0
        if _take_in(standing, state, limits, scratch, rows[index]):
            _judge(standing, state, limits, scratch)
        judge_sensor(standing, state, limits, scratch)
        if scratch.news:
            return index + 1, scratch.news
    return len(rows), 0


@inlined
def _take_in(
    standing: Standing, state: DetectorState, limits: Thresholds, scratch: Scratch, row: NDArray[np.float64]
) -> bool:
    time, values = row[TIME], row[FIRST_VALUE:]
    scratch.time = state.heard_at = time
    scratch.undated = scratch.lab and row[DOUBTFUL] > 0
    if row[DOUBTFUL]:
        state.doubted_at = time
    if values[N2] > 0 and not math.isnan(values[O2]):
        state.o2, state.n2 = values[O2], values[N2]
    state.column = _limit_column(state.o2, state.n2, time, limits.sealed, limits.built)
    anything = screen(state, limits, scratch, values, int(row[INVALID_BITS]), scratch.lab)
    _note_measurement(standing, state, scratch)
    notice_frozen(state, limits, time)
    notice_drop(state, limits, time)
    _pass_on(state, scratch, row)
    return anything


@inner
def _pass_on(state: DetectorState, scratch: Scratch, row: NDArray[np.float64]) -> None:
    """Leave a row fit for the assessors, without the values that are not of this oil."""
    for index in range(N_CHANNELS):
        if state.channels[index].trouble:
            row[FIRST_VALUE + (WATER if index == WATER_CHANNEL else index)] = math.nan
    row[CLEARS_NOTHING] = scratch.undated or (state.drop.in_doubt and state.time == scratch.time)
    scratch.quantities |= int(row[INVALID_BITS])
    for quantity in range(len(row) - FIRST_VALUE):
        scratch.quantities |= int(not math.isnan(row[FIRST_VALUE + quantity])) << quantity


@inner
def _note_measurement(standing: Standing, state: DetectorState, scratch: Scratch) -> None:
    measured = scratch.any_alone = False
    for gas in range(N_KEY_GASES):
        channel = state.channels[gas]
        scratch.any_alone |= channel.alone
        if scratch.fresh[gas]:
            measured, state.sampled = True, channel.sampled
            if math.isnan(standing.episode.told[gas]):
                standing.episode.told[gas] = standing.confirmed.told[gas] = channel.latest
    scratch.watched = 0.0
    if measured:
        gap = max(scratch.time - state.time, 0.0) if state.time > -math.inf else 0.0
        scratch.watched = gap if state.sampled else min(gap, SAMPLE_SPACING / 2)
        if standing.episode.state != codes.QUIET and gap > scratch.time % DAY:
            scratch.news |= codes.NEW_DAY
        state.time = max(state.time, scratch.time)
        standing.watched_since = min(standing.watched_since, scratch.time)
        standing.started_at = min(standing.started_at, scratch.time)


@inlined
def _judge(standing: Standing, state: DetectorState, limits: Thresholds, scratch: Scratch) -> None:
    scratch.announced = standing.episode
    if standing.episode.state == codes.UNCONFIRMED:
        standing.episode = standing.confirmed
    episode = standing.episode
    scratch.confirmed_severity = episode.severity
    measure(state, limits, scratch)
    explain(standing, state, limits, scratch)
    grade(state, limits, scratch, episode, False)
    if episode.state != codes.QUIET:
        learn_pace(episode, state, scratch)
        grade(state, limits, scratch, episode, True)
    else:
        scratch.beyond_known.confirmed.severity = scratch.beyond_known.latest.severity = 0
    follow(standing, state, limits, scratch)
    learn_drift(state, limits, scratch)
    judge_levels(standing, state, limits, scratch)
