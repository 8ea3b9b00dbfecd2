"""Times the silence of an instrument."""

from edgephm.daemon.clock import Clock
from edgephm.health.timeline import BACKLOG_ARRIVES_WITHIN


class Silence:
    """How long a monitor has been silent, from the daemon's start and through reloads. Its times are monotonic."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._started = clock.monotonic()
        self._heard_at: float | None = None
        self._read_at: float | None = None

    def heard(self, reading: bool) -> None:
        self._heard_at = self._clock.monotonic()
        if reading:
            self._read_at = self._heard_at

    def length(self, last_time: float | None) -> float:
        """Seconds since the last sign of life, even one before the start: restarts must not hide a dead monitor."""
        if self._heard_at is not None:
            return self._clock.monotonic() - self._heard_at
        uptime = self._clock.monotonic() - self._started
        if uptime < BACKLOG_ARRIVES_WITHIN or last_time is None or self._clock.steps:
            return uptime
        return max(uptime, self._clock.now() - last_time)

    def since_reading(self) -> float:
        return 0.0 if self._read_at is None else self._clock.monotonic() - self._read_at
