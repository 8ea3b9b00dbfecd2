"""Carries out a command on a laboratory-only transformer.

A gateway's own core does it, on a scratch store that holds just this transformer, so that the two can never differ.
"""

import contextlib
import tempfile
from pathlib import Path

from django.db import transaction

from edgephm.daemon import changes
from edgephm.daemon.clock import Clock
from edgephm.daemon.commands import action_of
from edgephm.daemon.core import Core
from edgephm.daemon.requests import Act
from edgephm.errors import InputError
from edgephm.hub.laboratory.transformers import LabEditor, LabTransformer
from edgephm.reading import Reading
from edgephm.records.command import Command
from edgephm.records.event import GATEWAY, Action, Event
from edgephm.store.database import DATABASE
from edgephm.store.history import Entry, Voided
from edgephm.store.store import Store


@transaction.atomic
def carry_out(name: str, command: Command, now: float) -> None:
    """Raises InputError, and changes nothing, if it is refused."""
    action, editor = action_of(command, name, command.by, now), LabEditor()
    transformer = editor.one(name)
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Store(Path(folder, DATABASE))) as store:
        entry = _copy(transformer, store)
        position, core = store.position, Core(store, Clock(lambda: now, lambda: 0.0))
        settings, diagnoser = transformer.configuration()
        core.configure(settings, dict.fromkeys((GATEWAY, name), diagnoser))
        changes.finish(core, Act(action))
        if not core.commit() or core.problems.all:
            raise InputError(f"the hub could not do that: {' '.join(each.message for each in core.problems.all)}")
        records = [record for _, owner, record in store.history.journal(position, store.position) if owner == entry.id]
        transformer.correct([(record, False) for record in records if isinstance(record, Reading)])
        transformer.correct([(record.reading, True) for record in records if isinstance(record, Voided)])
        for record in records:
            if isinstance(record, Event | Action):
                transformer.log(record)
        assert entry.saved
        transformer.keep(entry.saved)
    transformer.assess(now)
    editor.save()


def _copy(transformer: LabTransformer, store: Store) -> Entry:
    entry = store.new_entry(transformer.name)
    entry.durable, entry.learned = transformer.tracker.save()
    for _, reading, is_voided in transformer.stored:
        store.add_reading(entry, reading)
        if is_voided:
            store.void(entry, reading, store.position)
    store.commit()
    return entry
