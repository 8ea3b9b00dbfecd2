"""What the daemon costs a gateway: idle processor time, memory, and the time to start."""

import contextlib
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil
from edgephm_sim.modbus import SimulatedLine, SimulatedMonitor

from benchmarks.row import Row
from benchmarks.site import running_broker, running_daemon, scratch, subscribed
from edgephm.cli.main import COMMANDS
from edgephm.sources.modbus.profile import load_profile
from tests.support.command import EDGEPHM
from tests.support.gassing import HEALTHY, payload
from tests.support.ports import free_port
from tests.support.waiting import wait_for

MONITORS = 10
SETTLING_SECONDS, IDLE_SECONDS = 10, 120
REPEATS = 7
RESIDENT_MIB, PRIVATE_MIB = 165, 71
ROOT = Path(__file__).parent.parent


def median_seconds(task: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        task()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def command_seconds(*arguments: object) -> float:
    return median_seconds(lambda: subprocess.run([*EDGEPHM, *map(str, arguments)], capture_output=True, check=True))


def starting() -> Iterator[Row]:
    with running_broker() as broker, running_daemon(broker.toml() + subscribed(1)) as daemon:
        seen = broker.client("edgephm/#")
        seen.wait_for("status", online=True)
        yield Row("`status`", "s", command_seconds("status", "-c", daemon.config), "budget", 0.25)
        times = []
        for hour in range(REPEATS):
            daemon.stop()
            seen.publish("dga/T0", payload(hour))
            started = time.perf_counter()
            daemon.spawn()
            seen.wait_for("T0/reading", time=payload(hour)["time"])
            times.append(time.perf_counter() - started)
    yield Row("`run`: start to first published diagnosis", "s", statistics.median(times), "budget", 1)
    gases = ("--h2", 310, "--ch4", 95, "--c2h6", 14, "--c2h4", 140, "--c2h2", 180)
    yield Row("`diagnose`: start to first diagnosis", "s", command_seconds("diagnose", *gases), "budget", 1)
    yield Row("`--help`", "s", command_seconds("--help"), "budget", 0.25)
    seconds = {name: command_seconds(name, "--help") for commands in COMMANDS.values() for name in commands}
    slowest = max(seconds, key=seconds.__getitem__)
    yield Row(f"The slowest command's `--help` (`{slowest}`)", "s", seconds[slowest], "budget", 0.25)


@contextlib.contextmanager
def without_extras() -> Iterator[list[str]]:
    """Yield the command of a fresh install of this checkout. Numba imports SciPy, cffi and YAML wherever they are."""
    with scratch() as folder:
        python, uv = str(folder / "bin" / "python"), [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--python", python, "--compile-bytecode", ROOT], check=True)
        yield [python, "-I", "-m", "edgephm"]


def memory(what: str, pid: int) -> Iterator[Row]:
    """Private memory is what no file backs, so the kernel can neither share nor drop it."""
    used = psutil.Process(pid).memory_info()
    yield Row(f"Resident memory, {what}", "MiB", used.rss / (1 << 20), "budget", RESIDENT_MIB)
    yield Row("Of that, private", "MiB", (used.rss - used.shared) / (1 << 20), "budget", PRIVATE_MIB)


def subscribing(command: list[str]) -> Iterator[Row]:
    with running_broker() as broker, running_daemon(broker.toml() + subscribed(1), command=command) as daemon:
        seen = broker.client("edgephm/#")
        seen.wait_for("status", online=True)
        seen.publish("dga/T0", payload(0))
        seen.wait_for("T0/reading")
        yield from memory("no extra, one monitor over MQTT", daemon.process.pid)


def processor_seconds(process: psutil.Process) -> float:
    """From the scheduler's own nanoseconds: the usual counters tick too coarsely for an idle process."""
    return sum(int(Path(f"/proc/{thread.id}/schedstat").read_text().split()[0]) for thread in process.threads()) / 1e9


def idling(command: list[str]) -> Iterator[Row]:
    """Each monitor has a bus of its own, the dearest way, and the broker, the page and the watchdog are all on."""
    with contextlib.ExitStack() as stack:
        toml = stack.enter_context(running_broker()).toml() + f'[web]\nlisten = "127.0.0.1:{free_port()}"\n'
        for number in range(MONITORS):
            monitor = SimulatedMonitor(load_profile("vaisala-opt100"))
            monitor.set(HEALTHY)
            line = stack.enter_context(SimulatedLine("tcp://127.0.0.1:0", [monitor]))
            toml += f'[transformers.T{number}.modbus]\nurl = "{line.url}"\nprofile = "vaisala-opt100"\npoll = 60\n'
        daemon = stack.enter_context(running_daemon(toml, command=command, env={"WATCHDOG_USEC": "120000000"}))
        wait_for(lambda: all(each["latest"] for each in daemon.status()["transformers"]))
        time.sleep(SETTLING_SECONDS)
        process = psutil.Process(daemon.process.pid)
        before = processor_seconds(process)
        time.sleep(IDLE_SECONDS)
        share = 100 * (processor_seconds(process) - before) / IDLE_SECONDS
        yield Row(f"Idle CPU, {MONITORS} monitors polled each minute", "% of a core", share, "budget", 0.05)
        yield from memory("the same, with no extra", process.pid)


def rows() -> Iterator[Row]:
    yield from starting()
    with without_extras() as command:
        yield from subscribing(command)
        yield from idling(command)


if __name__ == "__main__":
    print(*rows(), sep="\n")
