import pytest

from edgephm.config.alarms import WaterLimits
from edgephm.config.asset import Asset, GasLimits
from tests.health.rig import HEALTHY, burst, course, day_of, of, ramp, reading, series, tracker


@pytest.mark.parametrize(
    ("gases", "expected"),
    [
        ({"h2": 70}, []),
        ({"h2": 120}, [("raised", "advisory")]),
        ({"h2": 500}, [("raised", "warning"), ("updated", "advisory")]),
        ({"c2h2": 12}, [("raised", "warning")]),
        ({"c2h4": 900}, [("raised", "warning"), ("escalated", "critical")]),
    ],
)
def test_a_steady_level_from_the_first_day(gases, expected):
    events = tracker().step(series(40, base=HEALTHY | gases))
    assert course(events, "level") == expected
    assert events == of(events, "level")
    assert all(day_of(event) == 0 for event in events[:1])


def test_a_wild_first_reading_is_taken_back_by_the_second():
    events = tracker().step([reading(0, h2=5000), *series(3, start=0.2)])
    assert course(events, "level") == [("raised", "warning"), ("cleared", "warning")]
    assert day_of(events[-1]) == pytest.approx(0.2)


def test_a_level_that_hovers_at_its_limit_raises_once():
    assert course(tracker().step(series(200, base=HEALTHY | {"h2": 89}, noise=2)), "level") == [("raised", "advisory")]


def test_a_detection_limit_above_the_gas_limit_is_no_level():
    assert tracker().step([reading(day, c2h2=-10.0, co2=1900 + day) for day in range(5)]) == []


def test_a_level_that_rising_gas_passes_never_advises_less_than_the_rise_does():
    events = tracker().step(series(30, ramp("D2", 40, 20)))
    assert course(events, "level")[0] == ("raised", "warning")
    assert all(of(events, "gassing")[-1].advice.startswith(event.advice) for event in of(events, "level"))


def test_limits_follow_the_transformer():
    def severities(readings, **options):
        return [event.severity for event in of(tracker(**options).step(readings), "level")]

    acetylene, hydrogen = series(2, base=HEALTHY | {"c2h2": 40}), series(2, base=HEALTHY | {"h2": 120})
    assert severities(acetylene, asset=Asset(tap_changer_shares_oil=True)) == ["advisory"]
    assert severities(hydrogen, asset=Asset(sealed=True)) == []
    assert severities(hydrogen, asset=Asset(limits={"h2": GasLimits(high=150)})) == []
    assert severities(hydrogen, extreme={"h2": 100}) == ["warning", "critical"]
    assert severities([reading(0, h2=120, o2=2000, n2=60000)]) == []


def test_ageing_paper_is_an_advisory_and_a_surge_a_warning():
    ageing = tracker().step(series(400, lambda day: {"co": 1.2 * day, "co2": 8 * day}))
    surge = tracker().step(series(70, lambda day: {"co": 15 * max(day - 20, 0)}))
    assert [(event.alarm, event.severity) for event in ageing] == [("paper", "advisory")]
    assert course(surge, "paper") == [("raised", "advisory"), ("escalated", "warning")]
    assert "CO up 38" in surge[-1].message


def test_water_is_judged_by_the_fluid_or_the_settings():
    wet = series(30, burst({"water": 18}, 5, 20), burst({"water": 15}, 10, 20))
    assert course(tracker().step(wet), "moisture") == [
        ("raised", "advisory"),
        ("escalated", "warning"),
        ("cleared", "warning"),
    ]
    assert tracker(asset=Asset(fluid="synthetic-ester")).step(wet) == []
    assert tracker(water=WaterLimits(advisory=50, warning=60)).step(wet) == []
