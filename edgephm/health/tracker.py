"""The health of one transformer: one input goes in, events come out, and all that it knows can be saved."""

from typing import Final, get_args

import msgspec
from msgspec import Struct, field

from edgephm.config.alarms import AlarmSettings
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.errors import InputError
from edgephm.health.assessor import Assessor, Knowledge
from edgephm.health.cadence import SAMPLE_SPACING, STALE_INTERVALS
from edgephm.health.finding import Finding, Source
from edgephm.health.inputs import Condition, Input, Link, Provenance, Relearn, Tick
from edgephm.health.panel import Panel, PanelState
from edgephm.health.rebaseline import Mark, Work, in_turn
from edgephm.reading import Reading
from edgephm.records.event import GATEWAY, Action, Alarm, Event, Kind
from edgephm.records.prognosis import Prognosis
from edgephm.times import HOUR, spoken

STATE_VERSION: Final = 1
ASSUMED_INTERVAL: Final = 8 * HOUR  # until it is configured or learned; few monitors are slower


class DamagedStateError(InputError):
    """Saved state that cannot be read, though the history can rebuild most of it."""


class _Saved(Struct):
    version: int = STATE_VERSION
    panel: PanelState = field(default_factory=PanelState)
    knowledge: Knowledge = field(default_factory=Knowledge)
    marks: list[Mark] = []  # in the order they were made


class _Versioned(Struct):
    version: int


_encode = msgspec.msgpack.Encoder().encode


class Tracker:
    def __init__(
        self,
        name: str,
        settings: AlarmSettings,
        diagnoser: Diagnoser,
        provenance: Provenance,
        saved: bytes | None = None,
    ) -> None:
        try:
            state = _decoded(name, saved) if saved else _Saved()
            self._assessor = Assessor(settings, diagnoser, state.knowledge)
        except (msgspec.DecodeError, ValueError) as error:
            raise DamagedStateError(f"the alarm state of {name} is damaged ({error}); restore a backup") from None
        self._name, self._settings, self._diagnoser = name, settings, diagnoser
        self._panel = Panel(name, provenance, state.panel)
        self._marks = state.marks
        self._explained_silence = 0.0  # by a link that was down

    @property
    def expected_interval(self) -> float | None:
        """Seconds between readings: as configured, else the monitor's cycle, else as learned."""
        return self._settings.interval or self._diagnoser.instrument.cycle or self._assessor.cadence.interval

    @property
    def last_time(self) -> float | None:
        """The time of the monitor's latest reading."""
        return self._assessor.cadence.last_time

    def step(self, happened: Input) -> list[Event]:
        match happened:
            case list():
                return self._read(happened)
            case Tick():
                return self._panel.expire(happened.time) + self._check_silence(happened)
            case Link():
                return self._panel.take(_link_finding(happened))
            case Condition(time, kind, severity, message, advice):
                return self._panel.take(Finding(time, kind, "gateway", severity, message, advice))
            case Relearn():
                return self._relearn(happened)
            case Action(action="rebaseline" | "undo-rebaseline"):
                self._mark(happened)
                return []
            case Action():
                return self._panel.act(happened)

    def alarms(self) -> list[Alarm]:
        """Return every alarm that has ever been other than normal."""
        return self._panel.alarms()

    def prognosis(self) -> Prognosis | None:
        return self._assessor.prognosis()

    def save(self) -> bytes:
        return _encode(_Saved(STATE_VERSION, self._panel.state, self._assessor.knowledge(), self._marks))

    def _read(self, readings: list[Reading]) -> list[Event]:
        events: list[Event] = []
        if self._panel.is_active("stale") and (first := self._first_fresh(readings)) is not None:
            events += self._read_on(readings[:first])
            readings = readings[first:]
            events += self._panel.take(Finding(readings[0].time, "stale", "gateway", None, "Readings are back."))
        return events + self._read_on(readings)

    def _read_on(self, readings: list[Reading]) -> list[Event]:
        return [event for finding in self._assessor.assess(readings) for event in self._panel.take(finding)]

    def _first_fresh(self, readings: list[Reading]) -> int | None:
        cadence = self._assessor.cadence
        for index, reading in enumerate(readings):
            in_order = cadence.last_time is None or reading.time >= cadence.last_time or reading.doubtful_time
            if in_order and (reading.origin == "monitor" or cadence.last_time is None):
                return index
        return None

    def _check_silence(self, tick: Tick) -> list[Event]:
        if self._panel.is_active("link"):
            self._explained_silence = tick.silent_for
        elif tick.silent_for < self._explained_silence:
            self._explained_silence = 0.0
        interval = self.expected_interval or ASSUMED_INTERVAL
        overdue = tick.silent_for - self._explained_silence >= STALE_INTERVALS * interval
        if not overdue or self._panel.is_active("stale") or not self._expects_readings(interval):
            return []
        message = f"No reading for {spoken(tick.silent_for)}; one is due every {spoken(interval)}."
        if self.last_time is None:
            message = f"No reading has ever arrived, after waiting {spoken(tick.silent_for)}."
        advice = "The transformer is not being watched. Check the monitor and whatever passes its readings on."
        return self._panel.take(Finding(tick.time, "stale", "gateway", "warning", message, advice))

    def _expects_readings(self, interval: float) -> bool:
        """Samples are taken when someone gets round to it, so they are overdue only by a configured interval."""
        if self._name == GATEWAY:
            return False
        if self._settings.interval or self._diagnoser.instrument.cycle:
            return True
        return interval < SAMPLE_SPACING and not self._assessor.cadence.is_sparse

    def _mark(self, action: Action) -> None:
        """Note work on the oil or the monitor. It takes effect when the history is relearned."""
        if action.action == "undo-rebaseline":
            if not self._marks:
                raise InputError(f"{self._name} has no rebaseline to undo")
            self._marks.pop()
            return
        if not (work := next((work for work in get_args(Work) if work == action.reason), None)):
            raise InputError(f"the reason for a rebaseline is one of: {', '.join(get_args(Work))}")
        if action.at and action.at > action.time:
            raise InputError("a rebaseline cannot be in the future; give it once the work is done")
        self._marks.append(Mark((action.at or action.time).timestamp(), work))

    def _relearn(self, relearn: Relearn) -> list[Event]:
        assessor = Assessor(self._settings, self._diagnoser, Knowledge())
        latest: dict[tuple[Kind, Source], Finding] = {}
        any_reading = False
        for item in in_turn(relearn.readings, self._marks):
            any_reading |= isinstance(item, list) and bool(item)
            findings = assessor.rebaseline(item) if isinstance(item, Mark) else assessor.assess(item)
            latest |= {(finding.kind, finding.source): finding for finding in findings}
        if not any_reading:  # an empty history is missing data, which clears nothing
            return []
        self._assessor = assessor
        return self._panel.reconcile(latest.values(), relearn.time)


def _decoded(name: str, saved: bytes) -> _Saved:
    if (version := msgspec.msgpack.decode(saved, type=_Versioned).version) != STATE_VERSION:
        raise InputError(f"the alarm state of {name} has format {version}; it needs a newer edgephm")
    return msgspec.msgpack.decode(saved, type=_Saved)


def _link_finding(link: Link) -> Finding:
    if link.up:
        return Finding(link.time, "link", "gateway", None, "The link is back.")
    message = f"The link to the monitor is down: {link.cause.rstrip('.')}."
    advice = "The transformer is not being watched. Check power, cabling and network; `edgephm probe` shows more."
    return Finding(link.time, "link", "gateway", "warning", message, advice)
