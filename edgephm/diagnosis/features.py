"""The 27 features of the five key gases that a model of format 1 sees. `evaluate` tries the papers' networks on them.

All but one depend only on the gases' shares, so that a rise of 20 ppm looks like the same mix at 2,000.
"""

import math
from typing import Final

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from edgephm.diagnosis.duval import DETECTABLE_PPM
from edgephm.diagnosis.layers import sum_of_rows
from edgephm.diagnosis.matrices import (
    ONE,
    Matrix,
    Value,
    columns,
    inlined,
    log,
    maximum,
    minimum,
    new_matrix,
    vectorised,
)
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
    gather(np.ascontiguousarray(values, dtype=np.float64), gases)
    fill_features(gases, features)
    return features


@inlined
def detected(value: float) -> float:
    """Return ppm, with one value for every way of saying that a gas was not found."""
    return min(value, MAX_PPM) if value >= DETECTABLE_PPM else 0.0


@kernel()
def gather(values: NDArray[np.float64], gases: Matrix) -> None:
    for reading in range(len(values)):
        for gas in range(N_KEY_GASES):
            gases[gas, reading] = detected(values[reading, gas])


@inlined
def per_ppm(gases: Matrix, column: int) -> Value:
    """Return the share of the key gases that one ppm is."""
    return ONE / maximum(sum_of_rows(gases, N_KEY_GASES, column), DETECTABLE_PPM)


@vectorised
def fill_features(gases: Matrix, features: Matrix) -> None:
    trace = float32(TRACE_SHARE)
    for gas in range(N_KEY_GASES):
        for column in columns(gases):
            share = gases[gas, column] * per_ppm(gases, column)
            features[LOG_SHARES + gas, column], features[ROOT_SHARES + gas, column] = log(share + trace), np.sqrt(share)
    for column in columns(gases):
        mean_log = sum_of_rows(features, N_KEY_GASES, column) * float32(1 / N_KEY_GASES)
        for gas in range(N_KEY_GASES):
            features[LOG_SHARES + gas, column] -= mean_log
    for column in columns(gases):
        total, scale = sum_of_rows(gases, N_KEY_GASES, column), per_ppm(gases, column)
        features[LOG_TOTAL, column] = log(minimum(maximum(total, LEAST_TOTAL), MOST_TOTAL))
        per_corner = scale / ((gases[CH4, column] + gases[C2H4, column] + gases[C2H2, column]) * scale + trace)
        features[TRIANGLE, column] = gases[CH4, column] * per_corner
        features[TRIANGLE + 1, column] = gases[C2H4, column] * per_corner
        features[TRIANGLE + 2, column] = gases[C2H2, column] * per_corner
    for place, (upper, lower) in enumerate(((C2H2, C2H4), (CH4, H2), (C2H4, C2H6))):
        for column in columns(gases):
            ratio = features[LOG_SHARES + upper, column] - features[LOG_SHARES + lower, column]
            features[LOG_RATIOS + place, column] = ratio
    for place, (feature, boundary, width) in enumerate(BOUNDARIES):
        for column in columns(gases):
            side = (features[feature, column] - float32(boundary)) * float32(1 / width)
            features[STEPS + place, column] = minimum(maximum(side, -1.0), 1.0)
