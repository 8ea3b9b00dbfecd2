"""Made-up cases of one or two gases, labelled by the textbook rule for key gases.

A small rise often shows in only one or two gases. No collection of cases has such mixes, and a model left to guess
would call ethane alone a discharge.
"""

from itertools import combinations_with_replacement, product
from typing import Final

import numpy as np

from edgephm.diagnosis.features import GAS_COUNT
from edgephm.reading import C2H2, C2H4, FAULTS, H2
from edgephm.training.cases import Cases
from edgephm.training.labels import Label

_LEVELS_PPM: Final = (10.0, 100.0, 1000.0)


def key_gas_cases() -> Cases:
    gases, allowed = [], []
    for pair, ppm in product(combinations_with_replacement(range(GAS_COUNT), 2), _LEVELS_PPM):
        gases.append([ppm if gas in pair else 0.0 for gas in range(GAS_COUNT)])
        allowed.append([fault in _label(set(pair)) for fault in FAULTS])
    return Cases(np.array(gases), np.array(allowed), np.full(len(gases), ""))


def _label(gases: set[int]) -> Label:
    if C2H2 in gases:
        return ("D1", "D2")
    if C2H4 in gases:
        return ("T3",) if gases == {C2H4} else ("T1", "T2", "T3")
    if H2 in gases:
        return ("PD",) if gases == {H2} else ("PD", "T1")
    return ("T1",)
