import csv
import io
import json
import os

import numpy as np
import pytest
from typer.testing import CliRunner

from edgephm.cli.main import build_app
from edgephm.diagnosis.answers import METHODS
from edgephm.errors import InputError
from edgephm.reading import FAULTS, MONITORED, QUANTITIES
from tests.support.command import edgephm, records

ARCING = ["--h2", "310", "--ch4", "95", "--c2h6", "14", "--c2h4", "140", "--c2h2", "180"]
GAS_COLUMNS = "h2,ch4,c2h6,c2h4,c2h2"


def diagnose(*arguments):
    """In this process, which has the kernels loaded already."""
    return CliRunner().invoke(build_app("diagnose"), ["diagnose", *map(str, arguments)], catch_exceptions=False)


def diagnoses(*arguments):
    return list(map(json.loads, diagnose(*arguments, "--format", "jsonl").stdout.splitlines()))


def test_standard_input_in_the_files_order():
    text = f"time,{GAS_COLUMNS}\n2026-03-02,310,95,14,140,180\nnever,5,2,1,1,<0.5\n2026-03-01,,,,,\n"
    arcing, healthy = records("diagnose", "-", input=text)
    assert (arcing["time"], arcing["status"], arcing["fault"]) == ("2026-03-02T00:00:00Z", 3, "D2")
    assert (healthy["time"], healthy["fault"], healthy["below"]) == (None, None, {"c2h2": 0.5})


def test_a_refusal_prints_no_record_and_no_traceback():
    done = edgephm("diagnose", "-", "--format", "csv", input="a,b\n1,2\n", expect=2)
    assert done.stdout == ""
    assert done.stderr.startswith("edgephm: standard input: no header")


def test_a_table_in_a_terminal_that_knows_only_ascii():
    text = f"name,{GAS_COLUMNS}\nSüd,310,95,14,140,180\nB,900,,,,\n"
    lines = edgephm("diagnose", "-", input=text, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout.splitlines()
    assert lines[1].split()[:9] == ["2", "S\\xfcd", "310", "95", "14", "140", "180", "3", "D2"]
    assert "No fault can be named" in lines[2]


def test_a_row_of_a_table_says_when_one_name_is_not_enough(tmp_path):
    (path := tmp_path / "rows.csv").write_text(
        f"{GAS_COLUMNS}\n60,300,400,30,20\n6700,1500,5600,3000,4900\n300,45,9,33,140\n"
    )
    warm, much, close = diagnose(path).stdout.splitlines()[1:4]
    assert "two faults" in warm
    assert "acetylene is high" in much
    assert "treat as arcing" in close


def test_one_reading_is_told_in_words():
    assert "D2: high-energy discharge" in diagnose(*ARCING).stdout
    healthy = diagnose("--h2", "5", "--ch4", "2", "--c2h6", "1", "--c2h4", "1", "--c2h2", "ND").stdout
    assert "none named" in healthy
    assert "thermal" not in healthy


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give either a FILE"),
        (["file.csv", "--h2", "1"], "give either a FILE"),
        (["--h2", "lots"], "--h2 'lots' is not a number"),
        (["--h2", "1,234"], "--decimal"),
        (["--h2", "1", "--fluid", "olive"], "--fluid should be 'mineral'"),
        (["--h2", "1", "--timezone", "Mars"], "such as UTC"),
        (["file.csv", "--column", "h2"], "FIELD=HEADER"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        diagnose(*arguments)


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "edgephm.toml"
    path.write_text(
        'timezone = "Asia/Shanghai"\n[transformers.A]\nfluid = "silicone"\n'
        '[transformers.B.modbus]\nurl = "tcp://127.0.0.1:502"\nprofile = "vaisala-opt100"\n'
    )
    return path


def test_the_configuration_applies_by_transformer_and_flags_over_it(tmp_path, config):
    path = tmp_path / "log.csv"
    path.write_text(
        f"name,time,{GAS_COLUMNS}\n" + "".join(f"{name},2026-03-01 08:00,310,95,14,140,180\n" for name in "ABC")
    )
    found = diagnoses(path, "-c", config)
    assert ["triangle3" in each["methods"] for each in found] == [True, False, False]
    assert found[0]["time"] == "2026-03-01T00:00:00Z"
    assert "'C' is not configured" in diagnose(path, "-c", config).stderr
    assert all("triangle3" in each["methods"] for each in diagnoses(path, "-c", config, "--fluid", "silicone"))


def as_cells(diagnosis):
    """What a diagnosis should look like in CSV."""
    values = diagnosis["gases"] | {gas: f"<{limit}" for gas, limit in (diagnosis["below"] or {}).items()}
    values |= {gas: "invalid ({reason}): {raw}".format(**why) for gas, why in (diagnosis["invalid"] or {}).items()}
    cells = {
        **{key: diagnosis[key] for key in ("transformer", "time", "status", "fault")},
        **{name: values.get(name) for name in QUANTITIES},
        **{f"p_{fault}": (diagnosis["probabilities"] or {}).get(fault) for fault in FAULTS},
        **{method: diagnosis["methods"].get(method) for method in METHODS},
        **{key: " ".join(diagnosis[key] or ()) for key in ("candidates", "notes")},
        "unfamiliar": json.dumps(diagnosis["unfamiliar"]),
    }
    return {key: "" if value is None else str(value) for key, value in cells.items()}


@pytest.mark.parametrize("configured", [False, True])
def test_csv_says_what_json_lines_say(tmp_path, config, configured):
    random = np.random.default_rng(3)
    lines = [f"name,origin,time,{','.join(MONITORED)}"]
    for _ in range(400):
        cells = [
            random.choice([f"{value:.1f}", "", "<0.5", "bad"], p=[0.88, 0.04, 0.06, 0.02])
            for value in random.lognormal(2.5, 2, len(MONITORED) - 1)
        ]
        time = random.choice(["2026-03-01T08:00:00Z", "1999-12-31 23:59:59.25", ""])
        start = random.choice(["A", "B", '"C, [east]"']), random.choice(["lab", "monitor"]), time
        lines.append(",".join([*start, *cells, f"{random.uniform(-30, 90):.1f}"]))
    path = tmp_path / "log.csv"
    path.write_text("\n".join(lines))
    arguments = [path, "-c", config] if configured else [path]

    rows = list(csv.DictReader(io.StringIO(diagnose(*arguments, "--format", "csv").stdout)))
    assert [int(row.pop("row")) for row in rows] == list(range(2, 402))
    for row, expected in zip(rows, map(as_cells, diagnoses(*arguments)), strict=True):
        for key in (f"p_{fault}" for fault in FAULTS):  # a batch's arithmetic may round the other way
            assert float(row.pop(key) or -1) == pytest.approx(float(expected.pop(key) or -1), abs=0.0011)
        assert row == expected


def test_a_name_is_no_formula(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("name,h2\n=1+1,5\n")
    assert diagnose(path, "--format", "csv").stdout.splitlines()[1].startswith("2,'=1+1,")


def test_the_real_cases(shared_data):
    assert len(diagnose(shared_data / "cases.csv", "--format", "csv").stdout.splitlines()) == 1 + 2520


def test_one_sample_is_told_with_its_load_and_oil_tests(tmp_path):
    (path := tmp_path / "sample.csv").write_text("H2,CH4,Load (%),BDV,2-FAL (ppb)\n12,3,80,55.5,<10\n")
    told = " ".join(diagnose(path).stdout.split())
    assert "Load and heat load 0.8 pu Oil tests furfural <0.01 ppm, breakdown voltage 55.5 kV" in told
