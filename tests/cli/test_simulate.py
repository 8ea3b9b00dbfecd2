import csv
import json

import pytest
from edgephm_sim.scenario import built_in_names
from typer.testing import CliRunner

from edgephm.cli.main import build_app
from edgephm.errors import InputError


def run(command, *arguments):
    done = CliRunner().invoke(build_app(command), [command, *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout


def test_the_scenarios_are_listed():
    assert [line.split()[0] for line in run("simulate", "--list").splitlines()[1:]] == built_in_names()


def test_a_user_s_scenario_is_written_from_the_given_start_with_the_given_seed(tmp_path):
    (scenario := tmp_path / "mine.toml").write_text('duration = "2h"\n[monitor]\nmeasures = ["h2", "c2h2"]')
    run("simulate", scenario, "--start", "2026-03-01T08:00+01:00", "--trace", trace := tmp_path / "mine.csv")
    rows = list(csv.reader(trace.read_text().splitlines()))
    assert [(row[0], row[2]) for row in rows] == [
        ("time", "c2h2"),
        *((f"2026-03-01T0{hour}:00:00Z", "<0.5") for hour in (7, 8, 9)),
    ]
    assert run("simulate", scenario, "--seed", 1) == run("simulate", scenario) != run("simulate", scenario, "--seed", 2)


def test_a_fault_laid_over_a_real_log_is_caught_and_named(shared_data, tmp_path):
    log, trace = shared_data / "logs" / "monitor-u5a.csv", tmp_path / "laid.csv"
    run("simulate", "thermal-high", "--over", log, "--start", "2023-05-01", "--trace", trace)
    events = map(json.loads, run("replay", trace, "--format", "jsonl").splitlines())
    first = next(event for event in events if event["alarm"] == "gassing" and event["severity"] != "advisory")
    assert "2023-05-21" <= first["time"] <= "2023-05-28"
    assert first["fault"] in ("T2", "T3")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--trace", "a.csv", "--mqtt", "127.0.0.1:1"], "give only one"),
        (["--trace", "log.csv", "--over", "./log.csv"], "would replace the real log"),
        (["--trace", "no/such/folder.csv"], "cannot write"),
        (["--over", "log.csv"], "has 2 transformers; pick one with --transformer"),
        (["--start", "yesterday"], "not an ISO 8601 time"),
        (["--start", "9999-12-30"], "between 1970 and"),
        (["--speed", "0"], "should be max, or a number"),
        (["--speed", "nan"], "should be max, or a number"),
        (["--mqtt", "localhost"], "should be HOST:PORT"),
        (["--mqtt", "127.0.0.1:1", "--topic", "dga/#"], "should name one topic"),
        (["--modbus", "/dev/ttyS0"], "should be tcp://HOST:PORT"),
        (["--modbus", "tcp://127.0.0.1:0", "--profile", "vaisala-opt"], "did you mean vaisala-opt100"),
    ],
)
def test_unusable_arguments_are_named(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text("transformer,time,h2\nA,2025-01-01,5\nB,2025-01-01,6\n")
    with pytest.raises(InputError, match=message):
        run("simulate", "arcing", *arguments)
