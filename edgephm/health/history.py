"""Two years of readings in a few dozen knots, whose width grows with their age."""

import math
from typing import Final

from edgephm.health.inner import inner
from edgephm.health.layout import Array
from edgephm.health.memory import KNOTS, TRACKED, History, Totals
from edgephm.times import YEAR

_KEPT_APART: Final = 5  # the newest knots are single readings
_OLDEST: Final = 1.5 * YEAR


@inner
def remember(history: History, time: float, levels: Array[float]) -> None:
    if history.count == KNOTS:
        _make_room(history, time)
    knot = history.knots[history.count]
    knot.time, knot.weight = time, 1.0
    for gas in range(TRACKED):
        knot.level[gas] = levels[gas]
    history.count += 1


@inner
def _make_room(history: History, time: float) -> None:
    """Drop a knot that is too old, or else merge the two that are closest together for their age."""
    knots = history.knots
    gone = 0
    if time - knots[1].time < _OLDEST:
        closest = math.inf
        for index in range(KNOTS - _KEPT_APART - 1):
            closeness = (knots[index + 1].time - knots[index].time) / (time - knots[index + 1].time + 1.0)
            if closeness < closest:
                closest, gone = closeness, index
        older, newer = knots[gone], knots[gone + 1]
        share = float(older.weight) / float(older.weight + newer.weight)
        newer.time += share * (older.time - newer.time)
        newer.weight += older.weight
        for gas in range(TRACKED):
            if math.isnan(newer.level[gas]):
                newer.level[gas] = older.level[gas]
            elif not math.isnan(older.level[gas]):
                newer.level[gas] += share * (older.level[gas] - newer.level[gas])
    for index in range(gone, KNOTS - 1):
        knots[index] = knots[index + 1]
    history.count -= 1


@inner
def add_up(history: History, totals: Array[Totals]) -> None:
    """Make `totals[n]` the sums over the first n knots."""
    for index in range(history.count):
        knot, before, after = history.knots[index], totals[index], totals[index + 1]
        after.weight = before.weight + knot.weight
        after.moment = before.moment + knot.weight * (knot.time - history.knots[0].time)
        for gas in range(TRACKED):
            present = not math.isnan(knot.level[gas])
            after.weights[gas] = before.weights[gas] + (knot.weight if present else 0.0)
            after.sums[gas] = before.sums[gas] + (float(knot.weight) * knot.level[gas] if present else 0.0)


@inner
def count_until(history: History, time: float) -> int:
    """Return how many knots are no later than a time."""
    low, high = 0, int(history.count)
    while low < high:
        middle = (low + high) // 2
        if history.knots[middle].time <= time:
            low = middle + 1
        else:
            high = middle
    return low


@inner
def stretch(history: History, after: float, until: float) -> tuple[int, int]:
    """Return the first and the end of the knots between two times; in a gap, the last one before it."""
    end = count_until(history, until)
    return max(min(count_until(history, after), end - 1), 0), end


@inner
def mean_level(totals: Array[Totals], first: int, end: int, gas: int) -> float:
    weight = totals[end].weights[gas] - totals[first].weights[gas]
    return (totals[end].sums[gas] - totals[first].sums[gas]) / weight if weight > 0 else math.nan


@inner
def mean_time(history: History, totals: Array[Totals], first: int, end: int) -> float:
    weight = totals[end].weight - totals[first].weight
    return history.knots[0].time + (totals[end].moment - totals[first].moment) / weight
