"""The shipped recipe: distil a teacher into a small PNN and a small BPNN. Everything is fitted to the cases given."""

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min
from threadpoolctl import threadpool_limits

from edgephm.diagnosis.layers import Weights
from edgephm.diagnosis.model import Model
from edgephm.diagnosis.model_file import Centre, HiddenUnit, Parameters
from edgephm.diagnosis.pnn import pattern_layer, summation_layer
from edgephm.training.bats import MBA
from edgephm.training.cases import Cases
from edgephm.training.gradients import Array, adam, bpnn_gradients, cross_entropy, pnn_gradients
from edgephm.training.objectives import Examples, SigmaObjective, WeightsObjective
from edgephm.training.search import Search
from edgephm.training.teacher import Teacher, calibrate
from edgephm.training.whales import MDE_WOA

CENTRES: Final = 48
HIDDEN_UNITS: Final = 48
SIGMA_BOUNDS: Final = (1.0, 4.0)  # in standard deviations of each feature
SEARCH_EXAMPLES: Final = 1024

_LEAST_CASES_TO_A_CENTRE: Final = 3
_BATCH: Final = 256
_ANCHORING: Final = 0.03  # keeps a centre near the cases that it stands for
_STARTING_WEIGHT: Final = 1e-4
_MOST_ERROR: Final = 0.5  # of one gas, as a standard deviation of its logarithm
_SCALE_SPREAD: Final = 1.0  # likewise, of all gases together
_MISSED_GAS: Final = 0.02
_FAMILIAR_SHARE: Final = 0.99
_FAMILIAR_MARGIN: Final = 1.1
_TOTAL_MARGIN: Final = 2
_DIGITS: Final = 6


class Effort(NamedTuple):
    evaluations: int  # for each optimiser
    steps: int  # of gradient descent
    examples: int  # that the teacher labels


THOROUGH: Final = Effort(evaluations=1000, steps=2500, examples=16_384)
QUICK: Final = Effort(evaluations=60, steps=200, examples=2048)


def fit_model(cases: Cases, seed: int, effort: Effort = THOROUGH) -> Model:
    random = np.random.default_rng(seed)
    teacher = Teacher(cases, random)
    gases = _measured_again(random.choice(teacher.cases.gases, effort.examples), random)
    targets = softmax(calibrate(cases, random) * teacher.scores(gases), axis=1)
    examples = Examples(teacher.standardised(gases), np.ascontiguousarray(targets.T, dtype=np.float32))
    points = teacher.standardised(cases.gases).T
    centres, weights, sigma = _fit_pnn(_cluster(points, random), examples, effort, random)
    hidden, output = _fit_bpnn(examples, effort, random)

    _, distances = pairwise_distances_argmin_min(points / sigma, centres / sigma)
    familiar_distance = _FAMILIAR_MARGIN * float(np.quantile(distances, _FAMILIAR_SHARE))
    # The file works on the features as they are, so the standardisation goes into its numbers.
    mean, spread = teacher.mean[:, 0], teacher.spread[:, 0]
    inputs = hidden[:-1].T / spread
    biases = _rounded(hidden[-1] - inputs @ mean)
    return Model(
        Parameters(
            sigma=_rounded(sigma * spread),
            centres=list(map(Centre, map(_rounded, centres * spread + mean), map(_rounded, weights))),
            hidden_units=list(map(HiddenUnit, map(_rounded, inputs), biases, map(_rounded, output[:-1]))),
            output_bias=_rounded(output[-1]),
            familiar_distance=round(max(1.0, familiar_distance), _DIGITS),
            familiar_total=float(f"{_TOTAL_MARGIN * cases.gases.sum(axis=1).max():.1g}"),
        )
    )


def _measured_again(gases: NDArray[np.float64], random: np.random.Generator) -> NDArray[np.float64]:
    """Vary cases as other instruments and oil volumes would, so that the networks follow the teacher between them."""
    error = random.normal(0, random.uniform(0, _MOST_ERROR, (len(gases), 1)), gases.shape)
    scale = random.normal(0, _SCALE_SPREAD, (len(gases), 1))
    return np.asarray(gases * np.exp(error + scale) * (random.random(gases.shape) > _MISSED_GAS))


def _cluster(points: Array, random: np.random.Generator) -> Array:
    """Return the means of groups of several cases."""
    distinct = np.unique(points, axis=0)
    count = max(1, min(CENTRES, len(distinct) // (2 * _LEAST_CASES_TO_A_CENTRE)))
    with threadpool_limits(1):  # threads would add up in any order, and one seed must give one model
        groups = KMeans(count, n_init=1, random_state=int(random.integers(2**31))).fit(distinct)
    sizes = np.bincount(groups.labels_, minlength=count)
    return np.asarray(groups.cluster_centers_[sizes >= min(_LEAST_CASES_TO_A_CENTRE, len(distinct))])


def _fit_pnn(
    anchors: Array, examples: Examples, effort: Effort, random: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Tune sigma by MDE-WOA; then move the centres and their weights to where they best tell the faults apart."""
    nearest, _ = pairwise_distances_argmin_min(examples.inputs.T, anchors)
    weights = np.full((len(anchors), len(examples.targets)), _STARTING_WEIGHT, np.float32)
    np.add.at(weights, nearest, examples.targets.T / len(examples))
    objective = SigmaObjective(anchors, weights, examples.first(SEARCH_EXAMPLES), SIGMA_BOUNDS)
    search = Search(objective, len(examples.inputs), effort.evaluations)
    MDE_WOA(search, random)
    sigma = objective.sigma(search.best.position).astype(np.float32)

    start = anchors / sigma
    scaled, log_weights = start.copy(), np.log(weights)

    def gradients() -> tuple[Array, Array]:
        weights = np.exp(log_weights)
        layers = pattern_layer(scaled * sigma, sigma), summation_layer(weights)
        by_pattern, by_weight = pnn_gradients(*layers, examples.draw(_BATCH, random))
        by_slopes, by_bias = by_pattern[:-1, : len(scaled)].T, by_pattern[-1:, : len(scaled)].T
        by_centre = by_slopes / sigma - by_bias * scaled + _ANCHORING * (scaled - start)
        return by_centre, by_weight[: len(scaled)] * weights

    adam([scaled, log_weights], gradients, effort.steps)
    return scaled * sigma, np.maximum(np.exp(log_weights - log_weights.max()), 10.0**-_DIGITS), sigma


def _fit_bpnn(examples: Examples, effort: Effort, random: np.random.Generator) -> tuple[Weights, Weights]:
    """Choose the starting weights by the modified bat algorithm; then back-propagate."""
    objective = WeightsObjective(examples.first(SEARCH_EXAMPLES), HIDDEN_UNITS)
    search = Search(objective, objective.dimensions, effort.evaluations)
    MBA(search, random)
    layers = objective.layers(search.best.position)
    adam(layers, lambda: bpnn_gradients(*layers, examples.draw(_BATCH, random), cross_entropy), effort.steps)
    return layers


def _rounded(numbers: NDArray[np.floating]) -> list[float]:
    return [round(float(number), _DIGITS) for number in numbers]
