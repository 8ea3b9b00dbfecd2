"""Files that could be read in part, merged or taken for a fault. All numbers are made up."""

import io
import random
import shlex
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import openpyxl
import pytest

from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.sources.files import grid, read_batches, read_log


def sets_of_gases(spelling, marks):
    return ",".join(spelling.format(mark=mark, gas=gas) for mark in marks for gas in ("H2", "CH4")) + "\n1,2,3,4,5,6\n"


@pytest.mark.parametrize("spelling", ["{mark}_{gas}", "{gas} ({mark})", "{gas}_{mark}", "{gas} {mark} (ppm)"])
@pytest.mark.parametrize("marks", ["ABC", "DEF", "JKL", "RST", "123", "АВС", ["A相", "B相", "C相"]])
def test_no_phase_is_taken_for_the_whole(read, spelling, marks):
    text = sets_of_gases(spelling, marks)
    with pytest.raises(InputError, match=" or ".join(f"--columns-with {shlex.quote(mark)}" for mark in marks)):
        read(text)
    assert [read(text, columns_with=mark).values[0]["h2"] for mark in marks] == [1, 3, 5]


def test_sets_under_a_heading_are_named_by_it(read):
    text = "Phase A,,Phase C,\nH2,CH4,H2,CH4\n1,2,3,4\n"
    with pytest.raises(InputError, match="--columns-with 'Phase A' or --columns-with 'Phase C'"):
        read(text)
    assert read(text, columns_with="Phase C").values == [{"h2": 3, "ch4": 4}]


@pytest.mark.parametrize(
    ("text", "caveat"),
    [
        ("H2,CH4,OLTC H2,OLTC CH4\n1,2,3,4\n", "--columns-with OLTC"),
        ("H2,H2 B\n1,2\n", "--columns-with B"),
        ("H2,CH4,C2H2 wobble\n1,2,3\n", "--column c2h2=3"),
    ],
)
def test_gases_that_are_passed_over_are_a_caveat(read, text, caveat):
    assert caveat in read(text).caveats


def test_rates_and_limits_that_are_passed_over_are_none(read):
    assert read("H2,CH4,H2 rate,CH4 rate,H2 limit,CH4 limit\n1,2,3,4,5,6\n").caveats == ""


def test_a_sheet_of_gases_that_is_passed_over_is_a_caveat_and_one_of_notes_is_none(save):
    dated = [["Date", "H2"], ["2024-03-14", 1]]
    path = save({"T1": dated, "T2": [["H2"], [900]], "T3": dated, "Notes": [["Hydrogen was measured by the maker"]]})
    workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()))
    workbook["T3"].sheet_state = "hidden"
    workbook.save(path)
    undated, hidden = read_log(path).caveats
    assert "sheet T2: no column holds the time" in undated
    assert "sheet T3: is hidden" in hidden
    assert read_log(path, FileOptions(sheet="T3")).caveats == ()


def test_a_second_report_far_below_the_first_is_not_dropped(read):
    with pytest.raises(InputError, match="more of them below row 200"):
        read("H2,1\nCH4,2\n" + "remark,\n" * 300 + "H2,900\nCH4,500\n")


def two_units(header, one="X1", other="X2", gas=160):
    rows = zip((one, one, other, other), range(2020, 2024), (3, 3, gas, gas), strict=True)
    return f"{header},h2,c2h4\n" + "".join(f"{name},{year}-01-15,{year}-01-22,10,{ppm}\n" for name, year, ppm in rows)


@pytest.mark.parametrize("encoding", ["utf-8", "local"])
@pytest.mark.parametrize(
    ("header", "local"),
    [
        ("no_equipement,date_prelevement,date_analyse", "cp1252"),
        ("N° de série,Date de prélèvement,Date d'analyse", "cp1252"),
        ("Trafo-Nr.,Probenahmedatum,Analysedatum", "cp1252"),
        ("Seriennummer,Datum der Probenahme,Prüfdatum", "cp1252"),
        ("Диспетчерское наименование,Дата отбора пробы,Дата анализа", "utf-16"),
        ("Зав. №,Дата отбора,Дата анализа", "utf-16"),
        ("NUM_SERIE,DATA_COLETA,DATA_ANÁLISE", "cp1252"),
    ],
)
def test_units_and_sampling_dates_in_other_languages(log, header, local, encoding):
    found = log(two_units(header).encode(local if encoding == "local" else encoding))
    assert found.names == ["X1", "X1", "X2", "X2"]
    assert [time[5:10] for time in found.times] == ["01-15"] * 4


@pytest.mark.parametrize("rows", [1, 20, 2000])
@pytest.mark.parametrize("header", ["Дата;H2;СН4", "Дата отбора;Водород;Метан"])
def test_russian_from_windows_is_refused_until_its_encoding_is_given(read, header, rows):
    content = (f"{header}\n" + "14.01.2024;1;2\n" * rows).encode("cp1251")
    with pytest.raises(InputError, match="--encoding cp1251"):
        read(content)
    assert read(content, encoding="cp1251").values == [{"h2": 1, "ch4": 2}] * rows


@pytest.mark.parametrize("header", ["Fecha;Hidrógeno;Metano", "Date;Hydrogène;Méthane"])
def test_a_long_log_with_few_accents_keeps_them(read, header):
    assert read((f"{header}\n" + "14.01.2024;1;2\n" * 5000).encode("cp1252")).values[0] == {"h2": 1, "ch4": 2}


@pytest.mark.parametrize("cell", ["14 février 2026", "14. Februar 2026", "14 февраля 2026 г.", "14.02.2026г."])
def test_dates_in_other_languages(log, cell):
    assert log(f"time;h2\n{cell};1\n").times == ["2026-02-14T00:00:00Z"]


def test_values_in_other_languages(read):
    text = "Н2, % об.;CH4;C2H6;C2H4;C2H2\n0,0012;отс.;non détecté;n.n.;nicht gemessen\n"
    assert read(text).values == [{"h2": 12, "ch4": 0, "c2h6": 0, "c2h4": 0}]


def test_paper_gases_under_portuguese_abbreviations(read):
    assert read("MONOX_CARBONO,DIOX_CARBONO\n1900,21000\n").values == [{"co": 1900, "co2": 21000}]


def test_codes_with_gas_levels_of_their_own_are_not_merged_whatever_their_header(log):
    text = two_units("muuntaja,date,x")
    with pytest.raises(InputError, match="'muuntaja' holds both 'X1' and 'X2'; if so give --column transformer=muu"):
        log(text)
    assert log(text, columns={"transformer": "muuntaja"}).names == ["X1", "X1", "X2", "X2"]
    assert log(text, columns={"transformer": ""}).caveats == ""
    assert "may be several transformers" in log(text, transformer="T1").caveats


@pytest.mark.parametrize(
    ("text", "is_doubted"),
    [
        (two_units("muuntaja,date,x", "North", "South"), True),
        (two_units("muuntaja,date,x", gas=3), True),
        (two_units("Weather,date,x", "Sun", "Rain", gas=3), False),
        (two_units("Status,date,x", "OK", "Alarm 2"), False),
        (two_units("Laboratory,date,x", "L1", "L2"), False),
        (two_units("Tap,date,x", "7", "9"), False),
        (two_units("Acid No,date,x", "0.01", "0.02"), False),
        (two_units("Bay No,date,x", "1", "2", gas=3), True),
    ],
)
def test_a_weaker_sign_of_two_units_is_a_caveat(log, text, is_doubted):
    assert ("may be several transformers" in log(text).caveats) == is_doubted


def test_a_second_site_far_down_the_file_is_not_merged_with_the_first(log, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 8)
    sites = ["North"] * 5 + ["South"]
    text = "Site,Transformer,Date,H2\n" + "".join(f"{site},T1,202{at}-01-15,9\n" for at, site in enumerate(sites))
    with pytest.raises(InputError, match=r"T1 may be several.*--column transformer=Site\+Transformer"):
        log(text)
    assert log(text, columns={"transformer": "Site+Transformer"}).names == [f"{site}-T1" for site in sites]


def test_a_tap_changer_is_kept_apart_whatever_its_column_is_called(log):
    text = "Transformer,Lieu,Date,C2H2\nT1,Cuve,2024-01-15,0\nT1,Régleur,2024-01-16,900\n"
    assert log(text).names == ["Cuve-T1", "Régleur-T1"]
    assert log(text.replace("Cuve", "")).names == ["Régleur-T1", "T1"]
    assert log(text.replace("Lieu", "Remarques")).names == ["T1", "T1"]


def test_series_stacked_under_no_name_are_not_merged(log):
    rows = [f"202{year}-0{month}-15,{ppm + year}\n" for month, ppm in ((1, 10), (6, 200)) for year in range(3)]
    with pytest.raises(InputError, match="zigzag by time, and run smoothly down the file"):
        log("date,h2\n" + "".join(rows))


def a_year(swapped, seed=0, gas=lambda day: 80 if day < 180 else 12):
    noise, rows = random.Random(seed), []
    for count in range(365):
        day = date(2021, 1, 1) + timedelta(count)
        day = day.replace(month=day.day, day=day.month) if swapped and day.day <= 12 else day
        rows.append(f"{day},{gas(count) * noise.uniform(0.98, 1.02):.1f}\n")
    return rows


@pytest.mark.parametrize("zone", [None, ZoneInfo("Europe/Madrid"), ZoneInfo("America/New_York")])
@pytest.mark.parametrize(
    "rows", [sorted(a_year(True)), a_year(True), a_year(True, gas=lambda day: 9)], ids=["sorted", "as is", "flat"]
)
def test_swapped_days_and_months_are_refused_and_can_be_swapped_back(log, rows, zone):
    text = "date,h2\n" + "".join(rows)
    with pytest.raises(InputError, match=r"day and month seem to be swapped.*--swap-dates"):
        log(text, zone=zone)
    assert len(log(text, zone=zone, date_order="ymd").readings) == 365


def test_dates_that_are_swapped_back_are_the_true_ones(log):
    true = log("date,h2\n" + "".join(a_year(False)))
    mended = log("date,h2\n" + "".join(sorted(a_year(True))), swap_dates=True)
    assert (mended.times, mended.values) == (true.times, true.values)


@pytest.mark.parametrize("seed", range(10))
def test_true_dates_are_believed_in_any_order_and_through_spikes(log, seed):
    chance = random.Random(seed)
    rows = a_year(False, seed, lambda day: 900 if chance.random() < 0.02 else 9 + day * (seed % 2))
    for arranged in (rows, chance.sample(rows, len(rows))):
        assert len(log("date,h2\n" + "".join(arranged)).readings) == 365


SAMPLES = [["H2", "CH4"], [10, 5], [300, 90]]


@pytest.mark.parametrize(
    ("sheet", "rows"),
    [
        ("Limits", [["Gas", "Good", "Fair", "Poor", "Meaning"], ["H2", 100, 200, 300, "PD"], ["CH4", 120, 240, 360]]),
        ("Sheet2", [["Gas", "Good", "Fair", "Poor", "Meaning"], ["H2", 100, 200, 300, "PD"], ["CH4", 120, 240, 360]]),
        (
            "IEEE",
            [
                ["", "H2", "CH4"],
                ["Condition 1", 100, 120],
                ["Condition 2", "101-700", 400],
                ["Condition 3", ">700", 999],
            ],
        ),
        ("Grenzwerte", [["H2", "CH4"], [100, 120]]),
    ],
)
def test_a_sheet_of_limits_is_not_diagnosed(read, sheet, rows):
    found = read({"Samples": SAMPLES, sheet: rows})
    assert [row["h2"] for row in found.values] == [10, 300]
    assert f"skipped sheet {sheet}: holds limits" in found.caveats


def test_samples_with_a_grade_each_are_no_limits(read):
    assert len(read("Status,H2,CH4\nNormal,10,50\nWarning,300,9\n").values) == 2
    assert len(read("Status,H2,CH4\nNormal,10,5\nNormal,11,6\nWarning,300,9\n").values) == 3


HEADER = "date,h2,ch4,c2h2,c2h4,c2h6,co,co2,o2,n2\n"


@pytest.mark.parametrize(
    "rows",
    [
        "2021-01-15,21,3,59000,1100,13000,16,410,5,0.4\n",
        "2021-01-15,21,14000,60000,5,410,1250,15,3,0\n",
        "2020-01-15,20,5,0,15,3,400,1200,14000,60000\n2021-01-15,14000,60000,20,5,0,400,1200,3,15\n",
    ],
)
def test_a_row_with_air_under_the_fault_gases_is_impossible(read, log, rows):
    for found in (read(HEADER + rows), log(HEADER + rows)):
        assert found.values[-1] == {}
        assert "slipped" in found.readings[-1].invalid["c2h2"].reason
        assert "columns seem to have slipped" in found.caveats


@pytest.mark.parametrize("air", ["2900,19000", "0.3,1.9", "0,0", ",", "2900,7"])
def test_a_severe_fault_is_not_taken_for_a_slip(save, air):
    (batch,) = read_batches(save(f"{HEADER}2021-01-15,28000,2300,900,1000,500,130,1500,{air}\n"))
    assert (batch.values[0, 0], batch.caveats) == (28000, ())


def test_a_row_of_figures_that_are_all_invalid_is_a_caveat(read):
    assert "row 3: skipped: none of its figures" in read("H2,CH4\n1,2\n600-700,20 %\nH2,CH4\nSigned,\n").caveats


def test_json_lines_among_comments_and_commas_are_whole_and_a_broken_one_is_not(read):
    text = '# Exported 2024\n```json\n{"h2": 1},\n{"h2": 2}\n```\n'
    assert (read(text).values, read(text).caveats) == ([{"h2": 1}, {"h2": 2}], "")
    assert "record 6: skipped" in read(text + '{"h2": 90').caveats


BEFORE = "2020-01-15,20,5,0,15,3,400,1200,14000,60000\n"


@pytest.mark.parametrize(
    "row",
    ["21,0,17,3,440,1350,12000,64000", "21,0,17,3,440,1350,12000,64000,", ",21,5,0,17,3,440,1350,12000"],
    ids=["short", "to the left", "to the right"],
)
@pytest.mark.parametrize("newest_first", [False, True])
def test_a_row_with_its_neighbours_figures_one_column_along_has_slipped(log, row, newest_first):
    found = log(HEADER + "".join(sorted([BEFORE, f"2021-01-15,{row}\n"], reverse=newest_first)))
    assert [bool(values) for values in found.values] == [True, False]
    assert "columns seem to have slipped" in found.caveats


@pytest.mark.parametrize("seed", range(5))
def test_no_fault_has_slipped_though_its_air_is_halved_or_not_measured(read, seed):
    chance, rows = random.Random(seed), []
    for _ in range(300):
        size = 10 ** chance.uniform(1, 4.3)
        gases = ",".join(f"{size * chance.uniform(0.05, 1):.0f}" for _ in range(5))
        rest = chance.choice(["400,1200,4000,20000", "400,1200,14000,", "400,1200,,", ",,,"])
        rows.append(f"{BEFORE}2021-01-15,{gases},{rest}\n")
    assert read(HEADER + "".join(rows)).caveats == ""


@pytest.mark.parametrize(
    "text",
    [
        "Концентрации газов, % об.\nДата;Н2;СН4\n15.03.2021;0,06;0,02\n",
        "Протокол Т-1, % об.\n\nДата;Н2;СН4\n15.03.2021;0,06;0,02\n",
        "Дата;Концентрация, %об;\n;Н2;СН4\n15.03.2021;0,06;0,02\n",
        "Газ;Концентрация, % об.\nН2;0,06\nСН4;0,02\n",
        "Дата;Ед. изм.;Н2;СН4\n15.03.2021;% об.;0,06;0,02\n",
        "Dissolved gases (mL/L)\nH2,CH4 (ppm)\n0.6,200\n",
        "Gas content: 85 mL/L\nH2,CH4\n600,200\n",
        "Total gas in mL/L\nH2,CH4\n600,200\n",
        "Furans in ppb\nH2 (ppm),CH4 (ppm)\n600,200\n",
        "Results, with furans in ppb\nH2,CH4\n600,200\n",
        "Date,Furans (ppb),,\n,2-FAL,H2,CH4\n2021-03-15,90,600,200\n",
    ],
)
def test_a_unit_that_is_stated_once_holds_for_all_the_gases_if_it_is_theirs(read, text):
    assert read(text).values == [{"h2": 600, "ch4": 200}]


def test_two_units_for_all_the_gases_are_refused(read):
    with pytest.raises(InputError, match="unit could be that of 'Gases in ppm' or 'Gases in ppb'"):
        read("Gases in ppm\nGases in ppb\nH2,CH4\n600,200\n")


@pytest.mark.parametrize("text", ["Трансформатор;Дата;H2\nТ-1;15.03.2020;12\n", "H2, % об.;CH4, % об.\n0,0012;0,1\n"])
def test_any_header_in_russian_from_windows_asks_for_its_encoding(read, text):
    with pytest.raises(InputError, match="--encoding cp1251"):
        read(text.encode("cp1251"))
    assert read(text.encode("cp1251"), encoding="cp1251").values[0]["h2"] == 12


def blocks(first, second):
    return f"{first}\nDate,H2\n2020-03-15,10\n{second}\nDate,H2\n2022-03-15,200\n"


@pytest.mark.parametrize("captions", [("Phase A", "Phase B"), ("AT-1", "AT-2"), ("Main tank", "OLTC")])
def test_blocks_under_captions_are_not_merged_in_silence(log, captions):
    with pytest.raises(InputError, match=f"row 4, '{captions[1]}', seems to begin another transformer"):
        log(blocks(*captions))
    assert "seems to begin another" in log(blocks(*captions), transformer="T1").caveats


@pytest.mark.parametrize(
    "text",
    [
        blocks("Transformer T1", "Transformer T1"),
        *(blocks("Report", note) for note in ("Page 2", "Pág. 2", "Стр. 2", "Monitor restarted", "Tank drained")),
        "Date,H2\nAT-1\n2020-03-15,10\n2021-03-15,10\nSite manager\n",
    ],
)
def test_a_repeated_title_a_note_or_a_footer_begins_no_other_transformer(log, text):
    assert log(text).caveats == ""


def graded(header):
    rows = (f"C{year // 4 + 1},{2010 + year}-03-15,{10 + 5 * year**2}\n" for year in range(10))
    return f"{header},date,h2\n" + "".join(rows)


def test_grades_that_follow_one_transformers_gas_are_no_cause_for_refusal(log):
    assert len(log(graded("luokka")).readings) == 10
    assert [log(graded(header)).caveats for header in ("IEEE", "Duval", "Standard", "Colour")] == [""] * 4


def test_a_tap_changer_among_the_remarks_is_a_caveat(log):
    assert "'Main tank' and 'OLTC'" in log(two_units("Comment,date,x", "Main tank", "OLTC")).caveats


def test_one_name_with_two_spellings_is_a_caveat(log):
    names = ["TR-1", "tr 1", "TR-11", "TR-1-1"]
    text = "Transformer,Date,H2\n" + "".join(f"{name},202{at}-03-15,9\n" for at, name in enumerate(names))
    for typed in ("TR-1", "TR-1 ", "tr\xa01"):
        assert "'TR-1' and 'tr 1' are taken for different" in log(text, transformer=typed).caveats
    assert log(text).caveats.count("taken for different") == 1
    assert log(text, transformer="TR-11").caveats == ""


@pytest.mark.parametrize(
    "text",
    [
        "Date,H2,CH4\n2020-03-15,10,5\nAlarm,100,120\n",
        "Transformer,Date,H2,CH4\nT1,2020-03-15,10,5\nT1,Limit 2,100,120\n",
        "Gas,Result,IEEE 90th\nH2,10,100\nCH4,5,120\n",
    ],
)
def test_limits_under_other_names_are_not_diagnosed(read, text):
    assert read(text).values == [{"h2": 10, "ch4": 5}]


def test_a_verdict_on_a_sample_does_not_make_it_a_limit(read):
    assert len(read("Transformer,Verdict,H2,CH4\nT1,Within limits,10,5\nT2,Above limit,900,300\n").values) == 2


def test_a_scale_of_limits_may_have_decimals_and_thousands(read):
    scale = [["", "C2H2", "CO2"], ["Good", 0.5, "2,500"], ["Fair", 2, "2,501-4,000"], ["Poor", ">35", ">10,000"]]
    assert "holds limits" in read({"Samples": SAMPLES, "Sheet2": scale}).caveats
