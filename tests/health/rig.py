"""A Tracker on the bench, and simulated readings for it."""

from functools import cache

import numpy as np
from edgephm_sim.oil import SIGNATURES

from edgephm.config.alarms import AlarmSettings
from edgephm.config.asset import Asset
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.diagnosis.model import load_model
from edgephm.health.inputs import Provenance, Relearn
from edgephm.health.tracker import Tracker
from edgephm.reading import Instrument, Reading, values_of
from edgephm.records.event import Action
from edgephm.times import DAY, HOUR, as_datetime

START = 1_767_225_600.0
HEALTHY = {"h2": 15, "ch4": 8, "c2h6": 6, "c2h4": 5, "c2h2": 0, "co": 220, "co2": 1900, "water": 6}
NOISE = {"h2": 1.0, "ch4": 0.6, "c2h6": 0.6, "c2h4": 0.4, "c2h2": 0.05, "co": 2, "co2": 15, "water": 0.2}
PROVENANCE = Provenance("north", "e", "1.0", "m", "c")

model = cache(load_model)


def tracker(saved=None, name="T1", asset=None, instrument=None, **settings):
    diagnoser = Diagnoser(model(), asset or Asset(), instrument or Instrument())
    return Tracker(name, AlarmSettings(**settings), diagnoser, PROVENANCE, saved)


def reading(day, base=HEALTHY, origin="monitor", doubtful=False, **gases):
    values, invalid = values_of(
        {gas: float(ppm) if isinstance(ppm, int) else ppm for gas, ppm in (base | gases).items()}
    )
    return Reading("T1", round(START + day * DAY, 3), values, origin, invalid, doubtful)


def made(fault, ppm):
    return {gas: share * ppm / 100 for gas, share in SIGNATURES[fault].items()}


def ramp(fault, rate, start, stop=np.inf):
    return lambda day: made(fault, rate * max(min(day, stop) - start, 0))


def burst(gases, start, stop=np.inf):
    return lambda day: gases if start <= day < stop else {}


def series(days, *additions, start=0, every=4 * HOUR, base=HEALTHY, noise=1.0, digits=1, gain=lambda day: 1, seed=0):
    """Return readings of `base`, plus what each addition gives for the day."""
    random, readings = np.random.RandomState(seed + int(start)), []
    for day in np.arange(start, days - 1e-9, every / DAY).round(9).tolist():
        extras = [add(day) for add in additions]
        levels = {gas: (ppm + sum(extra.get(gas, 0) for extra in extras)) * gain(day) for gas, ppm in base.items()}
        noisy = {gas: max(ppm + noise * NOISE[gas] * random.standard_normal(), 0.0) for gas, ppm in levels.items()}
        readings.append(reading(day, {gas: round(ppm, digits) for gas, ppm in noisy.items()}))
    return readings


def action(name, day, until=None, at=None, **details):
    times = {key: as_datetime(START + days * DAY) for key, days in (("until", until), ("at", at)) if days is not None}
    return Action(action=name, transformer="T1", by="ana", time=as_datetime(START + day * DAY), **times, **details)


def relearn(watcher, readings, day, new=False, historic=False):
    """Return what is announced, and with `historic` what is only logged too."""

    def fetch(origin, after, until):
        return [(1, each) for each in readings if each.origin == origin and after < each.time <= until][:50]

    if new:
        watcher.hold(readings, 0)
    events = []
    while watcher.has_backlog:
        events += watcher.step(Relearn(START + day * DAY, fetch))
    return [event for event in events if historic or not event.historic]


def day_of(event):
    return (event.time.timestamp() - START) / DAY


def of(events, kind):
    return [event for event in events if event.alarm == kind]


def course(events, kind="gassing"):
    return [(event.event, event.severity) for event in of(events, kind)]


def loud(events):
    return [event for event in events if event.annunciates]


def alarm(watcher, kind):
    return next(each for each in watcher.alarms() if each.alarm == kind)


def operating(day, origin="monitor", **values):
    return reading(day, {}, origin, **{name: float(value) for name, value in values.items()})


def described(saved=None, **thermal):
    return tracker(saved, asset=Asset(thermal=thermal))
