"""The SCADA servers of one configuration, wired to the core. Each is imported only if it is configured."""

import asyncio
import math
import pkgutil
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from edgephm.config.scada import PROTOCOLS, ScadaSettings
from edgephm.daemon.core import Core
from edgephm.outputs.scada.events import EventBatch, PointTable
from edgephm.outputs.scada.outstation import ProtocolCursor
from edgephm.records.status import GatewayStatus

if TYPE_CHECKING:
    from edgephm.daemon.servers import Server

_SHOWN_EVERY = 0.2  # seconds, at the most, however fast commits come


class ControlRoom:
    def __init__(
        self, settings: ScadaSettings, core: Core, status: Callable[[], GatewayStatus], flush_soon: Callable[[], None]
    ) -> None:
        self._settings, self._status, self._flush_soon = settings, status, flush_soon
        self._queue, self._loop = core.store.scada, asyncio.get_running_loop()
        names = {transformer.entry.id: name for name, transformer in core.transformers.items()}
        self._table = PointTable(settings.blocks, names, core.store.path, status)
        self._next_showing = -math.inf
        self._is_owed = False

    def server(self, protocol: str) -> "Server":
        make: Callable[..., Server] = pkgutil.resolve_name(PROTOCOLS[protocol].server)
        if protocol == "modbus":
            return make(self._settings, self._status)
        if not self._table.watchers:
            self._table.show(self._queue.newest)
        cursor = ProtocolCursor(lambda: self._queue.cursors[protocol], partial(self._confirm, protocol))
        return make(self._settings, self._table, cursor)

    def show(self) -> None:
        if not self._table.watchers:
            return
        if (now := self._loop.time()) >= self._next_showing:
            self._next_showing, self._is_owed = now + _SHOWN_EVERY, False
            self._table.show(self._queue.newest)
        elif not self._is_owed:
            self._is_owed = True
            self._loop.call_at(self._next_showing, self._show_what_is_owed)

    def _show_what_is_owed(self) -> None:
        if self._is_owed:
            self._next_showing = -math.inf
            self._flush_soon()

    def _confirm(self, protocol: str, batch: EventBatch) -> None:
        """On a server's thread. Readings wait for the next commit, to spare the disk; an alarm must not ring twice."""
        self._queue.confirm(protocol, batch.place)
        if batch.has_alarm:
            self._loop.call_soon_threadsafe(self._flush_soon)
