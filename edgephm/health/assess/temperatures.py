"""The kernel that follows a transformer's temperatures: the hot spot, the life that it uses, and the limits."""

import math
from typing import Annotated, Final

import numpy as np
from numpy.typing import NDArray

from edgephm.health.assess.cooling import CoolingModel, CoolingState, follow_cooling
from edgephm.health.assess.gauge import (
    DAY_OVER,
    DOUBT,
    Gauge,
    LastJudged,
    is_current,
    is_gone,
    is_in_doubt,
    judge,
    stands_alone,
    take_load,
    take_temperature,
)
from edgephm.health.assess.guide import Guide, Rises, ageing_rate, oil_gain, step
from edgephm.health.detect import codes
from edgephm.health.detect.layout import Array, Code, Flag, Float, Int, Record, Time, inner
from edgephm.health.detect.state import NEVER, AlarmCondition
from edgephm.jit import kernel
from edgephm.reading import AMBIENT_TEMP, LOAD, OIL_TEMP, WINDING_TEMP
from edgephm.records.event import ADVISORY, CRITICAL, NONE, WARNING
from edgephm.times import DAY, EARLIEST_TRUE_TIME, HOUR

# The gauges. A set of them, such as a hot spot rests on, is their bits.
GAUGED: Final = (OIL_TEMP, LOAD, AMBIENT_TEMP, WINDING_TEMP)
OIL, METER, AIR, WINDING = range(len(GAUGED))
BY_WINDING, BY_OIL, BY_AIR = 1 << WINDING, 1 << OIL | 1 << METER, 1 << AIR | 1 << METER
FOR_COOLING: Final = BY_OIL | BY_AIR

# Grades go on above critical, and each calls again: one for so many K past the last limit.
_HOT_SPOT_STEP, _TOP_OIL_STEP = 20.0, 10.0
_WORST: Final = CRITICAL + 3
_HYSTERESIS: Final = 5.0  # K
_USUAL_AMBIENT: Final = 20.0  # °C, the guide's, until one is measured
_COLD: Final = 60.0  # °C of oil, which shows that an overload is over, whatever the meter says
_HOT: Final = 80.0  # and which bears out a meter that shows one


class HeatStanding(Record):
    temperature: AlarmCondition  # `told` is the highest hot spot since it was raised
    highest_oil: Float
    rests_on: Code  # the gauges that have shown it
    cooling: AlarmCondition  # `told` is the greatest excess
    past: CoolingModel
    since: Time = math.inf  # the ageing that is not yet in the ledger is that of `day`
    aged_at: Time = NEVER
    day: Int
    used: Time  # hours
    covered: Time


class Estimate(Record):
    time: Time = NEVER
    hot_spot: Float = math.nan
    rests_on: Code
    modelled: Float = math.nan  # the hot spot by the guide, whatever the winding measures
    modelled_on: Code
    by_air: Float = math.nan  # by load and the last ambient, where no thermometer is known to be in the top oil
    top_oil: Float = math.nan
    load: Float = math.nan
    ambient: Float = math.nan


class HeatState(Record):
    gauges: Annotated[Array[Gauge], len(GAUGED)]
    doubted: Int  # bits of quantities
    rises: Rises
    ambient: Time = _USUAL_AMBIENT  # lagging as the oil does
    top_oil: Time  # as measured, and carried on by the model until it is measured again
    warmest: Float = -math.inf  # ambient, of this day
    warmest_before: Float = -math.inf
    estimate: Estimate
    watch: LastJudged
    unsure: Flag  # the gauges cannot show that what raised the alarm is over
    interrupted: Flag  # since cooling was last followed
    cooling: CoolingState


@kernel()
def follow_heat(
    standings: Array[HeatStanding],
    states: Array[HeatState],
    guides: Array[Guide],
    rows: NDArray[np.float64],
    start: int,
) -> tuple[int, int]:
    standing, state, guide = standings[0], states[0], guides[0]
    for index in range(start, len(rows)):
        news = _take_row(standing, state, guide, rows[index])
        if news:
            return index + 1, news
    return len(rows), 0


@inner
def _take_row(standing: HeatStanding, state: HeatState, guide: Guide, row: NDArray[np.float64]) -> int:
    time = max(row[codes.TIME], state.estimate.time)  # inputs may be seconds out of order
    was_current = _current(state, time)
    heard = taken = sudden = doubted = 0
    for place in range(len(GAUGED)):
        gauge, quantity = state.gauges[place], GAUGED[place]
        value, invalid = row[codes.FIRST_VALUE + quantity], int(row[codes.INVALID_BITS]) >> quantity & 1
        if invalid or not math.isnan(value):
            heard |= 1 << place
            taken |= _take(state, guide, place, row[codes.TIME], value, invalid) << place
        sudden |= (gauge.trouble == codes.SUDDEN and gauge.reported > gauge.value and place != AIR) << place
        doubted |= is_in_doubt(gauge) << quantity
    news, state.doubted = DOUBT if doubted != state.doubted else 0, doubted
    if taken and not sudden & heard:
        current = _current(state, time)
        _estimate(state, guide, time, current)
        news |= _age(standing, state.estimate, guide, was_current)
        news |= _judge(standing, state, guide, current)
        news |= _follow_cooling(standing, state, guide, was_current, current)
    if sudden & heard or (sudden and taken):  # so that a sudden rise is confirmed as soon as any lesser rise
        state.watch.grade = _WORST
    return news


@inner
def _current(state: HeatState, time: float) -> int:
    current = 0
    for place in range(len(GAUGED)):
        current |= is_current(state.gauges[place], time) << place
    return current


@inner
def _take(state: HeatState, guide: Guide, place: int, time: float, value: float, invalid: int) -> bool:
    """Each value drives its own part of the model, over the time since its last."""
    gauge, rises = state.gauges[place], state.rises
    before, modelled = gauge.time, rises.oil + state.ambient
    if not (
        take_load(gauge, time, value, invalid) if place == METER else take_temperature(gauge, time, value, invalid)
    ):
        return False
    if place == OIL:
        state.top_oil = value
    elif place == METER:
        rises.oil, rises.winding, rises.flow = step(guide, rises, value, time - before, False)
    elif place == AIR:
        state.ambient += oil_gain(guide, time - before, False) * (value - state.ambient)
        if before == NEVER or time // DAY > before // DAY:
            state.warmest_before, state.warmest = state.warmest if time - before < DAY else value, value
        state.warmest = max(state.warmest, value)
    unmeasured = time - max(before, state.gauges[OIL].time)
    if before > NEVER and unmeasured > 0:
        state.top_oil += (rises.oil + state.ambient - modelled) * unmeasured / (time - before)
    return True


@inner
def _estimate(state: HeatState, guide: Guide, time: float, current: int) -> None:
    estimate, gradient = state.estimate, state.rises.winding - state.rises.flow
    has_oil, has_air = current & BY_OIL == BY_OIL, current & BY_AIR == BY_AIR
    oil_by_air = state.ambient + state.rises.oil
    estimate.time, estimate.by_air, estimate.modelled_on = time, math.nan, 0
    estimate.load = state.gauges[METER].value if current >> METER & 1 else math.nan
    estimate.ambient = state.gauges[AIR].value if current >> AIR & 1 else math.nan
    estimate.top_oil = state.top_oil if current >> OIL & 1 else math.nan
    if has_air and (not has_oil or (guide.oil_is_elsewhere and oil_by_air > state.top_oil)):
        estimate.top_oil, estimate.modelled_on = oil_by_air, BY_AIR
    elif has_oil:
        estimate.modelled_on = BY_OIL
        if has_air and guide.own_rises and not guide.oil_is_top:
            estimate.by_air = oil_by_air + gradient
    elif current >> METER & 1 and guide.described:
        estimate.by_air = oil_by_air + gradient
    estimate.modelled = estimate.top_oil + gradient if estimate.modelled_on else math.nan
    estimate.hot_spot, estimate.rests_on = estimate.modelled, estimate.modelled_on
    if current & BY_WINDING:
        winding, estimate.by_air = state.gauges[WINDING].value, math.nan
        is_own = guide.own_rises if estimate.modelled_on == BY_AIR else guide.own_gradient
        if not (is_own and estimate.modelled > winding):
            estimate.hot_spot, estimate.rests_on = winding, BY_WINDING


@inner
def _age(standing: HeatStanding, estimate: Estimate, guide: Guide, was_current: int) -> int:
    """The time since the last hot spot counts only if its gauges were followed throughout."""
    if not estimate.rests_on or estimate.time < max(standing.aged_at, EARLIEST_TRUE_TIME):
        return 0
    if standing.since == math.inf:
        standing.since, standing.day = estimate.time, int(estimate.time // DAY)
    elif estimate.rests_on & was_current == estimate.rests_on and estimate.time - standing.aged_at < DAY:
        hours = (estimate.time - standing.aged_at) / HOUR
        standing.used += hours * ageing_rate(guide, estimate.hot_spot)
        standing.covered += hours
    standing.aged_at = estimate.time
    return DAY_OVER if estimate.time // DAY > standing.day else 0


@inner
def _judge(standing: HeatStanding, state: HeatState, guide: Guide, current: int) -> int:
    estimate, condition, time = state.estimate, standing.temperature, state.estimate.time
    if math.isnan(estimate.hot_spot) and math.isnan(estimate.top_oil) and math.isnan(estimate.by_air):
        return 0
    grade, holds = _grade(state, guide, current, 0.0), _grade(state, guide, current, _HYSTERESIS)
    if not condition.severity:
        condition.told = standing.highest_oil = 0.0
        standing.rests_on = 0
    if holds and holds >= condition.severity:
        by_air = BY_AIR if holds == _grade_by_air(guide, estimate.by_air + _HYSTERESIS) else 0
        standing.rests_on = estimate.rests_on | current & (1 << OIL | by_air)
    state.unsure = _is_unsure(state, standing.rests_on & ~current, current)
    news = judge(condition, state.watch, time, grade, holds, stands_alone(state.watch, time, False), not state.unsure)
    if condition.severity:  # a comparison passes over what is not known
        condition.told = estimate.hot_spot if estimate.hot_spot > condition.told else condition.told
        standing.highest_oil = estimate.top_oil if estimate.top_oil > standing.highest_oil else standing.highest_oil
    return news


@inner
def _is_unsure(state: HeatState, missing: int, current: int) -> bool:
    """A gauge that is missing is waited for. Once it is gone, others must give a hot spot, or find the oil cold."""
    estimate = state.estimate
    for place in range(len(GAUGED)):
        if missing >> place & 1 and not is_gone(state.gauges[place], estimate.time):
            return True
    if estimate.rests_on == BY_WINDING or (current >> OIL & 1 and state.gauges[OIL].value < _COLD):
        return False
    return estimate.load == 0 or (missing != 0 and math.isnan(estimate.hot_spot) and math.isnan(estimate.by_air))


@inner
def _grade(state: HeatState, guide: Guide, current: int, margin: float) -> int:
    """What is measured always counts. A model counts for less where nobody has described the transformer.

    A value whose unit is only assumed may be anything, so it calls nobody.
    """
    estimate = state.estimate
    grade = _grade_hot_spot(guide, estimate.hot_spot + margin)
    oil = state.gauges[OIL].value + margin if current >> OIL & 1 else math.nan
    if estimate.rests_on & guide.unit_unknown:
        grade = min(grade, ADVISORY)
    elif estimate.rests_on != BY_WINDING and not guide.described:
        grade = min(grade, WARNING if oil > _HOT else ADVISORY)
    return max(grade, _grade_by_air(guide, estimate.by_air + margin), _grade_top_oil(guide, oil))


@inner
def _grade_by_air(guide: Guide, hot_spot: float) -> int:
    return min(_grade_hot_spot(guide, hot_spot) - 1, WARNING)


@inner
def _grade_top_oil(guide: Guide, top_oil: float) -> int:
    limits = guide.top_oil_limits
    if top_oil > limits[1]:
        return min(CRITICAL + int((top_oil - limits[1]) / _TOP_OIL_STEP), _WORST)
    return WARNING if top_oil > limits[0] else NONE


@inner
def _grade_hot_spot(guide: Guide, hot_spot: float) -> int:
    limits = guide.hot_spot_limits
    if hot_spot > limits[2]:
        return min(CRITICAL + 1 + int((hot_spot - limits[2]) / _HOT_SPOT_STEP), _WORST)
    return CRITICAL if hot_spot > limits[1] else WARNING if hot_spot > limits[0] else NONE


@inner
def _follow_cooling(standing: HeatStanding, state: HeatState, guide: Guide, was_current: int, current: int) -> int:
    estimate = state.estimate
    if current & FOR_COOLING != FOR_COOLING or estimate.load == 0:  # switched out, or a false zero
        state.interrupted = True
        return 0
    covered, state.interrupted = was_current & FOR_COOLING == FOR_COOLING and not state.interrupted, False
    condition, oil = standing.cooling, state.top_oil
    grade = ADVISORY if guide.unit_unknown & FOR_COOLING else WARNING
    news = follow_cooling(
        condition, standing.past, state.cooling, estimate.time, covered, oil, estimate.load, estimate.ambient, grade
    )
    condition.told = max(condition.told, state.cooling.excess) if condition.severity else 0.0
    return news
