"""Decides which of a table's rows are kept, and tells of every one that is not, or that is kept with a flaw."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import compress, islice
from typing import Final

import numpy as np

from edgephm.errors import InputError
from edgephm.reading import CO2, GASES, INDEX, KEY_GASES, N2, N_KEY_GASES, O2, QUANTITIES, Invalid
from edgephm.sources.cells import MAX_RAW, parse_value
from edgephm.sources.files.batch import Batch, Floats, Mask
from edgephm.sources.files.grid import Chunk
from edgephm.sources.files.header import quantities_named
from edgephm.sources.files.layout import ColumnLayout
from edgephm.sources.files.messages import FileMessages
from edgephm.sources.names import words_of
from edgephm.sources.words import any_of, within

_FIGURE: Final = re.compile(r"\W*\d")
_TOO_WIDE: Final = "does not fit the header; a separator or quote may be astray"
_SHIFTED: Final = "impossible, so the row's columns seem to have slipped"
_WHOLES: Final = (1, 100)  # what shares of the gas add up to
_ROUNDING: Final = 0.005
_TOO_MANY_FOR_CHANCE: Final = 3

_TOTAL: Final = any_of("summary")
_LIMIT: Final = within("limit")
_GRADE: Final = rf"{within('grade', 'limit')}(?: (?:{any_of('grade', 'limit')}|\d|[iv]+))*"
_STANDARD: Final = r"\bieee\b|\bc57 ?104|\biec ?60599|\bdl t ?722|\bgb t ?7252|\bnbr ?7274"
_MOST_GRADES: Final = 10

_AS_MUCH_AS_AIR: Final = 5000  # ppm; no oil has less O2 and N2 together, unless it is fresh from the degasser
_DOUBLED: Final = np.log(2)
_LEAST_DOUBLED: Final = 4
_CLOSER: Final = 0.2  # of the distance between two rows, in logarithms of ppm


class RowFilter:
    def __init__(self, layout: ColumnLayout, messages: FileMessages, is_history: bool, row_word: str) -> None:
        self._layout = layout
        self._messages = messages
        self._is_history = is_history
        self._is_report = row_word == "column"
        self._misfit = "is not a valid JSON object" if row_word == "record" else _TOO_WIDE

    def apply(self, batch: Batch, chunk: Chunk) -> Batch:
        """`batch` is what was read from `chunk`, row for row."""
        self._messages.lose_rows(chunk.too_wide, f"skipped: {self._misfit}")
        leading = batch.values[:, : len(GASES)] if self._layout.has_gas else batch.values
        kept = np.count_nonzero(~np.isnan(leading), axis=1) > 0
        if self._is_report:
            self._date_only_sample(batch, chunk, kept)
        dated = np.isfinite(batch.times)
        if self._is_history:  # which also keeps a reading of moisture alone, or of a monitor's errors
            kept |= dated & (~np.isnan(batch.values).all(axis=1) | np.isin(batch.rows, list(batch.invalid)))
        skipped = set(self._with_text(chunk, ~kept))
        cells = ((row, name, bad.raw) for row in skipped for name, bad in batch.invalid.get(row, {}).items())
        unread = {row for row, name, raw in cells if name in self._layout.gases and _FIGURE.match(raw)}
        self._messages.on_rows(skipped - unread, f"skipped: no {'gas ' * self._layout.has_gas}values")
        self._messages.lose_rows(unread, "skipped: none of its figures is a possible gas value")
        summaries = summary_rows(chunk, self._layout, kept & ~dated, self._is_report or bool(dated.any()))
        self._messages.on_rows(batch.rows_where(summaries), "skipped: a total, an average or a limit")
        batch = self._with_time_and_name(batch.where(kept & ~summaries))
        self._messages.on_rows(set(chunk.too_short).intersection(batch.rows), "fewer cells than the header has")
        self._tell_of_invalid(batch)
        if not batch.is_export:
            self._invalidate_shifted(batch)
        if _are_shares(batch):
            self._messages.on_rows(batch.rows, "the fault gases add up to 1 or 100, so they seem to be shares, not ppm")
        return batch

    def _date_only_sample(self, batch: Batch, chunk: Chunk, with_gases: Mask) -> None:
        """A report on one sample gives its date beside a label at the top, and seldom over the results."""
        dated = np.isfinite(batch.times)
        if np.count_nonzero(dated) == 1 and not (dated & with_gases).any():
            samples = with_gases & ~summary_rows(chunk, self._layout, with_gases, among_samples=True)
            if np.count_nonzero(samples) == 1:
                batch.times[samples], batch.times[dated] = batch.times[dated], np.nan

    def _with_text(self, chunk: Chunk, without_gases: Mask) -> Iterator[int]:
        """Yield the numbers of the rows that are not blank. One that changes the meaning of those below is refused."""
        for index in np.flatnonzero(without_gases).tolist():
            row, place = chunk.row(index), self._messages.place_of([chunk.numbers[index]])
            named = quantities_named(row)
            if len(named) > 1 and named != quantities_named(self._layout.headers):
                raise InputError(f"{place} begins another table, with other columns; save each as its own file")
            if "".join(row).strip():
                yield chunk.numbers[index]

    def _with_time_and_name(self, batch: Batch) -> Batch:
        """History skips a row that lacks either. A diagnosis keeps it, and says so."""
        flawed = np.isnan(batch.times) if "time" in batch.texts else np.zeros(len(batch), np.bool_)
        if flawed.any():
            example = batch.texts["time"][int(flawed.argmax())][:MAX_RAW]
            self._tell_of_flaw(batch.rows_where(flawed), "the time is not understood", f": {example!r}")
        if not all(batch.texts.get("transformer", ())):
            unnamed = np.array([not name for name in batch.names])
            self._tell_of_flaw(batch.rows_where(unnamed), "no transformer is named")
            flawed |= unnamed
        return batch.where(~flawed) if self._is_history else batch

    def _tell_of_flaw(self, rows: list[int], cause: str, example: str = "") -> None:
        if self._is_history:
            self._messages.lose_rows(rows, f"skipped: {cause}", example)
        else:
            self._messages.on_rows(rows, cause + example)

    def _invalidate_shifted(self, batch: Batch) -> None:
        shifted = shifted_rows(batch, self._layout.gases)
        for index in np.flatnonzero(shifted).tolist():
            values = zip(QUANTITIES, batch.values[index].tolist(), strict=True)
            invalid = {name: Invalid(f"{value:g}", _SHIFTED) for name, value in values if value == value}
            batch.invalid.setdefault(batch.rows[index], {}).update(invalid)
        batch.values[shifted] = np.nan
        self._messages.lose_rows(batch.rows_where(shifted), f"not used: the gases are {_SHIFTED}")

    def _tell_of_invalid(self, batch: Batch) -> None:
        causes: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for row, values in sorted(batch.invalid.items()):
            for quantity, value in values.items():
                causes[quantity, value.reason][row] = value.raw
        for (quantity, reason), raw in causes.items():
            self._messages.on_rows(raw, f"{quantity} is invalid, {reason}: {raw[min(raw)]!r}")


def _are_shares(batch: Batch) -> bool:
    """Published cases are often scaled under plain headers, and then their levels mean nothing."""
    values = batch.values[:, : len(KEY_GASES)]
    if len(batch) < _TOO_MANY_FOR_CHANCE or (values[0] == values[-1]).all():
        return False
    sums = values.sum(axis=1)
    return any((abs(sums / whole - 1) < _ROUNDING).all() for whole in _WHOLES)


def summary_rows(chunk: Chunk, layout: ColumnLayout, undated: Mask, among_samples: bool) -> Mask:
    """Return the rows that are no sample: totals, averages and limits.

    A word for a limit counts first in its row or in place of a date; further along it is a verdict on a sample.
    Among published cases, unlike dated samples or a laboratory's report, a standard may be a row's source.
    """
    found, is_head = np.zeros_like(undated), np.ones_like(undated)
    limit = f"{_LIMIT}|{_STANDARD}" if among_samples else _LIMIT
    for index, column in enumerate(chunk.columns[: min(layout.gases.values())] if undated.any() else ()):
        is_time = index in layout.others.get("time", ())
        words = {cell: words_of(cell) for cell in set(column) if among_samples or not cell[-1:].isdigit()}
        for pattern, where in ((f"^{_TOTAL}$", True), (limit, is_head | is_time), (f"^{_GRADE}$", is_time)):
            if cells := set(compress(words, map(re.compile(pattern).search, words.values()))):
                found |= where & np.array([cell in cells for cell in column])
        is_head &= [not cell.strip() for cell in column]
    return found & undated


def is_table_of_limits(sheet: str | None, chunk: Chunk, layout: ColumnLayout) -> bool:
    """Whether undated rows are limits: by the name of their sheet, or as a scale of grades that every gas climbs."""
    if "time" in layout.others or layout.time_doubt:
        return False
    if re.search(_LIMIT, words_of(sheet or "")):
        return True
    gases = islice(zip(*(chunk.columns[index] for index in layout.gases.values()), strict=True), _MOST_GRADES + 1)
    rows = {at: list(map(_upper_end, row)) for at, row in enumerate(gases) if re.match(r"\W*\d", row[0])}
    labels = ({words_of(chunk.columns[index][at]) for at in rows} for index in layout.unused)
    if not any(1 < len(grades) == len(rows) and all(map(partial(re.fullmatch, _GRADE), grades)) for grades in labels):
        return False
    steps = np.diff(list(rows.values()), axis=0)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _upper_end(cell: str) -> float:
    """Of a range such as `701-1,800`."""
    value = parse_value("n2", re.findall(r"\d+(?:[.,]\d+)*", f"0 {cell}")[-1])
    return value if isinstance(value, float) else 0.0


def shifted_rows(batch: Batch, columns: dict[str, int]) -> Mask:
    """Return the rows with figures in the wrong columns. The signs are strong, so as to doubt no true fault."""
    shifted, order = _lack_air(batch.values), [INDEX[name] for name in sorted(columns, key=columns.__getitem__)]
    for bulk in (CO2, N2):
        most = batch.values[:, bulk]
        for rows, step in ((np.arange(1, len(batch)), -1), (np.arange(len(batch) - 1), 1)):
            # Only where the gas that oil has most of is half gone, which no fault does.
            rows = rows[
                (most[rows + step] > 0) & ~(2 * most[rows] > most[rows + step]) & np.isfinite(batch.times[rows])
            ]
            rows = rows[np.fmax(batch.values[rows + step], 0).argmax(axis=1) == bulk]
            for row in rows[_are_shifted(batch.values[rows][:, order], batch.values[rows + step][:, order])].tolist():
                shifted[row] |= batch.names[row] == batch.names[row + step]
    return shifted


def _lack_air(values: Floats) -> Mask:
    """Whether a fault gas has figures as large as air's, while O2 and N2 have next to none.

    The same row is sound where air is given in percent, so it takes more O2 than N2, or other rows in ppm.
    """
    oxygen, nitrogen, greatest = values[:, O2], values[:, N2], np.fmax.reduce(values[:, :N_KEY_GASES], axis=1)
    air = oxygen + nitrogen
    lack_air = (greatest > _AS_MUCH_AS_AIR) & (air > 0) & (100 * air < greatest)
    return np.asarray(lack_air & ((oxygen > nitrogen) | (nitrogen > _AS_MUCH_AS_AIR).any()))


def _are_shifted(rows: Floats, neighbours: Floats) -> Mask:
    """Whether many values moved twofold, and are far closer to the neighbour's if shifted back from some column on."""
    new, old = np.log1p(np.fmax(rows, 0)), np.log1p(np.fmax(neighbours, 0))
    apart = abs(new - old)
    shifts = np.array([abs(new[:, 1:] - old[:, :-1]), abs(new[:, :-1] - old[:, 1:])])
    before, after = (apart.cumsum(axis=1) - apart)[:, :-1], shifts[..., ::-1].cumsum(axis=2)[..., ::-1]
    are_closer = (before + after).min(axis=(0, 2), initial=np.inf) < _CLOSER * apart.sum(axis=1)
    return np.asarray(are_closer & (((apart > _DOUBLED) & (new > 0)).sum(axis=1) >= _LEAST_DOUBLED))
