"""Faults that must alarm, and look-alikes that must not."""

import math
from itertools import pairwise

import numpy as np
import pytest

from edgephm.config.asset import Asset
from edgephm.reading import FAMILY, FAULTS
from edgephm.times import DAY, HOUR
from tests.health.rig import HEALTHY, alarm, burst, course, day_of, loud, made, of, ramp, reading, series, tracker

GASSED = HEALTHY | {"h2": 80, "ch4": 45, "c2h6": 35, "c2h4": 70, "co": 420, "co2": 3800}
MONITORS = {
    "hydrogen": {"h2": 15, "water": 6},
    "three gases": {"ch4": 8, "c2h4": 5, "c2h2": 0},
    "five gases": {gas: HEALTHY[gas] for gas in ("h2", "ch4", "c2h6", "c2h4", "c2h2")},
    "seven gases": HEALTHY,
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("noise", "digits"), [(1, 1), (0, 3), (0.3, 0)], ids=["noisy", "noiseless", "integers"])
def test_a_fault_is_found_within_days_and_named(fault, noise, digits):
    watcher = tracker()
    events = of(watcher.step(series(30, ramp(fault, 10, 20), noise=noise, digits=digits)), "gassing")
    assert 20 < day_of(events[0]) < 23
    assert alarm(watcher, "gassing").fault == fault
    severities = [event.severity for event in loud(events) if event.evidence["rule"] != "backstop"]
    assert severities == ["warning", "critical"][: 2 if FAMILY[fault] == "D" else 1]  # only a discharge is, so soon


@pytest.mark.parametrize("healthy_readings", [1, 2, 5, 60])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_step_on_the_bench_is_named_within_two_readings(fault, healthy_readings):
    faulty = {gas: HEALTHY[gas] + ppm for gas, ppm in made(fault, 600).items()}
    levels = [{}] * healthy_readings + [faulty] * 2
    events = tracker().step([reading(0.2 * count / DAY, **gases) for count, gases in enumerate(levels)])
    assert loud(of(events, "gassing"))[-1].fault == fault


def test_a_gentle_climb_on_the_bench_alarms_and_a_day_back_at_the_baseline_clears():
    levels = [0] * 10 + list(range(0, 200, 2))
    gases = [{gas: HEALTHY[gas] + ppm for gas, ppm in made("T3", total).items()} for total in levels]
    climb = [reading(0.2 * count / DAY, **each) for count, each in enumerate(gases)]
    first, *_, before, last = of(tracker().step(climb + series(3, start=0.01, every=HOUR)), "gassing")
    assert (first.severity, before.fault, last.event, round(day_of(last))) == ("warning", "T3", "cleared", 1)


@pytest.mark.parametrize("gases", [{"c2h2": 6}, {"h2": 90, "ch4": 40, "c2h4": 50}], ids=["acetylene", "several"])
@pytest.mark.parametrize("gap", [0, 12])
def test_a_sudden_rise_warns_at_once_and_is_critical_when_confirmed(gases, gap):
    after = series(21 + gap, burst(gases, 20), start=20 + gap)
    events = of(tracker().step(series(20) + after), "gassing")
    assert course(events) == [("raised", "warning"), ("escalated", "critical")]
    assert [event.time.timestamp() for event in events] == [each.time for each in after[:2]]


def test_a_sudden_rise_that_is_not_confirmed_clears_at_once():
    events = tracker().step(series(30, burst({"c2h2": 20}, 20, 20.1)))
    assert [(event.alarm, event.event) for event in events] == [("gassing", "raised"), ("gassing", "cleared")]
    assert "did not confirm" in events[1].message


def test_one_gas_alone_needs_a_second_reading():
    events = of(tracker().step(series(21, burst({"h2": 200}, 20))), "gassing")
    assert [(round(day_of(event) * 6), event.severity) for event in events] == [(121, "warning")]


@pytest.mark.parametrize("monitor", MONITORS)
def test_any_subset_of_gases_finds_a_fault(monitor):
    watcher = tracker()
    events = watcher.step(series(28, ramp("D1", 10, 20), base=MONITORS[monitor]))
    assert 20 < day_of(loud(events)[0]) < 24
    assert alarm(watcher, "gassing").fault == (None if monitor == "hydrogen" else "D1")


@pytest.mark.parametrize("monitor", MONITORS)
def test_a_log_that_starts_in_mid_fault_alarms_within_days(monitor):
    events = tracker().step(series(10, ramp("D2", 10, -1), base=MONITORS[monitor]))
    assert day_of(loud(of(events, "gassing"))[0]) < 8


def test_a_new_hot_spot_in_old_hydrogen_is_thermal():
    events = tracker().step(series(40, ramp("T3", 10, 30), base=HEALTHY | {"h2": 900}))
    assert {event.fault for event in of(events, "gassing")} <= {"T3", None}
    assert of(events, "gassing")[-1].fault == "T3"


def test_a_slow_fault_is_never_learned_as_normal():
    events = tracker().step(series(500, lambda day: {"c2h4": 0.1 * max(day - 30, 0)}, every=12 * HOUR))
    assert course(events) == [("raised", "advisory"), ("escalated", "warning")]


def test_each_modest_burst_is_called():
    events = of(tracker().step(series(40, *(burst(made("T2", 30), day) for day in (20, 27, 34)))), "gassing")
    assert [(round(day_of(event)), FAMILY[event.fault]) for event in loud(events)] == [(20, "T"), (27, "T"), (34, "T")]
    assert "cleared" not in [event.event for event in events]


def test_each_new_flashover_annunciates_and_the_alarm_stays_critical():
    events = of(tracker().step(series(70, *(burst(made("D2", 40), day) for day in (20, 35, 50)))), "gassing")
    assert [round(day_of(event)) for event in loud(events)] == [20, 20, 35, 50]
    assert {event.severity for event in events[1:]} == {"critical"}


def test_a_fault_that_quickens_is_called_again():
    events = of(tracker().step(series(50, ramp("PD", 5, 20), ramp("PD", 10, 40))), "gassing")
    [faster] = [event for event in loud(events) if "faster" in event.message]
    assert (faster.event, faster.severity, 40 < day_of(faster) < 45) == ("escalated", "warning", True)


def test_a_turn_to_arcing_escalates_even_at_critical():
    events = of(tracker().step(series(40, lambda day: {"c2h4": 40 * max(day - 20, 0)}, ramp("D1", 90, 35))), "gassing")
    before, after = [each for each in events if day_of(each) <= 35], [each for each in events if day_of(each) > 35]
    assert (before[-1].severity, before[-1].fault) == ("critical", "T3")
    assert (after[0].event, after[0].severity) == ("escalated", "critical")
    assert FAMILY[after[-1].fault] == "D"


def test_an_alarm_clears_a_month_after_gassing_stops_and_a_second_fault_raises_it_afresh():
    events = of(tracker().step(series(110, ramp("PD", 10, 20, 27), ramp("T3", 10, 100))), "gassing")
    changes = [event for event in events if event.event != "updated"]
    assert [event.event for event in changes] == ["raised", "cleared", "raised"]
    assert 55 < day_of(changes[1]) < 70
    assert events[-1].fault == "T3"


def test_a_second_fault_during_the_first_alarm_is_named_and_escalated():
    watcher = tracker()
    events = watcher.step(series(45, ramp("PD", 5, 20, 30), ramp("T3", 10, 38)))
    assert 38 < day_of(loud(events)[-1]) < 43
    assert alarm(watcher, "gassing").fault == "T3"


def test_a_name_on_the_border_between_two_faults_does_not_flap():
    events = tracker().step(series(120, ramp("T2", 2, 20), ramp("T3", 0.7, 20), noise=2))
    faults = [event.fault for event in of(events, "gassing")]
    assert sum(a != b for a, b in pairwise(faults)) <= 3


def _degassed(day):
    return 1 if day < 20 else 0.1 + 0.35 * -math.expm1((20 - day) / 20)


def _warming(day):
    return 1 - 0.02 ** ((day % 20 + 0.05) / 2)


LOOK_ALIKES = {
    "lone spikes": lambda base: series(30, burst({"h2": 900}, 10, 10.1), burst({"c2h4": 200}, 20, 20.1), base=base),
    "zero rows": lambda base: (
        [*series(20, base=base), reading(20, dict.fromkeys(base, 0)), *series(30, start=20.2, base=base)]
    ),
    "degassing": lambda base: series(150, base=base, gain=_degassed),
    "warm-up": lambda base: series(40, base=base, gain=_warming),
    "seasons": lambda base: series(740, base=base, every=DAY, gain=lambda day: 1 + 0.15 * math.sin(day / 58)),
    "service": lambda base: series(20, base=base) + series(60, start=21, base=base, gain=lambda day: 1.25),
}


@pytest.mark.parametrize("look_alike", LOOK_ALIKES)
def test_a_look_alike_raises_no_gassing_alarm(look_alike):
    events = tracker().step(LOOK_ALIKES[look_alike](GASSED))
    assert of(events, "gassing") == []
    assert loud(events) == []


# Without CO and CO2, nothing tells a new calibration from the same gas made at once.
@pytest.mark.parametrize("look_alike", [name for name in LOOK_ALIKES if name != "service"])
@pytest.mark.parametrize("monitor", ["hydrogen", "five gases"])
def test_without_co2_to_go_by_a_look_alike_still_wakes_nobody(monitor, look_alike):
    base = {gas: GASSED[gas] / 2 for gas in MONITORS[monitor]}
    assert loud(tracker().step(LOOK_ALIKES[look_alike](base))) == []


def test_a_rebound_is_excused_only_up_to_the_old_level():
    readings = series(60, base=GASSED, gain=lambda day: 1 if day < 20 else 0.1, every=8 * HOUR)
    excess = [
        reading(20 + count / 3, {gas: ppm / 10 for gas, ppm in GASSED.items()}, h2=8 + count) for count in range(120)
    ]
    assert of(tracker().step(readings), "gassing") == []
    [first, *_] = of(tracker().step(readings[:60] + excess), "gassing")
    assert first.evidence["readings"][-1]["h2"] < 1.3 * GASSED["h2"]


@pytest.mark.parametrize("seed", range(3))
def test_a_year_of_heavy_noise_raises_nothing(seed):
    assert tracker().step(series(365, base=HEALTHY | {"h2": 30, "ch4": 15}, noise=5, seed=seed)) == []


def test_a_daily_swing_is_learned():
    assert tracker().step(series(60, lambda day: {"h2": 6 * np.sin(math.tau * day)}, every=HOUR)) == []


def test_values_that_flicker_around_a_detection_limit_are_no_rise():
    readings = [
        reading(count / 6, ch4=-10.0 if count < 60 or count % 7 == 0 else 10.5, co=220 + count % 3)
        for count in range(200)
    ]
    assert of(tracker().step(readings), "gassing") == []


def test_a_detection_limit_given_once_does_not_blind_a_gas():
    assert loud(tracker().step([reading(0, c2h4=-5000.0), *series(25, ramp("T3", 10, 20), start=1)]))[0].fault == "T3"


def test_a_tap_changer_that_shares_the_oil_may_make_some_acetylene():
    readings = series(60, lambda day: {"c2h2": 0.2 * day})
    assert loud(tracker().step(readings))
    assert loud(tracker(asset=Asset(tap_changer_shares_oil=True)).step(readings)) == []


def test_sensitivity_brings_an_alarm_forward_or_back():
    readings = series(60, ramp("PD", 3, 20), noise=0.3)
    days = [day_of(loud(tracker(sensitivity=value).step(readings))[0]) for value in (2, 1, 0.5)]
    assert 20 < days[0] < days[1] < days[2]


def test_an_event_says_what_rose_and_keeps_its_evidence():
    event = tracker().step([reading(0), reading(1), reading(2, h2=115, ch4=48, c2h4=75, c2h2=70)])[0]
    assert event.message.startswith("C2H2 up 70 ppm (0 to 70), C2H4 up 70 and H2 up 100 in ")
    assert "(D2, " in event.message
    assert "Sample once it is safe" in event.advice
    assert event.evidence["rise"] == {"h2": 100, "ch4": 40, "c2h6": 0, "c2h4": 70, "c2h2": 70}
    assert event.evidence["baseline"]["h2"] == 15
    assert [each["h2"] for each in event.evidence["readings"]] == [15, 115]
    assert event.evidence["limits"]["high"]["c2h2"] == 7
    assert event.evidence["versions"] == {"software": "1.0", "model": "m", "configuration": "c"}
