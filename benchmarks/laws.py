"""The long run of tests/laws: seeded stories through the daemon's core and a real store, checked against the laws.

Each seed also compares a pair of stories, for the first law.

python -m benchmarks.laws [--stories 20000] [--first 0]
"""

import argparse
import logging
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.laws.laws import BreachError
from tests.laws.more_danger import compare
from tests.laws.story import Story

SHORT, LONG = 6, 30  # steps. Short stories often have no act of people, so that replay can be compared with them.


def breach_in(seed: int) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        try:
            Story(seed, Path(folder)).tell(LONG if seed % 4 else SHORT)
        except BreachError as breach:
            return f"seed {seed}, {breach}"
    return compare(seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stories", type=int, default=20_000)
    parser.add_argument("--first", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.stories)
    laws = Counter[str]()
    with ProcessPoolExecutor(initializer=logging.disable, initargs=[logging.WARNING]) as pool:
        for breach in filter(None, pool.map(breach_in, seeds, chunksize=10)):
            print(breach, end="\n\n", flush=True)
            laws[breach.partition(", ")[2].partition(":")[0]] += 1
    print(f"{len(seeds):,} stories; breaches: {dict(laws) or 'none'}")
    raise SystemExit(bool(laws))


if __name__ == "__main__":
    main()
