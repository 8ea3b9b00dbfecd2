"""Consecutive rows of a file, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgephm.reading import Invalid, Reading

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Batch:
    rows: Sequence[int]  # numbers in the file
    values: Floats  # [row, quantity], in a reading's encoding
    invalid: dict[int, dict[str, Invalid]]  # by row number
    times: Floats  # NaN where a row has none
    from_lab: Mask
    texts: dict[str, Sequence[str]]  # by field, such as `transformer`; only those that the file has
    caveats: tuple[str, ...] = ()  # sentences for the result, on what has been left out of the file so far

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> Sequence[str]:
        return self.texts.get("transformer") or [""] * len(self)

    @property
    def is_export(self) -> bool:
        """Whether edgephm wrote it. Such readings go back in unchanged, however odd they are."""
        return "doubtful_time" in self.texts

    @property
    def doubtful_times(self) -> list[bool]:
        return [cell.lower() == "true" for cell in self.texts.get("doubtful_time", ())] or [False] * len(self)

    def where(self, kept: Mask) -> "Batch":
        if kept.all():
            return self
        places = np.flatnonzero(kept).tolist()
        texts: dict[str, Sequence[str]] = {field: [cells[at] for at in places] for field, cells in self.texts.items()}
        rows = [self.rows[at] for at in places]
        invalid = {row: self.invalid[row] for row in self.invalid.keys() & rows}
        return Batch(rows, self.values[kept], invalid, self.times[kept], self.from_lab[kept], texts, self.caveats)

    def rows_where(self, chosen: Mask) -> list[int]:
        return [self.rows[index] for index in np.flatnonzero(chosen).tolist()]

    def readings(self) -> list[Reading]:
        return list(
            map(
                Reading,
                self.names,
                self.times.tolist(),
                map(tuple, self.values.tolist()),
                ["lab" if from_lab else "monitor" for from_lab in self.from_lab.tolist()],
                map(self.invalid.get, self.rows),
                self.doubtful_times,
            )
        )
