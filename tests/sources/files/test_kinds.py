"""Encodings, workbooks, JSON, and whatever else may be given as a file."""

import contextlib
import csv
import io
import json
from datetime import date, datetime, time
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgephm.errors import InputError
from edgephm.reading import GASES
from edgephm.sources.files import read_log, workbook

SPANISH = "Transformador;Hidrógeno (µL/L);Metano\r\nPeñíscola;1,5;2\r\n"
CHINESE = "变压器;氢气;甲烷\r\n1号主变;1,5;2\r\n"
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(SPANISH, "cp1252"), (CHINESE, "gbk"), *((t, e) for t in (SPANISH, CHINESE) for e in UNICODE)],
)
@pytest.mark.parametrize("copies", [1, 5000])
def test_encodings(read, text, encoding, copies):
    header, row = text.splitlines(keepends=True)
    found = read((header + row * copies).encode(encoding))
    assert set(found.names) == {row.split(";")[0]}
    assert found.values[-1] == {"h2": 1.5, "ch4": 2}


def test_the_first_letter_beyond_ascii_may_come_late(read):
    assert read("name,h2\n" + "North,1\n" * 10_000 + "Süd,1\n").names[-1] == "Süd"


def test_another_encoding_by_its_flag(read):
    assert read("name,h2\nТ-один,1\n".encode("cp1251"), encoding="cp1251").names == ["Т-один"]
    with pytest.raises(InputError, match="--encoding klingon"):
        read("h2\n1\n", encoding="klingon")


def test_a_workbook_with_merged_cells_dates_and_errors(log):
    rows = [
        ["Transformer", "Date", "Time", "Gases (ppm)", None],
        [None, None, None, "H2", "CH4"],
        [7, date(2026, 3, 1), time(8), 1.234, "<0,5"],
        [None, date(2026, 3, 1), time(9), 2, "#DIV/0!"],
    ]
    found = log({"Log": rows}, merged=["A1:A2", "D1:E1", "A3:A4"])
    assert found.names == ["7", "7"]
    assert found.times == ["2026-03-01T08:00:00Z", "2026-03-01T09:00:00Z"]
    assert found.values == [{"h2": 1.234, "ch4": -0.5}, {"h2": 2}]
    assert found.readings[1].invalid["ch4"].raw == "#DIV/0!"


def test_each_sheet_is_a_transformer(log):
    almost_eight = datetime(2026, 3, 1, 7, 59, 59, 995_000)  # noqa: DTZ001
    sheets = {
        "Notes": [["Taken by the night shift"]],
        "T1": [["Time", "H2"], [almost_eight, 1]],
        "T2": [["H2", "Time"], [2, 46082.375]],
        "Limits": [["H2", "CH4"], [80, 90]],
    }
    found = log(sheets)
    assert (found.names, found.values) == (["T1", "T2"], [{"h2": 1}, {"h2": 2}])
    assert found.times == ["2026-03-01T08:00:00Z", "2026-03-01T09:00:00Z"]
    assert "skipped sheet Notes" in found.told
    assert "skipped sheet Limits" in found.told
    assert log(sheets, sheet="T2").values == log(sheets, transformer="T2").values == [{"h2": 2}]
    assert log(sheets, transformer="X", columns={"transformer": ""}).names == ["X", "X"]
    with pytest.raises(InputError, match="has no sheet 't2'; did you mean T2"):
        log(sheets, sheet="t2")


@pytest.mark.parametrize("limit", ["MAX_UNPACKED_BYTES", "MAX_CELLS"])
def test_a_workbook_past_a_limit_is_refused(read, monkeypatch, limit):
    monkeypatch.setattr(workbook, limit, 1)
    with pytest.raises(InputError, match="save it as CSV"):
        read({"Log": [["H2", "CH4"], [1, 2], [3, 4]]})


RECORDS = [
    {"gases": {"h2": 1.234, "ch4": "<0,5", "c2h6": None, "c2h4": float("nan")}, "below": {"ch4": 0.5}},
    {"transformer": "T1", "gases": {"h2": 5, "ch4": 6, "c2h6": 7}},
]


@pytest.mark.parametrize("text", ["\n".join(map(json.dumps, RECORDS)), json.dumps(RECORDS, indent=1)])
def test_in_json_null_is_absent_and_keys_may_come_late(read, text):
    assert read(text).values == [{"h2": 1.234, "ch4": -0.5}, {"h2": 5, "ch4": 6, "c2h6": 7}]
    assert read(text).names == ["", "T1"]


def test_in_json_a_number_may_have_any_spelling(read):
    found = read('{"h2": 1.500, "ch4": 2e1, "c2h6": NaN, "co": "1,5"}\n{"h2": 1.234, "ch4": 3, "co": "2,25"}\n')
    assert found.values == [{"h2": 1.5, "ch4": 20, "co": 1.5}, {"h2": 1.234, "ch4": 3, "co": 2.25}]


def test_a_nan_in_a_json_line_does_not_change_how_the_rest_is_read(read):
    line = '{"transformer": 12345678901234567890123, "h2": 1.234, "ch4": 1E3, "c2h4": -0, "co": 7, "co2": %s}\n'
    found = read(line % "null" + line % "NaN")
    assert found.names == ["12345678901234567890123"] * 2
    assert found.values == [{"h2": 1.234, "ch4": 1000, "c2h4": 0, "co": 7}] * 2


def test_a_damaged_json_line_is_reported(read):
    found = read('{"h2": 1}\n\n{"h2": 2\n[3]\n{"h2": 4}\n')
    assert found.values == [{"h2": 1}, {"h2": 4}]
    assert "records 3-4: skipped" in found.told


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"h2,ch4\n", "no usable row"),
        (b"PK\x03\x04 cut short", "not a workbook"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, "neither text nor a workbook"),
        (b"h2," * 50_000, "no table"),
        (b"h2," * 1001, "more than 1,000 columns"),
        (b'[{"h2": 1}', "not valid JSON"),
        (b'{"a":' * 5000, "not JSON lines"),
    ],
    ids=range(8),
)
def test_what_is_no_table_is_refused_by_name(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(("path", "message"), [("missing.csv", "No such file"), (".", "Is a directory")])
def test_what_cannot_be_opened(path, message):
    with pytest.raises(InputError, match=message):
        read_log(Path(path))


@given(
    gases=st.lists(st.sampled_from(GASES[:-1]), min_size=2, unique=True),
    tenths=st.lists(st.lists(st.integers(0, 10**6), min_size=9, max_size=9), min_size=1, max_size=4),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([(".", ""), (",", ""), (".", ","), (",", "."), (",", " ")]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    titles=st.lists(st.sampled_from(["", "Oil, gas; and water", "Hydrogen report"]), max_size=3),
    indent=st.integers(0, 2),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_how_a_table_is_saved_changes_nothing(read, gases, tenths, separator, marks, line_end, titles, indent, quoting):
    rows = [{gas: count / 10 for gas, count in zip(gases, row, strict=False)} for row in tenths]
    local = str.maketrans(dict(zip(".,", marks, strict=True)))
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([[title] for title in titles] + [[""] * indent + gases])
    writer.writerows([""] * indent + [f"{value:,.1f}".translate(local) for value in row.values()] for row in rows)
    assert read(text.getvalue()).values == rows


CELLS = st.sampled_from(
    [
        *(
            "H2",
            "CH4",
            "Oil temp (°F)",
            "time",
            "Date",
            "Hour",
            "Year",
            "name",
            "site",
            "origin",
            "ppm",
            "Limit",
            "",
            '"',
        ),
        *("1", "1,234", "0.5", "<1", "-", "-5", "1e400", "²", "٣", "01/02/03", "13/1/2026", "9999-12-31 24:00", "8:00"),
        *("2026-10-25 02:30", "1950-01-01 00:00+99:99", "46095", "lab", "\x1f", "\0", '"a\nb"', "{", "9" * 30),
    ]
)


@settings(max_examples=400)
@given(st.lists(st.lists(CELLS | st.text(max_size=4), max_size=5), max_size=6), st.sampled_from(["", "time;H2;CH4\n"]))
def test_any_table_gives_readings_or_a_named_error(read, log, rows, header):
    for reader in (read, log):
        with contextlib.suppress(InputError):
            found = reader(header + "\n".join(map(";".join, rows)), zone=ZoneInfo("America/Lima"))
            assert len(found.times) == len(found.values) > 0


@given(st.binary(max_size=200), st.integers(0, 5000), st.booleans())
def test_any_damage_gives_readings_or_a_named_error(read, save, noise, place, in_workbook):
    whole = save({"Log": [["H2", "CH4"], [1, 2]]} if in_workbook else SPANISH * 3).read_bytes()
    place %= len(whole)
    with contextlib.suppress(InputError):
        assert read(whole[:place] + noise + whole[place + len(noise) :]).readings
