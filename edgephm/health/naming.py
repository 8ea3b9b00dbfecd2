"""Which name an alarm carries. It starts as wide as the gas leaves it, and gives way only to a clearly better one."""

from typing import Final, NamedTuple

from edgephm.diagnosis.diagnoser import Naming
from edgephm.diagnosis.notes import either_discharge
from edgephm.reading import FAMILY, FAULTS, Fault


class Name(NamedTuple):
    fault: Fault | None = None
    either_discharge: bool = False  # D1 and D2 are close, so people are told only "discharge"


UNNAMED: Final = Name()
NAMES: Final = (UNNAMED, *map(Name, FAULTS), Name("D1", True), Name("D2", True))  # an episode keeps its place here
NAMEABLE: Final = 6.0  # least rises, of all gases together; below this a name is provisional
_SURE_OF_FAMILY: Final = 0.75
_MARGIN: Final = 0.4  # of probability, by which a new name must beat the present one


def name_of(naming: Naming) -> Name:
    chances = naming.probabilities
    if naming.fault in ("D1", "D2") and chances:
        return Name(naming.fault, bool(either_discharge(chances["D1"], chances["D2"])))
    return Name(naming.fault)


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
    if name.either_discharge:  # doubt may take back the milder name, but not the worse
        return Name("D1", True) if (before.fault, name.fault) == ("D1", "D2") else before
    return name if family == "D" or chances[name.fault] - chances[before.fault] >= _MARGIN else before
