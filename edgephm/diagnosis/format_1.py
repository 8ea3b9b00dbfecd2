"""Runs a model file of format 1: a PNN and a BPNN of six faults each, on 27 features, with their mean probabilities."""

import numpy as np
from numpy import float32

from edgephm.diagnosis.features import N_FEATURES, fill_features
from edgephm.diagnosis.layers import (
    Layers,
    average,
    dense,
    feed_forward,
    find_largest,
    pattern_layer,
    softmax,
    summate,
    summation_layer,
)
from edgephm.diagnosis.matrices import Matrix, Row, columns, inlined
from edgephm.diagnosis.model_file import Parameters1


def layers_of(parameters: Parameters1) -> tuple[Layers, int]:
    """Return the pattern, summation, hidden and output layers, and what is familiar; and the rows of work."""
    sigma, centres, units = np.array(parameters.sigma), parameters.centres, parameters.hidden_units
    layers = (
        pattern_layer(np.array([centre.position for centre in centres]), sigma),
        summation_layer(np.array([centre.weights for centre in centres])),
        np.array([[*unit.inputs, unit.bias] for unit in units], np.float32).T.copy(),
        np.array([*(unit.outputs for unit in units), parameters.output_bias], np.float32),
        np.array([*sigma**-2, parameters.familiar_distance**2, parameters.familiar_total], np.float32),
    )
    return layers, N_FEATURES + max(layers[0].shape[1], len(units))


@inlined
def run(layers: Layers, gases: Matrix, work: Matrix, pnn: Matrix, bpnn: Matrix, fused: Matrix, distances: Row) -> None:
    """Leave each network's probabilities, their mean, and the square of the distance from what is familiar."""
    patterns, summation, hidden, output, familiar = layers
    features, kernels = work[:N_FEATURES], work[N_FEATURES : N_FEATURES + patterns.shape[1]]
    fill_features(gases, features)
    dense(patterns, features, kernels)
    find_largest(kernels, distances)
    for column in columns(gases):
        distances[column] *= float32(-2)
    for row in range(N_FEATURES):
        for column in columns(gases):
            distances[column] += features[row, column] * features[row, column] * familiar[row]
    summate(summation, kernels, pnn)
    feed_forward(hidden, output, features, work[N_FEATURES : N_FEATURES + hidden.shape[1]], bpnn)
    softmax(bpnn)
    average(pnn, bpnn, fused)
