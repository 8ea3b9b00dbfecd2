"""Finds each column's unit: in its header, or else where the table states one for all its gases."""

import re
from collections.abc import Iterable, Mapping

from edgephm.errors import InputError
from edgephm.reading import FURTHER, GASES, QUANTITY
from edgephm.sources.files.header import Header
from edgephm.sources.files.remarks import Remarks
from edgephm.sources.names import heading_of, is_derived, words_of
from edgephm.sources.units import OWN_UNIT, UNSTATED, Unit, stated_unit, unit_named, unit_of, without_unit
from edgephm.sources.words import within


def units_of(
    header: Header, gases: dict[str, int], labels: Iterable[str], declared: Mapping[str, str], remarks: Remarks
) -> dict[str, Unit]:
    """`labels` are cells beside the values that may give their unit."""
    own = {
        quantity: unit_named(declared[quantity], quantity)
        if quantity in declared
        else stated_unit(header.cells[at], quantity)
        for quantity, at in gases.items()
    }
    bare = [gas for gas in GASES if gas in own and not own[gas]]
    texts = [*header.titles, *(header.groups[gases[gas]] for gas in bare), *labels] if bare else []
    stated = {unit: text[:60] for text in texts if (unit := stated_unit(text, "h2")) and _is_about_all_gases(text)}
    if len(stated) > 1:
        raise InputError(f"the gases' unit could be that of {' or '.join(map(repr, stated.values()))}; add it to each")
    for unit in stated.keys() - {OWN_UNIT}:
        remarks.on_table(f"the gases are converted to ppm, from the unit in {stated[unit]!r}")
        own |= dict.fromkeys(bare, unit)
    temperatures = [quantity for quantity in own if QUANTITY[quantity].unit == "°C"]
    if any(own[quantity] not in (None, OWN_UNIT) for quantity in temperatures):  # so a bare one need not be °C
        own |= {quantity: own[quantity] or UNSTATED for quantity in temperatures if quantity in FURTHER}
    return {quantity: unit or unit_of(header.cells[gases[quantity]], quantity) for quantity, unit in own.items()}


def _is_about_all_gases(text: str) -> bool:
    """It is only a unit, or speaks of gases or results, and not of one quantity, a limit or a figure of its own."""
    bare = without_unit(text)
    if heading_of(text) or is_derived(text) or re.search(r"[\s:=]\d[\d.,]*(?<![.,])\W*$", bare):
        return False
    words = words_of(bare)
    return not words or bool(re.search(within("gases"), words) and not re.search(within("other_test"), words))
