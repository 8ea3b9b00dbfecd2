"""A paho client that costs less for each packet. This is the only use of paho below its documented interface.

paho makes three or four system calls to read a packet and one to write it, and builds its tables of MQTT 5 properties
again for each. pyproject.toml bounds its version, and tests/broker/test_fast_client.py fails if these hooks move.
"""

import socket
from collections.abc import Callable
from typing import Any, cast

from paho.mqtt import _packet
from paho.mqtt.client import Client
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

_READ_BYTES = 16 * 1024  # a whole TLS record, so that nothing stays behind in OpenSSL
_WRITE_BYTES = 64 * 1024


class BufferedSocket:
    """Reads ahead, and joins the packets that are queued together into one write."""

    def __init__(self, connection: socket.socket, more_is_queued: Callable[[], bool]) -> None:
        self.fileno, self.close = connection.fileno, connection.close
        self.setblocking, self.setsockopt = connection.setblocking, connection.setsockopt
        self.unread = bytearray()  # the socket does not become readable for these
        self._unsent = bytearray()  # empty unless paho has a packet queued, so `want_write` stays true to the end
        self._connection, self._more_is_queued = connection, more_is_queued

    def recv(self, size: int) -> bytearray:
        if not self.unread:
            self.unread += self._connection.recv(_READ_BYTES)
        part = self.unread[:size]
        del self.unread[:size]
        return part

    def send(self, packet: bytes) -> int:
        if self._more_is_queued() and len(self._unsent) < _WRITE_BYTES:
            self._unsent += packet
            return len(packet)
        while True:  # until some of this packet has gone, or the socket raises that it is full
            earlier = len(self._unsent)
            sent = self._connection.send(self._unsent + packet)
            del self._unsent[:sent]
            if sent > earlier:
                return sent - earlier


class FastClient(Client):
    """For a caller that runs the loop itself, and calls `loop_read` again while `has_unread`."""

    @property
    def has_unread(self) -> bool:
        connection = cast(BufferedSocket | None, self._sock)
        return bool(connection and connection.unread)

    def _create_socket(self) -> Any:
        return BufferedSocket(cast(socket.socket, super()._create_socket()), self.want_write)


class _ReceivedProperties(Properties):
    _tables = Properties(PacketTypes.PUBLISH)
    types, names, properties = _tables.types, _tables.names, _tables.properties

    def __init__(self, packet_type: int) -> None:
        vars(self)["packetType"] = packet_type

    def clear(self) -> None:
        """paho calls this only to unpack into a new one, which is empty."""


vars(_packet)["Properties"] = _ReceivedProperties
