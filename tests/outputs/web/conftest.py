import contextlib
import os
import shutil

import pytest
import typer
from typer.main import get_command

from edgephm.cli.report import report as report_command
from edgephm.config.network import WebSettings
from edgephm.outputs.web.server import WebServer
from edgephm.outputs.web.site import Site, SiteAccess
from tests.outputs.web.reader import Reader
from tests.outputs.web.station import ZONE, Station
from tests.support.needs import lacking
from tests.support.ports import free_port

_QUIET_CHROMIUM = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--disable-dev-shm-usage"),
)


@pytest.fixture(scope="session")
def station(tmp_path_factory):
    """Shared, so no test may change it."""
    with contextlib.closing(Station(tmp_path_factory.mktemp("station"))) as shared:
        shared.furnish()
        shared.served = shared.present()
        yield shared


@pytest.fixture
def own_station(tmp_path):
    """Makes a station with the given transformers, and no readings."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(contextlib.closing(Station(tmp_path, *arguments)))


@pytest.fixture
def serve(station):
    """Starts the server on a free loopback port, and gives it a `port`."""
    servers = []

    def start(status=lambda: station.served, database=station.database, port=None, **settings):
        port = port or free_port()
        web = WebSettings(listen=f"127.0.0.1:{port}", **settings)
        server = WebServer(web, Site(SiteAccess(web), status, database, ZONE))
        server.url = f"http://127.0.0.1:{port}/"
        server.port = port
        server.start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def report(tmp_path):
    """Runs `edgephm report` in this process, which spares each test the start-up, and returns the file."""

    def write(*arguments):
        with pytest.raises(SystemExit, match="0"):
            get_command(app)(["--output", str(tmp_path / "report.html"), *map(str, arguments)])
        return tmp_path / "report.html"

    app = typer.Typer()
    app.command()(report_command)
    return write


def open_browser(profile):
    from selenium import webdriver

    chromium, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not chromium or not driver:
        lacking("chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in (*_QUIET_CHROMIUM, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("chromium")) as opened:
        yield opened


@pytest.fixture
def reader(browser):
    """Someone at the browser. No page may break its policy, or throw."""
    yield (person := Reader(browser))
    browser.get("about:blank")
    assert person.complaints() == []
