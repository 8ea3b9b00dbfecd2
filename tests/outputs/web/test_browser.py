import msgspec
import pytest
from selenium.webdriver import ActionChains

from tests.outputs.web.station import MARKUP
from tests.support.waiting import wait_for

PHONE, DESKTOP = 360, 1280


def visit(browser, server, query="", width=DESKTOP):
    metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get(f"http://127.0.0.1:{server.port}/{query}")


def find(browser, selector):
    return browser.find_elements("css selector", selector)


def text(browser, selector):
    return " ".join(" ".join(element.text for element in find(browser, selector)).split())


def refresh(browser):
    browser.execute_async_script("refresh().then(arguments[0])")


def test_from_the_overview_worst_first_to_the_faults_evidence(browser, serve):
    visit(browser, serve())
    assert text(browser, "tbody th") == "faulty silent new healthy"
    assert text(browser, "tbody .badge") == "Warning Unknown Unknown Normal"
    browser.find_element("link text", "faulty").click()
    verdict = text(browser, ".verdict")
    for words in ("thermal fault above 700 °C", "Take a laboratory sample.", "reaches 100 ppm in 0.8 to 1.5 days"):
        assert words in verdict
    for drawn in ("baseline", "typical", "high", "projection", "mark"):
        assert find(browser, f"[data-quantity=c2h4] path.{drawn}"), drawn
    assert text(browser, ".candidate th").startswith("T3")
    assert "Duval triangle 1 T3 T3" in text(browser, ".methods")
    assert f"By {MARKUP}." in text(browser, ".log")
    under_the_point = """
        return [...document.querySelectorAll("figure .now")].map(({ cx, cy, parentNode }) =>
            [...parentNode.querySelectorAll(".zone")]
                .find((zone) => zone.isPointInFill(new DOMPoint(cx.baseVal.value, cy.baseVal.value))).classList[1])"""
    assert browser.execute_script(under_the_point) == ["zone-T3", "zone-T3"]


def test_spans_switch_and_the_pointer_reads_a_value(browser, serve):
    visit(browser, serve(), "?transformer=healthy")
    assert text(browser, "[aria-current]") == "Month"
    browser.find_element("link text", "Day").click()
    assert "Readings shown 25" in text(browser, ".facts")
    ActionChains(browser, duration=0).move_to_element(find(browser, "[data-quantity=co] .plot")[0]).perform()
    _, ppm, unit, _, *moment = find(browser, ".readout")[0].get_attribute("data-text").split()
    assert (float(ppm), unit, moment) == (pytest.approx(180, abs=25), "ppm", ["2026-02-28", "20:00"])


def test_healthy_oil_is_given_no_fault_and_silence_is_not_health(browser, serve):
    server = serve()
    visit(browser, server, "?transformer=healthy")
    assert text(browser, ".verdict h2") == "No active alarm"
    assert text(browser, ".diagnosis h2") == "If there were a fault, which?"
    visit(browser, server, "?transformer=silent")
    assert text(browser, ".verdict h2") == "Condition unknown: last read 6 days ago"
    assert "Out of date" in text(browser, "[role=alert]")
    assert "no data" in text(browser, "[data-quantity=h2]")


def test_every_page_fits_a_phone_and_fetches_and_violates_nothing(browser, serve, station):
    server = serve()
    browser.get("about:blank")
    browser.get_log("browser")
    for query in ("", *(f"?transformer={name}" for name in station.diagnosers)):
        visit(browser, server, query, PHONE)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= PHONE, query
        assert browser.execute_script("return performance.getEntriesByType('resource')") == []
        assert find(browser, ".card")[0].value_of_css_property("border-radius") == "10px"
    assert browser.get_log("browser") == []


def test_the_page_refreshes_itself_and_says_when_it_cannot(browser, serve, station):
    states = [station.status]
    server = serve(lambda: states[-1])
    hurry = "const later = setTimeout; window.setTimeout = (work) => { window.setTimeout = later; later(work, 0); }"
    script = browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": hurry})
    visit(browser, server)
    browser.execute_cdp_cmd("Page.removeScriptToEvaluateOnNewDocument", script)
    wait_for(lambda: browser.execute_script("return performance.getEntriesByType('resource').length"), "a refresh")
    states.append(msgspec.structs.replace(station.status, problems=["the disk is full"]))
    refresh(browser)
    assert "the disk is full" in browser.execute_script("return document.body.innerText")
    server.stop()
    refresh(browser)
    assert text(browser, "#lost").startswith("No contact with the gateway since 1 Mar 2026, 08:00:00 UTC")
