"""A transformer's inputs: which of them gives each quantity, and what is wrong with each.

The alarms follow one series of readings. They cannot tell whose a value is, nor who has fallen silent, so that is here.
"""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count

import msgspec
from msgspec import Struct, field, structs

from edgephm.config.inputs import SourceSettings
from edgephm.config.settings import TransformerSettings
from edgephm.daemon.clock import Clock, Silence
from edgephm.health.inputs import Condition, Stamp
from edgephm.health.lifecycle import NO_ACTION
from edgephm.health.timeline import ASSUMED_INTERVAL, STALE_INTERVALS, Pace
from edgephm.reading import FURTHER, GASES, INDEX, LABELS, OPERATING, QUANTITIES, Reading
from edgephm.records.event import RANK, Kind, Severity
from edgephm.sources.contract import Found
from edgephm.sources.protocols import instruments_of
from edgephm.sources.thinning import INTERVAL, Taken, Thinner, is_sample
from edgephm.times import spoken

Thinned = tuple[str, Stamp, Taken]  # with the label of its input
_Causes = dict[str, tuple[Severity, str]]  # by what tells one cause from another
_UNWATCHED = "The transformer is not being watched."
_ENDS_AND_ADVICE: dict[Kind, tuple[str, str]] = {
    "link": ("The link is back.", "Check power, cabling and network; `edgephm probe` shows more."),
    "stale": ("Readings are back.", "Check the instrument and whatever passes its readings on."),
    "sensor": ("Its inputs are understood again.", "`edgephm probe` shows how each input is understood."),
}


class _Known(Struct, omit_defaults=True):
    """What must outlast a restart, of one input."""

    number: int = 0  # unlike its label, it survives a rename
    place: str = ""
    memory: bytes = b""  # its source's
    gives: set[str] = set()
    down: str | None = None
    unreadable: str | None = None
    overdue: str | None = None
    pace: Pace = field(default_factory=Pace)
    values: dict[str, tuple[float, float]] = {}  # the last of each quantity, and when it was taken


class _Saved(Struct):
    inputs: dict[str, _Known] = {}  # by label
    told: dict[Kind, list[str]] = {}  # the causes that each alarm stands for


@dataclass
class _Input:
    label: str
    table: SourceSettings
    cycle: float | None
    known: _Known
    silence: Silence
    thinner: Thinner = dataclasses.field(default_factory=Thinner)
    sampled_at: float = math.inf  # monotonic, while its thinner may be holding something
    stamp: Stamp = "own"  # of its latest sample

    def __str__(self) -> str:
        return f"input {self.label}" if self.label else "the monitor"

    @property
    def gives_gas(self) -> bool:
        return not self.known.gives.isdisjoint(GASES)


class Inputs:
    """With only a monitor, the alarms time its silence themselves. With named inputs, each is timed here."""

    def __init__(
        self, settings: TransformerSettings, saved: bytes | None, clock: Clock, former: "Inputs | None"
    ) -> None:
        self.are_named = bool(settings.inputs)
        self._settings, self._clock, self._saved = settings, clock, _restored(saved)
        self._inputs: dict[str, _Input] = {}
        instruments = instruments_of(settings) if self.are_named else {}
        before, were = self._saved.inputs, _former_labels(settings, self._saved.inputs)
        numbers = count(max((known.number for known in before.values()), default=-1) + 1)
        # Where two give the same quantity, the monitor keeps it, or else the input that has been there for longer.
        known = {label: before[were[label]] if label in were else _Known(next(numbers)) for label in settings.sources}
        for label in sorted(known, key=lambda label: (label != "", known[label].number)):
            table = settings.sources[label][1]
            if known[label].place != table.place:  # its alarms stand until the new instrument speaks
                known[label] = structs.replace(known[label], place=table.place, gives=set(), values={})
            was = former._inputs.get(were[label]) if former and label in were else None
            cycle = instruments[label].cycle if instruments else None
            self._inputs[label] = _Input(label, table, cycle, known[label], was.silence if was else Silence(clock))
        self._saved.inputs = known
        self._owners = self._find_owners()

    def save(self) -> bytes:
        return msgspec.msgpack.encode(self._saved)

    @property
    def places(self) -> str | None:
        named = (f"{label}: " * bool(label) + each.table.place for label, each in self._inputs.items())
        return "; ".join(named) or None

    @property
    def lost(self) -> list[str]:
        return [str(each).removeprefix("the ") for each in self._inputs.values() if each.known.down]

    def table(self, label: str) -> SourceSettings:
        return self._inputs[label].table

    def number(self, label: str) -> int:
        return self._inputs[label].known.number if label in self._inputs else 0

    def is_current(self, label: str) -> bool:
        known = self._inputs[label].known
        return bool(known.gives) and not known.overdue

    def is_unreadable(self, label: str) -> bool:
        return bool(self._inputs[label].known.unreadable)

    def memory(self, label: str) -> bytes:
        return self._inputs[label].known.memory

    def remember(self, label: str, memory: bytes) -> None:
        self._inputs[label].known.memory = memory

    def learns_from(self, label: str, found: Found) -> bool:
        """Note what an input gives, and return whether any of that is new."""
        if found.keys() <= (gives := self._inputs[label].known.gives):
            return False
        gives.update(found)
        self._owners = self._find_owners()
        return True

    def own_part(self, label: str, found: Found) -> Found:
        """Return the values that are this input's to give."""
        own = self._owners[label]
        return found if found.keys() <= own else {name: value for name, value in found.items() if name in own}

    def is_meter(self, label: str) -> bool:
        """Whether what it gives without a gas is thinned, and kept off the `reading` topic."""
        return bool(label) or not self._owners.get(label, set()).isdisjoint(FURTHER)

    def is_sample(self, label: str, found: Found) -> bool:
        return is_sample(found) and self.is_meter(label) and self.table(label).filed_as == "monitor"

    def thin(self, label: str, time: float, found: Found, stamp: Stamp) -> tuple[bool, list[Thinned]]:
        """Return whether a sample is news, and the readings that are due."""
        each = self._inputs[label]
        each.sampled_at, each.stamp, is_new = self._clock.monotonic(), stamp, each.thinner.is_new(time, found)
        return is_new, [(label, stamp, taken) for taken in each.thinner.add(time, found)]

    def held_back(self, labels: Iterable[str] | None = None, idle_for: float = 0.0) -> list[Thinned]:
        """Return what is waiting in the thinners that have had no sample for so long."""
        held, now = [], self._clock.monotonic()
        for each in self._inputs.values() if labels is None else map(self._inputs.__getitem__, labels):
            if now - each.sampled_at >= idle_for:
                held += [(each.label, each.stamp, taken) for taken in each.thinner.close()]
                each.sampled_at = math.inf
        return held

    def present(self, monitors_interval: float | None) -> dict[str, tuple[float, float]]:
        """Return the operating quantities of the inputs that are working, each with its time, thinned or not."""
        found, now = dict[str, tuple[float, float]](), self._clock.now()
        for label, each in self._inputs.items():
            if each.table.filed_as == "monitor" and not (each.known.down or each.known.overdue):
                interval = (self.interval(label) if self.are_named else monitors_interval) or ASSUMED_INTERVAL
                since, own = (
                    now - STALE_INTERVALS * max(interval, INTERVAL),
                    self._owners[label].intersection(OPERATING),
                )
                found |= {name: it for name, it in each.known.values.copy().items() if name in own and it[1] >= since}
        return found

    def owns_nothing(self, label: str) -> bool:
        return not self._owners[label]

    def _find_owners(self) -> dict[str, set[str]]:
        tables = [each.table for each in self._inputs.values()]
        taken = {(table.filed_as, quantity) for table in tables for quantity in table.quantities}
        owners = {}
        for label, each in self._inputs.items():
            free = {quantity for quantity in each.known.gives if (each.table.filed_as, quantity) not in taken}
            owners[label] = set(each.table.quantities) or free
            taken |= {(each.table.filed_as, quantity) for quantity in owners[label]}
        return owners

    def _clashes(self) -> Iterator[tuple[_Input, _Input, list[str]]]:
        """Yield an input, another that has some of its quantities though nobody chose that, and which those are."""
        undecided = [each for each in self._inputs.values() if not each.table.quantities]
        for each in undecided:
            for owner in undecided:
                both = each.known.gives & self._owners[owner.label]
                if both and owner is not each and owner.table.filed_as == each.table.filed_as:
                    yield each, owner, [quantity for quantity in QUANTITIES if quantity in both]

    def heard(self, label: str, reading: Reading | None) -> list[Condition]:
        """Note a sign of life, or a new reading. An instrument for gases lives only while it gives some."""
        each = self._inputs[label]
        if reading:
            time, given = min(reading.judged_time, self._clock.now()), zip(QUANTITIES, reading.values, strict=True)
            values = {name: (value, time) for name, value in given if value == value}
            for name in each.known.values.keys() - values - set(() if reading.has_gas else GASES):
                if name in (reading.invalid or ()) or each.known.values[name][1] <= time - each.table.values_hold_for:
                    del each.known.values[name]
            each.known.values |= values
            if not self.are_named or values.keys().isdisjoint(self._owners[label] & set(GASES) or QUANTITIES):
                return []
            each.known.pace.note([time])
        each.silence.heard(reading=False)
        was_overdue, each.known.overdue = each.known.overdue, None
        return [self._condition("stale")] if was_overdue else []

    def forget(self, reading: Reading) -> None:
        """No later reading is to be completed from one that has been voided."""
        for known in (each.known for each in self._inputs.values()):
            known.values = {
                name: (value, time)
                for name, (value, time) in known.values.items()
                if value != reading.values[INDEX[name]] or time > reading.judged_time
            }

    def completed(self, reading: Reading) -> Reading:
        """Return a reading of gases with what it lacks from earlier ones, of the inputs that are working."""
        added, values, at = dict[int, float](), reading.values, reading.judged_time
        for label, each in self._inputs.items():
            known, own = each.known, self._owners[label]
            wanted = [name for name, (_, time) in known.values.items() if time > at or math.isnan(values[INDEX[name]])]
            if not wanted or each.table.filed_as != reading.origin:
                continue
            if reading.mentions(own.intersection(GASES)):
                wanted = [name for name in wanted if known.values[name][1] > at - each.table.values_hold_for]
            elif known.down or known.overdue:
                continue
            added |= {
                INDEX[name]: known.values[name][0]
                for name in own.intersection(wanted).difference(reading.invalid or ())
            }
        if not added:
            return reading
        return structs.replace(reading, values=tuple(added.get(index, value) for index, value in enumerate(values)))

    def link(self, label: str, up: bool, cause: str) -> Condition:
        each = self._inputs[label]
        if up and each.known.down:
            each.silence.heard(reading=False)  # the link explains the silence so far
        each.known.down = None if up else cause.rstrip(".")
        return self._condition("link")

    def unreadable(self, label: str, cause: str | None) -> Condition:
        self._inputs[label].known.unreadable = cause and cause.rstrip(".")
        return self._condition("sensor")

    def tick(self) -> list[Condition]:
        changed = False
        for each in self._inputs.values():
            last, interval = each.known.pace.last, self.interval(each.label)
            silent_for = each.silence.length(last if last > -math.inf else None)
            if interval and silent_for >= STALE_INTERVALS * interval and not (each.known.overdue or each.known.down):
                due = f"one is due every {spoken(interval)}" if last > -math.inf else "none has ever arrived"
                each.known.overdue, changed = f"for {spoken(silent_for)}; {due}", True
        return [self._condition("stale")] if changed else []

    def interval(self, label: str) -> float | None:
        """Seconds between an input's readings, if they can be overdue."""
        each = self._inputs[label]
        may_be_monitor = "" not in self._inputs and (each.gives_gas or not each.known.gives)
        if each.table.filed_as == "lab":
            return each.cycle
        stated = self._settings.alarms.interval if may_be_monitor or not label else None
        return each.table.cycle or stated or each.cycle or each.known.pace.interval or ASSUMED_INTERVAL

    @property
    def intervals(self) -> list[float | None]:
        return [self.interval(label) for label in self._inputs] if self.are_named else []

    def changes(self) -> list[Condition]:
        """Return what the alarms have yet to be told, as after a change of settings."""
        if not self.are_named:
            for each in self._inputs.values():
                each.known.overdue = None
        told = self._saved.told
        return [self._condition(kind) for kind in _ENDS_AND_ADVICE if list(self._causes(kind)) != told.get(kind, [])]

    def _severity_of_losing(self, lost: _Input) -> Severity:
        """Without a meter or the laboratory, the transformer is still watched if another input watches its gas."""
        watchers = [
            each
            for label, each in self._inputs.items()
            if each.table.filed_as == "monitor" and not (label and self._owners[label].isdisjoint(GASES))
        ]
        return "warning" if lost in watchers or not watchers else "advisory"

    def _causes(self, kind: Kind) -> _Causes:
        causes: _Causes = {}
        for each in self._inputs.values():
            known, severity = each.known, self._severity_of_losing(each)
            key = f"{known.number} {severity}"
            if kind == "link" and known.down:
                causes[key] = severity, f"The link to {each} is down: {known.down}."
            elif kind == "stale" and known.overdue:
                causes[key] = severity, f"No reading from {each} {known.overdue}."
            elif kind == "sensor" and known.unreadable:
                causes[str(known.number)] = "warning", f"Messages from {each} are being refused: {known.unreadable}."
        for each, owner, both in self._clashes() if kind == "sensor" else ():
            severity = "advisory" if set(both).isdisjoint(GASES) else "warning"
            causes[f"{each.known.number} {severity}"] = (
                severity,
                f"Both {owner} and {each} give {', '.join(LABELS[quantity] for quantity in both)}. Two instruments "
                f"cannot share a baseline, so the values of {each} are left out: set `quantities` to choose.",
            )
        return causes

    def _condition(self, kind: Kind) -> Condition:
        causes, (end, advice) = self._causes(kind), _ENDS_AND_ADVICE[kind]
        told, self._saved.told[kind] = self._saved.told.get(kind), list(causes)
        return Condition(
            self._clock.now(),
            kind,
            max((severity for severity, _ in causes.values()), key=RANK.__getitem__, default=None),
            " ".join(message for _, message in causes.values()) or end,
            f"{_UNWATCHED} " * (not self.are_named) + advice if causes else NO_ACTION,
            is_new=bool(told and causes.keys() - told),
            source="gateway" if kind == "link" else "input",
        )


def _former_labels(settings: TransformerSettings, before: Mapping[str, _Known]) -> dict[str, str]:
    """An input is the one that had its label and its place, or else its place, or else its label."""
    were: dict[str, str] = {}
    for by_label, by_place in ((True, True), (False, True), (True, False)):
        for label, (_, table) in settings.sources.items():
            for old, known in before.items():
                is_same = (old == label or not by_label) and (known.place == table.place or not by_place)
                if is_same and label not in were and old not in were.values():
                    were[label] = old
    return were


def remembered(saved: bytes | None, label: str) -> bytes:
    """Return what an input's source has asked to be kept."""
    return _restored(saved).inputs.get(label, _Known()).memory


def _restored(saved: bytes | None) -> _Saved:
    try:
        return msgspec.msgpack.decode(saved, type=_Saved) if saved else _Saved()
    except (msgspec.DecodeError, UnicodeDecodeError):  # damaged; the inputs will soon tell it all again
        return _Saved()
