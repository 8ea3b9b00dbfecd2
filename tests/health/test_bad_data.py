"""Missing or bad data raises its own alarm, and never raises or clears another."""

import math

import pytest
from msgspec import structs

from edgephm.health.inputs import Condition, Tick
from edgephm.health.replay import replay
from edgephm.reading import Instrument, Invalid
from edgephm.times import DAY, HOUR, YEAR
from tests.health.rig import HEALTHY, START, alarm, course, day_of, of, ramp, reading, series, tracker

SENTINEL = Invalid("0x8000", "the monitor has no value")
FAULT = ramp("D2", 20, 10, 20)


def _faulty():
    watcher = tracker()
    watcher.step(series(20, FAULT))
    assert [each.alarm for each in watcher.alarms() if each.active] == ["gassing", "level"]
    return watcher


def _spoiled(readings, **gases):
    spoil = reading(0, {}, **gases)
    mask = [not math.isnan(value) for value in reading(0, dict.fromkeys(gases, 1)).values]
    for each in readings:
        values = tuple(
            bad if masked else good for good, bad, masked in zip(each.values, spoil.values, mask, strict=True)
        )
        yield structs.replace(each, values=values, invalid=spoil.invalid)


def _assert_only_the_sensor_alarmed(watcher, events, words):
    assert of(events, "sensor")[-1].severity == "warning"
    assert words in of(events, "sensor")[-1].message
    assert "cleared" not in [event.event for event in events]
    assert (alarm(watcher, "gassing").active, alarm(watcher, "level").active) == (True, True)


@pytest.mark.parametrize(
    ("gases", "words"),
    [
        (dict.fromkeys(HEALTHY, SENTINEL), "invalid values for H2, CH4"),
        ({"c2h2": SENTINEL}, "invalid values for C2H2"),
        (dict.fromkeys(HEALTHY, 0), "impossible zeros"),
        ({"c2h2": 0}, "impossible zeros for C2H2"),
        ({"c2h2": math.nan}, "or none any more, for C2H2"),
    ],
)
@pytest.mark.field_fault
def test_no_value_does_not_clear_a_gas_alarm_in_four_months(gases, words):
    watcher = _faulty()
    events = watcher.step(list(_spoiled(series(140, FAULT, start=20), **gases)))
    _assert_only_the_sensor_alarmed(watcher, events, words)


@pytest.mark.field_fault
def test_no_value_raises_no_gas_alarm_and_stays_out_of_rates():
    watcher, readings = tracker(), series(30)
    readings[150:170] = _spoiled(readings[150:170], h2=SENTINEL)
    events = watcher.step(readings + series(33, start=30))
    assert {event.alarm for event in events} == {"sensor"}
    assert events[-1].event == "cleared"
    assert abs(watcher.prognosis().rates["h2"].week.ppm_per_day) < 0.5


@pytest.mark.field_fault
def test_frozen_values_raise_sensor_and_clear_no_gas_alarm():
    watcher, [last] = _faulty(), series(20.1, FAULT, start=20)
    events = watcher.step([structs.replace(last, time=last.time + count * 4 * HOUR) for count in range(700)])
    _assert_only_the_sensor_alarmed(watcher, events, "frozen values")


@pytest.mark.field_fault
def test_a_silent_monitor_raises_stale_and_clears_no_gas_alarm():
    watcher = _faulty()
    assert watcher.step(Tick(START + 20.4 * DAY, 11.9 * HOUR)) == []
    assert course(watcher.step(Tick(START + 20.5 * DAY, 12 * HOUR)), "stale") == [("raised", "warning")]
    assert watcher.step(Tick(START + YEAR, YEAR)) == []
    assert tracker(watcher.save()).step(Tick(START + YEAR, 0)) == []
    assert [(event.alarm, event.event) for event in watcher.step(series(366.1, FAULT, start=366))] == [
        ("stale", "cleared")
    ]


def test_one_frozen_gas_is_an_advisory_and_a_warning_a_day_later():
    events = tracker().step(series(20) + list(_spoiled(series(40, start=20), h2=15.0)))
    assert course(events, "sensor") == [("raised", "advisory"), ("escalated", "warning")]
    assert day_of(events[1]) - day_of(events[0]) == pytest.approx(1)
    assert "frozen values, or none any more, for H2," in events[0].message


def test_a_monitor_that_never_changed_is_frozen_after_days():
    events = tracker().step([reading(hour / 24) for hour in range(100)])
    assert [(event.alarm, round(day_of(event))) for event in events] == [("sensor", 2), ("sensor", 3)]


def test_a_measurement_sent_every_minute_is_not_frozen():
    hourly = series(4, every=HOUR)
    assert (
        tracker().step([structs.replace(each, time=each.time + 60 * minute) for each in hourly for minute in range(60)])
        == []
    )


def test_a_late_reading_rewinds_nothing():
    watcher = tracker()
    watcher.step(series(10))
    before = watcher.prognosis()
    assert watcher.step([reading(3, c2h2=500), reading(4, c2h2=500)]) == []
    assert watcher.prognosis() == before


def test_a_transformer_that_has_never_sent_anything_goes_stale_but_the_gateway_does_not():
    assert "ever arrived" in tracker().step(Tick(START, DAY))[0].message
    assert tracker().step(Tick(START, DAY - 1)) == []
    assert tracker(instrument=Instrument(cycle=60)).step(Tick(START, 180))
    assert tracker(interval="1s", instrument=Instrument(cycle=60)).step(Tick(START, 3))
    assert tracker(name="gateway").step(Tick(START, YEAR)) == []


def test_link_hides_the_stale_that_it_explains():
    watcher = tracker(interval="1h")
    assert course(watcher.step(Condition(START, "link", "warning", "No reply.", "")), "link") == [("raised", "warning")]
    assert watcher.step(Tick(START + DAY, DAY)) == []
    assert course(watcher.step(Condition(START + DAY, "link", None, "", "")), "link") == [("cleared", "warning")]
    assert watcher.step(Tick(START + DAY + HOUR, DAY + HOUR)) == []
    assert course(watcher.step(Tick(START + DAY + 3 * HOUR, DAY + 3 * HOUR)), "stale") == [("raised", "warning")]


def test_a_monitor_that_hurries_for_a_few_days_is_not_stale_when_it_slows_again():
    readings = series(10, every=8 * HOUR) + series(14, start=10, every=HOUR) + series(20, start=14, every=8 * HOUR)
    assert list(replay(tracker(), readings)) == []
