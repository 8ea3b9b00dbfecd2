"""Which name an alarm carries. It starts as wide as the gas leaves it, and gives way only to a clearly better one."""

from collections.abc import Sequence
from typing import Final, NamedTuple

from edgephm.diagnosis.diagnoser import Naming
from edgephm.diagnosis.examine import HOT_C2H2_C2H4
from edgephm.diagnosis.notes import either_discharge
from edgephm.reading import C2H2, C2H4, FAMILY, FAULTS, Fault


class FaultName(NamedTuple):
    fault: Fault | None = None
    either_discharge: bool = False  # D1 and D2 are close, so people are told only "discharge"


DISCHARGES: Final = ("D1", "D2")
UNNAMED: Final = FaultName()
# An episode stores its name as a place in this.
NAMES: Final = (UNNAMED, *map(FaultName, FAULTS), FaultName("D1", True), FaultName("D2", True))
NAMEABLE: Final = 6.0  # minimum rises, of all gases together; below this a name is provisional
_COOLER: Final = {"T2": ("PD", "T1"), "T3": ("PD", "T1", "T2")}
_SURE_OF_FAMILY: Final = 0.75
_MARGIN: Final = 0.4  # of probability, by which a new name must beat the present one


def name_of(naming: Naming) -> FaultName:
    chances = naming.probabilities
    if naming.fault in DISCHARGES and chances:
        return FaultName(naming.fault, bool(either_discharge(chances["D1"], chances["D2"])))
    return FaultName(naming.fault)


def is_beyond_heat(gases: Sequence[float]) -> bool:
    """Whether there is more acetylene than the hottest metal makes beside this much ethylene."""
    return gases[C2H2] > HOT_C2H2_C2H4 * max(gases[C2H4], 0.0)


def as_discharge(naming: Naming, before: FaultName = UNNAMED, size: float = 0.0) -> FaultName:
    """Return the name of an alarm about the acetylene of a discharge, which other gas may outweigh but not explain."""
    was_one, chances = before.fault in DISCHARGES, naming.probabilities
    if naming.fault in DISCHARGES:
        return renamed(before, naming, size) if was_one else name_of(naming)
    if was_one:
        return _in_doubt(before)
    return FaultName("D1" if chances and chances["D1"] > chances["D2"] else "D2", True)


def has_heated_up(whole: Naming, recent: Naming) -> bool:
    """Whether the latest gas is clearly of hotter metal than all of it together, in which it would hide for weeks."""
    if not (whole.fault and recent.fault and recent.probabilities):
        return False
    lead = recent.probabilities[recent.fault] - recent.probabilities[whole.fault]
    return whole.fault in _COOLER.get(recent.fault, ()) and lead >= _MARGIN


def renamed(before: FaultName, naming: Naming, size: float) -> FaultName:
    """Return the name of new gas that has grown to `size` minimum rises."""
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


def _in_doubt(discharge: FaultName) -> FaultName:
    """Doubt takes back the milder name, but not the worse."""
    return FaultName("D1", True) if discharge.fault == "D1" else discharge
