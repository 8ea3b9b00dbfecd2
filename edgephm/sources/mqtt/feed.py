"""Turns the messages of one input into news for the daemon. It does no I/O and reads no clock."""

import logging
import math
from collections import Counter
from collections.abc import Callable
from datetime import tzinfo
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from edgephm.config.subscription import SubscriptionSettings
from edgephm.errors import InputError
from edgephm.reading import Invalid
from edgephm.sources.contract import Measured, News, Remember, Unreadable
from edgephm.sources.mqtt.devices import NothingToReadError, OtherDeviceError, TwoDevicesError
from edgephm.sources.mqtt.keys import steps_of
from edgephm.sources.mqtt.payload import Learned, PayloadReader, Report, Understood
from edgephm.sources.mqtt.quality import MARKED
from edgephm.sources.mqtt.sparkplug import Birth, BirthError, Sparkplug
from edgephm.sources.names import heading_of
from edgephm.times import DAY, HOUR

_REFUSALS_FOR_ALARM = 3  # in a row
_SECOND_DEVICE_STANDS = DAY  # after it was last heard

log = logging.getLogger(__name__)


class Message(NamedTuple):
    topic: str
    payload: bytes | bytearray
    retained: bool = False
    resent: bool = False


class _Memory(Struct, omit_defaults=True):
    topics: list[str] = []
    choices: tuple[str | None, dict[str, str]] | None = None  # the `device` and `fields` under which it has learned
    learned: Learned = field(default_factory=Learned)
    second_device_at: float | None = None
    gathering: Report | None = None  # the gases so far, where each has its own topic
    gathered: Report | None = None  # the last such reading
    birth: Birth = field(default_factory=Birth)


_encode = msgspec.msgpack.Encoder().encode


class Feed:
    def __init__(
        self, name: str, settings: SubscriptionSettings, zone: tzinfo, saved: bytes, tell: Callable[[News], None]
    ) -> None:
        self.counters: Counter[str] = Counter(bad_payloads=0)
        self._name, self._settings, self._saved, self._tell = name, settings, saved, tell
        self._memory = memory = _restored(saved, settings)
        self._reader = PayloadReader(settings, zone, memory.learned)
        self._gas_of = {topic: quantity for quantity, topic in settings.topics.items()}
        self._sparkplug = Sparkplug(memory.birth, bool(node[2]), self._is_wanted) if (node := settings.node) else None
        self._refusals: Counter[bool] = Counter()  # since the last reading, by whether they may be harmless
        self._is_readable = self._is_unreadable = False  # as last told

    @property
    def gathering(self) -> Report | None:
        return self._memory.gathering

    @property
    def death(self) -> str | None:
        return self._memory.birth.death

    def reconnected(self) -> None:
        if self._sparkplug:
            self._sparkplug.reconnected()

    def understand(self, message: Message) -> Understood:
        """Return what a message says, or raise InputError."""
        if self._sparkplug:
            tags = self._sparkplug.tags(message.topic, message.payload, message.retained)
            try:
                return Understood([]) if tags is None else self._reader.understand(tags)
            except InputError as error:
                if "BIRTH/" in message.topic:
                    raise BirthError(str(error)) from None
                if isinstance(error, NothingToReadError):  # only other metrics have changed
                    return Understood([])
                raise
        if gas := self._gas_of.get(message.topic):
            return self._reader.read_gas(message.payload, gas)
        understood = self._reader.read(message.payload)
        if (cause := _why_unusable(understood.reports)) and not _is_marked(understood.reports):
            raise InputError(cause)
        return understood

    def _is_wanted(self, metric: str) -> bool:
        """Whether any settings could make a reading of a metric, so that a change of `device` needs no rebirth."""
        return metric in self._settings.fields.values() or any(map(heading_of, steps_of(metric)))

    def take(self, message: Message, now: float) -> int:
        """Return how many readings, or parts of them, the message held."""
        reports: list[Report] = []
        if not message.payload:  # how a retained message is deleted
            return 0
        try:
            reports, left_out, untimed = self.understand(message)
        except InputError as error:
            self._refuse(message, error, now)
        else:
            if left_out:
                self.counters["bad_payloads"] += 1
                log.warning("%s: left out part of a message on %s: %s", self._name, message.topic, left_out)
            if untimed:
                log.warning("%s: stamped on arrival; if %r is the time, name it in `fields`", self._name, untimed)
            for report in reports:
                if message.retained and report.time is None:
                    self.counters["retained_without_time"] += 1  # it could be years old
                elif self._gas_of:
                    self._gather(report, message.retained or message.resent, now)
                else:
                    self._deliver(report, now)
        self._remember()
        return len(reports)

    def _refuse(self, message: Message, error: InputError, now: float) -> None:
        memory = self._memory
        if not (isinstance(error, OtherDeviceError) and memory.learned.device.has_gas):
            self.counters["bad_payloads"] += 1
            log.warning("%s: refused a message on %s: %s", self._name, message.topic, error)
        if isinstance(error, TwoDevicesError) and abs(now - (memory.second_device_at or -math.inf)) > HOUR:
            memory.second_device_at = now
        self._count_against(error)

    def _count_against(self, error: InputError) -> None:
        self._refusals[isinstance(error, NothingToReadError)] += 1
        is_sure = self._refusals[False] >= _REFUSALS_FOR_ALARM or isinstance(error, TwoDevicesError | BirthError)
        if (is_sure or self._refusals.total() >= _REFUSALS_FOR_ALARM) and not self._is_unreadable:
            self._is_readable, self._is_unreadable = False, is_sure
            self._tell(Unreadable(self._name, str(error), may_be_harmless=not is_sure))

    def _deliver(self, report: Report, now: float) -> None:
        found = {quantity: value for quantity, value in report.found.items() if value == value}
        if found:
            self._tell(Measured(self._name, found, "delivered" if report.time is None else "own", report.time))
        if cause := _why_unusable([report]):
            self._count_against(InputError(cause))
        elif self._refusals or not self._is_readable:
            self._recover(now)

    def _recover(self, now: float) -> None:
        memory = self._memory
        self._refusals.clear()
        if not self._is_readable and abs(now - (memory.second_device_at or -math.inf)) > _SECOND_DEVICE_STANDS:
            self._is_readable, self._is_unreadable, memory.second_device_at = True, False, None
            self._tell(Unreadable(self._name, None))

    def _gather(self, report: Report, may_be_repeat: bool, now: float) -> None:
        """The part so far is committed, and so acknowledged: a broker may hold back the rest until it is."""
        memory, within = self._memory, self._settings.gather
        if may_be_repeat and any(_holds(each, report, within) for each in (memory.gathering, memory.gathered) if each):
            return
        if memory.gathering and not memory.gathering.goes_with(report, within):
            self.finish_gathering(now)
        memory.gathering = memory.gathering.joined(report) if memory.gathering else report
        if len(memory.gathering.found) == len(self._gas_of):
            self.finish_gathering(now)

    def finish_gathering(self, now: float) -> None:
        if report := self._memory.gathering:
            self._memory.gathering, self._memory.gathered = None, report
            self._deliver(report, now)
            self._remember()

    def _remember(self) -> None:
        if (saved := _encode(self._memory)) != self._saved:
            self._saved = saved
            self._tell(Remember(self._name, saved))


def _holds(whole: Report, part: Report, within: float) -> bool:
    is_near = whole.time is None or part.time is None or 0 <= whole.time - part.time <= within
    return is_near and all(whole.found.get(quantity) == value for quantity, value in part.found.items())


def _why_unusable(reports: list[Report]) -> str | None:
    cause = None
    for report in reports:
        for name, value in report.found.items():
            if isinstance(value, Invalid):
                cause = cause or f"{name} is {value.raw!r}: {value.reason}"
            elif value == value:
                return None
    return cause or "the payload has no value"


def _is_marked(reports: list[Report]) -> bool:
    """Whether the sender itself says that values are bad, which is worth keeping as a reading."""
    invalid = (value for report in reports for value in report.found.values() if isinstance(value, Invalid))
    return any(value.reason.startswith(MARKED) for value in invalid)


def _restored(saved: bytes, settings: SubscriptionSettings) -> _Memory:
    fresh = _Memory(settings.all_topics, (settings.device, settings.fields))
    try:
        memory = msgspec.msgpack.decode(saved, type=_Memory)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return fresh
    if memory.topics != fresh.topics:
        return fresh
    if memory.choices != fresh.choices:
        fresh.birth, fresh.gathering = memory.birth, memory.gathering
        return fresh
    return memory
