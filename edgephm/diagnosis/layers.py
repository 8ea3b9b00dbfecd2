"""The layers of the PNN and the BPNN. Each works on a matrix: a unit in each row, a reading in each column.

The back-propagation network has one hidden layer of sigmoid units. The probabilistic network has Gaussian kernels about
weighted centres, summed for each class. The exponent of a kernel, -|x - c|²/2 in units of sigma, is
x·c - |c|²/2 - |x|²/2. The last term is the same for every centre and cancels, like the Gaussian's normaliser, so the
pattern layer is a weighted sum as in any other network.
"""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.lanes import LANES, Lanes, Matrix, broadcast, exp, inlined, load, log, maximum, minimum, store
from edgephm.jit import kernel

# Units summed together. Six sums of sixteen lanes, with their operands, just fill the registers of AVX2 and of NEON.
BLOCK: Final = 6
CENTRES: Final = BLOCK // 2  # for each side of a question
EXCLUDED: Final = -1e30  # as an exponent, takes a centre out of the sum

# [input, unit], with the biases in a last row; C-contiguous, and a multiple of BLOCK wide.
Weights = NDArray[np.float32]
# A whole model, as kernels take it. Every format has this one type, so that one compiled kernel serves them all.
Layers = tuple[Weights, Weights, Weights, Weights, NDArray[np.float32]]


@kernel()
def dense(weights: Weights, inputs: Matrix, outputs: Matrix) -> None:
    """Give each unit its bias plus the weighted sum of the inputs."""
    count = len(weights) - 1
    for start in range(0, inputs.shape[1], LANES):
        for unit in range(0, weights.shape[1], BLOCK):
            zero = broadcast(0.0)
            sums = _accumulate((zero, zero, zero, zero, zero, zero), broadcast(1.0), weights, count, unit)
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
def sigmoid(matrix: Matrix) -> None:
    for row in range(len(matrix)):
        for start in range(0, matrix.shape[1], LANES):
            store(matrix, row, start, 1.0 / (1.0 + exp(0.0 - load(matrix, row, start))))


@kernel()
def exponentiate(matrix: Matrix) -> None:
    """Turn logarithms into values, scaled so that each reading's largest is 1 and they cannot all underflow."""
    for start in range(0, matrix.shape[1], LANES):
        peak = largest(matrix, start)
        for row in range(len(matrix)):
            store(matrix, row, start, exp(load(matrix, row, start) - peak))


@kernel()
def normalise(matrix: Matrix) -> None:
    """Make each reading's values add up to 1."""
    for start in range(0, matrix.shape[1], LANES):
        scale = 1.0 / sum_of_rows(matrix, len(matrix), start)
        for row in range(len(matrix)):
            store(matrix, row, start, load(matrix, row, start) * scale)


@inlined
def largest(matrix: Matrix, start: int) -> Lanes:
    peak = load(matrix, 0, start)
    for row in range(1, len(matrix)):
        peak = maximum(load(matrix, row, start), peak)
    return peak


@inlined
def sum_of_rows(matrix: Matrix, rows: int, start: int) -> Lanes:
    total = load(matrix, 0, start)
    for row in range(1, rows):
        total = total + load(matrix, row, start)
    return total


@kernel()
def feed_forward(hidden: Weights, output: Weights, inputs: Matrix, activations: Matrix, scores: Matrix) -> None:
    """Leave the hidden layer's activations, and a score for each fault."""
    dense(hidden, inputs, activations)
    sigmoid(activations)
    dense(output, activations, scores)


@inlined
def block_outputs(output: Weights, sums: Matrix, scores: Matrix) -> None:
    """Finish one set of lanes from the hidden layer's sums, where each score weighs only its own block of units."""
    for place in range(len(sums) // BLOCK):
        score = broadcast(output[-1, place])
        for unit in range(place * BLOCK, (place + 1) * BLOCK):
            score = score + output[unit, place] / (1.0 + exp(0.0 - load(sums, unit, 0)))
        store(scores, place, 0, score)


@kernel()
def softmax(scores: Matrix) -> None:
    exponentiate(scores)
    normalise(scores)


def pattern_layer(centres: NDArray[np.floating], sigma: NDArray[np.floating]) -> Weights:
    """Return the layer for [centre, feature] and one sigma, or one for each feature."""
    count, features = centres.shape
    layer = np.zeros((features + 1, _padded(count)), np.float32)
    scaled = centres / sigma
    layer[:-1, :count] = (scaled / sigma).T
    layer[-1, :count] = -0.5 * np.einsum("cf,cf->c", scaled, scaled)
    layer[-1, count:] = EXCLUDED
    return layer


def summation_layer(weights: NDArray[np.floating]) -> Weights:
    """Return the layer for [centre, fault]: how much each centre counts towards each fault."""
    count, faults = weights.shape
    layer = np.zeros((_padded(count) + 1, faults), np.float32)
    layer[:count] = weights
    return layer


def _padded(count: int) -> int:
    return -(-count // BLOCK) * BLOCK


@kernel()
def summate(summation: Weights, exponents: Matrix, probabilities: Matrix) -> None:
    """Finish from the pattern layer's output, leaving each centre's kernel in `exponents`."""
    exponentiate(exponents)
    dense(summation, exponents, probabilities)
    normalise(probabilities)


@kernel()
def log_odds(exponents: Matrix, answers: Matrix) -> None:
    """Give each question the logarithm of its odds, from a block of exponents: those for yes, then those for no."""
    for start in range(0, exponents.shape[1], LANES):
        for question in range(len(exponents) // BLOCK):
            yes_peak, yes = _sum_of_kernels(exponents, question * BLOCK, start)
            no_peak, no = _sum_of_kernels(exponents, question * BLOCK + CENTRES, start)
            store(answers, question, start, yes_peak - no_peak + log(yes / no))


@inlined
def _sum_of_kernels(exponents: Matrix, row: int, start: int) -> tuple[Lanes, Lanes]:
    """Return the largest exponent, and the sum in units of its kernel, which cannot underflow."""
    first, second, third = load(exponents, row, start), load(exponents, row + 1, start), load(exponents, row + 2, start)
    high, low = maximum(first, second), minimum(first, second)
    peak = maximum(high, third)
    return peak, 1.0 + exp(low - peak) + exp(minimum(high, third) - peak)
