"""Any kind of file as rows of text, so that all that follows is the same for every kind."""

import csv
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from itertools import islice, zip_longest
from operator import iadd
from pathlib import Path
from typing import Final, Self, TextIO

import chardet

from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.sources.files.header import HEAD_ROWS, MAX_COLUMNS, Header, Row, quantities_named
from edgephm.sources.files.json_lines import OpenText, is_json, json_rows
from edgephm.sources.files.web_page import is_web_page, web_page_rows
from edgephm.sources.names import heading_of, words_of
from edgephm.sources.words import within

STDIN: Final = Path("-")
MAX_LINE: Final = 100_000

# Not cp1251, for which a long Spanish or French log would be taken.
_ENCODINGS: Final = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030")
_SAMPLE_BYTES: Final = 1 << 22
_detect: Final = partial(chardet.detect, max_bytes=_SAMPLE_BYTES, prefer_superset=False, include_encodings=_ENCODINGS)
_SEPARATORS: Final = "\t;|,，"
_WORKBOOK_SIGNATURES: Final = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx, xlsb and ods; xls

CHUNK_CELLS: Final = 32_768


@dataclass(frozen=True)
class Grid:
    """One sheet. Its rows can be read again, since settling a column's conventions may take all of it."""

    rows: Callable[[], Iterator[Row]]
    sheet: str | None = None
    separator: str | None = None
    row_word: str = "row"  # what its owner calls one of these rows
    first_number: int = 1
    row_share: float = 0.0  # roughly how much of the file a row is
    hidden: bool = False

    def head(self) -> list[Row]:
        """Return the rows in which to look for a header. A spreadsheet may pad each with thousands of empty cells."""
        rows = list(islice(self.rows(), HEAD_ROWS))
        if any("".join(row[MAX_COLUMNS:]).strip() for row in rows):
            raise InputError(f"has more than {MAX_COLUMNS:,} columns")
        return [row[:MAX_COLUMNS] for row in rows]

    def transposed(self) -> Self:
        """Return the head of the sheet turned over, for a report that lists the gases downwards."""
        columns = [list(column) for column in zip_longest(*self.head(), fillvalue="")]
        return type(self)(partial(iter, columns), self.sheet, self.separator, row_word="column")


@contextmanager
def open_grids(path: Path, options: FileOptions) -> Iterator[list[Grid]]:
    """Open a file's sheets. A pipe cannot be read twice, so it is copied to a temporary file."""
    with ExitStack() as stack:
        try:
            if path == STDIN or not path.is_file():
                stream = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
                copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="edgephm-"))
                shutil.copyfileobj(stream, copy)
                copy.flush()
                path = Path(copy.name)
            grids = _grids(path, options)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}") from None
        yield grids


def _grids(path: Path, options: FileOptions) -> list[Grid]:
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    if sample.startswith(_WORKBOOK_SIGNATURES):
        from edgephm.sources.files.workbook import read_sheets

        sheets = [sheet for sheet in read_sheets(path, options.sheet or None) if sheet[1]]
        count = sum(len(rows) for _, rows, _ in sheets)
        return [Grid(partial(iter, rows), name, row_share=1 / count, hidden=hidden) for name, rows, hidden in sheets]
    if not sample.strip():
        raise InputError("is empty")
    encoding = options.encoding or _detect(sample)["encoding"]
    if not encoding:
        raise InputError("is neither text nor a workbook; if it is text, give its --encoding")
    text = partial(_text, path, encoding)
    with text() as lines:
        head = list(islice(lines, HEAD_ROWS))
    row_share = len(sample) / (sample.count(b"\n") + 1) / path.stat().st_size
    if is_json(head):
        return [Grid(json_rows(text, head), separator=",", row_word="record", first_number=0, row_share=row_share)]
    if is_web_page(head):
        with text() as lines:
            return [Grid(partial(iter, web_page_rows(lines)))]
    if any(len(line) > MAX_LINE for line in head):
        raise InputError(f"has a line of more than {MAX_LINE:,} characters, so it is no table")
    separator = _separator(head)
    if not options.encoding and not (first := b"\n".join(sample.split(b"\n", HEAD_ROWS)[:HEAD_ROWS])).isascii():
        in_russian = first.decode("cp1251", "replace").splitlines()
        if _known_headers(in_russian, separator) > _known_headers(head, separator):
            raise InputError("has headers in Russian, as Windows saves it; give --encoding cp1251")
    rows = partial(_split, text, separator)
    wrapped = any('="' in line for line in head)
    return [Grid(partial(_unwrapped, rows) if wrapped else rows, separator=separator, row_share=row_share)]


@contextmanager
def _text(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding, errors="backslashreplace", newline="") as file:
            yield file
    except (LookupError, UnicodeError) as error:
        raise InputError(f"--encoding {encoding}: {error}") from None


def _split(text: OpenText, separator: str) -> Iterator[Row]:
    with text() as lines:
        # Strict, or one stray quotation mark would swallow the rows after it.
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            yield from reader
        except csv.Error as error:
            raise InputError(f"line {reader.line_num} is not CSV ({error}); look for a stray quotation mark") from None


def _unwrapped(rows: Callable[[], Iterator[Row]]) -> Iterator[Row]:
    """Some programs write each cell as `="text"`, to keep a spreadsheet from converting it."""
    return ([cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell for cell in row] for row in rows())


def _known_headers(lines: list[str], separator: str) -> int:
    cells = {cell for line in lines for cell in line.split(separator)[:MAX_COLUMNS] if not cell.isascii()}
    known = re.compile(within("time", "equipment", "device", "name", "serial", "place", "plain"))
    return sum(bool(known.search(words_of(cell)) or ((gas := heading_of(cell)) and not gas.derived)) for cell in cells)


def _separator(head: list[str]) -> str:
    """Return the separator that parts the most names of gases, and then the most rows into equal numbers of cells."""

    def merit(separator: str) -> tuple[int, int]:
        try:
            rows = [row for row in csv.reader(head, delimiter=separator, skipinitialspace=True) if len(row) > 1]
        except csv.Error:
            return 0, 0
        names = max(map(len, map(quantities_named, rows)), default=0)
        return names, max(Counter(map(len, rows)).values(), default=0)

    best = max(_SEPARATORS, key=merit)
    return " " if merit(best)[1] < len(head) / 2 and merit(" ")[0] > max(1, merit(best)[0]) else best


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a sheet, as columns of text."""

    numbers: Sequence[int]  # of its rows, as the file's owner counts them
    columns: list[Sequence[str]]
    too_wide: list[int]  # rows left out, since their cells may have slipped into the wrong columns
    too_short: list[int]  # rows filled out with empty cells

    def row(self, index: int) -> Row:
        return [column[index] for column in self.columns]


def chunks(grid: Grid, header: Header) -> Iterator[Chunk]:
    """Yield the rows under a header, less those that are no part of the table."""
    rows = islice(grid.rows(), header.body, None)
    width, start = len(header.cells), grid.first_number + header.body
    while chunk := list(islice(rows, CHUNK_CELLS // width + 1)):
        numbers: Sequence[int] = range(start, start + len(chunk))
        start += len(chunk)
        too_wide, too_short = [], []
        if set(map(len, chunk)) != {width}:
            filled = {number: row for number, row in zip(numbers, chunk, strict=True) if "".join(row).strip()}
            too_short = [number for number, row in filled.items() if any(header.cells[len(row) :])]
            too_wide = [number for number, row in filled.items() if "".join(row[width:]).strip()]
            numbers = sorted(filled.keys() - too_wide)
            chunk = [(filled[number] + [""] * width)[:width] for number in numbers]
        cells = reduce(iadd, chunk, Row())
        yield Chunk(numbers, [cells[index::width] for index in range(width)], too_wide, too_short)
