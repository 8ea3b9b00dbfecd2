"""Which known transformer a name in a laboratory's file stands for."""

import re
import sys
from collections.abc import Mapping
from typing import Literal, NamedTuple

from edgephm.errors import InputError
from edgephm.fleet.messages import is_name
from edgephm.hub import models
from edgephm.records.event import GATEWAY
from edgephm.sources.files.reader import letters_and_numbers

# `spelling`: but for capitals, spaces and punctuation. `site`: with its site's name. `chosen`: by whoever imports it.
How = Literal["new", "name", "serial", "spelling", "site", "chosen"]

_Key = tuple[str, str]  # gateway and name


class Match(NamedTuple):
    how: How
    candidates: list[_Key]  # more than one if the name is ambiguous


class NameIndex:
    def __init__(self, hub: str, chosen: Mapping[str, str]) -> None:
        """`chosen` gives GATEWAY/NAME for some of the file's names."""
        self._hub, self._chosen = hub, chosen
        self._known: dict[How, dict[str, list[_Key]]] = {how: {} for how in ("name", "spelling", "site", "serial")}
        self._sites: dict[_Key, str | None] = {}
        watched = models.Transformer.objects.filter(is_retired=False).exclude(name=GATEWAY).order_by("id")
        for gateway, name, serial, site in watched.values_list("gateway__name", "name", "serial", "site").iterator():
            key = sys.intern(gateway), name
            self._sites[key] = site
            texts: dict[How, str] = {"name": name, "spelling": _folded(name), "site": _at(site or gateway, name)}
            if serial:
                texts["serial"] = _folded(serial)
            for how, text in texts.items():
                self._known[how].setdefault(text, []).append(key)

    def match(self, given: str, site: str = "") -> Match:
        """Most sites have a T1, so a name that is known only at other sites is in doubt."""
        if choice := self._chosen.get(given):
            return Match("chosen", [self._choice(given, choice)])
        in_full = _at(site, given)
        here = self._known["site"].get(in_full) or self._known["spelling"].get(in_full)
        if site and here:
            return Match("name" if here[0][1] == given else "site", here)
        how, named = self._by_name(given)
        if not site or how in ("new", "serial"):
            return Match(how, named)
        near = [each for each in named if _may_be_one_site(site, self._sites[each] or site)]
        return Match(how, near or list(dict.fromkeys([*named, (self._hub, _as_name(f"{site}-{given}"))])))

    def _by_name(self, given: str) -> Match:
        gateway, _, rest = given.partition("/")
        if (gateway, rest) in self._sites:
            return Match("name", [(gateway, rest)])
        name, folded = _as_name(given), _folded(given)
        tries: list[tuple[How, str]] = [("name", given), ("name", name)]
        tries += [("serial", folded), ("spelling", folded)] if folded else []
        found = (Match(how, self._known[how][text]) for how, text in tries if text in self._known[how])
        return next(found, Match("new", [(self._hub, name)]))

    def _choice(self, given: str, choice: str) -> tuple[str, str]:
        gateway, _, name = choice.partition("/")
        if not ((gateway, name) in self._sites or (gateway == self._hub and is_name(name) and name == _as_name(name))):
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
