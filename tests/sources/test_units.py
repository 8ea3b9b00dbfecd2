"""Load, heat and oil tests: their names and units, which files and payloads share."""

import math

import pytest

from edgephm.config.asset import Nameplate
from edgephm.reading import Invalid
from edgephm.sources.cells import parse_measure, parse_value, spell_value
from edgephm.sources.names import further_heading_of, heading_of
from edgephm.sources.units import UNSTATED, Rating, unit_of

RATING = Rating(amps=250, mva=60)
# Each header's number comes to the first value.
HEADERS = {
    ("load", 0.8): {
        0.8: "load|gases.load|Load (p.u.)|load_pu|Нагрузка, о.е.",
        80: "Load (%)|Loading %|loadPct|Carga (%)|Taux de charge (%)|Auslastung [%]|负载率(%)|Carregamento (%)",
        200: "Load (A)|Load current [A]|load_amps|Corriente (A)|Laststrom (A)|Ток нагрузки, А|负荷电流/A",
        -48: "Load MVA|LoadMVA|load_mva|Apparent power (MVA)|Last (MVA)|Нагрузка, МВА",
        48000: "Load (kVA)",
    },
    ("ambient_temp", 20): {
        20: "ambient_temp|Ambient_Temp|Ambient (°C)|T amb|Outside temperature|Temperatura ambiente|EnvTmp"
        "|Température ambiante|Umgebungstemperatur|Außentemperatur|Температура окружающей среды, °С|环境温度(℃)",
        68: "Ambient temp (°F)|ambient_temp_f",
        293.15: "Air temperature [K]",
    },
    ("winding_temp", 90): {
        90: "Winding_Temp|WTI|Hot-spot temperature|Temperatura del devanado|Wicklungstemperatur|绕组温度"
        "|Température des enroulements|Температура обмотки|Temperatura do enrolamento"
    },
    ("oil_temp", 60): {60: "Top oil|top_oil (°C)|OTI"},
    ("water_rs", 12): {
        12: "water_rs|Moisture (%RS)|%RS|Relative saturation (%)|H2O %RH|Saturación relativa (%)|相对饱和度(%)",
        0.12: "Water activity|aw|Moisture (aw)",
    },
    ("furfural", 0.34): {
        0.34: "furfural|2-FAL (mg/kg)|Furfural (ppm)|糠醛含量(mg/L)|Фурфурол, мг/кг",
        340: "2FAL (ppb)|Furans (µg/kg)|2-Furfural ppb|Furanos (ppb)",
    },
    ("bdv", 55): {
        55: "BD|BDV (kV)|Breakdown voltage (kV/2.5mm)|Dielectric rigidity|Rigidez dieléctrica|Tension de claquage"
        "|Durchschlagspannung|Пробивное напряжение, кВ|击穿电压(kV)"
    },
    ("acidity", 0.05): {
        0.05: "Acidity_No|Acid number (mg KOH/g)|Neutralisation value|Índice de acidez|Acidité|Säurezahl"
        "|Кислотное число, мг КОН/г|酸值(mgKOH/g)"
    },
    ("ift", 30): {
        30: "IFT|Interfacial V|IFT (dyn/cm)|Interfacial tension, mN/m|Tensão interfacial|Grenzflächenspannung|界面张力",
        0.03: "IFT (N/m)",
    },
    ("tan_delta", 0.5): {
        0.5: "tan_delta|tan δ 90 °C (%)|DDF (%)|Oil power factor %|tg δ, %|Verlustfaktor (%)|介损(%)",
        0.005: "Dissipation factor (abs)",
    },
}


@pytest.mark.parametrize(("meant", "numbers"), HEADERS.items(), ids=[quantity for quantity, _ in HEADERS])
def test_a_header_gives_its_quantity_and_unit(meant, numbers):
    quantity, value = meant
    for number, headers in numbers.items():
        for header in headers.split("|"):
            assert further_heading_of(header) == (quantity, frozenset(), False), header
            assert parse_measure(quantity, float(number), unit_of(header, quantity), RATING) == value, header


@pytest.mark.parametrize("header", ["Load", "Carga", "Current", "Furan_Analysis", "Furfural", "tan δ", "RS"])
def test_a_unit_that_matters_is_never_guessed(header):
    assert unit_of(header, further_heading_of(header).quantity) == UNSTATED


@pytest.mark.parametrize(
    "header",
    [
        *("temp", "rh", "Humidity", "Moisture (%)", "Power factor (%)", "MVA", "kV", "Rated load (A)", "Load_A"),
        *("Load (MW)", "Max load %", "Last sample", "bdSeq", "hotspot", "Bushing tan delta (%)", "Total furans (ppb)"),
        *("On load tap changer", "Ambient humidity", "PF_25"),
    ],
)
def test_a_header_that_may_mean_something_else_is_not_plain(header):
    assert not (heading := further_heading_of(header)) or heading.qualifiers


@pytest.mark.parametrize("header", ["H2 on load tap changer", "CH4 (current)", "Oil temp at full load"])
def test_an_everyday_word_takes_no_header_from_a_gas(header):
    assert heading_of(header)
    assert not further_heading_of(header)


def test_a_cell_may_state_its_own_unit():
    cells = {"200 A": "load", "-48 MVA": "load", "80%": "load", "0.8 pu": "load"}
    assert {parse_value(quantity, cell, ".", UNSTATED, RATING) for cell, quantity in cells.items()} == {0.8}
    assert parse_value("furfural", "<10 ppb") == -0.01
    assert isinstance(parse_value("load", "200 A"), Invalid)


def test_amperes_are_those_of_the_highest_voltage_winding_unless_rated_otherwise():
    assert Rating.of(Nameplate(kv=132, mva=60)) == pytest.approx((262.43, 60), abs=0.01)
    assert Rating.of(Nameplate(kv=132, mva=60, amps=1050)) == (1050, 60)


@pytest.mark.parametrize("quantity", ["furfural", "bdv", "acidity", "ift", "tan_delta"])
def test_zero_is_not_tested(quantity):
    assert math.isnan(parse_value(quantity, "0.0"))


def test_an_oil_test_keeps_its_bounds_and_not_detected():
    assert (parse_value("bdv", "<20"), parse_value("bdv", ">70 kV"), parse_value("acidity", "<0.01")) == (20, 70, -0.01)
    assert parse_value("furfural", spell_value("furfural", parse_value("furfural", "ND"))) == 0
