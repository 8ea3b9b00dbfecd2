"""The PNN and the BPNN, fused: which fault a mix of gases is, if it is one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final, NamedTuple

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from edgephm.diagnosis import format_1, model_file, networks
from edgephm.diagnosis.features import detected, gather
from edgephm.diagnosis.layers import N_FAULTS, Layers, sum_of_rows
from edgephm.diagnosis.matrices import TILE, Matrix, Value, columns, inlined, maximum, new_matrix
from edgephm.diagnosis.model_file import AnyParameters, Parameters1
from edgephm.jit import kernel
from edgephm.reading import N_KEY_GASES

BUILT_IN: Final = Path(__file__).with_name("model.json")
COVERAGE: Final = 0.9  # the candidates are the fewest faults whose probabilities add up to this

# Rows of the results, after the probabilities.
_PNN, _BPNN, _CANDIDATES, _UNFAMILIAR, _RESULT_ROWS = range(N_FAULTS, N_FAULTS + 5)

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
        self._rows = N_KEY_GASES + rows + 2 * N_FAULTS + _RESULT_ROWS

    def classify(self, values: NDArray[np.float64]) -> Scores:
        """Score readings, a row each, that start with the key gases."""
        values = np.require(values, np.float64, ("C_CONTIGUOUS", "WRITEABLE"))  # any other kind is compiled afresh
        if values.ndim != 2 or values.shape[1] < N_KEY_GASES:
            raise ValueError(f"rows of at least {N_KEY_GASES} gases are needed, not {values.shape}")
        probabilities = np.empty((len(values), N_FAULTS), np.float32)
        answers = np.empty((_RESULT_ROWS - N_FAULTS, len(values)), np.uint8)
        space = new_matrix(self._rows, min(max(len(values), 1), TILE))
        _classify(values, self._format, self._layers, space, probabilities, answers)
        return Scores(probabilities, answers[0], answers[1], answers[2], answers[3].view(np.bool_))

    def classify_one(self, values: Sequence[float]) -> Score:
        gases = (float(values[0]), float(values[1]), float(values[2]), float(values[3]), float(values[4]))
        return _classify_one(gases, self._format, self._layers, np.zeros((self._rows, 1), float32))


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
    for first in range(0, len(values), space.shape[1]):
        tile = values[first : first + space.shape[1]]
        gather(tile, gases)
        _run(version, layers, matrices)
        for column in range(len(tile)):
            for fault in range(N_FAULTS):
                probabilities[first + column, fault] = results[fault, column]
            for answer in range(_RESULT_ROWS - N_FAULTS):
                answers[answer, first + column] = int(results[N_FAULTS + answer, column])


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
    pnn, bpnn = results - 2 * N_FAULTS, results - N_FAULTS
    return space[:N_KEY_GASES], space[N_KEY_GASES:pnn], space[pnn:bpnn], space[bpnn:results], space[results:]


@inlined
def _run(version: int, layers: Layers, matrices: _Matrices) -> None:
    """Take each column from gases to results."""
    gases, work, pnn, bpnn, results = matrices
    fused, distances = results[:N_FAULTS], results[_UNFAMILIAR]  # a row that is not yet in use
    if version == 1:
        format_1.run(layers, gases, work, pnn, bpnn, fused, distances)
    else:
        networks.run(layers, gases, work, pnn, bpnn, fused, distances)
    most_distance, most_total = layers[-1][-2], layers[-1][-1]
    for column in columns(gases):
        total = sum_of_rows(gases, N_KEY_GASES, column)
        results[_UNFAMILIAR, column] = (distances[column] > most_distance) | (total > most_total) | (total == 0)
    for column in columns(gases):
        results[_PNN, column], results[_BPNN, column] = _likeliest(pnn, column), _likeliest(bpnn, column)
    for column in columns(gases):
        results[_CANDIDATES, column] = _candidates(fused, column)


@inlined
def _likeliest(scores: Matrix, column: int) -> Value:
    peak, place = scores[0, column], float32(0)
    for fault in range(1, N_FAULTS):
        score = scores[fault, column]
        peak, place = maximum(score, peak), maximum(float32(score > peak) * float32(fault), place)
    return place


@inlined
def _candidates(probabilities: Matrix, column: int) -> Value:
    """A fault is a candidate unless those likelier than it already give the coverage."""
    mask = float32(0)
    for fault in range(N_FAULTS):
        covered = float32(0)
        for other in range(N_FAULTS):
            rival = probabilities[other, column]
            covered = covered + rival * float32(rival > probabilities[fault, column])
        mask = mask + float32(covered < float32(COVERAGE)) * float32(1 << fault)
    return mask
