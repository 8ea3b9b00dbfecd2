"""The shipped recipe: a small PNN and a small BPNN, held within `questions.SLOPES` at every step of their fitting."""

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min
from threadpoolctl import threadpool_limits

from edgephm.diagnosis.duval import DETECTABLE_PPM
from edgephm.diagnosis.layers import BLOCK, CENTRES, Weights, log_odds
from edgephm.diagnosis.matrices import Matrix, new_matrix
from edgephm.diagnosis.model import Model
from edgephm.diagnosis.model_file import Centre, HiddenUnit, Parameters, Question
from edgephm.diagnosis.questions import N_QUESTIONS, SIDES, SLOPES, STEEPEST
from edgephm.reading import FAULTS, N_KEY_GASES
from edgephm.training.augmentation import TrainingSet, augment
from edgephm.training.cases import Cases
from edgephm.training.gradients import Array, adam, bpnn_gradients, run_bpnn
from edgephm.training.objectives import Examples
from edgephm.training.optimisers import MBA, MDE_WOA, Search

_SIGMA_BOUNDS: Final = (0.5, 2.0)  # in the logarithm of a gas
_SEARCH_EXAMPLES: Final = 1024
_BATCH: Final = 256
_DECAY: Final = 0.2  # of slopes towards zero, against the cost of all the cases together
_OUTPUT_DECAY: Final = 0.1  # of that, for the BPNN's output weights
_SIGMOID_SLOPE: Final = 0.25  # at its steepest
_UNITS: Final = N_QUESTIONS * BLOCK
_SIDE_SIGNS: Final = np.array([1, -1], np.float32)[:, None, None]

_FAMILIAR_MIXES: Final = 24
_LEAST_CASES_TO_A_MIX: Final = 3
_FAMILIAR_SHARE: Final = 0.99
_FAMILIAR_MARGIN: Final = 1.1
_LEAST_FAMILIAR_DISTANCE: Final = 0.1
_TOTAL_MARGIN: Final = 2
_DIGITS: Final = 6


class Effort(NamedTuple):
    evaluations: int  # for each optimiser
    steps: int  # of gradient descent
    examples: int  # a multiple of _SEARCH_EXAMPLES


THOROUGH: Final = Effort(evaluations=1000, steps=2500, examples=65_536)
QUICK: Final = Effort(evaluations=60, steps=400, examples=4096)


def fit_model(cases: Cases, seed: int, effort: Effort = THOROUGH) -> Model:
    random = np.random.default_rng(seed)
    with threadpool_limits(1):  # threads would add up in any order, and one seed must give one model
        training_set, decay = augment(cases, effort.examples, random), _DECAY / len(cases)
        pnn, bpnn = _Pnn(training_set, random), _Bpnn(training_set)
        pnn.fit(effort, decay, random)
        bpnn.fit(effort, decay, random)
        mixes, distance = _familiar(cases, random)
    return Model(
        Parameters(
            sigma=_rounded(pnn.sigma),
            questions=[Question(*pnn.centres(place), *bpnn.units(place)) for place in range(N_QUESTIONS)],
            familiar_mixes=list(map(_rounded, mixes)),
            familiar_distance=round(distance, _DIGITS),
            familiar_total=float(f"{_TOTAL_MARGIN * cases.gases.sum(axis=1).max():.1g}"),
        )
    )


class _Pnn:
    """Centres are [question, side, centre, gas], and are kept as slopes: their way from the question's middle, over σ².

    An answer's slope lies between those of a centre for yes less one for no, so each side may take half of the limit.
    """

    def __init__(self, training_set: TrainingSet, random: np.random.Generator) -> None:
        self._training_set, self._mean = training_set, training_set.logs.mean(axis=1, keepdims=True)
        self._scored = training_set.batch(0, _SEARCH_EXAMPLES)
        starts = np.array([[self._cluster(faults, random) for faults in sides] for sides in SIDES])
        self._middles = starts.mean(axis=(1, 2), keepdims=True)
        self._starts = starts - self._middles
        self._start_at(np.zeros(N_KEY_GASES))

    def fit(self, effort: Effort, decay: float, random: np.random.Generator) -> None:
        """Tune sigma by MDE-WOA; then move the centres and their weights to where they best tell the sides apart."""
        search = Search(lambda positions: np.array(list(map(self._cost, positions))), N_KEY_GASES, effort.evaluations)
        MDE_WOA(search, random)
        self._start_at(search.best.position)

        def gradients(step: int) -> tuple[Array, Array]:
            batch = self._training_set.batch(step, _BATCH)
            exponents, answers = self._run(batch)
            shares = np.exp(exponents - exponents.max(axis=2, keepdims=True))
            errors = shares / shares.sum(axis=2, keepdims=True) * batch.errors(answers)[:, None, None] * _SIDE_SIGNS
            by_bias = np.asarray(errors.sum(axis=3, keepdims=True), np.float32)
            return errors @ (batch.logs - self._mean).T + decay * self._slopes, by_bias

        adam([self._slopes, self._biases], gradients, self._constrain, effort.steps)

    def centres(self, question: int) -> tuple[list[Centre], list[Centre]]:
        offsets = self._slopes[question] * self.sigma**2
        positions = self._mean.T + self._middles[question] + offsets
        at_mean = (((positions - self._mean.T) / self.sigma) ** 2).sum(axis=2) / 2
        log_weights = self._biases[question, ..., 0] + at_mean
        yes, no = (list(map(Centre, map(_rounded, positions[side]), _rounded(log_weights[side]))) for side in (0, 1))
        return yes, no

    def _cluster(self, faults: tuple[str, ...], random: np.random.Generator) -> NDArray[np.float64]:
        """Return typical mixes of some faults, all at one level of gas."""
        points, chances = (self._scored.logs - self._mean).T, self._scored.chances
        weights = chances[[FAULTS.index(fault) for fault in faults]].sum(axis=0) / chances.sum(axis=0)
        groups = KMeans(CENTRES, n_init=1, random_state=int(random.integers(2**31)))
        return np.asarray(groups.fit(points - points.mean(axis=1, keepdims=True), None, weights).cluster_centers_)

    def _start_at(self, position: NDArray[np.float64]) -> None:
        least, most = _SIGMA_BOUNDS
        self.sigma = (least * (most / least) ** ((position + 1) / 2)).round(_DIGITS)
        self._slopes = (self._starts / self.sigma**2).astype(np.float32)
        self._constrain()
        positions = self._middles + self._slopes * self.sigma**2
        self._biases = (((positions / self.sigma) ** 2).sum(axis=3, keepdims=True) / -2).astype(np.float32)

    def _constrain(self) -> None:
        least, most = SLOPES[:, None, None, :, 0] / 2, SLOPES[:, None, None, :, 1] / 2
        self._slopes[:] = (self._slopes * _SIDE_SIGNS).clip(least, most) * _SIDE_SIGNS

    def _cost(self, position: NDArray[np.float64]) -> float:
        self._start_at(position)
        return self._scored.cost(self._run(self._scored)[1])

    def _run(self, batch: TrainingSet) -> tuple[Array, Matrix]:
        exponents, answers = (
            self._slopes @ (batch.logs - self._mean) + self._biases,
            new_matrix(N_QUESTIONS, len(batch)),
        )
        log_odds(exponents.reshape(_UNITS, -1), answers)
        return exponents, answers


class _Bpnn:
    """Each question has a block of hidden units to itself, which can only add to its answer."""

    def __init__(self, training_set: TrainingSet) -> None:
        self._training_set, self._mean = training_set, training_set.logs.mean(axis=1, keepdims=True)
        self._scored = training_set.batch(0, _SEARCH_EXAMPLES)
        self._hidden: Weights = np.zeros((N_KEY_GASES + 1, _UNITS), np.float32)
        self._output: Weights = np.zeros((_UNITS + 1, BLOCK), np.float32)
        self._own = np.eye(N_QUESTIONS, BLOCK, dtype=np.float32).repeat(BLOCK, axis=0)
        self._least, self._most = SLOPES.repeat(BLOCK, axis=0).T

    def fit(self, effort: Effort, decay: float, random: np.random.Generator) -> None:
        """Choose the starting weights by the modified bat algorithm; then back-propagate."""
        dimensions = self._hidden.size + _UNITS
        search = Search(lambda positions: np.array(list(map(self._cost, positions))), dimensions, effort.evaluations)
        MBA(search, random)
        self._start_at(search.best.position)

        def gradients(step: int) -> tuple[Array, Array]:
            batch = self._training_set.batch(step, _BATCH)
            examples = Examples(batch.logs - self._mean, batch.chances)
            hidden, output = bpnn_gradients(self._hidden, self._output, examples, lambda said, _: batch.errors(said))
            hidden[:-1] += decay * self._hidden[:-1]
            output[:-1] += _OUTPUT_DECAY * decay * self._output[:-1]
            return hidden, output

        adam([self._hidden, self._output], gradients, self._constrain, effort.steps)

    def units(self, question: int) -> tuple[list[HiddenUnit], float]:
        block = slice(question * BLOCK, (question + 1) * BLOCK)
        inputs, outputs = self._hidden[:-1, block].T, self._output[block, question]
        biases = self._hidden[-1, block] - inputs @ self._mean[:, 0]
        units = list(map(HiddenUnit, map(_rounded, inputs), _rounded(biases), _rounded(outputs)))
        return units, _rounded(self._output[-1])[question]

    def _start_at(self, position: NDArray[np.float64]) -> None:
        self._hidden[:] = position[:-_UNITS].reshape(self._hidden.shape)
        self._output[:-1] = (1 + position[-_UNITS:, None]) * self._own
        self._output[-1] = self._output[:-1].sum(axis=0) / -2  # even odds, with every unit half on
        self._constrain()

    def _constrain(self) -> None:
        """Keep within the slopes even where all of a question's units are at their steepest together."""
        inputs, outputs = self._hidden[:-1], self._output[:-1]
        inputs[:], outputs[:] = inputs.clip(self._least, self._most), outputs.clip(0) * self._own
        steepest = _SIGMOID_SLOPE * np.maximum(inputs.clip(0) @ outputs, (-inputs).clip(0) @ outputs)
        inputs /= np.maximum(steepest / STEEPEST, 1) @ self._own.T

    def _cost(self, position: NDArray[np.float64]) -> float:
        self._start_at(position)
        return self._scored.cost(run_bpnn(self._hidden, self._output, self._scored.logs - self._mean)[1])


def _familiar(cases: Cases, random: np.random.Generator) -> tuple[NDArray[np.float64], float]:
    """Return the means of groups of several cases, as roots of shares, and how far from them a mix is still usual."""
    gases = np.where(cases.gases >= DETECTABLE_PPM, cases.gases, 0.0)
    points = np.sqrt(gases / np.maximum(gases.sum(axis=1, keepdims=True), DETECTABLE_PPM))
    distinct = np.unique(points, axis=0)
    count = max(1, min(_FAMILIAR_MIXES, len(distinct) // (2 * _LEAST_CASES_TO_A_MIX)))
    groups = KMeans(count, n_init=1, random_state=int(random.integers(2**31))).fit(distinct)
    sizes = np.bincount(groups.labels_, minlength=count)
    mixes = groups.cluster_centers_[sizes >= min(_LEAST_CASES_TO_A_MIX, len(distinct))]
    distance = _FAMILIAR_MARGIN * float(np.quantile(pairwise_distances_argmin_min(points, mixes)[1], _FAMILIAR_SHARE))
    return mixes, max(distance, _LEAST_FAMILIAR_DISTANCE)


def _rounded(numbers: NDArray[np.floating]) -> list[float]:
    return [round(float(number), _DIGITS) for number in numbers]
