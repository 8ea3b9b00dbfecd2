import math
import random
from itertools import pairwise

import pytest

from edgephm.reading import Invalid
from edgephm.sources.thinning import Thinner
from edgephm.times import DAY, HOUR


def thinned(samples):
    thinner = Thinner()
    return [taken for time, found in samples for taken in thinner.add(time, found)] + thinner.close()


def polled(load, until, every=5, start=0):
    return [(time, {"load": load(time), "ambient_temp": 20.0}) for time in range(start, int(until) + 1, every)]


def test_a_steady_meter_gives_its_first_sample_and_then_one_reading_in_five_minutes():
    assert [time for time, _ in thinned(polled(lambda _: 0.6, HOUR, start=20))] == [20, *range(300, 3601, 300)]


def test_a_slow_meter_is_left_as_it_is():
    samples = polled(lambda time: 0.5 + time / DAY, DAY, every=300)
    assert thinned(samples) == samples


def test_an_overload_is_taken_at_once_and_covers_only_its_own_time():
    thinner = Thinner()
    for sample in polled(lambda _: 0.6, 420):
        thinner.add(*sample)
    assert [(time, found["load"]) for time, found in thinner.add(425, {"load": 1.5})] == [(420, 0.6), (425, 1.5)]


@pytest.mark.parametrize("seed", range(5))
def test_any_load_keeps_its_heat_at_a_bounded_cost(seed):
    chance = random.Random(seed)
    levels = [chance.choice([0.1, 1.3, chance.uniform(0, 2)]) for _ in range(5000)]  # an arc furnace
    samples = polled(lambda time: levels[time // (5 + 20 * seed)], 6 * HOUR)
    readings = thinned(samples)

    def heat(series):
        return sum(found["load"] ** 2 * (time - before) for (before, _), (time, found) in pairwise(series))

    assert heat(readings) == pytest.approx(heat(samples), rel=1e-3)
    assert len(readings) < 6 * 12 * 10
    assert all(one.time < other.time for one, other in pairwise(readings))


def test_a_redelivery_adds_nothing():
    samples = polled(lambda time: 0.6 + 0.3 * math.sin(time / 500), HOUR)
    assert thinned(samples[:400] + samples[300:]) == thinned(samples)


def test_a_backlog_among_live_samples_is_thinned_by_its_own_times():
    old, live = (polled(lambda time: 0.6 + time / 1e7, start + HOUR, start=start) for start in (0, 86400))
    assert sorted(thinned(each for pair in zip(live, old, strict=True) for each in pair)) == thinned(old + live)
    assert len(thinned(reversed(old))) == 13


def test_topics_that_take_turns_share_readings():
    samples = [(time + turn, {name: 1.0}) for time in range(0, 900, 5) for turn, name in enumerate(("load", "water"))]
    assert [(time, len(found)) for time, found in thinned(samples)] == [(0, 1), (1, 1), (300, 2), (600, 2), (896, 2)]


def test_a_flickering_sensor_is_told_of_and_costs_little():
    readings = thinned(polled(lambda time: Invalid("", "no value") if time % 10 else 0.6, HOUR))
    assert isinstance(readings[1].found["load"], Invalid)
    assert len(readings) < 12 * 4
