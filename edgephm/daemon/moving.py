"""Takes in a transformer from another gateway: its records in batches, and last of all its alarms.

Whatever is stored already is passed over, so a move that was cut short is finished by running it again.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from operator import attrgetter
from typing import Final

from msgspec import structs

from edgephm.daemon.requests import Adopt, Loaded, MoveIn
from edgephm.daemon.transformer import Transformer
from edgephm.health.relearning import Voiding
from edgephm.health.tracker import Tracker
from edgephm.reading import Reading
from edgephm.records.event import Action, Event
from edgephm.records.logbook import known_values, last_void_at
from edgephm.store.history import Voided
from edgephm.store.store import Store
from edgephm.store.transfer import Record
from edgephm.times import as_datetime

_WEIGHT_OF_OTHERS: Final = 10  # an event is about as much work as so many readings


def in_batches(name: str, records: Iterable[Record], by: str, size: int) -> Iterator[MoveIn]:
    batch, weight = MoveIn(name, by), 0
    for record in records:
        match record:
            case Reading():
                batch.readings.append(record)
            case Voided():
                batch.voided.append(record.reading)
            case Event():
                batch.events.append(record)
            case Action():
                batch.actions.append(record)
        weight += 1 if isinstance(record, Reading) else _WEIGHT_OF_OTHERS
        if weight >= size:
            yield batch
            batch, weight = MoveIn(name, by), 0
    yield batch


def store_batch(store: Store, transformer: Transformer, batch: MoveIn, gateway: str) -> Loaded:
    """The readings were judged where they came from, so they neither wait to be judged nor log an event."""
    entry, name, before = transformer.entry, transformer.name, store.position
    actions = [_as_moved(action, name) for action in store.history.actions(name)]
    for action in batch.actions:
        if (moved := _as_moved(action, name)) not in actions:
            store.add_action(entry, moved)
            actions.append(moved)
    voids = sorted((action for action in actions if action.action in ("void", "undo-void")), key=attrgetter("time"))
    for reading in batch.voided:
        _void(store, transformer, reading, _last_void(voids, reading), batch.by)
    for reading in batch.readings:
        if not store.find(entry, reading):
            store.add_reading(entry, reading)
        elif store.is_voided(entry, reading) and (last := _last_void(voids, reading)) and last.action == "undo-void":
            transformer.tracker.unvoid([reading])
            store.unvoid(entry, reading)
    for event in batch.events:
        if not store.history.has_event(name, event):
            store.add_event(entry, structs.replace(event, gateway=gateway, transformer=name), None)
    return Loaded(store.position - before)


def _void(store: Store, transformer: Transformer, reading: Reading, last: Action | None, mover: str) -> None:
    """If it has been judged here too, its alarms go as they would have, had that person voided it here."""
    entry, found = transformer.entry, store.find(transformer.entry, reading)
    if store.is_voided(entry, reading) or (found and last and last.action == "undo-void"):
        return
    if found:
        by, insists = (last.by, last.insist) if last else (mover, False)
        transformer.tracker.rejudge(Voiding(by, [(found[0], reading)], insists))
    else:
        store.add_reading(entry, reading)
    store.void(entry, reading, found[0] if found else store.position)


def _last_void(voids: list[Action], reading: Reading) -> Action | None:
    """The latest void of a reading, or undoing of one, on either gateway."""
    values = known_values(reading)
    fitting = (each for each in voids if each.values in (None, values) and each.origin in (None, reading.origin))
    return last_void_at(fitting, as_datetime(reading.time))


def _as_moved(action: Action, name: str) -> Action:
    return structs.replace(action, transformer=name, merged=None)  # that number means nothing in another store


def adopt(store: Store, transformer: Transformer, request: Adopt, theirs: Tracker, now: datetime) -> Loaded:
    """A file takes effect once: a second time, it would undo what people have done here since."""
    mark = f"{transformer.entry.id} {request.file_id}"
    is_new = not store.has_mark("moved", mark)
    if is_new and not request.is_trial:
        transformer.tracker.adopt(theirs)
        store.set_mark("moved", mark)
        moved = Action(action="move", transformer=transformer.name, by=request.by, time=now, former=request.former)
        store.add_action(transformer.entry, moved)
    return Loaded(int(is_new))
