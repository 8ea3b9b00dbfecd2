"""Matches the configured transformers to the stored ones, so that history and alarms follow a rename."""

import logging
from typing import NamedTuple

from edgephm.config.settings import Settings
from edgephm.records.event import GATEWAY
from edgephm.store.store import Entry, Store

log = logging.getLogger(__name__)


class Roster(NamedTuple):
    entries: dict[str, Entry]  # of the gateway and the configured transformers
    removed: list[Entry]  # since the last configuration
    merged: list[str]  # names that were in use before they were declared to be renames


def enrol(store: Store, settings: Settings) -> Roster:
    sources = {GATEWAY: None} | {name: transformer.source for name, transformer in settings.transformers.items()}
    unclaimed = {entry.name: entry for entry in store.entries}
    entries = {name: unclaimed.pop(name) for name in sources if name in unclaimed}
    declared = {name: transformer.renamed_from for name, transformer in settings.transformers.items()}
    merged = [name for name in entries if declared.get(name) in unclaimed]
    for name in merged:
        store.merge(entries.pop(name), unclaimed[str(declared[name])])
    # Declared renames go first, so that a guess cannot take their entry.
    for name in sorted(sources.keys() - entries.keys(), key=lambda name: (not declared.get(name), name)):
        same_monitor = (old for old, entry in unclaimed.items() if entry.configured and entry.source == sources[name])
        former = declared.get(name) or (next(same_monitor, None) if sources[name] else None)
        if former in unclaimed:
            log.info("%s takes over the history and alarms of %s", name, former)
            entries[name] = unclaimed.pop(former)
        else:
            entries[name] = store.new_entry(name)
    for name, entry in entries.items():
        if (entry.name, entry.configured, entry.source) != (name, True, sources[name]):
            entry.name, entry.configured, entry.source = name, True, sources[name]
            store.save(entry)
    removed = [entry for entry in unclaimed.values() if entry.configured]
    for entry in removed:
        entry.configured = False
        store.save(entry)
    return Roster({name: entries[name] for name in sources}, removed, merged)


def retired_names(store: Store, settings: Settings) -> set[str]:
    """Record the names that will have retained topics, and return those that once had and must be cleared."""
    current = {f"{settings.gateway}/{name}" for name in (GATEWAY, *settings.transformers)}
    known = set(store.marks("retained"))
    for name in current - known:
        store.set_mark("retained", name)
    return known - current
