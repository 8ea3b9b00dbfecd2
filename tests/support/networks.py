"""The models in plain float64, written from their description, for the kernels to be held to."""

import numpy as np
from scipy.special import expit, logsumexp, softmax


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


def run_format_1(learned, values):
    """Return each network's probabilities, and the distance to the nearest centre."""
    inputs = features(values)
    distances = square_distances(inputs, [centre.position for centre in learned.centres], learned.sigma)
    hidden = np.array([[*unit.inputs, unit.bias] for unit in learned.hidden_units]).T
    output = np.array([*(unit.outputs for unit in learned.hidden_units), learned.output_bias])
    by_pnn = pnn(distances, [centre.weights for centre in learned.centres])
    return by_pnn, softmax(bpnn_scores(inputs, hidden, output), axis=1), np.sqrt(distances.min(axis=1))


def run(learned, values):
    """Return each network's probabilities, the fused ones, and the distance to the nearest familiar mix."""
    gases = np.where(values[:, :5] >= 0.5, np.minimum(values[:, :5], 1e6), 0.0)
    logs = np.log(np.maximum(gases, 0.5))

    def log_density(centres):
        distances = square_distances(logs, [centre.position for centre in centres], learned.sigma)
        return logsumexp([centre.log_weight for centre in centres] - distances / 2, axis=1)

    def unit_sum(question):
        return question.bias + sum(unit.output * expit(logs @ unit.inputs + unit.bias) for unit in question.units)

    by_pnn = np.array([log_density(question.yes) - log_density(question.no) for question in learned.questions])
    by_bpnn = np.array(list(map(unit_sum, learned.questions)))
    roots = np.sqrt(gases / np.maximum(gases.sum(axis=1, keepdims=True), 0.5))
    distance = np.sqrt(square_distances(roots, learned.familiar_mixes, 1).min(axis=1))
    return *(probabilities(logs, answers) for answers in (by_pnn, by_bpnn, (by_pnn + by_bpnn) / 2)), distance


def probabilities(logs, answers):
    (h2, _, c2h6, c2h4, c2h2), (pd, discharge, arc, t2, t3) = logs.T, answers
    thermal = np.array([0 * t2, t2, t2 + np.minimum(t3, 4 * (c2h4 - c2h6) - 2)])
    pd = np.min([pd, 4 * (h2 - c2h6) - 2, np.maximum(-thermal[1:].max(axis=0) / 2, 4 * (np.log(20) - c2h4))], axis=0)
    discharge = np.minimum(discharge, np.maximum(4 * (h2 - c2h6) - 2, 6 * (c2h2 - c2h6) - 1))
    discharges = discharge + logsumexp(thermal, axis=0) + np.log(expit([-arc, arc]))
    scores = [pd + thermal.max(axis=0), *discharges, *thermal]
    return softmax(scores, axis=0).T
