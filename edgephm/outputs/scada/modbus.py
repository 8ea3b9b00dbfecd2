"""Answers Modbus TCP reads on one thread, which sleeps until a client speaks.

pymodbus's server has no limit on clients and no list of who may connect, and a read-only server needs little else.
Modbus has no quality, so whatever is unknown has every bit set: -1 as an integer, NaN as a float in either word order.
"""

import contextlib
import logging
import selectors
import socket
import struct
import threading
import time
from collections.abc import Callable

from edgephm.config.scada import BLOCK_REGISTERS, ScadaSettings
from edgephm.outputs.scada.listening import ListeningSocket
from edgephm.outputs.scada.points import block_owners, read_block
from edgephm.records.status import GatewayStatus

_REGISTER_BYTES = 2
_INT16, _FLOAT32 = struct.Struct(">h"), struct.Struct(">f")
_HEADER = struct.Struct(">HHHB")  # transaction, protocol, length of what follows it, unit
_READ = struct.Struct(">BHH")  # function, address, count
_READ_FUNCTIONS = (3, 4)  # holding and input registers are the same here
_MAX_COUNT, _MAX_PDU_BYTES = 125, 253
_EXCEPTION_FLAG = 0x80
_ILLEGAL_FUNCTION, _ILLEGAL_ADDRESS, _ILLEGAL_VALUE, _DEVICE_FAILURE = 1, 2, 3, 4
_SNAPSHOT_SECONDS = 1.0  # however fast clients poll, the daemon is asked no more often than this

log = logging.getLogger(__name__)


def block_image(status: GatewayStatus, block: int, name: str) -> bytes:
    image = bytearray(b"\xff" * _REGISTER_BYTES * BLOCK_REGISTERS)
    for point, sample in read_block(status, block, name, modbus=True).items():
        if sample.is_good and sample.value is not None:
            if point.type == "measurement":
                _FLOAT32.pack_into(image, _REGISTER_BYTES * point.offset, sample.value)
            else:
                _INT16.pack_into(image, _REGISTER_BYTES * point.offset, int(sample.value))
    return bytes(image)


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
        start, size = address % BLOCK_REGISTERS * _REGISTER_BYTES, count * _REGISTER_BYTES
        return bytes((function, size)) + image[start : start + size]

    def _image(self, block: int, now: float) -> bytes:
        if not self._snapshot or now >= self._expiry:
            self._snapshot, self._expiry, self._images = self._status(), now + _SNAPSHOT_SECONDS, {}
        if block not in self._images:
            self._images[block] = block_image(self._snapshot, block, self._owners[block])
        return self._images[block]


def _refusal(function: int, code: int) -> bytes:
    return bytes((function | _EXCEPTION_FLAG, code))


class ModbusServer:
    def __init__(self, settings: ScadaSettings, status: Callable[[], GatewayStatus]) -> None:
        self._settings = settings
        self._registers = Registers(settings, status)
        self._clients: dict[socket.socket, bytearray] = {}  # with what each has sent of its next request
        self._thread: threading.Thread | None = None

    @property
    def alive(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self) -> None:
        listener = ListeningSocket(self._settings, "modbus")
        self._stop_writer, stop_reader = socket.socketpair()
        self._thread = threading.Thread(target=self._serve, args=(listener, stop_reader), name="modbus", daemon=True)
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
        with contextlib.suppress(OSError):  # the client is refused, or has already gone
            connection, _ = listener.accept()
            connection.setblocking(False)
            self._selector.register(connection, selectors.EVENT_READ)
            self._clients[connection] = bytearray()

    def _attend(self, connection: socket.socket) -> None:
        """A client that sends anything but Modbus, or does not read its answers, is dropped."""
        unread = self._clients[connection]
        try:
            if not (received := connection.recv(4096)):
                raise ConnectionError
            unread += received
            if answers := self._answers(unread):
                connection.sendall(answers)
        except OSError:
            self._drop(connection)

    def _answers(self, unread: bytearray) -> bytes:
        answers = b""
        while len(unread) >= _HEADER.size:
            transaction, protocol, length, unit = _HEADER.unpack_from(unread)
            if protocol != 0 or not 1 < length <= 1 + _MAX_PDU_BYTES:
                raise ConnectionError
            if len(unread) < (end := _HEADER.size + length - 1):
                break
            answer = self._registers.answer(bytes(unread[_HEADER.size : end]), time.monotonic())
            answers += _HEADER.pack(transaction, protocol, 1 + len(answer), unit) + answer
            del unread[:end]
        return answers

    def _drop(self, connection: socket.socket) -> None:
        self._selector.unregister(connection)
        del self._clients[connection]
        connection.close()
