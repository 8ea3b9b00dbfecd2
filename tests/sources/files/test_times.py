from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.errors import InputError
from edgephm.sources.files import grid
from edgephm.sources.timestamps import parse_time
from edgephm.times import iso

MADRID = ZoneInfo("Europe/Madrid")
WRITTEN = (
    "2026-03-14T20:05:00Z|2026-03-14 20:05|2026/3/14 20:05:00.000|2026-03-14T22:05:00+02:00|2026-03-14 15:05 -0500"
    "|2026-03-14 20:05:00 UTC|2026-03-14 21:05 CET|14/03/2026 20:05|3/14/2026 8:05:00 PM|14.03.2026 20.05"
    "|14-Mar-26 20:05|March 14th, 2026 8:05 pm|Sat Mar 14 20:05:00 2026|20:05 14/03/2026|14/3/2026 8:05 p. m."
    "|14 de marzo de 2026 20:05|14/mar/2026 20h05|2026年3月14日 20时05分|2026/3/14 下午8:05:00|20260314200500"
    "|20260314T200500Z|1773518700|1773518700000|46095.83680556|46095,83680556|2026-03-14_20-05-00"
)


def column(*times):
    return "time;h2\n" + "".join(f"{time};{index}\n" for index, time in enumerate(times))


@pytest.mark.parametrize("written", WRITTEN.split("|"))
def test_ways_to_write_a_time(log, written):
    assert log(column(written)).times == ["2026-03-14T20:05:00Z"]


@pytest.mark.parametrize("written", [each for each in WRITTEN.split("|") if not each.startswith("46095")])
def test_a_time_alone_is_read_as_in_a_file(log, written):
    assert parse_time(written, MADRID) == log(column(written), zone=MADRID).readings[0].time


@pytest.mark.parametrize(("raw", "cause"), [("01/02/2026 08:00", "order of day"), (46095, "ISO 8601"), ("", "ISO")])
def test_a_time_alone_is_refused_where_it_takes_a_column_to_tell(raw, cause):
    with pytest.raises(InputError, match=cause):
        parse_time(raw)


@pytest.mark.parametrize(
    "text",
    [
        "Date,Time,H2\n14/03/2026,20:05,1\n",
        "Hora,Fecha,H2\n8:05 PM,2026-03-14 00:00:00,1\n",
        "Date,Timestamp,H2\n2026-03-14,2026-03-14 20:05,1\n",
        "Install date,Report date,Sample date,H2\n1999-01-01,2026-04-01,2026-03-14 20:05,1\n",
        "Local time,Time (UTC),H2\n2026-03-14 21:05,2026-03-14 20:05,1\n",
        "Time (UTC+8),H2\n2026-03-15 04:05,1\n",
        "Year,Month,Day,Hour,Minute,H2\n2026,3,14,20,5,1\n",
        "Date,Time,H2\n46095,0.83680556,1\n",
        ",H2\n2026-03-14 20:05,1\n",
        "Date,Gases,\n,H2,CH4\n2026-03-14 20:05,1,2\n",
    ],
)
def test_ways_to_lay_out_a_time(log, text):
    assert log(text).times == ["2026-03-14T20:05:00Z"]


def test_times_given_only_to_the_hour_or_month(log):
    assert log("Date,Hour,H2\n2026-03-14,8,1\n").times == ["2026-03-14T08:00:00Z"]
    assert log(column("2026-03", "Apr 2026")).times == ["2026-03-01T00:00:00Z", "2026-04-01T00:00:00Z"]


def test_midnight_and_noon(log):
    times = log(column("2026-03-14 12:00 AM", "2026-03-14 12:00 PM", "2026-03-14 24:00")).times
    assert times == ["2026-03-14T00:00:00Z", "2026-03-14T12:00:00Z", "2026-03-15T00:00:00Z"]


@pytest.mark.parametrize(("last", "first"), [("13/02/2026", "2026-02-01"), ("02/13/2026", "2026-01-02")])
def test_the_last_row_can_settle_the_order_of_day_and_month(read, monkeypatch, last, first):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 8)
    assert read(column(*["01/02/2026"] * 20, last)).times[0] == f"{first}T00:00:00Z"


def test_an_order_that_nothing_shows_stops_history_but_not_a_diagnosis(read, log):
    text = column("01/02/2026", "03/02/2026")
    with pytest.raises(InputError, match=r"'01/02/2026'; give --date-order dmy or --date-order mdy"):
        log(text)
    assert log(text, date_order="mdy").times == ["2026-01-02T00:00:00Z", "2026-03-02T00:00:00Z"]
    assert read(text).times == [None, None]
    assert "--date-order" in read(text).told


def test_short_years(log):
    assert log(column("01/12/24", "31/12/24")).times == ["2024-12-01T00:00:00Z", "2024-12-31T00:00:00Z"]
    with pytest.raises(InputError, match="--date-order ymd"):
        log(column("24-12-01", "24-12-31"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (column("13/02/2026", "02/14/2026"), "different orders"),
        (column(*(f"2026-0{month}-03" for month in range(1, 7)), "13/03/2026"), "swapped their day and month"),
        ("Received date,Report date,H2\n2026-03-14,2026-03-15,1\n", "--column 'time=Received date'"),
        ("H2,CH4\n1,2\n", "--column time=HEADER"),
        (column(*["2026-03-14"] * 9), "many rows share a time"),
    ],
)
def test_doubtful_times_are_refused(log, text, message):
    with pytest.raises(InputError, match=message):
        log(text)


@pytest.mark.parametrize(
    "bad", ["", "soon", "2026-02-30", "2026-03-14 25:00", "1900-01-00", "2026-03-14 20:05 CST", "7"]
)
def test_a_bad_time_is_reported(read, log, bad):
    text = column("2026-03-14", bad)
    assert len(log(text).readings) == 1
    assert f"row 3: skipped: the time is not understood: {bad!r}" in log(text).told
    assert read(text).times == ["2026-03-14T00:00:00Z", None]
    assert "row 3: the time is not understood" in read(text).told


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("minutes", [20, 60])
@pytest.mark.parametrize("start", [datetime(2026, 10, 24, 20, tzinfo=UTC), datetime(2026, 3, 28, 20, tzinfo=UTC)])
def test_a_wall_clock_through_the_changes_of_summer_time(read, monkeypatch, start, minutes, direction):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 8)
    moments = [start + timedelta(minutes=minutes * step) for step in range(30)][::direction]
    text = column(*(f"{moment.astimezone(MADRID):%Y-%m-%d %H:%M}" for moment in moments))
    assert read(text, zone=MADRID).times == [iso(moment.timestamp()) for moment in moments]


def test_a_stated_zone_beats_the_configured_one(read):
    times = read(column("2026-07-01T08:00Z", "1782892800", "2026-07-01 10:00"), zone=MADRID).times
    assert times == ["2026-07-01T08:00:00Z"] * 3


@given(st.lists(st.integers(0, 4 * 10**15), min_size=1, max_size=5))
def test_times_that_edgephm_writes_read_back_exactly(read, microseconds):
    times = [count / 1e6 for count in microseconds]
    assert [reading.time for reading in read(column(*map(iso, times))).readings] == times
