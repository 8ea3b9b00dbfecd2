import json
import subprocess
import sys

import pytest

from edgephm.diagnosis.model import load_model
from edgephm.reading import FAULT_WORDS
from tests.support.cases import MIXES, write_cases
from tests.support.command import edgephm, records


def test_a_model_learns_the_users_own_labels_and_is_compared_with_the_built_in_one(tmp_path):
    cases = write_cases(tmp_path / "cases.csv", labels=FAULT_WORDS | {"PD": "T1"}, counts={"PD": 45})
    done = edgephm("train", cases, "-o", tmp_path / "site.model", "--quick", "--borrow", "--format", "jsonl")
    new, built_in = map(json.loads, done.stdout.splitlines())
    model = load_model(tmp_path / "site.model")

    assert (new["version"], built_in["version"]) == (model.version, load_model().version)
    assert new["accuracy"] > 90 > 70 > built_in["accuracy"]
    assert model.classify_one(MIXES["PD"])[1:3] == (3, 3)
    assert "fitting 6 of 6" in done.stderr


def test_a_scarce_fault_is_refused_unless_it_is_borrowed(tmp_path):
    arguments = (
        "train",
        write_cases(tmp_path / "cases.csv", counts={"PD": 0, "T2": 2}),
        "-o",
        tmp_path / "m",
        "--quick",
    )
    assert "too few cases of PD (0), T2 (2)" in edgephm(*arguments, expect=2).stderr
    assert not (tmp_path / "m").exists()
    edgephm(*arguments, "--borrow")
    assert load_model(tmp_path / "m").classify_one(MIXES["PD"])[1:3] == (0, 0)


@pytest.mark.parametrize(("output", "cause"), [("cases.csv", "is the file of cases"), ("no/m", "cannot write")])
def test_an_unusable_output_is_refused(tmp_path, output, cause):
    assert cause in edgephm("train", write_cases(tmp_path / "cases.csv"), "-o", tmp_path / output, expect=2).stderr


@pytest.mark.parametrize("arguments", [["train", "cases.csv", "-o", "m"], ["evaluate", "cases.csv"]])
def test_without_the_extra_the_message_says_what_to_install(arguments):
    script = "import sys; sys.modules['niapy'] = None; from edgephm.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "pip install '.[train]'" in done.stderr


def test_evaluate_compares_every_method_and_draws_the_figures(tmp_path):
    cases = write_cases(tmp_path / "cases.csv", sources=["only"])
    results = {result["method"]: result for result in records("evaluate", cases, "--quick", "--seeds", 1)}
    networks = [f"{optimiser}PNN" for optimiser in ("Plain ", "Random-", "WOA-", "MDE-WOA-")]
    networks += [f"{optimiser}BPNN" for optimiser in ("Plain ", "Random-", "BA-", "MBA-", "PSO-", "GA-", "CS-")]
    for method in ("edgephm", "Random forest", "SVM", "Duval triangle 1", *(f"{name}, features" for name in networks)):
        assert results[method]["accuracy"] > 80, method
    assert all(results[f"{name}, ratios"]["accuracy"] > 60 for name in networks)

    table = edgephm("evaluate", cases, "--quick", "--only", "svm", "--plots", tmp_path / "plots").stdout
    assert table.splitlines()[1].split()[:2] == ["SVM", "fold"]
    drawn = {path.stem for path in (tmp_path / "plots").glob("*.png")}
    assert drawn == {"convergence", "iterations", "sigma", "hidden-units", "confusion"}
