"""A reading's values as the bytes that are stored."""

import struct

from edgephm.reading import ABSENT, MONITORED, QUANTITIES

_PACKING = struct.Struct(f"<{len(QUANTITIES)}d")
_ALL_ABSENT = _PACKING.pack(*[ABSENT] * len(QUANTITIES))
_ONE_ABSENT = struct.pack("<d", ABSENT)
_LEAST = len(_ONE_ABSENT) * len(MONITORED)
_NOTHING_FURTHER = _ALL_ABSENT[_LEAST:]


def pack_values(values: tuple[float, ...]) -> bytes:
    """Equal values give equal bytes, as they are part of a reading's identity: one NaN, and no negative zero.

    What is absent at the end is left off, so a new quantity changes neither the size nor the identity of a reading.
    """
    packed = _PACKING.pack(*[value + 0.0 if value == value else ABSENT for value in values])
    if packed.endswith(_NOTHING_FURTHER):
        return packed[:_LEAST]
    while packed.endswith(_ONE_ABSENT):
        packed = packed.removesuffix(_ONE_ABSENT)
    return packed


def unpack_values(packed: bytes) -> tuple[float, ...]:
    return _PACKING.unpack(widened(packed))


def widened(packed: bytes, absent: bytes = _ALL_ABSENT) -> bytes:
    """Quantities that were added since something was stored are absent from it."""
    return packed if len(packed) == len(absent) else (packed + absent[len(packed) :])[: len(absent)]
