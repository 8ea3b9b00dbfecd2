"""Copies of the database, out and back in."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from edgephm.errors import InputError
from edgephm.store.database import DATABASE, locked, reading, replacing, set_aside


def back_up(state_dir: Path, target: Path) -> None:
    """Write a consistent copy as one plain file, whether or not the daemon is running."""
    if target.exists():
        raise InputError(f"{target} exists already, and a backup overwrites nothing")
    with _copying(state_dir / DATABASE, target, journal_mode="DELETE"):
        pass


def restore(state_dir: Path, backup: Path) -> Path | None:
    """Put a backup in place of the database, and return where the one it replaces is kept."""
    database = state_dir / DATABASE
    with locked(state_dir), _copying(backup, database, journal_mode="WAL") as copy:
        replaced = set_aside(database, "replaced") if database.exists() else None
        # The copy keeps its format, for the release that wrote it. Whichever opens it takes over the newer alarms.
        copy.execute("REPLACE INTO marks VALUES ('replaced', ?)", (replaced.name if replaced else "",))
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
