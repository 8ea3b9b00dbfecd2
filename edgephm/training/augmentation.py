"""What the shipped networks learn from: the cases measured again and again, and made-up ones for what is known."""

from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.duval import DETECTABLE_PPM
from edgephm.diagnosis.layers import softmax
from edgephm.diagnosis.matrices import Matrix, as_matrix, new_matrix
from edgephm.diagnosis.questions import N_QUESTIONS, score_faults, take_logarithms
from edgephm.reading import C2H2, C2H4, C2H6, FAULTS, H2, N_KEY_GASES
from edgephm.training.cases import Cases
from edgephm.training.labels import Label
from edgephm.training.metrics import SAME_FAMILY

_GAS_ERROR: Final = 0.15  # of one gas, as a standard deviation of its logarithm
_DILUTION: Final = 0.7  # likewise, of all gases together
# Alarms name a rise, which is far less gas than a case has. This share of the examples is scaled to about so many ppm.
_RISES: Final = 0.3
_RISE_PPM: Final = 60.0
_WRONG_LABELS: Final = 0.05
_COARSE_WEIGHT: Final = 0.3
# Published collections overdo T3. At 0 their mix of faults is taken as it is; at 1 all faults count alike.
_BALANCE: Final = 0.25
_ARC_WEIGHT: Final = 1.1  # beside D1, because to miss an arc is the worse error
_TEXTBOOK_WEIGHT: Final = 400  # in cases; but never more than half of those given
_KEY_GAS_PPM: Final = (2.0, 10.0, 100.0, 1000.0)
_KEY_GAS_CASES: Final = 1000  # among so many, a made-up mix counts as much as a case
_NUDGE: Final = 2.0**-7

_D1, _D2 = FAULTS.index("D1"), FAULTS.index("D2")


@dataclass(frozen=True)
class TrainingSet:
    """Matrices, with an example in each column, in random order."""

    logs: Matrix  # [gas]
    chances: Matrix  # [fault]: how likely the label is, if this is the fault
    among: Matrix  # [fault]: 1 for those that the label chooses between

    def __len__(self) -> int:
        return int(self.logs.shape[1])

    def batch(self, number: int, size: int) -> "TrainingSet":
        start = number * size % len(self)
        return TrainingSet(
            *(matrix[:, start : start + size].copy() for matrix in (self.logs, self.chances, self.among))
        )

    def cost(self, answers: Matrix) -> float:
        """Return the mean negative logarithm of the labels' likelihood."""
        scores = new_matrix(len(FAULTS), len(self))
        score_faults(self.logs, answers, scores)
        return float(-np.log((self._probabilities(scores) * self.chances).sum(axis=0)).mean())

    def errors(self, answers: Matrix) -> Matrix:
        """Return the cost's derivative by each answer.

        A nudge to each gives the slopes of the scores, so that how they are made is written only once.
        """
        nudges = _NUDGE * np.eye(len(answers), N_QUESTIONS + 1, dtype=np.float32)
        nudged = (answers[:, None] + nudges[:, :, None]).reshape(len(answers), -1)
        matrix = new_matrix(len(FAULTS), nudged.shape[1])
        score_faults(np.tile(self.logs, N_QUESTIONS + 1), nudged, matrix)
        scores = matrix.reshape(len(FAULTS), N_QUESTIONS + 1, -1)
        before = self._probabilities(scores[:, -1].copy())
        after = before * self.chances
        by_score = (before - after / after.sum(axis=0)) / (_NUDGE * len(self))
        errors = np.zeros_like(answers)
        errors[:N_QUESTIONS] = np.einsum("fql,fl->ql", scores[:, :-1] - scores[:, -1:], by_score)
        return errors

    def _probabilities(self, scores: Matrix) -> Matrix:
        softmax(scores)
        scores *= self.among
        return np.asarray(scores / scores.sum(axis=0))


def augment(cases: Cases, count: int, random: np.random.Generator) -> TrainingSet:
    """Vary the cases as other instruments and oil volumes would."""
    labelled, (textbook, shares) = cases + _key_gas_cases(), _textbook_cases(cases)
    by_key_gas = np.full(len(labelled) - len(cases), min(1.0, len(cases) / _KEY_GAS_CASES))
    weights = np.concatenate([_weights(cases), by_key_gas, shares * min(_TEXTBOOK_WEIGHT, len(cases) / 2)])
    chosen, every = random.choice(len(weights), count, p=weights / weights.sum()), labelled + textbook
    gases = np.where(every.gases >= DETECTABLE_PPM, every.gases, 0.0)[chosen]
    rises = random.random(count) < _RISES
    gases[rises] *= _RISE_PPM / np.maximum(gases[rises].sum(axis=1, keepdims=True), _RISE_PPM)
    gases *= np.exp(random.normal(0, _GAS_ERROR, gases.shape) + random.normal(0, _DILUTION, (count, 1)))
    logs = new_matrix(N_KEY_GASES, count)
    take_logarithms(as_matrix(gases.T), logs)
    allowed = every.allowed[chosen].T
    chances = allowed * (1 - _WRONG_LABELS) + _WRONG_LABELS * allowed.mean(axis=0)
    return TrainingSet(logs, as_matrix(chances), as_matrix(SAME_FAMILY @ allowed | (chosen < len(labelled))))


def _weights(cases: Cases) -> NDArray[np.float64]:
    counts = np.maximum(cases.allowed[cases.exact].sum(axis=0), 1.0)
    counts[[_D1, _D2]] = counts[[_D1, _D2]].mean()  # so that balancing does not move the line between them
    by_fault = (counts.mean() / counts) ** _BALANCE
    by_fault[_D2] *= _ARC_WEIGHT
    return np.where(cases.exact, by_fault[cases.faults], _COARSE_WEIGHT)


def _textbook_cases(cases: Cases) -> tuple[Cases, NDArray[np.float64]]:
    """Label the cases again, each within its own family, and return shares that make every such fault count alike.

    Most collections have few T1 and T2, and each draws its own line between D1 and D2. Temperature goes by C2H4/C2H6,
    where T3 starts at 3 in DL/T 722 and at 4 in IEC 60599; discharges go by Duval's triangle.
    """
    _, ch4, c2h6, c2h4, c2h2 = np.maximum(cases.gases, DETECTABLE_PPM).T
    ratio, arc = c2h4 / c2h6, c2h4 >= 0.23 * (ch4 + c2h4 + c2h2)
    by_rule = np.column_stack([np.zeros_like(arc), ~arc, arc, ratio < 1, (ratio >= 1) & (ratio < 4), ratio >= 3])
    allowed = by_rule & (cases.allowed @ SAME_FAMILY)
    relabelled = Cases(cases.gases, allowed, cases.origins)[allowed.any(axis=1)]
    shares = 1 / relabelled.allowed.sum(axis=0)[relabelled.faults]
    return relabelled, shares / shares.sum()


def _key_gas_cases() -> Cases:
    """Mixes of one or two gases, by the key-gas rule and the triangle. A small rise often is one; no case is."""
    gases, allowed = [], []
    for pair, ppm in product(combinations_with_replacement(range(N_KEY_GASES), 2), _KEY_GAS_PPM):
        gases.append([ppm if gas in pair else 0.0 for gas in range(N_KEY_GASES)])
        allowed.append([fault in _key_gas_label(set(pair)) for fault in FAULTS])
    return Cases(np.array(gases), np.array(allowed), np.full(len(gases), ""))


def _key_gas_label(gases: set[int]) -> Label:
    if C2H2 in gases:
        return ("D1", "D2")
    if C2H4 in gases:
        return ("T3",) if gases == {C2H4} else ("T1", "T2", "T3")
    if H2 in gases:
        return ("PD",) if C2H6 not in gases else ("PD", "T1")
    return ("T1",)
