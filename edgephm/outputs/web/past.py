"""All that pages and reports need besides a Summary."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from edgephm.reading import Reading
from edgephm.records.event import Action, Event
from edgephm.store.trend import Trend


class Past(Protocol):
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
