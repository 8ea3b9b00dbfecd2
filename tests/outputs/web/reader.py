"""What a person does at a browser, and what they see."""

import base64
import subprocess
from xml.etree import ElementTree

from edgephm.times import parse_iso
from tests.support.waiting import wait_for

PHONE, DESKTOP = 360, 1360
PAPERS = {"A4": (8.27, 11.69), "Letter": (8.5, 11)}


class Reader:
    def __init__(self, browser):
        self.browser, self.run, self.command = browser, browser.execute_script, browser.execute_cdp_cmd

    def visit(self, url, width=DESKTOP, zone="UTC", scheme="light"):
        self.browser.get("about:blank")
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.command("Emulation.setDeviceMetricsOverride", metrics)
        self.command("Emulation.setTouchEmulationEnabled", {"enabled": width == PHONE, "maxTouchPoints": 2})
        self.command("Emulation.setTimezoneOverride", {"timezoneId": zone})
        self.command("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.browser.get(url if isinstance(url, str) else url.as_uri())
        self.settle()

    def settle(self):
        wait_for(lambda: not self.count("[aria-busy=true]"), "the readings")

    def complaints(self):
        return [entry["message"] for entry in self.browser.get_log("browser") if entry["source"] != "network"]

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        """Of the elements that are shown."""
        script = """return all(document, arguments[0])
            .filter((each) => each.checkVisibility()).map((each) => each.innerText ?? each.textContent)"""
        return [" ".join(text.split()) for text in self.run(script, selector)]

    def text(self, selector):
        return " ".join(self.texts(selector))

    def count(self, selector):
        return self.run("return document.querySelectorAll(arguments[0]).length", selector)

    def box(self, selector):
        return self.run("return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()", selector)

    def click(self, selector):
        self.run("document.querySelector(arguments[0]).scrollIntoView({ block: 'center' })", selector)
        self.find(selector).click()
        self.settle()

    def press(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)
        self.settle()

    def refresh(self):
        return self.browser.execute_async_script("refresh().then(arguments[0])")

    @property
    def period(self):
        return tuple(self.run("const { since, until } = startTrends()[0].period; return [since, until]"))

    def spot(self, quantity, time, depth=0.5):
        """Where a time is on a chart, which is first brought into view."""
        plot = f"[data-quantity={quantity}] .plot"
        self.run("document.querySelector(arguments[0]).scrollIntoView({ block: 'center' })", plot)
        (since, until), box = self.period, self.box(plot)
        share = ((parse_iso(time) if isinstance(time, str) else time) - since) / (until - since)
        return {"x": box["left"] + share * box["width"], "y": box["top"] + depth * box["height"]}

    def point(self, spot):
        self.command("Input.dispatchMouseEvent", {"type": "mouseMoved", **spot})

    def drag(self, start, end, modifiers=0):
        for kind, spot in (("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)):
            event = {"type": kind, "button": "left", "clickCount": 1, "modifiers": modifiers, **spot}
            self.command("Input.dispatchMouseEvent", event)
        self.settle()

    def touch(self, *steps):
        """Each step has a spot for each finger."""
        for index, spots in enumerate([*steps, []]):
            kind = "touchEnd" if not spots else "touchMove" if index else "touchStart"
            fingers = [{"id": finger, **spot} for finger, spot in enumerate(spots)]
            self.command("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        self.settle()

    def printed(self, paper):
        """Each page's words, with their boxes as left, top, right and bottom."""
        width, height = PAPERS[paper]
        pdf = base64.b64decode(self.command("Page.printToPDF", {"paperWidth": width, "paperHeight": height})["data"])
        layout = subprocess.run(["pdftotext", "-bbox", "-", "-"], input=pdf, capture_output=True, check=True).stdout
        return [
            [(word.text, *(float(word.get(edge)) for edge in ("xMin", "yMin", "xMax", "yMax"))) for word in page]
            for page in ElementTree.fromstring(layout).findall(".//{*}page")
        ]
