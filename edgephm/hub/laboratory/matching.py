"""Which known transformer a name in a laboratory's file stands for."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Literal, NamedTuple

from edgephm.errors import InputError
from edgephm.fleet.messages import is_name
from edgephm.hub import models
from edgephm.records.event import GATEWAY
from edgephm.sources.files.reader import letters_and_numbers

# `spelling`: but for capitals, spaces and punctuation. `site`: with its site's name. `chosen`: by whoever imports it.
How = Literal["new", "name", "serial", "spelling", "site", "chosen"]


class Match(NamedTuple):
    how: How
    candidates: list[tuple[str, str]]  # gateway and name; more than one if the name is ambiguous


class NameIndex:
    def __init__(self, hub: str, chosen: Mapping[str, str]) -> None:
        """`chosen` gives GATEWAY/NAME for some of the file's names."""
        self._hub, self._chosen = hub, chosen
        self._known: dict[tuple[How, str], list[tuple[str, str]]] = defaultdict(list)
        self._sites: dict[tuple[str, str], str | None] = {}
        watched = models.Transformer.objects.filter(is_retired=False).exclude(name=GATEWAY).order_by("id")
        for gateway, name, serial, site in watched.values_list("gateway__name", "name", "serial", "site"):
            self._sites[gateway, name] = site
            keys: list[tuple[How, str]] = [("name", f"{gateway}/{name}"), ("name", name), ("spelling", _folded(name))]
            keys += [("site", _at(site or gateway, name))]
            for key in keys + ([("serial", _folded(serial))] if serial else []):
                self._known[key].append((gateway, name))

    def match(self, given: str, site: str = "") -> Match:
        """Most sites have a T1, so a name that is known only at other sites is in doubt."""
        if choice := self._chosen.get(given):
            return Match("chosen", [self._choice(given, choice)])
        in_full = _at(site, given)
        here = self._known.get(("site", in_full)) or self._known.get(("spelling", in_full))
        if site and here:
            return Match("name" if here[0][1] == given else "site", here)
        how, named = self._by_name(given)
        if not site or how in ("new", "serial"):
            return Match(how, named)
        near = [each for each in named if _may_be_one_site(site, self._sites[each] or site)]
        return Match(how, near or list(dict.fromkeys([*named, (self._hub, _as_name(f"{site}-{given}"))])))

    def _by_name(self, given: str) -> Match:
        name = _as_name(given)
        keys: list[tuple[How, str]] = [("name", given), ("name", name)]
        keys += [("serial", _folded(given)), ("spelling", _folded(given))] if _folded(given) else []
        found = (Match(key[0], self._known[key]) for key in keys if key in self._known)
        return next(found, Match("new", [(self._hub, name)]))

    def is_known(self, gateway: str, name: str) -> bool:
        return ("name", f"{gateway}/{name}") in self._known

    def _choice(self, given: str, choice: str) -> tuple[str, str]:
        gateway, _, name = choice.partition("/")
        if not (self.is_known(gateway, name) or (gateway == self._hub and is_name(name) and name == _as_name(name))):
            raise InputError(f"{given[:64]}: {choice[:130]} is neither a known GATEWAY/NAME nor a new {self._hub}/NAME")
        return gateway, name


def _folded(text: str) -> str:
    return " ".join(letters_and_numbers(text))


def _at(site: str, name: str) -> str:
    """The reader puts the site before a name that recurs in a file, and not before one that does not."""
    start = f"{_folded(site)} "
    return start + _folded(name).removeprefix(start)


def _may_be_one_site(one: str, other: str) -> bool:
    """As North and North substation may."""
    shorter, longer = sorted((set(letters_and_numbers(each)) for each in (one, other)), key=len)
    return shorter <= longer


def _as_name(given: str) -> str:
    """A name becomes a level of a topic, and part of an address. The file's own words become its description."""
    name = given if is_name(given) else re.sub(r"[^\w.-]+", "-", given).strip(".-") or "unnamed"
    return f"{name}-unit" if name.lower() == GATEWAY else name
