"""Matches the configured transformers to the stored ones, so that history and alarms follow a rename."""

import logging
from datetime import datetime
from typing import NamedTuple

from edgephm.config.settings import Settings
from edgephm.records.event import GATEWAY, Action, ActionName
from edgephm.store.history import Entry
from edgephm.store.store import Store

log = logging.getLogger(__name__)


class Matched(NamedTuple):
    entries: dict[str, Entry]  # of the gateway and the configured transformers
    removed: list[Entry]  # since the last configuration
    merged: dict[str, Entry]  # what a name had before it was declared to be a rename
    doubts: list[str]
    reassigned: set[str]  # names that now stand for another history than they did


def match_to_stored(store: Store, settings: Settings, now: datetime) -> Matched:
    sources = {GATEWAY: None} | {name: transformer.source for name, transformer in settings.transformers.items()}
    declared = {name: transformer.renamed_from for name, transformer in settings.transformers.items()}
    stored = {entry.name: entry for entry in store.entries}
    formers = {
        name: old
        for name, old in declared.items()
        if old in stored and not (name in stored and stored[name].renamed_from == old)  # or it has been carried out
    }
    guessed, doubts = _renamed_with_their_monitors(stored, sources, formers)
    formers |= guessed
    formers |= {name: name for name in sources.keys() - formers.keys() - set(formers.values()) if name in stored}

    in_use = {name for name, entry in stored.items() if entry.configured}
    reassigned = {name for name in sources if formers.get(name) != (name if name in in_use else None)}

    entries, merged = {}, {}
    for name, source in sources.items():
        entry = entries[name] = stored[formers[name]] if name in formers else store.new_entry(name)
        if entry.name != name:
            log.info("%s takes over the history and alarms of %s", name, entry.name)
            if name in stored and name not in formers.values() and not entry.configured:
                merged[name] = stored.pop(name)
                store.merge(merged[name], entry, _change("merge", name, entry.name, now))
            else:
                store.add_action(entry, _change("rename", name, entry.name, now))
        configured = (name, True, source, declared.get(name))
        if (entry.name, entry.configured, entry.source, entry.renamed_from) != configured:
            entry.name, entry.configured, entry.source, entry.renamed_from = configured
            store.save(entry)
    left = [entry for old, entry in stored.items() if old not in formers.values()]
    removed = [entry for entry in left if entry.configured]
    for entry in left:
        if entry.configured or entry.name in entries:
            if entry.name in entries:
                former, entry.name = entry.name, f"{entry.name}-former-{entry.id}"
                store.add_action(entry, _change("rename", entry.name, former, now))
            entry.configured = False
            store.save(entry)
    return Matched(entries, removed, merged, doubts, reassigned)


def _change(action: ActionName, name: str, former: str, now: datetime) -> Action:
    return Action(action=action, transformer=name, by="", time=now, former=former, reason="The configuration changed.")


def _renamed_with_their_monitors(
    stored: dict[str, Entry], sources: dict[str, str | None], declared: dict[str, str]
) -> tuple[dict[str, str], list[str]]:
    """The same source under a new name is a rename, if the old name is gone or has itself been given to another."""
    owners = {entry.source: old for old, entry in stored.items() if entry.configured and old not in declared.values()}
    moves = {name: owners[source] for name, source in sources.items() if source and source in owners}
    moves = {name: old for name, old in moves.items() if name != old and name not in declared}
    renames = moves.copy()
    while kept := [name for name, old in renames.items() if old in sources.keys() - renames.keys() - declared.keys()]:
        for name in kept:
            del renames[name]
    doubts = [
        f"{name} has the monitor that {old} had, and {old} has another; history and alarms stay with the names. "
        "If they were renamed, give each a renamed_from."
        for name, old in moves.items()
        if name not in renames and sources[old]
    ]
    if renames and set(renames.values()) == renames.keys():
        doubts.append(
            f"{' and '.join(sorted(renames))} have exchanged monitors. That is taken for an exchange of names, so "
            "history and alarms follow the monitors. If the monitors were moved, give each renamed_from the other."
        )
    return renames, doubts


def retired_names(store: Store, settings: Settings) -> set[str]:
    """Record the names that will have retained topics, and return those that once had and must be cleared."""
    current = {f"{settings.gateway}/{name}" for name in (GATEWAY, *settings.transformers)}
    known = set(store.marks("retained"))
    for name in current - known:
        store.set_mark("retained", name)
    return known - current
