"""Laboratory samples: too far apart to learn noise from, so they are judged by IEEE Tables 2, 3 and 4."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import linear_regression
from typing import Final

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from edgephm.diagnosis.limits import CHANGE, HIGH, LONG_RATE, SHORT_RATE, TYPICAL, limit_column, limit_table
from edgephm.health.energy import energy_intensity
from edgephm.health.finding import ADVISORY, CRITICAL, NONE, WARNING, Finding, Source
from edgephm.health.forecast import days_until, next_limit
from edgephm.health.levels import grade_level
from edgephm.health.memory import KEY, TRACKED
from edgephm.health.reporter import CHANNELS, CHANNELS_OF, NewGas, Reporter, Seen
from edgephm.health.sudden import large_rise
from edgephm.health.wording import by_gas
from edgephm.reading import C2H2, C2H6, CH4, N2, O2, WATER, Reading
from edgephm.records.prognosis import NextLimit, Prognosis, Rates
from edgephm.times import DAY, YEAR

LAB_ACCURACY: Final = 0.15

_MONTH: Final = YEAR / 12
_MOST_SAMPLES, _FEWEST_FOR_RATE = 6, 3
_SHORTEST_SPAN, _LONG_SPAN, _LONGEST_SPAN = 4 * _MONTH, 10 * _MONTH, 24 * _MONTH
_RESAMPLE: Final = 2 * _MONTH  # a sample this soon checks the one before, and cannot show that gassing has stopped
_LEAST_ACETYLENE: Final = 0.8  # least rises, so that a whole ppm counts
_LEAST_TREND: Final = 2.0  # least rises


class Sample(Struct, frozen=True, array_like=True):
    time: float
    levels: list[float]  # of CHANNELS: 0 if not detected, NaN if not measured


class Spell(Struct, frozen=True):
    """Gassing that samples have shown."""

    severity: int
    baseline: Sample
    mix: list[float]
    sudden: bool  # and waiting for the next sample


class Samples(Struct, omit_defaults=True):
    latest: list[Sample] = []  # oldest first
    column: int = 0
    grades: list[int] = []  # of the levels of CHANNELS
    spell: Spell | None = None


class Laboratory:
    def __init__(self, reporter: Reporter, samples: Samples) -> None:
        self._reporter, self.samples = reporter, samples
        self._asset = reporter.diagnoser.asset

    @cached_property
    def _table(self) -> NDArray[np.float64]:
        return limit_table(self._asset)

    def take(self, reading: Reading) -> Sample | None:
        """Keep a sample, unless it is out of order or has no gas at all."""
        values, kept = reading.values, self.samples.latest
        if (kept and reading.time < kept[-1].time) or not any(value > 0 for value in values[:TRACKED]):
            return None
        kept.append(Sample(reading.time, [max(value, 0.0) for value in (*values[:TRACKED], values[WATER])]))
        del kept[:-_MOST_SAMPLES]
        asset = self._asset
        self.samples.column = limit_column(
            values[O2], values[N2], reading.time, bool(asset.sealed), asset.built or math.nan
        )
        return kept[-1]

    def findings(self, source: Source) -> Iterator[Finding]:
        """Judge the latest sample."""
        kept, thresholds = self.samples.latest, self._reporter.figures
        levels = [self._known(index, kept) for index in range(len(CHANNELS))]
        seen = Seen(kept[-1].time, source, self.samples.column, levels, [(one.time, one.levels) for one in kept[-2:]])
        if len(kept) > 1 and (gassing := self._gassing(seen)):
            yield gassing
        grades = [
            grade_level(thresholds, seen.column, index, level, len(kept) > 1) for index, level in enumerate(levels)
        ]
        before, self.samples.grades = self.samples.grades or grades, grades
        for kind, channels in CHANNELS_OF.items():
            if any(grades[index] or before[index] for index in channels):
                yield self._reporter.standing(seen, kind, grades)

    def prognosis(self) -> Prognosis | None:
        if not (kept := self.samples.latest):
            return None
        spell = self.samples.spell
        baseline = by_gas((spell.baseline if spell else kept[-1]).levels[:TRACKED])
        return Prognosis(
            baseline=baseline,
            rates=dict.fromkeys(baseline, Rates(None, None, None)),
            energy_intensity=energy_intensity(kept[-1].levels),
            next_limit=min(self._next_limits(), key=lambda limit: limit.latest_days, default=None),
        )

    def _next_limits(self) -> Iterator[NextLimit]:
        spell, last = self.samples.spell, self.samples.latest[-1]
        if not spell or last.time - spell.baseline.time < DAY:
            return
        for gas, level in enumerate(last.levels[:KEY]):
            pace = (level - spell.baseline.levels[gas]) * DAY / (last.time - spell.baseline.time)
            limit = next_limit(self._reporter.figures, self.samples.column, gas, level)
            if spell.mix[gas] > 0 and pace > 0 and limit < math.inf:
                yield NextLimit(
                    CHANNELS[gas], limit, *(round(days, 1) for days in days_until(limit - level, 0.0, pace))
                )

    @staticmethod
    def _known(index: int, kept: Sequence[Sample]) -> float:
        """A gas that a sample lacks keeps its last level, since missing data clears nothing."""
        for sample in reversed(kept):
            if sample.levels[index] >= 0:
                break
        return sample.levels[index]

    def _gassing(self, seen: Seen) -> Finding | None:
        *earlier, last = self.samples.latest
        spell = self.samples.spell
        if spell and any(part > 0 and math.isnan(level) for part, level in zip(spell.mix, last.levels, strict=False)):
            return None
        previous = Sample(earlier[-1].time, [self._known(index, earlier) for index in range(len(CHANNELS))])
        limits = self._table[seen.column].tolist()
        changed = [gas for gas in range(KEY) if self._changed(gas, previous, last, limits[CHANGE][gas])]
        trending = [gas for gas in range(KEY) if self._trending(gas, previous, limits)]
        holds = bool(spell and _holds(spell, last))
        if spell and holds and (spell.sudden or (not (changed or trending) and last.time - previous.time < _RESAMPLE)):
            severity = CRITICAL if spell.sudden else spell.severity
            return self._report(seen, structs.replace(spell, severity=severity, sudden=False))
        if not changed and not trending:
            self.samples.spell = None
            return Finding(seen.time, "gassing", seen.source, None, "The latest sample shows no further rise.")

        sudden = self._is_sudden(previous, last)
        baseline = previous if changed else self._rate_samples(trending[0])[0]
        grave = sudden or any(_is_grave(gas, last.levels[gas], limits, bool(spell)) for gas in changed + trending)
        severity = max(WARNING if grave else ADVISORY, spell.severity if spell and sudden else NONE)
        return self._report(seen, Spell(severity, baseline, self._mix(baseline, last), sudden))

    def _changed(self, gas: int, before: Sample, after: Sample, limit: float) -> bool:
        thresholds = self._reporter.figures
        least = _LEAST_ACETYLENE * thresholds.least[gas] if gas == C2H2 else 0.0
        needed = max(limit / thresholds.sensitivity, least, LAB_ACCURACY * before.levels[gas])
        return bool(after.levels[gas] - before.levels[gas] > needed)

    def _trending(self, gas: int, previous: Sample, limits: Sequence[Sequence[float]]) -> bool:
        """Whether a gas exceeds its Table 4 rate, by more than a laboratory's error, and has not levelled off."""
        if not self.samples.latest[-1].levels[gas] > previous.levels[gas]:
            return False
        samples = self._rate_samples(gas)
        if len(samples) < _FEWEST_FOR_RATE or (span := samples[-1].time - samples[0].time) < _SHORTEST_SPAN:
            return False
        thresholds, level = self._reporter.figures, self.samples.latest[-1].levels[gas]
        least = max(_LEAST_TREND * thresholds.least[gas], LAB_ACCURACY * level)
        limit = limits[SHORT_RATE if span < _LONG_SPAN else LONG_RATE][gas] / thresholds.sensitivity
        levelled_off = level - previous.levels[gas] <= limit * (samples[-1].time - previous.time) / YEAR
        if levelled_off or level - samples[0].levels[gas] <= least:
            return False
        rate = linear_regression([one.time / YEAR for one in samples], [one.levels[gas] for one in samples]).slope
        return rate > limit and rate * span / YEAR > least

    def _rate_samples(self, gas: int) -> list[Sample]:
        kept = self.samples.latest
        return [one for one in kept if kept[-1].time - one.time <= _LONGEST_SPAN and not math.isnan(one.levels[gas])]

    def _is_sudden(self, before: Sample, after: Sample) -> bool:
        thresholds, span = self._reporter.figures, after.time - before.time
        rises = enumerate(zip(before.levels[:KEY], after.levels, strict=False))
        large = [gas for gas, (start, end) in rises if end - start >= large_rise(thresholds, gas, start, span)]
        return C2H2 in large or len(large) > 1

    def _mix(self, before: Sample, after: Sample) -> list[float]:
        pairs = zip(before.levels[:KEY], after.levels, strict=False)
        return [0.0 if end - start <= LAB_ACCURACY / 2 * start else end - start for start, end in pairs]

    def _report(self, seen: Seen, spell: Spell) -> Finding:
        before, self.samples.spell = self.samples.spell, spell
        start, naming = spell.baseline.levels[:KEY], self._reporter.diagnoser.name(spell.mix)
        total = [level - first for first, level in zip(start, seen.levels, strict=False)]
        new = NewGas(start, total, spell.mix, seen.time - spell.baseline.time)
        doubt = None if before else "This rests on one sample; take another within a month to confirm it."
        finding = self._reporter.gassing(seen, new, spell.severity, naming, naming.fault, "By samples,", doubt)
        least = _LEAST_ACETYLENE * self._reporter.figures.least[C2H2]
        first_acetylene = before and spell.mix[C2H2] > least and not before.mix[C2H2] > 0
        return structs.replace(finding, worse=bool(first_acetylene))


def _is_grave(gas: int, level: float, limits: Sequence[Sequence[float]], confirmed: bool) -> bool:
    """Whether a rising gas is a warning. Methane and ethane mean mild heat or stray gassing, and so wait longer."""
    if gas in (CH4, C2H6):
        return confirmed and level > limits[HIGH][gas]
    return level > limits[TYPICAL if confirmed else HIGH][gas]


def _holds(spell: Spell, sample: Sample) -> bool:
    """Whether at least half of the rise, of every gas on average, is still there."""
    risen = [gas for gas in range(KEY) if spell.mix[gas] > 0]
    shares = [min((sample.levels[gas] - spell.baseline.levels[gas]) / spell.mix[gas], 1.0) for gas in risen]
    return 2 * sum(shares) >= len(shares)
