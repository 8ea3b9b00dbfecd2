"""The manual's samples, commands and links are checked against the product."""

import json
import re
import shlex
from collections import Counter
from pathlib import Path

import msgspec
import pytest
import typer.main
from edgephm_sim.expectations import Expectations
from edgephm_sim.scenario import Scenario

from edgephm.cli.main import build_app
from edgephm.config.hub import HubSettings
from edgephm.config.section import load
from edgephm.config.settings import Settings
from edgephm.health.detect import rules
from edgephm.reading import KEY_GASES
from edgephm.records.command import Command
from edgephm.records.diagnosis import Diagnosis
from edgephm.records.event import RANK, Event
from edgephm.records.summary import Summary
from edgephm.sources.modbus.profile import Profile
from edgephm.times import DAY, YEAR
from tests.support.command import edgephm, records

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def found(pattern, pages=PAGES):
    matches = ((page, match) for page in pages for match in re.findall(pattern, page.read_text()))
    return [pytest.param(page, match, id=f"{page.stem}-{number}") for number, (page, match) in enumerate(matches)]


@pytest.mark.parametrize(("page", "text"), found(r"(?s)```toml\n(.*?)```"))
def test_each_toml_sample_loads(page, text, tmp_path):
    kinds = {"# hub": HubSettings, "# profile": Profile, "# scenario": Scenario, "# expectations": Expectations}
    kind = next((kind for comment, kind in kinds.items() if text.startswith(comment)), Settings)
    (tmp_path / "sample.toml").write_text(text)
    assert isinstance(load(kind, tmp_path / "sample.toml"), kind)


def test_the_sample_records_fit_their_types():
    samples = re.findall(r"(?s)```json\n(.*?)```", (ROOT / "docs" / "mqtt.md").read_text())
    for text, kind in zip(samples, (Diagnosis, Event, Summary, Command), strict=True):
        assert json.loads(text).keys() <= msgspec.to_builtins(msgspec.json.decode(text, type=kind)).keys()


def _row(*cells):
    written = (f"{cell:,g}".replace("inf", "") if isinstance(cell, int | float) else cell for cell in cells)
    return "|" + "|".join(f" {cell} " if cell else " " for cell in written) + "|"


def _rule_row(rule):
    within = {DAY: "a day", YEAR: "a year", 2 * YEAR: "2 years"}.get(rule.within, f"{rule.within / DAY:g} days")
    ppm = [rule.ppm] * 5 if isinstance(rule.ppm, str) else rule.ppm
    company = ", ".join(
        f"{gas.upper()} {ppm:g}" for gas, ppm in zip(KEY_GASES, rule.with_one_of, strict=True) if 0 < ppm < rules.NO
    )
    severities = (list(RANK)[rank] or "" for rank in (rule.confirmed, rule.one_reading, rule.one_sample))
    return _row(rule.name, within, *ppm, f"{rule.share:.0%}" if rule.share else "", company, *severities)


def alarm_tables():
    fixed = [_row(f"Above the last annunciation: {list(RANK)[rank]}", *ppm) for rank, ppm in rules.BACKSTOP.items()]
    return "\n".join(map(_rule_row, rules.RISE_RULES)), "\n".join([*fixed, _row("Extreme level", *rules.EXTREME)])


@pytest.mark.parametrize("table", alarm_tables(), ids=["rises", "fixed"])
def test_the_manual_has_the_detector_s_own_tables(table):
    assert f"---|\n{table}\n\n" in (ROOT / "docs" / "alarms.md").read_text(), table


def test_the_worked_example_is_what_replay_gives():
    [shown] = re.findall(r"(?s)```text\n(.*?)```", (ROOT / "docs" / "alarms.md").read_text())
    events = records("replay", ROOT / "simulator" / "traces" / "thermal-to-arcing.csv")
    assert " ".join(shown.split()) in [f"{event['message']} {event['advice']}" for event in events]
    assert Counter(event["alarm"] for event in events) == {"gassing": 5, "level": 2}


@pytest.fixture(scope="module")
def commands():
    return typer.main.get_command(build_app()).commands


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_command_and_flag_exists(page, commands):
    lines = re.findall(r"(?m)(?:^    |^|`|\| |sudo |bin/)edgephm ([a-z][a-z-]*)((?: [^`|#>\n]*)?)", _code_in(page))
    for name, arguments in lines:
        assert name in commands, f"edgephm {name}"
        command = commands[name]
        for word in re.findall(r" ([a-z]+)", re.match(r"(?: [a-z]+)*", arguments)[0]):
            command = command.commands[word] if hasattr(command, "commands") else command
        flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        used = {word.partition("=")[0] for word in shlex.split(arguments.rstrip("\\")) if re.match(r"--?[a-z]", word)}
        assert used <= flags | {"--help"}, f"edgephm {name}{arguments}"


def _code_in(page):
    text = page.read_text()
    blocks = re.findall(r"(?s)```(?:sh|console)\n(.*?)```", text) + re.findall(r"(?m)^    (\S.*)", text)
    return "\n".join([*blocks, *re.findall(r"`(edgephm [^`]*)`", text)])


def test_the_readme_commands_run_and_show_what_it_says():
    sessions = re.findall(r"(?m)^\$ \.venv/bin/(edgephm .*)\n((?:[^$`].*\n)*)", (ROOT / "README.md").read_text())
    assert sessions
    for line, shown in sessions:
        printed = edgephm(*shlex.split(line)[1:], cwd=ROOT).stdout
        for part in re.split(r"\.\.\.|\n", shown):
            assert " ".join(part.split()) in " ".join(printed.split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], target
