"""The PNN and the BPNN, fused: which fault a mix of gases is, if it is one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis import model_file
from edgephm.diagnosis.bpnn import feed_forward, softmax
from edgephm.diagnosis.features import FEATURE_COUNT, GAS_COUNT, detected, fill_features, gather
from edgephm.diagnosis.lanes import LANES, Lanes, Sheet, exceeds, inlined, larger, load, spread, store
from edgephm.diagnosis.layers import Weights, largest, sum_of_rows, weigh
from edgephm.diagnosis.model_file import Parameters
from edgephm.diagnosis.pnn import pattern_layer, summate, summation_layer
from edgephm.jit import kernel
from edgephm.reading import FAULTS

BUILT_IN: Final = Path(__file__).with_name("model.json")
COVERAGE: Final = 0.9  # the candidates are the fewest faults whose probabilities add up to this

_FAULT_COUNT: Final = len(FAULTS)
# Rows of the results, after the probabilities.
_PNN, _BPNN, _CANDIDATES, _UNFAMILIAR, _RESULT_ROWS = range(_FAULT_COUNT, _FAULT_COUNT + 5)

# The fields of Scores for one reading. A named tuple would take as long to build as the networks take to run.
Score = tuple[tuple[float, ...], int, int, int, bool]
# Pattern, summation, hidden and output layers; then 1/sigma² for each feature, the familiar distance² and total.
_Networks = tuple[Weights, Weights, Weights, Weights, NDArray[np.float32]]
# Gases, features, the PNN's kernels and probabilities, the BPNN's activations and probabilities, results.
_Sheets = tuple[Sheet, Sheet, Sheet, Sheet, Sheet, Sheet, Sheet]


class Scores(NamedTuple):
    probabilities: NDArray[np.float32]  # [reading, fault]
    pnn: NDArray[np.uint8]  # each network's own answer, as a place in FAULTS
    bpnn: NDArray[np.uint8]
    candidates: NDArray[np.uint8]  # a bit for each of FAULTS
    unfamiliar: NDArray[np.bool_]  # unlike the cases that the model learned from


class Model:
    """Holds no changing state, so threads can share one. An absent gas counts as not detected."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.version = model_file.checksum(parameters)
        sigma, centres, units = np.array(parameters.sigma), parameters.centres, parameters.hidden_units
        self._networks: _Networks = (
            pattern_layer(np.array([centre.position for centre in centres]), sigma),
            summation_layer(np.array([centre.weights for centre in centres])),
            np.array([[*unit.inputs, unit.bias] for unit in units], np.float32).T.copy(),
            np.array([*(unit.outputs for unit in units), parameters.output_bias], np.float32),
            np.array([*sigma**-2, parameters.familiar_distance**2, parameters.familiar_total], np.float32),
        )

    def classify(self, values: NDArray[np.float64]) -> Scores:
        """Score readings, a row each, that start with the key gases."""
        values = np.require(values, np.float64, ("C_CONTIGUOUS", "WRITEABLE"))  # any other kind is compiled afresh
        if values.ndim != 2 or values.shape[1] < GAS_COUNT:
            raise ValueError(f"rows of at least {GAS_COUNT} gases are needed, not {values.shape}")
        probabilities = np.empty((len(values), _FAULT_COUNT), np.float32)
        answers = np.empty((_RESULT_ROWS - _FAULT_COUNT, len(values)), np.uint8)
        _classify(values, self._networks, probabilities, answers)
        return Scores(probabilities, answers[0], answers[1], answers[2], answers[3].view(np.bool_))

    def classify_one(self, values: Sequence[float]) -> Score:
        gases = (float(values[0]), float(values[1]), float(values[2]), float(values[3]), float(values[4]))
        return _classify_one(gases, self._networks)


def load_model(path: Path | None = None) -> Model:
    """Load a model that `edgephm train` wrote, or the built-in one."""
    return Model(model_file.read(path or BUILT_IN))


@kernel(nogil=True)
def _classify(
    values: NDArray[np.float64], networks: _Networks, probabilities: NDArray[np.float32], answers: NDArray[np.uint8]
) -> None:
    sheets = _new_sheets(networks)
    gases, results = sheets[0], sheets[-1]
    for first in range(0, len(values), LANES):
        count = min(LANES, len(values) - first)
        gather(values, first, count, gases)
        _run(networks, sheets)
        for lane in range(count):
            for fault in range(_FAULT_COUNT):
                probabilities[first + lane, fault] = results[fault, lane]
            for answer in range(_RESULT_ROWS - _FAULT_COUNT):
                answers[answer, first + lane] = int(results[_FAULT_COUNT + answer, lane])


@kernel()
def _classify_one(values: tuple[float, ...], networks: _Networks) -> Score:
    sheets = _new_sheets(networks)
    for gas in range(GAS_COUNT):
        sheets[0][gas, 0] = detected(values[gas])
    _run(networks, sheets)
    got = sheets[-1][:, 0]
    probabilities = (float(got[0]), float(got[1]), float(got[2]), float(got[3]), float(got[4]), float(got[5]))
    return probabilities, int(got[_PNN]), int(got[_BPNN]), int(got[_CANDIDATES]), bool(got[_UNFAMILIAR])


@inlined
def _new_sheets(networks: _Networks) -> _Sheets:
    """Cut the working space from one allocation."""
    features = GAS_COUNT
    kernels = features + FEATURE_COUNT
    pnn = kernels + networks[0].shape[1]
    activations = pnn + _FAULT_COUNT
    bpnn = activations + networks[2].shape[1]
    results = bpnn + _FAULT_COUNT
    space = np.zeros((results + _RESULT_ROWS, LANES), np.float32)
    return (
        space[:features],
        space[features:kernels],
        space[kernels:pnn],
        space[pnn:activations],
        space[activations:bpnn],
        space[bpnn:results],
        space[results:],
    )


@inlined
def _run(networks: _Networks, sheets: _Sheets) -> None:
    """Take one set of lanes from gases to results."""
    patterns, summation, hidden, output, familiar = networks
    gases, features, kernels, pnn, activations, bpnn, results = sheets
    fill_features(gases, features)
    weigh(patterns, features, kernels)
    store(results, _UNFAMILIAR, 0, _unfamiliar(familiar, gases, features, kernels))
    summate(summation, kernels, pnn)
    feed_forward(hidden, output, features, activations, bpnn)
    softmax(bpnn)
    for fault in range(_FAULT_COUNT):
        store(results, fault, 0, (load(pnn, fault, 0) + load(bpnn, fault, 0)) * 0.5)
    store(results, _PNN, 0, _likeliest(pnn))
    store(results, _BPNN, 0, _likeliest(bpnn))
    store(results, _CANDIDATES, 0, _candidates(results))


@inlined
def _unfamiliar(familiar: NDArray[np.float32], gases: Sheet, features: Sheet, exponents: Sheet) -> Lanes:
    """Return 1 far from every centre, above any total in training, or with no gas at all."""
    square_distance = largest(exponents, 0) * -2.0
    for row in range(FEATURE_COUNT):
        feature = load(features, row, 0)
        square_distance = square_distance + feature * feature * familiar[row]
    total = sum_of_rows(gases, GAS_COUNT, 0)
    odd_total = larger(exceeds(total, familiar[-1]), 1.0 - exceeds(total, 0.0))
    return larger(exceeds(square_distance, familiar[-2]), odd_total)


@inlined
def _likeliest(probabilities: Sheet) -> Lanes:
    peak, place = spread(0.0), spread(0.0)
    for fault in range(_FAULT_COUNT):
        probability = load(probabilities, fault, 0)
        peak, place = larger(probability, peak), larger(exceeds(probability, peak) * fault, place)
    return place


@inlined
def _candidates(probabilities: Sheet) -> Lanes:
    """A fault is a candidate unless those likelier than it already give the coverage."""
    mask = spread(0.0)
    for fault in range(_FAULT_COUNT):
        covered = spread(0.0)
        for other in range(_FAULT_COUNT):
            rival = load(probabilities, other, 0)
            covered = covered + rival * exceeds(rival, load(probabilities, fault, 0))
        mask = mask + exceeds(spread(COVERAGE), covered) * (1 << fault)
    return mask
