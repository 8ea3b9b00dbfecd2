import contextlib
import json
import os
import re
import signal
import sys
import urllib.parse
import urllib.request
from pathlib import Path

import psutil
import pytest
from edgephm_sim.demo.fleet import FleetDemo
from edgephm_sim.demo.monitors import FAULTY, REPLAYED, SOUND, DemoMonitors
from edgephm_sim.demo.paths import DemoPaths

from edgephm.config.settings import Settings
from edgephm.daemon.trackers import replay_fleet
from edgephm.times import DAY
from tests.support.command import EDGEPHM, edgephm


@pytest.fixture
def temporary(tmp_path):
    (folder := tmp_path / "a folder's name").mkdir()
    return folder


def daemon_of(demo):
    def found():
        with contextlib.suppress(psutil.NoSuchProcess):  # its other child soon ends
            return [child for child in psutil.Process(demo.process.pid).children() if "run" in child.cmdline()]

    return demo.wait_for(found, "its daemon")[0]


def test_the_demo_names_the_fault_serves_its_page_and_leaves_nothing_after_ctrl_c(start, temporary, tmp_path):
    installed = tmp_path / "a real installation"
    demo = start(*EDGEPHM, "demo", "--format", "jsonl", TMPDIR=str(temporary), EDGEPHM_STATE_DIR=str(installed))
    daemon = daemon_of(demo)
    demo.wait_for(lambda: demo.records(transformer=FAULTY, alarm="gassing", severity="warning", fault="T3"), "T3")

    page = re.search(r"http://\S+", demo.stderr)[0]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{page}?transformer={FAULTY}") as reply:
        assert "gassing" in reply.read().decode().lower()
    status = json.loads(edgephm("status", "-c", next(temporary.glob("*/edgephm.toml")), "--format", "jsonl").stdout)
    sound = next(each for each in status["transformers"] if each["name"] == SOUND)
    assert "rtu://" in sound["source"]
    assert sound["counters"]["readings"] >= 1
    listening = [
        connection.laddr.ip
        for process in (psutil.Process(demo.process.pid), daemon)
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert listening == ["127.0.0.1"] * 2

    os.killpg(demo.process.pid, signal.SIGINT)  # as a terminal does
    assert demo.process.wait(200) == 0
    assert {event["transformer"] for event in demo.records()} == {FAULTY}
    assert "Traceback" not in demo.stderr
    assert not daemon.is_running()
    assert not installed.exists()
    assert not list(temporary.iterdir())


def test_the_demo_ends_by_itself_and_writes_plain_text_to_a_pipe(start, temporary):
    demo = start(*EDGEPHM, "demo", "--duration", "0.1", TMPDIR=str(temporary))
    assert demo.process.wait(200) == 0
    assert "http://127.0.0.1:" in demo.stderr
    assert "\x1b" not in demo.stdout + demo.stderr
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(("victim", "status"), [("demo", 0), ("daemon", 2)])
def test_sigterm_to_either_process_while_starting_ends_both(start, temporary, victim, status):
    demo = start(*EDGEPHM, "demo", TMPDIR=str(temporary))
    daemon = daemon_of(demo)
    (demo.process if victim == "demo" else daemon).terminate()
    assert demo.process.wait(200) == status
    assert ("the demo's daemon stopped" in demo.stderr) == (victim == "daemon")
    assert not daemon.is_running()
    assert not list(temporary.iterdir())


def test_without_its_extra_the_demo_says_what_to_install(start):
    hidden = "import sys; sys.modules['amqtt'] = None; from edgephm.cli.main import main; main()"
    demo = start(sys.executable, "-c", hidden, "demo")
    assert demo.process.wait(200) == 2
    assert "pip install '.[demo]'" in demo.stderr


def test_the_whole_story_is_told_as_the_demo_promises():
    now = 1.8e9
    monitors = DemoMonitors(now)
    readings = monitors.histories()
    readings[SOUND] += monitors.sound_present.between(until=now + DAY / 12).readings(SOUND)
    readings[FAULTY] += monitors.last_days.readings(FAULTY)
    events = replay_fleet(readings, Settings())
    assert {event.transformer for event in events} == {FAULTY}
    assert events[0].time.timestamp() > now - REPLAYED
    gassing = [event for event in events if event.alarm == "gassing"]
    assert next(event.fault for event in gassing if event.annunciates) == "T3"
    assert (gassing[-1].severity, gassing[-1].fault) == ("critical", "D2")


def test_the_fleet_demo_prints_a_login_that_opens_a_hub_with_three_gateways(start, temporary):
    demo = start(*EDGEPHM, "demo", "--fleet", TMPDIR=str(temporary))
    demo.wait_for(lambda: "Ctrl-C" in demo.stdout, "the login")
    page, name, password = re.search(r"hub: +(\S+)\s+Name: +(\S+)\s+Password: +(\S+)", demo.stdout).groups()
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.open(page).read().decode())[1]
    login = urllib.parse.urlencode({"username": name, "password": password, "csrfmiddlewaretoken": token})
    rows = re.findall(r'<tr id="row-(\w+)-(\S+)"', browser.open(f"{page}sign-in", login.encode()).read().decode())
    assert rows[0] == ("north", "NT2")
    assert {gateway for gateway, _ in rows} == {"north", "east", "coast", "hub"}
    children = psutil.Process(demo.process.pid).children()
    sockets = [each for process in (psutil.Process(demo.process.pid), *children) for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    demo.process.send_signal(signal.SIGINT)
    assert demo.process.wait() == 0
    assert "Traceback" not in demo.stderr
    assert not [*temporary.iterdir(), *filter(psutil.Process.is_running, children)]


def test_no_outgoing_connection_can_take_a_port_before_its_server_starts(tmp_path):
    paths = DemoPaths.find(tmp_path, None)
    pages = [paths.page, *FleetDemo(paths).gateway_pages.values()]
    ports = {paths.broker_port, *(urllib.parse.urlsplit(page).port for page in pages)}
    first_outgoing = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    assert len(ports) == 5
    assert max(ports) < first_outgoing
