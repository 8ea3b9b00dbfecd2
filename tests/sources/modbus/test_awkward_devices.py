"""Devices that bend the protocol or are busy, and ports that are not the daemon's alone."""

import array
import fcntl
import json
import os
import select
import subprocess
import sys
import termios
import time
from typing import get_args

import pytest
from edgephm_sim.modbus.frames import crc
from hypothesis import given
from hypothesis import strategies as st
from serial import serialposix

from edgephm.config.inputs import ModbusSettings
from edgephm.config.modbus import Quirk
from edgephm.sources.modbus.failures import BadHeaderError, SharedPortError
from edgephm.sources.modbus.framing import find_reply, header_faults, mended, reply_shapes
from edgephm.sources.modbus.monitor import resolve
from edgephm.sources.modbus.port import Port
from edgephm.sources.modbus.probe.line import explain
from edgephm.sources.modbus.probe.trial import try_reading
from edgephm.sources.modbus.profile import RegisterSpan
from tests.support.modbus import OIL, monitor_keys, simulated
from tests.support.waiting import wait_for

QUIRKS = list(get_args(Quirk))
REQUEST = bytes.fromhex("F0 03 0000 0002")
TIOCGEXCL = 0x80045440


def monitor_at(url, **keys):
    return resolve({"T1": ModbusSettings(**monitor_keys(url, **keys))})[0]


@pytest.mark.parametrize(
    ("quirks", "field"),
    [
        (["swapped-transaction-id"], "a transaction id with its bytes swapped"),
        (["wrong-unit"], "unit id 0 instead of 240"),
        (["wrong-length"], "length "),
        (["swapped-transaction-id", "wrong-length", "wrong-unit"], " and unit id 0"),
    ],
)
def test_a_faulty_header_is_named_with_the_setting_that_reads_it(serve, poll, quirks, field):
    line = serve("tcp", simulated(), quirks=quirks)
    with Port() as port:
        trials = (try_reading(port, monitor_at(line.url, timeout=0.3)) for _ in range(20))  # a loaded machine is late
        trial = next(trial for trial in trials if isinstance(trial.failure, BadHeaderError))
        assert field in str(trial.failure)
        assert f"quirks = {json.dumps(quirks)}" in str(trial.failure)
        trial.monitor = trial.monitor.varied(timeout=30)
        assert f"Set quirks = {json.dumps(quirks)}." in " ".join(explain(port, trial, []))
    polls = poll(line.url, quirks=quirks)
    polls.wait_for_reading(OIL)
    assert polls.count("failed_polls") == 0


@given(st.binary(min_size=2, max_size=2), st.binary(min_size=2, max_size=2), st.sets(st.sampled_from(QUIRKS)))
def test_no_quirk_lets_in_the_reply_to_another_request(asked, answered, quirks):
    request = asked + bytes.fromhex("0000 0006 01 03 0000 0001")
    shapes = reply_shapes("tcp", request, 1, RegisterSpan(3, 0, 1))
    reply = (answered[::-1] if "swapped-transaction-id" in quirks else answered) + bytes.fromhex(
        "0000 0005 01 03 02 0007"
    )
    is_taken = find_reply(mended(reply, shapes, quirks), request, shapes, final=True) is not None
    assert is_taken == (asked == answered)


def test_a_constant_transaction_id_has_no_setting():
    shapes = reply_shapes("tcp", bytes.fromhex("0007 0000 0006 01 03 0000 0001"), 1, RegisterSpan(3, 0, 1))
    error = BadHeaderError(header_faults(bytes.fromhex("0000 0000 0005 00 03 02 0007"), shapes, []), [])
    assert ("transaction id" in str(error), "quirks" in str(error)) == (True, False)


@pytest.mark.parametrize("scheme", ["rtu", "tcp"])
def test_a_busy_monitor_is_asked_again_within_the_poll(serve, poll, scheme):
    polls = poll(serve(scheme, simulated(), busy=0.15).url)
    wait_for(lambda: polls.count("exceptions") >= 10)
    assert (polls.readings(), polls.links(), polls.count("failed_polls")) == ([OIL], [True], 0)


def test_a_monitor_that_is_always_busy_loses_its_link(serve, poll):
    assert "exception 06 (busy)" in poll(serve("tcp", simulated(), busy=1).url).wait_for_link(False).cause


@pytest.fixture
def shared(serve, tmp_path):
    """A monitor, its port, and that port as another program has it open."""
    monitor = monitor_at(serve("rtu", simulated()).url)
    other = os.open(tmp_path / "port", os.O_RDWR | os.O_NOCTTY)
    with Port() as port:
        yield monitor, port, other
    os.close(other)


def test_other_programs_are_shut_out_while_the_port_is_open(shared, monkeypatch):
    monitor, port, other = shared
    monkeypatch.setattr(os, "geteuid", lambda: 0)

    def is_exclusive():
        return any(fcntl.ioctl(other, TIOCGEXCL, bytes(4)))

    port.open_for(monitor)
    assert is_exclusive()
    port.close()
    assert not is_exclusive()


def test_a_program_that_changes_the_speed_is_noticed_and_undone(shared):
    monitor, port, other = shared
    assert try_reading(port, monitor).passed
    settings = termios.tcgetattr(other)
    termios.tcsetattr(other, termios.TCSANOW, [*settings[:4], termios.B1200, termios.B1200, settings[6]])
    assert "another program has changed" in str(try_reading(port, monitor).failure)
    assert (try_reading(port, monitor).passed, termios.tcgetattr(other)) == (True, settings)


def test_a_program_that_takes_the_replies_is_noticed(shared, monkeypatch):
    monitor, port, other = shared
    read = os.read

    def beaten_to_it(descriptor, size):
        if descriptor == port._stream.fileno() and select.select([other], [], [], 0)[0]:
            read(other, size)
        return read(descriptor, size)

    port.open_for(monitor)
    with monkeypatch.context() as patch:
        patch.setattr(os, "read", beaten_to_it)
        port.send(REQUEST + crc(REQUEST))
        with pytest.raises(SharedPortError, match="another program is taking"):
            port.receive(time.monotonic() + 30)


def test_the_program_that_shares_a_dead_line_is_named(serve, poll, tmp_path):
    line = serve("rtu", simulated(), silence=1)
    other = os.open(tmp_path / "port", os.O_RDWR | os.O_NOCTTY)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE, pass_fds=[other]) as program:
        os.close(other)
        assert f"(process {program.pid})" in poll(line.url, timeout=0.05).wait_for_link(False).cause
        program.communicate(b"\n")


@pytest.mark.parametrize(("level", "flags"), [("rts-high", 0b011), ("rts-low", 0b101)])
def test_the_driver_is_told_to_switch_direction(serve, monkeypatch, level, flags):
    monitor, ioctl, told = monitor_at(serve("rtu", simulated()).url, rs485=level), fcntl.ioctl, []

    def with_rs485(descriptor, request, *arguments):
        if request == serialposix.TIOCSRS485:
            told.append(array.array("i", arguments[0])[0])
        elif request != serialposix.TIOCGRS485:
            ioctl(descriptor, request, *arguments)

    with Port() as port:
        assert "no RS-485 mode" in str(try_reading(port, monitor).failure)
        monkeypatch.setattr(fcntl, "ioctl", with_rs485)
        assert (try_reading(port, monitor).passed, told) == (True, [flags])
