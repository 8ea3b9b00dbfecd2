import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from edgephm.cli.main import build_app
from edgephm.errors import InputError
from tests.support.command import edgephm

TRACES = Path(__file__).parents[2] / "simulator" / "traces"
ARCING = TRACES / "arcing.csv"


def replay(*arguments):
    """In this process, which spares each test the loading of the kernels."""
    return CliRunner().invoke(build_app("replay"), ["replay", *map(str, arguments)], catch_exceptions=False)


def events(*arguments):
    return [json.loads(line) for line in replay(*arguments, "--format", "jsonl").stdout.splitlines()]


def written(path, text):
    path.write_text(text)
    return path


def test_the_expected_alarms_give_status_0():
    done = replay(ARCING, "--expect", TRACES / "arcing.expect.toml")
    assert done.exit_code == 0, done.stderr
    assert "gassing" in done.stdout
    assert "The alarms are those in" in done.stderr


def test_other_alarms_give_status_1_and_a_readable_difference():
    done = edgephm("replay", "-", "--expect", TRACES / "thermal-high.expect.toml", input=ARCING.read_text(), expect=1)
    assert (
        "missing: gassing, naming T3, after 2025-01-21T00:00:00Z, by 2025-01-28T00:00:00Z\n    instead:" in done.stderr
    )
    assert "\nunexpected: " in done.stderr
    assert "missing" not in done.stdout


def test_a_fleet_s_events_come_in_time_order_and_are_each_transformer_s_own(tmp_path):
    names = ("sudden-arc", "healthy", "thermal-to-arcing", "arcing")
    header = ARCING.read_text().splitlines()[0]
    rows = [f"{name},{row}" for name in names for row in (TRACES / f"{name}.csv").read_text().splitlines()[1:]]
    together = events(written(tmp_path / "fleet.csv", "\n".join([f"transformer,{header}", *rows])))
    alone = [event for name in names for event in events(TRACES / f"{name}.csv")]
    assert {event["transformer"] for event in together} == set(names) - {"healthy"}
    assert together == sorted(alone, key=lambda event: event["time"])


def test_a_configuration_shows_what_a_setting_would_have_done_and_nothing_is_stored(tmp_path):
    config = written(tmp_path / "try.toml", 'state_dir = "state"\n[transformers.T7.alarms]\ninterval = "3d"')
    assert [event["alarm"] for event in events(TRACES / "outage.csv")] == ["stale", "stale"]
    assert events(TRACES / "outage.csv", "-c", config) == []
    assert {event["transformer"] for event in events(ARCING, "-c", config)} == {"T7"}
    assert list(tmp_path.iterdir()) == [config]


def test_settings_that_would_not_apply_are_not_passed_over_in_silence(tmp_path):
    config = written(tmp_path / "try.toml", "[transformers.T1]\n[transformers.T2]")
    with pytest.raises(InputError, match="give --transformer, one of: T1, T2"):
        replay(ARCING, "-c", config)
    assert "Default settings for T3" in replay(ARCING, "-c", config, "--transformer", "T3").stderr


@pytest.mark.parametrize(("log", "transformers"), [("monitor-d", 1), ("monitor-u5a", 1), ("lab-fleet", 100)])
def test_the_real_logs_replay_as_they_are(shared_data, log, transformers):
    found = events(shared_data / "logs" / f"{log}.csv")
    assert len({event["transformer"] for event in found}) >= transformers
    assert [event["time"] for event in found] == sorted(event["time"] for event in found)
    assert len({event["id"] for event in found}) == len(found)
