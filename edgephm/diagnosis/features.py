"""The 27 features of the five key gases that a model of format 1 sees. `evaluate` tries the papers' networks on them.

All but one depend only on the gases' shares, so that a rise of 20 ppm looks like the same mix at 2,000.
"""

import math
from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.duval import DETECTABLE_PPM
from edgephm.diagnosis.lanes import LANES, Matrix, inlined, load, log, maximum, minimum, new_matrix, sqrt, store
from edgephm.diagnosis.layers import sum_of_rows
from edgephm.jit import kernel
from edgephm.reading import C2H2, C2H4, C2H6, CH4, H2, MAX_PPM, N_KEY_GASES

# The first row of each group of features, and the number of rows.
LOG_SHARES, ROOT_SHARES, TRIANGLE, LOG_TOTAL, LOG_RATIOS, STEPS, N_FEATURES = 0, 5, 10, 13, 14, 17, 27

TRACE_SHARE: Final = 0.001  # a smaller share is as good as none
LEAST_TOTAL: Final = 30.0  # few labelled cases lie outside these totals, in ppm
MOST_TOTAL: Final = 10_000.0
_STEP_WIDTH: Final = 0.08
# Where the ratio codes and triangle 1 change their answer: (feature, boundary, half the width of the step).
BOUNDARIES: Final = (
    (LOG_RATIOS, math.log(0.1), _STEP_WIDTH),
    (LOG_RATIOS, math.log(3), _STEP_WIDTH),
    (LOG_RATIOS + 1, math.log(0.1), _STEP_WIDTH),
    (LOG_RATIOS + 1, 0.0, _STEP_WIDTH),
    (LOG_RATIOS + 2, 0.0, _STEP_WIDTH),
    (LOG_RATIOS + 2, math.log(3), _STEP_WIDTH),
    (TRIANGLE + 2, 0.04, 0.04 * _STEP_WIDTH),
    (TRIANGLE + 2, 0.14, 0.14 * _STEP_WIDTH),
    (TRIANGLE + 1, 0.215, 0.215 * _STEP_WIDTH),
    (TRIANGLE + 1, 0.5, 0.25 * _STEP_WIDTH),
)


def features_of(values: NDArray[np.float64]) -> NDArray[np.float32]:
    """Return [feature, reading] for rows that start with the key gases."""
    gases, features = new_matrix(N_KEY_GASES, len(values)), new_matrix(N_FEATURES, len(values))
    gather(np.ascontiguousarray(values, dtype=np.float64), 0, len(values), gases)
    fill_features(gases, features)
    return features[:, : len(values)]


@inlined
def detected(value: float) -> float:
    """Return ppm, with one value for every way of saying that a gas was not found."""
    return min(value, MAX_PPM) if value >= DETECTABLE_PPM else 0.0


@kernel()
def gather(values: NDArray[np.float64], first: int, count: int, gases: Matrix) -> None:
    for column in range(count):
        for gas in range(N_KEY_GASES):
            gases[gas, column] = detected(values[first + column, gas])


@kernel()
def fill_features(gases: Matrix, features: Matrix) -> None:
    for start in range(0, gases.shape[1], LANES):
        total = sum_of_rows(gases, N_KEY_GASES, start)
        store(features, LOG_TOTAL, start, log(minimum(maximum(total, LEAST_TOTAL), MOST_TOTAL)))
        per_ppm = 1.0 / maximum(total, DETECTABLE_PPM)
        for gas in range(N_KEY_GASES):
            share = load(gases, gas, start) * per_ppm
            store(features, LOG_SHARES + gas, start, log(share + TRACE_SHARE))
            store(features, ROOT_SHARES + gas, start, sqrt(share))
        mean_log = sum_of_rows(features, N_KEY_GASES, start) * (1 / N_KEY_GASES)
        for gas in range(N_KEY_GASES):
            store(features, LOG_SHARES + gas, start, load(features, LOG_SHARES + gas, start) - mean_log)

        corners = (load(gases, CH4, start), load(gases, C2H4, start), load(gases, C2H2, start))
        per_corner = per_ppm / ((corners[0] + corners[1] + corners[2]) * per_ppm + TRACE_SHARE)
        for place, corner in enumerate(corners):
            store(features, TRIANGLE + place, start, corner * per_corner)
        for place, (upper, lower) in enumerate(((C2H2, C2H4), (CH4, H2), (C2H4, C2H6))):
            ratio = load(features, LOG_SHARES + upper, start) - load(features, LOG_SHARES + lower, start)
            store(features, LOG_RATIOS + place, start, ratio)
        for place, (feature, boundary, width) in enumerate(BOUNDARIES):
            side = (load(features, feature, start) - boundary) * (1 / width)
            store(features, STEPS + place, start, minimum(maximum(side, -1.0), 1.0))
