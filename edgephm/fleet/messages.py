"""Reads what gateways publish. None of it is trusted: a broker's ACL guards only the topic."""

import re
from datetime import datetime
from functools import cache
from typing import Any, Final, TypeVar, get_args

import msgspec
from msgspec import Struct, structs

from edgephm.errors import InputError
from edgephm.reading import QUANTITY
from edgephm.records.diagnosis import Diagnosis
from edgephm.records.event import Alarm, Event, Kind
from edgephm.records.summary import Summary, Value

MAX_PAYLOAD_BYTES: Final = 256 * 1024
# A broker that crashes forgets the last wills, and may come back saying `online` for ever.
MISSED_BEATS: Final = 3

_NAME: Final = re.compile(r"\w[\w.-]*")
_CONTAINERS: Final = (datetime, Struct, list, dict)

_Value = TypeVar("_Value")
_Record = TypeVar("_Record", Event, Alarm, Summary)


def is_name(text: str, longest: int = 64) -> bool:
    """Whether a configuration could have it for a gateway or a transformer."""
    return len(text) <= longest and bool(_NAME.fullmatch(text))


def decode(payload: bytes, record: type[_Value], largest: int = MAX_PAYLOAD_BYTES, has_times: bool = True) -> _Value:
    if len(payload) > largest:
        raise InputError(f"it is larger than {largest} bytes")
    try:
        decoded = msgspec.json.decode(payload, type=record)
        if has_times:
            _check_times(decoded)
    except (ValueError, OverflowError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(str(error)[:200]) from None
    return decoded


def _check_times(part: Any) -> None:
    """One with no zone, or at the very end of the calendar, could be neither compared nor shown."""
    if isinstance(part, datetime):
        if part.tzinfo is None or not -6.2e10 < part.timestamp() < 2.534e11:
            raise ValueError(f"the time {part.isoformat()} has no zone, or is out of range")
        return
    if isinstance(part, Struct):
        part = [getattr(part, name) for name in _fields_with_times(type(part))]
    for each in part.values() if isinstance(part, dict) else part:
        if isinstance(each, _CONTAINERS):
            _check_times(each)


@cache
def _fields_with_times(record: type[Struct]) -> list[str]:
    """Most of a summary is figures, and to look through those took a tenth of the hub's time."""
    return [field.name for field in structs.fields(record) if _has_times(field.type)]


def _has_times(annotation: Any) -> bool:
    if isinstance(annotation, type) and issubclass(annotation, Struct):
        return bool(_fields_with_times(annotation))
    return annotation is datetime or any(map(_has_times, get_args(annotation)))


def of(gateway: str, record: _Record, transformer: str | None = None) -> _Record:
    if record.gateway != gateway:
        raise InputError(f"it speaks for another gateway, {record.gateway[:64]!r}")
    if transformer not in (None, record.transformer):
        raise InputError(f"it speaks for another transformer, {record.transformer[:64]!r}")
    return record


def as_published(
    gateway: str, name: str, summary: Summary | None, alarms: list[Alarm], latest: Diagnosis | None, date: datetime
) -> Summary:
    """A gateway may publish no summary, and one that the broker has stopped taking must hide no alarm."""
    if summary and _gravity(summary.alarms) >= _gravity(alarms):
        return summary
    bare = summary or Summary(gateway=gateway, transformer=name, time=date, values=_values(latest))
    return structs.replace(bare, alarms=alarms, latest=latest or bare.latest).judged()


def _gravity(alarms: list[Alarm]) -> set[tuple[Kind, str | None]]:
    return {(alarm.alarm, alarm.severity) for alarm in alarms if alarm.active}


def _values(latest: Diagnosis | None) -> dict[str, Value]:
    if not (latest and latest.time):
        return {}
    return {
        name: Value(value=value, time=latest.time, origin=latest.origin, below=(latest.below or {}).get(name))
        for name, value in latest.gases.items()
        if value is not None and name in QUANTITY
    }
