"""What the papers minimise: each network's squared error, computed by the kernels that the daemon runs."""

from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.lanes import LANES, Matrix, broadcast, load, new_matrix, store
from edgephm.diagnosis.layers import (
    EXCLUDED,
    Weights,
    dense,
    feed_forward,
    pattern_layer,
    sigmoid,
    summate,
    summation_layer,
)
from edgephm.jit import kernel
from edgephm.reading import FAULTS
from edgephm.training.optimisers import Positions

Tiles = NDArray[np.float32]  # [tile, row, lane]: matrices small enough to work on within the processor's cache

_N_FAULTS: Final = len(FAULTS)


def as_matrix(columns: NDArray[np.floating]) -> Matrix:
    """Pad [row, example] to a whole number of lanes."""
    matrix = new_matrix(*columns.shape)
    matrix[:, : columns.shape[1]] = columns
    return matrix


@dataclass(frozen=True)
class Examples:
    inputs: NDArray[np.float32]  # [feature, example]
    targets: NDArray[np.float32]  # [fault, example]: probabilities, or one-hot

    def __len__(self) -> int:
        return int(self.inputs.shape[1])

    def first(self, count: int) -> "Examples":
        return Examples(self.inputs[:, :count], self.targets[:, :count])

    def draw(self, count: int, random: np.random.Generator) -> "Examples":
        """Return a run of examples, as matrices if `count` is a multiple of LANES. The order must be random already."""
        chosen = np.arange(count) + random.integers(len(self))
        return Examples(self.inputs.take(chosen, axis=1, mode="wrap"), self.targets.take(chosen, axis=1, mode="wrap"))

    def tiles(self) -> tuple[Tiles, Tiles]:
        """Return the inputs, and the targets over a last row that is 1 for an example and 0 for padding."""
        matrices = as_matrix(self.inputs), as_matrix(np.vstack([self.targets, np.ones(len(self))]))
        inputs, targets = (matrix.reshape(len(matrix), -1, LANES).transpose(1, 0, 2).copy() for matrix in matrices)
        return inputs, targets


class SigmaObjective:
    """A position is the logarithm of one sigma, or of one for each feature, between the two `bounds`.

    Example n is centre n and is scored without it; otherwise the best sigma would be zero.
    """

    def __init__(
        self,
        centres: NDArray[np.floating],
        weights: NDArray[np.floating],
        examples: Examples,
        bounds: tuple[float, float],
    ) -> None:
        self.centres, self.weights, self.examples, self.bounds = centres, weights, examples, bounds
        self._summation, self._tiles = summation_layer(weights), examples.tiles()

    def sigma(self, position: NDArray[np.float64]) -> NDArray[np.float64]:
        least, most = self.bounds
        return np.asarray(least * (most / least) ** ((position + 1) / 2))

    def __call__(self, positions: Positions) -> NDArray[np.float64]:
        layers = (pattern_layer(self.centres, sigma) for sigma in self.sigma(positions))
        errors = (_pnn_error(layer, self._summation, *self._tiles, len(self.examples)) for layer in layers)
        return np.array([error / len(self.examples) for error in errors])


class WeightsObjective:
    """A position is every weight and bias of a BPNN with sigmoid outputs."""

    def __init__(self, examples: Examples, units: int) -> None:
        self.examples, self.units = examples, units
        self._tiles = examples.tiles()
        self._hidden_size = (len(examples.inputs) + 1) * units
        self.dimensions = self._hidden_size + (units + 1) * _N_FAULTS

    def layers(self, position: NDArray[np.float64]) -> tuple[Weights, Weights]:
        flat = position.astype(np.float32)
        return flat[: self._hidden_size].reshape(-1, self.units), flat[self._hidden_size :].reshape(-1, _N_FAULTS)

    def __call__(self, positions: Positions) -> NDArray[np.float64]:
        errors = (_bpnn_error(*self.layers(position), *self._tiles) for position in positions)
        return np.array([error / len(self.examples) for error in errors])


@kernel(allocates=True)
def _pnn_error(patterns: Weights, summation: Weights, inputs: Tiles, targets: Tiles, own_patterns: int) -> float:
    kernels = np.empty((patterns.shape[1], LANES), np.float32)
    outputs, errors = np.empty((_N_FAULTS, LANES), np.float32), np.zeros((1, LANES), np.float32)
    for tile in range(len(inputs)):
        dense(patterns, inputs[tile], kernels)
        for own in range(tile * LANES, min((tile + 1) * LANES, own_patterns)):
            kernels[own, own % LANES] = EXCLUDED
        summate(summation, kernels, outputs)
        _add_errors(outputs, targets[tile], errors)
    return float(errors.sum())


@kernel(allocates=True)
def _bpnn_error(hidden: Weights, output: Weights, inputs: Tiles, targets: Tiles) -> float:
    activations = np.empty((hidden.shape[1], LANES), np.float32)
    outputs, errors = np.empty((_N_FAULTS, LANES), np.float32), np.zeros((1, LANES), np.float32)
    for tile in range(len(inputs)):
        feed_forward(hidden, output, inputs[tile], activations, outputs)
        sigmoid(outputs)
        _add_errors(outputs, targets[tile], errors)
    return float(errors.sum())


@kernel()
def _add_errors(outputs: Matrix, targets: Matrix, errors: Matrix) -> None:
    squares = broadcast(0.0)
    for fault in range(_N_FAULTS):
        miss = load(outputs, fault, 0) - load(targets, fault, 0)
        squares = squares + miss * miss
    store(errors, 0, 0, load(errors, 0, 0) + squares * load(targets, _N_FAULTS, 0))
