"""Finding the header, and which column holds what."""

import pytest

from edgephm.errors import InputError
from edgephm.sources.files import read_cases

ONE_ROW = [{"h2": 1, "ch4": 2}]


@pytest.mark.parametrize(
    "text",
    [
        "Hydrogen and methane, 2026\nWater Board,\n2026\n\n,,H2,CH4\n,,1,2\n",
        "Gases,H2,CH4\n\nH2,CH4\n1,2\n",
        "H2,CH4\nppm,µL/L\n1,2\n",
        "Hydrogen,Methane\nH2,CH4\n(ppm),(ppm)\n1,2\n",
        "H2,,CH4,\nValue,Limit,Value,Limit\n1,100,2,120\n",
        "H2,H2,CH4\nppm/day,ppm,ppm\n9,1,2\n",
        "Rate of change,,Concentration,\nH2,CH4,H2,CH4\n8,9,1,2\n",
        "Monthly report,Oil at 140 °F\nH2,CH4\n1,2\n",
        "H2 rate,H2 limit,CH4/H2,H2,%H2,CH4,H2 24h avg\n9,9,9,1,9,2,9\n",
        "OLTC: H2,OLTC: CH4,OLTC: C2H2,TANK: H2,TANK: CH4\n9,9,9,1,2\n",
        "TX1.H2,TX1.CH4,TX1.C2H2 wobble\n1,2,9\n",
        ",H2,CH4\n0,1,2\n",
        "H2 (ppb),CH4 (mL/L)\n1000,0.002\n",
        "ppb,ppm\nH2,CH4\n1000,2\n",
        "sep=;\nH2;CH4\n1;2\n",
        "H2   CH4\n 1    2\n",
        "| H2 | CH4 |\n|---|---|\n| 1 | 2 |\n",
        "H2,CH4\nn/a,n/a\n1,2\n",
    ],
)
def test_headers_as_people_lay_them_out(read, text):
    assert read(text).values == ONE_ROW


def test_fahrenheit(read):
    assert read("H2,Oil temp (°F)\n1,-4\n1,212\n").values == [{"h2": 1, "oil_temp": -20}, {"h2": 1, "oil_temp": 100}]


def test_a_monitor_of_hydrogen_alone(read):
    assert read("Hydrogen log\nunit 7\n2026\nTime,Hydrogen\n2026-03-01,5\n").values == [{"h2": 5}]


def test_it_tells_which_column_it_took_and_which_it_did_not(read):
    told = read("Fecha,Hidrógeno,H2 rate,Metano,C2H2 wobble\n2026-03-01,1,9,2,9\n").told
    assert "time = 'Fecha', h2 = 'Hidrógeno', ch4 = 'Metano'; not used: 'H2 rate', 'C2H2 wobble'" in told
    assert "--column c2h2=5" in told


def test_two_sets_of_gases_need_a_flag(read):
    text = "T1 H2,T1 CH4,T2 H2,T2 CH4\n8,9,1,2\n"
    with pytest.raises(InputError, match=r"h2 could be 'T1 H2' .* or 'T2 H2' .*--column h2=1.*--columns-with"):
        read(text)
    assert read(text, columns_with="t2").values == ONE_ROW
    assert read(text, columns={"h2": "T2 H2", "ch4": "4"}).values == ONE_ROW


def test_flags_name_override_and_drop_columns(read):
    assert read("Title\nA;B\n1;2\n", columns={"h2": "a", "ch4": "B"}).values == ONE_ROW
    assert read("2,1\n", columns={"h2": "2", "ch4": "1"}).values == ONE_ROW
    assert read("H2,CH4,CO\n2,1,9\n", columns={"h2": "CH4", "ch4": "H2", "co": ""}).values == ONE_ROW


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("a,b\n1,2\n", {}, "--column h2=HEADER"),
        ("%H2,%CH4\n40,60\n", {}, "none of '%H2', '%CH4' is a gas's concentration"),
        ("H2,Gas1\n1,2\n", {"ch4": "Gas 2"}, "no column is headed 'Gas 2'; did you mean Gas1"),
        ("H2,CH4\n1,2\n", {"ch5": "1"}, "did you mean ch4"),
        ("H2,CH4\n1,2\nCH4,H2\n2,1\n", {}, "row 3 begins another table"),
        ("day,gas,ppm\n" + "1,H2,1\n1,CH4,2\n" * 3, {}, "one gas on each row"),
    ],
)
def test_refusals_name_the_fix(read, text, columns, message):
    with pytest.raises(InputError, match=message):
        read(text, columns=columns)


def test_a_report_that_lists_the_gases_downwards(log):
    found = log(
        "Oil report\nSample date,Unit,2025-06-14,2026-01-20,IEEE limit\n"
        "Hydrogen (H2),ppm,10,20,80\nMethane (CH4),ppm,1,2,90\nAcetylene,ppm,ND,<1,1\n"
    )
    assert found.values == [{"h2": 10, "ch4": 1, "c2h2": 0}, {"h2": 20, "ch4": 2, "c2h2": -1}]
    assert found.times == ["2025-06-14T00:00:00Z", "2026-01-20T00:00:00Z"]
    assert "column 5: skipped" in found.told


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Sample ID,Transformer ID,H2\n1,A,1\n2,B,1\n", ["A", "B"]),
        ("Equipment,Serial No.,H2\nTransformer,71,1\nTransformer,72,1\n", ["71", "72"]),
        ("Serial,Transformer,H2\n71,A,1\n72,B,1\n", ["A", "B"]),
        ("Substation,Trafo,H2\nNorth,T1,1\nSouth,T1,1\n", ["North-T1", "South-T1"]),
        ('Substation,Trafo,H2\nOld Mill,T 1,1\nOld\xa0Mill,T  1,1\n"Old\nMill",T\u202f1,1\n', ["T 1"] * 3),
        ("Transformer,Asset ID,H2\nT1,Mill 1,1\nT1,Mill\xa01,1\nT2,Mill 2,1\n", ["T1", "T1", "T2"]),
        ("Substation,Trafo,H2\nNorth,T1,1\nSouth,T2,1\n", ["T1", "T2"]),
        ("设备名称,H2\n1号主变,1\n", ["1号主变"]),
        ("H2,Unit,Transformer type\n1,ppm,ONAN\n", [""]),
    ],
)
def test_the_transformers_name(read, text, names):
    assert read(text).names == names


def test_a_name_is_chosen_as_it_was_copied_from_the_file(read):
    assert read("Transformer,H2\nT\xa01,1\nT 2,1\nT 1,1\n", transformer="T\xa01").names == ["T 1", "T 1"]


def test_spaces_that_look_alike_are_alike_in_the_name_of_a_sheet_or_a_flag(read):
    sheets = {"T\xa01": [["H2"], [1]], "T 1 ": [["H2"], [2]], "T  2": [["H2"], [3]]}
    assert read(sheets).names == ["T 1", "T 1", "T 2"]
    assert read(sheets, sheet="T 2").values == [{"h2": 3}]
    assert read(sheets, sheet="T 1 ").values == [{"h2": 2}]
    assert read("H2\n1\n", transformer="T\xa01").names == ["T 1"]


def test_cases_take_the_true_fault_over_a_methods_answer(save):
    cases = read_cases(save("Source,H2,CH4,Diagnosis,Actual fault\nbook,1,2,T1,Arcing\n"))
    assert (cases.labels, cases.sources, cases.rows) == (["Arcing"], ["book"], [2])
    with pytest.raises(InputError, match="--column label=HEADER"):
        read_cases(save("H2,CH4\n1,2\n"))
