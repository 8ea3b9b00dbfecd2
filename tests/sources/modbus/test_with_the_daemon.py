"""The real daemon, in a process of its own."""

import asyncio
import os
import struct
import threading
from pathlib import Path

import pytest
from pymodbus import FramerType
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from benchmarks.noisy_line import CHANCES, through_the_daemon
from tests.support.modbus import OIL, monitor_toml, simulated
from tests.support.ports import free_port, listening
from tests.support.waiting import wait_for


def gases(daemon, name="T1"):
    latest = daemon.transformer(name)["latest"]
    return latest and latest["gases"] | {key: latest.get(key) for key in ("water", "oil_temp") if key in latest}


def shows(daemon, values, name="T1"):
    return wait_for(lambda: values.items() <= (gases(daemon, name) or {}).items(), f"{values} from {name}")


def active(daemon, name="T1"):
    return {alarm["alarm"] for alarm in daemon.transformer(name)["alarms"] if alarm["active"]}


def low_first(*numbers):
    return [word for number in numbers for word in struct.unpack("<2H", struct.pack("<f", number))]


# Laid out from the makers' tables, without the profiles or the simulator. Every other address is an exception.
OPT100 = {
    0: [0],
    2: [1],
    20: low_first(4.1, 0.6, 2.9, 3.7, 301.5, 2040.2, 325.1, 12.3, 7.7, 61.0),
    201: [0x02D2, 0x4996],
}
MHT410 = {0: low_first(21.5, 19.0), 14: low_first(12.0, 9.5), 26: low_first(48.25), 512: [1 << 6]}
GRIDSCAN = {0: [0, 37], 7: [13000, 15550], 22: [150, 1, 11], 111: [0xC008, 0, 0]}


@pytest.fixture
def pymodbus_server():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    servers = []

    async def serve(port, framer, units):
        devices = [
            SimDevice(unit, [SimData(at, values=words, datatype=DataType.REGISTERS) for at, words in table.items()])
            for unit, table in units.items()
        ]
        servers.append(server := ModbusTcpServer(devices, framer=framer, address=("127.0.0.1", port)))
        await server.serve_forever(background=True)

    def start(framer, units):
        asyncio.run_coroutine_threadsafe(serve(port := free_port(), framer, units), loop).result()
        wait_for(lambda: listening(port))
        return f"127.0.0.1:{port}"

    yield start
    for server in servers:
        asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result()
    loop.call_soon_threadsafe(loop.stop)


def test_the_daemon_reads_pymodbus_own_server_with_every_built_in_profile(pymodbus_server, start_daemon):
    tcp = f"tcp://{pymodbus_server(FramerType.SOCKET, {240: OPT100, 1: GRIDSCAN})}"
    rtu = f"rtu+tcp://{pymodbus_server(FramerType.RTU, {240: MHT410, 1: GRIDSCAN})}"
    expected = {
        "vaisala-opt100": (tcp, OIL),
        "vaisala-mht410": (rtu, {"h2": 21.5, "water": 9.5, "oil_temp": 48.25}),
        "h2scan-gridscan-5000": (rtu, {"h2": 37, "oil_temp": 55.5}),
        "h2scan-gridscan-6000": (tcp, {"h2": 37, "water": 11, "oil_temp": 55.5}),
    }
    daemon = start_daemon("".join(monitor_toml(url, name, profile=name, poll=1) for name, (url, _) in expected.items()))
    for name, (_, values) in expected.items():
        shows(daemon, values, name)
        assert {key for key, value in gases(daemon, name).items() if value is not None} == values.keys()


def test_the_sample_configuration_on_a_pseudo_terminal_and_a_restart_that_repeats_nothing(
    serve, start_daemon, tmp_path
):
    serve("rtu", simulated())
    toml = f'[transformers.T1.modbus]\nurl = "rtu://{(tmp_path / "port").resolve()}"\nunit = 240\n'
    daemon = start_daemon(toml + 'profile = "vaisala-opt100"\npoll = 0.05\ntimeout = 2\n')
    shows(daemon, OIL)
    report = daemon.run("probe", expect=1).stdout
    assert "another program has it open" in report
    assert "The daemon is running and polls this monitor" in report
    daemon.stop()
    daemon.start()
    wait_for(lambda: daemon.transformer()["counters"]["polls"] >= 3)
    assert daemon.transformer()["counters"]["readings"] == 0


@pytest.mark.field_fault
def test_an_adapter_that_returns_under_a_new_name_is_picked_up(serve, start_daemon, tmp_path):
    monitor = simulated()
    line = serve("rtu", monitor)
    daemon = start_daemon(monitor_toml(line.url, poll=0.05))
    shows(daemon, OIL)

    def open_files():
        links = Path(f"/proc/{daemon.process.pid}/fd").iterdir()
        return {os.path.realpath(link).removesuffix(" (deleted)") for link in links}

    old_name = str((tmp_path / "port").resolve())
    assert old_name in open_files()
    with os.fdopen(os.open(old_name, os.O_RDONLY | os.O_NOCTTY)):  # keeps the name taken, so the next one is new
        line.unplug()
        wait_for(lambda: "link" in active(daemon), "the link alarm")
        assert old_name not in open_files()
        monitor.set(OIL | {"h2": 13.0})
        line.plug()
    assert str((tmp_path / "port").resolve()) != old_name
    shows(daemon, {"h2": 13.0})
    wait_for(lambda: "link" not in active(daemon), "the link alarm to clear")


@pytest.mark.field_fault
def test_a_dead_unit_raises_one_alarm_and_recovers_alone(serve, start_daemon, broker):
    monitors = {f"T{unit}": simulated(unit=unit) for unit in (1, 2, 3)}
    monitors["T2"].silent = True
    url = serve("rtu", *monitors.values()).url
    client = broker.client("edgephm/north/+/event")
    keys = {"T1": {"unit": 1}, "T2": {"unit": 2, "timeout": 0.1}, "T3": {"unit": 3}}
    daemon = start_daemon(broker.toml() + "".join(monitor_toml(url, name, **own) for name, own in keys.items()))
    assert "no reply within 0.1 s" in client.wait_for("T2/event", alarm="link", event="raised")["message"]
    for name, monitor in monitors.items():
        monitor.set(OIL | {"h2": 13.0})
        if name != "T2":
            shows(daemon, {"h2": 13.0}, name)
    monitors["T2"].silent = False
    client.wait_for("T2/event", alarm="link", event="cleared")
    events = [(event["transformer"], event["alarm"], event["event"]) for event in client.records("event")]
    assert events[:2] == [("T2", "link", "raised"), ("T2", "link", "cleared")]
    assert {name for name, _, _ in events} == {"T2"}


@pytest.mark.field_fault
def test_no_value_is_null_with_a_reason_and_clears_no_alarm(serve, start_daemon, broker):
    """T1 is in alarm and T2 is healthy when both lose their acetylene; then T1 loses every gas."""
    gassed, healthy = simulated(values=OIL | {"c2h2": 90.0}, unit=1), simulated(unit=2)
    url = serve("tcp", gassed, healthy).url
    client = broker.client("edgephm/north/#")
    daemon = start_daemon(
        broker.toml() + monitor_toml(url, unit=1, cycle=0.2) + monitor_toml(url, "T2", unit=2, cycle=0.2)
    )
    client.wait_for("T1/event", alarm="level", event="raised")
    for monitor in (gassed, healthy):
        monitor.set(OIL | {"c2h2": float("nan")})
    reading = wait_for(lambda: [each for each in client.records("T2/reading") if each.get("invalid")])[0]
    assert reading["gases"].get("c2h2") is None
    assert reading["invalid"] == {"c2h2": {"raw": "0x7FC00000", "reason": "the monitor has no value"}}
    gassed.set({}, ready=False)
    wait_for(lambda: active(daemon) & {"stale", "sensor"}, "an alarm about the data")
    assert "level" in active(daemon)
    assert "link" not in active(daemon)
    assert not active(daemon, "T2") & {"level", "gassing"}


def test_no_wrong_value_is_stored_from_a_line_with_every_fault():
    tallies = through_the_daemon(polls=100, least_readings=5).values()
    assert [tally.wrong for tally in tallies] == [0, 0, 0, 0]
    assert {fault for tally in tallies for fault in +tally.faults} == CHANCES.keys()
