"""How rare, early and right the alarms are on real monitor logs, beside fixed limits.

    python -m benchmarks.alarms DATA [--faults 300] [--seed 1]

DATA holds cases.csv and logs/ (four monitors' and lab-fleet.csv), which are not ours to ship.
"""

import argparse
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

import numpy as np

from benchmarks.alarms_trials import FAMILIES, LONG_GAP, Forecast, Log, Onset, Trial, days_to_each_call, draw_onsets
from edgephm.config.settings import Settings
from edgephm.daemon.trackers import replay_fleet
from edgephm.records.event import DATA_KINDS, TRANSFORMER_KINDS, Event
from edgephm.sources.files import read_log
from edgephm.times import DAY, HOUR, YEAR

MONITOR_LOGS = ("monitor-d.csv", "monitor-u5a.csv", "monitor-f.csv", "monitor-g.csv")
FREQUENT = 2  # of those logs, the first two read several times a day
_FAST, _MEDIUM, _SLOW = 100.0, 10.0, 2.0  # ppm a day
_MEDIAN_GOALS = {_FAST: 2, _MEDIUM: 2, _SLOW: 7}  # readings for the fastest, otherwise days
_BURST = 100.0  # ppm
_CREEPING = {"c2h2": 0.05, "c2h4": 0.2}


@dataclass(frozen=True)
class Figure:
    what: str
    ours: float
    at_most: float = math.inf
    at_least: float = 0.0
    fixed_limits: float | None = None

    @property
    def is_met(self) -> bool:
        return self.at_least <= self.ours <= self.at_most

    def __str__(self) -> str:
        goal = f"at least {self.at_least:g}" if self.at_least else f"at most {self.at_most:g}"
        theirs = "" if self.fixed_limits is None else f"{self.fixed_limits:.3g}"
        return f"| {self.what} | {self.ours:.3g} | {theirs} | {goal}{'' if self.is_met else ', MISSED'} |"


@dataclass(frozen=True)
class Outcome:
    family: str
    days: float
    readings: float
    fixed_days: float
    fixed_readings: float
    named: bool
    at_alarm: Forecast
    a_week_on: Forecast
    changes_of_name: int | None


def nuisance(logs: Sequence[Log]) -> Iterator[Figure]:
    years = sum(log.series.span for log in logs) / YEAR
    loud = [(log, event) for log in logs for event in log.events if event.annunciates]
    of_gas = sum(event.alarm in TRANSFORMER_KINDS for _, event in loud)
    of_data = sum(event.alarm in DATA_KINDS and not _is_in_long_gap(log, event) for log, event in loud)
    fixed = sum(len(log.fixed_limit_alarms) for log in logs)
    yield Figure("Annunciations a year about the transformer", of_gas / years, at_most=0.7, fixed_limits=fixed / years)
    yield Figure("Annunciations a year about the data, gaps over 3 days aside", of_data / years, at_most=2)


def _is_in_long_gap(log: Log, event: Event) -> bool:
    after = np.searchsorted(log.series.times, event.time.timestamp())
    return event.alarm == "stale" and bool(log.series.times[after] - log.series.times[after - 1] > LONG_GAP)


def detection(onsets: Sequence[Onset]) -> Iterator[Figure]:
    outcomes = {rate: [_outcome(Trial(onset, rate)) for onset in onsets] for rate in _MEDIAN_GOALS}
    for rate, goal in _MEDIAN_GOALS.items():
        for family in FAMILIES:
            own = [each for each in outcomes[rate] if each.family == family]
            pairs = [
                (each.readings, each.fixed_readings) if rate == _FAST else (each.days, each.fixed_days) for each in own
            ]
            ours, fixed = (median(delays) for delays in zip(*pairs, strict=True))
            what = f"Median {'readings' if rate == _FAST else 'days'} to annunciation, {family} at {rate:g} ppm/day"
            yield Figure(what, ours, at_most=goal, fixed_limits=fixed)
    medium = outcomes[_MEDIUM]
    caught, fixed = _percent(each.days <= 14 for each in medium), _percent(each.fixed_days <= 14 for each in medium)
    yield Figure("% caught within 14 days at 10 ppm/day", caught, at_least=98, fixed_limits=fixed)
    yield Figure("% with the right family a week after the alarm", _percent(each.named for each in medium), at_least=93)
    for rate, own in outcomes.items():
        settled = _percent(each.changes_of_name <= 1 for each in own if each.changes_of_name is not None)
        yield Figure(f"% that change their name at most once in 90 days, at {rate:g} ppm/day", settled, at_least=90)
    every = [each for own in outcomes.values() for each in own]
    yield from _forecasts("at the alarm", [each.at_alarm for each in every])
    yield from _forecasts("a week later", [each.a_week_on for each in every])


def _outcome(trial: Trial) -> Outcome:
    days, fixed = trial.days_to_annunciation(), trial.days_to_fixed_limit()
    at_alarm = trial.forecast()
    trial.wait_a_week()
    named = days < math.inf and trial.is_named_rightly()
    readings, fixed_readings = trial.readings_within(days), trial.readings_within(fixed)
    later = trial.forecast(), trial.changes_of_name()
    return Outcome(trial.onset.family, days, readings, fixed, fixed_readings, named, at_alarm, *later)


def _forecasts(when: str, forecasts: Sequence[Forecast]) -> Iterator[Figure]:
    held = _percent(each.holds for each in forecasts)
    yield Figure(f"% of days-to-limit ranges that hold the truth, {when}", held, at_least=80)
    yield Figure(f"Median ratio of their ends, {when}", median(each.width for each in forecasts), at_most=3)


def creeping(onsets: Sequence[Onset]) -> Iterator[Figure]:
    for gas, rate in _CREEPING.items():
        trials = (Trial(onset, rate, {gas: 1}) for onset in onsets)
        found = [(trial.days_to_gassing() < math.inf, trial.days_to_fixed_limit() < math.inf) for trial in trials]
        ours, fixed = (_percent(column) for column in zip(*found, strict=True))
        yield Figure(
            f"% found within 90 days, {gas.upper()} alone at {rate:g} ppm/day", ours, at_least=90, fixed_limits=fixed
        )


def heard_again(onsets: Sequence[Onset]) -> Iterator[Figure]:
    """Faults that are not one steady ramp. Each is paired with the mix of the next onset of another family."""
    bursts, doublings, seconds = [], [], []
    for place, onset in enumerate(onsets):
        other = next(each for each in (*onsets[place:], *onsets) if each.family != onset.family)
        first, days = {"mix": onset.mix, "at": 0, "rate": _MEDIUM}, (0, 20, 40)
        hours = [first | {"at": day * DAY, "until": day * DAY + HOUR, "rate": 24 * _BURST} for day in days]
        bursts += days_to_each_call(onset, hours, days)
        doublings += days_to_each_call(onset, [first, first | {"at": 20 * DAY}], [20])
        seconds += days_to_each_call(onset, [first, first | {"mix": other.mix, "at": 20 * DAY}], [20])
    for what, delays in (
        (f"each of three bursts of {_BURST:g} ppm, 20 days apart", bursts),
        ("a rate that doubles from 10 ppm/day", doublings),
        ("a second fault of 10 ppm/day, during the first one's alarm", seconds),
    ):
        yield Figure(f"% called within 20 days, {what}", _percent(days < math.inf for days in delays), at_least=100)
        yield Figure("Median days to that call", median(delays), at_most=7)


def _percent(flags: Iterable[bool]) -> float:
    return 100 * fmean(flags)


def _counts(name: str, events: Sequence[Event]) -> str:
    loud = Counter(event.alarm for event in events if event.annunciates)
    raised = Counter(event.alarm for event in events if event.event == "raised")
    return (
        f"| {name} | "
        + " | ".join(f"{raised[kind]} / {loud[kind]}" for kind in (*TRANSFORMER_KINDS, *DATA_KINDS))
        + " |"
    )


def real_data(argument: str) -> Path:
    """Check a DATA argument."""
    folder = Path(argument)
    if not (folder / "cases.csv").is_file() or not (folder / "logs").is_dir():
        raise argparse.ArgumentTypeError(
            f"this needs real data, which edgephm does not ship, and {folder} lacks cases.csv or logs/; "
            "docs/alarms.md and docs/model.md say where it is published"
        )
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=real_data, metavar="DATA")
    parser.add_argument("--faults", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    logs = [Log(arguments.data / "logs" / name) for name in MONITOR_LOGS]
    onsets = draw_onsets(logs[:FREQUENT], arguments.data / "cases.csv", arguments.faults, arguments.seed)
    print("| What | edgephm | Fixed limits | Goal |\n|---|---|---|---|")
    print(*nuisance(logs), *detection(onsets), *creeping(onsets), *heard_again(onsets), sep="\n")

    kinds = (*TRANSFORMER_KINDS, *DATA_KINDS)
    print(f"\n| Raised / annunciations | {' | '.join(kinds)} |\n|{'---|' * (1 + len(kinds))}")
    for log in logs:
        print(_counts(log.name, log.events))
    fleet = read_log(arguments.data / "logs" / "lab-fleet.csv").readings
    print(_counts(f"lab-fleet, {sum(map(len, fleet.values())):,} samples", replay_fleet(fleet, Settings())))


if __name__ == "__main__":
    main()
