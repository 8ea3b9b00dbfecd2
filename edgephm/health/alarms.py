"""One transformer's alarms: findings and operators' actions go in, events come out."""

from collections.abc import Iterable
from typing import Final

from msgspec import Struct, structs

from edgephm.errors import InputError, MustInsistError
from edgephm.health.inputs import Provenance
from edgephm.health.lifecycle import NO_ACTION, TRANSITIONS, AlarmState, Finding, Source, Trigger
from edgephm.health.wording import moment
from edgephm.records.event import (
    DATA_KINDS,
    RANK,
    TRANSFORMER_KINDS,
    Action,
    Alarm,
    Change,
    Event,
    Kind,
    State,
    known_kind,
)
from edgephm.times import DAY, HOUR, as_datetime, spoken

LONGEST_HIDING: Final = 90 * DAY
TEST_LASTS: Final = HOUR
_SERVICED_KINDS: Final = (*TRANSFORMER_KINDS, *DATA_KINDS)


class SavedAlarms(Struct):
    events: int = 0
    states: dict[Kind, AlarmState] = {}


class AlarmSet:
    def __init__(self, name: str, provenance: Provenance, saved: SavedAlarms) -> None:
        self._name, self._provenance, self.saved, self._states = name, provenance, saved, saved.states

    def is_active(self, kind: Kind) -> bool:
        return kind in self._states and bool(self._states[kind].causes)

    def causes(self, source: Source) -> dict[Kind, Finding]:
        return {kind: alarm.causes[source] for kind, alarm in self._states.items() if source in alarm.causes}

    def alarms(self) -> list[Alarm]:
        return [self._alarm(kind, alarm) for kind, alarm in self._states.items()]

    def take(self, finding: Finding, time: float | None = None, since: float | None = None) -> list[Event]:
        """Give `time` if people hear of it later than it happened, and `since` if it was as severe before."""
        if not finding.severity and not self.is_active(finding.kind):
            return []
        alarm, time = self._state(finding.kind), finding.time if time is None else time
        if not alarm.causes:
            alarm.event_id = None
        if not (trigger := alarm.take(finding, since or finding.time)):
            return []
        if trigger == "clear":
            alarm.unheard = None
        elif alarm.hidden and trigger in ("raise", "escalate"):
            alarm.unheard = "escalated" if alarm.event_id else "raised"
        return [self._move(finding.kind, trigger, time, finding)]

    def blank(self) -> "AlarmSet":
        return AlarmSet(self._name, self._provenance, SavedAlarms())

    def since(self, kind: Kind, rank: int) -> float | None:
        """Return when an alarm reached a severity, if that is what it has."""
        return self._state(kind).since if self._state(kind).rank == rank else None

    def inherit(self, kind: Kind, source: Source, other: "AlarmSet") -> None:
        """Take a source's cause from another set, with what people did about it there, unless a worse one stands."""
        own, theirs = self._state(kind), other._states[kind]
        if theirs.causes[source].rank >= own.rank:
            self._states[kind] = structs.replace(theirs, causes=own.causes)
        self._states[kind].take(theirs.causes[source], self._states[kind].since)

    def adopt_handling(self, other: "AlarmSet") -> None:
        """Take over the shelves, periods out of service and unanswered calls of alarms that are normal here."""
        for kind, theirs in other._states.items():
            is_handled = kind in _SERVICED_KINDS and (theirs.hidden or theirs.state == "returned")
            if is_handled and self.state_of(kind) == "normal":
                self._states[kind] = structs.replace(theirs, causes={}, ended=theirs.shown, unheard=None)

    def settle(self, kind: Kind, time: float) -> list[Event]:
        """Acknowledge an alarm if it has cleared unanswered."""
        return [self._move(kind, "ack", time)] if self._states[kind].state == "returned" else []

    def state_of(self, kind: Kind) -> State:
        return self._states.get(kind, AlarmState()).state

    def reopen(self, event_ids: set[str | None]) -> None:
        for alarm in self._states.values():
            if alarm.state == "acknowledged" and alarm.event_id in event_ids:
                alarm.state = "unacknowledged"

    def into_log(self, events: Iterable[Event]) -> list[Event]:
        """Make events of past readings part of this log."""
        return [structs.replace(event, id=self._new_id(), historic=True) for event in events]

    def require_insistence(self, action: Action, kinds: Iterable[Kind], outcome: str) -> None:
        for kind in () if action.insist else kinds:
            if kind in self._states and self._states[kind].is_critical_and_rising:
                raise MustInsistError(
                    f"{self._name}'s {kind} alarm is critical and its gas may still be rising; this could {outcome} it"
                )

    def expire(self, time: float) -> list[Event]:
        """End what has run out, or would now run too long because the clock has gone back."""
        events = []
        for kind, alarm in self._states.items():
            if alarm.until is not None and not time < alarm.until <= time + LONGEST_HIDING + DAY:
                events += self._resume(kind, time)
        if self.is_active("test") and abs(time - (self._states["test"].since or 0.0)) >= TEST_LASTS:
            events += self._end_test(time)
        return events

    def act(self, action: Action) -> list[Event]:
        """Carry out an action, or raise InputError before anything has changed."""
        if action.alarm is not None:
            known_kind(action.alarm)
        handlers = {
            "ack": self._acknowledge,
            "shelve": self._shelve,
            "unshelve": self._unshelve,
            "service": self._take_out_of_service,
            "return": self._return_to_service,
            "test-alarm": self._test,
        }
        if action.action not in handlers:
            raise InputError(f"`{action.action}` is no action on an alarm")
        events = handlers[action.action](action, action.time.timestamp())
        return [structs.replace(event, by=action.by) for event in events]

    def _acknowledge(self, action: Action, time: float) -> list[Event]:
        states = {kind: alarm for kind, alarm in self._states.items() if action.alarm in (None, kind)}
        waiting = [kind for kind, alarm in states.items() if "ack" in TRANSITIONS[alarm.state]]
        if not waiting:
            raise InputError(f"{self._name} has no {f'{action.alarm} ' if action.alarm else ''}alarm to acknowledge")
        answered = [kind for kind in waiting if action.event in (None, states[kind].event_id)]
        if not answered:
            newer = ", ".join(f"{states[kind].event_id} ({kind})" for kind in waiting)
            raise InputError(f"{action.event!r} is not waiting for an answer; read and acknowledge {newer} instead")
        events = [self._move(kind, "ack", time) for kind in answered]
        return events + self._end_test(time) if "test" in answered else events

    def _shelve(self, action: Action, time: float) -> list[Event]:
        if not action.alarm:
            raise InputError("say which alarm to shelve")
        until = _hiding_ends(action, time)
        alarm = self._state(action.alarm)
        if "shelve" not in TRANSITIONS[alarm.state]:
            raise InputError(f"{self._name} is out of service, which already hides its {action.alarm} alarm")
        self.require_insistence(action, [action.alarm], "hide")
        alarm.until, alarm.shelved_rank = until, alarm.shown.rank if alarm.shown else RANK["warning"]
        words = f"Shelved until {moment(until, self._provenance.zone)}: {action.reason}"
        return [self._move(action.alarm, "shelve", time, words)]

    def _unshelve(self, action: Action, time: float) -> list[Event]:
        states = self._states
        kinds = [kind for kind in states if states[kind].state == "shelved" and action.alarm in (None, kind)]
        if not kinds:
            raise InputError(f"{self._name} has no shelved {f'{action.alarm} ' if action.alarm else ''}alarm")
        return [event for kind in kinds for event in self._resume(kind, time)]

    def _take_out_of_service(self, action: Action, time: float) -> list[Event]:
        until = _hiding_ends(action, time)
        in_alarm = {kind for kind, alarm in self._states.items() if alarm.is_critical_acetylene}
        kinds = [kind for kind in _SERVICED_KINDS if kind not in in_alarm]
        self.require_insistence(action, kinds, "hide")
        for kind in kinds:
            self._state(kind).until = until
        words = f"Out of service until {moment(until, self._provenance.zone)}: {action.reason}"
        return [self._move(kind, "service", time, words) for kind in kinds]

    def _return_to_service(self, _: Action, time: float) -> list[Event]:
        kinds = [kind for kind, alarm in self._states.items() if alarm.state == "out_of_service"]
        if not kinds:
            raise InputError(f"{self._name} is not out of service")
        return [event for kind in kinds for event in self._resume(kind, time)]

    def _test(self, action: Action, time: float) -> list[Event]:
        message = f"This is a test by {action.by}. It says nothing about {self._name}."
        test = Finding(time, "test", "gateway", action.severity or "warning", message, "Acknowledge it.")
        return self._end_test(time) + self.take(test)

    def _end_test(self, time: float) -> list[Event]:
        return self.take(Finding(time, "test", "gateway", None, "The test is over."))

    def _resume(self, kind: Kind, time: float) -> list[Event]:
        alarm = self._states[kind]
        unheard = alarm.unheard
        if not alarm.causes:
            return [self._move(kind, "resume_normal", time, f"The {kind} alarm is back in use, and is not active.")]
        events = [self._move(kind, "resume_active", time)]
        return [*events, self._event(kind, unheard, time)] if unheard else events

    def _state(self, kind: Kind) -> AlarmState:
        return self._states.get(kind) or self._states.setdefault(kind, AlarmState())

    def _move(self, kind: Kind, trigger: Trigger, time: float, news: Finding | str | None = None) -> Event:
        alarm = self._states[kind]
        alarm.state, change = TRANSITIONS[alarm.state][trigger]
        if change == "escalated" and not alarm.event_id:  # nobody has heard of it yet
            change = "raised"
        event = self._event(kind, change, time, news)
        if not alarm.hidden:
            alarm.until = alarm.unheard = None
        if alarm.state == "normal":
            self._states[kind] = AlarmState()
        elif alarm.ended:
            alarm.ended = structs.replace(alarm.ended, evidence={})
        return event

    def _new_id(self) -> str:
        self.saved.events += 1
        return f"{self._provenance.gateway}-{self._name}-{self._provenance.epoch}-{self.saved.events}"

    def _event(self, kind: Kind, change: Change, time: float, news: Finding | str | None = None) -> Event:
        """The event leads with the news, and has the severity and advice of the whole alarm."""
        alarm, provenance, event_id = self._states[kind], self._provenance, self._new_id()
        shown = alarm.shown or Finding(time, kind, "gateway", None, "")
        lead = news if isinstance(news, Finding) else shown
        about = lead if lead.severity else shown
        if change in ("raised", "escalated"):
            alarm.event_id = event_id
        versions = {part: getattr(provenance, part) for part in ("software", "model", "configuration")}
        return Event(
            id=event_id,
            gateway=provenance.gateway,
            transformer=self._name,
            time=as_datetime(time),
            alarm=kind,
            event=change,
            severity=shown.severity or "advisory",
            fault=about.fault,
            fault_words=about.fault_words,
            possibly=about.possibly,
            message=news if isinstance(news, str) else _message(alarm, lead),
            advice=shown.advice if alarm.causes else lead.advice if news is lead else NO_ACTION,
            measured=None if isinstance(news, str) else as_datetime(lead.time),
            evidence=about.evidence | {"versions": versions},
            **provenance.nameplate,
        )

    def _alarm(self, kind: Kind, alarm: AlarmState) -> Alarm:
        shown = alarm.shown
        return Alarm(
            gateway=self._provenance.gateway,
            transformer=self._name,
            alarm=kind,
            active=bool(alarm.causes),
            state=alarm.state,
            severity=shown.severity if shown else None,
            fault=shown.fault if shown else None,
            fault_words=shown.fault_words if shown else None,
            possibly=shown.possibly if shown else False,
            message=_message(alarm, shown) if shown else "",
            advice=shown.advice if shown else "",
            measured=as_datetime(shown.time) if shown else None,
            since=None if alarm.since is None else as_datetime(alarm.since),
            until=None if alarm.until is None else as_datetime(alarm.until),
            event_id=alarm.event_id,
            **self._provenance.nameplate,
        )


def _message(alarm: AlarmState, lead: Finding) -> str:
    others = (cause.message for source, cause in sorted(alarm.causes.items()) if source != lead.source)
    return " Also active: ".join([lead.message, *others])


def _hiding_ends(action: Action, time: float) -> float:
    if not (action.reason or "").strip():
        raise InputError(f"give a reason for `{action.action}`, so that the next shift knows why")
    if not action.until or not time < action.until.timestamp() <= time + LONGEST_HIDING:
        raise InputError(f"`{action.action}` needs an end in the future, at most {spoken(LONGEST_HIDING)} from now")
    return action.until.timestamp()
