"""Encodes Sparkplug B by hand, so that the tests share no schema with the product."""

import struct

INT16, FLOAT, DOUBLE = 2, 9, 10
TIME = 1772352000


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, value):
    if value is None:
        return b""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def metric(name=None, value=None, alias=None, datatype=None, time=None, members=(), **properties):
    encoded = _field(1, name) + _field(2, alias) + _field(3, time and time * 1000) + _field(4, datatype)
    if properties:
        keys = b"".join(_field(1, key) for key in properties)
        values = (_field(8, each) if isinstance(each, str) else _field(3, each) for each in properties.values())
        encoded += _field(9, keys + b"".join(_field(2, each) for each in values))
    if members:
        return encoded + _field(18, b"".join(_field(2, each) for each in members))
    if isinstance(value, bool | bytes):
        return encoded + _field(14 if isinstance(value, bool) else 15, value)
    if isinstance(value, float):
        return encoded + (
            b"\x69" + struct.pack("<d", value) if datatype == DOUBLE else b"\x65" + struct.pack("<f", value)
        )
    return encoded + (_field(7, 1) if value is None else _field(10, value % 2**32))


def message(sequence, *metrics, time=TIME):
    return _field(1, time * 1000) + b"".join(_field(2, each) for each in metrics) + _field(3, sequence)


def birth(sequence=1, time=TIME, **values):
    """Aliases count from 1, in the order given."""
    metrics = (metric(f"DGA/{name}", value, alias, FLOAT) for alias, (name, value) in enumerate(values.items(), 1))
    return message(sequence, *metrics, time=time)


def data(sequence, by_alias, time=TIME + 60):
    return message(sequence, *(metric(None, value, alias) for alias, value in by_alias.items()), time=time)


def session(number):
    """The birth or the death of a node."""
    return message(0, _field(1, "bdSeq") + _field(4, 8) + _field(11, number))
