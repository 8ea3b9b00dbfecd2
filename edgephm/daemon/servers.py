"""The web and SCADA servers. Neither is a reason to stop watching transformers, so one that fails is tried again."""

import logging
from collections.abc import Callable
from typing import Protocol

from edgephm.config.scada import PROTOCOLS
from edgephm.daemon import problems
from edgephm.daemon.core import Core
from edgephm.daemon.startup import Plan
from edgephm.errors import InputError
from edgephm.records.status import GatewayStatus
from edgephm.store.database import DATABASE

log = logging.getLogger(__name__)


class Server(Protocol):
    @property
    def alive(self) -> bool: ...
    def start(self) -> None: ...
    def stop(self) -> None: ...


class Servers:
    def __init__(
        self, plan: Plan, core: Core, status: Callable[[], GatewayStatus], flush_soon: Callable[[], None]
    ) -> None:
        self._plan = plan
        self._status = status
        web, scada = plan.settings.web, plan.settings.scada
        self._control_room = None
        if scada:
            from edgephm.daemon.control_room import ControlRoom

            self._control_room = ControlRoom(scada, core, status, flush_soon)
        self._wanted = [*(["web"] if web else []), *(scada.served if scada else [])]
        self._running: dict[str, Server] = {}

    def _make(self, name: str) -> Server:
        """Each is imported only if it is configured, to save memory."""
        settings = self._plan.settings
        if name == "web" and settings.web:
            from edgephm.outputs.web.server import WebServer
            from edgephm.outputs.web.site import Site, SiteAccess

            site = Site(SiteAccess(settings.web), self._status, settings.state_dir / DATABASE, settings.zone)
            return WebServer(settings.web, site)
        assert self._control_room
        return self._control_room.server(name)

    def show(self) -> None:
        """Call after each commit, whether or not it worked."""
        if self._control_room:
            self._control_room.show()

    def keep_running(self) -> problems.Problem | None:
        causes: dict[str, object] = {}
        for name in self._wanted:
            title = PROTOCOLS[name].title if name in PROTOCOLS else name
            if name in self._running and not self._running[name].alive:
                self._running.pop(name).stop()
                causes[title] = "it failed, as the log shows, and is being started again"
            if name not in self._running:
                try:
                    server = self._make(name)
                    server.start()
                    self._running[name] = server
                except (InputError, ImportError) as error:
                    log.warning("%s server: %s", title, error)
                    causes[title] = error
        return problems.servers_down(causes) if causes else None

    def stop(self) -> None:
        for server in self._running.values():
            server.stop()
