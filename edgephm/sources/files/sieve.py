"""Decides which of a table's rows are kept, and tells of every one that is not, or that is kept with a flaw."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Final

import numpy as np

from edgephm.errors import InputError
from edgephm.reading import GASES, KEY_GASES, QUANTITIES, Invalid
from edgephm.sources.cells import MAX_RAW
from edgephm.sources.files.batch import Batch, Mask
from edgephm.sources.files.body import Part
from edgephm.sources.files.header import quantities_named
from edgephm.sources.files.layout import Layout
from edgephm.sources.files.remarks import Remarks
from edgephm.sources.files.slips import slipped_rows
from edgephm.sources.files.summaries import summary_rows

_FIGURE: Final = re.compile(r"\W*\d")
_TOO_WIDE: Final = "does not fit the header; a separator or quote may be astray"
_SLIPPED: Final = "impossible, so the row's columns seem to have slipped"
_WHOLES: Final = (1, 100)
_ROUNDING: Final = 0.005
_TOO_MANY_FOR_CHANCE: Final = 3


class Sieve:
    def __init__(self, layout: Layout, remarks: Remarks, is_history: bool, row_word: str) -> None:
        self._layout = layout
        self._remarks = remarks
        self._is_history = is_history
        self._is_report = row_word == "column"
        self._misfit = "is not a valid JSON object" if row_word == "record" else _TOO_WIDE

    def sift(self, batch: Batch, part: Part) -> Batch:
        """`batch` is what was read from `part`, row for row."""
        self._remarks.lose_rows(part.too_wide, f"skipped: {self._misfit}")
        leading = batch.values[:, : len(GASES)] if self._layout.has_gas else batch.values
        kept = np.count_nonzero(~np.isnan(leading), axis=1) > 0
        if self._is_report:
            self._date_only_sample(batch, part, kept)
        dated = np.isfinite(batch.times)
        if self._is_history:  # which also keeps a reading of moisture alone, or of a monitor's errors
            kept |= dated & (~np.isnan(batch.values).all(axis=1) | np.isin(batch.rows, list(batch.invalid)))
        skipped = set(self._with_text(part, ~kept))
        cells = ((row, name, bad.raw) for row in skipped for name, bad in batch.invalid.get(row, {}).items())
        unread = {row for row, name, raw in cells if name in self._layout.gases and _FIGURE.match(raw)}
        self._remarks.on_rows(skipped - unread, f"skipped: no {'gas ' * self._layout.has_gas}values")
        self._remarks.lose_rows(unread, "skipped: none of its figures is a possible gas value")
        summaries = summary_rows(part, self._layout, kept & ~dated, self._is_report or bool(dated.any()))
        self._remarks.on_rows(batch.rows_where(summaries), "skipped: a total, an average or a limit")
        batch = self._with_time_and_name(batch.where(kept & ~summaries))
        self._remarks.on_rows(set(part.too_short).intersection(batch.rows), "fewer cells than the header has")
        self._tell_of_invalid(batch)
        if not batch.is_export:
            self._void_slipped(batch)
        if _are_shares(batch):
            self._remarks.on_rows(batch.rows, "the key gases add up to 1 or 100, so they seem to be shares, not ppm")
        return batch

    def _date_only_sample(self, batch: Batch, part: Part, with_gases: Mask) -> None:
        """A report on one sample gives its date beside a label at the top, and seldom over the results."""
        dated = np.isfinite(batch.times)
        if np.count_nonzero(dated) == 1 and not (dated & with_gases).any():
            samples = with_gases & ~summary_rows(part, self._layout, with_gases, among_samples=True)
            if np.count_nonzero(samples) == 1:
                batch.times[samples], batch.times[dated] = batch.times[dated], np.nan

    def _with_text(self, part: Part, without_gases: Mask) -> Iterator[int]:
        """Yield the numbers of the rows that are not blank. One that changes the meaning of those below is refused."""
        for index in np.flatnonzero(without_gases).tolist():
            row, place = part.row(index), self._remarks.place_of([part.numbers[index]])
            named = quantities_named(row)
            if len(named) > 1 and named != quantities_named(self._layout.headers):
                raise InputError(f"{place} begins another table, with other columns; save each as its own file")
            if "".join(row).strip():
                yield part.numbers[index]

    def _with_time_and_name(self, batch: Batch) -> Batch:
        """History needs both. A diagnosis needs neither, so there the row is only remarked on."""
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
            self._remarks.lose_rows(rows, f"skipped: {cause}", example)
        else:
            self._remarks.on_rows(rows, cause + example)

    def _void_slipped(self, batch: Batch) -> None:
        slipped = slipped_rows(batch, self._layout.gases)
        for index in np.flatnonzero(slipped).tolist():
            values = zip(QUANTITIES, batch.values[index].tolist(), strict=True)
            voided = {name: Invalid(f"{value:g}", _SLIPPED) for name, value in values if value == value}
            batch.invalid.setdefault(batch.rows[index], {}).update(voided)
        batch.values[slipped] = np.nan
        self._remarks.lose_rows(batch.rows_where(slipped), f"not used: the gases are {_SLIPPED}")

    def _tell_of_invalid(self, batch: Batch) -> None:
        causes: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for row, values in sorted(batch.invalid.items()):
            for quantity, value in values.items():
                causes[quantity, value.reason][row] = value.raw
        for (quantity, reason), raw in causes.items():
            self._remarks.on_rows(raw, f"{quantity} is invalid, {reason}: {raw[min(raw)]!r}")


def _are_shares(batch: Batch) -> bool:
    """Published cases are often scaled under plain headers, and then their levels mean nothing."""
    values = batch.values[:, : len(KEY_GASES)]
    if len(batch) < _TOO_MANY_FOR_CHANCE or (values[0] == values[-1]).all():
        return False
    sums = values.sum(axis=1)
    return any((abs(sums / whole - 1) < _ROUNDING).all() for whole in _WHOLES)
