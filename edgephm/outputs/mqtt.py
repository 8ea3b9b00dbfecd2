"""Publishes the present state, then events, then readings, as fast as the broker takes them."""

import logging
from collections import deque
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import msgspec
from paho.mqtt.client import Client, MQTTMessage

from edgephm import __version__
from edgephm.broker import topics
from edgephm.broker.session import Dialler, Session
from edgephm.outputs.refusals import Refusals
from edgephm.records.event import GATEWAY, KINDS, Alarm
from edgephm.records.status import GatewayStatus, Presence
from edgephm.store.outbox import Message, Outbox

_MAX_REPLIES = 100

log = logging.getLogger(__name__)

_Choice = tuple[Message, Callable[[Message], None] | None]  # and what to do once the broker has taken it


class Hooks(NamedTuple):
    """What the publisher asks of the daemon."""

    status: Callable[[], GatewayStatus]
    connected: Callable[[], None]
    command: Callable[[MQTTMessage], None] | None  # None unless commands are enabled


class Publisher(Session):
    def __init__(
        self, dialler: Dialler, client_id: str, gateway: str, outbox: Outbox, retired: Collection[str], hooks: Hooks
    ) -> None:
        """`retired` has the `GATEWAY/TRANSFORMER` names that are no longer configured."""
        super().__init__(dialler, client_id, [topics.command(gateway, "+")] if hooks.command else [])
        self.refusals = Refusals()
        self._gateway = gateway
        self._outbox = outbox
        self._retired = retired
        self._hooks = hooks
        self._present: dict[str, bytes] = {}  # retained topics to bring up to date
        self._replies: deque[Message] = deque(maxlen=_MAX_REPLIES)
        self._readings: deque[Message] = deque()
        self._last_reading = 0  # the sequence number of the last one published
        self._rewind = False  # go back for readings that were passed over
        self._in_flight: dict[int, _Choice] = {}
        self._busy: set[str] = set()  # topics whose next message must wait for the answer to the last

    def prepare(self, client: Client) -> None:
        self.refusals.forget(topics.command(self._gateway, "+"))  # it is about to be asked for again
        client.will_set(topics.status(self._gateway), self._offline("connection lost"), qos=1, retain=True)

    def on_ready(self, resumed: bool) -> None:
        status = self._hooks.status()
        self.show(status.every_alarm)
        for name in (GATEWAY, *(transformer.name for transformer in status.transformers)):
            for kind in KINDS:
                normal = Alarm(gateway=self._gateway, transformer=name, alarm=kind, active=False, state="normal")
                self._present.setdefault(topics.alarm(self._gateway, name, kind), msgspec.json.encode(normal))
        if not resumed and not self._outbox.waiting_readings:  # the broker has lost its retained messages too
            for transformer in status.transformers:
                if transformer.latest:
                    topic = topics.reading(self._gateway, transformer.name)
                    self._present[topic] = msgspec.json.encode(transformer.latest)
        self._present |= dict.fromkeys(self._retired_topics(), b"")
        self._hooks.connected()

    def _retired_topics(self) -> Iterable[str]:
        for retired in self._retired:
            gateway, name = retired.split("/")
            yield topics.reading(gateway, name)
            yield from (topics.alarm(gateway, name, kind) for kind in KINDS)
            if gateway != self._gateway:
                yield topics.status(gateway)

    def on_lost(self) -> None:
        for held in (self._present, self._readings, self._in_flight, self._busy):
            held.clear()
        self._last_reading = 0

    def on_message(self, message: MQTTMessage) -> None:
        if self._hooks.command:
            self._hooks.command(message)
        if self.client:
            self.client.ack(message.mid, message.qos)

    def on_refused_subscription(self, topics: list[str]) -> None:
        """Alarms must go out even if commands cannot come in."""
        for topic in topics:
            self.refusals.refused(topic, "subscription not allowed")
        self.become_ready()

    def show(self, alarms: Iterable[Alarm]) -> None:
        if self.ready:
            for alarm in alarms:
                self._present[topics.alarm(self._gateway, alarm.transformer, alarm.alarm)] = msgspec.json.encode(alarm)

    def announce(self, presence: Presence) -> None:
        self._present[topics.status(self._gateway)] = msgspec.json.encode(presence)

    def reply(self, topic: str, payload: bytes) -> None:
        if topic not in self.refusals.blocked:
            self._replies.append(Message(0, topic, payload, retain=False))

    def pump(self, patience: float = 0) -> None:
        """Fill the broker's window. With `patience`, go on for up to that long while readings are backed up."""
        self.on_read()
        self.send()
        self.await_answers(lambda: len(self._in_flight) >= self.window, patience)

    def say_goodbye(self, patience: float) -> None:
        if self.ready:
            self._present[topics.status(self._gateway)] = self._offline("stopped")
            self.finish(patience)

    def finish(self, patience: float) -> None:
        """Send what the broker will take in that time."""
        self.pump()
        self.await_answers(lambda: bool(self._in_flight), patience)

    def retry_refused(self) -> None:
        if self.ready and self.refusals.unblock_one(self._loop.time()):
            self._rewind = True

    def on_read(self) -> None:
        if not (self.ready and self.client):
            return
        while len(self._in_flight) < self.window and (chosen := self._next()):
            message = chosen[0]
            sent = self.client.publish(message.topic, message.payload, qos=1, retain=bool(message.retain))
            self._in_flight[sent.mid] = chosen

    def _next(self) -> _Choice | None:
        if self._present and (topic := self._first_free(self._present)):
            self._busy.add(topic)
            return Message(0, topic, self._present.pop(topic), retain=True), None
        if self._outbox.unsent_events.keys() - self.refusals.blocked:
            if not (topic := self._first_free(self._outbox.unsent_events)):
                return None
            self._busy.add(topic)
            return self._outbox.next_event(topic), self._outbox.event_sent
        if self._replies:
            return self._replies.popleft(), None
        return self._next_reading()

    def _next_reading(self) -> _Choice | None:
        if self._rewind:
            if self._in_flight:  # going back now would send these again
                return None
            self._readings.clear()
            self._last_reading, self._rewind = 0, False
        if not self._readings and self._outbox.waiting_readings:
            self._readings += self._outbox.next_readings(self._last_reading, self.window, self.refusals.blocked)
        if not self._readings:
            return None
        message = self._readings.popleft()
        self._last_reading = message.sequence
        if self._retired and "/".join(message.topic.split("/")[1:3]) in self._retired:
            message = message._replace(retain=False)
        return message, self._outbox.reading_sent

    def _first_free(self, waiting: Iterable[str]) -> str | None:
        return next(
            (topic for topic in waiting if topic not in self._busy and topic not in self.refusals.blocked), None
        )

    def on_answer(self, message_id: int, refusal: str | None) -> None:
        message, when_taken = self._in_flight.pop(message_id)
        self._busy.discard(message.topic)
        if refusal is None:
            self.refusals.forget(message.topic)
            if when_taken:
                when_taken(message)
            return
        log.warning("broker %s refuses %s: %s", self.broker, message.topic, refusal)
        if not (when_taken or (message.retain and message.payload)):  # a reply or a clearing: not worth insisting on
            self.refusals.give_up(message.topic)
            return
        self.refusals.refused(message.topic, refusal, self._loop.time())
        self._readings.clear()
        if not when_taken:
            self._present.setdefault(message.topic, message.payload)

    def _offline(self, reason: str) -> bytes:
        return msgspec.json.encode(Presence(gateway=self._gateway, online=False, version=__version__, reason=reason))
