"""Draws a file's readings as if they were stored."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from edgephm.reading import Origin, Reading
from edgephm.store.points import points_of
from edgephm.store.trend import BLOCK, Block, Trend, trend_of

if TYPE_CHECKING:
    from edgephm.sources.files import Readings


class Logged:
    def __init__(self, readings: Mapping[str, "Readings"]) -> None:
        self._readings = readings

    def trend(self, name: str, since: float, until: float, about: int) -> Trend:
        def read(origin: Origin, _widest: float) -> Iterator[Block]:
            for rows in self._rows(name, since, until):
                if len(own := rows[rows["lab"] == (origin == "lab")]):
                    yield Block(own["times"], points_of(own["times"], own["values"], own["doubtful_time"]))

        return trend_of(read, since, until, about)

    def last_readings(self, name: str, since: float, until: float, count: int) -> list[Reading]:
        last = None
        for rows in self._rows(name, since, until):
            last = (rows if last is None else np.concatenate([last, rows[-count:]]))[-count:]
        return [
            Reading(name, time, tuple(values.tolist()), "lab" if lab else "monitor", None, doubtful)
            for time, values, lab, doubtful, *_ in ([] if last is None else last.tolist())
        ]

    def _rows(self, name: str, since: float, until: float) -> Iterator[NDArray[np.void]]:
        for block in self._readings[name].blocks():
            block = block[block["times"].searchsorted(since) : block["times"].searchsorted(until, "right")]
            yield from (block[at : at + BLOCK] for at in range(0, len(block), BLOCK))
