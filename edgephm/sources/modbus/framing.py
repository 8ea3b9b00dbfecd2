"""Finds the reply to one read among what a line delivered: echo, noise, and replies that were meant for other reads.

A read's reply has a known beginning and a known length. pymodbus, left to search, takes a reply of any length for the
answer, and can wait for ever for the rest of a frame that only noise announced.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from edgephm.config.modbus import Framing, Quirk
from edgephm.sources.modbus.profile import DISCRETE_INPUTS, RegisterSpan

_EXCEPTION_BIT = 0x80
_CRC_BYTES = 2
_ASCII_TRAILER = len(b"00\r\n")  # the checksum and the end of the line
_TRANSACTION_AND_PROTOCOL = slice(0, 4)
_TCP_HEADER_BYTES = 7  # those, the length and the unit


class Shape(NamedTuple):
    beginning: bytes
    length: int


def reply_shapes(framing: Framing, request: bytes, unit: int, span: RegisterSpan) -> list[Shape]:
    """Return the two things that may answer `request`: the data, or an exception."""
    data_bytes = (span.size + 7) // 8 if span.function == DISCRETE_INPUTS else 2 * span.size
    data = _framed(framing, request, bytes([unit, span.function, data_bytes]), data_bytes)
    exception = _framed(framing, request, bytes([unit, span.function | _EXCEPTION_BIT]), 1)
    return [data, exception]


def _framed(framing: Framing, request: bytes, header: bytes, more: int) -> Shape:
    length = len(header) + more
    if framing == "rtu":
        return Shape(header, length + _CRC_BYTES)
    if framing == "ascii":
        return Shape(b":" + header.hex().upper().encode(), 1 + 2 * length + _ASCII_TRAILER)
    prefix = request[_TRANSACTION_AND_PROTOCOL] + length.to_bytes(2)
    return Shape(prefix + header, len(prefix) + length)


def mended(received: bytes, shapes: list[Shape], quirks: Collection[Quirk]) -> bytes:
    """Put right the header of a Modbus TCP reply that is wrong only in these ways."""
    for beginning, _ in shapes:
        pattern = (
            re.escape(beginning[1::-1] if "swapped-transaction-id" in quirks else beginning[:2]),
            re.escape(beginning[2:4]),
            b".." if "wrong-length" in quirks else re.escape(beginning[4:6]),
            b"." if "wrong-unit" in quirks else re.escape(beginning[6:7]),
            re.escape(beginning[_TCP_HEADER_BYTES:]),
        )
        if found := re.search(b"".join(pattern), received, re.DOTALL):
            return received[: found.start()] + beginning + received[found.end() :]
    return received


def header_faults(received: bytes, shapes: list[Shape], allowed: Collection[Quirk]) -> dict[str, Quirk | None]:
    """Say what is wrong with the header of what would else be the Modbus TCP reply, and which quirk allows that."""
    faults: dict[str, Quirk | None] = {}
    for right, _ in shapes:
        if received[_TCP_HEADER_BYTES : len(right)] != right[_TCP_HEADER_BYTES:]:
            continue
        if "swapped-transaction-id" in allowed and received[:2] != right[1::-1]:
            faults["a transaction id whose bytes are not swapped, though quirks says so"] = None
        elif received[:2] == right[1::-1] != right[:2]:
            faults["a transaction id with its bytes swapped"] = "swapped-transaction-id"
        elif received[:2] != right[:2]:
            faults["another request's transaction id, so it cannot be told from a late one"] = None
        if received[2:4] != right[2:4]:
            faults[f"protocol id {int.from_bytes(received[2:4])} instead of 0"] = None
        if received[4:6] != right[4:6]:
            faults[f"length {int.from_bytes(received[4:6])} instead of {int.from_bytes(right[4:6])}"] = "wrong-length"
        if received[6] != right[6]:
            faults[f"unit id {received[6]} instead of {right[6]}"] = "wrong-unit"
    return {fault: quirk for fault, quirk in faults.items() if quirk not in allowed}


def without_echo(received: bytes, request: bytes) -> bytes:
    """Many RS-485 adapters hear what they send."""
    _, echo, rest = received.partition(request)
    return rest if echo else received


def find_reply(received: bytes, request: bytes, shapes: list[Shape], *, final: bool = False) -> bytes | None:
    """Return the first whole frame of one of these shapes, unchecked. With `final`, no more bytes will come."""
    rest = without_echo(received, request)
    starts = [(start, shape.length) for shape in shapes if (start := rest.find(shape.beginning)) >= 0]
    if not starts:
        return None
    start, length = min(starts)
    # At some addresses a request begins just as its reply does, so this may yet turn out to be the echo.
    may_be_echo = not final and request not in received and request.startswith(rest[start:])
    return None if may_be_echo or len(rest) < start + length else rest[start : start + length]
