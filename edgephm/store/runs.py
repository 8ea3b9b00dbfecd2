"""Tells whether a hub's cursor is of this journal, and not of one that a restore or a new store has replaced.

A place alone cannot tell, since a restored journal soon grows past it with other entries. So each opening of the store
that answers a hub is a run with a random name, and the next opening notes where that run ended. In a backup, a run
ends where the backup was made, and later ones are unknown.
"""

import secrets

from edgephm.records.journal import Cursor
from edgephm.store.store import Store

_REMEMBERED = 100  # a hub that has missed more of them than this only reads the journal again


class Runs:
    def __init__(self, store: Store) -> None:
        """Make it before anything is added to the journal."""
        self._store = store
        self.present = ""  # its name, once it has begun
        marks = store.marks("run")
        ends = {run: int(end or store.position) for run, _, end in (mark.partition(" ") for mark in marks)}
        self._ends = {run: ends[run] for run in sorted(ends, key=ends.__getitem__)[-_REMEMBERED:]}
        kept = {f"{run} {end}" for run, end in self._ends.items()}
        for mark in kept.symmetric_difference(marks):
            store.set_mark("run", mark, present=mark in kept)

    def begin(self) -> bool:
        """Return whether it had not yet begun. The next commit makes it durable."""
        if self.present:
            return False
        self.present = secrets.token_hex(8)
        self._store.set_mark("run", self.present)
        return True

    def know(self, cursor: Cursor) -> bool:
        end = self._store.position if cursor.run == self.present else self._ends.get(cursor.run, -1)
        return cursor.place <= end
