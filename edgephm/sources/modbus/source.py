"""Modbus as a source: it carries what the buses' threads find to the event loop."""

import asyncio
import threading
from collections.abc import Collection, Iterable, Mapping

from edgephm.config.modbus import ModbusSettings
from edgephm.config.settings import Settings
from edgephm.reading import Instrument
from edgephm.sources.contract import Alive, Host, News, Source
from edgephm.sources.modbus.advice import warnings
from edgephm.sources.modbus.monitor import resolve
from edgephm.sources.modbus.poller import Poller
from edgephm.sources.modbus.profile import profile_for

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

        self._poller = poller = Poller(self._monitors.values(), host.memory, post)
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
