"""A result that rests on less than the whole file says so on standard output, in every format."""

import csv
import json

import msgspec
import pytest
from typer.testing import CliRunner

from edgephm.cli.main import build_app
from edgephm.errors import InputError
from edgephm.records.event import Event
from edgephm.sources.files import grid

WHOLE = "date,h2,ch4,c2h6,c2h4,c2h2\n2024-01-15,10,5,4,3,0\n2025-01-15,11,5,4,3,0\n"
RAGGED = WHOLE + "2026-01-15,6,00,200,40,290,380\n"
SAID = "row 4: skipped: does not fit the header"


@pytest.fixture
def run(tmp_path):
    config = tmp_path / "edgephm.toml"
    config.write_text('state_dir = "state"\n[transformers.T1]\n')

    def run(command, text, *flags):
        (path := tmp_path / "samples.csv").write_text(text)
        arguments = [command, *([str(path)] if text else []), "-c", str(config), *flags]
        done = CliRunner().invoke(build_app(command), arguments, catch_exceptions=False)
        assert done.exit_code == 0
        return done.stdout

    return run


@pytest.mark.parametrize("output", ["table", "csv", "jsonl"])
@pytest.mark.parametrize("command", ["diagnose", "replay", "import"])
def test_a_lost_row_is_in_the_output(run, command, output):
    assert SAID in run(command, RAGGED, "--format", output)
    assert "skipped" not in run(command, WHOLE + "\nAverage,10,5,4,3,0\nSigned\n", "--format", output, "--strict")


def test_diagnoses_stay_one_to_a_row_and_the_last_has_every_caveat(run, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 1)
    text = RAGGED + RAGGED.splitlines(keepends=True)[-1] * 20
    records = list(map(json.loads, run("diagnose", text, "--format", "jsonl").splitlines()))
    rows = list(csv.DictReader(run("diagnose", text, "--format", "csv").splitlines()))
    assert len(records) == len(rows) == 2
    assert "rows 4-13 and 11 more: skipped" in records[-1]["notes"][-1]
    assert rows[-1]["notes"].endswith(records[-1]["notes"][-1])


def test_a_caveat_among_events_is_an_advisory_that_is_not_stored(run):
    (line,) = run("import", WHOLE + "soon,600,200,40,290,380\n", "--format", "jsonl").splitlines()
    event = msgspec.json.decode(line, type=Event)
    assert (event.alarm, event.annunciates) == ("system", False)
    assert event.message.endswith("row 4: skipped: the time is not understood.")
    assert "skipped" not in run("export", "", "events")


@pytest.mark.parametrize("command", ["diagnose", "replay", "import"])
def test_strict_refuses_a_file_that_would_be_read_in_part(run, command):
    with pytest.raises(InputError, match=SAID):
        run(command, RAGGED, "--strict")


def test_a_file_that_is_refused_at_its_end_imports_nothing(run, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 1)
    run("import", "date,h2\n2020-01-15,1\n")
    with pytest.raises(InputError, match="begins another table"):
        run("import", WHOLE + "date,ch4,h2,c2h6,c2h4,c2h2\n")
    assert len(run("export", "", "--format", "jsonl").splitlines()) == 1
