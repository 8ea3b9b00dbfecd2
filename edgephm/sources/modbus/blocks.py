"""Decides which requests make up one poll."""

from collections.abc import Iterable

from edgephm.sources.modbus.profile import Profile, Span


def plan_requests(profile: Profile) -> list[Span]:
    """Cover all that the profile needs. Only a declared block spans a gap, since many devices refuse one."""
    needed = {profile.span(place) for _, place in profile.places()}
    requests = []
    for block in map(profile.span, profile.blocks):
        inside = {span for span in needed if block.holds(span)}
        needed -= inside
        if inside and block.size <= profile.max_registers:
            requests.append(block)
        else:
            requests += _merged(inside, profile.max_registers, widest_gap=block.size)
    return sorted(requests + _merged(needed, profile.max_registers, widest_gap=0))


def _merged(spans: Iterable[Span], longest: int, widest_gap: int) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        last = merged[-1] if merged else None
        same_table = last and last.function == span.function
        if last and same_table and span.start - last.end <= widest_gap and span.end - last.start <= longest:
            merged[-1] = last._replace(size=span.end - last.start)
        else:
            merged.append(span)
    return merged
