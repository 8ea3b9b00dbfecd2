"""A store and a status, both simulated, with a healthy, a faulty and a silent transformer."""

import msgspec
import numpy as np

from edgephm.reading import ABSENT, Reading
from edgephm.records.prognosis import NextLimit, Prognosis, Rate, Rates
from edgephm.store.store import Store
from edgephm.times import DAY, HOUR, as_datetime
from tests.diagnosis.diagnosing import diagnoser
from tests.outputs import records

NOW = records.DATE.timestamp()
CLEAN = np.array([12, 8, 6, 4, 0, 180, 1500, ABSENT, ABSENT, 9, *[ABSENT] * 10])
RISE = {"h2": 12, "ch4": 36, "c2h6": 10, "c2h4": 80, "c2h2": 2}
MARKUP = '<img src=x onerror="document.title=1">'


def readings(name, days, until=NOW, rise=None):
    hours = int(days * 24)
    values = CLEAN * np.random.default_rng(1).normal(1, 0.04, (hours, len(CLEAN)))
    if rise:
        values[-120:, :5] += np.outer(np.linspace(0, 1, 120), list(rise.values()))
    times = until - HOUR * np.arange(hours)[::-1]
    return [Reading(name, time, tuple(row)) for time, row in zip(times.tolist(), values.round(1).tolist(), strict=True)]


class Station:
    def __init__(self, database):
        self.database = database
        self._store = Store(database)
        self.diagnosers = {}
        raised = records.event(
            transformer="faulty",
            time=as_datetime(NOW - 3 * DAY),
            severity="warning",
            fault="T3",
            evidence={"rise": RISE},
        )
        acknowledged = msgspec.structs.replace(raised, id="e2", event="acknowledged", by=MARKUP, evidence=None)
        gassing = records.alarm(
            severity="warning", fault="T3", message="C2H4 up 80 ppm in 5 days.", advice="Take a laboratory sample."
        )
        stale = records.alarm("stale", "warning", message="No reading for 6 days.", advice="Check the monitor.")
        transformers = [
            self._add("healthy", readings("healthy", 40)),
            self._add("silent", readings("silent", 40, NOW - 6 * DAY), [stale]),
            self._add("faulty", readings("faulty", 40, rise=RISE), [gassing], [raised, acknowledged]),
            self._add("new", []),
        ]
        transformers[2].latest.prognosis = Prognosis(
            baseline={"c2h4": 4.0},
            rates={"c2h4": Rates(Rate(16, 1), None, None)},
            energy_intensity=0.6,
            next_limit=NextLimit("c2h4", 100, 0.8, 1.5),
        )
        self._store.commit()
        self._store.close()
        self.status = records.gateway(*transformers)

    def _add(self, name, history, alarms=(), events=()):
        entry = self._store.new_entry(name)
        for reading in history:
            self._store.add_reading(entry, reading)
        for event in events:
            self._store.add_event(entry, event, None)
        self.diagnosers[name] = diagnoser()
        latest = self.diagnosers[name].diagnose(history[-1]) if history else None
        return records.transformer(name, *alarms, latest=latest, age=NOW - history[-1].time if history else None)
