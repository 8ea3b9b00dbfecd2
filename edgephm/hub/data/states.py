"""A transformer's present state: from what was published to the columns that rank it, and back to a Summary."""

import struct
from collections.abc import Iterable
from operator import attrgetter
from typing import Final

import msgspec

from edgephm.fleet.messages import as_published
from edgephm.hub import models
from edgephm.hub.data.histories import as_text
from edgephm.hub.data.sql import BulkWriter
from edgephm.records.diagnosis import Diagnosis
from edgephm.records.event import Alarm
from edgephm.records.summary import CONDITIONS, OVERDUE, Summary, worst_first
from edgephm.times import as_datetime

_KEY: Final = ("gateway_id", "name")
_OTHERS: Final = [field.attname for field in models.Transformer._meta.fields if field.attname not in ("id", *_KEY)]
_TRANSFORMERS: Final = BulkWriter(models.Transformer, _KEY, _OTHERS, updated=_OTHERS)
_SIGN: Final = 1 << 63


def summary_of(row: models.Transformer, gateway: str, now: float, published: Summary | None = None) -> Summary:
    """As it was last heard. Whoever has `published` decoded already can save decoding it again."""
    if row.published and not published:
        published = msgspec.json.decode(row.published, type=Summary)
    latest = msgspec.json.decode(row.latest, type=Diagnosis) if row.latest else None
    return as_published(gateway, row.name, published, alarms_of(row), latest, as_datetime(round(now, 3)))


def alarms_of(row: models.Transformer) -> list[Alarm]:
    return msgspec.json.decode(row.alarms, type=list[Alarm])


def index(row: models.Transformer, summary: Summary) -> None:
    state, *rest = worst_first(summary)
    row.state, row.state_unseen, row.rank = state, CONDITIONS.index(summary.unseen(OVERDUE).state), _sortable(rest)
    row.current_until = summary.current_until.timestamp() if summary.current_until else None
    row.next_sample = summary.next_sample.timestamp() if summary.next_sample else None
    row.is_silent, row.severity, row.fault = summary.is_silent, summary.severity, summary.fault
    waiting = [alarm.state in ("unacknowledged", "returned") for alarm in summary.alarms if alarm.alarm != "test"]
    row.is_acknowledged = not any(waiting) if waiting else None
    row.reason, row.kv, row.mva = as_text(summary.reason), summary.kv, summary.mva
    texts = [text and as_text(text) for text in (summary.description, summary.site, summary.serial)]
    row.description, row.site, row.serial = texts
    fault = [summary.fault, summary.title] if summary.lead else [summary.fault]
    row.words = " ".join(filter(None, (f"{summary.gateway}/{row.name}", *texts, *fault))).casefold()


def save(rows: Iterable[models.Transformer]) -> None:
    """A new row gets no `id`."""
    _TRANSFORMERS.upsert(list(map(attrgetter(*_KEY, *_OTHERS), rows)))


def _sortable(key: Iterable[object]) -> bytes:
    """Bytes that a database puts in the order in which Python puts the key. Only its last part may be text."""
    parts = []
    for part in key:
        if isinstance(part, int | float):
            (bits,) = struct.unpack(">Q", struct.pack(">d", max(-1e300, min(part, 1e300)) + 0.0))
            parts.append((bits ^ (2 * _SIGN - 1) if bits & _SIGN else bits | _SIGN).to_bytes(8))
        else:
            parts.append(str(part).encode())
    return b"".join(parts)
