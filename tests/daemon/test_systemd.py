import logging

import pytest

from edgephm.daemon.systemd import SummarisingHandler
from edgephm.times import DAY


def warning(time, cause):
    fields = {"msg": "%s: %s", "args": ("T1", cause), "levelno": logging.WARNING, "created": time}
    return logging.makeLogRecord(fields)


@pytest.mark.field_fault
def test_a_day_of_one_error_takes_a_dozen_lines(capsys):
    handler = SummarisingHandler(journal=True)
    for time in range(0, int(DAY), 10):
        handler.handle(warning(time, "no reply"))
        handler.summarise(time)
    lines = capsys.readouterr().err.splitlines()
    assert lines[:2] == ["<4>T1: no reply", "<4>T1: no reply (6 more like this in 60 s)"]
    assert len(lines) <= 12


def test_text_from_outside_cannot_forge_a_line(capsys):
    SummarisingHandler(journal=True).handle(warning(0, "a\n<0>b\x1b[2J"))
    assert capsys.readouterr().err == "<4>T1: a <0>b [2J\n"
