"""The steps that both networks are built from. Each works on a sheet: a unit in each row, a reading in each column."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.lanes import LANES, Lanes, Sheet, exp, inlined, larger, load, spread, store
from edgephm.jit import kernel

# Units summed together. Six sums of sixteen lanes, with their operands, just fill the registers of AVX2 and of NEON.
BLOCK: Final = 6

# [input, unit], with the biases in a last row; C-contiguous, and a multiple of BLOCK wide.
Weights = NDArray[np.float32]
# A whole model, as kernels take it. Every format has this one type, so that one compiled kernel serves them all.
Layers = tuple[Weights, Weights, Weights, Weights, NDArray[np.float32]]


@kernel()
def weigh(weights: Weights, inputs: Sheet, outputs: Sheet) -> None:
    """Give each unit its bias plus the weighted sum of the inputs."""
    count = len(weights) - 1
    for start in range(0, inputs.shape[1], LANES):
        for unit in range(0, weights.shape[1], BLOCK):
            zero = spread(0.0)
            sums = _accumulate((zero, zero, zero, zero, zero, zero), spread(1.0), weights, count, unit)
            for row in range(count):
                sums = _accumulate(sums, load(inputs, row, start), weights, row, unit)
            for place in range(BLOCK):
                store(outputs, unit + place, start, sums[place])


@inlined
def _accumulate(sums: tuple[Lanes, ...], lanes: Lanes, weights: Weights, row: int, unit: int) -> tuple[Lanes, ...]:
    return (
        sums[0] + lanes * weights[row, unit],
        sums[1] + lanes * weights[row, unit + 1],
        sums[2] + lanes * weights[row, unit + 2],
        sums[3] + lanes * weights[row, unit + 3],
        sums[4] + lanes * weights[row, unit + 4],
        sums[5] + lanes * weights[row, unit + 5],
    )


@kernel()
def sigmoid(sheet: Sheet) -> None:
    for row in range(len(sheet)):
        for start in range(0, sheet.shape[1], LANES):
            store(sheet, row, start, 1.0 / (1.0 + exp(0.0 - load(sheet, row, start))))


@kernel()
def exponentiate(sheet: Sheet) -> None:
    """Turn logarithms into values, scaled so that each reading's largest is 1 and they cannot all underflow."""
    for start in range(0, sheet.shape[1], LANES):
        peak = largest(sheet, start)
        for row in range(len(sheet)):
            store(sheet, row, start, exp(load(sheet, row, start) - peak))


@kernel()
def normalise(sheet: Sheet) -> None:
    """Make each reading's values add up to 1."""
    for start in range(0, sheet.shape[1], LANES):
        scale = 1.0 / sum_of_rows(sheet, len(sheet), start)
        for row in range(len(sheet)):
            store(sheet, row, start, load(sheet, row, start) * scale)


@inlined
def largest(sheet: Sheet, start: int) -> Lanes:
    peak = load(sheet, 0, start)
    for row in range(1, len(sheet)):
        peak = larger(load(sheet, row, start), peak)
    return peak


@inlined
def sum_of_rows(sheet: Sheet, rows: int, start: int) -> Lanes:
    total = load(sheet, 0, start)
    for row in range(1, rows):
        total = total + load(sheet, row, start)
    return total
