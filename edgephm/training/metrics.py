"""Scores answers against labels. No answer counts as wrong. Accuracies and coverage are percentages."""

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.model import COVERAGE
from edgephm.reading import FAMILY, FAULTS

_CALIBRATION_BINS: Final = 10
SAME_FAMILY: Final = np.array([[FAMILY[fault] == FAMILY[other] for other in FAULTS] for fault in FAULTS])


class Predictions(NamedTuple):
    """What a method said of some cases, beside their labels. Each is [case, fault]."""

    outputs: NDArray[np.floating]  # probabilities or the like; all 0 for no answer
    allowed: NDArray[np.bool_]

    def where(self, chosen: NDArray[np.bool_]) -> "Predictions":
        return Predictions(self.outputs[chosen], self.allowed[chosen])

    def exact(self) -> "Predictions":
        """Leave out the cases with coarse labels."""
        return self.where(self.allowed.sum(axis=1) == 1)

    def named(self) -> NDArray[np.bool_]:
        """Return the faults that come first: one, or several where a method cannot tell them apart."""
        return np.asarray((self.outputs == self.outputs.max(axis=1, keepdims=True)) & (self.outputs > 0))

    def right(self) -> NDArray[np.bool_]:
        return self._within(self.allowed)

    def accuracy(self) -> float | None:
        return percent(self.right())

    def family_accuracy(self) -> float | None:
        return percent(self._within(self.allowed @ SAME_FAMILY))

    def accuracy_by_fault(self) -> dict[str, float | None]:
        return {fault: percent(self.right()[self.allowed[:, place]]) for place, fault in enumerate(FAULTS)}

    def arcs_called_d1(self) -> float | None:
        """The dangerous error."""
        return percent(self.named()[self.allowed[:, FAULTS.index("D2")], FAULTS.index("D1")])

    def squared_error(self) -> float:
        """The papers' MSE, against one-hot targets."""
        return float(((self.outputs - self.allowed) ** 2).sum(axis=1).mean())

    def calibration_error(self) -> float:
        """How far the first answer's probability is from its accuracy, on average over ten equal bins."""
        confidence = self.outputs.max(axis=1)
        bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.intp)
        return float(np.abs(np.bincount(bins, confidence - self.right())).sum() / len(confidence))

    def candidates(self) -> NDArray[np.bool_]:
        rivals = self.outputs[:, None, :]
        return np.asarray((rivals * (rivals > self.outputs[:, :, None])).sum(axis=2) < COVERAGE)

    def coverage(self) -> float | None:
        return percent(np.asarray((self.candidates() & self.allowed).any(axis=1)))

    def _within(self, accepted: NDArray[np.bool_]) -> NDArray[np.bool_]:
        named = self.named()
        return np.asarray(named.any(axis=1) & ~(named & ~accepted).any(axis=1))


def pooled(parts: list[Predictions]) -> Predictions:
    return Predictions(np.vstack([part.outputs for part in parts]), np.vstack([part.allowed for part in parts]))


def percent(hits: NDArray[np.bool_]) -> float | None:
    return round(100 * float(hits.mean()), 1) if len(hits) else None
