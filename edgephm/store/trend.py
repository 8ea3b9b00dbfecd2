"""A period at about so many points, from readings that come a block at a time."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Final, NamedTuple

import numpy as np

from edgephm.reading import ORIGINS, Origin
from edgephm.store.points import POINT, Floats, Points, merged
from edgephm.times import DAY, HOUR, MINUTE

WIDTHS: Final = (10 * MINUTE, HOUR, DAY)  # of rollups
BLOCK = 2000  # points in memory at once


class Trend(NamedTuple):
    """A period of a transformer's history, by instrument."""

    monitor: Points
    lab: Points


class Block(NamedTuple):
    """Points, and the times that they are filed under."""

    times: Floats
    points: Points

    def by(self, width: float) -> "Block":
        """Merge those that share a step of the clock."""
        times = self.times // width * width
        starts = np.flatnonzero(np.diff(times, prepend=-math.inf))
        return Block(times[starts], merged(self.points, starts))


# Gives an instrument's points over the period, oldest first. They may be rollups, up to the given width.
Read = Callable[[Origin, float], Iterator[Block]]


def trend_of(read: Read, since: float, until: float, about: int) -> Trend:
    """Up to twice `about` readings are each a point.

    More are merged in equal steps that keep to the clock, so that a drawing does not shimmer as time passes.
    """
    return Trend(*(_points(read, origin, since, until, about) for origin in ORIGINS))


def _points(read: Read, origin: Origin, since: float, until: float, about: int) -> Points:
    few = joined([])
    for block in read(origin, 0):
        if len((few := joined([few, block])).times) > 2 * about:
            break
    else:
        return few.points
    if since == -math.inf:
        firsts = (np.fmin.reduce(block.points["values"]["first"], axis=None) for block in read(origin, math.inf))
        since = next((first for first in firsts if not math.isnan(first)), until)
    step = _step_near((until - since) / about)
    # Whatever comes before the first value has none, and may be spread over any time.
    return by(step, (Block(np.maximum(times, since), points) for times, points in read(origin, step))).points


def _step_near(seconds: float) -> float:
    """A whole number of the widest rollup that fits, or nearly does."""
    unit = max((width for width in WIDTHS if width <= math.sqrt(2) * seconds), default=1)
    return max(round(seconds / unit), 1) * unit


def by(width: float, blocks: Iterable[Block]) -> Block:
    return joined(block.by(width) for block in blocks).by(width)


def joined(blocks: Iterable[Block]) -> Block:
    times, points = zip(Block(np.empty(0), np.empty(0, POINT)), *blocks, strict=True)
    return Block(np.concatenate(times), np.concatenate(points))
