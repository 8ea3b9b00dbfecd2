"""`edgephm replay` and `edgephm import`, as whole commands, on ten years of hourly readings and on ten times that.

The simulated transformer has seasons, gaps, a fault and a degassing; the larger file is a fleet of ten of them, their
rows interleaved. Rates are by the wall clock and include start-up, with a warm Numba cache. The comparison of the two
sizes leaves start-up out, since it would flatter the larger: it subtracts the same command's time on two readings.

Memory is the most that the process ever holds, on two million readings of one transformer, five seconds apart.
`python -m benchmarks.history memory` measures only that. The cache is warm here too, as compiling takes some 100 MiB.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from subprocess import DEVNULL

from edgephm_sim.scenario import Scenario
from edgephm_sim.series import trace_lines

from benchmarks.row import Row
from edgephm.times import iso, parse_iso
from tests.support.command import EDGEPHM
from tests.support.daemon import Daemon

BUDGETS = {"replay": 50_000, "import": 40_000}  # readings a second
FLEET = 10
MANY = 2_000_000
MEMORY_BUDGET = 300  # MiB
DAEMON_BUDGET = 260
STRIDES = {"oldest first": 1, "newest first": -1, "unsorted": 1_236_067}  # from row to row, among the readings
TEN_YEARS = {
    "duration": "10y",
    "oil": {"seasons": {"gases": 0.1, "degrees": 12}, "degassing": [{"at": "6.3y"}]},
    "source": [{"fault": "T2", "at": "6y", "until": "6.25y", "rate": 3}],
    "monitor": {"outage": [{"at": f"{year}.5y", "lasts": "1d"} for year in range(10)]},
}


def write_log(path: Path, header: str, lines: list[str], transformers: int) -> int:
    with path.open("w") as file:
        file.write(f"transformer,{header}")
        file.writelines(f"T{number},{line}" for line in lines for number in range(transformers))
    return len(lines) * transformers


def seconds(*arguments: str | Path) -> float:
    started = time.perf_counter()
    subprocess.run([*EDGEPHM, *arguments], check=True, stdout=DEVNULL, stderr=DEVNULL)
    return time.perf_counter() - started


def best_seconds(command: str, log: Path, runs: int) -> float:
    """Each import goes into an empty store."""
    config, times = log.with_name("edgephm.toml"), []
    config.write_text('state_dir = "state"\n' + "".join(f"[transformers.T{number}]\n" for number in range(FLEET)))
    for _ in range(runs):
        shutil.rmtree(log.with_name("state"), ignore_errors=True)
        times.append(seconds(command, log, "-c", config))
    return min(times)


def speed_rows() -> Iterator[Row]:
    header, *lines = trace_lines(Scenario.model_validate(TEN_YEARS).series().starting(parse_iso("2015-01-01")))
    with tempfile.TemporaryDirectory() as folder:
        tiny, small, large = (Path(folder, f"{name}.csv") for name in ("tiny", "small", "large"))
        write_log(tiny, header, lines[:2], 1)
        few, many = write_log(small, header, lines, 1), write_log(large, header, lines, FLEET)
        for command, budget in BUDGETS.items():
            start_up = best_seconds(command, tiny, runs=3)
            short, long = best_seconds(command, small, runs=2), best_seconds(command, large, runs=1)
            for count, taken in ((few, short), (many, long)):
                what = f"`{command}`, {count:,} readings, start-up included"
                yield Row(what, "readings/s", count / taken, "budget", budget, higher_is_better=True)
            yield Row(
                f"`{command}` at ten times the size, start-up ({start_up:.1f} s) left out",
                "µs a reading",
                1e6 * (long - start_up) / many,
                "ten years",
                1e6 * (short - start_up) / few,
            )
        config, budget = Path(folder, "edgephm.toml"), BUDGETS["import"]
        for what, arguments in (("`import` of the same file again", ("import", large)), ("`export`", ("export",))):
            rate = many / seconds(*arguments, "-c", config)
            yield Row(f"{what}, {many:,} readings", "readings/s", rate, "budget", budget, higher_is_better=True)


def write_long_log(path: Path, stride: int) -> None:
    start, noise = parse_iso("2025-01-01"), random.Random(0)
    gases = [",".join(f"{noise.gauss(ppm, ppm / 50):.1f}" for ppm in (20, 9, 7, 5, 0, 300, 2500)) for _ in range(9973)]
    with path.open("w") as file:
        file.write("time,h2,ch4,c2h6,c2h4,c2h2,co,co2\n")
        indexes = ((row * stride + min(stride, 0)) % MANY for row in range(MANY))
        file.writelines(f"{iso(start + 5 * index)},{gases[index % len(gases)]}\n" for index in indexes)


def peak_mib(process: subprocess.Popen[bytes]) -> float:
    """Wait for a process to end."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, process.args
    return usage.ru_maxrss / 1024


def memory_rows() -> Iterator[Row]:
    def row(command: str, circumstances: str) -> Row:
        process = subprocess.Popen([*EDGEPHM, command, log, "-c", daemon.config], stdout=DEVNULL, stderr=DEVNULL)
        return Row(
            f"`{command}`, {MANY:,} readings, {circumstances}", "MiB", peak_mib(process), "budget", MEMORY_BUDGET
        )

    with tempfile.TemporaryDirectory() as folder, closing(Daemon(Path(folder), "[transformers.T1]")) as daemon:
        log = Path(folder, "long.csv")
        log.write_text("time,h2\n2025-01-01,1\n")
        daemon.run("replay", log)  # fills Numba's cache
        for order, stride in STRIDES.items():
            write_long_log(log, stride)
            yield row("replay", order)
            yield row("import", order)
            shutil.rmtree(daemon.state_dir)
        daemon.start()
        yield row("import", "unsorted, through the daemon")
        daemon.process.terminate()
        yield Row("The daemon meanwhile", "MiB", peak_mib(daemon.process), "budget", DAEMON_BUDGET)


if __name__ == "__main__":
    for row in chain(() if "memory" in sys.argv else speed_rows(), memory_rows()):
        print(row, flush=True)
