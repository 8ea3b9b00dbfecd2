"""The publisher of one configuration, wired to the core."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

import msgspec
from paho.mqtt.client import MQTTMessage

from edgephm import __version__
from edgephm.broker import topics
from edgephm.broker.client_ids import publisher_id
from edgephm.broker.session import Dialler
from edgephm.daemon import problems
from edgephm.daemon.commands import obey
from edgephm.daemon.core import Core
from edgephm.daemon.plan import Plan
from edgephm.daemon.roster import retired_names
from edgephm.outputs.mqtt import Hooks, Publisher
from edgephm.records.status import GatewayStatus, Presence
from edgephm.times import as_datetime

_SUBSCRIBE_WITHIN = 5.0  # after that the gateway is announced as online all the same
_DRAIN_SECONDS_PER_READING = 0.0005
_MAX_DRAIN_SECONDS = 0.25
_GOODBYE_SECONDS = 2.0


class Daemon(NamedTuple):
    """What delivery asks of the rest."""

    status: Callable[[], GatewayStatus]
    flush_soon: Callable[[], None]
    hurry_sources: Callable[[], None]
    sources_are_ready: Callable[[], bool]


class Delivery:
    def __init__(self, plan: Plan, core: Core, daemon: Daemon) -> None:
        self._plan = plan
        self._core = core
        self._daemon = daemon
        self._loop = asyncio.get_running_loop()
        self._announce_by: float | None = None
        self._dialler: Dialler | None = None
        self._publisher: Publisher | None = None

    def start(self) -> None:
        if not (broker := self._plan.output):
            return
        settings, store = self._plan.settings, self._core.store
        commands = self._commanded if settings.mqtt and settings.mqtt.commands else None
        hooks = Hooks(self._daemon.status, self._connected, commands)
        retired = retired_names(store, settings)
        self._dialler, client_id = Dialler(broker), publisher_id(broker.settings, settings.gateway)
        self._publisher = Publisher(self._dialler, client_id, settings.gateway, store.outbox, retired, hooks)
        self._publisher.start()

    def stop(self, going_offline: bool) -> None:
        if self._publisher:
            (self._publisher.say_goodbye if going_offline else self._publisher.finish)(_GOODBYE_SECONDS)
            self._publisher.close()

    def abandon(self) -> None:
        if self._publisher:
            self._publisher.close(cleanly=False)
        if self._dialler:
            self._dialler.close()

    def _commanded(self, message: MQTTMessage) -> None:
        gateway, name = self._plan.settings.gateway, message.topic.removesuffix("/command").rpartition("/")[2]
        if self._publisher and message.payload and message.topic == topics.command(gateway, name):
            result = obey(self._core, name, message)
            self._core.commit()
            self._publisher.reply(topics.result(gateway, name), msgspec.json.encode(result))
            self._daemon.flush_soon()

    def _connected(self) -> None:
        self._announce_by = self._loop.time() + _SUBSCRIBE_WITHIN
        self._daemon.hurry_sources()
        self._daemon.flush_soon()

    def publish(self, committed_readings: int) -> None:
        """Send what is waiting. Call after each commit."""
        changed_alarms = self._core.take_changed_alarms()
        if self._publisher:
            self._publisher.show(changed_alarms)
            self._announce_when_subscribed(self._publisher)
            # Input can come faster than the broker's window lets output go; this holds it back a little.
            self._publisher.pump(min(committed_readings * _DRAIN_SECONDS_PER_READING, _MAX_DRAIN_SECONDS))

    def _announce_when_subscribed(self, publisher: Publisher) -> None:
        if self._announce_by is None or not publisher.ready:
            return
        if self._daemon.sources_are_ready() or self._loop.time() >= self._announce_by:
            self._announce_by = None
            settings, now = self._plan.settings, as_datetime(self._core.clock.now())
            names = list(settings.transformers)
            publisher.announce(
                Presence(gateway=settings.gateway, online=True, version=__version__, time=now, transformers=names)
            )

    def tick(self) -> None:
        """Keep the connection alive, and turn lasting trouble into alarms."""
        unreachable = refused = None
        if publisher := self._publisher:
            publisher.keep_alive()
            publisher.retry_refused()
            if publisher.has_long_been_down:
                unreachable = problems.broker_unreachable(publisher.state)
            refused = problems.topics_refused(reasons) if (reasons := publisher.refusals.reasons) else None
        self._core.problems.set("broker", unreachable)
        self._core.problems.set("topics", refused)

    def troubles(self) -> list[str]:
        return [self._publisher.state] if self._publisher and not self._publisher.ready else []

    def brokers(self) -> dict[str, bool]:
        return {"mqtt": self._publisher.ready} if self._publisher else {}
