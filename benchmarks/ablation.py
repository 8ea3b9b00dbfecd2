"""Switches off each of the detector's rules and tuned constants in turn, and names the first test that misses it.

    python -m benchmarks.ablation [NAME ...]

A constant is tried at zero and at a thousand times its value, one of which switches it off. Whatever no test misses is
to be deleted, or to get its test. This module is also the pytest plugin that makes each change.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from edgephm.health.detect import rules

TESTS = ("tests/health", "tests/simulator/test_traces.py", "tests/laws")
_VARIABLE = "ABLATE"


def changes() -> list[str]:
    constants = (f"{name}*{factor}" for name in rules.Tuning.__annotations__ for factor in (0, 1000))
    return [*(rule.name for rule in rules.RISE_RULES), *(f"backstop {rank}" for rank in rules.BACKSTOP), *constants]


def pytest_configure() -> None:
    change = os.environ[_VARIABLE]
    name, _, factor = change.partition("*")
    if factor:
        setattr(rules.Tuning, name, getattr(rules.Tuning, name) * float(factor))
    elif change.startswith("backstop"):
        rules.BACKSTOP[int(change[-1])] = (rules.NO,) * 5
    else:
        never = {"ppm": (rules.NO,) * 5}
        rules.RISE_RULES = tuple(rule._replace(**never) if rule.name == name else rule for rule in rules.RISE_RULES)


def missed_by(change: str) -> str | None:
    # The tests that start other processes would not see the change.
    arguments = ["-p", "benchmarks.ablation", "-x", "-q", "--tb=no", "-k", "not uncompiled and not time_of_day", *TESTS]
    command = [sys.executable, "-m", "pytest", *arguments]
    run = subprocess.run(command, env=os.environ | {_VARIABLE: change}, capture_output=True, text=True, check=False)
    failure = re.search(r"(?m)^(?:FAILED|ERROR) \S+::(\w+)", run.stdout)
    return failure[1] if failure else None


def main() -> None:
    chosen = [change for change in changes() if not sys.argv[1:] or change.partition("*")[0] in sys.argv[1:]]
    unmissed = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for change, test in zip(chosen, pool.map(missed_by, chosen), strict=True):
            print(f"{change}: {test or 'NO TEST MISSES IT'}", flush=True)
            unmissed += not test
    raise SystemExit(bool(unmissed))


if __name__ == "__main__":
    main()
