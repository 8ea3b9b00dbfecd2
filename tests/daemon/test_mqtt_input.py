import json
import math

import pytest

from edgephm.reading import C2H2, H2
from edgephm.times import iso
from tests.support import sparkplug
from tests.support.gassing import T1_OVER_MQTT, arcing, healthy, payload
from tests.support.waiting import wait_for


@pytest.mark.field_fault
def test_a_retained_reading_is_stored_once_and_is_no_sign_of_life(start_site, broker):
    monitor = broker.client()
    monitor.publish("dga/T1", payload(0), retain=True)
    monitor.publish("dga/T2", {"h2": 12}, retain=True)
    impatient = "[transformers.T1.alarms]\ninterval = 1\n"
    site = start_site(broker.toml() + T1_OVER_MQTT + impatient + '[transformers.T2.mqtt]\ntopic = "dga/T2"', broker)
    site.count("readings", 1)
    for _ in range(3):
        site.restart(site.daemon.stop)
        site.count("duplicates", 1)
        site.count("retained_without_time", 1, "T2")
    assert [iso(reading.time) for reading in site.stored()] == [payload(0)["time"]]
    assert site.stored("T2") == []
    site.seen.wait_for("T1/event", alarm="stale", event="raised")


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
@pytest.mark.field_fault
def test_killed_amid_input_each_reading_is_stored_once(start_site, broker, protocol):
    site = start_site(broker.toml() + f'protocol = "{protocol}"\n' + T1_OVER_MQTT, broker)
    payloads = healthy(150)
    for each in payloads[:100]:
        site.monitor.paho.publish("dga/T1", json.dumps(each), qos=1)
    site.seen.wait_for("T1/reading")
    site.daemon.kill()
    site.send(payloads[100:])
    site.daemon.start()
    site.seen.wait_for("T1/reading", time=payloads[-1]["time"])
    assert [iso(reading.time) for reading in site.stored()] == [each["time"] for each in payloads]
    assert {record["time"] for record in site.seen.records("T1/reading")} == {each["time"] for each in payloads}


@pytest.mark.field_fault
def test_bad_payloads_are_counted_and_acknowledged(start_site, broker):
    site = start_site(broker.toml() + 'protocol = "3.1.1"\n' + T1_OVER_MQTT, broker)
    bad = [b"\xff\xfe", b"{", b"[" * 5000 + b"]" * 5000, b'{"h2": "lots"}', b" " * 70_000]
    site.send([*bad * 20, payload(0)])
    site.seen.wait_for("T1/reading")
    assert site.daemon.transformer()["counters"]["bad_payloads"] == 100
    for cause in ("not JSON", "nested more than 8 deep", "'lots': not a number", "larger than 65536 bytes"):
        assert cause in site.daemon.log
    assert site.daemon.log.count("refused a message") == len(bad)


def test_a_message_too_large_for_the_session_does_not_block_the_next(site):
    site.send([b" " * 2_000_000, payload(0)])
    assert site.seen.wait_for("T1/reading")["time"] == payload(0)["time"]


@pytest.mark.field_fault
def test_input_resumes_after_a_forgetful_broker_and_a_topic_edit(site):
    site.broker.stop()
    site.broker.start()
    wait_for(lambda: len(site.seen.records("status", online=True)) > 1 and site.monitor.paho.is_connected())
    site.send([payload(0)])
    site.count("readings", 1)

    site.daemon.reload(site.toml.replace("dga/T1", "moved/T1"))
    wait_for(lambda: site.daemon.status()["brokers"]["mqtt_input"])
    site.send([payload(1)])
    site.send([payload(2)], "moved/T1")
    site.seen.wait_for("T1/reading", time=payload(2)["time"])
    assert [iso(reading.time) for reading in site.stored()] == [payload(0)["time"], payload(2)["time"]]


def test_a_late_reading_is_stored_without_rewinding_and_a_future_one_blocks_nothing(site):
    site.send([*healthy(30, start=1), payload(31) | {"time": "2099-01-01T00:00:00Z"}, *arcing(32), payload(0)])
    site.seen.wait_for("T1/reading", time=payload(0)["time"])
    assert len(site.stored()) == 36
    assert site.alarm("gassing")["active"]
    assert site.seen.wait_for("T1/reading", time="2099-01-01T00:00:00Z")["doubtful_time"]
    assert site.retained()["edgephm/north/T1/reading"]["time"] == arcing(32)[-1]["time"]


def test_a_monitor_whose_clock_is_ahead_still_alarms_and_is_reported(site):
    site.send(each | {"time": each["time"].replace("2020", "2099")} for each in healthy(30) + arcing(30))
    assert site.seen.wait_for("T1/event", alarm="gassing", severity="critical")["time"] < "2099"
    assert "future" in site.seen.wait_for("T1/event", alarm="sensor")["message"]


def test_one_topic_a_gas_makes_one_reading_even_if_a_gas_is_missing(start_site, broker):
    topics = 'topics = {h2 = "t1/h2", ch4 = "t1/ch4", c2h2 = "t1/c2h2"}\ngather = 2\n'
    site = start_site(broker.toml() + "[transformers.T1.mqtt]\n" + topics, broker)
    for topic, content in [("h2", "12.5"), ("ch4", '{"value": 3}'), ("c2h2", "<0.5"), ("h2", "13")]:
        site.monitor.paho.publish(f"t1/{topic}", content, qos=1)
    wait_for(lambda: len(site.seen.records("T1/reading")) == 2)
    whole, partial = sorted(site.stored(), key=lambda reading: reading.values[H2])
    assert (whole.values[H2], whole.values[C2H2]) == (12.5, -0.5)
    assert partial.values[H2] == 13
    assert math.isnan(partial.values[C2H2])


def test_a_flood_on_one_topic_does_not_starve_another(start_site, broker):
    site = start_site(broker.toml() + T1_OVER_MQTT + '[transformers.T2.mqtt]\ntopic = "dga/T2"', broker)
    site.daemon.stop()
    flood = healthy(3000)
    for each in flood:
        site.monitor.paho.publish("dga/T1", json.dumps(each), qos=1)
    site.send([payload(0)], "dga/T2")
    site.daemon.start()
    site.seen.wait_for("T1/reading", time=flood[-1]["time"])
    order = [message.topic for message in site.seen.messages if message.topic.endswith("reading")]
    assert order.index("edgephm/north/T2/reading") < len(flood) - 500


def test_one_topic_a_gas_makes_one_reading_where_the_broker_sends_one_message_at_a_time(start_site, start_broker):
    broker, gases = start_broker("max_inflight_messages 1"), ("h2", "ch4", "c2h6", "c2h4", "c2h2")
    topics = "".join(f'topics.{gas} = "t1/{gas}"\n' for gas in gases)
    site = start_site(broker.toml() + f'protocol = "3.1.1"\n[transformers.T1.mqtt]\ngather = 60\n{topics}', broker)
    for value in (1, 2):
        for gas in gases:
            site.send([str(value)], f"t1/{gas}")
    site.count("readings", 2)
    wait_for(lambda: len(site.seen.records("T1/reading")) == 2)
    assert [reading.values[: C2H2 + 1] for reading in site.stored()] == [(1,) * 5, (2,) * 5]


def test_error_codes_raise_sensor_with_their_cause_and_no_gas_alarm(site):
    failed = {"values": {}, "errors": dict.fromkeys(("H2", "CH4", "C2H6", "C2H4", "C2H2"), 3002)}
    site.send([*healthy(30), *(failed | {"timestamp": payload(hour)["time"]} for hour in (30, 31, 32))])
    wait_for(lambda: "error 3002" in (site.alarm("sensor") or {}).get("message", ""))
    site.send([json.dumps(healthy(30, start=33))])
    site.seen.wait_for("T1/event", alarm="sensor", event="cleared")
    assert {event["alarm"] for event in site.seen.records("T1/event")} == {"sensor"}


def test_two_transformers_of_one_sparkplug_node_through_a_restart_and_a_death(start_site, broker):
    table = '[transformers.T{0}.mqtt]\ntopic = "spBv1.0/north/NDATA/rtu"\ndevice = "TX{0}"\n'
    site = start_site(broker.toml() + table.format(1) + table.format(2), broker)
    metrics = [sparkplug.metric(f"TX{number}/H2", 10.0 * number, alias=number) for number in (1, 2)]
    site.send([sparkplug.message(0, *metrics)], "spBv1.0/north/NBIRTH/rtu")
    site.seen.wait_for("T1/reading")
    site.seen.wait_for("T2/reading")
    site.restart()
    site.send([sparkplug.data(1, {2: 25.0})], "spBv1.0/north/NDATA/rtu")
    site.send([sparkplug.session(0)], "spBv1.0/north/NDEATH/rtu")
    assert "NDEATH" in site.seen.wait_for("T2/event", alarm="link")["message"]
    assert [[each.values[H2] for each in site.stored(name)] for name in ("T1", "T2")] == [[10], [20, 25]]


def test_a_backlog_of_batches_is_kept_whole(start_site, broker):
    toml = broker.toml("mqtt_input") + T1_OVER_MQTT
    daemon = start_site(broker.toml() + T1_OVER_MQTT, broker).daemon
    daemon.stop()
    monitor = broker.client()
    for first in range(0, 12_000, 1000):
        monitor.publish("dga/T1", json.dumps([{"t": 1.7e9 + 60 * (first + n), "h2": 20 + n % 3} for n in range(1000)]))
    daemon.configure(toml)
    daemon.start()
    wait_for(lambda: daemon.transformer()["counters"]["readings"] >= 12_000)
    assert daemon.status()["counters"]["readings_not_kept"] == 0
