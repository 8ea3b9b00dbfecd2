"""Simulated gases, and ways to live through days with a gateway."""

from msgspec import structs

from edgephm.times import DAY
from tests.health.rig import HEALTHY, START, reading

ARCING = HEALTHY | {"h2": 640, "ch4": 210, "c2h6": 25, "c2h4": 290, "c2h2": 380}
HOT = {"h2": 60, "ch4": 30, "c2h4": 80, "c2h6": 10}
FIVE = ("h2", "ch4", "c2h6", "c2h4", "c2h2")


def live(gateway, readings, name="T1"):
    """Send readings as they are made, and return the calls."""
    for each in readings:
        gateway.true_time = max(gateway.true_time, each.time)
        gateway.core.take(structs.replace(each, transformer=name), "own")
    return gateway.calls()


def on_day(gateway, day):
    gateway.true_time = START + day * DAY
    return gateway


def sample(day, gases):
    return reading(day, dict(zip(FIVE, gases, strict=True)) if isinstance(gases, tuple) else gases, "lab")
