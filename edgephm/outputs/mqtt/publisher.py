"""Puts the gateway's state on its topics: whether it is running, alarms, summaries, and answers to commands."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

import msgspec
from paho.mqtt.client import MQTTMessage

from edgephm import __version__
from edgephm.broker import topics
from edgephm.broker.session import Connector
from edgephm.outputs.mqtt.journal import JournalServer
from edgephm.outputs.mqtt.refusals import Readback
from edgephm.outputs.mqtt.send_queue import MessageKind, SendQueue
from edgephm.outputs.mqtt.sender import Sender
from edgephm.records.event import GATEWAY, KINDS, Alarm
from edgephm.records.journal import LARGEST_PAGE, SMALLEST_PAGE
from edgephm.records.status import GatewayStatus, Presence
from edgephm.records.summary import Summary
from edgephm.store.outbox import Message, Outbox


class PublisherHooks(NamedTuple):
    """What the publisher asks of the daemon."""

    status: Callable[[], GatewayStatus]
    connected: Callable[[], None]
    command: Callable[[MQTTMessage], None] | None  # None unless commands are enabled
    journal: JournalServer | None = None  # None if the journal is not for a hub


class Publisher(Sender):
    def __init__(
        self,
        connector: Connector,
        client_id: str,
        gateway: str,
        outbox: Outbox,
        retired: Collection[str],
        hooks: PublisherHooks,
    ) -> None:
        """`retired` has the `GATEWAY/TRANSFORMER` names that are no longer configured."""
        self._gateway, self._status_topic = gateway, topics.status(gateway)
        will = self._status_topic, self._offline("connection lost")
        super().__init__(connector, client_id, SendQueue(outbox), will)
        self.readback = Readback(gateway)
        self._outbox = outbox
        self._hooks = hooks
        self._to_clear = self.queue.unretained = frozenset(_topics_of(retired, gateway))
        self._has_announced = False  # to a broker that still knows the gateway
        self._journal = hooks.journal
        self.takes_asks = bool(hooks.journal)  # until the broker refuses the subscription
        self._awaits_asks = False  # on this connection
        self._largest_page: float = LARGEST_PAGE

    def on_ready(self, resumed: bool) -> None:
        if self._hooks.command:
            self.queue.subscribe(topics.command(self._gateway, "+"))
        if not self.broker.speaks_mqtt5:
            self.readback.reconnected(resumed, self._loop.time())
            for topic in self.readback.filters:
                self.queue.subscribe(topic)
        self._has_announced &= resumed
        if not (resumed and self.loss_is_explained):
            self._refresh(self._hooks.status())
        self.loss_is_explained = False
        self._hooks.connected()

    def _refresh(self, status: GatewayStatus) -> None:
        """A broker that has restarted may have old retained messages, or none."""
        names = (GATEWAY, *(transformer.name for transformer in status.transformers))
        standing = {(alarm.transformer, alarm.alarm): alarm for alarm in status.every_alarm}
        self.show(standing.values())
        self.summarise(transformer.summary for transformer in status.transformers)
        for name, kind in ((name, kind) for name in names for kind in KINDS if (name, kind) not in standing):
            normal = Alarm(gateway=self._gateway, transformer=name, alarm=kind, active=False, state="normal")
            self.queue.state(self._topic_of(normal), msgspec.json.encode(normal), is_news=False)
        for transformer in status.transformers:
            topic = topics.reading(self._gateway, transformer.name)
            if transformer.latest and not self._outbox.has_reading_to_retain(topic):
                self.queue.state(topic, msgspec.json.encode(transformer.latest), is_news=False)
        for topic in self._to_clear:
            self.queue.state(topic, b"", is_news=False)

    def on_sent(self, kind: MessageKind, topic: str) -> None:
        if kind == "event":
            self.readback.sent_event(topic)
        elif kind == "subscription":
            self.readback.subscribed(topic)

    def on_taken(self, topic: str) -> None:
        self.readback.acknowledged(topic, self._loop.time())

    def give_up(self, message: Message) -> bool:
        """An ACL need not let the gateway read its own topics, nor hear a hub, nor clear those of a former name."""
        if message.topic == topics.ask(self._gateway):
            self.queue.withdraw([message.topic])
            self.takes_asks = False
            return True
        if message.topic == topics.journal(self._gateway):  # on MQTT 3.1.1 a broker does not state its limit
            self._largest_page = max(min(self._largest_page, len(message.payload) // 2), SMALLEST_PAGE)
        if message.topic in self.readback.filters:
            self.queue.withdraw(self.readback.filters)
            self.readback.filters = set()
            self.readback.stop_listening()
            return True
        if message.payload or message.topic not in self._to_clear:
            return False
        gateway = message.topic.split("/")[1]
        forbidden = {topic for topic in self._to_clear if topic.split("/")[1] == gateway}
        self._to_clear -= forbidden
        self.queue.withdraw(forbidden)
        return True

    def on_lost(self) -> None:
        super().on_lost()
        self._awaits_asks = False
        self.queue.withdraw([self._status_topic])  # online is said again once it is true again

    def on_message(self, message: MQTTMessage) -> None:
        self.readback.heard(message.topic)
        if self._journal and message.topic == topics.ask(self._gateway):
            if topics.journal(self._gateway) in self.refusals.doubted:  # a smaller page may do
                self.queue.pages.clear()
            self._journal.asked(bytes(message.payload))
        elif self._hooks.command:
            self._hooks.command(message)
        if self.client:
            self.client.ack(message.mid, message.qos)

    def on_read(self) -> None:
        super().on_read()
        if self._journal and self._journal.is_asked and self.ready and not self.queue.pages:
            self.send()  # making a page takes a while
            self._offer_page(self._journal)
            super().on_read()
        # This waits until all else has gone, as a broker may hang up on it.
        if self.takes_asks and self.ready and not (self._awaits_asks or self._in_flight):
            self.queue.subscribe(topics.ask(self._gateway))
            self._awaits_asks = True
            super().on_read()

    def _offer_page(self, journal: JournalServer) -> None:
        if self._outbox.unsent_events.keys() - self.refusals.held:  # even making one would delay them
            return
        topic = topics.journal(self._gateway)
        room = min(self.abilities.room_for_payload(topic), self._largest_page)
        payloads = journal.answer(self._loop.time(), room)
        self.queue.pages += (Message(0, topic, payload, retain=False) for payload in payloads)

    def show(self, alarms: Iterable[Alarm]) -> None:
        for alarm in alarms:
            self.queue.state(self._topic_of(alarm), msgspec.json.encode(alarm), is_news=True)

    def summarise(self, summaries: Iterable[Summary]) -> None:
        """They go behind the events, which call people, and ahead of the readings."""
        for summary in summaries:
            topic = topics.summary(self._gateway, summary.transformer)
            self.queue.state(topic, msgspec.json.encode(summary), is_news=False)

    def announce(self, presence: Presence) -> None:
        """The first time, it follows the alarms' states, which it vouches for."""
        self.queue.state(self._status_topic, msgspec.json.encode(presence), is_news=self._has_announced)
        self._has_announced = True

    def beat(self, presence: Presence, calling: Iterable[Alarm]) -> None:
        """Show that the gateway is alive. Unanswered alarms are repeated only where a newcomer has no other way."""
        self.queue.repeat(self._status_topic, msgspec.json.encode(presence), retain=True)
        if not self.abilities.retain:
            for alarm in calling:
                self.queue.repeat(self._topic_of(alarm), msgspec.json.encode(alarm), retain=False)

    def go_offline(self, patience: float) -> None:
        if self.ready:
            self.queue.withdraw([self._status_topic])
            self.queue.state(self._status_topic, self._offline("stopped"), is_news=True)
            self.finish(patience)

    def _topic_of(self, alarm: Alarm) -> str:
        return topics.alarm(self._gateway, alarm.transformer, alarm.alarm)

    def _offline(self, reason: str) -> bytes:
        return msgspec.json.encode(Presence(gateway=self._gateway, online=False, version=__version__, reason=reason))


def _topics_of(retired: Iterable[str], present_gateway: str) -> Iterator[str]:
    for gateway, name in (each.split("/") for each in retired):
        yield from (topics.reading(gateway, name), topics.summary(gateway, name))
        yield from (topics.alarm(gateway, name, kind) for kind in KINDS)
        if gateway != present_gateway:
            yield topics.status(gateway)
