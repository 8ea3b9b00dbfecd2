from edgephm_sim.modbus.frames import crc
from hypothesis import given
from hypothesis import strategies as st

from edgephm.sources.modbus.framing import find_reply, reply_shapes
from edgephm.sources.modbus.profile import RegisterSpan


def rtu(*message):
    return bytes(message) + crc(bytes(message))


def found_as_it_trickles(received, request, unit, span):
    shapes = reply_shapes("rtu", request, unit, span)
    replies = (find_reply(received[:size], request, shapes) for size in range(len(received) + 1))
    return next(filter(None, replies), None) or find_reply(received, request, shapes, final=True)


@given(st.integers(1, 247), st.sampled_from([0, 20, 512, 513]), st.binary(min_size=2, max_size=2), st.data())
def test_the_reply_is_found_byte_by_byte_behind_echo_and_noise(unit, address, content, data):
    """At 512, a request for one register begins exactly as its reply does."""
    request, reply = rtu(unit, 3, *address.to_bytes(2), 0, 1), rtu(unit, 3, 2, *content)
    zeros = st.integers(0, 3).map(bytes)
    before = data.draw(zeros) + data.draw(st.sampled_from([b"", request])) + data.draw(zeros)
    assert found_as_it_trickles(before + reply, request, unit, RegisterSpan(3, address, 1)) == reply


def test_a_reply_of_another_length_unit_or_function_is_not_taken():
    request, span = rtu(1, 3, 0, 20, 0, 2), RegisterSpan(3, 20, 2)
    for other in (rtu(1, 3, 8, *bytes(8)), rtu(2, 3, 4, *bytes(4)), rtu(1, 4, 4, *bytes(4)), request):
        assert found_as_it_trickles(other, request, 1, span) is None


def test_the_checksum_agrees_with_a_frame_in_vaisalas_guide():
    assert crc(bytes.fromhex("F0 03 04 40 40 00 00")) == bytes.fromhex("0E E8")
