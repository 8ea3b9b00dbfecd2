"""Owns the state and the store: inputs go through `health`, and their effects wait for one commit."""

import dataclasses
import logging
import math
import secrets
import sqlite3
from collections.abc import Callable
from itertools import islice

import msgspec

from edgephm.broker import topics
from edgephm.config.settings import Settings
from edgephm.daemon import problems
from edgephm.daemon.clock import Clock
from edgephm.daemon.problems import Problems
from edgephm.daemon.requests import Act, Change, Load
from edgephm.daemon.roster import enrol
from edgephm.daemon.setup import tracker_for
from edgephm.daemon.timekeeping import Stamp, Timekeeper, Timing
from edgephm.daemon.transformer import Transformer
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.errors import InputError, did_you_mean
from edgephm.health.inputs import Condition, Input, Link, Relearn, Tick
from edgephm.health.tracker import DamagedStateError, Tracker
from edgephm.reading import WATER, Reading
from edgephm.records.event import GATEWAY, TRANSFORMER_KINDS, Action, Alarm, Event
from edgephm.store.database import is_damage
from edgephm.store.store import Entry, Store

MAX_UNWRITTEN_READINGS = 10_000
_RELEARN_BATCH = 1024
_RELEARNING_ACTIONS = ("rebaseline", "undo-rebaseline")
_WRONG_CLOCK = (
    "The monitor's readings claim times in the future, so they are assessed at their time of arrival.",
    "Check its clock and the gateway's. If its times state no zone, set `timezone`.",
)

log = logging.getLogger(__name__)


class Core:
    def __init__(self, store: Store, clock: Clock) -> None:
        self.store = store
        self.clock = clock
        self.settings = Settings()
        self.transformers: dict[str, Transformer] = {}  # the gateway is one of them
        self.problems = Problems(store)
        self.overflowed = False  # a reading since the last commit could not be kept
        self.counters = {"events": 0, "failed_commits": 0, "readings_not_kept": 0}
        self.progressed_at = clock.monotonic()
        self.on_progress: Callable[[], None] = lambda: None  # called during a long task
        # New at each start, so that neither a restored backup nor a lost commit can give one id to two events.
        self._epoch = secrets.token_hex(4)
        self._unsaved: dict[str, Transformer] = {}
        self._changed_alarms: list[Alarm] = []

    def configure(self, settings: Settings, diagnosers: dict[str, Diagnoser]) -> None:
        """Take up new settings. Alarm state, and how long each monitor has been silent, carry over."""
        self._save_trackers()
        former = {transformer.entry.id: transformer for transformer in self.transformers.values()}
        entries, removed, merged = enrol(self.store, settings)
        self.settings = settings
        self.store.outbox.limit = settings.mqtt.outbox_limit if settings.mqtt else 0
        self.transformers = {
            name: self._revive(entry, diagnosers[name], former.get(entry.id)) for name, entry in entries.items()
        }
        for entry in removed:
            alarms = self._tracker_of(entry, diagnosers[GATEWAY]).alarms()
            if active := [alarm.alarm for alarm in alarms if alarm.active and alarm.alarm in TRANSFORMER_KINDS]:
                self.problems.notice(
                    f"{entry.name} is no longer watched, though its {' and '.join(active)} alarm was active. "
                    f'If it was only renamed, give the new name renamed_from = "{entry.name}".'
                )
        self.commit()
        for transformer in self.transformers.values():
            self._recall_latest(transformer)
            unlearned = transformer.latest and transformer.entry.state is None  # damaged, or an import was cut short
            if unlearned or transformer.name in merged:
                self._relearn(transformer)
            if not transformer.entry.source:
                for kind in ("link", "stale"):
                    self._step(transformer, Condition(self.clock.now(), kind, None, "It has no monitor any more.", ""))

    def _revive(self, entry: Entry, diagnoser: Diagnoser, former: Transformer | None) -> Transformer:
        tracker = self._tracker_of(entry, diagnoser)
        if former:
            return dataclasses.replace(former, diagnoser=diagnoser, tracker=tracker, alarms=tracker.alarms())
        return Transformer(entry, diagnoser, tracker, Timekeeper(self.clock), tracker.alarms())

    def _tracker_of(self, entry: Entry, diagnoser: Diagnoser) -> Tracker:
        try:
            return tracker_for(self.settings, entry.name, diagnoser, self._epoch, entry.state)
        except DamagedStateError:
            self.problems.notice(f"The alarm state of {entry.name} was damaged: acknowledgements and shelves are lost.")
            entry.state = None
            return tracker_for(self.settings, entry.name, diagnoser, self._epoch)

    def _recall_latest(self, transformer: Transformer) -> None:
        until = transformer.tracker.last_time or self.clock.horizon()
        if reading := self.store.history.latest(transformer.name, until):
            transformer.show(reading)

    def take(self, reading: Reading, stamp: Stamp) -> None:
        transformer = self.transformers[reading.transformer]
        if self.store.has_reading(transformer.entry, reading):
            transformer.counters["duplicates"] += 1
            return
        transformer.counters["readings"] += 1
        before = transformer.timekeeper.last
        timing = transformer.timekeeper.judge(reading.time, stamp, transformer.tracker)
        if timing not in (Timing.TIMELY, Timing.LATE):
            reading = msgspec.structs.replace(reading, doubtful_time=True)
        assessed_time = self._assess(transformer, reading, timing)
        if timing is Timing.TIMELY and before is not timing:
            self._step(transformer, Condition(reading.time, "sensor", None, "The monitor's clock is right.", ""))
        is_latest = timing not in (Timing.LATE, Timing.STRAY)
        diagnosis = transformer.show(reading) if is_latest else transformer.diagnoser.diagnose(reading)
        if self.store.unwritten_readings >= MAX_UNWRITTEN_READINGS:
            self.overflowed = True
            self.counters["readings_not_kept"] += 1
            return
        self.store.add_reading(transformer.entry, reading, assessed_time)
        if self.settings.mqtt:
            topic = topics.reading(self.settings.gateway, transformer.name)
            self.store.outbox.add_reading(topic, msgspec.json.encode(diagnosis), retain=is_latest)

    def _assess(self, transformer: Transformer, reading: Reading, timing: Timing) -> float | None:
        """Return the time at which the reading was assessed, if it was."""
        if timing is Timing.LATE and reading.origin == "monitor":
            transformer.counters["late"] += 1
            log.warning("%s: a reading is older than the last, so it is stored but raises no alarm", transformer.name)
            return None
        if timing in (Timing.STRAY, Timing.AHEAD):
            transformer.counters["from_the_future"] += 1
            log.warning("%s: a reading claims a time in the future", transformer.name)
            if timing is Timing.STRAY:
                return None
            arrival = transformer.timekeeper.arrival(transformer.tracker)
            reading = reading.moved_to(arrival, after=transformer.tracker.last_time)
            self._step(transformer, Condition(arrival, "sensor", "advisory", *_WRONG_CLOCK))
        self._step(transformer, [reading])
        self._unsaved[transformer.name] = transformer
        if not all(map(math.isnan, reading.values[:WATER])):
            transformer.timekeeper.heard(reading=True)
        return reading.time

    def remember_poll(self, name: str, memory: bytes) -> None:
        entry = self.transformers[name].entry
        entry.poll_memory = memory
        self.store.save(entry)

    def alive(self, name: str) -> None:
        self.transformers[name].timekeeper.heard(reading=False)

    def link(self, name: str, up: bool, cause: str) -> None:
        self._step(self.transformers[name], Link(self.clock.now(), up, cause))

    def tick(self) -> None:
        now, self.progressed_at = self.clock.now(), self.clock.monotonic()
        for transformer in self.transformers.values():
            silent_for = transformer.timekeeper.silence(transformer.tracker) if self._is_awaited(transformer) else 0.0
            self._step(transformer, Tick(now, silent_for))
        self.problems.set("clock", None if self.clock.is_set else problems.CLOCK_UNSET)

    def _is_awaited(self, transformer: Transformer) -> bool:
        """Samples are taken when someone gets round to it, so they are overdue only by a configured interval."""
        settings = self.settings.transformers.get(transformer.name)
        if not (settings and transformer.entry.source):
            return False
        return not (settings.mqtt and settings.mqtt.origin == "lab") or bool(settings.alarms.interval)

    def purge(self) -> None:
        if self.settings.keep_readings:
            for transformer in self.transformers.values():
                self.store.purge(transformer.entry, self.clock.now(), self.settings.keep_readings)

    def change(self, request: Change) -> list[Event] | int:
        """Carry out another command's request. Raises InputError if it is refused."""
        name = request.action.transformer if isinstance(request, Act) else request.transformer
        if not (transformer := self.transformers.get(name)):
            raise InputError(f"there is no transformer {name!r}{did_you_mean(name, self.transformers)}")
        if isinstance(request, Act) and request.action.action not in _RELEARNING_ACTIONS:
            return self._act(transformer, request.action)
        if self.store_failure:  # the history lacks its newest readings, and would tell another story
            raise InputError(self.store_failure)
        if isinstance(request, Load):
            return sum(self.store.add_reading(transformer.entry, reading) for reading in request.readings)
        events = self._act(transformer, request.action) if isinstance(request, Act) else []
        return events + self._relearn(transformer)

    def _act(self, transformer: Transformer, action: Action) -> list[Event]:
        events = transformer.tracker.step(action)
        log.info("%s: %s by %s", action.transformer, action.action, action.by, extra={"always": True})
        self.store.add_action(transformer.entry, action)
        self._record(transformer, events)
        if any(event.alarm == "system" and event.event == "acknowledged" for event in events):
            self.problems.acknowledged()
        return events

    def _relearn(self, transformer: Transformer) -> list[Event]:
        if not self.commit():
            return []
        readings = self.store.history.as_assessed(transformer.name, until=self.clock.horizon())

        def next_batch() -> list[Reading]:
            self.progressed_at = self.clock.monotonic()
            self.on_progress()
            return list(islice(readings, _RELEARN_BATCH))

        events = transformer.tracker.step(Relearn(self.clock.now(), iter(next_batch, [])))
        self._record(transformer, events)
        self._recall_latest(transformer)
        return events

    def commit(self) -> bool:
        """Make everything so far durable, and return whether that worked. If not, it all waits for the next try."""
        self._announce_problems()
        self._save_trackers()
        try:
            self.store.commit()
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                raise
            self.counters["failed_commits"] += 1
            self.problems.standing.setdefault("store", problems.store_failing(error))
            self._announce_problems()
            self.store.outbox.release_events()
            return False
        return self.commit() if self.problems.standing.pop("store", None) else True

    @property
    def store_failure(self) -> str | None:
        problem = self.problems.standing.get("store")
        return problem.message if problem else None

    def take_changed_alarms(self) -> list[Alarm]:
        changed, self._changed_alarms = self._changed_alarms, []
        return changed

    def _announce_problems(self) -> None:
        if news := self.problems.news(self.clock):
            self._step(self.transformers[GATEWAY], news)

    def _save_trackers(self) -> None:
        for transformer in self._unsaved.values():
            transformer.entry.state = transformer.tracker.save()
            self.store.save(transformer.entry)
        self._unsaved.clear()

    def _step(self, transformer: Transformer, step: Input) -> None:
        try:
            events = transformer.tracker.step(step)
        except Exception:  # one transformer's trouble must neither stop the others nor pass unnoticed
            log.exception("%s: internal error", transformer.name)
            self.problems.internal_error(transformer.name)
            return
        if events:
            self._record(transformer, events)

    def _record(self, transformer: Transformer, events: list[Event]) -> None:
        name = transformer.name
        topic = topics.event(self.settings.gateway, name) if self.settings.mqtt else None
        for event in events:
            self.store.outbox.add_event(transformer.entry.id, msgspec.json.encode(event), topic)
            level = logging.WARNING if event.annunciates else logging.INFO
            words = (name, event.alarm, event.event, event.severity, event.message)
            log.log(level, "%s: %s %s (%s): %s", *words, extra={"always": True})
        self.counters["events"] += len(events)
        before, transformer.alarms = transformer.alarms, transformer.tracker.alarms()
        self._changed_alarms += [alarm for alarm in transformer.alarms if alarm not in before]
        self._unsaved[name] = transformer
