"""The histories of one gateway's transformers, as pages, reports and the API read them."""

import math
from collections.abc import Iterable, Iterator

import msgspec
from django.db.models import QuerySet

from edgephm.hub import models
from edgephm.hub.data import readings, rollups, sql
from edgephm.reading import Origin, Reading
from edgephm.records.event import Action, Event
from edgephm.records.logbook import LogEntry, logbook_of_period
from edgephm.store.trend import PointBlock, Trend, trend_of

_IN_PERIOD = "FROM hub_reading WHERE history_id = %s AND time BETWEEN %s AND %s AND NOT voided"


class HistoryQueries:
    """All come oldest first, and a period includes both its ends. Make one for each request."""

    def __init__(self, gateway: str) -> None:
        self._gateway = gateway
        self._histories: dict[str, int] = {}

    def _history(self, name: str) -> int:
        if name not in self._histories:
            found = models.History.objects.filter(gateway__name=self._gateway, name=name)
            self._histories[name] = found.values_list("id", flat=True).first() or 0
        return self._histories[name]

    def trend(self, name: str, since: float, until: float, about: int) -> Trend:
        def read(origin: Origin, widest: float) -> Iterator[PointBlock]:
            return rollups.read(self._history(name), origin, since, math.nextafter(until, math.inf), widest)

        return trend_of(read, since, until, about)

    def readings(self, name: str, since: float = -math.inf, until: float = math.inf) -> Iterator[Reading]:
        for rows in readings.slices(self._history(name), readings.READING, since, math.nextafter(until, math.inf)):
            yield from (readings.reading_of(name, row) for row in rows)

    def count_readings(self, name: str, since: float = -math.inf, until: float = math.inf) -> int:
        return int(sql.fetch(f"SELECT count(*) {_IN_PERIOD}", self._history(name), since, until)[0][0])

    def some_readings(
        self, name: str, offset: int, limit: int, since: float = -math.inf, until: float = math.inf
    ) -> list[Reading]:
        query = f"SELECT {readings.READING} {_IN_PERIOD} ORDER BY time, place, digest LIMIT %s OFFSET %s"
        rows = sql.fetch(query, self._history(name), since, until, limit, offset)
        return [readings.reading_of(name, row) for row in rows]

    def events(self, name: str, last: int | None = None, until: float = math.inf) -> list[Event]:
        return _decoded(self._events(name, until=until).reverse()[:last])[::-1]

    def gassing_events(self, name: str) -> list[Event]:
        return _decoded(self._events(name).filter(alarm="gassing"))

    def count_events(self, name: str, since: float = -math.inf, until: float = math.inf) -> int:
        return self._events(name, since, until).count()

    def some_events(
        self, name: str, offset: int, limit: int, since: float = -math.inf, until: float = math.inf
    ) -> list[Event]:
        return _decoded(self._events(name, since, until)[offset : offset + limit])

    def _events(self, name: str, since: float = -math.inf, until: float = math.inf) -> "QuerySet[models.Event, str]":
        found = models.Event.objects.filter(history_id=self._history(name), time__range=(since, until))
        return found.order_by("time", "place", "id").values_list("record", flat=True)

    def actions(self, name: str) -> list[Action]:
        found = models.Action.objects.filter(history_id=self._history(name)).order_by("place", "id")
        return [msgspec.json.decode(record, type=Action) for record in found.values_list("record", flat=True)]

    def samples(self, name: str) -> list[Reading]:
        query = f"SELECT {readings.READING} FROM hub_reading WHERE history_id = %s AND lab AND NOT voided"
        rows = sql.fetch(f"{query} ORDER BY coalesce(moved_to, time), place", self._history(name))
        return [readings.reading_of(name, row) for row in rows]

    def logbook(self, name: str, since: float = -math.inf, until: float = math.inf) -> list[LogEntry]:
        def events(start: float, end: float) -> list[Event]:
            return _decoded(self._events(name, start, end))

        return logbook_of_period(name, events, self.actions(name), self.samples(name), since, until)


def _decoded(records: Iterable[str]) -> list[Event]:
    return [msgspec.json.decode(record, type=Event) for record in records]
