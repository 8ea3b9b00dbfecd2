"""What IEC 104, DNP3 and IEC 61850 together cost a gateway of 50 transformers, and how soon a master hears."""

import contextlib
import math
import time
from collections.abc import Iterator

import psutil

from benchmarks.footprint import processor_seconds
from benchmarks.row import Row
from benchmarks.site import running_broker, running_daemon, subscribed
from edgephm.config.scada import PROTOCOLS
from edgephm.times import HOUR, iso, parse_iso
from tests.outputs.scada.masters import Dnp3, Iec104, Iec61850, Master
from tests.support.broker import Client
from tests.support.gassing import START, arcing, healthy
from tests.support.ports import free_port
from tests.support.waiting import wait_for

TRANSFORMERS, HISTORY, FAULTS, BACKLOG = 50, 12, 10, 3000
SETTLING_SECONDS, IDLE_SECONDS = 5, 60
BLOCKS = {f"T{number}": number + 1 for number in range(TRANSFORMERS)}
SITE = f"all three servers, {TRANSFORMERS} transformers"


def rows() -> Iterator[Row]:
    """Two gateways take the same readings side by side. One has the servers, each with a master that takes all."""
    ports = {protocol: free_port() for protocol in ("iec104", "dnp3", "iec61850")}
    scada = "[scada.blocks]\n" + "".join(f"{name} = {block}\n" for name, block in BLOCKS.items())
    scada += "".join(f'[scada.{protocol}]\nlisten = "127.0.0.1:{port}"\n' for protocol, port in ports.items())
    first_hour = int((time.time() - START) // HOUR) - HISTORY - 1
    with contextlib.ExitStack() as stack:
        daemons, clients = [], []
        for tables in ("", scada):
            broker = stack.enter_context(running_broker())
            daemons.append(stack.enter_context(running_daemon(broker.toml() + subscribed(TRANSFORMERS) + tables)))
            clients.append(broker.client("edgephm/+/status"))
            clients[-1].wait_for("status", online=True)
        masters = [
            stack.enter_context(Iec104(ports["iec104"], BLOCKS)),
            stack.enter_context(Dnp3(ports["dnp3"], BLOCKS)),
            stack.enter_context(Iec61850(ports["iec61850"], BLOCKS, [f"PHM{name}" for name in ("gateway", *BLOCKS)])),
        ]
        for payload in healthy(HISTORY, first_hour):
            for client in clients:
                for name in BLOCKS:
                    client.publish(f"dga/{name}", payload)
        for master in masters:
            wait_for(lambda master=master: len(master.events(f"T{TRANSFORMERS - 1}/h2")) == HISTORY)
        time.sleep(SETTLING_SECONDS)

        processes = [psutil.Process(daemon.process.pid) for daemon in daemons]
        before = list(map(processor_seconds, processes))
        time.sleep(IDLE_SECONDS)
        plain, serving = (processor_seconds(each) - was for each, was in zip(processes, before, strict=True))
        yield Row(f"SCADA: more idle CPU, {SITE}", "% of a core", 100 * (serving - plain) / IDLE_SECONDS, "budget", 0.2)
        plain, serving = (each.memory_info().rss / (1 << 20) for each in processes)
        yield Row("SCADA: more resident memory, the same", "MiB", serving - plain, "budget", 40)

        fault = arcing(first_hour + HISTORY, 1)[0]
        delays = [_delays(clients[1], masters, name, fault) for name in list(BLOCKS)[:FAULTS]]
        for protocol in ports:
            what = f"SCADA: reading published to alarm at the {PROTOCOLS[protocol].title} master, slowest of {FAULTS}"
            yield Row(what, "s", max(each[protocol] for each in delays), "budget", 1)

        faulty, *sound = list(BLOCKS)[FAULTS:]
        rounds = math.ceil(BACKLOG / len(sound))
        for number, payload in enumerate(healthy(rounds), 1):
            for name in sound:
                clients[1].publish(f"dga/{name}", payload | {"time": iso(parse_iso(fault["time"]) + 30 * number)})
            if number % 10 == 0 or number == rounds:  # so that the broker holds none back
                stored = HISTORY + number
                wait_for(lambda n=stored: daemons[1].transformer(sound[-1])["counters"]["readings"] == n)
        what = f"SCADA: the same after a burst of {BACKLOG:,} readings, at the slowest master"
        yield Row(what, "s", max(_delays(clients[1], masters, faulty, fault).values()), "budget", 1)


def _delays(client: Client, masters: list[Master], name: str, fault: dict[str, object]) -> dict[str, float]:
    for master in masters:
        master.told.clear()
    delays, started = {}, time.perf_counter()
    client.publish(f"dga/{name}", fault)
    while len(delays) < len(masters):
        waiting = [master for master in masters if master.protocol not in delays]
        heard = wait_for(lambda: next((it for it in waiting if it.events(f"{name}/gassing_alarm")), None))  # noqa: B023
        delays[heard.protocol] = time.perf_counter() - started
    return delays


if __name__ == "__main__":
    print(*rows(), sep="\n")
