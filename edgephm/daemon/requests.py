"""What other commands may ask of the store's one writer, and how. Light, since `status` has a quarter of a second."""

import contextlib
import os
import select
import socket
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from edgephm.errors import InputError
from edgephm.reading import Reading
from edgephm.records.event import Action, Event

SOCKET = "control.sock"
REFUSAL = b"!"  # opens a reply that is an error message rather than JSON

_MAX_SOCKET_PATH = 100
_PATIENCE = 600.0


class Status(Struct, tag_field="request", tag="status"):
    """Answered with a GatewayStatus."""


class Act(Struct, tag_field="request", tag="act"):
    """Answered with the events that the action caused."""

    action: Action


class Load(Struct, tag_field="request", tag="load"):
    """Adds past readings to the history, to be judged by `Rebuild`. Answered with a Loaded."""

    transformer: str
    readings: list[Reading]
    refile_by: str | None = None  # who says that their origin is right, even if they are stored under the other


class Loaded(Struct):
    new: int = 0
    other_origin: int = 0  # they were stored under the other one


class Rebuild(Struct, tag_field="request", tag="rebuild"):
    """Judges the readings that are waiting for it. Answered with the events that this caused."""

    transformer: str


class MoveIn(Struct, tag_field="request", tag="move-in"):
    """Adds records that another gateway has judged, for `Adopt` to follow. Answered with a Loaded."""

    transformer: str
    by: str
    readings: list[Reading] = []
    voided: list[Reading] = []
    events: list[Event] = []
    actions: list[Action] = []


class Adopt(Struct, tag_field="request", tag="adopt"):
    """Takes over another gateway's alarms. Answered with the events of any readings that it had not judged."""

    transformer: str
    file_id: str
    former: str  # GATEWAY/TRANSFORMER
    state: bytes | None
    by: str
    is_trial: bool = False  # changes nothing, and is answered with a Loaded that says whether the file is new


Change = Act | Load | Rebuild | MoveIn | Adopt


class NotRunningError(InputError):
    """No daemon is listening."""


@contextlib.contextmanager
def socket_address(state_dir: Path) -> Iterator[str]:
    """A socket's address holds about a hundred bytes, so a deep directory is reached through its descriptor."""
    if len(bytes(state_dir / SOCKET)) <= _MAX_SOCKET_PATH:
        yield str(state_dir / SOCKET)
        return
    descriptor = os.open(state_dir, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}/{SOCKET}"
    finally:
        os.close(descriptor)


def ask(state_dir: Path, request: object, check_every: float | None = 60.0) -> bytes:
    """Send one request, and return the JSON of the answer.

    Relearning a long history can take hours on a small board, so this waits for as long as the daemon is healthy.
    """
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_PATIENCE)
        try:
            with socket_address(state_dir) as address:
                connection.connect(address)
            connection.sendall(msgspec.msgpack.encode(request))
            connection.shutdown(socket.SHUT_WR)
            while check_every and not select.select([connection], [], [], check_every)[0]:
                if not msgspec.json.decode(ask(state_dir, Status(), check_every=None))["healthy"]:
                    raise TimeoutError("it has stopped making progress")
            with connection.makefile("rb") as stream:
                reply = stream.read()
        except (FileNotFoundError, ConnectionRefusedError):
            raise NotRunningError(f"no daemon is running on {state_dir}") from None
        except PermissionError:
            raise InputError(f"this user may not use {state_dir / SOCKET}; join its group, or use sudo") from None
        except OSError as error:
            raise InputError(f"the daemon on {state_dir} did not answer: {error}") from None
    if not reply or reply.startswith(REFUSAL):
        raise InputError(reply.removeprefix(REFUSAL).decode() or "the daemon stopped before it answered")
    return reply
