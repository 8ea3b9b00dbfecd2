"""The database file: creating, opening, migrating, and setting a damaged one aside."""

import contextlib
import fcntl
import logging
import os
import sqlite3
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from edgephm.errors import InputError
from edgephm.store.schema import APPLICATION_ID, MIGRATIONS

DATABASE = "edgephm.db"

_SIDE_FILES = ("-wal", "-shm")
_RESERVE_BYTES = 256 * 1024
_MAX_IDLE_WAL_BYTES = 8 << 20

log = logging.getLogger(__name__)


class InUseError(InputError):
    """Another process holds the state directory."""


def is_damage(error: sqlite3.Error) -> bool:
    """Tell a damaged file from trouble that may pass, such as a full disk."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _damage(cause: str) -> sqlite3.DatabaseError:
    error = sqlite3.DatabaseError(cause)
    error.sqlite_errorcode = sqlite3.SQLITE_NOTADB
    return error


@contextlib.contextmanager
def locked(state_dir: Path) -> Iterator[None]:
    """Hold the state directory for one writer. The kernel lets go when the process ends, however it ends."""
    try:
        state_dir.mkdir(mode=0o750, parents=True, exist_ok=True)
        descriptor = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise InputError(f"cannot use state_dir {state_dir}: {error.strerror}") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InUseError(f"another edgephm is already using {state_dir}") from None
        yield
    finally:
        os.close(descriptor)


def open_for_reading(path: Path) -> sqlite3.Connection:
    if not os.access(path, os.R_OK):
        raise InputError(f"cannot read {path}: nothing has been stored there yet, or this user may not read it")
    with contextlib.ExitStack() as on_failure:
        connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
        on_failure.callback(connection.close)
        _format_version(connection, path)
        on_failure.pop_all()
    return connection


def open_for_writing(path: Path) -> sqlite3.Connection:
    """Open the database, which is created or migrated if need be. The caller holds the lock."""
    if not path.exists():
        with replacing(path) as fresh:
            fresh.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            _migrate(fresh, 0)
    # SQLite needs a little room even to read, so some is kept back for a start on a full disk.
    reserve = path.with_name("reserve")
    try:
        connection = _connect(path)
    except sqlite3.OperationalError:
        reserve.unlink(missing_ok=True)
        return _connect(path)
    with contextlib.suppress(OSError), reserve.open("ab") as file:
        file.write(bytes(max(0, _RESERVE_BYTES - file.tell())))
    return connection


def _connect(path: Path) -> sqlite3.Connection:
    with contextlib.ExitStack() as on_failure:
        connection = sqlite3.connect(path)
        on_failure.callback(connection.close)
        version = _format_version(connection, path)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute(f"PRAGMA journal_size_limit = {_MAX_IDLE_WAL_BYTES}")
        _migrate(connection, version)
        on_failure.pop_all()
    return connection


def _format_version(connection: sqlite3.Connection, path: Path) -> int:
    # A new file is put in place whole, so an empty one has been truncated.
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise _damage("it is empty, or is not an edgephm database")
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise InputError(f"{path} has format {version}, from a newer edgephm; upgrade, or restore an older backup")
    return version


def _migrate(connection: sqlite3.Connection, version: int, to: int | None = None) -> None:
    for number, step in enumerate(MIGRATIONS[version:to], version + 1):
        with connection:
            connection.executescript(f"BEGIN; {step if isinstance(step, str) else ''}")
            if callable(step):
                step(connection)
            connection.execute(f"PRAGMA user_version = {number}")


def as_current(connection: sqlite3.Connection, path: Path) -> sqlite3.Connection:
    """Return a reader's connection or, if the format is older, one to a temporary copy that has been migrated."""
    if (version := _format_version(connection, path)) == len(MIGRATIONS):
        return connection
    with contextlib.closing(connection):
        connection.backup(copy := sqlite3.connect(""))
    _migrate(copy, version)
    return copy


@contextlib.contextmanager
def replacing(path: Path, journal_mode: str = "WAL") -> Iterator[sqlite3.Connection]:
    """Yield an empty database that takes the place of `path` once it is complete and on disk."""
    draft = path.with_name(f"{path.name}.new")
    _remove(draft, "", "-journal", *_SIDE_FILES)
    try:
        draft.touch(0o640)
        if os.geteuid() == 0:  # an import or restore under sudo must not lock the daemon's user out
            folder = path.parent.stat()
            os.chown(draft, folder.st_uid, folder.st_gid)
        with contextlib.closing(sqlite3.connect(draft)) as connection:
            yield connection
            connection.commit()
            connection.execute(f"PRAGMA journal_mode = {journal_mode}")
        _remove(path, *_SIDE_FILES)
        draft.replace(path)
    finally:
        _remove(draft, "")
    descriptor = os.open(path.parent, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def _remove(path: Path, *suffixes: str) -> None:
    for suffix in suffixes:
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def set_aside(path: Path, label: str) -> Path:
    """Give the database and its side files a name of their own, so that nothing is ever overwritten."""
    aside = next(name for number in count(1) if not (name := path.with_name(f"{label}-{number}.db")).exists())
    for suffix in (*_SIDE_FILES, ""):
        with contextlib.suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside


def replace_damaged(path: Path) -> Path:
    """Start a new database with whatever can still be read of the old one, apart from its readings."""
    aside = set_aside(path, "damaged")
    with contextlib.closing(sqlite3.connect(aside)) as old, replacing(path) as fresh:
        fresh.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        try:
            version = _format_version(old, aside)
        except sqlite3.Error:
            version = None
        _migrate(fresh, 0, version)  # rows go into the format that they are in
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'reading%'"
        for (table,) in fresh.execute(tables).fetchall():
            try:
                for row in old.execute(f"SELECT * FROM {table}"):
                    fresh.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
            except sqlite3.Error as error:
                log.warning("could not rescue all %s from %s: %s", table, aside, error)
    return aside
