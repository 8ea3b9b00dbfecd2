"""The probabilistic neural network: Gaussian kernels about weighted centres, summed for each class.

The exponent of a kernel, -|x - c|²/2 in units of sigma, is x·c - |c|²/2 - |x|²/2. The last term is the same for every
centre and cancels, like the Gaussian's normaliser, so the pattern layer is a weighted sum as in any other network.
"""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.lanes import LANES, Lanes, Sheet, exp, inlined, larger, load, log, smaller, store
from edgephm.diagnosis.layers import BLOCK, Weights, exponentiate, normalise, weigh
from edgephm.jit import kernel

# As an exponent, takes a centre out of the sum.
EXCLUDED: Final = -1e30
# For each side of a question.
CENTRES: Final = BLOCK // 2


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
def summate(summation: Weights, exponents: Sheet, probabilities: Sheet) -> None:
    """Finish from the pattern layer's output, leaving each centre's kernel in `exponents`."""
    exponentiate(exponents)
    weigh(summation, exponents, probabilities)
    normalise(probabilities)


@kernel()
def weigh_sides(exponents: Sheet, answers: Sheet) -> None:
    """Give each question the logarithm of its odds, from a block of exponents: those for yes, then those for no."""
    for start in range(0, exponents.shape[1], LANES):
        for question in range(len(exponents) // BLOCK):
            yes_peak, yes = _sum_of_kernels(exponents, question * BLOCK, start)
            no_peak, no = _sum_of_kernels(exponents, question * BLOCK + CENTRES, start)
            store(answers, question, start, yes_peak - no_peak + log(yes / no))


@inlined
def _sum_of_kernels(exponents: Sheet, row: int, start: int) -> tuple[Lanes, Lanes]:
    """Return the largest exponent, and the sum in units of its kernel, which cannot underflow."""
    first, second, third = load(exponents, row, start), load(exponents, row + 1, start), load(exponents, row + 2, start)
    high, low = larger(first, second), smaller(first, second)
    peak = larger(high, third)
    return peak, 1.0 + exp(low - peak) + exp(smaller(high, third) - peak)
