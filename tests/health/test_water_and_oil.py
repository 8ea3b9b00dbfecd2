"""Moisture by saturation, the paper, and a laboratory's tests of the oil."""

import math

import msgspec
import pytest

from edgephm.config.asset import Asset
from edgephm.times import DAY, HOUR
from tests.health.rig import START, action, alarm, course, loud, of, operating, reading, relearn, tracker
from tests.health.test_heat import daily, spell


def sample(day, **values):
    return operating(day, "lab", **values)


@pytest.mark.parametrize("origin", ["monitor", "lab"])
def test_cold_oil_is_wet_at_a_level_at_which_hot_oil_is_dry(origin):
    cold, hot = tracker(), tracker()
    [event] = of(cold.step([reading(day / 3, origin=origin, water=18, oil_temp=5) for day in range(30)]), "moisture")
    assert (event.alarm, event.severity) == ("moisture", "warning")
    assert event.message.startswith("The oil is 63% saturated with water at 5 °C (limit 50%).")
    assert of(hot.step([reading(day / 3, origin=origin, water=32, oil_temp=85) for day in range(30)]), "moisture") == []
    moisture = hot.assessment().moisture
    assert (moisture.rs, moisture.rs_if_cooled, moisture.cooled_to) == (6.2, 57.7, 20)


def test_the_owners_limits_in_ppm_hold_at_any_temperature():
    events = tracker(water={"advisory": 20, "warning": 30}).step(spell(0, 1, water=32, oil_temp=85))
    assert course(events, "moisture") == [("raised", "warning")]
    assert "32 ppm (limit 30)" in events[0].message


def test_a_probe_outranks_ppm_and_silicone_has_no_saturation_without_constants():
    watcher = tracker()
    assert watcher.step(spell(0, 1, water=40, oil_temp=20, water_rs=12)) == []
    assert (watcher.assessment().moisture.rs, watcher.assessment().moisture.rests_on) == (12, "probe")
    silicone = tracker(asset=Asset(fluid="silicone"))
    assert loud(silicone.step(spell(0, 1, water=120, oil_temp=20)))
    assert silicone.assessment().moisture.rs is None
    fitted = tracker(asset=Asset(fluid="silicone", insulation={"saturation": {"a": 6.65036, "b": 1189.458}}))
    fitted.step([operating(0, water=213, oil_temp=24.1)])
    assert fitted.assessment().moisture.rs == 47.8


def test_the_paper_is_judged_after_a_week_of_warm_oil():
    watcher = tracker()
    assert watcher.step(spell(0, 6.5, water=45, oil_temp=48)) == []
    assert watcher.assessment().moisture.water_in_paper is None
    [event] = watcher.step(spell(6.5, 9, water=45, oil_temp=48))
    assert event.message.startswith(
        "The paper holds about 5.2% of water (limit 5%), and could bubble at a hot spot of 110"
    )
    cold = tracker()
    cold.step(spell(0, 9, water=8, oil_temp=15))
    assert cold.assessment().moisture.water_in_paper is None


def test_cold_nights_at_the_limit_raise_once():
    events = tracker().step(spell(0, 30, water=12, oil_temp=lambda day: daily(22, 10)(day) + math.cos(day * 2.5)))
    assert course(events, "moisture") == [("raised", "advisory")]


@pytest.mark.parametrize("dead", [0.0, 45.5, math.nan])
def test_a_dead_thermometer_neither_wets_hot_oil_nor_dries_cold(dead):
    hot = spell(0, 3, water=32, oil_temp=daily(85, 3)) + spell(3, 10, water=32, oil_temp=dead)
    assert course(tracker().step(hot), "moisture") == []
    cold = tracker()
    cold.step(spell(0, 3, water=18, oil_temp=daily(5, 1)) + spell(3, 10, water=18, oil_temp=dead))
    assert (alarm(cold, "moisture").active, alarm(cold, "moisture").severity) == (True, "warning")


def test_water_that_pours_in_is_not_excused_by_a_lost_thermometer():
    readings = spell(0, 3, water=8, oil_temp=daily(45, 4)) + spell(3, 6, water=lambda day: 8 + 20 * (day - 3))
    assert course(tracker().step(readings), "moisture") == [("raised", "advisory"), ("escalated", "warning")]


def test_heat_excuses_no_more_water_than_the_oil_could_hold_when_cool():
    [event] = tracker().step([sample(0, water=110, oil_temp=80)])
    assert (event.severity, "free water if the oil cooled to 20 °C" in event.message) == ("advisory", True)
    assert tracker().step([sample(0, water=54, oil_temp=80)]) == []


def test_a_figure_that_no_oil_could_hold_is_called_and_doubted():
    [event] = tracker().step([sample(0, water=41624)])
    assert (event.severity, "a slip in the figure" in event.message) == ("warning", True)


def test_an_oil_temperature_that_is_always_zero_is_none():
    watcher = tracker()
    assert watcher.step([*spell(0, 3, water=15, oil_temp=0), sample(3, water=15, oil_temp=0)]) == []
    assert watcher.assessment().moisture.rs is None


def test_neither_a_blind_monitor_nor_a_false_zero_dries_the_oil():
    air = {"h2": 0, "co": 0, "co2": 450, "water": 2}
    for blind in (air, {"water": 0}):
        watcher = tracker()
        watcher.step(
            [reading(day / 6, water=40) for day in range(12)] + [reading(2 + n / 6, **blind) for n in range(30)]
        )
        assert alarm(watcher, "moisture").active


def test_a_bad_value_that_is_only_repeated_confirms_nothing():
    def water(day):
        hour = int(day * 24 + 1e-6)
        return 90 if hour == 30 else 6 + hour % 7 / 10

    assert tracker().step(spell(0, 2, every=HOUR / 12, water=water)) == []


def test_a_sample_without_its_temperature_does_not_clear_what_cold_oil_raised():
    watcher = tracker()
    assert len(watcher.step([sample(0, water=18, oil_temp=5), sample(30, water=18)])) == 1
    assert course(watcher.step([sample(60, water=5)]), "moisture") == [("cleared", "warning")]


def test_an_alarm_from_before_the_assessors_stands_until_the_oil_is_dry():
    watcher = tracker()
    watcher.step(spell(0, 2, water=40))
    durable = msgspec.msgpack.decode(watcher.save()[0])
    del durable["detectors"]["monitor"]["assessors"]
    upgraded = tracker((msgspec.msgpack.encode(durable), b""))
    assert relearn(upgraded, [], 2) + upgraded.step(spell(2, 3, water=40)) == []
    assert course(upgraded.step(spell(3, 5, water=5)), "moisture") == [("cleared", "warning")]


@pytest.mark.parametrize(
    ("asset", "values", "severity"),
    [
        ({}, {"bdv": 45, "acidity": 0.15, "ift": 22, "tan_delta": 40, "furfural": 6}, None),
        ({}, {"bdv": 35}, "advisory"),
        ({"kv": 132}, {"bdv": 35}, "warning"),
        ({"kv": 33}, {"acidity": 0.25}, "advisory"),
        ({"kv": 132}, {"acidity": 0.25}, "warning"),
        ({}, {"acidity": -0.5}, None),
        ({}, {"ift": 15}, "advisory"),
        ({"fluid": "soybean-ester"}, {"acidity": 0.4, "ift": 20}, None),
        ({"fluid": "soybean-ester"}, {"bdv": 25}, "warning"),
    ],
)
def test_oil_limits_go_by_voltage_and_fluid(asset, values, severity):
    events = tracker(asset=Asset(**asset)).step([sample(0, **values)])
    assert course(events, "oil") == ([("raised", severity)] if severity else [])


def test_oil_limits_are_settings():
    watcher = tracker(oil={"bdv": {}, "tan_delta": {"warning": 10}})
    [event] = watcher.step([sample(0, bdv=20, tan_delta=12)])
    assert event.message.startswith("Tan delta is 12 % (limit 10).")
    with pytest.raises(ValueError, match="advisory for bdv should not be below its warning"):
        tracker(oil={"bdv": {"advisory": 30, "warning": 40}})


def test_each_test_keeps_its_own_date_calls_by_itself_and_is_cleared_only_by_its_like():
    watcher = tracker()
    watcher.step([sample(0, bdv=25, furfural=1)])
    watcher.step(action("ack", 1))
    [call] = loud(watcher.step([reading(50, origin="lab"), sample(100, acidity=0.4)]))
    assert call.message.startswith("Breakdown voltage was 25 kV (limit 30) 100 days before and acidity is 0.4 mg KOH/g")
    events = watcher.step([sample(200, bdv=60), sample(300, acidity=0.02)])
    assert course(events, "oil") == [("updated", "warning"), ("cleared", "warning")]
    found = watcher.assessment()
    assert {name: test.time.timestamp() - START for name, test in found.oil_tests.items()} == {
        "furfural": 0,
        "bdv": 200 * DAY,
        "acidity": 300 * DAY,
    }
    assert (found.paper.dp_low, found.paper.dp_high) == (431, 719)


def test_results_outlast_a_purge_and_only_a_later_one_that_is_imported_clears():
    watcher, later = tracker(), reading(200, origin="lab")
    watcher.step([sample(100, bdv=25, furfural=-0.01, water=9), later])
    before = watcher.assessment()
    assert relearn(watcher, [sample(50, bdv=70), later], 201, new=True) == []
    assert (watcher.assessment().oil_tests, watcher.assessment().paper) == (before.oil_tests, before.paper)
    assert course(relearn(watcher, [sample(150, bdv=70), later], 202, new=True), "oil") == [("cleared", "warning")]


def test_a_voided_result_stays_out_though_another_tests_alarm_rests_on_a_purged_one():
    watcher, samples = tracker(), [sample(0, acidity=0.5), sample(400, bdv=60), sample(500, bdv=35)]
    watcher.step(samples)
    watcher.void([(3, samples[2])], action("void", 501, reason="a slip"))
    assert loud(relearn(watcher, samples[1:2], 501)) == []
    assert {name: test.value for name, test in watcher.assessment().oil_tests.items()} == {"bdv": 60, "acidity": 0.5}
    assert (alarm(watcher, "oil").active, alarm(watcher, "oil").severity) == (True, "warning")


def test_a_sample_of_oil_tests_alone_leaves_the_gas_known():
    watcher = tracker()
    watcher.step([reading(0, origin="lab"), sample(10, furfural=0.2)])
    assert watcher.validity().blind is None
