"""A server's side of the three framings. A message is a unit's address, a function and its data."""

import re
from collections.abc import Collection
from typing import NamedTuple

from edgephm.config.modbus import Framing, Quirk

_RTU_READ_BYTES = 8
_TCP_PREFIX_BYTES = 6  # transaction, protocol, length
_LONGEST_FRAME = 513
_CRC_POLYNOMIAL = 0xA001


class RawRequest(NamedTuple):
    frame: bytes
    message: bytes


def crc(message: bytes) -> bytes:
    remainder = 0xFFFF
    for byte in message:
        remainder ^= byte
        for _ in range(8):
            remainder = (remainder >> 1) ^ (_CRC_POLYNOMIAL if remainder & 1 else 0)
    return remainder.to_bytes(2, "little")


def take_request(framing: Framing, pending: bytearray) -> RawRequest | None:
    """Remove the first whole request from `pending`. Garbage is dropped without an answer, as a device would."""
    request = {"rtu": _take_rtu, "ascii": _take_ascii, "tcp": _take_tcp}[framing](pending)
    if not request and len(pending) > _LONGEST_FRAME:
        pending.clear()
    return request


def reply_frame(framing: Framing, request: RawRequest, message: bytes) -> bytes:
    if framing == "rtu":
        return message + crc(message)
    if framing == "ascii":
        return f":{message.hex()}{-sum(message) % 256:02x}\r\n".upper().encode()
    return request.frame[:4] + len(message).to_bytes(2) + message


def with_quirks(frame: bytes, quirks: Collection[Quirk]) -> bytes:
    transaction = frame[1::-1] if "swapped-transaction-id" in quirks else frame[:2]
    length = int.from_bytes(frame[4:6]) - ("wrong-length" in quirks)
    unit = b"\0" if "wrong-unit" in quirks else frame[6:7]
    return transaction + frame[2:4] + length.to_bytes(2) + unit + frame[7:]


def _take_rtu(pending: bytearray) -> RawRequest | None:
    if len(pending) < _RTU_READ_BYTES:
        return None
    for frame in (bytes(pending[:_RTU_READ_BYTES]), bytes(pending)):  # a read, or some longer request
        if crc(frame[:-2]) == frame[-2:]:
            del pending[: len(frame)]
            return RawRequest(frame, frame[:-2])
    pending.clear()
    return None


def _take_ascii(pending: bytearray) -> RawRequest | None:
    while found := re.search(rb":((?:[0-9A-Fa-f]{2}){3,})\r\n", bytes(pending)):
        del pending[: found.end()]
        content = bytes.fromhex(found[1].decode())
        if sum(content) % 256 == 0:
            return RawRequest(found[0], content[:-1])
    return None


def _take_tcp(pending: bytearray) -> RawRequest | None:
    end = _TCP_PREFIX_BYTES + int.from_bytes(pending[4:6])
    if any(pending[2:4]):  # not the Modbus protocol
        pending.clear()
    if len(pending) < max(end, _TCP_PREFIX_BYTES + 2):
        return None
    frame = bytes(pending[:end])
    del pending[:end]
    return RawRequest(frame, frame[_TCP_PREFIX_BYTES:])
