"""A short connection of its own to a broker, for commissioning. Each step that fails raises InputError."""

import secrets
import time
from collections.abc import Callable
from typing import Self

from paho.mqtt.client import MQTTMessage
from paho.mqtt.enums import MQTTErrorCode

from edgephm.broker.client import Broker
from edgephm.errors import InputError


class Visit:
    def __init__(self, broker: Broker, timeout: float = 5) -> None:
        self.heard: dict[str, MQTTMessage] = {}  # the last message on each topic
        self._broker = broker
        self._timeout = timeout
        self._answers: list[object] = []
        self._client = client = broker.new_client(f"edgephm-probe-{secrets.token_hex(4)}")
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._answers.append(reason)
        client.on_subscribe = lambda _client, _data, _id, reasons, _properties: self._answers.append(reasons[0])
        client.on_publish = lambda _client, _data, _id, reason, _properties: self._answers.append(reason)
        client.on_message = lambda _client, _data, message: self.heard.update({message.topic: message})

    def __enter__(self) -> Self:
        try:
            self._client.reconnect()
        except OSError as error:
            raise InputError(f"cannot reach broker {self._broker}: {self._broker.explain(error)}") from None
        if refusal := self._refusal("no MQTT answer; check port, tls, protocol and the client certificate"):
            raise InputError(f"broker {self._broker} refused to connect: {self._broker.explain(refusal)}")
        return self

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()

    def subscribe(self, topic: str) -> None:
        self._client.subscribe(topic, qos=1)
        if refusal := self._refusal(f"no answer to a subscription to {topic}"):
            raise InputError(f"broker {self._broker} refused to subscribe: {refusal}; check its ACL for {topic}")

    def publish(self, topic: str, payload: bytes) -> None:
        self._client.publish(topic, payload, qos=1)
        if refusal := self._refusal(f"no answer to a message on {topic}"):
            raise InputError(f"broker {self._broker} refused to publish: {refusal}; check its ACL for {topic}")

    def wait_until(self, done: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not done() and (left := deadline - time.monotonic()) > 0:
            if self._client.loop(min(left, 1)) != MQTTErrorCode.MQTT_ERR_SUCCESS:  # each turn may send a keep-alive
                break
        return done()

    def _refusal(self, if_silent: str) -> object:
        if not self.wait_until(lambda: bool(self._answers), self._timeout):
            raise InputError(f"broker {self._broker}: {if_silent}")
        answer = self._answers.pop()
        return answer if getattr(answer, "is_failure", False) else None
