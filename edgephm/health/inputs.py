"""Everything that can happen to a transformer's alarms. Times are Unix seconds."""

from collections.abc import Iterable

from msgspec import Struct

from edgephm.reading import Reading
from edgephm.records.event import Action, Kind, Severity


class Provenance(Struct, frozen=True):
    """Who is judging: the parts of an event's id, and the versions in its evidence."""

    gateway: str
    epoch: str
    software: str
    model: str
    configuration: str


class Link(Struct, frozen=True):
    """The link to the monitor went up or down, as already confirmed by its source."""

    time: float
    up: bool
    cause: str


class Tick(Struct, frozen=True):
    """Time has passed."""

    time: float
    silent_for: float  # monotonic seconds since the monitor's last sign of life


class Relearn(Struct, frozen=True):
    """Judge the whole stored history afresh, and announce only what holds at its end."""

    time: float
    readings: Iterable[list[Reading]]  # oldest first


class Condition(Struct, frozen=True):
    """A cause for alarm that was found outside `health`; with no severity, its end."""

    time: float
    kind: Kind
    severity: Severity | None
    message: str
    advice: str


Input = list[Reading] | Link | Tick | Action | Relearn | Condition
