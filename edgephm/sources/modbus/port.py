"""The bytes of one bus: a serial port or a TCP connection. Every wait blocks, on the monotonic clock."""

import math
import os
import select
import socket
import time
from typing import Self

from edgephm.sources.modbus.failures import PortError, SharedPortError
from edgephm.sources.modbus.monitor import ModbusMonitor
from edgephm.sources.modbus.serial_port import SerialPort

MAX_BYTES = 4096  # several times the longest frame


class Stopped(BaseException):
    """Ends a wait because the port was told to stop. Like KeyboardInterrupt, it passes handlers of errors."""


class Port:
    """Opens when it is needed, and closes when it fails. Leaving the `with` block releases it for good."""

    def __init__(self) -> None:
        self._stream: SerialPort | socket.socket | None = None
        self._settings: str | None = None
        self._stop_signal: socket.socket | None = None
        self._ready = select.poll()
        self.last_activity = -math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        if self._stop_signal:
            self._stop_signal.close()

    @property
    def is_open(self) -> bool:
        return self._stream is not None

    def stop_switch(self) -> socket.socket:
        """Return a socket that another thread may close, to make every wait raise Stopped."""
        self._stop_signal, switch = socket.socketpair()
        self._ready.register(self._stop_signal, select.POLLIN)
        return switch

    def open_for(self, monitor: ModbusMonitor) -> bool:
        """Open the port, unless it is open as this monitor needs it. Return whether it had to be opened."""
        settings = f"{monitor.line} {monitor.profile.rs485}" if monitor.endpoint.is_serial else None
        if isinstance(self._stream, SerialPort) and self._stream.was_altered:
            self.close()
            raise SharedPortError("another program has changed the port's settings; a line has one master")
        if self._stream and settings == self._settings:
            return False
        self.close()
        self._stream = SerialPort(monitor) if settings else _connect(monitor)
        self._settings = settings
        self._ready.register(self._stream, select.POLLIN)
        return True

    def close(self) -> None:
        if stream := self._stream:
            self._stream = None
            self._ready.unregister(stream)
            stream.close()

    def send(self, frame: bytes) -> None:
        if not self._stream:
            raise PortError("the connection was closed at once; the device may have no free connection")
        try:
            os.write(self._stream.fileno(), frame)
        except OSError as error:
            raise self._lost() from error
        self.last_activity = time.monotonic()

    def receive(self, deadline: float) -> bytes:
        """Return the next bytes to arrive, or none at the deadline."""
        events = self._ready.poll(max(deadline - time.monotonic(), 0) * 1000)
        if self._stop_signal and self._stop_signal.fileno() in dict(events):
            raise Stopped
        if not events:
            return b""
        descriptor, happened = events[0]
        try:
            received = os.read(descriptor, MAX_BYTES)
        except BlockingIOError:
            received = b""
        except OSError as error:
            raise self._lost() from error
        if not received and self._settings and happened == select.POLLIN:
            self.close()
            raise SharedPortError("another program is taking what comes in on the port; a line has one master")
        if not received:
            raise self._lost()
        self.last_activity = time.monotonic()
        return received

    def wait_until(self, deadline: float) -> bytes:
        """Wait, and return whatever arrived unasked. A port that goes, or floods, is closed there and then."""
        stray = b""
        while True:
            try:
                received = self.receive(deadline)
            except PortError:
                continue
            if not received:
                return stray
            stray += received
            if len(stray) > MAX_BYTES:
                self.close()

    def _lost(self) -> PortError:
        # A USB adapter whose old descriptor is still open comes back under another name.
        self.close()
        return PortError("the serial port has gone" if self._settings else "the other end closed the connection")


def _connect(monitor: ModbusMonitor) -> socket.socket:
    _, host, port = monitor.endpoint
    try:
        connection = socket.create_connection((host, port), monitor.profile.timeout)
    except OSError as error:
        raise PortError(f"cannot connect to {host} port {port}: {error.strerror or error}", error.errno) from None
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection
