"""The habits of monitors' software, laboratories and published data sets. All numbers are made up."""

import pytest

from edgephm.errors import InputError


@pytest.mark.parametrize("header", ["Oil Source", "Tank", "Tank Name", "Compartimento", "相别", "Name of S/S"])
def test_tanks_are_kept_apart_when_no_transformer_is_named(log, header):
    found = log(f"Time,{header},H2\n2024-03-14 10:00,Main,11\n2024-03-14 11:00,Selector,900\n")
    assert (found.names, found.values) == (["Main", "Selector"], [{"h2": 11}, {"h2": 900}])


def test_one_tank_is_no_name(read):
    assert read("Tank,H2\nMain,1\nMain,2\n").names == ["", ""]


def test_a_name_on_the_first_of_its_rows_is_carried_down(log):
    rows = "".join(f"{name},202{year}-03-14,1\n" for year, name in enumerate(["T1", "", "T2", ""]))
    found = log("Name of Transformer,Date,H2\n" + rows)
    assert found.names == ["T1", "T1", "T2", "T2"]
    assert "named above" in found.told


def test_a_name_is_carried_down_a_long_log(read):
    assert set(read("Transformer,H2\nT1,1\n" + ",1\n" * 40_000).names) == {"T1"}


def test_a_forgotten_name_is_not_guessed(read):
    assert read("Transformer,H2\nT1,1\n,2\nT3,3\n,\n,\n").names == ["T1", "", "T3"]


@pytest.mark.parametrize("caption", ["IEC 60599", "IEEE C57.104 Condition 1", "Valores típicos", "标准值"])
def test_limits_are_no_sample(read, caption):
    assert read(f"Date,H2,CH4\n{caption},100,120\n2024-03-14,11,22\n").values == [{"h2": 11, "ch4": 22}]


def test_a_standard_may_be_the_source_of_a_case(read):
    assert read("Source,H2,CH4\nIEC 60599,100,120\n").values == [{"h2": 100, "ch4": 120}]


@pytest.mark.parametrize("under", ["ppm/day,ppm", "Limit,Value"])
def test_a_gas_over_two_columns_with_its_value_second(read, under):
    assert read(f"No,H2,,CH4,\n,{under},{under}\n1,3,11,4,22\n").values == [{"h2": 11, "ch4": 22}]


def test_a_web_page_saved_as_xls(log):
    found = log(
        "<html><style>td {}</style><table><tr><td colspan=4>油色谱</td></tr>"
        "<tr><th>设备名称<th>时间<th>H<sub>2</sub><br>(ppm)<th>甲烷"
        "<tr><td rowspan='2'>1号主变</td><td>2024-03-14&nbsp;10:00</td><td>11</td><td>&lt;0.5</td></tr>\n"
        "<tr><td>2024-03-14 11:00</td><td><b>12</b></td><td>2</td></tr></table>Page 1</html>"
    )
    assert found.names == ["1号主变"] * 2
    assert found.times == ["2024-03-14T10:00:00Z", "2024-03-14T11:00:00Z"]
    assert found.values == [{"h2": 11, "ch4": -0.5}, {"h2": 12, "ch4": 2}]


def test_a_web_page_that_is_too_wide(read):
    with pytest.raises(InputError, match="1,000 columns"):
        read("<table><tr>" + "<td colspan=999999999>" * 3)


def test_cells_written_as_formulas(log):
    found = log('Asset,Date,H2\n="007",="2024-03-14",="11"\n')
    assert (found.names, found.times, found.values) == (["007"], ["2024-03-14T00:00:00Z"], [{"h2": 11}])


@pytest.mark.parametrize("cell", ["11 (H)", "11↑", "11 **"])
def test_a_result_marked_as_high(read, cell):
    assert read(f"H2,CH4\n{cell},22\n").values == [{"h2": 11, "ch4": 22}]


def test_short_names_of_water_and_temperature(read):
    assert read("h2,WC (ppm),fluidtempc\n1,9,55\n").values == [{"h2": 1, "water": 9, "oil_temp": 55}]


@pytest.mark.parametrize("cell", ["14MAR2024:16:05:00", "14-MAR-24 04.05.00.000000 PM", "2024-03-14 16:05:00:000"])
def test_times_from_databases(log, cell):
    assert log(f"Time,H2\n{cell},1\n").times == ["2024-03-14T16:05:00Z"]


@pytest.mark.parametrize(
    ("header", "cell", "day"),
    [
        ("Date (MM/DD/YYYY)", "03/04/2024", "2024-03-04"),
        ("Fecha (dd/mm/aaaa)", "03/04/2024", "2024-04-03"),
        ("Date (yy/mm/dd)", "24/03/14", "2024-03-14"),
        ("Date (MM/DD/YYYY)", "14/03/2024", "2024-03-14"),
    ],
)
def test_the_header_settles_an_order_that_no_date_shows(log, header, cell, day):
    assert log(f"{header},H2\n{cell},1\n").times == [f"{day}T00:00:00Z"]


def test_shares_under_plain_headers_are_reported(read):
    text = "H2,CH4,C2H6,C2H4,C2H2\n10,20,30,35,5\n50,10,10,20,10\n20,20,10,40,10\n"
    assert "rows 2-4: the fault gases add up to 1 or 100" in read(text).told
    assert "shares" not in read(text + "1,2,3,4,5\n").told


def test_tanks_of_two_sheets_are_kept_apart(read):
    rows = [["Tank", "H2"], ["Main", 1], ["OLTC", 2]]
    assert read({"T1": rows, "T2": rows}).names == ["T1-Main", "T1-OLTC", "T2-Main", "T2-OLTC"]


def test_a_report_on_one_sample_with_its_date_at_the_top(log):
    found = log(
        "Sample date:,2024-03-14\nTransformer:,T7\n\nParameter,Method,Result,Unit,IEEE C57.104\n"
        "Hydrogen,ASTM D3612,11,ppm,100\nMethane,ASTM D3612,22,ppm,120\n"
    )
    assert (found.names, found.times, found.values) == (["T7"], ["2024-03-14T00:00:00Z"], [{"h2": 11, "ch4": 22}])


def test_one_date_is_not_shared_among_a_report_s_samples(read):
    assert read("Date,2024-03-14\nGas,Unit,Now,Before\nH2,ppm,11,9\nCH4,ppm,22,8\n").times == [None, None]
