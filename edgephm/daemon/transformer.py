"""One transformer, as the running daemon holds it."""

from collections import Counter
from dataclasses import dataclass, field

from edgephm.daemon.timekeeping import Timekeeper
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.health.tracker import Tracker
from edgephm.reading import Reading
from edgephm.records.diagnosis import Diagnosis
from edgephm.records.event import Alarm
from edgephm.records.status import TransformerStatus
from edgephm.store.store import Entry


@dataclass
class Transformer:
    """`latest` and `alarms` are replaced, never changed, so other threads may read them."""

    entry: Entry
    diagnoser: Diagnoser
    tracker: Tracker
    timekeeper: Timekeeper
    alarms: list[Alarm]
    latest: Diagnosis | None = None
    counters: Counter[str] = field(default_factory=lambda: Counter(readings=0, duplicates=0, late=0, from_the_future=0))

    @property
    def name(self) -> str:
        return self.entry.name

    def show(self, reading: Reading) -> Diagnosis:
        """Make this the latest reading."""
        diagnosis = self.diagnoser.diagnose(reading)
        diagnosis.prognosis = self.tracker.prognosis()
        self.latest = diagnosis
        return diagnosis

    def status(self, now: float, source_counters: dict[str, int]) -> TransformerStatus:
        latest = self.latest
        return TransformerStatus(
            name=self.name,
            source=self.entry.source,
            latest=latest,
            age=max(self.timekeeper.since_reading(), now - latest.time.timestamp()) if latest and latest.time else None,
            alarms=[alarm for alarm in self.alarms if alarm.state != "normal"],
            counters=dict(self.counters) | source_counters,
        )
