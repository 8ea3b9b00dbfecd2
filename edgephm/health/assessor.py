"""Turns readings into findings: a monitor's go to `monitor`, samples to `samples`, and the two are compared."""

import math
from collections.abc import Iterator, Sequence
from typing import Final

from msgspec import Struct, field

from edgephm.config.alarms import AlarmSettings
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.health.cadence import Cadence
from edgephm.health.finding import Finding
from edgephm.health.memory import KEY
from edgephm.health.monitor import Monitor, Row
from edgephm.health.rebaseline import Mark
from edgephm.health.reporter import CHANNELS, CHANNELS_OF, Reporter
from edgephm.health.samples import LAB_ACCURACY, Laboratory, Sample, Samples
from edgephm.health.thresholds import LEAST_RISE, thresholds_for
from edgephm.health.wording import listed, ppm
from edgephm.reading import INDEX, LABELS, Reading
from edgephm.records.event import TRANSFORMER_KINDS, Severity
from edgephm.records.prognosis import Prognosis

# Of a monitor that states none: ppm of each gas, or this share of its level.
_USUAL_ACCURACY: Final = [(ppm, 0.15) for ppm in (15, 10, 10, 10, 1, 25, 100)]
_DISAGREEMENT_ADVICE: Final = (
    "Sample again. If the laboratory is confirmed, have the monitor calibrated, then rebaseline."
)


class Knowledge(Struct, omit_defaults=True):
    """What an Assessor has learned."""

    cadence: Cadence = field(default_factory=Cadence)
    monitor: bytes = b""
    lab: Samples = field(default_factory=Samples)
    unmarked: Samples = field(default_factory=Samples)  # a monitor's readings, when they are as far apart as samples


class Assessor:
    def __init__(self, settings: AlarmSettings, diagnoser: Diagnoser, knowledge: Knowledge) -> None:
        self._reporter = Reporter(diagnoser, thresholds_for(settings, diagnoser.asset, diagnoser.instrument))
        self.cadence = knowledge.cadence
        self._monitor = Monitor(self._reporter, knowledge.monitor)
        self._lab = Laboratory(self._reporter, knowledge.lab)
        self._unmarked = Laboratory(self._reporter, knowledge.unmarked)

    def knowledge(self) -> Knowledge:
        monitor = b"" if self.cadence.last_time is None else self._monitor.save()
        return Knowledge(self.cadence, monitor, self._lab.samples, self._unmarked.samples)

    def prognosis(self) -> Prognosis | None:
        return self._monitor.prognosis() or self._unmarked.prognosis() or self._lab.prognosis()

    def assess(self, readings: Sequence[Reading]) -> Iterator[Finding]:
        cadence = self.cadence
        rows: list[Row] = []
        times: list[float] = []
        for reading in readings:
            if reading.origin == "monitor":
                if (time := cadence.place(reading)) is None:
                    continue
                if not (cadence.is_sparse or self._unmarked.samples.latest or not cadence.gaps):
                    rows.append(_row(reading, time))
                    times.append(reading.time)
                    continue
            if rows:
                yield from self._monitor.assess(rows, times)
                rows, times = [], []
            yield from self._sample(reading) if reading.origin == "lab" else self._sample_or_not(reading)
        if rows:
            yield from self._monitor.assess(rows, times)

    def rebaseline(self, mark: Mark) -> Iterator[Finding]:
        message = f"Rebaselined: {'the oil' if mark.work == 'degassed' else 'the monitor'} was {mark.work}."
        self._monitor.rebaseline(mark.work, mark.time + self.cadence.correction)
        self._unmarked.samples = Samples()
        yield Finding(mark.time, "gassing", "monitor", None, message)
        yield Finding(mark.time, "sensor", "lab", None, message)
        if mark.work == "degassed":
            self._lab.samples = Samples()
            yield from (Finding(mark.time, kind, "lab", None, message) for kind in TRANSFORMER_KINDS)

    def _sample_or_not(self, reading: Reading) -> Iterator[Finding]:
        """Take a monitor's reading while it is unclear, or has just become clear, how far apart they come."""
        if self.cadence.is_sparse:
            self._monitor = Monitor(self._reporter)
            if self._unmarked.take(reading):
                yield from self._unmarked.findings("monitor")
            return
        if not self.cadence.gaps:
            self._unmarked.take(reading)
        elif len(self._unmarked.samples.latest) > 1:
            message = "Readings now come often enough to be judged afresh, against their own baseline."
            self._unmarked.samples = Samples()
            yield from (Finding(reading.time, kind, "monitor", None, message) for kind in ("gassing", *CHANNELS_OF))
        else:
            self._unmarked.samples = Samples()
        yield from self._monitor.assess([_row(reading, reading.time + self.cadence.correction)], [reading.time])

    def _sample(self, reading: Reading) -> Iterator[Finding]:
        if sample := self._lab.take(reading):
            yield from self._lab.findings("lab")
            monitored = self.cadence.last_time is not None
            if monitored and (levels := self._monitor.levels_near(reading.time + self.cadence.correction)):
                yield self._compare(sample, levels)

    def _compare(self, sample: Sample, monitored: Sequence[tuple[float, float]]) -> Finding:
        """Report the gases on which the laboratory and the monitor differ by more than both their accuracies."""
        stated, apart = self._reporter.diagnoser.instrument.accuracy, {}
        for gas, (level, noise) in enumerate(monitored):
            least, share = stated.get(CHANNELS[gas], _USUAL_ACCURACY[gas])
            of_monitor = max(least, share * level, 2 * noise)
            of_lab = max(LEAST_RISE[gas] / 2, LAB_ACCURACY * sample.levels[gas])
            if abs(sample.levels[gas] - level) > of_monitor + of_lab:
                apart[gas] = f"{LABELS[CHANNELS[gas]]} {ppm(sample.levels[gas])} ppm against {ppm(level)}"
        if not apart:
            return Finding(sample.time, "sensor", "lab", None, "The laboratory agrees with the monitor.")
        severity: Severity = "warning" if min(apart) < KEY else "advisory"
        message = f"The laboratory disagrees with the monitor: {listed(apart.values())}."
        return Finding(sample.time, "sensor", "lab", severity, message, _DISAGREEMENT_ADVICE)


def _row(reading: Reading, steady_time: float) -> Row:
    invalid = sum(1 << INDEX[quantity] for quantity in reading.invalid) if reading.invalid else 0
    return (*reading.values, steady_time, math.nan if reading.doubtful_time else reading.time, invalid)
