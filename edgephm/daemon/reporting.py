"""What the daemon would show of its store, or of a file, worked out without it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Protocol

from msgspec import structs

from edgephm.config.settings import Settings
from edgephm.daemon.clock import Clock
from edgephm.daemon.inputs import Inputs
from edgephm.daemon.trackers import diagnoser_for, tracker_for, transformer_settings
from edgephm.diagnosis.model import Model
from edgephm.errors import InputError, did_you_mean
from edgephm.health.inputs import Relearn
from edgephm.health.replay import replay
from edgephm.health.summary import summarise
from edgephm.health.timeline import latest_credible
from edgephm.health.tracker import Tracker
from edgephm.outputs.web.histories import FileHistories
from edgephm.outputs.web.report import ReportContents
from edgephm.reading import GASES, Reading
from edgephm.records.event import GATEWAY
from edgephm.records.summary import Summary
from edgephm.store.history import Entry, History
from edgephm.times import as_datetime

if TYPE_CHECKING:
    from edgephm.sources.files import Log, Readings


class ProgressSink(Protocol):
    def begin(self, what: str, total: float | None = None) -> None: ...

    def counting(self, items: Iterable[Reading]) -> Iterator[Reading]: ...


class Reporting:
    def __init__(self, settings: Settings, model: Model, progress: ProgressSink, clock: Clock) -> None:
        self._settings, self._model, self._progress, self._clock = settings, model, progress, clock

    def of_store(self, history: History, names: Sequence[str]) -> ReportContents:
        """Transformers as they stand now: by default those that are configured or, with none, all that are stored."""
        stored, configured = history.transformers(), self._settings.transformers
        for name in names:
            if name not in stored and name not in configured:
                raise InputError(f"there is no transformer {name}{did_you_mean(name, [*stored, *configured])}")
        entries, names = {entry.name: entry for entry in history.entries()}, names or [*configured] or stored
        caveats = [f"{name} is configured, but the daemon has yet to load it." for name in names if name not in stored]
        summaries = [self._stored(history, entries.get(name) or Entry(0, name)) for name in names]
        alarms = self._stored(history, entries[GATEWAY]).alarms if GATEWAY in entries else []
        return ReportContents(self._settings.gateway, summaries, lambda _: history, caveats, alarms)

    def _stored(self, history: History, entry: Entry) -> Summary:
        self._progress.begin(f"Assessing {entry.name}")
        tracker, now = self._tracker(entry), self._clock.now()
        while tracker.has_backlog:  # as the daemon will, or is doing
            tracker.step(Relearn(now, partial(history.to_judge, entry.name)))
        inputs = Inputs(transformer_settings(self._settings, entry.name), entry.poll_memory, self._clock, None)
        latest = history.latest(entry.name)
        return summarise(tracker, latest and inputs.completed(latest), now, inputs.places)

    def of_log(self, title: str, log: "Log[Readings]") -> ReportContents:
        """Each transformer as it stood at its last reading."""
        summaries, events, caveats = [], {}, list(log.caveats)
        end = latest_credible(self._clock.now())
        self._progress.begin("Assessing", sum(map(len, log.readings.values())))
        for name, own in log.readings.items():
            tracker, judged = self._tracker(Entry(0, name)), _Judged(end)
            events[name] = list(replay(tracker, judged.among(self._progress.counting(own))))
            summary = summarise(tracker, judged.last_of_gas, judged.last.time if judged.last else 0.0, title)
            # Nobody could acknowledge those that cleared.
            summaries.append(structs.replace(summary, alarms=[alarm for alarm in summary.alarms if alarm.active]))
            caveats += (f"{name}: {doubt}" for doubt in self._doubts(own, judged, summary))
        past = FileHistories(log.readings, events, end)
        return ReportContents(title, summaries, lambda _: past, caveats, is_of_a_file=True)

    def _doubts(self, own: "Readings", judged: "_Judged", summary: Summary) -> Iterator[str]:
        def day(time: float) -> str:
            date = as_datetime(time).astimezone(self._settings.zone)
            return f"{date.day} {date:%b %Y}"

        if left := len(own) - judged.count:
            rows = "a row is" if left == 1 else f"{left:,} rows are"
            yield f"{rows} dated in the future ({day(own.last_time)}), and left out. Correct the date."
        # Without CO2, zeros could be new oil, so they are doubted only where they leave the state unknown.
        if judged.last and (judged.last.is_blank or (summary.unknown and _is_all_zeros(judged.last))):
            yield f"the last row ({day(judged.last.time)}) is all zeros, which is no measurement."

    def _tracker(self, entry: Entry) -> Tracker:
        diagnoser = diagnoser_for(self._settings, entry.name, self._model)
        return tracker_for(self._settings, entry.name, diagnoser, saved=entry.saved)


def _is_all_zeros(reading: Reading) -> bool:
    return {ppm for ppm in reading.values[: len(GASES)] if not math.isnan(ppm)} == {0}


class _Judged:
    """Lets through a file's readings up to a time, and remembers the last."""

    def __init__(self, until: float) -> None:
        self._until, self.count = until, 0
        self.last: Reading | None = None
        self.last_of_gas: Reading | None = None

    def among(self, readings: Iterable[Reading]) -> Iterator[Reading]:
        for reading in takewhile(lambda each: each.time <= self._until, readings):
            self.count, self.last = self.count + 1, reading
            if reading.has_gas:
                self.last_of_gas = reading
            yield reading
