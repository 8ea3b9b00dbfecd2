"""Reads what monitors and their gateways publish, within limits, and only where its meaning is plain."""

import json
import math
import re
from datetime import tzinfo
from functools import lru_cache, partial
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field, structs

from edgephm.config.inputs import SubscriptionSettings
from edgephm.errors import InputError
from edgephm.reading import Invalid
from edgephm.sources.cells import parse_value
from edgephm.sources.contract import Found
from edgephm.sources.mqtt.devices import Device, NothingToReadError, of_one_device
from edgephm.sources.mqtt.extraction import TOP, Extractor, RawTime, ValueGroup, units_for
from edgephm.sources.mqtt.paths import Paths
from edgephm.sources.mqtt.quality import FROM_SENDER
from edgephm.sources.timestamps import parse_time
from edgephm.sources.units import NO_RATING, OWN_UNIT, Rating

MAX_PAYLOAD_BYTES = 64 * 1024
MAX_DEPTH = 8

# What C's printf makes of numbers that JSON lacks. Strings are matched too, only so as to be passed over.
_STRING_OR_NOT_FINITE = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|(?i:[-+]?\b(?:nan|inf(?:inity)?)\b)')
_PROTOBUF_START = b"\x08"
_CONTAINERS = (dict, list)


def decode(payload: bytes | bytearray) -> Any:
    """Return the JSON in a payload that is within the limits."""
    check_size(payload)
    try:
        content = _loads(payload)
        too_deep = payload.count(b"{") + payload.count(b"[") > MAX_DEPTH and _is_deeper_than(content, MAX_DEPTH)
    except RecursionError:
        too_deep = True
    except ValueError as error:
        hint = "; if it is Sparkplug B, give its spBv1.0/ topic" if payload.startswith(_PROTOBUF_START) else ""
        raise InputError(f"the payload is not JSON: {error}{hint}") from None
    if too_deep:
        raise InputError(f"the payload is nested more than {MAX_DEPTH} deep")
    return content


def _loads(payload: bytes | bytearray) -> Any:
    try:
        return msgspec.json.decode(payload)
    except ValueError:
        return _loads_leniently(payload)


def _loads_leniently(payload: bytes | bytearray) -> Any:
    try:
        content = json.loads(payload)  # it takes a byte order mark, and NaN
    except json.JSONDecodeError:
        content = json.loads(_STRING_OR_NOT_FINITE.sub(lambda match: match[1] or b"NaN", payload.rstrip(b"\0")))
    json.dumps(content, ensure_ascii=False).encode()  # json lets half a surrogate pair in; nothing lets it out
    return content


def check_size(payload: bytes | bytearray, limit: int = MAX_PAYLOAD_BYTES) -> None:
    if len(payload) > limit:
        raise InputError(f"the payload is larger than {limit} bytes")


def _is_deeper_than(content: object, depth: int) -> bool:
    level: list[Any] = [content] if type(content) in _CONTAINERS else []
    for _ in range(depth):
        if not level:
            break
        children = (node.values() if type(node) is dict else node for node in level)
        level = [child for each in children for child in each if type(child) in _CONTAINERS]
    return bool(level)


class TimedValues(NamedTuple):
    """What a message said of one time."""

    time: float | None
    found: Found

    def goes_with(self, other: "TimedValues", within: float) -> bool:
        """Whether both can be parts of one reading."""
        is_near = self.time is None or other.time is None or abs(self.time - other.time) <= within
        return is_near and self.found.keys().isdisjoint(other.found)

    def joined(self, other: "TimedValues") -> "TimedValues":
        times = [time for time in (self.time, other.time) if time is not None]
        return TimedValues(max(times, default=None), self.found | other.found)


class ParsedMessage(NamedTuple):
    reports: list[TimedValues]  # oldest first
    left_out: str | None = None  # why a part of a batch could not be read
    untimed: str | None = None  # a key that may have been meant for the time
    passed_over: dict[str, Invalid] | None = None  # by quantity: what only seemed to be load, heat or an oil test


class Learned(Struct):
    """What earlier messages have shown."""

    device: Device = field(default_factory=Device)
    tags: dict[str, str] = {}
    meter: Device = field(default_factory=Device)  # of messages with only further quantities, until a gas comes


class PayloadReader:
    """Each method raises InputError, with the cause, for a message that it cannot read."""

    def __init__(
        self, settings: SubscriptionSettings, zone: tzinfo, learned: Learned | None = None, rating: Rating = NO_RATING
    ) -> None:
        self._settings, self._learned = settings, learned or Learned()
        self._parse_time = lru_cache(maxsize=1)(partial(parse_time, zone=zone))  # a message's tags mostly share one
        self._listed = {name: path for name, path in settings.fields.items() if name != "time"}
        self._extractor = Extractor(settings, rating)
        self._rating, self._units = rating, units_for(settings)
        self._listed_extractor = Extractor(settings, rating, self._listed)
        self._status_extractor = Extractor(settings, rating, enters="status")
        self._paths = Paths(self._extractor, settings.fields, self._learned.tags)

    def read(self, payload: bytes | bytearray) -> ParsedMessage:
        """Read an object of gases, a list of named tags, or a batch of either."""
        return self.parse(decode(payload))

    def parse(self, content: Any) -> ParsedMessage:
        if not isinstance(content, dict | list):
            raise InputError("the payload is not a JSON object")
        if not self._listed:
            groups = list(self._extractor.groups(content, TOP))
            if not (groups and any(group.has_gas for group in groups)):
                groups = self._under_status(content) or groups
            if any(group.is_further for group in groups):
                return self._with_further(groups)
            return self._assembled(groups, self._learned.device)
        groups = self._paths.groups(content)
        return self._assembled(groups or list(self._listed_extractor.groups(content, TOP)), self._learned.device)

    def _with_further(self, groups: list[ValueGroup]) -> ParsedMessage:
        """The gases are read as if nothing else were there, and whatever else is plain is added to them."""
        learned, first = self._learned, [group for group in groups if not group.is_further]
        passed_over = _take_out_unusable(groups)
        further = [group for group in groups if group.is_further and group.found]
        if not first:
            try:
                device = structs.replace(learned.device) if learned.device.has_gas else learned.meter
                parsed = self._assembled(further, device) if further else ParsedMessage([])
            except InputError as error:
                raise NothingToReadError(str(error)) from None
            return parsed._replace(passed_over=passed_over)
        parsed = self._assembled(first, learned.device)
        try:
            own = of_one_device(first + further, self._extractor.vocabulary.device, Device())
            others = self._batched([(group, self._time(group)) for group in own if group.is_further])
        except InputError as error:
            passed_over |= {name: Invalid("", str(error)) for group in further for name in group.found}
            others = []
        return parsed._replace(reports=self._beside(parsed.reports, others), passed_over=passed_over)

    def _beside(self, reports: list[TimedValues], others: list[TimedValues]) -> list[TimedValues]:
        """Add other values to the reading of their time, which keeps its own."""
        by_time = {report.time: report.found for report in reports}
        for time, found in others:
            is_near = TimedValues(time, {}).goes_with(reports[-1], self._settings.gather)
            own = reports[-1].time if is_near and time not in by_time else time
            by_time[own] = found | by_time.get(own, {})
        return sorted(map(TimedValues._make, by_time.items()), key=lambda it: math.inf if it.time is None else it.time)

    def _under_status(self, content: Any) -> list[ValueGroup]:
        """Gases under `status` may be codes, unless a value has shown a fraction."""
        groups = list(self._status_extractor.groups(content, TOP))
        values = (
            value for group in groups if group.has_gas for value in group.found.values() if isinstance(value, float)
        )
        was_read = any(step.casefold() == "status" for step in self._learned.device.path)
        return groups if was_read or any(value % 1 > 0 for value in values) else []

    def read_gas(self, payload: bytes | bytearray, quantity: str) -> ParsedMessage:
        """Read the message of a topic that carries one gas: a bare value, or JSON."""
        if not payload.lstrip().startswith((b"{", b"[", b'"')):
            check_size(payload)
            text = payload.rstrip(b"\0").decode(errors="replace")
            return self._bare(quantity, text)
        content, extractor = decode(payload), self._extractor
        if isinstance(content, str):
            return self._bare(quantity, content)
        if quantity in self._listed:
            fields = {name: path for name, path in self._settings.fields.items() if name in (quantity, "time")}
            return self._assembled(Paths(extractor, fields, {}).groups(content), Device())
        groups = [group for group in extractor.groups(content, TOP) if quantity in group.found]
        for group in groups:
            group.found = {quantity: group.found[quantity]}
        if isinstance(content, dict):
            layout = extractor.layout(content)
            if not groups or (layout.value and all(group.context.depth for group in groups)):
                context = extractor.enter(content, layout, TOP, is_tag=True)
                groups = [ValueGroup(context, {quantity: extractor.value(quantity, content, OWN_UNIT, TOP)})]
        return self._assembled(groups, Device())  # its topic says whose it is

    def _bare(self, quantity: str, text: str) -> ParsedMessage:
        value = parse_value(quantity, text, ".", self._units.get(quantity, OWN_UNIT), self._rating)
        return ParsedMessage([TimedValues(None, {quantity: value})])

    def _assembled(self, groups: list[ValueGroup], device: Device) -> ParsedMessage:
        if not groups:
            where = "at any path of `fields`" if self._listed else "that is known by name; see `fields` and `device`"
            raise NothingToReadError(f"the payload has no gas {where}")
        groups = of_one_device(groups, self._extractor.vocabulary.device, device)
        timed, left_out = [], None
        for group in groups:
            try:
                timed.append((group, self._time(group)))
            except InputError as error:
                left_out = str(error)
        if not timed or (left_out and not timed[0][0].has_gas and groups[0].has_gas):
            raise InputError(left_out)
        reports = [TimedValues(timed[0][1], timed[0][0].found)] if len(timed) == 1 else self._batched(timed)
        if groups[0].context.steps or device.path or not device.has_gas:
            device.admit(groups[0])
        untimed = groups[0].context.time.key if reports[0].time is None and groups[0].context.time else None
        return ParsedMessage(reports, left_out, untimed)

    def _time(self, group: ValueGroup) -> float | None:
        if (own := group.context.time) and not group.times:
            time = self._parsed(own)
        else:  # a value's own time may be that of its last change, so the latest is the reading's
            times = (self._parsed(each) for each in group.times)
            time = max((time for time in times if time is not None), default=own and self._parsed(own))
        if time is None and (path := self._settings.fields.get("time")):
            raise InputError(f"the payload has no time at {path}")
        return time

    def _parsed(self, time: RawTime) -> float | None:
        try:
            return None if time.trust == "unknown" else self._parse_time(str(time.raw))
        except InputError:
            if time.trust == "sure":
                raise
            return None

    def _batched(self, timed: list[tuple[ValueGroup, float | None]]) -> list[TimedValues]:
        """Join the groups that are of one time into readings."""
        values = [(group, time) for group, time in timed if not group.overrules]
        depth = min((group.context.depth for group, _ in values if group.has_gas), default=0)
        last = max((time for group, time in values if group.has_gas and time is not None), default=None)
        by_time: dict[float | None, Found] = {}
        for group, time in values:
            # What stands around the gases is of their time, rather than of the time of sending.
            found = by_time.setdefault(last if group.context.depth < depth else time, {})
            for quantity, value in group.found.items():
                if not _is_same(found.setdefault(quantity, value), value):
                    when = "and no time for each" if time is None else "for one time"
                    raise InputError(f"the payload has two values of {quantity} {when}; see `device` and `fields`")
        for group, time in timed:
            if group.overrules:
                by_time.setdefault(time if time in by_time or len(by_time) != 1 else next(iter(by_time)), {}).update(
                    group.found
                )
        reports: list[TimedValues] = []
        for time in sorted(by_time, key=lambda time: math.inf if time is None else time):
            report = TimedValues(time, by_time[time])
            if reports and reports[-1].goes_with(report, self._settings.gather):
                report = reports.pop().joined(report)
            reports.append(report)
        return reports


def _take_out_unusable(groups: list[ValueGroup]) -> dict[str, Invalid]:
    """A `load` that is no load may be anything, so it is no fault, unless its sender marks it as one."""
    unusable = {}
    for group in (group for group in groups if group.is_further):
        for name, value in list(group.found.items()):
            if isinstance(value, Invalid) and not value.reason.startswith(FROM_SENDER):
                unusable[name] = value
                del group.found[name]
    return unusable


def _is_same(one: float | Invalid, other: float | Invalid) -> bool:
    return one is other or one == other
