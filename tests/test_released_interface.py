"""What users of a release may rely on: every name, address and column that it had, and its manual's samples.

The fixture holds what `names`, `running_names` and `columns` gave under that release, and is never made again. Names
may be added, and columns at the end. To take one away, give users the step in CHANGELOG.md and delete it from
the fixture.
"""

import json
import re
from pathlib import Path
from urllib.request import urlopen

import pytest
import typer.main
from edgephm_sim.expectations import Expectations
from edgephm_sim.scenario import Scenario

from edgephm.cli.main import build_app
from edgephm.config.section import load
from edgephm.config.settings import Settings
from edgephm.sources.modbus.profile import Profile
from tests.support.command import edgephm
from tests.support.gassing import T1_OVER_MQTT, arcing, as_csv, healthy
from tests.support.ports import free_port

ROOT = Path(__file__).parent.parent
RELEASED = json.loads((ROOT / "tests/fixtures/interface-0.1.0.json").read_text())
TOML_FILES = {"settings": Settings, "profile": Profile, "scenario": Scenario, "expectations": Expectations}
READINGS = [reading | {"water": 6, "oil_temp": 40} for reading in healthy(30) + arcing(30)]


def paths_in(schema, definitions, path=""):
    """Yield the dotted path of each field of a JSON Schema."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    for name, field in schema.get("properties", {}).items():
        yield path + name
        yield from paths_in(field, definitions, f"{path}{name}.")
    contents = [schema.get("items"), schema.get("additionalProperties"), *schema.get("patternProperties", {}).values()]
    for part in (*schema.get("anyOf", ()), *contents):
        if isinstance(part, dict):
            yield from paths_in(part, definitions, path)


def names():
    found = {}
    for name, command in typer.main.get_command(build_app()).commands.items():
        flags = (flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts))
        found[f"flags of {name}"] = [flag for flag in flags if flag.startswith("-")]
    schemas = {name: kind.model_json_schema() for name, kind in TOML_FILES.items()}
    for name, schema in (schemas | json.loads(edgephm("schema").stdout)).items():
        found[f"fields of {name}"] = list(paths_in(schema, schema.get("$defs", {})))
    for folder in ("simulator/edgephm_sim/scenarios", "edgephm/sources/modbus/profiles", "deploy", "systemd"):
        files = (path for path in (ROOT / folder).rglob("*.*") if "__pycache__" not in path.parts)
        found[f"files in {folder}"] = [str(path.relative_to(ROOT / folder)) for path in files]
    found["make targets"] = re.findall(r"(?m)^([a-z]+):", (ROOT / "Makefile").read_text())
    return found


def start_in_alarm(start_daemon, broker):
    """Return the daemon, a subscriber that has seen everything, and the page's address."""
    seen, page = broker.client("edgephm/#"), f"127.0.0.1:{free_port()}"
    scada = f'[scada]\nlisten = "127.0.0.1:{free_port()}"\nblocks = {{ T1 = 1 }}\n'
    daemon = start_daemon(f'{broker.toml()}[web]\nlisten = "{page}"\n{scada}{T1_OVER_MQTT}')
    seen.wait_for("status", online=True)
    for reading in READINGS:
        seen.publish("dga/T1", reading)
    seen.wait_for("T1/reading", time=READINGS[-1]["time"])
    return daemon, seen, page


def running_names(daemon, seen, page):
    with urlopen(f"http://{page}/metrics") as response:
        samples = re.findall(r"(?m)^edgephm_\w+(?:{.*})?", response.read().decode())
    points = map(json.loads, daemon.run("points", "--format", "jsonl").stdout.splitlines())
    return {
        "topics": [message.topic for message in seen.messages],
        "metrics": [re.sub(r'="[^"]*"', "", sample) for sample in samples],
        "registers": ["{address}:{point}:{type}".format(**point) for point in points],
    }


def columns(daemon):
    log = daemon.config.with_name("log.csv")
    log.write_text(as_csv(READINGS))
    commands = ("status", "points", "ack T1", "export readings", "export events", "export actions")
    printed = {command: daemon.run(*command.split(), "--format", "csv") for command in commands}
    printed |= {command: daemon.run(command, log, "--format", "csv") for command in ("diagnose", "replay")}
    return {command: done.stdout.splitlines()[0] for command, done in printed.items()}


def missing(released, found):
    lost = {group: set(words.split()) - set(found.get(group, ())) for group, words in released.items()}
    return {group: words for group, words in lost.items() if words}


def test_every_flag_key_field_and_file_is_still_there():
    assert missing(RELEASED["names"], names()) == {}


def test_a_gateway_has_every_topic_metric_and_register_and_no_column_has_moved(start_daemon, broker):
    daemon, seen, page = start_in_alarm(start_daemon, broker)
    released = RELEASED["running_names"]
    for topic in released["topics"].split():
        seen.wait_for(topic)
    assert missing(released, running_names(daemon, seen, page)) == {}
    found = columns(daemon)
    for command, header in RELEASED["columns"].items():
        assert f"{found[command]},".startswith(f"{header},"), command


@pytest.mark.parametrize("name", RELEASED["samples"])
def test_each_sample_of_the_released_manual_loads(name, tmp_path):
    kind = TOML_FILES[name.split()[0]]
    (tmp_path / "sample.toml").write_text(RELEASED["samples"][name])
    assert isinstance(load(kind, tmp_path / "sample.toml"), kind)
