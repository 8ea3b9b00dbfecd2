"""What a scrape of /metrics costs a gateway that has as many transformers as are allowed."""

import contextlib
import time
from collections.abc import Iterator
from urllib.request import ProxyHandler, build_opener

from benchmarks.row import Row
from benchmarks.site import scratch
from edgephm.config.settings import MAX_TRANSFORMERS
from edgephm.daemon.requests import ask
from edgephm.daemon.writer import Writer, assess_loaded, load_readings
from edgephm.times import HOUR
from tests.outputs.web.station import readings
from tests.support.daemon import Daemon
from tests.support.ports import free_port

SCRAPES = 5
BUDGET = 0.25  # s; alarms share the interpreter with a scrape


def seconds_to_scrape(listen: str) -> float:
    start = time.perf_counter()
    with build_opener(ProxyHandler({})).open(f"http://{listen}/metrics") as reply:
        body = reply.read()
    elapsed = time.perf_counter() - start
    assert body.count(b'edgephm_gas_ppm{gas="h2"') == MAX_TRANSFORMERS
    return elapsed


def rows() -> Iterator[Row]:
    listen, names = f"127.0.0.1:{free_port()}", [f"T{number}" for number in range(MAX_TRANSFORMERS)]
    toml = f'[web]\nlisten = "{listen}"\n' + "".join(f"[transformers.{name}]\n" for name in names)
    with scratch() as folder, contextlib.closing(Daemon(folder, toml)) as daemon:
        daemon.start()
        writer = Writer(lambda request: ask(daemon.state_dir, request), is_daemon=True)
        for name in names:
            load_readings(writer, name, readings(name, 2, time.time() // 1, HOUR))
            assess_loaded(writer, name)
        quickest = min(seconds_to_scrape(listen) for _ in range(SCRAPES))
    yield Row(f"A scrape of /metrics, {MAX_TRANSFORMERS} transformers", "s", quickest, "budget", BUDGET)


if __name__ == "__main__":
    for row in rows():
        print(row, flush=True)
