"""What a diagnosis remarks on. Kernels give the notes as bits; this turns them into words."""

from functools import lru_cache
from typing import Final, TypeVar

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.answers import METHOD_NAMES

_CLEARLY_LIKELIER: Final = 2.0  # times

_Chance = TypeVar("_Chance", float, NDArray[np.float64])
_WORDS: list[str] = []


def _note(words: str) -> int:
    _WORDS.append(words)
    return 1 << (len(_WORDS) - 1)


TOO_FEW_GASES: Final = _note("No fault can be named without CH4, C2H4 and C2H2; a laboratory sample can name one.")
TOO_LITTLE_GAS: Final = _note("No fault can be named: there is too little CH4, C2H4 and C2H2 for Duval's triangle.")
ACETYLENE: Final = _note("Acetylene is high, which points to a discharge.")
TRIANGLE_ONLY: Final = _note("Duval's triangle alone names the fault, as the model needs H2 and C2H6 too.")
OTHER_FLUID: Final = _note(
    "This is not mineral oil, so the model and IEEE status are not used: Duval triangle 3 names the fault, "
    "and any limit for H2, CH4, C2H4 or C2H2 that the owner has not set is borrowed from mineral oil."
)
MIXED: Final = _note("The triangle shows a discharge mixed with overheating (DT), given here as D2.")
EITHER_DISCHARGE: Final = _note("D1 and D2 are close: treat this discharge as arcing until the gas shows otherwise.")
TWO_FAULTS: Final = _note("There may be two faults: the acetylene of a discharge, on top of the gas of overheating.")
ESTER_GAS: Final = _note(
    "Some hydrogen and ethane are ordinary in a natural ester, so on their own they name no fault; "
    "but much hydrogen can still mean partial discharge."
)
MARGINAL: Final = _note("Gas is above its typical level, but by too little to name a fault.")
UNFAMILIAR: Final = _note("This mix of gases is unlike any that the model was trained on; weigh the other methods.")
SHARED_OIL: Final = _note("The tap changer shares this oil, so acetylene and hydrogen may come from its switching.")
TAP_CHANGER_LEAK: Final = _note("C2H2/H2 is above 2: gas from the tap changer may be leaking into the main tank.")
STRAY_GASSING: Final = _note("This may be stray gassing of the oil, which is no fault and tends to level off.")
CARBONISED_PAPER: Final = _note("Duval's figures place this in zone C: paper may be carbonising.")
PAPER_IN_FAULT: Final = _note("CO2/CO is below 3: the fault probably involves paper.")
WARM_PAPER: Final = _note("CO2 is high and CO2/CO is above 10: paper may be mildly overheated, or the oil oxidising.")
CARBON_OXIDES: Final = _note("CO or CO2 is above its typical level, which points to ageing paper and names no fault.")
OXYGEN_CONSUMED: Final = _note("O2/N2 is below 0.3: unless the tank is sealed, something is consuming oxygen.")

# From here up there is a bit for each of METHODS, set when its answer goes against the fault that was named.
FIRST_DISSENT_BIT: Final = len(_WORDS)


def either_discharge(d1: _Chance, d2: _Chance) -> bool | NDArray[np.bool_]:
    """Whether the probabilities of D1 and D2 are too close to choose."""
    return (d1 < _CLEARLY_LIKELIER * d2) & (d2 < _CLEARLY_LIKELIER * d1)


@lru_cache(maxsize=1024)
def note_words(notes: int) -> tuple[str, ...]:
    words = [text for bit, text in enumerate(_WORDS) if notes >> bit & 1]
    if dissenters := [name for bit, name in enumerate(METHOD_NAMES.values(), FIRST_DISSENT_BIT) if notes >> bit & 1]:
        words.append(f"These methods disagree: {', '.join(dissenters)}.")
    return tuple(words)
