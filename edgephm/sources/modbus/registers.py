"""Turns the registers of one poll into values, or into the reasons why there are none."""

import math
import struct
from collections.abc import Mapping, Sequence

from edgephm.reading import QUANTITY, Invalid
from edgephm.sources.contract import Found
from edgephm.sources.modbus.profile import Constant, Flag, Location, Profile, Register, RegisterSpan, ValueRegister
from edgephm.sources.units import converted

# What each request brought: its registers, or the monitor's refusal in words.
Replies = Mapping[RegisterSpan, Sequence[int] | str]

AIR = ("o2", "n2")  # the only gases that reach several percent in sound oil
NO_VALUE = "the monitor has no value"
_SWAPPED = "some values are absurd, so the word order or the address is probably wrong"
_SMALLEST_FLOAT = 1e-6
_SMALLEST_TRACE = 1e-12  # what arithmetic leaves of zero; an integer read as a float is mostly far smaller
_VOUCHERS = 3
_WORD = 1 << 16
# Gas just past the stated range is the reading that matters most. Far past it, it is more likely a code.
_OVER_RANGE = 2
FORMATS = {"int16": ">h", "uint16": ">H", "int32": ">i", "uint32": ">I", "float32": ">f"}
_FLOAT32_DIGITS = range(6, 10)
_DECIMALS = 9  # drops the binary error that scaling leaves


def decode(profile: Profile, replies: Replies) -> Found:
    found = {quantity: value_of(profile, replies, quantity) for quantity in profile.values}
    if profile.constant:
        doubt = constant_fault(profile, replies, profile.constant)
    else:
        # Swapped words make some values absurd and others believable, so one that shows it discredits them all.
        absurd = {name: it for name, it in found.items() if isinstance(it, Invalid) and it.reason == _SWAPPED}
        doubt = _SWAPPED if absurd else None
        are_traces = all(_SMALLEST_TRACE < abs(float(it.raw)) < _SMALLEST_FLOAT for it in absurd.values())
        if absurd and are_traces and _floats_vouch(profile, replies):
            found |= {name: _measured(profile, name, profile.values[name].offset) for name in absurd}
            doubt = None
    raised = [(flag, fault) for flag in profile.flags if (fault := flag_fault(profile, replies, flag))]
    for quantity, value in found.items():
        if reason := doubt or next((fault for flag, fault in raised if flag.guards(quantity)), None):
            found[quantity] = Invalid(value.raw if isinstance(value, Invalid) else repr(value), reason)
    return found


def words_at(profile: Profile, replies: Replies, place: Location) -> Sequence[int] | str:
    """Return the registers of one place, or the refusal of the request that covers it."""
    span = profile.span(place)
    request, reply = next(item for item in replies.items() if item[0].holds(span))
    return reply if isinstance(reply, str) else reply[span.start - request.start : span.end - request.start]


def constant_fault(profile: Profile, replies: Replies, constant: Constant) -> str | None:
    if isinstance(words := words_at(profile, replies, constant), str):
        return words
    number = number_in(constant, content_of(profile, words))
    if number == constant.value or (constant.type == "float32" and math.isclose(number, constant.value, rel_tol=1e-6)):
        return None
    return f"the constant at {constant.address} is not {constant.value:.10g}: the profile does not fit this monitor"


def flag_fault(profile: Profile, replies: Replies, flag: Flag) -> str | None:
    if isinstance(words := words_at(profile, replies, flag), str):
        return words
    return None if words[0] & flag.mask == flag.good else flag.reason or "flagged by the monitor"


def content_of(profile: Profile, words: Sequence[int]) -> bytes:
    return in_order(words, profile.word_order, profile.swap_bytes)


def in_order(words: Sequence[int], word_order: str | None, swap_bytes: bool) -> bytes:
    """Return a value's bytes, most significant first."""
    ordered = reversed(words) if word_order == "low-first" else words
    return b"".join(word.to_bytes(2, "little" if swap_bytes else "big") for word in ordered)


def number_in(register: Register, content: bytes) -> float:
    number: float = struct.unpack(FORMATS[register.type], content)[0]
    if register.type == "float32" and abs(number) < 1e38:
        # The shortest decimal with these bits: 12.3, not 12.300000190734863.
        for digits in _FLOAT32_DIGITS:
            if struct.pack(">f", short := float(f"{number:.{digits}g}")) == content:
                return short
    return number


def value_of(profile: Profile, replies: Replies, quantity: str) -> float | Invalid:
    """Decode one value, heeding neither the flags nor the constant."""
    value = profile.values[quantity]
    if isinstance(words := words_at(profile, replies, value), str):
        return Invalid("", words)
    content = content_of(profile, words)
    number = number_in(value, content)
    spellings = {number, int.from_bytes(content)}  # a manual may give one code as -32768 or as 0x8000
    if math.isnan(number) or not spellings.isdisjoint(value.sentinels):
        return Invalid(f"0x{content.hex().upper()}", NO_VALUE)
    if value.range and not spellings.isdisjoint(value.clipped_high):
        return _measured(profile, quantity, value.range[1])
    if value.range and not spellings.isdisjoint(value.clipped_low):
        return _measured(profile, quantity, value.range[0])
    if _looks_swapped(quantity, value, number):
        return Invalid(repr(number), _SWAPPED)
    return _measured(profile, quantity, round(number * value.scale + value.offset, _DECIMALS))


def _looks_swapped(quantity: str, value: ValueRegister, number: float) -> bool:
    """With its words swapped, 3.0 reads as 2.3e-41, which would pass for clean oil, and 12 as 786,432."""
    if value.type == "float32":
        return 0 < abs(number * value.scale) < _SMALLEST_FLOAT
    return number != 0 and number % _WORD == 0 and value.scale == 1 and quantity not in AIR


def _floats_vouch(profile: Profile, replies: Replies) -> bool:
    """Whether several floats are believable as they are read, and would not be with their words swapped."""

    def is_believable(quantity: str, words: Sequence[int]) -> bool:
        value = profile.values[quantity]
        return _SMALLEST_FLOAT <= number_in(value, content_of(profile, words)) * value.scale <= QUANTITY[quantity].high

    floats = {name: words_at(profile, replies, it) for name, it in profile.values.items() if it.type == "float32"}
    read = {name: words for name, words in floats.items() if not isinstance(words, str)}
    return sum(is_believable(name, it) and not is_believable(name, it[::-1]) for name, it in read.items()) >= _VOUCHERS


def _measured(profile: Profile, quantity: str, number: float) -> float | Invalid:
    value, is_concentration = profile.values[quantity], QUANTITY[quantity].is_concentration
    if value.range:
        low, high = value.range
        if number > high + (high - low) * (_OVER_RANGE - 1) or (not is_concentration and number < low):
            return Invalid(repr(number), "outside the monitor's range")
    if is_concentration and value.accuracy and -value.accuracy.ppm <= number < 0:
        number = 0.0  # a zero that has drifted no further than the maker allows
    result = converted(quantity, number, profile.unit_of(quantity))
    if result != result:
        return Invalid(repr(number), NO_VALUE)
    if value.detection_limit and not isinstance(result, Invalid) and result < value.detection_limit:
        return -value.detection_limit
    return result
