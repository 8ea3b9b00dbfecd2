"""A second real broker, which refuses a topic or a subscription by hanging up."""

import asyncio
import contextlib
import math

from edgephm.broker.client import Broker
from edgephm.config.network import BrokerSettings
from edgephm.fleet.watcher import Watcher
from edgephm.records.event import KINDS
from tests.support.broker_probe import failures, probed
from tests.support.gassing import arcing, healthy
from tests.support.rabbitmq import PASSWORD, RabbitMQ

ALL_BUT_T1 = r"^(?!edgephm\.north\.T1\.)"


async def found_by_a_late_watch(broker, key):
    found = asyncio.Event()
    watcher = Watcher(
        Broker(BrokerSettings(port=broker.port, protocol="3.1.1")),
        "north",
        show=print,
        draw=lambda fleet: key in fleet.alarms and found.set(),
        offline_after=5,
    )
    watching = asyncio.create_task(watcher.run())
    await asyncio.wait_for(found.wait(), 90)
    watching.cancel()
    return watcher.fleet.alarms[key]


def test_one_transformer_and_commands_are_denied_and_the_rest_flows(tmp_path, start_publishing, monkeypatch):
    """One test, as RabbitMQ is slow to start. Debian 12's has only MQTT 3.1.1."""
    for wait in ("ANSWER_WAIT", "SILENCE_WAIT"):  # it answers out of turn, so the test's clock may run ahead of it
        monkeypatch.setattr(f"edgephm.outputs.mqtt.sender.{wait}", math.inf)
    with contextlib.closing(RabbitMQ(tmp_path, {"north": (ALL_BUT_T1, "^(?!.*command)")})) as broker:
        broker.start()
        [(verdict, words)] = [each for each in probed(port=broker.port, protocol="3.1.1") if each[0] != "good"]
        assert verdict == "hint"
        assert "no retained message to a wildcard" in words

        north = {"protocol": "3.1.1", "username": "north", "password": PASSWORD}
        seen, gateway = broker.client("edgephm/#"), start_publishing(broker, commands=True, **north)
        for name in ("T1", "T2"):
            gateway.hourly(healthy(30) + arcing(30), name)
        gateway.until(lambda: seen.records("T2/event", alarm="gassing", severity="critical"))
        gateway.until(lambda: len(seen.records("T2/reading")) >= 34 and seen.records("status", online=True))
        gateway.until_system_says("The broker refuses edgephm/north/T1/event (it hangs up)")
        gateway.until(lambda: seen.records("gateway/event", alarm="system", severity="warning"))
        gateway.until(lambda: len(gateway.delivery.status().set_aside) == len(KINDS) + 3)
        status = gateway.until(lambda: not gateway.delivery.status().pace and gateway.delivery.status())
        assert {topic.split("/")[2] for topic in status.set_aside} == {"T1", "+"}

        assert asyncio.run(found_by_a_late_watch(broker, ("north", "T2", "gassing"))).severity == "critical"

        found = " ".join(failures(port=broker.port, **north))
        assert "subscription to edgephm/north/+/command" in found
        assert "hangs up on a message on edgephm/north/T1/event" in found
