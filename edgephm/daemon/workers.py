"""The sources and outputs of one configuration, wired to the core. A reload replaces them all."""

import asyncio
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from edgephm.broker.client import Broker
from edgephm.broker.client_ids import input_id
from edgephm.broker.session import Dialler
from edgephm.daemon.core import Core
from edgephm.daemon.delivery import Daemon, Delivery
from edgephm.daemon.plan import Plan
from edgephm.daemon.servers import Servers
from edgephm.reading import Reading, values_of
from edgephm.records.status import DeliveryStatus, GatewayStatus
from edgephm.sources.modbus.polled import Alive, Measured, Polled
from edgephm.sources.mqtt.payload import Report
from edgephm.sources.mqtt.subscriber import Subscriber

if TYPE_CHECKING:
    from edgephm.sources.modbus.poller import Poller

_MAX_WAITING_POLLS = 1000
_LARGEST_BATCH = 250  # readings; beyond this a commit's cost is well spread, and alarms would only wait


class Workers:
    def __init__(self, plan: Plan, core: Core, status: Callable[[], GatewayStatus]) -> None:
        self.plan = plan
        self._core = core
        self._loop = asyncio.get_running_loop()
        self._flush_is_due = self._stopped = False
        self._dialler: Dialler | None = None
        self._links: dict[str, bool] = {}
        self._room_for_polls = threading.Semaphore(_MAX_WAITING_POLLS)
        self._subscriber = Subscriber(plan.settings.zone, self._reported, self._input_was_read)
        self._delivery = Delivery(plan, core, Daemon(status, self.flush_soon, self._hurry, self._is_subscribed))
        self._poller: Poller | None = None
        self._servers = Servers(plan, status)

    def start(self) -> None:
        if self.plan.input:
            self._start_subscriptions(self.plan.input)
        self._delivery.start()
        if self.plan.monitors:
            self._start_poller()

    def _start_subscriptions(self, broker: Broker) -> None:
        self._dialler, settings = Dialler(broker, self._delivery.inputs), self.plan.settings
        for name, transformer in settings.transformers.items():
            if transformer.mqtt:
                client_id = input_id(broker.settings, settings.gateway, self._core.transformers[name].entry.id)
                self._subscriber.subscribe(self._dialler, client_id, name, transformer.mqtt)

    def _start_poller(self) -> None:
        from edgephm.sources.modbus.poller import Poller

        entries = (self._core.transformers[name].entry for name in self.plan.monitors)
        memory = {entry.name: entry.poll_memory for entry in entries if entry.poll_memory}
        self._poller = Poller(self.plan.monitors, memory, self._post_poll)
        self._poller.start()

    def stop(self, going_offline: bool) -> None:
        """Commit and publish what is in hand, then close everything."""
        self.flush()
        self._delivery.stop(going_offline)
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
        if self._dialler:
            self._dialler.close()
        self._delivery.abandon()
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

    def _hurry(self) -> None:
        for subscription in self._subscriber.subscriptions.values():
            subscription.hurry()

    def _is_subscribed(self) -> bool:
        return all(subscription.ready for subscription in self._subscriber.subscriptions.values())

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
        self._delivery.publish(batch if committed else 0)
        if committed:
            (self._subscriber.redeliver if self._core.overflowed else self._subscriber.acknowledge)()
            self._core.overflowed = False
        return committed

    def tick(self) -> None:
        """Keep the connections alive, and turn lasting trouble into alarms."""
        for name, subscription in self._subscriber.subscriptions.items():
            subscription.keep_alive()
            settled = subscription.ready or subscription.has_long_been_down
            if settled and self._links.get(name) != subscription.ready:
                self._links[name] = subscription.ready
                self._core.link(name, subscription.ready, subscription.state)
        self._delivery.tick()
        self._core.problems.set("servers", self._servers.keep_running())

    def stalled(self) -> list[str]:
        return self._poller.stalled() if self._poller else []

    def troubles(self) -> list[str]:
        down = (each.state for each in self._subscriber.subscriptions.values() if not each.ready)
        return list(dict.fromkeys((*self._delivery.troubles(), *down)))

    def delivery(self) -> DeliveryStatus | None:
        return self._delivery.status()

    def brokers(self) -> dict[str, bool]:
        connected = self._delivery.brokers()
        if self._subscriber.subscriptions:
            connected["mqtt_input"] = self._is_subscribed()
        return connected

    def counters(self, name: str) -> dict[str, int]:
        if subscription := self._subscriber.subscriptions.get(name):
            return dict(subscription.counters)
        return self._poller.counters(name) if self._poller and name in self.plan.monitors else {}
