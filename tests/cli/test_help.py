import os

from tests.support.command import edgephm


def test_help_lists_commands_and_flags_under_headings_without_loading_rich():
    done = edgephm("--help")
    assert "\nAct on alarms:\n  ack " in done.stdout
    done = edgephm("diagnose", "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "\nThe transformer:\n  --fluid NAME " in done.stdout
    assert not {"rich", "numpy"} & set(done.stderr.split())
