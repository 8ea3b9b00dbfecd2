"""The life of an alarm, after ISA-18.2: every transition, and the event that it sends."""

from typing import Final, Literal

from msgspec import Struct

from edgephm.health.finding import CRITICAL, NONE, Finding, Source
from edgephm.reading import FAMILY
from edgephm.records.event import Change, State

Trigger = Literal[
    "raise", "escalate", "update", "clear",  # by the cause
    "break_through",  # by a cause too grave to stay hidden
    "ack", "shelve", "service",  # by an operator
    "resume_active", "resume_normal",  # a shelf or a spell out of service ends, with or without a cause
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


class Life(Struct, omit_defaults=True):
    """One alarm: its state, and what each source says of it."""

    state: State = "normal"
    causes: dict[Source, Finding] = {}
    shown: Finding | None = None  # the gravest cause; once returned, the last one
    since: float | None = None
    event_id: str | None = None  # of the latest `raised` or `escalated` event
    until: float | None = None
    shelved_rank: int = NONE  # anything graver breaks through the shelf
    arced: bool = False  # since it was raised
    unheard: Change | None = None  # what people would have been told, had the alarm not been hidden

    @property
    def active(self) -> bool:
        return bool(self.causes)

    @property
    def hidden(self) -> bool:
        return self.state in ("shelved", "out_of_service")

    @property
    def is_critical_acetylene(self) -> bool:
        return any(cause.rank == CRITICAL and cause.acetylene for cause in self.causes.values())

    def take(self, finding: Finding) -> Trigger | None:
        """Note a source's finding, and return what that does to the alarm."""
        before = self.shown if self.active else None
        if finding.severity:
            self.causes[finding.source] = finding
        else:
            self.causes.pop(finding.source, None)
        if not self.causes:
            return "clear" if before else None
        # The monitor wins a tie, being the more recent, so two sources never take turns.
        self.shown = max(self.causes.values(), key=lambda cause: (cause.rank, cause.source == "monitor"))
        worse = self._turns_to_arcing(before, self.shown) or (finding.worse and finding is self.shown)
        trigger = _compare(before, self.shown, worse)
        return "break_through" if self._breaks_through(trigger, self.shown) else trigger

    def _turns_to_arcing(self, before: Finding | None, after: Finding) -> bool:
        """That is news once. Unnamed gassing with acetylene was already as bad."""
        known = bool(before) and self.arced
        arcing = after.kind == "gassing" and after.acetylene and FAMILY.get(after.fault or "", "D") == "D"
        self.arced = known or arcing
        return arcing and not known

    def _breaks_through(self, trigger: Trigger | None, cause: Finding) -> bool:
        if self.state == "shelved":
            return trigger == "escalate" or (trigger == "raise" and cause.rank > self.shelved_rank)
        return self.state == "out_of_service" and self.is_critical_acetylene


def _compare(before: Finding | None, after: Finding, worse: bool) -> Trigger | None:
    if before is None:
        return "raise"
    if after.rank > before.rank or (after.rank == before.rank and worse):
        return "escalate"
    return "update" if (after.severity, after.fault) != (before.severity, before.fault) else None
