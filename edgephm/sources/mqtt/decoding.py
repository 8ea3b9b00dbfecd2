"""Turns a payload into JSON's objects, within limits."""

import json
import re
from typing import Any

import msgspec

from edgephm.errors import InputError

MAX_PAYLOAD_BYTES = 64 * 1024
MAX_DEPTH = 8

# What C's printf makes of numbers that JSON lacks. Strings are matched too, only so as to be passed over.
_STRING_OR_NOT_FINITE = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|(?i:[-+]?\b(?:nan|inf(?:inity)?)\b)')
_PROTOBUF_START = b"\x08"


def decode(payload: bytes | bytearray) -> Any:
    """Return the JSON in a payload that is within the limits."""
    check_size(payload)
    try:
        content = _loads(payload)
        too_deep = payload.count(b"{") + payload.count(b"[") > MAX_DEPTH and _is_deeper_than(content, MAX_DEPTH)
    except RecursionError:
        too_deep = True
    except ValueError as error:
        hint = "; if it is Sparkplug B, give its spBv1.0/ topic" if payload.startswith(_PROTOBUF_START) else ""
        raise InputError(f"the payload is not JSON: {error}{hint}") from None
    if too_deep:
        raise InputError(f"the payload is nested more than {MAX_DEPTH} deep")
    return content


def _loads(payload: bytes | bytearray) -> Any:
    try:
        return msgspec.json.decode(payload)
    except ValueError:
        return _loads_leniently(payload)


def _loads_leniently(payload: bytes | bytearray) -> Any:
    try:
        content = json.loads(payload)  # it takes a byte order mark, and NaN
    except json.JSONDecodeError:
        content = json.loads(_STRING_OR_NOT_FINITE.sub(lambda match: match[1] or b"NaN", payload.rstrip(b"\0")))
    json.dumps(content, ensure_ascii=False).encode()  # json lets half a surrogate pair in; nothing lets it out
    return content


def check_size(payload: bytes | bytearray, limit: int = MAX_PAYLOAD_BYTES) -> None:
    if len(payload) > limit:
        raise InputError(f"the payload is larger than {limit} bytes")


def _is_deeper_than(content: object, depth: int) -> bool:
    children = content.values() if isinstance(content, dict) else content if isinstance(content, list) else None
    return children is not None and (depth == 0 or any(_is_deeper_than(child, depth - 1) for child in children))
