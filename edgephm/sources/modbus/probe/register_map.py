"""Finds out why a monitor that answers gives refusals, or numbers that make no sense."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from edgephm.reading import Invalid
from edgephm.sources.modbus.monitor import ModbusMonitor
from edgephm.sources.modbus.port import Port
from edgephm.sources.modbus.probe.trial import TrialPoll, try_reading
from edgephm.sources.modbus.profile import HOLDING_REGISTERS, INPUT_REGISTERS, LAST_ADDRESS, Profile, RegisterSpan
from edgephm.sources.modbus.registers import (
    NO_VALUE,
    Replies,
    constant_fault,
    content_of,
    number_in,
    value_of,
    words_at,
)

_FIRST_NUMBERS = (30001, 40001)  # of input and holding registers, in manuals that put the table in the number
_SHIFTS = (0, 1, -1)
_ROUND_DIGITS = 5


_Changes = tuple[str, ...]  # lines of TOML


class _Fit(NamedTuple):
    """How well a profile explains the replies; a greater one is better."""

    constant_holds: bool
    believable: int  # minus the number of entries that are refused or impossible
    is_round: bool


def map_mistakes(port: Port, trial: TrialPoll) -> Iterator[str]:
    profile = trial.monitor.profile
    doubted = _doubted(profile, trial.replies)
    if doubted:
        refused = [span for span, reply in trial.replies.items() if isinstance(reply, str)]
        wrong = _refused_alone(port, trial.monitor, refused)
        if refused and not wrong:
            yield _request_mistake(port, trial.monitor, refused[0])
        else:
            yield _layout_mistake(port, trial, suspects=wrong or doubted)
    elif not trial.passed:
        yield (
            "The monitor itself says that it has no valid value. That is normal while it warms up. If its display "
            "shows values, check the profile's flags and sentinels."
        )
    elif not profile.constant:
        yield from _rounder_layout(port, trial)
        yield "Compare these values with the monitor's display: the profile has no constant to prove its addresses."


def _doubted(profile: Profile, replies: Replies) -> list[str]:
    """Return the entries that a right profile would not give. A raised flag or a sentinel may well be right."""
    doubted = [key for key, place in profile.places() if isinstance(words_at(profile, replies, place), str)]
    if profile.constant and constant_fault(profile, replies, profile.constant):
        doubted.append("constant")
    for quantity in profile.values:
        if isinstance(value := value_of(profile, replies, quantity), Invalid) and value.reason != NO_VALUE:
            doubted.append(f"values.{quantity}")
    return list(dict.fromkeys(doubted))


def _fit(profile: Profile, replies: Replies) -> _Fit:
    doubted = _doubted(profile, replies)
    return _Fit("constant" not in doubted, -len(doubted), not doubted and _is_round(profile, replies))


def _is_round(profile: Profile, replies: Replies) -> bool:
    """Whether the floats are all short decimals, as many monitors make them.

    Off by one and swapped, a float takes its low word from a neighbour: 4.5 becomes 4.50625, believable but not round.
    """
    floats = [(it, words_at(profile, replies, it)) for it in profile.values.values() if it.type == "float32"]
    # A word of zero makes a round number by itself, and so is no evidence.
    numbers = [
        number_in(it, content_of(profile, words)) for it, words in floats if isinstance(words, list) and all(words)
    ]
    return bool(numbers) and all(float(f"{number:.{_ROUND_DIGITS}g}") == number for number in numbers)


def _is_served(port: Port, monitor: ModbusMonitor, span: RegisterSpan) -> bool:
    return isinstance(try_reading(port, monitor, [span]).replies.get(span), list)


def _refused_alone(port: Port, monitor: ModbusMonitor, requests: list[RegisterSpan]) -> list[str]:
    """Return the entries of these requests that the monitor refuses even when each is asked for by itself."""
    spans = {key: monitor.profile.span(place) for key, place in monitor.profile.places()}
    inside = {key: span for key, span in spans.items() if any(request.holds(span) for request in requests)}
    return [key for key, span in inside.items() if not _is_served(port, monitor, span)]


def _request_mistake(port: Port, monitor: ModbusMonitor, request: RegisterSpan) -> str:
    """Every address is right, so the request is too long or crosses a gap."""
    spans = [monitor.profile.span(place) for _, place in monitor.profile.places()]
    # Some devices refuse half of a 32-bit value, so only the ends of entries are tried.
    sizes = sorted({0, request.size} | {span.end - request.start for span in spans if request.holds(span)})
    first_refused = bisect_left(
        sizes, True, 1, len(sizes) - 1, key=lambda size: not _is_served(port, monitor, request._replace(size=size))
    )
    longest = sizes[first_refused - 1]
    if _is_served(
        port, monitor, rest := RegisterSpan(request.function, request.start + longest, sizes[first_refused] - longest)
    ):
        return f"The monitor refuses long requests. Set max_registers = {max(longest, 2)}."
    return f"The monitor has a gap in {monitor.profile.describe(rest)}. In the profile, drop or split that block."


def _fits(port: Port, trial: TrialPoll, functions: list[int]) -> dict[_Changes, _Fit]:
    """Try other address bases and orders, in these tables."""
    profile = trial.monitor.profile
    fits: dict[_Changes, _Fit] = {}
    for placed in _placements(trial, functions):
        attempt = trial if _keys(placed.profile) == _keys(profile) else try_reading(port, placed)
        for variant in () if attempt.failure else _orders(placed.profile):
            fits[tuple(line for line in _keys(variant) if line not in _keys(profile))] = _fit(variant, attempt.replies)
    return fits


def _best(fits: dict[_Changes, _Fit]) -> list[_Changes]:
    """Return the changes that fit best, the likeliest first."""
    best = max(fits.values())
    fitting = sorted((changes for changes, fit in fits.items() if fit == best), key=len)
    # Swapped bytes are rare, and among a few floats chance alone often makes them fit.
    return [changes for changes in fitting if "swap_bytes = true" not in changes] or fitting[:1]


def _rounder_layout(port: Port, trial: TrialPoll) -> Iterator[str]:
    profile = trial.monitor.profile
    if _is_round(profile, trial.replies) or all(value.type != "float32" for value in profile.values.values()):
        return
    if changes := _best(_fits(port, trial, [profile.function]))[0]:
        yield f"In the profile, try {' and '.join(changes)}: the values are then round numbers."


def _layout_mistake(port: Port, trial: TrialPoll, suspects: list[str]) -> str:
    fits = _fits(port, trial, [HOLDING_REGISTERS, INPUT_REGISTERS])
    best = _best(fits)
    likeliest, *rivals = (" and ".join(changes) for changes in best)
    check = f"the address, function and type of {', '.join(suspects)} against the manual."
    if not likeliest:
        return f"Check {check}"
    if fits[best[0]].constant_holds and not fits[()].constant_holds:
        return f"In the profile, set {likeliest}: the constant is then right."
    also = f" (or {', or '.join(rivals)})" if rivals else ""
    return f"In the profile, try {likeliest}{also}: the values are then more believable. Failing that, check {check}"


def _placements(trial: TrialPoll, functions: list[int]) -> Iterator[ModbusMonitor]:
    """Yield the monitor with its own base, and with the others that its addresses allow."""
    profile = trial.monitor.profile
    spans = [profile.span(place) for place in (*(place for _, place in profile.places()), *profile.blocks)]
    lowest, highest = min(span.start for span in spans), max(span.end - 1 for span in spans)
    shifts = [*_SHIFTS, *(first - profile.address_base for first in _FIRST_NUMBERS)]
    for function, shift in product(functions, dict.fromkeys(shifts)):
        if shift <= lowest and highest - shift <= LAST_ADDRESS and (shift in _SHIFTS or shift > 0):
            yield trial.monitor.varied(function=function, address_base=profile.address_base + shift)


def _orders(profile: Profile) -> Iterator[Profile]:
    orders = [profile.word_order, *({"high-first", "low-first"} - {profile.word_order} if profile.word_order else ())]
    for swap_bytes, word_order in product((profile.swap_bytes, not profile.swap_bytes), orders):
        yield profile.model_copy(update={"word_order": word_order, "swap_bytes": swap_bytes})


def _keys(profile: Profile) -> list[str]:
    return [
        f"address_base = {profile.address_base}",
        f"function = {profile.function}",
        f'word_order = "{profile.word_order}"',
        f"swap_bytes = {str(profile.swap_bytes).lower()}",
    ]
