"""The layers of the PNN and the BPNN. Each works on a matrix: a unit in each row, a reading in each column.

The back-propagation network has one hidden layer of sigmoid units. The probabilistic network has Gaussian kernels about
weighted centres, summed for each class. The exponent of a kernel, -|x - c|²/2 in units of sigma, is
x·c - |c|²/2 - |x|²/2. The last term is the same for every centre and cancels, like the Gaussian's normaliser, so the
pattern layer is a weighted sum as in any other network.
"""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.matrices import (
    ONE,
    Matrix,
    Row,
    Value,
    as_matrix,
    columns,
    exp,
    inlined,
    log,
    maximum,
    minimum,
    vectorised,
)
from edgephm.reading import FAULTS

N_FAULTS: Final = len(FAULTS)
BLOCK: Final = 6  # units for each question
CENTRES: Final = BLOCK // 2  # for each side of a question
EXCLUDED: Final = -1e30  # as an exponent, takes a centre out of the sum

# [input, unit], with the biases in a last row; C-contiguous.
Weights = NDArray[np.float32]
# A whole model, as kernels take it. Every format has this one type, so that one compiled kernel serves them all.
# The last array ends with the largest square distance, and the largest total of gas, that are familiar.
Layers = tuple[Weights, Weights, Weights, Weights, NDArray[np.float32]]


@vectorised
def dense(weights: Weights, inputs: Matrix, outputs: Matrix) -> None:
    """Give each unit its bias plus the weighted sum of the inputs. Five at a pass save storing most partial sums."""
    count = len(weights) - 1
    for row in range(0, count, 5):
        for unit in range(weights.shape[1]):
            bias, sums = weights[count, unit], outputs[unit]
            w0, x0 = _term(weights, inputs, row, unit)
            w1, x1 = _term(weights, inputs, row + 1, unit)
            w2, x2 = _term(weights, inputs, row + 2, unit)
            w3, x3 = _term(weights, inputs, row + 3, unit)
            w4, x4 = _term(weights, inputs, row + 4, unit)
            for column in columns(inputs):
                total = (sums[column] if row else bias) + w0 * x0[column] + w1 * x1[column]
                sums[column] = total + w2 * x2[column] + w3 * x3[column] + w4 * x4[column]


@inlined
def _term(weights: Weights, inputs: Matrix, row: int, unit: int) -> tuple[Value, Row]:
    """Return a weight and its input. Past the last input, the weight is zero."""
    return (weights[row, unit], inputs[row]) if row < len(weights) - 1 else (np.float32(0), inputs[0])


@vectorised
def sigmoid(matrix: Matrix) -> None:
    for row in range(len(matrix)):
        for column in columns(matrix):
            matrix[row, column] = ONE / (ONE + exp(-matrix[row, column]))


@vectorised
def softmax(scores: Matrix) -> None:
    """Turn the faults' scores into probabilities."""
    for column in columns(scores):
        peak = scores[0, column]
        for fault in range(1, N_FAULTS):
            peak = maximum(scores[fault, column], peak)
        for fault in range(N_FAULTS):
            scores[fault, column] = exp(scores[fault, column] - peak)
    _normalise(scores)


@vectorised
def _normalise(odds: Matrix) -> None:
    for column in columns(odds):
        scale = ONE / sum_of_rows(odds, N_FAULTS, column)
        for fault in range(N_FAULTS):
            odds[fault, column] *= scale


@vectorised
def find_largest(matrix: Matrix, peaks: Row) -> None:
    for row in range(len(matrix)):
        for column in columns(matrix):
            peaks[column] = maximum(matrix[row, column], peaks[column]) if row else matrix[0, column]


@vectorised
def average(first: Matrix, second: Matrix, means: Matrix) -> None:
    for row in range(len(means)):
        for column in columns(means):
            means[row, column] = (first[row, column] + second[row, column]) * np.float32(0.5)


@inlined
def sum_of_rows(matrix: Matrix, rows: int, column: int) -> Value:
    total = matrix[0, column]
    for row in range(1, rows):
        total = total + matrix[row, column]
    return total


@vectorised
def feed_forward(hidden: Weights, output: Weights, inputs: Matrix, activations: Matrix, scores: Matrix) -> None:
    """Leave the hidden layer's activations, and a score for each fault."""
    dense(hidden, inputs, activations)
    sigmoid(activations)
    dense(output, activations, scores)


@vectorised
def block_outputs(output: Weights, sums: Matrix, scores: Matrix) -> None:
    """Finish from the hidden layer's sums, where each score weighs only its own block of units."""
    for place in range(len(sums) // BLOCK):
        for column in columns(sums):
            scores[place, column] = output[-1, place]
        for unit in range(place * BLOCK, (place + 1) * BLOCK):
            weight = output[unit, place]
            for column in columns(sums):
                scores[place, column] += weight / (ONE + exp(-sums[unit, column]))


def pattern_layer(centres: NDArray[np.floating], sigma: NDArray[np.floating]) -> Weights:
    """Return the layer for [centre, feature] and one sigma, or one for each feature."""
    scaled = centres / sigma
    return as_matrix(np.vstack([(scaled / sigma).T, -0.5 * np.einsum("cf,cf->c", scaled, scaled)]))


def summation_layer(weights: NDArray[np.floating]) -> Weights:
    """Return the layer for [centre, fault]: how much each centre counts towards each fault."""
    return as_matrix(np.vstack([weights, np.zeros(N_FAULTS)]))


@vectorised
def summate(summation: Weights, exponents: Matrix, probabilities: Matrix) -> None:
    """Finish from the pattern layer's output, leaving each centre's kernel in `exponents`.

    They are scaled so that each reading's largest is 1 and they cannot all underflow.
    """
    peaks = probabilities[0]  # not yet in use
    find_largest(exponents, peaks)
    for centre in range(len(exponents)):
        for column in columns(exponents):
            exponents[centre, column] = exp(exponents[centre, column] - peaks[column])
    dense(summation, exponents, probabilities)
    _normalise(probabilities)


@vectorised
def log_odds(exponents: Matrix, answers: Matrix) -> None:
    """Give each question the logarithm of its odds, from a block of exponents: those for yes, then those for no."""
    for question in range(len(exponents) // BLOCK):
        for column in columns(exponents):
            yes_peak, yes = _sum_of_kernels(exponents, question * BLOCK, column)
            no_peak, no = _sum_of_kernels(exponents, question * BLOCK + CENTRES, column)
            answers[question, column] = yes_peak - no_peak + log(yes / no)


@inlined
def _sum_of_kernels(exponents: Matrix, row: int, column: int) -> tuple[Value, Value]:
    """Return the largest exponent, and the sum in units of its kernel, which cannot underflow."""
    first, second, third = exponents[row, column], exponents[row + 1, column], exponents[row + 2, column]
    high, low = maximum(first, second), minimum(first, second)
    peak = maximum(high, third)
    return peak, ONE + exp(low - peak) + exp(minimum(high, third) - peak)
