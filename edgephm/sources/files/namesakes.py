"""Watches the columns that name nothing for a sign that rows with one name, or with none, are several transformers'."""

import math
import re
import shlex
from collections.abc import Sequence
from typing import Final

import numpy as np

from edgephm.reading import N_KEY_GASES
from edgephm.sources.files.batch import Batch
from edgephm.sources.files.body import Part
from edgephm.sources.files.layout import Layout
from edgephm.sources.files.other_columns import place_columns, possible_names

_MOST_VALUES: Final = 20_000  # a column with more numbers the samples
_APART: Final = 1.5  # times as much gas, and
_LEAST_GAS: Final = 5.0  # ppm more

_Spread = tuple[int, float, float]  # of some rows: their number, and their least and greatest sums of key gases


class Namesakes:
    def __init__(self, layout: Layout, sample: Sequence[Sequence[str]], only: str | None) -> None:
        self._headers, self._naming = layout.headers, layout.others.get("transformer", [])
        self._only = only if self._naming else None
        unused = {index: sample[index] for index in layout.unused}
        self._places = set(place_columns(layout.headers, unused))
        is_fleet = any(len(set(sample[index])) > 1 for index in self._naming)
        watched = [*self._places, *possible_names(layout.headers, unused, surely=is_fleet)]
        self._seen: dict[int, dict[tuple[str, str], _Spread]] = {index: {} for index in watched}  # by name and value

    def note(self, batch: Batch, part: Part) -> None:
        """`batch` holds the rows of `part` that are kept."""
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

    def doubt(self) -> tuple[str, bool] | None:
        """Return the strongest sign, if there is one, and whether it is too strong to go on."""
        signs = []
        for index, seen in self._seen.items():
            by_name: dict[str, dict[str, _Spread]] = {}
            for (name, value), spread in seen.items():
                if value and self._only in (None, name):
                    by_name.setdefault(name, {})[value] = spread
            for name, values in by_name.items():
                if len(values) > 1 and (weight := self._weigh(index, values)):
                    signs.append((weight, index, name, list(values)[:2]))
        if not signs:
            return None
        weight, index, name, (one, other) = max(signs, key=lambda sign: sign[0])
        columns = "+".join(self._headers[each] or str(each + 1) for each in [index, *self._naming])
        return (
            f"{name or 'the rows'} may be several transformers, as {self._headers[index][:60]!r} holds both "
            f"{one[:60]!r} and {other[:60]!r}; if so give --column {shlex.quote(f'transformer={columns}')}, "
            f"and if not --column transformer={shlex.quote('+'.join(self._headers[each] for each in self._naming))}"
        ).removesuffix("''"), weight > 1

    def _weigh(self, index: int, values: dict[str, _Spread]) -> int:
        """A name recurs. One that looks like a code is a sign, and so is one that has a level of gas to itself."""
        if index in self._places:
            return 2
        recurring = {value: spread for value, spread in values.items() if spread[0] > 1 and spread[2]}
        if len(recurring) < 2 or 4 * len(recurring) < len(values):
            return 0
        _, least, most = np.transpose(list(recurring.values()))
        are_apart = bool(least.max() > _APART * most.min() + _LEAST_GAS)
        return all(re.search(r"\d", value) for value in recurring) + are_apart
