"""Prints records as a table, CSV or JSON lines, and remarks beside them. Users' text stays text."""

import contextlib
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import msgspec

from edgephm.cli.options import Format
from edgephm.errors import InputError
from edgephm.outputs.text import as_text, csv_line, printable

_MEASURED_ROWS = 1000  # a table's widths come from this many rows, so that a long one streams
_GAP = "  "
_NARROWEST_WRAP = 30


def print_records(records: Iterable[object], output: Format, columns: Sequence[str]) -> None:
    """Print Structs or dictionaries to standard output: whole as JSON lines, or else only `columns`.

    A column is a field's name, or a path such as `gases.h2`, which is headed by its last part.
    """
    if output is Format.JSONL:
        encoder = msgspec.json.Encoder()
        write(encoder.encode(record) + b"\n" for record in records)
        return
    paths = [column.split(".") for column in columns]
    rows = (_fields(record, paths) for record in map(msgspec.to_builtins, records))
    headers: list[object] = [path[-1] for path in paths]
    if output is Format.CSV:
        write(csv_line(row).encode() + b"\n" for row in chain([headers], rows))
    else:
        print_lines(_table(headers, rows))


def print_lines(lines: Iterable[str]) -> None:
    """Print for a person, in the terminal's encoding; what that lacks is escaped."""
    write(f"{line}\n".encode(sys.stdout.encoding, "backslashreplace") for line in lines)


def write(pieces: Iterable[bytes]) -> None:
    """Write to standard output. CSV and JSON are UTF-8 whatever the locale."""
    try:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # as after `| head`, which is no error to report
        raise
    except OSError as error:
        with contextlib.suppress(OSError):  # or Python would try again as it exits
            sys.stdout.close()
        raise InputError(f"cannot write the output: {error.strerror}") from None


def _fields(record: dict[str, object], paths: list[list[str]]) -> list[object]:
    return [_field(record, path) if len(path) > 1 else record.get(path[0]) for path in paths]


def _field(record: object, path: Sequence[str]) -> object:
    for name in path:
        record = record.get(name) if isinstance(record, dict) else None
    return record


def _table(headers: list[object], rows: Iterator[list[object]]) -> Iterator[str]:
    """Align the columns, numbers to the right. In a terminal the last column wraps within itself."""
    head = list(islice(rows, _MEASURED_ROWS))
    if not head:
        return
    columns = list(zip(*head, strict=True))
    numeric = [any(type(value) in (int, float) for value in column) for column in columns]
    widths = [max(map(_width, map(_shown, (header, *column)))) for header, column in zip(headers, columns, strict=True)]
    indent = sum(widths[:-1]) + len(_GAP) * len(widths[:-1])
    room = shutil.get_terminal_size().columns - indent if sys.stdout.isatty() else 0
    wraps = room >= _NARROWEST_WRAP and not numeric[-1]
    layout = _GAP.join(f"%{width if right else -width}s" for width, right in zip(widths, numeric, strict=True))
    for row in chain([headers], head, rows):
        shown = tuple(map(_shown, row))
        if not wraps and (line := layout % shown).isascii():  # so each character is one column wide
            yield line.rstrip()
            continue
        cells = list(map(_padded, shown, widths, numeric))
        if wraps:
            cells[-1] = f"\n{' ' * indent}".join(textwrap.wrap(cells[-1], room))
        yield _GAP.join(cells).rstrip()


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.7g}"
    return "" if value is None else printable(value if isinstance(value, str) else as_text(value))


def _padded(text: str, width: int, to_right: bool) -> str:
    padding = " " * (width - _width(text))
    return padding + text if to_right else text + padding


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def tell(*paragraphs: str) -> None:
    """Print for the person at the terminal: on standard error, which leaves standard output to the records."""
    sys.stdout.flush()
    for paragraph in paragraphs:
        print("\n".join(map(printable, paragraph.split("\n"))), file=sys.stderr, flush=True)
