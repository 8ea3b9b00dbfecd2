import re
import subprocess
import sys
from pathlib import Path

import pytest

from edgephm.config.hub import HubSettings
from edgephm.config.loading import load_settings
from edgephm.config.section import load
from edgephm.daemon.startup import Plan
from tests.support.command import edgephm

SOURCE = Path(__file__).parents[2]
UNITS = sorted((SOURCE / "systemd").glob("*.service"))


def verify(text, folder):
    """systemd wants the programs to exist, so they are pointed at this environment's."""
    (unit := folder / "edgephm.service").write_text(text.replace("/opt/edgephm/current", sys.prefix))
    return subprocess.run(["systemd-analyze", "verify", "--recursive-errors=no", unit], capture_output=True, text=True)


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_systemd_accepts_the_unit_and_scores_it_at_most_2(unit, tmp_path):
    verified = verify(unit.read_text(), tmp_path)
    assert verified.returncode == 0, verified.stderr
    assert verify(unit.read_text().replace("RestartSec", "RestartSecs"), tmp_path).returncode != 0
    report = subprocess.check_output(["systemd-analyze", "security", "--offline=true", unit], text=True)
    assert float(re.search(r"exposure level for .*: (\d+\.\d)", report)[1]) <= 2.0


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
@pytest.mark.field_fault
def test_systemd_never_gives_up_or_waits_for_a_network(unit):
    assert {"Restart=always", "StartLimitIntervalSec=0"} <= set(unit.read_text().splitlines())
    assert "network-online" not in unit.read_text()


def test_nothing_in_the_daemons_unit_shuts_out_serial_ports_or_compiled_code():
    keys = set(re.findall(r"(?m)^(\w+)=", (SOURCE / "systemd/edgephm.service").read_text()))
    assert "SupplementaryGroups" in keys
    assert not keys & {"PrivateDevices", "DevicePolicy", "DeviceAllow", "ProtectClock", "MemoryDenyWriteExecute"}


def test_the_watch_units_flags_exist():
    settings = (SOURCE / "deploy/watch.env").read_text() + (SOURCE / "systemd/edgephm-watch.service").read_text()
    flags = set(re.findall(r"--[a-z-]+", settings))
    assert "--exec" in flags
    assert flags <= set(re.findall(r"--[a-z-]+", edgephm("watch", "--help", env={"COLUMNS": "200"}).stdout))


def test_the_sample_configuration_is_valid_as_it_is_and_with_everything_switched_on(tmp_path):
    sample = SOURCE / "deploy/edgephm.toml"
    assert not Plan(load_settings(sample)).settings.transformers
    (full := tmp_path / "edgephm.toml").write_text(re.sub(r"(?m)^#(?=\S)", "", sample.read_text()))
    settings = load_settings(full)
    assert list(settings.transformers) == list(settings.scada.blocks) == ["T1", "T2", "T3"]
    assert f"LoadCredential={settings.mqtt.password_credential}\n" in (SOURCE / "systemd/edgephm.service").read_text()


def test_the_hubs_sample_configuration_is_valid_as_it_is_and_with_everything_switched_on(tmp_path):
    sample = SOURCE / "deploy/hub.toml"
    assert load(HubSettings, sample) == HubSettings()
    (full := tmp_path / "hub.toml").write_text(re.sub(r"(?m)^#(?=\S)", "", sample.read_text()))
    credential = load(HubSettings, full).mqtt.password_credential
    assert f"LoadCredential={credential}\n" in (SOURCE / "systemd/edgephm-hub.service").read_text()
