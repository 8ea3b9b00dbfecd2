"""Follows the paths of `fields`. A position in a list stands for the tag, or the device, that is found there."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from typing import Any, Final, NamedTuple

from edgephm.errors import InputError
from edgephm.reading import Invalid
from edgephm.sources.mqtt.extraction import TOP, Extractor, RawTime, ValueContext, ValueGroup, child_of, node_at
from edgephm.sources.mqtt.keys import VALUE_KEYS, name_of, squeezed
from edgephm.sources.mqtt.quality import error_in
from edgephm.sources.units import OWN_UNIT

_Steps = tuple[str, ...]
_EVERY: Final = "*"


class _Path(NamedTuple):
    quantity: str
    steps: _Steps
    position: int | None  # the last step that is a number
    description: int  # the steps from here on, such as mag.f, are within one value
    is_bare: bool  # no step names a quantity

    def with_step(self, at: int, index: int) -> "_Path":
        steps = (*self.steps[:at], str(index), *self.steps[at + 1 :])
        return self._replace(steps=steps, position=None if self.position == at else self.position)


class Paths:
    def __init__(self, extractor: Extractor, fields: Mapping[str, str], tags: dict[str, str]) -> None:
        """`tags` keeps, from message to message, the name of the tag that each quantity's position led to."""
        self._extractor, self._fields, self._tags = extractor, fields, tags
        self._time = tuple(fields["time"].split(".")) if "time" in fields else None
        self._paths = [self._path(name, tuple(path.split("."))) for name, path in fields.items() if name != "time"]
        columns = zip(*(path.steps for path in self._paths), strict=False)
        self._shared = tuple(steps[0] for steps in takewhile(lambda steps: len(set(steps)) == 1, columns))
        self._may_be_batch = any(step.isdecimal() or step == _EVERY for step in self._shared)

    def _path(self, quantity: str, steps: _Steps) -> _Path:
        position = max((at for at, step in enumerate(steps) if step.isdecimal()), default=None)
        description = 1 + max((at for at, step in enumerate(steps) if squeezed(step) not in VALUE_KEYS), default=0)
        return _Path(quantity, steps, position, description, not any(map(self._named, steps)))

    def groups(self, content: Any) -> list[ValueGroup]:
        first = self._paths[0].steps[0]
        if isinstance(content, list) and not (first.isdecimal() or first == _EVERY):
            return [group for item in content if isinstance(item, dict) for group in self.groups(item)]
        at, records = self._batch(content) if self._may_be_batch else (0, ())
        if not records:
            return self._bare_reading(content) or self._reading(content, self._paths, None)
        groups, time = [], self._time
        for index in records:
            if self._time and self._time[: at + 1] == self._shared[: at + 1]:
                time = (*self._time[:at], str(index), *self._time[at + 1 :])
            groups += self._reading(content, [path.with_step(at, index) for path in self._paths], time or ())
        return groups

    def _batch(self, content: Any) -> tuple[int, Iterable[int]]:
        """Where all the paths go into one record of a batch, return the step that does, and every record's index."""
        for at in reversed(range(len(self._shared))):
            if isinstance(items := node_at(content, self._shared[:at]), list):
                if self._shared[at] == _EVERY:
                    return at, range(len(items))
                if indexes := self._same_batch(items, self._shared[at], self._time and self._time[at + 1 :]):
                    return at, indexes
        return 0, ()

    def _same_batch(self, items: list[Any], step: str, time: _Steps | None) -> list[int]:
        """Records are of one batch if they name the same device, and each has its own time."""
        is_record = len(self._paths) > 1 or not self._paths[0].is_bare
        if not (is_record and isinstance(chosen := child_of(items, step), dict)):
            return []
        steps, times = self._within(chosen, TOP).steps, {}
        for index, item in enumerate(items):
            if isinstance(item, dict) and (context := self._within(item, TOP)).steps == steps:
                times[index] = node_at(item, time) if time else context.time and context.time.raw
        are_timed = None not in times.values() and len(set(map(str, times.values()))) == len(times)
        return list(times) if are_timed else []

    def _within(self, node: dict[str, Any], context: ValueContext, is_tag: bool = False) -> ValueContext:
        return self._extractor.enter(node, self._extractor.layout(node), context, is_tag)

    def _bare_reading(self, content: Any) -> list[ValueGroup]:
        """The usual case, quickly: every path leads to a bare value, and only the whole message says more of them."""
        extractor, found = self._extractor, {}
        if not isinstance(content, dict) or (layout := extractor.layout(content)).errors:
            return []
        top, seen = extractor.enter(content, layout, TOP), content
        for quantity, steps, _, _, _ in self._paths:
            node: Any = content
            for step in steps:
                if type(node) is not dict:
                    node = child_of(node, step)
                elif node is content or node is seen or extractor.layout(seen := node).is_bare:
                    node = node.get(step)
                else:
                    return []
            if node is None or type(node) is dict or (len(steps) > 1 and self._fields[quantity] in content):
                return []
            found[quantity] = extractor.value(quantity, node, OWN_UNIT, top)
        return [] if self._time and not top.time else [ValueGroup(top, found)]

    def _reading(self, content: Any, paths: list[_Path], record_time: _Steps | None) -> list[ValueGroup]:
        """The paths make one reading, whatever objects they go through, unless a tag comes twice."""
        top = self._within(content, TOP) if isinstance(content, dict) else TOP
        groups = [group for path in self._by_name(content, paths) if (group := self._at(content, top, path))]
        if not groups:
            return []
        found = {quantity: value for group in groups for quantity, value in group.found.items()}
        steps = tuple(step for step in groups[0].context.steps if all(step in group.context.steps for group in groups))
        if len(found) < len(groups):
            return [ValueGroup(ValueContext(steps, time=group.context.time), group.found) for group in groups]
        if (time := record_time or self._time) and (raw := node_at(content, time)) is not None:
            return [ValueGroup(ValueContext(steps, time=RawTime(self._fields["time"], raw, "sure")), found)]
        if record_time is None and top.time and top.time.trust == "sure":
            return [ValueGroup(ValueContext(steps, time=top.time), found)]
        return [
            ValueGroup(ValueContext(steps), found, tuple(group.context.time for group in groups if group.context.time))
        ]

    def _by_name(self, content: Any, paths: list[_Path]) -> Iterator[_Path]:
        """Gateways send only the tags that changed, so a position is trusted once, to learn the tag's name."""
        tagged, seen = [], dict[_Steps, list[str]]()
        for path in paths:
            if (at := path.position) is not None:
                if (to_list := path.steps[:at]) not in seen:
                    items = node_at(content, to_list)
                    seen[to_list] = list(map(self._tag_of, items)) if isinstance(items, list) else []
                names, is_value = seen[to_list], path.is_bare and path.description < len(path.steps)
                if any(names) and (is_value or any(map(self._named, names))):
                    tagged.append((path, at, names))
                    continue
            yield path
        there = {path.quantity: child_of(names, path.steps[at]) for path, at, names in tagged}
        if not self._tags and all(name and self._named(name) in (None, each) for each, name in there.items()):
            self._tags.update(there)
        for path, at, names in tagged:
            known = self._tags.get(path.quantity)
            wanted = {known} if known else {name for name in names if self._named(name) == path.quantity}
            if len(wanted) > 1:
                raise InputError(f"the payload has two tags for {path.quantity}; give the name of one in `fields`")
            yield from (path.with_step(at, index) for index, name in enumerate(names) if name in wanted)

    def _tag_of(self, item: object) -> str:
        if not (isinstance(item, dict) and (keys := self._extractor.layout(item).tags)):
            return ""
        names = [name for key in keys if isinstance(name := item[key], str)]
        return next(filter(self._named, names), names[0] if names else "")

    def _named(self, tag: str) -> str | None:
        return name.quantity if (name := name_of(tag, self._extractor.vocabulary)) else None

    def _at(self, content: Any, context: ValueContext, path: _Path) -> ValueGroup | None:
        extractor, node, (quantity, steps, _, description, _) = self._extractor, content, path
        if isinstance(content, dict) and self._fields[quantity] in content:  # a key with dots in it
            steps, description = (self._fields[quantity],), 1
        for at, step in enumerate(steps):
            if isinstance(node, dict):
                context = self._within(node, context, at >= description) if at else context
                if isinstance(errors := node.get("errors"), dict) and (reason := error_in(errors.get(steps[-1]))):
                    return ValueGroup(context, {quantity: Invalid(str(errors[steps[-1]])[:40], reason)})
                if at == description and (step in node or extractor.layout(node).errors):
                    whole = node if at == len(steps) - 1 else node | {step: node_at(node, steps[at:])}
                    return ValueGroup(
                        context, {quantity: extractor.described(quantity, whole, step, OWN_UNIT, context)}
                    )
            node = child_of(node, step)
        if node is None:
            return None
        value = extractor.value(quantity, node, OWN_UNIT, context)
        return ValueGroup(
            self._within(node, context, is_tag=True) if isinstance(node, dict) else context, {quantity: value}
        )
