from itertools import groupby

import pytest

from edgephm.config.asset import Asset
from edgephm.config.settings import Settings
from edgephm.daemon.trackers import replay_fleet
from edgephm.health.summary import summarise
from edgephm.reading import FAULTS, KEY_GASES
from edgephm.sources.files import read_log
from edgephm.times import HOUR
from tests.health.rig import alarm, of, ramp, reading, series, tracker


def rising(per_day, **gases):
    return lambda day: {gas: share / sum(gases.values()) * per_day * max(day - 20, 0) for gas, share in gases.items()}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fault", FAULTS)
def test_the_name_of_one_steady_fault_settles(fault, seed):
    events = of(tracker().step(series(70, ramp(fault, 10, 20), seed=seed, noise=2)), "gassing")
    names = [name for name, _ in groupby(event.fault for event in events if event.fault)]
    assert names[-1] == fault
    assert len(names) <= 2


def test_a_discharge_that_may_be_either_is_called_one_and_treated_as_arcing():
    watcher, readings = tracker(), series(30, rising(40, h2=50, ch4=9, c2h6=2, c2h4=8, c2h2=31))
    event, state = of(watcher.step(readings), "gassing")[-1], alarm(watcher, "gassing")
    for record in (event, state):
        assert record.fault in ("D1", "D2")
        assert record.fault_words == "discharge"
        assert "Likely discharge (D1 " in record.message
        assert "Treat it as arcing." in record.advice
    assert summarise(watcher, readings[-1], readings[-1].time).title == "New fault gas: discharge"


def test_acetylene_on_top_of_thermal_gas_is_told_and_advised_on():
    events = tracker().step(series(40, rising(40, h2=60, ch4=300, c2h6=400, c2h4=30, c2h2=20)))
    for kind in ("gassing", "level"):
        last = of(events, kind)[-1]
        assert (last.fault_words, "two faults" in last.message) == ("discharge", True)
        assert "cooling" in last.advice
        assert "Buchholz" in last.advice


def test_acetylene_without_hydrogen_may_be_a_tap_changers():
    assert "tap changer" in of(tracker().step(series(40, rising(1, c2h2=1))), "gassing")[-1].message


def test_hydrogen_and_ethane_raise_an_alarm_in_a_natural_ester_but_name_no_fault():
    events = tracker(asset=Asset(fluid="soybean-ester")).step(series(40, rising(20, h2=70, ch4=2, c2h6=200, c2h4=3)))
    assert {event.fault for event in events} == {None}
    for kind in ("gassing", "level"):
        assert "ordinary in a natural ester" in of(events, kind)[-1].message


def test_real_new_gas_that_is_led_by_ethane_is_mild_or_unnamed_unless_acetylene_raised_it(shared_data):
    fleet = read_log(shared_data / "logs" / "lab-fleet.csv").readings
    events = of(replay_fleet({name: fleet[name] for name in ("TX-0016", "TX-0164", "TX-0290")}, Settings()), "gassing")
    arc = of(replay_fleet({"TX-0287": fleet["TX-0287"]}, Settings()), "gassing")[-1]
    assert (arc.severity, arc.fault_words) == ("critical", "discharge")
    rises = ((event, event.evidence["rise"]) for event in events)
    led = [event for event, rise in rises if rise["c2h6"] == max(rise.values())]
    assert {event.transformer for event in led} == {"TX-0016", "TX-0164", "TX-0290"}
    assert {event.fault for event in led} <= {"T1", None}


@pytest.mark.parametrize("mix", [(46, 10, 62, 25, 17), (6700, 1500, 5600, 3000, 4900), (41.6, 25, 124, 16, 206)])
def test_an_alarm_about_acetylene_names_a_discharge_whatever_ethane_does(mix):
    events = tracker().step(series(45, rising(20, **dict(zip(KEY_GASES, mix, strict=True)))))
    for kind in ("gassing", "level"):
        last = of(events, kind)[-1]
        assert (last.severity, last.fault_words) == ("critical", "discharge")
        assert "two faults" in last.message
        assert "stray" not in last.message
        assert last.advice.index("Buchholz") < last.advice.index("cooling")


def test_a_laboratorys_rounding_of_acetylene_makes_no_discharge_of_ethane():
    samples = [reading(0, origin="lab"), reading(200, origin="lab", c2h6=23, h2=22, c2h2=1)]
    assert [event.fault for event in of(tracker().step(samples), "gassing")] in (["T1"], [None])


def test_the_acetylene_that_hot_metal_makes_is_no_discharge():
    events = tracker().step(series(45, rising(100, h2=110, ch4=330, c2h6=90, c2h4=700, c2h2=40)))
    assert of(events, "gassing")[-1].fault == of(events, "level")[-1].fault == "T3"


def test_hot_metal_does_not_hide_in_the_gas_of_an_earlier_mild_fault():
    events = of(tracker().step(series(76, ramp("T1", 10, 20, 60), ramp("T3", 10, 60), every=8 * HOUR)), "gassing")
    assert [name for name, _ in groupby(event.fault for event in events)] == ["T1", "T3"]
    assert "the gas of the last 8 days" in events[-1].message


def test_extreme_hydrogen_is_not_excused_as_stray_gas():
    last = of(tracker().step(series(45, rising(100, h2=2000, ch4=20, c2h6=60))), "level")[-1]
    assert (last.severity, last.fault, "stray" in last.message) == ("critical", "PD", False)
    assert "partial-discharge survey" in last.advice
