"""Gets from settings to a working Core, for the daemon and for commands that stand in for it."""

import contextlib
import sqlite3
from collections.abc import Iterator

from edgephm.config.settings import Settings
from edgephm.daemon.clock import Clock
from edgephm.daemon.core import Core
from edgephm.daemon.notify import notify
from edgephm.daemon.setup import diagnoser_for
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.diagnosis.model import load_model
from edgephm.errors import InputError
from edgephm.records.event import GATEWAY
from edgephm.store.database import DATABASE, is_damage, replace_damaged
from edgephm.store.store import Store
from edgephm.times import MINUTE

_TIME_TO_FINISH = 20 * MINUTE  # a conversion's commit gives no sign of life


def diagnosers_for(settings: Settings) -> dict[str, Diagnoser]:
    model = load_model(settings.model)
    return {name: diagnoser_for(settings, name, model) for name in (GATEWAY, *settings.transformers)}


@contextlib.contextmanager
def open_core(settings: Settings, diagnosers: dict[str, Diagnoser], damaged: bool = False) -> Iterator[Core]:
    """The caller holds the state directory's lock. With `damaged`, the store is first set aside for a new one."""
    database = settings.state_dir / DATABASE
    try:
        aside = replace_damaged(database) if damaged else None
        store = Store(database, converting=_ask_for_time)
    except (OSError, sqlite3.Error) as error:
        if isinstance(error, sqlite3.Error) and is_damage(error):
            raise
        raise InputError(f"cannot open {database}: {error}") from None
    with contextlib.closing(store):
        core = Core(store, Clock())
        if aside:
            core.problems.notice(
                f"The store was damaged and history was lost. What is left of it is kept as {aside.name}."
            )
        core.configure(settings, diagnosers)
        yield core


def _ask_for_time() -> None:
    """Or systemd would end the conversion of a large store, and start it again, for ever."""
    notify("STATUS=Converting the store", f"EXTEND_TIMEOUT_USEC={_TIME_TO_FINISH * 1e6:.0f}")
