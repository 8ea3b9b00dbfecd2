"""The gateway's own failures: clock, disk, caches, threads."""

import contextlib
import os
import resource
import sqlite3
import subprocess
import sys

import pytest

from edgephm.store.database import DATABASE
from edgephm.store.packing import pack_values
from edgephm.times import HOUR
from tests.support.command import records
from tests.support.gassing import T1_OVER_MQTT, arcing, as_csv, healthy, payload
from tests.support.ports import free_port
from tests.support.waiting import wait_for


def sabotaged(code):
    """The real command, run after some code that breaks its surroundings."""
    return [sys.executable, "-c", f"{code}\nfrom edgephm.cli.main import main\nmain()"]


def timeless(each):
    return {gas: ppm for gas, ppm in each.items() if gas != "time"}


@pytest.mark.field_fault
def test_a_hung_bus_stops_the_watchdog(start_daemon, tmp_path):
    hang = tmp_path / "hang"
    code = (
        "import os, edgephm.sources.modbus.poller as poller\n"
        f"poller.Poller.stalled = lambda self: ['the bus'] if os.path.exists('{hang}') else []"
    )
    polled = f'[transformers.T1.modbus]\nurl = "tcp://127.0.0.1:{free_port()}"\nprofile = "vaisala-opt100"\n'
    daemon = start_daemon(polled, env={"WATCHDOG_USEC": "1000000"}, command=sabotaged(code))
    wait_for(lambda: daemon.notifications.count("WATCHDOG=1") >= 2)
    hang.touch()
    wait_for(lambda: any("the bus is making no progress" in line for line in daemon.notifications))
    fed, heartbeat = daemon.notifications.count("WATCHDOG=1"), daemon.status()["heartbeat"]
    wait_for(lambda: daemon.status()["heartbeat"] > heartbeat + 2)
    assert daemon.notifications.count("WATCHDOG=1") == fed
    assert "STUCK" in daemon.run("status", expect=1).stdout


@pytest.mark.field_fault
def test_an_error_in_each_mqtt_callback_costs_only_a_reconnection(start_site):
    code = """
from edgephm.outputs.mqtt.publisher import Publisher
from edgephm.sources.mqtt.source import Subscription
def fail_once(owner, name):
    original = getattr(owner, name)
    def failing(*arguments):
        setattr(owner, name, original)
        raise RuntimeError(f"{owner.__name__}.{name}")
    setattr(owner, name, failing)
for name in ("_connected", "_subscribed", "on_ready", "on_message"):
    fail_once(Subscription, name)
for name in ("_connected", "_subscribed", "on_ready", "on_answer"):
    fail_once(Publisher, name)
take = Subscription.take
Subscription.take = lambda self, message: 1 / 0 if message.payload == b"poison" else take(self, message)
"""
    site = start_site(command=sabotaged(code))
    wait_for(lambda: site.daemon.status()["brokers"]["mqtt_input"])
    site.send([b"poison"])
    site.raise_arcing()
    assert len(site.stored()) == 34
    assert "giving up a message on dga/T1" in site.daemon.log
    assert site.daemon.log.count("\nRuntimeError: ") >= 1


@pytest.mark.field_fault
def test_a_stopped_monitor_a_frozen_one_and_a_dead_daemon_differ_and_clear_nothing(start_site, broker):
    site = start_site(broker.toml() + T1_OVER_MQTT + "[transformers.T1.alarms]\ninterval = 1\n", broker)
    site.raise_arcing()
    site.seen.wait_for("T1/alarm/stale", active=True)
    site.send(arcing(30)[-1] | {"time": payload(hour)["time"]} for hour in range(34, 200))
    site.seen.wait_for("T1/alarm/sensor", active=True)
    site.daemon.kill()
    site.seen.wait_for("status", online=False)
    assert site.retained()["edgephm/north/T1/alarm/gassing"]["active"]
    assert site.seen.records("T1/event", alarm="gassing", event="cleared") == []


@pytest.mark.field_fault
def test_clock_steps_are_marked_purge_nothing_and_blind_nothing(start_site, broker, tmp_path):
    offset = tmp_path / "offset"
    code = f"import os, time\nreal = time.time\ntime.time = lambda: real() + float(os.readlink('{offset}'))"

    def set_clock(seconds):
        (tmp_path / "next").symlink_to(str(seconds))
        (tmp_path / "next").replace(offset)

    def send(payloads):
        total = len(site.seen.records("T1/reading")) + len(payloads)
        site.send(map(timeless, payloads))
        wait_for(lambda: len(site.seen.records("T1/reading")) == total)
        return site.seen.records("T1/reading")[-len(payloads) :]

    set_clock(HOUR - tmp_path.stat().st_mtime)
    site = start_site('keep_readings = "30d"\n' + broker.toml() + T1_OVER_MQTT, broker, command=sabotaged(code))
    assert "clock is not set" in site.seen.wait_for("gateway/event")["message"]
    assert all(record["doubtful_time"] and record["time"].startswith("1970") for record in send(healthy(20)))

    set_clock(0)
    today = send(healthy(20, start=20))
    assert [record["doubtful_time"] for record in today] == [True] + [False] * 19
    assert all(
        rate is None for record in today for rates in record["prognosis"]["rates"].values() for rate in rates.values()
    )

    set_clock(-HOUR)
    assert [record["doubtful_time"] for record in send(arcing(40))] == [True, False, False, False]
    site.seen.wait_for("T1/event", alarm="gassing", severity="critical")
    assert len(site.stored()) == 44
    assert site.seen.records("T1/event", alarm="stale") == []


@pytest.mark.parametrize("damage", ["zero-filled", "emptied", "halved"])
@pytest.mark.field_fault
def test_a_damaged_store_is_set_aside_and_monitoring_resumes(site, damage):
    site.send(healthy(200))
    site.count("readings", 200)
    site.daemon.stop()
    database = site.daemon.state_dir / DATABASE
    content = database.read_bytes()
    database.write_bytes({"zero-filled": bytes(len(content)), "emptied": b"", "halved": content[:30_000]}[damage])
    site.daemon.start()
    assert "history was lost" in site.seen.wait_for("gateway/event", alarm="system", severity="warning")["message"]
    assert (site.daemon.state_dir / "damaged-1.db").exists()
    site.send(healthy(30, start=200) + arcing(230))
    site.seen.wait_for("T1/event", alarm="gassing", severity="critical")


def test_damage_found_while_running_costs_the_history_but_not_the_alarms(site):
    alarm = site.raise_arcing()
    site.send(arcing(30, hours=300)[4:])
    site.count("readings", 330)
    site.daemon.stop()
    database = site.daemon.state_dir / DATABASE
    content = bytearray(database.read_bytes())
    page = content.index(pack_values(site.stored()[0].values)) // 4096 * 4096
    content[page : page + 4096] = bytes(4096)
    database.write_bytes(content)
    site.daemon.start()
    site.send([payload(0)])
    site.seen.wait_for("gateway/event", alarm="system", event="raised")
    assert wait_for(lambda: site.alarm("gassing"))["since"] == alarm["since"]


@pytest.mark.field_fault
def test_with_the_disk_full_alarms_go_out_and_input_stays_unacknowledged(site):
    def limit_files(size):
        resource.prlimit(site.daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    site.send(healthy(30))
    site.seen.wait_for("T1/reading", time=payload(29)["time"])
    limit_files(0)
    site.send(arcing(30))
    event = site.seen.wait_for("T1/event", alarm="gassing", severity="critical")
    assert "Nothing can be stored" in site.seen.wait_for("gateway/event", severity="critical")["message"]
    assert len(site.stored()) == 30

    limit_files(resource.RLIM_INFINITY)
    site.seen.wait_for("T1/reading", time=arcing(30)[-1]["time"])
    site.seen.wait_for("gateway/event", event="cleared")
    assert site.seen.records("T1/event", id=event["id"]) == [event]

    limit_files(0)
    site.send(arcing(34))
    site.count("readings", 38)
    site.restart()
    wait_for(lambda: len(site.stored()) == 38, "the broker to send the unacknowledged readings again")


@pytest.mark.field_fault
def test_an_emptied_kernel_cache_is_rebuilt(tmp_path):
    (tmp_path / "kernels.py").write_text("from edgephm.jit import kernel\n@kernel()\ndef twice(x): return 2 * x\n")
    code = "import kernels; print(kernels.twice(21), sum(kernels.twice.stats.cache_hits.values()))"

    def run():
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env, text=True).split()

    assert run() == ["42", "0"]
    for pattern in ("*.nbi", "*.nbc"):
        for file in tmp_path.rglob(pattern):
            file.write_bytes(b"")
        assert run() == ["42", "0"]
    assert run() == ["42", "1"]


@pytest.mark.field_fault
def test_without_numba_the_diagnoses_and_alarms_are_the_same(start_site, tmp_path):
    (tmp_path / "numba.py").write_text("raise ImportError('no wheel for this machine')")
    site = start_site(env={"PYTHONPATH": str(tmp_path), "PYTHONWARNINGS": "error::RuntimeWarning"})
    site.raise_arcing()
    (tmp_path / "log.csv").write_text(as_csv(healthy(30) + arcing(30)))

    def essence(found, *keys):
        return [[record[key] for key in keys] for record in found]

    keys = ("time", "status", "fault", "candidates", "methods")
    assert essence(site.seen.records("T1/reading"), *keys) == essence(records("diagnose", tmp_path / "log.csv"), *keys)
    keys = ("time", "alarm", "event", "severity", "fault", "message")
    assert essence(site.seen.records("T1/event"), *keys) == essence(records("replay", tmp_path / "log.csv"), *keys)


def test_a_damaged_alarm_state_is_learned_again_from_the_history(site):
    site.raise_arcing()
    site.daemon.stop()
    with contextlib.closing(sqlite3.connect(site.daemon.state_dir / DATABASE)) as database, database:
        database.execute("UPDATE transformers SET durable = x'c1' WHERE name = 'T1'")
    site.daemon.start()
    assert wait_for(lambda: site.alarm("gassing"))["active"]
    assert "alarm state of T1 was damaged" in site.alarm("system", "gateway")["message"]
