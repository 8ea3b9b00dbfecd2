"""The listening socket of every protocol. It decides who may connect, so that no library has to."""

import contextlib
import ipaddress
import logging
import socket
import threading
import time
from collections.abc import Callable
from typing import Any

from edgephm.config.network import split_address
from edgephm.config.scada import PROTOCOLS, ScadaSettings
from edgephm.errors import InputError

_LARGEST_READ = 4096
_LONGEST_GREETING, _LONGEST_REQUEST = 4096, 256 * 1024  # bytes before the first answer, and between two
# After each connection and each full read, so that a flood leaves the interpreter to the alarms.
_PAUSE_SECONDS = 0.002

log = logging.getLogger(__name__)


class MasterSocket(socket.socket):
    """One master's connection. Junk gets no answer, so what has been answered is a master."""

    def __init__(self, connection: socket.socket, on_first_answer: Callable[[], None]) -> None:
        super().__init__(fileno=connection.detach())
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.answered_at = 0.0
        self._on_first_answer, self._allowance = on_first_answer, _LONGEST_GREETING
        self._is_hung_up = False

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        received = super().recv(min(size, _LARGEST_READ), flags)
        self._allowance -= len(received)
        if self._allowance < 0 or self._is_hung_up:
            raise ConnectionAbortedError
        if len(received) == _LARGEST_READ:
            time.sleep(_PAUSE_SECONDS)
        return received

    def send(self, data: Any, flags: int = 0, /) -> int:
        self._answering()
        return super().send(data, flags)

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        self._answering()
        super().sendall(data, flags)

    def _answering(self) -> None:
        is_first = not self.answered_at
        if is_first and self._allowance == _LONGEST_GREETING:  # a test frame, to a client that has said nothing
            return
        self.answered_at, self._allowance = time.monotonic(), _LONGEST_REQUEST
        if is_first:
            self._on_first_answer()

    def hang_up(self) -> None:
        """Safe on any thread: whoever serves it finds it ended, and closes it."""
        self._is_hung_up = True
        with contextlib.suppress(OSError):
            self.shutdown(socket.SHUT_RDWR)


class ListeningSocket(socket.socket):
    def __init__(self, settings: ScadaSettings, protocol: str) -> None:
        listen = settings.served[protocol]
        host, port = split_address(listen)
        try:
            bound = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            key = "scada.listen" if protocol == "modbus" else f"scada.{protocol}.listen"
            raise InputError(f"{key}: cannot listen on {listen}: {error.strerror}") from None
        super().__init__(fileno=bound.detach())
        self.setblocking(False)
        self._settings, self._title = settings, PROTOCOLS[protocol].title
        self._connections: list[MasterSocket] = []
        self._lock = threading.Lock()  # a connection may be served on a thread of its own
        self._is_shut = False

    def listen(self, backlog: int = 0, /) -> None:
        """It is listening already. So asyncio's `backlog` sets only how many it accepts before serving the others."""

    def accept(self) -> tuple[MasterSocket, Any]:
        """Raises ConnectionAbortedError for a stranger, as for a client that has already gone."""
        time.sleep(_PAUSE_SECONDS)
        connection, address = super().accept()
        if self._is_shut:
            connection.close()
            raise ConnectionAbortedError
        if not self._settings.admits(peer := ipaddress.ip_address(address[0])):
            log.warning("%s: refusing %s, which is not in scada.allow", self._title, peer)
            connection.close()
            raise ConnectionAbortedError
        master = MasterSocket(connection, lambda: self._make_room(self._settings.max_clients, among_masters=True))
        self._make_room(self._settings.max_clients - 1, among_masters=False)
        with self._lock:
            self._connections.append(master)
        return master, address

    def _make_room(self, most: int, among_masters: bool) -> None:
        """An RTU that reboots leaves its old connection open, so the quietest gives way: first any that never spoke.

        A master gives way only to another. Until a newcomer has shown that it is one, it is one over the limit.
        """
        with self._lock:
            self._connections = [each for each in self._connections if each.fileno() >= 0]
            if len(self._connections) > most:
                quietest = min(self._connections, key=lambda each: each.answered_at)
                if among_masters or not quietest.answered_at:
                    self._connections.remove(quietest)
                    quietest.hang_up()

    def shut(self) -> None:
        """End every connection, and take no more."""
        self._is_shut = True
        for master in self._connections.copy():
            master.hang_up()
