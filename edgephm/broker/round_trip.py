"""Proves that a message can go through the broker and come back."""

import secrets
import time
from collections.abc import Callable

from paho.mqtt.client import Client
from paho.mqtt.enums import MQTTErrorCode

from edgephm.broker import topics
from edgephm.broker.client import Broker
from edgephm.config.mqtt import BrokerSettings
from edgephm.errors import InputError


def round_trip(settings: BrokerSettings, gateway: str, timeout: float = 5) -> float:
    """Return the seconds that a message took. On MQTT 3.1.1 this is the only way to see that publishing is denied."""
    broker = Broker(settings)
    topic, token = topics.probe(gateway), secrets.token_hex(4)
    client = broker.new_client(f"edgephm-probe-{token}")
    outcomes: dict[str, object] = {}
    client.on_connect = lambda _client, _data, _flags, reason, _properties: outcomes.update(connect=reason)
    client.on_subscribe = lambda _client, _data, _id, reasons, _properties: outcomes.update(subscribe=reasons[0])
    client.on_publish = lambda _client, _data, _id, reason, _properties: outcomes.update(publish=reason)
    client.on_message = lambda _client, _data, message: outcomes.update({message.payload.hex(): None})

    def expect(step: str, failure: str) -> None:
        if not _run_until(client, lambda: step in outcomes, timeout):
            raise InputError(f"broker {broker}: {failure}")
        if getattr(reason := outcomes[step], "is_failure", False):
            cause = broker.explain(reason) if step == "connect" else f"{reason}; check its ACL for {topic}"
            raise InputError(f"broker {broker} refused to {step}: {cause}")

    try:
        client.reconnect()
        expect("connect", "no MQTT answer; check port, tls, protocol and the client certificate")
        client.subscribe(topic, qos=1)
        expect("subscribe", f"no answer to a subscription to {topic}")
        started = time.monotonic()
        client.publish(topic, bytes.fromhex(token), qos=1)
        expect("publish", f"no answer to a message on {topic}")
        expect(token, f"a test message never came back; its ACL must let this user write and read {topic}")
        return time.monotonic() - started
    except OSError as error:
        raise InputError(f"cannot reach broker {broker}: {broker.explain(error)}") from None
    finally:
        client.disconnect()


def _run_until(client: Client, done: Callable[[], bool], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while not done() and (left := deadline - time.monotonic()) > 0:
        if client.loop(left) != MQTTErrorCode.MQTT_ERR_SUCCESS:
            break
    return done()
