from functools import cache

from edgephm.config.asset import Asset
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.diagnosis.model import load_model
from edgephm.reading import Instrument, Reading, values_of

NOON = 1_772_366_400.0  # 1 March 2026
ARCING = {"h2": 310, "ch4": 95, "c2h6": 14, "c2h4": 140, "c2h2": 180}
HEALTHY = {"h2": 10, "ch4": 5, "c2h6": 3, "c2h4": 2, "c2h2": 0}

model = cache(load_model)


def diagnoser(accuracy=None, **asset):
    return Diagnoser(model(), Asset(**asset), Instrument(accuracy=accuracy or {}))


def reading(gases, time=NOON, origin="monitor"):
    values, invalid = values_of(gases)
    return Reading("T1", time, values, origin, invalid)


def diagnose(gases, origin="monitor", **traits):
    return diagnoser(**traits).diagnose(reading(gases, origin=origin))


def noted(diagnosis, words):
    return any(words in note for note in diagnosis.notes)
