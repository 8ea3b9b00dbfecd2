"""Answers Modbus TCP reads on one thread, which sleeps until a client speaks.

pymodbus's server has no limit on clients and no list of who may connect, and a read-only server needs little else.
"""

import contextlib
import ipaddress
import logging
import selectors
import socket
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from edgephm.config.network import split_address
from edgephm.config.scada import BLOCK_REGISTERS, ScadaSettings
from edgephm.errors import InputError
from edgephm.outputs.scada.points import REGISTER_BYTES, block_image, block_owners
from edgephm.records.status import GatewayStatus

_HEADER = struct.Struct(">HHHB")  # transaction, protocol, length of what follows it, unit
_READ = struct.Struct(">BHH")  # function, address, count
_READ_FUNCTIONS = (3, 4)  # holding and input registers are the same here
_MAX_COUNT, _MAX_PDU_BYTES = 125, 253
_EXCEPTION_FLAG = 0x80
_ILLEGAL_FUNCTION, _ILLEGAL_ADDRESS, _ILLEGAL_VALUE, _DEVICE_FAILURE = 1, 2, 3, 4
_SNAPSHOT_SECONDS = 1.0  # however fast clients poll, the daemon is asked no more often than this

log = logging.getLogger(__name__)


class Registers:
    """Turns a request into its answer."""

    def __init__(self, settings: ScadaSettings, status: Callable[[], GatewayStatus]) -> None:
        self._owners = block_owners(settings.blocks)
        self._status = status
        self._snapshot: GatewayStatus | None = None
        self._expiry = 0.0
        self._images: dict[int, bytes] = {}

    def answer(self, request: bytes, now: float) -> bytes:
        function = request[0]
        if function not in _READ_FUNCTIONS:
            return _refusal(function, _ILLEGAL_FUNCTION)
        if len(request) != _READ.size:
            return _refusal(function, _ILLEGAL_VALUE)
        _, address, count = _READ.unpack(request)
        if not 1 <= count <= _MAX_COUNT:
            return _refusal(function, _ILLEGAL_VALUE)
        blocks = range(address // BLOCK_REGISTERS, (address + count - 1) // BLOCK_REGISTERS + 1)
        if any(block not in self._owners for block in blocks):
            return _refusal(function, _ILLEGAL_ADDRESS)
        try:
            image = b"".join(self._image(block, now) for block in blocks)
        except Exception:
            log.exception("SCADA: cannot get the status")
            return _refusal(function, _DEVICE_FAILURE)
        start, size = address % BLOCK_REGISTERS * REGISTER_BYTES, count * REGISTER_BYTES
        return bytes((function, size)) + image[start : start + size]

    def _image(self, block: int, now: float) -> bytes:
        if not self._snapshot or now >= self._expiry:
            self._snapshot, self._expiry, self._images = self._status(), now + _SNAPSHOT_SECONDS, {}
        if block not in self._images:
            self._images[block] = block_image(self._snapshot, self._owners[block])
        return self._images[block]


def _refusal(function: int, code: int) -> bytes:
    return bytes((function | _EXCEPTION_FLAG, code))


@dataclass
class _Client:
    unread: bytearray = field(default_factory=bytearray)
    last_request: float = 0.0


class ScadaServer:
    def __init__(self, settings: ScadaSettings, status: Callable[[], GatewayStatus]) -> None:
        self._settings = settings
        self._registers = Registers(settings, status)
        self._clients: dict[socket.socket, _Client] = {}
        self._thread: threading.Thread | None = None

    @property
    def alive(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self) -> None:
        host, port = split_address(self._settings.listen)
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            raise InputError(f"scada.listen: cannot listen on {self._settings.listen}: {error.strerror}") from None
        listener.setblocking(False)
        self._stop_writer, stop_reader = socket.socketpair()
        self._thread = threading.Thread(target=self._serve, args=(listener, stop_reader), name="scada", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        if self._thread:
            self._stop_writer.close()
            self._thread.join()
            self._thread = None

    def _serve(self, listener: socket.socket, stop_reader: socket.socket) -> None:
        with listener, stop_reader, selectors.DefaultSelector() as self._selector:
            self._selector.register(listener, selectors.EVENT_READ)
            self._selector.register(stop_reader, selectors.EVENT_READ)
            while stop_reader not in (ready := [key.fileobj for key, _ in self._selector.select()]):
                for connection in self._clients.keys() & ready:
                    self._attend(connection)
                if listener in ready:
                    self._accept(listener)
            for connection in list(self._clients):
                self._drop(connection)

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):  # the client has already gone
            connection, (host, *_) = listener.accept()
            peer = ipaddress.ip_address(host)
            if not self._settings.admits(peer):
                log.warning("%s: refusing %s, which is not in scada.allow", "SCADA", peer)
                connection.close()
                return
            # An RTU that reboots leaves its old connection open, so the quietest gives way: first any that never spoke.
            if len(self._clients) >= self._settings.max_clients:
                self._drop(min(self._clients, key=lambda other: self._clients[other].last_request))
            connection.setblocking(False)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._selector.register(connection, selectors.EVENT_READ)
            self._clients[connection] = _Client()

    def _attend(self, connection: socket.socket) -> None:
        """A client that sends anything but Modbus, or does not read its answers, is dropped."""
        client = self._clients[connection]
        try:
            if not (received := connection.recv(4096)):
                raise ConnectionError
            client.unread += received
            connection.sendall(self._answers(client))
        except OSError:
            self._drop(connection)

    def _answers(self, client: _Client) -> bytes:
        answers = b""
        while len(client.unread) >= _HEADER.size:
            transaction, protocol, length, unit = _HEADER.unpack_from(client.unread)
            if protocol != 0 or not 1 < length <= 1 + _MAX_PDU_BYTES:
                raise ConnectionError
            if len(client.unread) < (end := _HEADER.size + length - 1):
                break
            client.last_request = time.monotonic()
            answer = self._registers.answer(bytes(client.unread[_HEADER.size : end]), client.last_request)
            answers += _HEADER.pack(transaction, protocol, 1 + len(answer), unit) + answer
            del client.unread[:end]
        return answers

    def _drop(self, connection: socket.socket) -> None:
        self._selector.unregister(connection)
        del self._clients[connection]
        connection.close()
