"""Where each gas is heading: straight lines through its history, from the newest reading backwards."""

import math
from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.health.detect import codes
from edgephm.health.detect.episode import find_onset
from edgephm.health.detect.history import believed, level_at
from edgephm.health.detect.layout import Array, inner
from edgephm.health.detect.rules import Thresholds
from edgephm.health.detect.state import N_DRIFTS, SPANS, Channel, DetectorState, Episode, GasHistory, Standing
from edgephm.jit import kernel
from edgephm.reading import CO, N_GASES, N_KEY_GASES
from edgephm.times import DAY, YEAR

RATE_SPANS: Final = (DAY, 7 * DAY, 30 * DAY)
# The columns of a forecast, which has a row for each gas. NaN is unknown. Only CO has an onset of its own.
LATEST, BASELINE, PACE, ONSET, START, LIMIT, EARLIEST, LATEST_DAYS, FIRST_RATE = range(9)
COLUMNS: Final = FIRST_RATE + 2 * len(RATE_SPANS)  # each rate is followed by its error

_PRECISION: Final = 1000
_SPAN_SLACK: Final = 1.1
_LEAST_COVER: Final = 0.4  # of a span, that its readings must cover
_LONGEST_TREND: Final = 120 * DAY
_SHORTEST_TREND: Final = 0.02  # days
_PACE_SLACK: Final = 0.05
_SURE: Final = 4.0  # standard errors
_LEAST_SHARE: Final = 0.05  # of its level, that a gas must have gained
_MAY_QUICKEN, _MAY_SLOW = 1.85, 1.5  # times; a young fault is faster than its first readings show
_FURTHEST: Final = 2 * YEAR / DAY


@kernel()
def forecast(
    standings: Array[Standing], states: Array[DetectorState], thresholds: Array[Thresholds], table: NDArray[np.float64]
) -> None:
    episode, state, limits = standings[0].episode, states[0], thresholds[0]
    for gas in range(N_GASES):
        row, channel = table[gas], state.channels[gas]
        for column in range(COLUMNS):
            row[column] = math.nan
        if channel.count == 0:
            continue
        row[LATEST], row[BASELINE] = channel.latest, believed(channel)
        level, pace, error, days = _fit_lines(episode, channel, state.histories[gas], state.doubted_at, row)
        rising = pace > _SURE * error and pace * days > max(limits.min_rise[gas], _LEAST_SHARE * level)
        row[PACE] = pace if abs(pace) > error else math.nan
        if episode.state != codes.QUIET:
            made = believed(channel) - episode.baseline[gas]
            rising = gas < N_KEY_GASES and pace > error and (gas == episode.lead or made > 2 * channel.noise)
            if gas < N_KEY_GASES and not math.isnan(made):
                row[BASELINE] = episode.baseline[gas]
        if rising:
            limit = _next_limit(limits, state.column, gas, max(level, believed(channel)))
            earliest = max(limit - level - channel.noise, 0.0) / _MAY_QUICKEN / pace
            if earliest < _FURTHEST:
                row[LIMIT], row[EARLIEST] = limit, earliest
                row[LATEST_DAYS] = (limit - level + channel.noise) * _MAY_SLOW / pace
        for column in range(COLUMNS):
            row[column] = np.rint(row[column] * _PRECISION) / _PRECISION
        if gas == CO:
            row[ONSET] = find_onset(state, gas, believed(channel), YEAR)
            row[START] = level_at(state.histories[gas], row[ONSET])


@inner
def _fit_lines(
    episode: Episode, channel: Channel, history: GasHistory, doubted_at: float, row: Array[float]
) -> tuple[float, float, float, float]:
    """Fill in the rates and the baseline. Return the level, pace, error and days of the longest steady trend."""
    gassing = episode.state != codes.QUIET
    newest = float(channel.latest if gassing else believed(channel))
    points, weight, sum_x, sum_y, sum_xx, sum_xy, sum_yy = 1, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0
    trend, slowest, fastest = (newest, 0.0, math.inf, 0.0), -math.inf, math.inf
    shortest = min(channel.time - episode.onset, 8 * DAY) / 2 if gassing else 0.0  # fewer readings disagree by chance
    for index in range(history.count - 1, -1, -1):
        bucket = history.buckets[index]
        age = channel.time - bucket.time
        if bucket.time < doubted_at or (age > _LONGEST_TREND and points > 1):
            break
        x, y, count = -age / DAY, float(bucket.level) - newest, float(bucket.weight)
        points, weight, sum_x, sum_y = points + 1, weight + count, sum_x + count * x, sum_y + count * y
        sum_xx, sum_xy, sum_yy = sum_xx + count * x * x, sum_xy + count * x * y, sum_yy + count * y * y
        spread, covariance = sum_xx - sum_x * sum_x / weight, sum_xy - sum_x * sum_y / weight
        if -x < _SHORTEST_TREND or spread <= 0:
            continue
        pace = covariance / spread
        scatter = (sum_yy - sum_y * sum_y / weight - pace * covariance) / max(points - 2, 1)
        for place, span in enumerate(RATE_SPANS):
            if _LEAST_COVER * span <= age <= _SPAN_SLACK * span:
                row[FIRST_RATE + 2 * place] = pace
                row[FIRST_RATE + 2 * place + 1] = math.sqrt(max(scatter, channel.noise**2) / spread)
                row[BASELINE] = newest + sum_y / weight
        if slowest <= fastest and not (gassing and bucket.time < episode.onset and trend[3] > 0):
            error = math.sqrt(channel.noise**2 / spread + _drift(history, age) / (x * x))
            slack = 2 * error + _PACE_SLACK * abs(pace)
            if age >= shortest:  # a longer stretch must agree with every shorter one
                slowest, fastest = max(slowest, pace - slack), min(fastest, pace + slack)
            if slowest <= fastest:
                trend = (newest + (sum_y - pace * sum_x) / weight, pace, error, -x)
    return trend


@inner
def _drift(history: GasHistory, span: float) -> float:
    index = 2
    while index < N_DRIFTS - 1 and SPANS[index] < span:
        index += 1
    return float(history.drift[index])


@inner
def _next_limit(limits: Thresholds, column: int, gas: int, level: float) -> float:
    own = limits.columns[column]
    for limit in (own.typical[gas], own.high[gas], own.levels.critical[gas]):
        if level < limit:
            return float(limit)
    return math.inf
