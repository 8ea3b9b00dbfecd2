import errno
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import serial
from edgephm_sim.modbus import LineFaults, SimulatedLine
from typer.testing import CliRunner

from edgephm.cli.main import build_app
from edgephm.config.inputs import ModbusSettings
from edgephm.sources.modbus import serial_port
from edgephm.sources.modbus.failures import LateReplyError
from edgephm.sources.modbus.monitor import resolve
from edgephm.sources.modbus.probe import line as line_search
from edgephm.sources.modbus.probe.trial import TrialPoll
from edgephm.sources.modbus.profile import BUILT_IN, TEMPLATE
from tests.support import sparkplug
from tests.support.command import edgephm
from tests.support.modbus import MHT410, OIL, monitor_toml, simulated, url_for
from tests.support.ports import free_port
from tests.support.waiting import wait_for

HASTY = 0.05
OPT100 = (BUILT_IN / "vaisala-opt100.toml").read_text()


@pytest.fixture
def probe(tmp_path):
    def run(toml, *arguments, expect=1, profile=""):
        (tmp_path / "edgephm.toml").write_text(f'gateway = "north"\nstate_dir = "state"\n{toml}')
        (tmp_path / "mine.toml").write_text(profile)
        command = ["probe", "-c", str(tmp_path / "edgephm.toml"), *arguments]
        result = CliRunner().invoke(build_app("probe"), command, catch_exceptions=False)
        assert expect in (result.exit_code, None), result.stdout
        return result.stdout

    return run


@pytest.fixture
def search_finds(probe, monkeypatch):
    """Waits for a hint that rests on timeouts, since a loaded machine can miss a short one."""
    monkeypatch.setattr(line_search, "_PAUSE", 0.15)
    return lambda hint, toml, **options: wait_for(lambda: hint in probe(toml, expect=None, **options), hint)


FIRST_ATTEMPT = """
unit = 1
address_base = 0
word_order = "high-first"
cycle = "1.5h"
constant = { address = 202, type = "uint32", value = 1234567890 }
blocks = [{ address = 21, count = 18 }]
flags = [{ address = 3, good = 1, reason = "unreliable" }]

[values]
ch4 = { address = 21, type = "float32" }
c2h2 = { address = 23, type = "float32" }
c2h4 = { address = 25, type = "float32" }
c2h6 = { address = 27, type = "float32" }
h2 = { address = 35, type = "float32" }
water = { address = 73, type = "float32" }
"""


def with_keys(profile, hint):
    """Do as the hint says: put each `key = value` in the profile."""
    for key, value in re.findall(r'(\w+) = ("[^"]+"|\d+)', hint):
        profile = f"{key} = {value}\n" + re.sub(rf"(?m)^{key} = .*\n", "", profile)
    return profile


def test_the_hints_lead_from_a_profile_with_six_mistakes_to_the_right_values(tmp_path, probe, search_finds):
    faults = LineFaults(baud=9600, max_registers=15, echo=1)
    with SimulatedLine(url_for("rtu", tmp_path), [simulated()], faults) as line:
        hint = "A monitor answers with unit = 240 and baud = 9600."
        search_finds(hint, monitor_toml(line.url, profile="mine.toml", timeout=HASTY), profile=FIRST_ATTEMPT)
        profile, toml = with_keys(FIRST_ATTEMPT, hint), monitor_toml(line.url, profile="mine.toml")

        hint = 'In the profile, set address_base = 1 and word_order = "low-first": the constant is then right.'
        assert hint in probe(toml, profile=profile)
        profile = with_keys(profile, hint)

        assert "Check the address, function and type of values.water" in probe(toml, profile=profile)
        profile = profile.replace("address = 73", "address = 37")

        hint = "The monitor refuses long requests. Set max_registers = 8."
        assert hint in probe(toml, profile=profile)
        report = probe(toml, profile=with_keys(profile, hint), expect=0)
    assert re.search(r"addresses 21-28: [\d.]+ ms\n +> F0 03 00 14 00 08 .. ..\n +< F0", report)
    assert re.search(r"\nch4 +3 +21 +3333 4083 +4.1 ppm\n", report)
    assert re.search(r"\nwater +3 +37 +6666 40F6 +7.7 ppm\n", report)
    assert "The adapter echoes each request" in report


@pytest.mark.parametrize(
    ("right", "wrong", "hint"),
    [
        ('"low-first"', '"high-first"', 'set word_order = "low-first": the constant is then right'),
        ("address_base = 0", "address_base = -1", "set address_base = 0: the constant is then right"),
        ("address_base = 0", "address_base = 0\nfunction = 4", "set function = 3: the constant is then right"),
        ("address_base = 0", "address_base = 0\nswap_bytes = true", "set swap_bytes = false"),
    ],
)
@pytest.mark.field_fault
def test_probe_names_the_fix_for_a_shifted_or_swapped_profile(probe, right, wrong, hint):
    monitor = simulated()
    monitor.cells = {(3, address): 0x4141 for address in range(300)} | monitor.cells
    with SimulatedLine("tcp://127.0.0.1:0", [monitor]) as line:
        assert hint in probe(monitor_toml(line.url, profile="mine.toml"), profile=OPT100.replace(right, wrong))


@pytest.mark.parametrize(
    ("keys", "address", "hint"),
    [
        ('word_order = "high-first"', 0, 'try word_order = "low-first"'),
        ('word_order = "low-first"', 40001, "try address_base = 40001"),
        ('word_order = "low-first"\nblocks = [{ address = 0, count = 18 }]', 0, "a gap in function 03, addresses 2-17"),
        ('word_order = "low-first"', 0, "Compare these values with the monitor's display"),
    ],
)
def test_a_profile_without_a_constant(probe, keys, address, hint):
    profile = (
        f'unit = 240\naddress_base = 0\ncycle = "1h"\n{keys}\nvalues.h2 = {{ address = {address}, type = "float32" }}'
    )
    with SimulatedLine("tcp://127.0.0.1:0", [simulated("vaisala-mht410", MHT410 | {"h2": 20})]) as line:
        assert hint in probe(monitor_toml(line.url, profile="mine.toml"), profile=profile, expect=None)


@pytest.mark.field_fault
def test_off_by_one_and_swapped_is_believable_but_not_round(probe):
    profile = re.sub(r"(?m)^(constant|blocks|flags|water) = .*\n", "", FIRST_ATTEMPT.replace("unit = 1", "unit = 240"))
    with SimulatedLine("tcp://127.0.0.1:0", [simulated()]) as line:
        toml = monitor_toml(line.url, profile="mine.toml")
        hint = 'try address_base = 1 and word_order = "low-first": the values are then round numbers'
        assert hint in probe(toml, profile=profile, expect=0)
        assert "In the profile" not in probe(toml, profile=with_keys(profile, hint), expect=0)


def test_the_template_is_a_working_profile(probe):
    with SimulatedLine("tcp://127.0.0.1:0", [simulated(TEMPLATE, OIL | {"oil_temp": 50})]) as line:
        report = probe(monitor_toml(line.url, profile="mine.toml"), profile=probe("", "--template", expect=0), expect=0)
    assert "50 °C" in report


def test_a_monitor_that_is_warming_up_is_not_blamed_on_the_profile(probe):
    monitor = simulated()
    monitor.set(OIL, ready=False)
    with SimulatedLine("tcp://127.0.0.1:0", [monitor]) as line:
        report = probe(monitor_toml(line.url))
    assert "12.3 ppm, not trusted" in report
    assert "normal while it warms up" in report


@pytest.mark.parametrize(
    ("faults", "hint"),
    [
        (LineFaults(delay=1, delay_by=1.5 * HASTY), "slower than the timeout. Set timeout = 0.2"),
        (LineFaults(needs_pause=0.1), "Set request_pause = "),
        (LineFaults(silence=1, echo=1), "The adapter hears its own echo"),
        (LineFaults(exceptions=1), "cannot serve it now"),
    ],
)
def test_line_faults_are_named(search_finds, faults, hint):
    with SimulatedLine("rtu+tcp://127.0.0.1:0", [simulated()], faults) as line:
        assert search_finds(hint, monitor_toml(line.url, timeout=HASTY))


def test_the_timeout_that_is_suggested_is_one_that_may_be_set():
    [monitor] = resolve({"T1": ModbusSettings(url="tcp://127.0.0.1", profile="vaisala-opt100", timeout=20)})
    assert line_search.line_mistake(None, TrialPoll(monitor), LateReplyError(), ()).endswith("Set timeout = 60.")


def test_the_wrong_framing_is_found(search_finds):
    with SimulatedLine("rtu+tcp://127.0.0.1:0", [simulated()]) as line:
        toml = monitor_toml(line.url.removeprefix("rtu+"), timeout=HASTY)
        assert search_finds(f'answers with url = "{line.url}"', toml)


def test_the_wrong_parity_is_found(tmp_path, search_finds, monkeypatch):
    """A pseudo-terminal has no parity, so the monitor is made deaf while the port is asked for the wrong one."""
    monitor, real_serial = simulated(), serial.Serial

    def open_serial(path, baud, _data_bits, parity, *rest, **options):
        monitor.silent = parity != serial.PARITY_NONE
        return real_serial(path, baud, 8, serial.PARITY_NONE, *rest, **options)

    monkeypatch.setattr(serial, "Serial", open_serial)
    for module in (serial_port, line_search):
        monkeypatch.setattr(module, "is_pseudo_terminal", lambda _: False)
    with SimulatedLine(url_for("rtu", tmp_path), [monitor]) as line:
        assert search_finds('answers with parity = "none".', monitor_toml(line.url, timeout=HASTY))


def test_ports_that_cannot_be_opened(tmp_path, probe, monkeypatch):
    assert "that the adapter is plugged in" in probe(monitor_toml(url_for("rtu", tmp_path)))
    assert "Connection refused" in probe(monitor_toml(f"tcp://127.0.0.1:{free_port()}"))

    def refuse(*_, **__):  # the tests may run as root, whom no mode stops
        raise serial.SerialException(errno.EACCES, "could not open port")

    (tmp_path / "port").touch()
    monkeypatch.setattr(serial, "Serial", refuse)
    assert f"Add the user to the group {(tmp_path / 'port').group()}" in probe(monitor_toml(url_for("rtu", tmp_path)))


def test_subscribed_monitors_and_the_broker(probe, broker):
    client = broker.client()
    client.publish("dga/A", {"time": "2026-03-01T08:00:00Z", "H2ppm": 12.5, "c2h2": "<0.5"}, retain=True)
    client.publish("dga/B", b"\x1b[2Jhello", retain=True)
    toml = broker.toml() + "".join(f'[transformers.{name}.mqtt]\ntopic = "dga/{name}"\n' for name in "ABC")
    report = probe(toml, "A", "B", "--wait", "60")
    assert "= time 2026-03-01T08:00:00Z, h2 12.5 ppm, c2h2 <0.5 ppm" in report
    assert "< \\x1b[2Jhello" in report
    assert "a test message came back in" in report
    assert report.endswith("Failed: B.\n")
    assert "Nothing came on dga/C" in probe(toml, "C", "--wait", "0", expect=0)


def test_probe_shows_how_the_next_message_of_each_input_is_understood(probe, broker):
    node, gateway = "spBv1.0/north/{}/rtu/TX1", broker.client()
    batch = [{"ts": sparkplug.TIME + hour * 3600, "values": {"H2": hour}, "errors": {"CO": 3002}} for hour in range(7)]
    sent = {"batch": json.dumps(batch), "two": {"A": {"H2": 1}, "B": {"H2": 2}}, "late": {"end_time": 1, "tmp": 55}}
    sent[node.format("DBIRTH")] = sparkplug.birth(CH4=8.0)
    topics = {"T1": "batch", "T1.inputs.meter": "late", "T2": "two", "T3": node.format("DDATA")}
    toml = broker.toml("mqtt_input") + "".join(f'[transformers.{k}.mqtt]\ntopic = "{v}"\n' for k, v in topics.items())
    with ThreadPoolExecutor() as pool:
        probing = pool.submit(probe, toml, "--wait", "60")
        wait_for(lambda: [gateway.publish(*each) for each in sent.items()] and probing.done())
    report = probing.result()
    assert "= time 2026-03-01T09:00:00Z, h2 1 ppm, co INVALID (3002): its sender reports error 3002" in report
    assert "= and 2 more" in report
    assert "= time none, oil_temp 55 °C\n  hint: It will be stamped on arrival. If 'end_time' is" in report
    assert "failed: the payload has several objects with gases (A, B); say which in `device`" in report
    assert "= time 2026-03-01T08:00:00Z, ch4 8 ppm" in report
    assert report.endswith("Failed: T1, T2.\n")


def test_only_the_named_transformers_topics_get_a_test_event(probe, broker):
    seen = broker.client("edgephm/+/+/event")
    probe(f"{broker.toml()}[transformers.T1]\n[transformers.T2]\n", "T2", expect=0)
    seen.wait_for("T2/event")
    assert not seen.records("T1/event")


def test_an_absent_broker_fails_and_an_unknown_name_is_refused(tmp_path, probe):
    report = probe(f'[mqtt]\nport = {free_port()}\n[transformers.T1.mqtt]\ntopic = "dga"\n')
    assert report.endswith("Failed: T1, the broker.\n")
    assert "did you mean T1" in edgephm("probe", "t1", "-c", tmp_path / "edgephm.toml", expect=2).stderr
