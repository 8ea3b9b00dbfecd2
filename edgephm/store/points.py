"""The points of a trend. Each stands for one reading or for many, and no extreme is lost by merging them."""

import math
from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.reading import CO2, QUANTITIES, QUANTITY

Floats = NDArray[np.float64]
Points = NDArray[np.void]  # of POINT, oldest first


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
    points, blank = np.empty(len(times), POINT), blank_rows(values)
    points["readings"], points["doubtful_time"], points["blank"] = 1, doubtful_time, blank
    points["first"] = points["last"] = np.where(doubtful_time, math.nan, times)
    points["usual_wait"] = points["longest_wait"] = math.nan
    own = points["values"]
    own["count"] = measured = ~(np.isnan(values) | (doubtful_time | blank)[:, None])
    own["first"] = own["last"] = own["greatest_at"] = np.where(measured, times[:, None], math.nan)
    own["least"] = own["mean"] = own["greatest"] = np.where(measured, np.maximum(values, _FLOORS), math.nan)
    return points


def merged(points: Points, starts: NDArray[np.intp]) -> Points:
    """Make one point of each run of them, given where the runs start."""
    if len(starts) == len(points):
        return points
    whole, runs = np.empty(len(starts), POINT), np.repeat(np.arange(len(starts)), np.diff(starts, append=len(points)))
    for count in ("readings", "doubtful_time", "blank"):
        whole[count] = np.add.reduceat(points[count], starts)
    whole["first"], whole["last"] = np.fmin.reduceat(points["first"], starts), np.fmax.reduceat(points["last"], starts)
    whole["usual_wait"], whole["longest_wait"] = _waits(points, runs, starts)

    parts, own = points["values"], whole["values"]
    own["count"] = np.add.reduceat(parts["count"], starts)
    for field, extreme in (("first", np.fmin), ("last", np.fmax), ("least", np.fmin), ("greatest", np.fmax)):
        own[field] = extreme.reduceat(parts[field], starts)
    totals = np.add.reduceat(np.where(parts["count"], parts["count"] * parts["mean"], 0), starts)
    own["mean"] = np.clip(totals / np.maximum(own["count"], 1), own["least"], own["greatest"])
    peaks = np.where(parts["greatest"] == own["greatest"][runs], parts["greatest_at"], math.nan)
    own["greatest_at"] = np.fmin.reduceat(peaks, starts)
    return whole


def _waits(points: Points, runs: NDArray[np.intp], starts: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Each run's median and longest wait for a reading. A point's own median stands for all the waits within it."""
    timed = np.flatnonzero(~np.isnan(points["first"]))
    before = np.full(len(points), math.nan)
    between = points["first"][timed[1:]] - points["last"][timed[:-1]]
    before[timed[1:]] = np.where(np.diff(runs[timed]) == 0, between, math.nan)

    waits, owners = np.concatenate([before, points["usual_wait"]]), np.tile(runs, 2)
    weights = np.concatenate([np.ones(len(points)), points["readings"] - points["doubtful_time"] - 1])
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
