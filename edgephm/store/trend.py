"""A period at about so many points. Each stands for one reading or for many, and merging them loses no extreme."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Final, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edgephm.reading import CO2, ORIGINS, QUANTITIES, QUANTITY, Origin
from edgephm.times import DAY, HOUR, MINUTE

Floats = NDArray[np.float64]
Points = NDArray[np.void]  # of POINT, oldest first
_Fields = dict[str, Floats]  # of some points, by name
_Columns = NDArray[np.intp] | slice  # some of the quantities

WIDTHS: Final = (10 * MINUTE, HOUR, DAY)  # of rollups
BLOCK = 2000  # points in memory at once


def _floats(*names: str) -> list[tuple[str, str]]:
    return [(name, "<f8") for name in names]


# Rollups are stored in this layout. What there is none of is NaN, apart from the counts.
_MEASURED: Final = np.dtype(_floats("count", "first", "last", "least", "mean", "greatest", "greatest_at"))
POINT: Final = np.dtype(
    [
        *_floats("readings", "doubtful_time", "blank"),  # counts; the last two kinds have no part in the values
        *_floats("first", "last", "usual_wait", "longest_wait"),  # of the readings whose time is sound
        ("values", _MEASURED, len(QUANTITIES)),
    ]
)
_FLOORS: Final = np.array([0 if quantity.is_concentration else -math.inf for quantity in QUANTITY.values()])


def blank_rows(values: Floats) -> NDArray[np.bool_]:
    """`Reading.is_blank`, for many at once."""
    blank: NDArray[np.bool_] = (values[:, CO2] == 0) & ~(values[:, :CO2] > 0).any(axis=1)
    return blank


def points_of(times: Floats, values: Floats, doubtful_time: NDArray[np.bool_]) -> Points:
    """Make a point of each reading. A gas below its detection limit counts as zero."""
    return _assembled(*_fields_of(times, values, doubtful_time))


def merged(points: Points, starts: NDArray[np.intp]) -> Points:
    """Make one point of each run of them, given where the runs start."""
    return points if len(starts) == len(points) else _merged(points, points["values"], slice(None), starts)


def _fields_of(times: Floats, values: Floats, doubtful_time: NDArray[np.bool_]) -> tuple[_Fields, _Fields, _Columns]:
    """Return the fields of each reading's point, and those of its values for the quantities that any reading has."""
    blank, quantities = blank_rows(values), np.flatnonzero(~np.isnan(values).all(axis=0))
    sound, no_wait = np.where(doubtful_time, math.nan, times), np.full(len(times), math.nan)
    fields = {
        "readings": np.ones(len(times)),
        "doubtful_time": doubtful_time.astype(float),
        "blank": blank.astype(float),
    }
    fields |= {"first": sound, "last": sound, "usual_wait": no_wait, "longest_wait": no_wait}
    levels = np.maximum(values[:, quantities], _FLOORS[quantities])
    levels[doubtful_time | blank] = math.nan
    count, at = (~np.isnan(levels)).astype(float), np.where(np.isnan(levels), math.nan, times[:, None])
    of_values = {"count": count, "first": at, "last": at, "greatest_at": at}
    return fields, of_values | {"least": levels, "mean": levels, "greatest": levels}, quantities


def _assembled(fields: _Fields, of_values: _Fields, quantities: _Columns) -> Points:
    points = np.frombuffer(bytearray(NOTHING.tobytes()) * len(fields["readings"]), POINT)
    for name, column in fields.items():
        points[name] = column
    for name, columns in of_values.items():
        points["values"][name][:, quantities] = columns
    return points


def _merged(
    points: Points | _Fields, parts: Points | _Fields, quantities: _Columns, starts: NDArray[np.intp]
) -> Points:
    """`parts` are the points' values."""
    runs = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(points["readings"])))
    whole = {count: np.add.reduceat(points[count], starts) for count in ("readings", "doubtful_time", "blank")}
    whole["first"], whole["last"] = np.fmin.reduceat(points["first"], starts), np.fmax.reduceat(points["last"], starts)
    whole["usual_wait"], whole["longest_wait"] = _waits(points, runs, starts)

    own = {"count": np.add.reduceat(parts["count"], starts)}
    for field, extreme in (("first", np.fmin), ("last", np.fmax), ("least", np.fmin), ("greatest", np.fmax)):
        own[field] = extreme.reduceat(parts[field], starts)
    totals = np.add.reduceat(np.where(parts["count"], parts["count"] * parts["mean"], 0), starts)
    own["mean"] = np.clip(totals / np.maximum(own["count"], 1), own["least"], own["greatest"])
    peaks = np.where(parts["greatest"] == own["greatest"][runs], parts["greatest_at"], math.nan)
    own["greatest_at"] = np.fmin.reduceat(peaks, starts)
    return _assembled(whole, own, quantities)


def _waits(points: Points | _Fields, runs: NDArray[np.intp], starts: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Each run's median and longest wait for a reading. A point's own median stands for all the waits within it."""
    timed = np.flatnonzero(~np.isnan(points["first"]))
    before = np.full(len(runs), math.nan)
    between = points["first"][timed[1:]] - points["last"][timed[:-1]]
    before[timed[1:]] = np.where(np.diff(runs[timed]) == 0, between, math.nan)

    waits, owners = np.concatenate([before, points["usual_wait"]]), np.tile(runs, 2)
    weights = np.concatenate([np.ones(len(runs)), points["readings"] - points["doubtful_time"] - 1])
    known = ~np.isnan(waits)
    waits, owners, weights = waits[known], owners[known], weights[known]
    order, counts = np.lexsort((waits, owners)), np.bincount(owners, weights, len(starts))
    ranked, ranks = np.append(waits[order], math.nan), np.cumsum(weights[order])
    lower, upper = (ranked[ranks.searchsorted(np.cumsum(counts) - counts / 2, side)] for side in ("left", "right"))
    usual = np.where(counts, (lower + upper) / 2, math.nan)
    return usual, np.fmax.reduceat(np.fmax(before, points["longest_wait"]), starts)


def in_total(points: Points) -> np.void:
    """One point for all of these, which may be none."""
    total: np.void = merged(points, np.zeros(1, np.intp))[0] if len(points) else NOTHING
    return total


NOTHING: Final = np.frombuffer(np.full(POINT.itemsize // 8, math.nan, "<f8"), POINT)[0]
NOTHING["readings"] = NOTHING["doubtful_time"] = NOTHING["blank"] = NOTHING["values"]["count"] = 0


class Trend(NamedTuple):
    """A period of a transformer's history, by instrument."""

    monitor: Points
    lab: Points


class PointBlock(NamedTuple):
    """Points, and the times that they are filed under."""

    times: Floats
    points: Points

    @classmethod
    def of_readings(cls, times: Floats, values: Floats, doubtful_time: NDArray[np.bool_], width: float) -> Self:
        """Merge the readings that share a step of the clock, without the cost of a point for each."""
        steps, starts = _steps(times, width)
        return cls(steps, _merged(*_fields_of(times, values, doubtful_time), starts))

    def by(self, width: float) -> "PointBlock":
        """Merge those that share a step of the clock."""
        steps, starts = _steps(self.times, width)
        return PointBlock(steps, merged(self.points, starts))


def _steps(times: Floats, width: float) -> tuple[Floats, NDArray[np.intp]]:
    """Return the steps of the clock in which some times fall, and the index of the first in each."""
    steps = times // width * width
    starts = np.flatnonzero(np.diff(steps, prepend=-math.inf))
    return steps[starts], starts


# Gives an instrument's points over the period, oldest first. They may be rollups, up to the given width.
Read = Callable[[Origin, float], Iterator[PointBlock]]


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
    return by(step, (PointBlock(np.maximum(times, since), points) for times, points in read(origin, step))).points


def _step_near(seconds: float) -> float:
    """A whole number of the widest rollup that fits, or nearly does."""
    unit = max((width for width in WIDTHS if width <= math.sqrt(2) * seconds), default=1)
    return max(round(seconds / unit), 1) * unit


def by(width: float, blocks: Iterable[PointBlock]) -> PointBlock:
    return joined(block.by(width) for block in blocks).by(width)


def joined(blocks: Iterable[PointBlock]) -> PointBlock:
    times, points = zip(PointBlock(np.empty(0), np.empty(0, POINT)), *blocks, strict=True)
    return PointBlock(np.concatenate(times), np.concatenate(points))
