"""Ten simulated years of hourly readings for ten transformers through the real daemon, and the bytes that one costs.

Run as `python -m benchmarks.soak`. Each year also has a reload, a broker restart, an operator's action and a page view.
"""

import json
import sys
import urllib.request
from collections.abc import Iterator
from typing import NamedTuple

import psutil

from benchmarks.site import running_broker, running_daemon, subscribed
from edgephm.store.database import DATABASE
from edgephm.times import HOUR, YEAR, iso
from tests.support.gassing import HOT_SPOT, START, payload
from tests.support.ports import free_port
from tests.support.waiting import wait_for

YEARS, TRANSFORMERS = 10, 10
HOURS_A_YEAR = int(YEAR / HOUR)
HOURS_A_BATCH = 500
MIB = 1 << 20


class YearEnd(NamedTuple):
    year: int
    readings: int
    resident_mib: float
    descriptors: int
    threads: int
    stored_bytes_a_reading: int


def reading(hour: int) -> str:
    """A hot spot makes gas late in each year, and the oil is treated at new year."""
    amount = max(0.0, hour % HOURS_A_YEAR / HOURS_A_YEAR - 0.8)
    return json.dumps(payload(hour, HOT_SPOT, amount) | {"time": iso(START - YEARS * YEAR + hour * HOUR)})


def soak() -> Iterator[YearEnd]:
    port = free_port()
    with running_broker(persistent=True) as broker:
        toml = f'{broker.toml()}[web]\nlisten = "127.0.0.1:{port}"\n{subscribed(TRANSFORMERS)}'
        with running_daemon(toml) as daemon:
            process, monitors = psutil.Process(daemon.process.pid), broker.client()

            def settle(hours: int) -> None:
                def settled() -> bool:
                    status = daemon.status()
                    taken = all(each["counters"]["readings"] == hours for each in status["transformers"])
                    return taken and all(status["brokers"].values()) and not status["outbox"]

                wait_for(lambda: monitors.paho.is_connected() and settled())

            settle(0)
            for year in range(1, YEARS + 1):
                for start in range((year - 1) * HOURS_A_YEAR, year * HOURS_A_YEAR, HOURS_A_BATCH):
                    hours = range(start, min(start + HOURS_A_BATCH, year * HOURS_A_YEAR))
                    for content in map(reading, hours):
                        for number in range(TRANSFORMERS):
                            monitors.paho.publish(f"dga/T{number}", content, qos=1)
                    settle(hours.stop)
                daemon.reload(toml)
                broker.stop()
                broker.start()
                daemon.run("ack", "T0")
                urllib.request.urlopen(f"http://127.0.0.1:{port}/").close()
                settle(year * HOURS_A_YEAR)
                readings = year * HOURS_A_YEAR * TRANSFORMERS
                size = (daemon.state_dir / DATABASE).stat().st_size // readings
                resident = round(process.memory_info().rss / MIB, 1)
                yield YearEnd(year, readings, resident, process.num_fds(), process.num_threads(), size)


def bytes_written_a_reading(readings: int) -> float:
    """The dearest case, and the usual one: a commit for each reading."""
    brisk = "[transformers.T0.alarms]\ninterval = 1\n"  # makes the daemon tick often, so that this is soon over
    with running_broker() as broker, running_daemon(broker.toml() + subscribed(1) + brisk) as daemon:
        seen, process = broker.client("edgephm/#"), psutil.Process(daemon.process.pid)
        seen.wait_for("status", online=True)
        before = process.io_counters().write_bytes
        for hour in range(readings):
            seen.publish("dga/T0", payload(hour))
            seen.wait_for("T0/reading", time=payload(hour)["time"])
            heartbeat = daemon.status()["heartbeat"]
            wait_for(lambda heartbeat=heartbeat: daemon.status()["heartbeat"] > heartbeat)
        return (process.io_counters().write_bytes - before) / readings


if __name__ == "__main__":
    ends = []
    for end in soak():
        print(end, flush=True)
        ends.append(end)
    print(f"{bytes_written_a_reading(300):,.0f} bytes written for each reading")
    second, last = ends[1], ends[-1]
    flat = last.resident_mib - second.resident_mib < 5 and last.descriptors <= second.descriptors + 1
    sys.exit(not (flat and last.threads <= second.threads + 1))
