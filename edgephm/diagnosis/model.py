"""The PNN and the BPNN, fused: which fault a mix of gases is, if it is one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis import format_1, model_file, networks
from edgephm.diagnosis.features import detected, gather
from edgephm.diagnosis.lanes import (
    LANES,
    Lanes,
    Matrix,
    broadcast,
    exceeds,
    inlined,
    load,
    maximum,
    store,
)
from edgephm.diagnosis.layers import Layers
from edgephm.diagnosis.model_file import AnyParameters, Parameters1
from edgephm.jit import kernel
from edgephm.reading import FAULTS, N_KEY_GASES

BUILT_IN: Final = Path(__file__).with_name("model.json")
COVERAGE: Final = 0.9  # the candidates are the fewest faults whose probabilities add up to this

_N_FAULTS: Final = len(FAULTS)
# Rows of the results, after the probabilities.
_PNN, _BPNN, _CANDIDATES, _UNFAMILIAR, _RESULT_ROWS = range(_N_FAULTS, _N_FAULTS + 5)

# The fields of Scores for one reading. A named tuple would take as long to build as the networks take to run.
Score = tuple[tuple[float, ...], int, int, int, bool]
# Gases, working space, the PNN's and the BPNN's liking for each fault, and results.
_Matrices = tuple[Matrix, Matrix, Matrix, Matrix, Matrix]


class Scores(NamedTuple):
    probabilities: NDArray[np.float32]  # [reading, fault]
    pnn: NDArray[np.uint8]  # each network's own answer, as a place in FAULTS
    bpnn: NDArray[np.uint8]
    candidates: NDArray[np.uint8]  # a bit for each of FAULTS
    unfamiliar: NDArray[np.bool_]  # unlike the cases that the model learned from


class Model:
    """Holds no changing state, so threads can share one. An absent gas counts as not detected."""

    def __init__(self, parameters: AnyParameters) -> None:
        self.parameters = parameters
        self.version = model_file.checksum(parameters)
        if isinstance(parameters, Parameters1):
            self._format, (self._layers, rows) = 1, format_1.layers_of(parameters)
        else:
            self._format, (self._layers, rows) = model_file.FORMAT_VERSION, networks.layers_of(parameters)
        self._space_shape = N_KEY_GASES + rows + 2 * _N_FAULTS + _RESULT_ROWS, LANES

    def classify(self, values: NDArray[np.float64]) -> Scores:
        """Score readings, a row each, that start with the key gases."""
        values = np.require(values, np.float64, ("C_CONTIGUOUS", "WRITEABLE"))  # any other kind is compiled afresh
        if values.ndim != 2 or values.shape[1] < N_KEY_GASES:
            raise ValueError(f"rows of at least {N_KEY_GASES} gases are needed, not {values.shape}")
        probabilities = np.empty((len(values), _N_FAULTS), np.float32)
        answers = np.empty((_RESULT_ROWS - _N_FAULTS, len(values)), np.uint8)
        _classify(values, self._format, self._layers, self._new_space(), probabilities, answers)
        return Scores(probabilities, answers[0], answers[1], answers[2], answers[3].view(np.bool_))

    def classify_one(self, values: Sequence[float]) -> Score:
        gases = (float(values[0]), float(values[1]), float(values[2]), float(values[3]), float(values[4]))
        return _classify_one(gases, self._format, self._layers, self._new_space())

    def _new_space(self) -> Matrix:
        return np.zeros(self._space_shape, np.float32)


def load_model(path: Path | None = None) -> Model:
    """Load a model that `edgephm train` wrote, or the built-in one."""
    return Model(model_file.read(path or BUILT_IN))


@kernel(nogil=True)
def _classify(
    values: NDArray[np.float64],
    version: int,
    layers: Layers,
    space: Matrix,
    probabilities: NDArray[np.float32],
    answers: NDArray[np.uint8],
) -> None:
    matrices = _matrices_of(space)
    gases, results = matrices[0], matrices[-1]
    for first in range(0, len(values), LANES):
        count = min(LANES, len(values) - first)
        gather(values, first, count, gases)
        _run(version, layers, matrices)
        for lane in range(count):
            for fault in range(_N_FAULTS):
                probabilities[first + lane, fault] = results[fault, lane]
            for answer in range(_RESULT_ROWS - _N_FAULTS):
                answers[answer, first + lane] = int(results[_N_FAULTS + answer, lane])


@kernel()
def _classify_one(values: tuple[float, ...], version: int, layers: Layers, space: Matrix) -> Score:
    matrices = _matrices_of(space)
    for gas in range(N_KEY_GASES):
        matrices[0][gas, 0] = detected(values[gas])
    _run(version, layers, matrices)
    got = matrices[-1][:, 0]
    probabilities = (float(got[0]), float(got[1]), float(got[2]), float(got[3]), float(got[4]), float(got[5]))
    return probabilities, int(got[_PNN]), int(got[_BPNN]), int(got[_CANDIDATES]), bool(got[_UNFAMILIAR])


@inlined
def _matrices_of(space: Matrix) -> _Matrices:
    results = len(space) - _RESULT_ROWS
    pnn, bpnn = results - 2 * _N_FAULTS, results - _N_FAULTS
    return space[:N_KEY_GASES], space[N_KEY_GASES:pnn], space[pnn:bpnn], space[bpnn:results], space[results:]


@inlined
def _run(version: int, layers: Layers, matrices: _Matrices) -> None:
    """Take one set of lanes from gases to results."""
    gases, work, pnn, bpnn, results = matrices
    if version == 1:
        store(results, _UNFAMILIAR, 0, format_1.run(layers, gases, work, pnn, bpnn, results[:_N_FAULTS]))
    else:
        store(results, _UNFAMILIAR, 0, networks.run(layers, gases, work, pnn, bpnn, results[:_N_FAULTS]))
    store(results, _PNN, 0, _likeliest(pnn))
    store(results, _BPNN, 0, _likeliest(bpnn))
    store(results, _CANDIDATES, 0, _candidates(results))


@inlined
def _likeliest(scores: Matrix) -> Lanes:
    peak, place = load(scores, 0, 0), broadcast(0.0)
    for fault in range(1, _N_FAULTS):
        score = load(scores, fault, 0)
        peak, place = maximum(score, peak), maximum(exceeds(score, peak) * fault, place)
    return place


@inlined
def _candidates(probabilities: Matrix) -> Lanes:
    """A fault is a candidate unless those likelier than it already give the coverage."""
    mask = broadcast(0.0)
    for fault in range(_N_FAULTS):
        covered = broadcast(0.0)
        for other in range(_N_FAULTS):
            rival = load(probabilities, other, 0)
            covered = covered + rival * exceeds(rival, load(probabilities, fault, 0))
        mask = mask + exceeds(broadcast(COVERAGE), covered) * (1 << fault)
    return mask
