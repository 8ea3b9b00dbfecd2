"""What the papers minimise: each network's squared error, computed by the kernels that the daemon runs."""

from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.layers import (
    EXCLUDED,
    N_FAULTS,
    Weights,
    dense,
    feed_forward,
    pattern_layer,
    sigmoid,
    summate,
    summation_layer,
)
from edgephm.diagnosis.matrices import TILE, Matrix, Row, columns, inlined, new_matrix
from edgephm.jit import kernel
from edgephm.training.optimisers import Positions

Tiles = NDArray[np.float32]  # [tile, row, column]: matrices small enough to work on within the processor's cache

_OUTPUT_ROWS: Final = N_FAULTS + 1  # of work, after a row for each unit: the outputs, and the sums of their errors


@dataclass(frozen=True)
class Examples:
    inputs: NDArray[np.float32]  # [feature, example]
    targets: NDArray[np.float32]  # [fault, example]: probabilities, or one-hot

    def __len__(self) -> int:
        return int(self.inputs.shape[1])

    def first(self, count: int) -> "Examples":
        return Examples(self.inputs[:, :count], self.targets[:, :count])

    def draw(self, count: int, random: np.random.Generator) -> "Examples":
        """Return a run of examples, as matrices. The order must be random already."""
        chosen = np.arange(count) + random.integers(len(self))
        return Examples(self.inputs.take(chosen, axis=1, mode="wrap"), self.targets.take(chosen, axis=1, mode="wrap"))

    def tiles(self) -> Tiles:
        """Return the inputs over the targets, over a last row that is 1 for an example and 0 for padding."""
        rows = np.vstack([self.inputs, self.targets, np.ones(len(self))])
        parts = np.split(rows, range(TILE, len(self), TILE), axis=1)
        tiles = new_matrix(len(parts) * len(rows), TILE).reshape(len(parts), len(rows), TILE)
        for tile, part in zip(tiles, parts, strict=True):
            tile[:, : part.shape[1]] = part
        return tiles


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
        self._work = new_matrix(len(centres) + _OUTPUT_ROWS, TILE)

    def sigma(self, position: NDArray[np.float64]) -> NDArray[np.float64]:
        least, most = self.bounds
        return np.asarray(least * (most / least) ** ((position + 1) / 2))

    def __call__(self, positions: Positions) -> NDArray[np.float64]:
        layers = (pattern_layer(self.centres, sigma) for sigma in self.sigma(positions))
        errors = (_pnn_error(layer, self._summation, self._tiles, self._work, len(self.examples)) for layer in layers)
        return np.array([error / len(self.examples) for error in errors])


class WeightsObjective:
    """A position is every weight and bias of a BPNN with sigmoid outputs."""

    def __init__(self, examples: Examples, units: int) -> None:
        self.examples, self.units = examples, units
        self._tiles, self._work = examples.tiles(), new_matrix(units + _OUTPUT_ROWS, TILE)
        self._hidden_size = (len(examples.inputs) + 1) * units
        self.dimensions = self._hidden_size + (units + 1) * N_FAULTS

    def layers(self, position: NDArray[np.float64]) -> tuple[Weights, Weights]:
        flat = position.astype(np.float32)
        return flat[: self._hidden_size].reshape(-1, self.units), flat[self._hidden_size :].reshape(-1, N_FAULTS)

    def __call__(self, positions: Positions) -> NDArray[np.float64]:
        errors = (_bpnn_error(*self.layers(position), self._tiles, self._work) for position in positions)
        return np.array([error / len(self.examples) for error in errors])


@kernel()
def _pnn_error(patterns: Weights, summation: Weights, tiles: Tiles, work: Matrix, own_patterns: int) -> float:
    kernels, outputs, errors = work[:-_OUTPUT_ROWS], work[-_OUTPUT_ROWS:-1], work[-1]
    errors[:] = 0
    for place in range(len(tiles)):
        dense(patterns, tiles[place], kernels)
        for own in range(place * TILE, min((place + 1) * TILE, own_patterns)):
            kernels[own, own % TILE] = EXCLUDED
        summate(summation, kernels, outputs)
        _add_errors(outputs, tiles[place], errors)
    return float(errors.sum())


@kernel()
def _bpnn_error(hidden: Weights, output: Weights, tiles: Tiles, work: Matrix) -> float:
    activations, outputs, errors = work[:-_OUTPUT_ROWS], work[-_OUTPUT_ROWS:-1], work[-1]
    errors[:] = 0
    for place in range(len(tiles)):
        feed_forward(hidden, output, tiles[place], activations, outputs)
        sigmoid(outputs)
        _add_errors(outputs, tiles[place], errors)
    return float(errors.sum())


@inlined
def _add_errors(outputs: Matrix, tile: Matrix, errors: Row) -> None:
    targets, is_example = tile[-1 - N_FAULTS : -1], tile[-1]
    for fault in range(N_FAULTS):
        for column in columns(outputs):
            miss = outputs[fault, column] - targets[fault, column]
            errors[column] += miss * miss * is_example[column]
