import csv
import io
import json
import sys
from pathlib import Path

import pytest

from edgephm.cli.options import Format
from edgephm.cli.printing import print_records
from edgephm.errors import InputError

RECORDS = [{"name": "主变", "gases": {"h2": 12.5}, "tags": ["a", "b"]}, {"name": "T10", "gases": None, "tags": []}]
COLUMNS = ["name", "gases.h2", "tags"]


def test_the_three_formats(capsys):
    print_records(RECORDS, Format.TABLE, COLUMNS)
    assert capsys.readouterr().out == "name    h2  tags\n主变  12.5  a b\nT10\n"
    print_records(RECORDS, Format.CSV, COLUMNS)
    assert capsys.readouterr().out == "name,h2,tags\n主变,12.5,a b\nT10,,\n"
    print_records(RECORDS, Format.JSONL, COLUMNS)
    assert list(map(json.loads, capsys.readouterr().out.splitlines())) == RECORDS


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "＝1"])
def test_text_is_no_formula_but_a_negative_number_stays_one(capsys, text):
    print_records([{"text": text, "number": -1.5}], Format.CSV, ["text", "number"])
    cell, number = list(csv.reader(io.StringIO(capsys.readouterr().out)))[1]
    assert (cell[0], number) == ("'", "-1.5")


@pytest.mark.parametrize("output", [Format.TABLE, Format.CSV])
def test_text_cannot_steer_a_terminal(capsys, output):
    print_records([{"text": "\x1b[2J[red]\nnext"}], output, ["text"])
    assert capsys.readouterr().out == "text\n\\x1b[2J[red]\\nnext\n"


def test_a_full_disk_is_a_named_error(monkeypatch):
    with Path("/dev/full").open("w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        with pytest.raises(InputError, match="No space left"):
            print_records(RECORDS, Format.CSV, COLUMNS)
