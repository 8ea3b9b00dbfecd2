"""The file in which one transformer moves to another gateway: gzip, of a header and a line of JSON for each record.

A released version never changes. Readers pass over fields that they do not know; any other change is a new version.
"""

import contextlib
import gzip
import io
import os
import secrets
import zlib
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Final

import msgspec
from msgspec import Meta, Struct

from edgephm import __version__
from edgephm.errors import InputError
from edgephm.reading import ABSENT, QUANTITIES, Invalid, Origin, Reading
from edgephm.records.event import Action, Event
from edgephm.records.logbook import known_values
from edgephm.store.history import History, Voided

FORMAT: Final = "edgephm transformer"
VERSION: Final = 1
_LONGEST_LINE: Final = 1 << 20
_LINES_AT_ONCE: Final = 1000
_NO_VALUES: Final = dict.fromkeys(QUANTITIES, ABSENT)

_Time = Annotated[float, Meta(gt=-6e10, lt=2.5e11)]  # Unix seconds that a date can show
Record = Reading | Voided | Event | Action


class _Format(Struct):
    format: str
    version: int


class TransferHeader(_Format):
    id: str  # of this file, so that it takes effect once
    software: str
    gateway: str
    transformer: str
    time: datetime
    state: bytes | None  # what people were told and what they did, as the store keeps it


class _ReadingLine(Struct, tag_field="record", tag="reading", omit_defaults=True):
    time: _Time
    values: dict[str, float]
    origin: Origin = "monitor"
    invalid: dict[str, Invalid] | None = None
    doubtful_time: bool = False
    moved_to: _Time | None = None
    voided: bool = False


class _EventLine(Struct, tag_field="record", tag="event"):
    event: Event


class _ActionLine(Struct, tag_field="record", tag="action"):
    action: Action


_Line = _ReadingLine | _EventLine | _ActionLine


def write(
    history: History,
    gateway: str,
    name: str,
    path: Path,
    now: datetime,
    counting: Callable[[Iterable[Record]], Iterable[Record]] = iter,
) -> None:
    """The state is read first, so any reading that comes meanwhile is judged as news at the other end."""
    if path.exists():
        raise InputError(f"{path} exists already, and a move overwrites nothing")
    if history.marks("merging"):
        raise InputError("two histories are being joined; try again when the daemon has finished that")
    state = next(entry.durable for entry in history.entries() if entry.name == name)
    header = TransferHeader(FORMAT, VERSION, secrets.token_hex(8), __version__, gateway, name, now, state)
    voided = (Voided(reading) for _, reading in history.voided(name))
    # Actions come first, as they settle whether a reading that both gateways have is void.
    records = chain[Record](history.actions(name), voided, history.readings(name), history.events(name))
    draft, encode_lines = path.with_name(f"{path.name}.new"), msgspec.json.Encoder().encode_lines
    try:
        with draft.open("wb") as file:
            with gzip.open(file, "wb", compresslevel=3) as packed:
                lines = chain([header], map(_as_line, counting(records)))
                while some := list(islice(lines, _LINES_AT_ONCE)):
                    packed.write(encode_lines(some))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def header_of(path: Path) -> TransferHeader:
    with _opened(path) as lines:
        first = next(lines, b"")
        known = msgspec.json.decode(first, type=_Format)
        if known.format != FORMAT:
            raise ValueError("it has another format")
        if known.version > VERSION:
            raise InputError(f"{path} has version {known.version}, from a newer edgephm; upgrade this gateway first")
        return msgspec.json.decode(first, type=TransferHeader)


def records_of(path: Path, name: str) -> Iterator[Record]:
    """Only the end of the file shows that it is whole, so go through it once before trusting any."""
    decode = msgspec.json.Decoder(_Line).decode
    with _opened(path) as lines:
        next(lines)
        for line in lines:
            yield _from_line(decode(line), name)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Iterator[bytes]]:
    try:
        with gzip.open(path) as packed, io.BufferedReader(packed, _LONGEST_LINE) as file:  # gzip's own lines are slow
            yield iter(partial(file.readline, _LONGEST_LINE), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is damaged, cut short, or not from `edgephm move-out` ({error})") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _as_line(record: Record) -> _Line:
    if isinstance(record, Event):
        return _EventLine(record)
    if isinstance(record, Action):
        return _ActionLine(record)
    its = record.reading if isinstance(record, Voided) else record
    is_voided = its is not record
    return _ReadingLine(
        its.time, known_values(its), its.origin, its.invalid, its.doubtful_time, its.moved_to, is_voided
    )


def _from_line(line: _Line, name: str) -> Record:
    if not isinstance(line, _ReadingLine):
        return line.event if isinstance(line, _EventLine) else line.action
    values = tuple((_NO_VALUES | line.values).values())
    if len(values) > len(QUANTITIES) or (line.invalid and line.invalid.keys() - QUANTITIES):
        unknown = min({*line.values, *(line.invalid or ())} - _NO_VALUES.keys())
        raise InputError(f"the file has {unknown[:40]!r}, from a newer edgephm; upgrade this gateway first")
    reading = Reading(name, line.time, values, line.origin, line.invalid, line.doubtful_time, line.moved_to)
    return Voided(reading) if line.voided else reading
