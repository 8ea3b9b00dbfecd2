"""Hot spot, life, capability and failing cooling."""

import math
from functools import cache

import numpy as np
import pytest
from edgephm_sim.plant import Plant
from msgspec import structs

from edgephm.config.asset import Asset
from edgephm.config.settings import TransformerSettings
from edgephm.config.thermal import ThermalSettings
from edgephm.reading import AMBIENT_TEMP, LOAD, OIL_TEMP
from edgephm.sources.protocols import gas_monitor_of
from edgephm.times import DAY, HOUR, MINUTE
from tests.health.rig import action, alarm, course, day_of, described, loud, of, operating, relearn, tracker

OWN = {"cooling": "ONAF", "top_oil_rise": 52, "hot_spot_rise": 26}


def spell(start, stop, every=HOUR, **values):
    days = np.arange(start, stop - 1e-9, every / DAY).tolist()
    return [
        operating(day, **{name: each(day) if callable(each) else each for name, each in values.items()}) for day in days
    ]


def daily(mean, swing):
    return lambda day: round(mean + swing * math.sin(math.tau * day), 3)


def with_value(readings, index, value, start, stop):
    def spoilt(each):
        return structs.replace(each, values=(*each.values[:index], value, *each.values[index + 1 :]))

    return [spoilt(each) if start * 24 <= hour < stop * 24 else each for hour, each in enumerate(readings)]


@cache
def plant(days=60, fails=None, mended=None):
    loss = [{"at": fails * DAY, "until": mended and mended * DAY}] if fails else []
    running, random = Plant(cooling_loss=loss).run(days * DAY, 3), np.random.RandomState(0)

    def metered(curve, error, digits):
        return lambda day: round(float(curve.at(day * DAY)) + error * random.standard_normal(), digits)

    load, air, oil = metered(running.load, 0.005, 3), metered(running.ambient, 0.3, 1), metered(running.top_oil, 0.3, 1)
    return spell(0, days, load=load, ambient_temp=air, oil_temp=oil)


@pytest.mark.parametrize(
    ("values", "thermal", "hot_spot", "rests_on", "assumed"),
    [
        ({"load": 1, "ambient_temp": 20}, OWN, 98, "load and ambient", False),
        ({"load": 1, "ambient_temp": 20}, {}, 98, "load and ambient", True),
        ({"load": 1, "ambient_temp": 20, "oil_temp": 60}, OWN, 86, "top oil and load", False),
        (
            {"load": 1, "ambient_temp": 20, "oil_temp": 60},
            OWN | {"oil_temp_is_top": False},
            98,
            "load and ambient",
            False,
        ),
        ({"load": 1, "oil_temp": 60}, OWN | {"oil_temp_is_top": False}, 86, "top oil and load", True),
        ({"load": 1, "oil_temp": 60, "winding_temp": 90}, OWN, 90, "winding temperature", False),
        ({"load": 1, "oil_temp": 60, "winding_temp": 80}, OWN, 86, "top oil and load", False),
        ({"load": 1, "oil_temp": 60, "winding_temp": 80}, {}, 80, "winding temperature", False),
        ({"load": 1}, OWN, None, None, False),
    ],
)
def test_what_the_hot_spot_rests_on(values, thermal, hot_spot, rests_on, assumed):
    watcher = described(**thermal)
    watcher.step([operating(0, **values)])
    found = watcher.assessment().thermal
    assert (found.hot_spot, found.rests_on, found.assumed) == (hot_spot, rests_on, assumed)


def test_a_monitors_own_oil_temperature_and_a_samples_give_no_thermal_state():
    watcher = tracker()
    assert watcher.step([*spell(0, 3, oil_temp=daily(50, 5)), operating(3, "lab", oil_temp=130, load=2)]) == []
    assert watcher.assessment().thermal is None


def test_an_overload_calls_at_each_limit_and_clears_after_a_calm_day():
    def load(day):
        return 1.5 if 1 <= day < 1.3 else 0.7

    watcher = described(**OWN)
    events = watcher.step(spell(0, 3, every=5 * MINUTE, load=load, ambient_temp=25))
    assert course(events, "thermal") == [
        ("raised", "warning"),
        *[("escalated", "critical")] * 2,
        ("cleared", "critical"),
    ]
    assert events[0].message.startswith("Hot spot 1")
    assert "(limit 120)" in events[0].message
    assert "It can carry 1" in events[0].advice
    assert 2.5 < day_of(events[-1]) < 2.7


@pytest.mark.parametrize(("gauge", "start", "calls_at"), [("oil_temp", 116, 125), ("winding_temp", 161, 180)])
def test_what_goes_on_heating_past_the_last_limit_is_heard_again(gauge, start, calls_at):
    watcher = tracker()
    watcher.step(spell(0, 1, **{gauge: daily(start, 0.5)}))
    watcher.step(action("ack", 1))
    calls = loud(watcher.step(spell(1, 3.2, **{gauge: lambda day: start + 20 * (day - 1)})))
    assert len(calls) >= 2
    assert start + 20 * (day_of(calls[0]) - 1) == pytest.approx(calls_at, abs=2)


def test_a_critical_alarm_falls_to_the_warning_that_each_days_peak_still_holds():
    def peaks(day):
        return 100 + (45 if day < 1 else 26) * math.sin(math.tau * day)

    events = tracker().step(spell(0, 6, every=15 * MINUTE, winding_temp=peaks))
    assert course(events, "thermal") == [("raised", "warning"), ("escalated", "critical"), ("updated", "warning")]


@pytest.mark.parametrize("weather", [{}, {"ambient_temp": daily(25, 5)}], ids=["never measured", "lost"])
def test_a_gross_overload_calls_with_no_temperature_at_all(weather):
    readings = spell(0, 2, load=daily(0.7, 0.1), **weather) + spell(2, 3, load=0.7) + spell(3, 4, load=daily(1.8, 0.02))
    watcher = described(**OWN)
    [call] = watcher.step(readings)
    assert (call.severity, call.message.startswith("No temperature is measured.")) == ("warning", True)
    assert (watcher.assessment().thermal.hot_spot, tracker().step(readings)) == (None, [])
    assert course(watcher.step(spell(4, 6, load=daily(0.7, 0.1))), "thermal") == [("cleared", "warning")]


def test_a_meter_that_dies_in_an_overload_softens_no_advice_and_clears_nothing_until_the_oil_is_cold():
    watcher = described(**OWN)
    watcher.step(spell(0, 1, load=1.35, oil_temp=daily(92, 1)))
    assert watcher.step(spell(1, 40, oil_temp=daily(92, 1))) == []
    assert "reduce the load" in alarm(watcher, "thermal").advice
    assert "cannot show that it has cooled" in alarm(watcher, "thermal").message
    assert course(watcher.step(spell(40, 42, oil_temp=daily(50, 1))), "thermal") == [("cleared", "warning")]


def test_without_a_description_only_what_is_measured_calls():
    assert course(tracker().step(spell(0, 1, load=1.6, ambient_temp=30)), "thermal") == [("raised", "advisory")]
    assert course(tracker().step(spell(0, 1, load=2.5, oil_temp=45)), "thermal") == [("raised", "advisory")]
    assert course(tracker().step(spell(0, 1, load=2.5, oil_temp=85)), "thermal") == [("raised", "warning")]
    assert loud(tracker().step(spell(0, 1, oil_temp=108)))
    assert loud(tracker().step(spell(0, 1, winding_temp=125)))


def test_load_and_ambient_object_to_a_cool_thermometer_unless_it_is_known_to_be_at_the_top():
    readings = spell(0, 1, load=1.4, ambient_temp=30, oil_temp=70)
    [event] = described(**OWN).step(readings)
    assert event.severity == "warning"
    assert "is the thermometer in the top oil?" in event.message
    assert "It can carry 11" in event.advice
    assert described(**OWN, oil_temp_is_top=True).step(readings) == []


def test_their_objection_does_not_end_with_the_ambient():
    watcher = described(**OWN)
    events = watcher.step(spell(0, 1, load=1.4, ambient_temp=30, oil_temp=70) + spell(1, 5, load=1.4, oil_temp=70))
    assert course(events, "thermal") == [("raised", "warning")]


def test_daily_peaks_at_the_limit_call_once():
    def peaks(day):
        return 100 + (20 + 2 * math.cos(day * 2.5)) * math.sin(math.tau * day)

    events = tracker().step(spell(0, 30, every=15 * MINUTE, winding_temp=peaks))
    assert course(events, "thermal") == [("raised", "warning")]


@pytest.mark.parametrize(("index", "value"), [(LOAD, 2.9), (OIL_TEMP, 190.0), (AMBIENT_TEMP, 69.0)])
def test_one_wild_value_calls_nobody_and_uses_no_life(index, value):
    sound, spiked = described(**OWN), described(**OWN)
    sound.step(plant()[:240])
    assert spiked.step(with_value(plant()[:240], index, value, 5, 5.01)) == []
    assert spiked.assessment().thermal.life.used_hours == pytest.approx(
        sound.assessment().thermal.life.used_hours, rel=0.05
    )


def test_a_greater_sudden_rise_is_called_no_later():
    times = [day_of(tracker().step(spell(0, 1, oil_temp=95) + spell(1, 2, oil_temp=oil))[0]) for oil in (106, 160)]
    assert times[0] == times[1] < 1.05


@pytest.mark.parametrize("dead", [0.0, 61.5])
def test_a_dead_thermometer_clears_nothing_and_is_reported(dead):
    watcher = tracker()
    events = watcher.step(spell(0, 2, oil_temp=daily(108, 2)) + spell(2, 8, oil_temp=dead))
    assert (course(events, "thermal"), course(events, "sensor")) == ([("raised", "warning")], [("raised", "advisory")])
    events = watcher.step(spell(8, 10, oil_temp=daily(70, 5)))
    assert [event.event for event in events] == ["cleared", "cleared"]


def test_a_meter_that_shows_no_load_clears_nothing_until_the_oil_is_cold():
    watcher = described(**OWN)
    assert len(loud(watcher.step(spell(0, 1, load=1.3, oil_temp=90) + spell(1, 4, load=0, oil_temp=90)))) == 1
    assert alarm(watcher, "thermal").active
    assert "The hot spot has been as high as 127 °C" in alarm(watcher, "thermal").message
    assert course(watcher.step(spell(4, 6, load=0, oil_temp=30)), "thermal") == [("cleared", "warning")]


def test_gaps_are_counted_as_gaps():
    watcher, rated = described(**OWN), {"every": 10 * MINUTE, "load": 1, "ambient_temp": 20}
    watcher.step(spell(0, 1.001, **rated) + spell(1.25, 2.001, **rated))
    life = watcher.assessment().thermal.life
    assert (life.used_hours, life.covered_hours, life.gap_hours) == (42, 42, 6)


def test_each_input_keeps_its_own_time():
    together, apart = described(**OWN), described(**OWN)
    together.step(spell(0, 2, every=5 * MINUTE, load=daily(0.8, 0.3), ambient_temp=20))
    for each in spell(0, 2, every=5 * MINUTE, load=daily(0.8, 0.3)):
        apart.step([each, structs.replace(operating(0, ambient_temp=20), time=each.time - 3)])
    assert apart.assessment() == together.assessment()
    apart.step(spell(2, 3, every=5 * MINUTE, ambient_temp=20))
    assert (apart.assessment().thermal.hot_spot, apart.assessment().thermal.load) == (None, None)


def test_the_model_carries_a_slow_thermometer_on_between_its_readings():
    watcher = described(**OWN)
    watcher.step(spell(0, 1.01, every=8 * HOUR, load=1, oil_temp=72) + spell(1.01, 1.3, every=5 * MINUTE, load=1.2))
    assert watcher.assessment().thermal.top_oil == pytest.approx(72 + 15.1, abs=0.2)


@pytest.mark.parametrize("span", ["half_hour", "two_hours", "day"])
def test_the_load_that_it_can_carry_just_reaches_the_limit(span):
    hours, hot_spot, top_oil = {"half_hour": (0.5, 160, 115), "two_hours": (2, 140, 115), "day": (24, 120, 105)}[span]

    def passes_a_limit(extra):
        watcher, passed = described(**OWN, max_load=3), False
        watcher.step(spell(0, 1.0001, every=MINUTE * 5, load=0.8, ambient_temp=25))
        load = getattr(watcher.assessment().thermal.can_carry, span) + extra
        for each in spell(1 + hours / 480, 1.0001 + hours / 24, every=hours * 3 * MINUTE, load=load, ambient_temp=25):
            watcher.step([each])
            passed |= watcher.assessment().thermal.hot_spot > hot_spot or watcher.assessment().thermal.top_oil > top_oil
        return passed

    assert (passes_a_limit(0), passes_a_limit(0.02)) == (False, True)


def test_what_is_too_hot_can_carry_no_more_for_longer():
    watcher = described(**OWN)
    watcher.step(spell(0, 1, load=1.5, ambient_temp=35))
    found = watcher.assessment().thermal.can_carry
    assert found.half_hour >= found.two_hours >= found.day


def test_wet_paper_and_the_days_warmest_hour_lower_what_it_can_carry():
    def can_carry(**values):
        watcher = described(**OWN)
        watcher.step(spell(0, 8.75, load=0.8, **values))
        return watcher.assessment().thermal.can_carry

    dry, wet = can_carry(oil_temp=60, water=5), can_carry(oil_temp=60, water=45)
    assert (dry.half_hour, wet.day) == (1.5, dry.day)
    assert wet.two_hours < dry.two_hours
    assert can_carry(ambient_temp=daily(20, 10)).day == can_carry(ambient_temp=30).day


def test_life_outlasts_a_purge_and_any_number_of_relearnings():
    readings, watcher = spell(0, 200, every=4 * HOUR, load=daily(0.9, 0.2), ambient_temp=20), described(**OWN)
    watcher.step(readings)
    before = watcher.assessment().thermal.life
    for kept in (len(readings), 500, 181, 180, 179, 1):
        watcher.relearn_everything()
        relearn(watcher, readings[-kept:], 200)
        life = watcher.assessment().thermal.life
        assert (life.used_hours, life.covered_hours) == pytest.approx(
            (before.used_hours, before.covered_hours), rel=1e-3
        )
    assert (life.since, life.gap_hours) == (before.since, 0)
    assert len(watcher.save()[0]) < 6000


def test_older_load_that_is_imported_adds_to_the_life_and_new_constants_rework_it():
    readings, watcher = spell(0, 20.001, load=1, ambient_temp=20), described(**OWN)
    watcher.step(readings[240:])
    relearn(watcher, readings, 20, new=True)
    assert watcher.assessment().thermal.life.used_hours == 480
    hotter = described(watcher.save(), **OWN | {"hot_spot_rise": 32})
    relearn(hotter, readings, 20)
    assert hotter.assessment().thermal.life.used_hours == 960


def test_a_third_of_the_cooling_is_missed_within_three_days_and_its_repair_clears_it():
    watcher = tracker()
    raised, cleared = watcher.step(plant(60, 40, 50))
    assert (raised.alarm, raised.severity, cleared.event) == ("thermal", "warning", "cleared")
    assert 40 < day_of(raised) < 43
    assert 53 < day_of(cleared) < 55
    assert "Cooling may have failed" in raised.message
    assert abs(watcher.assessment().thermal.cooling.excess) < 3


@pytest.mark.parametrize(
    ("index", "value"), [(LOAD, 0.0), (LOAD, 0.3), (AMBIENT_TEMP, 0.0), (AMBIENT_TEMP, 2.5), (OIL_TEMP, 80.0)]
)
def test_a_frozen_or_zero_gauge_is_not_taken_for_failed_cooling(index, value):
    assert of(tracker().step(with_value(plant(), index, value, 40, 50)), "thermal") == []


def test_failed_cooling_is_not_relearned_as_normal_but_a_person_can_accept_it():
    watcher, readings = tracker(), plant(100, 30)
    watcher.step(readings[: 80 * 24])
    watcher.relearn_everything()
    assert relearn(watcher, readings[50 * 24 : 80 * 24], 80) + watcher.step(readings[80 * 24 : 90 * 24]) == []
    [event] = watcher.step(action("rebaseline", 90, reason="cooling", at=31))
    assert (event.alarm, event.event, event.by) == ("thermal", "cleared", "ana")
    assert relearn(watcher, readings[: 90 * 24], 90) + watcher.step(readings[90 * 24 :]) == []
    watcher.step(action("undo-rebaseline", 100))
    assert course(relearn(watcher, readings, 100), "thermal") == [("raised", "warning")]


def test_failed_cooling_calls_though_an_overload_was_acknowledged():
    watcher = tracker(asset=Asset(thermal={"top_oil_limits": (50, 110)}))
    watcher.step(plant(60, 40, 50)[: 40 * 24])
    watcher.step(action("ack", 40))
    [call] = loud(watcher.step(plant(60, 40, 50)[40 * 24 : 44 * 24]))
    assert "Cooling may have failed" in call.message


@pytest.mark.parametrize(
    ("thermal", "complaint"),
    [
        ({"top_oil_rise": 50}, "cooling is missing"),
        ({"cooling": "ONAF", "hot_spot_rise": 78}, "over the top oil"),
        ({"cooling": "ONAF", "oil_time_constant": 150}, "greater than"),
        ({"hot_spot_limits": (140, 120, 160)}, "rising order"),
    ],
)
def test_likely_slips_in_the_settings_are_refused(thermal, complaint):
    with pytest.raises(ValueError, match=complaint):
        ThermalSettings(**thermal)


def subscribed(mqtt=None, **keys):
    settings = TransformerSettings(mqtt={"topic": "dga"} | (mqtt or {}), **keys)
    return tracker(asset=settings, instrument=gas_monitor_of(settings))


@pytest.mark.parametrize(
    "readings",
    [
        pytest.param(lambda: spell(0, 1, winding_temp=daily(150, 5), oil_temp=daily(55, 2)), id="a winding in °F"),
        pytest.param(lambda: spell(0, 1, load=daily(2.5, 0.1), oil_temp=daily(85, 2)), id="a load in MW"),
        pytest.param(lambda: plant(60, 40, 50), id="cooling"),
    ],
)
def test_a_key_in_a_unit_that_nobody_has_stated_calls_nobody_and_says_why(readings):
    events = subscribed().step(readings())
    assert (loud(events), "State the unit of" in of(events, "thermal")[0].advice) == ([], True)
    for stated in (
        {"mqtt": {"units": {"winding_temp": "C", "load": "pu", "ambient_temp": "C"}}},
        {"thermal": {"cooling": "ONAF"}},
        {"inputs": {"meter": {"mqtt": {"topic": "meter"}}}},
    ):
        assert loud(subscribed(**stated).step(readings()))


def test_hot_oil_calls_whatever_is_unknown_of_the_keys_beside_it():
    events = subscribed().step(spell(0, 1, winding_temp=daily(150, 5), oil_temp=daily(120, 2)))
    assert loud(events)[-1].severity == "critical"
