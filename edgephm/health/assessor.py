"""Turns readings into findings."""

from collections.abc import Iterator

from msgspec import Struct, field

from edgephm.config.alarms import AlarmSettings
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.diagnosis.limits import limits_for
from edgephm.health.cadence import Cadence
from edgephm.health.finding import Finding
from edgephm.health.rebaseline import Mark
from edgephm.reading import C2H2, FAULT_WORDS, KEY_GASES, Reading
from edgephm.records.prognosis import Prognosis


class Knowledge(Struct):
    cadence: Cadence = field(default_factory=Cadence)
    baseline: dict[str, float] = {}
    over: int = 0


class Assessor:
    """Confirmed rises over the first reading, against IEEE Tables 2 and 3."""

    def __init__(self, settings: AlarmSettings, diagnoser: Diagnoser, knowledge: Knowledge) -> None:
        self._diagnoser, self._knowledge, self.cadence = diagnoser, knowledge, knowledge.cadence
        self._limits = limits_for(diagnoser.asset)

    def knowledge(self) -> Knowledge:
        return self._knowledge

    def prognosis(self) -> Prognosis | None:
        baseline = self._knowledge.baseline
        return Prognosis(baseline=baseline, rates={}, energy_intensity=None, next_limit=None) if baseline else None

    def rebaseline(self, mark: Mark) -> Iterator[Finding]:
        self._knowledge.baseline, self._knowledge.over = {}, 0
        yield Finding(mark.time, "gassing", "monitor", None, "Rebaselined.")

    def assess(self, readings: list[Reading]) -> Iterator[Finding]:
        known = self._knowledge
        for reading in readings:
            if self.cadence.place(reading) is None or not any(value > 0 for value in reading.values[:5]):
                continue
            levels = [max(value, 0.0) for value in reading.values[:5]]
            pairs = zip(KEY_GASES, levels, strict=True)
            rises = [level - known.baseline.setdefault(gas, level) for gas, level in pairs]
            risen = any(rise > max(limit, 2) for rise, limit in zip(rises, self._limits.change, strict=False))
            known.over = known.over + 1 if risen else 0
            if known.over == 2:
                fault = self._diagnoser.name([max(rise, 0.0) for rise in rises]).fault
                message = f"Gas is rising: {FAULT_WORDS[fault] if fault else 'no name'}."
                advice = "Take a laboratory sample."
                yield Finding(reading.time, "gassing", "monitor", "warning", message, advice, fault, rises[C2H2] > 2)
