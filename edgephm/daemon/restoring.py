"""A restore neither clears an alarm nor hides one again: the store that it replaced knows better."""

from collections.abc import Callable

from edgephm.daemon.problems import Problems
from edgephm.errors import InputError
from edgephm.health.tracker import Tracker
from edgephm.store.history import Entry, History
from edgephm.store.store import Store

TrackerOf = Callable[[Entry], Tracker]


def take_over_from_replaced(store: Store, tracker_of: TrackerOf, problems: Problems) -> None:
    waiting = store.history.replaced_stores()
    for name in waiting:
        try:
            if not name:
                raise InputError("there was no store before it")
            with History.open(store.path.with_name(name)) as replaced:
                _take_over(store, replaced, tracker_of)
                # It may have been a restored backup itself, on which no daemon ever started.
                waiting += (earlier for earlier in replaced.replaced_stores() if earlier not in waiting)
        except InputError as error:
            message = f"A backup was restored, and any alarm raised since it was made is lost: {error}."
            problems.notice(message, "notice" if name else "remark")  # moving a gateway calls nobody
    for kind in ("replaced", "restored"):
        for mark in store.marks(kind):
            store.set_mark(kind, mark, present=False)


def _take_over(store: Store, replaced: History, tracker_of: TrackerOf) -> None:
    newer = {entry.id: (entry, tracker_of(entry)) for entry in replaced.entries()}
    ours = {own.id: tracker_of(own) for own in store.entries}
    same = {own.id: own for own in store.entries if own.id in newer and ours[own.id].began_with(newer[own.id][1])}
    others, entries = [own for own in store.entries if own.id not in same], {}
    for entry, theirs in newer.values():
        by_source = (own for own in others if entry.source and own.source == entry.source)
        by_name = (own for own in others if own.name == entry.name)
        own = same.get(entry.id) or next(by_source, None) or next(by_name, None) or store.new_entry(entry.name)
        entries[entry.name], tracker = own, ours.pop(own.id, None) or tracker_of(own)
        if theirs.continues(tracker):
            theirs.await_answers_as(tracker)
            own.durable, own.learned = theirs.save()[0], None  # the restored history is to be learned from
        else:
            tracker.inherit(theirs)
            own.durable, own.learned = tracker.save()
        if entry.id in same and not any(other.name == entry.name for other in others):  # it may have been renamed since
            own.name, own.source, own.renamed_from = entry.name, entry.source, entry.renamed_from
        store.save(own)
    known = {event.id for event, _ in store.history.unsent_events()}
    for event, topic in replaced.unsent_events():
        if event.id not in known and event.transformer in entries:
            store.add_event(entries[event.transformer], event, topic)
