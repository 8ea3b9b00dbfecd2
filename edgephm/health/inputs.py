"""Everything that can happen to a transformer's alarms. Times are Unix seconds."""

from collections.abc import Callable
from datetime import UTC, tzinfo
from typing import Any, Literal

from msgspec import Struct

from edgephm.reading import Origin, Reading
from edgephm.records.event import Action, Kind, Severity

# Whose clock timed a reading: its own, or the gateway's as it polled, or as a message came that may have waited.
Stamp = Literal["own", "polled", "delivered"]
# Gives some of the next stored readings of one origin, by judged time after one and up to another, each with its place
# in the journal. It never parts readings of one time.
Fetch = Callable[[Origin, float, float], list[tuple[int, Reading]]]


class Provenance(Struct, frozen=True):
    """Who is judging: the parts of an event's id, the versions in its evidence, and what it says of the asset."""

    gateway: str
    epoch: str
    software: str
    model: str
    configuration: str
    nameplate: dict[str, Any] = {}
    zone: tzinfo = UTC  # in which people are told of times


class Moment(Struct, frozen=True, array_like=True):
    """By the gateway's two clocks. The monotonic one counts only within one run of the daemon."""

    time: float
    uptime: float
    run: str = ""

    def since(self, earlier: "Moment | None") -> float | None:
        return self.uptime - earlier.uptime if earlier and earlier.run == self.run else None


class Arrival(Struct, frozen=True):
    reading: Reading
    at: Moment
    stamp: Stamp = "own"
    input: int = 0  # each of a transformer's inputs has its own clock


class Tick(Struct, frozen=True):
    """Time has passed."""

    time: float
    silent_for: float  # monotonic seconds since the monitor's last sign of life


class Relearn(Struct, frozen=True):
    """Judge one more slice of the stored readings that are waiting to be judged in their place."""

    time: float
    fetch: Fetch


class Condition(Struct, frozen=True):
    """A cause for alarm that was found outside `health`; with no severity, its end."""

    time: float
    kind: Kind
    severity: Severity | None
    message: str
    advice: str
    is_new: bool = False  # it has a cause that the last one lacked
    source: Literal["gateway", "input"] = "gateway"  # no reading ends an `input` cause, as it may be another input's


Input = list[Reading] | Tick | Action | Relearn | Condition
