"""Counts wrong values stored from lines on which every simulated fault strikes.

The real daemon polls one line of each framing. The profile is the worst there can be: equally long blocks, and no flag
or constant that would give a mix-up away. The alternative is pymodbus's own client on such an RTU line, with no retries
and a check of each reply's length.

    python -m benchmarks.noisy_line 10000    # at least so many polls of each line; takes some minutes
"""

import contextlib
import logging
import math
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from edgephm_sim.modbus import LineFaults, SimulatedLine, SimulatedMonitor
from pymodbus import ModbusException
from pymodbus.client import ModbusSerialClient

from benchmarks.row import Row
from edgephm.sources.modbus.profile import load_profile
from edgephm.store.database import DATABASE
from edgephm.store.history import History
from tests.support.daemon import Daemon
from tests.support.modbus import SCHEMES, monitor_toml, present, url_for

TIMEOUT = 0.02
CYCLE = 0.04
ADDRESSES = {"h2": 0, "c2h4": 10, "c2h2": 20}
PROFILE = 'address_base = 0\ncycle = "1h"\nunit = 1\nword_order = "low-first"\n[values]\n' + "".join(
    f'{gas} = {{ address = {address}, type = "float32" }}\n' for gas, address in ADDRESSES.items()
)
CHANCES = {"echo": 0.3, "noise": 0.1, "sentinels": 0.02, "exceptions": 0.01}
CHANCES |= {"delay": 0.015, "bad_crc": 0.01, "silence": 0.01, "unplug": 0.005}
# The first is caught by the quiet period; the others outlast it, and build a backlog.
DELAYS = (1.5 * TIMEOUT, 2.2 * TIMEOUT, 4.5 * TIMEOUT)


@dataclass
class Tally:
    polls: int = 0
    readings: int = 0
    wrong: int = 0
    faults: Counter[str] = field(default_factory=Counter)

    @property
    def percent_right(self) -> float:
        return 100 * (1 - self.wrong / self.readings)


class NoisyLine:
    """A monitor that never shows the same number twice, so that any stored number can be traced or found false."""

    def __init__(self, scheme: str, folder: Path, profile: Path, seed: int) -> None:
        folder.mkdir()
        self._monitor = SimulatedMonitor(load_profile(profile))
        self._random = random.Random(seed)
        self._shown: dict[tuple[str, float], int] = {}  # the measurement in which each value was shown
        self._measurements = 0
        self.line = SimulatedLine(url_for(scheme, folder), [self._monitor], seed=seed)
        self.measure()

    def measure(self) -> None:
        self._measurements += 1
        values = {gas: self._new_value(gas) for gas in ADDRESSES}
        self._shown |= dict.fromkeys(values.items(), self._measurements)
        self._monitor.set(values)
        self.line.set_faults(LineFaults(**CHANCES, delay_by=self._random.choice(DELAYS), unplug_for=TIMEOUT))

    def _new_value(self, gas: str) -> float:
        while (gas, value := self._random.randrange(100, 999_999) / 100) in self._shown:
            pass
        return value

    def tally(self, polls: int, readings: list[tuple[float, dict[str, float]]]) -> Tally:
        """A reading is wrong if a gas has a number that it never had, or one older than a reading before showed."""
        newest, wrong = dict.fromkeys(ADDRESSES, 0), 0
        traced = [(at, {gas: self._shown.get((gas, it), -1) for gas, it in each.items()}) for at, each in readings]
        # The store keeps no order among readings that were stamped in the same millisecond.
        for _, shown_in in sorted(traced, key=lambda item: (item[0], max(item[1].values(), default=0))):
            wrong += any(number < newest[gas] for gas, number in shown_in.items())
            newest |= {gas: max(number, newest[gas]) for gas, number in shown_in.items()}
        return Tally(polls, len(readings), wrong, self.line.injected)


@contextlib.contextmanager
def workplace() -> Iterator[tuple[Path, Path]]:
    with tempfile.TemporaryDirectory() as name:
        (profile := Path(name, "profile.toml")).write_text(PROFILE)
        yield Path(name), profile


def through_the_daemon(polls: int, least_readings: int = 0) -> dict[str, Tally]:
    with workplace() as (folder, profile), contextlib.ExitStack() as stack:
        lines = {
            scheme.replace("+", "-"): NoisyLine(scheme, folder / f"line{seed}", profile, seed)
            for seed, scheme in enumerate(SCHEMES)
        }
        urls = {name: stack.enter_context(noisy.line).url for name, noisy in lines.items()}
        keys = {"profile": profile, "poll": 0.005, "timeout": TIMEOUT}
        daemon = Daemon(folder, "".join(monitor_toml(url, name, **keys) for name, url in urls.items()))
        stack.callback(daemon.kill)
        daemon.start()
        counters: dict[str, dict[str, int]] = {}
        while not counters or any(it["polls"] < polls or it["readings"] < least_readings for it in counters.values()):
            for _ in range(10):
                time.sleep(CYCLE)
                for noisy in lines.values():
                    noisy.measure()
            counters = {entry["name"]: entry["counters"] for entry in daemon.status()["transformers"]}
        daemon.stop()
        with History.open(daemon.state_dir / DATABASE) as history:
            stored = {name: [(each.time, present(each.values)) for each in history.readings(name)] for name in lines}
        return {name: noisy.tally(counters[name]["polls"], stored[name]) for name, noisy in lines.items()}


def through_pymodbus(polls: int) -> Tally:
    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)
    with workplace() as (folder, profile):
        noisy = NoisyLine("rtu", folder / "line", profile, seed=0)
        readings = []
        with noisy.line:
            client = ModbusSerialClient(str(folder / "line" / "port"), timeout=TIMEOUT, retries=0)
            for number in range(polls):
                noisy.measure()
                try:
                    reading = {gas: _read_float(client, address) for gas, address in ADDRESSES.items()}
                    readings.append((number, {gas: value for gas, value in reading.items() if not math.isnan(value)}))
                except (ModbusException, OSError):
                    client.close()
                time.sleep(0.005)
            client.close()
        return noisy.tally(polls, readings)


def _read_float(client: ModbusSerialClient, address: int) -> float:
    reply = client.read_holding_registers(address, count=2, device_id=1)
    if reply.isError() or len(reply.registers) != 2:
        raise ModbusException("not the reply")
    return round(client.convert_from_registers(reply.registers, client.DATATYPE.FLOAT32, word_order="little"), 2)


def rows(polls: int = 1500) -> Iterator[Row]:
    with ThreadPoolExecutor() as pool:
        alternative = pool.submit(through_pymodbus, polls // 2)
        tallies = through_the_daemon(polls)
    for name, tally in (*tallies.items(), ("pymodbus, rtu", alternative.result())):
        counts = f"{tally.polls} polls, {tally.faults.total()} faults, {tally.readings} readings, {tally.wrong} wrong"
        print(f"{name}: {counts}", file=sys.stderr)
    ours = Tally(*(sum(getattr(each, key) for each in tallies.values()) for key in ("polls", "readings", "wrong")))
    what = f"Right readings from {ours.polls:,} polls with every line fault ({ours.wrong} of {ours.readings:,} wrong)"
    yield Row(what, "%", ours.percent_right, "pymodbus", alternative.result().percent_right, higher_is_better=True)


if __name__ == "__main__":
    print(*rows(*map(int, sys.argv[1:])), sep="\n")
