import csv
import json
from datetime import UTC, datetime

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from edgephm.cli.main import build_app
from edgephm.errors import InputError
from edgephm.outputs.reading_rows import csv_lines, row_of
from edgephm.outputs.text import csv_line
from edgephm.reading import FURTHER, MAX_PPM, MONITORED, QUANTITY, Invalid, Reading, values_of
from edgephm.records.event import Action, Event
from edgephm.sources.files import read_log
from edgephm.store.database import DATABASE
from edgephm.store.store import Store
from tests.support.command import edgephm

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def export(config, *arguments):
    command = ["export", "-c", *map(str, (config, *arguments))]
    return CliRunner().invoke(build_app("export"), command, catch_exceptions=False).stdout


def gateway(folder, readings, events=(), actions=()):
    """Returns the configuration of a gateway whose transformer T1 has this history."""
    store = Store(folder / DATABASE)
    entry = store.new_entry("T1")
    for reading in readings:
        store.add_reading(entry, reading)
    for event in events:
        store.add_event(entry, event, None)
    for action in actions:
        store.add_action(entry, action)
    store.commit()
    store.close()
    (folder / "edgephm.toml").write_text('state_dir = "."\n')
    return folder / "edgephm.toml"


@st.composite
def readings(draw):
    unusual = st.builds(Invalid, st.text(max_size=8), st.sampled_from(["not a number", "sensor warming up"]))
    concentration = st.floats(-10, MAX_PPM).map(lambda value: value + 0.0) | st.sampled_from([1.234, 45.678]) | unusual
    found = draw(st.dictionaries(st.sampled_from(MONITORED[:-1]), concentration, min_size=1))
    found |= draw(st.dictionaries(st.just("oil_temp"), st.integers(-60, 200).map(float) | unusual))
    for name in draw(st.sets(st.sampled_from(FURTHER))):
        known = QUANTITY[name]
        usual = st.floats(known.low, known.high).filter(bool) | st.just(1.234) | unusual
        found[name] = draw(usual | st.sampled_from([0.0, -0.01]) if known.is_concentration else usual)
    values, invalid = values_of(found)
    time = draw(st.integers(0, 4 * 10**12)) / 1000
    return Reading("T1", time, values, draw(st.sampled_from(["lab", "monitor"])), invalid, draw(st.booleans()))


@settings(max_examples=40)
@given(st.lists(readings(), min_size=1, max_size=5, unique_by=lambda reading: reading.time))
def test_exported_readings_read_back_identically(tmp_path_factory, history):
    folder = tmp_path_factory.mktemp("gateway")
    config = gateway(folder, history)
    expected = msgspec.json.encode(sorted(history, key=lambda reading: reading.time), order="sorted")
    for output in ("csv", "jsonl"):
        (folder / "out").write_text(export(config, "--format", output), encoding="utf-8")
        assert msgspec.json.encode(read_log(folder / "out").readings["T1"], order="sorted") == expected


@settings(max_examples=40)
@given(readings(), st.sampled_from(["T1", "=1+1", 'North, "old"']))
def test_a_monitors_sound_reading_is_written_like_any_other(reading, name):
    sound, columns = Reading(name, reading.time, reading.values), ["transformer", "doubtful_time", *QUANTITY, "time"]
    assert list(csv_lines([sound], columns))[1] == f"{csv_line(map(row_of(sound).get, columns))}\n"


@pytest.fixture
def config(tmp_path):
    history = [Reading("T1", NOON.timestamp() + day * 86400, values_of({"h2": day})[0]) for day in range(3)]
    event = Event(
        id="north-T1-0-1",
        gateway="north",
        transformer="T1",
        time=NOON,
        alarm="gassing",
        event="raised",
        severity="warning",
        message="Oil at 90 °C",
        advice="",
        evidence={"h2": [1]},
    )
    action = Action(action="shelve", transformer="T1", by="@night", time=NOON, alarm="gassing", reason="=1+1")
    return gateway(tmp_path, history, [event], [action])


def test_a_folder_gets_everything_safe_for_a_spreadsheet_and_is_never_overwritten(config, tmp_path):
    export(config, "--to", tmp_path / "out")

    def rows(kind):
        return list(csv.DictReader((tmp_path / "out" / f"{kind}.csv").read_text("utf-8-sig").splitlines()))

    assert [row["h2"] for row in rows("readings")] == ["0.0", "1.0", "2.0"]
    assert [(row["message"], json.loads(row["evidence"])) for row in rows("events")] == [("Oil at 90 °C", {"h2": [1]})]
    assert [(row["by"], row["reason"]) for row in rows("actions")] == [("'@night", "'=1+1")]
    with pytest.raises(InputError, match="File exists"):
        export(config, "--to", tmp_path / "out")


def test_choosing_a_period_and_a_transformer(config):
    assert (
        len(export(config, "--since", "2026-03-02", "--until", "2026-03-03", "--transformer", "T1").splitlines()) == 2
    )
    assert json.loads(export(config, "actions", "--format", "jsonl"))["reason"] == "=1+1"
    assert export(config, "events", "--since", "2026-03-02", "--format", "jsonl") == ""
    with pytest.raises(InputError, match="did you mean T1"):
        export(config, "--transformer", "t1")


def test_import_export_import_changes_nothing(tmp_path):
    config = tmp_path / "edgephm.toml"
    config.write_text('state_dir = "state"\ntimezone = "Europe/Madrid"\n[transformers.T1]\n')
    log = "Fecha;H2;CH4;C2H2\n14/01/2020;12,5;3;<0,5\n14/07/2020;avería;4;n/a\n"
    edgephm("import", "-", "-c", config, input=log)
    exported = export(config)
    assert exported.splitlines()[1].startswith("T1,2020-01-13T23:00:00Z,lab,12.5,3.0,n/a,n/a,<0.5,")
    assert "0 new readings" in edgephm("import", "-", "-c", config, input=exported).stderr
    assert export(config) == exported
