"""Follows one instrument, a monitor or the laboratory: readings go through the kernel, and findings come out."""

import math
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, Final, Literal

import numpy as np
from msgspec import Struct, field, structs

from edgephm.config.alarms import AlarmSettings
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.health.detect import codes, forecast
from edgephm.health.detect.advance import DOUBTFUL, FIRST_VALUE, INVALID_BITS, TIME, advance
from edgephm.health.detect.layout import allocate, as_dict, dtype_of, fill, view
from edgephm.health.detect.rules import thresholds_for
from edgephm.health.detect.state import CHANNELS, DetectorState, Episode, Scratch, Standing
from edgephm.health.lifecycle import Finding
from edgephm.health.reporter import Reporter
from edgephm.health.timeline import Pace
from edgephm.reading import C2H2, C2H4, C2H6, CH4, INDEX, N_GASES, N_KEY_GASES, QUANTITIES, Origin, Reading
from edgephm.records.event import NONE, Kind
from edgephm.records.prognosis import NextLimit, Prognosis, Rate, Rates
from edgephm.times import DAY

Work = Literal["degassed", "replaced", "calibrated"]

NEWS: Final[dict[Kind, int]] = {
    "gassing": codes.GASSING | codes.RENAME,
    "level": codes.LEVEL,
    "paper": codes.PAPER,
    "moisture": codes.MOISTURE,
    "sensor": codes.SENSOR,
}
_LAYOUT: Final = zlib.crc32(str(dtype_of(DetectorState).descr).encode())
_CHECKSUM_BYTES: Final = 4
_TREATMENT_LASTS: Final = 20 * DAY  # a drop and a declared degassing this close together are one
_HEATS_OF_FORMATION: Final = {CH4: 77.7, C2H6: 93.5, C2H4: 104.1, C2H2: 278.3}  # kJ/mol
_MICROLITRES_A_MILLIMOLE: Final = 22400


class Judge:
    """What one transformer's readings are judged by."""

    def __init__(self, settings: AlarmSettings, diagnoser: Diagnoser) -> None:
        self.settings, self.diagnoser = settings, diagnoser
        self.thresholds = thresholds_for(settings, diagnoser.asset, diagnoser.instrument)
        self.limits = view(self.thresholds)


class SavedDetector(Struct):
    """The durable part."""

    standing: dict[str, Any] = {}
    pace: Pace = field(default_factory=Pace)


class Detector:
    def __init__(self, origin: Origin, judge: Judge, saved: SavedDetector | None = None, learned: bytes = b"") -> None:
        self.origin, self.judge = origin, judge
        self.pace = structs.replace(saved.pace, gaps=saved.pace.gaps.copy()) if saved else Pace()
        # Kernels check no bounds, so they must never be given damaged counts, nor another release's layout.
        content = learned[:-_CHECKSUM_BYTES]
        intact = bool(content) and learned[-_CHECKSUM_BYTES:] == _checksum(content)
        self.has_forgotten = self.pace.last > -math.inf and not intact
        self._states, self._standings = allocate(DetectorState, content if intact else b""), allocate(Standing)
        if saved:
            fill(self._standings, saved.standing)
        self.standing, self.state = view(self._standings), view(self._states)
        self._scratches = allocate(Scratch)
        self._scratch = view(self._scratches)
        self._scratch.lab = origin == "lab"
        self._forecast = np.empty((N_GASES, forecast.COLUMNS))
        self._saved_standing: tuple[bytes, dict[str, Any]] = b"", {}

    def save(self) -> tuple[SavedDetector, bytes]:
        if (standing := self._standings.tobytes()) != self._saved_standing[0]:
            self._saved_standing = standing, as_dict(self.standing)
        learned = self._states.tobytes()
        return SavedDetector(self._saved_standing[1], self.pace), learned + _checksum(learned)

    def assess(self, readings: Sequence[Reading], lead: float = 0.0) -> Iterator[Finding]:
        """`lead` is how far judged times are ahead of those that people are shown."""
        rows = np.zeros((len(readings), FIRST_VALUE + len(QUANTITIES)))
        times = [reading.time if reading.moved_to is None else reading.moved_to for reading in readings]
        rows[:, TIME], rows[:, FIRST_VALUE:] = times, [reading.values for reading in readings]
        for index, reading in enumerate(readings):
            if reading.invalid or reading.doubtful_time:
                rows[index, DOUBTFUL] = reading.doubtful_time
                rows[index, INVALID_BITS] = sum(1 << INDEX[name] for name in reading.invalid or () if name in CHANNELS)
        self.pace.note(times)
        done, scratch = 0, self._scratch
        while done < len(rows):
            done, news = advance(self._standings, self._states, self.judge.thresholds, self._scratches, rows, done)
            reporter = self.reporter(lead) if news else None
            for kind, bits in NEWS.items():
                if reporter and news & bits and (finding := reporter.finding(kind, scratch)):
                    tell = "call" if scratch.calls & bits else "update" if news & bits & codes.GASSING else None
                    yield structs.replace(finding, tell=tell)

    def reporter(self, lead: float = 0.0) -> Reporter:
        records, judge = (self.standing, self.state), self.judge
        time = (self.state.heard_at if self.state.heard_at > -math.inf else self.pace.last) - lead
        return Reporter(self.origin, judge.diagnoser, judge.limits, records, self._trends(), time)

    def is_behind(self, reading: Reading) -> bool:
        """Whether there are later values of every key gas that a reading has."""
        times = [self.state.channels[gas].heard_at for gas in range(N_KEY_GASES) if not math.isnan(reading.values[gas])]
        return reading.time < min(times, default=self.pace.last) or self.state.time == -math.inf

    def why_blind(self) -> str | None:
        """Say why the latest readings tell nothing of the transformer, if they do not."""
        if self.state.drop.in_doubt:
            return "the monitor may have lost the oil"
        sighted = any(channel.count and not channel.trouble for channel in self.state.channels[:N_KEY_GASES])
        if not sighted or (self.origin == "lab" and self.state.time < self.pace.last):
            return f"the latest {'sample' if self.origin == 'lab' else 'reading'} has no usable fault gas"
        return None

    def rebaseline(self, work: Work, time: float) -> None:
        """Forget the gas up to a time. After degassing, only a bounded rebound is excused."""
        old, new, standing = view(allocate(DetectorState, self._states.tobytes())), self.state, self.standing
        self._states[0] = allocate(DetectorState)[0]
        new.heard_at, new.o2, new.n2, new.column, new.drop = old.heard_at, old.o2, old.n2, old.column, old.drop
        new.drop.in_doubt = False
        standing.episode = standing.confirmed = view(allocate(Episode))
        for gas in range(N_GASES if work != "replaced" else 0):
            new.histories[gas] = old.histories[gas]
            new.histories[gas].count = 0
        if work != "degassed":
            standing.started_at = math.inf
            return
        if time - old.drop.time > _TREATMENT_LASTS:
            new.drop.time = time
            for gas in range(N_GASES):
                new.drop.before[gas] = old.channels[gas].middle
        new.drop.declared = True
        for index in range(len(CHANNELS) if self.origin == "lab" else 0):  # the next sample may be a year away
            standing.levels[index].severity = NONE

    def prognosis(self) -> Prognosis | None:
        baselines, rates, latest, soonest = {}, {}, [], None
        for gas, row in zip(CHANNELS, self._trends(), strict=False):
            level, baseline, _, _, _, limit, earliest, last, day, day_error, week, week_error, month, month_error = row
            latest.append(level)
            if level >= 0:
                baselines[gas] = baseline
                rates[gas] = Rates(
                    Rate(day, day_error) if day_error >= 0 else None,
                    Rate(week, week_error) if week_error >= 0 else None,
                    Rate(month, month_error) if month_error >= 0 else None,
                )
            if limit > 0 and (soonest is None or last < soonest.latest_days):
                soonest = NextLimit(gas, limit, earliest, last)
        if not baselines:
            return None
        heat = sum(latest[gas] * heat for gas, heat in _HEATS_OF_FORMATION.items()) / _MICROLITRES_A_MILLIMOLE
        energy = None if math.isnan(heat) else int(heat * 1e4 + 0.5) / 1e4
        return Prognosis(baseline=baselines, rates=rates, energy_intensity=energy, next_limit=soonest)

    def _trends(self) -> list[list[float]]:
        forecast.forecast(self._standings, self._states, self.judge.thresholds, self._forecast)
        trends: list[list[float]] = self._forecast.tolist()
        return trends


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content, _LAYOUT).to_bytes(_CHECKSUM_BYTES)
