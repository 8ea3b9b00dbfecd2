"""Arithmetic on many readings at once, in loops of the form `for column in columns(matrix)`.

Compiled, such a loop visits each column, and Numba vectorises it. For that its body may call only `inlined` kernels and
hold only loops of a fixed length, and its constants must be float32, or all is widened to float64. Uncompiled, it runs
once with a slice for `column`, so that NumPy does the same arithmetic on whole rows.
"""

import math
from collections.abc import Iterable
from typing import Any, Final, TypeAlias

import numpy as np
from numpy import float32, int32
from numpy.typing import NDArray

from edgephm.jit import COMPILED, kernel

Matrix: TypeAlias = NDArray[float32]  # a quantity in each row and a reading in each column; C-contiguous
Row: TypeAlias = NDArray[float32]
Value: TypeAlias = Any  # a float32 where compiled, and otherwise a Row

TILE: Final = 256  # readings to a matrix: enough to pay for starting each loop, and few enough to stay in the cache
ONE: Final = float32(1)

_CACHE_LINE_BYTES: Final = 64
_LOG_2: Final = math.log(2)
_SQRT_2: Final = math.sqrt(2)
# Beyond this, products of the result could be subnormal, which is slow.
_LARGEST_POWER: Final = 60.0
_EXP2_SERIES: Final = tuple(map(float32, (0.009570101, 0.05591786, 0.2402474, 0.6931218, 0.9999993)))
_LOG_SERIES: Final = tuple(map(float32, (2 / 7, 2 / 5, 2 / 3, 2)))
_FRACTION_BITS: Final = 23
_EXPONENT_BIAS: Final = 127

# A product may fuse with a sum. The rest of fastmath would reorder sums, and assume that there is no NaN.
# Unless told otherwise, Numba copies a kernel into every `inlined` one that calls it, which doubles the code.
vectorised: Final = kernel(fastmath={"contract"}, forceinline=False)
# For kernels that only other kernels call: without a way in from Python, they compile in half the time.
inlined: Final = kernel(
    fastmath={"contract"}, forceinline=True, cache=False, no_cpython_wrapper=True, no_cfunc_wrapper=True
)


def new_matrix(rows: int, width: int) -> Matrix:
    """Return zeros that start on a cache line. Vectors that straddle two make the networks a sixth slower."""
    memory = np.zeros(rows * width * 4 + _CACHE_LINE_BYTES, np.uint8)
    return np.ndarray((rows, width), float32, memory, -memory.ctypes.data % _CACHE_LINE_BYTES)


def as_matrix(numbers: NDArray[Any]) -> Matrix:
    return np.ascontiguousarray(numbers, float32)


@inlined
def columns(matrix: Matrix) -> Iterable[Any]:
    """Count in unsigned numbers, because the check for a negative index would stop the vectoriser."""
    return range(np.uintp(matrix.shape[1])) if COMPILED else [slice(None)]


@inlined
def maximum(first: Value, second: Value) -> Value:
    return (first if first > float32(second) else float32(second)) if COMPILED else np.fmax(first, second)


@inlined
def minimum(first: Value, second: Value) -> Value:
    return (first if first < float32(second) else float32(second)) if COMPILED else np.fmin(first, second)


@inlined
def exp(value: Value) -> Value:
    """Correct to 1 part in 100,000 between 2**-60 and 2**60, where it stops. The C library's cannot be vectorised."""
    power = minimum(maximum(value * float32(1 / _LOG_2), -_LARGEST_POWER), _LARGEST_POWER)
    whole = np.rint(power)
    part = power - whole
    a, b, c, d, e = _EXP2_SERIES
    return ((((a * part + b) * part + c) * part + d) * part + e) * _power_of_two(int32(whole))


@inlined
def log(positive: Value) -> Value:
    whole = int32((float32(positive * float32(_SQRT_2)).view(int32) >> _FRACTION_BITS) - _EXPONENT_BIAS)
    near_one = positive * _power_of_two(-whole)
    tanh = (near_one - ONE) / (near_one + ONE)  # of half the logarithm
    square = tanh * tanh
    a, b, c, d = _LOG_SERIES
    return float32(whole) * float32(_LOG_2) + tanh * (((a * square + b) * square + c) * square + d)


@inlined
def _power_of_two(whole: Value) -> Value:
    return int32((whole + _EXPONENT_BIAS) << _FRACTION_BITS).view(float32)
