"""Whatever the broker does, either events get through or the gateway says that they do not."""

import contextlib
import signal

import msgspec
import pytest
from paho.mqtt.client import topic_matches_sub

from edgephm.outputs.mqtt.probe import LARGEST_MESSAGE
from edgephm.outputs.mqtt.refusals import READBACK_WAIT
from edgephm.outputs.mqtt.sender import SILENCE_WAIT
from edgephm.records.event import GATEWAY, KINDS
from tests.support.gassing import arcing, healthy
from tests.support.proxy import PINGREQ
from tests.support.waiting import wait_for

PROTOCOLS = pytest.mark.parametrize("protocol", ["5", "3.1.1"])
FAULTY = healthy(30) + arcing(30)


@pytest.fixture
def seen(broker):
    return broker.client("edgephm/#")


def all_events_arrived(gateway, seen, name):
    logged = [event.id for event in gateway.core.store.history.events(name)]
    return logged and logged == list(dict.fromkeys(event["id"] for event in seen.records(f"{name}/event")))


@pytest.mark.parametrize(("how", "reason"), [("hang_up_on", "it hangs up"), ("ignore", "it does not answer")])
def test_a_topic_refused_without_a_word_is_set_aside_until_it_is_taken(
    start_publishing, start_proxy, broker, seen, how, reason
):
    proxy = start_proxy(broker, **{how: ["T1/event"]})
    gateway = start_publishing(proxy)
    for name in ("T1", "T2"):
        gateway.hourly(FAULTY, name)
    system = gateway.until_system_says(f"The broker refuses edgephm/north/T1/event ({reason}).")
    assert system.severity == "warning"
    gateway.until(lambda: gateway.core.store.outbox.depth == gateway.delivery.status().events_waiting)
    gateway.run_for(30)
    seen.wait_for("gateway/event", alarm="system")
    wait_for(lambda: all_events_arrived(gateway, seen, "T2"))
    status = gateway.delivery.status()
    assert (status.flowing, status.set_aside) == (False, {"edgephm/north/T1/event": reason})
    assert status.events_waiting > 0
    assert proxy.connections.total() < 10

    setattr(proxy, how, [])
    gateway.until(lambda: all_events_arrived(gateway, seen, "T1") and not gateway.system)
    assert gateway.delivery.status().flowing


def test_an_event_that_is_acknowledged_and_discarded_is_reported(start_publishing, start_proxy, broker):
    gateway = start_publishing(proxy := start_proxy(broker, swallow=["T1/event"]), protocol="3.1.1")
    for name in ("T1", "T2"):
        gateway.act("test-alarm", name)
    assert "more" not in gateway.until_system_says("T1/event (it acknowledges events, but").message
    assert not gateway.delivery.status().flowing
    proxy.swallow = []
    gateway.act("ack", "T1")
    gateway.until(lambda: not gateway.system)


@pytest.mark.parametrize("denied", ["T1/#", "+/alarm/#", "+/reading"])
def test_a_broker_that_acknowledges_and_then_hangs_up_loses_no_event_and_gets_no_good_topic_blamed(
    start_publishing, start_broker, tmp_path, denied
):
    (acl := tmp_path / "acl").write_text(f"topic deny edgephm/north/{denied}\ntopic readwrite #\n")
    broker = start_broker(f"acl_file {acl}")
    seen, gateway = broker.client("edgephm/#"), start_publishing(broker, protocol="3.1.1")
    for name in ("T1", "T2"):
        gateway.hourly(FAULTY, name)
    gateway.run_for(59)
    wait_for(lambda: all_events_arrived(gateway, seen, "T2"))
    if (broker.folder / "mosquitto.log").read_text().count("as edgephm-north ") == 1:
        pytest.skip("this Mosquitto does not hang up, as Debian 12's does")
    set_aside = gateway.delivery.status().set_aside
    assert set_aside
    assert all(topic_matches_sub(f"edgephm/north/{denied}", topic) for topic in set_aside), set_aside

    acl.write_text("topic readwrite #\n")
    broker.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "Reloading" in (broker.folder / "mosquitto.log").read_text())
    gateway.until(lambda: all_events_arrived(gateway, seen, "T1") and not gateway.system)


@pytest.mark.parametrize("hang_up_on", [[], ["+"]], ids=["in silence", "by hanging up"])
def test_a_gateway_that_is_refused_its_own_topics_to_read_raises_nothing(
    start_publishing, start_broker, start_proxy, tmp_path, hang_up_on
):
    (acl := tmp_path / "acl").write_text("topic write #\n")
    gateway = start_publishing(start_proxy(start_broker(f"acl_file {acl}"), hang_up_on=hang_up_on), protocol="3.1.1")
    gateway.act("test-alarm", "T1")
    gateway.until_all_is_sent()
    gateway.run_for(2 * READBACK_WAIT)
    assert not gateway.system


def test_a_second_transformer_refused_is_a_new_call(start_publishing, start_proxy, broker):
    proxy = start_proxy(broker, hang_up_on=["T1/event"])
    gateway = start_publishing(proxy)
    gateway.act("test-alarm", "T1")
    gateway.until_system_says("T1/event")
    gateway.act("ack", GATEWAY)
    proxy.hang_up_on = ["T1/event", "T2/event"]
    gateway.act("test-alarm", "T2")
    assert gateway.until_system_says("and 1 more").state == "unacknowledged"


@pytest.mark.parametrize("hang_up_when_fast", [False, True])
def test_a_broker_that_takes_100_a_second_gets_everything_at_a_slower_pace(
    start_publishing, start_proxy, broker, seen, hang_up_when_fast
):
    proxy = start_proxy(broker, rate=100, hang_up_when_fast=hang_up_when_fast)
    gateway = start_publishing(proxy, 14, protocol="3.1.1")
    for number in range(1, 14):
        gateway.hourly(healthy(30), f"T{number}")
    gateway.hourly(FAULTY, "T14")
    gateway.until_all_is_sent()
    gateway.until(lambda: seen.records("status", online=True) and len(seen.records("T14/reading")) >= len(FAULTY))
    assert all_events_arrived(gateway, seen, "T14")
    topics = [message.topic for message in seen.messages]
    assert len({topic for topic in topics if "/alarm/" in topic}) == 15 * len(KINDS)
    assert topics.index("edgephm/north/T14/event") < 30
    assert proxy.dropped
    assert gateway.delivery.status().pace <= 100
    assert not gateway.system


@PROTOCOLS
def test_an_alarm_is_out_within_a_minute_despite_hang_ups_and_throttling(
    start_publishing, start_proxy, broker, seen, protocol
):
    proxy = start_proxy(broker, rate=100)
    gateway = start_publishing(proxy, 25, protocol=protocol)
    gateway.until(lambda: proxy.dropped)
    proxy.hang_up_on = ["/T1/"]  # only now, or the pace that it guesses from them may never meet the limit
    started = gateway.loop.now
    for name in ("T1", "T25"):
        gateway.hourly(FAULTY, name)
    gateway.until(lambda: "edgephm/north/T25/event" not in gateway.core.store.outbox.unsent_events)
    assert gateway.loop.now - started < 60
    seen.wait_for("T25/event", alarm="gassing", severity="critical")
    assert gateway.until_system_says("The broker refuses edgephm/north/T1/").severity == "warning"


@contextlib.contextmanager
def stalled(broker):
    broker.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        broker.process.send_signal(signal.SIGCONT)


@PROTOCOLS
def test_slow_answers_cost_no_connection_and_raise_nothing(start_publishing, start_proxy, broker, seen, protocol):
    gateway = start_publishing(proxy := start_proxy(broker), protocol=protocol)
    gateway.run_for(5)
    for name in ("T1", "T2"):
        with stalled(broker):
            gateway.act("test-alarm", name)
            gateway.run_unanswered_for(SILENCE_WAIT - 5)
        gateway.until_all_is_sent()
    assert proxy.connections.total() == 1
    assert not list(gateway.core.store.history.events(GATEWAY))


def test_a_connection_that_has_gone_silent_is_replaced(start_publishing, start_proxy, broker, seen):
    gateway = start_publishing(proxy := start_proxy(broker))
    gateway.run_for(5)
    with stalled(broker):
        gateway.act("test-alarm", "T1")
        gateway.run_unanswered_for(SILENCE_WAIT + 5)
        assert not gateway.delivery.status().flowing
    gateway.until_all_is_sent()
    assert proxy.connections.total() == 2
    wait_for(lambda: all_events_arrived(gateway, seen, "T1"))


def test_a_healthy_broker_is_never_paced_even_after_a_restart(start_publishing, broker, seen):
    gateway = start_publishing(broker, 14)
    gateway.hourly(FAULTY)
    gateway.until_all_is_sent()
    broker.stop()
    broker.start()
    gateway.hourly(FAULTY, "T2")
    gateway.until_all_is_sent()
    assert gateway.delivery.status().pace is None
    assert not gateway.system
    assert max(len(msgspec.json.encode(message.record)) for message in seen.messages) < LARGEST_MESSAGE * 0.75


def test_alarms_are_cut_to_a_stated_packet_size_and_readings_set_aside(start_publishing, start_broker):
    broker = start_broker("max_packet_size 400")
    seen, gateway = broker.client("edgephm/#"), start_publishing(broker)
    gateway.hourly(FAULTY)
    gateway.until_system_says("T1/reading (larger than its limit of 400 bytes)")
    gateway.until(lambda: all_events_arrived(gateway, seen, "T1") and seen.records("gateway/event"))
    assert "cut short" in gateway.system.message
    assert seen.records("T1/event", alarm="gassing", severity="critical")[0]["message"].endswith("...")
    assert (broker.folder / "mosquitto.log").read_text().count("as edgephm-north ") == 1


def test_a_packet_size_that_is_not_stated_holds_up_only_what_exceeds_it(start_publishing, start_broker):
    broker = start_broker("max_packet_size 600")
    seen, gateway = broker.client("edgephm/#"), start_publishing(broker, protocol="3.1.1")
    gateway.hourly(FAULTY)
    gateway.act("test-alarm", "T2")
    gateway.until_system_says("The broker refuses edgephm/north/T1/event (it hangs up)")
    gateway.until(lambda: seen.records("T2/event", alarm="test"))


@PROTOCOLS
@pytest.mark.parametrize(
    "lacks", [["retain_available false"], ["max_qos 0"], ["retain_available false", "max_qos 0"]], ids=str
)
def test_events_go_out_without_retain_or_qos_1(start_publishing, start_broker, protocol, lacks):
    broker = start_broker(*lacks)
    seen, gateway = broker.client("edgephm/#"), start_publishing(broker, protocol=protocol)
    gateway.hourly(FAULTY)
    gateway.until_all_is_sent()
    gateway.until(lambda: all_events_arrived(gateway, seen, "T1") and seen.records("status", online=True))
    assert ("no retained messages" in gateway.system.message) == ("retain_available false" in lacks)
    assert ("no QoS 1" in gateway.system.message) == ("max_qos 0" in lacks)
    seen.messages.clear()
    gateway.delivery.abandon()
    seen.wait_for("status", online=False)


def test_connections_closed_by_a_proxy_are_not_taken_for_a_lack(start_publishing, start_proxy, broker, seen):
    proxy = start_proxy(broker, most_clients=0)
    gateway = start_publishing(proxy, protocol="3.1.1")
    gateway.until(lambda: proxy.turned_away % 4 == 2)
    proxy.most_clients = 10
    gateway.until(lambda: seen.records("status", online=True))
    assert not gateway.system


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"hang_up_on": ["command"]}, "it hangs up"), ({"connack_properties": b"\x28\x00"}, "it has no wildcard")],
)
def test_alarms_go_out_though_commands_cannot_come_in(start_publishing, start_proxy, broker, seen, options, reason):
    gateway = start_publishing(start_proxy(broker, **options), commands=True)
    gateway.until_system_says(f"edgephm/north/+/command ({reason}")
    gateway.until(lambda: seen.records("gateway/event") and seen.records("status", online=True))


def test_forbidden_topics_of_a_former_name_are_let_be(start_publishing, start_proxy, broker, seen, monkeypatch):
    monkeypatch.setattr("edgephm.daemon.delivery.retired_names", lambda *_: {"old/T1", "old/T2"})
    proxy = start_proxy(broker, hang_up_on=["/old/"])
    gateway = start_publishing(proxy)
    gateway.hourly(FAULTY)
    gateway.until_all_is_sent()
    gateway.until(lambda: seen.records("status", online=True))
    assert not gateway.system
    assert proxy.connections.total() < 6


def test_two_gateways_of_one_name_slow_down_and_say_so(start_publishing, broker):
    one, other = start_publishing(broker), start_publishing(broker)

    def take_turns():
        for gateway in (one, other):
            turns = iter([False, True])
            gateway.until(turns.__next__)
        return one.system

    assert "keeps ending the connection of edgephm-north" in wait_for(take_turns).message
    assert not one.delivery.status().flowing


def test_an_alarm_that_is_not_getting_out_raises_system_whatever_the_cause(start_publishing, broker):
    broker.stop()
    gateway = start_publishing(broker)
    gateway.act("test-alarm", "T2")
    assert gateway.until_system_says("An alarm of T2 has not reached the broker").severity == "warning"
    broker.start()
    gateway.until(lambda: not gateway.system)


def test_the_keep_alive_that_the_broker_sets_is_kept(start_publishing, start_proxy, broker, seen):
    proxy = start_proxy(broker, connack_properties=b"\x13\x00\x01")
    gateway = start_publishing(proxy, keepalive=3600)
    gateway.until(lambda: seen.records("status", online=True))
    gateway.delivery.tick = lambda: None  # the daemon's would come too seldom
    gateway.until(lambda: proxy.packets[PINGREQ])
    assert proxy.connections.total() == 1


def test_the_heartbeat_names_unanswered_alarms_and_fills_no_absent_clients_queue(start_publishing, broker, seen):
    gateway = start_publishing(broker)
    gateway.act("test-alarm", "T1")
    gateway.run_for(10)
    first = seen.wait_for("status", online=True, heartbeat_seconds=60)
    assert first["calling"] == {"T1/test": gateway.alarm("test").event_id}
    absent = broker.client("edgephm/#")
    absent.wait_for("status")
    absent.close()
    absent.messages.clear()
    seen.messages.clear()
    gateway.run_for(120)
    wait_for(lambda: len(seen.records("status")) == 2)
    assert {message.topic for message in seen.messages} == {"edgephm/north/status"}
    absent.paho.reconnect()
    absent.paho.loop_start()
    absent.wait_for("status")
    assert all(message.retained for message in absent.messages)


def test_where_nothing_is_retained_the_heartbeat_repeats_unanswered_alarms(start_publishing, start_broker):
    gateway = start_publishing(broker := start_broker("retain_available false"))
    gateway.act("test-alarm", "T1")
    gateway.run_for(10)
    newcomer = broker.client("edgephm/#")
    gateway.run_for(60)
    newcomer.wait_for("T1/alarm/test", state="unacknowledged")
