from datetime import UTC
from pathlib import Path

import pytest
from edgephm_sim.expectations import Expectations, Timeline
from edgephm_sim.scenario import TRACE_START, built_in_names, load_scenario
from edgephm_sim.series import trace_lines

from edgephm.config.files import FileOptions
from edgephm.config.section import load
from edgephm.config.settings import Settings
from edgephm.daemon.trackers import replay_fleet
from edgephm.sources.files import read_log

TRACES = Path(__file__).parents[2] / "simulator" / "traces"
NAMES = sorted(path.stem for path in TRACES.glob("*.csv"))


def differences(name, readings):
    events = replay_fleet(readings, Settings())
    timeline = Timeline(dict.fromkeys(readings, TRACE_START), UTC)
    return "\n".join(load(Expectations, TRACES / f"{name}.expect.toml").differences(events, timeline))


def test_every_scenario_of_gas_has_a_trace():
    assert set(built_in_names()) - set(NAMES) == {"bad-line"}


@pytest.mark.parametrize("name", NAMES)
def test_a_trace_is_what_its_scenario_writes(name):
    written = "".join(trace_lines(load_scenario(name).series().starting(TRACE_START)))
    assert (TRACES / f"{name}.csv").read_text() == written, f"run: edgephm simulate {name} > {TRACES}/{name}.csv"


@pytest.mark.parametrize("name", NAMES)
def test_a_trace_gives_the_expected_alarms(name):
    assert not differences(name, read_log(TRACES / f"{name}.csv", FileOptions()).readings)
