"""Decides which column holds each gas, and each further quantity."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable

from edgephm.errors import InputError
from edgephm.reading import FURTHER, GASES, MONITORED
from edgephm.sources.files.header import Header
from edgephm.sources.files.remarks import Remarks
from edgephm.sources.names import Heading, further_heading_of, heading_of, is_derived, words_of
from edgephm.sources.words import fold

_LISTED = 6


def gas_columns(header: Header, flagged: dict[str, int | None], having: str, remarks: Remarks) -> dict[str, int]:
    """Return each quantity's column: the flagged one, or else the plain choice among the headers `having` a text."""
    headings = {
        index: heading
        for index, cell in enumerate(header.cells)
        if (heading := heading_of(cell)) and not heading.derived and index not in flagged.values()
    }
    # Whole words first, or the C of a phase would be found in every CH4.
    names, wanted = {index: _full_name(header, index) for index in headings}, words_of(having)
    marked = [index for index, name in names.items() if f" {wanted} " in f" {words_of(name)} "]
    marked = marked or [index for index, name in names.items() if fold(having) in fold(name)]
    headings = {index: headings[index] for index in marked}
    usual = _usual_qualifiers([heading for heading in headings.values() if heading.quantity in GASES])
    columns = {quantity: index for quantity, index in flagged.items() if quantity in MONITORED and index is not None}
    for quantity in (quantity for quantity in MONITORED if quantity not in flagged):
        rivals = {index: heading for index, heading in headings.items() if heading.quantity == quantity}
        fit = _fitting(rivals, usual, header)
        if len(fit) == 1:
            columns[quantity] = fit[0]
        elif fit and quantity in GASES:
            raise InputError(f"{_choice(quantity, fit, header)}, or take a whole set with {_sets(fit, header)}")
        elif rivals:
            tell = remarks.caveat if quantity in GASES else remarks.on_table
            tell(f"left out: {_choice(quantity, list(rivals), header)}")
    unchosen = {index: heading for index, heading in headings.items() if heading.quantity not in flagged}
    for indexes in _other_sets(unchosen, columns, header):
        remarks.caveat(f"left out another set of gases, which {_sets(indexes[:1], header)} reads")
    return {quantity: columns[quantity] for quantity in MONITORED if quantity in columns}


def further_columns(
    header: Header, flagged: dict[str, int | None], gases: dict[str, int], free: Iterable[int], remarks: Remarks
) -> dict[str, int]:
    """Return the columns of load, heat and oil tests. A doubt costs only its own column."""
    headings = {index: heading for index in free if (heading := further_heading_of(header.cells[index]))}
    of_gases = (heading_of(header.cells[index]) for quantity, index in gases.items() if quantity in GASES)
    usual = _usual_qualifiers([heading for heading in of_gases if heading])
    columns = {quantity: index for quantity, index in flagged.items() if quantity in FURTHER and index is not None}
    for quantity in (name for name in ("oil_temp", *FURTHER) if name not in flagged and name not in gases):
        rivals = {
            at: heading for at, heading in headings.items() if heading.quantity == quantity and not heading.derived
        }
        if len(fit := _fitting(rivals, usual, header)) == 1:
            columns[quantity] = fit[0]
        elif rivals:
            remarks.on_table(f"left out: {_choice(quantity, list(rivals), header)}")
    return columns


def _usual_qualifiers(headings: list[Heading]) -> list[frozenset[str]]:
    """Return the other words that mark gases as a set, such as `TX1`. A word on one gas alone may make it anything."""
    counts = Counter(qualifiers for qualifiers, _ in {(heading.qualifiers, heading.quantity) for heading in headings})
    most = max(counts.values(), default=0)
    return [qualifiers for qualifiers, count in counts.items() if count > 1 or count == most]


def _fitting(rivals: dict[int, Heading], usual: list[frozenset[str]], header: Header) -> list[int]:
    fit = [index for index, heading in rivals.items() if not heading.qualifiers]
    if not fit and frozenset() not in usual:  # beside a plain set, a marked gas is another compartment's
        fit = [index for index, heading in rivals.items() if heading.qualifiers in usual]
    return [index for index in fit if len(fit) == 1 or not is_derived(header.groups[index])]


def _other_sets(headings: dict[int, Heading], taken: dict[str, int], header: Header) -> list[list[int]]:
    """Return the columns of each set that is passed over: of two gases or more, or of a sensor's only one."""
    sets = defaultdict(list)
    for index, heading in headings.items():
        if heading.quantity in GASES and index not in taken.values() and not is_derived(header.groups[index]):
            sets[heading.qualifiers].append(index)
    return [indexes for indexes in sets.values() if len(indexes) >= (1 if len(taken.keys() & GASES) == 1 else 2)]


def _sets(indexes: list[int], header: Header) -> str:
    """Return the flag that takes the set of each of these columns."""
    marks = dict.fromkeys(_mark(header, index) for index in indexes[:_LISTED])
    return " or ".join(f"--columns-with {shlex.quote(mark[:80]) if mark else 'TEXT'}" for mark in marks)


def _mark(header: Header, index: int) -> str:
    text, heading = words_of(header.cells[index]), heading_of(header.cells[index])
    own = heading.qualifiers if heading else frozenset()
    words = " ".join(word for word in text.split() if word in own) or "".join(sorted(own, key=text.find))  # as in A相H2
    return words.upper() or header.groups[index]


def _choice(quantity: str, indexes: list[int], header: Header) -> str:
    names = " or ".join(f"{_full_name(header, index)[:80]!r} (column {index + 1})" for index in indexes[:_LISTED])
    return f"{quantity} could be {names}; say so as in --column {quantity}={indexes[0] + 1}"


def _full_name(header: Header, index: int) -> str:
    return f"{header.groups[index]} {header.cells[index]}".strip()
