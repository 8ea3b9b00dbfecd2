"""Polls one monitor, and keeps the state of its link."""

import logging
import time
from typing import Protocol

from edgephm.reading import LABELS, Invalid
from edgephm.sources.contract import Alive, Found, LinkChange, Measured, News, Remember
from edgephm.sources.modbus.blocks import plan_requests
from edgephm.sources.modbus.client import BUSY_PAUSES, Client
from edgephm.sources.modbus.failures import RequestError
from edgephm.sources.modbus.monitor import Monitor
from edgephm.sources.modbus.port import Port
from edgephm.sources.modbus.registers import decode
from edgephm.sources.modbus.serial_port import other_users
from edgephm.sources.polling import FAILURES_FOR_DOWN, LONGEST_RETRY, Link, Sampler, agreed
from edgephm.sources.thinning import has_moved
from edgephm.times import HOUR, MINUTE

_COUNTERS = (
    "polls",
    "failed_polls",
    "port_errors",
    "timeouts",
    "bad_replies",
    "exceptions",
    "noise_bytes",
    "unconfirmed",
)
_MOST_READS = 3  # of the whole map, in one poll
_MOST_BACK_OFF, _LONGEST_BACK_OFF = 8, 5 * MINUTE

log = logging.getLogger(__name__)


class Emit(Protocol):
    def __call__(self, *news: News) -> None:
        """Pass on news that must be committed together."""


class Unit:
    def __init__(self, monitor: Monitor, port: Port, memory: bytes | None, emit: Emit) -> None:
        self.monitor = monitor
        self._emit = emit
        self._client = Client(port, monitor)
        self._requests = plan_requests(monitor.profile)
        self._sampler = Sampler(monitor.profile, memory, time.monotonic(), time.time())
        self._metered = monitor.profile.metered
        self._last_confirmed: Found = {}
        self._link = Link()
        self._logged: dict[str, float] = {}

    @property
    def counters(self) -> dict[str, int]:
        return {name: self._client.counters[name] for name in _COUNTERS}

    @property
    def longest_poll(self) -> float:
        profile = self.monitor.profile
        # Connecting, the reply and the quiet period may each take a timeout.
        exchange = 3 * profile.timeout + profile.request_pause + profile.connect_pause
        exchange += len(BUSY_PAUSES) * (profile.timeout + profile.request_pause) + sum(BUSY_PAUSES)
        return (_MOST_READS * len(self._requests) + 1) * exchange  # the one is for listening afterwards

    def next_poll(self, due: float, now: float, *, shares_bus: bool) -> float:
        """Return when to poll again, after the poll that was `due` has ended."""
        poll = self.monitor.poll
        if self._link.up and not self._link.failures:
            return max(due + poll, now)
        retry = min(poll, LONGEST_RETRY)
        if shares_bus and self._link.failures >= FAILURES_FOR_DOWN:
            # Each try at a dead unit costs its neighbours a timeout and the quiet period.
            factor = min(2 * (self._link.failures - FAILURES_FOR_DOWN + 1), _MOST_BACK_OFF)
            return now + min(factor * max(retry, 2 * self.monitor.profile.timeout), _LONGEST_BACK_OFF)
        return now + retry

    def count_noise(self, stray: bytes) -> None:
        self._client.counters["noise_bytes"] += len(stray)

    def poll(self) -> None:
        try:
            self._take(self._read())
            self._succeeded()
        except RequestError as error:
            self._failed(str(error))
        except Exception as error:  # noqa: BLE001  (a bug must neither end the polling nor pass for health)
            self._failed(f"internal error: {error!r}", error)
        finally:
            self._client.counters["polls"] += 1

    def _read(self, *, backwards: bool = False) -> Found:
        requests = reversed(self._requests) if backwards else self._requests
        return decode(self.monitor.profile, self._client.read_all(requests))

    def _confirmed(self, first: Found) -> Found | None:
        """Read it all again: backwards, so that replies which run one request behind cannot agree with themselves."""
        second = self._read(backwards=True)
        confirmed = second if second == first else agreed(first, second, self._read())
        self._client.expect_silence()
        return confirmed

    def _take(self, found: Found) -> None:
        now = time.monotonic()  # read once, or a cycle that ends in between would let an unconfirmed poll through
        is_meter = self._metered == found.keys()
        has_leapt = any(has_moved(name, self._last_confirmed.get(name), found[name]) for name in self._metered)
        if has_leapt or (not is_meter and self._sampler.is_reading(found, now)):
            if (confirmed := self._confirmed(found)) is None:
                self._client.counters["unconfirmed"] += 1
                self._warn("the gases differ from one read to the next, so none is taken")
                return
            found = self._last_confirmed = confirmed
        name = self.monitor.name
        if is_meter:
            self._emit(Measured(name, found, "polled"))
            self._warn_of_invalid(found)
        elif self._sampler.is_reading(found, now):
            memory = self._sampler.memory_with(found, time.time())
            self._emit(Measured(name, found, "polled"), Remember(name, memory))
            self._sampler.taken(found, memory, now)
            self._warn_of_invalid(found)
        else:
            if self._metered:
                self._emit(Measured(name, {quantity: found[quantity] for quantity in self._metered}, "polled"))
            if self._sampler.valid(found):
                self._emit(Alive(name))

    def _succeeded(self) -> None:
        if self._link.succeeded():
            log.info("%s: %s answers", self.monitor.name, self.monitor)
            self._emit(LinkChange(self.monitor.name, True, ""))

    def _failed(self, cause: str, bug: Exception | None = None) -> None:
        self._client.counters["failed_polls"] += 1
        self._warn(cause, bug)
        if self._link.failed():
            self._emit(LinkChange(self.monitor.name, False, f"{self.monitor}: {cause}{other_users(self.monitor)}"))

    def _warn_of_invalid(self, found: Found) -> None:
        by_reason: dict[str, list[str]] = {}
        for quantity, value in found.items():
            if isinstance(value, Invalid):
                by_reason.setdefault(value.reason, []).append(LABELS[quantity])
        for reason, labels in by_reason.items():
            self._warn(f"{', '.join(labels)} invalid: {reason}")

    def _warn(self, cause: str, bug: Exception | None = None) -> None:
        """Log a cause when it is new: not seen for an hour, or for two cycles if that is longer."""
        now, forgotten_after = time.monotonic(), max(HOUR, 2 * self.monitor.profile.cycle, 2 * self.monitor.poll)
        self._logged = {known: seen for known, seen in self._logged.items() if now - seen < forgotten_after}
        if cause not in self._logged:
            log.warning("%s: %s: %s", self.monitor.name, self.monitor, cause, exc_info=bug)
        self._logged[cause] = now
