"""The register map. Sites engineer their RTUs against these offsets and codes: add to them, never change one.

Whatever is unknown has every bit set. That is -1 as an integer and NaN as a float, in either word order.
"""

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import Final, Generic, Literal, TypeVar

from msgspec import Struct

from edgephm.config.scada import BLOCK_REGISTERS
from edgephm.reading import FAULTS, FURTHER, QUANTITY
from edgephm.records.event import DATA_KINDS, GATEWAY, KINDS, RANK, TRANSFORMER_KINDS, Alarm, Kind
from edgephm.records.status import GatewayStatus, TransformerStatus
from edgephm.times import MINUTE

MAP_VERSION: Final = 1
GATEWAY_BLOCK: Final = 0
REGISTER_BYTES: Final = 2

_INT16_MAX = 2**15 - 1
_FORMATS = {"int16": struct.Struct(">h"), "float32": struct.Struct(">f")}
_SEVERITIES = "0 none, 1 advisory, 2 warning, 3 critical"
_FAULT_CODES = {None: 0} | {fault: code for code, fault in enumerate(FAULTS, 1)}

_Subject = TypeVar("_Subject")


class Quality(IntEnum):
    """No code is 0, which is what an RTU's own memory holds before its first poll."""

    GOOD = 1
    BELOW_LIMIT = 2
    STALE = 3
    INVALID = 4
    ABSENT = 5


@dataclass(frozen=True)
class Point(Generic[_Subject]):
    offset: int
    name: str
    meaning: str
    read: Callable[[_Subject], float | None]
    unit: str = ""
    type: Literal["int16", "float32"] = "int16"


class Listed(Struct):
    """One line of the point list."""

    transformer: str
    point: str
    address: int  # as sent on the wire
    register: int  # counted from 1, as most RTUs and mbpoll do
    type: str
    unit: str
    meaning: str


@dataclass(frozen=True)
class _Unit:
    """A transformer, and the gateway that vouches for its data."""

    status: TransformerStatus
    gateway: GatewayStatus

    @property
    def quality(self) -> Quality:
        if not self.status.latest:
            return Quality.ABSENT
        if not self.gateway.healthy or self.status.is_silent:
            return Quality.STALE
        invalid = (self.status.latest.invalid or {}).keys() - FURTHER  # which have qualities of their own
        suspect = self.status.unknown or invalid or _worst(self.status.alarms, ["sensor"])
        return Quality.INVALID if suspect else Quality.GOOD

    @property
    def current(self) -> bool:
        return self.quality not in (Quality.ABSENT, Quality.STALE)

    @property
    def watched(self) -> bool:
        return self.gateway.healthy and self.status.is_watched

    def unless_blind(self, code: int) -> int | None:
        """An alarm stands whatever becomes of the data, but "no alarm" needs current data behind it."""
        return code if code or self.watched else None

    def severity(self, kinds: Iterable[Kind]) -> int | None:
        return self.unless_blind(_worst(self.status.alarms, kinds))

    def quality_of(self, quantity: str) -> Quality:
        if (value := self._apart_from_gases(quantity)) is not None:
            return Quality.GOOD if value or not QUANTITY[quantity].is_concentration else Quality.BELOW_LIMIT
        if quantity in FURTHER:
            return Quality.STALE if quantity in self.status.summary.values else Quality.ABSENT
        if not (latest := self.status.latest) or quantity not in latest.gases:
            return Quality.ABSENT
        if not self.current:
            return Quality.STALE
        if (value := latest.gases[quantity]) is None:
            return Quality.INVALID
        return Quality.GOOD if value or not QUANTITY[quantity].is_concentration else Quality.BELOW_LIMIT

    def value_of(self, quantity: str) -> float | None:
        if (value := self._apart_from_gases(quantity)) is not None or quantity in FURTHER:
            return value
        return self.status.latest.gases.get(quantity) if self.status.latest and self.current else None

    def _apart_from_gases(self, quantity: str) -> float | None:
        """A meter's value is current while its own input works, and an oil test stands until the next."""
        is_metered = quantity in FURTHER or not self.status.operating.keys().isdisjoint(FURTHER)
        return self.status.further.get(quantity) if self.gateway.healthy and is_metered else None

    def ieee_status(self) -> int | None:
        return self.status.latest.status if self.status.latest and self.current else None

    def age(self) -> float | None:
        return None if self.status.age is None else max(0, self.status.age // MINUTE)


def _worst(alarms: Iterable[Alarm], kinds: Iterable[Kind] | None = None) -> int:
    ranks = (RANK[alarm.severity] for alarm in alarms if alarm.active and (kinds is None or alarm.alarm in kinds))
    return max(ranks, default=0)


def _unacknowledged(alarms: Iterable[Alarm]) -> int:
    return _worst(alarm for alarm in alarms if alarm.state == "unacknowledged")


def _blind(status: GatewayStatus) -> int:
    return sum(not _Unit(transformer, status).watched for transformer in status.transformers)


def _overall(status: GatewayStatus) -> int | None:
    return _worst(status.every_alarm) or (None if _blind(status) or not status.healthy else 0)


def _delivery(status: GatewayStatus) -> int | None:
    return (1 if status.delivery.flowing and status.healthy else 2) if status.delivery else None


def _heartbeat(status: GatewayStatus) -> int:
    return status.heartbeat % _INT16_MAX + 1


_HEARTBEAT = f"Counts 1 to {_INT16_MAX} and round again; if it stands still, trust nothing else"
_QUALITIES = ", ".join(f"{quality.value} {quality.name.lower().replace('_', ' ')}" for quality in Quality)

GATEWAY_POINTS: Final[tuple[Point[GatewayStatus], ...]] = (
    Point(0, "heartbeat", _HEARTBEAT, _heartbeat),
    Point(
        1, "health", "1 good, 2 degraded, 3 stalled", lambda status: 1 + bool(status.problems) if status.healthy else 3
    ),
    Point(2, "severity", f"Worst active alarm of the whole gateway: {_SEVERITIES}", _overall),
    Point(
        3,
        "unacknowledged",
        "Worst severity that awaits acknowledgement",
        lambda status: _unacknowledged(status.every_alarm),
    ),
    Point(4, "system", "Severity of the gateway's own alarms", lambda status: _worst(status.alarms)),
    Point(5, "blind", "Transformers without current data", _blind),
    Point(6, "transformers", "Transformers configured", lambda status: len(status.transformers)),
    Point(7, "map_version", "Version of this register map", lambda _: MAP_VERSION),
    Point(8, "test_pattern", "Always 1234.5678, to prove address and word order", lambda _: 1234.5678, type="float32"),
    Point(10, "delivery", "Over MQTT: 1 flowing, 2 held up in whole or part", _delivery),
)

TRANSFORMER_POINTS: Final[tuple[Point[_Unit], ...]] = (
    Point(0, "heartbeat", _HEARTBEAT, lambda unit: _heartbeat(unit.gateway)),
    Point(1, "quality", "1 good, 3 stale, 4 partly invalid or suspect, 5 no reading", lambda unit: unit.quality),
    Point(
        2, "severity", f"Worst active alarm: {_SEVERITIES}", lambda unit: unit.unless_blind(RANK[unit.status.severity])
    ),
    Point(
        3,
        "unacknowledged",
        "Worst severity that awaits acknowledgement",
        lambda unit: unit.unless_blind(_unacknowledged(unit.status.alarms)),
    ),
    Point(
        4,
        "transformer_severity",
        f"Worst of {', '.join(TRANSFORMER_KINDS)}",
        lambda unit: unit.severity(TRANSFORMER_KINDS),
    ),
    Point(5, "data_severity", "Worst of link, stale and sensor", lambda unit: unit.severity(DATA_KINDS)),
    Point(
        6,
        "fault",
        "The active alarm's fault: " + ", ".join(f"{code} {fault or 'none'}" for fault, code in _FAULT_CODES.items()),
        lambda unit: unit.unless_blind(_FAULT_CODES[unit.status.fault]),
    ),
    Point(7, "ieee_status", "IEEE C57.104 status, 1 to 3", _Unit.ieee_status),
    Point(8, "age", f"Since the latest reading; stops at {_INT16_MAX}", _Unit.age, "min"),
    *(
        Point[_Unit](kind.scada, name, f"Severity of the {name} alarm", partial(_Unit.severity, kinds=[name]))
        for name, kind in KINDS.items()
        if kind.scada
    ),
    *(
        Point[_Unit](
            quantity.scada[0],
            name,
            f"Latest {quantity.label}",
            partial(_Unit.value_of, quantity=name),
            quantity.unit.replace("°", "deg"),
            "float32",
        )
        for name, quantity in QUANTITY.items()
    ),
    *(
        Point[_Unit](quantity.scada[1], f"{name}_quality", _QUALITIES, partial(_Unit.quality_of, quantity=name))
        for name, quantity in QUANTITY.items()
    ),
)


def block_image(status: GatewayStatus, name: str) -> bytes:
    """Return one block's registers. A name that is no longer configured reads as unknown throughout."""
    if name == GATEWAY:
        return _image(GATEWAY_POINTS, status)
    found = next((transformer for transformer in status.transformers if transformer.name == name), None)
    return _image(TRANSFORMER_POINTS, _Unit(found, status)) if found else _image((), None)


def _image(points: Iterable[Point[_Subject]], subject: _Subject) -> bytes:
    image = bytearray(b"\xff" * REGISTER_BYTES * BLOCK_REGISTERS)
    for point in points:
        if (value := point.read(subject)) is not None:
            number = int(min(value, _INT16_MAX)) if point.type == "int16" else value
            _FORMATS[point.type].pack_into(image, REGISTER_BYTES * point.offset, number)
    return bytes(image)


def block_owners(blocks: Mapping[str, int]) -> dict[int, str]:
    return {GATEWAY_BLOCK: GATEWAY} | {block: name for name, block in blocks.items()}


def point_list(blocks: Mapping[str, int]) -> Iterator[Listed]:
    for block, name in sorted(block_owners(blocks).items()):
        for point in GATEWAY_POINTS if block == GATEWAY_BLOCK else TRANSFORMER_POINTS:
            address = block * BLOCK_REGISTERS + point.offset
            yield Listed(name, point.name, address, address + 1, point.type, point.unit, point.meaning)
