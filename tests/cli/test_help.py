import os

import pytest
from typer.testing import CliRunner

from edgephm.cli.main import build_app
from tests.support.command import edgephm


def test_help_lists_commands_and_flags_under_headings_without_loading_rich():
    done = edgephm("--help")
    assert "\nAct on alarms:\n  ack " in done.stdout
    done = edgephm("diagnose", "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "\nThe transformer:\n  --fluid NAME " in done.stdout
    assert not {"rich", "numpy"} & set(done.stderr.split())


@pytest.mark.parametrize("command", ["ack", "logbook", "probe", "report"])
def test_an_optional_argument_is_in_one_pair_of_brackets(command):
    usage = CliRunner().invoke(build_app(only=command), [command, "--help"]).output.splitlines()[0]
    assert "[OPTIONS]" in usage
    assert "[[" not in usage
