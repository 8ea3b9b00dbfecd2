"""What the servers that send events share: a thread each, which sleeps until a master speaks or the core commits."""

import asyncio
import contextlib
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from typing import ClassVar, NamedTuple

from edgephm.config.scada import PROTOCOLS, ScadaSettings
from edgephm.outputs.scada.events import CORE_IS_LATE_AFTER, EventBatch, PointTable
from edgephm.outputs.scada.listening import ListeningSocket

log = logging.getLogger(__name__)


class ProtocolCursor(NamedTuple):
    """A protocol's durable place in the journal. Both are safe on any thread."""

    place: Callable[[], int]
    confirm: Callable[[EventBatch], None]


@contextlib.asynccontextmanager
async def paced() -> AsyncIterator[None]:
    """Rest for as long as the work took, so that no flood keeps the interpreter from the alarms or other masters."""
    began = time.thread_time()
    yield
    await asyncio.sleep(time.thread_time() - began)


class Outstation(ABC):
    protocol: ClassVar[str]

    def __init__(self, settings: ScadaSettings, table: PointTable, cursor: ProtocolCursor) -> None:
        self.settings, self.table, self.cursor = settings, table, cursor
        self._thread: threading.Thread | None = None
        self._committed, self._stopping = asyncio.Event(), asyncio.Event()

    @abstractmethod
    async def serve(self, listener: ListeningSocket) -> None:
        """Serve until cancelled."""

    @property
    def alive(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self) -> None:
        self._listener = ListeningSocket(self.settings, self.protocol)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name=self.protocol, daemon=True)
        self._thread.start()
        self.table.watchers.append(self._wake)

    def stop(self) -> None:
        if self._thread:
            self.table.watchers.remove(self._wake)
            self._call(self._stopping.set)
            self._listener.shut()
            self._thread.join()
            self._thread = None

    async def commit(self) -> None:
        """Wait until there may be something to send."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CORE_IS_LATE_AFTER):
                await self._committed.wait()

    def _wake(self) -> None:
        self._call(self._end_waits)

    def _end_waits(self) -> None:
        self._committed.set()
        self._committed.clear()

    def _call(self, action: Callable[[], None]) -> None:
        with contextlib.suppress(RuntimeError):  # its loop has failed, and the daemon will start another
            self._loop.call_soon_threadsafe(action)

    def _run(self) -> None:
        try:
            with self._listener, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._serve_until_stopped())
        except Exception:
            log.exception("%s: the server failed", PROTOCOLS[self.protocol].title)

    async def _serve_until_stopped(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                serving = tasks.create_task(self.serve(self._listener))
                await self._stopping.wait()
                self._listener.shut()  # a library would wait for a stalled master to read the rest
                serving.cancel()
        finally:
            self._listener.shut()
