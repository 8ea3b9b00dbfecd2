"""Servers that misbehave in ways that the simulator does not offer."""

import contextlib
import socketserver
import threading
from itertools import count, product
from types import SimpleNamespace

import pytest
from edgephm_sim.modbus import LineFaults
from edgephm_sim.modbus.frames import RawRequest, reply_frame, take_request
from edgephm_sim.modbus.responder import Responder
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgephm.config.inputs import ModbusSettings
from edgephm.sources.modbus.client import ModbusClient
from edgephm.sources.modbus.failures import RequestError
from edgephm.sources.modbus.monitor import resolve
from edgephm.sources.modbus.poller import MonitorPoller
from edgephm.sources.modbus.profile import RegisterSpan
from tests.support.modbus import MHT410, OIL, SCHEMES, Polls, monitor_keys, simulated


@pytest.fixture
def rtu_server():
    """Runs the given function for each connection, and returns the URL."""
    with contextlib.ExitStack() as stack:

        def start(handle):
            server = socketserver.TCPServer(("127.0.0.1", 0), lambda connection, *_: handle(connection))
            threading.Thread(target=stack.enter_context(server).serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return f"rtu+tcp://127.0.0.1:{server.server_address[1]}"

        yield start


@pytest.fixture
def path(tmp_path):
    """A profile of two equally long blocks, with no flag or constant to give a mix-up away."""
    (tmp_path / "two.toml").write_text(
        'address_base = 0\ncycle = "1h"\nunit = 1\n[values]\nh2 = { address = 0, type = "int16" }\n'
        'c2h2 = { address = 9, type = "int16" }'
    )
    return tmp_path / "two.toml"


def replies(connection, monitor):
    responder = Responder("rtu", [monitor], LineFaults(), seed=0)
    with contextlib.suppress(OSError):
        while received := connection.recv(8):
            yield responder.respond(take_request("rtu", bytearray(received)), 0)[-1].content


def test_a_device_that_hangs_up_after_each_reply_is_read(rtu_server, poll):
    monitor = simulated()
    polls = poll(rtu_server(lambda connection: connection.sendall(next(replies(connection, monitor), b""))))
    polls.wait_for_polls(3)
    assert (polls.readings(), polls.count("failed_polls")) == ([OIL], 0)


@pytest.mark.field_fault
def test_replies_that_always_run_one_request_behind_give_no_reading(rtu_server, poll, path):
    def lag(connection):
        held = None
        for reply in replies(connection, simulated(path, {"h2": 300, "c2h2": 1})):
            connection.sendall(held or reply)
            held = reply

    polls = poll(rtu_server(lag), profile=str(path))
    polls.wait_for_polls(10)
    assert polls.readings() == []
    assert polls.count("unconfirmed") >= 10


def test_a_port_that_streams_something_else_is_a_failed_link(rtu_server, poll):
    def stream(connection):
        with contextlib.suppress(OSError):
            while True:
                connection.sendall(b"$GPGGA,123519\r\n" * 100)

    polls = poll(rtu_server(stream), timeout=0.02)
    polls.wait_for_link(False)
    assert polls.readings() == []


def test_a_thermometer_that_moves_with_every_read_does_not_hold_back_the_gas(rtu_server, poll):
    def warm(connection):
        monitor = simulated("vaisala-mht410", MHT410)
        for number, reply in enumerate(replies(connection, monitor)):
            monitor.set(MHT410 | {"oil_temp": 55 + number / 100})
            connection.sendall(reply)

    polls = poll(rtu_server(warm), profile="vaisala-mht410")
    polls.wait_for_polls(2)
    assert polls.readings() == [MHT410 | {"oil_temp": 55.04}]


class CannedPort:
    """Answers a request with a frame that has been tampered with."""

    is_open = False
    last_activity = 0

    def __init__(self, framing, tamper):
        self.framing, self.tamper, self.pending = framing, tamper, b""

    def send(self, frame):
        self.pending = self.tamper(reply_frame(self.framing, RawRequest(frame, b""), bytes([240, 3, 4, 1, 2, 3, 4])))

    def receive(self, deadline):
        received, self.pending = self.pending, b""
        return received

    wait_until = receive

    def open_for(self, monitor):
        return False

    def close(self):
        pass


class BackloggedPort(CannedPort):
    """A device that works through old requests, each reply taking longer than the pause between two requests."""

    def __init__(self, monitor, backlog):
        self.responder = Responder("rtu", [monitor], LineFaults(), seed=0)
        self.queue = []
        for address in backlog:
            self.send(reply_frame("rtu", None, bytes([1, 3, 0, address, 0, 1])))

    def send(self, frame):
        self.queue.append(self.responder.respond(take_request("rtu", bytearray(frame)), 0)[-1].content)

    def receive(self, deadline):
        return self.queue.pop(0)

    def wait_until(self, deadline):
        arrived, self.queue = (self.queue, []) if deadline > self.last_activity else ([], self.queue)
        return b"".join(arrived)


@pytest.mark.parametrize("backlog", [each for size in range(1, 5) for each in product((0, 9), repeat=size)], ids=str)
@pytest.mark.field_fault
def test_no_backlog_of_replies_gives_a_wrong_reading(path, backlog):
    values, polls = {"h2": 300, "c2h2": 1}, Polls()
    (monitor,) = resolve({"T1": ModbusSettings(**monitor_keys("rtu+tcp://monitor", profile=str(path)))})
    unit = MonitorPoller(monitor, BackloggedPort(simulated(path, values), backlog), None, polls.emit)
    unit.poll()
    assert polls.readings() == []
    unit.poll()
    assert polls.readings() == [values]


@pytest.mark.parametrize("cycle", [2, 3, 4, 5])
def test_every_reading_is_read_twice_whenever_the_cycle_ends(path, monkeypatch, cycle):
    monkeypatch.setattr("edgephm.sources.modbus.poller.time", SimpleNamespace(monotonic=count().__next__, time=float))
    keys, polls, sent = monitor_keys("rtu+tcp://monitor", profile=str(path), cycle=cycle), Polls(), []
    port = BackloggedPort(simulated(path), ())
    monkeypatch.setattr(port, "send", lambda frame, send=port.send: (sent.append(frame), send(frame)))
    unit = MonitorPoller(*resolve({"T1": ModbusSettings(**keys)}), port, None, polls.emit)
    for _ in range(12):
        unit.poll()
    assert len(polls.readings()) >= 3
    assert len(sent) == 2 * (12 + len(polls.readings()))


MONITORS = {
    scheme: resolve({"T1": ModbusSettings(**monitor_keys(f"{scheme}://{'monitor' if 'tcp' in scheme else '/port'}"))})[
        0
    ]
    for scheme in SCHEMES
}


def read_through(scheme, tamper):
    monitor, span = MONITORS[scheme], RegisterSpan(3, 20, 2)
    try:
        return ModbusClient(CannedPort(monitor.endpoint.framing, tamper), monitor).read_all([span])[span]
    except RequestError as error:
        return str(error)


@pytest.mark.parametrize("scheme", ["rtu", "ascii"])
@pytest.mark.field_fault
def test_no_flipped_bit_gives_a_value(scheme):
    right = [0x0102, 0x0304]
    assert read_through(scheme, bytes) == right
    for bit in range(8 * 19):
        outcome = read_through(scheme, lambda frame, bit=bit: flipped(frame, bit % (8 * len(frame))))
        assert isinstance(outcome, str) or (scheme == "ascii" and bit % 8 == 5 and outcome == right)  # a letter's case


def flipped(frame, bit):
    return (int.from_bytes(frame) ^ 1 << bit).to_bytes(len(frame))


@settings(max_examples=200, suppress_health_check=[HealthCheck.too_slow])
@given(st.sampled_from(SCHEMES), st.integers(0, 20), st.integers(0, 20), st.binary(max_size=30))
def test_fuzzed_frames_give_the_registers_or_a_named_error(scheme, start, end, junk):
    outcome = read_through(scheme, lambda frame: frame[:start] + junk + frame[end:])
    if isinstance(outcome, list):
        assert outcome == [0x0102, 0x0304] or (scheme == "tcp" and len(outcome) == 2)  # TCP leaves checking to its own
    else:
        assert outcome
