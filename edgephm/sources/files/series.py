"""Checks that one transformer's readings are one series, in its true order. Any other would look like a fault."""

import math
import re
import shlex
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Final

import numpy as np

from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.reading import N_GASES, N_KEY_GASES
from edgephm.sources.files.batch import Batch, Floats
from edgephm.sources.files.field_columns import as_name, place_columns, possible_names
from edgephm.sources.files.grid import Chunk
from edgephm.sources.files.header import Header
from edgephm.sources.files.layout import ColumnLayout
from edgephm.sources.files.messages import FileMessages
from edgephm.sources.files.sorting import RECORD, Readings, Rows
from edgephm.sources.files.time_column import with_day_and_month_swapped
from edgephm.sources.names import words_of
from edgephm.sources.words import any_of
from edgephm.times import HOUR, as_datetime, iso

_FEW: Final = 3
_CLASHING_SHARE: Final = 0.2
_SAMPLED: Final = 1000  # readings, about
_GOLDEN_RATIO: Final = 0.6180339887  # picks rows evenly, where a whole step could miss every second transformer
_TOO_MANY_FOR_CHANCE: Final = 12
_SMOOTHER: Final = 0.4  # of a path's length, in logarithms of ppm
_ROUGHER: Final = 1.5
_ZIGZAGS: Final = 6  # times across its whole range
_STRIDE: Final = 0.3  # between transformers, where one's own gases hardly move from a reading to the next

_MOST_VALUES: Final = 20_000  # a column with more different values is one of sample numbers
_STRONG: Final = 2  # the weight of a sign that refuses a file; 1 gives a caveat
_APART: Final = 1.5  # two levels of gas are apart when one is so many times the other,
_LEAST_GAS: Final = 5.0  # and so many ppm more
_CAPTION: Final = "|".join(
    (
        rf"{any_of('equipment')} ?\w+(?: \w+){{0,3}}",  # Transformer North
        rf"{any_of('device', 'site', 'place')} (?:\w|\w*\d\w*)",  # Phase B, but not Monitor restarted
        rf"(?!{any_of('page')} ?\d)[^\W\d]{{1,3}} ?\d{{1,3}}",  # AT-2
        any_of("tap_changer"),
    )
)

_Spread = tuple[int, float, float]  # of some rows: their number, and their least and greatest sums of key gases


def check_series(readings: Readings, named: bool, options: FileOptions, messages: FileMessages) -> None:
    if len(readings) <= _FEW:
        return
    sample, shared_time = _sample_and_clash(readings)
    is_long = len(sample) >= _TOO_MANY_FOR_CHANCE
    if is_long and not (options.date_order or options.swap_dates) and _has_swapped_dates(sample, options):
        raise InputError(
            f"the day and month seem to be swapped wherever both are 12 or less, since {readings.name} zigzags as "
            "dated and runs smoothly with them swapped back; use the original or give --swap-dates, or if the dates "
            "are right give their --date-order"
        )
    if shared_time:
        doubt = f"many rows share a time, such as {iso(shared_time)}"
    elif (is_long or not named) and _is_stacked(sample):
        doubt = "the gases zigzag by time, and run smoothly down the file"
    else:
        return
    doubt += "; name the column that tells the rows apart with --column transformer=HEADER or --column clock=HEADER"
    if not named:
        raise InputError(f"{doubt}, or give --transformer if there is only one")
    messages.caveat(f"{readings.name} may be several transformers: {doubt}")


def _sample_and_clash(readings: Readings) -> tuple[Rows, float | None]:
    """Return a sample of the readings, and a time with two different ones if there are many such."""
    sample, clashes, example = [], 0, None
    share = _SAMPLED / len(readings)
    for block in readings.blocks():
        sample.append(block[block["order"] * _GOLDEN_RATIO % 1 < share] if share < 1 else block)
        times, values = block["times"], block["values"]
        if len(at := np.flatnonzero(times[1:] == times[:-1])):
            at = at[(abs(values[at] - values[at + 1]) > 0).any(axis=1)]
            clashes, example = clashes + len(at), example or next(iter(times[at].tolist()), None)
    are_many = clashes >= _FEW and clashes > len(readings) * _CLASHING_SHARE
    return np.concatenate(sample, dtype=RECORD) if sample[1:] else sample[0], example if are_many else None


def _has_swapped_dates(sample: Rows, options: FileOptions) -> bool:
    """Swapping them back straightens a gas, or the order of the rows, and makes no gas worse."""
    ahead = as_datetime(sample["times"][0]).astimezone(options.zone).utcoffset() if options.zone else None
    local = sample["times"] + (ahead.total_seconds() + HOUR if ahead is not None else 0)  # an hour for summer time
    series = np.c_[_levels(sample), sample["order"]]
    as_dated, swapped = (
        _path_length(series),
        _path_length(series[np.argsort(with_day_and_month_swapped(local), kind="stable")]),
    )
    straightened = (swapped < _SMOOTHER * as_dated) & (as_dated > _ZIGZAGS * np.ptp(series, axis=0))
    return bool(straightened.any() and (swapped <= _ROUGHER * as_dated)[:-1].all())


def _is_stacked(sample: Rows) -> bool:
    """Whether the file has one series under another, over the same period."""
    levels = _levels(sample)
    by_time, by_row = _path_length(levels), _path_length(levels[np.argsort(sample["order"])])
    return bool(by_row.sum() < _SMOOTHER * by_time.sum() and by_time.max() > _STRIDE * len(sample))


def _levels(sample: Rows) -> Floats:
    """Return the logarithms of the gases. Where one is missing or zero, its value before stands."""
    gases = sample["values"][:, :N_GASES]
    latest = np.maximum.accumulate(np.where(gases > 0, np.arange(len(gases))[:, None], (gases > 0).argmax(axis=0)))
    return np.asarray(np.log1p(np.fmax(np.take_along_axis(gases, latest, axis=0), 0)))


def _path_length(series: Floats) -> Floats:
    return np.asarray(abs(np.diff(series, axis=0)).sum(axis=0))


class SharedNameCheck:
    """Watches unused columns and captions for a sign that rows with one name, or none, are several transformers'."""

    def __init__(self, layout: ColumnLayout, header: Header, sample: Sequence[Sequence[str]], only: str | None) -> None:
        self._headers, self._naming = layout.headers, layout.others.get("transformer", [])
        self._only, self._has_given_name = (only, False) if self._naming else (None, bool(only))
        self._titles = set(map(words_of, header.titles))  # which a printout repeats on every page
        self._captions: list[tuple[int, str]] = []  # by row
        self._last_row = 0  # with gases
        unused = {index: sample[index] for index in layout.unused}
        self._places = set(place_columns(layout.headers, unused))
        is_fleet = any(len(set(sample[index])) > 1 for index in self._naming)
        watched = [*self._places, *possible_names(layout.headers, unused, surely=is_fleet)]
        self._seen: dict[int, dict[tuple[str, str], _Spread]] = {index: {} for index in watched}  # by name and value

    def note(self, batch: Batch, chunk: Chunk) -> None:
        """`batch` holds the rows of `chunk` that are kept."""
        if not (self._naming or self._captions) and len(batch) < len(chunk.numbers):
            self._note_captions(batch, chunk)
        self._last_row = batch.rows[-1] if batch else self._last_row
        if not self._seen:
            return
        places = np.searchsorted(chunk.numbers, batch.rows).tolist()
        sums = np.nansum(batch.values[:, :N_KEY_GASES].clip(0), axis=1).tolist()
        for index, seen in list(self._seen.items()):
            cells = (as_name(chunk.columns[index][at]) for at in places)
            for key, gas in zip(zip(batch.names, cells, strict=True), sums, strict=True):
                count, least, most = seen.get(key, (0, math.inf, 0.0))
                seen[key] = count + 1, gas if 0 < gas < least else least, gas if gas > most else most
            if len(seen) > _MOST_VALUES and index not in self._places:
                del self._seen[index]

    def conclude(self, messages: FileMessages) -> None:
        """Refuse on a strong sign, unless the user has given all the rows one name."""
        signs = [*self._signs_in_columns()]
        for row, text in self._captions[:1]:
            fix = "add a column that names it, or give --column transformer= if there is only one"
            words = f"{messages.place_of([row])}, {text[:60]!r}, seems to begin another transformer; {fix}"
            signs += [(_STRONG, words)] if row < self._last_row else []
        weight, words = max(signs, key=itemgetter(0), default=(0, ""))
        if weight == _STRONG and not self._has_given_name:
            raise InputError(words)
        if weight:
            messages.caveat(words)

    def _note_captions(self, batch: Batch, chunk: Chunk) -> None:
        for index in np.flatnonzero(~np.isin(chunk.numbers, batch.rows)).tolist():
            row, text = chunk.numbers[index], " ".join(chunk.row(index)).strip()
            if not (self._last_row or (batch and batch.rows[0] < row)):
                self._titles.add(words_of(text))
            elif words_of(text) not in self._titles and re.fullmatch(_CAPTION, words_of(text)):
                self._captions.append((row, text))

    def _signs_in_columns(self) -> Iterator[tuple[int, str]]:
        for index, seen in self._seen.items():
            by_name: dict[str, dict[str, _Spread]] = {}
            for (name, value), spread in seen.items():
                if value and self._only in (None, name):
                    by_name.setdefault(name, {})[value] = spread
            for name, values in by_name.items():
                if len(values) > 1 and (weight := self._weigh(index, values)):
                    yield weight, self._doubt(index, name, *list(values)[:2])

    def _doubt(self, index: int, name: str, one: str, other: str) -> str:
        columns = [self._headers[each] or str(each + 1) for each in [index, *self._naming]]
        if_so, if_not = (shlex.quote(f"transformer={'+'.join(each)}") for each in (columns, columns[1:]))
        return (
            f"{name or 'the rows'} may be several transformers, as {self._headers[index][:60]!r} holds both "
            f"{one[:60]!r} and {other[:60]!r}; if so give --column {if_so}, and if not --column {if_not}"
        )

    def _weigh(self, index: int, values: dict[str, _Spread]) -> int:
        """Return how strongly a column's values seem to name transformers: 0, 1 or `_STRONG`.

        Only values that recur count. It is a sign if they look like codes, or if each has its own level of gas.
        A laboratory's grades have levels too, but those adjoin, while two transformers' have a wide gap between them.
        """
        if index in self._places:
            return _STRONG
        recurring = {value: spread for value, spread in values.items() if spread[0] > 1 and spread[2]}
        if len(recurring) < 2 or 4 * len(recurring) < len(values):
            return 0
        least, most = np.transpose(sorted(spread[1:] for spread in recurring.values()))
        are_apart = bool(least.max() > _APART * most.min() + _LEAST_GAS)
        are_codes = all(re.search(r"\d", value) for value in recurring)
        have_a_gap = (least[1:] / most[:-1] > np.maximum((most / least)[1:], (most / least)[:-1])).any()
        return _STRONG if are_codes and are_apart and have_a_gap else int(are_codes or are_apart)
