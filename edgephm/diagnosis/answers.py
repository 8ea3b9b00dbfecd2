"""The methods, everything that they can answer, and which faults each answer agrees with."""

from itertools import product
from typing import Final, NamedTuple

from edgephm.reading import FAULT_WORDS, FAULTS

METHOD_NAMES: Final = {
    "pnn": "PNN",
    "bpnn": "BPNN",
    "triangle1": "Duval triangle 1",
    "triangle3": "Duval triangle 3",
    "triangle4": "Duval triangle 4",
    "triangle5": "Duval triangle 5",
    "pentagon1": "Duval pentagon 1",
    "pentagon2": "Duval pentagon 2",
    "iec_ratio": "IEC 60599 ratios",
    "rogers": "Rogers ratios",
    "doernenburg": "Doernenburg ratios",
    "dlt722": "DL/T 722 ratios",
    "key_gas": "Key gas",
    "dlt722_code": "DL/T 722 code",
}
METHODS: Final = tuple(METHOD_NAMES)


class Meaning(NamedTuple):
    words: str
    agrees_with: tuple[str, ...]


_DISCHARGES: Final = ("D1", "D2")
_THERMAL: Final = ("T1", "T2", "T3")
MEANINGS: Final[dict[str, Meaning]] = {
    **{fault: Meaning(FAULT_WORDS[fault], (fault,)) for fault in FAULTS},
    "DT": Meaning("discharge mixed with overheating", _DISCHARGES + _THERMAL),
    "S": Meaning("stray gassing of the oil", ("PD", "T1")),
    "O": Meaning("overheating below 250 °C", ("T1",)),
    "C": Meaning("paper may be carbonising", _THERMAL),
    "T3-H": Meaning("above 700 °C, in oil only", ("T3",)),
    "D1/D2": Meaning("discharge of low or high energy", _DISCHARGES),
    "D": Meaning("discharge", _DISCHARGES),
    "T": Meaning("thermal fault", _THERMAL),
    "T1a": Meaning("overheating below 150 °C", ("T1",)),
    "T1b": Meaning("overheating of 150-300 °C", ("T1",)),
    "D1+T": Meaning("low-energy discharge with overheating", ("D1", *_THERMAL)),
    "D2+T": Meaning("arcing with overheating", ("D2", *_THERMAL)),
    "paper": Meaning("overheated paper", FAULTS),
    "N": Meaning("ordinary ratios", FAULTS),
    "ND": Meaning("not determined", FAULTS),
}
DLT722_CODES: Final = tuple("".join(digits) for digits in product("012", repeat=3))

# Kernels give an answer as its position here. The faults come first, so that a fault's code is its place in FAULTS.
ANSWERS: Final = (*MEANINGS, *DLT722_CODES)
CODE: Final = {answer: code for code, answer in enumerate(ANSWERS)}
NO_ANSWER: Final = -1
