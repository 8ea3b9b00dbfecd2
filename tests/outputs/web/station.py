"""A gateway's core with simulated transformers: healthy, faulty, silent, sampled by a laboratory, and new."""

from zoneinfo import ZoneInfo

import numpy as np
from edgephm_sim.scenario import Scenario

from edgephm.reading import ABSENT, Reading
from edgephm.records.event import GATEWAY
from edgephm.store.database import DATABASE
from edgephm.times import DAY, HOUR, as_datetime, parse_iso
from tests.outputs import records
from tests.support.gassing import HEALTHY
from tests.support.gateway import Gateway, reading_of

NOW = records.DATE.timestamp()
CLEAN = np.array([12, 8, 6, 4, 0, 180, 1500, ABSENT, ABSENT, 9, *[ABSENT] * 10])
MARKUP = '<img src=x onerror="document.title=1">'
ZONE = ZoneInfo("Europe/Madrid")
TRANSFORMERS = {
    "healthy": {},
    "silent": {},
    "faulty": {
        "description": "North 132/33 kV no. 1",
        "site": "Millbrook",
        "kv": 132,
        "mva": 60,
        "thermal": {"cooling": "ONAF"},
    },
    "sampled": {},
    "new": {},
}


def readings(name, days, until=NOW, every=HOUR):
    count = int(days * DAY / every)
    values = CLEAN * np.random.default_rng(int(until)).normal(1, 0.04, (count, len(CLEAN)))
    times = until - every * np.arange(count)[::-1]
    return [Reading(name, time, tuple(row)) for time, row in zip(times.tolist(), values.round(1).tolist(), strict=True)]


def hot_spot(name, days=40):
    fault = {"fault": "T3", "at": f"{days - 14}d", "rate": 8, "load_exponent": 2}
    scenario = Scenario(duration=f"{days}d", plant={}, source=[fault], monitor={"cycle": "1h"})
    return scenario.series().starting(NOW - days * DAY).readings(name)


def samples(name):
    dates = ("2023-03-14", "2024-03-14", "2025-03-14")
    return [reading_of(name, parse_iso(date, ZONE), HEALTHY | {"c2h2": -0.5}, "lab") for date in dates]


class Station(Gateway):
    def __init__(self, folder, transformers=TRANSFORMERS, now=NOW):
        super().__init__(folder, now, transformers, timezone=ZONE.key)
        self.database = folder / DATABASE

    def furnish(self):
        self.load(readings("healthy", 40), "healthy")
        self.load(readings("silent", 40, NOW - 6 * DAY), "silent")
        self.load(hot_spot("faulty"), "faulty")
        self.load(samples("sampled"), "sampled")
        self.act("ack", "faulty", note=MARKUP)
        return self

    def present(self, **fields):
        """The status that the daemon would serve."""
        self.wait(5)
        self.core.commit()
        statuses = {name: self.status(name) for name in self.core.transformers}
        alarms = statuses.pop(GATEWAY).alarms
        return records.gateway(*statuses.values(), **{"alarms": alarms, "time": as_datetime(self.true_time)} | fields)
