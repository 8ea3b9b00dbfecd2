import msgspec
import pytest

from edgephm.config.settings import Settings
from edgephm.daemon.trackers import diagnoser_for, tracker_for
from edgephm.health.replay import replay
from edgephm.health.summary import summarise
from edgephm.records.status import headline_fault
from edgephm.records.summary import Gassing, Summary, ranked
from edgephm.sources.files import read_log
from edgephm.times import DAY, YEAR
from tests.health.rig import model
from tests.outputs.records import DATE, alarm, summary
from tests.support.gassing import HEALTHY
from tests.support.gateway import Gateway, reading_of


def gassing(name, severity, fault, energy=0.1, rising=True, rise=9, old=(), **fields):
    episode = Gassing(
        origin="lab",
        onset=DATE,
        gas="h2",
        rise={"h2": rise},
        peak=9,
        days=9,
        per_day=1,
        energy_per_day=energy,
        rising=rising,
        confirmed=True,
    )
    return summary(
        name,
        alarm(severity=severity, fault=fault, state=fields.pop("state", "unacknowledged")),
        *old,
        gassing=episode,
        **fields,
    )


def test_the_ranking():
    order = [
        summary("old arc", alarm("level", fault="D2")),
        gassing("arc", "warning", "D2", 0.001, state="acknowledged"),
        gassing("slow arc, over a limit", "advisory", "D2", 0.0001, old=[alarm("level", "warning", fault="T1")]),
        gassing("fast hot metal", "warning", "T2", 1, criticality=1),
        gassing("vital sparking", "warning", "D1", criticality=5),
        gassing("hot metal", "warning", "T3"),
        summary("hot metal, at a gateway with no summaries", alarm(severity="warning", fault="T3")),
        gassing("partial discharge", "warning", "PD", 9),
        gassing("warm oil", "warning", "T1", 99),
        gassing("warm oil, after an arc", "advisory", "T1", old=[alarm("level", "warning", fault="D2")]),
        gassing("arc that has gone", "warning", "D2", 0, rise=0),
        gassing("arc that has stopped", "warning", "D2", 0, rising=False),
        summary("paper", alarm("paper", "warning")),
        summary("dead link", alarm("link", "warning"), alarm("level", "advisory")),
        gassing("slow arc", "advisory", "D2"),
        summary("T2"),
        summary("t9", alarm("test", "critical")),
        summary("T10"),
    ]
    assert [each.transformer for each in ranked(reversed(order))] == [each.transformer for each in order]


def test_unknown_hides_no_warning_and_a_test_replaces_no_headline():
    hot = summary("T1", alarm("test"), alarm(severity="warning", fault="T3"), current_until=DATE)
    later = hot.at(DATE.timestamp() + 1)
    assert (hot.state, hot.title) == ("warning", "New fault gas: thermal fault above 700 °C")
    assert (later.state, later.is_silent, later.reason) == ("warning", True, "C2H2 up; its readings are overdue")
    assert summary("T1", alarm("from a later release", "advisory")).title == "from a later release"


def test_a_summary_has_present_figures_with_their_own_times(tmp_path):
    gateway = Gateway(tmp_path, transformers={"T1": {"mqtt": {"topic": "dga"}, "site": "Hill", "criticality": 5}})
    sampled = gateway.true_time - 30 * DAY
    gateway.load([reading_of("T1", sampled, HEALTHY | {"furfural": -0.05}, "lab")])
    gateway.hourly([HEALTHY | {"h2": HEALTHY["h2"] + hour % 2} for hour in range(240)])
    assert (gateway.status().summary.state, gateway.status().summary.next_sample.timestamp()) == (
        "normal",
        sampled + YEAR,
    )
    gateway.hourly(
        [HEALTHY | {"c2h4": HEALTHY["c2h4"] + hour / 6, "h2": HEALTHY["h2"] + hour / 24} for hour in range(120)]
    )
    now = gateway.status().summary
    assert (now.state, now.site, now.criticality, now.reason) == ("warning", "Hill", 5, "C2H4 rising 4 ppm a day")
    assert now.possibly == ("Possibly" in now.lead.message)
    assert (now.next_sample - now.lead.since).days == 2
    assert (now.values["c2h4"].per_day, now.values["c2h4"].time) == (pytest.approx(4, abs=0.2), now.latest.time)
    assert (now.values["furfural"].below, now.values["furfural"].time.timestamp()) == (0.05, sampled)
    assert msgspec.json.decode(msgspec.json.encode(now), type=Summary) == now
    gateway.restart()
    assert gateway.status().summary == now
    gateway.close()


@pytest.mark.parametrize(
    ("alarms", "for_people", "for_scada"),
    [
        ([("gassing", "advisory", "T1"), ("level", "critical", "D2")], "D2", "D2"),
        ([("level", "warning", "D2"), ("gassing", "warning", "T1")], "T1", "T1"),
        ([("gassing", "warning", None), ("level", "warning", "T3")], "T3", "T3"),
        ([("moisture", "warning", None), ("level", "advisory", "T1")], None, "T1"),
    ],
)
def test_scada_never_names_another_fault_than_the_summary(alarms, for_people, for_scada):
    alarms = [alarm(kind, severity, fault=fault) for kind, severity, fault in alarms]
    assert (summary("T1", *alarms).fault, headline_fault(alarms)) == (for_people, for_scada)


def test_the_real_fleets_active_faults_come_first(shared_data):
    settings, summaries = Settings(), []
    for name, readings in read_log(shared_data / "logs" / "lab-fleet.csv").readings.items():
        tracker = tracker_for(settings, name, diagnoser_for(settings, name, model()))
        list(replay(tracker, readings))
        summaries.append(summarise(tracker, readings[-1], readings[-1].time))
    first = ranked(summaries)[:20]
    assert first[0].transformer == "TX-0287"  # new acetylene, on top of more gas from warm oil
    assert {"TX-0617", "TX-0287", "TX-0584"} <= {each.transformer for each in first}
    assert {each.gassing.gas for each in first} <= {"c2h2", "c2h4", "h2"}  # so none is there for its ethane
