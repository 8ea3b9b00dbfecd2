"""Other systems' view of the real daemon, as T1 starts to arc and T2 never reports."""

import json
import math
import subprocess
import urllib.request

import jsonschema
import pytest

from tests.outputs.rtu import polled
from tests.support.command import edgephm
from tests.support.gassing import T1_OVER_MQTT, arcing, healthy
from tests.support.ports import free_port
from tests.support.waiting import wait_for
from tests.support.watch import Watch, lines

READINGS = healthy(30) + arcing(30)


@pytest.fixture
def seen(broker):
    return broker.client("edgephm/#")


@pytest.fixture
def start_arcing(broker, seen, start_daemon):
    def start(toml=""):
        daemon = start_daemon(f"{broker.toml()}commands = true\n{T1_OVER_MQTT}{toml}")
        seen.wait_for("status", online=True)
        for payload in READINGS:
            seen.publish("dga/T1", payload)
        seen.wait_for("T1/reading", time=READINGS[-1]["time"])
        seen.wait_for("alarm/gassing", severity="critical")
        return daemon

    return start


def test_every_message_fits_its_schema_and_a_wrong_one_does_not(start_arcing, seen):
    daemon = start_arcing()
    seen.publish("dga/T1", READINGS[-1] | {"time": "2020-02-01T00:00:00Z", "c2h6": "<0.5", "co": "broken"})
    answered = seen.records("alarm/gassing")[-1]["event_id"]
    command = {"id": "c1", "expires": "2999-01-01T00:00:00Z", "action": "ack", "by": "test", "event": answered}
    seen.publish("edgephm/north/T1/command", command | {"alarm": "gassing"})
    seen.wait_for("T1/result")
    daemon.kill()
    seen.wait_for("status", online=False)
    schemas = json.loads(edgephm("schema").stdout)
    validators = {name: jsonschema.Draft202012Validator(schema) for name, schema in schemas.items()}
    checked = set()
    for topic, record, _ in seen.messages:
        [name] = validators.keys() & topic.split("/")
        validators[name].validate(record)
        checked.add(name)
    assert checked == schemas.keys()
    for schema in schemas.values():
        jsonschema.Draft202012Validator.check_schema(schema)
    assert not validators["event"].is_valid(seen.records("T1/event")[0] | {"severity": "dire"})
    assert json.loads(edgephm("schema", "event").stdout) == schemas["event"]


def test_the_rtu_and_prometheus_see_the_fault_and_the_silence(start_arcing):
    rtu, web = free_port(), free_port()
    servers = f'[web]\nlisten = "127.0.0.1:{web}"\n[scada]\nlisten = "127.0.0.1:{rtu}"\nblocks = {{T1 = 1, T2 = 2}}\n'
    start_arcing(f'[transformers.T2.mqtt]\ntopic = "dga/T2"\n{servers}')
    assert polled(rtu, "-r", "102", "-c", "6") == [1, 3, 3, 3, 0, 3]
    assert polled(rtu, "-t", "4:float", "-B", "-r", "129") == [pytest.approx(READINGS[-1]["c2h2"])]
    assert polled(rtu, "-r", "202", "-c", "2") == [5, 0xFFFF]
    assert math.isnan(*polled(rtu, "-t", "4:float", "-B", "-r", "229"))
    metrics = (
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{web}/metrics").read()
    )
    subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)
    assert b'edgephm_alarm_severity{alarm="gassing",transformer="T1"} 3.0' in metrics


def test_a_watch_started_too_late_still_rings_and_reminds_and_reports_the_gateways_death(start_arcing, seen, tmp_path):
    daemon, calls = start_arcing(), tmp_path / "calls"
    standing = seen.records("alarm/gassing")[-1]["event_id"]
    flags = ("--exec", f"cat >> {calls}", "--repeat", "0.5s", "--offline-after", "0")
    with Watch(tmp_path, "-c", daemon.config, *flags) as watch:
        wait_for(lambda: {0, 1, 2} <= {call["reminder"] for call in lines(calls) if call["id"] == standing})
        daemon.run("ack", "T1")
        wait_for(lambda: "acknowledged" in [event["event"] for event in watch.events()])
        daemon.kill()
        wait_for(lambda: "Gateway north is offline: connection lost" in [call["message"] for call in lines(calls)])
    assert watch.ids().count(standing) == 1
