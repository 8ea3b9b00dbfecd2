"""Serves simulated monitors on a pseudo-terminal or a TCP port, from a thread of its own."""

import asyncio
import contextlib
import os
import socket
import termios
import threading
import tty
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from edgephm.config.modbus import parse_url
from edgephm.errors import InputError
from edgephm_sim.modbus.frames import take_request
from edgephm_sim.modbus.monitor import SimulatedMonitor
from edgephm_sim.modbus.responder import LineFaults, Responder

_OUTPUT_SPEED = 5  # its place in the list that termios gives


@dataclass(eq=False)
class _Peer:
    descriptor: int
    last_activity: float
    pending: bytearray = field(default_factory=bytearray)


class SimulatedLine:
    """Use it as a context manager, and give `url` to the daemon.

    `tcp://127.0.0.1:0` takes a free port. `rtu:///tmp/monitor` makes that path a link to a new pseudo-terminal, as udev
    would for an adapter.
    """

    def __init__(
        self, url: str, monitors: Iterable[SimulatedMonitor], faults: LineFaults | None = None, seed: int = 0
    ) -> None:
        try:
            self._endpoint = parse_url(url)
        except ValueError as error:
            raise InputError(f"{url!r}: {error}") from None
        self.requests: deque[bytes] = deque(maxlen=1000)  # the latest: unit, function and data
        self.connections = 0  # accepted so far
        self._responder = Responder(self._endpoint.framing, monitors, faults or LineFaults(), seed)
        self._peers: list[_Peer] = []
        self._listener: socket.socket | None = None
        self._terminal: int | None = None  # held open, so that the line outlives each master

    @property
    def url(self) -> str:
        return str(self._endpoint)

    @property
    def injected(self) -> Counter[str]:
        """How often each fault has struck."""
        return self._responder.injected

    def __enter__(self) -> Self:
        self._loop = asyncio.SelectorEventLoop()
        try:
            self._plug()
        except InputError:
            self._loop.close()
            raise
        self._thread = threading.Thread(target=self._loop.run_forever, name=f"simulated {self.url}", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._unplug()
        self._loop.close()

    def set_faults(self, faults: LineFaults) -> None:
        self._responder.faults = faults

    def unplug(self) -> None:
        self._call(self._unplug)

    def plug(self) -> None:
        self._call(self._plug)

    def _call(self, action: Callable[[], None]) -> None:
        async def run() -> None:
            action()

        asyncio.run_coroutine_threadsafe(run(), self._loop).result()

    def _plug(self) -> None:
        if self._listener or self._terminal is not None:
            return
        try:
            if self._endpoint.is_serial:
                self._open_terminal(Path(self._endpoint.place))
            else:
                self._listen()
        except OSError as error:
            self._unplug()
            raise InputError(f"cannot serve on {self.url}: {error.strerror}") from None

    def _open_terminal(self, link: Path) -> None:
        if os.path.lexists(link) and not (link.is_symlink() and link.readlink().is_relative_to("/dev/pts")):
            raise InputError(f"{link} exists; give a new path, which becomes a link to a pseudo-terminal")
        controller, self._terminal = os.openpty()
        tty.setraw(self._terminal)
        self._add_peer(controller)
        link.unlink(missing_ok=True)
        link.symlink_to(os.ttyname(self._terminal))

    def _listen(self) -> None:
        _, host, port = self._endpoint
        self._listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        self._listener.setblocking(False)
        self._endpoint = self._endpoint._replace(port=self._listener.getsockname()[1])
        self._loop.add_reader(self._listener, self._accept, self._listener)

    def _unplug(self) -> None:
        if self._terminal is not None:
            with contextlib.suppress(OSError):
                Path(self._endpoint.place).unlink()
            os.close(self._terminal)
        if self._listener:
            self._loop.remove_reader(self._listener)
            self._listener.close()
        self._listener = self._terminal = None
        for peer in self._peers[:]:
            self._drop(peer)

    def _accept(self, listener: socket.socket) -> None:
        for peer in self._peers[:]:  # one that has just left frees its place
            self._receive(peer)
        with contextlib.suppress(OSError), listener.accept()[0] as connection:
            if len(self._peers) < self._responder.faults.max_connections:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.connections += 1
                self._add_peer(connection.detach())

    def _add_peer(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self._peers.append(peer := _Peer(descriptor, self._loop.time()))
        self._loop.add_reader(descriptor, self._receive, peer)

    def _drop(self, peer: _Peer) -> None:
        self._peers.remove(peer)
        self._loop.remove_reader(peer.descriptor)
        os.close(peer.descriptor)

    def _receive(self, peer: _Peer) -> None:
        if peer not in self._peers:
            return
        try:
            received = os.read(peer.descriptor, 4096)
        except BlockingIOError:
            return
        except OSError:
            received = b""
        if not received:
            self._drop(peer)
        elif self._hears(peer):
            peer.pending += received
            self._answer(peer)

    def _hears(self, peer: _Peer) -> bool:
        faults = self._responder.faults
        if faults.baud and self._terminal is not None:
            speed = termios.tcgetattr(self._terminal)[_OUTPUT_SPEED]
            if speed != getattr(termios, f"B{faults.baud}", None):
                return False
        return self._loop.time() - peer.last_activity >= faults.needs_pause

    def _answer(self, peer: _Peer) -> None:
        while request := take_request(self._endpoint.framing, peer.pending):
            self.requests.append(request.message)
            if self._responder.strikes("unplug"):
                self._unplug()
                self._loop.call_later(self._responder.faults.unplug_for, self._plug)
                return
            for time, content in self._responder.respond(request, self._loop.time()):
                self._loop.call_at(time, self._send, peer, content)

    def _send(self, peer: _Peer, content: bytes) -> None:
        if content and peer in self._peers:
            peer.last_activity = self._loop.time()
            with contextlib.suppress(OSError):  # nobody is listening
                os.write(peer.descriptor, content)
