"""JSON Schemas of the records, generated from the types that encode them."""

from typing import Final

import msgspec

from edgephm.errors import InputError, did_you_mean
from edgephm.records.command import Command, Result
from edgephm.records.diagnosis import Diagnosis
from edgephm.records.event import Alarm, Event
from edgephm.records.status import Presence
from edgephm.records.summary import Summary

# Each is named for the last fixed level of its topic.
RECORDS: Final = {
    "status": Presence,
    "summary": Summary,
    "reading": Diagnosis,
    "event": Event,
    "alarm": Alarm,
    "command": Command,
    "result": Result,
}
_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def schema_of(record: str) -> dict[str, object]:
    if record not in RECORDS:
        raise InputError(f"there is no record {record[:40]!r}{did_you_mean(record, RECORDS) or _choices()}")
    return {"$schema": _DIALECT, **msgspec.json.schema(RECORDS[record])}


def _choices() -> str:
    return f"; choose from {', '.join(RECORDS)}"
