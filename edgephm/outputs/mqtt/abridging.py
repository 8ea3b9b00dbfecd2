"""Shortens a record to fit a broker's largest packet: an alarm in few words is better than none."""

import msgspec

from edgephm.records.event import NAMEPLATE

_EXTRAS: dict[str, object] = {"evidence": None, "prognosis": None, "transformers": [], "calling": {}}
# A record is valid without these. They go one by one, until it fits.
_OPTIONAL = (
    "latest", "source", "values", "oil_tests", "paper", "follows_load", "moisture", "thermal", "serial", *NAMEPLATE,
    "alarms", "gassing", "fluid", "next_sample", "possibly", "fault_words", "criticality",
    "done_before", "commands", "journal",
)  # fmt: skip
_TEXTS = ("advice", "message", "reason")
_CUT = "..."


def abridged(payload: bytes, room: float) -> bytes | None:
    """Return a valid record of at most `room` bytes, if there is one."""
    record = msgspec.json.decode(payload or b"{}")
    record |= {field: nothing for field, nothing in _EXTRAS.items() if field in record}
    for field in _OPTIONAL:
        if field in record and len(msgspec.json.encode(record)) > room:
            del record[field]
    for field in _TEXTS:
        words = (record.get(field) or "").split()
        while words and len(msgspec.json.encode(record)) > room:
            words.pop()
            record[field] = " ".join([*words, _CUT])
    short = msgspec.json.encode(record)
    return short if len(short) <= room else None
