"""Seeded orders of events for `thermal`, `moisture` and `oil`, told to the daemon's core and a real store."""

import math
import random

import pytest

from edgephm.reading import Invalid
from edgephm.times import DAY, HOUR
from tests.support.gateway import SUBSCRIBED, reading_of

KINDS = ("thermal", "moisture", "oil")
EVERY = 2 * HOUR
SOUND = {"load": 0.6, "oil_temp": 45, "ambient_temp": 15, "water": 6}
# Each is a warning by any of the constants below. Wet oil is cool, and hot oil dry.
TROUBLES = {"thermal": {"load": 1.4, "oil_temp": 96}, "moisture": {"water": 60, "oil_temp": 30}}
OIL_RESULTS = {"bdv": {60: None, 35: "advisory", 25: "warning"}, "acidity": {0.05: None, 0.4: "warning"}}


class Story:
    def __init__(self, gateway, seed):
        self.gateway, self.random = gateway, random.Random(seed)
        self.trouble, self.past, self.dead = None, set(), {}
        self.samples, self.voided = [], set()
        self.configure()

    def tell(self, length):
        evidence = [self.readings] * 4 + [self.sample, self.sample, self.void]
        others = [self.turn, self.turn, self.fail, self.ack, self.gateway.restart, self.configure, self.import_old_log]
        others += [self.purge, self.restore]
        self.readings()
        self.gateway.back_up()
        for step in self.random.choices(evidence + others, k=length):
            before, life = self.active(), self.life()
            self.gateway.new_events()
            step()
            self.gateway.wait(0)
            if step not in evidence:
                calls = [call for call in self.gateway.calls() if call.alarm in KINDS]
                assert (self.active(), calls) == (before, []), step.__name__
            assert self.life() >= life - 0.1 or step == self.restore, step.__name__
            assert not self.voided & {test.time.timestamp() for test in self.summary.oil_tests.values()}

    @property
    def summary(self):
        return self.gateway.status().summary

    def active(self):
        return {kind: severity for kind, severity in self.gateway.active().items() if kind in KINDS}

    def life(self):
        return self.summary.thermal.life.covered_hours

    def measured(self, values):
        return {name: round(value * self.random.uniform(0.98, 1.02), 3) for name, value in values.items()}

    def readings(self):
        count, before = self.random.choice([4, 20]), self.active()
        payloads = [self.measured(SOUND | TROUBLES.get(self.trouble, {})) | self.dead for _ in range(count)]
        self.gateway.hourly(payloads, every=EVERY)
        after = self.active()
        if self.trouble and not self.dead:
            assert after.get(self.trouble) in ("warning", "critical")
        self.past.add(self.trouble)
        assert after.keys() - {"oil"} <= self.past
        if "water" in self.dead:
            assert after.get("moisture") == before.get("moisture")
        assert self.trouble in after or self.trouble not in before

    def turn(self):
        self.trouble = self.random.choice([None, *TROUBLES])

    def fail(self):
        name, value = self.random.choice(list(SOUND)), self.random.choice([math.nan, 0.0, Invalid("-999", "a code")])
        self.dead = {} if self.dead else {name: value}

    def sample(self):
        self.gateway.wait(HOUR)
        name = self.random.choice(list(OIL_RESULTS))
        value, severity = self.random.choice(list(OIL_RESULTS[name].items()))
        self.gateway.act("sample", at=self.gateway.true_time, values={name: value})
        self.samples.append(self.gateway.true_time)
        assert self.summary.oil_tests[name].severity == severity

    def void(self):
        if self.samples:
            self.voided.add(self.samples[-1])
            self.gateway.act("void", at=self.samples.pop(), reason="mistyped", origin="lab")

    def ack(self):
        if any(alarm.state == "unacknowledged" for alarm in self.gateway.status().alarms):
            self.gateway.act("ack")

    def configure(self):
        thermal = {"cooling": "ONAF", "hot_spot_rise": self.random.choice([22, 26]), "oil_temp_is_top": True}
        self.gateway.configure(T1=SUBSCRIBED | {"thermal": thermal})

    def import_old_log(self):
        start = self.gateway.true_time - self.random.uniform(200, 900) * DAY
        self.gateway.load([reading_of("T1", start + count * EVERY, self.measured(SOUND)) for count in range(20)])

    def purge(self):
        """After a month in which the gateway was off."""
        self.gateway.true_time += 29.9 * DAY
        self.gateway.purge()
        self.samples = [time for time in self.samples if time > self.gateway.true_time - 30 * DAY]

    def restore(self):
        self.gateway.restore()
        self.samples = []


def test_an_oil_alarm_that_outlasted_a_restore_from_before_any_sample_can_still_be_cleared(gateway):
    gateway.back_up()
    gateway.act("sample", at=gateway.true_time, values={"bdv": 25})
    gateway.restore()
    gateway.wait(HOUR)
    assert gateway.active()["oil"] == "warning"
    gateway.act("sample", at=gateway.true_time, values={"bdv": 60})
    assert "oil" not in gateway.active()


@pytest.mark.parametrize("step", [HOUR, 400 * DAY])
def test_a_polled_meter_is_not_dated_in_the_future_once_the_clock_has_been_put_right(gateway, step):
    story = Story(gateway, 0)
    for gateway.clock_error, values in ((0, SOUND), (step, SOUND), (0, SOUND | TROUBLES["thermal"])):
        gateway.hourly([story.measured(values) for _ in range(6)], stamp="polled", every=HOUR / 6)
    [call] = [each for each in gateway.calls() if each.alarm == "thermal"]
    summary = story.summary
    assert gateway.true_time - HOUR < call.time.timestamp() <= gateway.true_time
    assert {each.time.timestamp() for each in (summary.thermal, summary.moisture, summary.values["load"])} == {
        gateway.true_time
    }


@pytest.mark.parametrize("seed", range(12))
def test_only_evidence_moves_an_alarm_on_heat_water_or_oil(gateway, seed):
    Story(gateway, seed).tell(30)
