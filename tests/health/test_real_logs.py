"""The goals of benchmarks/alarms.py, with one seed."""

from datetime import UTC, datetime

import pytest

from benchmarks.alarms import FREQUENT, MONITOR_LOGS, creeping, detection, heard_again, nuisance
from benchmarks.alarms_trials import Log, draw_onsets
from edgephm.config.settings import Settings
from edgephm.daemon.trackers import replay_fleet
from edgephm.sources.files import read_log
from tests.health.rig import loud, of


@pytest.fixture(scope="module")
def logs(shared_data):
    return [Log(shared_data / "logs" / name) for name in MONITOR_LOGS]


def test_nuisance_is_rare(logs):
    assert [str(figure) for figure in nuisance(logs) if not figure.is_met] == []


def test_the_baseline_raises_its_published_counts(logs):
    assert [len(log.fixed_limit_alarms) for log in logs] == [43, 4, 12, 19]


def test_the_hydrogen_rise_of_mid_2012_is_told(logs):
    raised = [event.time for event in of(logs[0].events, "gassing") if event.event in ("raised", "escalated")]
    assert any(datetime(2012, 4, 15, tzinfo=UTC) < time < datetime(2012, 8, 1, tzinfo=UTC) for time in raised)


def test_steadily_rising_co_is_paper_and_no_gassing(logs):
    assert of(logs[1].events, "paper")
    assert loud(of(logs[1].events, "gassing")) == []


def test_faults_laid_over_the_logs_are_found_early_named_and_forecast(logs, shared_data):
    onsets = draw_onsets(logs[:FREQUENT], shared_data / "cases.csv", count=300, seed=1)
    assert [str(figure) for figure in (*detection(onsets), *creeping(onsets)) if not figure.is_met] == []


def test_a_fleet_of_samples_raises_a_data_alarm_only_for_samples_of_nothing(shared_data):
    events = replay_fleet(read_log(shared_data / "logs" / "lab-fleet.csv").readings, Settings())
    assert {event.alarm for event in events} == {"gassing", "level", "paper", "sensor"}
    assert [event.severity for event in of(events, "sensor") if event.event == "raised"] == ["advisory"] * 3


def test_no_monitor_that_comes_back_is_critical(logs):
    assert [event for log in logs for event in log.events if event.severity == "critical"] == []


def test_bursts_doublings_and_second_faults_are_all_called(logs, shared_data):
    onsets = draw_onsets(logs[:FREQUENT], shared_data / "cases.csv", count=60, seed=1)
    assert [str(figure) for figure in heard_again(onsets) if not figure.is_met] == []
