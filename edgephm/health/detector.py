"""Follows one instrument, a monitor or the laboratory, by taking its readings through the kernel."""

import math
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo
from itertools import compress
from typing import Any, Final, Literal, NamedTuple

import numpy as np
from msgspec import Struct, field, structs
from numpy.typing import NDArray

from edgephm.config.alarms import AlarmSettings
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.health.assess.assessor import AssessorConfig, SavedAssessor, bits
from edgephm.health.assess.assessors import ASSESSED, Assessors
from edgephm.health.assess.heat import HeatAssessor
from edgephm.health.assess.load_question import LoadAssessor
from edgephm.health.assess.water import WaterAssessor
from edgephm.health.detect import codes, forecast
from edgephm.health.detect.advance import advance
from edgephm.health.detect.codes import FIRST_VALUE
from edgephm.health.detect.layout import Array, allocate, as_dict, dtype_of, fill, layout_checksum, view
from edgephm.health.detect.rules import Thresholds, thresholds_for
from edgephm.health.detect.state import CHANNELS, AlarmCondition, Channel, DetectorState, Episode, Scratch, Standing
from edgephm.health.lifecycle import Finding
from edgephm.health.timeline import Clocks, Pace, sets_pace
from edgephm.reading import C2H2, C2H4, C2H6, CH4, CO2, INDEX, N_GASES, N_KEY_GASES, QUANTITIES, Origin, Reading
from edgephm.records.diagnosis import NextLimit, Prognosis, Rate, Rates
from edgephm.records.event import NONE, Kind
from edgephm.times import DAY

Work = Literal["degassed", "replaced", "calibrated", "cooling"]

# The alarms that gas raises: their bits of the kernel's news, and the channels whose levels they stand for.
NEWS: Final[dict[Kind, tuple[int, range]]] = {
    "gassing": (codes.GASSING | codes.RENAME, range(0)),
    "level": (codes.LEVEL, range(N_KEY_GASES)),
    "paper": (codes.PAPER, range(N_KEY_GASES, N_GASES)),
    "sensor": (codes.SENSOR, range(0)),
}
READ_KINDS: Final = (*NEWS, *ASSESSED)  # all that readings raise
_LAYOUT: Final = layout_checksum(DetectorState)
_STATE_SIZE: Final = dtype_of(DetectorState).itemsize
_COLUMNS: Final = FIRST_VALUE + len(QUANTITIES)
_ROW: Final = struct.Struct(f"{_COLUMNS}d")
_FEW_READINGS: Final = 4  # which Python goes through sooner than NumPy
_TREATMENT_LASTS: Final = 20 * DAY  # a drop and a declared degassing this close together are one
_HEATS_OF_FORMATION: Final = {CH4: 77.7, C2H6: 93.5, C2H4: 104.1, C2H2: 278.3}  # kJ/mol
_MICROLITRES_A_MILLIMOLE: Final = 22400


def energy_intensity(gases: Sequence[float]) -> float:
    """Return the kJ/kL that it takes to make these ppm of hydrocarbons from oil."""
    return sum([gases[gas] * heat for gas, heat in _HEATS_OF_FORMATION.items()]) / _MICROLITRES_A_MILLIMOLE


def _as_rows(readings: Sequence[Reading], times: list[float]) -> NDArray[np.float64]:
    """Return the kernels' columns, as in `codes`. They are packed first, since NumPy is slow to read tuples."""
    packed = [
        _ROW.pack(time, it.doubtful_time, bits(*it.invalid.keys() & INDEX) if it.invalid else 0, False, *it.values)
        for time, it in zip(times, readings, strict=True)
    ]
    return np.ndarray((len(packed), _COLUMNS), np.float64, bytearray().join(packed))


def _is_sound(channel: Channel) -> bool:
    return channel.count > 0 and not channel.trouble


class Call(NamedTuple):
    time: float
    ppm: float  # tells apart two samples of one date


class SavedDetector(Struct):
    """The durable part."""

    standing: dict[str, Any] = {}
    pace: Pace = field(default_factory=Pace)
    clocks: Clocks = field(default_factory=Clocks)
    values: dict[str, tuple[float, float]] = {}
    checksum: int | None = None  # of what it has learned, and of that record's layout
    assessors: dict[Kind, SavedAssessor] = {}


class DetectorConfig(NamedTuple):
    """What all the detectors of one transformer share."""

    settings: AlarmSettings
    diagnoser: Diagnoser
    zone: tzinfo  # of the times in its alarms' words
    thresholds: Array[Thresholds]

    @classmethod
    def of(cls, settings: AlarmSettings, diagnoser: Diagnoser, zone: tzinfo) -> "DetectorConfig":
        return cls(settings, diagnoser, zone, thresholds_for(settings, diagnoser.asset, diagnoser.instrument))


class Detector:
    def __init__(
        self, origin: Origin, config: DetectorConfig, saved: SavedDetector | None = None, learned: bytes = b""
    ) -> None:
        """`learned` begins with a monitor's state, and ends with a laboratory's."""
        self.origin, self.config, saved = origin, config, saved or SavedDetector()
        self.pace, self.clocks = structs.replace(saved.pace, gaps=saved.pace.gaps.copy()), saved.clocks
        self.values = dict(saved.values)  # the time and value of each quantity's latest usable one
        content = learned[-_STATE_SIZE:] if origin == "lab" else learned[:_STATE_SIZE]
        # Kernels check no bounds, so they must never be given damaged counts, nor another release's layout.
        intact = saved.checksum == zlib.crc32(content, _LAYOUT)
        asset, assumed_units = config.diagnoser.asset, config.diagnoser.instrument.assumed_units
        self.assessors = Assessors(AssessorConfig(origin, config.settings, asset, assumed_units), saved.assessors)
        self.has_forgotten = self.pace.last > -math.inf and (not intact or self.assessors.have_forgotten)
        self._standings, self._states = allocate(Standing), allocate(DetectorState, content if intact else b"")
        self._thresholds, self._scratches = config.thresholds, allocate(Scratch)
        self._saved_standing: tuple[bytes, dict[str, Any]] = b"", {}
        if saved.standing:
            fill(self._standings, saved.standing)
        self.standing, self.state = view(self._standings), view(self._states)
        self.limits, self.scratch = view(self._thresholds), view(self._scratches)
        self.scratch.lab = origin == "lab"

    def blank(self) -> "Detector":
        """Return one that has read nothing, to read this one's history again."""
        blank = Detector(self.origin, self.config)
        blank.standing.watched_since = self.standing.watched_since
        return blank

    def copy(self) -> "Detector":
        copy = Detector(self.origin, self.config, *self._save({}))
        copy._standings[0] = self._standings[0]
        return copy

    @property
    def last_time(self) -> float:
        """That of its latest sample, or reading of gases, by the gateway's clock."""
        return self.pace.last_timed - self.clocks.lead

    def save(self) -> tuple[SavedDetector, bytes]:
        if (standing := self._standings.tobytes()) != self._saved_standing[0]:
            self._saved_standing = standing, as_dict(Standing, standing)
        return self._save(self._saved_standing[1])

    def _save(self, standing: dict[str, Any]) -> tuple[SavedDetector, bytes]:
        learned = self._states.tobytes()
        checksum, assessors = zlib.crc32(learned, _LAYOUT), self.assessors.save()
        return SavedDetector(standing, self.pace, self.clocks, self.values, checksum, assessors), learned

    def take(self, readings: Sequence[Reading]) -> Iterator[int | Finding]:
        """Take readings in. Yield the assessors' findings, and pause after each with news of gas to yield its bits."""
        times = [reading.time if reading.moved_to is None else reading.moved_to for reading in readings]
        rows, done = _as_rows(readings, times), 0
        self.pace.note(compress(times, map(sets_pace, readings)), max(times, default=-math.inf))
        self._note_values(readings, rows)
        while done < len(rows):
            start = done
            done, news = advance(self._standings, self._states, self._thresholds, self._scratches, rows, start)
            for finding in self.assessors.take(rows[start:done], self.scratch.quantities):
                yield structs.replace(finding, time=finding.time - self.clocks.lead_at(finding.time))
            if news & (codes.GASSING | codes.NEW_DAY) and self._ask_about_load(bool(news & codes.NEW_DAY)):
                news |= codes.GASSING
            if news & ~codes.NEW_DAY:
                yield news

    def _ask_about_load(self, is_new_day: bool = False) -> bool:
        """Return whether there is a new answer to whether the gas follows the load."""
        question = self.assessors.get(LoadAssessor)
        return bool(question and question.follow(self.standing.episode.state, self.state.heard_at, is_new_day))

    def _note_values(self, readings: Sequence[Reading], rows: NDArray[np.float64]) -> None:
        if len(readings) > _FEW_READINGS:  # only the last of each quantity matters
            absent, suspects = np.isnan(rows[:, FIRST_VALUE:]), np.flatnonzero(rows[:, FIRST_VALUE + CO2] == 0).tolist()
            absent[[index for index in suspects if readings[index].is_blank]] = True
            back = absent[::-1].argmin(axis=0)
            readings = [readings[-1 - steps] for steps in sorted(set(back.tolist()), reverse=True)]
        for reading in readings:
            if not reading.is_blank:
                time, given = reading.judged_time, zip(QUANTITIES, reading.values, strict=True)
                self.values.update({name: (time, value) for name, value in given if value == value})

    def stands(self, kind: Kind) -> tuple[int, Call]:
        """Return the severity that it gives an alarm, and its latest call."""
        if kind in ASSESSED:
            severity, time, figure = self.assessors.stands(kind)
            return severity, Call(time, figure)
        if kind == "gassing":
            episode = self.standing.episode
            return episode.severity, Call(episode.called_at, sum(ppm for ppm in episode.told if ppm > 0))
        return max((each.severity, Call(each.called_at, each.told)) for each in self._conditions(kind))

    def severity(self, kind: Kind) -> int:
        """The first part of `stands`, which is all that most callers need."""
        if kind in ASSESSED:
            return self.assessors.stands(kind)[0]
        if kind == "gassing":
            return self.standing.episode.severity
        return max([condition.severity for condition in self._conditions(kind)])

    def _conditions(self, kind: Kind) -> Iterable[AlarmCondition]:
        channels = NEWS[kind][1]
        return self.standing.levels[channels.start : channels.stop] if channels else [self.standing.sensor]

    def take_over(self, kind: Kind, other: "Detector") -> None:
        """Take another detector's word on an alarm for its own."""
        own, theirs = self.standing, other.standing
        self.assessors.take_over(kind, other.assessors)
        if kind == "gassing":
            own.episode, own.confirmed = theirs.episode, theirs.confirmed
            self._ask_about_load()
        elif kind == "sensor":
            own.sensor, own.troubles = theirs.sensor, theirs.troubles
        for index in NEWS[kind][1] if kind in NEWS else ():
            own.levels[index] = theirs.levels[index]

    def is_behind(self, reading: Reading) -> bool:
        """Whether there are later values of every key gas that a reading has."""
        channels = zip(self.state.channels[:N_KEY_GASES], reading.values, strict=False)
        times = [channel.heard_at for channel, value in channels if not math.isnan(value)]
        return reading.time < min(times, default=self.pace.last) or self.state.time == -math.inf

    def why_blind(self) -> str | None:
        """Say why the latest readings tell nothing of the transformer, if they do not."""
        state = self.state
        if state.drop.in_doubt:
            return "the monitor may have lost the oil"
        is_usable = any(map(_is_sound, state.channels[:N_KEY_GASES]))
        if not is_usable and all(channel.heard_at == -math.inf for channel in state.channels):
            return "nothing has been measured since the rebaseline"
        if not is_usable or (self.origin == "lab" and state.time < self.pace.last_timed):
            return f"the latest {'sample' if self.origin == 'lab' else 'reading'} has no usable fault gas"
        return None

    def rebaseline(self, time: float, work: Work) -> None:
        """Forget the gas up to a time. After degassing, only a bounded rebound is excused."""
        if work == "cooling":
            self.assessors.ensure(HeatAssessor).accept_cooling(time)
            return
        old, new, standing = view(allocate(DetectorState, self._states.tobytes())), self.state, self.standing
        self._states[0] = allocate(DetectorState)[0]
        new.heard_at, new.o2, new.n2, new.column, new.drop = old.heard_at, old.o2, old.n2, old.column, old.drop
        new.drop.in_doubt = False
        standing.episode = standing.confirmed = view(allocate(Episode))
        self._ask_about_load()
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
        for index in range(N_GASES if self.origin == "lab" else 0):  # the next sample may be a year away
            standing.levels[index].severity = NONE
        if water := self.assessors.get(WaterAssessor):
            water.treat()

    def prognosis(self) -> Prognosis | None:
        if self.state.heard_at == -math.inf:
            return None
        baselines, rates, latest, limits = {}, {}, [], []
        for gas, row in zip(CHANNELS, self.trends(), strict=False):
            level, baseline, _, _, _, limit, earliest, last, day, day_error, week, week_error, month, month_error = row
            latest.append(level)
            if level >= 0:
                baselines[gas] = baseline
                rates[gas] = Rates(
                    Rate(day, day_error) if day_error >= 0 else None,
                    Rate(week, week_error) if week_error >= 0 else None,
                    Rate(month, month_error) if month_error >= 0 else None,
                )
            if limit > 0:
                limits.append(NextLimit(gas, limit, earliest, last))
        if not baselines:
            return None
        heat = energy_intensity(latest)
        energy = None if math.isnan(heat) else int(heat * 1e4 + 0.5) / 1e4
        return Prognosis(baseline=baselines, rates=rates, energy_intensity=energy, next_limit=self._foremost(limits))

    def _foremost(self, limits: list[NextLimit]) -> NextLimit | None:
        """Acetylene matters most, then the gas that leads an episode, then whichever is soonest."""
        if not limits:
            return None
        episode = self.standing.episode
        lead = CHANNELS[episode.lead] if episode.state != codes.QUIET else None
        return min(limits, key=lambda each: (each.gas != "c2h2", each.gas != lead, each.latest_days))

    def trends(self) -> list[list[float]]:
        table = np.empty((N_GASES, forecast.COLUMNS))
        forecast.forecast(self._standings, self._states, self._thresholds, table)
        rows: list[list[float]] = table.tolist()
        return rows
