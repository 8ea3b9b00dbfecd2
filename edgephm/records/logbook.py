"""The logbook: what happened to a transformer and what people did about it, with one entry for each."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime
from operator import attrgetter
from typing import Final, Literal

from msgspec import Struct, structs

from edgephm.reading import QUANTITIES, QUANTITY, Fault, Reading
from edgephm.records.event import Action, Event, Kind, Severity
from edgephm.times import as_datetime

# Events that only repeat an action, or the end of one.
_ECHOES: Final = ("acknowledged", "shelved", "unshelved")
_WORK: Final = {
    "degassed": "oil was degassed",
    "replaced": "monitor was replaced",
    "calibrated": "monitor was calibrated",
    "cooling": "cooling has changed for good",
}


class LogEntry(Struct, frozen=True, kw_only=True):
    """Its times are left out of its words, so that whoever shows it can use the reader's zone."""

    schema: int = 1
    transformer: str
    time: datetime  # to the second
    kind: Literal["alarm", "action", "note", "sample"]
    what: str  # an event's change or an action's name, such as `raised` or `shelve`; or `sample`
    text: str
    by: str | None = None
    why: str | None = None  # in that person's words
    at: datetime | None = None  # the moment of the history that it is about, if that is not `time`
    until: datetime | None = None  # the end of a shelf, of a time out of service, or of the period that it is about
    alarm: Kind | None = None
    severity: Severity | None = None
    fault: Fault | None = None
    advice: str | None = None
    event: str | None = None  # the id of an alarm's event


def logbook(events: Iterable[Event], actions: Iterable[Action] = (), samples: Iterable[Reading] = ()) -> list[LogEntry]:
    """Return one transformer's entries, oldest first."""
    actions = list(actions)
    entered = {(it.at, *pair) for it in actions if it.action == "sample" for pair in (it.values or {}).items()}
    of_samples = [_of_sample(sample) for sample in samples if not _is_among(sample, entered)]
    echoes: dict[tuple[datetime, str | None], list[Event]] = defaultdict(list)
    of_alarms = []
    for event in events:
        if event.event in _ECHOES or (event.alarm == "test" and event.by):
            echoes[event.time, event.by].append(event)
        else:
            of_alarms.append(_of_event(event))
    of_actions = [_of_action(action, echoes.get((action.time, action.by), [])) for action in actions]
    of_expiries = [_of_expiry(ended) for (_, by), ended in echoes.items() if not by]
    entries = sorted([*of_samples, *of_actions, *of_expiries, *of_alarms], key=attrgetter("time"))
    return list(map(_to_the_second, entries))


def logbook_of_period(
    name: str,
    events_between: Callable[[float, float], Iterable[Event]],
    actions: Iterable[Action],
    samples: Iterable[Reading],
    since: float,
    until: float,
) -> list[LogEntry]:
    """Return the entries of a period, under the transformer's present name. Only that period's events are read."""
    entries = logbook(events_between(since, until + 1), actions, samples)  # entries are to the second
    return [structs.replace(entry, transformer=name) for entry in entries if since <= entry.time.timestamp() <= until]


def values_in_words(values: dict[str, float]) -> str:
    """A negative concentration is a detection limit, as in a reading."""
    parts = []
    for name, value in values.items():
        if quantity := QUANTITY.get(name):
            below = value < 0 and quantity.is_concentration
            parts.append(f"{quantity.label} {f'<{-value:.7g}' if below else f'{value:,.7g}'} {quantity.unit}")
    return ", ".join(parts)


def known_values(reading: Reading) -> dict[str, float]:
    return {name: value for name, value in zip(QUANTITIES, reading.values, strict=True) if value == value}


def _is_among(sample: Reading, entered: set[tuple[datetime | None, str, float]]) -> bool:
    """Whether the actions that entered it tell all of it."""
    time, values = as_datetime(sample.time), known_values(sample)
    return bool(values) and all((time, *pair) in entered for pair in values.items())


def _of_sample(sample: Reading) -> LogEntry:
    text = f"Laboratory sample: {values_in_words(known_values(sample)) or 'no usable value'}."
    time = as_datetime(sample.time)
    return LogEntry(transformer=sample.transformer, time=time, kind="sample", what="sample", text=text)


def _of_event(event: Event) -> LogEntry:
    return LogEntry(
        transformer=event.transformer,
        time=event.time,
        kind="alarm",
        what=event.event,
        text=event.message,
        by=event.by,
        at=event.measured if event.measured and event.measured != event.time else None,
        alarm=event.alarm,
        severity=event.severity,
        fault=event.fault,
        advice=event.advice,
        event=event.id,
    )


def _of_expiry(ended: list[Event]) -> LogEntry:
    alarm = ended[0].alarm if len(ended) == 1 else None
    return LogEntry(
        transformer=ended[0].transformer,
        time=ended[0].time,
        kind="action",
        what="unshelve" if alarm else "return",
        text=f"The {alarm} alarm's shelf ran out." if alarm else "The time ran out, so its alarms are back in use.",
        alarm=alarm,
    )


def _of_action(action: Action, echoes: list[Event]) -> LogEntry:
    reason = None if action.action == "rebaseline" else action.reason  # which its text has
    return LogEntry(
        transformer=action.transformer,
        time=action.time,
        kind="note" if action.action == "note" else "sample" if action.action == "sample" else "action",
        what=action.action,
        text=_in_words(action, echoes) + " Insisted, in spite of any critical alarm." * action.insist,
        by=action.by or None,
        why=None if action.action == "note" else " ".join(filter(None, (reason, action.note))) or None,
        at=action.at,
        until=action.until,
        alarm=action.alarm,
        severity=action.severity,
    )


def _in_words(action: Action, echoes: list[Event]) -> str:
    kinds = [action.alarm] if action.alarm else list(dict.fromkeys(event.alarm for event in echoes))
    alarms = f"the {' and '.join(kinds)} alarm{'s' * (len(kinds) > 1)}" if kinds else "its alarms"
    values = values_in_words(action.values or {})
    readings = f"the reading: {values}" if values else f"{action.count or 'some'} reading{'s' * (action.count != 1)}"
    words = {
        "ack": f"Acknowledged {alarms}.",
        "shelve": f"Shelved {alarms}.",
        "unshelve": f"Took {alarms} off the shelf.",
        "service": "Took it out of service.",
        "return": "Returned it to service.",
        "rebaseline": f"Rebaselined: the {_WORK.get(action.reason or '', 'work was done')}.",
        "undo-rebaseline": "Undid the last rebaseline.",
        "test-alarm": "Sent a test alarm.",
        "note": action.note or "",
        "sample": f"Entered a laboratory sample: {values}.",
        "void": f"Voided {readings}.",
        "undo-void": f"Restored {readings}.",
        "refile": f"Filed {readings} under the {action.origin or 'other origin'}.",
        "rename": f"Renamed from {action.former}.",
        "merge": f"Joined with the history of {action.former}.",
        "move": f"Moved here from {action.former}.",
    }
    return words.get(action.action, f"{action.action}.")


def _to_the_second(entry: LogEntry) -> LogEntry:
    at, until = (time and time.replace(microsecond=0) for time in (entry.at, entry.until))
    return structs.replace(entry, time=entry.time.replace(microsecond=0), at=at, until=until)


def last_void_at(voids: Iterable[Action], time: datetime) -> Action | None:
    """Of voids and their undoings, oldest first, return the last whose period has a time, to the second."""
    second, last = int(time.timestamp()), None
    for action in voids:
        if action.at and int(action.at.timestamp()) <= second <= int((action.until or action.at).timestamp()):
            last = action
    return last
