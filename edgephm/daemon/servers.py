"""The web and SCADA servers. Neither is a reason to stop watching transformers, so one that fails is tried again."""

import logging
from collections.abc import Callable
from typing import Protocol

from edgephm.daemon import problems
from edgephm.daemon.plan import Plan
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
    def __init__(self, plan: Plan, status: Callable[[], GatewayStatus]) -> None:
        self._plan = plan
        self._status = status
        self._wanted = [name for name, wanted in (("web", plan.settings.web), ("SCADA", plan.settings.scada)) if wanted]
        self._running: dict[str, Server] = {}

    def _make(self, name: str) -> Server:
        """Each is imported only if it is configured, to save memory."""
        settings = self._plan.settings
        if name == "web" and settings.web:
            from edgephm.outputs.web.access import Access
            from edgephm.outputs.web.server import WebServer
            from edgephm.outputs.web.site import Site

            site = Site(Access(settings.web), self._status, settings.state_dir / DATABASE, settings.zone)
            return WebServer(settings.web, site)
        assert settings.scada
        from edgephm.outputs.scada import ScadaServer

        return ScadaServer(settings.scada, self._status)

    def keep_running(self) -> problems.Problem | None:
        problem = None
        for name in self._wanted:
            if name in self._running and not self._running[name].alive:
                self._running.pop(name).stop()
            if name not in self._running:
                try:
                    server = self._make(name)
                    server.start()
                    self._running[name] = server
                except InputError as error:
                    log.warning("%s server: %s", name, error)
                    problem = problems.server_down(name, error)
        return problem

    def stop(self) -> None:
        for server in self._running.values():
            server.stop()
