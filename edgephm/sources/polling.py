"""A poll is not a measurement, nor a failed one an outage. This decides; it does no I/O and reads no clock."""

import math
from statistics import median
from typing import Protocol

import msgspec

from edgephm.reading import GASES, Invalid
from edgephm.sources.contract import Found
from edgephm.times import MINUTE

_LONGEST_RETRY = MINUTE
FAILURES_FOR_DOWN, _SUCCESSES_FOR_UP = 3, 2
_STATE_VERSION = 1
# How far a live value, such as the oil temperature, may move between reads that are moments apart.
_DRIFT_FRACTION, _DRIFT_UNITS = 0.05, 1.0


class Link:
    """Whether an instrument answers. `succeeded` and `failed` return whether that has changed."""

    def __init__(self) -> None:
        self.up: bool | None = None
        self.failures = self._successes = 0  # in a row

    def succeeded(self) -> bool:
        self.failures, self._successes = 0, self._successes + 1
        return (self.up is None or self._successes >= _SUCCESSES_FOR_UP) and self._becomes(True)

    def failed(self) -> bool:
        self.failures, self._successes = self.failures + 1, 0
        return self.failures >= FAILURES_FOR_DOWN and self._becomes(False)

    def next_poll(self, due: float, now: float, every: float) -> float:
        """Return when to poll again after the one that was `due`: on schedule, or sooner while the link is in doubt."""
        if self.up and not self.failures:
            return max(due + every, now)
        return now + min(every, _LONGEST_RETRY)

    def _becomes(self, up: bool) -> bool:
        was, self.up = self.up, up
        return was != up


class SamplingRules(Protocol):
    """How an instrument measures."""

    @property
    def leading(self) -> frozenset[str]:
        """The quantities whose change makes a reading."""

    @property
    def cycle(self) -> float: ...

    @property
    def rolling_mean(self) -> bool: ...


class _SamplerState(msgspec.Struct, frozen=True):
    version: int = _STATE_VERSION
    gases: dict[str, float] = {}  # the last valid value of each
    invalid: frozenset[str] = frozenset()  # gases that readings have shown as invalid since those last changed
    measured_at: float | None = None  # by the wall clock, which alone spans a restart
    stamped: float | None = None  # the instrument's own time for them, if it gives one


class Sampler:
    """`now` is monotonic, and `wall` is Unix time. For an instrument of oil tests, read its values for gases."""

    def __init__(self, rules: SamplingRules, saved: bytes | None, now: float, wall: float) -> None:
        self._rules, self._leading = rules, rules.leading
        self._state = _restored(saved)
        then = self._state.measured_at
        self._measured_at = -math.inf if then is None else now - max(wall - then, 0)
        self._complained_at = -math.inf

    @property
    def stamped(self) -> float | None:
        return self._state.stamped

    def valid(self, found: Found) -> dict[str, float]:
        return {name: it for name, it in found.items() if name in self._leading and not isinstance(it, Invalid)}

    def _invalid(self, found: Found) -> frozenset[str]:
        return frozenset(name for name, value in found.items() if name in self._leading and isinstance(value, Invalid))

    def is_reading(self, found: Found, now: float, stamped: float | None = None) -> bool:
        if self._invalid(found) - self._state.invalid:
            return True
        if not self.valid(found):
            return now - self._complained_at >= self._rules.cycle
        is_due = now - self._measured_at >= self._rules.cycle
        if self._has_changed(found):
            return is_due or not self._rules.rolling_mean
        return is_due and (stamped is None or stamped != self.stamped)

    def _has_changed(self, found: Found) -> bool:
        """Compare with the last valid values: a block that returns after a spell of being invalid is the old one."""
        return not self.valid(found).items() <= self._state.gases.items()

    def state_with(self, found: Found, wall: float, stamped: float | None = None) -> bytes:
        """Return what must survive a restart if `found` becomes a reading."""
        gases, invalid, last = self.valid(found), self._invalid(found), self._state
        # Only a new measurement makes old faults news again, or flickering flags would make a reading of each poll.
        is_new = self._has_changed(found) and not (invalid and self._rules.rolling_mean)
        state = _SamplerState(
            gases=last.gases | gases,
            invalid=invalid if is_new else invalid | last.invalid,
            measured_at=wall if gases else last.measured_at,
            stamped=stamped if gases else last.stamped,
        )
        return msgspec.json.encode(state)

    def taken(self, found: Found, state: bytes, now: float) -> None:
        self._state = _restored(state)
        if self.valid(found):
            self._measured_at = now
        else:
            self._complained_at = now


def _restored(saved: bytes | None) -> _SamplerState:
    """State that cannot be read costs one repeated reading, which is no reason to stop polling."""
    try:
        state = msgspec.json.decode(saved or b"{}", type=_SamplerState)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _SamplerState()
    return state if state.version == _STATE_VERSION else _SamplerState()


def agreed(first: Found, second: Found, third: Found) -> Found | None:
    """Settle three reads of which the first two differ, or return None if they cannot be trusted."""
    settled: Found = {}
    for quantity, latest in third.items():
        reads = (first[quantity], second[quantity], latest)
        numbers = [read for read in reads if not isinstance(read, Invalid)]
        if latest == second[quantity] or not numbers:
            settled[quantity] = latest
        elif len(numbers) == len(reads) and math.isclose(
            min(numbers), max(numbers), rel_tol=_DRIFT_FRACTION, abs_tol=_DRIFT_UNITS
        ):
            settled[quantity] = median(numbers)
        elif quantity in GASES:
            return None
        else:  # a restless thermometer must not hold back the gases
            settled[quantity] = Invalid(repr(numbers[-1]), "differs from one read to the next")
    return settled
