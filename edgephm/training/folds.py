"""Ways to hold cases out. Each gives, for every fold, which cases are held out."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.training.cases import LEAST_CASES, Cases

FOLDS: Final = 5


def shuffled_folds(cases: Cases, seed: int) -> list[NDArray[np.bool_]]:
    """Deal the cases into folds that each have their share of every label."""
    order = np.lexsort((np.random.default_rng(seed).random(len(cases)), *cases.allowed.T))
    fold = np.empty(len(cases), np.intp)
    fold[order] = np.arange(len(cases)) % FOLDS
    return [fold == number for number in range(FOLDS)]


def origin_folds(cases: Cases) -> list[NDArray[np.bool_]]:
    """Hold out each origin that has exact labels, coarse ones and all; several together if there are many."""
    origins = np.unique(cases.origins[cases.exact])
    folds = [np.isin(cases.origins, origins[number::FOLDS]) for number in range(min(FOLDS, len(origins)))]
    return [held for held in folds if _can_teach(cases[cases.exact & ~held])]


def _can_teach(cases: Cases) -> bool:
    return len(cases) >= LEAST_CASES and len(set(cases.faults)) > 1
