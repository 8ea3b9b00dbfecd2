"""A simulated monitor that publishes its readings over MQTT."""

import secrets
import threading
from collections.abc import Mapping
from typing import Self

import msgspec
from paho.mqtt.client import Client, ConnectFlags
from paho.mqtt.reasoncodes import ReasonCode

from edgephm.broker.client import Broker
from edgephm.config.mqtt import BrokerSettings
from edgephm.errors import InputError
from edgephm.sources.cells import spell_value
from edgephm.times import iso

_PATIENCE = 30.0


class Publisher:
    """Connected while its `with` block lasts. A monitor in the field would try for ever; this says what went wrong."""

    def __init__(self, settings: BrokerSettings, topic: str) -> None:
        self._broker = Broker(settings)
        self._topic = topic
        self._answered = threading.Event()
        self._refusal: str | None = None
        self._client = self._broker.new_client(f"edgephm-sim-{secrets.token_hex(4)}")
        self._client.on_connect = self._connected

    def __enter__(self) -> Self:
        try:
            self._client.reconnect()
        except OSError as error:
            raise InputError(f"cannot reach broker {self._broker}: {self._broker.explain(error)}") from None
        self._client.loop_start()
        if not self._answered.wait(_PATIENCE) or self._refusal:
            self.__exit__()
            raise InputError(f"broker {self._broker}: {self._refusal or 'no MQTT answer; check the port'}")
        return self

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def report(self, time: float, values: Mapping[str, float]) -> None:
        """Return once the broker has the reading, so that no speed can overrun it."""
        if not values:
            return
        measured = {quantity: spell_value(quantity, value) for quantity, value in values.items()}
        message = self._client.publish(self._topic, msgspec.json.encode({"time": iso(time)} | measured), qos=1)
        if not message.rc:
            message.wait_for_publish(_PATIENCE)
        if message.rc or not message.is_published():
            raise InputError(f"broker {self._broker} has stopped taking readings")

    def _connected(self, _client: Client, _data: object, _flags: ConnectFlags, reason: ReasonCode, _: object) -> None:
        self._refusal = self._broker.explain(reason) if reason.is_failure else None
        self._answered.set()
