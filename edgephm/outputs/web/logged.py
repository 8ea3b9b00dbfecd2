"""A file's readings and the events that they caused, as a `Past`."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from edgephm.reading import Origin, Reading
from edgephm.records.event import Event
from edgephm.records.logbook import LogEntry, logbook
from edgephm.store.points import points_of
from edgephm.store.trend import BLOCK, Block, Trend, trend_of

if TYPE_CHECKING:
    from edgephm.sources.files import Readings


class Logged:
    def __init__(self, readings: Mapping[str, "Readings"], events: Mapping[str, list[Event]]) -> None:
        self._readings, self._events = readings, events

    def trend(self, name: str, since: float, until: float, about: int) -> Trend:
        def read(origin: Origin, _widest: float) -> Iterator[Block]:
            for rows in self._rows(name, since, until):
                if len(own := rows[rows["lab"] == (origin == "lab")]):
                    yield Block(own["times"], points_of(own["times"], own["values"], own["doubtful_time"]))

        return trend_of(read, since, until, about)

    def readings(self, name: str, since: float, until: float) -> Iterator[Reading]:
        for rows in self._rows(name, since, until):
            yield from self._readings[name].of(rows)

    def events(self, name: str) -> list[Event]:
        return self._events[name]

    def logbook(self, name: str) -> list[LogEntry]:
        own = self._readings[name]
        samples = (sample for rows in self._rows(name, -np.inf, np.inf) for sample in own.of(rows[rows["lab"]]))
        return logbook(self._events[name], samples=samples)

    def _rows(self, name: str, since: float, until: float) -> Iterator[NDArray[np.void]]:
        for block in self._readings[name].blocks():
            block = block[block["times"].searchsorted(since) : block["times"].searchsorted(until, "right")]
            yield from (block[at : at + BLOCK] for at in range(0, len(block), BLOCK))
