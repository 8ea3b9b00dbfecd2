import contextlib
from pathlib import Path

import pytest
from edgephm_sim.modbus import SimulatedLine, SimulatedMonitor

from edgephm.sources.modbus.profile import load_profile
from edgephm.store.database import DATABASE
from edgephm.store.store import Store
from tests.support.gassing import HEALTHY, T1_OVER_MQTT, payload
from tests.support.ports import free_port
from tests.support.waiting import wait_for

POLLS_A_DAY = 1440


@pytest.mark.field_fault
def test_a_days_unchanged_polls_and_a_dead_monitor_write_nothing(start_daemon):
    monitor = SimulatedMonitor(load_profile("vaisala-opt100"))
    monitor.set(HEALTHY)
    with SimulatedLine("tcp://127.0.0.1:0", [monitor]) as line:
        urls = {"T1": line.url, "T2": f"tcp://127.0.0.1:{free_port()}"}
        table = '[transformers.{}.modbus]\nurl = "{}"\nprofile = "vaisala-opt100"\npoll = {}\n'
        daemon = start_daemon(table.format("T1", urls["T1"], 0.002) + table.format("T2", urls["T2"], 0.1))
        wait_for(lambda: daemon.transformer("T1")["latest"] and daemon.transformer("T2")["alarms"])
        daemon.run("ack", "T2")  # returns once everything so far is committed

        def written():
            return (daemon.state_dir / f"{DATABASE}-wal").stat().st_size, daemon.log

        before, polls = written(), daemon.transformer("T1")["counters"]["polls"]
        wait_for(lambda: daemon.transformer("T1")["counters"]["polls"] > polls + POLLS_A_DAY, timeout=200)
        assert written()[0] == before[0]
        assert written()[1].count("\n") <= before[1].count("\n") + 5


def test_a_sent_reading_is_crossed_off_with_the_next_commit_that_is_needed(gateway):
    store = gateway.core.store
    gateway.hourly([payload(0)])
    (message,) = store.outbox.next_readings(0, 10, ())
    store.outbox.reading_sent(message)
    before = Path(f"{store.path}-wal").stat().st_size
    gateway.core.commit()
    assert (Path(f"{store.path}-wal").stat().st_size, store.outbox.depth) == (before, 0)
    gateway.hourly([payload(1)])
    gateway.restart()
    assert gateway.core.store.outbox.depth == 1


def test_a_clean_stop_leaves_no_reading_to_be_sent_again(broker, start_daemon):
    seen, daemon = broker.client("edgephm/#"), start_daemon(broker.toml() + T1_OVER_MQTT)
    seen.wait_for("status", online=True)
    seen.publish("dga/T1", payload(0))
    seen.wait_for("T1/reading")
    daemon.stop()
    with contextlib.closing(Store(daemon.state_dir / DATABASE)) as store:
        assert store.outbox.depth == 0
