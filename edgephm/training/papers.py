"""The networks as the two papers build them, for comparison. They learn from exact labels only."""

from abc import ABC, abstractmethod
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.features import LOG_RATIOS, STEPS, features_of
from edgephm.diagnosis.layers import pattern_layer, sigmoid, summation_layer
from edgephm.diagnosis.matrices import Matrix, as_matrix
from edgephm.training.cases import Cases
from edgephm.training.gradients import bpnn_gradients, quadratic, run_bpnn, run_pnn
from edgephm.training.objectives import Examples, SigmaObjective, WeightsObjective
from edgephm.training.optimisers import Optimiser, Search
from edgephm.training.recipe import Effort

SIGMA_BOUNDS: Final = (0.01, 1.0)  # midway, where the plain PNN stays, is the usual 0.1
HIDDEN_UNITS: Final = 30
_LEARNING_RATE: Final = 0.2  # for each case
_BATCH: Final = 32
SCORED_CASES: Final = 512  # by an optimiser; every case is still a pattern
_CHUNK: Final = 256


class InputForm(NamedTuple):
    name: str
    features: slice
    sigma_per_feature: bool


# As logarithms: the ratios themselves span six decades, and scaling would crush nearly all cases into one corner.
RATIOS: Final = InputForm("ratios", slice(LOG_RATIOS, STEPS), sigma_per_feature=False)
FEATURES: Final = InputForm("features", slice(None), sigma_per_feature=True)


class PaperNetwork(ABC):
    """A network whose sigma or starting weights are the best position of `search`."""

    search: Search

    def __init__(self, cases: Cases, form: InputForm, seed: int) -> None:
        self.random, self._form = np.random.default_rng(seed), form
        chosen = self.random.permutation(np.flatnonzero(cases.exact))
        features = features_of(cases.gases[chosen])[form.features]
        self._low, high = features.min(axis=1, keepdims=True), features.max(axis=1, keepdims=True)
        self._range = np.where(high > self._low, high - self._low, 1)
        self.examples = Examples(self._scaled(cases.gases[chosen]), cases.allowed[chosen].T.astype(np.float32))

    def outputs(self, gases: NDArray[np.float64]) -> NDArray[np.float32]:
        """Return [case, fault]."""
        chunks = np.array_split(self._scaled(gases), len(gases) // _CHUNK + 1, axis=1)
        return np.hstack([self._run(as_matrix(chunk)) for chunk in chunks]).T

    def _scaled(self, gases: NDArray[np.float64]) -> NDArray[np.float32]:
        """Both papers scale their inputs to -1 to 1."""
        return np.asarray(2 * (features_of(gases)[self._form.features] - self._low) / self._range - 1, np.float32)

    @abstractmethod
    def settle(self, position: NDArray[np.float64]) -> None:
        """Make the network that follows from one position of the search."""

    @abstractmethod
    def _run(self, inputs: Matrix) -> Matrix: ...


class Pnn(PaperNetwork):
    """Every case is a pattern, and each fault's kernels are averaged."""

    def __init__(self, cases: Cases, seed: int, form: InputForm, optimiser: Optimiser | None, effort: Effort) -> None:
        super().__init__(cases, form, seed)
        inputs, targets = self.examples.inputs, self.examples.targets
        weights = targets.T / np.maximum(targets.sum(axis=1), 1)
        scored = self.examples.first(SCORED_CASES)
        self.objective = SigmaObjective(inputs.T, weights, scored, SIGMA_BOUNDS)
        self.search = Search(self.objective, len(inputs) if form.sigma_per_feature else 1, effort.evaluations)
        if optimiser:
            optimiser(self.search, self.random)
        self.settle(self.search.best.position)

    def settle(self, position: NDArray[np.float64]) -> None:
        patterns = pattern_layer(self.objective.centres, self.objective.sigma(position))
        self._layers = patterns, summation_layer(self.objective.weights)

    def _run(self, inputs: Matrix) -> Matrix:
        return run_pnn(*self._layers, inputs)[1]


class Bpnn(PaperNetwork):
    """Sigmoid throughout, and trained by steepest descent on the quadratic error."""

    def __init__(
        self,
        cases: Cases,
        seed: int,
        form: InputForm,
        optimiser: Optimiser | None,
        effort: Effort,
        units: int = HIDDEN_UNITS,
    ) -> None:
        super().__init__(cases, form, seed)
        self._objective, self._steps = WeightsObjective(self.examples.first(SCORED_CASES), units), effort.steps
        self.search = Search(self._objective, self._objective.dimensions, effort.evaluations)
        if optimiser:
            optimiser(self.search, self.random)
        self.settle(self.search.best.position if optimiser else self.search.random_population(self.random)[0])

    def settle(self, position: NDArray[np.float64]) -> None:
        self._layers = self._objective.layers(position)
        for _ in range(self._steps):
            gradients = bpnn_gradients(*self._layers, self.examples.draw(_BATCH, self.random), quadratic)
            for layer, gradient in zip(self._layers, gradients, strict=True):
                layer -= _LEARNING_RATE * gradient

    def _run(self, inputs: Matrix) -> Matrix:
        _, scores = run_bpnn(*self._layers, inputs)
        sigmoid(scores)
        return scores
