import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.reading import MAX_PPM, Invalid
from edgephm.sources.cells import parse_measure, parse_value, spell_number, spell_value


@pytest.mark.parametrize("decimal", ".,")
def test_values_that_read_the_same_in_any_country(decimal):
    expected = {
        **dict.fromkeys(["12.5", "12,5", " 12.5 ppm ", "１２.５", "1.25E+01", "1,250e1", "'12.5", ">12.5"], 12.5),
        **dict.fromkeys(["1,234.5", "1.234,5", "1 234,5", "1\u00a0234.5", "1'234.5"], 1234.5),
        **dict.fromkeys(["<0.5", "< 0,5", "≤.5", "＜0.5"], -0.5),
        **dict.fromkeys(["ND", "n.d.", "N/D", "<LOD", "BDL", "not detected", "未检出", "Trace", "0", "-0.2", "<0"], 0),
        "0,123": 0.123,
        "1,00,000": 100_000,
    }
    assert {text: parse_value("h2", text, decimal) for text in expected} == expected


def test_the_decimal_mark_settles_three_digits():
    assert [parse_value("co2", text, ".") for text in ("1.234", "1,234")] == [1.234, 1234]
    assert [parse_value("co2", text, ",") for text in ("1.234", "1,234")] == [1234, 1.234]


@pytest.mark.parametrize("text", ["", " ", "-", "---", "n/a", "#N/A", "NaN", "null", "未测"])
def test_absent(text):
    assert math.isnan(parse_value("h2", text))


@pytest.mark.parametrize("text", ["-9999", "2e6", "inf", "1e999", "#DIV/0!", "12-15", "1.2.3", "1,23,4", "12 5", "5%"])
def test_invalid_values_keep_their_text(text):
    assert parse_value("h2", text).raw == text


def test_a_temperature_has_a_sign_and_no_detection_limit():
    assert [parse_value("oil_temp", text) for text in ("−12,5 °C", "(12.5)", "12.5-")] == [-12.5] * 3
    assert isinstance(parse_value("oil_temp", "<5"), Invalid)


@given(st.floats(-MAX_PPM, MAX_PPM) | st.builds(Invalid, st.text(), st.sampled_from(["not a number", "code (7)"])))
def test_a_spelled_value_reads_back(value):
    assert parse_value("h2", str(spell_value("h2", value))) == value


@given(st.integers(0, 10**9), st.sampled_from(".,"))
def test_a_workbooks_number_does_not_depend_on_the_decimal_mark(thousandths, decimal):
    assert parse_value("h2", spell_number(thousandths / 1000), decimal) == thousandths / 1000


@given(st.text(max_size=100) | st.text("0123456789.,<-e ²٣", max_size=12))
def test_any_text_is_a_value_or_invalid(text):
    value = parse_value("h2", text)
    assert isinstance(value, Invalid) or math.isnan(value) or abs(value) <= MAX_PPM


@pytest.mark.parametrize(
    ("quantity", "number", "units", "value"),
    [
        ("oil_temp", 140, "°F|ºF|℉|F|degF|deg F|FAH|degrees Fahrenheit", 60),
        ("oil_temp", 60, "|°C|℃|C|degC|Cel|celsius", 60),
        ("oil_temp", 333.15, "K", 60),
        ("h2", 12.5, "|ppm|PPMv|µL/L|ul/l|mL/m3", 12.5),
        ("h2", 12500, "ppb|nL/L", 12.5),
    ],
)
def test_a_unit_is_converted_beside_a_value_or_within_it(quantity, number, units, value):
    for unit in units.split("|"):
        assert parse_measure(quantity, number, unit) == parse_value(quantity, f"{number} {unit}") == value, unit


@pytest.mark.parametrize(("quantity", "unit"), [("h2", "%"), ("h2", "ppm/day"), ("h2", "°C"), ("oil_temp", "ppm")])
def test_a_value_in_a_unit_of_something_else_is_invalid(quantity, unit):
    assert parse_measure(quantity, 12.0, unit).reason.startswith("not in ")
    assert parse_value(quantity, f"12 {unit}").reason.startswith("not in ")
