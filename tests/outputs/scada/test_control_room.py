"""The real daemon, seen by an independent master of each protocol."""

import contextlib
import os
import socket
import time

import c104
import pytest

from edgephm.times import HOUR, parse_iso
from tests.outputs.scada.masters import Dnp3, Iec104, Iec61850
from tests.outputs.scada.tap import Tap
from tests.support.gassing import HEALTHY, START, T1_OVER_MQTT, arcing, healthy
from tests.support.ports import free_port, listening
from tests.support.waiting import wait_for

FIRST_HOUR = int((time.time() - START) // HOUR) - 34  # so that the last reading is not yet overdue
READINGS = healthy(30, FIRST_HOUR) + arcing(FIRST_HOUR + 30)
MASTERS = {"iec104": Iec104, "dnp3": Dnp3, "iec61850": Iec61850}
HASTY_T2 = '[transformers.T2]\nmqtt.topic = "dga/T2"\nalarms.interval = 1\n'


def scada(ports):
    tables = "".join(f'[scada.{protocol}]\nlisten = "127.0.0.1:{port}"\n' for protocol, port in ports.items())
    return f"[scada.blocks]\nT1 = 1\nT2 = 2\n{tables}"


def test_events_outlast_a_kill_and_each_master_sees_values_alarms_and_silence(broker, start_daemon, tmp_path):
    ports, seen = {protocol: free_port() for protocol in MASTERS}, broker.client("edgephm/#")
    daemon = start_daemon(broker.toml() + T1_OVER_MQTT + HASTY_T2 + scada(ports), env={"TZ": "Asia/Tokyo"})
    seen.wait_for("status", online=True)
    for payload in READINGS:
        seen.publish("dga/T1", payload)
    seen.wait_for("T1/reading", time=READINGS[-1]["time"])
    raised = seen.wait_for("T1/event", alarm="gassing", event="raised")
    daemon.kill()
    daemon.start()

    with contextlib.ExitStack() as stack:
        tap = stack.enter_context(Tap())
        masters = {name: stack.enter_context(kind(tap.before(name, ports[name]))) for name, kind in MASTERS.items()}
        for master in (masters["iec104"], masters["dnp3"]):
            master.wait_until("T1/c2h2", READINGS[-1]["c2h2"])
            assert master.events("T1/h2") == [
                (pytest.approx(each["h2"], abs=0.001), "good", parse_iso(each["time"])) for each in READINGS
            ]
            assert master.events("T1/gassing_alarm") == [(1, "good", parse_iso(raised["time"]))]
            assert (master.shows("T1/gassing").value, master.shows("T1/fault").value) == (3, 3)
        value, quality, measured = masters["iec61850"].read("PHMT1/SIML1.H2ppm")
        assert (value, quality.validity.name) == (pytest.approx(READINGS[-1]["h2"]), "GOOD")
        assert measured.timestamp() == pytest.approx(parse_iso(READINGS[-1]["time"]), abs=0.001)
        assert masters["iec61850"].read("PHMT1/SIML1.O2ppm")[1].validity.name == "INVALID"

        began = time.time()
        seen.publish("dga/T2", HEALTHY)
        for master in masters.values():
            assert master.wait_until("T2/h2", HEALTHY["h2"], "stale").time > began
            assert master.events("T2/h2")[-2][:2] == (HEALTHY["h2"], "good")
            assert began < master.wait_until("T2/stale_alarm", 1).time <= time.time()
            assert master.wait_until("T2/gassing", quality="stale").value == -1

        reader = stack.enter_context(Iec104(tap.before("iec104", ports["iec104"]), timed=False))
        reader.link.interrogation(common_address=1, wait_for_response=False)
        assert reader.answers(c104.Type.C_IC_NA_1, 2) == [
            (c104.Cot.ACTIVATION_CON, False),
            (c104.Cot.ACTIVATION_TERMINATION, False),
        ]
        assert reader.wait_until("T1/c2h2", READINGS[-1]["c2h2"])
        assert reader.wait_until("T2/o2", quality="invalid")
        wait_for(lambda: len({name for name, _ in reader.told}) == len(reader.listed))
        packets = tap.dissect(tmp_path / "capture.pcap")
    assert {"iec60870_asdu", "dnp3", "mms"} <= {name for protocols, _ in packets for name in protocols}
    assert [packet for packet in packets if packet[1]] == []

    daemon.kill()
    daemon.start()
    with Iec104(ports["iec104"]) as iec104, Dnp3(ports["dnp3"]) as dnp3:
        daemon.run("ack", "T1")
        for master in (iec104, dnp3):
            master.wait_until("T1/unacknowledged", 0)
            assert master.events("T1/h2") == master.events("T1/gassing") == [], "they had been confirmed"


def test_a_broken_library_is_a_problem_and_the_other_servers_run(start_daemon, tmp_path):
    (libraries := tmp_path / "libraries").mkdir()
    (libraries / "py1815.py").write_text("")
    ports, path = {"dnp3": free_port(), "iec104": free_port()}, [str(libraries), os.environ.get("PYTHONPATH", "")]
    daemon = start_daemon("[transformers.T1]\n" + scada(ports), env={"PYTHONPATH": os.pathsep.join(path)})
    [problem] = daemon.status()["problems"]
    assert problem.startswith("The DNP3 server is not running: cannot import")
    assert listening(ports["iec104"])


def test_a_port_in_use_is_a_problem_until_a_reload_moves_it_and_masters_hold_up_no_stop(start_daemon):
    ports, transformers = {protocol: free_port() for protocol in MASTERS}, "[transformers.T1]\n"
    with socket.create_server(("127.0.0.1", ports["dnp3"])), socket.create_server(("127.0.0.1", ports["iec61850"])):
        daemon = start_daemon(transformers + scada(ports))
        [problem] = daemon.status()["problems"]
        assert all(f"scada.{name}.listen: cannot listen on" in problem for name in ("dnp3", "iec61850"))
        moved = {protocol: free_port() for protocol in MASTERS}
        with Iec104(ports["iec104"]):
            daemon.reload(transformers + scada(moved))
    assert (daemon.status()["problems"], listening(ports["iec104"])) == ([], False)
    with contextlib.ExitStack() as stack:
        masters = [stack.enter_context(kind(moved[name])) for name, kind in MASTERS.items()]
        daemon.run("test-alarm", "T1")
        for master in masters:
            assert master.wait_until("T1/alarm", 1)
        daemon.stop()
    assert "Traceback" not in daemon.log
