"""Values, blanks and rows that are no readings."""

import tracemalloc

import pytest

from edgephm.errors import InputError
from edgephm.reading import Invalid
from edgephm.sources.files import grid, read_batches

GAS_COLUMNS = "h2,ch4,c2h6,c2h4,c2h2"


def hourly(*rows):
    return f"time,{GAS_COLUMNS}\n" + "".join(f"2026-03-01 {hour}:30,{row}\n" for hour, row in enumerate(rows))


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("h2;ch4\n1.234;1\n2;0,5\n", 1234),
        ("h2;ch4\n1,234;1\n2;0,5\n", 1.234),
        ("h2;ch4\n1.234;1\n" + "1;1\n" * 20 + "2;0.5\n", 1.234),
        ("h2;co2\n1.234;4.506\n12;900\n", 1234),
        ('h2,ch4\n"1,234",12\n', 1234),
        ("h2,ch4\n1.234,12\n", 1.234),
        ("h2,co2,c2h2\n1.234,512.345,0.000\n", 1.234),
    ],
)
def test_the_rest_of_the_table_settles_the_decimal_mark(read, monkeypatch, text, first):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 8)
    assert read(text).values[0]["h2"] == first


@pytest.mark.parametrize("text", ["h2;ch4\n1,234;12\n", "h2;ch4;co\n1,234;0,5;0.5\n", "h2;ch4;co2\n1,234;0,5;4,506\n"])
def test_a_decimal_mark_in_doubt_needs_a_flag(read, text):
    with pytest.raises(InputError, match="--decimal point or --decimal comma"):
        read(text)
    assert read(text, decimal=",").values[0]["h2"] == 1.234


def test_in_samples_a_blank_key_gas_was_not_detected(read):
    found = read(f"{GAS_COLUMNS},co\n9,8,,-,,\n9,8,7,-,,5\n9,,,,,\n9,8,n/a,ND,,\n")
    assert found.values == [
        {"h2": 9, "ch4": 8, "c2h6": 0, "c2h4": 0},  # nobody measured C2H2, and CO is no key gas
        {"h2": 9, "ch4": 8, "c2h6": 7, "c2h4": 0, "co": 5},
        {"h2": 9},  # a sensor of hydrogen alone
        {"h2": 9, "ch4": 8, "c2h4": 0},
    ]
    assert "row 2: c2h6 is empty, and taken as not detected" in found.told


def test_in_a_monitors_log_an_empty_cell_is_absent(log):
    assert log(hourly("9,8,-,6,1", ",8,-,6,-")).values == [
        {"h2": 9, "ch4": 8, "c2h4": 6, "c2h2": 1},
        {"ch4": 8, "c2h4": 6, "c2h2": 0},
    ]


def test_a_log_whose_dates_are_in_doubt_is_still_a_monitors(read):
    found = read(hourly("9,8,7,6,1", ",8,7,6,1").replace("2026-03-01", "01/03/2026"))
    assert (found.times, "h2" in found.values[1]) == ([None, None], False)


def test_the_origin_comes_from_a_flag_a_column_or_the_intervals(log):
    def origins(text, **options):
        return [reading.origin for reading in log(text, **options).readings]

    months_apart = "time,h2\n2026-01-01,1\n2026-06-01,2\n"
    assert origins(months_apart) == ["lab", "lab"]
    assert origins(months_apart, origin="monitor") == ["monitor", "monitor"]
    assert origins("time,h2\n2026-01-01 10:30,1\n2026-01-02 09:00,2\n") == ["lab", "lab"]
    assert origins("time,h2\n" + "".join(f"2026-01-0{day},1\n" for day in range(1, 8))) == ["monitor"] * 7
    assert origins("time,origin,h2\n2026-01-01,monitor,1\n2026-01-02,Lab,2\n") == ["monitor", "lab"]


def test_every_row_that_is_left_out_or_flawed_is_told_by_its_number(read):
    found = read("Report\nname,h2,ch4\nA,1,2\n\nA,1,5,2\nA,oops,2\nA,,\nname,h2,ch4\nA,3\nAverage,2,2\nSigned\n,4,4\n")
    assert found.values == [{"h2": 1, "ch4": 2}, {"ch4": 2}, {"h2": 3}, {"h2": 4, "ch4": 4}]
    assert found.readings[1].invalid == {"h2": Invalid("oops", "not a number")}
    assert sorted(line.split(": ", 1)[1][:30] for line in found.told.splitlines()[1:]) == [
        "row 10: skipped: a total, an a",
        "row 12: no transformer is name",
        "row 5: skipped: does not fit t",
        "row 6: h2 is invalid, not a nu",
        "row 9: fewer cells than the he",
        "rows 7-8, 11: skipped: no gas ",
    ]


def test_a_stray_quotation_mark_does_not_swallow_rows(read):
    with pytest.raises(InputError, match="stray quotation mark"):
        read('h2,ch4,note\n1,2,"6 inch\n3,4,\n5,6,\n')


def test_history_is_oldest_first_for_each_transformer(log):
    text = (
        "tx,time,h2\nA,2026-03-03,3\nB,2026-03-02,9\nA,2026-03-02,2\nA,2026-03-02,1.5\nA,2026-03-01,1\n,2026-03-01,7\n"
    )
    found = log(text)
    assert [row["h2"] for row in found.values] == [1, 1.5, 2, 3, 9]
    assert "row 7: skipped: no transformer is named" in found.told
    assert log(text, transformer="B").values == [{"h2": 9}]
    with pytest.raises(InputError, match="has no transformer 'b'; did you mean B"):
        log(text, transformer="b")


def test_transformers_stacked_under_captions_are_not_taken_for_one(log):
    text = "Transformer: T1\ntime,h2\n2026-03-01,1\nTransformer: T2\ntime,h2\n2026-03-02,900\n"
    with pytest.raises(InputError, match="row 4, 'Transformer: T2', seems to begin another transformer"):
        log(text)
    assert log(text, transformer="T1").names == ["T1", "T1"]


def test_memory_does_not_grow_with_the_file(save, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 1000)

    def peak(count):
        path = save(hourly() + "2026-03-01 08:00,1.5,2,3,4,5\n" * count)
        tracemalloc.start()
        assert sum(map(len, read_batches(path))) == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(3000)
    assert peak(30_000) < 1.2 * peak(3000)
