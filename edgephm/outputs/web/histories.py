"""All that pages and reports need besides a Summary, and how a file gives it."""

import math
from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from edgephm.reading import Origin, Reading
from edgephm.records.event import Action, Event
from edgephm.store.trend import BLOCK, PointBlock, Trend, points_of, trend_of

if TYPE_CHECKING:
    from edgephm.sources.files import Readings


class Histories(Protocol):
    """A store, a file, or anything else that holds histories. All come oldest first.

    A period includes both its ends, and `since` may be minus infinity.
    """

    def trend(self, name: str, since: float, until: float, about: int) -> Trend: ...

    def readings(self, name: str, since: float, until: float) -> Iterator[Reading]: ...

    def events(self, name: str, last: int, until: float) -> Iterable[Event]:
        """The last so many up to a time. A failing link can make very many, so a page never asks for all."""

    def gassing_events(self, name: str) -> Iterable[Event]: ...

    def actions(self, name: str) -> Iterable[Action]: ...

    def samples(self, name: str) -> Iterable[Reading]: ...


class FileHistories:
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
