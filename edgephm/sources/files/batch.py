"""Consecutive rows of a file, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from edgephm.reading import Invalid, Reading
from edgephm.sources.files.dates import Floats

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Batch:
    rows: Sequence[int]  # numbers in the file
    values: Floats  # [row, quantity], in a reading's encoding
    invalid: dict[int, dict[str, Invalid]]  # by row number
    times: Floats  # NaN where a row has none
    from_lab: Mask
    texts: dict[str, Sequence[str]]  # by field, such as `transformer`; only those that the file has

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> Sequence[str]:
        return self.texts.get("transformer") or [""] * len(self)

    @property
    def doubtful_times(self) -> list[bool]:
        return [cell.lower() == "true" for cell in self.texts.get("doubtful_time", ())] or [False] * len(self)

    def where(self, kept: Mask) -> "Batch":
        return self if kept.all() else self._taking(np.flatnonzero(kept).tolist())

    def by_transformer(self) -> "Batch":
        """Each transformer's rows together, still in order: its readings then lie together in memory too."""
        names = self.names
        return self if len(set(names)) < 2 else self._taking(sorted(range(len(self)), key=names.__getitem__))

    def _taking(self, places: list[int]) -> "Batch":
        texts: dict[str, Sequence[str]] = {field: [cells[at] for at in places] for field, cells in self.texts.items()}
        rows, chosen = [self.rows[at] for at in places], np.array(places, np.intp)
        invalid = {row: self.invalid[row] for row in self.invalid.keys() & rows}
        return Batch(rows, self.values[chosen], invalid, self.times[chosen], self.from_lab[chosen], texts)

    def rows_where(self, chosen: Mask) -> list[int]:
        return [self.rows[index] for index in np.flatnonzero(chosen).tolist()]

    def readings(self, unnamed: str = "") -> list[Reading]:
        return list(
            map(
                Reading,
                self.texts.get("transformer") or repeat(unnamed),
                self.times.tolist(),
                map(tuple, self.values.tolist()),
                ["lab" if from_lab else "monitor" for from_lab in self.from_lab.tolist()],
                map(self.invalid.get, self.rows),
                self.doubtful_times,
            )
        )
