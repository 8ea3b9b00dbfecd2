"""Annotated classes as NumPy records, so that kernels and the type checker know the same named fields.

A `Record` class is never instantiated: it describes the elements of the arrays that `allocate` makes.
"""

import ctypes
import math
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Annotated, Any, Generic, Protocol, TypeVar, cast, get_args, get_type_hints, overload

import numpy as np

from edgephm.jit import kernel

_T = TypeVar("_T")
_R = TypeVar("_R", bound="Record")

Time = Annotated[float, "f8"]
Float = Annotated[float, "f4"]
Int = Annotated[int, "i8"]  # as in a loop, so that no kernel is compiled twice
Code = Annotated[int, "i1"]
Flag = Annotated[bool, "i1"]  # Numba has no arrays of booleans inside records

# For kernels that only kernels call: without wrappers for Python, reference counts or a cache, they compile sooner.
inner = kernel(cache=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
# For one that mostly calls others: each level of calls has all those below it optimised again.
inlined = kernel(cache=False, inline="always")


class Record:
    """Its fields are the aliases above, other records, or `Annotated[Array[X], length]`. They start at zero, or at
    the value that the class gives them."""


class Array(Protocol, Generic[_T]):
    @overload
    def __getitem__(self, index: int) -> _T: ...
    @overload
    def __getitem__(self, index: slice) -> "Array[_T]": ...
    def __setitem__(self, index: int, value: _T) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[_T]: ...
    def tobytes(self) -> bytes: ...


def allocate(record: type[_R], content: bytes = b"") -> Array[_R]:
    """Return an array of one record, as new or as `tobytes` gave it."""
    kind = cast(type, record)
    return cast(Array[_R], np.frombuffer(bytearray(content or _as_new(kind)), dtype_of(kind)))


def view(records: Array[_R]) -> _R:
    """Return what `allocate` made, for use outside kernels, where NumPy's own fields are a hundred times slower."""
    array: Any = records
    viewed: _R = _structure(array.dtype).from_buffer(array.base)  # the array's own buffer would spell out its format
    return viewed


def as_dict(record: type, content: bytes) -> dict[str, Any]:
    """Return a record's fields by name, a form that outlives changes to its layout. Those still as new are left out."""
    fields: dict[str, Any] = _reader(dtype_of(record))(content, _as_new(record))
    return fields


@cache
def layout_checksum(record: type) -> int:
    return zlib.crc32(str(dtype_of(record).descr).encode())


def fill(records: object, fields: Mapping[str, Any]) -> None:
    """Set fields from what `as_dict` gave. Those that the record no longer has are passed over."""
    array: Any = np.asarray(records)
    for name in fields.keys() & array.dtype.names:
        value = fields[name]
        if isinstance(value, dict):
            fill(array[name], value)
        elif array[name].dtype.names:
            for index, element in enumerate(value[: array[name].shape[-1]]):
                fill(array[name][..., index], element)
        else:
            array[name] = value


@cache
def _reader(dtype: Any) -> Callable[[bytes, bytes], Any]:
    """Return the function that reads this part of a record, given its bytes and those of a new one."""
    if dtype.names:
        parts = [(name, slice(at, at + part.itemsize), _reader(part)) for name, (part, at) in dtype.fields.items()]
        return lambda own, new: {name: read(own[at], new[at]) for name, at, read in parts if own[at] != new[at]}
    if dtype.base.names:
        read, size = _reader(dtype.base), dtype.base.itemsize
        places = [slice(at, at + size) for at in range(0, dtype.itemsize, size)]
        return lambda own, new: [read(own[at], new[at]) for at in places]
    unpack = struct.Struct(f"{math.prod(dtype.shape)}{dtype.base.char}").unpack
    return (lambda own, _: unpack(own)) if dtype.shape else lambda own, _: unpack(own)[0]


@cache
def _structure(dtype: np.dtype[Any]) -> Any:
    if dtype.names:
        fields = [(name, _structure(dtype[name])) for name in dtype.names]
        return type("View", (ctypes.Structure,), {"_pack_": 1, "_fields_": fields})
    return _structure(dtype.base) * dtype.shape[0] if dtype.shape else np.ctypeslib.as_ctypes_type(dtype)


@cache
def _as_new(record: type) -> bytes:
    array = np.zeros(1, dtype_of(record))
    _start(array, record)
    return array.tobytes()


def _start(array: Any, record: type) -> None:
    for name, hint in get_type_hints(record).items():
        if hasattr(record, name):
            array[name] = getattr(record, name)
        elif array[name].dtype.names:
            _start(array[name], (*get_args(hint), hint)[0])


@cache
def dtype_of(record: type) -> np.dtype[np.void]:
    fields = [(name, _field(hint)) for name, hint in get_type_hints(record, include_extras=True).items()]
    return np.dtype((np.record, fields))


def _field(hint: object) -> object:
    if isinstance(hint, type):
        return dtype_of(hint)
    inner_type, detail = get_args(hint)
    return detail if isinstance(detail, str) else (_field(get_args(inner_type)[0]), (detail,))
