"""Reads what monitors and their gateways publish."""

import json
import math
import re
from collections.abc import Mapping
from datetime import tzinfo
from functools import lru_cache
from typing import Any, NamedTuple

from edgephm.errors import InputError
from edgephm.reading import GASES, QUANTITY, Invalid, checked
from edgephm.sources.cells import parse_value
from edgephm.sources.names import quantity_of
from edgephm.times import parse_iso

MAX_PAYLOAD_BYTES = 64 * 1024
MAX_DEPTH = 8

_TIME_KEYS = ("time", "sampletime", "sample_time", "timestamp", "ts", "datetime", "date", "t")  # best first
_VALUE_KEYS = ("value", "val", "v", "ppm", "mag", "instmag", "f", "i")  # the last four are IEC 61850's
_PPM = ("ppm", "ppmv", "ppmw", "ul/l", "µl/l", "μl/l", "mg/kg")
_BAD_QUALITY = ("bad", "invalid", "questionable", "uncertain")
_DERIVED = re.compile(r"limit|thresh|alarm|warn|caution|setpoint|rate|ratio|trend|delta|^roc$|^min|^max|^prev|baseline")
_YEAR_9999 = 253_370_764_800
_MAX_KEY_LENGTH = 100


class Report(NamedTuple):
    """What one message said."""

    time: float | None
    found: dict[str, float | Invalid]


def parse_reading(payload: bytes | bytearray, fields: Mapping[str, str], zone: tzinfo) -> Report:
    """Read a JSON object that holds a whole reading. `fields` gives paths where the usual names do not serve."""
    content = decode(payload)
    if not isinstance(content, dict):
        raise InputError("the payload is not a JSON object")
    if fields.keys() - {"time"}:
        holders = [content]
        given = {quantity: _follow(content, path) for quantity, path in fields.items() if quantity != "time"}
    else:
        holders, given = _find_gases(content)
    found = {quantity: _value(quantity, raw) for quantity, raw in given.items() if raw is not None}
    if not any(isinstance(value, float) and not math.isnan(value) for value in found.values()):
        reasons = [f"{name} is {bad.raw!r}: {bad.reason}" for name, bad in found.items() if isinstance(bad, Invalid)]
        raise InputError(reasons[0] if reasons else "the payload has no gas that is known by name; see `fields`")
    holders += [raw for raw in given.values() if isinstance(raw, dict)]
    return Report(_time(holders, fields.get("time"), zone), found)


def parse_gas(payload: bytes | bytearray, quantity: str, fields: Mapping[str, str], zone: tzinfo) -> Report:
    """Read the message of a topic that carries one gas: a bare value, or a JSON object."""
    if not payload.lstrip().startswith((b"{", b'"')):
        _check_size(payload)
        return Report(None, {quantity: _value(quantity, payload.decode(errors="replace"))})
    content = decode(payload)
    if not isinstance(content, dict):
        return Report(None, {quantity: _value(quantity, content)})
    raw = _follow(content, fields[quantity]) if quantity in fields else _gases_in(content).get(quantity, content)
    return Report(_time([content], fields.get("time"), zone), {quantity: _value(quantity, raw)})


def decode(payload: bytes | bytearray) -> Any:
    """Return the JSON in a payload that is within the limits."""
    _check_size(payload)
    try:
        content = json.loads(payload)
        if not payload.isascii() or b"\\u" in payload:
            json.dumps(content, ensure_ascii=False).encode()  # json lets half a surrogate pair in; nothing lets it out
        too_deep = payload.count(b"{") + payload.count(b"[") > MAX_DEPTH and _is_deeper_than(content, MAX_DEPTH)
    except RecursionError:
        too_deep = True
    except ValueError as error:
        raise InputError(f"the payload is not JSON: {error}") from None
    if too_deep:
        raise InputError(f"the payload is nested more than {MAX_DEPTH} deep")
    return content


def _check_size(payload: bytes | bytearray) -> None:
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise InputError(f"the payload is larger than {MAX_PAYLOAD_BYTES} bytes")


def _is_deeper_than(content: object, depth: int) -> bool:
    children = content.values() if isinstance(content, dict) else content if isinstance(content, list) else None
    return children is not None and (depth == 0 or any(_is_deeper_than(child, depth - 1) for child in children))


def _find_gases(content: dict[str, Any]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Return the objects on the way to the gases, innermost first, and the quantities that they hold.

    Gases come from one object only, the outermost that has any, so that limits beside them are never mixed in.
    """
    level = [([content], _gases_in(content))]
    while level:
        with_gases = [(holders, given) for holders, given in level if given.keys() & GASES]
        if len(with_gases) > 1:
            raise InputError("the payload has several objects with gases; say which in `fields`")
        if with_gases:
            return with_gases[0]
        level = [
            ([child, *holders], given | _gases_in(child))
            for holders, given in level
            for key, child in holders[0].items()
            if isinstance(child, dict) and not _DERIVED.search(key.lower())
        ]
    return [content], _gases_in(content)


def _gases_in(holder: dict[str, Any]) -> dict[str, Any]:
    given = {}
    for key, raw in holder.items():
        if len(key) <= _MAX_KEY_LENGTH and (quantity := _quantity_of(key)):
            if quantity in given and quantity not in holder:
                raise InputError(f"the payload has two keys for {quantity}; say which in `fields`")
            given[quantity] = holder.get(quantity, raw)
    return given


_quantity_of = lru_cache(maxsize=1024)(quantity_of)


def _follow(content: Any, path: str) -> Any:
    if isinstance(content, dict) and path in content:
        return content[path]
    for step in path.split("."):
        if isinstance(content, list) and step.isdecimal() and int(step) < len(content):
            content = content[int(step)]
        elif isinstance(content, dict):
            content = content.get(step)
        else:
            return None
    return content


def _value(quantity: str, raw: object) -> float | Invalid:
    if isinstance(raw, float):
        return checked(quantity, raw)
    if isinstance(raw, dict):
        return _described_value(quantity, {key.lower(): item for key, item in raw.items()})
    if isinstance(raw, str | int) and not isinstance(raw, bool):
        return parse_value(quantity, str(raw))
    return Invalid(json.dumps(raw)[:40], "not a number")


def _described_value(quantity: str, description: dict[str, Any]) -> float | Invalid:
    """Read `{"value": 12.5, "unit": "ppm"}`, or IEC 61850's `{"mag": {"f": 12.5}, "q": {"validity": "good"}}`."""
    raw = next((description[key] for key in _VALUE_KEYS if key in description), None)
    quality = description.get("q", description.get("quality"))
    quality = str(quality.get("validity") if isinstance(quality, dict) else quality).lower()
    if quality.startswith(_BAD_QUALITY):
        return Invalid(json.dumps(raw)[:40], "its sender marks it as unreliable")
    unit = description.get("unit", description.get("units"))
    if QUANTITY[quantity].is_concentration and isinstance(unit, str) and unit and unit.lower() not in _PPM:
        return Invalid(f"{json.dumps(raw)} {unit}"[:40], "not in ppm")
    return _value(quantity, raw)


def _time(holders: list[dict[str, Any]], path: str | None, zone: tzinfo) -> float | None:
    if path:
        outermost = next((found for holder in holders if (found := _follow(holder, path)) is not None), None)
        if outermost is None:
            raise InputError(f"the payload has no time at {path}")
        return parse_time(outermost, zone)
    for holder in holders:
        keys = holder if "time" in holder else {key.lower(): raw for key, raw in holder.items()}
        for key in _TIME_KEYS:
            if keys.get(key) is not None:
                return parse_time(keys[key], zone)
    return None


def parse_time(raw: object, zone: tzinfo) -> float:
    """Read an ISO 8601 time, or Unix time in seconds, milliseconds, microseconds or nanoseconds."""
    text = str(raw).strip()
    if re.fullmatch(r"\d{9,19}(\.\d+)?", text):
        time = float(text)
        while time > _YEAR_9999:
            time /= 1000
    else:
        time = parse_iso(text, zone)
    if not 0 <= time <= _YEAR_9999:
        raise InputError(f"{text[:40]!r} is not a possible time")
    return time
