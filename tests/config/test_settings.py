import contextlib
import json
import pkgutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgephm.config.inputs import INPUT_PROTOCOLS
from edgephm.config.loading import load_settings
from edgephm.config.location import state_dir
from edgephm.config.scada import PROTOCOLS
from edgephm.errors import InputError
from tests.support.command import edgephm

SAMPLE = """
gateway = "north"
state_dir = "state"
[mqtt]
host = "127.0.0.1"
port = 1883
[mqtt_input]
host = "broker.example"
[web]
listen = "127.0.0.1:8080"
[transformers.T1.modbus]
url = "tcp://127.0.0.1:5020"
unit = 240
profile = "vaisala-opt100"
poll = 60
timeout = 2
[transformers.T2.mqtt]
topic = "dga/T2"
"""


@pytest.fixture
def load(tmp_path):
    def write_and_load(text):
        (tmp_path / "edgephm.toml").write_text(text)
        return load_settings(tmp_path / "edgephm.toml")

    return write_and_load


def test_tls_is_on_beyond_loopback_and_paths_start_at_the_file(load, tmp_path):
    loaded = load("\ufeff" + SAMPLE.replace("\n", "\r\n"))
    assert (loaded.mqtt.uses_tls, loaded.mqtt_input.uses_tls, loaded.mqtt_input.address[1]) == (False, True, 8883)
    assert loaded.state_dir == state_dir(tmp_path / "edgephm.toml") == tmp_path / "state"
    assert "valid" in edgephm("check", "-c", tmp_path / "edgephm.toml").stderr


def test_variables_override_the_file_and_keep_a_transformers_case(load, monkeypatch):
    monkeypatch.setenv("EDGEPHM_MQTT__PORT", "1999")
    monkeypatch.setenv("EDGEPHM_TRANSFORMERS__T1__MODBUS__POLL", "0.5")
    monkeypatch.setenv("EDGEPHM_TRANSFORMERS__T2__MQTT__FIELDS", '{"h2": "gas.0"}')
    loaded = load(SAMPLE)
    assert (loaded.transformers["T2"].mqtt.topic, loaded.transformers["T2"].mqtt.fields) == ("dga/T2", {"h2": "gas.0"})
    assert (loaded.mqtt.port, list(loaded.transformers), loaded.transformers["T1"].modbus.poll) == (
        1999,
        ["T1", "T2"],
        0.5,
    )


@pytest.mark.parametrize(
    ("variable", "hint"),
    [("EDGEPHM_GATEWY", "GATEWAY"), ("EDGEPHM_MQTT__PROT", "PORT"), ("EDGEPHM_TRANSFORMERS__T11__BUILT", "T1")],
)
def test_an_unknown_variable_suggests_the_near_one(load, monkeypatch, variable, hint):
    monkeypatch.setenv(variable, "1")
    with pytest.raises(InputError, match=f"did you mean {hint}"):
        load(SAMPLE)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("poll =", "pol =", r"transformers\.T1\.modbus\.pol; did you mean poll"),
        ("[web]", "[wbe]", "did you mean web"),
        ("port = 1883", "port = 99999", r"mqtt\.port"),
        ("port = 1883", 'password = "hunter2"', "needs a username"),
        ('gateway = "north"', "", "gateway is missing"),
        ('"north"', '"north/#"', "level of a topic"),
        ("T2.mqtt", '"T+".mqtt', "level of a topic"),
        ("T2.mqtt", "gateway.mqtt", "reserved"),
        ("dga/T2", "dga/+", "wildcard"),
        ("dga/T2", "edgephm/north/T1/reading", "own topics"),
        ("T2.mqtt", "T1.mqtt", "only one of modbus and mqtt"),
        ('"state"', '"state"\ntimezone = "Mars"', "time zone"),
        ("[web]", "[web", "line 9"),
    ],
)
def test_a_mistake_is_named_with_its_key(load, old, new, message):
    with pytest.raises(InputError, match=message) as error:
        load(SAMPLE.replace(old, new))
    assert "hunter2" not in str(error.value)


def test_check_reads_the_files_that_the_configuration_names(load, tmp_path):
    load(SAMPLE.replace("[web]", '[web]\npassword_file = "missing"'))
    assert "cannot read the password" in edgephm("check", "-c", tmp_path / "edgephm.toml", expect=2).stderr


values = st.booleans() | st.integers() | st.floats() | st.text() | st.lists(st.integers(), max_size=3)
lines = SAMPLE.splitlines()
other_keys = ["timezone", "model", "keep_readings", "limits.h2", "alarms.interval", "ca_file", "protocol", "topics.h2"]


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(lines) - 1), st.none() | st.sampled_from(other_keys), values)
def test_any_configuration_loads_or_gives_a_named_error(load, line, key, value):
    changed = (
        f"{key or lines[line].partition('=')[0]} = {json.dumps(value).replace('Infinity', 'inf').replace('NaN', 'nan')}"
    )
    with contextlib.suppress(InputError):
        assert load("\n".join([*lines[:line], changed, *lines[line + (key is None) :]])).gateway


def test_the_code_that_each_protocol_names_exists():
    names = [name for each in INPUT_PROTOCOLS.values() for name in (each.source, each.probe) if name]
    names += (name for each in PROTOCOLS.values() for name in (each.server, each.addresses))
    assert all(callable(pkgutil.resolve_name(name)) for name in names)
