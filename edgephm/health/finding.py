"""What the detectors hand to the life cycle."""

from typing import Final, Literal

from msgspec import Struct

from edgephm.reading import Fault
from edgephm.records.event import RANK, Kind, Severity

# Kernels grade with numbers.
NONE, ADVISORY, WARNING, CRITICAL = range(len(RANK))
SEVERITIES: Final = tuple(RANK)

NO_ACTION: Final = "No action is needed."

Source = Literal["monitor", "lab", "gateway"]


class Finding(Struct, frozen=True, omit_defaults=True):
    """One source's present word on one kind of alarm; with no severity, that it sees nothing wrong any more."""

    time: float
    kind: Kind
    source: Source
    severity: Severity | None
    message: str
    advice: str = NO_ACTION
    fault: Fault | None = None
    acetylene: bool = False  # acetylene is part of the cause
    worse: bool = False  # than the source's previous finding, in a way that neither severity nor fault shows
    evidence: dict[str, object] = {}

    @property
    def rank(self) -> int:
        return RANK[self.severity]
