"""Plays readings as time passes, at any speed."""

import math
import threading
from collections.abc import Callable, Mapping
from time import monotonic

from edgephm.sources.modbus.profile import Profile, Span, Value
from edgephm.times import MINUTE
from edgephm_sim.modbus import SimulatedMonitor
from edgephm_sim.series import Series

Report = Callable[[float, Mapping[str, float]], None]

# The daemon reads a new measurement twice; a third read shows that it has moved on to its next poll.
_READS_TO_COLLECT = 3
_POLLS_A_READING = 3
_SHORTEST_POLL = 0.01


def play(series: Series, speed: float, report: Report, stop: threading.Event | None = None) -> None:
    """Report the first reading now and each of the others when it is due, until they end or `stop` is set."""
    stop = stop or threading.Event()
    began, first = monotonic(), float(series.times[0])
    for time, values in series:
        if stop.wait(min(began + (time - first) / speed - monotonic(), threading.TIMEOUT_MAX)):
            return
        report(time, values)


def never_ahead(series: Series, speed: float, now: float) -> Series:
    """Date readings so that, played from `now`, they catch up with the clock at the last one and never pass it.

    The daemon rightly distrusts a reading from the future.
    """
    return series.starting(math.floor(now - series.span * max(1 - 1 / speed, 0)))


def polling_for(profile: Profile, interval: float) -> dict[str, float]:
    """Return the settings with which a daemon keeps up with a reading every `interval` real seconds."""
    if interval >= _POLLS_A_READING * MINUTE:
        return {}
    poll = round(max(interval / _POLLS_A_READING, _SHORTEST_POLL), 2)
    settings = {"poll": poll}
    if profile.request_pause:
        settings["request_pause"] = 0
    if profile.rolling_mean:  # sampled once a cycle, changed or not
        settings["cycle"] = round(max(interval, _READS_TO_COLLECT * poll), 2)
    return settings


class PolledMonitor(SimulatedMonitor):
    """A Modbus monitor that readings can be played on. A master sees no times: it stamps readings itself."""

    def __init__(self, profile: Profile, unit: int | None = None) -> None:
        super().__init__(profile, unit)
        self._leading = profile.span(next(value for name, value in profile.values.items() if name in profile.leading))
        self._reads = 0
        self._was_read = threading.Condition()

    def report(self, _time: float, values: Mapping[str, float]) -> None:
        with self._was_read:
            self.silent = not values
            self.set(values)
            self._reads = 0

    def report_until_collected(self, time: float, values: Mapping[str, float]) -> None:
        """Keep in step with the master, so that it misses no reading however slowly it polls."""
        self.report(time, values)
        with self._was_read:
            self._was_read.wait_for(lambda: self.silent or self._reads >= _READS_TO_COLLECT)

    def read(self, span: Span, blanked: Value | None = None) -> list[int] | None:
        with self._was_read:
            self._reads += span.overlaps(self._leading)
            self._was_read.notify()
            return super().read(span, blanked)
