"""The life of an alarm, after ISA-18.2: every transition, and the event that it sends."""

from typing import Final, Literal

from msgspec import Struct, field, structs

from edgephm.reading import DISCHARGE, FAULT_WORDS, Fault, Origin
from edgephm.records.event import RANK, Change, Kind, Severity, State

NO_ACTION: Final = "No action is needed."

Source = Literal[Origin, "comparison", "clock", "gateway", "input", "thermometers", "probe"]


class Finding(Struct, frozen=True, omit_defaults=True):
    """One source's present word on one kind of alarm; with no severity, that it sees nothing wrong any more."""

    time: float
    kind: Kind
    source: Source
    severity: Severity | None
    message: str
    advice: str = NO_ACTION
    fault: Fault | None = None
    either_discharge: bool = False  # D1 and D2 are close
    possibly: bool = False  # the fault is only the best guess
    acetylene: bool = False  # it is part of the cause
    rising: bool = False  # the gas has not been seen to stop
    tell: Literal["update", "call"] | None = None  # news that neither severity nor fault shows
    evidence: dict[str, object] = {}

    @property
    def rank(self) -> int:
        return RANK[self.severity]

    @property
    def fault_words(self) -> str | None:
        return DISCHARGE if self.either_discharge else self.fault and FAULT_WORDS[self.fault]

    def as_named_in(self, other: "Finding") -> "Finding":
        """A name, like its evidence, changes only with an event."""
        is_same = (self.fault, self.either_discharge) == (other.fault, other.either_discharge)
        return structs.replace(
            self,
            fault=other.fault,
            either_discharge=other.either_discharge,
            possibly=self.possibly if is_same else other.possibly,
            evidence=other.evidence,
        )


Trigger = Literal[
    "raise", "escalate", "update", "clear",  # by the cause
    "break_through",  # by a cause too severe to stay hidden
    "ack", "shelve", "service",  # by an operator
    "resume_active", "resume_normal",  # a shelf or a period out of service ends, with or without a cause
]  # fmt: skip

_HIDE: Final[dict[Trigger, tuple[State, Change]]] = {
    "shelve": ("shelved", "shelved"),
    "service": ("out_of_service", "shelved"),
}
_REVEAL: Final[dict[Trigger, tuple[State, Change]]] = {
    "break_through": ("unacknowledged", "escalated"),
    "resume_active": ("unacknowledged", "unshelved"),
    "resume_normal": ("normal", "unshelved"),
}

# While an alarm is hidden its cause is still logged, as `updated`, which interrupts nobody.
TRANSITIONS: Final[dict[State, dict[Trigger, tuple[State, Change]]]] = {
    "normal": {
        "raise": ("unacknowledged", "raised"),
        **_HIDE,
    },
    "unacknowledged": {
        "escalate": ("unacknowledged", "escalated"),
        "update": ("unacknowledged", "updated"),
        "clear": ("returned", "cleared"),
        "ack": ("acknowledged", "acknowledged"),
        **_HIDE,
    },
    "acknowledged": {
        "escalate": ("unacknowledged", "escalated"),
        "update": ("acknowledged", "updated"),
        "clear": ("normal", "cleared"),
        **_HIDE,
    },
    "returned": {
        "raise": ("unacknowledged", "raised"),
        "ack": ("normal", "acknowledged"),
        **_HIDE,
    },
    "shelved": {
        "raise": ("shelved", "updated"),
        "update": ("shelved", "updated"),
        "clear": ("shelved", "cleared"),
        **_HIDE,
        **_REVEAL,
    },
    "out_of_service": {
        "raise": ("out_of_service", "updated"),
        "escalate": ("out_of_service", "updated"),
        "update": ("out_of_service", "updated"),
        "clear": ("out_of_service", "cleared"),
        "service": ("out_of_service", "shelved"),
        **_REVEAL,
    },
}


class AlarmState(Struct, omit_defaults=True):
    """One alarm: its state, and what each source says of it."""

    state: State = "normal"
    causes: dict[Source, Finding] = {}
    ended: Finding | None = field(default=None, name="shown")  # the last cause, once there is none
    since: float | None = None  # when it reached its severity
    event_id: str | None = None  # of the latest `raised` or `escalated` event
    until: float | None = None
    shelved_rank: int = 0  # anything worse breaks through the shelf
    unheard: Change | None = None  # what people would have been told, had the alarm not been hidden

    @property
    def shown(self) -> Finding | None:
        """The worst cause, or else the last. The monitor wins a tie, being the more recent, so two never take turns."""
        if len(self.causes) < 2:
            return next(iter(self.causes.values()), self.ended)
        return max(self.causes.values(), key=lambda cause: (cause.rank, cause.source == "monitor", cause.source))

    @property
    def rank(self) -> int:
        shown = self.shown
        return shown.rank if shown and self.causes else 0

    @property
    def hidden(self) -> bool:
        return self.state in ("shelved", "out_of_service")

    @property
    def is_critical_acetylene(self) -> bool:
        return any(cause.severity == "critical" and cause.acetylene for cause in self.causes.values())

    @property
    def is_critical_and_rising(self) -> bool:
        return any(cause.severity == "critical" and cause.rising for cause in self.causes.values())

    def take(self, finding: Finding, since: float | None) -> Trigger | None:
        """Note a source's finding, and return what that does to the alarm."""
        rank, former = self.rank, self.causes.pop(finding.source, None)
        if finding.severity:
            self.causes[finding.source] = structs.replace(finding, tell=None)
        if not self.causes:
            self.ended = former or self.ended
            return "clear" if former else None
        self.ended = None
        if self.rank != rank:
            self.since = since
        trigger = self._compare(former, finding) if rank else "raise"
        return "break_through" if self._breaks_through(trigger) else trigger

    def _compare(self, former: Finding | None, finding: Finding) -> Trigger | None:
        """Each source is heard as if it were the only one, except that no advisory rings a worse alarm again."""
        worse = finding.rank > (former.rank if former else 0) or finding.tell == "call"
        if worse and finding.rank >= min(RANK["warning"], self.rank):
            return "escalate"
        before = (former.severity, former.fault, former.either_discharge) if former else (None, None, False)
        return (
            "update" if finding.tell or before != (finding.severity, finding.fault, finding.either_discharge) else None
        )

    def _breaks_through(self, trigger: Trigger | None) -> bool:
        if self.state == "shelved":
            worse = self.rank > min(self.shelved_rank, RANK["warning"])
            return trigger == "escalate" or (trigger == "raise" and worse)
        return self.state == "out_of_service" and self.is_critical_acetylene
