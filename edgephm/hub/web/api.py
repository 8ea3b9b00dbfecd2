"""The read-only JSON API. Its records are the ones that gateways publish."""

import math
from datetime import datetime
from typing import Any, Final, Generic, TypeVar

import msgspec
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from ninja import Field, NinjaAPI, Query, Schema
from ninja.errors import ValidationError
from ninja.openapi.schema import OpenAPISchema
from ninja.security import HttpBearer

from edgephm import __version__
from edgephm.hub.data import queries
from edgephm.hub.data.history_queries import HistoryQueries
from edgephm.hub.project import current
from edgephm.hub.web.transformer import find
from edgephm.outputs.web.replies import JSON
from edgephm.reading import Fault, Invalid, Origin, Reading
from edgephm.records.diagnosis import gases_and_below
from edgephm.records.event import Event
from edgephm.records.logbook import LogEntry
from edgephm.records.summary import Condition, Summary
from edgephm.times import as_datetime, as_seconds

_Item = TypeVar("_Item")


class ItemList(msgspec.Struct, Generic[_Item]):
    """`count` is of all the items, however many were asked for."""

    items: list[_Item]
    count: int


class ReadingItem(msgspec.Struct, kw_only=True):
    """`gases` has every quantity that arrived, in its unit: 0 if not detected, null if invalid."""

    time: datetime
    origin: Origin
    doubtful_time: bool
    gases: dict[str, float | None]
    below: dict[str, float] | None
    invalid: dict[str, Invalid] | None


_ANSWERS: Final = (
    Summary,
    ItemList[Summary],
    ItemList[ReadingItem],
    ItemList[Event],
    ItemList[LogEntry],
    ItemList[queries.GatewayState],
)
_REFERENCES, _COMPONENTS = msgspec.json.schema_components(_ANSWERS, ref_template="#/components/schemas/{name}")


class Paging(Schema):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**12)


class Period(Paging):
    since: datetime | None = Field(None, description="Included. A time with no offset is in the hub's zone.")
    until: datetime | None = Field(None, description="Included.")

    @property
    def ends(self) -> tuple[float, float]:
        zone = current().zone
        since, until = self.since, self.until
        return as_seconds(since, zone) if since else -math.inf, as_seconds(until, zone) if until else math.inf


class SearchQuery(Paging):
    search: str = Field("", max_length=200, description="Words of its name, description, site, serial or fault.")
    site: str | None = None
    gateway: str | None = None
    state: Condition | None = None
    fault: Fault | None = None
    acknowledged: bool | None = Field(None, description="Either way, only transformers with an alarm.")


class BearerScheme(HttpBearer):
    """Only describes the scheme: `guard.AccessControl` has already checked the token."""

    def __call__(self, request: HttpRequest) -> bool:
        return True

    def authenticate(self, request: HttpRequest, token: str) -> bool:
        return True


class _Api(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        schema = super().get_openapi_schema(**options)
        schema["components"]["schemas"] = _COMPONENTS
        return schema


api = _Api(title="edgephm hub", version=__version__, urls_namespace="api", auth=BearerScheme(), docs_url=None)


@api.exception_handler(Http404)
def _not_found(request: HttpRequest, error: Http404) -> HttpResponse:
    return JsonResponse({"detail": str(error)}, status=404)


@api.exception_handler(ValidationError)
def _bad_query(request: HttpRequest, error: ValidationError) -> HttpResponse:
    """In words, as every other error is."""
    return JsonResponse({"detail": "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors)}, status=422)


def _gives(answer: object) -> dict[str, Any]:
    content = {JSON: {"schema": _REFERENCES[_ANSWERS.index(answer)]}}
    return {"responses": {200: {"description": "OK", "content": content}}}


def _json(answer: object) -> HttpResponse:
    return HttpResponse(msgspec.json.encode(answer), content_type=JSON)


def _part(items: list[_Item], paging: Paging) -> HttpResponse:
    return _json(ItemList(items[paging.offset : paging.offset + paging.limit], len(items)))


@api.get("transformers", operation_id="transformers", openapi_extra=_gives(ItemList[Summary]))
def transformers(request: HttpRequest, asked: Query[SearchQuery]) -> HttpResponse:
    """Summaries, worst first."""
    wanted = queries.Filter(**asked.model_dump(include=set(queries.Filter._fields)))
    return _json(ItemList(*queries.ranking(timezone.now().timestamp(), wanted, asked.offset, asked.limit)))


@api.get("transformers/{gateway}/{name}", operation_id="transformer", openapi_extra=_gives(Summary))
def transformer(request: HttpRequest, gateway: str, name: str) -> HttpResponse:
    """One summary."""
    return _json(find(gateway, name))


@api.get("transformers/{gateway}/{name}/readings", operation_id="readings", openapi_extra=_gives(ItemList[ReadingItem]))
def readings(request: HttpRequest, gateway: str, name: str, asked: Query[Period]) -> HttpResponse:
    """Readings, oldest first, without those that were voided."""
    history = HistoryQueries(find(gateway, name).gateway)
    found = history.some_readings(name, asked.offset, asked.limit, *asked.ends)
    return _json(ItemList(list(map(_published, found)), history.count_readings(name, *asked.ends)))


def _published(reading: Reading) -> ReadingItem:
    gases, below = gases_and_below(reading)
    return ReadingItem(
        time=as_datetime(reading.time),
        origin=reading.origin,
        doubtful_time=reading.doubtful_time,
        gases=gases,
        below=below,
        invalid=reading.invalid,
    )


@api.get("transformers/{gateway}/{name}/events", operation_id="events", openapi_extra=_gives(ItemList[Event]))
def events(request: HttpRequest, gateway: str, name: str, asked: Query[Period]) -> HttpResponse:
    """The changes of its alarms, oldest first."""
    history = HistoryQueries(find(gateway, name).gateway)
    return _json(
        ItemList(
            history.some_events(name, asked.offset, asked.limit, *asked.ends), history.count_events(name, *asked.ends)
        )
    )


@api.get("transformers/{gateway}/{name}/logbook", operation_id="logbook", openapi_extra=_gives(ItemList[LogEntry]))
def logbook(request: HttpRequest, gateway: str, name: str, asked: Query[Period]) -> HttpResponse:
    """Alarms, samples and what people did, oldest first."""
    return _part(HistoryQueries(find(gateway, name).gateway).logbook(name, *asked.ends), asked)


@api.get("gateways", operation_id="gateways", openapi_extra=_gives(ItemList[queries.GatewayState]))
def gateways(request: HttpRequest, asked: Query[Paging]) -> HttpResponse:
    """Gateways, with the silent first."""
    return _part(queries.gateways(timezone.now().timestamp()), asked)
