"""The health of one transformer: one input goes in, events come out, and all that it knows can be saved."""

import math
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter, le
from typing import Final, NamedTuple, get_args

import msgspec
from msgspec import Struct, field, structs

from edgephm.config.alarms import AlarmSettings
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.errors import InputError
from edgephm.health.alarms import AlarmSet, SavedAlarms
from edgephm.health.assess.assessors import ASSESSED, assess
from edgephm.health.detector import READ_KINDS, Detector, DetectorConfig, SavedDetector, Work
from edgephm.health.inputs import Arrival, Condition, Input, Provenance, Relearn, Tick
from edgephm.health.lifecycle import Finding
from edgephm.health.relearning import Backlog, Override, Rebaseline, Relearning, Voiding
from edgephm.health.reporter import Reporter, compare, findings
from edgephm.health.timeline import ASSUMED_INTERVAL, BACKLOG_ARRIVES_WITHIN, STALE_INTERVALS
from edgephm.reading import ORIGINS, Origin, Reading
from edgephm.records.assessment import Assessment
from edgephm.records.diagnosis import Prognosis
from edgephm.records.event import GATEWAY, TRANSFORMER_KINDS, Action, Alarm, Event
from edgephm.records.status import Validity
from edgephm.times import spoken

# What people were told and what they did, which is durable; and what was learned, which the history can rebuild.
Saved = tuple[bytes, bytes]

_WRONG_CLOCK: Final = (
    "The monitor's readings claim times in the future or long past, so they are assessed at their time of arrival.",
    "Check its clock and the gateway's. If its times state no zone, set `timezone`.",
)


class DamagedStateError(InputError):
    """Saved state that cannot be read, though the history can rebuild most of it."""


class Received(NamedTuple):
    reading: Reading  # to be stored, with what was made of its time
    late: bool
    events: list[Event]


class _Durable(Struct):
    """Saved by the names of its fields, so adding one with a default needs no migration."""

    alarms: SavedAlarms = field(default_factory=SavedAlarms)
    detectors: dict[Origin, SavedDetector] = {}
    rebaselines: list[Rebaseline] = []  # in the order they were made
    backlogs: dict[Origin, Backlog] = {}


_encode = msgspec.msgpack.Encoder().encode
_has_gas = attrgetter("has_gas")


class Tracker:
    def __init__(
        self, name: str, settings: AlarmSettings, diagnoser: Diagnoser, provenance: Provenance, saved: Saved | None
    ) -> None:
        try:
            self._durable = durable = msgspec.msgpack.decode(saved[0], type=_Durable) if saved else _Durable()
            learned = saved[1] if saved else b""
            config = DetectorConfig.of(settings, diagnoser, provenance.zone)
            self._detectors = {each: Detector(each, config, durable.detectors.get(each), learned) for each in ORIGINS}
        except (msgspec.DecodeError, ValueError, TypeError, IndexError, AttributeError) as error:
            raise DamagedStateError(f"the alarm state of {name} is damaged ({error}); restore a backup") from None
        self.name, self._stated_interval = name, settings.interval or diagnoser.instrument.cycle
        self.gateway, self.diagnoser = provenance.gateway, diagnoser
        self._alarms = AlarmSet(name, provenance, durable.alarms)
        self._relearnings: dict[Origin, Relearning] = {}
        self._explained_silence = 0.0  # by a link that was down
        self._vouched_until = -math.inf  # readings that keep coming are current, whatever times they claim
        for origin, detector in self._detectors.items():
            for kind, cause in self._alarms.causes(origin).items():
                if kind in ASSESSED:
                    detector.assessors.adopt(cause)
            if detector.has_forgotten:  # nor can it judge the readings that come meanwhile
                self._queue(origin, Backlog(math.nextafter(detector.pace.last, math.inf), math.inf, afresh=True))

    @property
    def expected_interval(self) -> float | None:
        """Seconds between readings: as configured, else the monitor's cycle, else as learned."""
        return self._stated_interval or self._detectors["monitor"].pace.interval

    @property
    def _interval(self) -> float:
        return self.expected_interval or ASSUMED_INTERVAL

    @property
    def last_time(self) -> float | None:
        """The time of the monitor's latest reading of gases."""
        return last if (last := self._detectors["monitor"].last_time) > -math.inf else None

    @property
    def has_backlog(self) -> bool:
        """Whether `Relearn` has work to do."""
        return bool(self._durable.backlogs)

    def step(self, happened: Input) -> list[Event]:
        match happened:
            case list():
                runs = groupby(happened, attrgetter("origin"))
                return [event for origin, run in runs for event in self._read(origin, list(run))]
            case Tick():
                return self._alarms.expire(happened.time) + self._check_silence(happened)
            case Condition(time, kind, severity, message, advice, is_new, source):
                finding = Finding(time, kind, source, severity, message, advice, tell="call" if is_new else None)
                return self._alarms.take(finding)
            case Relearn():
                return self._relearn(happened) if self.has_backlog else []
            case Action(action="rebaseline" | "undo-rebaseline"):
                return self._rebaseline(happened)
            case Action():
                return self._alarms.act(happened)

    def receive(self, arrival: Arrival, position: int) -> Received:
        """Step with a live reading, at a time that can be believed. One that is late waits for `Relearn`."""
        claimed = arrival.reading
        detector, interval = self._detectors[claimed.origin], self._interval
        waited = detector.clocks.waited(arrival)
        reading = detector.clocks.place(arrival, detector.pace, interval, detector.is_behind)
        degassings = (each.time for each in self._durable.rebaselines if each.work == "degassed")
        if not reading or (claimed.origin == "lab" and any(claimed.time < time for time in degassings)):
            self.hold([claimed], position)
            return Received(claimed, True, [])
        if waited is not None and claimed.has_gas:
            self._vouched_until = arrival.at.time + _overdue_after(min(waited, interval))
        events = self._read(claimed.origin, [reading])
        if self._detectors["monitor"].clocks.is_any_wrong(arrival.at.time):
            events += self._alarms.take(Finding(arrival.at.time, "sensor", "clock", "advisory", *_WRONG_CLOCK))
        elif self._alarms.is_active("sensor"):
            events += self._alarms.take(
                Finding(arrival.at.time, "sensor", "clock", None, "The monitor's clock is right.")
            )
        return Received(reading, False, events)

    def hold(self, readings: Sequence[Reading], position: int) -> None:
        """Note readings that are being stored after a place in the journal, for `Relearn` to judge in order."""
        for origin in ORIGINS:
            if times := [reading.judged_time for reading in readings if reading.origin == origin]:
                self._queue(origin, Backlog(min(times), max(times), position))

    def withdraw(self, origin: Origin, since: float, until: float, by: str) -> None:
        """Note that a person has filed an instrument's readings between two times under the other one."""
        override = Override(by, until, f"{by} corrected the origin of these readings.", withdraws=True)
        is_urgent = any(cause.severity == "critical" and cause.rising for cause in self._alarms.causes(origin).values())
        rests_on_them = until >= self._detectors[origin].pace.last
        self._queue(origin, Backlog(since, afresh=True, override=override if rests_on_them and not is_urgent else None))

    def void(self, rows: list[tuple[int, Reading]], action: Action) -> None:
        """Note that a person is taking readings out of the history, each with its place in the journal."""
        for _, reading in rows:
            detector = self._detectors[reading.origin]
            episode, causes = detector.standing.episode, self._alarms.causes(reading.origin)
            if reading.judged_time >= (episode.onset if episode.severity else detector.state.time):
                self._alarms.require_insistence(action, [kind for kind in causes if causes[kind].rising], "clear")
        self.rejudge(Voiding(action.by, rows, action.insist))

    def rejudge(self, voiding: Voiding) -> None:
        """Have the alarms judged without some readings. Unless it insists, no critical one that is rising can end."""
        for origin in ORIGINS:
            if rows := [row for row in voiding.rows if row[1].origin == origin]:
                own = structs.replace(voiding, rows=rows)
                self._queue(origin, Backlog(min(own.times), afresh=True, voiding=own))

    def unvoid(self, readings: Sequence[Reading]) -> None:
        """Note that voided readings are back in the history. Whatever they show is announced again."""
        back = {(reading.time, repr(reading.values)) for reading in readings}
        for origin, detector in self._detectors.items():
            if not (times := [reading.judged_time for reading in readings if reading.origin == origin]):
                continue
            self._queue(origin, Backlog(min(times), max(*times, detector.pace.last), afresh=True))
            if voiding := (backlog := self._durable.backlogs[origin]).voiding:  # it has yet to be judged
                rows = [row for row in voiding.rows if (row[1].time, repr(row[1].values)) not in back]
                backlog.voiding = structs.replace(voiding, rows=rows) if rows else None

    def adopt(self, other: "Tracker") -> None:
        """Take over from the tracker of another gateway, whose readings are now in the history. No alarm is lowered."""
        rebaselines = self._durable.rebaselines
        rebaselines[:0] = [each for each in other._durable.rebaselines if each not in rebaselines]
        for origin, theirs in other._detectors.items():
            mine = self._detectors[origin]
            is_as_late = theirs.pace.last >= mine.pace.last
            mine.assessors.remember(theirs.assessors, corrected=(math.inf, -math.inf))
            for kind in READ_KINDS:
                gain = theirs.severity(kind) - mine.severity(kind)
                # A level that was dealt with there is the same level here. New gas may not be the same gas.
                is_known = kind != "gassing" and self._alarms.state_of(kind) == "unacknowledged"
                if gain > 0 or (gain == 0 and (is_as_late or is_known)):
                    mine.take_over(kind, theirs)
                    if kind in other._alarms.causes(origin):
                        self._alarms.inherit(kind, origin, other._alarms)
            if theirs.pace.last > mine.pace.last:
                mine.pace, mine.standing.started_at = theirs.pace, theirs.standing.started_at
            mine.standing.watched_since = min(mine.standing.watched_since, theirs.standing.watched_since)
            unheard = Backlog(math.nextafter(theirs.pace.last, math.inf), afresh=True)
            self._queue(origin, structs.replace(unheard.joined(other._durable.backlogs.get(origin)), position=math.inf))
        if other._alarms.causes("comparison") and not self._alarms.causes("comparison"):
            self._alarms.inherit("sensor", "comparison", other._alarms)
        self._alarms.adopt_handling(other._alarms)

    def relearn_everything(self) -> None:
        """Have the whole history judged, and whatever it leaves standing announced."""
        for origin in ORIGINS:
            self._queue(origin, Backlog(-math.inf, afresh=True))

    def began_with(self, other: "Tracker") -> bool:
        """Whether both have watched since the very same readings."""
        return any(math.inf > own == theirs for own, theirs in zip(self._beginnings, other._beginnings, strict=True))

    def continues(self, other: "Tracker") -> bool:
        """Whether it has followed the transformer for all the time that the other has, and so knows better."""
        as_late = all(self._detectors[each].pace.last >= other._detectors[each].pace.last for each in ORIGINS)
        return as_late and all(map(le, self._beginnings, other._beginnings)) and min(other._beginnings) < math.inf

    @property
    def _beginnings(self) -> list[float]:
        return [detector.standing.watched_since for detector in self._detectors.values()]

    def await_answers_as(self, other: "Tracker") -> None:
        """Have the calls that are unanswered in another tracker be so in this one."""
        self._alarms.reopen({alarm.event_id for alarm in other.alarms() if alarm.state == "unacknowledged"})

    def inherit(self, other: "Tracker") -> None:
        """Take over the standing alarms of a tracker that has followed the same transformer for as long or longer."""
        for origin, theirs in other._detectors.items():
            mine, ranks = self._detectors[origin], {kind: own.rank for kind, own in self._alarms.causes(origin).items()}
            for kind, cause in other._alarms.causes(origin).items():
                gains = cause.rank - ranks.get(kind, 0), theirs.pace.last - mine.pace.last
                if kind in TRANSFORMER_KINDS and min(gains) >= 0 and any(gains):
                    self._alarms.inherit(kind, origin, other._alarms)
                    mine.take_over(kind, theirs)

    def detector(self, origin: Origin) -> Detector:
        return self._detectors[origin]

    def alarms(self) -> list[Alarm]:
        """Return every alarm that has ever been other than normal."""
        return self._alarms.alarms()

    def prognosis(self) -> Prognosis | None:
        return self._detectors["monitor"].prognosis() or self._detectors["lab"].prognosis()

    def assessment(self) -> Assessment:
        monitor, lab = self._detectors["monitor"], self._detectors["lab"]
        return assess(monitor.assessors, lab.assessors, monitor.clocks, monitor.pace.last)

    def validity(self) -> Validity:
        """Say how far the latest readings vouch for the transformer."""
        monitor, lab, until = self._detectors["monitor"], self._detectors["lab"], math.inf
        latest = lab if lab.pace.last_timed > monitor.pace.last_timed else monitor
        if self._are_due(latest):
            until = max(latest.last_time + _overdue_after(self._interval), self._vouched_until)
        return Validity(latest.why_blind(), until)

    def save(self) -> Saved:
        parts = {
            origin: each.save()
            for origin, each in self._detectors.items()
            if each.pace.last > -math.inf or self._alarms.causes(origin)  # a restore keeps alarms without readings
        }
        self._durable.detectors = {origin: durable for origin, (durable, _) in parts.items()}
        return _encode(self._durable), b"".join(learned for _, learned in parts.values())

    def _read(self, origin: Origin, readings: list[Reading]) -> list[Event]:
        detector, alarms, events = self._detectors[origin], self._alarms, []
        compared = origin == "lab" and self.last_time is not None
        if alarms.is_active("stale") and not compared and (back := next(filter(_has_gas, readings), None)):
            time = back.judged_time - detector.clocks.lead
            events += alarms.take(Finding(time, "stale", "gateway", None, "Readings are back."))
        for run in ([reading] for reading in readings) if compared else [readings]:
            events += (event for finding in findings(detector, run) for event in alarms.take(finding))
            events += self._compare() if compared else ()
        if causes := alarms.causes(origin):  # an alarm's figures follow the readings, without an event for each
            reporter = Reporter(detector)
            for kind, cause in causes.items():
                if (present := reporter.finding(kind)) and present.severity == cause.severity:
                    alarms.take(present.as_named_in(cause))
        return events

    def _compare(self, time: float | None = None) -> list[Event]:
        finding = compare(self._detectors["lab"], self._detectors["monitor"])
        return self._alarms.take(finding, time) if finding else []

    def _are_due(self, detector: Detector) -> bool:
        """Samples are taken when someone gets round to it, so they are overdue only by a stated interval."""
        return bool(self._stated_interval) or not (detector.origin == "lab" or detector.pace.is_sparse)

    def _check_silence(self, tick: Tick) -> list[Event]:
        if self._alarms.is_active("link"):
            self._explained_silence = tick.silent_for
        elif tick.silent_for < self._explained_silence:
            self._explained_silence = 0.0
        overdue = tick.silent_for - self._explained_silence >= STALE_INTERVALS * self._interval and self.name != GATEWAY
        if not overdue or self._alarms.is_active("stale") or not self._are_due(self._detectors["monitor"]):
            return []
        message = f"No reading for {spoken(tick.silent_for)}; one is due every {spoken(self._interval)}."
        if self.last_time is None:
            message = f"No reading has ever arrived, after waiting {spoken(tick.silent_for)}."
        advice = "The transformer is not being watched. Check the monitor and whatever passes its readings on."
        return self._alarms.take(Finding(tick.time, "stale", "gateway", "warning", message, advice))

    def _rebaseline(self, action: Action) -> list[Event]:
        """Note work on the oil, the monitor or the cooling. For gas, it takes effect once the history is relearned."""
        rebaselines, override, events = self._durable.rebaselines, None, []
        if action.action == "undo-rebaseline":
            if not rebaselines:
                raise InputError(f"{self.name} has no rebaseline to undo")
            if action.at or action.reason:
                raise InputError("only the last rebaseline can be undone, so give no time or reason")
            changed = rebaselines.pop()
        else:
            if not (work := next((work for work in get_args(Work) if work == action.reason), None)):
                raise InputError(f"the reason for a rebaseline is one of: {', '.join(get_args(Work))}")
            if action.at and action.at > action.time:
                raise InputError("a rebaseline cannot be in the future; give it once the work is done")
            changed = Rebaseline((action.at or action.time).timestamp() + self._detectors["monitor"].clocks.lead, work)
            if work == "cooling":
                events = self._accept_cooling(action, changed)
            else:
                ended = ("gassing", "level") if work == "degassed" else ("gassing",)
                self._alarms.require_insistence(action, ended, "clear")
                whose = "oil" if work == "degassed" else "monitor"
                override = Override(action.by, changed.time, f"Rebaselined by {action.by}: the {whose} was {work}.")
            rebaselines.append(changed)
        for origin in filter(changed.concerns, ORIGINS):
            self._queue(origin, Backlog(-math.inf, afresh=True, override=override))
        return events

    def _accept_cooling(self, action: Action, changed: Rebaseline) -> list[Event]:
        monitor, time = self._detectors["monitor"], action.time.timestamp()
        monitor.rebaseline(changed.time, changed.work)
        finding = Reporter(monitor).finding("thermal")
        if finding and not finding.severity:
            finding = structs.replace(finding, message=f"Rebaselined by {action.by}: the cooling is as it should be.")
        return [structs.replace(event, by=action.by) for event in self._alarms.take(finding, time)] if finding else []

    def _queue(self, origin: Origin, backlog: Backlog) -> None:
        self._durable.backlogs[origin] = backlog.joined(self._durable.backlogs.get(origin))
        self._relearnings.pop(origin, None)

    def _relearn(self, relearn: Relearn) -> list[Event]:
        origin, backlog = min(self._durable.backlogs.items())  # samples first, as they are few
        if origin not in self._relearnings:
            self._relearnings[origin] = Relearning(
                self._detectors[origin], self._alarms, backlog, self._durable.rebaselines
            )
        if not self._relearnings[origin].advance(relearn.fetch):
            return []
        del self._durable.backlogs[origin]
        self._detectors[origin], events = self._relearnings.pop(origin).finish(relearn.time)
        # An import is no reason to think again about a sample that has been compared.
        sampled = self._detectors["lab"].pace.last
        until = self._detectors[origin].pace.last if backlog.voiding else backlog.until
        is_new = backlog.since <= sampled <= until and (origin == "lab" or not self._alarms.causes("comparison"))
        return events + (self._compare(relearn.time) if is_new else [])


def _overdue_after(interval: float) -> float:
    return max(STALE_INTERVALS * interval, BACKLOG_ARRIVES_WITHIN)
