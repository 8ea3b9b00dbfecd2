"""Simulated faults laid over real monitor logs, and what edgephm makes of each."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from edgephm_sim.oil import GasSource
from edgephm_sim.scenario import Scenario
from edgephm_sim.series import Series

from benchmarks.alarms_baseline import fixed_limit_alarms
from edgephm.config.settings import Settings
from edgephm.daemon.trackers import diagnoser_for, tracker_for
from edgephm.diagnosis.model import load_model
from edgephm.health.replay import replay
from edgephm.health.tracker import Saved, Tracker
from edgephm.reading import INDEX, KEY_GASES, Fault, Reading
from edgephm.records.diagnosis import NextLimit
from edgephm.records.event import TRANSFORMER_KINDS, Event
from edgephm.sources.files import read_cases, read_log
from edgephm.times import DAY, HOUR

FAMILIES = ("PD", "D", "T")
FOLLOWED_FOR = 90 * DAY
LONG_GAP = 3 * DAY
WEEK = 7 * DAY
CALLED_WITHIN = 20 * DAY
_SMOOTHING = 7  # readings, in the running median that stands for a log's true level


class Log:
    """A real log, and the events that it gives as it is."""

    def __init__(self, path: Path) -> None:
        [(self.name, self.readings)] = read_log(path).readings.items()
        self.series = Series.of(self.readings)
        self._diagnoser = diagnoser_for(Settings(), self.name, load_model())
        self.events = list(replay(self.tracker(), self.readings))
        self.fixed_limit_alarms = fixed_limit_alarms(self.series)
        self._known = {_identity(event) for event in self.events}

    def tracker(self, saved: Saved | None = None) -> Tracker:
        return tracker_for(Settings(), self.name, self._diagnoser, saved=saved)

    def states_at(self, times: Sequence[float]) -> Iterator[Saved]:
        tracker, done = self.tracker(), 0
        for row in np.searchsorted(self.series.times, times, side="right"):
            list(replay(tracker, self.readings[done:row]))
            done = row
            yield tracker.save()

    def is_new(self, event: Event) -> bool:
        return _identity(event) not in self._known

    @cached_property
    def smoothed(self) -> Series:
        measuring = self.series.values[:, INDEX["co2"]] > 0
        padded = np.pad(self.series.values[measuring], ((_SMOOTHING // 2,) * 2, (0, 0)), mode="edge")
        windows = np.lib.stride_tricks.sliding_window_view(padded, _SMOOTHING, axis=0)
        return Series(self.series.times[measuring], np.median(windows, axis=2))


def _identity(event: Event) -> tuple[object, ...]:
    return event.time, event.alarm, event.event, event.severity


@dataclass(frozen=True)
class Onset:
    log: Log
    time: float
    state: Saved
    family: str
    mix: Mapping[str, float]


def draw_onsets(logs: Sequence[Log], cases: Path, count: int, seed: int) -> list[Onset]:
    """Draw times evenly over the logs, but not where a monitor was off, and a third of the mixes from each family."""
    random, table = np.random.default_rng(seed), read_cases(cases)
    mixes: dict[str, list[dict[str, float]]] = {family: [] for family in FAMILIES}
    for values, label, source in zip(np.nan_to_num(table.values).clip(0), table.labels, table.sources, strict=True):
        if source == "iec_tc10":
            mixes[label if label == "PD" else label[0]].append(dict(zip(KEY_GASES, values.tolist(), strict=False)))
    hours = [(log, hour) for log in logs for hour in _watched_hours(log.series)]
    drawn = [hours[place] for place in sorted(random.choice(len(hours), count, replace=False))]
    families = iter(random.permutation(np.resize(FAMILIES, count)).tolist())
    onsets = []
    for log in logs:
        times = [hour + random.uniform(0, HOUR) for owner, hour in drawn if owner is log]
        for time, state, family in zip(times, log.states_at(times), families, strict=False):
            onsets.append(Onset(log, time, state, family, mixes[family][random.integers(len(mixes[family]))]))
    return onsets


def _watched_hours(log: Series) -> list[float]:
    hours = np.arange(log.times[0], log.times[-1] - FOLLOWED_FOR, HOUR)
    gaps = np.diff(log.times)[np.searchsorted(log.times, hours, side="right") - 1]
    return list(hours[gaps <= LONG_GAP])


def days_to_each_call(onset: Onset, sources: Sequence[Mapping[str, object]], days: Sequence[float]) -> list[float]:
    """Lay sources over a log, and return how long after each of some days a call comes.

    As with onsets, a stretch in which the monitor was off for days is left out.
    """
    scenario = Scenario.model_validate({"duration": FOLLOWED_FOR, "source": sources})
    faulty = scenario.laid_over(onset.log.series, onset.time).between(onset.time, onset.time + FOLLOWED_FOR)
    events = onset.log.tracker(onset.state).step(faulty.readings(onset.log.name))
    calls = [event for event in events if event.annunciates and event.alarm == "gassing" and onset.log.is_new(event)]
    windows = [(onset.time + day * DAY, onset.time + day * DAY + CALLED_WITHIN) for day in days]
    watched = (each for each in windows if np.diff([each[0], *faulty.between(*each).times, each[1]]).max() <= LONG_GAP)
    times = [call.time.timestamp() for call in calls]
    return [
        min((time - start for time in times if start < time <= end), default=math.inf) / DAY for start, end in watched
    ]


@dataclass(frozen=True)
class Forecast:
    holds: bool
    width: float  # the ratio of the range's ends


class Trial:
    """One fault at one rate, in ppm a day of all its gases together."""

    def __init__(self, onset: Onset, rate: float, mix: Mapping[str, float] | None = None) -> None:
        self.onset = onset
        self._source = GasSource.model_validate({"mix": mix or onset.mix, "at": 0, "rate": rate})
        scenario = Scenario.model_validate({"duration": FOLLOWED_FOR, "source": [self._source]})
        self._faulty = scenario.laid_over(onset.log.series, onset.time)
        self._tracker, self._now = onset.log.tracker(onset.state), onset.time
        self._names: list[Fault] = []  # that its events have given the new gas

    def days_to_fixed_limit(self) -> float:
        new = fixed_limit_alarms(self._faulty) - self.onset.log.fixed_limit_alarms
        delay = min((time - self.onset.time for time, *_ in new), default=math.inf)
        return delay / DAY if delay <= FOLLOWED_FOR else math.inf

    def days_to_annunciation(self) -> float:
        for event in self._new_events(self.onset.time + FOLLOWED_FOR):
            if event.annunciates and event.alarm in TRANSFORMER_KINDS:
                return (self._now - self.onset.time) / DAY
        return math.inf

    def days_to_gassing(self) -> float:
        for event in self._new_events(self.onset.time + FOLLOWED_FOR):
            if event.alarm == "gassing" and event.event in ("raised", "escalated"):
                return (self._now - self.onset.time) / DAY
        return math.inf

    def readings_within(self, days: float) -> float:
        last = self.onset.time + days * DAY + 1
        return len(self._faulty.between(self.onset.time, last).times) if days < math.inf else math.inf

    def wait_a_week(self) -> None:
        list(self._new_events(self._now + WEEK))

    def is_named_rightly(self) -> bool:
        faults = [alarm.fault for alarm in self._tracker.alarms() if alarm.alarm == "gassing" and alarm.active]
        return any(fault and fault.rstrip("123") == self.onset.family for fault in faults)

    def changes_of_name(self) -> int | None:
        """Follow the fault to the end, and count how often its name changed. None if it never had one."""
        rest = self._faulty.between(self._now, self.onset.time + FOLLOWED_FOR)
        self._step(rest.readings(self.onset.log.name))
        return sum(first != second for first, second in pairwise(self._names)) if self._names else None

    def forecast(self) -> Forecast:
        prognosis = self._tracker.prognosis()
        if not prognosis or not (heading := prognosis.next_limit):
            return Forecast(holds=False, width=math.inf)
        width = heading.latest_days / heading.earliest_days if heading.earliest_days else math.inf
        return Forecast(heading.earliest_days <= self._true_days(heading) <= heading.latest_days, width)

    def _true_days(self, heading: NextLimit) -> float:
        """Return when the log, without its noise, and the fault together reach the limit."""
        log, gas = self.onset.log.smoothed, INDEX[heading.gas]
        days = np.concatenate([[0.0], np.geomspace(0.01, 3000, 600)])
        times = self._now + days * DAY
        level = np.interp(times, log.times, log.values[:, gas]) + self._source.made_by(times - self.onset.time)[:, gas]
        return float(min(days[level >= heading.limit], default=math.inf))

    def _new_events(self, until: float) -> Iterator[Event]:
        """Go on a reading at a time, so that the tracker stands at whichever event ends the search."""
        ahead = self._faulty.between(self._now, until)
        for time, values in zip(ahead.times.tolist(), ahead.values.tolist(), strict=True):
            self._now = time
            yield from filter(self.onset.log.is_new, self._step([Reading(self.onset.log.name, time, tuple(values))]))

    def _step(self, readings: list[Reading]) -> list[Event]:
        events = self._tracker.step(readings)
        self._names += (event.fault for event in events if event.alarm == "gassing" and event.fault)
        return events
