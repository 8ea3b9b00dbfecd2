"""Decides which column holds each gas."""

from collections import Counter
from collections.abc import Callable

from edgephm.errors import InputError
from edgephm.reading import GASES, QUANTITIES
from edgephm.sources.files.header import Header
from edgephm.sources.names import Heading, fold, heading_of, is_derived


def gas_columns(
    header: Header, flagged: dict[str, int | None], having: str, tell: Callable[[str], None]
) -> dict[str, int]:
    """Return each quantity's column: the flagged one, or else the plain choice among the headers `having` a text."""
    headings = {
        index: heading
        for index, cell in enumerate(header.cells)
        if (heading := heading_of(cell))
        and not heading.derived
        and index not in flagged.values()
        and fold(having) in fold(_full_name(header, index))
    }
    usual = _usual_qualifiers([heading for heading in headings.values() if heading.quantity in GASES])
    columns = {}
    for quantity in QUANTITIES:
        rivals = {index: heading for index, heading in headings.items() if heading.quantity == quantity}
        fit = [flagged[quantity]] if quantity in flagged else _fitting(rivals, usual, header)
        if len(fit) == 1:
            columns[quantity] = fit[0]
        elif fit and quantity in GASES:
            raise InputError(f"{_choice(quantity, list(rivals), header)}, or take a whole set with --columns-with TEXT")
        elif rivals:
            tell(f"left out: {_choice(quantity, list(rivals), header)}")
    return {quantity: index for quantity, index in columns.items() if index is not None}


def _usual_qualifiers(headings: list[Heading]) -> list[frozenset[str]]:
    """Return the other words that mark gases as a set, such as `TX1`. A word on one gas alone may make it anything."""
    counts = Counter(qualifiers for qualifiers, _ in {(heading.qualifiers, heading.quantity) for heading in headings})
    most = max(counts.values(), default=0)
    return [qualifiers for qualifiers, count in counts.items() if count > 1 or count == most]


def _fitting(rivals: dict[int, Heading], usual: list[frozenset[str]], header: Header) -> list[int | None]:
    fit = [index for index, heading in rivals.items() if not heading.qualifiers]
    if not fit and frozenset() not in usual:  # beside a plain set, a marked gas is another compartment's
        fit = [index for index, heading in rivals.items() if heading.qualifiers in usual]
    return [*(index for index in fit if len(fit) == 1 or not is_derived(header.groups[index]))]


def _choice(quantity: str, indexes: list[int], header: Header) -> str:
    names = " or ".join(f"{_full_name(header, index)[:80]!r} (column {index + 1})" for index in indexes[:3])
    return f"{quantity} could be {names}; say so as in --column {quantity}={indexes[0] + 1}"


def _full_name(header: Header, index: int) -> str:
    return f"{header.groups[index]} {header.cells[index]}".strip()
