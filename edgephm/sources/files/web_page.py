"""The tables of a web page as rows of text. Many platforms export one, and call it xls."""

import re
from collections.abc import Iterable
from html.parser import HTMLParser
from typing import Final

from edgephm.errors import InputError
from edgephm.sources.files.header import MAX_CELLS, MAX_COLUMNS, Row

_START: Final = re.compile(
    r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|meta|body|style|div|table)\b", re.IGNORECASE
)


def is_web_page(head: list[str]) -> bool:
    return bool(_START.match("".join(head)))


def web_page_rows(lines: Iterable[str]) -> list[Row]:
    """Return every table's rows, with the text of a merged cell in each one that it covers."""
    tables = _Tables()
    tables.feed("".join(lines))
    tables.close()
    tables.end_row()
    return tables.rows


class _Tables(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self._row: dict[int, list[str]] = {}  # by column: the pieces of a cell's text
        self._rows_left: dict[int, int] = {}  # by column, for a cell that reaches down
        self._pieces: list[str] = []
        self._column = 0
        self._count = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "tr":
            self.end_row()
        elif tag in ("td", "th"):
            spans = {name: int(text[:9]) for name, text in attrs if text and text.isdecimal()}
            self._begin_cell(min(spans.get("colspan") or 1, MAX_COLUMNS), spans.get("rowspan") or 1)
        elif tag == "br":
            self._pieces.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th", "tr", "table"):
            self._pieces = []

    def handle_data(self, data: str) -> None:
        self._pieces.append(data)

    def end_row(self) -> None:
        if not self._row:
            return
        self._count += (width := max(self._row) + 1)
        if self._count > MAX_CELLS:
            raise InputError(f"spans more than {MAX_CELLS:,} cells; save it as CSV")
        self.rows.append([" ".join("".join(self._row.get(column, ())).split()) for column in range(width)])
        self._rows_left = {column: left - 1 for column, left in self._rows_left.items() if left > 1}
        self._row = {column: self._row[column] for column in self._rows_left}
        self._column = 0

    def _begin_cell(self, width: int, height: int) -> None:
        self._pieces = []
        while self._column in self._row:
            self._column += 1
        if self._column >= MAX_COLUMNS:
            raise InputError(f"has more than {MAX_COLUMNS:,} columns")
        for column in range(self._column, self._column + width):
            self._row[column], self._rows_left[column] = self._pieces, height
