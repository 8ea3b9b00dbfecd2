"""Finds the values in a message, each with its time and with the names on the way to it."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, Final, Literal, NamedTuple, cast

from msgspec import Struct, structs

from edgephm.config.inputs import SubscriptionSettings
from edgephm.reading import CO, FURTHER, GASES, MONITORED, QUANTITY, Invalid, checked
from edgephm.sources.cells import parse_measure
from edgephm.sources.contract import Found
from edgephm.sources.mqtt.keys import (
    LIMITS,
    KeyName,
    ObjectLayout,
    Vocabulary,
    any_name_of,
    holds_other_figures,
    holds_readings,
    is_nameless,
    layout_of,
    name_of,
    squeezed,
    steps_of,
)
from edgephm.sources.mqtt.quality import error_in, not_good, plainly_bad
from edgephm.sources.units import (
    MAX_HEADER,
    NO_RATING,
    OWN_UNIT,
    Rating,
    Unit,
    declared_unit,
    stated_unit,
    unit_by_name,
    unit_named,
)

_Kind = Literal["path", "nameless", "device", "record"]
_GASES: Final = frozenset(GASES)
_MONITORED: Final = frozenset(MONITORED)
_TRACE_GASES: Final = frozenset(GASES[: CO + 1])
_FULL_REGISTERS: Final = frozenset((32767, 65535, 3276.7, 6553.5, "32767", "65535"))
_EXACT_INTEGERS: Final = 2**53  # a float holds each one up to here
_LABEL: Final = re.compile(r"[A-Z]|(?!.*/).*[A-Za-z].*\d")  # such as B or TX-1, and no unit or state
_TIME_OF_DAY: Final = re.compile(r"\d\d?:\d\d")
_NO_DEVICE_TAG: Final = re.compile(
    r"host|id|type|units?|quality|topic|stat(?:us|e)|mode|fw|firmware|.*version"
)  # Telegraf's


class PathStep(NamedTuple):
    """A name on the way to a value: a key or a step of a tag (`path`, `nameless`), or the value of a key."""

    kind: _Kind
    name: str
    key: str = ""


class RawTime(NamedTuple):
    """Not yet read, as only the nearest to a value counts."""

    key: str
    raw: object
    trust: Literal["sure", "likely", "unknown"]


class ValueContext(Struct, frozen=True):
    """What the objects around a value say of it."""

    steps: tuple[PathStep, ...] = ()
    depth: int = 0
    time: RawTime | None = None
    doubt: str | None = None
    unit: object = None  # of the object, or by gas

    def under(self, *names: str) -> "ValueContext":
        if not names:
            return self
        return ValueContext(self.steps + _path_steps(names), self.depth + len(names), self.time, self.doubt, self.unit)


@lru_cache(maxsize=1024)
def _path_steps(names: tuple[str, ...]) -> tuple[PathStep, ...]:
    return tuple(PathStep("nameless" if is_nameless(name) else "path", name) for name in names)


TOP: Final = ValueContext()


class ValueGroup(Struct):
    """Values that are of one device and one time."""

    context: ValueContext
    found: Found
    times: tuple[RawTime, ...] = ()  # the values' own, where their context has none
    overrules: bool = False  # it only says which values are invalid
    is_further: bool = False  # found by an everyday word, such as `load`, so nothing about it may cost a gas

    @property
    def has_gas(self) -> bool:
        return not _GASES.isdisjoint(self.found)


class Extractor:
    def __init__(
        self,
        settings: SubscriptionSettings,
        rating: Rating = NO_RATING,
        listed: Mapping[str, str] | None = None,
        enters: str = "",
    ) -> None:
        """`listed` gives each quantity's key or tag, in place of the usual names. `enters` is a key to trust."""
        names = tuple((name, quantity) for quantity, name in (listed or {}).items())
        self.vocabulary = Vocabulary(steps_of((settings.device or "").casefold()), names)
        self._trusted = {*self.vocabulary.device, enters}
        self._good = settings.good_quality
        self._time_path = settings.fields.get("time")
        self._rating, self._units = rating, units_for(settings)

    def layout(self, node: dict[str, Any]) -> ObjectLayout:
        return layout_of(tuple(node), self.vocabulary)

    def groups(self, node: object, context: ValueContext) -> Iterator[ValueGroup]:
        if isinstance(node, list):
            for item in node:
                yield from self.groups(item, context)
        elif isinstance(node, dict):
            layout = self.layout(node)
            if layout.tags and (name := self._tag_name(node, layout)):
                if self._may_enter(*name.path):
                    found = self._found(name.quantity, node, name.unit, context)
                    context = self.enter(node, layout, context, is_tag=True)
                    if layout.value and isinstance(inner := node[layout.value], dict):  # OPC UA's has the time
                        context = self.enter(inner, self.layout(inner), context, is_tag=True)
                    yield ValueGroup(
                        context.under(*name.path), found, is_further=name.is_further or name.quantity not in found
                    )
            elif not (layout.kinds and any(LIMITS.search(str(node[key])[:MAX_HEADER]) for key in layout.kinds)):
                yield from self._groups_of_object(node, layout, self.enter(node, layout, context))

    def _tag_name(self, node: dict[str, Any], layout: ObjectLayout) -> KeyName | None:
        if not (layout.value or layout.errors or layout.qualities) or layout.quantities:
            return None
        for naming in (name_of, any_name_of):
            for key in layout.tags:
                if isinstance(node[key], str) and (name := naming(node[key], self.vocabulary)):
                    return name
        return None

    def _found(self, quantity: str, raw: object, unit: Unit, context: ValueContext) -> Found:
        """Water whose unit is %RS or aw is the relative saturation."""
        stated = raw.get(self.layout(raw).unit or "") if quantity == "water" and isinstance(raw, dict) else None
        if isinstance(stated, str) and stated.strip() != "%" and unit_named(stated[:MAX_HEADER], "water_rs"):
            quantity = "water_rs"
        return {quantity: self.value(quantity, raw, unit, context)}

    def _groups_of_object(
        self, node: dict[str, Any], layout: ObjectLayout, context: ValueContext
    ) -> Iterator[ValueGroup]:
        has_gas = False
        for path, keys in layout.quantities.items():
            if path and not self._may_enter(*path):
                continue
            group = self._group_at(path, keys, node, context)
            has_gas |= not (path or _GASES.isdisjoint(keys))
            if group.found:
                yield group
        for path, keys in layout.further.items():
            if self._may_enter(*path) and (group := self._group_at(path, keys, node, context)).found:
                yield structs.replace(group, is_further=True)
        if layout.errors or layout.qualities or layout.qualities_of:
            yield from self.quality_groups(node, layout, context)
        if self.vocabulary.device or not has_gas:  # what lies within an object of gases is about them
            yield from self._groups_within(node, layout, context)

    def _group_at(
        self, path: tuple[str, ...], keys: dict[str, tuple[str, Unit]], node: dict[str, Any], context: ValueContext
    ) -> ValueGroup:
        group = ValueGroup(context.under(*path), {})
        for quantity, (key, unit) in keys.items():
            if type(raw := node[key]) is dict:
                group.found |= self._found(quantity, raw, unit, context)
                if not (context.time and context.time.trust == "sure") and (time := self._time(raw, self.layout(raw))):
                    group.times += (time,)
            elif raw is not None:
                group.found[quantity] = self.value(quantity, raw, unit, context)
        return group

    def _groups_within(self, node: dict[str, Any], layout: ObjectLayout, context: ValueContext) -> Iterator[ValueGroup]:
        taken = {key for keys in layout.quantities.values() for key, _ in keys.values()}
        keys = [
            key for key in node if isinstance(node[key], dict | list) and key not in taken and len(key) <= MAX_HEADER
        ]
        unnamed = [group for key in filter(is_nameless, keys) for group in self.groups(node[key], context.under(key))]
        yield from unnamed
        # Where the key for readings has no gas, gases under any other key are not those readings.
        has_readings_key = "values" in keys or any(node[key] in ({}, [], None) and holds_readings(key) for key in node)
        if self.vocabulary.device or not has_readings_key or any(group.has_gas for group in unnamed):
            for key in keys:
                if not is_nameless(key) and self._may_enter(key):
                    yield from self.groups(node[key], context.under(*steps_of(key)))

    def _may_enter(self, *steps: str) -> bool:
        return all(step.casefold() in self._trusted or not holds_other_figures(step) for step in steps)

    def quality_groups(self, node: dict[str, Any], layout: ObjectLayout, context: ValueContext) -> Iterator[ValueGroup]:
        """Yield the errors and qualities that an object gives by gas, apart from the values."""
        said = []
        for key, word, of in layout.qualities_of:
            value = node.get(key[: -len(word) - 1]) if word.lower() == "error" else None
            is_error = word.lower().startswith("error")
            said.append(
                (of, node[key], error_in(node[key], value) if is_error else not_good(word, node[key], self._good))
            )
        for key in (*layout.errors, *layout.qualities):
            if isinstance(node[key], dict) and squeezed(key) != "error":
                for text, code in node[key].items():
                    if name := any_name_of(text, self.vocabulary):
                        reason = error_in(code) if key in layout.errors else not_good(key, code, self._good)
                        said.append((name, code, reason))
        for name, code, reason in said:
            if reason:
                found: Found = {name.quantity: Invalid(_shown(code), reason)}
                yield ValueGroup(context.under(*name.path), found, overrules=True, is_further=name.is_further)

    def enter(
        self, node: dict[str, Any], layout: ObjectLayout, context: ValueContext, is_tag: bool = False
    ) -> ValueContext:
        """Return the context within an object."""
        steps, doubt, time = context.steps, context.doubt, self._time(node, layout)
        if context.time and (not time or (time.trust == "unknown" and context.time.trust != "unknown")):
            time = context.time
        if layout.devices or (layout.tag_records if is_tag else layout.labels or layout.records) or "tags" in node:
            steps += tuple(_identity(node, layout, is_tag))
        for key in () if is_tag else layout.qualities:
            doubt = doubt or plainly_bad(key, node[key])
        return ValueContext(steps, context.depth, time, doubt, node[layout.unit] if layout.unit else context.unit)

    def _time(self, node: dict[str, Any], layout: ObjectLayout) -> RawTime | None:
        if self._time_path:
            return None if (raw := follow(node, self._time_path)) is None else RawTime(self._time_path, raw, "sure")
        if layout.date and _TIME_OF_DAY.match(clock := str(node[layout.times[0]])):
            return RawTime(layout.date, f"{node[layout.date]} {clock}", "sure")
        for key in layout.times:
            if node[key] is not None:
                return RawTime(key, node[key], "sure")
        for key in layout.likely_times:
            if node[key] is not None:
                return RawTime(key, node[key], "likely")
        return RawTime(layout.other_times[0], None, "unknown") if layout.other_times else None

    def value(self, quantity: str, raw: object, unit: Unit | str, context: ValueContext) -> float | Invalid:
        if isinstance(raw, dict):
            layout = self.layout(raw)
            return self.described(quantity, raw, layout.value, unit, context)
        if context.doubt:
            return Invalid(_shown(raw), context.doubt)
        if quantity in _TRACE_GASES and type(raw) is not list and raw in _FULL_REGISTERS:
            return Invalid(_shown(raw), "a full register, which stands for no value")
        if context.unit and (unit == OWN_UNIT or (isinstance(unit, Unit) and unit.doubt)):
            unit = self._unit_around(quantity, context.unit) or unit
        if self._units and isinstance(unit, Unit) and (unit == OWN_UNIT or unit.doubt):
            unit = self._units.get(quantity, unit)
        is_number = type(raw) is float or (type(raw) is int and abs(raw) < _EXACT_INTEGERS)
        if is_number and unit == OWN_UNIT and quantity in _MONITORED:
            return checked(quantity, cast(float, raw))
        if isinstance(raw, str | float | int) and not isinstance(raw, bool):
            return parse_measure(quantity, raw if isinstance(raw, float) else str(raw), unit, self._rating)
        return Invalid(_shown(raw), "not a number")

    def described(
        self, quantity: str, description: dict[str, Any], key: str | None, unit: Unit | str, context: ValueContext
    ) -> float | Invalid:
        """Read `{"value": 12.5, "unit": "ppm"}`, or IEC 61850's `{"mag": {"f": 12.5}, "q": {"validity": "good"}}`."""
        layout, raw = self.layout(description), description.get(key) if key else None
        for error in layout.errors:
            if reason := error_in(description[error], raw if squeezed(error) == "error" else None):
                return Invalid(_shown(description[error] if raw is None else raw), reason)
        is_iec_61850 = squeezed(key or "") in ("mag", "instmag")
        for quality in layout.qualities:
            if reason := not_good(quality, description[quality], self._good, is_iec_61850):
                return Invalid(_shown(raw), reason)
        stated = description[layout.unit] if layout.unit else None
        return self.value(quantity, raw, stated if stated and isinstance(stated, str) else unit, context)

    def _unit_around(self, quantity: str, stated: object) -> Unit | str | None:
        """Beside several quantities, `unit` may be of only some of them, or the number of a device."""
        if isinstance(stated, dict):
            names = ((any_name_of(key, self.vocabulary), unit) for key, unit in stated.items() if isinstance(unit, str))
            return next((unit for name, unit in names if name and name.quantity == quantity), None)
        text = str(stated)[:MAX_HEADER]
        return text if "%" in text and QUANTITY[quantity].is_concentration else unit_named(text, quantity)


def units_for(settings: SubscriptionSettings) -> dict[str, Unit]:
    """Return the units of values that state none: those in `units`, or else what a listed path or topic says."""
    listed = {name: path for name, path in (settings.topics | settings.fields).items() if name in FURTHER}
    units = dict.fromkeys(settings.topics, OWN_UNIT)
    units |= {name: stated_unit(path, name) or unit_by_name(name) for name, path in listed.items()}
    return units | {name: declared_unit(unit, name) for name, unit in settings.units.items()}


def _identity(node: dict[str, Any], layout: ObjectLayout, is_tag: bool) -> Iterator[PathStep]:
    labels = (key for key in layout.labels if not is_tag and _LABEL.fullmatch(str(node[key])[:MAX_HEADER]))
    devices = dict.fromkeys((*layout.devices, *(key for key in labels if not unit_named(str(node[key]), "oil_temp"))))
    names: list[tuple[_Kind, str, object]] = [("device", key, node[key]) for key in devices]
    records = (key for key in (layout.tag_records if is_tag else layout.records) if key not in devices)
    names += (("record", key, node[key]) for key in records)
    if "fields" in node and isinstance(tags := node.get("tags"), dict):
        names += (
            ("device", key, name)
            for key, name in tags.items()
            if not _NO_DEVICE_TAG.fullmatch(key[:MAX_HEADER].lower())
        )
    return (PathStep(kind, str(name)[:MAX_HEADER], key) for kind, key, name in names if isinstance(name, str | int))


def follow(node: Any, path: str) -> Any:
    return node[path] if isinstance(node, dict) and path in node else node_at(node, path.split("."))


def node_at(node: Any, steps: Iterable[str]) -> Any:
    for step in steps:
        node = child_of(node, step)
    return node


def child_of(node: object, step: str) -> Any:
    if isinstance(node, list):
        return node[int(step)] if step.isdecimal() and int(step) < len(node) else None
    return node.get(step) if isinstance(node, dict) else None


def _shown(raw: object) -> str:
    return json.dumps(raw)[:40]
