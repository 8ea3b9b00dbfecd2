"""Polls every monitor, with one thread for each bus."""

import contextlib
import math
import socket
import threading
import time
from collections.abc import Iterable, Mapping

from edgephm.sources.contract import News
from edgephm.sources.modbus.monitor import Monitor, by_bus
from edgephm.sources.modbus.port import Port, Stopped
from edgephm.sources.modbus.unit import Emit, Unit

STALL_GRACE = 60.0  # on top of all that a step may take; a name look-up has no timeout of ours
_STOP_WAIT = 0.5


class Poller:
    def __init__(self, monitors: Iterable[Monitor], memory: Mapping[str, bytes], emit: Emit) -> None:
        """`emit` is called on the buses' threads, and may block."""
        self._buses = [_Bus(members, memory, emit) for members in by_bus(monitors)]
        self._units = {unit.monitor.name: unit for bus in self._buses for unit in bus.units}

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
        return self._units[name].counters


class _Bus:
    def __init__(self, monitors: list[Monitor], memory: Mapping[str, bytes], emit: Emit) -> None:
        self.name = str(monitors[0].endpoint)
        self.thread = threading.Thread(target=self._run, name=self.name, daemon=True)
        self.progress_by = math.inf
        self._emit = emit
        self._port = Port()
        self._stop_switch: socket.socket | None = None
        self._stopping = False
        self.units = [Unit(monitor, self._port, memory.get(monitor.name), self._tell) for monitor in monitors]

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
        due = dict.fromkeys(self.units, time.monotonic())
        try:
            with contextlib.suppress(Stopped), self._port:
                while True:
                    unit = min(due, key=due.__getitem__)
                    self._poll_at(due[unit], unit)
                    due[unit] = unit.next_poll(due[unit], time.monotonic(), shares_bus=len(due) > 1)
        finally:
            self.progress_by = math.inf if self._stopping else -math.inf

    def _poll_at(self, due: float, unit: Unit) -> None:
        self.progress_by = max(due, time.monotonic()) + unit.longest_poll + STALL_GRACE
        unit.count_noise(self._port.wait_until(due))
        unit.poll()
        if unit.monitor.profile.close_after_poll:
            self._port.close()
