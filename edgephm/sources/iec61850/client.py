"""One association with a server. It lists names and reads, and exposes no write. Every call blocks."""

import re
import socket
from collections.abc import Iterable
from typing import Any

from open61850.data import IECData
from open61850.mms import (
    OBJECT_CLASS_DOMAIN,
    OBJECT_CLASS_NAMED_VARIABLE,
    DataAccessError,
    MmsClient,
    MmsConnectionError,
    MmsError,
    MmsTimeout,
    MmsType,
    ObjectName,
)
from open61850.mms.association import AssociationParameters, association_request, decode_association_response
from open61850.mms.transport import IsoConnection
from open61850.mms.types import label

from edgephm.config.inputs import Iec61850Settings

Attributes = dict[str, IECData]  # of one data object, by their paths: `mag.f`

# A node's name is an optional prefix, its class and its number. Then come a functional constraint and a data object.
_OBJECT = re.compile(r"(?a)(?P<node>\w*SIML\d*)\$(?P<object>\w\w\$\w+)")
_MOST_PAGES = 1000  # of one list of names
_MOST_BYTES = 256 * 1024  # from one request to the next; an MMS message is at most 65,000


class _BoundedSocket(socket.socket):
    """The library would buffer a message that never ends, so a server may send only so much for each request."""

    _received = 0

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        self._received = 0
        super().sendall(data, flags)

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        data = super().recv(size, flags)
        self._received += len(data)
        if self._received > _MOST_BYTES:
            raise ConnectionError(f"it sends over {_MOST_BYTES // 1024} KiB for one request")
        return data


class _BoundedConnection(IsoConnection):
    def __init__(self, sock: socket.socket, *, tpdu_size: int) -> None:
        self.socket = _BoundedSocket(fileno=sock.detach())
        super().__init__(self.socket, tpdu_size=tpdu_size)


def _associate(table: Iec61850Settings) -> MmsClient:
    """As `MmsClient.connect`, which cannot be given a connection."""
    try:
        connection = _BoundedConnection.connect(table.host, table.port, timeout=table.timeout)
    except OSError as error:
        raise MmsConnectionError(f"cannot connect: {error}") from error
    assert isinstance(connection, _BoundedConnection)
    try:
        connection.socket.settimeout(table.timeout)
        connection.send(association_request(AssociationParameters()))
        if (response := connection.recv()) is None:
            raise MmsConnectionError("it closed the connection instead of accepting an association")
        connection.socket.settimeout(None)
        mms = MmsClient(connection, request_timeout=table.timeout, association=decode_association_response(response))
    except Exception:
        connection.close()
        raise
    mms._start()
    return mms


class Iec61850Client:
    """It connects when it is needed. Another thread may close it, which fails the call that is waiting."""

    def __init__(self, table: Iec61850Settings) -> None:
        self._table = table
        self._mms: MmsClient | None = None
        self._nodes: dict[str, list[str]] | None = None
        self._types: dict[ObjectName, MmsType] = {}

    def nodes(self) -> dict[str, list[str]]:
        """Return the data objects, such as `MX$H2ppm`, of each SIML node, such as `MONITORLD1/SIML1`."""
        mms = self._connected()
        if self._nodes is None:
            nodes: dict[str, list[str]] = {}
            for device in mms.get_name_list(OBJECT_CLASS_DOMAIN, max_pages=_MOST_PAGES):
                names = mms.get_name_list(OBJECT_CLASS_NAMED_VARIABLE, device, max_pages=_MOST_PAGES)
                for match in filter(None, map(_OBJECT.fullmatch, names)):
                    nodes.setdefault(f"{device}/{match['node']}", []).append(match["object"])
            self._nodes = nodes
        return self._nodes

    def read(self, node: str, objects: Iterable[str]) -> dict[str, Attributes | str]:
        """Read data objects in one request. For one that the server refuses, give the reason."""
        mms, (device, _, name) = self._connected(), node.rpartition("/")
        variables = {each: ObjectName(f"{name}${each}", device) for each in objects}
        results: dict[str, Attributes | str] = {}
        for (each, variable), value in zip(variables.items(), mms.read_many(list(variables.values())), strict=True):
            if isinstance(value, DataAccessError):
                results[each] = f"the monitor refuses to give it: {value}"
                continue
            if variable not in self._types:
                self._types[variable] = mms.get_type(variable)
            results[each] = dict(label(value, self._types[variable]))
        return results

    def close(self) -> None:
        if mms := self._mms:
            mms.close()

    def _connected(self) -> MmsClient:
        if not (self._mms and self._mms.is_connected):
            self._nodes, self._types = None, {}  # a server changes its model only by restarting
            self._mms = _associate(self._table)
        return self._mms


def cause_of(error: Exception, table: Iec61850Settings) -> str:
    """Put a failed call into words. The library lets whatever its decoders raise through."""
    if isinstance(error, MmsTimeout | TimeoutError) or isinstance(error.__cause__, TimeoutError):
        return f"no reply within {table.timeout:g} s"
    if isinstance(error.__cause__, OSError) and error.__cause__.strerror:
        return f"cannot connect: {error.__cause__.strerror}"
    return str(error) if isinstance(error, MmsError | OSError) else f"its reply cannot be understood ({error!r})"
