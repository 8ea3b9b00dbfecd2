import pytest

from edgephm.health.inputs import Tick
from edgephm.health.replay import replay
from edgephm.health.summary import summarise
from edgephm.times import YEAR
from tests.health.rig import START, alarm, course, day_of, reading, series, tracker


def _quarterly(origin, **levels):
    rows = zip(*levels.values(), strict=True)
    return [reading(91 * count, origin=origin, **dict(zip(levels, row, strict=True))) for count, row in enumerate(rows)]


@pytest.mark.parametrize("origin", ["lab", "monitor"])
@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ({"h2": [15, 22, 12, 18, 25, 14]}, []),
        ({"h2": [15, 15, 45, 45]}, [("raised", "advisory"), ("cleared", "advisory")]),  # Table 3
        ({"c2h4": [5, 10, 15, 20]}, [("raised", "advisory"), ("updated", "advisory")]),
        ({"ch4": [8, 10, 12, 14]}, [("raised", "advisory")]),  # Table 4 alone
        ({"c2h4": [5, 5, 35, 65]}, [("raised", "advisory"), ("escalated", "warning")]),
        ({"c2h2": [0, 0, 5, 5]}, [("raised", "warning"), ("cleared", "warning")]),
        ({"c2h2": [0, 0, 5, 10]}, [("raised", "warning"), ("escalated", "warning")]),
        ({"c2h4": [5, 5, 300, 400]}, [("raised", "warning"), ("escalated", "critical")]),
        ({"c2h2": [0, 0, 5, 0]}, [("raised", "warning"), ("cleared", "warning")]),
    ],
)
def test_samples_months_apart_go_by_ieee_tables_3_and_4_however_they_are_marked(origin, levels, expected):
    events = list(replay(tracker(), _quarterly(origin, **levels)))
    assert course(events) == expected
    assert {event.alarm for event in events} <= {"gassing", "level"}


@pytest.mark.parametrize(
    ("acetylene", "doubted", "confirmed"),
    [([0, 0, 25], "this", False), ([0, 0, 25, 72], "the further rise", True)],
)
def test_a_further_rise_does_not_make_a_confirmed_fault_unconfirmed(acetylene, doubted, confirmed):
    watcher, samples = tracker(), _quarterly("lab", c2h2=acetylene, h2=[20 + 2 * ppm for ppm in acetylene])
    watcher.step(samples)
    summary = summarise(watcher, samples[-1], samples[-1].time)
    assert f"Unconfirmed: {doubted} rests on one sample." in alarm(watcher, "gassing").message
    assert summary.gassing.confirmed == confirmed
    assert ("unconfirmed" in summary.reason) != confirmed


def test_unmarked_samples_are_never_stale():
    watcher = tracker()
    watcher.step(_quarterly("monitor", h2=[15] * 5))
    assert watcher.step(Tick(START + 5 * YEAR, 4 * YEAR)) == []


def test_a_monitor_can_follow_unmarked_samples():
    watcher = tracker()
    watcher.step(_quarterly("monitor", h2=[15] * 5) + series(400, start=380))
    assert watcher.expected_interval == pytest.approx(4 * 3600)
    assert watcher.prognosis().rates["h2"].week is not None


def test_a_resample_soon_after_confirms_rather_than_clears():
    events = tracker().step([reading(day, origin="lab", h2=h2) for day, h2 in ((0, 15), (180, 60), (195, 61))])
    assert course(events) == [("raised", "advisory"), ("updated", "advisory")]
    assert "A second sample confirms it" in events[-1].message


def test_a_sample_that_lacks_a_gas_clears_nothing():
    watcher = tracker()
    watcher.step(_quarterly("lab", c2h2=[0, 12]))
    assert watcher.step([reading(400, {"h2": 15, "co": 220}, origin="lab")]) == []
    assert (alarm(watcher, "gassing").active, alarm(watcher, "level").active) == (True, True)


def test_a_sample_raises_alarms_and_disagrees_but_never_enters_the_monitors_baseline():
    alone, watcher = tracker(), tracker()
    alone.step(series(20))
    watcher.step(series(20))
    events = watcher.step([reading(18, origin="lab", c2h2=15)])
    assert [(event.alarm, event.severity) for event in events] == [("level", "warning"), ("sensor", "warning")]
    assert "C2H2 15 ppm against 0" in events[1].message
    assert watcher.prognosis() == alone.prognosis()
    assert watcher.step(series(60, start=20)) == []
    cleared = watcher.step([reading(59, origin="lab", h2=24, ch4=12)])
    assert [(event.alarm, event.event, day_of(event)) for event in cleared] == [
        ("level", "cleared", 59),
        ("sensor", "cleared", 59),
    ]


def test_rising_samples_have_a_prognosis():
    watcher = tracker()
    watcher.step(_quarterly("lab", c2h4=[5, 5, 35]))
    heading = watcher.prognosis().next_limit
    assert (heading.gas, heading.limit) == ("c2h4", 50)
    assert heading.earliest_days < 45.5 < heading.latest_days
