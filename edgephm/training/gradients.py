"""Running and back-propagating the networks, and the descent that follows. Gradients are summed over a batch."""

from collections.abc import Callable, Sequence
from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.layers import Weights, dense, feed_forward, sigmoid, summate
from edgephm.diagnosis.matrices import Matrix, new_matrix
from edgephm.training.objectives import Examples

Array = NDArray[np.float32]
# Turns the output layer's scores and the targets into the loss's derivative by each score.
Loss = Callable[[Matrix, Matrix], Matrix]

_LEARNING_RATE: Final = 0.05
_WARM_UP_STEPS: Final = 50
_MEAN_UPDATE: Final = 0.1
_SQUARE_UPDATE: Final = 0.01
_TINY: Final = 1e-12


def quadratic(scores: Matrix, targets: Matrix) -> Matrix:
    """Half the squared error of sigmoid outputs, as in the paper."""
    sigmoid(scores)
    return (scores - targets) * scores * (1 - scores)


def run_bpnn(hidden: Weights, output: Weights, inputs: Matrix) -> tuple[Matrix, Matrix]:
    """Return the hidden activations and the scores."""
    activations, scores = new_matrix(hidden.shape[1], inputs.shape[1]), new_matrix(output.shape[1], inputs.shape[1])
    feed_forward(hidden, output, inputs, activations, scores)
    return activations, scores


def run_pnn(patterns: Weights, summation: Weights, inputs: Matrix) -> tuple[Matrix, Matrix]:
    """Return the kernels and the probabilities."""
    kernels = new_matrix(patterns.shape[1], inputs.shape[1])
    probabilities = new_matrix(summation.shape[1], inputs.shape[1])
    dense(patterns, inputs, kernels)
    summate(summation, kernels, probabilities)
    return kernels, probabilities


def bpnn_gradients(hidden: Weights, output: Weights, batch: Examples, loss: Loss) -> tuple[Array, Array]:
    activations, scores = run_bpnn(hidden, output, batch.inputs)
    output_errors = loss(scores, batch.targets)
    hidden_errors = (output[:-1] @ output_errors) * activations * (1 - activations)
    return _layer_gradient(batch.inputs, hidden_errors), _layer_gradient(activations, output_errors)


def _layer_gradient(inputs: Matrix, errors: Matrix) -> Array:
    return np.concatenate([inputs @ errors.T, errors.sum(axis=1)[None]])


def adam(
    parameters: Sequence[Array], gradients: Callable[[int], Sequence[Array]], constrain: Callable[[], None], steps: int
) -> None:
    """Descend in place, at a rate that falls to zero, and go back within the constraints after each step."""
    means, squares = ([np.zeros_like(parameter) for parameter in parameters] for _ in range(2))
    for step in range(steps):
        rate = _LEARNING_RATE * min(1, (step + 1) / _WARM_UP_STEPS) * (1 - step / steps)
        for parameter, gradient, mean, square in zip(parameters, gradients(step), means, squares, strict=True):
            mean += _MEAN_UPDATE * (gradient - mean)
            square += _SQUARE_UPDATE * (gradient * gradient + _TINY - square)
            parameter -= rate * mean / np.sqrt(square)
        constrain()
