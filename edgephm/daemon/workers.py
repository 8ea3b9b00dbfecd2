"""The sources and outputs of one configuration, wired to the core. A reload replaces them all."""

import asyncio
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec
from paho.mqtt.client import MQTTMessage

from edgephm import __version__
from edgephm.broker import topics
from edgephm.broker.client import Broker
from edgephm.broker.session import Dialler, Session
from edgephm.daemon import problems
from edgephm.daemon.commands import obey
from edgephm.daemon.core import Core
from edgephm.daemon.plan import Plan
from edgephm.daemon.roster import retired_names
from edgephm.daemon.servers import Servers
from edgephm.outputs.mqtt import Hooks, Publisher
from edgephm.reading import Reading, values_of
from edgephm.records.status import GatewayStatus, Presence
from edgephm.sources.modbus.polled import Alive, Measured, Polled
from edgephm.sources.mqtt.payload import Report
from edgephm.sources.mqtt.subscriber import Subscriber
from edgephm.times import MINUTE, as_datetime

if TYPE_CHECKING:
    from edgephm.sources.modbus.poller import Poller

LINK_DOWN_AFTER = 5 * MINUTE  # a broker's restart is no reason to wake anyone, and it keeps what was sent meanwhile
_SUBSCRIBE_WITHIN = 5.0  # after that the gateway is announced as online all the same
_MAX_WAITING_POLLS = 1000
_LARGEST_BATCH = 250  # readings; beyond this a commit's cost is well spread, and alarms would only wait
_DRAIN_SECONDS_PER_READING = 0.0005
_MAX_DRAIN_SECONDS = 0.25
_GOODBYE_SECONDS = 2.0


class Workers:
    def __init__(self, plan: Plan, core: Core, status: Callable[[], GatewayStatus]) -> None:
        self.plan = plan
        self._core = core
        self._status = status
        self._loop = asyncio.get_running_loop()
        self._flush_is_due = self._stopped = False
        self._announce_by: float | None = None
        self._diallers: list[Dialler] = []
        self._links: dict[str, bool] = {}
        self._room_for_polls = threading.Semaphore(_MAX_WAITING_POLLS)
        self._subscriber = Subscriber(plan.settings.zone, self._reported, self._input_was_read)
        self._publisher: Publisher | None = None
        self._poller: Poller | None = None
        self._servers = Servers(plan, status)

    def start(self) -> None:
        if self.plan.input:
            self._start_subscriptions(self.plan.input)
        if self.plan.output:
            self._start_publisher(self.plan.output)
        if self.plan.monitors:
            self._start_poller()

    def _session_of(self, broker: Broker) -> tuple[Dialler, str]:
        self._diallers.append(Dialler(broker))
        return self._diallers[-1], broker.settings.client_id or f"edgephm-{self.plan.settings.gateway}"

    def _start_subscriptions(self, broker: Broker) -> None:
        dialler, client_id = self._session_of(broker)
        for name, transformer in self.plan.settings.transformers.items():
            if transformer.mqtt:  # the number, unlike the name, survives a rename, and with it the broker's backlog
                number = self._core.transformers[name].entry.id
                self._subscriber.subscribe(dialler, f"{client_id}-{number}", name, transformer.mqtt)

    def _start_publisher(self, broker: Broker) -> None:
        settings, store = self.plan.settings, self._core.store
        commands = self._commanded if settings.mqtt and settings.mqtt.commands else None
        hooks = Hooks(self._status, self._publisher_connected, commands)
        retired = retired_names(store, settings)
        self._publisher = Publisher(*self._session_of(broker), settings.gateway, store.outbox, retired, hooks)
        self._publisher.start()

    def _start_poller(self) -> None:
        from edgephm.sources.modbus.poller import Poller

        entries = (self._core.transformers[name].entry for name in self.plan.monitors)
        memory = {entry.name: entry.poll_memory for entry in entries if entry.poll_memory}
        self._poller = Poller(self.plan.monitors, memory, self._post_poll)
        self._poller.start()

    def stop(self, going_offline: bool) -> None:
        """Commit and publish what is in hand, then close everything."""
        self.flush()
        if self._publisher:
            (self._publisher.say_goodbye if going_offline else self._publisher.finish)(_GOODBYE_SECONDS)
            self._publisher.close()
        self.abandon()
        self._core.commit()

    def abandon(self) -> None:
        """Close without committing. Input that is in hand was never acknowledged, so it will come again."""
        if self._stopped:
            return
        self._stopped = True
        if self._poller:
            self._room_for_polls.release(_MAX_WAITING_POLLS)  # no bus may be left waiting
            self._poller.stop()
        for subscription in self._subscriber.subscriptions.values():
            subscription.close()
        if self._publisher:
            self._publisher.close(cleanly=False)
        for dialler in self._diallers:
            dialler.close()
        self._servers.stop()

    def _post_poll(self, polled: Polled) -> None:
        """Called on a bus's thread, which waits here if the core falls behind."""
        self._room_for_polls.acquire()
        self._loop.call_soon_threadsafe(self._polled, polled)

    def _polled(self, polled: Polled) -> None:
        self._room_for_polls.release()
        if self._stopped:
            return
        if isinstance(polled, Alive):
            self._core.alive(polled.transformer)
            return
        if isinstance(polled, Measured):
            now = self._core.clock.now()
            self._core.take(Reading(polled.transformer, now, polled.values, invalid=polled.invalid), "polled")
            self._core.remember_poll(polled.transformer, polled.memory)
        else:
            self._core.link(polled.transformer, polled.up, polled.cause)
        self.flush_soon()

    def _reported(self, name: str, report: Report) -> None:
        time = self._core.clock.now() if report.time is None else report.time
        values, invalid = values_of(report.found)
        origin = self._subscriber.subscriptions[name].origin
        self._core.take(Reading(name, time, values, origin, invalid), "delivered" if report.time is None else "own")

    def _input_was_read(self) -> None:
        if self._core.store.unwritten_readings >= _LARGEST_BATCH and not self._core.store_failure:
            self.flush()
        else:
            self.flush_soon()

    def _commanded(self, message: MQTTMessage) -> None:
        gateway, name = self.plan.settings.gateway, message.topic.removesuffix("/command").rpartition("/")[2]
        if self._publisher and message.payload and message.topic == topics.command(gateway, name):
            result = obey(self._core, name, message)
            self._core.commit()
            self._publisher.reply(topics.result(gateway, name), msgspec.json.encode(result))
            self.flush_soon()

    def _publisher_connected(self) -> None:
        self._announce_by = self._loop.time() + _SUBSCRIBE_WITHIN
        for subscription in self._subscriber.subscriptions.values():
            subscription.hurry()
        self.flush_soon()

    def flush_soon(self) -> None:
        """Commit once all the input that is waiting has been taken in."""
        if not self._flush_is_due:
            self._flush_is_due = True
            self._loop.call_soon(self.flush)

    def flush(self) -> bool:
        """Commit, publish, and only then acknowledge. Return whether the commit worked."""
        self._flush_is_due = False
        if self._stopped:
            return False
        batch = self._core.store.unwritten_readings
        committed = self._core.commit()
        changed_alarms = self._core.take_changed_alarms()
        if self._publisher:
            self._publisher.show(changed_alarms)
            self._announce_when_subscribed(self._publisher)
            # Input can come faster than the broker's window lets output go; this holds it back a little.
            self._publisher.pump(min(batch * _DRAIN_SECONDS_PER_READING, _MAX_DRAIN_SECONDS) if committed else 0)
        if committed:
            (self._subscriber.redeliver if self._core.overflowed else self._subscriber.acknowledge)()
            self._core.overflowed = False
        return committed

    def _announce_when_subscribed(self, publisher: Publisher) -> None:
        if self._announce_by is None or not publisher.ready:
            return
        subscribed = all(subscription.ready for subscription in self._subscriber.subscriptions.values())
        if subscribed or self._loop.time() >= self._announce_by:
            self._announce_by = None
            settings, now = self.plan.settings, as_datetime(self._core.clock.now())
            names = list(settings.transformers)
            publisher.announce(
                Presence(gateway=settings.gateway, online=True, version=__version__, time=now, transformers=names)
            )

    def tick(self) -> None:
        """Keep the connections alive, and turn lasting trouble into alarms."""
        for name, subscription in self._subscriber.subscriptions.items():
            subscription.keep_alive()
            settled = subscription.ready or self._has_long_been_down(subscription)
            if settled and self._links.get(name) != subscription.ready:
                self._links[name] = subscription.ready
                self._core.link(name, subscription.ready, self._trouble(subscription))
        unreachable = refused = None
        if publisher := self._publisher:
            publisher.keep_alive()
            publisher.retry_refused()
            if self._has_long_been_down(publisher):
                unreachable = problems.broker_unreachable(self._trouble(publisher))
            refused = problems.topics_refused(reasons) if (reasons := publisher.refusals.reasons) else None
        self._core.problems.set("broker", unreachable)
        self._core.problems.set("topics", refused)
        self._core.problems.set("servers", self._servers.keep_running())

    def _has_long_been_down(self, session: Session) -> bool:
        return session.down_since is not None and self._loop.time() - session.down_since >= LINK_DOWN_AFTER

    @staticmethod
    def _trouble(session: Session) -> str:
        return f"broker {session.broker}: {'connected' if session.ready else session.trouble or 'connecting'}"

    def stalled(self) -> list[str]:
        return self._poller.stalled() if self._poller else []

    def troubles(self) -> list[str]:
        sessions = (self._publisher, *self._subscriber.subscriptions.values())
        return list(dict.fromkeys(self._trouble(session) for session in sessions if session and not session.ready))

    def brokers(self) -> dict[str, bool]:
        connected = {"mqtt": self._publisher.ready} if self._publisher else {}
        if subscriptions := list(self._subscriber.subscriptions.values()):
            connected["mqtt_input"] = all(subscription.ready for subscription in subscriptions)
        return connected

    def counters(self, name: str) -> dict[str, int]:
        if subscription := self._subscriber.subscriptions.get(name):
            return dict(subscription.counters)
        return self._poller.counters(name) if self._poller and name in self.plan.monitors else {}
