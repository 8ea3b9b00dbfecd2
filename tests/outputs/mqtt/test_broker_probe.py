import pytest

from edgephm.broker.client import Broker
from edgephm.config.network import BrokerSettings
from edgephm.errors import InputError
from edgephm.outputs.mqtt.probe import probe_input
from edgephm.records.event import Event
from tests.support.broker_probe import failures, probed
from tests.support.gassing import arcing, healthy

PROTOCOLS = pytest.mark.parametrize("protocol", ["5", "3.1.1"])


@pytest.fixture(autouse=True)
def _mosquitto_forwards_before_it_answers(monkeypatch):
    monkeypatch.setattr("edgephm.broker.probe.FORWARDING_WAIT", 0)
    monkeypatch.setattr("edgephm.outputs.mqtt.probe._BETWEEN_MESSAGES", 0)


def acl(folder, text):
    (folder / "acl").write_text(text)
    return f"acl_file {folder / 'acl'}"


def retained(broker):
    newcomer = broker.client("#")
    newcomer.publish("marker", {"end": True})
    newcomer.wait_for("marker")
    return {message.topic: message.record for message in newcomer.messages if message.retained}


@PROTOCOLS
def test_a_good_broker_passes_and_nobody_is_disturbed(broker, start_publishing, protocol):
    seen, gateway = broker.client("edgephm/#"), start_publishing(broker, 1)
    gateway.hourly(healthy(30) + arcing(30))
    gateway.run_for(10)
    seen.wait_for("status")
    before = retained(broker)
    seen.messages.clear()
    assert {finding.verdict for finding in probed(port=broker.port, protocol=protocol)} == {"good"}
    assert retained(broker) == before
    for topic in ("edgephm/north/status", "edgephm/north/T1/reading"):
        assert seen.wait_for(topic) == before[topic]
    assert not any(Event(**record).annunciates for record in seen.records("event"))
    assert (broker.folder / "mosquitto.log").read_text().count("as edgephm-north ") == 1


@PROTOCOLS
@pytest.mark.parametrize(
    ("setting", "lack"),
    [("retain_available false", "no retained messages"), ("max_qos 0", "no QoS 1"), ("max_packet_size 400", "bytes")],
)
def test_a_lack_is_named(start_broker, protocol, setting, lack):
    assert lack in failures(port=start_broker(setting).port, protocol=protocol)[0]


@PROTOCOLS
@pytest.mark.parametrize("topic", ["T1/event", "T2/reading", "status", "T2/result"])
def test_one_denied_topic_is_found(start_broker, tmp_path, protocol, topic):
    needed = ["status", "probe", "+/alarm/+", "+/command", "gateway/+"]
    needed += [f"{name}/{leaf}" for name in ("T1", "T2") for leaf in ("event", "reading", "result")]
    denial = "".join(f"topic {'read' if each == topic else 'readwrite'} edgephm/north/{each}\n" for each in needed)
    broker = start_broker(acl(tmp_path, f"{denial}user daemon\ntopic write #\n"))
    daemon = broker.client(configure=lambda client: client.username_pw_set("daemon"))
    for kept in ("status", "T2/reading"):
        daemon.publish(f"edgephm/north/{kept}", {}, retain=True)
    [failure] = failures(port=broker.port, protocol=protocol)
    assert f"edgephm/north/{topic}" in failure


def test_subscribers_get_only_records_and_no_status_or_reading_is_made_up(broker):
    seen = broker.client("edgephm/#")
    assert not failures(port=broker.port)
    seen.wait_for("T2/result")
    theirs = [message for message in seen.messages if message.topic != "edgephm/north/probe"]
    assert all(message.record and not message.topic.endswith(("status", "reading")) for message in theirs)


def test_a_hang_up_is_put_down_to_its_topic(broker, start_proxy):
    [failure] = failures(port=start_proxy(broker, hang_up_on=["T2/event"]).port)
    assert "it hangs up on a message on edgephm/north/T2/event" in failure


@pytest.mark.parametrize(("protocol", "cause"), [("5", "Not authorized"), ("3.1.1", "never came back")])
@pytest.mark.field_fault
def test_the_round_trip_finds_a_denied_publish(start_broker, tmp_path, protocol, cause):
    with pytest.raises(InputError, match=cause):
        probed(port=start_broker(acl(tmp_path, "topic read #\n")).port, protocol=protocol)


def test_a_user_who_may_only_write_passes_with_a_hint(start_broker, tmp_path):
    broker = start_broker(acl(tmp_path, "topic write #\ntopic read edgephm/north/probe\n"))
    [(verdict, words)] = [each for each in probed(port=broker.port, protocol="3.1.1") if each.verdict != "good"]
    assert verdict == "hint"
    assert "may not read edgephm/north/#" in words


def test_a_short_session_and_too_few_connections_are_named(broker, start_proxy):
    proxy = start_proxy(broker, connack_properties=b"\x11" + (3600).to_bytes(4), most_clients=5)
    session, connections = probe_input(Broker(BrokerSettings(port=proxy.port)), "dga/T1", 26)
    assert session == ("hint", "It keeps a session, and so the readings sent meanwhile, for only 60 min.")
    assert connections.verdict == "failed"
    assert "needs 26 connections" in connections.words
