"""A short connection of its own to a broker, for commissioning. Each step that fails raises InputError."""

import contextlib
import secrets
import time
from collections.abc import Callable
from typing import Self

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edgephm.broker.abilities import Abilities, WillNegotiation, WillTerms
from edgephm.broker.client import Broker, send_barrier
from edgephm.errors import InputError

_ANSWER_WAIT = 15.0
FORWARDING_WAIT = 3.0  # a broker may answer a client before it has passed the message on


class ProbeConnection:
    """After a refusal, which many brokers follow by hanging up, the next step connects again."""

    def __init__(self, broker: Broker, will_topic: str | None = None) -> None:
        """With `will_topic`, it finds the best terms on which the broker takes a last will, as the daemon does."""
        self.heard: dict[str, MQTTMessage] = {}  # the last message on each topic
        self.abilities = Abilities()
        self._broker = broker
        self._will_topic = will_topic
        self._client_id = f"edgephm-probe-{secrets.token_hex(4)}"
        self._client: Client | None = None
        self._filters: list[str] = []
        self._answers: list[ReasonCode] = []
        self._connack: Properties | None = None
        self._resumed = self._has_hung_up = False

    def __enter__(self) -> Self:
        self._connect()
        return self

    def __exit__(self, *_: object) -> None:
        self._disconnect()

    def subscribe(self, topic: str) -> int:
        """Return the QoS that is granted."""
        self._connected().subscribe(topic, qos=1)
        granted = self._answer(f"a subscription to {topic}")
        if topic not in self._filters:
            self._filters.append(topic)
        return int(granted.value)

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        client = self._connected()
        client.publish(topic, payload, self.abilities.qos, retain)
        if not self.abilities.qos:
            send_barrier(client)
        self._answer(f"a message on {topic}")

    def catch_up(self, last_request: str) -> None:
        """Wait until the broker has dealt with all that was sent. It may acknowledge a message, and then hang up."""
        if self._client:
            send_barrier(self._client)
            self._answer(last_request)

    def hears(self, heard: Callable[[], bool]) -> bool:
        """Whether messages that the broker should be sending do come, however slow the link."""
        if not self.wait_until(heard, FORWARDING_WAIT):
            with contextlib.suppress(InputError):
                self.catch_up("a request")
        return heard()

    def keeps_sessions(self, topic: str) -> bool:
        """Whether the broker remembers a subscription while its client is away. It is left with no session."""
        try:
            self._connect(persistent=True)
            self.subscribe(topic)
            self._connect(persistent=True)
            abilities, resumed = self.abilities, self._resumed
        finally:
            self._connect()
        self.abilities = abilities
        return resumed

    def wait_until(self, done: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not done() and self._client and not self._has_hung_up and (left := deadline - time.monotonic()) > 0:
            # Each call may send a keep-alive.
            self._has_hung_up = self._client.loop(min(left, 1)) != MQTTErrorCode.MQTT_ERR_SUCCESS
        return done()

    def _connected(self) -> Client:
        if self._client and not self._has_hung_up:
            return self._client
        client = self._connect()
        for topic in self._filters:
            self.subscribe(topic)
        return client

    def _connect(self, persistent: bool = False) -> Client:
        negotiation = WillNegotiation(self._broker.speaks_mqtt5, bool(self._will_topic))
        while True:
            client = self._open(negotiation.offer, persistent)
            if self.wait_until(lambda: bool(self._answers), _ANSWER_WAIT):
                answer = self._answers.pop()
                if not answer.is_failure:
                    self.abilities = negotiation.abilities(self._connack)
                    return client
                cause = f"it refuses the connection: {self._broker.explain(answer)}"
                negotiation.refused(answer)
            elif self._has_hung_up:
                cause = self._broker.explain_silence()
                negotiation.refused(None)
            else:
                cause = "no MQTT answer; check port and tls"
            if not negotiation.goes_on():
                raise self._failure(cause)

    def _open(self, terms: WillTerms, persistent: bool) -> Client:
        self._disconnect()
        client = self._broker.new_client(self._client_id, persistent=persistent)
        if self._will_topic:
            client.will_set(self._will_topic, b"", *terms)
        client.on_connect = self._on_connect
        client.on_subscribe = lambda _client, _data, _id, reasons, _properties: self._answers.append(reasons[0])
        client.on_unsubscribe = lambda *_: self._answers.append(ReasonCode(PacketTypes.PUBACK))
        client.on_publish = self._published
        client.on_message = lambda _client, _data, message: self.heard.update({message.topic: message})
        try:
            client.reconnect()
        except OSError as error:
            raise InputError(f"cannot reach broker {self._broker}: {self._broker.explain(error)}") from None
        self._client, self._has_hung_up = client, False
        return client

    def _disconnect(self) -> None:
        if self._client:
            self._client.disconnect()
        self._client = None
        self._answers.clear()

    def _on_connect(
        self, _c: Client, _d: object, flags: ConnectFlags, reason: ReasonCode, said: Properties | None
    ) -> None:
        self._connack, self._resumed = said, flags.session_present
        self._answers.append(reason)

    def _published(self, _client: Client, _data: object, _id: int, reason: ReasonCode, _properties: object) -> None:
        if self.abilities.qos:
            self._answers.append(reason)

    def _answer(self, request: str) -> ReasonCode:
        if not self.wait_until(lambda: bool(self._answers), _ANSWER_WAIT):
            raise self._failure(f"it {'hangs up on' if self._has_hung_up else 'does not answer'} {request}")
        if (answer := self._answers.pop()).is_failure:
            raise self._failure(f"it refuses {request} ({answer})")
        return answer

    def _failure(self, cause: str) -> InputError:
        self._disconnect()
        return InputError(f"broker {self._broker}: {cause}")
