"""One transformer's alarms: findings and operators' actions go in, events come out."""

from collections.abc import Iterable
from typing import Final

from msgspec import Struct, structs

from edgephm.errors import InputError
from edgephm.health.finding import NO_ACTION, WARNING, Finding, Source
from edgephm.health.inputs import Provenance
from edgephm.health.lifecycle import TRANSITIONS, Life, Trigger
from edgephm.records.event import DATA_KINDS, KINDS, TRANSFORMER_KINDS, Action, Alarm, Change, Event, Kind, known_kind
from edgephm.times import DAY, HOUR, as_datetime, iso, spoken

LONGEST_HIDING: Final = 90 * DAY
_TEST_LASTS: Final = HOUR
_SERVICED_KINDS: Final = (*TRANSFORMER_KINDS, *DATA_KINDS)


class PanelState(Struct):
    events: int = 0
    lives: dict[Kind, Life] = {}


class Panel:
    def __init__(self, name: str, provenance: Provenance, state: PanelState) -> None:
        self._name, self._provenance, self.state = name, provenance, state

    def is_active(self, kind: Kind) -> bool:
        return kind in self.state.lives and self.state.lives[kind].active

    def alarms(self) -> list[Alarm]:
        return [self._alarm(kind, self.state.lives[kind]) for kind in KINDS if kind in self.state.lives]

    def take(self, finding: Finding) -> list[Event]:
        if not finding.severity and not self.is_active(finding.kind):
            return []
        life = self._life(finding.kind)
        was_active = life.active
        if not (trigger := life.take(finding)):
            return []
        if not was_active:
            life.since, life.event_id = finding.time, None
        if trigger == "clear":
            life.unheard = None
            return [self._move(finding.kind, trigger, finding.time, finding.message)]
        if life.hidden and trigger in ("raise", "escalate"):
            life.unheard = "escalated" if life.event_id else "raised"
        return [self._move(finding.kind, trigger, finding.time)]

    def reconcile(self, findings: Iterable[Finding], time: float) -> list[Event]:
        """Replace all that readings have said with these findings, announcing only what differs."""
        unfounded = "The history, judged afresh, shows no cause for this alarm."
        held: dict[tuple[Kind, Source], Finding] = {
            (kind, source): structs.replace(cause, time=time, worse=False)
            for kind, life in self.state.lives.items()
            for source, cause in life.causes.items()
            if source != "gateway"
        }
        present = {(kind, source): Finding(time, kind, source, None, unfounded) for kind, source in held}
        present |= {(each.kind, each.source): structs.replace(each, time=time, worse=False) for each in findings}
        changed = [finding for cause, finding in present.items() if finding != held.get(cause)]
        # Gravest first, so that an alarm never clears only to be raised again by its other source.
        return [event for finding in sorted(changed, key=lambda each: -each.rank) for event in self.take(finding)]

    def expire(self, time: float) -> list[Event]:
        """End what has run out, or would now run too long because the clock has gone back."""
        events = []
        for kind, life in self.state.lives.items():
            if life.until is not None and not time < life.until <= time + LONGEST_HIDING + DAY:
                events += self._resume(kind, time)
        if self.is_active("test") and abs(time - (self.state.lives["test"].since or 0.0)) >= _TEST_LASTS:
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
        events = handlers[action.action](action, action.time.timestamp())
        return [structs.replace(event, by=action.by) for event in events]

    def _acknowledge(self, action: Action, time: float) -> list[Event]:
        lives = {kind: life for kind, life in self.state.lives.items() if action.alarm in (None, kind)}
        waiting = [kind for kind, life in lives.items() if "ack" in TRANSITIONS[life.state]]
        if not waiting:
            raise InputError(f"{self._name} has no {f'{action.alarm} ' if action.alarm else ''}alarm to acknowledge")
        answered = [kind for kind in waiting if action.event in (None, lives[kind].event_id)]
        if not answered:
            newer = ", ".join(f"{lives[kind].event_id} ({kind})" for kind in waiting)
            raise InputError(f"{action.event!r} is not waiting for an answer; read and acknowledge {newer} instead")
        events = [self._move(kind, "ack", time) for kind in answered]
        return events + self._end_test(time) if "test" in answered else events

    def _shelve(self, action: Action, time: float) -> list[Event]:
        if not action.alarm:
            raise InputError("say which alarm to shelve")
        until = _hiding_ends(action, time)
        life = self._life(action.alarm)
        if "shelve" not in TRANSITIONS[life.state]:
            raise InputError(f"{self._name} is out of service, which already hides its {action.alarm} alarm")
        life.until, life.shelved_rank = until, life.shown.rank if life.shown else WARNING
        return [self._move(action.alarm, "shelve", time, f"Shelved until {iso(until)}: {action.reason}")]

    def _unshelve(self, action: Action, time: float) -> list[Event]:
        lives = self.state.lives
        kinds = [kind for kind in lives if lives[kind].state == "shelved" and action.alarm in (None, kind)]
        if not kinds:
            raise InputError(f"{self._name} has no shelved {f'{action.alarm} ' if action.alarm else ''}alarm")
        return [event for kind in kinds for event in self._resume(kind, time)]

    def _take_out_of_service(self, action: Action, time: float) -> list[Event]:
        until = _hiding_ends(action, time)
        events = []
        for kind in _SERVICED_KINDS:
            if not (life := self._life(kind)).is_critical_acetylene:
                life.until = until
                events.append(self._move(kind, "service", time, f"Out of service until {iso(until)}: {action.reason}"))
        return events

    def _return_to_service(self, _: Action, time: float) -> list[Event]:
        kinds = [kind for kind, life in self.state.lives.items() if life.state == "out_of_service"]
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
        life = self.state.lives[kind]
        unheard = life.unheard
        if not life.active:
            return [self._move(kind, "resume_normal", time, f"The {kind} alarm is back in use, and is not active.")]
        events = [self._move(kind, "resume_active", time)]
        return [*events, self._event(kind, unheard, time)] if unheard else events

    def _life(self, kind: Kind) -> Life:
        return self.state.lives.setdefault(kind, Life())

    def _move(self, kind: Kind, trigger: Trigger, time: float, message: str | None = None) -> Event:
        life = self.state.lives[kind]
        life.state, change = TRANSITIONS[life.state][trigger]
        if change == "escalated" and not life.event_id:  # nobody has heard of it yet
            change = "raised"
        event = self._event(kind, change, time, message)
        if not life.hidden:
            life.until = life.unheard = None
        if life.state == "normal":
            self.state.lives[kind] = Life()
        elif life.shown and not life.active:
            life.shown = structs.replace(life.shown, evidence={})
        return event

    def _event(self, kind: Kind, change: Change, time: float, message: str | None = None) -> Event:
        life, provenance = self.state.lives[kind], self._provenance
        shown = life.shown or Finding(time, kind, "gateway", None, "")
        self.state.events += 1
        event_id = f"{provenance.gateway}-{self._name}-{provenance.epoch}-{self.state.events}"
        if change in ("raised", "escalated"):
            life.event_id = event_id
        versions = {part: getattr(provenance, part) for part in ("software", "model", "configuration")}
        return Event(
            id=event_id,
            gateway=provenance.gateway,
            transformer=self._name,
            time=as_datetime(time),
            alarm=kind,
            event=change,
            severity=shown.severity or "advisory",
            fault=shown.fault,
            message=message or shown.message,
            advice=shown.advice if life.active else NO_ACTION,
            evidence=shown.evidence | {"versions": versions},
        )

    def _alarm(self, kind: Kind, life: Life) -> Alarm:
        shown = life.shown
        return Alarm(
            gateway=self._provenance.gateway,
            transformer=self._name,
            alarm=kind,
            active=life.active,
            state=life.state,
            severity=shown.severity if shown else None,
            fault=shown.fault if shown else None,
            message=shown.message if shown else "",
            advice=shown.advice if shown else "",
            since=None if life.since is None else as_datetime(life.since),
            until=None if life.until is None else as_datetime(life.until),
            event_id=life.event_id,
        )


def _hiding_ends(action: Action, time: float) -> float:
    if not (action.reason or "").strip():
        raise InputError(f"give a reason for `{action.action}`, so that the next shift knows why")
    if not action.until or not time < action.until.timestamp() <= time + LONGEST_HIDING:
        raise InputError(f"`{action.action}` needs an end in the future, at most {spoken(LONGEST_HIDING)} from now")
    return action.until.timestamp()
