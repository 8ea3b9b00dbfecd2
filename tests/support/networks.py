"""The model in plain float64, written from its description, for the kernels to be held to."""

import numpy as np
from scipy.special import expit, softmax


def features(values):
    gases = np.where(values[:, :5] >= 0.5, np.minimum(values[:, :5], 1e6), 0.0)
    total = gases.sum(axis=1)
    shares = gases / np.maximum(total, 0.5)[:, None]
    logs = np.log(shares + 0.001)
    h2, ch4, c2h6, c2h4, c2h2 = logs.T
    ratios = [c2h2 - c2h4, ch4 - h2, c2h4 - c2h6]
    triangle = shares[:, [1, 3, 4]] / (shares[:, [1, 3, 4]].sum(axis=1, keepdims=True) + 0.001)
    sides = [ratios[which] - np.log(limit) for which, limit in [(0, 0.1), (0, 3), (1, 0.1), (1, 1), (2, 1), (2, 3)]]
    sides += [triangle[:, 2] / 0.04 - 1, triangle[:, 2] / 0.14 - 1, triangle[:, 1] / 0.215 - 1, 4 * triangle[:, 1] - 2]
    smooth = [logs - logs.mean(axis=1, keepdims=True), np.sqrt(shares), triangle, np.log(total.clip(30, 1e4)), *ratios]
    return np.column_stack([*smooth, *np.clip(np.array(sides) / 0.08, -1, 1)])


def square_distances(inputs, centres, sigma):
    return (((inputs[:, None].astype(float) - np.array(centres)) / sigma) ** 2).sum(axis=2)


def pnn(distances, weights):
    sums = softmax(-distances / 2, axis=1) @ np.array(weights, float)
    return sums / sums.sum(axis=1, keepdims=True)


def bpnn_scores(inputs, hidden, output):
    return expit(inputs.astype(float) @ hidden[:-1] + hidden[-1]) @ output[:-1] + output[-1]


def run(learned, values):
    """Return each network's probabilities, and the distance to the nearest centre."""
    inputs = features(values)
    distances = square_distances(inputs, [centre.position for centre in learned.centres], learned.sigma)
    hidden = np.array([[*unit.inputs, unit.bias] for unit in learned.hidden_units]).T
    output = np.array([*(unit.outputs for unit in learned.hidden_units), learned.output_bias])
    by_pnn = pnn(distances, [centre.weights for centre in learned.centres])
    return by_pnn, softmax(bpnn_scores(inputs, hidden, output), axis=1), np.sqrt(distances.min(axis=1))
