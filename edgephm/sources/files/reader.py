"""A whole file, read as a stream of batches, as history or as labelled cases."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Final

import numpy as np

from edgephm.config.files import FileOptions
from edgephm.errors import InputError, did_you_mean
from edgephm.reading import Reading
from edgephm.sources.files.batch import Batch
from edgephm.sources.files.dates import Floats
from edgephm.sources.files.grid import STDIN, Grid, open_grids
from edgephm.sources.files.header import HEAD_ROWS, Header, find_header, quantities_named
from edgephm.sources.files.table import Purpose, Table

DIAGNOSIS: Final = Purpose(("time", "transformer", "origin", "doubtful_time"))
HISTORY: Final = DIAGNOSIS._replace(is_history=True)
CASES: Final = Purpose(("label", "source"))

_NO_OPTIONS: Final = FileOptions()


@dataclass(frozen=True)
class Log:
    readings: dict[str, list[Reading]]  # by transformer, oldest first
    named: bool  # if not, the one transformer is called after the file


@dataclass(frozen=True)
class Cases:
    values: Floats
    labels: list[str]
    sources: list[str]
    rows: list[int]


def read_batches(path: Path, options: FileOptions = _NO_OPTIONS, purpose: Purpose = DIAGNOSIS) -> Iterator[Batch]:
    """Yield the rows that have gases, in the file's order and in flat memory."""
    place = "standard input" if path == STDIN else str(path)
    try:
        with open_grids(path, options) as grids:
            yield from _chosen(_batches(grids, options, purpose, place), options.transformer)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read_log(path: Path, options: FileOptions = _NO_OPTIONS) -> Log:
    readings: dict[str, list[Reading]] = defaultdict(list)
    named = False
    for batch in read_batches(path, options, HISTORY):
        named |= "transformer" in batch.texts
        for reading in batch.readings(unnamed="stdin" if path == STDIN else path.stem):
            readings[reading.transformer].append(reading)
    for history in readings.values():
        if history[0].time > history[-1].time:  # so that readings of one time keep their true order too
            history.reverse()
        history.sort(key=attrgetter("time"))
    return Log(dict(readings), named)


def read_cases(path: Path, options: FileOptions = _NO_OPTIONS) -> Cases:
    batches = list(read_batches(path, options, CASES))
    if not any("label" in batch.texts for batch in batches):
        raise InputError(f"{path}: no column holds the fault; name one with --column label=HEADER")

    def texts(field: str) -> list[str]:
        return [text for batch in batches for text in batch.texts.get(field, [""] * len(batch))]

    rows = [row for batch in batches for row in batch.rows]
    return Cases(np.concatenate([batch.values for batch in batches]), texts("label"), texts("source"), rows)


def _batches(grids: list[Grid], options: FileOptions, purpose: Purpose, place: str) -> Iterator[Batch]:
    sheets = [found for grid in grids if (found := _with_header(grid, options))]
    if not sheets:
        raise InputError(
            f"no header in the first {HEAD_ROWS} rows names a gas, as H2 or Hydrogen would; "
            "name the columns as in --column h2=HEADER or --column h2=NUMBER"
        )
    for grid, header in sheets:
        table = Table(grid, header, options, purpose, f"{place}, sheet {grid.sheet}" if grid.sheet else place)
        by_sheet = grid.sheet and len(sheets) > 1 and not options.transformer
        name = grid.sheet if by_sheet else options.transformer
        for batch in table.batches():
            yield replace(batch, texts={"transformer": [name] * len(batch), **batch.texts}) if name else batch


def _with_header(grid: Grid, options: FileOptions) -> tuple[Grid, Header] | None:
    """Find a sheet's header: along a row or, in a report that lists the gases downwards, down a column."""
    across = find_header(list(islice(grid.rows(), HEAD_ROWS)), options.columns)
    if not across or len(quantities_named(across.cells)) == 1:
        turned = grid.transposed()
        down = find_header(list(turned.rows()), options.columns)
        if down and len(quantities_named(down.cells)) > 1:
            return turned, down
    return (grid, across) if across else None


def _chosen(batches: Iterator[Batch], transformer: str | None) -> Iterator[Batch]:
    """Keep the rows of one transformer, if one is asked for, and refuse a file that leaves none."""
    others: set[str] = set()
    found = False
    for batch in batches:
        if transformer:
            others.update(batch.texts["transformer"])
            batch = batch.where(np.array([name == transformer for name in batch.texts["transformer"]]))
        if batch:
            found = True
            yield batch
    if transformer and others and not found:
        raise InputError(
            f"has no transformer {transformer!r}{did_you_mean(transformer, others)} "
            "(to give every row that name, add --column transformer=)"
        )
    if not found:
        raise InputError("has no usable row of gas values")
