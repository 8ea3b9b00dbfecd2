"""Seeded stories that nobody wrote down, told to the daemon's core and a real store.

A story is a simulated transformer, a monitor that has troubles of its own, and people who do things in any order.
`Laws` follows it, and knows the truth.
"""

import contextlib
import math
import random
import sqlite3
from typing import NamedTuple

import numpy as np
from edgephm_sim.monitor import MonitorModel
from edgephm_sim.oil import Degassing, GasSource, OilModel

from edgephm.errors import InputError
from edgephm.health.timeline import refuse_the_future
from edgephm.reading import FAULTS, INDEX, KEY_GASES, Invalid
from edgephm.store.database import DATABASE
from edgephm.times import DAY, HOUR, MINUTE, YEAR
from tests.laws.laws import Laws
from tests.support.gateway import Gateway, reading_of

SEVEN = [*KEY_GASES, "co", "co2"]
MONITORS = [SEVEN, SEVEN, SEVEN, list(KEY_GASES), ["h2"]]
OLD_GAS = [{}, {}, {"h2": 80, "ch4": 45, "c2h6": 35, "c2h4": 70, "co": 420, "co2": 3800}, {"c2h6": 400, "ch4": 90}]
INTERVALS = [10 * MINUTE, HOUR, 4 * HOUR, 4 * HOUR, 8 * HOUR, DAY, 7 * DAY]
AIR = {"h2": 0.0, "ch4": 2.0, "c2h6": 1.5, "c2h4": 1.5, "c2h2": 0.0, "co": 0.3, "co2": 560.0}
TROUBLES = ["zeros", "invalid", "frozen", "air", "percent", "dead channel", "frozen channel"]


class Sent(NamedTuple):
    """A monitor's reading, beside the truth."""

    time: float
    gases: dict
    trouble: str | None


class Story:
    def __init__(self, seed, folder):
        self.random, self.steps = random.Random(seed), []
        self.name = "T1"
        self.gateway = Gateway(folder, keep_readings="30d")
        self.start = self.gateway.true_time
        self.oil, self.sources = OilModel(levels=self.random.choice(OLD_GAS)), []
        self.monitor = MonitorModel(measures=self.random.choice(MONITORS))
        self.interval = self.random.choice(INTERVALS[1:])
        self.trouble, self.monitor_error, self.stamp = None, 0, self.random.choice(["own", "own", "polled"])
        self.repeats = self.random.choice([0, 0, 0, 3]) if self.stamp == "own" else 0
        self.last, self.missed, self.backups = None, [], 0
        self.laws = Laws(self)

    def tell(self, length):
        steps = {
            **dict.fromkeys([self.fault, self.burst, self.ack], 3),
            **dict.fromkeys([self.mend, self.sample, self.restart, self.stop_faults, self.monitor_fails], 2),
            **dict.fromkeys([self.change_interval, self.wrong_clock, self.outage, self.degas, self.shelve], 1),
            **dict.fromkeys([self.rebaseline, self.import_old_log, self.import_missed, self.purge], 1),
            **dict.fromkeys([self.back_up, self.restore, self.rename, self.lose_cache, self.backlog], 1),
            self.readings: 16,
        }
        with contextlib.closing(self.gateway):
            self._do(lambda: self.readings(24), "readings")
            for step in self.random.choices(list(steps), list(steps.values()), k=length):
                self._do(step, step.__name__)
            self.laws.at_the_end()

    def _do(self, step, name):
        self.steps.append(f"day {self.elapsed / DAY:.2f}: {name}")
        self.laws.before(name)
        if detail := step():
            self.steps[-1] += f" {detail}"
        self.laws.after()

    @property
    def elapsed(self):
        return self.gateway.true_time - self.start

    def made(self, since, until=None):
        """The gas that faults have made between two times."""
        moments = np.array([since, self.gateway.true_time if until is None else until]) - self.start
        total = sum((np.diff(source.made_by(moments), axis=0)[0] for source in self.sources), np.zeros(len(INDEX)))
        return {gas: float(total[INDEX[gas]]) for gas in SEVEN}

    def _measure(self, times, monitor=None, oil=None):
        elapsed = np.array(times) - self.start
        truth = (oil or self.oil).contents(elapsed, [] if oil else self.sources)
        values = (monitor or self.monitor).measure(elapsed, np.maximum(truth, 0), self.random.getrandbits(32))
        return [{gas: row[INDEX[gas]] for gas in SEVEN if not math.isnan(row[INDEX[gas]])} for row in values.tolist()]

    def _spoiled(self, gases):
        lead = "c2h4" if "c2h4" in gases else "h2"
        return {
            None: gases,
            "zeros": dict.fromkeys(gases, 0.0),
            "invalid": dict.fromkeys(gases, Invalid("-999", "a code")),
            "frozen": self.last,
            "air": {gas: round(AIR[gas] * self.random.uniform(0.9, 1.1), 1) for gas in gases},
            "percent": {gas: ppm / 1e4 for gas, ppm in gases.items()},
            "dead channel": gases | {lead: Invalid("-999", "a code")},
            "frozen channel": gases | {lead: (self.last or gases)[lead]},
        }[self.trouble]

    def readings(self, count=None):
        gateway, count = self.gateway, count or self.random.choice([2, 6, 20, 50])
        times = gateway.true_time + self.interval * np.arange(1, count + 1)
        for time, gases in zip(times.tolist(), self._measure(times), strict=True):
            gateway.wait(time - gateway.true_time)
            self._send(gases := self._spoiled(gases))
            self.last = gases
            self.laws.reading(Sent(time, gases, self.trouble))
            for _ in range(self.repeats if HOUR <= self.interval <= DAY else 0):
                gateway.wait(self.interval / 12)
                self._send(gases)
                self.laws.repeated()
        return count

    def _send(self, gases):
        gateway = self.gateway
        time = gateway.true_time + self.monitor_error if self.stamp == "own" else gateway.core.clock.now()
        gateway.core.take(reading_of(self.name, time, gases), self.stamp)

    def fault(self):
        fault, rate = self.random.choice([*FAULTS, "paper"]), self.random.choice([0.3, 2, 10, 10, 100])
        kind = {"mix": {"co": 1, "co2": 2}} if fault == "paper" else {"fault": fault}
        doubling = self.random.choice([None, None, 10 * DAY])
        self.sources.append(
            GasSource(**kind, at=self.elapsed, until=self.elapsed + 60 * DAY, rate=rate, doubling=doubling)
        )
        return fault, rate, doubling

    def burst(self):
        fault, ppm = self.random.choice(FAULTS), self.random.choice([30, 150, 1500])
        self.sources.append(GasSource(fault=fault, at=self.elapsed, until=self.elapsed + 5 * MINUTE, rate=ppm * 288))
        return fault, ppm

    def stop_faults(self):
        until = self.elapsed + 5 * MINUTE
        self.sources = [source.model_copy(update={"until": min(source.until, until)}) for source in self.sources]

    def degas(self):
        if all(self.elapsed - earlier.at > 60 * DAY for earlier in self.oil.degassing):
            self.oil = self.oil.model_copy(update={"degassing": [*self.oil.degassing, Degassing(at=self.elapsed + 1)]})

    def change_interval(self):
        self.interval = self.random.choice(INTERVALS)
        return self.interval / HOUR

    def monitor_fails(self):
        # Nothing tells a lone hydrogen sensor's air or zero from clean oil.
        self.trouble = self.random.choice(TROUBLES if len(self.monitor.measures) == len(SEVEN) else TROUBLES[1:3])
        return self.trouble

    def mend(self):
        self.trouble, self.monitor_error, self.gateway.clock_error = None, 0, 0

    def wrong_clock(self):
        error = self.random.choice([-20 * YEAR, -30 * DAY, -3 * HOUR, 8 * HOUR, 400 * DAY])
        if self.stamp == "own" and self.random.random() < 0.7:
            self.monitor_error = error
            return "monitor", error / DAY
        self.gateway.clock_error = min(error, 8 * HOUR) + 7  # or a reading may duplicate an earlier one
        return "gateway", self.gateway.clock_error / DAY

    def outage(self):
        count = self.random.choice([5, 40])
        times = self.gateway.true_time + self.interval * np.arange(1, count + 1)
        self.missed += zip(times.tolist(), self._measure(times), strict=True)
        self.gateway.wait(self.interval * count)
        return count

    def import_missed(self):
        missed, self.missed = self.missed, []
        readings = [reading_of(self.name, time, gases) for time, gases in missed]
        with contextlib.suppress(InputError):
            for newest in readings[-1:]:
                refuse_the_future(self.name, newest.time, self.gateway.core.clock.now())
            self.gateway.load(readings, self.name)
            self.laws.imported(missed)

    def backlog(self):
        """What was missed comes over the broker, late."""
        if self.stamp == "own" and self.missed and self.laws.sent[-1].time > self.missed[-1][0]:
            missed, self.missed = self.missed, []
            for time, gases in missed:
                self.gateway.core.take(reading_of(self.name, time, gases), "own")
            self.gateway.wait(2 * MINUTE)
            return len(missed)
        return None

    def import_old_log(self):
        times = self.start - self.random.choice([800, 45]) * DAY + 8 * HOUR * np.arange(60)
        oil = self.random.choice([self.oil.model_copy(update={"degassing": []}), OilModel(levels=OLD_GAS[2])])
        rows = zip(times.tolist(), self._measure(times, oil=oil), strict=True)
        self.gateway.load([reading_of(self.name, time, gases) for time, gases in rows], self.name)

    def sample(self):
        age = self.random.choice([0, 0, 2 * DAY, 200 * DAY])
        time, ahead = self.gateway.true_time - age, self.random.choice([0, 0, 0, 3 * HOUR]) if not age else 0
        [gases] = self._measure([time], MonitorModel(measures=SEVEN, relative_noise=0.04))
        sample = reading_of(self.name, time + ahead, gases, "lab")
        if imported := self.random.random() < 0.7:
            self.gateway.load([sample], self.name)
        else:
            self.gateway.core.take(sample, "own")
        self.laws.sample(time, gases, judged=imported)
        return age / DAY, ahead / HOUR

    def _act(self, action, **details):
        try:
            self.gateway.act(action, self.name, **details)
        except InputError as refusal:
            return f"refused: {refusal}"
        self.laws.acted(action, details)
        return details

    def ack(self):
        return self._act("ack")

    def shelve(self):
        details = {
            "reason": "known",
            "lasts": self.random.choice([DAY, 60 * DAY]),
            "insist": self.random.random() < 0.3,
        }
        if self.random.random() < 0.3:
            return self._act("service", **details)
        return self._act("shelve", alarm=self.random.choice(["gassing", "gassing", "level", "paper"]), **details)

    def rebaseline(self):
        if self.random.random() < 0.2:
            return self._act("undo-rebaseline")
        at = self.gateway.core.clock.now() - self.random.choice([0, 0, 5 * DAY])
        reason = self.random.choice(["degassed", "replaced", "calibrated"])
        return self._act("rebaseline", reason=reason, at=at, insist=self.random.random() < 0.4)

    def purge(self):
        self.gateway.purge()

    def restart(self):
        self.gateway.restart()

    def lose_cache(self):
        """As an upgrade does."""
        with (
            self.gateway.stopped(),
            contextlib.closing(sqlite3.connect(self.gateway.folder / DATABASE)) as store,
            store,
        ):
            store.execute("UPDATE transformers SET learned = NULL")
        self.gateway.wait(0)

    def back_up(self):
        self.backups += 1
        self.gateway.back_up(f"backup-{self.backups}.db")

    def restore(self):
        if self.backups:
            self.gateway.restore(f"backup-{self.backups}.db")
            self.gateway.wait(0)
            self.laws.restored()

    def rename(self):
        self.name = f"T{int(self.name[1:]) + 1}"
        self.gateway.configure(**{self.name: {"mqtt": {"topic": "dga/T1"}}})
