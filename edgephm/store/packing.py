"""A reading's values as the bytes that are stored."""

import struct

from edgephm.reading import ABSENT, QUANTITIES

_PACKING = struct.Struct(f"<{len(QUANTITIES)}d")
_ALL_ABSENT = _PACKING.pack(*[ABSENT] * len(QUANTITIES))


def pack_values(values: tuple[float, ...]) -> bytes:
    """Equal values give equal bytes, as they are part of a reading's identity: one NaN, and no negative zero."""
    return _PACKING.pack(*[value + 0.0 if value == value else ABSENT for value in values])


def unpack_values(packed: bytes) -> tuple[float, ...]:
    return _PACKING.unpack(widened(packed))


def widened(packed: bytes, absent: bytes = _ALL_ABSENT) -> bytes:
    """Quantities that were added since something was stored are absent from it."""
    return packed if len(packed) == len(absent) else (packed + absent[len(packed) :])[: len(absent)]
