"""Which places in the journal are news for the control room, and how far each protocol's master has confirmed them.

The journal alone cannot tell a live reading from an imported one, nor what an event did to a transformer's other
alarms. So each such place gets a row here, in the transaction that stores it.
"""

import logging
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from edgephm.config.scada import PROTOCOLS, ScadaSettings
from edgephm.errors import InputError
from edgephm.reading import Reading
from edgephm.records.event import Alarm, Event, Kind
from edgephm.store.database import reading
from edgephm.store.history import History

_CONSUMER = "scada "  # and the protocol

log = logging.getLogger(__name__)


class Transition(msgspec.Struct):
    """What one step did to a transformer's alarms. Those that are normal are left out, and so are the words."""

    before: list[Alarm]
    after: list[Alarm]
    called: list[Kind]  # those that interrupted a person
    is_blind: bool  # nothing vouched for the transformer afterwards


class Newest(NamedTuple):
    """The last committed places."""

    news: int
    transition: int


class Queued(NamedTuple):
    place: int
    owner: int  # the `id` of its transformer's entry
    time: float
    news: Reading | Transition


class ScadaQueue:
    """Changes wait in memory until `write` puts them into the store's next transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        query = "SELECT count(*), max(sequence), max(sequence * (transition IS NOT NULL)) FROM scada_queue"
        self._stored, news, transition = connection.execute(query).fetchone()
        self.newest = Newest(news or 0, transition or 0)
        rows = connection.execute("SELECT * FROM cursors WHERE consumer LIKE ?", (f"{_CONSUMER}%",))
        self._written: dict[str, int] = {consumer.removeprefix(_CONSUMER): place for consumer, place in rows}
        self.cursors = dict(self._written)  # by protocol; each is advanced by its server's thread
        self._writing, self._stored_by_write = self._written, self._stored
        self._limit = 0
        self._new: list[tuple[int, bytes | None]] = []

    def serve(self, settings: ScadaSettings | None, position: int) -> None:
        """A protocol that is new starts at `position`, the journal's end, so it is sent nothing old."""
        served = settings.served.keys() - {"modbus"} if settings else set()
        self._limit = settings.event_limit if settings and served else 0
        confirming = [protocol for protocol in served if PROTOCOLS[protocol].confirms]
        self.cursors = {protocol: self.cursors.get(protocol, position) for protocol in confirming}

    def add_reading(self, place: int) -> None:
        if self._limit:
            self._new.append((place, None))

    def add_transition(
        self, place: int, before: Iterable[Alarm], after: Iterable[Alarm], events: Sequence[Event], is_blind: bool
    ) -> None:
        if self._limit:
            called = [event.alarm for event in events if event.annunciates]
            self._new.append((place, msgspec.msgpack.encode(Transition(_bare(before), _bare(after), called, is_blind))))

    def confirm(self, protocol: str, place: int) -> None:
        self.cursors[protocol] = max(self.cursors[protocol], place)

    @property
    def has_changes(self) -> bool:
        return bool(self._new) or self.cursors != self._written or self._stored > self._limit

    def write(self, connection: sqlite3.Connection) -> None:
        """Call `written` once the transaction is committed."""
        self._writing = self.cursors.copy()
        if self._writing != self._written:
            connection.execute("DELETE FROM cursors WHERE consumer LIKE ?", (f"{_CONSUMER}%",))
            connection.executemany(f"INSERT INTO cursors VALUES ('{_CONSUMER}' || ?, ?)", self._writing.items())
        if self._new:
            connection.executemany("INSERT INTO scada_queue VALUES (?, ?)", self._new)
        self._stored_by_write = min(self._stored + len(self._new), self._limit)
        if excess := self._stored + len(self._new) - self._stored_by_write:
            self._shed(connection, excess)

    def _shed(self, connection: sqlite3.Connection, excess: int) -> None:
        """Confirmed rows stay until room is needed, since a second master may be further behind than the first."""
        confirmed = min(self._writing.values(), default=self.newest.news)
        for which in (f"sequence <= {confirmed}", "transition IS NULL", "true"):
            oldest = f"SELECT sequence FROM scada_queue WHERE {which} ORDER BY 1 LIMIT ?"
            excess -= connection.execute(f"DELETE FROM scada_queue WHERE sequence IN ({oldest})", (excess,)).rowcount
            if not excess:
                return
            if self._limit:
                log.warning("%s: more than scada.event_limit events await a master, so some are dropped", "SCADA")

    def written(self) -> None:
        self._written, self._stored = self._writing, self._stored_by_write
        if self._new:
            transitions = (place for place, transition in self._new if transition)
            self.newest = Newest(self._new[-1][0], max(transitions, default=self.newest.transition))
            self._new.clear()


def _bare(alarms: Iterable[Alarm]) -> list[Alarm]:
    return [msgspec.structs.replace(alarm, message="", advice="") for alarm in alarms if alarm.state != "normal"]


def read_queue(database: Path, after: int, until: int, limit: int, readings: bool) -> tuple[list[Queued], int]:
    """Return the next news between two places, and the place that it reaches. Safe on any thread."""
    wanted = "true" if readings else "transition IS NOT NULL"
    query = f"SELECT * FROM scada_queue WHERE sequence > ? AND sequence <= ? AND {wanted} ORDER BY sequence LIMIT ?"
    found = []
    try:
        with reading(database) as connection:
            rows, history = connection.execute(query, (after, until, limit)).fetchall(), History(connection)
            for place, transition in rows:
                # A reading that has since been withdrawn, refiled or purged is no longer at its place.
                for _, owner, record in (each for each in history.journal(place - 1, 1) if each.place == place):
                    if isinstance(record, Reading):
                        found.append(Queued(place, owner, record.judged_time, record))
                    elif isinstance(record, Event):
                        news = msgspec.msgpack.decode(transition, type=Transition)
                        found.append(Queued(place, owner, record.time.timestamp(), news))
    except sqlite3.Error as error:
        raise InputError(f"cannot read {database}: {error}") from None
    return found, rows[-1][0] if len(rows) == limit else until
