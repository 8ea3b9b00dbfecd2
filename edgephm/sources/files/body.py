"""The rows under a header, a part at a time and as columns, less those that are no part of the table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from operator import iadd
from typing import Final

from edgephm.sources.files.grid import Grid
from edgephm.sources.files.header import Header, Row

PART_CELLS: Final = 32_768


@dataclass(frozen=True)
class Part:
    numbers: Sequence[int]  # of its rows, as the file's owner counts them
    columns: list[Sequence[str]]
    too_wide: list[int]  # rows left out, since their cells may have slipped into the wrong columns
    too_short: list[int]  # rows filled out with empty cells

    def row(self, index: int) -> Row:
        return [column[index] for column in self.columns]


def parts(grid: Grid, header: Header) -> Iterator[Part]:
    rows = islice(grid.rows(), header.body, None)
    width, start = len(header.cells), grid.first_number + header.body
    while part := list(islice(rows, PART_CELLS // width + 1)):
        numbers: Sequence[int] = range(start, start + len(part))
        start += len(part)
        too_wide, too_short = [], []
        if set(map(len, part)) != {width}:
            filled = {number: row for number, row in zip(numbers, part, strict=True) if "".join(row).strip()}
            too_short = [number for number, row in filled.items() if any(header.cells[len(row) :])]
            too_wide = [number for number, row in filled.items() if "".join(row[width:]).strip()]
            numbers = sorted(filled.keys() - too_wide)
            part = [(filled[number] + [""] * width)[:width] for number in numbers]
        cells = reduce(iadd, part, Row())
        yield Part(numbers, [cells[index::width] for index in range(width)], too_wide, too_short)
