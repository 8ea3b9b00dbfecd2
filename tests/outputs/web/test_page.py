"""The overview, the verdict and the logbook in Chromium."""

import msgspec
import pytest

from edgephm.times import DAY
from tests.outputs import records
from tests.outputs.web.reader import DESKTOP, PHONE
from tests.outputs.web.station import MARKUP, NOW, TRANSFORMERS, hot_spot, readings
from tests.support.gassing import HEALTHY
from tests.support.gateway import reading_of
from tests.support.waiting import wait_for


def test_from_the_overview_worst_first_to_the_faults_evidence(reader, serve):
    reader.visit(serve().url)
    assert reader.texts("tbody th a") == ["faulty", "new", "silent", "healthy", "sampled"]
    assert reader.text("tbody .badge") == "Warning Unknown Unknown Normal Normal"
    assert "C2H4 rising 4." in reader.texts(".why")[0]
    assert reader.texts("td.pace")[0].startswith("C2H4 +4.")
    wait_for(lambda: reader.count(".sparkline path[d^=M]") == 4, "the small trends")
    reader.click("tbody a")
    verdict = reader.text(".verdict")
    for words in (
        "thermal fault above 700 °C",
        "laboratory sample",
        "Discounted Nothing",
        "Follows load",
        f"“{MARKUP}” ana",
    ):
        assert words in verdict
    for drawn in ("baseline", "typical", "high", "episode", "moment"):
        assert reader.count(f"[data-quantity=c2h4] path.{drawn}"), drawn
    assert reader.text(".candidate th") == "T3"
    assert "Duval triangle 1 T3 T3" in reader.text(".methods")
    assert all(words in reader.text(".condition") for words in ("Hot spot", "For two hours", "Saturation"))


def test_healthy_oil_is_given_no_fault_and_silence_is_not_health(reader, serve):
    url = serve().url
    reader.visit(f"{url}?transformer=healthy")
    assert reader.texts(".verdict h2, .diagnosis h2") == ["No active alarm", "If there were a fault, which?"]
    reader.visit(f"{url}?transformer=silent")
    assert reader.text(".verdict h2") == "Condition unknown"
    assert "Out of date" in reader.text("[role=alert]")
    assert "no data" in reader.text(".trends .legend")


def test_every_page_fits_a_phone_in_the_dark_and_fetches_nothing_else(reader, serve):
    url = serve().url
    for query in ("", *(f"?transformer={name}" for name in TRANSFORMERS)):
        reader.visit(url + query, PHONE, scheme="dark")
        assert reader.run("return document.documentElement.scrollWidth") <= PHONE, query
        assert all(
            each["name"].startswith(url) for each in reader.run("return performance.getEntriesByType('resource')")
        )
        assert reader.find(".card").value_of_css_property("background-color") == "rgba(27, 33, 42, 1)"


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_five_hundred_transformers_with_long_names_and_dead_links_stay_readable(reader, serve, width):
    dead = [records.transformer(f"{'W' * 60}{n}", records.alarm("link", "warning")) for n in range(13)]
    quiet = [records.transformer(f"T{number}") for number in range(486)]
    arcing = records.transformer(
        "X" * 64, records.alarm(fault="D2", possibly=True, message="Possibly high-energy discharge (arcing).")
    )
    status = records.gateway(*quiet, *dead, arcing, problems=[f"no link to {each.name}'s monitor" for each in dead])
    reader.visit(serve(lambda: status).url, width)
    assert reader.box("#problems")["height"] < 45
    assert reader.box("tbody tr")["bottom"] < 500
    assert "possibly" in reader.texts(".why")[0]
    assert reader.texts("tbody th")[14:25] == [f"T{number}" for number in range(11)]
    cut_off = """return all(document, "tbody tr:nth-child(-n+20) > *").filter(
        (cell) => cell.scrollWidth > cell.clientWidth + 1 || cell.getBoundingClientRect().right > innerWidth).length"""
    assert reader.run(cut_off) == 0

    reader.click("[data-tag=unknown]")
    reader.find("input").send_keys("w12")
    reader.refresh()
    assert reader.texts("tbody th") == [dead[12].name]
    reader.browser.refresh()
    assert reader.texts("tbody th") == [dead[12].name]


def test_a_test_alarm_takes_no_headline_and_moves_nothing(reader, serve, own_station):
    station = own_station({"T2": {}, "T10": {}, "T30": {}})
    station.load(hot_spot("T30"), "T30")
    for name in ("T2", "T10"):
        station.load(readings(name, 2), name)
    for name in ("T10", "T30"):
        station.act("test-alarm", name, severity="critical")
    status = station.present()
    reader.visit(serve(lambda: status, station.database).url)
    assert reader.texts("tbody th") == ["T30", "T2", "T10"]
    assert reader.texts(".why")[0].startswith("New fault gas: thermal fault")


def test_each_action_is_one_entry_with_who_and_why_and_is_marked_on_the_trends(reader, serve, own_station):
    station = own_station({"T1": {}})
    station.load(readings("T1", 3))
    for action, details in (
        ("rebaseline", {"reason": "calibrated"}),
        ("undo-rebaseline", {}),
        ("shelve", {"alarm": "paper", "lasts": 30 * DAY, "reason": "known since 2019"}),
        ("service", {"lasts": 9 * DAY, "reason": "bushing change"}),
    ):
        station.wait(DAY + 0.123456)
        station.act(action, **details)
    status = station.present()
    reader.visit(f"{serve(lambda: status, station.database).url}?transformer=T1&span=week")
    assert reader.texts(".logbook li") == [
        "5 Mar 2026, 08:00 ana Took it out of service. Until 14 Mar 2026, 08:00. “bushing change”",
        "4 Mar 2026, 08:00 ana Shelved the paper alarm. Until 3 Apr 2026, 08:00. “known since 2019”",
        "3 Mar 2026, 08:00 ana Undid the last rebaseline.",
        "2 Mar 2026, 08:00 ana Rebaselined: the monitor was calibrated.",
    ]
    assert reader.count(".markers .marker .person") == 4
    reader.click(".markers .marker")
    assert reader.count(".logbook li:focus-within") == 1


def test_people_see_their_own_zone_and_a_sample_keeps_its_date(reader, serve):
    url = serve().url
    reader.visit(f"{url}?transformer=sampled", zone="America/Los_Angeles")
    assert reader.texts(".logbook time")[0] == "14 Mar 2025"
    reader.point(reader.spot("c2h2", "2025-03-01"))
    assert reader.text(".readout") == "C2H2 <0.5 ppm, 14 March 2025 · laboratory sample"
    assert "13 Mar" not in reader.text("main")
    reader.visit(f"{url}?transformer=healthy&span=day", zone="Asia/Kolkata")
    reader.refresh()
    reader.point(reader.spot("h2", NOW))
    assert reader.text(".readout").endswith("1 March 2026, 13:30")
    assert reader.text(".top > .quiet").startswith("Updated 1 Mar 2026, 13:30:05 · Asia/")


def test_the_verdict_names_each_limit_and_forecasts_the_gas_that_matters(reader, serve, own_station):
    station = own_station({"T1": {}})
    for day in range(-30, 1):  # methane is the nearer to its next limit
        made = max(day + 10, 0)
        gases = HEALTHY | {"h2": 100, "ch4": 8 + 4.1 * made, "c2h2": 1.2 * made}
        station.load(
            [reading_of("T1", NOW + day * DAY, {gas: ppm * (1 + day % 3 / 200) for gas, ppm in gases.items()})]
        )
    status = station.present()
    reader.visit(f"{serve(lambda: status, station.database).url}?transformer=T1")
    verdict = reader.text(".verdict")
    assert "At this pace C2H2 reaches 35 ppm" in verdict
    assert "C2H2 is 12 ppm (warning above 7) and H2 is 100 ppm (high limit 90)" in verdict
    assert "Measured 2026-03-01 09:00 CET" in verdict
    assert reader.count("[data-quantity=c2h2] .projection")


def test_the_page_refreshes_itself_and_gives_the_true_cause_when_it_cannot(reader, serve, station):
    states = [station.served]
    server = serve(lambda: states[-1], password="old")
    hurry = "const later = setTimeout; window.setTimeout = (work) => { window.setTimeout = later; later(work, 0); }"
    script = reader.command("Page.addScriptToEvaluateOnNewDocument", {"source": hurry})
    reader.visit(server.url.replace("//", "//edgephm:old@") + "?transformer=new")
    reader.command("Page.removeScriptToEvaluateOnNewDocument", script)
    wait_for(lambda: reader.run("return performance.getEntriesByType('resource').length"), "a refresh")
    states.append(msgspec.structs.replace(station.served, transformers=[]))
    assert reader.refresh()
    assert reader.text("#lost").startswith("north has no transformer new: it may have been removed or renamed.")
    server.stop()
    assert reader.refresh()
    assert reader.text("#lost").startswith("No contact with the gateway since 1 Mar 2026, 08:00:05.")
    serve(port=server.port, password="new")
    assert not reader.refresh()  # it stops, as asking on would lock its address out
    assert reader.text("#lost").startswith("The password is no longer accepted.")
