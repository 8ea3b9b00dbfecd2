"""One sheet, read into batches. What holds for a whole column is settled when a row first depends on it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, compress, islice
from typing import Final, NamedTuple

import numpy as np

from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.health.timeline import likely_origin
from edgephm.reading import FURTHER, INDEX, KEY_GASES, QUANTITIES, Invalid
from edgephm.sources.cells import DASHES
from edgephm.sources.files.batch import Batch, Floats, Mask
from edgephm.sources.files.field_columns import ORIGINS, are_captions, as_name, has_clock, is_headed
from edgephm.sources.files.grid import Chunk, Grid, chunks
from edgephm.sources.files.header import Header, is_unit
from edgephm.sources.files.layout import find_layout
from edgephm.sources.files.messages import FileMessages
from edgephm.sources.files.row_filter import RowFilter, is_table_of_limits
from edgephm.sources.files.series import SharedNameCheck
from edgephm.sources.files.time_column import TimeColumn, joined_time
from edgephm.sources.files.values import FurtherColumn, read_values, settle_decimal, units_of
from edgephm.sources.units import ASSUMED, OWN_UNIT

_NO_TIME: Final = "no column holds the time; name one with --column time=HEADER"
_LABELLED_ROWS: Final = 20  # in which to look for a unit


class Purpose(NamedTuple):
    fields: tuple[str, ...]  # those wanted beside the gases
    is_history: bool = False  # a row is of no use without its time and transformer


class Table:
    def __init__(
        self,
        grid: Grid,
        header: Header,
        options: FileOptions,
        purpose: Purpose,
        messages: FileMessages,
        needs_gas: bool,
    ) -> None:
        self._grid, self._header, self._options, self._is_history = grid, header, options, purpose.is_history
        self._messages = messages.on_sheet(grid.sheet, grid.row_word)
        self.sheet = grid.sheet and as_name(grid.sheet)
        rest = self._chunks()
        first = list(islice(rest, 1))
        self._unread = chain(first, rest)
        sample = first[0].columns if first else [()] * len(header.cells)
        self._layout = find_layout(header, sample, options, purpose.fields, self._messages, needs_gas)
        if self._layout.time_doubt:
            self._do_without_times(self._layout.time_doubt)
        elif self._is_history and "time" not in self._layout.others and options.undated_at is None:
            raise InputError(_NO_TIME)
        if first and is_table_of_limits(None if options.sheet else grid.sheet, first[0], self._layout):
            raise InputError("holds limits; if they are samples, give them a column of dates")
        beside = (cell for index in self._layout.unused for cell in dict.fromkeys(sample[index][:_LABELLED_ROWS]))
        labels = beside if grid.row_word == "column" else filter(is_unit, beside)
        self._units = units_of(header, self._layout.quantities, labels, options.units, self._messages)
        if "doubtful_time" in self._layout.others:  # an export, whose own units are not in doubt
            self._units |= {name: OWN_UNIT for name, unit in self._units.items() if unit == ASSUMED}
        self._further = {
            name: FurtherColumn(
                name, header.cells[at], self._units[name], options, self._messages, self._layout.has_gas
            )
            for name, at in self._layout.quantities.items()
            if name in FURTHER
        }
        checks_names = self._is_history and "transformer" not in options.columns
        self._shared_names = (
            SharedNameCheck(self._layout, header, sample, options.transformer) if checks_names else None
        )
        self._origin = options.origin
        self._filled: dict[str, bool] = {}
        self._has_captions = "transformer" in self._layout.others and any(map(self._shows_captions, first))
        self._caption = ""
        self._undated_rows: Counter[str] = Counter()

    @property
    def names_only_places(self) -> bool:
        """Whether its rows are told apart by tank or phase alone, which another sheet's transformer has too."""
        columns = [] if "transformer" in self._options.columns else self._layout.others.get("transformer", [])
        return bool(columns) and is_headed(self._header.cells[columns[-1]], "place")

    def batches(self) -> Iterator[Batch]:
        self._messages.on_table(self._layout.describe())
        if self._has_captions:
            self._messages.on_table("a row that names no transformer is taken for the one named above it")
        row_filter = RowFilter(self._layout, self._messages, self._is_history, self._grid.row_word)
        for chunk in self._unread:
            batch = row_filter.apply(self._read(chunk), chunk)
            if self._shared_names:
                self._shared_names.note(batch, chunk)
            yield batch
            self._options.advance(len(chunk.numbers) * self._grid.row_share)
        if self._shared_names:
            self._shared_names.conclude(self._messages)

    def _chunks(self) -> Iterator[Chunk]:
        return chunks(self._grid, self._header)

    def _read(self, chunk: Chunk) -> Batch:
        count = len(chunk.numbers)
        values = np.full((count, len(QUANTITIES)), np.nan)
        invalid: dict[int, dict[str, Invalid]] = defaultdict(dict)
        texts = {field: self._text(field, chunk) for field in self._layout.others}
        texts |= {fact: list(map(as_name, chunk.columns[index])) for fact, index in self._layout.facts.items()}
        if self._has_captions:
            texts["transformer"] = self._filled_down(texts["transformer"])
        names = texts.get("transformer") or [""] * count
        for quantity in self._layout.quantities:
            values[:, INDEX[quantity]], bad = self._values(quantity, chunk, texts.get("transformer"))
            for index, value in bad.items():
                invalid[chunk.numbers[index]][quantity] = value
        times = self._time_column.read(texts["time"], names) if "time" in texts else self._undated(names, values)
        from_lab = self._from_lab(texts, times, names)
        if (in_doubt := np.isinf(times)).any():  # told once, so not again for each row
            times[in_doubt] = np.nan
            del texts["time"]
        self._read_blanks(values, chunk, from_lab)
        return Batch(chunk.numbers, values, dict(invalid), times, from_lab, texts)

    def _undated(self, names: Sequence[str], values: Floats) -> Floats:
        """One sample of a transformer can be judged without its date. Two cannot be put in order."""
        if not self._is_history:
            return np.full(len(names), np.nan)
        self._undated_rows.update(compress(names, np.count_nonzero(~np.isnan(values), axis=1).tolist()))
        if max(self._undated_rows.values(), default=0) > 1:
            raise InputError(_NO_TIME)
        self._messages.caveat("has no dates, so it is shown as sampled today")
        return np.full(len(names), self._options.undated_at)

    def _shows_captions(self, chunk: Chunk) -> bool:
        gases = zip(*(chunk.columns[index] for index in self._layout.gases.values()), strict=True)
        return are_captions(list(compress(self._text("transformer", chunk), map(any, gases))))

    def _filled_down(self, names: Sequence[str]) -> list[str]:
        filled = list(accumulate(names, lambda above, name: name or above, initial=self._caption))
        self._caption = filled[-1]
        return filled[1:]

    def _values(self, quantity: str, chunk: Chunk, names: Sequence[str] | None) -> tuple[Floats, dict[int, Invalid]]:
        cells = chunk.columns[self._layout.quantities[quantity]]
        if column := self._further.get(quantity):
            sheet = self.sheet if self.sheet in self._options.nameplates else None
            owners = names or [sheet or self._options.transformer or ""]
            return column.read(cells, owners, lambda: self._decimal_of_all)
        return read_values(quantity, cells, self._units[quantity], lambda: self._decimal)

    @cached_property
    def _decimal(self) -> str:
        return self._decimal_in(self._layout.gases)

    @cached_property
    def _decimal_of_all(self) -> str:
        return self._decimal_in(self._layout.quantities)

    def _decimal_in(self, quantities: dict[str, int]) -> str:
        columns = ({name: chunk.columns[index] for name, index in quantities.items()} for chunk in self._chunks())
        return self._options.decimal or settle_decimal(columns, self._grid.separator)

    def _text(self, field: str, chunk: Chunk) -> Sequence[str]:
        tidy = as_name if field == "transformer" else str.strip
        columns = [list(map(tidy, chunk.columns[index])) for index in self._layout.others[field]]
        return list(map(joined_time if field == "time" else _joined_name, *columns)) if columns[1:] else columns[0]

    @cached_property
    def _time_column(self) -> TimeColumn:
        def whole() -> Iterator[Sequence[str]]:
            return (self._text("time", chunk) for chunk in self._chunks())

        header = " ".join(self._header.cells[index] for index in self._layout.others["time"])
        return TimeColumn(header, whole, self._options, self._do_without_times)

    def _do_without_times(self, doubt: str) -> None:
        if self._is_history:
            raise InputError(doubt)
        self._messages.on_table(f"times left out: {doubt}")

    def _from_lab(self, texts: dict[str, Sequence[str]], times: Floats, names: Sequence[str]) -> Mask:
        if "origin" in texts and not self._options.origin:
            return np.array([ORIGINS.get(cell.lower()) == "lab" for cell in texts["origin"]], np.bool_)
        if not self._origin and len(times):
            logged = np.isinf(times).any() and has_clock(texts["time"])  # though the order of its dates is in doubt
            self._origin = "monitor" if logged else likely_origin(_gaps(times, names))
            if self._origin == "lab" and self._is_history:
                self._messages.on_table("taken for laboratory samples, by their times; if not, give --origin monitor")
        return np.full(len(times), self._origin == "lab")

    def _read_blanks(self, values: Floats, chunk: Chunk, from_lab: Mask) -> None:
        """Set to "not detected" the key gases whose dash or empty cell means it, in rows that measure two or more."""
        blank = np.isnan(values[:, : len(KEY_GASES)])
        if not blank.any():
            return
        blank &= np.count_nonzero(~blank, axis=1, keepdims=True) > 1
        for gas in (gas for gas in KEY_GASES if gas in self._layout.gases):
            cells = chunk.columns[self._layout.gases[gas]]
            blanks = np.flatnonzero(blank[:, INDEX[gas]]).tolist()
            zeros = [index for index in blanks if self._means_not_detected(cells[index].strip(), gas, from_lab[index])]
            values[zeros, INDEX[gas]] = 0.0
            empty = (chunk.numbers[index] for index in zeros if not cells[index].strip())
            self._messages.on_rows(
                empty, f"{gas} is empty, and taken as not detected; write n/a if it was not measured"
            )

    def _means_not_detected(self, cell: str, gas: str, from_lab: bool) -> bool:
        """A laboratory measures every key gas. A monitor may lack one, or drop a value, and then writes nothing."""
        if cell in DASHES:
            return from_lab or self._is_filled(gas)
        return not cell and from_lab and self._is_filled(gas)

    def _is_filled(self, gas: str) -> bool:
        if gas not in self._filled:
            self._filled[gas] = any(not np.isnan(self._values(gas, chunk, None)[0]).all() for chunk in self._chunks())
        return self._filled[gas]


def _gaps(times: Floats, names: Sequence[str]) -> list[float]:
    """Return the times between each transformer's rows."""
    dated = np.isfinite(times)
    _, owners = np.unique(np.array(names, dtype=object)[dated], return_inverse=True)
    order = np.lexsort((times[dated], owners))
    gaps = np.diff(times[dated][order])[np.diff(owners[order]) == 0]
    return list(gaps[gaps > 0].tolist())


def _joined_name(*cells: str) -> str:
    return cells[-1] and "-".join(filter(None, cells))
