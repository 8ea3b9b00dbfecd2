"""The charts in Chromium: choosing a period, and reading values off it."""

import re

import msgspec
import numpy as np
import pytest
from selenium.webdriver import Keys

from edgephm.reading import H2, KEY_GASES, OIL_TEMP
from edgephm.sources.files import read_log
from edgephm.times import DAY, HOUR, YEAR, parse_iso
from tests.diagnosis.diagnosing import diagnose
from tests.outputs.web.reader import PHONE
from tests.outputs.web.station import NOW, hot_spot, readings
from tests.support.waiting import wait_for

SPIKE = "H2 1,896.6 ppm, 16 April 2013, 22:00"
SHIFT = 8


@pytest.fixture(params=["page", "report"])
def monitor_d(request, shared_data, own_station, serve, report):
    log = shared_data / "logs" / "monitor-d.csv"
    if request.param == "report":
        return report(log)
    station = own_station({"T1": {}})
    station.load(read_log(log).readings["monitor-d"])
    status = station.present()
    return f"{serve(lambda: status, station.database).url}?transformer=T1"


def test_a_rise_in_an_old_log_is_three_gestures_away(reader, monitor_d, shared_data):
    reader.visit(monitor_d)
    assert [round(1970 + time / YEAR) for time in reader.period] == [2010, 2016]
    reader.point(reader.spot("h2", "2013-04-17", depth=0.1))
    assert re.match(rf"{SPIKE} · highest in a range of \d+ readings", reader.text(".readout"))
    reader.drag(reader.spot("h2", "2013-03-25"), reader.spot("h2", "2013-05-10"))
    reader.point(reader.spot("h2", "2013-04-17", depth=0.1))
    assert reader.text(".readout") == SPIKE
    spike = max(read_log(shared_data / "logs" / "monitor-d.csv").readings["monitor-d"], key=lambda it: it.values[H2])
    assert reader.texts(".value") == [f"{value:,g}" for value in spike.values if value > 0]
    assert reader.count("[data-quantity=h2] .episode")

    period = reader.period
    reader.visit(reader.browser.current_url, PHONE)
    assert reader.period == period
    reader.touch([reader.spot("h2", "2013-04-17", depth=0.1)])
    assert reader.text(".readout") == SPIKE
    reader.click("[data-span=week]")
    assert reader.period[0] == parse_iso("2015-07-02T08:00")


def test_a_period_is_chosen_by_span_drag_dates_or_logbook_and_back_retraces_them(reader, serve):
    reader.visit(f"{serve().url}?transformer=faulty&span=week")
    assert (reader.text("[data-span][aria-pressed=true]"), reader.period[0]) == ("Week", NOW + 5 - 7 * DAY)
    periods = [reader.period]
    reader.drag(reader.spot("co", NOW - 2 * DAY), reader.spot("co", NOW - DAY), SHIFT)
    assert reader.period[0] == pytest.approx(periods[0][0] - DAY, abs=HOUR)
    periods.append(reader.period)
    reader.run("document.querySelector('.dates input').value = '2026-02-01T00:00'")
    reader.find(".dates input").send_keys(Keys.ENTER)
    reader.settle()
    assert "from=2026-02-01T00:00:00Z" in reader.browser.current_url
    periods.append(reader.period)
    reader.click(".logbook li:last-child button")
    assert NOW - 18 * DAY < reader.period[0] < NOW - 16 * DAY
    assert reader.text(".logbook li:last-child time").replace("Feb", "February") in reader.text(".readout")
    for period in reversed(periods):
        reader.click("[data-do=back]")
        wait_for(lambda period=period: reader.period == period)
    assert reader.text("[data-span][aria-pressed=true]") == "Week"


def test_the_keyboard_reads_every_quantity_and_zooms(reader, serve, station):
    last = [each for each in station.core.store.history.readings("faulty") if each.has_gas][-2]
    reader.visit(f"{serve().url}?transformer=faulty&span=day")
    reader.find(".charts").send_keys(Keys.LEFT, Keys.LEFT, Keys.DOWN)
    assert reader.text(".readout") == f"CH4 {last.values[1]:g} ppm, 1 March 2026, 07:00"
    assert all(reader.text(f"[data-quantity={each}] .value") != "–" for each in ("load", "oil_temp", "ambient_temp"))
    before = np.ptp(reader.period)
    reader.press("+")
    assert np.ptp(reader.period) == pytest.approx(before / 3, abs=2)
    assert "07:00" in reader.text(".readout")


def test_the_periods_readings_are_downloaded_or_the_page_says_why_not(reader, serve, tmp_path, monkeypatch):
    monkeypatch.setattr("edgephm.outputs.web.trends.MAX_ROWS", 100)
    reader.command("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    reader.visit(f"{serve().url}?transformer=healthy")
    reader.click("[data-do=download]")
    wait_for(lambda: "more than a spreadsheet holds" in reader.text(".readout"))
    reader.click("[data-span=day]")
    reader.click("[data-do=download]")
    wait_for((tmp_path / "healthy.csv").exists)
    assert len((tmp_path / "healthy.csv").read_text().splitlines()) == 1 + 24


def test_fingers_pinch_and_pan(reader, serve):
    reader.visit(f"{serve().url}?transformer=healthy&span=week", PHONE)
    before, days = np.ptp(reader.period), [reader.spot("ch4", NOW - day * DAY) for day in range(7)]
    reader.touch([days[4], days[3]], [days[5], days[2]])
    assert np.ptp(reader.period) == pytest.approx(before / 3, rel=0.05)
    since = reader.period[0]
    reader.touch([days[5]], [days[4]], [days[2]])
    assert reader.period[0] == pytest.approx(since - DAY, abs=2 * HOUR)


def test_a_refresh_keeps_the_readers_place_selection_and_cursor(reader, serve, station):
    states = [station.served]
    reader.visit(f"{serve(lambda: states[-1]).url}?transformer=faulty", PHONE)
    reader.click("[data-span=week]")
    assert reader.run("return scrollY") > 0
    reader.touch([reader.spot("co2", NOW - DAY)])
    reader.run("getSelection().selectAllChildren(document.querySelector('.advice'))")

    def seen():
        selected = reader.run("return getSelection().toString()")
        return round(reader.box(".charts")["top"]), selected, reader.text(".readout, [aria-pressed=true]")

    before = seen()
    assert "CO2" in before[2]
    for status in (msgspec.structs.replace(station.served, problems=["the disk is full"]), station.served):
        states.append(status)
        reader.refresh()
        assert (seen(), reader.count("#problems")) == (before, len(status.problems))


def test_spikes_gaps_frost_and_flawed_readings_are_drawn_truly(reader, serve, own_station):
    history = [each for each in readings("T1", 200) if not NOW - 90 * DAY < each.time < NOW - 80 * DAY]
    for index, changes in {1001: {H2: 2000}, 2000: {OIL_TEMP: -12}, 3000: dict.fromkeys(range(7), 0)}.items():
        values = tuple(float(changes.get(at, value)) for at, value in enumerate(history[index].values))
        history[index] = msgspec.structs.replace(history[index], values=values)
    station = own_station({"T1": {}})
    station.load(history)
    status = station.present()
    reader.visit(f"{serve(lambda: status, station.database).url}?transformer=T1&span=all")
    assert reader.text("[data-quantity=h2] .peak") == "↑2,000"
    assert reader.find("[data-quantity=h2] .line").get_attribute("d").count("M") == 2
    assert reader.texts("[data-quantity=oil_temp] .scale")[1] == "-12"
    assert not reader.text("[data-quantity=co2] .value").startswith("0")
    assert "All zero, not drawn 1" in reader.text(".data")
    assert "mean and range of several readings" in reader.text(".trends .legend")


def test_duvals_figures_follow_the_period_and_agree_with_the_classifier(reader, serve):
    reader.visit(f"{serve().url}?transformer=faulty")
    assert reader.texts("figure h2") == [
        f"Duval {name}" for name in ("triangle 1", "pentagon 1", "triangle 5", "pentagon 2")
    ]
    colours = "return all(document, 'figure:first-child .past').map((dot) => getComputedStyle(dot).fill)"
    assert len(set(reader.run(colours))) > 40
    assert reader.count("[data-method=triangle1] .new") == 1

    mixes = [
        dict(zip(KEY_GASES, ppm, strict=True))
        for ppm in (10 ** np.random.default_rng(3).uniform(-1, 3, (400, 5))).tolist()
    ]
    zones = """
        const figures = all(document, "figure");
        for (const figure of figures) figure.hidden = false;
        return arguments[0].map((mix) => Object.fromEntries(figures
            .filter((figure) => appliesTo(figure, mix))
            .map((figure) => [figure.dataset.method, zoneOn(figure, mix)])))"""
    for mix, drawn in zip(mixes, reader.run(zones, mixes), strict=True):
        named = {
            method: zone for method, zone in diagnose(mix).methods.items() if method[:-1] in ("triangle", "pentagon")
        }
        if named.get("pentagon1") not in ("T1", "T2", "T3"):  # where the two pentagons are alike
            named.pop("pentagon2", None)
        assert {method: zone for method, zone in drawn.items() if zone} == named, mix

    reader.visit(reader.browser.current_url + "&from=2026-01-25T00:00Z&to=2026-01-28T00:00Z")
    assert (reader.count(".mixes .new"), reader.text(".ages")) == (0, "25 Jan 2026, 00:00 28 Jan 2026, 00:00")


def test_any_period_has_a_few_round_ticks_in_any_zone(reader, serve):
    reader.visit(f"{serve().url}?transformer=new", zone="Europe/Madrid")
    ticks = "return arguments[0].map((length) => clock.ticks({ since: arguments[1] - length, until: arguments[1] }, 6))"
    end = parse_iso("2026-03-29T12:00")
    found = reader.run(ticks, [DAY, *np.geomspace(60, 60 * YEAR, 80).tolist()], end)
    assert all(2 <= len(each) <= 7 for each in found)
    assert {"label": "12:00", "time": end - 2 * HOUR} in found[0]  # just after the clocks went forward
    (night,) = reader.run(ticks, [5 * HOUR], parse_iso("2026-03-29T04:00"))
    assert [tick["label"] for tick in night] == ["29 Mar", "01:00", "03:00", "04:00", "05:00", "06:00"]


def test_an_address_is_read_in_the_configured_zone_and_may_give_one_end(reader, serve):
    page = f"{serve().url}?transformer=healthy"
    reader.visit(f"{page}&from=2026-02-10&to=2026-02-11T06:30", zone="America/New_York")
    assert reader.period == (parse_iso("2026-02-09T23:00Z"), parse_iso("2026-02-11T05:30Z"))
    reader.visit(f"{page}&from=2026-02-10T00:00Z")
    assert reader.period == (parse_iso("2026-02-10"), NOW)

    reader.run("document.querySelector('.dates input').value = '2027-01-01T00:00'")
    reader.find(".dates input").send_keys(Keys.ENTER)
    assert "the earlier one first" in reader.text(".readout")
    reader.click("[data-span=week]")
    assert reader.count("[aria-invalid=true]") == 0


def test_gas_that_was_never_detected_is_not_called_zero(reader, serve):
    reader.visit(f"{serve().url}?transformer=sampled")
    assert reader.text("[data-quantity=c2h2] .value") == "<0.5"


def test_a_call_on_an_imported_log_leads_to_its_readings(reader, serve, own_station):
    station = own_station({"T1": {}}, NOW + 900 * DAY)
    station.load(hot_spot("T1"))
    station.act("note", note=f"First line.\n{'x' * 300}")
    status = station.present()
    reader.visit(f"{serve(lambda: status, station.database).url}?transformer=T1", PHONE)
    assert reader.run("return document.documentElement.scrollWidth") <= PHONE
    assert "2028" in reader.texts(".logbook li[data-lane=calls] time")[0]
    reader.click(".logbook li[data-lane=calls] button")
    assert "1 March 2026" in reader.text(".readout") or "28 February 2026" in reader.text(".readout")
    assert "gassing: warning" in reader.text(".trends .legend")
