import re
import socket
import subprocess

import pytest
from edgephm_sim.modbus import LineFaults, SimulatedLine
from edgephm_sim.modbus.frames import crc, take_request
from edgephm_sim.modbus.responder import Responder
from hypothesis import given
from hypothesis import strategies as st

from edgephm.config.modbus import parse_url
from edgephm.errors import InputError
from edgephm.sources.modbus.profile import TEMPLATE, RegisterSpan
from tests.support.modbus import OIL, simulated, url_for

READ_CH4 = (message := bytes.fromhex("F0 03 0014 0002")) + crc(message)


def mbpoll(line, options, *written):
    """Read once with libmodbus, which shares no code with either of our ends. Its 32-bit values are low word first."""
    _, place, port = parse_url(line.url)
    transport = ["-m", "tcp", "-p", str(port)] if port else ["-m", "rtu", "-P", "none"]
    command = ["mbpoll", *transport, "-0", "-1", "-o", "10", *options.split(), place, *written]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    found = re.findall(r"(?m)^\[(\d+)\]:\s+(\S+)", done.stdout)
    return {int(address): float(value) for address, value in found} or done.stderr


@pytest.mark.parametrize("scheme", ["rtu", "tcp"])
def test_mbpoll_reads_the_values_where_the_makers_put_them(tmp_path, scheme):
    gridscan = simulated("h2scan-gridscan-5000", {"h2": 70_001, "oil_temp": 55.5})
    with SimulatedLine(url_for(scheme, tmp_path), [simulated(), gridscan, simulated(TEMPLATE, unit=7)]) as line:
        floats = {20: 4.1, 22: 0.6, 24: 2.9, 26: 3.7, 28: 301.5, 30: 2040.2, 32: 0, 34: 12.3, 36: 7.7}
        assert mbpoll(line, "-a 240 -t 4:float -r 20 -c 9") == floats
        assert mbpoll(line, "-a 240 -t 4:int -r 201") == {201: 1234567890}
        assert mbpoll(line, "-a 1 -t 4:int -B -r 0") == {0: 70_001}
        assert mbpoll(line, "-a 1 -t 4 -r 8") == {8: 15550}
        assert mbpoll(line, "-a 7 -t 1 -r 14") == {14: 1}
        assert "Illegal data address" in mbpoll(line, "-a 240 -t 4 -r 0 -c 3")
        assert "Illegal function" in mbpoll(line, "-a 240 -t 4 -r 20", "1", "2")


def sent_back(faults, seed=0, requests=40):
    responder = Responder("rtu", [simulated()], faults, seed)
    return [responder.respond(take_request("rtu", bytearray(READ_CH4)), 100.0 * turn) for turn in range(requests)]


def test_faults_are_seeded():
    faults = LineFaults(delay=0.3, echo=0.3, noise=0.3, bad_crc=0.3, silence=0.1, exceptions=0.1, sentinels=0.3)
    assert sent_back(faults) == sent_back(faults) != sent_back(faults, seed=1)


def test_an_echo_comes_whole_in_pieces_and_joined_to_the_reply():
    (clean,) = sent_back(LineFaults())[0]
    turns = sent_back(LineFaults(echo=1))
    assert {len(outputs) for outputs in turns} == {1, 2, 3}
    assert {b"".join(output.content for output in outputs) for outputs in turns} == {READ_CH4 + clean.content}


def test_a_value_beyond_the_range_is_clipped():
    assert simulated(TEMPLATE, OIL | {"water": 150}).read(RegisterSpan(3, 12, 1)) == [0x7FFF]
    assert simulated(values=OIL | {"h2": 9000}).read(RegisterSpan(3, 34, 2)) == [0x4000, 0x459C]  # 5000


@given(st.sampled_from(["rtu", "ascii", "tcp"]), st.binary(max_size=40), st.booleans())
def test_any_bytes_are_answered_or_dropped(framing, junk, well_framed):
    framed = {
        "rtu": (message := b"\xf0" + junk) + crc(message),
        "ascii": f":{message.hex()}{-sum(message) % 256:02x}\r\n".encode(),
        "tcp": bytes(4) + len(message).to_bytes(2) + message,
    }
    pending, responder = (
        bytearray(framed[framing] if well_framed else junk),
        Responder(framing, [simulated()], LineFaults(), 0),
    )
    while request := take_request(framing, pending):
        assert len(responder.respond(request, 0)) == 1


def test_it_takes_no_path_or_port_that_is_in_use(tmp_path):
    (tmp_path / "port").symlink_to("/dev/ttyUSB0")
    with pytest.raises(InputError, match="exists"), SimulatedLine(url_for("rtu", tmp_path), []):
        pass
    assert str((tmp_path / "port").readlink()) == "/dev/ttyUSB0"
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(InputError, match="already in use"), SimulatedLine(url, []):
            pass
