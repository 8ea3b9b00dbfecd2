"""The hub as the gateway of the transformers that have none: its row, and the messages that it has to publish."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Final

import msgspec
from django.db import transaction

from edgephm.broker import topics
from edgephm.errors import InputError
from edgephm.hub import models, project
from edgephm.hub.data import states
from edgephm.records.event import Alarm, Event
from edgephm.records.summary import Summary

_MOST_CALLING: Final = 100  # in one status, which is sent every minute


def locked() -> models.Gateway:
    """Hold it for the open transaction."""
    name = project.current().gateway
    rows = models.Gateway.objects.select_for_update()
    row = rows.filter(is_hub=True).first() or rows.get_or_create(name=name, defaults={"is_hub": True, "away": ""})[0]
    if not row.is_hub or (row.name != name and rows.filter(name=name).exists()):
        raise InputError(f"gateway: a real gateway is called {name}; give the hub another name in its file")
    if row.name != name:
        row.name = name
        row.save()
        models.LabState.objects.update(review_at=0)  # their summaries have the old one
    return row


@contextmanager
def unless_busy() -> Iterator[bool]:
    """Hold it if it is free, and say whether it was. Ingest must not wait for a long import."""
    with transaction.atomic():
        yield bool(models.Gateway.objects.select_for_update(skip_locked=True).filter(is_hub=True).values_list("id"))


def note_refusal(cause: str, now: float) -> None:
    with unless_busy() as is_free:
        if is_free:
            models.Gateway.objects.filter(is_hub=True).update(refusal=cause, refused_at=now)


@transaction.atomic
def take_name() -> None:
    locked()


def messages(summary: Summary, alarms: Iterable[Alarm], events: Iterable[Event] = ()) -> list[models.Outgoing]:
    """Thousands of sound transformers would only crowd the broker, so one is published once it has had an alarm."""
    gateway, name = summary.gateway, summary.transformer
    records: list[tuple[str, object, bool]] = [(topics.alarm(gateway, name, each.alarm), each, True) for each in alarms]
    records += ((topics.event(gateway, name), event, False) for event in events if not event.historic)
    if not (records and project.current().mqtt):
        return []
    records.append((topics.summary(gateway, name), summary, True))
    return [
        models.Outgoing(topic=topic, payload=msgspec.json.encode(each), retain=kept) for topic, each, kept in records
    ]


@transaction.atomic
def publish_standing_alarms() -> None:
    gateway = locked()
    models.Outgoing.objects.filter(retain=True).delete()
    outgoing = []
    for row in models.Transformer.objects.filter(gateway=gateway).exclude(alarms="[]").order_by("state").iterator():
        outgoing += messages(msgspec.json.decode(row.published, type=Summary), states.alarms_of(row))
    models.Outgoing.objects.bulk_create(outgoing, batch_size=500)


def calling() -> dict[str, str]:
    """The worst of the alarms that nobody has answered, as a status gives them."""
    rows = models.Transformer.objects.filter(gateway__is_hub=True, is_acknowledged=False).only("name", "alarms")
    alarms = (alarm for row in rows.order_by("state", "rank")[:_MOST_CALLING] for alarm in states.alarms_of(row))
    return {f"{alarm.transformer}/{alarm.alarm}": alarm.event_id or "" for alarm in alarms if alarm.is_calling}
