"""A file's readings and the events that they caused, as a `Past`."""

import math
from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from edgephm.reading import Origin, Reading
from edgephm.records.event import Action, Event
from edgephm.store.trend import BLOCK, PointBlock, Trend, points_of, trend_of

if TYPE_CHECKING:
    from edgephm.sources.files import Readings


class Logged:
    """Rows dated after `end` are left out."""

    def __init__(
        self, readings: Mapping[str, "Readings"], events: Mapping[str, list[Event]], end: float = math.inf
    ) -> None:
        self._readings, self._events, self._end = readings, events, end

    def trend(self, name: str, since: float, until: float, about: int) -> Trend:
        def read(origin: Origin, _widest: float) -> Iterator[PointBlock]:
            for rows in self._rows(name, since, until):
                if len(own := rows[rows["lab"] == (origin == "lab")]):
                    yield PointBlock(own["times"], points_of(own["times"], own["values"], own["doubtful_time"]))

        return trend_of(read, since, until, about)

    def readings(self, name: str, since: float, until: float) -> Iterator[Reading]:
        for rows in self._rows(name, since, until):
            yield from self._readings[name].of(rows)

    def events(self, name: str, last: int, until: float) -> list[Event]:
        events = (event for event in self._events[name] if event.time.timestamp() <= until)
        return sorted(events, key=attrgetter("time"))[-last:]

    def gassing_events(self, name: str) -> list[Event]:
        return [event for event in self._events[name] if event.alarm == "gassing"]

    def actions(self, name: str) -> list[Action]:
        return []

    def samples(self, name: str) -> Iterator[Reading]:
        for rows in self._rows(name, -math.inf, math.inf):
            yield from self._readings[name].of(rows[rows["lab"]])

    def _rows(self, name: str, since: float, until: float) -> Iterator[NDArray[np.void]]:
        until = min(until, self._end)
        for block in self._readings[name].blocks():
            block = block[block["times"].searchsorted(since) : block["times"].searchsorted(until, "right")]
            yield from (block[at : at + BLOCK] for at in range(0, len(block), BLOCK))
