"""Tables whose first matching row gives the answer: the form of the Duval triangles and the ratio methods."""

import math
from collections.abc import Sequence
from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.answers import CODE, NO_ANSWER
from edgephm.jit import kernel

Range = tuple[float, float]
Rule = tuple[str, Range, Range, Range] | tuple[str, Range, Range, Range, Range]

ANY: Final[Range] = (-math.inf, math.inf)
_VARIABLES: Final = 4
# 0.3 / 3 falls short of 0.1 in binary. This much slack puts a value typed on a line where the table says it belongs.
SLACK: Final = 1e-11


def below(limit: float) -> Range:
    return -math.inf, limit - SLACK


def above(limit: float) -> Range:
    return limit + SLACK, math.inf


def at_least(limit: float) -> Range:
    return limit - SLACK, math.inf


def span(low: float, high: float) -> Range:
    """From `low` up to, but not including, `high`."""
    return low - SLACK, high - SLACK


def within(low: float, high: float) -> Range:
    """Both ends included."""
    return low - SLACK, high + SLACK


def between(low: float, high: float) -> Range:
    """Neither end included."""
    return low + SLACK, high - SLACK


def packed(rules: Sequence[Rule]) -> NDArray[np.float64]:
    """Lay rules out for `first_match`: in each row the answer's code, then the two ends of each range."""
    padded = [(CODE[answer], [*ranges, ANY][:_VARIABLES]) for answer, *ranges in rules]
    return np.array([[code, *np.ravel(np.array(ranges))] for code, ranges in padded])


@kernel()
def first_match(rules: NDArray[np.float64], first: float, second: float, third: float, fourth: float) -> int:
    """Return the code of the first row that holds all four values. NaN, for a gas not measured, matches none."""
    for row in range(len(rules)):
        if (
            rules[row, 1] <= first <= rules[row, 2]
            and rules[row, 3] <= second <= rules[row, 4]
            and rules[row, 5] <= third <= rules[row, 6]
            and rules[row, 7] <= fourth <= rules[row, 8]
        ):
            return int(rules[row, 0])
    return NO_ANSWER
