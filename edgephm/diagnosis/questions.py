"""The five questions that the networks answer, what physics says of each, and how the answers name a fault.

Each answer is the logarithm of the odds for yes. Whatever the networks have learned, answers that keep to `SLOPES`
give names and probabilities that obey the physics, since every step here keeps their order.
"""

import math
from typing import Final

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from edgephm.diagnosis.duval import DETECTABLE_PPM
from edgephm.diagnosis.matrices import ONE, Matrix, columns, exp, log, maximum, minimum, vectorised
from edgephm.reading import C2H2, C2H4, C2H6, H2, N_KEY_GASES

N_QUESTIONS: Final = 5
IS_PD, IS_DISCHARGE, IS_ARC, IS_T2, IS_T3 = range(N_QUESTIONS)
# The faults that mean yes, and those that mean no.
SIDES: Final = (
    (("PD",), ("T1", "T2", "T3")),
    (("D1", "D2"), ("T1", "T2", "T3")),
    (("D2",), ("D1",)),
    (("T2",), ("T1",)),
    (("T3",), ("T2",)),
)

# Of an answer, by the logarithm of one gas. At this slope an error of 15% cannot move a probability by 0.4.
STEEPEST: Final = 4.0
_UP, _DOWN, _FREE, _NONE = (0, 1), (-1, 0), (-1, 1), (0, 0)
# [question, gas, least and most]: what more of a gas may do to an answer.
SLOPES: Final[NDArray[np.float32]] = STEEPEST * np.array(
    [  # H2    CH4    C2H6   C2H4   C2H2
        [_UP,   _FREE, _FREE, _DOWN, _NONE],
        [_UP,   _FREE, _FREE, _DOWN, _UP],
        [_FREE, _FREE, _FREE, _UP,   _NONE],
        [_NONE, _FREE, _FREE, _UP,   _NONE],
        [_NONE, _FREE, _FREE, _UP,   _NONE],
    ],
    np.float32,
)  # fmt: skip

# The best answer that a fault can get while its own gas, hydrogen or ethylene, only equals ethane.
LEVEL_WITH_ETHANE: Final = -2.0
# No oil gives off acetylene by itself. So ethane holds it back barely enough to keep a discharge from the name, and
# lets go as steeply as the bound on an error of 15% allows.
C2H2_LEVEL_WITH_ETHANE: Final = -1.0
C2H2_OVER_ETHANE: Final = 6.0
# With less ethylene than this, the ratios of the hydrocarbons are no proof of a hot spot under hydrogen.
HOT_SPOT_C2H4_PPM: Final = 20.0
_LOG_HOT_SPOT: Final = float32(math.log(HOT_SPOT_C2H4_PPM))


@vectorised
def take_logarithms(gases: Matrix, logs: Matrix) -> None:
    """A gas that was not detected stands at the detection limit, so nothing jumps as it appears."""
    for gas in range(N_KEY_GASES):
        for column in columns(gases):
            logs[gas, column] = log(maximum(gases[gas, column], DETECTABLE_PPM))


@vectorised
def score_faults(logs: Matrix, answers: Matrix, scores: Matrix) -> None:
    """Give each of FAULTS the logarithm of its odds against the likeliest thermal fault."""
    steepest = float32(STEEPEST)
    for column in columns(logs):
        h2, c2h6, c2h4, c2h2 = logs[H2, column], logs[C2H6, column], logs[C2H4, column], logs[C2H2, column]
        ceiling = float32(LEVEL_WITH_ETHANE) - steepest * c2h6

        t2 = answers[IS_T2, column]
        t3 = t2 + minimum(answers[IS_T3, column], ceiling + steepest * c2h4)
        hot = maximum(t2, t3)
        thermal = maximum(hot, 0.0)
        by_h2 = ceiling + steepest * h2
        by_c2h2 = float32(C2H2_LEVEL_WITH_ETHANE) + float32(C2H2_OVER_ETHANE) * (c2h2 - c2h6)
        discharge = minimum(answers[IS_DISCHARGE, column], maximum(by_h2, by_c2h2))
        arc = answers[IS_ARC, column]
        no_hot_spot = maximum(hot * float32(-0.5), steepest * (_LOG_HOT_SPOT - c2h4))  # `hot` may be twice the steepest
        pd = minimum(minimum(answers[IS_PD, column], by_h2), no_hot_spot)

        t1, t2, t3 = -thermal, t2 - thermal, t3 - thermal
        d1, d2 = minimum(-arc, 0.0), minimum(arc, 0.0)
        # Family against family, so that how either one divides does not move their totals.
        discharge = discharge + log((exp(t1) + exp(t2) + exp(t3)) / (ONE + exp(d1 + d2)))
        scores[0, column], scores[1, column], scores[2, column] = pd, discharge + d1, discharge + d2
        scores[3, column], scores[4, column], scores[5, column] = t1, t2, t3
