import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.reading import FURTHER, QUANTITIES, QUANTITY
from edgephm.sources.names import any_heading_of, heading_of
from edgephm.sources.units import OWN_UNIT, unit_of


def quantity_of(key):
    """The quantity that a key names, in its own unit and with no word that might change its meaning."""
    heading = heading_of(key)
    is_plain = heading and not (heading.qualifiers or heading.derived) and unit_of(key, heading.quantity) == OWN_UNIT
    return heading.quantity if is_plain else None


NAMES = {
    "h2": "H2|H₂|h2_ppm|H2ppm|Hydrogen (H2)|Hidrógeno (ppm)|Hidrogênio|氢气|氢气H2含量(μL/L)|φ(H2)/(µL/L)"
    "|Ｈ２|Hydrogène|Wasserstoffgehalt|Водород (Н2), мкл/л",
    "ch4": "CH4|TANK: Methane (ppm)|Metano|甲烷|CH4ppm|SIML.CH4ppm.mag.f|MethaneCH4|Methane / Metano"
    "|Méthane|Methan|Метан|СН4",
    "c2h6": "C2H6|C₂H₆|Ethane|Etano|乙烷|C2 H6|c2h6 [ppm v/v]|gases.c2h6|Éthane|Ethan|Этан|С2Н6",
    "c2h4": "C2H4|Ethylene|Ethene|Etileno|Eteno|乙烯|Éthylène|Ethen|Äthylen|Этилен",
    "c2h2": "C2H2|Acetylene|Acethylene|Acetileno|Ethyne|乙炔|Dissolved acetylene in oil|Acétylène|Ethin|Ацетилен|C2Н2",
    "co": "CO|COppm|Carbon Monoxide (ppm)|CarbonMonoxide|Monóxido de carbono|一氧化碳|MONOX_CARBONO"
    "|Monoxyde de carbone|Kohlenmonoxid|Оксид углерода|СО",
    "co2": "CO2|C02|CO 2|Carbon dioxide (CO₂)|Dióxido de carbono|二氧化碳|Gás carbônico|DIOX_CARBONO"
    "|Dioxyde de carbone|Kohlendioxid|Диоксид углерода|СО2",
    "o2": "O2|Oxigen|Oxígeno|Oxigênio|氧气|Oxygène|Sauerstoff|Кислород",
    "n2": "N2|Nitrogen|Nitrógeno|氮气|Azote|Stickstoff|Азот",
    "water": "H2O|Water content|Moisture (mg/kg)|Agua (ppm)|Umidade|微水|Teneur en eau|Wassergehalt"
    "|Влагосодержание, г/т",
    "oil_temp": "oil_temp|Tmp|Oil Temperature (°C)|TopOilTemp|Temperatura del aceite (ºC)|油温"
    "|Oil temp C|Température de l'huile|Öltemperatur|Температура масла, °С",
}
DERIVED = (
    "H2 rate|H2 limit|H2 (ppm/day)|H2 ppm/d|H2 (µL/L/24h)|H2_ROC|H2Alm|H2Wrn|%CH4|CH4 (%)|Δ H2|log_h2|H2/TCG|H2/TH"
    "|H2 alarm level|Tasa de H2|Límite H2|乙炔注意值|氢气产气速率|below.h2|invalid.h2.raw|Moisture (%RS)|H2 max"
    "|Seuil H2|H2 (ppm/jour)|Grenzwert H2|H2 Anstieg|Скорость роста Н2|Н2 ПДЗ"
)


@pytest.mark.parametrize("quantity", NAMES)
def test_usual_names(quantity):
    assert {name: quantity_of(name) for name in NAMES[quantity].split("|")} == dict.fromkeys(
        NAMES[quantity].split("|"), quantity
    )


def test_derived_figures_are_no_gas():
    assert [name for name in DERIVED.split("|") if (heading := heading_of(name)) and not heading.derived] == []


@pytest.mark.parametrize(
    "name",
    ["C2H2/C2H4", "CO2/CO", "H2+CH4", "Ethane (C2H4)", "Methanol", "TDCG", "H2OTmp", "H2OPap", "Cost", "总烃", ""],
)
def test_ratios_and_other_things_are_no_gas(name):
    assert quantity_of(name) is None


@pytest.mark.parametrize(
    "name", ["OLTC H2", "C_H2", "H2_F", "H2 (C)", "H2 L", "Н2, % об.", "H2 (ppb)", "Oil temp (°F)"]
)
def test_a_key_is_not_taken_if_a_word_or_unit_may_change_its_meaning(name):
    assert heading_of(name)
    assert quantity_of(name) is None


@given(st.text(max_size=300))
def test_any_text_is_a_quantity_or_none(text):
    assert quantity_of(text) in (*QUANTITIES, None)


@pytest.mark.parametrize("name", FURTHER)
def test_a_row_of_the_table_of_quantities_is_enough_to_know_its_header(name):
    header = f"{QUANTITY[name].words.capitalize()} ({QUANTITY[name].unit})"
    assert (any_heading_of(header), unit_of(header, name)) == ((name, frozenset(), False), OWN_UNIT)
