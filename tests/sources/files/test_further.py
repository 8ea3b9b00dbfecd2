"""Files with load, heat and oil tests."""

import numpy as np
import pytest

from edgephm.config.asset import Nameplate
from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.reading import H2, INDEX, LOAD, OIL_TEMP, QUANTITIES
from edgephm.sources.files import read_log


@pytest.fixture
def history(save):
    def history(content, **options):
        told = []
        log = read_log(save(content), FileOptions(tell=told.append, strict=True, **options))
        readings = [reading for own in log.readings.values() for reading in own]
        rows = [zip(QUANTITIES, reading.values, strict=True) for reading in readings]
        return [{name: value for name, value in row if value == value} for row in rows], "\n".join(told)

    return history


def test_a_file_of_only_load_and_temperatures(history):
    text = "Trafo 1\nZeit;Auslastung;Umgebungstemperatur;Öltemperatur\n;%;°C;°C\n2026-03-01 10:00;-62,5;-3,5;48\n"
    assert history(text)[0] == [{"load": 0.625, "ambient_temp": -3.5, "oil_temp": 48}]


def test_a_report_of_only_oil_tests(history):
    report = "Test,Unit,1,2\nDate,,2025-03-01,2026-03-01\nBDV,kV,62,0\nAcidity,mg KOH/g,<0.01,0.125\n2-FAL,ppb,ND,340\n"
    first, second = history(report)[0]
    assert (first, second) == ({"bdv": 62, "acidity": -0.01, "furfural": 0}, {"acidity": 0.125, "furfural": 0.34})


@pytest.mark.parametrize(
    ("header", "cell", "asked"),
    [
        ("Load", "0.8", "--units load=pu or --units load=% or --units load=A or --units load=MVA, or --rated-load"),
        ("load", "75", "--units load=%"),
        ("Load (A)", "200", "--rated-load N"),
        ("Furans", "12", "--units furfural=ppb or --units furfural=ppm"),
        ("furfural", "56", "--units furfural=ppb"),
    ],
)
def test_an_open_question_costs_no_gas_and_refuses_a_file_with_none(history, header, cell, asked):
    values, told = history(f"time,h2,{header}\n2026-03-01,12,{cell}\n2026-03-02,13,{cell}\n")
    assert (values, told.count(asked)) == ([{"h2": 12}, {"h2": 13}], 1)
    with pytest.raises(InputError, match=asked):
        history(f"time,{header}\n2026-03-01,{cell}\n")


def test_each_way_of_answering(history):
    text = "time,Load\n2026-03-01,80\n"
    rated = {"units": {"load": "MVA"}, "nameplates": {"T1": Nameplate(mva=100)}}
    for answer in ({"units": {"load": "%"}}, {"rated_load": 100}, {"ask": lambda _, units: units[1]}, rated):
        assert history(text, **answer)[0] == [{"load": 0.8}]


def test_each_transformer_has_its_own_rating(history):
    text = "time,transformer,h2,Load (MVA)\n2026-03-01,A,5,30\n2026-03-01,B,6,30\n2026-03-01,C,7,30\n"
    values, told = history(text, nameplates={"A": Nameplate(mva=60), "B": Nameplate(mva=40)})
    assert ([row.get("load") for row in values], "rating is not known" in told) == ([0.5, 0.75, None], True)


def test_a_bare_temperature_beside_fahrenheit_is_asked_about(history):
    values, told = history("time,h2,Oil temp (°F),Ambient\n2026-03-01,5,140,50\n")
    assert (values, "--units ambient_temp=F" in told) == ([{"h2": 5, "oil_temp": 60}], True)


def test_further_columns_and_sheets_change_nothing_about_the_gases(history):
    gases = [
        ["Gases in ppb at full load"],
        ["Date", "H2", "CH4", "Load (%)", "Load (pu)"],
        ["2026-03-01", 5000, 3000, 1, 1],
    ]
    oil = [["Date", "BDV", "IFT"], ["2026-03-01", 55, 30]]
    values, told = history({"DGA": gases, "Oil": oil})
    assert (values, "--sheet imports its other quantities" in told) == ([{"h2": 5, "ch4": 3}], True)
    assert history({"DGA": gases, "Oil": oil}, sheet="Oil")[0] == [{"bdv": 55, "ift": 30}]
    assert history("time;h2;co2;load\n2026-03-01;12;1500;1,234\n")[0] == [{"h2": 12, "co2": 1500, "load": 1.234}]


def test_a_log_whose_gases_were_missed_is_not_taken_for_one_of_temperatures(history):
    with pytest.raises(InputError, match="--column h2=HEADER"):
        history("time,Gas1,Gas2,Oil temp\n2026-03-01,5,6,50\n")


def everything(path, **options):
    log = read_log(path, FileOptions(**options))
    return np.array([reading.values for own in log.readings.values() for reading in own])


def test_a_real_laboratorys_oil_tests(shared_data):
    told, path = [], shared_data / "logs" / "lab-oil-tests.csv"
    unasked, answered = everything(path, tell=told.append), everything(path, units={"furfural": "ppb"})
    assert sum("--units furfural=ppb" in remark for remark in told) == 1
    assert not (unasked[:, INDEX["furfural"]] > 0).any()
    assert np.nansum(unasked[:, H2]) == np.nansum(answered[:, H2])
    oil_tests = [INDEX[name] for name in ("bdv", "ift", "acidity", "furfural")]
    assert np.nanmedian(answered[:, oil_tests], axis=0) == pytest.approx([57.2, 34, 0.012, 0.012])
    assert np.nanmin(answered[:, INDEX["bdv"]]) > 0


def test_a_real_load_curve(shared_data):
    path, columns = shared_data / "load" / "ETTh2.csv", {"load": "HUFL", "oil_temp": "OT"}
    with pytest.raises(InputError, match="--column load=HEADER"):
        everything(path)
    with pytest.raises(InputError, match="--rated-load"):
        everything(path, columns=columns)
    values = everything(path, columns=columns, rated_load=70)
    assert (len(values), values[0, LOAD], values[0, OIL_TEMP]) == pytest.approx((17420, 41.13 / 70, 38.662))


def test_a_stray_comma_makes_no_thousands_of_a_load(history):
    values, _ = history('time,h2,load\n2026-03-01,5,1.234\n2026-03-02,5,"off, tripped, again"\n')
    assert values == [{"h2": 5, "load": 1.234}, {"h2": 5}]
