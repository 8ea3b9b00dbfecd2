"""The publisher of one configuration, wired to the core, and the watch that is kept on every broker."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from edgephm import __version__
from edgephm.broker import topics
from edgephm.daemon import problems
from edgephm.daemon.commands import run_command
from edgephm.daemon.core import Core
from edgephm.daemon.renames import retired_names
from edgephm.daemon.startup import Plan
from edgephm.records.event import GATEWAY, Alarm, Severity
from edgephm.records.status import DeliveryStatus, GatewayStatus, Presence
from edgephm.sources.contract import InputSessions
from edgephm.times import MINUTE, as_datetime

if TYPE_CHECKING:  # a gateway without a broker is spared their memory
    from paho.mqtt.client import MQTTMessage

    from edgephm.broker.session import Connector, Session
    from edgephm.outputs.mqtt.journal import JournalServer
    from edgephm.outputs.mqtt.publisher import Publisher

_SUBSCRIBE_WITHIN = 5.0  # after that the gateway is announced as online all the same
_DRAIN_SECONDS_PER_READING = 0.0005
_MAX_DRAIN_SECONDS = 0.25
_STOP_SECONDS = 2.0
_ONLY_IN_MEMORY = "it is only in the gateway's memory, whose store is failing, so a restart would undo it"
CALL_IS_LATE_AFTER = MINUTE


class DaemonHooks(NamedTuple):
    """What delivery asks of the rest."""

    status: Callable[[], GatewayStatus]
    problems: Callable[[], list[str]]  # as in the status, at a small part of its cost
    flush_soon: Callable[[], None]
    relearn_soon: Callable[[], None]
    hurry_sources: Callable[[], None]
    sources_are_ready: Callable[[], bool]


class Delivery:
    def __init__(self, plan: Plan, core: Core, daemon: DaemonHooks) -> None:
        self._plan = plan
        self._core = core
        self._daemon = daemon
        self._loop = asyncio.get_running_loop()
        self._announce_by: float | None = None
        self._next_beat = math.inf
        self._calls_waiting_since: dict[str, float] = {}
        self.inputs = InputSessions(
            core.store.marks("session"),
            partial(core.store.set_mark, "session"),
            lambda broker: core.problems.notice(problems.session_lost(broker), "remark"),
        )
        self._connector: Connector | None = None
        self._publisher: Publisher | None = None

    def start(self) -> None:
        if not (broker := self._plan.output):
            return
        from edgephm.broker.client import publisher_id
        from edgephm.broker.session import Connector
        from edgephm.outputs.mqtt.publisher import Publisher, PublisherHooks

        settings, store = self._plan.settings, self._core.store
        commands = self._commanded if settings.mqtt and settings.mqtt.commands else None
        hooks = PublisherHooks(self._daemon.status, self._connected, commands, self._journal())
        retired = retired_names(store, settings)
        self._connector, client_id = Connector(broker), publisher_id(broker.settings, settings.gateway)
        self._publisher = Publisher(self._connector, client_id, settings.gateway, store.outbox, retired, hooks)
        self._publisher.start()

    def _journal(self) -> JournalServer | None:
        rate = self._plan.settings.mqtt.journal_rate if self._plan.settings.mqtt else 0
        if rate == 0:
            return None
        from edgephm.outputs.mqtt.journal import JournalServer

        core = self._core
        return JournalServer(core.store, core.runs, rate or math.inf, self._daemon.problems, core.commit)

    def stop(self, going_offline: bool) -> None:
        if self._publisher:
            (self._publisher.go_offline if going_offline else self._publisher.finish)(_STOP_SECONDS)
            self._publisher.close()

    def abandon(self) -> None:
        if self._publisher:
            self._publisher.close(cleanly=False)
        if self._connector:
            self._connector.close()

    def _commanded(self, message: MQTTMessage) -> None:
        gateway, name = self._plan.settings.gateway, message.topic.removesuffix("/command").rpartition("/")[2]
        if self._publisher and message.payload and message.topic == topics.command(gateway, name):
            result = run_command(self._core, name, message)
            if not self._core.commit() and result.done:
                result = msgspec.structs.replace(result, error=_ONLY_IN_MEMORY)
            self._publisher.queue.reply(topics.result(gateway, name), msgspec.json.encode(result))
            self._daemon.flush_soon()
            self._daemon.relearn_soon()

    def _connected(self) -> None:
        self._announce_by = self._loop.time() + _SUBSCRIBE_WITHIN
        self._daemon.hurry_sources()
        self._daemon.flush_soon()

    def publish(self, committed_readings: int = 0) -> None:
        """Send what is waiting."""
        changed_alarms, summaries = self._core.take_changed_alarms(), self._core.summaries.take_changed()
        if self._publisher:
            self._publisher.show(changed_alarms)
            self._publisher.summarise(summaries)
            self._announce_when_subscribed(self._publisher)
            # Input can come faster than the broker's window lets output go; this holds it back a little.
            self._publisher.pump(min(committed_readings * _DRAIN_SECONDS_PER_READING, _MAX_DRAIN_SECONDS))

    def _announce_when_subscribed(self, publisher: Publisher) -> None:
        if self._announce_by is None or not publisher.ready:
            return
        if self._daemon.sources_are_ready() or self._loop.time() >= self._announce_by:
            self._announce_by = None
            publisher.announce(self._beat(publisher))

    def _beat(self, publisher: Publisher) -> Presence:
        """Return the status to send now, and set the time of the next."""
        self._next_beat = self._loop.time() + publisher.broker.settings.keepalive
        return Presence(
            gateway=self._plan.settings.gateway,
            online=True,
            version=__version__,
            time=as_datetime(self._core.clock.now()),
            transformers=list(self._plan.settings.transformers),
            heartbeat_seconds=publisher.broker.settings.keepalive,
            calling={f"{alarm.transformer}/{alarm.alarm}": alarm.event_id or "" for alarm in self._calling()},
            commands=bool(self._plan.settings.mqtt and self._plan.settings.mqtt.commands),
            journal=publisher.takes_asks,
        )

    def _calling(self) -> list[Alarm]:
        return [alarm for each in self._core.transformers.values() for alarm in each.alarms if alarm.is_calling]

    def tick(self) -> None:
        """Keep the connection alive, and turn lasting trouble into alarms."""
        unreachable = refused = late = None
        if publisher := self._publisher:
            publisher.keep_alive()
            calling = self._calling()
            if publisher.ready and self._announce_by is None and self._loop.time() >= self._next_beat:
                publisher.beat(self._beat(publisher), calling)
            if publisher.has_long_been_down:
                unreachable = problems.broker_unreachable(publisher.state)
            if publisher.ready:
                publisher.readback.review(self._loop.time())
            if publisher.refusals.are_certain or publisher.readback.lost:
                refused = problems.topics_refused(publisher.readback.lost | publisher.refusals.reasons)
            late = self._late_calls(calling)
        lacks = dict(self._lacks())
        self._core.problems.set("broker", unreachable)
        self._core.problems.set("calls", late)
        self._core.problems.set("topics", refused)
        self._core.problems.set("unsteady", next(self._unsteady(), None))
        self._core.problems.set("lacks", problems.broker_lacks(lacks) if lacks else None)

    def _late_calls(self, calling: list[Alarm]) -> problems.Problem | None:
        """Whatever the cause, and whether or not it has been found."""
        now, gateway, unsent = self._loop.time(), self._plan.settings.gateway, self._core.store.outbox.unsent_events
        names = {alarm.transformer for alarm in calling if topics.event(gateway, alarm.transformer) in unsent}
        self._calls_waiting_since = {name: self._calls_waiting_since.get(name, now) for name in names - {GATEWAY}}
        late = [name for name, since in self._calls_waiting_since.items() if now - since >= CALL_IS_LATE_AFTER]
        return problems.calls_held_up(late) if late else None

    def _unsteady(self) -> Iterator[problems.Problem]:
        sessions: list[Session | None] = [self._publisher, *self.inputs.sessions]
        for session in sessions:
            if session and (cause := session.unsteadiness):
                yield problems.connection_unsteady(session.broker, session.client_id, cause)

    def _lacks(self) -> Iterator[tuple[str, Severity]]:
        if publisher := self._publisher:
            if not publisher.abilities.qos:
                yield "The broker has no QoS 1, so alarms can be lost unseen.", "warning"
            if not publisher.abilities.retain:
                yield "The broker keeps no retained messages, so a new subscriber waits for the state.", "advisory"
            if publisher.has_abridged:
                largest = publisher.abilities.largest_packet
                yield f"The broker takes only {largest} bytes at once, so messages are cut short.", "advisory"
        if not all(session.abilities.qos for session in self.inputs.sessions):
            yield "The broker gives readings at QoS 0, so any sent while the gateway is away are lost.", "advisory"

    def status(self) -> DeliveryStatus | None:
        """Safe on any thread."""
        if not (publisher := self._publisher):
            return None
        set_aside, limit = publisher.refusals.reasons, publisher.rate.limit
        is_refused = not all(map(topics.calls_nobody, set_aside)) or publisher.readback.lost
        is_failing = is_refused or publisher.unsteadiness or "calls" in self._core.problems.standing
        return DeliveryStatus(
            flowing=publisher.ready and not is_failing,
            events_waiting=sum(self._core.store.outbox.unsent_events.copy().values()),
            set_aside=set_aside,
            pace=int(limit) if limit < math.inf else None,
        )

    def troubles(self) -> list[str]:
        return [self._publisher.state] if self._publisher and not self._publisher.ready else []

    def brokers(self) -> dict[str, bool]:
        return {"mqtt": self._publisher.ready} if self._publisher else {}
