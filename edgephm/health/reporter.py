"""Findings about gas, worded alike whether a monitor or a laboratory measured it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Final, NamedTuple

from edgephm.diagnosis.diagnoser import Diagnoser, Naming
from edgephm.health import wording
from edgephm.health.finding import ADVISORY, CRITICAL, SEVERITIES, WARNING, Finding, Source
from edgephm.health.layout import Array, plain
from edgephm.health.memory import KEY, TRACKED, WATER_CHANNEL
from edgephm.health.thresholds import Thresholds
from edgephm.health.wording import by_gas, sentences
from edgephm.reading import C2H2, CO, CO2, GASES, Fault
from edgephm.records.event import Kind
from edgephm.times import iso

CHANNELS: Final = (*GASES[:TRACKED], "water")
CHANNELS_OF: Final[dict[Kind, Sequence[int]]] = {"level": range(KEY), "paper": (CO, CO2), "moisture": (WATER_CHANNEL,)}

_BACK_TO_NORMAL: Final[dict[Kind, str]] = {
    "level": "Gas levels are back under their limits.",
    "paper": "CO and CO2 are under their limits, and not rising fast.",
    "moisture": "Water is back under its limit.",
}
_PAPER_IN_FAULT: Final = 3.0  # CO2/CO


class Seen(NamedTuple):
    """The moment of a finding."""

    time: float
    source: Source
    column: int  # of the IEEE tables
    levels: Sequence[float]  # of CHANNELS; NaN if not measured
    readings: Sequence[tuple[float, Sequence[float]]]  # the latest times and values, for evidence


class NewGas(NamedTuple):
    """A rise, with a figure for each key gas."""

    start: Sequence[float]
    total: Sequence[float]
    mix: Sequence[float]
    span: float | None  # None across a step of the clock


class Reporter:
    def __init__(self, diagnoser: Diagnoser, thresholds: Array[Thresholds]) -> None:
        self.diagnoser, self.thresholds = diagnoser, thresholds
        self._limits_shown: dict[int, dict[str, dict[str, float]]] = {}

    @cached_property
    def figures(self) -> Thresholds:
        """The thresholds, for use outside kernels."""
        return plain(self.thresholds[0])

    def gassing(
        self, seen: Seen, new: NewGas, severity: int, naming: Naming, fault: Fault | None, lead: str, doubt: str | None
    ) -> Finding:
        least = self.figures.least
        risen = sorted((gas for gas in range(KEY) if new.mix[gas] > 0), key=lambda gas: -new.total[gas] / least[gas])
        told = risen[:1] + [gas for gas in risen[1:] if new.total[gas] >= least[gas] / 2]
        changes = {GASES[gas]: (new.start[gas], new.start[gas] + new.total[gas]) for gas in told}
        shared_oil = self.diagnoser.asset.tap_changer_shares_oil and C2H2 in risen
        message = sentences(
            lead,
            wording.what_rose(changes, new.span),
            wording.likely_fault(naming, fault),
            doubt,
            "The tap changer shares this oil, and could be the source." if shared_oil else None,
        )
        evidence = self._evidence(seen, naming) | {"baseline": by_gas(new.start), "rise": by_gas(new.mix)}
        advice = wording.fault_advice(severity, fault)
        grade = SEVERITIES[severity]
        return Finding(
            seen.time, "gassing", seen.source, grade, message, advice, fault, C2H2 in risen, evidence=evidence
        )

    def standing(self, seen: Seen, kind: Kind, grades: Sequence[int], remark: str | None = None) -> Finding:
        """Report on one kind of standing level, given the severity of every channel."""
        high = sorted((index for index in CHANNELS_OF[kind] if grades[index]), key=lambda index: -grades[index])
        if not high:
            return Finding(seen.time, kind, seen.source, None, _BACK_TO_NORMAL[kind])
        severity, naming = grades[high[0]], Naming(None)
        levels = {CHANNELS[index]: (seen.levels[index], self._limit(seen, index, grades[index])) for index in high}
        if kind == "level":
            naming = self.diagnoser.name(seen.levels)
            meaning = sentences(wording.likely_fault(naming, naming.fault), self._about_level(severity, high[0]))
            advice = wording.fault_advice(severity, naming.fault)
        elif kind == "paper":
            meaning, advice = _about_paper(seen.levels), wording.PAPER_ADVICE[severity]
        else:
            meaning, advice = "Wet oil insulates less well.", wording.MOISTURE_ADVICE[severity]
        message = sentences(wording.what_is_high(levels), remark, meaning)
        acetylene = kind == "level" and grades[C2H2] >= WARNING
        grade, evidence = SEVERITIES[severity], self._evidence(seen, naming)
        return Finding(seen.time, kind, seen.source, grade, message, advice, naming.fault, acetylene, evidence=evidence)

    def _about_level(self, severity: int, gas: int) -> str:
        if severity == CRITICAL:
            return "That level is extreme."
        unknown_age = (
            "It is too early to tell whether this gas is old or new." if severity == WARNING and gas != C2H2 else None
        )
        borrowed = "The limits are borrowed from mineral oil." if self.diagnoser.asset.fluid != "mineral" else None
        return sentences(unknown_age, borrowed)

    def _limit(self, seen: Seen, index: int, grade: int) -> float:
        thresholds = self.figures
        if index == WATER_CHANNEL:
            return float(thresholds.water_advisory if grade == ADVISORY else thresholds.water_warning)
        return float(thresholds.extreme[index] if grade == CRITICAL else thresholds.columns[seen.column].high[index])

    def _evidence(self, seen: Seen, naming: Naming) -> dict[str, object]:
        if seen.column not in self._limits_shown:
            column = self.figures.columns[seen.column]
            self._limits_shown[seen.column] = {
                "typical": by_gas(column.typical),
                "high": by_gas(column.high) | {"water": self.figures.water_advisory},
                "extreme": by_gas(self.figures.extreme),
            }
        limits = self._limits_shown[seen.column]
        readings = [{"time": iso(time)} | by_gas(values, CHANNELS) for time, values in seen.readings]
        named = {"probabilities": naming.probabilities} if naming.probabilities else {}
        return {"origin": seen.source, "readings": readings, "limits": limits, **named}


def _about_paper(levels: Sequence[float]) -> str:
    if levels[CO2] < _PAPER_IN_FAULT * levels[CO]:
        return f"CO2/CO is {levels[CO2] / levels[CO]:.1f}: paper may be overheating."
    return "The paper insulation is ageing or running warm."
