"""What people add to a history or take out: imports, samples and voids. Nothing changes if one is refused."""

import contextlib
import math
from collections.abc import Callable, Iterable
from datetime import datetime, tzinfo
from itertools import islice
from typing import Final

from msgspec import structs

from edgephm.daemon.requests import Load, Loaded
from edgephm.daemon.transformer import Transformer
from edgephm.errors import InputError
from edgephm.health.timeline import horizon, in_the_past
from edgephm.reading import ORIGINS, QUANTITY, Reading, values_of
from edgephm.records.event import LONGEST_NOTE, Action
from edgephm.records.logbook import known_values, values_in_words
from edgephm.store.packing import pack_values, what_it_adds
from edgephm.store.store import Store
from edgephm.times import YEAR, as_datetime, iso

MOST_VOIDED_AT_ONCE: Final = 1000
_EARLIEST_SAMPLE: Final = -20 * YEAR  # 1950
_MOST_LISTED: Final = 5
_INSTANT: Final = 1e-6  # the finest that a record's time is

_Rows = list[tuple[int, Reading]]  # each reading with its place in the journal
_Query = Callable[[str, float, float], Iterable[tuple[int, Reading]]]  # by transformer and period


def check(action: Action) -> None:
    if action.action == "note" and not (action.note or "").strip():
        raise InputError("the note is empty")
    if action.action == "note" and action.at and action.at.timestamp() > horizon(action.time.timestamp()):
        raise InputError("a note can be about an earlier moment, but not one in the future")
    if any(len(text or "") > LONGEST_NOTE for text in (action.note, action.reason, action.by)):
        raise InputError(f"a note, reason or name has at most {LONGEST_NOTE:,} characters")


def load(store: Store, transformer: Transformer, request: Load, now: float) -> Loaded:
    entry, tracker, position = transformer.entry, transformer.tracker, store.position
    unjudged, rows = store.add_missing(entry, list(in_the_past(request.readings, now)))
    loaded = Loaded(len(unjudged), len(rows))
    if request.refile_by and rows:
        for place, reading in rows:
            store.refile(place, reading.origin)
        misfiled = [reading for _, reading in rows]
        origin, times = misfiled[0].origin, [reading.judged_time for reading in misfiled]
        tracker.withdraw(ORIGINS[origin == "monitor"], min(times), max(times), request.refile_by)
        action = Action(
            action="refile",
            transformer=entry.name,
            by=request.refile_by,
            time=as_datetime(now),
            at=as_datetime(min(times)),
            until=as_datetime(max(times)),
            origin=origin,
            count=len(misfiled),
        )
        store.add_action(entry, action)
        unjudged += misfiled
    tracker.hold(unjudged, position)
    return loaded


def enter_sample(store: Store, transformer: Transformer, action: Action) -> Action:
    if not (action.at and action.values):
        raise InputError("a sample needs its date and at least one result")
    if unknown := action.values.keys() - QUANTITY.keys():
        raise InputError(f"there is no quantity {min(unknown)[:40]!r}")
    time = action.at.timestamp()
    if not _EARLIEST_SAMPLE < time <= horizon(action.time.timestamp()):
        when = _local(time, _zone_of(transformer))
        raise InputError(f"a sample cannot have been taken at {when}; correct that date, or the gateway's clock")
    given = Reading(transformer.name, time, values_of(action.values)[0], "lab")
    stored = store.history.placed_readings(transformer.name, time - _INSTANT, time + _INSTANT)
    sample = what_it_adds(given, [pack_values(reading.values) for _, reading in stored])  # oil tests often come later
    if store.is_voided(transformer.entry, given) or store.is_voided(transformer.entry, sample):
        raise InputError(f"that sample of {transformer.name} was voided; if it was right after all, undo the void")
    if store.find(transformer.entry, sample):
        raise InputError(f"{transformer.name} has that sample already")
    transformer.tracker.hold([sample], store.position)
    store.add_reading(transformer.entry, sample)
    return action


def void(store: Store, transformer: Transformer, action: Action) -> Action:
    """Return the action as it is logged, with the readings that it came to."""
    if not (action.reason or "").strip():
        raise InputError("give a reason for the void, so that the next shift knows why")
    if store.is_merging:
        raise InputError("two histories are being joined; try again in a minute")
    rows = _chosen(store.history.placed_readings, action, "reading", _zone_of(transformer))
    transformer.tracker.void(rows, action)
    for place, reading in rows:
        store.void(transformer.entry, reading, place)
        transformer.inputs.forget(reading)
    return _logged(action, rows)


def undo_void(store: Store, transformer: Transformer, action: Action) -> Action:
    rows = _chosen(store.history.voided, action, "voided reading", _zone_of(transformer))
    transformer.tracker.unvoid([reading for _, reading in rows])
    for _, reading in rows:
        store.unvoid(transformer.entry, reading)
    return _logged(action, rows)


def _period(action: Action) -> tuple[float, float]:
    if not action.at:
        raise InputError("say which reading, by its time")
    since = action.at.timestamp()
    if action.until and action.until < action.at:
        raise InputError("the period ends before it begins")
    if not (action.until or action.at.microsecond):  # people see times to the second
        return since, since + 0.999
    return since - _INSTANT, (action.until or action.at).timestamp() + _INSTANT


def _chosen(query: _Query, action: Action, noun: str, zone: tzinfo) -> _Rows:
    period = _period(action)
    fitting = (row for row in query(action.transformer, *period) if _matches(row[1], action))
    if not (rows := list(islice(fitting, MOST_VOIDED_AT_ONCE + 1))):
        since, until = (_local(int(time + _INSTANT * 2), zone) for time in period)
        like = " with those values" if action.values else f" from the {action.origin}" if action.origin else ""
        raise InputError(f"{action.transformer} has no {noun}{like} from {since} to {until}")
    if len(rows) > 1 and not action.every:
        listed = "".join(f"\n  {_in_words(reading, zone)}" for _, reading in rows[:_MOST_LISTED])
        raise InputError(
            f"{action.transformer} has more than one {noun} then. Give its exact time, its origin or one of its "
            f"values, or ask for every one (--all):{listed}" + "\n  ..." * (len(rows) > _MOST_LISTED)
        )
    if len(rows) > MOST_VOIDED_AT_ONCE:
        raise InputError(f"that is over {MOST_VOIDED_AT_ONCE:,} readings; take a shorter period at a time")
    return rows


def _matches(reading: Reading, action: Action) -> bool:
    values, wanted = known_values(reading), (action.values or {}).items()
    has_values = all(math.isclose(values.get(name, math.nan), value, rel_tol=1e-6) for name, value in wanted)
    return has_values and action.origin in (None, reading.origin)


def _in_words(reading: Reading, zone: tzinfo) -> str:
    values = values_in_words(known_values(reading)) or "no usable value"
    return f"{_local(reading.time, zone)}, {reading.origin}: {values}"


def _zone_of(transformer: Transformer) -> tzinfo:
    return transformer.tracker.detector("lab").config.zone


def _local(time: float, zone: tzinfo) -> str:
    """On the date that a person typed, and such that it can be typed back."""
    with contextlib.suppress(OverflowError, ValueError):  # at the very ends of the calendar
        return datetime.fromtimestamp(time, zone).isoformat().replace("+00:00", "Z")
    return iso(time)


def _logged(action: Action, rows: _Rows) -> Action:
    (_, first), (_, last), is_one = rows[0], rows[-1], len(rows) == 1
    return structs.replace(
        action,
        at=as_datetime(first.time),
        until=None if is_one else as_datetime(last.time),
        values=known_values(first) if is_one else None,
        count=len(rows),
    )
