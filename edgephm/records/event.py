"""Alarms, the events that change them, and operators' actions."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Final, Literal, NamedTuple

from msgspec import Struct

from edgephm.errors import InputError, did_you_mean
from edgephm.reading import Fault, Origin
from edgephm.times import DAY

LONGEST_NOTE: Final = 2000  # characters
GATEWAY: Final = "gateway"  # the reserved transformer name of the gateway's own alarms

Severity = Literal["advisory", "warning", "critical"]
RANK: Final[dict[Severity | None, int]] = {None: 0, "advisory": 1, "warning": 2, "critical": 3}
NONE, ADVISORY, WARNING, CRITICAL = RANK.values()
SEVERITIES: Final = tuple(RANK)  # by rank

Kind = str  # one of KINDS, or in what another gateway publishes, one that only a later release knows


class KindOfAlarm(NamedTuple):
    about: Literal["transformer", "data", "gateway"]
    title: str
    scada: int | None = None  # its offset in a transformer's block
    sample_within: Mapping[Severity, float] = {}  # how soon its advice asks for a laboratory sample


_FOR_FAULT_GAS: Final[dict[Severity, float]] = {"advisory": 30 * DAY, "warning": 2 * DAY, "critical": DAY}
_FOR_INSULATION: Final[dict[Severity, float]] = {"warning": 7 * DAY}

# In the order in which alarms of equal severity are shown.
KINDS: Final = {
    "gassing": KindOfAlarm("transformer", "New fault gas", 10, _FOR_FAULT_GAS),
    "level": KindOfAlarm("transformer", "High level of fault gas", 11, _FOR_FAULT_GAS),
    "paper": KindOfAlarm("transformer", "Paper is ageing", 12, _FOR_INSULATION),
    "moisture": KindOfAlarm("transformer", "Moisture in the oil", 13, _FOR_INSULATION),
    "thermal": KindOfAlarm("transformer", "Running hot", 17),
    "oil": KindOfAlarm("transformer", "Poor oil tests", 18, _FOR_INSULATION),
    "link": KindOfAlarm("data", "No link to the monitor", 14),
    "stale": KindOfAlarm("data", "Readings have stopped", 15),
    "sensor": KindOfAlarm("data", "The monitor is in doubt", 16),
    "system": KindOfAlarm("gateway", "The gateway needs attention"),
    "test": KindOfAlarm("gateway", "Test alarm"),
}
TRANSFORMER_KINDS: Final = tuple(name for name, kind in KINDS.items() if kind.about == "transformer")
DATA_KINDS: Final = tuple(name for name, kind in KINDS.items() if kind.about == "data")

NAMEPLATE: Final = ("description", "site", "kv", "mva", "timezone")  # what a call says of its transformer

Change = Literal["raised", "escalated", "updated", "cleared", "acknowledged", "shelved", "unshelved"]
State = Literal["normal", "unacknowledged", "acknowledged", "returned", "shelved", "out_of_service"]

CommandName = Literal[
    "ack", "shelve", "unshelve", "service", "return", "rebaseline", "undo-rebaseline", "test-alarm",
    "note", "sample", "void", "undo-void",
]  # fmt: skip
# Besides those: an import that corrected the origin of stored readings, and what became of the history as a whole.
ActionName = Literal[CommandName, "refile", "rename", "merge", "move"]


def known_kind(name: str) -> Kind:
    """Check the name of an alarm that a person gave."""
    if name not in KINDS:
        hint = did_you_mean(name, KINDS) or f"; the alarms are {', '.join(KINDS)}"
        raise InputError(f"there is no alarm called {name[:40]!r}{hint}")
    return name


class Event(Struct, frozen=True, kw_only=True):
    """One transition of one alarm. `time` is that of the reading or action that caused it."""

    # These are the columns of `edgephm export events` too, so a new field goes at the end.
    schema: int = 1
    id: str
    gateway: str
    transformer: str
    time: datetime
    alarm: Kind
    event: Change
    severity: Severity
    fault: Fault | None = None
    message: str
    advice: str
    by: str | None = None  # the operator, where one caused it
    evidence: dict[str, Any] | None = None
    fault_words: str | None = None  # for people; just "discharge" while D1 and D2 are close
    possibly: bool = False  # the fault is only the best guess
    measured: datetime | None = None  # the time at which the message's figures were true
    historic: bool = False  # found afterwards, in imported or late readings: it is logged, and never sent
    description: str | None = None  # these five are the transformer's, as configured
    site: str | None = None
    kv: float | None = None
    mva: float | None = None
    timezone: str | None = None

    @property
    def annunciates(self) -> bool:
        """Whether this interrupts a person."""
        return self.event in ("raised", "escalated") and self.severity != "advisory" and not self.historic


class Alarm(Struct, frozen=True, kw_only=True):
    """The present state of one alarm."""

    schema: int = 1
    gateway: str
    transformer: str
    alarm: Kind
    active: bool  # the condition holds, whether or not anyone has acknowledged or shelved it
    state: State
    severity: Severity | None = None
    fault: Fault | None = None
    fault_words: str | None = None  # for people; just "discharge" while D1 and D2 are close
    possibly: bool = False  # the fault is only the best guess
    message: str = ""
    advice: str = ""
    measured: datetime | None = None  # the time at which the message's figures were true
    since: datetime | None = None  # when it reached this severity
    until: datetime | None = None  # when a shelf or a period out of service ends
    event_id: str | None = None  # the raised or escalated event that an acknowledgement must name
    description: str | None = None  # these five are the transformer's, as configured
    site: str | None = None
    kv: float | None = None
    mva: float | None = None
    timezone: str | None = None

    @property
    def is_calling(self) -> bool:
        """Whether it should have interrupted a person, and nobody has answered."""
        return self.state in ("unacknowledged", "returned") and self.severity in ("warning", "critical")


class Action(Struct, frozen=True, kw_only=True):
    """What an operator did to one transformer."""

    action: ActionName
    transformer: str
    by: str
    time: datetime
    alarm: Kind | None = None  # ack, shelve, unshelve; an ack with none answers every alarm
    event: str | None = None  # ack: the event that it answers; refused if the alarm has escalated since
    reason: str | None = None  # shelve, service and void: any words; rebaseline: the work, such as degassed
    until: datetime | None = None  # shelve, service; void: the end of the period
    at: datetime | None = None  # when the work was done, or the sample or reading was taken; by default `time`
    severity: Severity | None = None  # test-alarm, by default a warning
    insist: bool = False  # shelve, service, rebaseline, void: even though a critical alarm's gas is still rising
    note: str | None = None  # for the logbook, with any action
    values: dict[str, float] | None = None  # sample, void: by quantity, as in a Reading
    origin: Origin | None = None  # void: only that instrument's
    every: bool = False  # void: however many readings fit
    count: int | None = None  # void, refile: of readings
    former: str | None = None  # rename, merge: the name that it had; move: with its gateway's
    merged: int | None = None  # merge: the number in this store's journal of the transformer that it absorbed
