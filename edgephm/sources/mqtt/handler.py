"""Turns the messages of one input into news for the daemon. It does no I/O and reads no clock."""

import json
import logging
import math
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import tzinfo
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from edgephm.config.inputs import SubscriptionSettings
from edgephm.errors import InputError
from edgephm.reading import FURTHER, GASES, MONITORED, OPERATING, Invalid
from edgephm.sources.contract import Found, Measured, News, SaveState, Unreadable
from edgephm.sources.mqtt.devices import NothingToReadError, OtherDeviceError, TwoDevicesError
from edgephm.sources.mqtt.keys import steps_of
from edgephm.sources.mqtt.payload import Learned, ParsedMessage, PayloadReader, TimedValues
from edgephm.sources.mqtt.quality import FROM_SENDER
from edgephm.sources.mqtt.sparkplug import Birth, BirthError, Sparkplug
from edgephm.sources.names import any_heading_of
from edgephm.sources.thinning import INTERVAL, LARGE_CHANGE, is_sample
from edgephm.sources.units import (
    CHOICES,
    FOREIGN_REASON,
    NO_RATING,
    OPEN_QUESTIONS,
    UNRATED_REASON,
    Rating,
    usual_units,
)
from edgephm.times import DAY, HOUR

_REFUSALS_FOR_ALARM = 3  # in a row
_SECOND_DEVICE_STANDS = DAY  # after it was last heard
_DOUBT_LASTS = DAY  # after a number that shows a bare `load` to be in some other unit, where 2 is no overload
_FURTHER = frozenset(FURTHER)

log = logging.getLogger(__name__)


class InputMessage(NamedTuple):
    topic: str
    payload: bytes | bytearray
    retained: bool = False
    resent: bool = False


class _HandlerState(Struct, omit_defaults=True):
    topics: list[str] = []
    choices: tuple[str | None, dict[str, str]] | None = None  # the `device` and `fields` under which it has learned
    learned: Learned = field(default_factory=Learned)
    second_device_at: float | None = None
    gathering: TimedValues | None = None  # the gases so far, where each has its own topic
    gathered: TimedValues | None = None  # the last such reading
    birth: Birth = field(default_factory=Birth)
    doubted: dict[str, float] = {}  # by quantity, to the hour


_encode = msgspec.msgpack.Encoder().encode


class MessageHandler:
    def __init__(
        self,
        name: str,
        settings: SubscriptionSettings,
        zone: tzinfo,
        saved: bytes,
        tell: Callable[[News], None],
        rating: Rating = NO_RATING,
    ) -> None:
        self.counters: Counter[str] = Counter(bad_payloads=0)
        self._name, self._settings, self._saved, self._tell = name, settings, saved, tell
        self._state = state = _restored(saved, settings)
        self._reader = PayloadReader(settings, zone, state.learned, rating)
        self._gas_of = {topic: quantity for quantity, topic in settings.topics.items()}
        # A meter keeps its own pace, and would end every reading of gases before the rest of it came.
        prompt = set(OPERATING) - set(MONITORED) if settings.topics.keys() & GASES else set(LARGE_CHANGE)
        self._gathered = settings.topics.keys() - prompt
        self._lists_further = not _FURTHER.isdisjoint(settings.topics | settings.fields)
        self._hints: set[str] = set()  # that have been logged
        self._saved_at = -math.inf
        self._listed = frozenset(settings.fields.values())
        self._sparkplug = Sparkplug(state.birth, bool(node[2]), self._is_wanted) if (node := settings.node) else None
        self._refusals: Counter[bool] = Counter()  # since the last reading, by whether they may be harmless
        self._is_readable = self._is_unreadable = False  # as last told

    @property
    def gathering(self) -> TimedValues | None:
        return self._state.gathering

    @property
    def death(self) -> str | None:
        return self._state.birth.death

    def reconnected(self) -> None:
        if self._sparkplug:
            self._sparkplug.reconnected()

    def parse(self, message: InputMessage, now: float) -> ParsedMessage:
        """Return what a message says, or raise InputError."""
        parsed = self._read(message)
        if parsed.passed_over or self._state.doubted or self._lists_further:
            parsed = self._without_doubted(parsed, now)
        if parsed.passed_over and not parsed.reports and not self._sparkplug:
            raise NothingToReadError("; ".join(hints_on(parsed).values()))
        cause = None if self._sparkplug or self._gas_of else _why_unusable(parsed.reports)
        if cause and not _is_marked(parsed.reports):
            raise InputError(cause)
        return parsed

    def _without_doubted(self, parsed: ParsedMessage, now: float) -> ParsedMessage:
        doubted, passed_over = self._state.doubted, dict(parsed.passed_over or {})
        said: list[Mapping[str, float | Invalid]] = [passed_over, *(report.found for report in parsed.reports)]
        for found in said:
            for name in found.keys() & CHOICES.keys():
                if isinstance(value := found[name], Invalid) and value.reason == FOREIGN_REASON:
                    doubted[name] = now // HOUR * HOUR
        for name in doubted.keys() - self._settings.units:
            for report in parsed.reports if abs(now - doubted[name]) < _DOUBT_LASTS else ():
                if isinstance(report.found.get(name), float):
                    passed_over[name] = Invalid(repr(report.found.pop(name)), FOREIGN_REASON)
        if not passed_over:
            return parsed
        return parsed._replace(reports=[each for each in parsed.reports if each.found], passed_over=passed_over)

    def _read(self, message: InputMessage) -> ParsedMessage:
        if self._sparkplug:
            tags = self._sparkplug.tags(message.topic, message.payload, message.retained)
            try:
                return ParsedMessage([]) if tags is None else self._reader.parse(tags)
            except InputError as error:
                if "BIRTH/" in message.topic:
                    raise BirthError(str(error)) from None
                if isinstance(error, NothingToReadError):  # only other metrics have changed
                    return ParsedMessage([])
                raise
        if gas := self._gas_of.get(message.topic):
            return self._reader.read_gas(message.payload, gas)
        return self._reader.read(message.payload)

    def _is_wanted(self, metric: str) -> bool:
        """Whether any settings could make a reading of a metric, so that a change of `device` needs no rebirth."""
        return metric in self._listed or any(map(any_heading_of, steps_of(metric)))

    def take(self, message: InputMessage, now: float) -> int:
        """Return how many readings, or parts of them, the message held."""
        reports: list[TimedValues] = []
        if not message.payload:  # how a retained message is deleted
            return 0
        try:
            parsed = self.parse(message, now)
        except InputError as error:
            self._refuse(message, error, now)
        else:
            reports, left_out, untimed, passed_over = parsed
            for name in passed_over.keys() - self._hints if passed_over else ():
                self._hints.add(name)
                log.warning("%s: %s", self._name, hints_on(parsed)[name])
            if left_out:
                self.counters["bad_payloads"] += 1
                log.warning("%s: left out part of a message on %s: %s", self._name, message.topic, left_out)
            if untimed:
                log.warning("%s: stamped on arrival; if %r is the time, name it in `fields`", self._name, untimed)
            for report in reports:
                if message.retained and report.time is None:
                    self.counters["retained_without_time"] += 1  # it could be years old
                elif not self._gathered.isdisjoint(report.found):
                    self._gather(report, message.retained or message.resent, now)
                else:
                    self._deliver(report, now)
        # Sparkplug B numbers every message, and a meter's numbers are not worth a write each.
        is_meter = (
            self._sparkplug and "DATA/" in message.topic and reports and all(is_sample(it.found) for it in reports)
        )
        if not (is_meter and abs(now - self._saved_at) < INTERVAL):
            self._save()
            self._saved_at = now
        return len(reports)

    def _refuse(self, message: InputMessage, error: InputError, now: float) -> None:
        state = self._state
        if not (isinstance(error, OtherDeviceError) and state.learned.device.has_gas):
            self.counters["bad_payloads"] += 1
            log.warning("%s: refused a message on %s: %s", self._name, message.topic, error)
        if isinstance(error, TwoDevicesError) and abs(now - (state.second_device_at or -math.inf)) > HOUR:
            state.second_device_at = now
        self._count_against(error)

    def _count_against(self, error: InputError) -> None:
        self._refusals[isinstance(error, NothingToReadError)] += 1
        is_sure = self._refusals[False] >= _REFUSALS_FOR_ALARM or isinstance(error, TwoDevicesError | BirthError)
        if (is_sure or self._refusals.total() >= _REFUSALS_FOR_ALARM) and not self._is_unreadable:
            self._is_readable, self._is_unreadable = False, is_sure
            self._tell(Unreadable(self._name, str(error), may_be_harmless=not is_sure))

    def _deliver(self, report: TimedValues, now: float) -> None:
        found = {quantity: value for quantity, value in report.found.items() if value == value}
        if found:
            self._tell(Measured(self._name, found, "delivered" if report.time is None else "own", report.time))
        if cause := _why_unusable([report]):
            self._count_against(InputError(cause))
        elif (self._refusals or not self._is_readable) and (_of_monitor(found) or not self._carries_gas):
            self._recover(now)

    @property
    def _carries_gas(self) -> bool:
        """If so, a sound load says nothing of whether its gases are understood."""
        return self._state.learned.device.has_gas or not self._gathered.isdisjoint(GASES)

    def _recover(self, now: float) -> None:
        state = self._state
        self._refusals.clear()
        if not self._is_readable and abs(now - (state.second_device_at or -math.inf)) > _SECOND_DEVICE_STANDS:
            self._is_readable, self._is_unreadable, state.second_device_at = True, False, None
            self._tell(Unreadable(self._name, None))

    def _gather(self, report: TimedValues, may_be_repeat: bool, now: float) -> None:
        """The part so far is committed, and so acknowledged: a broker may hold back the rest until it is."""
        state, within = self._state, self._settings.gather
        if may_be_repeat and any(_holds(each, report, within) for each in (state.gathering, state.gathered) if each):
            return
        if state.gathering and not state.gathering.goes_with(report, within):
            self.finish_gathering(now)
        state.gathering = state.gathering.joined(report) if state.gathering else report
        if len(state.gathering.found) == len(self._gathered):
            self.finish_gathering(now)

    def finish_gathering(self, now: float) -> None:
        if report := self._state.gathering:
            self._state.gathering, self._state.gathered = None, report
            self._deliver(report, now)
            self._save()

    def _save(self) -> None:
        if (saved := _encode(self._state)) != self._saved:
            self._saved = saved
            self._tell(SaveState(self._name, saved))


def _holds(whole: TimedValues, part: TimedValues, within: float) -> bool:
    is_near = whole.time is None or part.time is None or 0 <= whole.time - part.time <= within
    return is_near and all(whole.found.get(quantity) == value for quantity, value in part.found.items())


def hints_on(parsed: ParsedMessage) -> dict[str, str]:
    """Say why each quantity that was passed over was, and what would have it read."""
    return {name: f"left out: {_in_words(name, value)}" for name, value in (parsed.passed_over or {}).items()}


def _in_words(name: str, value: Invalid) -> str:
    words = f"{name} is {value.raw!r}: {value.reason}"
    if value.reason == UNRATED_REASON:
        return f"{words}; give it its kv and mva, or amps"
    if value.reason in OPEN_QUESTIONS:
        return f"{words}; set units.{name} to {' or '.join(map(json.dumps, usual_units(name)))}"
    return words


def _of_monitor(found: Found) -> bool:
    return not found.keys() <= _FURTHER


def _why_unusable(reports: list[TimedValues]) -> str | None:
    """A sound load does not make up for unusable gases."""
    cause = None
    for report in reports:
        for name, value in report.found.items():
            if name in _FURTHER and any(_of_monitor(each.found) for each in reports):
                continue
            if isinstance(value, Invalid):
                cause = cause or _in_words(name, value)
            elif value == value:
                return None
    return cause or "the payload has no value"


def _is_marked(reports: list[TimedValues]) -> bool:
    """Whether the sender itself says that values are bad, which is worth keeping as a reading."""
    invalid = (value for report in reports for value in report.found.values() if isinstance(value, Invalid))
    return any(value.reason.startswith(FROM_SENDER) for value in invalid)


def _restored(saved: bytes, settings: SubscriptionSettings) -> _HandlerState:
    fresh = _HandlerState(settings.all_topics, (settings.device, settings.fields))
    try:
        state = msgspec.msgpack.decode(saved, type=_HandlerState)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return fresh
    if state.topics != fresh.topics:
        return fresh
    if state.choices != fresh.choices:
        fresh.birth, fresh.gathering = state.birth, state.gathering
        return fresh
    return state
