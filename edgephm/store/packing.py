"""A reading's values as the bytes that are stored, which are part of its identity."""

import struct
from collections.abc import Collection, Sequence
from itertools import chain

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgephm.reading import ABSENT, FURTHER, GASES, MONITORED, QUANTITIES, Reading, values_of
from edgephm.records.logbook import known_values

_PACKING = struct.Struct(f"<{len(QUANTITIES)}d")
_ALL_ABSENT = _PACKING.pack(*[ABSENT] * len(QUANTITIES))
_ONE_ABSENT = struct.pack("<d", ABSENT)
_MONITORED_PACKING = struct.Struct(f"<{len(MONITORED)}d")
_USUAL_SIZE = _MONITORED_PACKING.size
_NOTHING_FURTHER = _ALL_ABSENT[_USUAL_SIZE:]
_FURTHER_ABSENT = (ABSENT,) * len(FURTHER)


def pack_values(values: tuple[float, ...]) -> bytes:
    """Equal values give equal bytes, as they are part of a reading's identity: one NaN, and no negative zero.

    What is absent at the end is left off, so a new quantity changes neither the size nor the identity of a reading.
    """
    if values[len(MONITORED) :] == _FURTHER_ABSENT:  # as in most; a NaN that is not ABSENT itself takes the long way
        return _MONITORED_PACKING.pack(*[it + 0.0 if it == it else ABSENT for it in values[: len(MONITORED)]])
    packed = _PACKING.pack(*[it + 0.0 if it == it else ABSENT for it in values])
    if packed.endswith(_NOTHING_FURTHER):
        return packed[:_USUAL_SIZE]
    while packed.endswith(_ONE_ABSENT):
        packed = packed.removesuffix(_ONE_ABSENT)
    return packed


def unpack_values(packed: bytes) -> tuple[float, ...]:
    if len(packed) == _USUAL_SIZE:  # as most are
        return _MONITORED_PACKING.unpack(packed) + _FURTHER_ABSENT
    return _PACKING.unpack(padded(packed))


def unpack_table(rows: Sequence[bytes]) -> NDArray[np.float64]:
    """`unpack_values`, for many at once."""
    if len(set(map(len, rows))) > 1:
        rows = list(map(padded, rows))
    stored = np.frombuffer(b"".join(rows), "<f8").reshape(len(rows), -1)[:, : len(QUANTITIES)]
    return np.hstack([stored, np.full((len(rows), len(QUANTITIES) - stored.shape[1]), ABSENT)])


def padded(packed: bytes, absent: bytes = _ALL_ABSENT) -> bytes:
    """Quantities that were added since something was stored are absent from it."""
    return packed if len(packed) == len(absent) else (packed + absent[len(packed) :])[: len(absent)]


def what_it_adds(reading: Reading, rows: Collection[bytes]) -> Reading:
    """Return a reading less what is stored of it already; or if that is all of it, one that is stored.

    `rows` are the values that are stored for its time. So a file that is imported again, with more or fewer of its oil
    tests read, doubles none of its samples.
    """
    if not rows or pack_values(reading.values) in rows:
        return reading
    own = known_values(reading)
    stored = [known_values(msgspec.structs.replace(reading, values=unpack_values(packed))) for packed in rows]
    parts = [its for its in stored if all(own.get(name, value) == value for name, value in its.items())]
    alike = [its for its in parts if its.keys() & GASES == own.keys() & GASES and its.keys() & own.keys()]
    if not alike or set(FURTHER).isdisjoint(chain(own, *alike)):
        return reading
    rest = {name: value for name, value in own.items() if not any(name in its for its in parts)}
    return msgspec.structs.replace(reading, values=values_of(rest or alike[0])[0], invalid=None)
