"""Makes few readings of a meter's many samples, before any is judged or stored. It does no I/O and reads no clock.

Each five minutes of the clock begin with a reading, whose load is the root mean square since the last. A value that
goes well beyond all those taken in the present five minutes is taken at once. So an overload is seen as it begins, and
a load that swings to and fro costs only its first swing.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from edgephm.reading import QUANTITY, Invalid
from edgephm.sources.contract import Found
from edgephm.times import MINUTE

INTERVAL: Final = 5 * MINUTE
# What is thinned, and the change that is taken at once, in each one's unit.
LARGE_CHANGE: Final = {name: it.large_change for name, it in QUANTITY.items() if it.large_change}

_REDELIVERY: Final = 15 * MINUTE  # a sample from further back is part of a backlog
_LOAD_PLACES: Final = 4


def is_sample(found: Found) -> bool:
    """Whether these values are all such as may come every few seconds."""
    return found.keys() <= LARGE_CHANGE.keys()


def has_moved(quantity: str, before: float | Invalid | None, now: float | Invalid, share: float = 1.0) -> bool:
    """Whether a value differs by that share of a large change, or has become valid or invalid."""
    if isinstance(before, float) and isinstance(now, float):
        return abs(now - before) > share * LARGE_CHANGE[quantity]
    return type(before) is not type(now)


class Taken(NamedTuple):
    time: float
    found: Found


@dataclass
class _SampleRun:
    """Samples that follow each other with no gap."""

    began: float
    last: float
    interval: float = -math.inf  # the number of that in which it last gave a reading
    seen: dict[str, float] = field(default_factory=dict)  # when each quantity last came
    taken: dict[str, list[float | Invalid]] = field(default_factory=dict)  # in the latest interval that had it
    waiting: Found = field(default_factory=dict)
    squares: float = 0.0  # of the load that is waiting, times seconds
    seconds: float = 0.0

    def covers(self, time: float) -> bool:
        return max(self.began, self.last - _REDELIVERY) <= time < self.last + INTERVAL

    def add(self, time: float, found: Found) -> list[Taken]:
        found = {name: value for name, value in found.items() if time > self.seen.get(name, -math.inf)}
        is_large = any(self._is_large(name, value) for name, value in found.items())
        taken = list(self.close()) if is_large else []  # or the new load would be spread over the time before it
        if isinstance(load := found.get("load"), float):
            seconds = min(time - self.seen.get("load", time), INTERVAL)
            self.squares, self.seconds = self.squares + load**2 * seconds, self.seconds + seconds
        self.waiting |= found
        self.seen |= dict.fromkeys(found, time)
        self.last = max(self.last, time)
        return [*taken, *self.close()] if is_large or self.last // INTERVAL != self.interval else taken

    def _is_large(self, name: str, value: float | Invalid) -> bool:
        alike = [each for each in self.taken.get(name, ()) if isinstance(each, Invalid) == isinstance(value, Invalid)]
        numbers = [each for each in alike if isinstance(each, float)]
        if not numbers or isinstance(value, Invalid):
            return not alike
        return has_moved(name, min(max(value, min(numbers)), max(numbers)), value)

    def close(self) -> Iterator[Taken]:
        found, self.waiting = self.waiting, {}
        if not found:
            return
        if self.seconds and isinstance(found.get("load"), float):
            found["load"] = round(math.sqrt(self.squares / self.seconds), _LOAD_PLACES)
        if self.last // INTERVAL != self.interval:
            self.taken = {name: values[-1:] for name, values in self.taken.items() if name not in found}
        for name, value in found.items():
            self.taken.setdefault(name, []).append(value)
        self.interval, self.squares, self.seconds = self.last // INTERVAL, 0.0, 0.0
        yield Taken(self.last, found)


class Thinner:
    """For one input. Samples go by their own times, so a backlog is thinned as it would have been live."""

    def __init__(self) -> None:
        self._runs: list[_SampleRun] = []  # the one used last, and the one before

    def add(self, time: float, found: Found) -> list[Taken]:
        """Return the readings that are due, oldest first."""
        if run := next((run for run in self._runs if run.covers(time)), None):
            self._runs.sort(key=lambda each: each is not run)
            return run.add(time, found)
        if any(run.began // INTERVAL == time // INTERVAL for run in self._runs if time < run.began):
            return []  # a backlog that comes newest first has one reading an interval too
        taken = self.close()
        self._runs = [_SampleRun(time, time), *self._runs[:1]]
        return taken + self._runs[0].add(time, found)

    def close(self) -> list[Taken]:
        """Return what is waiting, as when samples have stopped."""
        return [taken for run in sorted(self._runs, key=lambda run: run.last) for taken in run.close()]

    def is_new(self, time: float, found: Found) -> bool:
        """Whether a sample is later than any other of its quantities."""
        return any(all(time > run.seen.get(name, -math.inf) for run in self._runs[:1]) for name in found)
