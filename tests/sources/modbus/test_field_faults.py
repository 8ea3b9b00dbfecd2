"""The ways in which pollers have failed in the field, on real pseudo-terminals and sockets."""

import socket
import threading
import time
from itertools import pairwise

import pytest
from edgephm_sim.modbus import LineFaults

from edgephm.config.inputs import ModbusSettings
from edgephm.config.modbus import parse_url
from edgephm.sources.contract import Measured
from edgephm.sources.modbus.monitor import resolve
from edgephm.sources.modbus.poller import MonitorPoller
from edgephm.sources.modbus.port import Port
from edgephm.sources.modbus.profile import BUILT_IN
from edgephm.times import HOUR
from tests.support.modbus import MHT410, OIL, SCHEMES, simulated
from tests.support.waiting import wait_for

TIMEOUT = 0.04


@pytest.mark.parametrize(("scheme", "lateness"), [("rtu", 1.5), ("rtu+tcp", 1.5), ("tcp", 1.5), ("rtu", 2.5)])
@pytest.mark.field_fault
def test_a_late_reply_is_never_taken_for_the_next_block(serve, poll, scheme, lateness):
    """Hydrogen, water and temperature are three equally long blocks. At 2.5 the reply outlasts the quiet period."""
    line = serve(scheme, simulated("vaisala-mht410", MHT410), delay=0.1, delay_by=lateness * TIMEOUT)
    polls = poll(line.url, profile="vaisala-mht410", timeout=TIMEOUT, cycle=0.001)
    wait_for(lambda: polls.count("timeouts") >= 4)
    line.set_faults(LineFaults())
    so_far = len(polls.readings())
    wait_for(lambda: polls.readings()[so_far:][-1:] == [MHT410], "a right poll after the late ones")
    assert all(reading.items() <= MHT410.items() for reading in polls.readings())


@pytest.mark.parametrize("scheme", ["rtu", "ascii", "rtu+tcp"])
@pytest.mark.field_fault
def test_an_echo_whole_in_pieces_or_joined_to_the_reply_needs_no_setting(serve, poll, scheme):
    polls = poll(serve(scheme, simulated("vaisala-mht410", MHT410), echo=1).url, profile="vaisala-mht410")
    polls.wait_for_polls(5)
    assert (polls.readings(), polls.count("failed_polls"), polls.count("noise_bytes")) == ([MHT410], 0, 0)


@pytest.mark.field_fault
def test_an_echo_and_nothing_else_is_named(serve, poll, caplog):
    polls = poll(serve("rtu", simulated(), echo=1, silence=1).url, timeout=TIMEOUT)
    wait_for(lambda: "only the adapter's echo" in caplog.text)
    assert polls.readings() == []


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.field_fault
def test_stray_zeros_are_skipped_and_counted(serve, poll, scheme):
    polls = poll(serve(scheme, simulated(unit=3), noise=1).url, unit=3)
    polls.wait_for_polls(4)
    assert (polls.readings(), polls.count("failed_polls")) == ([OIL], 0)
    assert polls.count("noise_bytes") >= 20


@pytest.mark.field_fault
def test_a_dead_unit_costs_the_others_one_request_at_a_time(serve, poll):
    monitors = [simulated(unit=number) for number in (1, 2, 3)]
    monitors[1].silent = True
    line = serve("rtu", *monitors)
    polls = poll(line.url, units={1: {}, 2: {"timeout": TIMEOUT}, 3: {}})
    wait_for(lambda: polls.count("polls", "T2") >= 4)
    asked = [request[0] for request in line.requests.copy()]
    assert (2, 2) not in pairwise(asked)
    monitors[1].silent = False
    for name in ("T1", "T2", "T3"):
        polls.wait_for_reading(OIL, name)


@pytest.mark.field_fault
def test_a_dead_unit_is_retried_less_often_if_it_has_neighbours(tmp_path):
    (monitor,) = resolve({"T1": ModbusSettings(url=f"rtu://{tmp_path}/absent", profile="vaisala-opt100")})
    dead = MonitorPoller(monitor, Port(), None, lambda _: None)
    waits = []
    for _ in range(6):
        dead.poll()
        waits.append(dead.next_poll(0, 0, shares_bus=True))
    assert waits == [60, 60, 120, 240, 300, 300]
    assert dead.next_poll(0, 0, shares_bus=False) == 60


@pytest.mark.field_fault
def test_a_wrong_address_is_named_and_the_other_blocks_arrive(serve, poll, tmp_path, caplog):
    mistaken = (BUILT_IN / "vaisala-mht410.toml").read_text().replace("address = 16", "address = 19")
    (tmp_path / "mine.toml").write_text(mistaken)
    polls = poll(serve("rtu", simulated("vaisala-mht410", MHT410)).url, profile=str(tmp_path / "mine.toml"))
    polls.wait_for_polls(3)
    reason = "unit 240 refused function 03, addresses 19-20: exception 02 (illegal address)"
    assert (polls.readings(), polls.links()) == ([{"h2": 12.3, "oil_temp": 55.5}], [True])
    assert polls.of(Measured)[0].found["water"].reason == reason
    assert caplog.text.count(reason) == 1


@pytest.mark.field_fault
def test_no_request_exceeds_the_limit_or_splits_a_value(serve, poll):
    line = serve("tcp", simulated(), max_registers=15)
    poll(line.url, max_registers=15).wait_for_reading(OIL)
    asked = {(int.from_bytes(request[2:4]), int.from_bytes(request[4:])) for request in line.requests.copy()}
    assert asked == {(0, 1), (2, 1), (20, 12), (34, 4), (201, 2)}


@pytest.mark.parametrize(
    ("right", "wrong"), [('"low-first"', '"high-first"'), ("address_base = 0", "address_base = -1")]
)
@pytest.mark.field_fault
def test_a_shifted_or_swapped_profile_is_refused_by_its_constant(serve, poll, tmp_path, right, wrong):
    (tmp_path / "mine.toml").write_text((BUILT_IN / "vaisala-opt100.toml").read_text().replace(right, wrong))
    monitor = simulated()
    monitor.cells = {(3, address): 0x4141 for address in range(300)} | monitor.cells  # no gap gives the shift away
    polls = poll(serve("tcp", monitor).url, profile=str(tmp_path / "mine.toml"))
    polls.wait_for_polls(2)
    assert (polls.readings(), polls.signs_of_life()) == ([{}], 0)
    assert "the constant at 201 is not 1234567890" in polls.of(Measured)[0].found["h2"].reason


@pytest.mark.parametrize("scheme", ["rtu", "tcp"])
@pytest.mark.field_fault
def test_a_device_that_needs_pauses_gets_them(serve, poll, tmp_path, scheme):
    (path := tmp_path / "two.toml").write_text(
        'address_base = 0\ncycle = "1h"\nunit = 1\nvalues.h2 = { address = 0, type = "int16" }'
    )
    line = serve(scheme, simulated(path), needs_pause=0.2)
    hasty = poll(line.url, profile=str(path), timeout=TIMEOUT)
    wait_for(lambda: hasty.count("timeouts"))
    hasty.poller.stop()
    polls = poll(line.url, profile=str(path), request_pause=0.2, connect_pause=1 if scheme == "tcp" else 0.2)
    polls.wait_for_reading({"h2": 12})
    assert polls.count("timeouts") == 0


@pytest.mark.field_fault
def test_five_units_share_one_connection(serve, poll):
    units = range(1, 6)
    line = serve("tcp", *(simulated(values=OIL | {"h2": number}, unit=number) for number in units), max_connections=1)
    polls = poll(line.url, units={number: {} for number in units})
    for number in units:
        polls.wait_for_reading(OIL | {"h2": number}, f"T{number}")
    assert line.connections == 1


@pytest.mark.field_fault
def test_close_after_poll_lets_a_second_master_in(serve, poll):
    line = serve("tcp", simulated(), max_connections=1)
    poll(line.url, poll=HOUR, close_after_poll=True).wait_for_link(True)

    def second_master_is_served():
        with socket.create_connection(parse_url(line.url)[1:]) as master:
            master.sendall(bytes.fromhex("0001 0000 0006 F0 03 0002 0001"))
            try:
                return master.recv(99)
            except ConnectionError:
                return None

    assert wait_for(second_master_is_served) == bytes.fromhex("0001 0000 0005 F0 03 02 0001")


@pytest.mark.field_fault
def test_polling_outlives_an_unexpected_error_and_does_not_hide_it(serve, poll, monkeypatch, caplog):
    monkeypatch.setattr("edgephm.sources.modbus.poller.decode", lambda *_: 1 / 0)
    polls = poll(serve("tcp", simulated()).url)
    assert "internal error: ZeroDivisionError" in polls.wait_for_link(False).cause
    monkeypatch.undo()
    polls.wait_for_link(True)
    assert (polls.readings(), polls.poller.stalled()) == ([OIL], [])
    assert caplog.text.count("Traceback") == 1


@pytest.mark.field_fault
def test_a_hung_bus_is_stalled_and_an_idle_one_is_not(serve, poll):
    line = serve("tcp", simulated())
    entered, released = threading.Event(), threading.Event()
    hung = poll(line.url, poll=2 * HOUR, emit=lambda *_: (entered.set(), released.wait()))
    idle = poll(line.url, poll=2 * HOUR)
    assert entered.wait(60)
    wait_for(lambda: idle.poller.stalled(time.monotonic() + HOUR) == [])
    assert (hung.poller.stalled(), hung.poller.stalled(time.monotonic() + HOUR)) == ([], [line.url])
    hung.poller.stop()
    released.set()
