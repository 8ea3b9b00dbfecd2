"""Modbus as a source: it carries what the buses' threads find to the event loop."""

import asyncio
import re
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import combinations

from edgephm.config.inputs import ModbusSettings, table_of
from edgephm.config.settings import Settings
from edgephm.reading import Instrument
from edgephm.sources.contract import Alive, Host, News, Source
from edgephm.sources.modbus.monitor import ModbusMonitor, by_bus, resolve
from edgephm.sources.modbus.poller import Poller
from edgephm.sources.modbus.profile import profile_for
from edgephm.times import spoken

_MAX_WAITING_POLLS = 1000


class ModbusSource(Source[ModbusSettings]):
    def __init__(self, inputs: Mapping[str, ModbusSettings], settings: Settings) -> None:
        super().__init__(inputs, settings)
        self._monitors = {monitor.name: monitor for monitor in resolve(inputs, settings)}
        self._poller: Poller | None = None

    @staticmethod
    def instrument(table: ModbusSettings) -> Instrument:
        return profile_for(table).instrument

    def quantities(self, name: str) -> Collection[str]:
        return self._monitors[name].profile.values

    def warnings(self) -> Iterable[str]:
        return warnings(self.inputs)

    def start(self, host: Host) -> None:
        loop = asyncio.get_running_loop()
        self._room = room = threading.Semaphore(_MAX_WAITING_POLLS)

        def post(*news: News) -> None:
            room.acquire()  # a bus's thread waits here if the core falls behind
            loop.call_soon_threadsafe(tell, news)

        def tell(news: tuple[News, ...]) -> None:
            room.release()
            if self._poller is poller:
                for each in news:
                    host.tell(each)
                if not isinstance(news[0], Alive):
                    host.settle()

        self._poller = poller = Poller(self._monitors.values(), host.saved, post)
        poller.start()

    def stop(self) -> None:
        poller, self._poller = self._poller, None
        if poller:
            self._room.release(_MAX_WAITING_POLLS)  # no bus may be left waiting
            poller.stop()

    def stalled(self) -> Iterable[str]:
        return poller.stalled() if (poller := self._poller) else ()

    def counters(self, name: str) -> Mapping[str, int]:
        return poller.counters(name) if (poller := self._poller) else {}


def warnings(monitors: Mapping[str, ModbusSettings]) -> list[str]:
    """Return what is valid, but would probably be regretted. An unusable monitor raises InputError."""
    resolved = resolve(monitors)
    found = [(monitor, warning) for monitor in resolved for warning in _about_monitor(monitor)]
    for bus in by_bus(resolved):
        first_warnings: dict[str, tuple[ModbusMonitor, str]] = {}
        for earlier, monitor in combinations(bus, 2):
            if warning := _about_neighbours(monitor, earlier):
                first_warnings.setdefault(monitor.name, (monitor, warning))
        found += first_warnings.values()
    return [f"{table_of(monitor.name, 'modbus')}: {warning}" for monitor, warning in found]


def _about_monitor(monitor: ModbusMonitor) -> Iterator[str]:
    if re.fullmatch(r"/dev/tty(USB|ACM)\d+", path := monitor.endpoint.place):
        yield f"{path} can become another adapter's name after a reboot or replug; use its link in /dev/serial/by-id"
    if monitor.poll > monitor.profile.cycle:
        yield f"poll is longer than the monitor's cycle of {spoken(monitor.profile.cycle)}, so readings will be missed"


def _about_neighbours(monitor: ModbusMonitor, other: ModbusMonitor) -> str | None:
    if monitor.unit == other.unit and monitor.profile.values == other.profile.values:
        return f"it reads the same registers of the same unit as {other.name}"
    if monitor.endpoint.is_serial and monitor.line != other.line:
        return (
            f"it is set to {monitor.line}, and {other.name} on the same port to {other.line}; "
            "the port is switched for each poll, but a line is more reliable with one setting"
        )
    return None
