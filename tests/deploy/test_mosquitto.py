"""The sample broker files, with only their addresses, paths and password changed."""

import re
import subprocess
from pathlib import Path

import msgspec
import pytest

from edgephm.errors import InputError
from tests.outputs.records import alarm, event, presence
from tests.support.broker import Mosquitto
from tests.support.broker_probe import probed
from tests.support.ports import free_port
from tests.support.waiting import wait_for
from tests.support.watch import Watch, publish

SAMPLES = Path(__file__).parents[2] / "deploy" / "mosquitto"
PASSWORD = "CHANGE-ME"


@pytest.fixture
def start_sample(tmp_path_factory, pki):
    started, central_port = [], free_port()
    (passwords := tmp_path_factory.mktemp("users") / "passwords").write_text(
        "".join(f"{user}:{PASSWORD}\n" for user in ("north", "south", "control-room", "operator", "hub"))
    )
    subprocess.run(["mosquitto_passwd", "-U", passwords], check=True)

    def start(name):
        broker = Mosquitto(tmp_path_factory.mktemp(name), port=central_port if name == "central" else None)
        text = (SAMPLES / f"{name}.conf").read_text()
        for key, value in {
            "listener": f"{broker.port} 127.0.0.1",
            "address": f"127.0.0.1:{central_port}",
            "bridge_cafile": pki / "ca.pem",
            "certfile": pki / "broker.pem",
            "keyfile": pki / "broker.key",
            "password_file": passwords,
            "acl_file": SAMPLES / "central.acl",
        }.items():
            text = re.sub(rf"(?m)^{key} .*", f"{key} {value}", text)
        (broker.folder / "mosquitto.conf").write_text(f"user root\npersistence_location {broker.folder}/\n{text}")
        broker.start()
        started.append(broker)
        return broker

    yield start
    for broker in started:
        broker.close()


@pytest.fixture
def central(start_sample):
    return start_sample("central")


@pytest.fixture
def log_in(central, pki):
    def configure(user):
        return lambda paho: (paho.tls_set(pki / "ca.pem"), paho.username_pw_set(user, PASSWORD))

    return lambda user, topic=None: central.client(topic, configure(user))


def test_the_bridge_carries_a_long_backlog_up_and_commands_down(start_sample, central, log_in):
    control_room = log_in("control-room", "edgephm/+/+/event")
    daemon = start_sample("gateway").client("edgephm/north/+/command")
    publish(daemon, event("first"))
    control_room.wait_for("event", id="first")
    log_in("operator").publish("edgephm/north/T1/command", {"action": "ack"})
    daemon.wait_for("command", action="ack")
    central.stop()
    backlog = [str(number) for number in range(1100)]
    for name in backlog:
        publish(daemon, event(name))
    central.start()
    control_room.wait_for("event", id=backlog[-1])
    assert list(dict.fromkeys(record["id"] for record in control_room.records("event"))) == ["first", *backlog]


def test_watch_reports_a_site_that_loses_power(start_sample, central, log_in, pki, tmp_path):
    control_room = log_in("control-room", "edgephm/#")
    site = start_sample("gateway")
    site.client().publish("edgephm/north/status", msgspec.json.encode(presence()), retain=True)
    control_room.wait_for("status", online=True)
    (tmp_path / "password").write_text(PASSWORD)
    account = ("--username", "control-room", "--password-file", tmp_path / "password")
    with Watch(
        tmp_path, "--port", central.port, "--ca-file", pki / "ca.pem", *account, "--offline-after", "0"
    ) as watch:
        watch.await_subscription(site.client())
        site.process.kill()
        [offline] = wait_for(watch.events)
    assert offline["message"] == "Gateway north is offline: its bridge to this broker is down"


def test_a_gateway_speaks_only_for_itself_and_only_an_operator_commands(central, log_in, pki):
    control_room, south = log_in("control-room", "edgephm/#"), log_in("south", "edgephm/#")
    south.publish("edgephm/north/T1/alarm/gassing", msgspec.json.encode(alarm(active=False, state="normal")))
    south.publish("edgephm/north/T1/command", {"action": "ack"})
    control_room.publish("edgephm/north/T1/command", {"action": "ack"})
    publish(log_in("north"), event())
    log_in("operator").publish("edgephm/south/T1/command", {"action": "ack"})
    south.wait_for("command")
    control_room.wait_for("command")
    assert [seen.topic for seen in control_room.messages] == ["edgephm/north/T1/event", "edgephm/south/T1/command"]
    assert [seen.topic for seen in south.messages] == ["edgephm/south/T1/command"]
    anonymous = {"port": central.port, "ca_file": pki / "ca.pem"}
    assert {each.verdict for each in probed(**anonymous, username="north", password=PASSWORD)} == {"good"}
    with pytest.raises(InputError, match="not authorised"):
        probed(**anonymous)


def test_readers_write_nothing_and_a_gateway_reads_only_its_own(log_in):
    north, everything = log_in("north", "edgephm/#"), log_in("control-room", "edgephm/#")
    for reader in ("control-room", "operator"):
        client = log_in(reader)
        for topic in ("status", "bridge", "probe", "T1/event", "T1/alarm/gassing", "T1/reading", "T1/result"):
            client.publish(f"edgephm/{reader}/{topic}", {"by": reader})
    publish(log_in("south"), event(gateway="south"))
    written = ("status", "bridge", "T1/alarm/gassing", "T1/reading", "T1/summary", "T1/event")
    own = [f"edgephm/north/{topic}" for topic in written]
    for topic in own:
        north.publish(topic, {"by": "north"})
    for client in (north, everything):
        client.wait_for(own[-1])
    assert [seen.topic for seen in north.messages] == own
    assert [seen.topic for seen in everything.messages] == ["edgephm/south/T1/event", *own]


def test_only_the_hub_asks_for_a_journal_and_it_speaks_for_no_gateway(start_sample, log_in):
    hub, south = log_in("hub", "edgephm/#"), log_in("south", "edgephm/#")
    daemon = start_sample("gateway").client("edgephm/north/gateway/ask")
    wait_for(lambda: hub.messages, "the bridge")
    daemon.publish("edgephm/north/gateway/journal", {"by": "north"})
    hub.wait_for("journal", by="north")
    for user in ("south", "control-room", "operator"):
        for topic in ("ask", "journal"):
            log_in(user).publish(f"edgephm/north/gateway/{topic}", {"by": user})
    allowed = ["north/gateway/ask", "north/T1/command", "hub/T1/summary", "hub/T1/alarm/level", "hub/status"]
    for topic in ("north/status", "north/T1/event", "north/gateway/journal", *allowed):
        hub.publish(f"edgephm/{topic}", {"by": "hub"})
    hub.wait_for("hub/status")
    daemon.wait_for("ask")
    heard = [seen.topic.removeprefix("edgephm/") for seen in hub.messages if seen.record]
    assert (heard, daemon.records("ask"), south.messages) == (["north/gateway/journal", *allowed], [{"by": "hub"}], [])
