"""Events as transformers have them: gas that takes hours to reach the monitor, decays, and comes again."""

import math
from itertools import pairwise

import pytest

from edgephm.reading import FAMILY
from edgephm.times import DAY, HOUR, MINUTE
from tests.health.rig import HEALTHY, action, burst, course, day_of, loud, made, of, series, tracker


def flashover(acetylene):
    return {"c2h2": acetylene, "h2": 0.7 * acetylene, "c2h4": 0.3 * acetylene, "ch4": 0.15 * acetylene}


def pulse(gases, start, mixing=0.7, decay=100):
    """Gas made at once, which mixes into the oil and leaves it with these time constants, in days."""

    def present(day):
        age = max(day - start, 0)
        return {gas: ppm * -math.expm1(-age / mixing) * math.exp(-age / decay) for gas, ppm in gases.items()}

    return present


@pytest.mark.parametrize("every", [15 * MINUTE, HOUR, 4 * HOUR, DAY])
def test_a_flashover_is_critical_however_often_the_monitor_reads(every):
    events = of(tracker().step(series(23, pulse(flashover(6), 20, mixing=0.2), every=every)), "gassing")
    assert course(loud(events)) == [("raised", "warning"), ("escalated", "critical")]


@pytest.mark.parametrize("gases", [flashover(3), made("T3", 60), made("PD", 100)], ids=["arc", "hot spot", "PD"])
@pytest.mark.parametrize("name", ["ack", "shelve"])
def test_a_second_burst_that_mixes_in_slowly_annunciates_once(gases, name):
    watcher, readings = tracker(), series(60, pulse(gases, 20), pulse(gases, 44))
    watcher.step(readings[:150])
    watcher.step(action(name, 25, alarm="gassing", until=80, reason="known", insist=True))
    [event] = loud(of(watcher.step(readings[150:]), "gassing"))
    assert 44 < day_of(event) < 46
    assert "rising afresh" in event.message


def test_a_fault_that_follows_the_working_week_is_not_news_every_monday():
    def working_days(day):
        weeks, rest = divmod(max(day - 20, 0), 7)
        return made("T2", 15 * (5 * weeks + min(rest, 5)))

    calls = loud(of(tracker().step(series(120, working_days)), "gassing"))
    assert [call.evidence["rule"] for call in calls] == ["fast", "backstop", "backstop", "backstop"]


def test_an_alarm_does_not_clear_while_gas_climbs_back_towards_its_peak():
    readings = series(60, pulse(flashover(30), 20, mixing=0.1, decay=15), lambda day: {"c2h2": 0.9 * max(day - 42, 0)})
    assert "cleared" not in [event.event for event in of(tracker().step(readings), "gassing")]


def test_acetylene_on_the_day_after_degassing_is_new_gas():
    gassed = HEALTHY | {"h2": 200, "ch4": 80, "c2h6": 30, "c2h4": 100, "c2h2": 40}
    readings = series(20, base=gassed)
    readings += series(25, burst(flashover(8), 21), start=20, base={gas: ppm / 20 for gas, ppm in gassed.items()})
    events = of(tracker().step(readings), "gassing")
    assert (day_of(events[0]), events[-1].severity) == (21, "critical")


def test_old_acetylene_that_comes_back_with_every_other_gas_is_not():
    readings = series(30, base=HEALTHY | {"c2h2": 20}, gain=lambda day: 0.3 if 20 <= day < 21 else 1)
    assert of(tracker().step(readings), "gassing") == []


@pytest.mark.parametrize(("gases", "gap"), [({"c2h4": 30}, 0), (made("T3", 100), 60), ({"h2": 70}, 0)])
def test_a_step_of_ethylene_or_one_that_multiplies_a_gas_is_not_blamed_on_the_monitor(gases, gap):
    events = tracker().step(series(20) + series(23 + gap, burst(gases, 20), start=20 + gap))
    assert course(events)[0] == ("raised", "warning")


def test_methane_that_jumps_alone_may_still_be_the_monitor():
    assert loud(tracker().step(series(25, burst({"ch4": 25}, 20, 20.3)))) == []


@pytest.mark.parametrize("seed", range(5))
def test_first_acetylene_is_told_and_named_by_itself_and_not_by_months_of_old_gas(seed):
    def ethane(day):
        return {"c2h6": 0.25 * day}

    events = of(tracker().step(series(125, ethane, burst(flashover(2), 120), seed=seed)), "gassing")
    [event] = [event for event in loud(events) if day_of(event) >= 120]
    assert event.message.startswith("C2H2 up")
    assert FAMILY[event.fault] == FAMILY[events[-1].fault] == "D"


@pytest.mark.parametrize("seed", range(8))
def test_noise_does_not_keep_renaming_an_event_that_is_over(seed):
    events = of(tracker().step(series(40, burst(flashover(6) | {"c2h4": 2.5}, 20), noise=2, seed=seed)), "gassing")
    assert sum(one.fault != other.fault for one, other in pairwise(events)) <= 1
