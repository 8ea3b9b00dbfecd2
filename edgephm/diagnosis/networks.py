"""Runs a model of the present format: the PNN and the BPNN each answer the questions, and their mean names a fault."""

from typing import Final

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from edgephm.diagnosis.features import per_ppm
from edgephm.diagnosis.layers import (
    BLOCK,
    Layers,
    Weights,
    average,
    block_outputs,
    dense,
    find_largest,
    log_odds,
    pattern_layer,
    softmax,
)
from edgephm.diagnosis.matrices import ONE, Matrix, Row, columns, inlined
from edgephm.diagnosis.model_file import Parameters, Question
from edgephm.diagnosis.questions import N_QUESTIONS, score_faults, take_logarithms
from edgephm.reading import N_KEY_GASES

_FIXED_ROWS: Final = 2 * N_KEY_GASES + 3 * N_QUESTIONS


def layers_of(parameters: Parameters) -> tuple[Layers, int]:
    """Return the patterns, familiar mixes, hidden and output layers, and familiar bounds; and the rows of work."""
    questions = parameters.questions
    patterns = np.hstack([_patterns(question, np.array(parameters.sigma)) for question in questions])
    mixes = pattern_layer(np.array(parameters.familiar_mixes), np.ones(1))
    hidden = np.array([[*unit.inputs, unit.bias] for each in questions for unit in each.units], np.float32).T.copy()
    output = np.zeros((hidden.shape[1] + 1, BLOCK), np.float32)
    for place, question in enumerate(questions):
        output[place * BLOCK : (place + 1) * BLOCK, place] = [unit.output for unit in question.units]
        output[-1, place] = question.bias
    familiar = np.array([parameters.familiar_distance**2, parameters.familiar_total], np.float32)
    return (patterns, mixes, hidden, output, familiar), _FIXED_ROWS + max(hidden.shape[1], mixes.shape[1])


def _patterns(question: Question, sigma: NDArray[np.float64]) -> Weights:
    centres = [*question.yes, *question.no]
    positions = np.array([centre.position for centre in centres]) / sigma
    biases = [centre.log_weight for centre in centres] - (positions**2).sum(axis=1) / 2
    # What all the centres share cancels in the odds. Without it, a gas that is to have no say has exactly none.
    return np.vstack([((positions - positions[0]) / sigma).T, biases - biases[0]]).astype(np.float32, order="C")


@inlined
def run(layers: Layers, gases: Matrix, work: Matrix, pnn: Matrix, bpnn: Matrix, fused: Matrix, distances: Row) -> None:
    """Leave each network's scores, the fused probabilities, and the square of the distance from what is familiar."""
    patterns, mixes, hidden, output, _ = layers
    logs, roots, answers = work[:N_KEY_GASES], work[N_KEY_GASES : 2 * N_KEY_GASES], work[2 * N_KEY_GASES : _FIXED_ROWS]
    by_pnn, by_bpnn, by_both = answers[:N_QUESTIONS], answers[N_QUESTIONS:-N_QUESTIONS], answers[-N_QUESTIONS:]
    units = work[_FIXED_ROWS : _FIXED_ROWS + hidden.shape[1]]
    take_logarithms(gases, logs)
    dense(patterns, logs, units)
    log_odds(units, by_pnn)
    dense(hidden, logs, units)
    block_outputs(output, units, by_bpnn)
    average(by_pnn, by_bpnn, by_both)
    score_faults(logs, by_pnn, pnn)
    score_faults(logs, by_bpnn, bpnn)
    score_faults(logs, by_both, fused)
    softmax(fused)

    for column in columns(gases):
        scale = per_ppm(gases, column)
        for gas in range(N_KEY_GASES):
            roots[gas, column] = np.sqrt(gases[gas, column] * scale)
    nearness = work[_FIXED_ROWS : _FIXED_ROWS + mixes.shape[1]]
    dense(mixes, roots, nearness)
    find_largest(nearness, distances)
    for column in columns(gases):
        distances[column] = ONE - float32(2) * distances[column]  # the shares add up to 1
