"""What the assessors have in common: each follows a few of one instrument's quantities through a kernel of its own."""

import math
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Final, Generic, NamedTuple, Self, TypeVar, cast

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from edgephm.config.alarms import AlarmSettings
from edgephm.config.asset import Asset
from edgephm.health.assess.gauge import CALL, CHANGED, DAY_OVER, DOUBT
from edgephm.health.detect import codes
from edgephm.health.detect.layout import Array, Record, allocate, as_dict, fill, layout_checksum, view
from edgephm.health.detect.state import AlarmCondition
from edgephm.health.lifecycle import Finding, Source
from edgephm.health.wording import listed
from edgephm.reading import INDEX, ORIGINS, QUANTITIES, QUANTITY, Origin
from edgephm.records.event import CRITICAL, SEVERITIES, Kind, Severity

Rows = NDArray[np.float64]
Period = tuple[float, float]

_Standing = TypeVar("_Standing", bound=Record)
_State = TypeVar("_State", bound=Record)
_Limits = TypeVar("_Limits", bound=Record)

_DOUBT_ADVICE: Final = "Check the sensor, its wiring and whatever passes its values on."


def bits(*quantities: str) -> int:
    return sum(1 << INDEX[quantity] for quantity in quantities)


def severity_of(grade: int) -> Severity | None:
    return SEVERITIES[min(grade, CRITICAL)]


class AssessorConfig(NamedTuple):
    """Whose readings are judged, and by which settings."""

    origin: Origin
    settings: AlarmSettings
    asset: Asset
    assumed_units: frozenset[str] = frozenset()  # as in Instrument


class SavedAssessor(Struct, omit_defaults=True):
    standing: dict[str, Any] = {}  # durable, by the names of its fields
    table: bytes = b""  # durable too
    learned: bytes = b""  # a cache
    checksum: int | None = None  # of that, of its layout, and of the settings by which it was learned


class Assessor(ABC, Generic[_Standing, _State, _Limits]):
    kind: ClassVar[Kind]
    origins: ClassVar[tuple[Origin, ...]] = ORIGINS  # whose readings it follows
    records: tuple[type[_Standing], type[_State]]
    needs: ClassVar[int]  # bits of the quantities without which there is no such assessor
    reads: ClassVar[int]
    gauges: ClassVar[Source | None] = None  # as a source of `sensor`, if it tells of them
    columns: ClassVar[int] = 1  # of `table`, which has a row for each day or longer period

    def __init__(self, config: AssessorConfig, saved: SavedAssessor | None = None) -> None:
        self.config, self._limits, (standing, state) = config, self.limits_for(config), self.records
        self._seed = zlib.crc32(self._limits.tobytes(), layout_checksum(cast(type, state)))
        intact = saved is not None and saved.checksum == zlib.crc32(saved.learned, self._seed)
        self.has_forgotten = saved is not None and not intact
        saved = saved or SavedAssessor()
        self._standings, self._states = allocate(standing), allocate(state, saved.learned if intact else b"")
        fill(self._standings, saved.standing)
        self.standing, self.state, self.limits = view(self._standings), view(self._states), view(self._limits)
        self.table = np.frombuffer(saved.table, "<f4").reshape(-1, self.columns)
        self._saved_standing: tuple[bytes, dict[str, Any]] = b"", {}

    @staticmethod
    @abstractmethod
    def limits_for(config: AssessorConfig) -> Array[_Limits]: ...

    @abstractmethod
    def advance(self, rows: Rows, start: int) -> tuple[int, int]:
        """Take rows in until one has news, and return the index of the next, and that news."""

    @property
    def conditions(self) -> Sequence[AlarmCondition]:
        """The causes of its alarm, each of which calls by itself."""
        return ()

    def finding(self) -> Finding | None:
        """Return the present word on its alarm, unless the figures are not known."""
        return None

    def evidence(self) -> dict[str, object]:
        return {}

    def close_day(self) -> None:
        """Move a day's totals into `table`."""
        return

    def doubted(self) -> int:
        """Return the bits of the quantities whose gauges are in doubt."""
        return 0

    def take(self, rows: Rows) -> Iterator[tuple[int, Finding]]:
        """Yield what the rows have to tell, each finding with its place among them."""
        done = 0
        while done < len(rows):
            done, news = self.advance(rows, done)
            if news & DAY_OVER:
                self.close_day()
            if news & CHANGED and (finding := self.finding()):
                evidence = {"origin": self.config.origin} | self.evidence() if finding.severity else {}
                time, tell = float(rows[done - 1, codes.TIME]), "call" if news & CALL else "update"
                yield done, structs.replace(finding, time=time, tell=tell, evidence=evidence)
            if news & DOUBT and (doubt := self.doubt(float(rows[done - 1, codes.TIME]))):
                yield done, structs.replace(doubt, tell="update")

    def doubt(self, time: float) -> Finding | None:
        """Return the present word on its gauges."""
        if not self.gauges or self.config.origin == "lab":
            return None
        if not (names := [QUANTITY[name].words for name in QUANTITIES if self.doubted() & bits(name)]):
            return Finding(time, "sensor", self.gauges, None, "The values are usable again.")
        message = f"Values of {listed(names)} are invalid, frozen or falsely zero; what rests on them is not assessed."
        return Finding(time, "sensor", self.gauges, "advisory", message, _DOUBT_ADVICE)

    def stands(self) -> tuple[int, float, float]:
        """Return the severity that it gives its alarm, and the time and figure of its latest call."""
        calls = ((min(each.severity, CRITICAL), each.called_at, each.told) for each in self.conditions)
        return max(calls, default=(0, -math.inf, 0.0))

    @abstractmethod
    def take_over(self, other: Self) -> None:
        """Take another's word on the alarm for its own."""

    def remember(self, other: Self, corrected: Period) -> None:
        """Keep what another knows from readings that have been purged, except for a period that a person corrected."""
        return

    def save(self) -> SavedAssessor:
        if (standing := self._standings.tobytes()) != self._saved_standing[0]:
            self._saved_standing = standing, as_dict(self.records[0], standing)
        learned = self._states.tobytes()
        return SavedAssessor(self._saved_standing[1], self.table.tobytes(), learned, zlib.crc32(learned, self._seed))


def known(value: float, digits: int = 1) -> float | None:
    return None if math.isnan(value) else round(value, digits)
