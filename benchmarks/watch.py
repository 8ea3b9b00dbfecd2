"""`edgephm watch --fleet` on a terminal, with a simulated fleet whose state is retained at the broker.

Run as `python -m benchmarks.watch [TRANSFORMERS]`; 10,000 by default.
"""

import contextlib
import logging
import os
import pty
import select
import subprocess
import sys
import time

import msgspec
import psutil
from msgspec import structs

from benchmarks.row import Row
from benchmarks.site import running_broker, scratch
from edgephm.records.event import Event
from edgephm.records.status import Presence
from edgephm.records.summary import Summary
from edgephm.times import HOUR, as_datetime
from tests.support.broker import Client
from tests.support.command import EDGEPHM
from tests.support.gassing import arcing, healthy
from tests.support.gateway import Gateway

PER_GATEWAY = 50
LINES = 40
REASON = "From its summary"  # which `watch` subscribes to last
RESTING = 3.0  # seconds
EVENTS = 20


def specimens(now: float) -> list[Summary]:
    """Summaries as a real gateway makes them: nine in ten are sound."""
    with scratch() as folder, contextlib.closing(Gateway(folder, now=now - 104 * HOUR)) as gateway:
        gateway.hourly(healthy(100))
        sound = gateway.status().summary
        gateway.hourly(arcing(100))
        return [structs.replace(each, current_until=None) for each in [sound] * 9 + [gateway.status().summary]]


def retain_fleet(client: Client, count: int, summaries: list[Summary]) -> None:
    for gateway in (f"g{number}" for number in range(count // PER_GATEWAY)):
        names = [f"T{number}" for number in range(PER_GATEWAY)]
        messages = [("status", Presence(gateway=gateway, online=True, version="1", transformers=names))]
        for number, name in enumerate(names):
            summary, own = summaries[number % len(summaries)], {"gateway": gateway, "transformer": name}
            alarms = [structs.replace(alarm, **own, state="acknowledged") for alarm in summary.alarms]
            messages += [(f"{name}/alarm/{alarm.alarm}", alarm) for alarm in alarms]
            messages += [(f"{name}/summary", structs.replace(summary, **own, alarms=alarms, reason=REASON))]
            messages += [(f"{name}/reading", summary.latest)]
        for topic, record in messages:
            sent = client.paho.publish(f"edgephm/{gateway}/{topic}", msgspec.json.encode(record), qos=1, retain=True)
        sent.wait_for_publish()


def read_until(terminal: int, wanted: str | None, patience: float) -> None:
    """Read the screen until some words are on it; or with none, for the whole time."""
    seen, deadline = b"", time.monotonic() + patience
    while (left := deadline - time.monotonic()) > 0:
        if select.select([terminal], [], [], left)[0]:
            seen = seen[-1000:] + os.read(terminal, 1 << 16)
            if wanted and wanted.encode() in seen:
                return
    assert not wanted, f"watch never showed {wanted}: {seen}"


def show_event(client: Client, terminal: int, name: str) -> float:
    """Publish one, and return the seconds until it is on the screen."""
    where = {"id": name, "gateway": "g0", "transformer": "T0", "time": as_datetime(time.time())}
    event = Event(**where, alarm="gassing", event="raised", severity="warning", message=f"Event {name}.", advice="")
    began = time.perf_counter()
    client.paho.publish("edgephm/g0/T0/event", msgspec.json.encode(event), qos=1)
    read_until(terminal, event.message, 60)
    return time.perf_counter() - began


def main(count: int) -> None:
    logging.disable(logging.CRITICAL)
    with running_broker() as broker:
        client = broker.client()
        retain_fleet(client, count, specimens(time.time()))
        terminal, screen = pty.openpty()
        command = [*EDGEPHM, "watch", "--fleet", "--port", str(broker.port)]
        size = {"TERM": "xterm", "LINES": str(LINES), "COLUMNS": "160"}
        watch = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=screen, env=os.environ | size)
        try:
            began = time.perf_counter()
            read_until(terminal, REASON, 60)
            show_event(client, terminal, "first")  # it waits at the broker, behind the retained messages
            start_up, delays = time.perf_counter() - began, []
            read_until(terminal, None, RESTING)
            for number in range(EVENTS):
                delays.append(show_event(client, terminal, f"number {number}"))
                read_until(terminal, None, 0.11)
            watch.cpu_percent()
            read_until(terminal, None, RESTING)
            busy, memory = watch.cpu_percent(), watch.memory_info().rss / (1 << 20)
        finally:
            watch.kill()
            watch.wait()
    what = f"`watch --fleet`, {count:,} transformers"
    print(Row(f"{what}: from its start until it has the whole fleet", "s", start_up, "budget", 10))
    print(Row(f"{what}: an event is shown, slowest of {EVENTS}", "s", max(delays), "budget", 0.5))
    print(Row(f"{what}: drawing the table twice a second", "% of a core", busy, "budget", 20))
    print(Row(f"{what}: memory", "MiB", memory, "budget", 250))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
