"""The teacher of the shipped networks: kernel logistic regression, which is accurate but holds every case.

It takes coarse labels as they are, expects some labels to be wrong, and is calibrated on cases that it has not seen.
"""

from typing import Final

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize, minimize_scalar
from scipy.special import softmax
from sklearn.metrics.pairwise import euclidean_distances

from edgephm.diagnosis.features import features_of
from edgephm.reading import FAULTS
from edgephm.training.cases import Cases
from edgephm.training.folds import shuffled_folds
from edgephm.training.key_gases import key_gas_cases

_MOST_LANDMARKS: Final = 1500  # beyond this many cases, cost grows only in proportion
_LOCAL_VARIANCE: Final = 4.0
_LOCAL_DECAY: Final = 0.45  # for each standard deviation of distance
_LINEAR_VARIANCE: Final = 0.02
_JITTER: Final = 1e-3
_WRONG_LABELS: Final = 0.03
_COARSE_WEIGHT: Final = 0.3
# Published collections overdo T3. At 0 their mix of faults is taken as it is; at 1 all faults count alike.
_BALANCE: Final = 0.5
_ITERATIONS: Final = 50
_SHARPNESS_BOUNDS: Final = (0.5, 2.0)
_LEAST_SPREAD: Final = 0.1
_CHUNK: Final = 2048


class Teacher:
    def __init__(self, cases: Cases, random: np.random.Generator) -> None:
        self.cases = cases = cases + key_gas_cases()
        features = features_of(cases.gases).astype(np.float64)
        self.mean = features.mean(axis=1, keepdims=True)
        self.spread = np.maximum(features.std(axis=1, keepdims=True), _LEAST_SPREAD)
        self._landmarks = self.standardised(random.permutation(cases.gases)[:_MOST_LANDMARKS]).T.astype(np.float64)
        prior = self._covariance(self._landmarks) + _JITTER * np.eye(len(self._landmarks))
        root = cholesky(prior, lower=True)
        whitened = solve_triangular(root, self._covariance(self.standardised(cases.gases).T).T, lower=True)
        self._coefficients = solve_triangular(root.T, _most_probable(whitened.astype(np.float32), cases))

    def standardised(self, gases: NDArray[np.float64]) -> NDArray[np.float32]:
        """Return [feature, case], at mean 0 and spread 1 over the training cases."""
        return np.ascontiguousarray((features_of(gases) - self.mean) / self.spread, dtype=np.float32)

    def scores(self, gases: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return [case, fault]: logarithms of probabilities, but for a constant."""
        chunks = np.array_split(self.standardised(gases).T, len(gases) // _CHUNK + 1)
        return np.vstack([self._covariance(chunk) @ self._coefficients for chunk in chunks])

    def _covariance(self, points: NDArray[np.floating]) -> NDArray[np.float64]:
        points = points.astype(np.float64)
        local = np.exp(-_LOCAL_DECAY * euclidean_distances(points, self._landmarks))
        return np.asarray(_LOCAL_VARIANCE * local + (_LINEAR_VARIANCE * points) @ self._landmarks.T + 1)


def _most_probable(whitened: NDArray[np.float32], cases: Cases) -> NDArray[np.float64]:
    """Find the latent weights, under a standard normal prior, that best explain the labels."""
    chance = cases.allowed * (1 - _WRONG_LABELS) + _WRONG_LABELS * cases.allowed.mean(axis=1, keepdims=True)
    counts = np.maximum(cases.allowed[cases.exact].sum(axis=0), 1)
    weights = np.where(cases.exact, (counts.mean() / counts[cases.faults]) ** _BALANCE, _COARSE_WEIGHT)[:, None]

    def cost(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        latent = flat.reshape(-1, len(FAULTS))
        probabilities = softmax((whitened.T @ latent.astype(np.float32)).astype(np.float64), axis=1)
        likelihood = (probabilities * chance).sum(axis=1, keepdims=True)
        errors = weights * probabilities * (1 - chance / likelihood)
        gradient = whitened @ errors.astype(np.float32) + latent
        return flat @ flat / 2 - (weights * np.log(likelihood)).sum(), gradient.ravel()

    start = np.zeros(len(whitened) * len(FAULTS))
    found = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS})
    return np.asarray(found.x).reshape(-1, len(FAULTS))


def calibrate(cases: Cases, random: np.random.Generator) -> float:
    """Return the factor on a teacher's scores that has the least Brier score on cases held out of `cases`."""
    scores = np.empty(cases.allowed.shape)
    for held in shuffled_folds(cases, int(random.integers(2**31))):
        scores[held] = Teacher(cases[~held], random).scores(cases.gases[held])

    def brier(sharpness: float) -> float:
        return float(((softmax(sharpness * scores, axis=1) - cases.allowed)[cases.exact] ** 2).sum())

    return float(minimize_scalar(brier, bounds=_SHARPNESS_BOUNDS, method="bounded").x)
