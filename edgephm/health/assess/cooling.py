"""Whether the top oil runs above what this transformer's own past predicts for the load and the ambient.

It goes by the means of whole days, which no error in a time constant and no afternoon's sun can move. It needs none of
the guide's constants, and any thermometer in the oil will do.
"""

import math
from typing import Annotated, Final

from edgephm.health.assess.gauge import settle
from edgephm.health.detect.layout import Array, Code, Float, Int, Record, Time, inner
from edgephm.health.detect.state import NEVER, AlarmCondition
from edgephm.records.event import NONE
from edgephm.times import DAY, HOUR

_QUARTERS: Final = 4  # of a day; the last 24 hours are judged at the end of each
_QUARTER: Final = DAY / _QUARTERS
_LAG: Final = 2.5 * HOUR  # of the oil, near enough for a day's mean
_LEAST_COVER: Final = 0.75 * DAY

# The rise is a sum of terms: 1, load², load⁴, the ambient, and that times load². Before anything is learned, each has
# about this many K, give or take so many; and it may drift by so many in a year. Fans switch at temperatures that
# nobody has stated, so each of the further terms is the share of the rise that a stage near one of these might add.
_STAGES: Final = (30.0, 40.0, 50.0, 60.0, 70.0)  # °C of a usual transformer's oil
_STAGE_WIDTH: Final = 10.0
_USUAL: Final = (12.0, 40.0, 0.0, 0.0, 0.0) + (0.0,) * len(_STAGES)
_GIVE_OR_TAKE: Final = (10.0, 25.0, 15.0, 3.0, 5.0) + (0.1,) * len(_STAGES)
_YEARLY_DRIFT: Final = (1.0, 2.0, 1.0, 0.3, 0.3) + (0.01,) * len(_STAGES)
_N_TERMS: Final = len(_USUAL)
_MILD: Final = 15.0  # °C; the ambient is in tens of K from this
_FIRST_SCATTER: Final = 0.05  # of a day's mean rise, by wind and sun
_LEAST_SCATTER: Final = 0.017
_SMALL_RISE: Final = 10.0  # K, below which the scatter gets no less
_SCATTER_MEMORY: Final = 60  # days

LEARNS_FOR: Final = 14  # days, before it may call
_LEAST_EXCESS: Final = 3.0  # K
_LEAST_SHARE: Final = 0.14  # of the rise; losing a third of the cooling adds about 0.4
_SCATTERS: Final = 3.5
_PERSISTS: Final = 5  # quarters in a row, so that the first and last days judged have no hour in common
_CALM: Final = 3 * DAY  # longer than a weekend, whose light load may need no fans


class CoolingModel(Record):
    """What the days with sound cooling have taught."""

    since: Time = NEVER  # a person's word that the cooling has changed for good
    days: Int
    scatter: Time = _FIRST_SCATTER
    weights: Annotated[Array[Time], _N_TERMS]
    covariance: Annotated[Array[Time], _N_TERMS**2]


class Quarter(Record):
    """Integrals over the time that it covers."""

    covered: Float
    top_oil: Float
    squared: Float
    ambient: Float


class CoolingState(Record):
    seen_at: Time = NEVER
    squared: Float  # the load's square and the ambient, each lagging as the oil does
    ambient: Float
    quarter: Int  # the one that is open, counted from 1970
    quarters: Annotated[Array[Quarter], _QUARTERS]
    terms: Annotated[Array[Time], _N_TERMS]
    spread: Annotated[Array[Time], _N_TERMS]  # the covariance of each weight with the prediction
    over: Code  # quarters in a row
    time: Time = NEVER  # of these two
    excess: Float
    predicted: Float


@inner
def follow_cooling(
    condition: AlarmCondition,
    past: CoolingModel,
    cooling: CoolingState,
    time: float,
    covered: bool,
    oil: float,
    load: float,
    air: float,
    grade: int,
) -> int:
    """`covered` says that all three values have been known since the last call. `grade` is that of a failure."""
    elapsed, cooling.seen_at = time - cooling.seen_at, time
    share = -math.expm1(-elapsed / _LAG)
    cooling.squared += share * (load**2 - cooling.squared)
    cooling.ambient += share * (air - cooling.ambient)
    if covered and elapsed < DAY:
        open_quarter = cooling.quarters[cooling.quarter % _QUARTERS]
        open_quarter.covered += elapsed
        open_quarter.top_oil += elapsed * oil
        open_quarter.squared += elapsed * cooling.squared
        open_quarter.ambient += elapsed * cooling.ambient
    now, news = int(time // _QUARTER), 0
    if now > cooling.quarter:
        passed = min(now - cooling.quarter, _QUARTERS)
        if covered:
            is_new_day = now // _QUARTERS > cooling.quarter // _QUARTERS
            news = _judge_day(condition, past, cooling, time, passed, is_new_day, grade)
        for back in range(passed):
            fresh = cooling.quarters[(now - back) % _QUARTERS]
            fresh.covered = fresh.top_oil = fresh.squared = fresh.ambient = 0.0
        cooling.quarter = now
    return news


@inner
def _judge_day(
    condition: AlarmCondition,
    past: CoolingModel,
    cooling: CoolingState,
    time: float,
    passed: int,
    is_new_day: bool,
    grade: int,
) -> int:
    covered = top_oil = squared = ambient = 0.0
    for index in range(_QUARTERS):
        quarter = cooling.quarters[index]
        covered, top_oil = covered + quarter.covered, top_oil + quarter.top_oil
        squared, ambient = squared + quarter.squared, ambient + quarter.ambient
    if covered < _LEAST_COVER:
        cooling.over = 0
        return 0
    predicted, doubt = _predict(past, cooling, squared / covered, ambient / covered)
    excess = (top_oil - ambient) / covered - predicted
    cooling.time, cooling.excess, cooling.predicted = time, excess, predicted
    limit = max(_LEAST_EXCESS, _LEAST_SHARE * predicted)
    variance = doubt + (past.scatter * max(predicted, _SMALL_RISE)) ** 2
    is_over = past.days >= LEARNS_FOR and excess > max(limit, _SCATTERS * math.sqrt(variance))
    cooling.over = min(cooling.over + passed if cooling.over else 1, _PERSISTS) if is_over else 0
    if is_new_day and not (is_over or condition.severity):
        _learn(past, cooling, excess, variance)
    severity, holds = grade if cooling.over == _PERSISTS else NONE, grade if excess > limit / 2 else NONE
    return settle(condition, time, severity, holds, passed * _QUARTER, _CALM)


@inner
def _predict(past: CoolingModel, cooling: CoolingState, squared: float, ambient: float) -> tuple[float, float]:
    """Return the rise, and its variance, which is large for a load or a season that the past has not seen."""
    terms, warmth, usual = cooling.terms, (ambient - _MILD) / 10, _USUAL[0] + _USUAL[1] * squared
    terms[0], terms[1], terms[2], terms[3], terms[4] = 1.0, squared, squared**2, warmth, warmth * squared
    for stage in range(len(_STAGES)):
        idle = (_STAGES[stage] - ambient - usual) / _STAGE_WIDTH + 0.5
        terms[_N_TERMS - len(_STAGES) + stage] = usual * max(0.0, min(idle, 1.0))
    if past.days == 0:
        for row in range(_N_TERMS):
            past.weights[row], past.covariance[row * _N_TERMS + row] = _USUAL[row], _GIVE_OR_TAKE[row] ** 2
    predicted = doubt = 0.0
    for row in range(_N_TERMS):
        spread = 0.0
        for column in range(_N_TERMS):
            spread += past.covariance[row * _N_TERMS + column] * terms[column]
        cooling.spread[row] = spread
        predicted, doubt = predicted + past.weights[row] * terms[row], doubt + spread * terms[row]
    return predicted, max(doubt, 0.0)


@inner
def _learn(past: CoolingModel, cooling: CoolingState, excess: float, variance: float) -> None:
    """One step of a Kalman filter. No single day may teach much."""
    surprise = max(-_SCATTERS, min(excess / math.sqrt(variance), _SCATTERS))
    for row in range(_N_TERMS):
        past.weights[row] += cooling.spread[row] * surprise / math.sqrt(variance)
        for column in range(_N_TERMS):
            past.covariance[row * _N_TERMS + column] -= cooling.spread[row] * cooling.spread[column] / variance
        past.covariance[row * _N_TERMS + row] += _YEARLY_DRIFT[row] ** 2 / 365
    past.days += 1
    growth = 1 + (surprise**2 - 1) / min(past.days + 4, _SCATTER_MEMORY)
    past.scatter = max(past.scatter * math.sqrt(growth), _LEAST_SCATTER)
