"""Operators' marks in a transformer's history: work after which the old baseline no longer holds."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from edgephm.reading import Reading

Work = Literal["degassed", "replaced", "calibrated"]


class Mark(Struct, frozen=True, order=True, array_like=True):
    time: float
    work: Work


def in_turn(batches: Iterable[list[Reading]], marks: Iterable[Mark]) -> Iterator[list[Reading] | Mark]:
    """Yield the readings with each mark in its place, ahead of any reading of the same time."""
    pending = sorted(marks)
    for batch in batches:
        rest = batch
        while pending and rest and pending[0].time <= rest[-1].time:
            cut = bisect_left(rest, pending[0].time, key=lambda reading: reading.time)
            yield rest[:cut]
            yield pending.pop(0)
            rest = rest[cut:]
        yield rest
    yield from pending
