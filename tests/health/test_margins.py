"""Each allowance ends somewhere, and each margin has a reason: a story on either side of each."""

import math

import pytest
from msgspec import structs

from edgephm.times import DAY, HOUR
from tests.health.rig import (
    HEALTHY,
    action,
    alarm,
    burst,
    course,
    day_of,
    loud,
    of,
    ramp,
    reading,
    relearn,
    series,
    tracker,
)

GASSED = HEALTHY | {"h2": 80, "ch4": 45, "c2h6": 35, "c2h4": 40, "co": 420, "co2": 3800}


def calls(readings, watcher=None):
    return loud(of((watcher or tracker()).step(readings), "gassing"))


def climb(gas, rate, start=0, stop=math.inf):
    return lambda day: {gas: rate * max(min(day, stop) - start, 0)}


def test_methane_and_ethane_without_hydrogen_are_called_only_when_there_is_more_of_them():
    [first, *_] = calls(series(50, climb("ch4", 4, 20), climb("c2h6", 4, 20), noise=0.3))
    assert (first.evidence["rule"], 26 < day_of(first) < 32) == ("steady", True)


def test_gas_that_creeps_up_for_a_decade_meets_the_backstop():
    [first, *_] = calls(series(3650, climb("c2h4", 0.03), every=DAY))
    assert (first.evidence["rule"], round(first.evidence["readings"][-1]["c2h4"], -1)) == ("backstop", 110)


def test_acetylene_that_never_comes_fast_is_critical_in_the_end():
    events = calls(series(1100, climb("c2h2", 0.1, 20), every=DAY))
    assert [event.evidence["rule"] for event in events if event.severity == "critical"][:1] == ["backstop"]


def test_a_monitor_that_grows_wild_teaches_the_detector_only_so_much():
    def wild(day):
        return {"h2": min(day, 60) * (1 if round(day * 6) % 2 else -1) + (200 if day >= 100 else 0)}

    events = calls(series(110, wild, base=GASSED))
    assert 100 < day_of(events[-1]) < 101


def test_a_noisy_monitor_is_not_believed_to_be_quiet_on_its_first_few_readings():
    base = HEALTHY | {"h2": 30, "ch4": 15}
    assert [seed for seed in range(40) if calls(series(4, base=base, noise=5, seed=seed))] == []


def _swinging(phase, ppm=12):
    return lambda day: {"h2": ppm * math.sin(math.tau * day + phase)}


def test_a_daily_swing_is_allowed_for_before_it_has_been_seen():
    runs = (series(6, _swinging(phase), base=GASSED, noise=2, every=HOUR, seed=phase) for phase in range(12))
    assert sum(bool(calls(readings)) for readings in runs) <= 1


def test_gas_that_is_high_may_swing_by_more():
    base = GASSED | {"h2": 500}
    runs = (series(6, _swinging(phase, 50), base=base, noise=5, every=2 * HOUR, seed=phase) for phase in range(12))
    assert [call for readings in runs for call in calls(readings)] == []


def test_a_fault_on_a_monitor_s_third_day_does_not_wait_for_its_first_week():
    assert day_of(calls(series(10, ramp("T3", 6, 2.5)))[0]) < 5


def test_without_co2_a_warm_up_excuses_only_a_little_hydrogen():
    assert day_of(calls(series(10, burst({"h2": 150}, 1), base={"h2": 15}))[0]) < 2


def test_a_step_that_is_only_ever_repeated_is_called_once_a_new_measurement_is_overdue():
    step = reading(20, h2=300)
    repeats = [structs.replace(step, time=step.time + count * HOUR) for count in range(48)]
    [call] = calls(series(20) + repeats)
    assert (call.severity, 20.3 < day_of(call) < 20.5) == ("warning", True)


def _republished(readings, every, until):
    times = [each.time for each in readings[1:]] + [reading(until).time]
    return [
        structs.replace(each, time=each.time + count * every)
        for each, end in zip(readings, times, strict=True)
        for count in range(round((end - each.time) / every))
    ]


def test_values_are_frozen_only_beside_how_often_they_used_to_change():
    slow = series(1, every=DAY) + series(3, start=1, every=1.5 * DAY) + series(30, start=4, every=3 * DAY)
    assert of(tracker().step(_republished(slow, 6 * HOUR, 30)), "sensor") == []
    assert day_of(of(tracker().step(_republished(series(1), 4 * HOUR, 10)), "sensor")[0]) < 4


@pytest.mark.parametrize(("left", "expected"), [(0.4, []), (0.1, [("raised", "advisory")])])
def test_only_the_loss_of_nearly_all_gas_casts_doubt_on_the_monitor(left, expected):
    events = tracker().step(series(30, base=GASSED, gain=lambda day: 1 if day < 20 else left))
    assert course(events, "sensor") == expected


def test_a_gas_that_dips_alone_may_come_back():
    assert calls(series(30, burst({"h2": -50}, 20, 22), base=GASSED)) == []


@pytest.mark.parametrize(("gain", "called"), [(1.4, False), (2, True)])
def test_a_gain_that_every_gas_shares_is_excused_up_to_a_half(gain, called):
    assert bool(calls(series(30, base=GASSED, gain=lambda day: 1 if day < 20 else gain))) == called


def _after_declared_degassing(days, hydrogen):
    """The monitor measures neither CO nor CO2, so only the person's word tells of the rebound."""
    watcher, before = tracker(), series(20, base={"h2": 200})
    watcher.step(before)
    watcher.step(action("rebaseline", 20, reason="degassed"))
    relearn(watcher, before, 20)
    return calls(series(days, lambda day: {"h2": hydrogen(day - 20)}, start=20.1, base={"h2": 10}), watcher)


def test_paper_may_give_back_much_of_what_a_declared_degassing_removed_and_no_more():
    assert _after_declared_degassing(120, lambda day: 100 * -math.expm1(-day / 25)) == []
    assert day_of(_after_declared_degassing(120, lambda day: min(15 * day, 170))[0]) < 30


def test_an_episode_subsides_after_a_quiet_week():
    watcher = tracker()
    watcher.step(series(32, ramp("T3", 20, 20, 27)))
    assert "stopped rising" not in alarm(watcher, "gassing").message
    watcher.step(series(40, ramp("T3", 20, 20, 27), start=32))
    assert "stopped rising" in alarm(watcher, "gassing").message


def test_even_the_slowest_fault_is_over_a_season_after_it_stops():
    events = of(tracker().step(series(700, climb("c2h4", 0.04, 20, 400), every=DAY, noise=0.3)), "gassing")
    assert (events[-1].event, day_of(events[-1]) < 490) == ("cleared", True)


def test_the_noise_of_gas_that_has_grown_a_hundredfold_is_no_further_rise():
    def scatter(day):
        return 1 + 0.012 * math.sin(day * day)

    events = of(tracker().step(series(130, ramp("D1", 100, 20, 80), gain=scatter, every=DAY)), "gassing")
    assert [event.event for event in events if day_of(event) > 83] == ["cleared"]


def test_co_that_is_high_already_must_gain_a_share_of_that_to_be_a_surge():
    events = tracker().step(series(60, climb("co", 10, 20, 40), base=HEALTHY | {"co": 900}))
    assert course(events, "paper") == [("raised", "advisory")]
