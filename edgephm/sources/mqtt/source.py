"""Subscribes to monitors' topics, and acknowledges a message only once what it said has been committed.

Each input has a session of its own. A broker queues by session, so a flood on one topic can neither delay nor displace
another's readings.
"""

import asyncio
import time
from collections.abc import Collection, Iterable, Mapping

from paho.mqtt.client import MQTTMessage

from edgephm.broker.client import Broker, input_id
from edgephm.broker.session import Connector, Session
from edgephm.config.inputs import SubscriptionSettings, split_input, table_of
from edgephm.config.settings import Settings
from edgephm.errors import InputError
from edgephm.reading import FURTHER, Instrument
from edgephm.sources.contract import Host, LinkChange, Source, rating_of
from edgephm.sources.mqtt.handler import InputMessage, MessageHandler
from edgephm.sources.units import Rating, declared_unit

_DEATH_LASTS = 5.0  # a node that takes over its own session dies and is born within moments


class MqttSource(Source[SubscriptionSettings]):
    def __init__(self, inputs: Mapping[str, SubscriptionSettings], settings: Settings) -> None:
        super().__init__(inputs, settings)
        broker = settings.mqtt_input or settings.mqtt
        assert broker, "the settings require one"
        self._broker, self._settings = Broker(broker), settings
        for name, table in inputs.items():
            _check_units(name, table, rating_of(settings, name))
        self._connector: Connector | None = None
        self._subscriptions: dict[str, Subscription] = {}
        self.by_topic: dict[str, list[Subscription]] = {}
        self.owing: set[Subscription] = set()

    @staticmethod
    def instrument(table: SubscriptionSettings) -> Instrument:
        """Unless the settings list what to read, a payload may bring any key: a `load` in MW, or a winding in °F."""
        is_listed = table.topics or table.quantities or table.fields.keys() - {"time"}
        return Instrument(
            table.cycle, assumed_units=frozenset() if is_listed else frozenset(FURTHER - table.units.keys())
        )

    def quantities(self, name: str) -> Collection[str]:
        return self.inputs[name].topics or self.inputs[name].fields.keys() - {"time"}

    def start(self, host: Host) -> None:
        self._connector = Connector(self._broker)
        subscriptions, self.by_topic, self.owing = {}, {}, set()
        for name, table in self.inputs.items():
            transformer, label = split_input(name)
            client_id = input_id(self._broker.settings, self._settings.gateway, host.numbers[transformer], label)
            handler = MessageHandler(
                name, table, self._settings.zone, host.saved[name], host.tell, rating_of(self._settings, name)
            )
            subscription = subscriptions[name] = Subscription(self, host, self._connector, client_id, name, handler)
            for topic in table.all_topics:
                self.by_topic.setdefault(topic, []).append(subscription)
            host.sessions.sessions.append(subscription)
            subscription.start()
        self._subscriptions = subscriptions

    def stop(self) -> None:
        for subscription in self._subscriptions.values():
            subscription.close()
        if self._connector:
            self._connector.close()

    def committed(self, whole: bool) -> None:
        while self.owing:
            if whole:
                self.owing.pop().acknowledge()
            else:
                self.owing.pop().drop("reconnecting to fetch what could not be stored")

    def tick(self) -> None:
        for subscription in self._subscriptions.values():
            subscription.tick()

    def hurry(self) -> None:
        for subscription in self._subscriptions.values():
            subscription.hurry()

    def connections(self) -> dict[str, bool]:
        return {"mqtt_input": all(subscription.ready for subscription in self._subscriptions.values())}

    def troubles(self) -> Iterable[str]:
        return [subscription.state for subscription in self._subscriptions.values() if not subscription.ready]

    def counters(self, name: str) -> Mapping[str, int]:
        return dict(subscription.handler.counters) if (subscription := self._subscriptions.get(name)) else {}


def _check_units(name: str, table: SubscriptionSettings, rating: Rating) -> None:
    for quantity, unit in table.units.items():
        try:
            declared_unit(unit, quantity, rating)
        except InputError as error:
            raise InputError(f"{table_of(name, 'mqtt')}.units.{quantity}: {error}") from None


class Subscription(Session):
    def __init__(
        self, source: MqttSource, host: Host, connector: Connector, client_id: str, name: str, handler: MessageHandler
    ) -> None:
        super().__init__(connector, client_id, source.inputs[name].all_topics)
        self.handler = handler
        self._source, self._host, self._name = source, host, name
        self._unacknowledged: list[MQTTMessage] = []  # in order of arrival, as MQTT wants them acknowledged
        self._gathering: asyncio.TimerHandle | None = None
        self._dead_since = self._loop.time() if handler.death else None
        self._is_up: bool | None = None  # as last told

    def on_ready(self, resumed: bool) -> None:
        self._host.sessions.subscribed(self, resumed)
        self._time_gathering(restart=True)

    def on_read(self) -> None:
        self._host.settle()

    def on_message(self, message: MQTTMessage) -> None:
        owners = self._source.by_topic.get(message.topic, [])
        if self not in owners and self.client:
            self.client.unsubscribe(message.topic)  # the broker remembers it from an earlier configuration
        for owner in [self] if self in owners else owners:
            owner.take(InputMessage(message.topic, message.payload, message.retain, message.dup))
        self._unacknowledged.append(message)
        self._source.owing.add(self)

    def on_lost(self) -> None:
        self._unacknowledged.clear()
        self.handler.reconnected()
        if self._gathering:  # the rest may be waiting at the broker
            self._gathering.cancel()
            self._gathering = None

    def take(self, message: InputMessage) -> None:
        before = self.handler.gathering
        if self.handler.take(message, time.time()) > 1:
            self.stop_reading()  # or a backlog of batches would be more than one commit can hold
        if (after := self.handler.gathering) is not before:
            self._time_gathering(restart=not (before and after and len(after.found) > len(before.found)))
        self._dead_since = (self._dead_since or self._loop.time()) if self.handler.death else None

    def acknowledge(self) -> None:
        if self.client:
            for message in self._unacknowledged:
                self.client.ack(message.mid, message.qos)
        self._unacknowledged.clear()
        self.send()

    def tick(self) -> None:
        self.keep_alive()
        if self.has_long_been_down:
            self.handler.finish_gathering(time.time())
            self._tell_link(False, self.state)
        elif self.ready and self._dead_since is None:
            self._tell_link(True, "")
        elif self._dead_since is not None and self._loop.time() - self._dead_since >= _DEATH_LASTS:
            self._tell_link(False, self.handler.death or "")

    def _tell_link(self, up: bool, cause: str) -> None:
        if up != self._is_up:
            self._is_up = up
            self._host.tell(LinkChange(self._name, up, cause))

    def _time_gathering(self, restart: bool) -> None:
        if self._gathering and restart:
            self._gathering.cancel()
            self._gathering = None
        if self.handler.gathering and not self._gathering:
            self._gathering = self._loop.call_later(self._source.inputs[self._name].gather, self._give_up_gathering)

    def _give_up_gathering(self) -> None:
        self._gathering = None
        self.handler.finish_gathering(time.time())
        self._host.settle()
