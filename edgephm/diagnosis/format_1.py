"""Runs a model file of format 1: a PNN and a BPNN of six faults each, on 27 features, with their mean probabilities."""

import numpy as np

from edgephm.diagnosis.features import N_FEATURES, fill_features
from edgephm.diagnosis.lanes import Lanes, Matrix, exceeds, inlined, load, maximum, store
from edgephm.diagnosis.layers import (
    Layers,
    dense,
    feed_forward,
    largest,
    pattern_layer,
    softmax,
    sum_of_rows,
    summate,
    summation_layer,
)
from edgephm.diagnosis.model_file import Parameters1
from edgephm.reading import N_KEY_GASES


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
def run(layers: Layers, gases: Matrix, work: Matrix, pnn: Matrix, bpnn: Matrix, probabilities: Matrix) -> Lanes:
    """Leave each network's probabilities and their mean, and return 1 where the mix is unfamiliar."""
    patterns, summation, hidden, output, familiar = layers
    features, kernels = work[:N_FEATURES], work[N_FEATURES : N_FEATURES + patterns.shape[1]]
    fill_features(gases, features)
    dense(patterns, features, kernels)
    square_distance = largest(kernels, 0) * -2.0
    for row in range(N_FEATURES):
        feature = load(features, row, 0)
        square_distance = square_distance + feature * feature * familiar[row]
    summate(summation, kernels, pnn)
    feed_forward(hidden, output, features, work[N_FEATURES : N_FEATURES + hidden.shape[1]], bpnn)
    softmax(bpnn)
    for fault in range(len(probabilities)):
        store(probabilities, fault, 0, (load(pnn, fault, 0) + load(bpnn, fault, 0)) * 0.5)
    total = sum_of_rows(gases, N_KEY_GASES, 0)
    odd_total = maximum(exceeds(total, familiar[-1]), 1.0 - exceeds(total, 0.0))
    return maximum(exceeds(square_distance, familiar[-2]), odd_total)
