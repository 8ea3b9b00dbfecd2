"""Saving, batching, relearning and rebaselining."""

import os
import subprocess
import sys
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.config.asset import Asset, GasLimits
from edgephm.errors import InputError
from edgephm.health.detect import rules, state
from edgephm.health.detect.layout import Record
from edgephm.health.inputs import Tick
from edgephm.health.replay import replay
from edgephm.reading import FAULTS, QUANTITIES, Reading
from edgephm.times import DAY, HOUR
from tests.health.rig import START, action, alarm, burst, course, loud, made, ramp, reading, relearn, series, tracker

_days = st.floats(0, 30)
_additions = st.one_of(
    st.builds(ramp, st.sampled_from(FAULTS), st.sampled_from([2, 10, 100]), _days),
    st.builds(burst, st.builds(made, st.sampled_from(FAULTS), st.sampled_from([30, 300])), _days, _days),
)


@st.composite
def _logs(draw):
    readings = series(30, *draw(st.lists(_additions, max_size=3)), every=8 * HOUR, seed=draw(st.integers(0, 9)))
    places = st.integers(0, 70)
    for place in draw(st.lists(places, max_size=3)):
        readings[place] = msgspec.structs.replace(readings[place], **draw(st.sampled_from(_ODDITIES)))
    gap = draw(places)
    return readings[:gap] + readings[gap + draw(st.sampled_from([0, 5, 20])) :]


_ODDITIES = [
    {"origin": "lab"},
    {"doubtful_time": True, "time": 5.0},
    {"values": (0.0,) * len(QUANTITIES)},
    {"time": START},
]


@given(_logs(), st.sets(st.integers(0, 90), max_size=6))
def test_stopping_and_restarting_at_any_reading_gives_the_same_events(readings, stops):
    whole, restarted, events = tracker(), tracker(), []
    cuts = sorted({0, len(readings), *stops})
    for first, end in pairwise(cuts):
        restarted = tracker(restarted.save())
        events += replay(restarted, readings[first:end])
    assert events == list(replay(whole, readings))
    assert restarted.save()[1] == whole.save()[1]
    assert [each for each in restarted.alarms() if each.active] == [each for each in whole.alarms() if each.active]
    assert restarted.prognosis() == whole.prognosis()


def _eventful():
    return series(45, ramp("T3", 10, 10), ramp("D2", 100, 25, 28), burst({"c2h2": 9}, 5, 5.1), every=12 * HOUR)


def test_a_restart_after_every_single_reading_changes_nothing():
    saved, events = None, []
    for each in _eventful():
        watcher = tracker(saved)
        events += watcher.step([each])
        saved = watcher.save()
    assert events == tracker().step(_eventful())


_value = st.sampled_from([float("nan"), 0.0, -0.5, -1e6, 1e-30, 0.4, 15.0, 300.0, 1e6])
_gap = st.sampled_from([0, 1e-3, 1, HOUR, HOUR, DAY, 100 * DAY, -DAY])
_wild = st.tuples(
    _gap, st.tuples(*[_value] * len(QUANTITIES)), st.sampled_from(["monitor"] * 4 + ["lab"]), st.booleans()
)


@given(st.lists(_wild, max_size=50))
def test_any_readings_give_well_formed_events_and_a_finite_prognosis(rows):
    watcher, time = tracker(), START
    for gap, values, origin, doubtful in rows:
        time += gap
        for event in watcher.step([Reading("T1", time, values, origin, None, doubtful)]):
            assert b"null" not in msgspec.json.encode(event.evidence)
            assert not {"nan", "inf"} & set(event.message.replace(")", " ").replace("(", " ").split())
        prognosis = watcher.prognosis()
        assert msgspec.json.decode(msgspec.json.encode(prognosis), type=type(prognosis)) == prognosis


def test_the_kernels_give_the_same_events_uncompiled():
    code = "from tests.health.test_tracker import _outline; print(_outline())"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", code]
    assert (
        subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout.strip()
        == _outline()
    )


def _outline():
    watcher = tracker()
    events = watcher.step(_eventful()[:60])
    return str(
        [(str(event.time), event.event, event.severity, event.fault) for event in events]
        + [watcher.prognosis().next_limit.gas]
    )


@pytest.mark.parametrize("module", [state, rules])
def test_no_field_is_hidden_by_an_attribute_of_numpy_records(module):
    records = [each for each in vars(module).values() if isinstance(each, type) and issubclass(each, Record)]
    assert not {name for each in records for name in each.__annotations__} & set(dir(np.record))


def test_the_state_is_small_and_bounded():
    watcher = tracker()
    watcher.step([reading(day, origin="lab") for day in range(-700, 0, 100)] + series(1200, every=DAY))
    assert sum(map(len, watcher.save())) < 13_500
    monitored = tracker()
    monitored.step(series(100))
    assert sum(map(len, monitored.save())) < 6700


def test_neither_a_rename_nor_new_settings_clear_an_alarm():
    watcher, fault = tracker(), ramp("T3", 20, 10)
    watcher.step(series(25, fault))
    reloaded = tracker(watcher.save(), "T2", Asset(limits={"c2h4": GasLimits(high=9000)}), sensitivity=0.1)
    assert reloaded.step(series(26, fault, start=25)) + reloaded.step(Tick(START + 26 * DAY, 0)) == []
    assert (alarm(reloaded, "gassing").active, alarm(reloaded, "gassing").transformer) == (True, "T2")


@pytest.mark.parametrize("spoil", [{"alarms": 7}, {"detectors": {"monitor": {"standing": {"episode": "short"}}}}])
def test_unusable_state_is_refused_by_name(spoil):
    with pytest.raises(InputError, match="T1 is damaged"):
        tracker((msgspec.msgpack.encode(spoil), b""))


def test_state_with_fields_that_this_release_lacks_or_has_added_opens():
    watcher = tracker()
    watcher.step(series(25, ramp("T3", 20, 10)))
    durable, learned = watcher.save()
    fields = msgspec.msgpack.decode(durable) | {"notes": []}
    episode = fields["detectors"]["monitor"]["standing"]["episode"]
    assert "fallen_for" not in episode  # as it has never changed
    episode["follows_load"] = 1.0
    assert tracker((msgspec.msgpack.encode(fields), learned)).save() == (durable, learned)


def test_relearning_sends_no_old_alarm_announces_the_active_one_and_twice_changes_nothing():
    watcher, history = tracker(), series(110, ramp("PD", 5, 10, 20), ramp("T3", 10, 105))
    [event] = relearn(watcher, history, 111, new=True)
    assert (event.alarm, event.event, event.fault, event.time.timestamp()) == (
        "gassing",
        "raised",
        "T3",
        START + 111 * DAY,
    )
    before = watcher.alarms()
    assert relearn(watcher, history, 112, new=True) == []
    assert watcher.alarms() == before
    watcher.relearn_everything()
    assert relearn(watcher, [], 113) == []


def test_a_rebaseline_in_the_past_clears_the_step_that_it_explains_and_can_be_undone():
    watcher, history = tracker(), series(25, burst({"c2h4": 60, "ch4": 30}, 20))
    assert loud(watcher.step(history))
    watcher.step(action("rebaseline", 25, reason="calibrated", at=19.9, insist=True))
    assert course(relearn(watcher, history, 25)) == [("cleared", "critical")]
    watcher.step(action("undo-rebaseline", 26))
    assert course(relearn(watcher, history, 26)) == [("raised", "critical")]


@pytest.mark.parametrize("work", ["degassed", "replaced", "calibrated"])
def test_a_fault_that_goes_on_after_a_rebaseline_is_raised_again(work):
    watcher, fault = tracker(), ramp("T3", 10, 10)
    history = series(15, fault)
    watcher.step(history)
    watcher.step(action("rebaseline", 15, reason=work))
    assert course(relearn(watcher, history, 15)) == [("cleared", "warning")]
    assert course(watcher.step(series(22, fault, start=15))) == [("raised", "warning")]


def test_a_rebaseline_excuses_the_rebound_of_a_degassing_too_mild_to_notice():
    history = series(100, lambda day: {"c2h4": 60 if day < 20 else 35 + 16 * (1 - 0.96 ** (day - 20))})
    unmarked, marked = tracker(), tracker()
    marked.step(action("rebaseline", 100, reason="degassed", at=20))
    assert course(unmarked.step(history))
    marked.hold(history, 0)
    assert relearn(marked, history, 100) == []


@pytest.mark.parametrize("fault", ["PD", "D1", "D2", "T1", "T2", "T3"])
def test_possibly_is_what_the_message_says_and_outlasts_a_restart(fault):
    watcher = tracker()
    named = [event for event in watcher.step(series(16, ramp(fault, 20, 10))) if event.fault]
    named += [each for each in tracker(watcher.save()).alarms() if each.fault]
    assert named
    assert [each.possibly for each in named] == ["Possibly" in each.message for each in named]
