"""Annotated classes as NumPy records, so that kernels and the type checker know the same named fields.

A `Record` class is never instantiated: it describes the elements of the arrays that `allocate` makes.
"""

from collections.abc import Iterator
from functools import cache
from types import SimpleNamespace
from typing import Annotated, Generic, Protocol, TypeVar, cast, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

_T = TypeVar("_T")
_R = TypeVar("_R", bound="Record")

Time = Annotated[float, "f8"]
Float = Annotated[float, "f4"]
Count = Annotated[int, "i4"]
Index = Annotated[int, "i8"]  # as in a loop, so that no kernel is compiled twice
Code = Annotated[int, "i1"]
Flag = Annotated[bool, "i1"]  # Numba has no arrays of booleans inside records


class Record:
    """Its fields are the aliases above, other records, or `Annotated[Array[X], length]`."""


class Array(Protocol, Generic[_T]):
    def __getitem__(self, index: int) -> _T: ...
    def __setitem__(self, index: int, value: _T) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[_T]: ...
    def tobytes(self) -> bytes: ...


def allocate(record: type[_R], content: bytes = b"") -> Array[_R]:
    """Return an array of one record, all zeros or as `tobytes` gave it."""
    dtype = _dtype(cast(type, record))
    return cast(Array[_R], np.frombuffer(content, dtype).copy() if content else np.zeros(1, dtype))


def plain(record: _T) -> _T:
    """Return a copy made of Python's own objects, whose fields are a hundred times quicker to read outside kernels."""
    return cast(_T, _plain(np.asarray(record)))


def _plain(value: NDArray[np.generic]) -> object:
    if not value.dtype.names:
        return value.tolist()
    columns = {name: _plain(cast(NDArray[np.void], value)[name]) for name in value.dtype.names}
    if value.ndim == 0:
        return SimpleNamespace(**columns)
    rows = zip(*cast(list[list[object]], columns.values()), strict=True)
    return [SimpleNamespace(**dict(zip(columns, row, strict=True))) for row in rows]


@cache
def _dtype(record: type) -> np.dtype[np.void]:
    fields = [(name, _field(hint)) for name, hint in get_type_hints(record, include_extras=True).items()]
    return np.dtype((np.record, fields))


def _field(hint: object) -> object:
    if isinstance(hint, type):
        return _dtype(hint)
    inner, detail = get_args(hint)
    return detail if isinstance(detail, str) else (_field(get_args(inner)[0]), (detail,))
