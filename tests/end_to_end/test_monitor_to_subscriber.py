"""`edgephm simulate`, `edgephm run`, Mosquitto and `mosquitto_sub`, each in a process of its own."""

import re

import pytest
from pymodbus.client import ModbusTcpClient

from edgephm.times import parse_iso
from tests.support.command import EDGEPHM

# Sixty quiet readings, and then arcing.
SCENARIO = """
duration = "66h"
[[source]]
fault = "D2"
at = "60h"
rate = 2400
"""
READINGS = 67


@pytest.fixture
def simulate(start, tmp_path):
    (scenario := tmp_path / "arcing.toml").write_text(SCENARIO)
    return lambda *arguments: start(*EDGEPHM, "simulate", scenario, "--speed", "max", *arguments)


@pytest.fixture
def subscriber(start, broker):
    broker.client().publish("edgephm/subscribed", {"subscribed": True}, retain=True)
    topics = ("edgephm/subscribed", "edgephm/north/status", "edgephm/north/T1/reading", "edgephm/north/+/event")
    subscriber = start(*f"mosquitto_sub -h 127.0.0.1 -p {broker.port} -q 1 -t {' -t '.join(topics)}".split())
    subscriber.wait_for(lambda: subscriber.records(subscribed=True), "the subscription")
    return subscriber


def check_the_arcing_was_announced(subscriber):
    def readings():
        return [record for record in subscriber.records(transformer="T1") if "gases" in record]

    subscriber.wait_for(lambda: len(readings()) >= READINGS, "every reading")
    assert subscriber.records(alarm="gassing", severity="critical", fault="D2")  # events go ahead of readings
    assert len(readings()) == READINGS
    assert readings()[-1]["fault"] == "D2"
    assert readings()[-1]["gases"]["c2h2"] == pytest.approx(138, rel=0.05)
    announced = [event for change in ("raised", "escalated") for event in subscriber.records(event=change)]
    assert {event["alarm"] for event in announced} <= {"gassing", "level"}
    assert min(parse_iso(event["time"]) for event in announced) > parse_iso(readings()[60]["time"])


@pytest.mark.parametrize("url", ["rtu://{folder}/monitor", "tcp://127.0.0.1:0"])
def test_arcing_seen_by_a_modbus_monitor_reaches_a_subscriber(
    simulate, start_daemon, broker, subscriber, tmp_path, url
):
    monitor = simulate("--modbus", url.format(folder=tmp_path))
    suggested = monitor.wait_for(lambda: re.search(r"(?s)\[transformers.*\n\n", monitor.stderr), "its settings")[0]
    start_daemon(f"{broker.toml()}{suggested}timeout = 30\n")
    check_the_arcing_was_announced(subscriber)
    assert monitor.stop() == 0
    assert not (tmp_path / "monitor").is_symlink()


def test_arcing_seen_by_an_mqtt_monitor_reaches_a_subscriber(simulate, start_daemon, broker, subscriber):
    start_daemon(f'{broker.toml()}[transformers.T1.mqtt]\ntopic = "dga/T1"\n')
    subscriber.wait_for(lambda: subscriber.records(online=True), "the gateway")
    assert simulate("--mqtt", f"127.0.0.1:{broker.port}").process.wait(200) == 0
    check_the_arcing_was_announced(subscriber)


def test_a_scenario_s_line_faults_strike_the_unit_that_was_asked_for(start, tmp_path):
    (scenario := tmp_path / "busy.toml").write_text('duration = "1d"\n[line]\nexceptions = 1')
    monitor = start(*EDGEPHM, "simulate", scenario, "--modbus", "tcp://127.0.0.1:0", "--unit", 7)
    port = monitor.wait_for(lambda: re.search(r'127.0.0.1:(\d+)"', monitor.stderr), "its port")[1]
    with ModbusTcpClient("127.0.0.1", port=int(port), timeout=60) as client:
        assert client.read_holding_registers(20, count=2, device_id=7).exception_code in (4, 6)
