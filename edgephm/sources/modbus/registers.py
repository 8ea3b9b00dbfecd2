"""Turns the registers of one poll into values, or into the reasons why there are none."""

import math
import struct
from collections.abc import Mapping, Sequence

from edgephm.reading import Invalid, checked
from edgephm.sources.modbus.profile import Constant, Flag, Place, Profile, Register, Span, Value

# What each request brought: its registers, or the monitor's refusal in words.
Replies = Mapping[Span, Sequence[int] | str]
Found = dict[str, float | Invalid]

TOO_SMALL = "too small to be a measurement: the word order or the address is probably wrong"
_SMALLEST_FLOAT = 1e-10
# Gas just past the stated range is the reading that matters most. Far past it, it is more likely a code.
_OVER_RANGE = 2
_FORMATS = {"int16": ">h", "uint16": ">H", "int32": ">i", "uint32": ">I", "float32": ">f"}
_FLOAT32_DIGITS = range(6, 10)
_DECIMALS = 9  # drops the binary error that scaling leaves


def decode(profile: Profile, replies: Replies) -> Found:
    found = {quantity: _value(profile, replies, quantity, value) for quantity, value in profile.values.items()}
    if profile.constant:
        doubt = constant_fault(profile, replies, profile.constant)
    else:
        # Swapped words make some floats tiny and others believable, so one tiny float discredits them all.
        tiny = [name for name, value in found.items() if isinstance(value, Invalid) and value.reason == TOO_SMALL]
        doubt = f"{tiny[0]} is {TOO_SMALL}" if tiny else None
    raised = [(flag, fault) for flag in profile.flags if (fault := flag_fault(profile, replies, flag))]
    for quantity, value in found.items():
        if reason := doubt or next((fault for flag, fault in raised if flag.guards(quantity)), None):
            found[quantity] = Invalid(value.raw if isinstance(value, Invalid) else repr(value), reason)
    return found


def words_at(profile: Profile, replies: Replies, place: Place) -> Sequence[int] | str:
    """Return the registers of one place, or the refusal of the request that covers it."""
    span = profile.span(place)
    request, reply = next(item for item in replies.items() if item[0].holds(span))
    return reply if isinstance(reply, str) else reply[span.start - request.start : span.end - request.start]


def constant_fault(profile: Profile, replies: Replies, constant: Constant) -> str | None:
    if isinstance(words := words_at(profile, replies, constant), str):
        return words
    number = _number(constant, _content(profile, words))
    if number == constant.value or (constant.type == "float32" and math.isclose(number, constant.value, rel_tol=1e-6)):
        return None
    return f"the constant at {constant.address} is not {constant.value:.10g}: the profile does not fit this monitor"


def flag_fault(profile: Profile, replies: Replies, flag: Flag) -> str | None:
    if isinstance(words := words_at(profile, replies, flag), str):
        return words
    return None if words[0] & flag.mask == flag.good else flag.reason or "flagged by the monitor"


def _content(profile: Profile, words: Sequence[int]) -> bytes:
    """Return a value's bytes, most significant first."""
    ordered = reversed(words) if profile.word_order == "low-first" else words
    return b"".join(word.to_bytes(2, "little" if profile.swap_bytes else "big") for word in ordered)


def _number(register: Register, content: bytes) -> float:
    number: float = struct.unpack(_FORMATS[register.type], content)[0]
    if register.type == "float32" and abs(number) < 1e38:
        # The shortest decimal with these bits: 12.3, not 12.300000190734863.
        for digits in _FLOAT32_DIGITS:
            if struct.pack(">f", short := float(f"{number:.{digits}g}")) == content:
                return short
    return number


def _value(profile: Profile, replies: Replies, quantity: str, value: Value) -> float | Invalid:
    if isinstance(words := words_at(profile, replies, value), str):
        return Invalid("", words)
    content = _content(profile, words)
    number = _number(value, content)
    spellings = {number, int.from_bytes(content)}  # a manual may give one code as -32768 or as 0x8000
    if math.isnan(number) or not spellings.isdisjoint(value.sentinels):
        return Invalid(f"0x{content.hex().upper()}", "the monitor has no value")
    if value.range and not spellings.isdisjoint(value.clipped_high):
        return _measured(quantity, value, value.range[1])
    if value.range and not spellings.isdisjoint(value.clipped_low):
        return _measured(quantity, value, value.range[0])
    if 0 < abs(number) < _SMALLEST_FLOAT:
        return Invalid(repr(number), TOO_SMALL)
    return _measured(quantity, value, round(number * value.scale + value.offset, _DECIMALS))


def _measured(quantity: str, value: Value, number: float) -> float | Invalid:
    if value.range:
        low, high = value.range
        if number > high + (high - low) * (_OVER_RANGE - 1) or (quantity == "oil_temp" and number < low):
            return Invalid(repr(number), "outside the monitor's range")
    if quantity != "oil_temp" and value.accuracy and -value.accuracy.ppm <= number < 0:
        number = 0.0  # a zero that has drifted no further than the maker allows
    result = checked(quantity, number)
    if value.detection_limit and not isinstance(result, Invalid) and result < value.detection_limit:
        return -value.detection_limit
    return result
