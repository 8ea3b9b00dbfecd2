"""A whole file, read as a stream of batches, as each transformer's history, or as labelled cases."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice, pairwise
from pathlib import Path
from typing import Final, Generic, TypeVar, cast

import numpy as np

from edgephm.config.files import FileOptions
from edgephm.errors import InputError, did_you_mean
from edgephm.reading import GASES, Reading
from edgephm.sources.files.batch import Batch, Floats
from edgephm.sources.files.field_columns import as_name
from edgephm.sources.files.grid import STDIN, Grid, open_grids
from edgephm.sources.files.header import HEAD_ROWS, MAX_COLUMNS, Header, Naming, find_header, quantities_named
from edgephm.sources.files.layout import NoGasError
from edgephm.sources.files.messages import FileMessages
from edgephm.sources.files.nameplates import FACTS, Facts, Nameplates
from edgephm.sources.files.series import check_series
from edgephm.sources.files.sorting import Readings, external_sort
from edgephm.sources.files.table import Purpose, Table
from edgephm.sources.names import any_heading_of, further_heading_of, heading_of
from edgephm.sources.words import fold

DIAGNOSIS: Final = Purpose(("time", "transformer", "origin", "doubtful_time"))
HISTORY: Final = DIAGNOSIS._replace(is_history=True)
CASES: Final = Purpose(("label", "source"))

NO_OPTIONS: Final = FileOptions()

_Held = TypeVar("_Held", Readings, list[Reading])


@dataclass(frozen=True)
class Log(Generic[_Held]):
    readings: Mapping[str, _Held]  # by transformer
    named: bool  # if not, the one transformer is called after the file
    caveats: tuple[str, ...]  # sentences for the result: what was not read, or may be another transformer's
    nameplates: Mapping[str, Facts]  # by transformer, as far as they were asked for and the file states them


@dataclass(frozen=True)
class LabelledRows:
    values: Floats
    labels: list[str]
    sources: list[str]
    rows: list[int]


def read_batches(path: Path, options: FileOptions = NO_OPTIONS, purpose: Purpose = DIAGNOSIS) -> Iterator[Batch]:
    """Yield the rows that have gases, in the file's order and in flat memory. The last batch has every caveat."""
    with _messages_on(path, options) as messages:
        for batch, _ in pairwise(chain(_batches_of(path, options, purpose, messages), [None])):
            yield replace(cast(Batch, batch), caveats=messages.for_result())


@contextmanager
def open_log(path: Path, options: FileOptions = NO_OPTIONS, with_nameplates: bool = False) -> Iterator[Log[Readings]]:
    """Read and check all of a file, in flat memory, before giving any of it."""
    purpose = HISTORY._replace(fields=(*HISTORY.fields, *FACTS)) if with_nameplates else HISTORY
    nameplates = Nameplates()
    with external_sort() as sort:
        with _messages_on(path, options) as messages:
            named = is_export = False
            for batch in _batches_of(path, options, purpose, messages):
                named |= "transformer" in batch.texts
                is_export |= batch.is_export
                sort.add(batch)
                nameplates.note(batch)
            unnamed = "stdin" if path == STDIN else path.stem
            found = {name or unnamed: replace(own, name=name or unnamed) for name, own in sort.finish().items()}
            for own in () if is_export else found.values():
                check_series(own, named, options, messages)
            caveats = messages.for_result()
        yield Log(found, named, caveats, {name: nameplates.of(name if named else "") for name in found})


def read_log(path: Path, options: FileOptions = NO_OPTIONS) -> Log[list[Reading]]:
    """Hold a file's readings in memory."""
    with open_log(path, options) as log:
        return Log({name: list(own) for name, own in log.readings.items()}, log.named, log.caveats, log.nameplates)


def read_cases(path: Path, options: FileOptions = NO_OPTIONS) -> LabelledRows:
    batches = list(read_batches(path, options, CASES))
    if not any("label" in batch.texts for batch in batches):
        raise InputError(f"{path}: no column holds the fault; name one with --column label=HEADER")

    def texts(field: str) -> list[str]:
        return [text for batch in batches for text in batch.texts.get(field, [""] * len(batch))]

    rows = [row for batch in batches for row in batch.rows]
    return LabelledRows(np.concatenate([batch.values for batch in batches]), texts("label"), texts("source"), rows)


@contextmanager
def _messages_on(path: Path, options: FileOptions) -> Iterator[FileMessages]:
    """Name the file in all that is said of it, a refusal included."""
    place = "standard input" if path == STDIN else str(path)
    try:
        yield FileMessages(options, place)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _batches_of(path: Path, options: FileOptions, purpose: Purpose, messages: FileMessages) -> Iterator[Batch]:
    options = replace(options, transformer=as_name(options.transformer or "") or None)
    with open_grids(path, options) as grids:
        batches = _batches(_tables(grids, options, purpose, messages), options)
        yield from _chosen(batches, options.transformer, purpose.is_history, messages)


def _batches(tables: list[Table], options: FileOptions) -> Iterator[Batch]:
    by_sheet = len(tables) > 1 and "transformer" not in options.columns
    for table in tables:
        name = table.sheet if by_sheet else options.transformer
        for batch in table.batches():
            if by_sheet and table.names_only_places:
                batch.texts["transformer"] = [place and f"{name}-{place}" for place in batch.names]
            yield replace(batch, texts={"transformer": [name] * len(batch), **batch.texts}) if name else batch


def _tables(grids: list[Grid], options: FileOptions, purpose: Purpose, messages: FileMessages) -> list[Table]:
    """Pass over the sheets that cannot be read, saying so, as long as one can. Without gas, only history has a use."""
    tables, refusals = _read_sheets(grids, options, purpose, messages, needs_gas=True)
    lack_gas = all(isinstance(error, NoGasError) for grid, error in refusals if not grid.hidden)
    if purpose.is_history and lack_gas and not tables:
        tables, refusals = _read_sheets(grids, options, purpose, messages, needs_gas=False)
    told = [(grid, f"sheet {grid.sheet}: {error}" if grids[1:] else str(error)) for grid, error in refusals]
    if not tables:
        raise InputError("; ".join(refusal for _, refusal in told) or "is empty")
    for grid, refusal in told:
        hint = "; --sheet imports its other quantities" if purpose.is_history and _names_further(grid) else ""
        (messages.caveat if _names_gases(grid) else messages.on_table)(f"skipped {refusal}{hint}")
    return tables


def _read_sheets(
    grids: list[Grid], options: FileOptions, purpose: Purpose, messages: FileMessages, needs_gas: bool
) -> tuple[list[Table], list[tuple[Grid, InputError]]]:
    tables, refusals = [], []
    for grid in grids:
        try:
            if grid.hidden:
                raise InputError("is hidden; --sheet reads it")
            found = _with_header(grid, options, heading_of if needs_gas else any_heading_of)
            tables.append(Table(*found, options, purpose, messages, needs_gas))
        except InputError as error:
            refusals.append((grid, error))
    return tables, refusals


def _names_further(grid: Grid) -> bool:
    return not grid.hidden and any(len(quantities_named(row, further_heading_of)) > 1 for row in grid.head())


def _names_gases(grid: Grid) -> bool:
    """Whether a sheet has cells that are no more than a gas's name, as a sheet of notes has not."""
    headings = (heading_of(cell) for row in islice(grid.rows(), HEAD_ROWS) for cell in row[:MAX_COLUMNS] if cell)
    return any(heading and not heading.derived and len(heading.qualifiers) <= 1 for heading in headings)


def _with_header(grid: Grid, options: FileOptions, naming: Naming) -> tuple[Grid, Header]:
    """Find a sheet's header: along a row or, in a report that lists the gases downwards, down a column."""
    across = find_header(grid.head(), options.columns, naming)
    if not across or len(quantities_named(across.cells, naming)) == 1:
        turned = grid.transposed()
        down = find_header(turned.head(), options.columns, naming)
        if down and len(quantities_named(down.cells, naming)) > 1:
            counts = Counter(heading.quantity for heading in map(naming, down.cells) if heading and not heading.derived)
            if min(counts.values(), default=0) > 1 and not (options.columns or options.columns_with):
                raise InputError("has one gas on each row, and each gas several times; give each gas a column")
            if any(quantities_named(row).keys() & GASES for row in islice(grid.rows(), HEAD_ROWS, None)):
                raise InputError(f"lists gases downwards, and more of them below row {HEAD_ROWS}; give each a column")
            return turned, down
    if not across:
        raise NoGasError(
            f"no header in the first {HEAD_ROWS} rows names a gas, as H2 or Hydrogen would; "
            "name the columns as in --column h2=HEADER or --column h2=NUMBER"
            + ("" if naming is heading_of else "; a file of load or oil tests likewise, as in --column load=HEADER")
        )
    return grid, across


def _chosen(batches: Iterator[Batch], only: str | None, is_history: bool, messages: FileMessages) -> Iterator[Batch]:
    """Keep the rows of one transformer, if one is asked for, and refuse a file that leaves none."""
    names, found = set[str](), False
    for batch in batches:
        names.update(batch.names if only or is_history else ())
        if only:
            batch = batch.where(np.array([name == only for name in batch.names], np.bool_))
        if batch:
            found = True
            yield batch
    if only and names and not found:
        raise InputError(
            f"has no transformer {only!r}{did_you_mean(only, names)} "
            "(to give every row that name, add --column transformer=)"
        )
    if not found:
        raise InputError("has no usable row of gas values")
    for _, group in groupby(sorted(sorted(names), key=letters_and_numbers), letters_and_numbers):
        if len(alike := list(group)) > 1 and only in (None, *alike):
            listed = " and ".join(repr(name[:60]) for name in alike[:3])
            messages.caveat(f"{listed} are taken for different transformers; if they are one, spell them alike")


def letters_and_numbers(name: str) -> list[str]:
    """What `TR-1` and `tr 1` have in common."""
    return re.findall(r"\d+|[^\W\d_]+", fold(name))
