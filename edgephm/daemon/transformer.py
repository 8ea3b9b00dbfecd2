"""One transformer, as the running daemon holds it."""

import math
from collections import Counter
from dataclasses import dataclass, field

from edgephm.daemon.clock import Clock
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.health.timeline import BACKLOG_ARRIVES_WITHIN
from edgephm.health.tracker import Tracker
from edgephm.reading import Reading
from edgephm.records.diagnosis import Diagnosis
from edgephm.records.event import Alarm, Event
from edgephm.records.status import Sight, TransformerStatus
from edgephm.store.history import Entry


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


@dataclass
class Transformer:
    """`latest`, `sight` and `alarms` are replaced, never changed, so other threads may read them."""

    entry: Entry
    diagnoser: Diagnoser
    tracker: Tracker
    silence: Silence
    alarms: list[Alarm]
    latest: Diagnosis | None = None
    latest_at: float = 0.0
    sight: Sight = field(default_factory=Sight)
    counters: Counter[str] = field(default_factory=lambda: Counter(readings=0, duplicates=0, late=0, from_the_future=0))
    relearn_at: float = -math.inf  # monotonic; stored readings that await judging wait until then
    relearned: list[Event] = field(default_factory=list)  # the answer to whoever asked for that

    @property
    def name(self) -> str:
        return self.entry.name

    def show(self, reading: Reading) -> Diagnosis:
        """Make this the latest reading."""
        diagnosis = self.diagnoser.diagnose(reading)
        diagnosis.prognosis = self.tracker.prognosis()
        self.latest, self.latest_at, self.sight = diagnosis, reading.judged_time, self.tracker.sight()
        return diagnosis

    def status(self, now: float, source_counters: dict[str, int]) -> TransformerStatus:
        latest = self.latest
        return TransformerStatus(
            name=self.name,
            source=self.entry.source,
            latest=latest,
            age=max(self.silence.since_reading(), now - self.latest_at) if latest else None,
            alarms=[alarm for alarm in self.alarms if alarm.state != "normal"],
            counters=dict(self.counters) | source_counters,
            unknown=self.sight.why_unknown(now) if latest else "no readings yet",
        )
