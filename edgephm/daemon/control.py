"""The control socket. Whoever may write to it may act, so its file mode is the whole access control."""

import contextlib
import pwd
import socket
import struct
import threading
from collections.abc import Callable
from pathlib import Path

import msgspec

from edgephm.daemon.requests import REFUSAL, SOCKET, Act, Adopt, Change, Load, MoveIn, Status, socket_address
from edgephm.errors import InputError

MAX_REQUEST_BYTES = 16 << 20
_MAX_CLIENTS = 8
_CLIENT_PATIENCE = 30.0
_PEER_CREDENTIALS = struct.Struct("iII")  # pid, uid, gid


class ControlServer:
    def __init__(self, state_dir: Path, answer: Callable[[Status | Change], object]) -> None:
        """`answer` is called on the clients' own threads."""
        self._path = state_dir / SOCKET
        self._answer = answer
        self._places = threading.Semaphore(_MAX_CLIENTS)
        self._listener = socket.socket(socket.AF_UNIX)

    def keep_listening(self) -> str | None:
        """Say why it cannot, if so. A disk with no room for the socket is no reason to stop watching transformers."""
        if self._listener.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            return None
        try:
            self._path.unlink(missing_ok=True)
            with socket_address(self._path.parent) as address:
                self._listener.bind(address)
            self._path.chmod(0o660)  # before listening, so nobody gets in under the umask's mode
        except OSError as error:
            return f"{self._path}: {error.strerror}"
        self._listener.listen()
        threading.Thread(target=self._accept, name="control", daemon=True).start()
        return None

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):  # closed
            while self._places.acquire():
                connection, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(connection,), name="control client", daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        try:
            with connection, connection.makefile("rb") as stream, contextlib.suppress(OSError):
                connection.settimeout(_CLIENT_PATIENCE)
                connection.sendall(self._reply(stream.read(MAX_REQUEST_BYTES), connection))
        finally:
            self._places.release()

    def _reply(self, content: bytes, connection: socket.socket) -> bytes:
        try:
            request = msgspec.msgpack.decode(content, type=Status | Change)
            if not isinstance(request, Status):
                request = signed(request, _peer_user(connection))
            return msgspec.json.encode(self._answer(request))
        except (InputError, msgspec.DecodeError) as error:
            return REFUSAL + str(error).encode()


def signed(request: Change, user: str) -> Change:
    """Anyone can give any name, so an action also carries the account that the kernel vouches for."""

    def by(claimed: str) -> str:
        return user if claimed in ("", user) else f"{claimed} (as {user})"

    if isinstance(request, MoveIn | Adopt):
        return msgspec.structs.replace(request, by=by(request.by))
    if isinstance(request, Load) and request.refile_by is not None:
        return msgspec.structs.replace(request, refile_by=by(request.refile_by))
    return (
        Act(msgspec.structs.replace(request.action, by=by(request.action.by))) if isinstance(request, Act) else request
    )


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid {uid}"


def _peer_user(connection: socket.socket) -> str:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER_CREDENTIALS.size)
    return user_name(_PEER_CREDENTIALS.unpack(credentials)[1])
