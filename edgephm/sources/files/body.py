"""The rows under a header, a part at a time and as columns, less those that are no part of the table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Final

from edgephm.sources.files.grid import Grid
from edgephm.sources.files.header import Header, Row

PART_ROWS: Final = 4096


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
    while part := list(islice(rows, PART_ROWS)):
        numbers: Sequence[int] = range(start, start + len(part))
        start += len(part)
        too_wide, too_short = [], []
        if set(map(len, part)) != {width}:
            filled = {number: row for number, row in zip(numbers, part, strict=True) if "".join(row).strip()}
            too_short = [number for number, row in filled.items() if any(header.cells[len(row) :])]
            too_wide = [number for number, row in filled.items() if "".join(row[width:]).strip()]
            numbers = sorted(filled.keys() - too_wide)
            part = [(filled[number] + [""] * width)[:width] for number in numbers]
        yield Part(numbers, list(zip(*part, strict=True)) or [()] * width, too_wide, too_short)
