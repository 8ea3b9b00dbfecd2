"""Law 1 compares two stories: one, and the same with more gas, the gas sooner, or a second source of evidence."""

import math
import random
from operator import attrgetter

from edgephm.reading import FAULTS
from edgephm.records.event import RANK
from edgephm.times import DAY, HOUR
from tests.health.rig import HEALTHY, day_of, made, reading, series, tracker

BASES = [
    HEALTHY,
    HEALTHY | {"h2": 80, "ch4": 45, "c2h6": 35, "c2h4": 70, "co": 420, "co2": 3800},
    {gas: HEALTHY[gas] for gas in ("h2", "ch4", "c2h6", "c2h4", "c2h2")},
    {"h2": 15},
]


def _fault(mix, ppm, start, lasts):
    return lambda day: made(mix, ppm * min(max(day - start, 0) / lasts, 1))


def _reached(readings):
    """Return the day on which `gassing` first reached each severity."""
    events = [event for event in tracker().step(readings) if event.alarm == "gassing" and event.event != "cleared"]
    return [min((day_of(e) for e in events if RANK[e.severity] >= rank), default=math.inf) for rank in (2, 3)]


def compare(seed):
    """Return how the law is broken, if it is."""
    choose = random.Random(seed).choice
    mix, ppm, lasts = choose(FAULTS), choose([15, 33, 100, 400, 2000]), choose([0.01, 0.3, 2, 12, 40])
    options = {"base": choose(BASES), "every": choose([HOUR, 4 * HOUR, DAY]), "seed": seed}
    options["digits"] = 4  # a value that recurs by chance is taken for a repetition, and confirms nothing
    start = 20 + choose([0.02, 0.3, 0.9])
    plain = series(70, _fault(mix, ppm, start, lasts), **options)
    more = choose(["gas", "sooner", "another fault", "samples"])
    if more == "samples":
        samples = [reading(day, origin="lab") for day in (-200, choose([10, 22, 40]))]
        worse = sorted(plain + samples, key=attrgetter("time"))
    elif more == "another fault":
        worse = series(70, _fault(mix, ppm, start, lasts), _fault(choose(FAULTS), ppm, start, lasts), **options)
    else:
        # At a rule's very edge, noise decides which of two equal rises is seen first. So the sooner is larger too.
        gain, hurry = (choose([1.5, 5]), 1) if more == "gas" else (1.5, choose([2, 50]))
        worse = series(70, _fault(mix, ppm * gain, start, lasts / hurry), **options)
    before, after = _reached(plain), _reached(worse)
    if any(late > early for early, late in zip(before, after, strict=True)):
        return (
            f"seed {seed}, law 1: with more ({more}) than {ppm} ppm of {mix} in {lasts} days, {before} became {after}"
        )
    return None
