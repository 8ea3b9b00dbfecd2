"""Two years of one gas in a few dozen buckets, whose width grows with their age."""

import math
from typing import Final

from edgephm.health.detect.layout import inner
from edgephm.health.detect.state import N_BUCKETS, SPANS, Channel, GasHistory

_KEPT_APART: Final = 4  # the newest buckets are single readings
_OLDEST: Final = SPANS[-1]


@inner
def remember(history: GasHistory, time: float, level: float) -> None:
    if history.count == N_BUCKETS:
        _make_room(history, time)
    bucket = history.buckets[history.count]
    bucket.time, bucket.weight, bucket.level = time, 1.0, level
    history.count += 1


@inner
def _make_room(history: GasHistory, time: float) -> None:
    """Drop a bucket that is too old, or else merge the two that are closest together for their age."""
    buckets = history.buckets
    gone = 0
    if time - buckets[1].time < _OLDEST:
        closest = math.inf
        for index in range(N_BUCKETS - _KEPT_APART - 1):
            closeness = (buckets[index + 1].time - buckets[index].time) / (time - buckets[index + 1].time + 1.0)
            gone, closest = index if closeness < closest else gone, min(closeness, closest)
        older, newer = buckets[gone], buckets[gone + 1]
        share = float(older.weight) / float(older.weight + newer.weight)
        newer.time += share * (older.time - newer.time)
        newer.level += share * (older.level - newer.level)
        newer.weight += older.weight
    for index in range(gone, N_BUCKETS - 1):
        buckets[index] = buckets[index + 1]
    history.count -= 1


@inner
def place_at(history: GasHistory, time: float) -> int:
    """Return the last bucket that is no later than a time, or failing that the oldest."""
    index = max(history.count - 1, 0)
    while index > 0 and history.buckets[index].time > time:
        index -= 1
    return index


@inner
def level_at(history: GasHistory, time: float) -> float:
    return float(history.buckets[place_at(history, time)].level) if history.count else math.nan


@inner
def vouched_for(channel: Channel) -> float:
    """Return the level that two measurements bear out."""
    return float(min(channel.latest, channel.middle))


@inner
def believed(channel: Channel) -> float:
    """Return the best guess at the present level."""
    return float(channel.latest if channel.alone else channel.middle)
