"""A real daemon with two million simulated readings, five seconds apart, for one transformer.

The store starts in the first format. The daemon converts it and judges all of it; then come pages, a rebaseline, an
import of one sample, a void, a report, an export, a move, a restart and a purge. Through each, a second transformer's
readings are timed from the monitor to the subscriber, and a further one's arcing alarm likewise.
"""

import contextlib
import re
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np

from benchmarks.row import Row
from benchmarks.site import running_broker, scratch, subscribed
from edgephm.store.database import DATABASE
from edgephm.store.history import History
from edgephm.store.schema import APPLICATION_ID, MIGRATIONS
from edgephm.times import DAY, iso
from tests.outputs.web.station import CLEAN
from tests.support.broker import Client
from tests.support.command import EDGEPHM
from tests.support.daemon import Daemon
from tests.support.gassing import arcing, healthy, payload
from tests.support.ports import free_port
from tests.support.waiting import wait_for

READINGS = 2_000_000
EVERY = 5.0
SPARE = 7  # transformers, one for each alarm
MIB = 1 << 20
_PROBE_EVERY = 0.05
_PURGING_SOON = """
from edgephm.cli.main import main
from edgephm.daemon import service
service.HOUR = 1  # from the start to the first purge
main()
"""


def write_first_format(path: Path, until: float) -> None:
    noise = np.random.default_rng(1)
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 1; {MIGRATIONS[0]}")
        database.execute("INSERT INTO transformers VALUES (1, 'long', 1, NULL, NULL, NULL, ?)", (READINGS,))
        for turns in np.array_split(np.arange(READINGS) + 1, 1 + READINGS // 100_000):
            values = (CLEAN * noise.normal(1, 0.04, (len(turns), len(CLEAN)))).round(1)
            rows = zip((until - EVERY * (READINGS - turns)).tolist(), map(bytes, values), turns.tolist(), strict=True)
            database.executemany("INSERT INTO readings VALUES (1, ?, ?, 0, 0, NULL, ?, NULL)", rows)
        database.commit()
        database.execute("PRAGMA journal_mode = WAL")


def peak_mib(pid: int) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def temporary_mib(pid: int) -> float:
    """SQLite unlinks its temporary files at once, so they are found among the process's descriptors."""
    size = 0
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            size += descriptor.stat().st_size if "etilqs" in descriptor.readlink().name else 0
    return size / MIB


class Bench:
    def __init__(self, daemon: Daemon, client: Client) -> None:
        self.daemon, self.client = daemon, client
        self.temporary = self.memory = 0.0
        self._hours, self._spares = count(), count(1)

    def seconds(self, task: Callable[[], object], meanwhile: Callable[[], object] = lambda: None) -> float:
        started = time.perf_counter()
        with ThreadPoolExecutor() as pool:
            done = pool.submit(lambda: (task(), time.perf_counter())[1])
            while not done.done():
                self.temporary = max(self.temporary, temporary_mib(self.daemon.process.pid))
                meanwhile()
                time.sleep(_PROBE_EVERY)
        ended = done.result()
        self.memory = max(self.memory, peak_mib(self.daemon.process.pid))
        return ended - started

    def start(self) -> float:
        before = self.daemon.notifications.count("READY=1")
        self.daemon.spawn()
        return self.seconds(lambda: self.daemon.wait_until_ready(before))

    def during(self, what: str, task: Callable[[], object]) -> Row:
        spare, delays = f"T{next(self._spares)}", []
        for reading in healthy(30):
            self._delay(spare, reading, "reading", time=reading["time"])

        def probe() -> None:
            reading = payload(next(self._hours))
            delays.append(self._delay("T0", reading, "reading", time=reading["time"]))
            if len(delays) == 3:
                delays.append(self._delay(spare, arcing(30)[0], "event", alarm="gassing"))

        took = self.seconds(task, probe)
        return Row(f"Another transformer's longest wait, during {what} ({took:.1f} s)", "s", max(delays), "budget", 1)

    def _delay(self, name: str, reading: dict, topic: str, **fields: object) -> float:
        self.client.messages.clear()
        started = time.perf_counter()
        self.client.publish(f"dga/{name}", reading)
        self.client.wait_for(f"{name}/{topic}", **fields)
        return time.perf_counter() - started

    def command(self, *arguments: object) -> Row:
        """Its own memory: the peak is read while it runs, as a child's accounts begin with its parent's size."""
        started, peak = time.perf_counter(), 0.0
        with subprocess.Popen([*EDGEPHM, *arguments, "-c", self.daemon.config], stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with contextlib.suppress(OSError, TypeError):  # it has just ended
                    peak = peak_mib(process.pid)
                time.sleep(_PROBE_EVERY)
        assert process.returncode == 0
        return Row(f"`{arguments[0]}` ({time.perf_counter() - started:.1f} s)", "MiB", peak, "budget", 300)

    def stored(self) -> int:
        with History.open(self.daemon.state_dir / DATABASE) as history:
            return history.count("long")


def fetch(url: str) -> None:
    with build_opener(ProxyHandler({})).open(url) as reply:
        assert b'"ranges"' in reply.read()


def rows() -> Iterator[Row]:
    listen, now = f"127.0.0.1:{free_port()}", time.time()
    with running_broker() as broker, scratch() as folder:
        toml = f'{broker.toml()}[web]\nlisten = "{listen}"\n[transformers.long]\n{subscribed(1 + SPARE)}'
        toml += "[transformers.moved]\n"
        with contextlib.closing(daemon := Daemon(folder, toml, command=[sys.executable, "-c", _PURGING_SOON])):
            daemon.state_dir.mkdir()
            write_first_format(daemon.state_dir / DATABASE, now)
            bench = Bench(daemon, broker.client("edgephm/#"))
            yield Row(f"First start, converting {READINGS:,} readings", "s", bench.start(), "the unit's limit", 1200)
            bench.client.wait_for("status", online=True)

            def pages() -> None:
                for days in (1, 7, 30, 365, 3650) * 3:
                    fetch(f"http://{listen}/?transformer=long&format=json&from={iso(now - days * DAY)}")

            (sample := folder / "sample.csv").write_text(f"transformer,time,h2,ch4\nlong,{iso(now - DAY)},12,8\n")
            rebaseline = ("rebaseline", "long", "--reason", "calibrated", "--insist")
            yield bench.during("pages, while the history is judged and rolled up", pages)
            yield bench.during("a rebaseline", lambda: daemon.run(*rebaseline))
            yield bench.during("an import of one sample", lambda: daemon.run("import", sample, "--origin", "lab"))
            void = ("void", "long", iso(now - DAY), "--until", iso(now - DAY + 60), "--reason", "a trial", "--insist")
            yield bench.during("a void", lambda: daemon.run(*void))
            yield bench.during("pages", pages)
            yield bench.command("report", "-o", "-")
            yield bench.command("export")
            yield bench.command("move-out", "long", folder / "long.edgephm")
            move_in = ("move-in", folder / "long.edgephm", "--transformer", "moved")
            yield bench.during("a move in", lambda: daemon.run(*move_in))

            daemon.stop()
            daemon.configure(f'keep_readings = "30d"\n{toml}')
            yield Row("A later start", "s", bench.start(), "budget", 1)
            kept = 31 * DAY / EVERY
            yield bench.during("a purge", lambda: wait_for(lambda: bench.stored() < kept or time.sleep(1), "it", 3600))
            yield Row("The daemon's peak memory through all that", "MiB", bench.memory, "budget", 260)
            yield Row("Its largest temporary file", "MiB", max(bench.temporary, 1e-3), "budget", 16)


if __name__ == "__main__":
    for row in rows():
        print(row, flush=True)
