"""Stores what gateways publish. A message changes only the records of the gateway whose topic it came on."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Final, NamedTuple

import msgspec
from django.db import connection, transaction
from django.db.models import Count
from msgspec import Raw

from edgephm.errors import InputError
from edgephm.fleet.messages import MISSED_BEATS, decode, is_name, of
from edgephm.hub import models
from edgephm.hub.data import commands, histories, states
from edgephm.hub.data.histories import as_text
from edgephm.hub.data.queries import presence_of
from edgephm.reading import GASES, QUANTITIES
from edgephm.records.command import Result
from edgephm.records.diagnosis import Diagnosis
from edgephm.records.event import GATEWAY, Alarm, Event
from edgephm.records.journal import EventLine, ReadingLine
from edgephm.records.status import Presence
from edgephm.records.summary import Summary
from edgephm.times import HOUR

LARGEST_MESSAGE: Final = 64 * 1024
MOST_GATEWAYS: Final = 10_000
MOST_TRANSFORMERS: Final = 2000  # names that one gateway has ever used
RENEWAL: Final = 30.0  # of the word for a gateway that has no heartbeat
_MOST_ALARMS: Final = 32  # kinds, of one transformer
_HEARD: Final = ("id", "is_retired", "published", "alarms", "latest", "latest_at")  # all else is worked out from these
_SET_LATEST: Final = "UPDATE hub_transformer SET latest = %s, latest_at = %s WHERE id = %s AND latest_at <= %s"

_Key = tuple[int, str]  # a gateway's id, and a transformer's name
_Record = Presence | Summary | Diagnosis | Event | Alarm | Result


class LiveMessage(NamedTuple):
    gateway: str
    transformer: str
    sort: str  # the last fixed level of its topic
    record: _Record | None  # None if it clears its topic
    payload: bytes
    is_retained: bool
    kind: str = ""  # of an alarm


def read(topic: str, payload: bytes, is_retained: bool) -> LiveMessage:
    """Raises InputError for a message that is unusable."""
    record: _Record | None = None
    match topic.split("/")[1:]:
        case [gateway, "status" | "bridge" as sort]:
            name, kind = GATEWAY, ""
        case [gateway, name, "summary" | "reading" | "event" | "result" as sort]:
            kind = ""
        case [gateway, name, "alarm" as sort, kind] if is_name(kind):
            pass
        case _:
            raise InputError("its topic is not one of a gateway's")
    if not (is_name(gateway) and is_name(name)):
        raise InputError("its topic has a name that no configuration allows")
    if payload and sort != "bridge":
        record = _record(gateway, name, sort, payload)
    if isinstance(record, Alarm) and record.alarm != kind:
        raise InputError("it speaks for another alarm")
    return LiveMessage(gateway, name, sort, record, payload, is_retained, kind)


def _record(gateway: str, name: str, sort: str, payload: bytes) -> _Record:
    match sort:
        case "reading":
            reading = decode(payload, Diagnosis, LARGEST_MESSAGE)
            if not reading.time or name == GATEWAY:
                raise InputError("a reading has no time, or no transformer")
            return reading
        case "summary":
            return of(gateway, decode(payload, Summary, LARGEST_MESSAGE), name)
        case "event":
            return of(gateway, decode(payload, Event, LARGEST_MESSAGE), name)
        case "alarm":
            return of(gateway, decode(payload, Alarm, LARGEST_MESSAGE // 4), name)
        case "result":
            return decode(payload, Result, LARGEST_MESSAGE)
    presence = decode(payload, Presence)
    if presence.gateway != gateway or not all(map(is_name, presence.transformers)):
        raise InputError("it speaks for another gateway, or has a name that no configuration allows")
    return presence


@transaction.atomic
def take(messages: Sequence[LiveMessage], now: float) -> None:
    """Taking a message twice changes nothing. Raises InputError, and changes nothing, if one goes past a limit."""
    gateways = _locked({each.gateway for each in messages}, {each.gateway for each in messages if each.record})
    heard = [(gateways[each.gateway], each) for each in messages if each.gateway in gateways]
    alive = {gateway.id for gateway, each in heard if _shows_life(each)}
    models.Gateway.objects.filter(id__in=alive).update(heard_at=now)
    for gateway, each in heard:
        if each.sort in ("status", "bridge"):
            _take_status(gateway, each, now)
        elif isinstance(each.record, Result):
            commands.take_result(gateway, each.transformer, each.record)
    _take_states(heard, now)
    _take_history(heard, gateways.values())


def _locked(names: set[str], to_create: set[str]) -> dict[str, models.Gateway]:
    wanted = models.Gateway.objects.select_for_update().filter(name__in=names).defer("report").order_by("id")
    found = {gateway.name: gateway for gateway in wanted}
    if new := to_create - found.keys():
        if models.Gateway.objects.count() + len(new) > MOST_GATEWAYS:
            raise InputError(f"the hub has {MOST_GATEWAYS:,} gateways already")
        found |= {name: models.Gateway.objects.create(name=name) for name in sorted(new)}
    return {name: gateway for name, gateway in found.items() if not gateway.is_hub}


def _shows_life(heard: LiveMessage) -> bool:
    is_goodbye = isinstance(heard.record, Presence) and not heard.record.online
    return bool(heard.record) and not (heard.is_retained or is_goodbye)


def _take_status(gateway: models.Gateway, heard: LiveMessage, now: float) -> None:
    presence, before = heard.record, presence_of(gateway)
    if heard.sort == "bridge":
        gateway.is_cut_off = heard.payload == b"0"
    elif not isinstance(presence, Presence):
        gateway.away, gateway.presence = models.REMOVED, ""
        models.Transformer.objects.filter(gateway=gateway).update(is_retired=True)
    elif not presence.online:
        gateway.away = f"it is offline: {as_text(presence.reason or 'it gave no reason', 200)}"
    else:
        if not heard.is_retained:
            gateway.heard_at = now
        elif not before or before.time != presence.time:  # a retained status is as old as it says
            gateway.heard_at = max(gateway.heard_at or 0, min(now, presence.time.timestamp() if presence.time else now))
        gateway.away, gateway.presence = "", heard.payload.decode(errors="replace")
        if not before or before.transformers != presence.transformers:
            _enrol(gateway, presence.transformers, now)
    gateway.vouched_until = _vouched_until(gateway, now)
    gateway.save()


def _vouched_until(gateway: models.Gateway, now: float) -> float:
    if gateway.away or gateway.is_cut_off or not (presence := presence_of(gateway)):
        return 0
    if presence.heartbeat_seconds:
        return (gateway.heard_at or 0) + MISSED_BEATS * max(0, min(presence.heartbeat_seconds, HOUR))
    return now + MISSED_BEATS * RENEWAL


def _enrol(gateway: models.Gateway, names: list[str], now: float) -> None:
    """A status that had to be cut short names none."""
    own, watched = models.Transformer.objects.filter(gateway=gateway), {GATEWAY, *names}
    _require_room(len(watched))
    new = [models.Transformer(gateway=gateway, name=name) for name in watched - set(own.values_list("name", flat=True))]
    for row in new:
        states.index(row, states.summary_of(row, gateway.name, now))
    _save(new)
    own.filter(name__in=watched).update(is_retired=False)
    if names:
        own.exclude(name__in=watched).update(is_retired=True)


def _take_states(heard: list[tuple[models.Gateway, LiveMessage]], now: float) -> None:
    gateways = {gateway.id: gateway for gateway, _ in heard}
    watched = {each.id: presence.transformers for each in gateways.values() if (presence := presence_of(each))}
    news: dict[_Key, list[LiveMessage]] = defaultdict(list)
    for gateway, each in heard:
        if each.sort in ("summary", "alarm") or (each.sort == "reading" and _has_gas(each.record)):
            news[gateway.id, each.transformer].append(each)
    known = histories.by_name("hub_transformer", news, *_HEARD)
    newer, rows = [], []
    for key, own in news.items():
        stored = dict(zip(_HEARD, known[key], strict=True)) if key in known else {}
        if stored.get("alarms", "[]") == "[]" and all(_is_normal(each) for each in own if each.sort == "alarm"):
            own[:] = [each for each in own if each.sort != "alarm"]  # as nearly all the retained ones are
        readings = [
            (_judged(each.record.time, now), each.payload) for each in own if isinstance(each.record, Diagnosis)
        ]
        is_first_reading = readings and not (stored.get("published") or stored.get("latest"))
        if len(readings) < len(own) or is_first_reading:
            if stored or any(each.record for each in own):
                row = models.Transformer(gateway_id=key[0], name=key[1], **stored)
                _update(row, gateways[key[0]], watched.get(key[0], []), own, now)
                rows.append(row)
        elif readings and not stored["published"]:  # a later reading changes no rank
            time, payload = max(readings)
            newer.append((payload.decode(errors="replace"), time, stored["id"], time))
    with connection.cursor() as cursor:
        cursor.executemany(_SET_LATEST, newer)
    _save(rows)


def _has_gas(record: _Record | None) -> bool:
    return not isinstance(record, Diagnosis) or not record.gases.keys().isdisjoint(GASES)


def _is_normal(heard: LiveMessage) -> bool:
    return heard.sort == "alarm" and not (isinstance(heard.record, Alarm) and heard.record.state != "normal")


def _judged(time: datetime | None, now: float) -> float:
    """A reading that claims to be from the future must not keep later ones out."""
    return min(time.timestamp(), now) if time else now


def _update(
    row: models.Transformer, gateway: models.Gateway, watched: list[str], news: list[LiveMessage], now: float
) -> None:
    alarms = {alarm.alarm: alarm for alarm in states.alarms_of(row)}
    is_withdrawn, published = row.is_retired, None
    for each in news:
        record = each.record
        if each.sort == "summary":
            row.published, is_withdrawn = each.payload.decode(errors="replace"), not record
            published = record if isinstance(record, Summary) else None
        elif _is_normal(each):
            alarms.pop(each.kind, None)
        elif isinstance(record, Alarm):
            alarms[each.kind] = record
        elif not isinstance(record, Diagnosis):
            row.latest, row.latest_at = "", None
        elif row.latest_at is None or _judged(record.time, now) >= row.latest_at:
            row.latest, row.latest_at = each.payload.decode(errors="replace"), _judged(record.time, now)
    if len(alarms) > _MOST_ALARMS:
        raise InputError(f"a transformer has over {_MOST_ALARMS} alarms")
    if row.published:
        row.latest, row.latest_at = "", None
    row.alarms = msgspec.json.encode(list(alarms.values())).decode()
    is_unwatched = row.name != GATEWAY and (row.name not in watched if watched else is_withdrawn)
    row.is_retired = is_unwatched or gateway.is_removed  # whose other retained messages come with every connection
    states.index(row, states.summary_of(row, gateway.name, now, published))


def _save(rows: list[models.Transformer]) -> None:
    states.save(rows)
    _require_room_in(models.Transformer, {row.gateway_id for row in rows if row.id is None})


def _take_history(heard: list[tuple[models.Gateway, LiveMessage]], gateways: Collection[models.Gateway]) -> None:
    """Only for gateways whose journal is not being read. That has all of this, exactly, and in its order."""
    followed = {each.id for each in gateways if each.generation and (seen := presence_of(each)) and seen.journal}
    lines = [
        ((gateway.id, each.transformer), line)
        for gateway, each in heard
        if gateway.id not in followed and (line := _line_of(each))
    ]
    if not lines:
        return
    ids, grown = histories.begun({key for key, _ in lines})
    _require_room_in(models.History, grown)
    additions = histories.Additions(correcting=False)
    for key, line in lines:
        additions.add_line(line, ids[key])
    additions.write()
    models.Gateway.objects.filter(id__in={key[0] for key in ids}, is_settled=True).update(is_settled=False)


def _line_of(heard: LiveMessage) -> ReadingLine | EventLine | None:
    if isinstance(heard.record, Event):
        return EventLine(0, 0, Raw(heard.payload))
    if not (isinstance(reading := heard.record, Diagnosis) and reading.time):
        return None
    gases = reading.gases | {name: -limit for name, limit in (reading.below or {}).items()}
    values, time = tuple(map(gases.get, QUANTITIES)), reading.time.timestamp()
    return ReadingLine(0, 0, time, values, reading.origin, False, reading.doubtful_time, None, reading.invalid)


def _require_room_in(table: type[models.Transformer | models.History], gateways: set[int]) -> None:
    if gateways:
        counts = table.objects.filter(gateway_id__in=gateways).values_list("gateway_id").annotate(Count("id"))
        _require_room(max(count for _, count in counts))


def _require_room(count: int) -> None:
    if count > MOST_TRANSFORMERS:
        raise InputError(f"it has used over {MOST_TRANSFORMERS:,} names for transformers")


def note_refusals(causes: dict[str, str], now: float) -> None:
    for name, cause in causes.items():
        models.Gateway.objects.filter(name=as_text(name)).update(refusal=as_text(cause), refused_at=now)


def stop_vouching(why: str, only: Collection[str] | None = None) -> None:
    """Until its status comes again."""
    online = models.Gateway.objects.filter(is_hub=False, away="")
    (online if only is None else online.filter(name__in=only)).update(away=why, vouched_until=0)


def renew(names: Collection[str], now: float) -> None:
    """A gateway with no heartbeat is online for as long as the hub is listening for its last will."""
    online = models.Gateway.objects.filter(name__in=names, away="", is_cut_off=False)
    online.update(vouched_until=now + MISSED_BEATS * RENEWAL)
