"""Watches unused columns and captions for a sign that rows with one name, or with none, are several transformers'."""

import math
import re
import shlex
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Final

import numpy as np

from edgephm.errors import InputError
from edgephm.reading import N_KEY_GASES
from edgephm.sources.files.batch import Batch
from edgephm.sources.files.body import Part
from edgephm.sources.files.header import Header
from edgephm.sources.files.layout import Layout
from edgephm.sources.files.other_columns import place_columns, possible_names
from edgephm.sources.files.remarks import Remarks
from edgephm.sources.names import words_of
from edgephm.sources.words import any_of

_MOST_VALUES: Final = 20_000  # a column with more numbers the samples
_STRONG: Final = 2
_APART: Final = 1.5  # times as much gas, and
_LEAST_GAS: Final = 5.0  # ppm more
_CAPTION: Final = "|".join(
    (
        rf"{any_of('equipment')} ?\w+(?: \w+){{0,3}}",  # Transformer North
        rf"{any_of('device', 'site', 'place')} (?:\w|\w*\d\w*)",  # Phase B, but not Monitor restarted
        rf"(?!{any_of('page')} ?\d)[^\W\d]{{1,3}} ?\d{{1,3}}",  # AT-2
        any_of("tap_changer"),
    )
)

_Spread = tuple[int, float, float]  # of some rows: their number, and their least and greatest sums of key gases


class Namesakes:
    def __init__(self, layout: Layout, header: Header, sample: Sequence[Sequence[str]], only: str | None) -> None:
        self._headers, self._naming = layout.headers, layout.others.get("transformer", [])
        self._only, self._is_vouched_for = (only, False) if self._naming else (None, bool(only))
        self._titles = set(map(words_of, header.titles))  # which a printout repeats on every page
        self._captions: list[tuple[int, str]] = []  # by row
        self._last_row = 0  # with gases
        unused = {index: sample[index] for index in layout.unused}
        self._places = set(place_columns(layout.headers, unused))
        is_fleet = any(len(set(sample[index])) > 1 for index in self._naming)
        watched = [*self._places, *possible_names(layout.headers, unused, surely=is_fleet)]
        self._seen: dict[int, dict[tuple[str, str], _Spread]] = {index: {} for index in watched}  # by name and value

    def note(self, batch: Batch, part: Part) -> None:
        """`batch` holds the rows of `part` that are kept."""
        if not (self._naming or self._captions) and len(batch) < len(part.numbers):
            self._note_captions(batch, part)
        self._last_row = batch.rows[-1] if batch else self._last_row
        if not self._seen:
            return
        places = np.searchsorted(part.numbers, batch.rows).tolist()
        sums = np.nansum(batch.values[:, :N_KEY_GASES].clip(0), axis=1).tolist()
        for index, seen in list(self._seen.items()):
            cells = (part.columns[index][at].strip() for at in places)
            for key, gas in zip(zip(batch.names, cells, strict=True), sums, strict=True):
                count, least, most = seen.get(key, (0, math.inf, 0.0))
                seen[key] = count + 1, gas if 0 < gas < least else least, gas if gas > most else most
            if len(seen) > _MOST_VALUES and index not in self._places:
                del self._seen[index]

    def tell(self, remarks: Remarks) -> None:
        """Refuse on a strong sign, unless the user has given all the rows one name."""
        signs = [*self._signs_in_columns()]
        for row, text in self._captions[:1]:
            fix = "add a column that names it, or give --column transformer= if there is only one"
            words = f"{remarks.place_of([row])}, {text[:60]!r}, seems to begin another transformer; {fix}"
            signs += [(_STRONG, words)] if row < self._last_row else []
        weight, words = max(signs, key=itemgetter(0), default=(0, ""))
        if weight == _STRONG and not self._is_vouched_for:
            raise InputError(words)
        if weight:
            remarks.caveat(words)

    def _note_captions(self, batch: Batch, part: Part) -> None:
        for index in np.flatnonzero(~np.isin(part.numbers, batch.rows)).tolist():
            row, text = part.numbers[index], " ".join(part.row(index)).strip()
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
        """A name recurs. One that looks like a code is a sign, and so is one that has a level of gas to itself.

        A laboratory's grades have levels too, but those adjoin, while two transformers' are further apart than wide.
        """
        if index in self._places:
            return _STRONG
        recurring = {value: spread for value, spread in values.items() if spread[0] > 1 and spread[2]}
        if len(recurring) < 2 or 4 * len(recurring) < len(values):
            return 0
        least, most = np.transpose(sorted(spread[1:] for spread in recurring.values()))
        are_apart = bool(least.max() > _APART * most.min() + _LEAST_GAS)
        are_codes = all(re.search(r"\d", value) for value in recurring)
        have_a_gulf = (least[1:] / most[:-1] > np.maximum((most / least)[1:], (most / least)[:-1])).any()
        return _STRONG if are_codes and are_apart and have_a_gulf else are_codes or are_apart
