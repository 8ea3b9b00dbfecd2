"""Finds out why a monitor that answers gives refusals, or numbers that make no sense."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from edgephm.reading import Invalid
from edgephm.sources.modbus.monitor import Monitor
from edgephm.sources.modbus.port import Port
from edgephm.sources.modbus.probe.trial import Trial, try_reading
from edgephm.sources.modbus.profile import HOLDING_REGISTERS, INPUT_REGISTERS, LAST_ADDRESS, Profile, Span
from edgephm.sources.modbus.registers import NO_VALUE, Replies, constant_fault, value_of, words_at

_FIRST_NUMBERS = (30001, 40001)  # of input and holding registers, in manuals that put the table in the number
_SHIFTS = (0, 1, -1)


class _Fit(NamedTuple):
    """How well a profile explains the replies; a greater one is better."""

    constant_holds: bool
    believable: int  # entries that were not refused and, if values, are possible


def map_mistakes(port: Port, trial: Trial) -> Iterator[str]:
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
    return _Fit("constant" not in doubted, -len(doubted))


def _is_served(port: Port, monitor: Monitor, span: Span) -> bool:
    return isinstance(try_reading(port, monitor, [span]).replies.get(span), list)


def _refused_alone(port: Port, monitor: Monitor, requests: list[Span]) -> list[str]:
    """Return the entries of these requests that the monitor refuses even when each is asked for by itself."""
    spans = {key: monitor.profile.span(place) for key, place in monitor.profile.places()}
    inside = {key: span for key, span in spans.items() if any(request.holds(span) for request in requests)}
    return [key for key, span in inside.items() if not _is_served(port, monitor, span)]


def _request_mistake(port: Port, monitor: Monitor, request: Span) -> str:
    """Every address is right, so the request is too long or crosses a gap."""
    spans = [monitor.profile.span(place) for _, place in monitor.profile.places()]
    # Some devices refuse half of a 32-bit value, so only the ends of entries are tried.
    sizes = sorted({0, request.size} | {span.end - request.start for span in spans if request.holds(span)})
    first_refused = bisect_left(
        sizes, True, 1, len(sizes) - 1, key=lambda size: not _is_served(port, monitor, request._replace(size=size))
    )
    longest = sizes[first_refused - 1]
    if _is_served(
        port, monitor, rest := Span(request.function, request.start + longest, sizes[first_refused] - longest)
    ):
        return f"The monitor refuses long requests. Set max_registers = {max(longest, 2)}."
    return f"The monitor has a gap in {monitor.profile.describe(rest)}. In the profile, drop or split that block."


def _layout_mistake(port: Port, trial: Trial, suspects: list[str]) -> str:
    """Try other address bases, tables and orders, and name those that fit best."""
    profile = trial.monitor.profile
    fits: dict[tuple[str, ...], _Fit] = {}
    for placed in _placements(trial):
        attempt = trial if _keys(placed.profile) == _keys(profile) else try_reading(port, placed)
        for variant in () if attempt.failure else _orders(placed.profile):
            fits[tuple(line for line in _keys(variant) if line not in _keys(profile))] = _fit(variant, attempt.replies)
    best = max(fits.values())
    check = f"the address, function and type of {', '.join(suspects)} against the manual."
    if fits[()] == best:
        return f"Check {check}"
    # Swapped bytes are rare, and among a few floats chance alone often makes them fit.
    fitting = sorted(
        (changes for changes, fit in fits.items() if fit == best), key=lambda it: (_swaps_bytes(it), len(it))
    )
    likeliest = " and ".join(fitting[0])
    if best.constant_holds and not fits[()].constant_holds:
        return f"In the profile, set {likeliest}: the constant is then right."
    rivals = [" and ".join(changes) for changes in fitting[1:] if not _swaps_bytes(changes)]
    also = f" (or {', or '.join(rivals)})" if rivals else ""
    return f"In the profile, try {likeliest}{also}: the values are then more believable. Failing that, check {check}"


def _swaps_bytes(changes: tuple[str, ...]) -> bool:
    return "swap_bytes = true" in changes


def _placements(trial: Trial) -> Iterator[Monitor]:
    """Yield the monitor as it is, and then with the other bases and table that its addresses allow."""
    profile = trial.monitor.profile
    spans = [profile.span(place) for place in (*(place for _, place in profile.places()), *profile.blocks)]
    lowest, highest = min(span.start for span in spans), max(span.end - 1 for span in spans)
    shifts = [*_SHIFTS, *(first - profile.address_base for first in _FIRST_NUMBERS)]
    functions = [profile.function, *{HOLDING_REGISTERS, INPUT_REGISTERS} - {profile.function}]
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
