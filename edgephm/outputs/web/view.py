"""Gathers what the page shows of one transformer."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Final, NamedTuple

import numpy as np

from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.diagnosis.limits import LIMITED_GASES, Limits, limits_for
from edgephm.outputs.web.figures import Figure, pentagon_figure, triangle_figure
from edgephm.outputs.web.trends import COLUMNS, Trends, draw_trends
from edgephm.outputs.web.verdict import Verdict, verdict_on
from edgephm.reading import ABSENT, INDEX, KEY_GASES, QUANTITIES, Reading
from edgephm.records.diagnosis import Diagnosis
from edgephm.records.event import Event
from edgephm.records.prognosis import Rate
from edgephm.records.status import TransformerStatus
from edgephm.store.points import Floats, blank_rows, in_total
from edgephm.store.trend import Drawable, Trend
from edgephm.times import DAY, YEAR

SPANS: Final = {"day": DAY, "week": 7 * DAY, "month": 30 * DAY, "year": YEAR, "all": math.inf}
MAX_EVENTS: Final = 500

_PATH_READINGS: Final = 168
_PATH_POINTS: Final = 12
_SIGNIFICANT_ERRORS: Final = 3
_NOTICEABLE_A_DAY: Final = 0.001  # of the level
_UNMEASURED: Final = (ABSENT,) * len(QUANTITIES)


class Summary(NamedTuple):
    """A transformer's line in the overview."""

    status: TransformerStatus
    verdict: Verdict
    limits: Limits

    def value(self, quantity: str) -> float | None:
        return self.status.latest.gases.get(quantity) if self.status.latest else None

    def over(self, quantity: str) -> str | None:
        """Which limit the latest value exceeds."""
        value = self.value(quantity)
        if value is None or quantity not in LIMITED_GASES or value <= self.limits.typical[INDEX[quantity]]:
            return None
        return "high" if value > self.limits.high[INDEX[quantity]] else "typical"

    def rate(self, quantity: str) -> Rate | None:
        """The most recent rate that stands clear of its error, and is fast enough to matter."""
        prognosis = self.status.latest and self.status.latest.prognosis
        if not prognosis or self.verdict.silent or not (rates := prognosis.rates.get(quantity)):
            return None
        least = _NOTICEABLE_A_DAY * (self.value(quantity) or math.inf)
        known = (rate for rate in (rates.day, rates.week, rates.month) if rate)
        return next(
            (rate for rate in known if abs(rate.ppm_per_day) > max(_SIGNIFICANT_ERRORS * rate.error, least)), None
        )


class Quality(NamedTuple):
    readings: int
    lab: int
    blank: int
    doubtful_time: int
    interval: float | None
    longest_gap: float | None


class Detail(NamedTuple):
    summary: Summary
    diagnoser: Diagnoser
    now: float
    trends: dict[str, Trends]  # by span
    span: str  # the one shown first
    figures: list[Figure]
    new_gas: Diagnosis | None  # of the rise behind an active gassing alarm
    events: list[Event]  # newest first
    quality: Quality


def summarise(status: TransformerStatus, diagnoser: Diagnoser) -> Summary:
    latest = status.latest
    time = latest.time.timestamp() if latest and latest.time else None
    values = _values(latest)
    return Summary(
        status, verdict_on(status), limits_for(diagnoser.asset, time, values[INDEX["o2"]], values[INDEX["n2"]])
    )


def worst_first(summary: Summary) -> tuple[int, bool, str]:
    waiting = any(alarm.state == "unacknowledged" for alarm in summary.status.alarms)
    return summary.verdict.rank, not waiting, summary.status.name


def fitting_span(history: Drawable, status: TransformerStatus, now: float) -> str:
    """A month, unless the readings go back less far, or a month would hold too few of them."""
    month = history.trend(status.name, now - SPANS["month"], now, about=1)
    if not len(month.monitor) or (status.age or 0) > SPANS["month"] / 2:
        return "all"
    first = np.fmin.reduce(np.concatenate(month)["first"])
    return next((span for span in ("day", "week") if now - first <= SPANS[span]), "month")


def detail_of(
    summary: Summary, diagnoser: Diagnoser, history: Drawable, events: Sequence[Event], now: float, spans: Sequence[str]
) -> Detail:
    """The first of `spans` is shown first. The others are left out where there are only samples."""
    name, latest = summary.status.name, summary.status.latest
    prognosis = latest.prognosis if latest else None
    rise = _rise(summary.status, events)
    longest = max(spans, key=SPANS.__getitem__)
    whole = history.trend(name, now - SPANS[longest], now, COLUMNS)
    trends = {
        span: whole if span == longest else history.trend(name, now - SPANS[span], now, COLUMNS)
        for span in (spans if len(whole.monitor) else spans[:1])
    }
    recent = history.last_readings(name, now - SPANS[longest], now, _PATH_READINGS)
    path, point = _recent_path(recent), _values(latest)
    figures = [triangle_figure(diagnoser.asset.fluid, path, point, rise or _UNMEASURED)]
    if diagnoser.asset.fluid == "mineral":
        figures.append(pentagon_figure(path, point, rise or _UNMEASURED))
    return Detail(
        summary=summary,
        diagnoser=diagnoser,
        now=now,
        trends={
            span: draw_trends(trend, SPANS[span], now, summary.limits, prognosis, events, summary.verdict.silent)
            for span, trend in trends.items()
        },
        span=spans[0],
        figures=[figure for figure in figures if figure.latest or figure.path],
        new_gas=diagnoser.diagnose(Reading("", ABSENT, rise)) if rise else None,
        events=list(reversed(events[-MAX_EVENTS:])),
        quality=_quality(whole),
    )


def _values(diagnosis: Diagnosis | None) -> tuple[float, ...]:
    found = (diagnosis.gases.get(quantity) if diagnosis else None for quantity in QUANTITIES)
    return tuple(ABSENT if value is None else value for value in found)


def _rise(status: TransformerStatus, events: Sequence[Event]) -> tuple[float, ...] | None:
    """The gas that the active gassing alarm was last named by."""
    if not any(alarm.active and alarm.alarm == "gassing" for alarm in status.alarms):
        return None
    rises = (event.evidence.get("rise") for event in reversed(events) if event.alarm == "gassing" and event.evidence)
    rise = next(filter(None, rises), None)
    return rise and tuple(rise.get(gas, ABSENT) if gas in KEY_GASES else ABSENT for gas in QUANTITIES)


def _recent_path(readings: Sequence[Reading]) -> list[list[float]]:
    """Medians of the last readings in a few groups, so that the path shows movement rather than noise."""
    values = [reading.values for reading in readings if not reading.doubtful_time]
    recent = np.maximum(values, 0).reshape(-1, len(QUANTITIES))
    recent = recent[~blank_rows(recent), : len(KEY_GASES)]
    if all(reading.origin == "lab" for reading in readings):
        recent = recent[-_PATH_POINTS:]
    ends = np.linspace(0, len(recent), min(len(recent), _PATH_POINTS) + 1).astype(int)
    return [_medians(recent[start:end]) for start, end in pairwise(ends)]


def _medians(rows: Floats) -> list[float]:
    columns = (column[~np.isnan(column)] for column in rows.T)
    return [float(np.median(column)) if len(column) else ABSENT for column in columns]


def _quality(trend: Trend) -> Quality:
    monitor, lab = map(in_total, trend)
    readings, blank, doubtful_time = (
        int(monitor[count] + lab[count]) for count in ("readings", "blank", "doubtful_time")
    )
    paced = monitor if monitor["readings"] else lab
    waits = (None if math.isnan(paced[wait]) else float(paced[wait]) for wait in ("usual_wait", "longest_wait"))
    return Quality(readings, int(lab["readings"]), blank, doubtful_time, *waits)
