"""The real daemon's page for long simulated histories, from the request to the last byte, and the reports on them."""

import contextlib
import gzip
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks.row import Row
from benchmarks.site import scratch
from edgephm.daemon.requests import Rebuild, ask
from edgephm.store.database import DATABASE
from edgephm.store.store import Store
from edgephm.times import DAY, HOUR, YEAR, iso
from tests.outputs.web.station import readings
from tests.support.daemon import Daemon
from tests.support.ports import free_port
from tests.support.store import tidy

BUDGET = 0.3
REPORT_MIB = 5
HISTORIES = {"ten years of hourly readings": (10 * YEAR, HOUR), "a year of 5-second readings": (YEAR, 5)}
DAYS_AT_ONCE = 30


def seconds_to_fetch(url: str, expected: bytes) -> float:
    start = time.perf_counter()
    with build_opener(ProxyHandler({})).open(Request(url, headers={"Accept-Encoding": "gzip"})) as reply:
        body = reply.read()
    elapsed = time.perf_counter() - start
    assert expected in gzip.decompress(body), f"{url} lacks {expected!r}"
    return elapsed


def views(length: float, now: float) -> Iterator[tuple[float, float]]:
    """From the whole history down to an hour by halves, each at the end and in the middle."""
    span = length
    while span >= HOUR:
        yield from ((now - span, now), (now - (length + span) / 2, now - (length - span) / 2))
        span /= 2


def write(database: Path, length: float, every: float, now: float) -> None:
    with contextlib.closing(Store(database)) as store:
        entry = store.new_entry("T1")
        for days_ago in reversed(range(0, round(length / DAY), DAYS_AT_ONCE)):
            for reading in readings("T1", min(DAYS_AT_ONCE, length / DAY - days_ago), now - days_ago * DAY, every):
                store.add_reading(entry, reading)
            tidy(store)


def measure(what: str, length: float, every: float) -> Iterator[Row]:
    listen, now = f"127.0.0.1:{free_port()}", time.time() // 1
    page, toml = f"http://{listen}/?transformer=T1", f'[web]\nlisten = "{listen}"\n[transformers.T1]\n'
    with scratch() as folder, contextlib.closing(Daemon(folder, toml)) as daemon:
        daemon.state_dir.mkdir()
        write(daemon.state_dir / DATABASE, length, every, now)
        daemon.start()
        ask(daemon.state_dir, Rebuild("T1"))  # waits until the history has been judged
        first = seconds_to_fetch(page, b"Logbook")
        yield Row(f"Web page, {what}: the first after a start, which compiles templates", "s", first, "budget", 1)
        slowest = max(
            seconds_to_fetch(page, b"Logbook")
            + seconds_to_fetch(f"{page}&format=json&from={iso(since)}&to={iso(until)}", b'"c2h2"')
            for since, until in views(length, now)
        )
        yield Row(f"Web page and its readings, {what}: the slowest view", "s", slowest, "budget", BUDGET)
        size = len(daemon.run("report", "-o", "-").stdout) / 2**20
        yield Row(f"Report, {what}", "MiB", size, "budget", REPORT_MIB)


def rows() -> Iterator[Row]:
    for what, (length, every) in HISTORIES.items():
        yield from measure(what, length, every)


if __name__ == "__main__":
    for row in rows():
        print(row, flush=True)
