"""The health of one transformer: one input goes in, events come out, and all that it knows can be saved."""

import math
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Final, NamedTuple, get_args

import msgspec
from msgspec import Struct, field, structs

from edgephm.config.alarms import AlarmSettings
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.errors import InputError
from edgephm.health.alarms import AlarmSet, SavedAlarms
from edgephm.health.comparison import compare
from edgephm.health.detector import NEWS, Detector, Judge, SavedDetector, Work
from edgephm.health.inputs import Arrival, Condition, Input, Link, Provenance, Relearn, Tick
from edgephm.health.lifecycle import Finding
from edgephm.health.relearning import Backlog, Rebaseline, Relearning, Ruling
from edgephm.health.reporter import CHANNELS_OF
from edgephm.health.timeline import ASSUMED_INTERVAL, BACKLOG_ARRIVES_WITHIN, STALE_INTERVALS, Clocks
from edgephm.reading import ORIGINS, Origin, Reading
from edgephm.records.event import GATEWAY, TRANSFORMER_KINDS, Action, Alarm, Event
from edgephm.records.prognosis import Prognosis
from edgephm.records.status import Sight
from edgephm.times import spoken

_WRONG_CLOCK: Final = (
    "The monitor's readings claim times in the future or long past, so they are judged at their time of arrival.",
    "Check its clock and the gateway's. If its times state no zone, set `timezone`.",
)
_AFTER_RULING: Final = "Confirm with a laboratory sample that the transformer is sound."


class DamagedStateError(InputError):
    """Saved state that cannot be read, though the history can rebuild most of it."""


# What people were told and what they did, which is durable; and what was learned, which the history can rebuild.
Saved = tuple[bytes, bytes]


class Received(NamedTuple):
    reading: Reading  # to be stored, with what was made of its time
    late: bool
    events: list[Event]


class _Durable(Struct):
    """Saved by the names of its fields, so adding one with a default needs no migration."""

    epoch: str = ""
    alarms: SavedAlarms = field(default_factory=SavedAlarms)
    detectors: dict[Origin, SavedDetector] = {}
    clocks: dict[Origin, Clocks] = {}
    rebaselines: list[Rebaseline] = []  # in the order they were made
    backlogs: dict[Origin, Backlog] = {}


_encode = msgspec.msgpack.Encoder().encode


class Tracker:
    def __init__(
        self, name: str, settings: AlarmSettings, diagnoser: Diagnoser, provenance: Provenance, saved: Saved | None
    ) -> None:
        self._name, self._provenance, self._judge = name, provenance, Judge(settings, diagnoser)
        learned = _learned(saved[1]) if saved else {}
        try:
            self._durable = durable = msgspec.msgpack.decode(saved[0], type=_Durable) if saved else _Durable()
            self._detectors = {
                origin: Detector(origin, self._judge, detector, learned.get(origin, b""))
                for origin, detector in durable.detectors.items()
            }
        except (msgspec.DecodeError, ValueError, TypeError, IndexError, AttributeError) as error:
            raise DamagedStateError(f"the alarm state of {name} is damaged ({error}); restore a backup") from None
        if durable.epoch != provenance.epoch:  # the monotonic clock has started again
            durable.epoch = provenance.epoch
            durable.clocks = {origin: Clocks(old.lead, old.wrong) for origin, old in durable.clocks.items()}
        self._alarms = AlarmSet(name, provenance, durable.alarms)
        self._relearnings: dict[Origin, Relearning] = {}
        self._explained_silence = 0.0  # by a link that was down
        for origin, detector in self._detectors.items():
            if detector.has_forgotten:
                self._queue(origin, Backlog(math.nextafter(detector.pace.last, math.inf), afresh=True))

    @property
    def expected_interval(self) -> float | None:
        """Seconds between readings: as configured, else the monitor's cycle, else as learned."""
        monitor = self._detectors.get("monitor")
        return self._stated_interval or (monitor.pace.interval if monitor else None)

    @property
    def _stated_interval(self) -> float | None:
        return self._judge.settings.interval or self._judge.diagnoser.instrument.cycle

    @property
    def last_time(self) -> float | None:
        """The time of the monitor's latest reading."""
        return self._last("monitor") - self._lead("monitor") if self._last("monitor") > -math.inf else None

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
            case Link():
                return self._alarms.take(_link_finding(happened))
            case Condition(time, kind, severity, message, advice, is_new):
                finding = Finding(time, kind, "gateway", severity, message, advice, tell="call" if is_new else None)
                return self._alarms.take(finding)
            case Relearn():
                return self._relearn(happened)
            case Action(action="rebaseline" | "undo-rebaseline"):
                self._rebaseline(happened)
                return []
            case Action():
                return self._alarms.act(happened)

    def receive(self, arrival: Arrival, position: int) -> Received:
        """Step with a live reading, at a time that can be believed. One that is late waits for `Relearn`."""
        origin, rebaselines = arrival.reading.origin, self._durable.rebaselines
        detector = self._detector(origin)
        clocks = self._durable.clocks.get(origin) or self._durable.clocks.setdefault(origin, Clocks())
        interval, was_wrong = self.expected_interval or ASSUMED_INTERVAL, clocks.wrong > 1
        reading = clocks.place(arrival, detector.pace.last, interval, lambda: detector.is_behind(arrival.reading))
        before_degassing = any(each.work == "degassed" and arrival.reading.time < each.time for each in rebaselines)
        if not reading or (origin == "lab" and before_degassing):
            self.hold([arrival.reading], position)
            return Received(arrival.reading, True, [])
        events = self._read(origin, [reading])
        if origin == "monitor" and clocks.wrong > 1:
            events += self._alarms.take(Finding(arrival.time, "sensor", "clock", "advisory", *_WRONG_CLOCK))
        elif origin == "monitor" and was_wrong:
            events += self._alarms.take(Finding(arrival.time, "sensor", "clock", None, "The monitor's clock is right."))
        return Received(reading, False, events)

    def hold(self, readings: Sequence[Reading], position: int) -> None:
        """Note readings that are being stored after a place in the journal, for `Relearn` to judge in their turn."""
        for origin in ORIGINS:
            if times := [reading.judged_time for reading in readings if reading.origin == origin]:
                self._queue(origin, Backlog(min(times), max(times), position))

    def withdraw(self, origin: Origin, since: float, until: float, by: str) -> None:
        """Note that a person has filed an instrument's readings between two times under the other one."""
        alarms = (self._durable.alarms.states[kind] for kind in self._alarms.causes(origin))
        # Only the latest readings can be all that an alarm rests on.
        rests_on_them = until >= self._last(origin) and not any(alarm.is_critical_and_rising for alarm in alarms)
        ruling = Ruling(by, until, f"{by} corrected the origin of these readings.", withdraws=True)
        self._queue(origin, Backlog(since, afresh=True, ruling=ruling if rests_on_them else None))

    def relearn_everything(self) -> None:
        """Have the whole history judged, and whatever it leaves standing announced."""
        for origin in ORIGINS:
            self._queue(origin, Backlog(-math.inf, afresh=True))

    def inherit(self, other: "Tracker") -> None:
        """Take over the standing alarms of a tracker that has followed the same transformer for longer."""
        for origin, theirs in other._detectors.items():
            if theirs.pace.last >= self._last(origin):
                mine = self._detector(origin)
                for kind, cause in other._alarms.causes(origin).items():
                    own = self._alarms.causes(origin).get(kind)
                    if kind in TRANSFORMER_KINDS and (cause.rank, theirs.pace.last) > (
                        own.rank if own else 0,
                        mine.pace.last,
                    ):
                        self._alarms.inherit(kind, origin, other._alarms)
                        if kind == "gassing":
                            mine.standing.episode, mine.standing.confirmed = (
                                theirs.standing.episode,
                                theirs.standing.confirmed,
                            )
                        for index in CHANNELS_OF.get(kind, ()):
                            mine.standing.levels[index] = theirs.standing.levels[index]

    def alarms(self) -> list[Alarm]:
        """Return every alarm that has ever been other than normal."""
        return self._alarms.alarms()

    def prognosis(self) -> Prognosis | None:
        detectors = (self._detectors[origin] for origin in ORIGINS if origin in self._detectors)
        return next(filter(None, (detector.prognosis() for detector in detectors)), None)

    def sight(self) -> Sight:
        """Say how far the latest readings vouch for the transformer."""
        origin = max(ORIGINS, key=self._last)
        if self._last(origin) == -math.inf:
            return Sight("no readings yet")
        until, interval = math.inf, self.expected_interval or ASSUMED_INTERVAL
        if self._stated_interval or not (origin == "lab" or self._detectors[origin].pace.is_sparse):
            until = self._last(origin) - self._lead(origin) + max(STALE_INTERVALS * interval, BACKLOG_ARRIVES_WITHIN)
        vouched = self._durable.clocks[origin].vouched_until if origin in self._durable.clocks else -math.inf
        return Sight(self._detectors[origin].why_blind(), max(until, vouched))

    def save(self) -> Saved:
        learned = {}
        for origin, detector in self._detectors.items():
            self._durable.detectors[origin], learned[origin] = detector.save()
        return _encode(self._durable), _encode(learned)

    def _detector(self, origin: Origin) -> Detector:
        return self._detectors.get(origin) or self._detectors.setdefault(origin, Detector(origin, self._judge))

    def _last(self, origin: Origin) -> float:
        return self._detectors[origin].pace.last if origin in self._detectors else -math.inf

    def _lead(self, origin: Origin) -> float:
        return self._durable.clocks[origin].lead if origin in self._durable.clocks else 0.0

    def _read(self, origin: Origin, readings: list[Reading]) -> list[Event]:
        detector, alarms, lead, events = self._detector(origin), self._alarms, self._lead(origin), []
        monitored = self._last("monitor") > -math.inf
        if alarms.is_active("stale") and (origin == "monitor" or not monitored):
            events += alarms.take(
                Finding(readings[0].judged_time - lead, "stale", "gateway", None, "Readings are back.")
            )
        compared = origin == "lab" and monitored
        for run in ([reading] for reading in readings) if compared else [readings]:
            events += (event for finding in detector.assess(run, lead) for event in alarms.take(finding))
            events += self._compare() if compared else ()
        if causes := alarms.causes(origin):  # an alarm's figures follow the readings, without an event for each
            reporter = detector.reporter(lead)
            for kind, cause in causes.items():
                if (present := reporter.finding(kind)) and present.severity == cause.severity:
                    alarms.take(structs.replace(present, fault=cause.fault, evidence=cause.evidence))
        return events

    def _compare(self, time: float | None = None) -> list[Event]:
        finding = compare(self._detectors["lab"], self._detectors["monitor"]) if len(self._detectors) > 1 else None
        return self._alarms.take(finding, time) if finding else []

    def _check_silence(self, tick: Tick) -> list[Event]:
        if self._alarms.is_active("link"):
            self._explained_silence = tick.silent_for
        elif tick.silent_for < self._explained_silence:
            self._explained_silence = 0.0
        interval = self.expected_interval or ASSUMED_INTERVAL
        overdue = tick.silent_for - self._explained_silence >= STALE_INTERVALS * interval
        if not overdue or self._alarms.is_active("stale") or self._name == GATEWAY:
            return []
        # Samples are taken when someone gets round to it, so they are overdue only by a stated interval.
        if not self._stated_interval and self._detector("monitor").pace.is_sparse:
            return []
        message = f"No reading for {spoken(tick.silent_for)}; one is due every {spoken(interval)}."
        if self.last_time is None:
            message = f"No reading has ever arrived, after waiting {spoken(tick.silent_for)}."
        advice = "The transformer is not being watched. Check the monitor and whatever passes its readings on."
        return self._alarms.take(Finding(tick.time, "stale", "gateway", "warning", message, advice))

    def _rebaseline(self, action: Action) -> None:
        """Note work on the oil or the monitor. It takes effect when the history has been relearned."""
        rebaselines, ruling = self._durable.rebaselines, None
        if action.action == "undo-rebaseline":
            if not rebaselines:
                raise InputError(f"{self._name} has no rebaseline to undo")
            changed = rebaselines.pop()
        else:
            if not (work := next((work for work in get_args(Work) if work == action.reason), None)):
                raise InputError(f"the reason for a rebaseline is one of: {', '.join(get_args(Work))}")
            if action.at and action.at > action.time:
                raise InputError("a rebaseline cannot be in the future; give it once the work is done")
            self._alarms.require_insistence(action, ["gassing"], "clear")
            changed = Rebaseline((action.at or action.time).timestamp() + self._lead("monitor"), work)
            rebaselines.append(changed)
            whose = "oil" if work == "degassed" else "monitor"
            ruling = Ruling(action.by, changed.time, f"Rebaselined by {action.by}: the {whose} was {work}.")
        for origin in ORIGINS if changed.work == "degassed" else ORIGINS[:1]:
            self._queue(origin, Backlog(-math.inf, afresh=True, ruling=ruling))

    def _queue(self, origin: Origin, backlog: Backlog) -> None:
        self._durable.backlogs[origin] = backlog.joined(self._durable.backlogs.get(origin))
        self._relearnings.pop(origin, None)

    def _relearn(self, relearn: Relearn) -> list[Event]:
        if not self.has_backlog:
            return []
        origin = min(self._durable.backlogs)  # samples first, as they are few
        if origin not in self._relearnings:
            log = AlarmSet(self._name, self._provenance, SavedAlarms())
            rebaselines = [each for each in self._durable.rebaselines if origin == "monitor" or each.work == "degassed"]
            relearning = Relearning(self._detector(origin), self._durable.backlogs[origin], rebaselines, log)
            for cause in self._alarms.causes(origin).values() if relearning.goes_on else ():
                log.take(cause)
            self._relearnings[origin] = relearning
        if not self._relearnings[origin].advance(relearn.fetch):
            return []
        del self._durable.backlogs[origin]
        return self._adopt(self._relearnings.pop(origin), relearn.time)

    def _adopt(self, relearning: Relearning, time: float) -> list[Event]:
        """Put a relearned detector in place of the live one, and announce what is new and still stands."""
        detector, backlog, alarms = relearning.detector, relearning.backlog, self._alarms
        origin, ruling = detector.origin, backlog.ruling
        self._detectors[origin] = detector
        reporter, heard, found = (
            detector.reporter(self._lead(origin)),
            alarms.causes(origin),
            relearning.log.causes(origin),
        )
        events = alarms.into_log(relearning.events)
        for kind in NEWS:
            if not (present := reporter.finding(kind)):
                continue
            if not present.severity and ruling:
                present = Finding(time, kind, origin, None, ruling.message, _AFTER_RULING)
            is_call = relearning.has_new_call(kind)
            behind = (
                heard[kind] if kind in heard and not is_call and heard[kind].rank == present.rank else found.get(kind)
            )
            if present.severity:
                fault, evidence = (behind.fault, behind.evidence) if behind else (present.fault, {})
                present = structs.replace(present, fault=fault, evidence=evidence, tell="call" if is_call else None)
            news = alarms.take(present, time)
            alarms.backdate(kind, relearning.log) if news else None
            events += (structs.replace(event, by=ruling.by) for event in news) if ruling else news
        if ruling:
            ended = Finding(time, "sensor", "comparison", None, ruling.message)
            return events + [structs.replace(event, by=ruling.by) for event in alarms.take(ended)]
        # An import is no reason to think again about a sample that was compared before.
        compare_now = backlog.until >= self._last("lab") if origin == "lab" else not alarms.causes("comparison")
        return events + (self._compare(time) if compare_now and backlog.since <= self._last("lab") else [])


def _learned(content: bytes) -> dict[str, bytes]:
    try:
        return msgspec.msgpack.decode(content, type=dict[str, bytes])
    except (msgspec.DecodeError, ValueError):
        return {}


def _link_finding(link: Link) -> Finding:
    if link.up:
        return Finding(link.time, "link", "gateway", None, "The link is back.")
    message = f"The link to the monitor is down: {link.cause.rstrip('.')}."
    advice = "The transformer is not being watched. Check power, cabling and network; `edgephm probe` shows more."
    return Finding(link.time, "link", "gateway", "warning", message, advice)
