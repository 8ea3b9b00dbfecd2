"""Whether the gas follows the load; and the laws, for all that is judged beside the gas."""

import math
import os
import subprocess
import sys
from functools import cache
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from edgephm_sim.scenario import Scenario
from hypothesis import given, settings
from hypothesis import strategies as st

from edgephm.health.assess import cooling, gauge, guide, load_question, oil, temperatures, water
from edgephm.health.detect.layout import Record
from edgephm.reading import QUANTITIES, QUANTITY, Reading
from edgephm.records.assessment import Assessment
from edgephm.times import DAY, HOUR
from tests.health.rig import (
    START,
    action,
    alarm,
    day_of,
    described,
    loud,
    made,
    of,
    operating,
    reading,
    relearn,
    series,
    tracker,
)

OWN = {"cooling": "ONAF", "top_oil_rise": 48, "hot_spot_rise": 24}


@cache
def faulty(fault, exponent, days=35, **plant):
    source = {"fault": fault, "at": "5d", "rate": 10, "load_exponent": exponent, "lag": "4h"}
    scenario = Scenario(duration=f"{days}d", plant={"load": plant}, source=[source], monitor={"cycle": "2h"})
    return scenario.series().starting(START).readings("T1")


@pytest.mark.parametrize(
    ("exponent", "answer", "advice"),
    [
        (2, "yes", "Shedding load should hold"),
        (0, "no", "will not hold this fault; only an outage will. Suspect the core"),
    ],
)
def test_the_answer_comes_as_an_update_and_changes_the_advice(exponent, answer, advice):
    watcher = tracker()
    told = next(event for event in of(watcher.step(faulty("T3", exponent)), "gassing") if advice in event.advice)
    found = watcher.assessment().follows_load
    assert (told.event, told.evidence["follows_load"]["answer"], found.answer) == ("updated", answer, answer)
    assert found.share == pytest.approx(exponent / 2, abs=0.35)
    assert found.reason in alarm(watcher, "gassing").message
    assert advice in alarm(watcher, "gassing").advice


def test_an_arc_that_follows_the_load_keeps_its_advice():
    watcher = tracker()
    events = watcher.step(faulty("D2", 2))
    assert watcher.assessment().follows_load.answer == "yes"
    assert not any("Shedding" in event.advice for event in events)


@pytest.mark.parametrize("goes_on", [True, False])
def test_a_yes_is_taken_back_within_a_week_if_the_gas_goes_on_once_load_is_shed(goes_on):
    days = np.arange(0, 45, 1 / 24)
    loads = np.where(days % 7 < 5, 0.85, 0.55) * np.where(days < 35, 1, 0.4) + 0.05 * np.sin(math.tau * days)
    gas = np.cumsum(np.where((days < 35) | (not goes_on), loads**2, 0.6) * (days > 5)) * 20 / 24
    readings = series(45, lambda day: made("T3", np.interp(day - 0.2, days, gas)))
    readings += [operating(day + 1e-4, load=load) for day, load in zip(days.tolist(), loads, strict=True)]
    events = of(tracker().step(sorted(readings, key=lambda each: each.time)), "gassing")
    holds = [("should hold" in event.advice, day_of(event)) for event in events]
    assert [said for said, day in holds if day < 35][-1]
    assert [said for said, day in holds if day < 42.1][-1] != goes_on


def test_an_arc_that_ignores_the_load_is_not_left_to_a_planned_outage():
    watcher = tracker()
    watcher.step(faulty("D2", 0))
    assert alarm(watcher, "gassing").advice.endswith("Shedding load will not hold this fault; only an outage will.")


def test_a_flat_load_gives_no_answer_and_says_why():
    watcher = tracker()
    watcher.step(faulty("T3", 2, weekend=1, variation=0))
    found = watcher.assessment().follows_load
    assert (found.answer, "hardly changed" in found.reason) == ("too early", True)


def test_there_is_no_question_without_gassing_or_without_load():
    sound, unmetered = tracker(), tracker()
    sound.step(faulty("T3", 2)[:50])
    assert loud(unmetered.step(series(20, lambda day: {"c2h4": 5 * day})))
    assert (sound.assessment().follows_load, unmetered.assessment().follows_load) == (None, None)


def test_an_answer_outlasts_the_readings_behind_it():
    watcher = tracker()
    watcher.step(faulty("T3", 2))
    watcher.relearn_everything()
    relearn(watcher, faulty("T3", 2)[-20:], 35)
    assert watcher.assessment().follows_load.answer == "yes"


def test_without_these_quantities_nothing_is_kept():
    watcher = tracker()
    watcher.step([reading(day, {"h2": 10}) for day in range(5)])
    assert (watcher.assessment(), watcher.detector("monitor").save()[0].assessors) == (Assessment(), {})


@cache
def _eventful():
    plant = {"overload": [{"at": "3d", "lasts": "10h", "load": 1.5}], "cooling_loss": [{"at": "22d"}]}
    sources = [
        {"fault": "T2", "at": "5d", "rate": 10, "load_exponent": 2},
        {"mix": {"water": 1}, "at": "8d", "rate": 4},
    ]
    scenario = Scenario(duration="28d", plant=plant, source=sources, monitor={"cycle": "2h"})
    samples = [operating(day, "lab", bdv=bdv, water=20, oil_temp=10) for day, bdv in ((2.01, 35), (20.01, 25))]
    return sorted([*scenario.series().starting(START).readings("T1"), *samples], key=lambda each: each.time)


def _standing(watcher):
    return {each.alarm: (each.severity, each.message, each.advice) for each in watcher.alarms() if each.active}


@settings(max_examples=15)
@given(st.sets(st.integers(0, 336), max_size=8))
def test_stopping_and_restarting_anywhere_changes_nothing(stops):
    whole, restarted, events = described(**OWN), described(**OWN), []
    for first, end in pairwise(sorted({0, len(_eventful()), *stops})):
        restarted = described(restarted.save(), **OWN)
        events += restarted.step(_eventful()[first:end])
    assert events == whole.step(_eventful())
    assert (restarted.assessment(), _standing(restarted)) == (whole.assessment(), _standing(whole))
    assert _standing(whole).keys() >= {"thermal", "moisture", "oil", "gassing"}


def test_one_reading_at_a_time_gives_the_same_events():
    watcher = described(**OWN)
    assert [event for each in _eventful() for event in watcher.step([each])] == described(**OWN).step(_eventful())


@settings(max_examples=10)
@given(st.integers(0, 330), st.integers(0, 330))
def test_importing_any_part_late_leaves_the_same_alarms_and_figures(first, count):
    live, mixed, readings = described(**OWN), described(**OWN), _eventful()
    live.step(readings)
    late = readings[first : first + count]
    mixed.step(readings[:first] + readings[first + count :])
    mixed.hold(late, 0)
    relearn(mixed, readings, 28)
    assert _standing(mixed).keys() >= _standing(live).keys() & {"thermal", "moisture", "oil"}
    ours, theirs = mixed.assessment(), live.assessment()
    assert (ours.moisture, ours.oil_tests) == (theirs.moisture, theirs.oil_tests)
    assert ours.thermal.hot_spot == theirs.thermal.hot_spot
    assert ours.thermal.life.used_hours == pytest.approx(theirs.thermal.life.used_hours, rel=1e-3)


def test_an_import_logs_each_event_at_its_own_date():
    imported, live = described(**OWN), described(**OWN).step(_eventful())
    events = relearn(imported, _eventful(), 28, new=True, historic=True)
    for kind in ("thermal", "moisture", "oil"):
        logged = [
            (event.time, event.severity) for event in of(events, kind) if event.historic and event.event != "updated"
        ]
        assert logged[0] == next((event.time, event.severity) for event in of(live, kind))
    assert [each.message for each in of(events, "thermal") if each.historic] == [e.message for e in of(live, "thermal")]


def test_a_void_withdraws_the_alarm_the_result_and_the_life_that_rested_on_it():
    sound = [operating(hour / 24, load=1, ambient_temp=20) for hour in range(49)]
    wrong = [operating(2 + hour / 24, load=1.9, ambient_temp=20) for hour in (1, 2, 3)]
    samples = [operating(0, "lab", bdv=60), operating(1, "lab", bdv=6, furfural=50)]
    watcher, clean = described(**OWN), described(**OWN)
    assert {event.alarm for event in loud(watcher.step([*sound, *wrong, *samples]))} == {"thermal", "oil"}
    watcher.void([(1, each) for each in (*wrong, samples[1])], action("void", 3, reason="a slip"))
    events = relearn(watcher, [*sound, samples[0]], 3)
    assert {(event.alarm, event.by) for event in events if event.event == "cleared"} == {
        ("thermal", "ana"),
        ("oil", "ana"),
    }
    clean.step([*sound, samples[0]])
    assert watcher.assessment() == clean.assessment()


def test_alarms_and_life_move_to_another_gateway_though_old_readings_were_purged():
    old, new = described(**OWN), described(**OWN)
    old.step(_eventful())
    new.adopt(old)
    relearn(new, _eventful()[-30:], 28)
    assert _standing(new).keys() >= {"thermal", "moisture", "oil"}
    ours, theirs = new.assessment(), old.assessment()
    assert ours.thermal.life.used_hours == pytest.approx(theirs.thermal.life.used_hours, rel=1e-3)
    assert ours.oil_tests == theirs.oil_tests


def _values_of(name):
    known = QUANTITY[name]
    return st.sampled_from([math.nan, math.nan, 0.0, 1e-30, known.low, known.high, known.high / 3])


_wild = st.tuples(
    st.sampled_from([0, 1e-3, HOUR, HOUR, 7 * HOUR, DAY, 100 * DAY, -DAY]),
    st.tuples(*map(_values_of, QUANTITIES)),
    st.sampled_from(["monitor"] * 4 + ["lab"]),
)


@settings(max_examples=30)
@given(st.lists(_wild, max_size=40))
def test_any_readings_give_finite_figures_and_whole_sentences(rows):
    watcher, time = described(**OWN), START
    for gap, values, origin in rows:
        time += gap
        for event in watcher.step([Reading("T1", time, values, origin)]):
            assert not {"nan", "inf", "nan%"} & set(f"{event.message} {event.advice}".replace(")", " ").split())
        found = watcher.assessment()
        assert msgspec.json.decode(msgspec.json.encode(found), type=Assessment) == found


def test_the_kernels_give_the_same_uncompiled():
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", f"import {__name__} as own; print(own._outline())"]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.stdout.strip() == _outline(), done.stderr


def _outline():
    watcher = described(**OWN)
    events = [(str(event.time), event.alarm, event.event, event.severity) for event in watcher.step(_eventful())]
    thermal = watcher.assessment().thermal
    return str((events, thermal.hot_spot, thermal.can_carry, watcher.assessment().follows_load.answer))


def test_no_field_is_hidden_by_an_attribute_of_numpy_records():
    found = [
        each
        for module in (cooling, gauge, guide, load_question, oil, temperatures, water)
        for each in vars(module).values()
    ]
    records = [each for each in found if isinstance(each, type) and issubclass(each, Record)]
    assert not {name for each in records for name in each.__annotations__} & set(dir(np.record))
