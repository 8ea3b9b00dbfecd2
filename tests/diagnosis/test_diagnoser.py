import csv
import json
import math
import os
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.diagnosis.answers import ANSWERS
from edgephm.diagnosis.notes import note_words
from edgephm.reading import FAULTS, GASES, KEY_GASES, QUANTITIES, Invalid
from tests.diagnosis.diagnosing import ARCING, HEALTHY, NOON, diagnose, diagnoser, noted, reading

HOT = {"h2": 100, "ch4": 300, "c2h6": 80, "c2h4": 700, "c2h2": 5}
gas_values = st.sampled_from([math.nan, 0.0, -0.5]) | st.floats(-1, 6).map(lambda power: 10**power)
any_gases = st.fixed_dictionaries({gas: gas_values | st.floats(1, 500) for gas in GASES})


def test_the_record_of_an_arcing_transformer():
    record = json.loads(msgspec.json.encode(diagnose(ARCING)))
    assert (record["transformer"], record["time"], record["gases"]) == ("T1", "2026-03-01T12:00:00Z", ARCING)
    assert (record["status"], record["fault"], record["candidates"][0]) == (3, "D2", "D2")
    assert sum(record["probabilities"].values()) == pytest.approx(1, abs=0.005)
    assert {record["methods"][method] for method in ("pnn", "bpnn", "triangle1")} == {"D2"}


def test_gases_are_measured_undetected_invalid_or_absent():
    bad = Invalid("65535", "no value")
    diagnosis = diagnose({"h2": 12.5, "c2h2": -0.5, "co": bad, "oil_temp": -8})
    assert diagnosis.gases == {"h2": 12.5, "c2h2": 0, "co": None, "oil_temp": -8}
    assert (diagnosis.below, diagnosis.invalid) == ({"c2h2": 0.5}, {"co": bad})


def test_healthy_oil_has_probabilities_but_no_fault():
    diagnosis = diagnose(HEALTHY)
    assert (diagnosis.status, diagnosis.fault, diagnosis.notes) == (1, None, [])
    assert list(diagnosis.probabilities) == list(FAULTS)


def test_a_level_on_a_limit_does_not_exceed_it():
    assert [diagnose(HEALTHY | {"h2": h2}).status for h2 in (40, 40.1, 90, 90.1)] == [1, 2, 2, 3]


def test_carbon_oxides_alone_never_name_a_fault():
    diagnosis = diagnose(HEALTHY | {"co": 3000, "co2": 8000})
    assert (diagnosis.status, diagnosis.fault) == (3, None)
    assert noted(diagnosis, "paper")


def test_an_excess_that_the_monitor_cannot_resolve_names_no_fault_but_a_laboratorys_does():
    gases, coarse = HEALTHY | {"h2": 55}, {"h2": (25, 0.1)}
    doubtful = diagnose(gases, accuracy=coarse)
    assert (doubtful.status, doubtful.fault) == (2, None)
    assert noted(doubtful, "too little")
    assert diagnose(gases, origin="lab", accuracy=coarse).fault
    assert diagnose(gases | {"h2": 66}, accuracy=coarse).fault


def test_methane_needs_company_or_the_higher_limit():
    assert diagnose(HEALTHY | {"ch4": 40}).fault is None
    assert diagnose(HEALTHY | {"ch4": 40, "c2h4": 30}).fault
    assert diagnose(HEALTHY | {"ch4": 60}).fault


def test_the_gate_follows_oxygen_age_and_the_owner():
    gases = HEALTHY | {"c2h4": 45}
    assert diagnose(gases).fault is None
    assert diagnose(gases, built=2022).fault
    assert diagnose(gases, limits={"c2h4": {"typical": 10}}).fault
    assert diagnose(HEALTHY | {"h2": 70, "o2": 2000, "n2": 60000}).status == 1


def test_most_real_faults_get_a_name_and_most_real_normals_do_not(shared_data):
    with (shared_data / "cases.csv").open() as file:
        cases = list(csv.DictReader(file))
    values = np.array([reading({gas: float(case[gas] or 0) for gas in KEY_GASES}).values for case in cases])
    named = diagnoser().diagnose_batch(values).fault >= 0
    normal = np.array([case["label"] == "N" for case in cases])
    assert named[~normal].mean() > 0.95
    assert named[np.array([case["source"] == "iec_tc10" for case in cases])].mean() > 0.99
    assert named[normal].mean() < 0.29


@given(st.fixed_dictionaries(dict.fromkeys(KEY_GASES, st.just(0.0) | st.floats(0.5, 5000))))
def test_every_way_of_saying_undetected_gives_one_answer(gases):
    answers = []
    for undetected in (0.0, 0.01, -0.5, -5.0):
        diagnosis = diagnose({gas: value or undetected for gas, value in gases.items()})
        answers.append(msgspec.structs.replace(diagnosis, gases={}, below=None))
    assert answers == answers[:1] * 4


def test_three_gases_get_the_triangle():
    diagnosis = diagnose({"ch4": 300, "c2h4": 700, "c2h2": 5})
    assert (diagnosis.fault, diagnosis.probabilities, diagnosis.methods) == ("T3", None, {"triangle1": "T3"})
    assert noted(diagnosis, "triangle alone")


def test_the_triangles_mixed_zone_still_gets_a_name():
    diagnosis = diagnose({"ch4": 350, "c2h4": 450, "c2h2": 200})
    assert (diagnosis.fault, diagnosis.methods["triangle1"]) == ("D2", "DT")
    assert noted(diagnosis, "mixed")


def test_the_triangle_does_not_name_the_noise_under_high_hydrogen():
    diagnosis = diagnose({"h2": 500, "ch4": 1, "c2h4": 1, "c2h2": 1})
    assert diagnosis.fault is None
    assert noted(diagnosis, "too little CH4")


def test_hydrogen_alone_gets_no_name_and_says_why():
    diagnosis = diagnose({"h2": 900})
    assert (diagnosis.status, diagnosis.fault, diagnosis.candidates, diagnosis.methods) == (3, None, None, {})
    assert noted(diagnosis, "without CH4, C2H4 and C2H2")
    assert noted(diagnose({"h2": 900, "c2h2": 50}), "points to a discharge")


def test_water_alone_has_no_status():
    assert diagnose({"water": 12}).status is None


def test_an_ester_gets_triangle_3_and_neither_the_model_nor_a_status():
    diagnosis = diagnose({"h2": 100, "ch4": 450, "c2h6": 300, "c2h4": 550, "c2h2": 0}, fluid="soybean-ester")
    assert (diagnosis.fault, diagnosis.methods) == ("T2", {"triangle3": "T2"})
    assert (diagnosis.status, diagnosis.probabilities) == (None, None)
    assert noted(diagnosis, "not mineral oil")
    assert diagnose(HEALTHY | {"c2h6": 300}, fluid="soybean-ester").fault is None


def test_a_tap_changers_acetylene_names_no_fault_until_it_passes_the_typical_range():
    switching = diagnose(HEALTHY | {"c2h2": 30}, tap_changer_shares_oil=True)
    assert switching.fault is None
    assert noted(switching, "tap changer shares")
    assert diagnose(ARCING, tap_changer_shares_oil=True).fault == "D2"
    assert diagnose(HEALTHY | {"c2h2": 30}, tap_changer_shares_oil=True, limits={"c2h2": {"typical": 9}}).fault


@pytest.mark.parametrize(
    ("gases", "words", "counterexample"),
    [
        (HEALTHY | {"c2h2": 30}, "leaking", {"h2": 15}),
        (HOT | {"co": 900, "co2": 2000}, "involves paper", {"co2": 2700}),
        (HEALTHY | {"co": 900, "co2": 12000}, "mildly overheated", {"co": 1200}),
        (HEALTHY | {"o2": 10000, "n2": 60000}, "consuming oxygen", {"o2": 18000}),
        ({"h2": 200, "ch4": 90, "c2h6": 110, "c2h4": 3, "c2h2": 0}, "stray gassing", HOT),
        ({"h2": 90, "ch4": 400, "c2h6": 130, "c2h4": 160, "c2h2": 0}, "carbonising", HOT),
        ({"h2": 35, "ch4": 1.8, "c2h6": 1800, "c2h4": 110, "c2h2": 0.9}, "disagree: ", HOT),
    ],
)
def test_notes_appear_where_they_show(gases, words, counterexample):
    assert noted(diagnose(gases), words)
    assert not noted(diagnose(gases | counterexample), words)


def test_a_rise_is_named_however_small():
    rise = [1.0, 3.0, 0.8, 7.0, 0.0]
    assert diagnoser().name(rise).fault == "T3"
    assert diagnoser().name(np.array(rise)).candidates[0] == "T3"
    by_triangle = diagnoser().name([math.nan, 3.0, math.nan, 7.0, 0.0])
    assert (by_triangle.fault, by_triangle.probabilities) == ("T3", None)
    assert "triangle 3" in diagnoser(fluid="silicone").name(rise).reason


@pytest.mark.parametrize("rise", [[50.0, *[math.nan] * 4], [0.0] * 5])
def test_a_rise_that_cannot_be_named_has_a_reason(rise):
    naming = diagnoser().name(rise)
    assert naming.fault is None
    assert naming.reason


@given(st.lists(any_gases, max_size=6), st.sampled_from(["mineral", "silicone"]), st.booleans())
def test_a_batch_gives_what_its_readings_give_one_by_one(rows, fluid, shared):
    judge = diagnoser(fluid=fluid, tap_changer_shares_oil=shared, built=2020)
    readings = [reading(row) for row in rows]
    values = np.array([each.values for each in readings]).reshape(-1, len(QUANTITIES))
    batch = judge.diagnose_batch(values, np.full(len(rows), NOON))
    assert len(batch.fault) == len(rows)
    for row, single in enumerate(map(judge.diagnose, readings)):
        assert (batch.status[row] or None, (*FAULTS, None)[batch.fault[row]]) == (single.status, single.fault)
        assert {name: ANSWERS[codes[row]] for name, codes in batch.methods.items() if codes[row] >= 0} == single.methods
        assert list(note_words(int(batch.notes[row]))) == single.notes
        assert {fault for bit, fault in enumerate(FAULTS) if batch.candidates[row] >> bit & 1} == set(
            single.candidates or ()
        )
        expected = list(single.probabilities.values()) if single.probabilities else [math.nan] * 6
        assert batch.probabilities[row] == pytest.approx(expected, abs=0.001, nan_ok=True)


def test_without_numba_the_findings_are_the_same_and_nothing_warns():
    cases = [ARCING, HEALTHY, HOT | {"co": 0, "co2": 0, "o2": 0, "n2": 0}, dict.fromkeys(KEY_GASES, 0), {"h2": 900}]
    script = f"""
import sys; sys.modules["numba"] = None
import numpy as np
from tests.diagnosis.diagnosing import *
readings = [reading(gases) for gases in {cases}]
print([(each.status, each.fault, each.methods, each.notes) for each in map(diagnoser().diagnose, readings)])
print(diagnoser().diagnose_batch(np.array([each.values for each in readings])).fault.tolist())
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    plain = subprocess.check_output([sys.executable, "-W", "error", "-c", script], text=True, env=environment)
    compiled = [diagnose(gases) for gases in cases]
    assert plain.splitlines() == [
        str([(each.status, each.fault, each.methods, each.notes) for each in compiled]),
        str([FAULTS.index(each.fault) if each.fault else -1 for each in compiled]),
    ]


def of(*gases, **asset):
    return diagnoser(**asset).diagnose(reading(dict(zip(KEY_GASES, gases, strict=True))))


@pytest.mark.parametrize("h2", [90, 120, 500])
def test_hot_metal_stays_hot_under_more_hydrogen(h2):
    assert of(h2, 100, 40, 100, 0).fault == "T2"


@pytest.mark.parametrize(
    ("gases", "fault", "noted"),
    [
        ((60, 300, 400, 30, 20), "T1", True),
        ((60, 300, 400, 30, 1), "T1", False),
        ((110, 330, 90, 700, 12), "T3", False),
        ((300, 110, 14, 180, 190), "D2", False),
        ((300, 330, 60, 400, 110), "D2", True),
        ((41.6, 25, 124, 16, 206), "D2", True),
        ((6700, 1500, 5600, 3000, 4900), "T1", True),
    ],
)
def test_acetylene_on_top_of_thermal_gas_may_be_two_faults(gases, fault, noted):
    diagnosis = of(*gases)
    assert (diagnosis.fault, "two faults" in " ".join(diagnosis.notes)) == (fault, noted)


@pytest.mark.parametrize(
    ("gases", "stray"), [((35, 30, 50, 15, 0), True), ((35, 30, 50, 15, 12), False), ((1840, 27, 60, 5, 0), False)]
)
def test_neither_acetylene_nor_much_hydrogen_is_stray_gassing(gases, stray):
    assert ("stray gassing" in " ".join(of(*gases).notes)) == stray


def test_hydrogen_and_ethane_alone_name_no_fault_in_a_natural_ester():
    ordinary = of(70, 8, 200, 8, 0, fluid="soybean-ester")
    assert ordinary.fault is None
    assert "ordinary in a natural ester" in " ".join(ordinary.notes)
    assert of(70, 8, 200, 80, 0, fluid="soybean-ester").fault == "T3"
    assert of(70, 8, 200, 8, 0, fluid="soybean-ester", limits={"h2": {"typical": 50}}).fault
    assert of(70, 8, 200, 8, 0, fluid="silicone").fault


def test_while_d1_and_d2_are_close_the_words_are_discharge():
    close, clear = of(300, 45, 9, 33, 140), of(300, 110, 14, 180, 190)
    assert (close.fault_words, clear.fault_words) == ("discharge", "high-energy discharge (arcing)")
    assert close.fault == close.candidates[0]
    assert "as arcing" in close.notes[0]


def test_a_name_sharpens_as_a_rise_outgrows_its_error():
    rises = (np.array([1.1, 2.5, 0.8, 5.5, 0.0]) * size for size in (0.5, 2, 20))
    small, medium, large = (diagnoser().name(rise, [3, 2, 2, 1, 0.3]).probabilities["T3"] for rise in rises)
    assert small < 0.5 < medium < 0.9 < large
