import os
import shutil

import pytest

from edgephm.config.web import WebSettings
from edgephm.outputs.web.server import WebServer
from tests.outputs.web.station import Station
from tests.support.ports import free_port

_QUIET_CHROMIUM = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--disable-dev-shm-usage"),
)


@pytest.fixture(scope="session")
def station(tmp_path_factory):
    return Station(tmp_path_factory.mktemp("station") / "edgephm.db")


@pytest.fixture
def serve(station):
    """Starts the server on a free loopback port, and gives it a `port`."""
    servers = []

    def start(status=lambda: station.status, **settings):
        port = free_port()
        server = WebServer(
            WebSettings(listen=f"127.0.0.1:{port}", **settings), status, station.database, station.diagnosers
        )
        server.port = port
        server.start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.stop()


def open_browser(profile):
    from selenium import webdriver

    chromium, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not chromium or not driver:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium and chromedriver are not on the PATH")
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
