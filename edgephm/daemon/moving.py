"""Takes in a transformer from another gateway: its records in batches, and last of all its alarms.

Whatever is stored already is passed over, so a move that was cut short is finished by running it again.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Final

from msgspec import structs

from edgephm.daemon.requests import Adopt, Loaded, MoveIn
from edgephm.daemon.transformer import Transformer
from edgephm.health.relearning import Voiding
from edgephm.health.tracker import Tracker
from edgephm.reading import Reading
from edgephm.records.event import Action, Event
from edgephm.store.history import Voided
from edgephm.store.store import Store
from edgephm.store.transfer import Record

_BATCH: Final = 2000  # readings; small enough that live ones hardly wait for it
_WEIGHT_OF_OTHERS: Final = 10  # an event is about as much work as so many readings


def in_batches(name: str, records: Iterable[Record], by: str) -> Iterator[MoveIn]:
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
        if weight >= _BATCH:
            yield batch
            batch, weight = MoveIn(name, by), 0
    yield batch


def store_batch(store: Store, transformer: Transformer, batch: MoveIn, gateway: str) -> Loaded:
    """The readings were judged where they came from, so they neither wait to be judged nor log an event."""
    entry, name, before = transformer.entry, transformer.name, store.position
    for reading in batch.readings:
        if not store.find(entry, reading):
            store.add_reading(entry, reading)
    for reading in batch.voided:
        if store.is_voided(entry, reading):
            continue
        if found := store.find(entry, reading):
            transformer.tracker.rejudge(Voiding(batch.by, [(found[0], reading)]))
        else:
            store.add_reading(entry, reading)
        store.void(entry, reading, found[0] if found else store.position)
    for event in batch.events:
        if not store.history.has_event(name, event):
            store.add_event(entry, structs.replace(event, gateway=gateway, transformer=name), None)
    known = [_as_moved(action, name) for action in store.history.actions(name)] if batch.actions else []
    for action in batch.actions:
        if (moved := _as_moved(action, name)) not in known:
            store.add_action(entry, moved)
    return Loaded(store.position - before)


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
