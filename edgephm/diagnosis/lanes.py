"""Arithmetic on sixteen readings at once.

Uncompiled, `Lanes` is a NumPy array. Compiled, it is one LLVM vector, which stays in the processor's vector registers
from one operation to the next. Numba's own vectoriser cannot do that across the loops of a network.
"""

import math
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.vector_code import LANES as LANES
from edgephm.diagnosis.vector_code import vector_instruction
from edgephm.jit import kernel

Lanes: TypeAlias = NDArray[np.floating]
# A quantity in each row and a reading in each column; C-contiguous, and a multiple of LANES wide.
Matrix: TypeAlias = NDArray[np.float32]

_LOG_2: Final = math.log(2)
_SQRT_2: Final = math.sqrt(2)
# Beyond this, products of the result could be subnormal, which is slow.
_LARGEST_POWER: Final = 60.0

# For kernels that only other kernels call: without a way in from Python, they compile in half the time.
inlined: Final = kernel(forceinline=True, cache=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def new_matrix(rows: int, columns: int) -> Matrix:
    """Return zeros, at least `columns` wide."""
    return np.zeros((rows, -(-columns // LANES) * LANES), np.float32)


@vector_instruction
def load(matrix: Matrix, row: int, start: int) -> Lanes:
    return matrix[row, start : start + LANES].copy()


@vector_instruction
def store(matrix: Matrix, row: int, start: int, lanes: Lanes) -> None:
    matrix[row, start : start + LANES] = lanes


@vector_instruction
def broadcast(number: float) -> Lanes:
    return np.full(LANES, number, np.float32)


@vector_instruction
def maximum(first: Lanes, second: Lanes | float) -> Lanes:
    return np.fmax(first, second)


@vector_instruction
def minimum(first: Lanes, second: Lanes | float) -> Lanes:
    return np.fmin(first, second)


@vector_instruction
def exceeds(first: Lanes, second: Lanes | float) -> Lanes:
    """Return 1 where the first is the greater, and 0 elsewhere."""
    return (first > second).astype(np.float32)


@vector_instruction
def sqrt(lanes: Lanes) -> Lanes:
    return np.sqrt(lanes)


@vector_instruction
def _nearest_whole(lanes: Lanes) -> Lanes:
    return np.rint(lanes)


@vector_instruction
def _power_of_two(whole: Lanes) -> Lanes:
    return np.exp2(whole)


@vector_instruction
def _binary_exponent(positive: Lanes) -> Lanes:
    return (np.frexp(positive)[1] - 1).astype(np.float32)


@inlined
def exp(lanes: Lanes) -> Lanes:
    """Correct to 1 part in 100,000 between 2**-60 and 2**60, where it stops."""
    power = minimum(maximum(lanes * (1 / _LOG_2), -_LARGEST_POWER), _LARGEST_POWER)
    whole = _nearest_whole(power)
    part = power - whole
    series = (((0.009570101 * part + 0.05591786) * part + 0.2402474) * part + 0.6931218) * part + 0.9999993
    return series * _power_of_two(whole)


@inlined
def log(positive: Lanes) -> Lanes:
    whole = _binary_exponent(positive * _SQRT_2)
    near_one = positive * _power_of_two(0.0 - whole)
    tanh = (near_one - 1.0) / (near_one + 1.0)  # of half the logarithm
    square = tanh * tanh
    return whole * _LOG_2 + tanh * (((2 / 7 * square + 2 / 5) * square + 2 / 3) * square + 2.0)
