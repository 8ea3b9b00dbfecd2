"""Which column holds what: the user's flags first, then what the headers and cells show."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Final

from edgephm.config.files import FileOptions
from edgephm.errors import InputError, did_you_mean
from edgephm.reading import FURTHER, GASES, MONITORED, QUANTITIES
from edgephm.sources.files.field_columns import (
    FIELDS,
    Column,
    columns_headed,
    name_columns,
    origin_columns,
    time_columns,
)
from edgephm.sources.files.header import Header, Row, column_called
from edgephm.sources.files.messages import FileMessages
from edgephm.sources.files.nameplates import FACTS, fact_columns
from edgephm.sources.names import Heading, further_heading_of, heading_of, is_derived, words_of
from edgephm.sources.words import fold

_ALL_FIELDS: Final = (*QUANTITIES, *FIELDS, *FACTS)
_LISTED: Final = 30  # unused columns that are named
_OFFERED: Final = 6  # columns that a message offers


class NoGasError(InputError):
    """A table with no column of gas, which may yet be one of load or of oil tests."""


@dataclass(frozen=True)
class ColumnLayout:
    headers: Row
    gases: dict[str, int]  # with water and the oil's temperature; in a table with no gas, all its quantities
    further: dict[str, int]  # those beside the gases, which have no say in what a row is
    others: dict[str, list[int]]  # a time or a name may take several columns
    time_doubt: str | None  # why no column was taken for the time, where several could be
    facts: dict[str, int]  # of the nameplate. Such a column may be part of the name too, or else counts as unused.

    @property
    def quantities(self) -> dict[str, int]:
        return self.gases | self.further

    @property
    def has_gas(self) -> bool:
        return not self.gases.keys().isdisjoint(GASES)

    @property
    def unused(self) -> list[int]:
        used = {*self.quantities.values(), *chain(*self.others.values())}
        return [index for index in range(len(self.headers)) if index not in used]

    def describe(self) -> str:
        taken = self.others | {quantity: [index] for quantity, index in (self.quantities | self.facts).items()}
        pairs = [(field, " + ".join(map(self._name, columns))) for field, columns in taken.items()]
        unused = [self._name(index) for index in self.unused if self.headers[index] and [index] not in taken.values()]
        listed = ", ".join(unused[:_LISTED]) + (" and more" if unused[_LISTED:] else "")
        return ", ".join(f"{field} = {name}" for field, name in pairs) + (f"; not used: {listed}" if unused else "")

    def _name(self, index: int) -> str:
        return repr(" ".join(self.headers[index].split())[:60]) if self.headers[index] else f"column {index + 1}"


def find_layout(
    header: Header,
    sample: Sequence[Column],
    options: FileOptions,
    fields: Sequence[str],
    messages: FileMessages,
    needs_gas: bool,
) -> ColumnLayout:
    """Place the gases and the other `fields` that the caller has a use for."""
    flagged = {field: _flagged(field, name, header) for field, name in options.columns.items()}
    firsts = {field: next(iter(columns), None) for field, columns in flagged.items()}
    gases = gas_columns(header, firsts, options.columns_with or "", messages)
    has_gas = not gases.keys().isdisjoint(GASES)
    if needs_gas and not has_gas:
        raise _no_gas(header)
    taken = {*chain(*(columns for field, columns in flagged.items() if field not in FACTS)), *gases.values()}
    free = {index: cells for index, cells in enumerate(sample) if index not in taken}
    others, time_doubt = {}, None
    for field in (field for field in fields if field not in FACTS):
        try:
            found = flagged[field] if field in flagged else _find(field, header.cells, free)
        except InputError as doubt:
            found, time_doubt = [], str(doubt)
        if field == "time" and "clock" in flagged:
            found = [*found[:1], *flagged["clock"]]
        if found:
            others[field] = found
            free = {index: cells for index, cells in free.items() if index not in found}
    further = further_columns(header, firsts, gases, free, messages)
    unmeasured = [index for index in range(len(sample)) if index not in (gases | further).values()]
    stated = {fact: flagged.get(fact, fact_columns(fact, header.cells, unmeasured)) for fact in FACTS if fact in fields}
    facts = {fact: columns[0] for fact, columns in stated.items() if columns}
    if has_gas:
        return ColumnLayout(header.cells, gases, further, others, time_doubt, facts)
    layout = ColumnLayout(header.cells, gases | further, {}, others, time_doubt, facts)
    # Water or oil temperature beside columns that are not understood is more likely a log whose gases were missed.
    if not layout.gases or (layout.unused and not layout.gases.keys() & {*FURTHER, *flagged}):
        raise _no_gas(header)
    return layout


def _no_gas(header: Header) -> NoGasError:
    listed = ", ".join(repr(cell[:60]) for cell in header.cells[:_LISTED] if cell)
    return NoGasError(f"none of {listed} is a gas's concentration; if one is, name it as in --column h2=HEADER")


def _flagged(field: str, name: str, header: Header) -> list[int]:
    if field not in _ALL_FIELDS:
        raise InputError(f"--column {field}: the fields are {', '.join(_ALL_FIELDS)}{did_you_mean(field, _ALL_FIELDS)}")
    for names in ([name], name.split("+") if field == "transformer" else [name]):
        found = [index for each in names if (index := column_called(each.strip(), header.cells)) is not None]
        if len(found) == len(names) or not name:
            return found
    raise InputError(f"--column {field}: no column is headed {name!r}{did_you_mean(name, header.cells)}")


def _find(field: str, headers: Sequence[str], free: dict[int, Column]) -> list[int]:
    match field:
        case "time":
            return time_columns(headers, free)
        case "transformer":
            return name_columns(headers, free)
        case "origin":
            return origin_columns(headers, free)
        case _:
            return columns_headed(field, headers, free)[:1]


def gas_columns(header: Header, flagged: dict[str, int | None], having: str, messages: FileMessages) -> dict[str, int]:
    """Return each quantity's column: the flagged one, or else the plain choice among the headers `having` a text."""
    headings = {
        index: heading
        for index, cell in enumerate(header.cells)
        if (heading := heading_of(cell)) and not heading.derived and index not in flagged.values()
    }
    # Whole words first, or the C of a phase would be found in every CH4.
    names, wanted = {index: _full_name(header, index) for index in headings}, words_of(having)
    matching = [index for index, name in names.items() if f" {wanted} " in f" {words_of(name)} "]
    matching = matching or [index for index, name in names.items() if fold(having) in fold(name)]
    headings = {index: headings[index] for index in matching}
    usual = _usual_qualifiers([heading for heading in headings.values() if heading.quantity in GASES])
    columns = {quantity: index for quantity, index in flagged.items() if quantity in MONITORED and index is not None}
    for quantity in (quantity for quantity in MONITORED if quantity not in flagged):
        rivals = {index: heading for index, heading in headings.items() if heading.quantity == quantity}
        fit = _fitting(rivals, usual, header)
        if len(fit) == 1:
            columns[quantity] = fit[0]
        elif fit and quantity in GASES:
            raise InputError(
                f"{_question(quantity, fit, header)}, or take a whole set with {_flags_for_sets(fit, header)}"
            )
        elif rivals:
            tell = messages.caveat if quantity in GASES else messages.on_table
            tell(f"left out: {_question(quantity, list(rivals), header)}")
    unchosen = {index: heading for index, heading in headings.items() if heading.quantity not in flagged}
    for indexes in _other_sets(unchosen, columns, header):
        messages.caveat(f"left out another set of gases, which {_flags_for_sets(indexes[:1], header)} reads")
    return {quantity: columns[quantity] for quantity in MONITORED if quantity in columns}


def further_columns(
    header: Header, flagged: dict[str, int | None], gases: dict[str, int], free: Iterable[int], messages: FileMessages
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
            messages.on_table(f"left out: {_question(quantity, list(rivals), header)}")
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


def _flags_for_sets(indexes: list[int], header: Header) -> str:
    """Return the flag that takes the set of each of these columns."""
    names = dict.fromkeys(_set_name(header, index) for index in indexes[:_OFFERED])
    return " or ".join(f"--columns-with {shlex.quote(name[:80]) if name else 'TEXT'}" for name in names)


def _set_name(header: Header, index: int) -> str:
    text, heading = words_of(header.cells[index]), heading_of(header.cells[index])
    own = heading.qualifiers if heading else frozenset()
    words = " ".join(word for word in text.split() if word in own) or "".join(sorted(own, key=text.find))  # as in A相H2
    return words.upper() or header.groups[index]


def _question(quantity: str, indexes: list[int], header: Header) -> str:
    names = " or ".join(f"{_full_name(header, index)[:80]!r} (column {index + 1})" for index in indexes[:_OFFERED])
    return f"{quantity} could be {names}; say so as in --column {quantity}={indexes[0] + 1}"


def _full_name(header: Header, index: int) -> str:
    return f"{header.groups[index]} {header.cells[index]}".strip()
