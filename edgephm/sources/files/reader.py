"""A whole file, read as a stream of batches, as history or as labelled cases."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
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
from edgephm.sources.names import heading_of
from edgephm.times import iso

DIAGNOSIS: Final = Purpose(("time", "transformer", "origin", "doubtful_time"))
HISTORY: Final = DIAGNOSIS._replace(is_history=True)
CASES: Final = Purpose(("label", "source"))

_NO_OPTIONS: Final = FileOptions()
_FEW: Final = 2
_CLASHING_SHARE: Final = 0.2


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
    place = _place(path)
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
        for reading in batch.by_transformer().readings(unnamed="stdin" if path == STDIN else path.stem):
            readings[reading.transformer].append(reading)
    for history in readings.values():
        if history[0].time > history[-1].time:  # so that readings of one time keep their true order too
            history.reverse()
        history.sort(key=attrgetter("time"))
        if not named:
            _check_is_one_series(history, path)
    return Log(dict(readings), named)


def read_cases(path: Path, options: FileOptions = _NO_OPTIONS) -> Cases:
    batches = list(read_batches(path, options, CASES))
    if not any("label" in batch.texts for batch in batches):
        raise InputError(f"{path}: no column holds the fault; name one with --column label=HEADER")

    def texts(field: str) -> list[str]:
        return [text for batch in batches for text in batch.texts.get(field, [""] * len(batch))]

    rows = [row for batch in batches for row in batch.rows]
    return Cases(np.concatenate([batch.values for batch in batches]), texts("label"), texts("source"), rows)


def _check_is_one_series(history: list[Reading], path: Path) -> None:
    """Several transformers taken for one would look like a fault, and spoil a baseline."""
    pairs = (pair for pair in pairwise(history) if pair[0].time == pair[1].time)
    clashes = [one for one, other in pairs if not np.array_equal(one.values, other.values, equal_nan=True)]
    if len(clashes) > max(_FEW, len(history) * _CLASHING_SHARE):
        raise InputError(
            f"{_place(path)}: many rows share a time, such as {iso(clashes[0].time)}; name the column that tells them "
            "apart with --column transformer=HEADER or --column clock=HEADER, or give --transformer if none does"
        )


def _place(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def _batches(grids: list[Grid], options: FileOptions, purpose: Purpose, place: str) -> Iterator[Batch]:
    tables = _tables(grids, options, purpose, place)
    by_sheet = len(tables) > 1 and "transformer" not in options.columns
    for table in tables:
        name = table.sheet if by_sheet else options.transformer
        for batch in table.batches():
            if by_sheet and table.names_only_places:
                batch.texts["transformer"] = [place and f"{name}-{place}" for place in batch.names]
            yield replace(batch, texts={"transformer": [name] * len(batch), **batch.texts}) if name else batch


def _tables(grids: list[Grid], options: FileOptions, purpose: Purpose, place: str) -> list[Table]:
    """Pass over sheets of notes or limits, saying so, as long as one sheet can be read."""
    tables, refusals = [], []
    for grid in grids:
        try:
            where = f"{place}, sheet {grid.sheet}" if grid.sheet else place
            tables.append(Table(*_with_header(grid, options), options, purpose, where))
        except InputError as error:
            refusals.append(f"sheet {grid.sheet}: {error}" if grids[1:] else str(error))
    if not tables:
        raise InputError("; ".join(refusals) or "is empty")
    for refusal in refusals:
        options.tell(f"{place}: skipped {refusal}")
    return tables


def _with_header(grid: Grid, options: FileOptions) -> tuple[Grid, Header]:
    """Find a sheet's header: along a row or, in a report that lists the gases downwards, down a column."""
    across = find_header(grid.head(), options.columns)
    if not across or len(quantities_named(across.cells)) == 1:
        turned = grid.transposed()
        down = find_header(turned.head(), options.columns)
        if down and len(quantities_named(down.cells)) > 1:
            counts = Counter(
                heading.quantity for heading in map(heading_of, down.cells) if heading and not heading.derived
            )
            if min(counts.values(), default=0) > 1 and not (options.columns or options.columns_with):
                raise InputError("has one gas on each row, and each gas several times; give each gas a column")
            return turned, down
    if not across:
        raise InputError(
            f"no header in the first {HEAD_ROWS} rows names a gas, as H2 or Hydrogen would; "
            "name the columns as in --column h2=HEADER or --column h2=NUMBER"
        )
    return grid, across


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
