"""Shortens a record to fit a broker's largest packet: an alarm in few words is better than none."""

import msgspec

_EXTRAS: dict[str, object] = {"evidence": None, "prognosis": None, "transformers": [], "calling": {}}
_TEXTS = ("advice", "message")
_CUT = "..."


def abridged(payload: bytes, room: float) -> bytes | None:
    """Return a valid record of at most `room` bytes, if there is one."""
    record = msgspec.json.decode(payload or b"{}")
    record |= {field: nothing for field, nothing in _EXTRAS.items() if field in record}
    for field in _TEXTS:
        words = record.get(field, "").split()
        while words and len(msgspec.json.encode(record)) > room:
            words.pop()
            record[field] = " ".join([*words, _CUT])
    short = msgspec.json.encode(record)
    return short if len(short) <= room else None
