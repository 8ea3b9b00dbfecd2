"""One transformer, as the running daemon holds it."""

import math
from collections import Counter
from dataclasses import dataclass, field

from edgephm.daemon.clock import Silence
from edgephm.daemon.inputs import Inputs
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.health.tracker import Tracker
from edgephm.reading import Reading
from edgephm.records.diagnosis import Diagnosis
from edgephm.records.event import Alarm, Event
from edgephm.records.status import TransformerStatus
from edgephm.records.summary import Summary
from edgephm.sources.contract import Found
from edgephm.sources.thinning import has_moved
from edgephm.store.history import Entry

_WORTH_SHOWING = 0.1  # of a large change


@dataclass
class Transformer:
    """`latest`, `summary` and `alarms` are replaced, never changed, so other threads may read them."""

    entry: Entry
    diagnoser: Diagnoser
    tracker: Tracker
    inputs: Inputs
    silence: Silence
    alarms: list[Alarm]
    summary: Summary
    latest: Diagnosis | None = None
    latest_at: float = 0.0
    shown: Reading | None = None  # the reading behind `latest`
    counters: Counter[str] = field(default_factory=lambda: Counter(readings=0, duplicates=0, late=0, from_the_future=0))
    relearn_at: float = -math.inf  # monotonic; stored readings that await judging wait until then
    relearning_took: float = 0.0  # seconds so far
    relearned: list[Event] = field(default_factory=list)  # the answer to whoever asked for that

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def operating(self) -> dict[str, tuple[float, float]]:
        return self.inputs.present(self.tracker.expected_interval)

    def shows_otherwise(self, found: Found) -> bool:
        """Whether a sample is far enough from the summary's values to be worth publishing another."""
        shown = {name: value.value for name, value in self.summary.values.items()}
        return any(has_moved(name, shown.get(name), value, _WORTH_SHOWING) for name, value in found.items())

    def show(self, reading: Reading) -> Diagnosis:
        """Make this the latest reading, and return its own diagnosis."""
        latest = diagnosis = self.diagnoser.diagnose(reading)
        if (completed := self.inputs.completed(reading)) is not reading:
            latest = self.diagnoser.diagnose(completed)
        latest.prognosis = diagnosis.prognosis = self.tracker.prognosis()
        self.latest, self.latest_at, self.shown = latest, reading.judged_time, reading
        return diagnosis

    def show_again(self) -> None:
        """Bring what other readings add to the latest one up to date."""
        if self.shown:
            self.show(self.shown)

    def is_fed_by(self, label: str) -> bool:
        """Whether an input has given readings, and none is overdue."""
        if self.inputs.are_named:
            return self.inputs.is_current(label)
        return bool(self.latest) and not any(alarm.active and alarm.alarm == "stale" for alarm in self.alarms)

    def status(self, now: float, source_counters: dict[str, int]) -> TransformerStatus:
        latest = self.latest
        return TransformerStatus(
            name=self.name,
            source=self.inputs.places,
            latest=latest,
            age=max(self.silence.since_reading(), now - self.latest_at) if latest else None,
            alarms=[alarm for alarm in self.alarms if alarm.state != "normal"],
            counters=dict(self.counters) | source_counters,
            summary=self.summary.at(now),
            operating={name: value for name, (value, _) in self.operating.items()},
        )
