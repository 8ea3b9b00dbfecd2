"""Follows one Sparkplug B node or device through its births and deaths, and turns its metrics into named tags."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Final

import numpy as np
from msgspec import Struct

from edgephm.errors import InputError
from edgephm.sources.mqtt.payload import check_size
from edgephm.times import MINUTE

MAX_PAYLOAD_BYTES: Final = 1 << 20  # a birth lists every metric that a device has
_VALUES: Final = ("float_value", "double_value", "int_value", "long_value", "string_value", "boolean_value")
_SIGNED_BITS: Final = {1: 8, 2: 16, 3: 32, 4: 64}  # by data type; they travel unsigned
_SEQUENCE: Final = 256
_LATE_WILL: Final = range(1, 4)  # sessions behind
_SHORT_ABSENCE: Final = 10 * MINUTE
_MAX_METRICS: Final = 1000  # of those that name a quantity
_REBIRTH: Final = "ask the node for a rebirth, or restart it, as edgephm sends it nothing"

Tag = dict[str, Any]


class BirthError(InputError):
    """The birth is missing or unusable, so that what follows it will be refused too."""


class _Metric(Struct, array_like=True):
    datatype: int
    unit: str | None
    last: float | None = None


class Birth(Struct):
    """What the last birth declared. It is kept through restarts, since a node does not repeat it."""

    aliases: dict[int, str] | None = None  # none until there has been one
    metrics: dict[str, _Metric] = {}
    time: int = 0  # in milliseconds, like `heard`
    session: int | None = None  # the node's bdSeq
    sequence: int | None = None
    heard: int = 0
    in_doubt: bool = False  # another may have been missed
    death: str | None = None


class Sparkplug:
    def __init__(self, birth: Birth, is_device: bool, is_wanted: Callable[[str], bool]) -> None:
        self._birth, self._is_device, self._is_wanted = birth, is_device, is_wanted
        self._was_away = True
        self._heard = birth.sequence, birth.heard  # saved only with a reading, to spare the disk

    def reconnected(self) -> None:
        self._was_away = True

    def tags(self, topic: str, payload: bytes | bytearray, retained: bool) -> list[Tag] | None:
        """Return the wanted metrics of a message, or None if it need have none."""
        birth, kind, message = self._birth, topic.split("/")[2], _decoded(payload)
        session = next((m.long_value or m.int_value for m in message.metrics if m.name == "bdSeq"), None)
        if kind.endswith("DEATH"):
            behind = 0 if session is None or birth.session is None else (birth.session - session) % _SEQUENCE
            if not (retained or behind in _LATE_WILL):
                birth.aliases, birth.death = None, f"{topic} says that it is offline"
            return None
        if retained and message.timestamp <= birth.time:
            return None
        if kind == "NBIRTH":
            birth.session, birth.aliases = session, None
            if self._is_device:
                return None
        birth.death = None
        self._note_sequence(message)
        tags = self._born(message) if kind.endswith("BIRTH") else self._data(message)
        if tags is not None:
            birth.sequence, birth.heard = self._heard
            for tag in tags:
                if tag["name"] in birth.metrics and _is_number(tag["value"]):
                    birth.metrics[tag["name"]].last = tag["value"]
        return tags

    def _note_sequence(self, message: Any) -> None:
        """Births are sent at QoS 0, so no broker keeps one for a subscriber that is away. Each restarts the count."""
        (last, heard), sequence = self._heard, message.seq if message.HasField("seq") else None
        if self._was_away and last is not None and sequence not in (None, (last + 1) % _SEQUENCE):
            self._birth.in_doubt |= sequence <= last or message.timestamp - heard > _SHORT_ABSENCE * 1000
        self._was_away, self._heard = False, (sequence, message.timestamp)

    def _born(self, message: Any) -> list[Tag]:
        birth = self._birth
        birth.aliases, birth.metrics, birth.time, birth.in_doubt = {}, {}, message.timestamp, False
        tags = []
        for outer in message.metrics:
            for name, metric in _flattened(outer.name, outer):
                if self._is_wanted(name) and len(birth.metrics) < _MAX_METRICS:
                    birth.metrics[name] = _Metric(metric.datatype, _properties(metric).get("engunit"))
                    tags.append(self._tag(name, metric, message))
                    if outer.HasField("alias"):
                        birth.aliases[outer.alias] = outer.name
        newest = max((tag["timestamp"] for tag in tags if tag["timestamp"]), default=None)
        return [tag | {"timestamp": newest} for tag in tags]  # each has the time of its last change, and holds now

    def _data(self, message: Any) -> list[Tag] | None:
        birth, tags, by_alias = self._birth, list[Tag](), list[Tag]()
        for outer in message.metrics:
            if not outer.name and birth.aliases is None:
                raise BirthError(f"its metrics go by aliases, and no birth has said what they mean; {_REBIRTH}")
            named = _flattened(outer.name or (birth.aliases or {}).get(outer.alias, ""), outer)
            own = [self._tag(name, metric, message) for name, metric in named if self._is_wanted(name)]
            tags += own
            by_alias += () if outer.name else own
        if birth.in_doubt and by_alias:
            if not all(self._is_as_before(by_alias)):
                raise BirthError(
                    f"a birth may have been missed, and values have jumped, so aliases may have changed; {_REBIRTH}"
                )
            birth.in_doubt = False
        return tags or None

    def _is_as_before(self, tags: Iterable[Tag]) -> Iterator[bool]:
        for tag in tags:
            known = self._birth.metrics.get(tag["name"])
            if known and known.last is not None and _is_number(tag["value"]):
                yield math.isclose(tag["value"], known.last, rel_tol=0.5, abs_tol=2)

    def _tag(self, name: str, metric: Any, message: Any) -> Tag:
        known, properties = self._birth.metrics.get(name) or _Metric(0, None), _properties(metric)
        field = None if metric.is_null else next(filter(metric.HasField, _VALUES), None)
        value = getattr(metric, field) if field else None
        if field == "float_value":
            value = float(str(np.float32(value)))  # 0.1, rather than 0.10000000149
        elif isinstance(value, bytes):  # text that is not UTF-8
            value = value.decode(errors="replace")
        elif field in ("int_value", "long_value") and (bits := _SIGNED_BITS.get(metric.datatype or known.datatype)):
            value = (getattr(metric, field) + (half := 1 << bits - 1)) % (2 * half) - half
        return {
            "name": name,
            "value": value,
            "timestamp": metric.timestamp or message.timestamp or None,
            "quality": properties.get("quality"),
            "unit": properties.get("engunit", known.unit),
        }


def _is_number(value: Any) -> bool:
    return type(value) in (float, int) and math.isfinite(value)


def _decoded(payload: bytes | bytearray) -> Any:
    from google.protobuf.message import DecodeError

    from edgephm.sources.mqtt.sparkplug_schema import Payload

    check_size(payload, MAX_PAYLOAD_BYTES)
    try:
        return Payload.FromString(bytes(payload))
    except (DecodeError, UnicodeDecodeError):
        raise InputError("the payload is not Sparkplug B's protobuf") from None


def _flattened(name: object, metric: Any) -> Iterator[tuple[str, Any]]:
    """Yield a metric, or the members of a template's instance. protobuf gives text that is not UTF-8 as bytes."""
    if not (name and isinstance(name, str)):
        return
    if not metric.HasField("template_value"):
        yield name, metric
    elif not metric.template_value.is_definition:
        for member in metric.template_value.metrics:
            yield from _flattened(f"{name}/{member.name}", member)


def _properties(metric: Any) -> dict[str, Any]:
    if not metric.HasField("properties"):
        return {}
    given = zip(metric.properties.keys, metric.properties.values, strict=False)
    properties = {key.lower(): fields[0][1] for key, value in given if (fields := value.ListFields())}
    return {key: str(value) for key, value in properties.items()}
