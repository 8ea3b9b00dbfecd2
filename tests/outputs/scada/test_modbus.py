import contextlib
import math
import socket
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.config.scada import ScadaSettings
from edgephm.errors import InputError
from edgephm.outputs.scada.modbus import ModbusServer, Registers
from tests.outputs.records import alarm, gateway, transformer
from tests.outputs.rtu import mbpoll, polled
from tests.support.ports import free_port

STATUS = gateway(transformer("T1", alarm(fault="D2")), transformer("T2"))
BLOCKS = {"T1": 1, "T2": 2}
HEARTBEAT_REQUEST = bytes.fromhex("0007 0000 0006 01 03 0000 0001")
HEARTBEAT_ANSWER = bytes.fromhex("0007 0000 0005 01 03 02 002a")


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:

        def start(**settings):
            port = free_port()
            server = ModbusServer(ScadaSettings(listen=f"127.0.0.1:{port}", blocks=BLOCKS, **settings), lambda: STATUS)
            server.start()
            stack.callback(server.stop)
            return port

        yield start


def connect(port, source="127.0.0.1"):
    return socket.create_connection(("127.0.0.1", port), 60, (source, 0))


def is_served(connection):
    with contextlib.suppress(ConnectionError):
        connection.sendall(HEARTBEAT_REQUEST)
        return connection.recv(99) == HEARTBEAT_ANSWER
    return False


@pytest.mark.parametrize("table", ["3", "4"])
def test_mbpoll_reads_input_and_holding_registers(serve, table):
    port = serve()
    assert polled(port, "-t", table, "-r", "101", "-c", "9") == [42, 1, 3, 3, 3, 0, 3, 3, 5]
    h2, ch4, c2h6, c2h4, c2h2 = polled(port, "-t", f"{table}:float", "-B", "-r", "121", "-c", "5")
    assert (h2, ch4, c2h6, c2h2) == (310.5, 95, 0, 180)
    assert math.isnan(c2h4)
    assert polled(port, "-t", f"{table}:float", "-B", "-r", "9") == [pytest.approx(1234.57, abs=0.01)]


def test_a_read_may_span_blocks_but_not_leave_them(serve):
    port = serve()
    assert polled(port, "-r", "200", "-c", "3") == [0xFFFF, 42, 1]
    assert "Illegal data address" in mbpoll(port, "-r", "300", "-c", "2").stderr


@pytest.mark.parametrize(("table", "values"), [("4", ["0"]), ("4", ["0", "0"]), ("0", ["1"]), ("0", ["1", "1"])])
def test_a_write_is_refused(serve, table, values):
    port = serve()
    refused = mbpoll(port, "-t", table, "-r", "103", write=values)
    assert refused.returncode != 0
    assert "Illegal function" in refused.stderr
    assert polled(port, "-r", "103") == [3]


def test_requests_may_come_in_pieces_or_together(serve):
    with connect(serve()) as rtu, rtu.makefile("rb") as answers:
        rtu.sendall(HEARTBEAT_REQUEST * 2 + HEARTBEAT_REQUEST[:9])
        assert answers.read(2 * len(HEARTBEAT_ANSWER)) == HEARTBEAT_ANSWER * 2
        rtu.sendall(HEARTBEAT_REQUEST[9:])
        assert answers.read(len(HEARTBEAT_ANSWER)) == HEARTBEAT_ANSWER


def test_idle_connections_neither_pile_up_nor_lock_the_rtu_out(serve):
    port = serve(max_clients=3)
    with connect(port) as rtu, contextlib.ExitStack() as stack:
        assert is_served(rtu)
        idle = [stack.enter_context(connect(port)) for _ in range(10)]
        with connect(port) as newcomer:
            assert is_served(newcomer)
            assert is_served(rtu)
            assert sum(map(is_served, idle)) == 1


def test_a_client_that_speaks_something_else_or_never_reads_is_dropped_alone(serve):
    port = serve()
    with connect(port) as browser, connect(port) as deaf, connect(port) as rtu:
        browser.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert browser.recv(99) == b""
        with contextlib.suppress(ConnectionError):
            while True:
                deaf.sendall(bytes.fromhex("0007 0000 0006 01 03 0000 007d") * 1000)
        assert is_served(rtu)


def test_only_allowed_clients_are_served(serve):
    port = serve(allow=["127.0.0.2"])
    with connect(port, "127.0.0.2") as rtu, connect(port, "127.0.0.3") as stranger:
        assert is_served(rtu)
        assert not is_served(stranger)


def test_a_port_in_use_is_named_and_a_stopped_server_frees_its_own():
    settings = ScadaSettings(listen=f"127.0.0.1:{(port := free_port())}")
    first, second = ModbusServer(settings, gateway), ModbusServer(settings, gateway)
    first.start()
    with pytest.raises(InputError, match=r"scada\.listen: .* in use"):
        second.start()
    with connect(port) as rtu:
        assert is_served(rtu)
        first.stop()
        assert not is_served(rtu)
    second.start()
    assert second.alive
    second.stop()


def test_fast_polling_costs_the_daemon_one_status_a_second_and_a_failure_is_no_old_answer():
    statuses = [gateway(heartbeat=2), gateway(heartbeat=1)]
    registers = Registers(ScadaSettings(), statuses.pop)
    answers = [registers.answer(HEARTBEAT_REQUEST[7:], now).hex() for now in (5, 5.9, 6, 7, 7.1)]
    assert answers == ["03020002", "03020002", "03020003", "8304", "8304"]


@given(
    st.binary(min_size=1, max_size=9) | st.builds(struct.Struct(">BHH").pack, st.just(3), *[st.integers(0, 310)] * 2)
)
def test_any_request_gets_exactly_what_it_asked_for_or_an_exception(request):
    answer = Registers(ScadaSettings(blocks=BLOCKS), lambda: STATUS).answer(request, 0)
    if answer[0] & 0x80:
        assert answer[1:] in (b"\1", b"\2", b"\3")
    else:
        assert len(answer) - 2 == answer[1] == 2 * int.from_bytes(request[3:])
