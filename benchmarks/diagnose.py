"""`diagnose` on a million simulated rows, CSV in and out, whole process against whole process."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.row import Row
from edgephm.cli.diagnosis_csv import COLUMNS

ROWS = 1_000_000
TRANSFORMERS = 100
MEDIANS = {"h2": 30, "ch4": 20, "c2h6": 15, "c2h4": 10, "c2h2": 0.2, "co": 300, "co2": 2500, "o2": 9000, "n2": 50000}
ALTERNATIVE = "pandas, an MLP and a triangle"


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def write_log(path: Path, count: int) -> None:
    """Hourly readings of a fleet, to one decimal place as monitors give them."""
    random = np.random.default_rng(1)
    each = count // TRANSFORMERS
    times = np.datetime_as_string(np.datetime64("2024-01-01T00:00:00") + np.arange(each) * 3600, timezone="UTC")
    with path.open("w") as file:
        print("transformer", "time", *MEDIANS, sep=",", file=file)
        for unit in range(TRANSFORMERS):
            level = np.array(list(MEDIANS.values())) * random.lognormal(0, 0.8, len(MEDIANS))
            gases = (level * random.lognormal(0, 0.1, (each, len(MEDIANS)))).round(1).tolist()
            file.writelines(f"T{unit},{at},{','.join(map(repr, row))}\n" for at, row in zip(times, gases, strict=True))


def cost(*arguments: object) -> Cost:
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def ours(path: Path) -> Cost:
    return cost("-m", "edgephm", "diagnose", path, "--format", "csv")


def theirs(path: Path) -> Cost:
    return cost(Path(__file__).with_name("diagnose_with_pandas.py"), path, *COLUMNS)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        small, tenth, large = (Path(folder, f"{count}.csv") for count in (TRANSFORMERS, ROWS // 10, ROWS))
        for path in (small, tenth, large):
            write_log(path, int(path.stem))
        ours(small), theirs(small)  # fills the caches of compiled kernels and of the disk
        yield Row("`diagnose`, 100 rows", "s", ours(small).seconds, ALTERNATIVE, theirs(small).seconds)
        our_cost, their_cost = ours(large), theirs(large)
        yield Row("`diagnose`, a million rows", "s", our_cost.seconds, ALTERNATIVE, their_cost.seconds, goal=2)
        yield Row("Its peak memory", "MiB", our_cost.mebibytes, ALTERNATIVE, their_cost.mebibytes)
        yield Row("Its peak memory", "MiB", our_cost.mebibytes, "a tenth of the rows", ours(tenth).mebibytes, goal=0.95)


if __name__ == "__main__":
    for row in rows():
        print(row)
