"""`edgephm replay` and `edgephm import`, as whole commands, on ten years of hourly readings and on ten times that.

The simulated transformer has seasons, gaps, a fault and a degassing; the larger file is a fleet of ten of them, their
rows interleaved. Rates are by the wall clock and include start-up, with a warm Numba cache. The comparison of the two
sizes leaves start-up out, since it would flatter the larger: it subtracts the same command's time on two readings.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from edgephm_sim.scenario import Scenario
from edgephm_sim.trace import trace_lines

from benchmarks.row import Row
from edgephm.times import parse_iso

BUDGET = 30_000  # readings a second
FLEET = 10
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


def best_seconds(command: str, log: Path, runs: int) -> float:
    """Each import goes into an empty store."""
    config, times = log.with_name("edgephm.toml"), []
    config.write_text('state_dir = "state"\n' + "".join(f"[transformers.T{number}]\n" for number in range(FLEET)))
    for _ in range(runs):
        shutil.rmtree(log.with_name("state"), ignore_errors=True)
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "edgephm", command, log, "-c", config], check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return min(times)


def rows() -> Iterator[Row]:
    header, *lines = trace_lines(Scenario.model_validate(TEN_YEARS).series().starting(parse_iso("2015-01-01")))
    with tempfile.TemporaryDirectory() as folder:
        tiny, small, large = (Path(folder, f"{name}.csv") for name in ("tiny", "small", "large"))
        write_log(tiny, header, lines[:2], 1)
        few, many = write_log(small, header, lines, 1), write_log(large, header, lines, FLEET)
        for command in ("replay", "import"):
            start_up = best_seconds(command, tiny, runs=3)
            short, long = best_seconds(command, small, runs=2), best_seconds(command, large, runs=1)
            for count, seconds in ((few, short), (many, long)):
                what = f"`{command}`, {count:,} readings, start-up included"
                yield Row(what, "readings/s", count / seconds, "budget", BUDGET, higher_is_better=True)
            yield Row(
                f"`{command}` at ten times the size, start-up ({start_up:.1f} s) left out",
                "µs a reading",
                1e6 * (long - start_up) / many,
                "ten years",
                1e6 * (short - start_up) / few,
            )


if __name__ == "__main__":
    for row in rows():
        print(row, flush=True)
