"""Sets Django up from the hub's file, and brings the database to this release's format."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Final

import django
from django.conf import settings
from django.core.management import call_command
from django.db import Error, connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.db.migrations.executor import MigrationExecutor

from edgephm.config.hub import HubSettings
from edgephm.config.network import is_loopback
from edgephm.errors import InputError
from edgephm.hub import settings as constants

_MIGRATION_LOCK: Final = 0x65646765  # any number that nothing else in the database locks


def current() -> HubSettings:
    return settings.HUB


def open_hub(hub: HubSettings) -> None:
    """Make the models usable in this process."""
    configure(hub)
    prepare_database()


def configure(hub: HubSettings) -> None:
    """Set Django up without touching the database."""
    fixed = {name: value for name, value in vars(constants).items() if name.isupper()}
    settings.configure(**fixed | django_settings(hub))
    django.setup()
    connection_created.connect(_compress_quickly)


def _compress_quickly(connection: BaseDatabaseWrapper, **_: object) -> None:
    """PostgreSQL compresses every summary that it stores, and by default slowly. Not every build has LZ4."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT set_config(name, 'lz4', false) FROM pg_settings"
                " WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
            )


def django_settings(hub: HubSettings) -> dict[str, Any]:
    return {"HUB": hub, "DATABASES": {"default": _postgresql(hub) if hub.database else _sqlite(hub)}}


def sqlite_file(hub: HubSettings) -> Path:
    return hub.state_dir / "hub.db"


def _sqlite(hub: HubSettings) -> dict[str, Any]:
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": sqlite_file(hub),
        "CONN_MAX_AGE": None,
        # A transaction that began as a read cannot wait for the write lock, so each takes it at once.
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }


def _postgresql(hub: HubSettings) -> dict[str, Any]:
    options = connection_parameters(hub)
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": options.pop("dbname"),
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
        "OPTIONS": options,
    }


def connection_parameters(hub: HubSettings) -> dict[str, str]:
    """Return libpq's parameters. Beyond loopback the server must prove its name, unless the URL says otherwise."""
    if not find_spec("psycopg"):
        raise InputError("database: PostgreSQL needs the `postgres` extra: pip install 'edgephm[postgres]'")
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        given = conninfo_to_dict(hub.database.get_secret_value() if hub.database else "")
    except ProgrammingError:  # its message may quote the password
        raise InputError("database: not a valid PostgreSQL URL; write a password's signs as %XX") from None
    if not given.get("dbname"):
        raise InputError("database: the URL should end in the name of a database, such as /edgephm")
    hosts = f"{given.get('host', '')},{given.get('hostaddr', '')}".split(",")
    is_local = all(not host or host.startswith("/") or is_loopback(host) for host in hosts)
    defaults = {"application_name": "edgephm", "connect_timeout": "10"}
    if not is_local:
        defaults["sslmode"] = "verify-full"
    return defaults | {name: str(value) for name, value in given.items()}


def prepare_database() -> None:
    """Create or migrate the database, and take from it the key that every process signs with."""
    from edgephm.hub.accounts.models import SigningKey

    try:
        with _alone():
            if pending_migrations():
                call_command("migrate", verbosity=0, skip_checks=True)
            settings.SECRET_KEY = SigningKey.shared()
    except Error as error:
        raise InputError(f"cannot use the hub's database: {' '.join(str(error).split())}") from None


def pending_migrations() -> int:
    """Count the steps that the database lacks. One that a later release has changed is refused."""
    executor = MigrationExecutor(connection)
    if later := sorted(set(executor.loader.applied_migrations) - set(executor.loader.disk_migrations)):
        raise InputError(f"the hub's database is from a later release (it has {'.'.join(later[0])}); upgrade edgephm")
    return len(executor.migration_plan(executor.loader.graph.leaf_nodes()))


@contextmanager
def _alone() -> Iterator[None]:
    """Of several processes that start together, one migrates and the others wait for it."""
    hub = current()
    if hub.database:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
        try:
            yield
        finally:
            connection.close()  # and with it the lock
    else:
        with file_lock(hub, "migrating", fcntl.LOCK_EX):
            _create_private(sqlite_file(hub))  # SQLite gives its side files the same owner and mode
            yield


@contextmanager
def file_lock(hub: HubSettings, name: str, kind: int) -> Iterator[None]:
    """Raises BlockingIOError if told not to wait."""
    path = hub.state_dir / f"{name}.lock"
    try:
        hub.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        _create_private(path)
        lock = path.open()
    except OSError as error:
        raise InputError(f"state_dir: cannot use {hub.state_dir}: {error.strerror}") from None
    with lock:
        fcntl.flock(lock, kind)
        yield


def _create_private(path: Path) -> None:
    """A command run under sudo must not lock the service's user out."""
    with suppress(FileExistsError), open(path, "x", opener=partial(os.open, mode=0o600)) as file:
        if os.geteuid() == 0:
            folder = path.parent.stat()
            os.fchown(file.fileno(), folder.st_uid, folder.st_gid)
