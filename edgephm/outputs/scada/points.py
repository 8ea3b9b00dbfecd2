"""The table of points. Sites engineer their RTUs against these offsets and codes: add to them, never change one."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, partial
from typing import Any, Final, Literal, NamedTuple

from edgephm.config.scada import BLOCK_REGISTERS
from edgephm.reading import FAULTS, FURTHER, INDEX, QUANTITY, Reading, values_of
from edgephm.records.assessment import HeatBasis, Thermal
from edgephm.records.event import DATA_KINDS, GATEWAY, KINDS, RANK, TRANSFORMER_KINDS, WARNING, Alarm, Kind
from edgephm.records.status import GatewayStatus, TransformerStatus, headline_fault
from edgephm.times import MINUTE

MAP_VERSION: Final = 1
GATEWAY_BLOCK: Final = 0
UNKNOWN_CODE: Final = -1

_INT16_MAX = 2**15 - 1
_SEVERITIES = "0 none, 1 advisory, 2 warning, 3 critical"
_FAULT_CODES = {None: 0} | {fault: code for code, fault in enumerate(FAULTS, 1)}
_HEAT_INPUTS: Final[dict[HeatBasis | None, set[str]]] = {
    "winding temperature": {"winding_temp"},
    "top oil and load": {"oil_temp", "load"},
    "load and ambient": {"load", "ambient_temp"},
    None: {"oil_temp"},
}


class Quality(IntEnum):
    """No code is 0, which is what an RTU's own memory holds before its first poll."""

    GOOD = 1
    BELOW_LIMIT = 2
    STALE = 3
    INVALID = 4
    ABSENT = 5


class PointValue(NamedTuple):
    """What a point says. A stale one keeps its last value, if it had one."""

    value: float | None
    quality: Quality = Quality.GOOD
    time: float | None = None  # of the measurement or the transition; None for what is simply so now
    doubtful_time: bool = False

    @property
    def is_good(self) -> bool:
        return self.quality in (Quality.GOOD, Quality.BELOW_LIMIT)


NOTHING: Final = PointValue(None, Quality.ABSENT)

FromAlarms = Callable[[Sequence[Alarm]], int]


@dataclass(frozen=True, eq=False)
class Point:
    offset: int
    name: str
    meaning: str
    read: Callable[[Any], PointValue]  # of the gateway's status, or of TransformerValues
    unit: str = ""
    type: Literal["code", "measurement", "flag"] = "code"  # flags have addresses of their own
    from_alarms: FromAlarms | None = None  # its code, where the block's own alarms decide that
    modbus_only: bool = False  # it stands in for the quality and time that other protocols carry themselves

    def address(self, block: int) -> int:
        return block * BLOCK_REGISTERS + self.offset

    def number(self, sample: PointValue) -> float:
        """Unknown is never zero, even for a master that ignores quality."""
        if sample.value is None:
            return math.nan if self.type == "measurement" else UNKNOWN_CODE
        return sample.value


def code_or_unknown(code: int, doubt: Quality | None) -> PointValue:
    """An alarm stands whatever becomes of the data, but "no alarm" needs current data behind it."""
    return PointValue(None, doubt) if doubt and not code else PointValue(code)


def _measured(
    quantity: str, value: float, time: float | None, doubtful_time: bool = False, is_blank: bool = False
) -> PointValue:
    """The zeros of a blank reading are no measurements."""
    if value > 0 or not QUANTITY[quantity].is_concentration:
        return PointValue(value, Quality.GOOD, time, doubtful_time)
    if is_blank:
        return PointValue(None, Quality.INVALID, time, doubtful_time)
    return PointValue(0.0, Quality.BELOW_LIMIT, time, doubtful_time)


@dataclass(frozen=True)
class TransformerValues:
    """A transformer, and the gateway that vouches for its data."""

    status: TransformerStatus
    gateway: GatewayStatus

    @cached_property
    def quality(self) -> Quality:
        if not self.status.latest:
            return Quality.ABSENT
        if not self.gateway.healthy or self.status.is_silent:
            return Quality.STALE
        invalid = (self.status.latest.invalid or {}).keys() - FURTHER  # which have qualities of their own
        suspect = self.status.unknown or invalid or _worst(self.status.alarms, ["sensor"])
        return Quality.INVALID if suspect else Quality.GOOD

    @property
    def doubt(self) -> Quality | None:
        """Why the absence of an alarm means nothing."""
        return None if _is_watched(self.status, self.gateway) else self.quality

    @cached_property
    def _metered(self) -> dict[str, float]:
        """A meter's value is current while its own input works, and an oil test stands until the next."""
        has_meter = not self.status.operating.keys().isdisjoint(FURTHER)
        further = self.status.further if self.gateway.healthy else {}
        return {name: value for name, value in further.items() if has_meter or name in FURTHER}

    @cached_property
    def _is_blank(self) -> bool:
        gases = self.status.latest.gases if self.status.latest else {}
        values, _ = values_of({name: ppm for name, ppm in gases.items() if ppm is not None})
        return Reading(self.status.name, 0, values).is_blank

    def value_of(self, quantity: str) -> PointValue:
        known, latest = self.status.summary.values.get(quantity), self.status.latest
        if quantity in self._metered:
            return _measured(quantity, self._metered[quantity], known.time.timestamp() if known else None)
        if quantity in FURTHER:
            return PointValue(known.value, Quality.STALE) if known else NOTHING
        if not latest or quantity not in latest.gases:
            return NOTHING
        value = latest.gases[quantity]
        if self.quality == Quality.STALE:
            return PointValue(value, Quality.STALE)
        if value is None:
            return PointValue(None, Quality.INVALID)
        time = known.time if known and known.value == value else latest.time  # it may be another input's
        return _measured(quantity, value, time.timestamp() if time else None, latest.doubtful_time, self._is_blank)

    def heat(self, figure: Callable[[Thermal], float | None]) -> PointValue:
        """What is computed is current while the inputs that it rests on are."""
        if not (thermal := self.status.summary.thermal) or (value := figure(thermal)) is None:
            return NOTHING
        if self.gateway.healthy and _HEAT_INPUTS[thermal.rests_on] <= self.status.operating.keys():
            return PointValue(value, Quality.GOOD, thermal.time.timestamp())
        return PointValue(value, Quality.STALE)

    def ieee_status(self) -> PointValue:
        if not (latest := self.status.latest) or latest.status is None:
            return NOTHING
        if self.quality == Quality.STALE:
            return PointValue(latest.status, Quality.STALE)
        if latest.status == 1 and self.status.unknown:  # like "no alarm", it needs sound data behind it
            return PointValue(None, Quality.INVALID)
        return PointValue(latest.status)

    def age(self) -> PointValue:
        return NOTHING if self.status.age is None else PointValue(min(max(0, self.status.age // MINUTE), _INT16_MAX))


def _is_watched(transformer: TransformerStatus, gateway: GatewayStatus) -> bool:
    return gateway.healthy and transformer.is_watched


def _worst(alarms: Iterable[Alarm], kinds: Collection[Kind] | None = None) -> int:
    ranks = (RANK[alarm.severity] for alarm in alarms if alarm.active and (kinds is None or alarm.alarm in kinds))
    return max(ranks, default=0)


def _unacknowledged(alarms: Iterable[Alarm]) -> int:
    return _worst(alarm for alarm in alarms if alarm.state == "unacknowledged")


def _blind(status: GatewayStatus) -> int:
    return sum(not _is_watched(transformer, status) for transformer in status.transformers)


def _overall(from_alarms: FromAlarms, status: GatewayStatus) -> PointValue:
    doubt = Quality.STALE if _blind(status) or not status.healthy else None
    return code_or_unknown(from_alarms(status.every_alarm), doubt)


def _of_every_alarm(from_alarms: FromAlarms, status: GatewayStatus) -> PointValue:
    return PointValue(from_alarms(status.every_alarm))


def _of_gateway(from_alarms: FromAlarms, status: GatewayStatus) -> PointValue:
    return PointValue(from_alarms(status.alarms))


def _delivery(status: GatewayStatus) -> PointValue:
    return PointValue(1 if status.delivery.flowing and status.healthy else 2) if status.delivery else NOTHING


def _heartbeat(status: GatewayStatus) -> PointValue:
    return PointValue(status.heartbeat % _INT16_MAX + 1)


def _of_transformer(from_alarms: FromAlarms, values: TransformerValues) -> PointValue:
    return code_or_unknown(from_alarms(values.status.alarms), values.doubt)


def _severity(
    offset: int,
    name: str,
    meaning: str,
    from_alarms: FromAlarms,
    read: Callable[[FromAlarms, Any], PointValue] = _of_transformer,
    own: bool = True,
) -> Iterator[Point]:
    """A severity, and beside it the flag that most alarm lists want. `own` says that it reads only its block's."""

    def is_raised(alarms: Sequence[Alarm]) -> int:
        return int(from_alarms(alarms) >= WARNING)

    flag = f"{name.removesuffix('severity').removesuffix('_')}_alarm".removeprefix("_")
    yield Point(offset, name, meaning, partial(read, from_alarms), from_alarms=from_alarms if own else None)
    meaning = f"On while {name} is warning or critical"
    yield Point(offset, flag, meaning, partial(read, is_raised), type="flag", from_alarms=is_raised if own else None)


def _fault(alarms: Sequence[Alarm]) -> int:
    return _FAULT_CODES[headline_fault(alarms)]


def _quantity(name: str) -> Iterator[Point]:
    quantity, read = QUANTITY[name], partial(TransformerValues.value_of, quantity=name)
    if quantity.scada:
        of_value, of_quality = quantity.scada
        yield Point(of_value, name, f"Latest {quantity.label}", read, quantity.unit.replace("°", "deg"), "measurement")
        yield _quality_of(of_quality, name, read)


def _quality_of(offset: int, name: str, read: Callable[[TransformerValues], PointValue]) -> Point:
    codes = ", ".join(f"{quality.value} {quality.name.lower().replace('_', ' ')}" for quality in Quality)
    return Point(offset, f"{name}_quality", codes, lambda values: PointValue(read(values).quality), modbus_only=True)


def _heat(offset: int, name: str, meaning: str, unit: str, figure: Callable[[Thermal], float | None]) -> Point:
    return Point(offset, name, meaning, partial(TransformerValues.heat, figure=figure), unit, "measurement")


def _can_carry(thermal: Thermal) -> float | None:
    return thermal.can_carry.two_hours if thermal.can_carry else None


def _cooling_excess(thermal: Thermal) -> float | None:
    return thermal.cooling.excess if thermal.cooling else None


def laid_out(*points: Point) -> tuple[Point, ...]:
    """Put a block's points in order. One that overlaps another, or the next block, would give an RTU wrong values."""
    taken = [
        (offset, point)
        for point in points
        if point.type != "flag"
        for offset in range(point.offset, point.offset + (2 if point.type == "measurement" else 1))
    ]
    owners = dict(taken)
    free = [offset for offset in range(BLOCK_REGISTERS) if offset not in owners]
    for offset, point in taken:
        if owners[offset] is not point:
            raise ValueError(f"{point.name} and {owners[offset].name} both take SCADA offset {offset}; free: {free}")
        if offset not in range(BLOCK_REGISTERS):
            raise ValueError(f"{point.name} takes SCADA offset {offset}, which is outside its block; free: {free}")
    return tuple(sorted(points, key=lambda point: (point.type == "flag", point.offset)))


_HEARTBEAT = f"Counts 1 to {_INT16_MAX} and round again; if it stands still, trust nothing else"
_AWAITING = "Worst severity that awaits acknowledgement"
_HOT_SPOT = _heat(42, "hot_spot", "Hottest spot of the winding", "degC", lambda thermal: thermal.hot_spot)

GATEWAY_POINTS: Final = laid_out(
    Point(0, "heartbeat", _HEARTBEAT, _heartbeat),
    Point(
        1, "health", "1 good, 2 degraded, 3 stalled", lambda it: PointValue(1 + bool(it.problems) if it.healthy else 3)
    ),
    *_severity(2, "severity", f"Worst active alarm of the whole gateway: {_SEVERITIES}", _worst, _overall, own=False),
    *_severity(3, "unacknowledged", _AWAITING, _unacknowledged, _of_every_alarm, False),
    *_severity(4, "system", "Severity of the gateway's own alarms", _worst, _of_gateway),
    Point(5, "blind", "Transformers without current data", lambda status: PointValue(_blind(status))),
    Point(6, "transformers", "Transformers configured", lambda status: PointValue(len(status.transformers))),
    Point(7, "map_version", "Version of this register map", lambda _: PointValue(MAP_VERSION)),
    Point(
        8,
        "test_pattern",
        "Always 1234.5678, to prove address and word order",
        lambda _: PointValue(1234.5678),
        type="measurement",
    ),
    Point(10, "delivery", "Over MQTT: 1 flowing, 2 held up in whole or part", _delivery),
)

TRANSFORMER_POINTS: Final = laid_out(
    Point(0, "heartbeat", _HEARTBEAT, lambda values: _heartbeat(values.gateway), modbus_only=True),
    Point(
        1,
        "quality",
        "1 good, 3 stale, 4 partly invalid or suspect, 5 no reading",
        lambda values: PointValue(values.quality),
    ),
    *_severity(2, "severity", f"Worst active alarm: {_SEVERITIES}", _worst),
    *_severity(3, "unacknowledged", _AWAITING, _unacknowledged),
    *_severity(
        4, "transformer_severity", f"Worst of {', '.join(TRANSFORMER_KINDS)}", partial(_worst, kinds=TRANSFORMER_KINDS)
    ),
    *_severity(5, "data_severity", "Worst of link, stale and sensor", partial(_worst, kinds=DATA_KINDS)),
    Point(
        6,
        "fault",
        "The active alarm's fault: " + ", ".join(f"{code} {fault or 'none'}" for fault, code in _FAULT_CODES.items()),
        partial(_of_transformer, _fault),
        from_alarms=_fault,
    ),
    Point(7, "ieee_status", "IEEE C57.104 status, 1 to 3", TransformerValues.ieee_status),
    Point(8, "age", f"Since the latest reading; stops at {_INT16_MAX}", TransformerValues.age, "min", modbus_only=True),
    *(
        point
        for name, kind in KINDS.items()
        if kind.scada
        for point in _severity(kind.scada, name, f"Severity of the {name} alarm", partial(_worst, kinds=[name]))
    ),
    *(point for name in QUANTITY for point in _quantity(name)),
    _HOT_SPOT,
    _heat(44, "ageing_rate", "Of the paper; 1 is its normal rate", "", lambda thermal: thermal.ageing_rate),
    _heat(46, "can_carry", "Load for the next two hours", "pu", _can_carry),
    _heat(48, "cooling_excess", "Top oil over what its past predicts", "K", _cooling_excess),
    _quality_of(89, _HOT_SPOT.name, _HOT_SPOT.read),
)

QUANTITY_POINTS: Final = [point for name in QUANTITY for point in TRANSFORMER_POINTS if point.name == name]


def block_owners(blocks: Mapping[str, int]) -> dict[int, str]:
    return {GATEWAY_BLOCK: GATEWAY} | {block: name for name, block in sorted(blocks.items(), key=lambda it: it[1])}


def points_of(block: int, modbus: bool = False) -> list[Point]:
    points = GATEWAY_POINTS if block == GATEWAY_BLOCK else TRANSFORMER_POINTS
    return [point for point in points if (point.type != "flag" if modbus else not point.modbus_only)]


def read_block(status: GatewayStatus, block: int, name: str, modbus: bool = False) -> dict[Point, PointValue]:
    """A name that is no longer configured reads as unknown throughout."""
    if block == GATEWAY_BLOCK:
        return {point: point.read(status) for point in points_of(block, modbus)}
    found = next((transformer for transformer in status.transformers if transformer.name == name), None)
    values = TransformerValues(found, status) if found else None
    return {point: point.read(values) if values else NOTHING for point in points_of(block, modbus)}


def read_reading(reading: Reading) -> dict[Point, PointValue]:
    """What a reading said, at its own time."""
    samples, time = {}, reading.judged_time
    for point in QUANTITY_POINTS:
        value = reading.values[INDEX[point.name]]
        if not math.isnan(value):
            samples[point] = _measured(point.name, value, time, reading.doubtful_time, reading.is_blank)
        elif point.name in (reading.invalid or ()):
            samples[point] = PointValue(None, Quality.INVALID, time, reading.doubtful_time)
    return samples
