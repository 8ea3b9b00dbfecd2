"""One transformer, as the running daemon holds it."""

from collections import Counter
from dataclasses import dataclass, field

from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.health.tracker import Tracker
from edgephm.reading import Reading
from edgephm.records.diagnosis import Diagnosis
from edgephm.records.event import Alarm
from edgephm.records.status import TransformerStatus
from edgephm.store.store import Entry


@dataclass
class Liveness:
    """What is known of a monitor since the daemon started. It outlasts a reload. Times are monotonic."""

    heard_at: float  # the last sign of life, or else the start
    clock_steps: int  # as many as had been seen at its last reading
    read_at: float | None = None
    readings_ahead: int = 0  # how many in a row have claimed a time in the future
    counters: Counter[str] = field(default_factory=lambda: Counter(readings=0, duplicates=0, late=0))


@dataclass
class Transformer:
    """`latest` and `alarms` are replaced, never changed, so other threads may read them."""

    entry: Entry
    diagnoser: Diagnoser
    tracker: Tracker
    liveness: Liveness
    latest: Diagnosis | None = None
    alarms: list[Alarm] = field(default_factory=list)

    def describe(self, reading: Reading) -> Diagnosis:
        diagnosis = self.diagnoser.diagnose(reading)
        diagnosis.prognosis = self.tracker.prognosis()
        return diagnosis

    def status(self, now: float, source_counters: dict[str, int]) -> TransformerStatus:
        latest = self.latest
        return TransformerStatus(
            name=self.entry.name,
            source=self.entry.source,
            latest=latest,
            age=max(0.0, now - latest.time.timestamp()) if latest and latest.time else None,
            alarms=[alarm for alarm in self.alarms if alarm.state != "normal"],
            counters=dict(self.liveness.counters) | source_counters,
        )
