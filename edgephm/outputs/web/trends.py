"""Gas trends as SVG paths in a square of SIZE units, which the page stretches to fit."""

import math
from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.limits import LIMITED_GASES, Limits
from edgephm.outputs.web.axes import round_above, time_ticks
from edgephm.reading import INDEX, QUANTITIES
from edgephm.records.event import RANK, TRANSFORMER_KINDS, Event
from edgephm.records.prognosis import Prognosis
from edgephm.store.points import Floats, Points
from edgephm.store.trend import Trend
from edgephm.times import DAY, HOUR

_Number = TypeVar("_Number", float, Floats)

SIZE: Final = 1000
COLUMNS: Final = 380  # longer trends are drawn as each column's mean, least and greatest
_FUTURE: Final = 0.16  # of the time shown, added for a projection
_HEADROOM: Final = 1.06
_LEAST_TOP: Final = 3.0
_USUAL_SHARE: Final = 0.99
_SPIKE_HEIGHT: Final = 1.5
_LATEST_READINGS: Final = 24
_LIMIT_REACH: Final = 4.0  # a limit more than this many times the highest reading would flatten the trend
_GAP_INTERVALS: Final = 4
_MARK_WIDTH: Final = 20
_LABEL_HEIGHT: Final = 170


class Level(NamedTuple):
    kind: str  # baseline, typical or high
    value: float
    y: float  # negative if it is off the top
    labelled: bool


class Chart(NamedTuple):
    quantity: str
    bottom: float
    top: float
    line: str
    band: str
    lab: str
    projection: str
    levels: list[Level]
    peak: tuple[float, float] | None  # the place and value of a spike that runs off the top


class Trends(NamedTuple):
    """Charts on one time axis."""

    start: float
    end: float
    now_x: float
    silent_x: float | None  # where the readings stop, if they have
    ticks: list[tuple[float, str]]
    marks: list[tuple[float, Event]]
    charts: list[Chart]
    condensed: bool


class _Scale(NamedTuple):
    zero: float
    full: float

    def at(self, value: _Number) -> _Number:
        return SIZE * (value - self.zero) / (self.full - self.zero)

    def each(self, values: Floats) -> list[int]:
        places: list[int] = np.rint(self.at(values)).clip(0, SIZE).astype(int).tolist()
        return places


def draw_trends(
    trend: Trend,
    span: float,
    now: float,
    limits: Limits,
    prognosis: Prognosis | None,
    events: Sequence[Event],
    silent: bool,
) -> Trends:
    values = np.concatenate(trend)["values"]
    first = np.fmin.reduce(values["first"], axis=None, initial=now)
    last = np.fmax.reduce(values["last"], axis=None, initial=-math.inf)
    start = min(now - HOUR, now - span if math.isfinite(span) else first)
    projected = bool(prognosis and prognosis.next_limit and not silent)
    across = _Scale(start, now + (now - start) * (_FUTURE if projected else 0))
    charts = [
        _chart(quantity, trend, across, limits, prognosis, projected)
        for quantity in QUANTITIES
        if values["count"][:, INDEX[quantity]].any()
    ]
    return Trends(
        start=start,
        end=across.full,
        now_x=across.at(now),
        silent_x=across.at(last) if silent and charts else None,
        ticks=[(across.at(time), label) for time, label in time_ticks(start, across.full).items()],
        marks=_marks(events, across),
        charts=charts,
        condensed=any(chart.band for chart in charts),
    )


def _measured(points: Points, quantity: str) -> Points:
    values = points["values"][:, INDEX[quantity]]
    return values[values["count"] > 0]


def _marks(events: Sequence[Event], across: _Scale) -> list[tuple[float, Event]]:
    """Of marks that would overlap, keep the gravest, and then the latest."""
    wanted = (event for event in events if event.alarm in TRANSFORMER_KINDS and event.event in ("raised", "escalated"))
    marks: list[tuple[float, Event]] = []
    for event in sorted(wanted, key=lambda event: (RANK[event.severity], event.time), reverse=True):
        x = across.at(event.time.timestamp())
        if 0 <= x <= SIZE and all(abs(x - taken) > _MARK_WIDTH for taken, _ in marks):
            marks.append((x, event))
    return marks[::-1]


def _chart(
    quantity: str,
    trend: Trend,
    across: _Scale,
    limits: Limits,
    prognosis: Prognosis | None,
    projected: bool,
) -> Chart:
    monitor, lab = (_measured(points, quantity) for points in trend)
    both = np.concatenate([monitor, lab])
    both = both[both["last"].argsort(kind="stable")]
    highest = _highest_to_fit(both)
    levels = _levels(quantity, highest, limits, prognosis)
    bottom = 0.0 - round_above(-both["least"].min())
    top = _top(highest, levels)
    up = _Scale(top, bottom)
    peak, latest = both[both["greatest"].argmax()], both[-1]
    # With no monitor, the samples themselves make the line.
    line, band = _trace(monitor if len(monitor) else lab, across, up, has_gaps=bool(len(monitor)))
    dots = zip(across.each(_middles(lab)) * 2, up.each(lab["least"]) + up.each(lab["greatest"]), strict=True)
    return Chart(
        quantity=quantity,
        bottom=bottom,
        top=top,
        line=line,
        band=band,
        lab="".join(f"M{x} {y}h0" for x, y in sorted({*dots})),
        projection=_projection(quantity, latest["last"], latest["mean"], prognosis, across, up) if projected else "",
        levels=_placed(levels, up),
        peak=(across.at(peak["greatest_at"]), peak["greatest"]) if peak["greatest"] > top else None,
    )


def _highest_to_fit(points: Points) -> float:
    """A spike long past would flatten all the rest, so it runs off the top. The latest readings always fit."""
    values, latest = points["greatest"], points["count"].sum() - points["count"].cumsum() < _LATEST_READINGS
    usual = max(np.quantile(values, _USUAL_SHARE, method="higher"), values[latest].max())
    return float(values[values <= _SPIKE_HEIGHT * usual].max() if usual > 0 else values.max())


def _levels(quantity: str, highest: float, limits: Limits, prognosis: Prognosis | None) -> dict[str, float]:
    levels = {"baseline": prognosis.baseline[quantity]} if prognosis and quantity in prognosis.baseline else {}
    if quantity in LIMITED_GASES:
        levels["typical"] = limits.typical[INDEX[quantity]]
        if highest > levels["typical"]:
            levels["high"] = limits.high[INDEX[quantity]]
    return levels


def _placed(levels: dict[str, float], up: _Scale) -> list[Level]:
    """The typical limit gives up its label where the high one would overprint it."""
    heights = {kind: up.at(value) for kind, value in levels.items() if 0 < value < math.inf}
    crowded = "high" in heights and heights["typical"] - max(heights["high"], 0) < _LABEL_HEIGHT
    labelled = ("high",) if crowded else ("high", "typical")
    return [Level(kind, levels[kind], y, kind in labelled) for kind, y in heights.items()]


def _top(highest: float, levels: dict[str, float]) -> float:
    """Leave room for the next limit where it is near, and never magnify a trace into a trend."""
    typical = levels.get("typical", math.inf)
    next_limit = levels.get("high", typical)
    if next_limit <= _LIMIT_REACH * highest:
        highest = max(highest, next_limit)
    least = typical / _LIMIT_REACH if math.isfinite(typical) else 0.0
    return round_above(max(highest * _HEADROOM, least, _LEAST_TOP))


def _trace(points: Points, across: _Scale, up: _Scale, has_gaps: bool) -> tuple[str, str]:
    """Return the line and, where readings share a column, the band that keeps every spike in sight."""
    after_gap = _after_gap(points, (across.full - across.zero) / COLUMNS) & has_gaps
    after_gap[0] = True
    x, starts = across.each(_middles(points)), np.flatnonzero(after_gap)
    mean, least, greatest = (up.each(points[field]) for field in ("mean", "least", "greatest"))
    band = (f"M{_points(x[run], greatest[run])} {_points(x[run][::-1], least[run][::-1])}z" for run in _runs(starts))
    return _line(x, mean, starts), "".join(band) if (points["count"] > 1).any() else ""


def _middles(points: Points) -> Floats:
    middles: Floats = (points["first"] + points["last"]) / 2
    return middles


def _after_gap(points: Points, column_seconds: float) -> NDArray[np.bool_]:
    """A gap is a wait that is wide enough to see, and far longer than the one before it or after it."""
    waits = points["first"][1:] - points["last"][:-1]
    within = (points["last"] - points["first"]) / np.maximum(points["count"] - 1, 1)
    before, after = (
        np.where(points["count"] > 1, within, beside) for beside in (np.r_[math.inf, waits], np.r_[waits, math.inf])
    )
    gaps = (waits > 2 * column_seconds) & (waits > _GAP_INTERVALS * np.minimum(before[:-1], after[1:]))
    return np.concatenate([[False], gaps])


def _runs(starts: NDArray[np.intp]) -> Iterable[slice]:
    return map(slice, starts, [*starts[1:], None])


def _line(x: list[int], y: list[int], starts: NDArray[np.intp]) -> str:
    """`h0` makes a lone reading a dot."""
    return "".join(f"M{_points(x[run], y[run])}h0" for run in _runs(starts))


def _points(x: list[int], y: list[int]) -> str:
    return " ".join(map("{},{}".format, x, y))


def _projection(
    quantity: str, time: float, value: float, prognosis: Prognosis | None, across: _Scale, up: _Scale
) -> str:
    """A wedge from the last reading, whose sides reach the next limit on its earliest and its latest day."""
    if not prognosis or not (heading := prognosis.next_limit) or heading.gas != quantity or value >= heading.limit:
        return ""
    days = (across.full - time) / DAY
    ends = (
        up.at(value + (heading.limit - value) * days / max(within, HOUR / DAY))
        for within in (heading.earliest_days, heading.latest_days)
    )
    return f"M{across.at(time):.0f},{up.at(value):.0f} {' '.join(f'{SIZE},{y:.0f}' for y in ends)}z"
