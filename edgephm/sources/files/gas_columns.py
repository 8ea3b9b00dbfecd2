"""Decides which column holds each gas."""

from collections import Counter
from typing import NamedTuple

from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.reading import GASES, QUANTITIES
from edgephm.sources.files.header import Header
from edgephm.sources.names import Heading, fold, heading_of, is_derived, without_unit


class GasColumn(NamedTuple):
    position: int
    scale: float
    offset: float


def gas_columns(header: Header, flagged: dict[str, int | None], options: FileOptions) -> dict[str, GasColumn]:
    """Return the column of each quantity that has one: that which the user flagged, or else the one plain choice."""
    headings = {
        index: heading
        for index, cell in enumerate(header.cells)
        if (heading := heading_of(cell))
        and not heading.derived
        and index not in flagged.values()
        and fold(options.columns_with or "") in fold(_full_name(header, index))
    }
    usual = _usual_qualifiers([heading for heading in headings.values() if heading.quantity in GASES])
    columns = {}
    for quantity in QUANTITIES:
        rivals = {index: heading for index, heading in headings.items() if heading.quantity == quantity}
        index = flagged[quantity] if quantity in flagged else _choose(quantity, rivals, usual, header)
        if index is not None:
            columns[quantity] = GasColumn(index, *without_unit(_full_name(header, index))[1:])
    return columns


def _full_name(header: Header, index: int) -> str:
    return " ".join([*header.groups[index : index + 1], header.cells[index]]).strip()


def _usual_qualifiers(headings: list[Heading]) -> list[frozenset[str]]:
    """Return the other words that mark the file's gases as a set, such as `TX1`. A word on one gas alone may make it
    anything, so that column is left out."""
    counts = Counter(qualifiers for qualifiers, _ in {(heading.qualifiers, heading.quantity) for heading in headings})
    most = max(counts.values(), default=0)
    return [qualifiers for qualifiers, count in counts.items() if count > 1 or count == most]


def _choose(quantity: str, rivals: dict[int, Heading], usual: list[frozenset[str]], header: Header) -> int | None:
    plain = [index for index, heading in rivals.items() if not heading.qualifiers]
    # Beside plain gases, a qualified one belongs to another compartment or instrument.
    marked = [index for index, heading in rivals.items() if heading.qualifiers in usual and frozenset() not in usual]
    fit = [index for index in plain or marked if not is_derived(" ".join(header.groups[index : index + 1]))]
    if len(fit) > 1:
        names = " and ".join(f"{_full_name(header, index)!r} (column {index + 1})" for index in fit[:3])
        raise InputError(
            f"{quantity} could be {names}; choose with --column {quantity}={fit[0] + 1}, "
            "or a whole set with --columns-with TEXT"
        )
    return fit[0] if fit else None
