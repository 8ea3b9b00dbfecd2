import json
import math

import pytest

from edgephm.reading import C2H2, H2
from edgephm.times import iso
from tests.support.gassing import T1_OVER_MQTT, arcing, healthy, payload
from tests.support.waiting import wait_for


def test_field_fault_14_a_retained_reading_is_stored_once_and_is_no_sign_of_life(start_site, broker):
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
def test_field_fault_16_killed_amid_input_each_reading_is_stored_once(start_site, broker, protocol):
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


def test_field_fault_17_bad_payloads_are_counted_and_acknowledged(start_site, broker):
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


def test_field_fault_18_input_resumes_after_a_forgetful_broker_and_a_topic_edit(site):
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
