"""Follows the paths of `fields`. A position in a list stands for the tag, or the device, that is found there."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any

from msgspec import structs

from edgephm.errors import InputError
from edgephm.reading import Invalid
from edgephm.sources.mqtt.finding import Finder, Part, Place, Time, child_of
from edgephm.sources.mqtt.keys import VALUE_KEYS, name_of, squeezed
from edgephm.sources.mqtt.quality import error_in
from edgephm.sources.names import Unit

_Path = tuple[str, ...]
EVERY = "*"


class Paths:
    def __init__(self, finder: Finder, fields: Mapping[str, str], tags: dict[str, str]) -> None:
        """`tags` keeps, from message to message, the name of the tag that each quantity's position led to."""
        self._finder, self._fields, self._tags = finder, fields, tags

    def parts(self, content: Any) -> list[Part]:
        paths = {field: _steps(content, path) for field, path in self._fields.items()}
        time = paths.pop("time", None)
        parts = []
        for own, own_time in self._records(content, paths, time):
            found = [part for each in self._by_name(content, own) for part in self._at(content, *each)]
            if own_time and (raw := _node(content, own_time)) is not None:
                for part in found:
                    part.place = structs.replace(part.place, time=Time(self._fields["time"], raw, "sure"))
            parts += _as_one(found)
        return parts

    def _records(
        self, content: Any, paths: dict[str, _Path], time: _Path | None
    ) -> Iterator[tuple[dict[str, _Path], _Path | None]]:
        """Where all the paths go into one record of a batch, yield them for each record."""
        columns = zip(*paths.values(), strict=False)
        shared = tuple(steps[0] for steps in takewhile(lambda steps: len(set(steps)) == 1, columns))
        for at, step in reversed(list(enumerate(shared))):
            if isinstance(items := _node(content, shared[:at]), list):
                for index in self._fellows(items, step, paths, time and time[at + 1 :]):
                    before = (*shared[:at], str(index))
                    own_time = before + time[at + 1 :] if time and time[: at + 1] == shared[: at + 1] else time
                    yield {quantity: before + path[at + 1 :] for quantity, path in paths.items()}, own_time
                return
        yield paths, time

    def _fellows(self, items: list[Any], step: str, paths: dict[str, _Path], time: _Path | None) -> list[int | str]:
        """Records are of one batch if they name the same device, and each has its own time."""
        if step == EVERY:
            return list(range(len(items)))
        is_record = len(paths) > 1 or not any(map(self._is_bare_value, paths.values()))
        if not (is_record and isinstance(chosen := child_of(items, step), dict)):
            return [step]
        steps, times = self._within(chosen).steps, {}
        for index, item in enumerate(items):
            if isinstance(item, dict) and (place := self._within(item)).steps == steps:
                times[index] = _node(item, time) if time else place.time and place.time.raw
        are_timed = None not in times.values() and len(set(map(str, times.values()))) == len(times)
        return list(times) if are_timed else [step]

    def _within(self, node: dict[str, Any]) -> Place:
        return self._finder.enter(node, self._finder.layout(node), Place())

    def _by_name(self, content: Any, paths: dict[str, _Path]) -> Iterator[tuple[str, _Path]]:
        """Gateways send only the tags that changed, so a position is trusted once, to learn the tag's name."""
        lists = {quantity: found for quantity, path in paths.items() if (found := self._tag_list(content, path))}
        yield from ((quantity, path) for quantity, path in paths.items() if quantity not in lists)
        there = {quantity: child_of(names, paths[quantity][at]) for quantity, (at, names) in lists.items()}
        if not self._tags and all(name and self._named(name) in (None, each) for each, name in there.items()):
            self._tags.update(there)
        for quantity, (at, names) in lists.items():
            by_quantity = {name for name in names if self._named(name) == quantity}
            wanted = {self._tags[quantity]} if quantity in self._tags else by_quantity
            if len(wanted) > 1:
                raise InputError(f"the payload has two tags for {quantity}; give the name of one in `fields`")
            path = paths[quantity]
            yield from ((quantity, (*path[:at], str(i), *path[at + 1 :])) for i, n in enumerate(names) if n in wanted)

    def _tag_list(self, content: Any, path: _Path) -> tuple[int, list[str]] | None:
        """If a path picks from a list of named tags, return which step does, and their names."""
        at = max((at for at, step in enumerate(path) if step.isdecimal()), default=None)
        if at is None or not isinstance(items := _node(content, path[:at]), list):
            return None
        names = [self._tag_of(item) for item in items]
        are_tags = any(map(self._named, names)) or (squeezed(path[-1]) in VALUE_KEYS and self._is_bare_value(path))
        return (at, names) if any(names) and are_tags else None

    def _tag_of(self, item: object) -> str:
        if not isinstance(item, dict):
            return ""
        names = [name for key in self._finder.layout(item).tags if isinstance(name := item[key], str)]
        return next(filter(self._named, names), names[0] if names else "")

    def _is_bare_value(self, path: _Path) -> bool:
        """Whether only its position says what a value is of."""
        return not any(map(self._named, path))

    def _named(self, tag: str) -> str | None:
        return name.quantity if (name := name_of(tag, self._finder.vocabulary)) else None

    def _at(self, content: Any, quantity: str, path: _Path) -> Iterator[Part]:
        finder, place, node = self._finder, Place(), content
        value: float | Invalid | None = None
        for at, step in enumerate(path):
            if isinstance(node, dict):
                layout = finder.layout(node)
                is_description = all(squeezed(each) in VALUE_KEYS for each in path[at:]) and at > 0
                place = finder.enter(node, layout, place, is_description)
                if isinstance(errors := node.get("errors"), dict) and (reason := error_in(errors.get(path[-1]))):
                    value = Invalid(str(errors[path[-1]])[:40], reason)
                elif is_description and (step in node or layout.errors):
                    value = finder.described(quantity, node | {step: _node(node, path[at:])}, step, Unit(), place)
                if value is not None:
                    break
            node = child_of(node, step)
        if value is None and node is not None:
            value = finder.value(quantity, node, Unit(), place)
            if isinstance(node, dict):
                place = finder.enter(node, finder.layout(node), place, is_tag=True)
        if value is not None:
            yield Part(place, {quantity: value})


def _as_one(parts: list[Part]) -> list[Part]:
    """The paths of one record make one reading, whatever objects they go through, unless a tag comes twice."""
    found = {quantity: value for part in parts for quantity, value in part.found.items()}
    if not parts:
        return []
    place = Place(tuple(step for step in parts[0].place.steps if all(step in part.place.steps for part in parts)))
    if len(found) < len(parts):
        return [Part(structs.replace(place, time=part.place.time), part.found) for part in parts]
    return [Part(place, found, tuple(part.place.time for part in parts if part.place.time))]


def _steps(content: Any, path: str) -> _Path:
    if isinstance(content, dict) and path in content:
        return (path,)
    steps = tuple(path.split("."))
    is_of_each_item = isinstance(content, list) and not (steps[0].isdecimal() or steps[0] == EVERY)
    return (EVERY, *steps) if is_of_each_item else steps


def _node(content: Any, path: _Path) -> Any:
    for step in path:
        content = child_of(content, step)
    return content
