"""The page's view of a store or of a log, as one file that needs nothing else."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Final, NamedTuple, Protocol

from msgspec import structs

from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.errors import InputError, did_you_mean
from edgephm.health import summary as health_summary
from edgephm.health.inputs import Relearn
from edgephm.health.replay import replay
from edgephm.health.tracker import Saved, Tracker
from edgephm.outputs.web.logged import Logged
from edgephm.outputs.web.pages import report_page
from edgephm.outputs.web.view import MAX_EVENTS, SPANS, Summary, detail_of, fitting_span, summarise, worst_first
from edgephm.reading import Reading
from edgephm.records.event import Event
from edgephm.records.status import TransformerStatus
from edgephm.store.history import History
from edgephm.store.trend import Drawable
from edgephm.times import as_datetime

if TYPE_CHECKING:
    from edgephm.sources.files import Log, Readings

MAX_DETAILED: Final = 25  # more would make a file too large to send

# Given a transformer's name and its saved state, if any.
SetUp = Callable[[str, Saved | None], tuple[Diagnoser, Tracker]]


class Progress(Protocol):
    def begin(self, what: str, total: float | None = None) -> None: ...

    def counting(self, items: Iterable[Reading]) -> Iterator[Reading]: ...


class _Subject(NamedTuple):
    summary: Summary
    diagnoser: Diagnoser
    now: float
    events: list[Event]


def report_on_log(title: str, log: "Log[Readings]", set_up: SetUp, now: float, progress: Progress) -> str:
    """Show each transformer as it stood at its last reading."""
    subjects = []
    progress.begin("Judging", sum(map(len, log.readings.values())))
    for name, own in log.readings.items():
        diagnoser, tracker = set_up(name, None)
        events, last = list(replay(tracker, progress.counting(own))), own.last
        status = _status(name, last, last.time, diagnoser, tracker)
        active = [alarm for alarm in status.alarms if alarm.active]  # nobody could acknowledge those that cleared
        summary = summarise(structs.replace(status, source=title, alarms=active), diagnoser)
        subjects.append(_Subject(summary, diagnoser, last.time, events))
    progress.begin("Drawing")
    return _report(title, subjects, Logged(log.readings), now, log.caveats, whole_first=True)


def report_on_store(
    title: str, database: Path, names: Sequence[str], set_up: SetUp, now: float, progress: Progress
) -> str:
    """Show transformers as they stand now, whether or not the daemon is running."""
    subjects = []
    with History.open(database) as history:
        stored, entries = history.transformers(), {entry.name: entry for entry in history.entries()}
        for name in names or stored:
            if name not in stored:
                raise InputError(f"{database} holds no transformer {name}{did_you_mean(name, stored)}")
            diagnoser, tracker = set_up(name, entries[name].saved)
            progress.begin(f"Judging {name}")
            while tracker.has_backlog:  # as the daemon will, or is doing
                tracker.step(Relearn(now, partial(history.to_judge, name)))
            latest = history.latest(name)
            summary = summarise(_status(name, latest, now, diagnoser, tracker), diagnoser)
            subjects.append(_Subject(summary, diagnoser, now, list(history.events(name, MAX_EVENTS))))
        progress.begin("Drawing")
        return _report(title, subjects, history, now, (), whole_first=False)


def _status(
    name: str, reading: Reading | None, now: float, diagnoser: Diagnoser, tracker: Tracker
) -> TransformerStatus:
    summary = health_summary.summarise(tracker, reading, now)
    age = max(now - reading.judged_time, 0.0) if reading else None
    return TransformerStatus(
        name=name, source=None, latest=summary.latest, age=age, alarms=summary.alarms, counters={}, summary=summary
    )


def _report(
    title: str, subjects: list[_Subject], history: Drawable, written: float, caveats: Sequence[str], whole_first: bool
) -> str:
    subjects.sort(key=lambda subject: worst_first(subject.summary))
    details = []
    for summary, diagnoser, now, events in subjects[:MAX_DETAILED]:
        first = "all" if whole_first else fitting_span(history, summary.status, now)
        spans = [first, *(span for span in SPANS if span != first)]
        details.append(detail_of(summary, diagnoser, history, events, now, spans))
    return report_page(title, [subject.summary for subject in subjects], details, as_datetime(written), caveats)
