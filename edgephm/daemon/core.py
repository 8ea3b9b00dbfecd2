"""Owns the state and the store: inputs go through `health`, and their effects wait for one commit."""

import dataclasses
import logging
import math
import secrets
import sqlite3
from collections.abc import Iterable
from functools import partial

import msgspec

from edgephm.broker import topics
from edgephm.config.inputs import split_input
from edgephm.config.settings import Settings
from edgephm.daemon import problems
from edgephm.daemon.clock import Clock, Silence
from edgephm.daemon.inputs import Inputs, Thinned
from edgephm.daemon.problems import Problems
from edgephm.daemon.renames import match_to_stored
from edgephm.daemon.restoring import take_over_from_replaced
from edgephm.daemon.summaries import Summaries
from edgephm.daemon.trackers import tracker_for, transformer_settings
from edgephm.daemon.transformer import Transformer
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.health.inputs import Arrival, Condition, Input, Moment, Stamp, Tick
from edgephm.health.summary import summarise
from edgephm.health.tracker import DamagedStateError, Received, Tracker
from edgephm.reading import WATER, Reading, values_of
from edgephm.records.event import GATEWAY, TRANSFORMER_KINDS, Alarm, Event, Kind
from edgephm.sources.contract import Alive, Found, LinkChange, Measured, News, SaveState, Unreadable
from edgephm.sources.thinning import INTERVAL
from edgephm.store.database import is_damage
from edgephm.store.history import Entry
from edgephm.store.runs import Runs
from edgephm.store.store import Store
from edgephm.times import MINUTE, as_datetime

MAX_UNWRITTEN_READINGS = 10_000
_LATE_READINGS_WAIT = MINUTE  # for the rest of their backlog

log = logging.getLogger(__name__)


class Core:
    def __init__(self, store: Store, clock: Clock) -> None:
        self.store = store
        self.clock = clock
        self.settings = Settings()
        self.transformers: dict[str, Transformer] = {}  # the gateway is one of them
        self.problems = Problems(store)
        self.summaries = Summaries(clock, self.problems)
        self.runs = Runs(store)
        self.overflowed = False  # a reading since the last commit could not be kept
        self.counters = {"events": 0, "failed_commits": 0, "readings_not_kept": 0}
        self.progressed_at = clock.monotonic()
        # New at each start, so that neither a restored backup nor a lost commit can give one id to two events.
        self._epoch = secrets.token_hex(4)
        self._unsaved: dict[str, Transformer] = {}
        self._changed_alarms: dict[tuple[str, str], Alarm] = {}
        self.corrected: set[str] = set()  # by a void, an import or a rename: their latest reading may be another

    def configure(self, settings: Settings, diagnosers: dict[str, Diagnoser]) -> None:
        """Take up new settings. Alarm state, and how long each monitor has been silent, carry over."""
        self._save_trackers()
        former = {transformer.entry.id: transformer for transformer in self.transformers.values()}
        self.settings, self._any_diagnoser = settings, diagnosers[GATEWAY]
        self._changed_alarms.clear()  # their names may be about to change, and a new publisher sends them all
        self.summaries.clear()
        self.store.outbox.limit = settings.mqtt.outbox_limit if settings.mqtt else 0
        self.store.scada.serve(settings.scada, self.store.position)
        take_over_from_replaced(self.store, self._tracker_of, self.problems)
        matched = match_to_stored(self.store, settings, as_datetime(round(self.clock.now(), 3)))
        self.transformers = {
            name: self._revive(entry, diagnosers[name], former.get(entry.id)) for name, entry in matched.entries.items()
        }
        for name, newer in matched.merged.items():
            self.transformers[name].tracker.inherit(self._tracker_of(newer))
            self.transformers[name].tracker.relearn_everything()
            self.record(self.transformers[name], [])
        self.corrected |= matched.reassigned
        for doubt in matched.doubts:
            self.problems.notice(doubt)
        for entry in matched.removed:
            alarms = self._tracker_of(entry).alarms()
            if active := [alarm.alarm for alarm in alarms if alarm.active and alarm.alarm in TRANSFORMER_KINDS]:
                self.problems.notice(
                    f"{entry.name} is no longer watched, though its {' and '.join(active)} alarm was active. "
                    f'If it was only renamed, give the new name renamed_from = "{entry.name}".'
                )
        self.commit()
        for transformer in self.transformers.values():
            self.recall_latest(transformer)
            if transformer.latest and transformer.entry.durable is None:
                transformer.tracker.relearn_everything()
            self._inputs_changed(transformer, transformer.inputs.changes())
            sources = transformer_settings(settings, transformer.name).sources
            ended: tuple[Kind, ...] = () if "" in sources else ("stale",) if sources else ("link", "stale")
            for kind in ended:
                self._step(transformer, Condition(self.clock.now(), kind, None, "It has no monitor any more.", ""))
        self.summaries.update_values(at_once=True)

    def _revive(self, entry: Entry, diagnoser: Diagnoser, former: Transformer | None) -> Transformer:
        tracker = self._tracker_of(entry, diagnoser)
        settings = transformer_settings(self.settings, entry.name)
        inputs = Inputs(settings, entry.poll_memory, self.clock, former.inputs if former else None)
        alarms = tracker.alarms()
        if former:
            return dataclasses.replace(former, diagnoser=diagnoser, tracker=tracker, inputs=inputs, alarms=alarms)
        summary = summarise(tracker, None, self.clock.now())
        return Transformer(entry, diagnoser, tracker, inputs, Silence(self.clock), alarms, summary)

    def _tracker_of(self, entry: Entry, diagnoser: Diagnoser | None = None) -> Tracker:
        make = partial(tracker_for, self.settings, entry.name, diagnoser or self._any_diagnoser, self._epoch)
        try:
            return make(entry.saved)
        except DamagedStateError:
            self.problems.notice(f"The alarm state of {entry.name} was damaged: acknowledgements and shelves are lost.")
            entry.durable = None
            return make()

    def recall_latest(self, transformer: Transformer) -> None:
        if reading := self.store.history.latest(transformer.name):
            transformer.show(reading)
        else:
            transformer.latest = transformer.shown = None

    def hear(self, news: News) -> None:
        name, label = split_input(news.input)
        transformer = self.transformers[name]
        inputs = transformer.inputs
        match news:
            case Measured():
                self._measured(transformer, label, news)
            case Alive() if not inputs.are_named:
                transformer.silence.heard(reading=False)
            case Alive():
                if conditions := inputs.heard(label, None):
                    self._inputs_changed(transformer, conditions)
            case LinkChange(_, up, cause):
                self._inputs_changed(transformer, [inputs.link(label, up, cause)])
            case Unreadable(_, cause, may_be_harmless):
                if not (may_be_harmless and (transformer.is_fed_by(label) or inputs.is_unreadable(label))):
                    self._inputs_changed(transformer, [inputs.unreadable(label, cause)])
            case SaveState(_, memory):
                inputs.remember(label, memory)
                self._unsaved[name] = transformer

    def _measured(self, transformer: Transformer, label: str, measured: Measured) -> None:
        inputs = transformer.inputs
        if inputs.learns_from(label, measured.found):
            self._inputs_changed(transformer, inputs.changes())
        if not (found := inputs.own_part(label, measured.found)):
            if inputs.owns_nothing(label):
                self.hear(Alive(measured.input))
            return
        time = self.clock.now() if measured.time is None else measured.time
        reading = self._reading_of(transformer, label, time, found)
        if inputs.is_sample(label, found):
            self._sampled(transformer, label, reading, found, "own" if measured.stamp == "own" else "polled")
            return
        if "load" in found:  # it stands for the time since the last
            self._take_held_back(transformer, inputs.held_back([label]))
        is_news = self.take(reading, measured.stamp, label)
        if is_news and ((conditions := inputs.heard(label, reading)) or not reading.has_gas):
            self._inputs_changed(transformer, conditions)

    def _reading_of(self, transformer: Transformer, label: str, time: float, found: Found) -> Reading:
        values, invalid = values_of(found)
        return Reading(transformer.name, time, values, transformer.inputs.table(label).filed_as, invalid)

    def _sampled(self, transformer: Transformer, label: str, sample: Reading, found: Found, stamp: Stamp) -> None:
        """Every sample is shown, and is a sign of life. Only those that become readings are judged, or cost a write."""
        inputs = transformer.inputs
        is_new, due = inputs.thin(label, sample.time, found, stamp)
        conditions = inputs.heard(label, sample) if is_new else []
        self._take_held_back(transformer, due)
        if conditions:
            self._inputs_changed(transformer, conditions)
        elif is_new and transformer.shows_otherwise(found):
            transformer.show_again()
            self.summaries.note(transformer)

    def _take_held_back(self, transformer: Transformer, due: list[Thinned]) -> None:
        for label, stamp, (time, found) in due:
            self.take(self._reading_of(transformer, label, time, found), stamp, label)
        if due:
            self._inputs_changed(transformer, [])

    def take_samples(self) -> None:
        """Make readings of the samples that are waiting for their interval's end, as the inputs are about to stop."""
        for transformer in self.transformers.values():
            self._take_held_back(transformer, transformer.inputs.held_back())

    def _inputs_changed(self, transformer: Transformer, conditions: Iterable[Condition]) -> None:
        for condition in conditions:
            self._step(transformer, condition)
        transformer.show_again()
        self._unsaved[transformer.name] = transformer
        self.summaries.note(transformer)

    def take(self, reading: Reading, stamp: Stamp, label: str = "") -> bool:
        """Judge, store and publish a live reading. Return whether it is news: neither a duplicate nor late."""
        transformer, diagnosis = self.transformers[reading.transformer], None
        if self.store.find(transformer.entry, reading):
            transformer.counters["duplicates"] += 1
            return False
        transformer.counters["readings"] += 1
        now = Moment(self.clock.now(), self.clock.monotonic(), self._epoch)
        reading, late, _ = self._receive(transformer, Arrival(reading, now, stamp, transformer.inputs.number(label)))
        if is_latest := reading.has_gas and not late:
            diagnosis = transformer.show(reading)
        elif reading.has_gas or not transformer.inputs.is_meter(label):
            diagnosis = transformer.diagnoser.diagnose(reading)
        if self.store.unwritten_readings >= MAX_UNWRITTEN_READINGS:
            self.overflowed = True
            self.counters["readings_not_kept"] += 1
            return not late
        self.store.add_reading(transformer.entry, reading)
        if is_latest:
            self.store.scada.add_reading(self.store.position)
        if diagnosis and self.settings.mqtt:
            topic = topics.reading(self.settings.gateway, transformer.name)
            self.store.outbox.add_reading(topic, msgspec.json.encode(diagnosis), retain=is_latest)
        return not late

    def _receive(self, transformer: Transformer, arrival: Arrival) -> Received:
        was_waiting, received = transformer.tracker.has_backlog, Received(arrival.reading, False, [])
        with self.problems.guarding(transformer.name):
            received = transformer.tracker.receive(arrival, self.store.position)
        self.record(transformer, received.events)
        if received.late:
            transformer.counters["late"] += 1
            log.warning("%s: a reading is older than the last, and will be assessed in its place", transformer.name)
            if not was_waiting:
                transformer.relearn_at = max(transformer.relearn_at, arrival.at.uptime + _LATE_READINGS_WAIT)
        elif not all(map(math.isnan, arrival.reading.values[:WATER])):
            transformer.silence.heard(reading=True)
        if received.reading.judged_time < arrival.reading.time:
            transformer.counters["from_the_future"] += 1
            log.warning("%s: a reading claims a time in the future", transformer.name)
        return received

    def tick(self) -> None:
        now, self.progressed_at = self.clock.now(), self.clock.monotonic()
        for transformer in self.transformers.values():
            silent_for = (
                transformer.silence.length(transformer.tracker.last_time) if self._is_awaited(transformer) else 0.0
            )
            self._step(transformer, Tick(now, silent_for))
            self._take_held_back(transformer, transformer.inputs.held_back(idle_for=INTERVAL))
            if transformer.summary.at(now) is not transformer.summary:
                self.summaries.note(transformer)
            if transformer.inputs.are_named and (conditions := transformer.inputs.tick()):
                self._inputs_changed(transformer, conditions)
        self.problems.set("clock", None if self.clock.is_set else problems.CLOCK_UNSET)

    def _is_awaited(self, transformer: Transformer) -> bool:
        """Samples are taken when someone gets round to it, so they are overdue only by a configured interval."""
        if transformer.inputs.are_named or not transformer.entry.source:
            return False
        table, alarms = transformer.inputs.table(""), self.settings.transformers[transformer.name].alarms
        return table.filed_as != "lab" or bool(alarms.interval or table.cycle)

    def purge(self) -> None:
        if self.settings.keep_readings:
            for transformer in self.transformers.values():
                self.store.purge(transformer.entry, self.clock.now(), self.settings.keep_readings)

    def _replace_latest(self, transformer: Transformer) -> None:
        """The broker may be keeping a reading that is void, no longer the latest, or another transformer's."""
        self.recall_latest(transformer)
        self.summaries.note(transformer)
        if self.settings.mqtt:
            payload = msgspec.json.encode(transformer.latest) if transformer.latest else b""
            self.store.outbox.add_reading(topics.reading(self.settings.gateway, transformer.name), payload, retain=True)

    def commit(self) -> bool:
        """Make everything so far durable, and return whether that worked. If not, it all waits for the next try."""
        self._announce_problems()
        self.summaries.update_states()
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
        corrected, self.corrected = self.corrected & self.transformers.keys(), set()
        for name in corrected:
            self._replace_latest(self.transformers[name])
        return self.commit() if self.problems.standing.pop("store", None) or corrected else True

    @property
    def store_failure(self) -> str | None:
        problem = self.problems.standing.get("store")
        return problem.message if problem else None

    def take_changed_alarms(self) -> list[Alarm]:
        changed, self._changed_alarms = self._changed_alarms, {}
        return list(changed.values())

    def _announce_problems(self) -> None:
        if news := self.problems.news(self.clock):
            self._step(self.transformers[GATEWAY], news)

    def _save_trackers(self) -> None:
        for transformer in self._unsaved.values():
            transformer.entry.durable, transformer.entry.learned = transformer.tracker.save()
            transformer.entry.poll_memory = transformer.inputs.save()
            self.store.save(transformer.entry)
        self._unsaved.clear()

    def _step(self, transformer: Transformer, step: Input) -> None:
        with self.problems.guarding(transformer.name):
            if (events := transformer.tracker.step(step)) or isinstance(step, Condition):
                self.record(transformer, events)

    def record(self, transformer: Transformer, events: list[Event]) -> None:
        """Note that a tracker has changed, and log its events."""
        name, place = transformer.name, 0
        for event in events:
            topic = topics.event(self.settings.gateway, name) if self.settings.mqtt and not event.historic else None
            self.store.add_event(transformer.entry, event, topic)
            if not event.historic:
                level = logging.WARNING if event.annunciates else logging.INFO
                words = (name, event.alarm, event.event, event.severity, event.message)
                log.log(level, "%s: %s %s (%s): %s", *words, extra={"always": True})
                self.counters["events"] += 1
                place = self.store.position
        before, transformer.alarms = transformer.alarms, transformer.tracker.alarms()
        if place:
            is_blind = not transformer.latest or bool(transformer.tracker.validity().why_unknown(self.clock.now()))
            self.store.scada.add_transition(place, before, transformer.alarms, events, is_blind)
        self._changed_alarms |= {(name, alarm.alarm): alarm for alarm in transformer.alarms if alarm not in before}
        self._unsaved[name] = transformer
        self.summaries.note(transformer)
