"""The back-propagation network: one hidden layer of sigmoid units."""

from edgephm.diagnosis.lanes import Sheet, exp, inlined, load, spread, store
from edgephm.diagnosis.layers import BLOCK, Weights, exponentiate, normalise, sigmoid, weigh
from edgephm.jit import kernel


@kernel()
def feed_forward(hidden: Weights, output: Weights, inputs: Sheet, activations: Sheet, scores: Sheet) -> None:
    """Leave the hidden layer's activations, and a score for each fault."""
    weigh(hidden, inputs, activations)
    sigmoid(activations)
    weigh(output, activations, scores)


@inlined
def sum_blocks(output: Weights, sums: Sheet, scores: Sheet) -> None:
    """Finish one set of lanes from the hidden layer's sums, where each score weighs only its own block of units."""
    for place in range(len(sums) // BLOCK):
        score = spread(output[-1, place])
        for unit in range(place * BLOCK, (place + 1) * BLOCK):
            score = score + output[unit, place] / (1.0 + exp(0.0 - load(sums, unit, 0)))
        store(scores, place, 0, score)


@kernel()
def softmax(scores: Sheet) -> None:
    exponentiate(scores)
    normalise(scores)
