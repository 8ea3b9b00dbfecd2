"""The real daemon's page for ten years of simulated hourly readings, from the request to the last byte."""

import contextlib
import time
from collections.abc import Iterator
from urllib.request import ProxyHandler, build_opener

from benchmarks.row import Row
from benchmarks.site import scratch
from edgephm.daemon.control_client import ask
from edgephm.daemon.requests import Rebuild
from edgephm.store.database import DATABASE
from edgephm.store.store import Store
from tests.outputs.web.station import readings
from tests.support.daemon import Daemon
from tests.support.ports import free_port

DAYS = 3652.5
REQUESTS = 5


def seconds_to_fetch(url: str) -> float:
    start = time.perf_counter()
    with build_opener(ProxyHandler({})).open(url) as reply:
        page = reply.read()
    elapsed = time.perf_counter() - start
    assert f"{DAYS * 24:,.0f}".encode() in page, "the page does not show every reading"
    return elapsed


def rows() -> Iterator[Row]:
    listen = f"127.0.0.1:{free_port()}"
    toml = f'[web]\nlisten = "{listen}"\n[transformers.T1]\n'
    with scratch() as folder, contextlib.closing(Daemon(folder, toml)) as daemon:
        daemon.state_dir.mkdir()
        with contextlib.closing(Store(daemon.state_dir / DATABASE)) as store:
            entry = store.new_entry("T1")
            for reading in readings("T1", DAYS, until=time.time()):
                store.add_reading(entry, reading)
            store.commit()
        daemon.start()
        ask(daemon.state_dir, Rebuild("T1"))  # waits until the history has been judged
        # The slowest is usually the first, which also loads and compiles the templates.
        slowest = max(seconds_to_fetch(f"http://{listen}/?transformer=T1&span=all") for _ in range(REQUESTS))
        yield Row(f"Web page, ten years of hourly readings, slowest of {REQUESTS}", "s", slowest, "budget", 1.0)


if __name__ == "__main__":
    print(*rows(), sep="\n")
