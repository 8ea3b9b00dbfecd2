"""Carries out what people and other commands ask for, and the relearning that follows, in short steps."""

import logging
import math
from collections.abc import Iterator
from functools import partial

from edgephm.daemon import bookkeeping, moving
from edgephm.daemon.core import Core
from edgephm.daemon.requests import Act, Adopt, Change, Load, Loaded, MoveIn
from edgephm.daemon.trackers import tracker_for
from edgephm.daemon.transformer import Transformer
from edgephm.errors import InputError, did_you_mean
from edgephm.health.inputs import Relearn
from edgephm.records.event import GATEWAY, Action, Event
from edgephm.times import HOUR, MINUTE, as_datetime

_BOOKKEEPING = {"sample": bookkeeping.enter_sample, "void": bookkeeping.void, "undo-void": bookkeeping.undo_void}
_RELEARNING_ACTIONS = ("rebaseline", "undo-rebaseline", *_BOOKKEEPING)
# The gateway has alarms and a logbook, but no oil. `return` ends a `service` that an earlier release accepted.
_GATEWAY_ACTIONS = ("ack", "shelve", "unshelve", "test-alarm", "note", "return")
_IMPORT_IS_ABANDONED = 10 * MINUTE  # after its last batch
_REST_AFTER_RELEARNING = 20  # times as long as it took, and an hour at the most, before one that nobody asked for

log = logging.getLogger(__name__)


def carry_out(core: Core, request: Change) -> Iterator[list[Event] | Loaded]:
    """Carry out a request in short steps, yielding the answer so far after each.

    Raises InputError if it is refused.
    """
    name = request.action.transformer if isinstance(request, Act) else request.transformer
    if not (transformer := core.transformers.get(name)):
        raise InputError(f"there is no transformer {name!r}{did_you_mean(name, core.transformers)}")
    if name == GATEWAY and not (isinstance(request, Act) and request.action.action in _GATEWAY_ACTIONS):
        raise InputError(f"{GATEWAY} stands for the gateway itself; name a transformer")
    if isinstance(request, Act) and request.action.action not in _RELEARNING_ACTIONS:
        yield _act(core, transformer, request.action)
        return
    if core.store_failure or not core.commit():
        raise InputError(core.store_failure)  # the history lacks its newest readings, and would tell another story
    if isinstance(request, Load):
        loaded = bookkeeping.load(core.store, transformer, request, core.clock.now())
        transformer.relearn_at = core.clock.monotonic() + _IMPORT_IS_ABANDONED
        core.record(transformer, [])
        yield loaded
        return
    if isinstance(request, MoveIn | Adopt):
        loaded = _move_in(core, transformer, request)
        if isinstance(request, MoveIn) or request.is_trial:
            yield loaded
            return
    events = _act(core, transformer, request.action) if isinstance(request, Act) else []
    transformer.relearn_at, transformer.relearned = -math.inf, events
    yield events
    # A reload may replace the transformer between two steps.
    while (transformer := core.transformers.get(name)) and _relearn(core, transformer):
        yield events


def finish(core: Core, request: Change) -> list[Event] | Loaded:
    """Carry out a request to its end."""
    *_, answer = carry_out(core, request)
    return answer


def _move_in(core: Core, transformer: Transformer, request: MoveIn | Adopt) -> Loaded:
    if isinstance(request, MoveIn):
        loaded = moving.store_batch(core.store, transformer, request, core.settings.gateway)
    else:
        saved = (request.state, b"") if request.state else None
        theirs = tracker_for(core.settings, transformer.name, transformer.diagnoser, saved=saved)
        loaded = moving.adopt(core.store, transformer, request, theirs, as_datetime(round(core.clock.now(), 3)))
    core.record(transformer, [])
    return loaded


def _act(core: Core, transformer: Transformer, action: Action) -> list[Event]:
    bookkeeping.check(action)
    events = []
    if action.action in _BOOKKEEPING:
        action = _BOOKKEEPING[action.action](core.store, transformer, action)
    elif action.action != "note":
        events = transformer.tracker.step(action)
    log.info("%s: %s by %s", action.transformer, action.action, action.by, extra={"always": True})
    core.store.add_action(transformer.entry, action)
    core.record(transformer, events)
    if any(event.alarm == "system" and event.event == "acknowledged" for event in events):
        core.problems.acknowledged()
    if action.action in ("void", "undo-void"):
        core.corrected.add(transformer.name)
    return events


def relearn_what_is_due(core: Core) -> bool:
    """Judge one slice of stored readings, if any are due, and return whether there were."""
    now = core.clock.monotonic()
    due = [each for each in core.transformers.values() if each.tracker.has_backlog and each.relearn_at <= now]
    return bool(due) and _relearn(core, due[0])


def _relearn(core: Core, transformer: Transformer) -> bool:
    if not (transformer.tracker.has_backlog and core.commit()):
        return False
    if core.store.is_merging:  # a history with a hole would tell another story
        return core.store.tidy()
    fetch, worked = partial(core.store.history.to_judge, transformer.name), False
    began = core.clock.monotonic()
    with core.problems.guarding(transformer.name):
        events = transformer.tracker.step(Relearn(core.clock.now(), fetch))
        if events or not transformer.tracker.has_backlog:
            transformer.relearned += (event for event in events if not event.historic)
            core.record(transformer, events)
            was = transformer.latest
            core.recall_latest(transformer)
            if (latest := transformer.latest) and not (was and (was.time, was.gases) == (latest.time, latest.gases)):
                core.corrected.add(transformer.name)
            core.summaries.note(transformer, at_once=True)
        worked = True
    transformer.relearning_took += core.clock.monotonic() - began if worked else math.inf
    if not (worked and transformer.tracker.has_backlog):
        transformer.relearn_at = began + min(_REST_AFTER_RELEARNING * transformer.relearning_took, HOUR)
        transformer.relearned, transformer.relearning_took = [], 0.0
    return worked
