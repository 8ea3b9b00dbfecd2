"""How often `probe --learn` writes a right profile for random simulated register maps: `[MAPS [FIRST_SEED]]`.

The simulated person types the display at up to three measurements, for as long as asked, and gives no hint. A profile
is judged by reading fresh, much larger values through it, with every decoy and status word changed.
"""

import math
import random
import struct
import sys
import time
import tomllib
from collections import Counter
from collections.abc import Iterator

from benchmarks.row import Row
from edgephm.sources.modbus.learn.deciding import Decision, Hints, decide
from edgephm.sources.modbus.learn.display import parse_display
from edgephm.sources.modbus.learn.fitting import Observation
from edgephm.sources.modbus.learn.survey import LONGEST_REQUEST, parse_ranges, survey
from edgephm.sources.modbus.learn.writing import profile_text
from edgephm.sources.modbus.profile import Profile, RegisterSpan, plan_requests
from edgephm.sources.modbus.registers import decode

RANGE = "0-599"
_USUAL = {  # the least and the most, in sound oil
    "h2": (3, 150),
    "ch4": (2, 120),
    "c2h6": (2, 90),
    "c2h4": (1, 60),
    "c2h2": (0.5, 5),
    "co": (50, 900),
    "co2": (500, 6000),
    "o2": (500, 25000),
    "n2": (20000, 60000),
    "water": (3, 30),
    "oil_temp": (20, 70),
}
_GAS_SETS = [("h2", "co"), ("ch4", "c2h4", "c2h2"), ("h2", "co", "ch4", "c2h2", "c2h4")]
_GAS_SETS += [tuple(_USUAL)[:7]] * 5 + [tuple(_USUAL)[:9]] * 2
_LIMITS = (1, 2, 5, 10, 20, 25, 35, 50, 65, 100, 120, 150, 350, 500, 1000, 2500, 4000)


class RandomMonitor:
    """Its encoding shares nothing with edgephm's."""

    def __init__(self, seed: int) -> None:
        self._random = choose = random.Random(seed)
        self.names = [*choose.choice(_GAS_SETS), *(name for name in ("water", "oil_temp") if choose.random() < 0.6)]
        choose.shuffle(self.names)
        self.type = choose.choices(["float", "int16", "int32"], [2, 1, 1])[0]
        self._low_first, self._swapped = choose.random() < 0.5, choose.random() < 0.1
        self._gaps = choose.choice(["zero", "refused", "refused, and so are halves"])
        self._longest = choose.choice([125, 125, 32])
        self._cuts_off, self._lag = choose.random() < 0.2, choose.uniform(0.5, 0.98)
        places = choose.choice([0, 1, 1, 2])
        # A value must fit in 16 bits with room to grow, and the display has no more digits than its register.
        self._places = {name: places if _USUAL[name][1] * 10**places < 20000 else 0 for name in self.names}
        self._stored = {name: self._places[name] + choose.choice([0, 0, 1]) for name in self.names}
        self._stored = self._places if self.type == "int16" else self._stored
        self._lay_out()
        self.now = {name: math.exp(choose.uniform(*map(math.log, _USUAL[name]))) for name in self.names}
        self._limits = {name: choose.choice(_LIMITS) for name in self.names}
        gases = [name for name in self.names if name in ("h2", "ch4", "c2h6", "c2h4", "c2h2")]
        if len(gases) > 1 and choose.random() < 0.2:
            self.now[gases[0]] = self.now[gases[1]]
        if "c2h2" in self.names and choose.random() < 0.4:
            self.now["c2h2"] = 0
        if choose.random() < 0.3:
            self.now[gases[-1]] = self._limits[gases[-1]] = choose.choice(_LIMITS[:8])
        unrest = choose.choice([0, 0.002, 0.05])  # at 0, every average and earlier result equals its value
        self._before, self._mean = ({n: v * choose.gauss(1, unrest) for n, v in self.now.items()} for _ in range(2))
        self._status = 0
        self._encode()

    def _lay_out(self) -> None:
        choose = self._random
        decoys = choose.sample(["mean", "before", "limit", "rate"], choose.randint(2, 4))
        if choose.random() < 0.3:  # a record for each quantity
            roles = ["now", *decoys, *["status"] * (choose.random() < 0.3)]
            choose.shuffle(roles)
            tables = [[(role, name) for name in self.names for role in roles]]
        else:
            copy = ["copy"] * (self.type == "float" and choose.random() < 0.25)
            tables = [[(role, name) for name in self.names] for role in ("now", *decoys, *copy)]
        tables.append([("other", "")] * choose.randint(4, 20))
        choose.shuffle(tables)
        home, mirrored = choose.choice([3, 4]), choose.random() < 0.15
        ends = dict.fromkeys((3, 4), choose.choice([0, 1, 10, 100, 101, 200]))
        self._slots = []
        for table in tables:
            function = home if mirrored or choose.random() < 0.7 else 7 - home
            for role, name in table:
                size = 1 if self.type == "int16" or role in ("status", "copy", "other") else 2
                self._slots += [
                    (each, ends[function], size, role, name) for each in ((3, 4) if mirrored else [function])
                ]
                ends[function] += size
            ends[function] += choose.choice([0, 0, 2, 5, 10, 30])

    def _encode(self) -> None:
        self.cells, self._halves = {}, set()
        others = random.Random(self._random.random())
        junk = [others.choice([0, 1, others.randrange(100), others.randrange(65536)]) for _ in range(1000)]
        for function, address, size, role, name in self._slots:
            if role in ("other", "status"):
                words = [junk[address] if role == "other" else self._status]
            else:
                rate = self.now[name] - self._before[name]
                tables = {"mean": self._mean, "before": self._before, "limit": self._limits}
                number = rate if role == "rate" else tables.get(role, self.now)[name]
                raw = round(number * 10 ** (self._places if role == "copy" else self._stored)[name])
                is_float = self.type == "float" and size == 2
                content = struct.pack(">f", number) if is_float else (raw % 2 ** (16 * size)).to_bytes(2 * size)
                words = list(struct.unpack(f"{'<' if self._swapped else '>'}{size}H", content))
            self.cells |= {
                (function, at): word for at, word in enumerate(words[:: -1 if self._low_first else 1], address)
            }
            self._halves |= {(function, address + 1)} if size == 2 else set()

    def _become(self, values: dict[str, float]) -> None:
        self._mean = {name: self._lag * self._mean[name] + (1 - self._lag) * values[name] for name in self.names}
        self._before, self.now = self.now, values
        self._encode()

    def measure(self) -> None:
        """Each value moves by 2 to 15%, and by 2 to 6 steps of the display at least; a temperature by 2 K."""
        values = {}
        for name, value in self.now.items():
            least = 2 if name == "oil_temp" else self._random.uniform(2, 6) / 10 ** self._places[name]
            change = max(value * self._random.uniform(0.02, 0.15), least)
            values[name] = value + change * (-1 if self._random.random() < 0.3 and value > 2 * change else 1)
        self._become(values)

    def fail(self) -> None:
        """Gases go to near the top of 16 bits, or well beyond it where there are 32, and it freezes."""
        values = {}
        for name in self.names:
            top = 65535 / 10 ** self._stored[name]
            values[name] = top * self._random.uniform(*((0.55, 0.95) if self.type == "int16" else (1.1, 9)))
        values |= {"water": min(values.get("water", 0), 250.0), "oil_temp": -self._random.uniform(5, 30)}
        self._status = 4
        self._become({name: values[name] for name in self.names})

    def _true(self, name: str) -> float:
        return self.now[name] if self.type == "float" else round(self.now[name], self._stored[name])

    @property
    def display(self) -> str:
        def shown(name: str) -> str:
            places, value = self._places[name], self._true(name)
            return f"{math.floor(value * 10**places + 1e-9) / 10**places if self._cuts_off else value:.{places}f}"

        return " ".join(f"{name}={shown(name)}" for name in self.names)

    def read(self, span: RegisterSpan) -> list[int] | None:
        keys = [(span.function, at) for at in range(span.start, span.end)]
        cuts = "halves" in self._gaps and self._halves & {keys[0], (span.function, span.end)}
        if cuts or span.size > self._longest or (self._gaps != "zero" and any(key not in self.cells for key in keys)):
            return None
        return [self.cells.get(key, 0) for key in keys]

    def is_read_by(self, profile: Profile) -> bool:
        """Whether each of the profile's values is right."""
        found = decode(profile, {span: self.read(span) or "refused" for span in plan_requests(profile)})
        return all(
            isinstance(value, float) and math.isclose(value, self._true(name), rel_tol=1e-6)
            for name, value in found.items()
        )


def look_at(monitor: RandomMonitor) -> Observation:
    blocks = [
        it for span in parse_ranges([RANGE]) for it in survey(monitor.read, span, LONGEST_REQUEST, lambda _: None)
    ]
    return Observation(parse_display(monitor.display), blocks)


def trial(seed: int) -> tuple[str, Decision]:
    """What is settled is judged even while the rest is not, since --partial would write it."""
    monitor, looks, profiles = RandomMonitor(seed), [], []
    for _ in range(3):
        looks.append(look_at(monitor))
        verdict = decide(looks, parse_ranges([RANGE]), Hints(), lambda span: monitor.read(span) is not None)
        if verdict.settled:
            profiles.append(Profile.model_validate(tomllib.loads(profile_text(verdict, looks, {}))))
        if not verdict.open:
            break
        monitor.measure()
    monitor.fail()
    if not all(map(monitor.is_read_by, profiles)):
        return "wrong", verdict
    return ("left open" if verdict.open else f"right from {len(looks)}"), verdict


def rows(maps: int = 100, first_seed: int = 50_000) -> Iterator[Row]:
    began, outcomes = time.process_time(), Counter[str]()
    for seed in range(first_seed, first_seed + maps):
        outcome, verdict = trial(seed)
        outcomes[outcome] += 1
        if not outcome.startswith("right"):
            print(f"seed {seed}: {outcome}:", *next(iter(verdict.open.items()), ()), file=sys.stderr)
    print(dict(outcomes), f"{(time.process_time() - began) / maps:.2f} s a map", file=sys.stderr)
    right = 100 * (maps - outcomes["wrong"] - outcomes["left open"]) / maps
    what = f"Simulated register maps learned from the display ({outcomes['wrong']} of {maps} wrong)"
    yield Row(what, "% right", 0 if outcomes["wrong"] else right, "budget", 95, higher_is_better=True)


if __name__ == "__main__":
    for row in rows(*map(int, sys.argv[1:])):
        print(row, flush=True)
