"""The back-propagation network: one hidden layer of sigmoid units."""

from edgephm.diagnosis.lanes import Sheet
from edgephm.diagnosis.layers import Weights, exponentiate, normalise, sigmoid, weigh
from edgephm.jit import kernel


@kernel()
def feed_forward(hidden: Weights, output: Weights, inputs: Sheet, activations: Sheet, scores: Sheet) -> None:
    """Leave the hidden layer's activations, and a score for each fault."""
    weigh(hidden, inputs, activations)
    sigmoid(activations)
    weigh(output, activations, scores)


@kernel()
def softmax(scores: Sheet) -> None:
    exponentiate(scores)
    normalise(scores)
