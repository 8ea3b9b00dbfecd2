from itertools import groupby

import pytest
from edgephm_sim.replay import replay_fleet

from edgephm.config.asset import Asset
from edgephm.config.settings import Settings
from edgephm.health.summary import summarise
from edgephm.reading import FAULTS
from edgephm.sources.files import read_log
from tests.health.rig import alarm, of, ramp, series, tracker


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
        assert (last.fault, "two faults" in last.message) == ("T1", True)
        assert "cooling" in last.advice
        assert "Buchholz" in last.advice


def test_acetylene_without_hydrogen_may_be_a_tap_changers():
    assert "tap changer" in of(tracker().step(series(40, rising(1, c2h2=1))), "gassing")[-1].message


def test_hydrogen_and_ethane_raise_an_alarm_in_a_natural_ester_but_name_no_fault():
    events = tracker(asset=Asset(fluid="soybean-ester")).step(series(40, rising(20, h2=70, ch4=2, c2h6=200, c2h4=3)))
    assert {event.fault for event in events} == {None}
    for kind in ("gassing", "level"):
        assert "ordinary in a natural ester" in of(events, kind)[-1].message


def test_real_new_gas_that_is_led_by_ethane_is_mild_or_unnamed(shared_data):
    fleet = read_log(shared_data / "logs" / "lab-fleet.csv").readings
    events = of(replay_fleet({name: fleet[name] for name in ("TX-0016", "TX-0164", "TX-0290")}, Settings()), "gassing")
    rises = ((event, event.evidence["rise"]) for event in events)
    led = [event for event, rise in rises if rise["c2h6"] == max(rise.values())]
    assert {event.transformer for event in led} == {"TX-0016", "TX-0164", "TX-0290"}
    assert {event.fault for event in led} <= {"T1", None}
