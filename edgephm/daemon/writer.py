"""How other commands change the store: through the daemon if it is running, and in its place if not."""

import contextlib
import logging
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from edgephm.config.location import state_dir
from edgephm.daemon.control import signed, user_name
from edgephm.daemon.requests import Change, Load, Loaded, NotRunningError, Rebuild, Status, ask
from edgephm.errors import InputError
from edgephm.reading import Reading
from edgephm.records.event import Event

BATCH_SIZE = 5000  # readings in one request: few enough that live ones hardly wait for it


class Writer(NamedTuple):
    write: Callable[[Change], bytes]  # commits, and gives the JSON of the answer
    is_daemon: bool


def open_writer(config: Path | None) -> contextlib.AbstractContextManager[Writer]:
    folder = state_dir(config)
    try:
        ask(folder, Status())
    except NotRunningError:
        return _standing_in(config)
    return contextlib.nullcontext(Writer(partial(ask, folder), is_daemon=True))


@contextlib.contextmanager
def _standing_in(config: Path | None) -> Iterator[Writer]:
    """Events wait in the outbox for the daemon's next start."""
    from edgephm.config.loading import load_settings
    from edgephm.daemon import changes
    from edgephm.daemon.startup import diagnosers_for, open_core
    from edgephm.store.database import locked

    def write(request: Change) -> bytes:
        core.store.wait_for_disk(not isinstance(request, Load))  # assessing them makes loaded readings durable
        logging.disable(logging.WARNING)  # the command prints the events itself
        try:
            answer = changes.finish(core, signed(request, user_name(os.getuid())))
        finally:
            logging.disable(logging.NOTSET)
        if not core.commit():
            raise InputError(core.store_failure)
        while core.store.tidy():
            pass
        return msgspec.json.encode(answer)

    settings = load_settings(config)
    try:
        with locked(settings.state_dir), open_core(settings, diagnosers_for(settings)) as core:
            yield Writer(write, is_daemon=False)
    except sqlite3.DatabaseError as error:
        raise InputError(f"cannot use the store in {settings.state_dir}: {error}") from None


def load_readings(writer: Writer, name: str, readings: Iterable[Reading], refile_by: str | None = None) -> Loaded:
    """Store readings, oldest first, for `assess_loaded`. They are safe from a power cut once that has returned."""
    total, rest = Loaded(), iter(readings)
    while batch := list(islice(rest, BATCH_SIZE)):
        loaded = msgspec.json.decode(writer.write(Load(name, batch, refile_by)), type=Loaded)
        total = Loaded(total.new + loaded.new, total.other_origin + loaded.other_origin)
    return total


def assess_loaded(writer: Writer, name: str) -> list[Event]:
    """Call this even if no reading was new, so that an import which was cut short is completed by running it again."""
    return msgspec.json.decode(writer.write(Rebuild(name)), type=list[Event])
