"""Simulated MQTT payloads, an hour apart, for tests that only need a transformer to be healthy or plainly faulty."""

import random

from edgephm.times import HOUR, iso, parse_iso

START = parse_iso("2020-01-01")
HEALTHY = {"h2": 12.0, "ch4": 8.0, "c2h6": 6.0, "c2h4": 4.0, "c2h2": 0.0, "co": 180.0, "co2": 1500.0}
ARCING = {"h2": 300.0, "ch4": 90.0, "c2h6": 12.0, "c2h4": 150.0, "c2h2": 190.0}
HOT_SPOT = {"h2": 60.0, "ch4": 180.0, "c2h6": 50.0, "c2h4": 400.0, "c2h2": 2.0}

T1_OVER_MQTT = '[transformers.T1.mqtt]\ntopic = "dga/T1"\n'


def payload(hour, fault=None, amount=1.0):
    noise = random.Random(hour)
    gases = {gas: (ppm + amount * (fault or {}).get(gas, 0)) * noise.gauss(1, 0.02) for gas, ppm in HEALTHY.items()}
    return {"time": iso(START + hour * HOUR)} | {gas: round(ppm, 2) for gas, ppm in gases.items()}


def healthy(hours, start=0):
    return [payload(hour) for hour in range(start, start + hours)]


def arcing(start, hours=4):
    return [payload(start + hour, ARCING, 1 + hour / 10) for hour in range(hours)]


def as_csv(payloads):
    return "\n".join([",".join(payloads[0]), *(",".join(map(str, row.values())) for row in payloads)]) + "\n"
