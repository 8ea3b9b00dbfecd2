"""Which ingest process leads, and which follows each gateway. A lock ends with its process, however that ends."""

import fcntl
import zlib
from pathlib import Path
from typing import Final, NamedTuple

from django.db import connection

from edgephm.hub.data.sql import fetch

_LEAD, _MEMBERS = 0x65706801, 0x65706802  # any numbers that nothing else in the database locks
_FROZEN_AFTER: Final = "30s"  # a process asks the database something every second
_LIST_MEMBERS: Final = """
    SELECT objid = pg_backend_pid() FROM pg_locks WHERE locktype = 'advisory' AND classid = %s AND objsubid = 2
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) ORDER BY objid
"""


class Share(NamedTuple):
    leads: bool
    number: int
    of: int  # none, for a process that only stands by

    def has(self, gateway: str) -> bool:
        return bool(self.of) and zlib.crc32(gateway.encode()) % self.of == self.number


IDLE: Final = Share(False, 0, 0)


class Coordinator:
    """On SQLite, which has one writer at a time, the first process does everything and any other stands by."""

    def __init__(self, state_dir: Path) -> None:
        self._leads = False
        self._file = None if connection.vendor == "postgresql" else (state_dir / "ingest.lock").open("w")
        if not self._file:
            # Or one that hangs, or is cut off, would keep its locks.
            for timeout in ("idle_session_timeout", "idle_in_transaction_session_timeout"):
                fetch("SELECT set_config(%s, %s, false)", timeout, _FROZEN_AFTER)
            fetch("SELECT pg_advisory_lock(%s, pg_backend_pid())", _MEMBERS)

    def share(self) -> Share:
        if self._file:
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return IDLE
            return Share(True, 0, 1)
        self._leads = self._leads or fetch("SELECT pg_try_advisory_lock(%s, 0)", _LEAD)[0][0]
        members = [is_this_one for (is_this_one,) in fetch(_LIST_MEMBERS, _MEMBERS)]
        return Share(self._leads, members.index(True), len(members))

    def leave(self) -> None:
        if self._file:
            self._file.close()
        connection.close()
