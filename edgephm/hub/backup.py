"""Copies of the hub's database, out and back in. Neither migrates it, so any release can copy any other's."""

import contextlib
import fcntl
import os
import sqlite3
import subprocess
from pathlib import Path

from edgephm.config.hub import HubSettings
from edgephm.errors import InputError
from edgephm.hub import project
from edgephm.store.database import replacing, set_aside


def back_up(hub: HubSettings, target: Path) -> None:
    """Write a consistent copy as one file, whether or not the hub is running."""
    if target.exists():
        raise InputError(f"{target} exists already, and a backup overwrites nothing")
    if not hub.database:
        _copy_sqlite(project.sqlite_file(hub), target)
        return
    draft = target.with_name(f"{target.name}.new")
    try:
        # Whoever had signed out since the backup would otherwise be signed in again by a restore.
        _run_tool(hub, "pg_dump", "--format=custom", "--exclude-table-data=django_session", f"--file={draft}")
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def restore(hub: HubSettings, backup: Path) -> Path | None:
    """Put a backup in place. On SQLite, return where the database that it replaces is kept."""
    if hub.database:
        _require_empty(hub)
        _run_tool(hub, "pg_restore", "--single-transaction", "--no-owner", "--no-privileges", str(backup.absolute()))
        return None
    try:
        with project.file_lock(hub, "running", fcntl.LOCK_EX | fcntl.LOCK_NB):
            return _copy_sqlite(backup, project.sqlite_file(hub))
    except BlockingIOError:
        raise InputError("the hub is running; stop it first") from None


def _copy_sqlite(source: Path, target: Path) -> Path | None:
    try:
        with replacing(target, "DELETE") as copy:
            with contextlib.closing(sqlite3.connect(f"{source.absolute().as_uri()}?mode=ro", uri=True)) as original:
                original.backup(copy)
            (verdict,) = copy.execute("PRAGMA integrity_check(1)").fetchone()
            if verdict != "ok":
                raise InputError(f"{source} is damaged: {verdict}")
            if not copy.execute("SELECT 1 FROM sqlite_master WHERE name = 'django_session'").fetchone():
                raise InputError(f"{source} is not a hub's database")
            copy.execute("DELETE FROM django_session")
            return set_aside(target, "replaced") if target.exists() else None
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"cannot copy {source} to {target}: {error}") from None


def _require_empty(hub: HubSettings) -> None:
    import psycopg
    from psycopg.conninfo import make_conninfo

    try:
        with psycopg.connect(make_conninfo(**project.connection_parameters(hub))) as connection:
            in_use = connection.execute("SELECT 1 FROM pg_tables WHERE schemaname = current_schema()").fetchone()
    except psycopg.Error as error:
        raise InputError(f"cannot use the hub's database: {' '.join(str(error).split())}") from None
    if in_use:
        raise InputError("a restore overwrites nothing: create an empty database, and name it in `database`")


def _run_tool(hub: HubSettings, program: str, *arguments: str) -> None:
    from psycopg.conninfo import make_conninfo

    parameters = project.connection_parameters(hub)
    # Anyone on the machine can read a command line.
    secret = {"PGPASSWORD": parameters.pop("password")} if "password" in parameters else {}
    command = [program, "--no-password", f"--dbname={make_conninfo(**parameters)}", *arguments]
    try:
        subprocess.run(command, env=os.environ | secret, check=True, capture_output=True, text=True)
    except FileNotFoundError:
        raise InputError(f"{program} is not installed; it is in the package postgresql-client") from None
    except subprocess.CalledProcessError as error:
        raise InputError(error.stderr.strip()) from None
