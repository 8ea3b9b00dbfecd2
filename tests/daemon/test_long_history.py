"""What a long history, and a disk that it has filled, may cost. benchmarks/long_history.py has the full size."""

import contextlib
import resource
import shutil
import threading
import tracemalloc
from datetime import UTC
from pathlib import Path

import numpy as np
import pytest

from edgephm.config.settings import Settings
from edgephm.daemon import startup
from edgephm.daemon.control import ControlServer
from edgephm.daemon.requests import Rebuild, Status, ask
from edgephm.errors import InputError
from edgephm.outputs.web.pages import Pages
from edgephm.reading import Reading
from edgephm.store.database import DATABASE
from edgephm.store.history import History
from edgephm.store.store import Store
from edgephm.times import HOUR, MINUTE
from tests.outputs import records
from tests.outputs.web.station import CLEAN, NOW
from tests.support.gassing import HEALTHY, arcing, healthy, payload
from tests.support.gateway import Gateway, reading_of
from tests.support.store import tidy
from tests.support.waiting import wait_for

QUICK_TICKS = {"WATCHDOG_USEC": "1000000"}


def every(seconds, count, until):
    values = tuple(CLEAN.tolist())
    return [Reading("T1", time, values) for time in (until - seconds * np.arange(count)[::-1]).tolist()]


@pytest.mark.parametrize("rolled_up", [False, True])
def test_the_page_of_a_whole_history_takes_no_more_memory_for_a_longer_one(rolled_up, tmp_path):
    def peak(count):
        with contextlib.closing(Store(path := tmp_path / f"{count}.db")) as store:
            entry = store.new_entry("T1")
            for reading in every(MINUTE, count, NOW):
                store.add_reading(entry, reading)
            tidy(store) if rolled_up else store.commit()
        tracemalloc.start()
        with History.open(path) as history:
            reply = Pages(UTC).transformer(records.summary(), history, {"format": "json"})
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert f"{count:,}" in reply.body.decode()
        return most

    assert peak(40_000) < peak(8_000) + 1e6


def test_one_sample_is_imported_without_reading_or_sorting_the_monitors_history(tmp_path):
    with contextlib.closing(Gateway(tmp_path)) as gateway:
        gateway.load(every(5, 20_000, gateway.true_time))
        connection, steps, queries = gateway.core.store._connection, [], set()
        connection.set_progress_handler(lambda: steps.append(1), 100)
        gateway.load([reading_of("T1", gateway.true_time - HOUR, HEALTHY, "lab")])
        assert len(steps) < 50

        connection.set_trace_callback(queries.add)
        gateway.act("rebaseline", reason="calibrated", insist=True)
        gateway.core.store.history.trend("T1", 0, gateway.true_time, 380)
        next(gateway.core.store.history.readings("T1"))
        connection.set_trace_callback(None)
        selects = [query.replace("Inf", "1e999") for query in queries if query.startswith("SELECT")]
        plans = [step[-1] for query in selects for step in connection.execute(f"EXPLAIN QUERY PLAN {query}")]
        assert len(selects) > 10
        assert [plan for plan in plans if "TEMP" in plan or plan.startswith("SCAN readings")] == []


def test_the_daemon_rolls_up_what_it_stores(start_site):
    site = start_site(env=QUICK_TICKS)
    site.send(payload(half / 2) for half in range(48))
    site.send([payload(24), payload(48)])

    def rollups():
        with History.open(site.daemon.state_dir / DATABASE) as history:
            return history._connection.execute("SELECT count(*) FROM reading_rollups").fetchone()[0]

    wait_for(lambda: rollups() == 1)


@pytest.mark.parametrize("is_healthy", [True, False])
def test_a_command_waits_for_a_long_relearning_while_the_daemon_is_healthy(is_healthy, tmp_path):
    checks = threading.Semaphore(0)

    def answer(request):
        if isinstance(request, Status):
            checks.release()
            return {"healthy": is_healthy}
        return all(checks.acquire(timeout=60) for _ in range(3))

    with contextlib.closing(ControlServer(tmp_path, answer)) as server:
        server.keep_listening()
        with contextlib.nullcontext() if is_healthy else pytest.raises(InputError, match="stopped making progress"):
            assert ask(tmp_path, Rebuild("T1"), check_every=0.01) == b"true"
        checks.release(3)


def test_systemd_is_asked_for_time_while_a_store_is_converted(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).parents[1] / "fixtures/store-1.db", tmp_path / DATABASE)
    settings, told = Settings(state_dir=tmp_path), []
    monkeypatch.setattr("edgephm.store.database._STEPS_BETWEEN_SIGNS_OF_LIFE", 1000)
    monkeypatch.setattr(startup, "notify", lambda *lines: told.extend(lines))
    with startup.open_core(settings, startup.diagnosers_for(settings)):
        assert told.count("EXTEND_TIMEOUT_USEC=1200000000") > 1


def test_with_no_room_for_its_control_socket_the_daemon_says_so_and_goes_on(start_site):
    site = start_site(env=QUICK_TICKS)
    site.daemon.stop()
    (obstacle := site.daemon.state_dir / "control.sock").mkdir()
    site.daemon.start()
    assert "cannot reach the daemon" in site.seen.wait_for("gateway/event", event="raised")["message"]
    obstacle.rmdir()
    site.seen.wait_for("gateway/event", event="cleared")
    assert site.daemon.status()["problems"] == []


def test_on_a_disk_that_stays_full_the_daemon_starts_again_and_again_and_alarms_from_memory(start_site):
    limit = [resource.RLIM_INFINITY]
    site = start_site(
        env=QUICK_TICKS,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit[0], resource.RLIM_INFINITY)),
    )
    site.send(healthy(30))
    site.seen.wait_for("T1/reading", time=payload(29)["time"])
    limit[0] = 0
    for stop in (site.daemon.stop, site.daemon.kill):
        site.restart(stop)
    assert "Nothing can be stored" in site.alarm("system", "gateway")["message"]
    assert "Alarms still go out" in site.alarm("system", "gateway")["advice"]
    site.send(arcing(30))
    site.seen.wait_for("T1/event", alarm="gassing", severity="critical")

    resource.prlimit(site.daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    site.seen.wait_for("gateway/event", event="cleared")
    wait_for(lambda: len(site.stored()) == 34)
