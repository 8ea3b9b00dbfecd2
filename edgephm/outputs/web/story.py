"""What a transformer's page tells besides its summary and its readings: episodes, evidence and the logbook."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Final, NamedTuple

from msgspec import Struct

from edgephm.outputs.web.past import Past
from edgephm.reading import Origin
from edgephm.records.event import Event, Severity
from edgephm.records.logbook import LogEntry
from edgephm.records.summary import Summary
from edgephm.times import DAY, parse_iso

SPANS: Final = ("day", "week", "month", "year", "all")  # period.js has their lengths
_FITTING_SPANS: Final = {"day": DAY, "week": 7 * DAY}
_LONG_AGO: Final = 15 * DAY
MOST_LEAD: Final = DAY  # of a monitor's clock; any more, and the chart would be mostly future


class Episode(Struct):
    """From the onset of gassing, or a change of its severity, until the next change or its end."""

    since: float
    until: float
    severity: Severity


class Forecast(Struct):
    gas: str
    time: float
    value: float
    limit: float
    days: tuple[float, float]


class Backdrop(Struct, rename="camel"):
    """What the script draws the readings against."""

    first: float
    last: float
    now: float
    span: str  # shown unless the address chooses another period
    origin: Origin
    silent: bool
    levels: dict[str, dict[str, float]]  # by quantity: its baseline and limits
    episodes: list[Episode]
    forecast: Forecast | None
    new_gas: dict[str, float] | None


class Story(NamedTuple):
    summary: Summary
    backdrop: Backdrop | None  # None until there is something to draw
    evidence: dict[str, Any]  # the latest for an active `gassing` alarm
    entries: list[LogEntry]  # oldest first
    sampled: set[datetime]  # the times of the laboratory's samples

    @property
    def calls(self) -> list[float]:
        return [entry.time.timestamp() for entry in self.entries if entry.what in ("raised", "escalated")]


def story_of(summary: Summary, past: Past) -> Story:
    gassing = [event for event in past.events(summary.transformer) if event.alarm == "gassing"]
    told = (event.evidence for event in reversed(gassing) if event.evidence and "rise" in event.evidence)
    evidence = next(told, {}) if summary.gassing else {}
    entries = past.logbook(summary.transformer)
    sampled = {entry.at or entry.time for entry in entries if entry.kind == "sample"}
    return Story(summary, _backdrop(summary, past, gassing, evidence.get("rise")), evidence, entries, sampled)


def _backdrop(summary: Summary, past: Past, gassing: Sequence[Event], rise: dict[str, float] | None) -> Backdrop | None:
    now, latest = summary.time.timestamp(), summary.latest
    readings = past.readings(summary.transformer, -math.inf, now + MOST_LEAD)
    drawn = (each.time for each in readings if not (each.doubtful_time or each.is_blank))
    if (first := next(drawn, None)) is None:
        return None
    times = [value.time for value in summary.values.values()] + ([latest.time] if latest and latest.time else [])
    last = max([first, *(time.timestamp() for time in times if time.timestamp() <= now + MOST_LEAD)])
    origins = (each.origin for each in summary.values.values())
    origin: Origin = latest.origin if latest else next(origins, "monitor")
    is_sparse = now - last > _LONG_AGO or origin == "lab"
    fitting = (span for span, length in _FITTING_SPANS.items() if now - first <= length)
    return Backdrop(
        first=first,
        last=last,
        now=now,
        span="all" if is_sparse else next(fitting, "month"),
        origin=origin,
        silent=summary.is_silent and latest is not None,
        levels=_levels(summary),
        episodes=episodes(gassing, max(now, last) if not summary.is_silent else last),
        forecast=_forecast(summary),
        new_gas=rise,
    )


def episodes(events: Iterable[Event], now: float) -> list[Episode]:
    found: list[Episode] = []
    ongoing: Episode | None = None
    for event in events:
        time, is_news = event.time.timestamp(), event.event in ("raised", "escalated", "updated")
        if ongoing and (event.event == "cleared" or (is_news and event.severity != ongoing.severity)):
            ongoing.until, ongoing = time, None
        if is_news and not ongoing:
            onset = parse_iso(event.evidence["onset"]) if event.evidence and "onset" in event.evidence else time
            ongoing = Episode(max(min(onset, time), found[-1].until if found else -math.inf), now, event.severity)
            found.append(ongoing)
    return found


def _levels(summary: Summary) -> dict[str, dict[str, float]]:
    baselines = summary.latest.prognosis.baseline if summary.latest and summary.latest.prognosis else {}
    levels = {}
    for quantity, value in summary.values.items():
        known = {"baseline": baselines.get(quantity), "typical": value.typical, "high": value.high}
        levels[quantity] = {kind: level for kind, level in known.items() if level}
    return levels


def _forecast(summary: Summary) -> Forecast | None:
    heading = summary.latest and summary.latest.prognosis and summary.latest.prognosis.next_limit
    if not heading or summary.unknown or not (present := summary.values.get(heading.gas)):
        return None
    is_beside_the_point = summary.gassing and heading.gas not in ("c2h2", summary.gassing.gas)
    if is_beside_the_point or present.value >= heading.limit:
        return None
    days = heading.earliest_days, heading.latest_days
    return Forecast(heading.gas, present.time.timestamp(), present.value, heading.limit, days)
