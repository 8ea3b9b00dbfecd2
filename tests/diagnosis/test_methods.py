import csv
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.diagnosis import duval
from edgephm.diagnosis.answers import ANSWERS
from edgephm.diagnosis.rules import packed
from edgephm.reading import KEY_GASES
from tests.diagnosis.diagnosing import diagnose
from tests.support.needs import lacking


def zone(triangle, *gases):
    return ANSWERS[duval.triangle_zone(packed(triangle.rules), *map(float, gases))]


def methods(*ppm, **more):
    return diagnose(dict(zip(KEY_GASES, ppm, strict=True)) | more).methods


def by_ratios(acetylene, methane, ethylene):
    """The answers for these C2H2/C2H4, CH4/H2 and C2H4/C2H6."""
    return methods(300, 300 * methane, 300 / ethylene, 300, 300 * acetylene)


def vectors(path):
    """Their answers were worked out without this code."""
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_methods_match_the_synthetic_vectors():
    synthetic = vectors(Path(__file__).parents[1] / "fixtures/method-vectors.csv")
    assert len(synthetic) == 30
    check_every_filled_cell(synthetic)


def test_the_methods_match_the_vectors_of_published_cases(shared_data):
    path = shared_data.parent / "reference" / "method-vectors.csv"
    if not path.exists():
        lacking(f"the vectors of published cases, in {path}")
    published = [row for row in vectors(path) if "synthetic" not in row["origin"].lower()]
    assert len(published) == 14
    check_every_filled_cell(published)


def check_every_filled_cell(rows):
    for row in rows:
        ppm = [float(row[gas]) for gas in KEY_GASES]
        found = methods(*ppm)
        for name, triangle in (("triangle4", duval.TRIANGLE_4), ("triangle5", duval.TRIANGLE_5)):
            answer = zone(triangle, *(ppm[gas] for gas in triangle.gases))
            assert found.get(name) == {"yes": answer, "no": None, "": found.get(name)}[row[f"{name}_applies"]]
            found[name] = answer
        expected = {name: answer for name, answer in row.items() if name in found and answer}
        assert {name: found[name] for name in expected} == expected, row["id"]
        assert {"triangle1", "pentagon1", "pentagon2", "iec_ratio", "rogers", "dlt722", "dlt722_code"} <= set(found)
        centroid = (float(row["pentagon_x"]), float(row["pentagon_y"]))
        assert duval.pentagon_point(*ppm) == pytest.approx(centroid, abs=0.01), row["id"]


@pytest.mark.parametrize(
    ("c2h4", "c2h2", "expected"),
    [
        *[(2, 0, "PD"), (2.1, 0, "T1"), (19.9, 3.9, "T1"), (20, 3.9, "T2"), (19.9, 4, "DT"), (49.9, 0, "T2")],
        *[(50, 0, "T3"), (50, 14.9, "T3"), (50, 15, "DT"), (22.9, 12.9, "DT"), (22.9, 13, "D1"), (23, 13, "D2")],
        *[(39.9, 13, "D2"), (40, 13, "DT"), (40, 28.9, "DT"), (40, 29, "D2")],
    ],
)
def test_triangle_1_includes_lower_bounds(c2h4, c2h2, expected):
    for scale in (1, 0.7, 33):
        gases = (scale * share for share in (100 - c2h4 - c2h2, c2h4, c2h2))
        assert zone(duval.MAIN_TRIANGLES["mineral"], *gases) == expected


@pytest.mark.parametrize(
    ("fluid", "d1_d2", "t1_t2", "t2_t3"),
    [
        ("soybean-ester", 25, 43, 63),
        ("synthetic-ester", 26, 39, 68),
        ("sunflower-ester", 20, 52, 82),
        ("silicone", 9, 16, 46),
    ],
)
def test_triangle_3_moves_three_boundaries(fluid, d1_d2, t1_t2, t2_t3):
    for limit, c2h2, sides in ((d1_d2, 40, ["D1", "D2"]), (t1_t2, 0, ["T1", "T2"]), (t2_t3, 0, ["T2", "T3"])):
        mixes = ({"ch4": 100 - c2h4 - c2h2, "c2h4": c2h4, "c2h2": c2h2} for c2h4 in (limit - 0.1, limit))
        assert [diagnose(mix, fluid=fluid).methods["triangle3"] for mix in mixes] == sides


@pytest.mark.parametrize(
    ("gases", "expected"),
    [
        *[((98, 2, 0), "PD"), ((85, 15, 0), "S"), ((89, 10, 1), "S"), ((8.9, 61.1, 30), "O"), ((9, 61, 30), "S")],
        *[((9, 45, 46), "ND"), ((41, 36, 23), "C"), ((40, 36, 24), "S"), ((14, 62, 24), "C"), ((15, 61, 24), "S")],
    ],
)
def test_triangle_4_boundaries(gases, expected):
    assert zone(duval.TRIANGLE_4, *gases) == expected


@pytest.mark.parametrize(
    ("c2h4", "c2h6", "expected"),
    [
        *[(5, 1, "O"), (0, 2, "PD"), (0, 15, "S"), (9, 54, "O"), (10, 30, "ND"), (35, 30, "T3"), (10, 11, "T2")],
        *[(35, 11, "T3"), (35, 12, "C"), (49, 13, "T3"), (49, 14, "C"), (70, 14, "T3")],
    ],
)
def test_triangle_5_boundaries_and_the_hole_in_its_printed_table(c2h4, c2h6, expected):
    assert zone(duval.TRIANGLE_5, 100 - c2h4 - c2h6, c2h4, c2h6) == expected


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [
        *[((1.5, 0.3, 3), "D1/D2"), ((2.5, 0.5, 2.1), "D1/D2"), ((1.5, 0.1, 3), "D1/D2"), ((1, 0.3, 3), "D2")],
        *[((2.6, 0.3, 3), "D1"), ((1.5, 0.3, 2), "D1"), ((1.5, 0.6, 3), "D2"), ((0.6, 1, 3), "D2")],
        *[((0, 2, 1), "T2"), ((0, 2, 4), "T2"), ((0.19, 2, 4.1), "T3"), ((0.2, 2, 5), "ND"), ((0, 1, 0.5), "ND")],
        *[((0, 1.1, 0.5), "T1"), ((0, 0.09, 0.19), "PD"), ((0, 0.1, 0.19), "ND")],
    ],
)
def test_iec_ranges_include_their_ends_and_the_overlap_is_named(ratios, expected):
    assert by_ratios(*ratios)["iec_ratio"] == expected


def test_rogers_and_dlt722_on_their_lines():
    assert [by_ratios(0, 1, ethylene)["rogers"] for ethylene in (0.9, 1, 3, 3.1)] == ["N", "T1", "T1", "ND"]
    assert [by_ratios(*[ratio] * 3)["dlt722_code"] for ratio in (0.09, 0.1, 1, 3)] == ["010", "100", "121", "222"]
    assert [by_ratios(0, *ratios)["dlt722"] for ratios in ((0.5, 2), (2, 0.5))] == ["T1a", "T1b"]


def test_a_ratio_typed_on_a_line_is_on_it_despite_binary_fractions():
    assert 0.7 / 7 < 0.1
    assert methods(100, 200, 1, 7, 0.7)["dlt722_code"] == "122"


def test_partial_discharge_with_no_acetylene_or_ethylene_is_not_called_arcing():
    found = methods(5000, 300, 50, 0, 0)
    assert {found[name] for name in ("triangle1", "pentagon1", "iec_ratio", "rogers", "dlt722")} == {"PD"}


def test_pure_hydrogen_lies_on_the_edge_of_d1_but_is_no_discharge():
    assert {methods(h2, 0, 0, 0, 0)["pentagon1"] for h2 in (1, 7, 100, 333, 9999)} <= {"S", "PD"}


@pytest.mark.parametrize(
    ("ppm", "expected"),
    [
        ((150, 400, 100, 300, 2), "T"),
        ((2000, 130, 70, 60, 0), "PD"),
        ((310, 95, 14, 140, 180), "D"),
        ((300, 200, 100, 300, 2), "ND"),
        ((150, 130, 70, 60, 1.5), None),  # nothing is twice its limit
        ((2000, 10, 70, 10, 0), None),  # neither gas of C2H2/C2H4 is over its limit
    ],
)
def test_doernenburg_answers_only_where_it_applies(ppm, expected):
    assert methods(*ppm).get("doernenburg") == expected


def test_key_gas_knows_the_published_mixes():
    mixes = [(2, 16, 19, 63, 0), (85, 13, 1, 1, 0), (60, 5, 2, 3, 30), (5, 80, 10, 5, 0)]
    assert [methods(*mix)["key_gas"] for mix in mixes] == ["T", "PD", "D", "ND"]
    assert methods(5, 2, 1, 1, 0, co=92)["key_gas"] == "paper"


@given(st.lists(st.just(0.0) | st.floats(-0.3, 6).map(lambda power: 10**power), min_size=5, max_size=5).filter(any))
def test_the_pentagons_leave_no_mix_without_a_zone_and_agree_where_they_share_zones(ppm):
    found = methods(*ppm)
    if {found["pentagon1"], found["pentagon2"]} & {"PD", "D1", "D2", "S"}:
        assert found["pentagon1"] == found["pentagon2"]
    assert math.hypot(*duval.pentagon_point(*ppm)) <= 100 / 3
