"""The prognosis of a monitored transformer: straight lines through its history, from the newest reading backwards."""

import math
from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.health.inner import inner
from edgephm.health.layout import Array
from edgephm.health.memory import FAST, KEY, SPANS, TRACKED, Memory
from edgephm.health.thresholds import Thresholds
from edgephm.jit import kernel
from edgephm.times import DAY, YEAR

RATE_SPANS: Final = (DAY, 7 * DAY, 30 * DAY)
# The columns of a forecast, which has a row for each gas. NaN is unknown.
LATEST, BASELINE, LIMIT, EARLIEST, LATEST_DAYS, FIRST_RATE = range(6)
COLUMNS: Final = FIRST_RATE + 2 * len(RATE_SPANS)  # each rate is followed by its error

_PRECISION: Final = 1000
_SPAN_SLACK: Final = 1.1
_LEAST_COVER: Final = 0.4  # of a span, that its readings must cover
_LONGEST_TREND: Final = 120 * DAY
_SHORTEST_TREND: Final = 0.02  # days
_AGREEMENT: Final = 1.0  # standard errors within which a longer stretch must agree with every shorter one
_PACE_SLACK: Final = 0.05
_SURE: Final = 4.0  # standard errors
_LEAST_SHARE: Final = 0.05  # of its level, that a gas must have gained
_MAY_QUICKEN, _MAY_SLOW = 1.85, 1.5  # times; a young fault is faster than its first readings show
_FURTHEST: Final = 2 * YEAR / DAY


@kernel()
def forecast(memories: Array[Memory], thresholds: Array[Thresholds], table: NDArray[np.float64]) -> None:
    memory, limits = memories[0], thresholds[0]
    for gas in range(TRACKED):
        row, channel = table[gas], memory.channels[gas]
        for column in range(COLUMNS):
            row[column] = math.nan
        if channel.count == 0:
            continue
        row[LATEST] = channel.latest
        row[BASELINE] = channel.level
        level, pace, error, days = _fit_lines(memory, gas, row)
        if memory.episode.severity and gas < KEY and not math.isnan(memory.episode.baseline[gas]):
            row[BASELINE] = memory.episode.baseline[gas]
        if memory.episode.severity:
            rising = gas < KEY and memory.episode.rise.mix[gas] > 0 and pace > error
        else:
            rising = pace > _SURE * error and pace * days > max(limits.least[gas], _LEAST_SHARE * level)
        if rising:
            limit = _next_limit(limits, memory.column, gas, max(level, channel.level))
            earliest, latest = _days_until(limit - level, channel.noise, pace)
            if earliest < _FURTHEST:
                row[LIMIT], row[EARLIEST], row[LATEST_DAYS] = limit, earliest, latest
        for column in range(COLUMNS):
            row[column] = np.rint(row[column] * _PRECISION) / _PRECISION


@inner
def _fit_lines(memory: Memory, gas: int, row: Array[float]) -> tuple[float, float, float, float]:
    """Fill in the rates and the baseline. Return the level, pace, error and days of the longest steady trend."""
    history, channel = memory.history, memory.channels[gas]
    newest = float(channel.latest if memory.episode.severity else channel.level)
    lead = (channel.seen_at - memory.time) / DAY
    points, weight, sum_x, sum_y, sum_xx, sum_xy, sum_yy = 1, 1.0, lead, 0.0, lead * lead, 0.0, 0.0
    trend, slowest, fastest = (newest, 0.0, math.inf, 0.0), -math.inf, math.inf
    shortest = memory.episode.rise.span / 2 if memory.episode.severity else 0.0  # fewer readings disagree by chance
    for index in range(history.count - 1, -1, -1):
        knot = history.knots[index]
        age = memory.time - knot.time
        if knot.time < memory.clock_stepped_at or age > _LONGEST_TREND:
            break
        if math.isnan(knot.level[gas]):
            continue
        x, y, count = -age / DAY, float(knot.level[gas]) - newest, float(knot.weight)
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
        if slowest <= fastest:
            error = math.sqrt(channel.noise**2 / spread + _wander(memory, gas, age) / (x * x))
            slack = _AGREEMENT * error + _PACE_SLACK * abs(pace)
            if age >= shortest:
                slowest, fastest = max(slowest, pace - slack), min(fastest, pace + slack)
            if slowest <= fastest:
                trend = (newest + (sum_y - pace * sum_x) / weight, pace, error, -x)
    return trend


@inner
def _wander(memory: Memory, gas: int, span: float) -> float:
    """Return the variance of a gas's harmless movement over a span."""
    index = 1
    while index < FAST - 1 and SPANS[index] < span:
        index += 1
    return float(memory.wander[index].variance[gas]) if gas < KEY else 0.0


def next_limit(thresholds: Thresholds, column: int, gas: int, level: float) -> float:
    limits = thresholds.columns[column]
    if level < limits.typical[gas]:
        return float(limits.typical[gas])
    if level < limits.high[gas]:
        return float(limits.high[gas])
    return float(thresholds.extreme[gas]) if gas < KEY and level < thresholds.extreme[gas] else math.inf


def days_until(distance: float, noise: float, pace: float) -> tuple[float, float]:
    earliest, latest = max(distance - noise, 0.0) / _MAY_QUICKEN, (distance + noise) * _MAY_SLOW
    return earliest / pace, latest / pace


_next_limit, _days_until = inner(next_limit), inner(days_until)
