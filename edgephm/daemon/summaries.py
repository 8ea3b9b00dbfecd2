"""Keeps each transformer's summary up to date: its state at once, and its values every few seconds."""

import math

from msgspec import structs

from edgephm.daemon.clock import Clock
from edgephm.daemon.problems import Problems
from edgephm.daemon.transformer import Transformer
from edgephm.health.summary import summarise
from edgephm.records.event import GATEWAY
from edgephm.records.summary import Summary

VALUES_WAIT = 3.0  # seconds between summaries, however many readings come


class Summaries:
    def __init__(self, clock: Clock, problems: Problems) -> None:
        self._clock, self._problems = clock, problems
        self._noted: dict[str, Transformer] = {}
        self._with_old_values: dict[str, Transformer] = {}
        self._states: dict[str, object] = {}  # the one that each summary has
        self._values_due_at: dict[str, float] = {}  # monotonic
        self._changed: dict[str, Summary] = {}

    def clear(self) -> None:
        for each in (self._noted, self._with_old_values, self._states, self._values_due_at, self._changed):
            each.clear()

    def note(self, transformer: Transformer, at_once: bool = False) -> None:
        """Something that its summary shows may have changed."""
        if transformer.name != GATEWAY:
            self._noted[transformer.name] = transformer
        if at_once:
            self._states.pop(transformer.name, None)

    def update_states(self) -> None:
        """Call before publishing, so that whoever hears of an alarm finds it in the summary."""
        noted, self._noted = self._noted, {}
        for name, transformer in noted.items():
            with self._problems.guarding(name):
                if self._state_of(transformer) == self._states.get(name):
                    self._with_old_values[name] = transformer
                else:
                    self._update(transformer)

    def update_values(self, at_once: bool = False) -> None:
        """Call after publishing, so that no reading waits for this."""
        self.update_states()
        now = math.inf if at_once else self._clock.monotonic()
        for name in [name for name in self._with_old_values if self._values_due_at[name] <= now]:
            with self._problems.guarding(name):
                self._update(self._with_old_values[name])

    def take_changed(self) -> list[Summary]:
        changed, self._changed = self._changed, {}
        return list(changed.values())

    def _state_of(self, transformer: Transformer) -> object:
        alarms = [(each.alarm, each.state, each.active, each.severity, each.fault) for each in transformer.alarms]
        return alarms, transformer.tracker.validity().why_unknown(self._clock.now()), transformer.shown is None

    def _update(self, transformer: Transformer) -> None:
        name, inputs, before = transformer.name, transformer.inputs, transformer.summary
        self._with_old_values.pop(name, None)
        latest = inputs.completed(transformer.shown) if transformer.shown else None
        after = summarise(transformer.tracker, latest, self._clock.now(), inputs.places, transformer.operating)
        transformer.summary, self._states[name] = after, self._state_of(transformer)
        self._values_due_at[name] = self._clock.monotonic() + VALUES_WAIT
        if structs.replace(before, time=after.time) != after:
            self._changed[name] = after
