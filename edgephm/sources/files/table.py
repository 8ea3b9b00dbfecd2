"""One sheet, read into batches. What holds for a whole column is settled when a row first depends on it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC
from functools import cached_property
from itertools import chain, islice
from typing import Final, NamedTuple

import numpy as np

from edgephm.config.files import DateOrder, FileOptions
from edgephm.errors import InputError
from edgephm.reading import GASES, INDEX, KEY_GASES, QUANTITIES, Invalid
from edgephm.sources.cells import DASHES, MAX_RAW
from edgephm.sources.files.batch import Batch, Mask
from edgephm.sources.files.body import Part, parts
from edgephm.sources.files.dates import MICRO, NEEDS_ORDER, Floats, read_times, settle_order
from edgephm.sources.files.grid import Grid
from edgephm.sources.files.header import Header, quantities_named
from edgephm.sources.files.layout import find_layout
from edgephm.sources.files.numbers import read_values, settle_decimal
from edgephm.sources.files.other_columns import ORIGINS
from edgephm.sources.files.remarks import Remarks
from edgephm.sources.files.zones import WallClock, zone_in
from edgephm.sources.names import words_of
from edgephm.times import DAY

_LAB_INTERVAL: Final = 6 * DAY  # no monitor is this slow
_SUMMARY: Final = re.compile(
    r"(?:grand )?total|sum|average|avg|mean|median|(?:min|max)(?:imum|imo)?|std ?dev|count|promedio|media|[合总]计|平均值?"
    r"|最[大小]值|.*(?:\blimit(?:e?s|e)?\b|\bthresholds?\b|注意值|限值).*"
)


class Purpose(NamedTuple):
    fields: tuple[str, ...]  # those wanted beside the gases
    is_history: bool = False  # a row is of no use without its time and transformer


class Table:
    def __init__(self, grid: Grid, header: Header, options: FileOptions, purpose: Purpose, place: str) -> None:
        self._grid, self._header, self._options, self._purpose = grid, header, options, purpose
        self.remarks = Remarks(options.tell, place, grid.row_word)
        self._parts = parts(grid, header)
        self._first = list(islice(self._parts, 1))
        sample = self._first[0].columns if self._first else [()] * len(header.cells)
        self.layout = find_layout(header, sample, options, purpose.fields)
        stated = zone_in(" ".join(header.cells[index] for index in self.layout.others.get("time", ())))
        self._clock = WallClock(stated or options.zone or UTC)
        self._filled: dict[str, bool] = {}
        self._origin = options.origin

    def batches(self) -> Iterator[Batch]:
        self.remarks.on_table(self.layout.describe())
        if self.layout.time_doubt:
            self._do_without_times(self.layout.time_doubt)
        elif self._purpose.is_history and "time" not in self.layout.others:
            raise InputError("no column holds the time; name one with --column time=HEADER")
        for part in chain(self._first, self._parts):
            self.remarks.on_rows(part.too_wide, "skipped: does not fit the header; is a separator or quote astray?")
            batch = self._read(part)
            if batch := batch.where(self._usable(batch, part)):
                self._tell_of_invalid(batch)
                self.remarks.on_rows(set(part.too_short) & set(batch.rows), "fewer cells than the header has")
                yield batch

    def _read(self, part: Part) -> Batch:
        values = np.full((len(part.numbers), len(QUANTITIES)), np.nan)
        invalid: dict[int, dict[str, Invalid]] = defaultdict(dict)
        for quantity, column in self.layout.gases.items():
            cells = part.columns[column.position]
            values[:, INDEX[quantity]], bad = read_values(quantity, column, cells, lambda: self._decimal)
            for index, value in bad.items():
                invalid[part.numbers[index]][quantity] = value
        texts = {field: self._text(field, part) for field in self.layout.others}
        names = texts.get("transformer") or [""] * len(values)
        times = self._times(texts["time"], names) if "time" in texts else np.full(len(values), np.nan)
        from_lab = self._from_lab(texts.get("origin"), times, names)
        self._read_blanks(values, part, from_lab)
        return Batch(part.numbers, values, dict(invalid), times, from_lab, texts)

    def _text(self, field: str, part: Part) -> Sequence[str]:
        columns = [list(map(str.strip, part.columns[index])) for index in self.layout.others[field]]
        if len(columns) == 1:
            return columns[0]
        return list(map(_joined_time if field == "time" else _joined_name, *columns))

    def _times(self, cells: Sequence[str], names: Sequence[str]) -> Floats:
        times, zoned = read_times(cells, self._options.date_order)
        if NEEDS_ORDER in times and self._date_order:
            times, zoned = read_times(cells, self._date_order)
        local = np.flatnonzero(np.isfinite(times) & ~zoned)
        times[local] = self._clock.to_utc(times[local], [names[index] for index in local.tolist()])
        return times / MICRO

    @cached_property
    def _date_order(self) -> DateOrder | None:
        try:
            return settle_order(self._text("time", part) for part in parts(self._grid, self._header))
        except InputError as doubt:
            self._do_without_times(str(doubt))
            return None

    def _do_without_times(self, doubt: str) -> None:
        if self._purpose.is_history:
            raise InputError(doubt)
        self.remarks.on_table(f"times left out: {doubt}")

    @cached_property
    def _decimal(self) -> str:
        positions = [column.position for column in self.layout.gases.values()]
        columns = ([part.columns[index] for index in positions] for part in parts(self._grid, self._header))
        return self._options.decimal or settle_decimal(columns, self._grid.separator)

    def _from_lab(self, stated: Sequence[str] | None, times: Floats, names: Sequence[str]) -> Mask:
        if stated and not self._options.origin:
            return np.array([ORIGINS.get(cell.lower()) == "lab" for cell in stated])
        if not self._origin:
            self._origin = "lab" if _are_samples(times, names) else "monitor"
            if self._origin == "lab" and self._purpose.is_history:
                self.remarks.on_table("taken for laboratory samples, by their times; if not, give --origin monitor")
        return np.full(len(times), self._origin == "lab")

    def _read_blanks(self, values: Floats, part: Part, from_lab: Mask) -> None:
        """Set to "not detected" the dashes and empty cells that mean it; see docs/files.md."""
        key_gases = values[:, : len(KEY_GASES)]
        blank = np.isnan(key_gases)
        blank &= np.count_nonzero(~blank, axis=1, keepdims=True) > 1
        for gas, column in self.layout.gases.items():
            for index in np.flatnonzero(blank[:, INDEX[gas]]).tolist() if gas in KEY_GASES else ():
                cell = part.columns[column.position][index].strip()
                if (cell in DASHES and (from_lab[index] or self._is_filled(gas))) or (
                    not cell and from_lab[index] and self._is_filled(gas)
                ):
                    key_gases[index, INDEX[gas]] = 0.0

    def _is_filled(self, gas: str) -> bool:
        if gas not in self._filled:
            column = self.layout.gases[gas]
            cells = (part.columns[column.position] for part in parts(self._grid, self._header))
            read = (read_values(gas, column, some, lambda: self._decimal)[0] for some in cells)
            self._filled[gas] = any(not np.isnan(values).all() for values in read)
        return self._filled[gas]

    def _usable(self, batch: Batch, part: Part) -> Mask:
        """Return the rows to keep, and tell of the others."""
        dated = np.isfinite(batch.times)
        usable: Mask = ~np.isnan(batch.values[:, : len(GASES)]).all(axis=1)
        if self._purpose.is_history:  # which also keeps a reading of moisture alone, or of a monitor's errors
            usable |= dated & (~np.isnan(batch.values).all(axis=1) | np.isin(batch.rows, list(batch.invalid)))
        self.remarks.on_rows(self._without_gases(part, ~usable), "skipped: no gas values")
        summary = self._summaries(part, usable & ~dated)
        self.remarks.on_rows(batch.rows_where(summary), "skipped: a total, an average or a limit")
        usable &= ~summary
        outcome = "skipped: " if self._purpose.is_history else ""
        complete = usable.copy()
        if "time" in batch.texts and (undated := usable & np.isnan(batch.times)).any():
            example = batch.texts["time"][int(undated.argmax())][:MAX_RAW]
            self.remarks.on_rows(batch.rows_where(undated), f"{outcome}the time is not understood: {example!r}")
            complete &= ~undated
        if not all(batch.texts.get("transformer", ())):
            unnamed = usable & np.array([not name for name in batch.texts["transformer"]])
            self.remarks.on_rows(batch.rows_where(unnamed), f"{outcome}no transformer is named")
            complete &= ~unnamed
        batch.times[~dated] = np.nan
        return complete if self._purpose.is_history else usable

    def _without_gases(self, part: Part, empty: Mask) -> Iterator[int]:
        for index in np.flatnonzero(empty).tolist():
            row = part.row(index)
            named = quantities_named(row)
            if len(named) > 1 and named != quantities_named(self._header.cells):
                number = f"{self._grid.row_word} {part.numbers[index]}"
                raise InputError(f"{number} begins another table, with other columns; save each as its own file")
            if "".join(row).strip():
                yield part.numbers[index]

    def _summaries(self, part: Part, undated: Mask) -> Mask:
        found = np.zeros_like(undated)
        if undated.any():
            for column in part.columns[: min(column.position for column in self.layout.gases.values())]:
                words = {cell for cell in set(column) if _is_summary(cell)}
                found |= bool(words) and np.array([cell in words for cell in column])
        return found & undated

    def _tell_of_invalid(self, batch: Batch) -> None:
        causes: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for row, values in batch.invalid.items():
            for quantity, value in values.items():
                causes[quantity, value.reason][row] = value.raw
        for (quantity, reason), raw in causes.items():
            self.remarks.on_rows(raw, f"{quantity} is invalid, {reason}: {raw[min(raw)]!r}")


def _is_summary(cell: str) -> bool:
    return not cell[:1].isdigit() and bool(_SUMMARY.fullmatch(words_of(cell)))


def _are_samples(times: Floats, names: Sequence[str]) -> bool:
    """Whether rows are a laboratory's, or cases from the literature, rather than a monitor's log."""
    dated = np.isfinite(times)
    _, owners = np.unique(np.array(names, dtype=object)[dated], return_inverse=True)
    order = np.lexsort((times[dated], owners))
    gaps = np.diff(times[dated][order])[np.diff(owners[order]) == 0]
    gaps = gaps[gaps > 0]
    return bool(np.median(gaps) >= _LAB_INTERVAL if len(gaps) else (times[dated] % DAY == 0).all())


def _joined_time(*cells: str) -> str:
    match cells:
        case (date, clock):
            return f"{re.sub(r'[ T]0?0:00(:00)?$', '', date)} {clock}".strip()
        case (year, month, day, hour):
            return f"{year}-{month}-{day} {hour if ':' in hour else f'{hour}:00'}"
        case _:
            return f"{'-'.join(cells[:3])} {':'.join(cells[3:])}"


def _joined_name(*cells: str) -> str:
    return cells[-1] and "-".join(filter(None, cells))
