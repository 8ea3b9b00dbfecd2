"""Decides what the time on a monitor's reading is worth, so that no wrong clock can blind the alarms."""

from enum import Enum, auto

from edgephm.daemon.clock import Clock
from edgephm.health.cadence import STALE_INTERVALS
from edgephm.health.tracker import ASSUMED_INTERVAL, Tracker
from edgephm.times import MINUTE

_BACKLOG_ARRIVES_WITHIN = 10 * MINUTE
_CROWDED = 1 / 600  # of the usual interval


class Stamp(Enum):
    """Where a reading's time comes from."""

    OWN = auto()
    POLLED = auto()  # the gateway's clock, as the monitor was read
    DELIVERED = auto()  # the gateway's clock, as a message came, which may have waited at the broker


class Timing(Enum):
    TIMELY = auto()
    DOUBTFUL = auto()  # a clock is unset or has stepped: assessed, but no rate rests on it
    LATE = auto()  # stored, without rewinding the alarms
    STRAY = auto()  # one reading from the future: stored, but it must not make all later ones late
    AHEAD = auto()  # more of them, so the monitor's clock is wrong: assessed at its time of arrival


class Timekeeper:
    """Follows one monitor from the daemon's start, through reloads. Its own times are monotonic."""

    def __init__(self, clock: Clock) -> None:
        self.last: Timing | None = None
        self._clock = clock
        self._clock_steps = clock.steps
        self._started = clock.monotonic()
        self._heard_at: float | None = None
        self._assessed_at: float | None = None
        self._late_since = 0.0

    def judge(self, time: float, stamp: Stamp, tracker: Tracker) -> Timing:
        behind = tracker.last_time is not None and time < tracker.last_time
        stepped, self._clock_steps = self._clock_steps != self._clock.steps, self._clock.steps
        if stamp is not Stamp.OWN:
            queued = stamp is Stamp.DELIVERED and _is_crowded(time, tracker)
            timing = Timing.DOUBTFUL if behind or stepped or queued or not self._clock.is_set else Timing.TIMELY
        elif time > self._clock.horizon():
            timing = Timing.AHEAD if self.last in (Timing.STRAY, Timing.AHEAD) else Timing.STRAY
        elif behind:
            timing = Timing.DOUBTFUL if self._has_long_been_late(tracker) else Timing.LATE
        else:
            timing = Timing.TIMELY
        self.last = timing
        return timing

    def _has_long_been_late(self, tracker: Tracker) -> bool:
        """A backlog is soon over. Nothing but late readings for several intervals means a clock that was set back."""
        if self.last is not Timing.LATE:
            self._late_since = self._clock.monotonic()
        patience = STALE_INTERVALS * (tracker.expected_interval or ASSUMED_INTERVAL)
        return self._clock.monotonic() - self._late_since >= patience

    def arrival(self, tracker: Tracker) -> float:
        """The present, or less if the stream is still catching up on its past."""
        if tracker.last_time is None or self._assessed_at is None:
            return self._clock.now()
        return min(self._clock.now(), tracker.last_time + self.since_reading())

    def silence(self, tracker: Tracker) -> float:
        """Seconds since the last sign of life, even one before the start: restarts must not hide a dead monitor."""
        if self._heard_at is not None:
            return self._clock.monotonic() - self._heard_at
        uptime = self._clock.monotonic() - self._started
        if uptime < _BACKLOG_ARRIVES_WITHIN or tracker.last_time is None or self._clock.steps:
            return uptime
        return max(uptime, self._clock.now() - tracker.last_time)

    def since_reading(self) -> float:
        return 0.0 if self._assessed_at is None else self._clock.monotonic() - self._assessed_at

    def heard(self, reading: bool) -> None:
        self._heard_at = self._clock.monotonic()
        if reading:
            self._assessed_at = self._heard_at


def _is_crowded(time: float, tracker: Tracker) -> bool:
    """Whether it follows the last far sooner than the monitor can measure, as in a backlog."""
    interval = tracker.expected_interval or 0.0
    return interval > _BACKLOG_ARRIVES_WITHIN and time - (tracker.last_time or 0.0) < _CROWDED * interval
