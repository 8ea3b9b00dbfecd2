"""What pages, reports and the API ask about the fleet. Every summary is true at the time that it is asked for."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Final, Generic, NamedTuple, TypeVar

import msgspec
from django.db.models import Case, Count, F, Max, Q, QuerySet, When
from django.db.models.functions import Abs
from msgspec import Struct, structs

from edgephm.fleet.messages import MISSED_BEATS
from edgephm.hub import models
from edgephm.hub.data import states
from edgephm.hub.data.mirror import kept_in_words
from edgephm.records.event import GATEWAY, TRANSFORMER_KINDS, Alarm, Event
from edgephm.records.journal import Report
from edgephm.records.status import Presence
from edgephm.records.summary import CONDITIONS, Condition, Summary
from edgephm.times import DAY, as_datetime

_REFUSAL_IS_SHOWN: Final = 7 * DAY
_AT_ONCE: Final = 500

_Item = TypeVar("_Item")
_Transformers = QuerySet[models.Transformer]


class Listing(NamedTuple, Generic[_Item]):
    items: list[_Item]
    count: int  # type: ignore[assignment]  # of all, however many were asked for


class Filter(NamedTuple):
    search: str = ""  # words, all of which are in its name, description, site, serial number or fault
    site: str | None = None
    gateway: str | None = None
    state: Condition | None = None
    fault: str | None = None
    acknowledged: bool | None = None  # either way, only those with an alarm


class AlarmChange(NamedTuple):
    summary: Summary
    event: Event  # the last of its sort for that alarm


class Changes(NamedTuple):
    """Each is worst first."""

    new: Listing[AlarmChange]
    worsened: Listing[AlarmChange]
    ended: Listing[AlarmChange]
    blind: Listing[Summary]  # now, since whenever
    due: Listing[Summary]  # for a sample


class GatewayState(Struct, frozen=True, kw_only=True):
    name: str
    is_hub: bool  # it stands for the laboratory-only transformers
    version: str | None
    away: str | None  # why nothing vouches for its transformers
    last_heard: datetime | None
    transformers: int
    takes_commands: bool | None  # None if its release does not say
    has_journal: bool  # if not, the hub has only what it publishes live
    backlog: int | None  # about how many entries of its journal have yet to come; None until it has answered
    problems: list[str]
    alarms: list[Alarm]  # its own


EVERY: Final = Filter()


def presence_of(gateway: models.Gateway) -> Presence | None:
    return msgspec.json.decode(gateway.presence, type=Presence) if gateway.presence else None


def why_away(gateway: models.Gateway, now: float) -> str | None:
    if gateway.is_hub or now <= gateway.vouched_until:
        return None
    return "its bridge is down" if gateway.is_cut_off else gateway.away or "the hub has stopped hearing from it"


def _fleet() -> _Transformers:
    return models.Transformer.objects.filter(is_retired=False).exclude(name=GATEWAY)


def _state(now: float) -> Case:
    return Case(When(_is_unseen(now), F("state_unseen")), default=F("state"))


def _is_unseen(now: float) -> Q:
    return Q(gateway__is_hub=False, gateway__vouched_until__lt=now) | Q(current_until__lt=now)


def _matching(wanted: Filter, now: float) -> _Transformers:
    if any("\0" in text for text in wanted if isinstance(text, str)):
        return _fleet().none()
    exact = {
        "site": wanted.site or None,
        "gateway__name": wanted.gateway or None,
        "present": CONDITIONS.index(wanted.state) if wanted.state else None,
        "fault": wanted.fault or None,
        "is_acknowledged": wanted.acknowledged,
    }
    words = (Q(words__contains=word) for word in wanted.search.casefold().split()[:20])
    given = {field: value for field, value in exact.items() if value is not None}
    return _fleet().alias(present=_state(now)).filter(*words, **given)


def _ranked_ids(found: _Transformers, now: float) -> "QuerySet[models.Transformer, int]":
    return found.order_by(_state(now), "rank", "id").values_list("id", flat=True)


def _summaries(ids: Iterable[int], now: float) -> dict[int, Summary]:
    ids = list(ids)
    rows = models.Transformer.objects.in_bulk(ids)
    owners = models.Gateway.objects.defer("presence", "report").in_bulk({row.gateway_id for row in rows.values()})
    return {each: _present(rows[each], owners[rows[each].gateway_id], now) for each in ids}


def _present(row: models.Transformer, gateway: models.Gateway, now: float) -> Summary:
    heard = states.summary_of(row, gateway.name, now)
    if row.is_retired:
        heard = heard.unseen("its gateway no longer watches it")
    elif why_away(gateway, now):
        heard = heard.unseen("its gateway is silent")
    return structs.replace(heard.at(now), time=as_datetime(round(now, 3)))


def _listing(found: _Transformers, now: float, offset: int, limit: int) -> Listing[Summary]:
    return Listing(list(_summaries(_ranked_ids(found, now)[offset : offset + limit], now).values()), found.count())


def ranking(now: float, wanted: Filter = EVERY, offset: int = 0, limit: int = 100) -> Listing[Summary]:
    """Worst first."""
    return _listing(_matching(wanted, now), now, offset, limit)


def whole_ranking(now: float, wanted: Filter = EVERY) -> Iterator[Summary]:
    """Likewise, all of them, in flat memory."""
    ids = list(_ranked_ids(_matching(wanted, now), now))
    for start in range(0, len(ids), _AT_ONCE):
        yield from _summaries(ids[start : start + _AT_ONCE], now).values()


def tally(now: float, wanted: Filter = EVERY) -> dict[Condition, int]:
    counts = dict(_matching(wanted, now).annotate(shown=_state(now)).values_list("shown").annotate(Count("id")))
    return {state: counts.get(place, 0) for place, state in enumerate(CONDITIONS)}


def sites() -> list[str]:
    found = models.Transformer.objects.filter(is_retired=False, site__gt="").values_list("site", flat=True)
    return sorted(filter(None, found.distinct()), key=str.casefold)


def summary(gateway: str, name: str, now: float) -> Summary | None:
    """One that its gateway no longer has is found for as long as a history has its name. So is `gateway` itself."""
    if "\0" in gateway + name:
        return None
    row = models.Transformer.objects.select_related("gateway").filter(gateway__name=gateway, name=name).first()
    if not row or (row.is_retired and not models.History.objects.filter(gateway=row.gateway, name=name).exists()):
        return None
    return _present(row, row.gateway, now)


def sisters(of: Summary, now: float, limit: int = 8) -> list[Summary]:
    """Those of its rating, its own site's first; with no rating, those of its site or else of its gateway.

    Their condition plays no part: beside the worst of the fleet, a sick transformer would look ordinary.
    """
    others = _fleet().exclude(gateway__name=of.gateway, name=of.transformer)
    nearby = Q(site=of.site.replace("\0", " ")) if of.site else Q(gateway__name=of.gateway, gateway__is_hub=False)
    if of.kv and of.mva:
        alike = others.filter(kv=of.kv, mva__range=(of.mva / 1.25, of.mva * 1.25))
        found = alike.order_by(Case(When(nearby, 0), default=1), Abs(F("mva") - of.mva), "name", "id")
    else:
        found = others.filter(nearby).order_by("name", "id")
    return list(_summaries(found.values_list("id", flat=True)[:limit], now).values())


def changes(since: float, now: float, due_within: float = 30 * DAY, limit: int = 200) -> Changes:
    """What people were told since a time of the transformers themselves, and where nobody is looking."""
    fleet = _fleet()
    ranked = fleet.order_by(_state(now), "rank", "id").values_list("gateway_id", "name", "id")
    places = {(gateway, name): (place, each) for place, (gateway, name, each) in enumerate(ranked)}
    told = models.Event.objects.filter(time__gte=since, historic=False, alarm__in=TRANSFORMER_KINDS)

    def of_sort(change: str) -> Listing[AlarmChange]:
        alarms = told.filter(change=change).values_list("history__gateway_id", "history__name", "alarm")
        found = sorted((*places[row[:2]], row[3]) for row in alarms.annotate(Max("id")) if row[:2] in places)
        shown = found[:limit]
        summaries = _summaries((each for _, each, _ in shown), now)
        records = models.Event.objects.filter(id__in=[event for *_, event in shown]).values_list("id", "record")
        events = {number: msgspec.json.decode(record, type=Event) for number, record in records}
        items = [AlarmChange(summaries[each], events[event]) for _, each, event in shown]
        return Listing(items, len(found))

    blind = fleet.filter(Q(is_silent=True) | _is_unseen(now) | Q(state=CONDITIONS.index("unknown")))
    due = fleet.filter(next_sample__range=(-math.inf, now + due_within))
    return Changes(
        of_sort("raised"),
        of_sort("escalated"),
        of_sort("cleared"),
        _listing(blind, now, 0, limit),
        _listing(due, now, 0, limit),
    )


def gateways(now: float, only: str | None = None) -> list[GatewayState]:
    """Those that are away come first."""
    rows = models.Gateway.objects.filter(name=only.replace("\0", " ")) if only else _listed()
    counts = dict(_fleet().filter(gateway__in=rows).values_list("gateway_id").annotate(Count("id")))
    own = models.Transformer.objects.filter(gateway__in=rows, name=GATEWAY)
    alarms = {row.gateway_id: states.alarms_of(row) for row in own}
    found = [_gateway_state(row, counts.get(row.id, 0), alarms.get(row.id, []), now) for row in rows]
    return sorted(found, key=lambda each: (not each.away, not each.problems, each.name))


def _listed() -> QuerySet[models.Gateway]:
    return models.Gateway.objects.exclude(away=models.REMOVED)


def _gateway_state(gateway: models.Gateway, count: int, alarms: list[Alarm], now: float) -> GatewayState:
    presence = presence_of(gateway)
    problems = msgspec.json.decode(gateway.report, type=Report).problems[:20] if gateway.report else []
    if not gateway.report:
        problems += (alarm.message for alarm in alarms if alarm.active)
    if gateway.is_hub and presence and now - (gateway.heard_at or 0) > MISSED_BEATS * (presence.heartbeat_seconds or 0):
        problems.append("No ingest process has the broker, so no gateway is heard and no alarm is published.")
    if gateway.journal_trouble:
        problems.append(f"Its history is not arriving: {gateway.journal_trouble}.")
    if gateway.refused_at and now - gateway.refused_at < _REFUSAL_IS_SHOWN:
        problems.append(f"The hub refused a message: {gateway.refusal}.")
    if gateway.kept:
        problems.append(kept_in_words(gateway.kept))
    return GatewayState(
        name=gateway.name,
        is_hub=gateway.is_hub,
        version=presence.version if presence else None,
        away=why_away(gateway, now),
        last_heard=as_datetime(int(gateway.heard_at)) if gateway.heard_at else None,
        transformers=count,
        takes_commands=gateway.is_hub or (presence.commands if presence else None),
        has_journal=bool(presence and presence.journal),
        backlog=gateway.behind,
        problems=problems,
        alarms=alarms,
    )
