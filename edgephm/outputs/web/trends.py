"""Gas trends as SVG paths in a square of SIZE units, which the page stretches to fit."""

import math
from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.limits import LIMITED_GASES, Limits
from edgephm.outputs.web.axes import round_above, time_ticks
from edgephm.reading import CO2, INDEX, QUANTITIES, QUANTITY
from edgephm.records.event import RANK, TRANSFORMER_KINDS, Event
from edgephm.records.prognosis import Prognosis
from edgephm.store.history import Series
from edgephm.times import DAY, HOUR

Floats = NDArray[np.float64]
_Number = TypeVar("_Number", float, Floats)

SIZE: Final = 1000
_COLUMNS: Final = 380  # longer series are drawn as each column's mean, least and greatest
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


def blank_rows(values: Floats) -> NDArray[np.bool_]:
    """No oil is free of CO2 and all else too: a monitor that says so has not measured."""
    blank: NDArray[np.bool_] = (values[:, CO2] == 0) & ~(values[:, :CO2] > 0).any(axis=1)
    return blank


def draw_trends(
    series: Series,
    span: float,
    now: float,
    limits: Limits,
    prognosis: Prognosis | None,
    events: Sequence[Event],
    silent: bool,
) -> Trends:
    shown = (series.times >= now - span) & ~series.doubtful_time & ~blank_rows(series.values)
    times, lab = series.times[shown], series.lab[shown]
    start = min(now - HOUR, now - span if math.isfinite(span) else times.min(initial=now))
    projected = bool(prognosis and prognosis.next_limit and not silent)
    across = _Scale(start, now + (now - start) * (_FUTURE if projected else 0))
    charts = [
        _chart(quantity, times, values, lab, across, limits, prognosis, projected)
        for quantity, column in zip(QUANTITIES, series.values.T, strict=True)
        if not np.isnan(values := column[shown]).all()
    ]
    return Trends(
        start=start,
        end=across.full,
        now_x=across.at(now),
        silent_x=across.at(times[-1]) if silent and len(times) else None,
        ticks=[(across.at(time), label) for time, label in time_ticks(start, across.full).items()],
        marks=_marks(events, across),
        charts=charts,
        condensed=int(np.count_nonzero(~lab)) > 2 * _COLUMNS,
    )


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
    times: Floats,
    values: Floats,
    lab: NDArray[np.bool_],
    across: _Scale,
    limits: Limits,
    prognosis: Prognosis | None,
    projected: bool,
) -> Chart:
    measured = ~np.isnan(values)
    times, values, lab = times[measured], values[measured], lab[measured]
    if QUANTITY[quantity].is_concentration:
        values = np.maximum(values, 0)  # below a detection limit
    highest = _highest_to_fit(values)
    levels = _levels(quantity, highest, limits, prognosis)
    bottom = 0.0 - round_above(-values.min())
    top = _top(highest, levels)
    up = _Scale(top, bottom)
    peak = values.argmax()
    joined = lab if lab.all() else ~lab  # with no monitor, the samples themselves make the line
    line, band = _trace(times[joined], values[joined], across, up, has_gaps=not lab.all())
    return Chart(
        quantity=quantity,
        bottom=bottom,
        top=top,
        line=line,
        band=band,
        lab="".join(
            f"M{x} {y}h0" for x, y in sorted({*zip(across.each(times[lab]), up.each(values[lab]), strict=True)})
        ),
        projection=_projection(quantity, times[-1], values[-1], prognosis, across, up) if projected else "",
        levels=_placed(levels, up),
        peak=(across.at(times[peak]), values[peak]) if values[peak] > top else None,
    )


def _highest_to_fit(values: Floats) -> float:
    """A spike long past would flatten all the rest, so it runs off the top. The latest readings always fit."""
    usual = max(np.quantile(values, _USUAL_SHARE, method="higher"), values[-_LATEST_READINGS:].max())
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


def _trace(times: Floats, values: Floats, across: _Scale, up: _Scale, has_gaps: bool) -> tuple[str, str]:
    """Return the line and, where readings share a column, the band that keeps every spike in sight."""
    column_seconds = (across.full - across.zero) / _COLUMNS
    after_gap = _after_gap(times, column_seconds) & has_gaps
    after_gap[0] = True
    if len(times) <= 2 * _COLUMNS:
        return _line(across.each(times), up.each(values), np.flatnonzero(after_gap)), ""
    # Columns keep to the clock, so that the drawing does not shimmer as time passes.
    firsts = np.flatnonzero(after_gap | (np.diff(times // column_seconds, prepend=math.inf) != 0))
    counts = np.diff(firsts, append=len(times))
    x = across.each(np.add.reduceat(times, firsts) / counts)
    mean = up.each(np.add.reduceat(values, firsts) / counts)
    least, greatest = (up.each(extreme.reduceat(values, firsts)) for extreme in (np.minimum, np.maximum))
    starts = np.flatnonzero(after_gap[firsts])
    band = "".join(
        f"M{_points(x[run], greatest[run])} {_points(x[run][::-1], least[run][::-1])}z" for run in _runs(starts)
    )
    return _line(x, mean, starts), band


def _after_gap(times: Floats, column_seconds: float) -> NDArray[np.bool_]:
    """A gap is a wait that is wide enough to see, and far longer than the one before it or after it."""
    waits = np.diff(times, prepend=times[0])
    padded = np.concatenate([[math.inf, math.inf], waits[1:], [math.inf]])
    usual = np.minimum(padded[:-2], padded[2:])
    gaps: NDArray[np.bool_] = (waits > 2 * column_seconds) & (waits > _GAP_INTERVALS * usual)
    return gaps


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
