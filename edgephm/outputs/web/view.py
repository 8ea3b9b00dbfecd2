"""What a transformer's page shows besides its summary and its readings: episodes, evidence and the logbook."""

import math
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, Final, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from edgephm.outputs.web.histories import Histories
from edgephm.reading import Origin, Reading
from edgephm.records.event import Action, Event, Severity
from edgephm.records.logbook import LogEntry, last_void_at, logbook
from edgephm.records.summary import Summary
from edgephm.times import DAY, as_datetime, parse_iso

SPANS: Final = ("day", "week", "month", "year", "all")  # period.js has their lengths
_FITTING_SPANS: Final = {"day": DAY, "week": 7 * DAY}
_LONG_AGO: Final = 15 * DAY
_FILL_A_MONTH: Final = 8  # readings
_LATEST_ACTIONS: Final = 3
MOST_LEAD: Final = DAY  # of a monitor's clock; any more, and the chart would be mostly future


class EpisodeBand(Struct):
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


class ChartContext(Struct, rename="camel"):
    """What the script draws the readings against."""

    first: float
    last: float
    now: float
    span: str  # shown unless the address chooses another period
    origin: Origin
    silent: bool
    levels: dict[str, dict[str, float]]  # by quantity: its baseline and limits
    episodes: list[EpisodeBand]
    forecast: Forecast | None
    new_gas: dict[str, float] | None


class TransformerView(NamedTuple):
    summary: Summary
    chart_context: ChartContext | None  # None until there is something to draw
    evidence: dict[str, Any]  # the latest for an active `gassing` alarm
    entries: list[LogEntry]  # oldest first
    is_whole: bool  # whether those are all the entries
    latest_actions: list[LogEntry]  # the last few by people, whatever the period
    sampled: set[datetime]  # the times that may have been given as a date alone

    @property
    def calls(self) -> list[float]:
        return [entry.time.timestamp() for entry in self.entries if entry.what in ("raised", "escalated")]


def view_of(
    summary: Summary, histories: Histories, most: int = sys.maxsize, until: float = math.inf
) -> TransformerView:
    """A logbook of more than `most` entries is cut to the last of them up to `until`."""
    name = summary.transformer
    gassing = list(histories.gassing_events(name))
    told = (event.evidence for event in reversed(gassing) if event.evidence and "rise" in event.evidence)
    evidence = next(told, {}) if summary.gassing else {}
    events, actions, samples = (
        list(histories.events(name, most, math.inf)),
        list(histories.actions(name)),
        list(histories.samples(name)),
    )

    entries, is_whole = _last_entries(events, actions, samples, most, math.inf)
    if not is_whole and until < math.inf:
        entries, _ = _last_entries(list(histories.events(name, most, until)), actions, samples, most, until)
    by_people = logbook(events, [action for action in actions if action.by][-_LATEST_ACTIONS:])
    latest_actions = [entry for entry in by_people if entry.by and entry.kind != "alarm"]
    sampled = {as_datetime(sample.time) for sample in samples} | {action.at for action in actions if action.at}
    voids = [action for action in actions if action.action in ("void", "undo-void")]
    upheld = [event for event in gassing if not _is_withdrawn(event, voids)]
    chart_context = _chart_context(summary, histories, upheld, evidence.get("rise"))
    return TransformerView(summary, chart_context, evidence, entries, is_whole, latest_actions, sampled)


def _last_entries(
    events: Sequence[Event], actions: Iterable[Action], samples: Iterable[Reading], most: int, until: float
) -> tuple[list[LogEntry], bool]:
    """They go back no further than the events do, so that they have no holes. Also says if nothing came before."""
    since = events[0].time.timestamp() if len(events) == most else -math.inf
    entries = logbook(
        (event for event in events if event.time.timestamp() > since),
        (action for action in actions if since < action.time.timestamp() <= until),
        (sample for sample in samples if since < sample.time <= until),
    )
    return entries[-most:], len(events) < most and len(entries) <= most


def _chart_context(
    summary: Summary, histories: Histories, gassing: Sequence[Event], rise: dict[str, float] | None
) -> ChartContext | None:
    now, latest = summary.time.timestamp(), summary.latest
    readings = histories.readings(summary.transformer, -math.inf, now + MOST_LEAD)
    drawn = (each.time for each in readings if not (each.doubtful_time or each.is_blank))
    if (first := next(drawn, None)) is None:
        return None
    times = [value.time for value in summary.values.values()] + ([latest.time] if latest and latest.time else [])
    last = max([first, *(time.timestamp() for time in times if time.timestamp() <= now + MOST_LEAD)])
    origins = (each.origin for each in summary.values.values())
    origin: Origin = latest.origin if latest else next(origins, "monitor")
    fitting = (span for span, length in _FITTING_SPANS.items() if now - first <= length)
    lately = list(islice(histories.readings(summary.transformer, now - 30 * DAY, last), _FILL_A_MONTH))
    usual = next(fitting, "month" if len(lately) == _FILL_A_MONTH else "all")
    return ChartContext(
        first=first,
        last=last,
        now=now,
        span="all" if now - last > _LONG_AGO or origin == "lab" else usual,
        origin=origin,
        silent=summary.is_silent and latest is not None,
        levels=_levels(summary),
        episodes=episodes(gassing, _standing(summary, last if summary.is_silent else max(now, last))),
        forecast=_forecast(summary),
        new_gas=rise,
    )


def episodes(events: Iterable[Event], standing: EpisodeBand | None) -> list[EpisodeBand]:
    """`standing` is today's. Any other that never cleared, as when an imported log ends, lasts until its last news."""
    found: list[EpisodeBand] = []
    ongoing: EpisodeBand | None = None
    for event in events:
        time = event.time.timestamp()
        if event.event == "cleared" and ongoing:
            ongoing.until, ongoing = time, None
        elif event.event in ("raised", "escalated", "updated"):
            onset = parse_iso(event.evidence["onset"]) if event.evidence and "onset" in event.evidence else time
            if ongoing and (event.event != "raised" or onset <= ongoing.until):
                ongoing.until = time
            if not ongoing or ongoing.until < time or event.severity != ongoing.severity:
                ongoing = EpisodeBand(
                    max(min(onset, time), found[-1].until if found else -math.inf), time, event.severity
                )
                found.append(ongoing)
    if standing and ongoing and ongoing.until >= standing.since:
        ongoing.until = max(ongoing.until, standing.until)
    elif standing:
        found.append(replace(standing, since=max(standing.since, found[-1].until if found else -math.inf)))
    return found


def _standing(summary: Summary, until: float) -> EpisodeBand | None:
    severity = next((alarm.severity for alarm in summary.alarms if alarm.alarm == "gassing" and alarm.active), None)
    return EpisodeBand(summary.gassing.onset.timestamp(), until, severity) if summary.gassing and severity else None


def _is_withdrawn(event: Event, voids: Sequence[Action]) -> bool:
    """Whether it is news of a reading that stands voided, which the charts do not show either."""
    last = last_void_at(voids, event.measured or event.time)
    return event.event != "cleared" and last is not None and last.action == "void"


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
