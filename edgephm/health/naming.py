"""Which name an alarm carries. It starts as wide as the gas leaves it, and gives way only to a clearly better one."""

from collections.abc import Sequence
from typing import Final, NamedTuple

from edgephm.diagnosis.diagnoser import Naming
from edgephm.diagnosis.examine import HOT_C2H2_C2H4
from edgephm.diagnosis.notes import either_discharge
from edgephm.reading import C2H2, C2H4, FAMILY, FAULTS, Fault


class Name(NamedTuple):
    fault: Fault | None = None
    either_discharge: bool = False  # D1 and D2 are close, so people are told only "discharge"


DISCHARGES: Final = ("D1", "D2")
UNNAMED: Final = Name()
NAMES: Final = (UNNAMED, *map(Name, FAULTS), Name("D1", True), Name("D2", True))  # an episode keeps its place here
NAMEABLE: Final = 6.0  # least rises, of all gases together; below this a name is provisional
_COOLER: Final = {"T2": ("PD", "T1"), "T3": ("PD", "T1", "T2")}
_SURE_OF_FAMILY: Final = 0.75
_MARGIN: Final = 0.4  # of probability, by which a new name must beat the present one


def name_of(naming: Naming) -> Name:
    chances = naming.probabilities
    if naming.fault in DISCHARGES and chances:
        return Name(naming.fault, bool(either_discharge(chances["D1"], chances["D2"])))
    return Name(naming.fault)


def is_beyond_heat(gases: Sequence[float]) -> bool:
    """Whether there is more acetylene than the hottest metal makes beside this much ethylene."""
    return gases[C2H2] > HOT_C2H2_C2H4 * max(gases[C2H4], 0.0)


def as_discharge(naming: Naming, before: Name = UNNAMED, size: float = 0.0) -> Name:
    """Return the name of an alarm about the acetylene of a discharge, which other gas may outweigh but not explain."""
    was_one, chances = before.fault in DISCHARGES, naming.probabilities
    if naming.fault in DISCHARGES:
        return renamed(before, naming, size) if was_one else name_of(naming)
    if was_one:
        return _in_doubt(before)
    return Name("D1" if chances and chances["D1"] > chances["D2"] else "D2", True)


def has_heated_up(whole: Naming, recent: Naming) -> bool:
    """Whether the latest gas is clearly of hotter metal than all of it together, in which it would hide for weeks."""
    if not (whole.fault and recent.fault and recent.probabilities):
        return False
    lead = recent.probabilities[recent.fault] - recent.probabilities[whole.fault]
    return whole.fault in _COOLER.get(recent.fault, ()) and lead >= _MARGIN


def renamed(before: Name, naming: Naming, size: float) -> Name:
    """Return the name of new gas that has grown to `size` least rises."""
    name, chances = name_of(naming), naming.probabilities
    if not (name.fault and chances):
        return name if name.fault else before
    families = dict.fromkeys(FAMILY.values(), 0.0)
    for fault, chance in chances.items():
        families[FAMILY[fault]] += chance
    family = FAMILY[name.fault]
    if not before.fault:
        return name if families[family] >= _SURE_OF_FAMILY or size >= NAMEABLE else before
    if family != FAMILY[before.fault]:
        return name if families[family] - families[FAMILY[before.fault]] >= _MARGIN else before
    if size < NAMEABLE:
        return before
    if name.either_discharge:
        return _in_doubt(before)
    rival = "D2" if name.fault == "D1" else before.fault
    return name if name.fault == "D2" or chances[name.fault] - chances[rival] >= _MARGIN else before


def _in_doubt(discharge: Name) -> Name:
    """Doubt takes back the milder name, but not the worse."""
    return Name("D1", True) if discharge.fault == "D1" else discharge
