"""Keeps users' text as text, in a terminal and in a spreadsheet."""

import csv
import re
from collections.abc import Iterable

import msgspec

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")


def printable(text: str) -> str:
    """Return text that cannot move a terminal's cursor or change its state."""
    if text.isprintable():
        return text
    return _CONTROL.sub(lambda control: control[0].encode("unicode_escape").decode(), text)


class _Echo:
    """Makes `csv.writer` return the line that it would write."""

    def write(self, line: str) -> str:
        return line


_csv_writer = csv.writer(_Echo())


def csv_line(row: Iterable[object]) -> str:
    """Return one row of CSV, with no line end. Text that a spreadsheet would run as a formula gets an apostrophe."""
    cells = [value if value is None or type(value) in (int, float) else _defused(as_text(value)) for value in row]
    return str(_csv_writer.writerow(cells)).removesuffix("\r\n")


def _defused(text: str) -> str:
    return printable(f"'{text}" if _FORMULA.match(text) else text)


def as_text(value: object) -> str:
    match value:
        case None:
            return ""
        case str():
            return value
        case list() | tuple():
            return " ".join(map(as_text, value))
        case _:
            return msgspec.json.encode(value).decode()
