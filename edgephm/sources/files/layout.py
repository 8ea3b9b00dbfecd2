"""Which column holds what: the user's flags first, then what the headers and cells show."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Final

from edgephm.config.files import FileOptions
from edgephm.errors import InputError, did_you_mean
from edgephm.reading import FURTHER, GASES, QUANTITIES
from edgephm.sources.files import other_columns as other
from edgephm.sources.files.gas_columns import further_columns, gas_columns
from edgephm.sources.files.header import Header, Row, column_called
from edgephm.sources.files.nameplates import FACTS, fact_columns
from edgephm.sources.files.other_columns import Column
from edgephm.sources.files.remarks import Remarks

_FIELDS: Final = (*QUANTITIES, *other.FIELDS, *FACTS)
_LISTED: Final = 30  # unused columns that are named


class NoGasError(InputError):
    """A table with no column of gas, which may yet be one of load or of oil tests."""


@dataclass(frozen=True)
class Layout:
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
    remarks: Remarks,
    needs_gas: bool,
) -> Layout:
    """Place the gases and the other `fields` that the caller has a use for."""
    flagged = {field: _flagged(field, name, header) for field, name in options.columns.items()}
    firsts = {field: next(iter(columns), None) for field, columns in flagged.items()}
    gases = gas_columns(header, firsts, options.columns_with or "", remarks)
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
    further = further_columns(header, firsts, gases, free, remarks)
    unmeasured = [index for index in range(len(sample)) if index not in (gases | further).values()]
    stated = {fact: flagged.get(fact, fact_columns(fact, header.cells, unmeasured)) for fact in FACTS if fact in fields}
    facts = {fact: columns[0] for fact, columns in stated.items() if columns}
    if has_gas:
        return Layout(header.cells, gases, further, others, time_doubt, facts)
    layout = Layout(header.cells, gases | further, {}, others, time_doubt, facts)
    # Water or oil temperature beside columns that are not understood is more likely a log whose gases were missed.
    if not layout.gases or (layout.unused and not layout.gases.keys() & {*FURTHER, *flagged}):
        raise _no_gas(header)
    return layout


def _no_gas(header: Header) -> NoGasError:
    listed = ", ".join(repr(cell[:60]) for cell in header.cells[:_LISTED] if cell)
    return NoGasError(f"none of {listed} is a gas's concentration; if one is, name it as in --column h2=HEADER")


def _flagged(field: str, name: str, header: Header) -> list[int]:
    if field not in _FIELDS:
        raise InputError(f"--column {field}: the fields are {', '.join(_FIELDS)}{did_you_mean(field, _FIELDS)}")
    for names in ([name], name.split("+") if field == "transformer" else [name]):
        found = [index for each in names if (index := column_called(each.strip(), header.cells)) is not None]
        if len(found) == len(names) or not name:
            return found
    raise InputError(f"--column {field}: no column is headed {name!r}{did_you_mean(name, header.cells)}")


def _find(field: str, headers: Sequence[str], free: dict[int, Column]) -> list[int]:
    match field:
        case "time":
            return other.time_columns(headers, free)
        case "transformer":
            return other.name_columns(headers, free)
        case "origin":
            return other.origin_columns(headers, free)
        case _:
            return other.columns_headed(field, headers, free)[:1]
