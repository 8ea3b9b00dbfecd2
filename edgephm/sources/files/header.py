"""Finds a table's header among titles, and joins one that takes several rows."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Final

from edgephm.reading import FURTHER, QUANTITIES, Invalid
from edgephm.sources.cells import parse_value
from edgephm.sources.names import Heading, heading_of, is_derived, words_of
from edgephm.sources.units import unit_named, without_unit

Row = list[str]
Naming = Callable[[str], Heading | None]

HEAD_ROWS: Final = 200  # the header is looked for among this many
MAX_COLUMNS: Final = 1000
MAX_CELLS: Final = 20_000_000  # of a sheet that is held whole

_HAS_WORDS: Final = re.compile(r"[^\W\dTZe]")  # spares numbers and times the cost of being read as names


@dataclass(frozen=True)
class Header:
    cells: Row
    groups: Row  # the text over each cell, in the row above
    body: int  # the index of the first row below it
    titles: Sequence[str] = ()  # the rows above it that hold one text each


def quantities_named(row: Row, naming: Naming = heading_of) -> dict[str, int]:
    """Return the quantities that a row names, each with the index of its first cell."""
    cells = enumerate(row[:MAX_COLUMNS])
    headings = ((naming(cell), index) for index, cell in cells if _HAS_WORDS.search(cell))
    return {heading.quantity: index for heading, index in reversed(list(headings)) if heading}


def column_called(name: str, cells: Row) -> int | None:
    """Return the index of the column that a user means by its header or its number."""
    for spelling in (str.strip, words_of):
        if spelling(name) and spelling(name) in (spelled := list(map(spelling, cells))):
            return spelled.index(spelling(name))
    return int(name) - 1 if name.isdecimal() and 0 < int(name[:9]) <= len(cells) else None


def find_header(head: list[Row], flagged: Mapping[str, str], naming: Naming = heading_of) -> Header | None:
    """Return the row that names the most gases before values begin, or None if no row names one."""
    chosen = [name for field, name in flagged.items() if field in QUANTITIES and name]
    found, columns, to_beat = None, set[int](), 0
    for index, row in enumerate(head):
        named = {
            *quantities_named(row, naming).values(),
            *_indexes((name for name in chosen if not name.isdecimal()), row),
        }
        if found is not None and _has_values(row, columns):
            if len(columns) > 1:
                break
            to_beat = 0 if _is_title(head[found]) else 1  # one gas alone may be a word of the preamble
        elif len(named) > to_beat:
            found, columns, to_beat = index, named, len(named) - 1
    if found is None:
        return _unnamed_header(head, chosen)
    return _joined(head, found, columns)


def _indexes(names: Iterable[str], row: Row) -> list[int]:
    return [index for name in names if (index := column_called(name, row)) is not None]


def _has_values(row: Row, columns: Iterable[int]) -> bool:
    values = (parse_value("h2", row[index]) for index in columns if index < len(row))
    return any(not isinstance(value, Invalid) and value == value for value in values)


def _unnamed_header(head: list[Row], chosen: list[str]) -> Header | None:
    """With columns given by number, whatever stands over the first values will do, even nothing."""
    for index, row in enumerate(head):
        if _has_values(row, _indexes(filter(str.isdecimal, chosen), row)):
            over = head[index - 1] if index else []
            cells = [cell for cell, _ in zip_longest(over, row, fillvalue="")]
            return Header(cells, [""] * len(cells), index)
    return None


def _joined(head: list[Row], index: int, columns: set[int]) -> Header:
    """Add the rows of units and formulas below, and what the row above says where this one is empty."""
    cells, body = head[index], index + 1
    while body < len(head) and _continues_header(head[body], columns):
        pairs = zip_longest(_over_values(cells, head[body]), head[body], fillvalue="")
        cells = [upper if upper == lower else f"{upper} {lower}" for upper, lower in pairs]
        body += 1
    above = head[index - 1] if index else []
    if _is_title(above) and not any(map(is_unit, above)):
        above = []
    pairs = zip_longest(cells, above[: len(cells)], fillvalue="")
    cells = [(f"{cell} {upper}" if is_unit(upper) or not cell.strip() else cell).strip() for cell, upper in pairs]
    titles = [max(row, key=len, default="").strip() for row in head[:index] if _is_title(row)]
    return Header(cells, _spread(above, len(cells)), body, titles)


def _over_values(upper: Row, lower: Row) -> Row:
    """A gas over `Rate` and `Value` is saved only over the first, so carry it along as far as its value."""
    cells, gas = [], ""
    for cell, under in zip_longest(upper, lower, fillvalue=""):
        cells.append(cell.strip() or (gas if under.strip() else ""))
        gas = cells[-1] if heading_of(cells[-1]) and is_derived(under) else ""
    return cells


def _is_title(row: Row) -> bool:
    return len(set(filter(str.strip, row))) < 2


def is_unit(cell: str) -> bool:
    return bool(cell.strip()) and not words_of(without_unit(cell))


def _continues_header(row: Row, columns: set[int]) -> bool:
    """Whether a row has no figure in it, and under the gases mostly words that a header would hold."""
    if any(without_unit(cell).strip()[:1].isdigit() for cell in row):
        return False
    under = [row[index] for index in columns if index < len(row) and row[index].strip()]
    return 2 * sum(map(_explains, under)) > len(under)


def _explains(cell: str) -> bool:
    if any(unit_named(cell.strip(" ()[]"), quantity) for quantity in FURTHER):
        return True
    heading = heading_of(cell) or heading_of(f"H2 {cell}")
    if not heading or not isinstance(parse_value("h2", cell), Invalid):
        return False
    return heading.derived or not heading.qualifiers


def _spread(above: Row, width: int) -> Row:
    """A heading over several columns is saved only in the first of them."""
    groups = [""]
    for index in range(width):
        groups.append((above[index].strip() if index < len(above) else "") or groups[-1])
    return groups[1:]
