"""`edgephm export`."""

import contextlib
import math
import sys
from collections.abc import Iterator
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgephm.cli.options import ConfigOption, Format, FormatOption
from edgephm.cli.printing import print_records, tell, write
from edgephm.cli.progress import Progress
from edgephm.config.location import state_dir
from edgephm.errors import InputError, did_you_mean
from edgephm.reading import FURTHER, MONITORED
from edgephm.records.event import GATEWAY, Action, Event
from edgephm.records.logbook import LogEntry
from edgephm.times import parse_iso

if TYPE_CHECKING:
    from edgephm.store.history import History


class Records(StrEnum):
    READINGS = "readings"
    EVENTS = "events"
    ACTIONS = "actions"
    LOGBOOK = "logbook"
    VOIDED = "voided"


_OF_READINGS = ("transformer", "time", "origin", *MONITORED, "doubtful_time", *FURTHER)
_COLUMNS = {
    Records.READINGS: _OF_READINGS,
    Records.VOIDED: _OF_READINGS,
    Records.LOGBOOK: LogEntry.__struct_fields__,
    Records.EVENTS: Event.__struct_fields__,
    Records.ACTIONS: Action.__struct_fields__,
}
_TOO_WIDE_FOR_A_TABLE = {"schema", "id", "gateway", "advice", "evidence"}


def export(
    records: Annotated[
        Records | None, typer.Argument(help="What to export: by default the readings or, with --to, every kind.")
    ] = None,
    config: ConfigOption = None,
    transformer: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this one; may be repeated.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="From this date or time, UTC by default.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Up to this date or time.")] = None,
    to: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Write a new file for each kind here.")] = None,
    output: FormatOption = Format.CSV,
) -> None:
    """Give the history back: readings, which `import` takes, events, actions, the logbook or voided readings."""
    from edgephm.store.database import DATABASE
    from edgephm.store.history import History

    period = (parse_iso(since) if since else -math.inf, parse_iso(until) if until else math.inf)
    kinds = [records] if records else list(Records) if to else [Records.READINGS]
    on_screen = not to and sys.stdout.isatty()  # where the rows themselves show progress
    with History.open(state_dir(config) / DATABASE) as history, Progress(wanted=not on_screen) as progress:
        names = _chosen(transformer, [*history.transformers(), GATEWAY])
        for kind in kinds:
            columns = [
                name for name in _COLUMNS[kind] if output is not Format.TABLE or name not in _TOO_WIDE_FOR_A_TABLE
            ]
            total = sum(history.count(name, *period) for name in names) if kind is Records.READINGS else None
            progress.begin(f"Exporting {kind}", total)
            with _writing_to(to / f"{kind}.{output}", output) if to else contextlib.nullcontext():
                found = (_records(history, kind, name, *period) for name in names)
                _print(progress.counting(chain.from_iterable(found)), kind, output, columns)


def _print(records: Iterator[Any], kind: Records, output: Format, columns: list[str]) -> None:
    from edgephm.outputs.reading_rows import csv_lines, row_of

    if kind not in (Records.READINGS, Records.VOIDED):
        print_records(records, output, columns)
    elif output is Format.CSV:
        write(map(str.encode, csv_lines(records, columns)))
    else:
        print_records(map(row_of, records), output, columns)


def _chosen(asked: list[str] | None, stored: list[str]) -> list[str]:
    for name in asked or ():
        if name not in stored:
            raise InputError(f"the history has no transformer {name!r}{did_you_mean(name, stored)}")
    return [name for name in stored if not asked or name in asked]


def _records(history: "History", kind: Records, name: str, since: float, until: float) -> Iterator[object]:
    if kind is Records.READINGS:
        return history.readings(name, since, until)
    if kind is Records.VOIDED:
        return (reading for _, reading in history.voided(name, since, until))
    if kind is Records.LOGBOOK:
        return iter(history.logbook(name, since, until))
    records = history.events(name) if kind is Records.EVENTS else history.actions(name)
    return (record for record in records if since <= record.time.timestamp() <= until)


@contextlib.contextmanager
def _writing_to(path: Path, output: Format) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file, contextlib.redirect_stdout(file):
            if output is Format.CSV:
                file.write("\N{BYTE ORDER MARK}")  # without it, Excel misreads all but ASCII
            yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    tell(f"wrote {path}")
