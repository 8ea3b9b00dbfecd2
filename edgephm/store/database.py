"""The database file: creating, opening, migrating, copying, and setting a damaged one aside."""

import contextlib
import fcntl
import logging
import os
import sqlite3
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from edgephm.errors import InputError
from edgephm.store.schema import APPLICATION_ID, MIGRATIONS

DATABASE = "edgephm.db"

_SIDE_FILES = ("-wal", "-shm")
_MAX_IDLE_WAL_BYTES = 8 << 20
_CANNOT_WRITE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
_STEPS_BETWEEN_SIGNS_OF_LIFE = 10_000_000  # of SQLite's virtual machine: about a second's worth

log = logging.getLogger(__name__)


class InUseError(InputError):
    """Another process holds the state directory."""


def is_damage(error: sqlite3.Error) -> bool:
    """Tell a damaged file from trouble that may pass, such as a full disk."""
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def cannot_write(error: Exception) -> bool:
    """Whether the disk is full or failing, or this user may only read."""
    return isinstance(error, OSError) or _code(error) in _CANNOT_WRITE


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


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


@contextlib.contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection that is safe beside a running daemon, and needs no room or right to write."""
    if not os.access(path, os.R_OK):
        raise InputError(f"cannot read {path}: nothing has been stored there yet, or this user may not read it")
    with contextlib.ExitStack() as stack:
        try:
            connection = _read_only(path, "mode=ro")
        except sqlite3.OperationalError as error:
            if not cannot_write(error):
                raise
            stack.callback(_require_unchanged, path, path.stat().st_mtime_ns)
            connection = _unlocked(path)
        yield stack.enter_context(contextlib.closing(connection))


def _unlocked(path: Path) -> sqlite3.Connection:
    """SQLite's locks need side files, which even a reader must be able to make if no writer has. Do without them."""
    if not Path(f"{path}-wal").exists():
        return _read_only(path, "immutable=1")
    return _read_only(path, "mode=ro&vfs=unix-none", "PRAGMA locking_mode = EXCLUSIVE")  # indexes the WAL in memory


def _require_unchanged(path: Path, modified_at: int) -> None:
    if not path.exists() or path.stat().st_mtime_ns != modified_at:
        raise InputError(f"{path} was changed while it was being read, as when the daemon starts; try again")


def _read_only(path: Path, options: str, pragma: str = "") -> sqlite3.Connection:
    with contextlib.ExitStack() as on_failure:
        connection = sqlite3.connect(f"{path.absolute().as_uri()}?{options}", uri=True)
        on_failure.callback(connection.close)
        connection.execute(pragma)
        _format_version(connection, path)
        on_failure.pop_all()
    return connection


def open_for_writing(path: Path, converting: Callable[[], None] | None = None) -> sqlite3.Connection:
    """Open the database, which is created or migrated if need be. The caller holds the lock.

    `converting` is called now and then while a long migration is making progress.
    """
    if not path.exists():
        with replacing(path) as fresh:
            _create(fresh)
    with contextlib.ExitStack() as on_failure:
        connection = sqlite3.connect(path)
        on_failure.callback(connection.close)
        version = _format_version(connection, path)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA secure_delete = FAST")  # some builds would write every freed page again, as zeros
        connection.execute(f"PRAGMA journal_size_limit = {_MAX_IDLE_WAL_BYTES}")
        if version < len(MIGRATIONS):
            log.info("converting %s to format %d", path, len(MIGRATIONS))
            connection.set_progress_handler(converting, _STEPS_BETWEEN_SIGNS_OF_LIFE)
            _migrate(connection, version)
            connection.set_progress_handler(None, 0)
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # or the first alarm would wait for that
        on_failure.pop_all()
    return connection


def open_stand_in(path: Path, cause: Exception) -> sqlite3.Connection:
    """What is stored, for a writer that holds the lock but cannot write. It must not be written to."""
    if not path.exists():
        _create(empty := sqlite3.connect(":memory:"))
        return empty
    if _format_version(connection := _unlocked(path), path) < len(MIGRATIONS):
        connection.close()
        raise InputError(f"cannot convert {path} ({cause}), which needs free space of a little over twice its size")
    return connection


def _create(connection: sqlite3.Connection, version: int | None = None) -> None:
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    _migrate(connection, 0, version)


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


@contextlib.contextmanager
def as_current(connection: sqlite3.Connection, path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a reader's connection or, if the format is older, one to a temporary copy that has been migrated."""
    if (version := _format_version(connection, path)) == len(MIGRATIONS):
        yield connection
        return
    with contextlib.closing(sqlite3.connect("")) as copy:
        connection.backup(copy)
        _migrate(copy, version)
        yield copy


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
            connection.execute("PRAGMA synchronous = OFF")  # a draft is worth nothing until it is whole
            yield connection
            connection.commit()
            connection.execute(f"PRAGMA journal_mode = {journal_mode}")
        _sync(draft)
        _remove(path, *_SIDE_FILES)
        draft.replace(path)
    finally:
        _remove(draft, "")
    _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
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
    try:
        _rescue(aside, path)
    except (OSError, sqlite3.OperationalError) as error:  # a full disk must not keep the daemon from starting
        log.warning("could rescue nothing from %s: %s", aside, error)
    return aside


def _rescue(aside: Path, path: Path) -> None:
    with contextlib.closing(sqlite3.connect(aside)) as old, replacing(path) as fresh:
        try:
            version = _format_version(old, aside)
        except sqlite3.Error:
            version = None
        _create(fresh, version)  # rows go into the format that they are in
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'reading%'"
        for (table,) in fresh.execute(tables).fetchall():
            try:
                for row in old.execute(f"SELECT * FROM {table}"):
                    fresh.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
            except sqlite3.Error as error:
                log.warning("could not rescue all %s from %s: %s", table, aside, error)


def back_up(state_dir: Path, target: Path) -> None:
    """Write a consistent copy as one plain file, whether or not the daemon is running."""
    if target.exists():
        raise InputError(f"{target} exists already, and a backup overwrites nothing")
    with _copying(state_dir / DATABASE, target, journal_mode="DELETE"):
        pass


def log_length(connection: sqlite3.Connection) -> int:
    """How many events and actions there are. Neither is ever deleted."""
    (length,) = connection.execute("SELECT (SELECT count(*) FROM events) + (SELECT count(*) FROM actions)").fetchone()
    return int(length)


def restore(state_dir: Path, backup: Path) -> Path | None:
    """Put a backup in place of the database, and return where the one it replaces is kept."""
    database = state_dir / DATABASE
    with locked(state_dir), _copying(backup, database, journal_mode="WAL") as copy:
        replaced = set_aside(database, "replaced") if database.exists() else None
        # The copy keeps its format, for the release that wrote it. Whichever opens it takes over the newer alarms.
        copy.execute("DELETE FROM marks WHERE kind IN ('replaced', 'restored')")
        copy.execute("INSERT INTO marks VALUES ('replaced', ?)", (replaced.name if replaced else "",))
        copy.execute("INSERT INTO marks VALUES ('restored', ?)", (str(log_length(copy)),))
        return replaced


@contextlib.contextmanager
def _copying(source: Path, target: Path, journal_mode: str) -> Iterator[sqlite3.Connection]:
    """Run the body between checking the copy and putting it in place."""
    try:
        with replacing(target, journal_mode) as copy:
            with reading(source) as original:
                original.backup(copy)
            (verdict,) = copy.execute("PRAGMA integrity_check(1)").fetchone()
            if verdict != "ok":
                raise InputError(f"{source} is damaged: {verdict}")
            yield copy
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"cannot copy {source} to {target}: {error}") from None
