"""Polls every monitor, with one thread for each bus, and keeps the state of each one's link."""

import contextlib
import logging
import math
import socket
import threading
import time
from collections.abc import Iterable, Mapping
from typing import Protocol

from edgephm.reading import LABELS, Invalid
from edgephm.sources.contract import Alive, Found, LinkChange, Measured, News, SaveState
from edgephm.sources.modbus.client import BUSY_PAUSES, ModbusClient
from edgephm.sources.modbus.failures import RequestError
from edgephm.sources.modbus.monitor import ModbusMonitor, by_bus
from edgephm.sources.modbus.port import Port, Stopped
from edgephm.sources.modbus.profile import plan_requests
from edgephm.sources.modbus.registers import decode
from edgephm.sources.modbus.serial_port import other_users
from edgephm.sources.polling import FAILURES_FOR_DOWN, Link, Sampler, agreed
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

STALL_GRACE = 60.0  # on top of all that a step may take; a name look-up has no timeout of ours
_STOP_WAIT = 0.5


class Emit(Protocol):
    def __call__(self, *news: News) -> None:
        """Pass on news that must be committed together."""


class MonitorPoller:
    def __init__(self, monitor: ModbusMonitor, port: Port, saved: bytes | None, emit: Emit) -> None:
        self.monitor = monitor
        self._emit = emit
        self._client = ModbusClient(port, monitor)
        self._requests = plan_requests(monitor.profile)
        self._sampler = Sampler(monitor.profile, saved, time.monotonic(), time.time())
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
        next_poll = self._link.next_poll(due, now, self.monitor.poll)
        if shares_bus and self._link.failures >= FAILURES_FOR_DOWN:
            # Each try at a dead unit costs its neighbours a timeout and the quiet period.
            factor = min(2 * (self._link.failures - FAILURES_FOR_DOWN + 1), _MOST_BACK_OFF)
            return now + min(factor * max(next_poll - now, 2 * self.monitor.profile.timeout), _LONGEST_BACK_OFF)
        return next_poll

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
        has_jumped = any(has_moved(name, self._last_confirmed.get(name), found[name]) for name in self._metered)
        if has_jumped or (not is_meter and self._sampler.is_reading(found, now)):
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
            state = self._sampler.state_with(found, time.time())
            self._emit(Measured(name, found, "polled"), SaveState(name, state))
            self._sampler.taken(found, state, now)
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


class Poller:
    def __init__(self, monitors: Iterable[ModbusMonitor], saved: Mapping[str, bytes], emit: Emit) -> None:
        """`emit` is called on the buses' threads, and may block."""
        self._buses = [_Bus(members, saved, emit) for members in by_bus(monitors)]
        self._pollers = {poller.monitor.name: poller for bus in self._buses for poller in bus.pollers}

    def start(self) -> None:
        for bus in self._buses:
            bus.start()

    def stop(self) -> None:
        """Stop at once. A thread that is held in `emit`, or in connecting, is left to end when that returns."""
        for bus in self._buses:
            bus.stop()
        deadline = time.monotonic() + _STOP_WAIT
        for bus in self._buses:
            if bus.thread.is_alive():
                bus.thread.join(max(deadline - time.monotonic(), 0))

    def stalled(self, now: float | None = None) -> list[str]:
        """Name the buses that make no progress. One whose monitors merely fail to answer is making progress."""
        return [bus.name for bus in self._buses if (time.monotonic() if now is None else now) > bus.progress_by]

    def counters(self, name: str) -> dict[str, int]:
        return self._pollers[name].counters


class _Bus:
    def __init__(self, monitors: list[ModbusMonitor], saved: Mapping[str, bytes], emit: Emit) -> None:
        self.name = str(monitors[0].endpoint)
        self.thread = threading.Thread(target=self._run, name=self.name, daemon=True)
        self.progress_by = math.inf
        self._emit = emit
        self._port = Port()
        self._stop_switch: socket.socket | None = None
        self._stopping = False
        self.pollers = [MonitorPoller(monitor, self._port, saved.get(monitor.name), self._tell) for monitor in monitors]

    def start(self) -> None:
        self._stop_switch = self._port.stop_switch()
        self.progress_by = time.monotonic() + STALL_GRACE
        self.thread.start()

    def stop(self) -> None:
        self._stopping = True
        if self._stop_switch:
            self._stop_switch.close()

    def _tell(self, *news: News) -> None:
        if self._stopping:
            raise Stopped
        self._emit(*news)

    def _run(self) -> None:
        due = dict.fromkeys(self.pollers, time.monotonic())
        try:
            with contextlib.suppress(Stopped), self._port:
                while True:
                    poller = min(due, key=due.__getitem__)
                    self._poll_at(due[poller], poller)
                    due[poller] = poller.next_poll(due[poller], time.monotonic(), shares_bus=len(due) > 1)
        finally:
            self.progress_by = math.inf if self._stopping else -math.inf

    def _poll_at(self, due: float, poller: MonitorPoller) -> None:
        self.progress_by = max(due, time.monotonic()) + poller.longest_poll + STALL_GRACE
        poller.count_noise(self._port.wait_until(due))
        poller.poll()
        if poller.monitor.profile.close_after_poll:
            self._port.close()
