"""Gets from settings to a working Core. All that they name is loaded and checked before anything starts or stops."""

import contextlib
import sqlite3
from collections.abc import Iterator

from edgephm.config.network import is_loopback
from edgephm.config.settings import Settings
from edgephm.daemon.clock import Clock
from edgephm.daemon.core import Core
from edgephm.daemon.systemd import notify
from edgephm.daemon.trackers import diagnoser_for
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.diagnosis.model import load_model
from edgephm.errors import InputError
from edgephm.records.event import GATEWAY
from edgephm.sources.protocols import sources_for
from edgephm.store.database import DATABASE, is_damage, replace_damaged
from edgephm.store.store import Store
from edgephm.times import MINUTE

_TIME_TO_FINISH = 20 * MINUTE  # a conversion's commit gives no sign of life


class Plan:
    def __init__(self, settings: Settings) -> None:
        """Raises InputError for a bad model, profile, bus, certificate or password, or a missing extra."""
        self.settings = settings
        self.output = None
        if settings.mqtt:
            from edgephm.broker.client import Broker

            self.output = Broker(settings.mqtt)
        self.sources = sources_for(settings)
        self.diagnosers = diagnosers_for(settings)
        if settings.scada:
            settings.scada.require_extras()
        if settings.web:
            from edgephm.outputs.web.server import load_tls

            settings.web.read_password()
            load_tls(settings.web)

    def publishes_as(self, other: "Plan") -> bool:
        """Whether both reach the same broker in the same way, under the same name."""
        return self.settings.gateway == other.settings.gateway and self.output == other.output

    def warnings(self) -> Iterator[str]:
        """What is allowed, but probably not meant."""
        settings = self.settings
        for source in self.sources.values():
            yield from source.warnings()
        if not settings.transformers:
            yield "no transformer is configured; add a table such as [transformers.T1.modbus]"
        if not (settings.mqtt or settings.scada):
            yield "without [mqtt] or [scada], no alarm leaves the gateway"
        for section, broker in (("mqtt", settings.mqtt), ("mqtt_input", settings.mqtt_input)):
            if broker and broker.has_password and not broker.uses_tls and not is_loopback(broker.host):
                yield f"{section}: with tls = false, the password crosses the network in clear"
            if broker and broker.protocol == "3.1.1":
                yield f"{section}: on MQTT 3.1.1 a denied message looks delivered; `edgephm probe` tests for that"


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
