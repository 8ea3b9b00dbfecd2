"""Proves that a message can go through the broker and come back."""

import time

from edgephm.broker import topics
from edgephm.broker.client import Broker
from edgephm.broker.visit import Visit
from edgephm.config.mqtt import BrokerSettings
from edgephm.errors import InputError


def round_trip(settings: BrokerSettings, gateway: str, timeout: float = 5) -> float:
    """Return the seconds that a message took. On MQTT 3.1.1 this is the only way to see that publishing is denied."""
    broker, topic = Broker(settings), topics.probe(gateway)
    with Visit(broker, timeout) as visit:
        visit.subscribe(topic)
        started = time.monotonic()
        visit.publish(topic, b"{}")
        if not visit.wait_until(lambda: topic in visit.heard and not visit.heard[topic].retain, timeout):
            cause = f"a test message never came back; its ACL must let this user write and read {topic}"
            raise InputError(f"broker {broker}: {cause}")
        return time.monotonic() - started
