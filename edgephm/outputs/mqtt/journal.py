"""Answers a hub's requests for the journal, a page at a time."""

import hashlib
import logging
import math
from collections.abc import Callable
from typing import Final

import msgspec
from msgspec import Raw, structs

from edgephm.records.event import Action, Event
from edgephm.records.journal import (
    SMALLEST_PAGE,
    ActionLine,
    Ask,
    Cursor,
    EventLine,
    Line,
    Page,
    Part,
    ReadingLine,
    Report,
)
from edgephm.store.history import Journaled, Voided
from edgephm.store.runs import Runs
from edgephm.store.store import Store

_MOST_ASKS: Final = 4  # one for each hub
_LONGEST_ASK: Final = 1024
_USUAL_LINE: Final = 80  # bytes
_PART_HEADER: Final = len(msgspec.json.encode(Part(1000, 1000, b"")))

_encode = msgspec.json.Encoder().encode
log = logging.getLogger(__name__)


class JournalServer:
    def __init__(
        self, store: Store, runs: Runs, rate: float, problems: Callable[[], list[str]], commit: Callable[[], object]
    ) -> None:
        """`rate` is in bytes a second."""
        self._store, self._runs, self._rate = store, runs, rate
        self._problems, self._commit = problems, commit
        self._rests_until = -math.inf
        self._asks: dict[Cursor, tuple[Ask, int | None]] = {}  # each with the position at which it had no answer

    @property
    def is_asked(self) -> bool:
        return bool(self._asks)

    def asked(self, payload: bytes) -> None:
        try:
            ask = msgspec.json.decode(payload[:_LONGEST_ASK], type=Ask)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            log.warning("ignoring a request for the journal: %.200s", error)
            return
        if self._runs.begin():
            self._commit()  # or a crash would forget the run, and the hub would start again
        self._asks.pop(ask.after, None)
        self._asks[ask.after] = ask, None
        if len(self._asks) > _MOST_ASKS:
            del self._asks[next(iter(self._asks))]

    def answer(self, now: float, room: float) -> list[bytes]:
        """Return one page, if any is due, as messages of at most `room` bytes. It has only what is committed."""
        position = self._store.committed
        for ask, tried_at in list(self._asks.values()) if now >= self._rests_until else ():
            self._asks[ask.after] = ask, position
            if tried_at != position and (messages := self._messages(ask, room)):
                del self._asks[ask.after]
                self._rests_until = now + sum(map(len, messages)) / self._rate
                return messages
        return []

    def _messages(self, ask: Ask, room: float) -> list[bytes]:
        if not (page := self._page(ask, int(min(room, ask.most_bytes, max(self._rate, SMALLEST_PAGE))))):
            return []
        whole = _encode(structs.replace(page, rest=math.ceil(100 * (len(_encode(page)) + 20) / self._rate) / 100))
        if len(whole) <= room:
            return [whole]
        size = max(int(room - _PART_HEADER) // 4 * 3, 1)  # for base 64
        pieces = [whole[start : start + size] for start in range(0, len(whole), size)]
        return [_encode(Part(number, len(pieces), piece)) for number, piece in enumerate(pieces, 1)]

    def _page(self, ask: Ask, size: int) -> Page | None:
        store, run, anew = self._store, self._runs.present, not self._runs.know(ask.after)
        place, limit = 0 if anew else ask.after.place, size // _USUAL_LINE + 1
        report = Report(transformers={entry.id: entry.name for entry in store.entries}, problems=self._problems())
        digest = hashlib.blake2s(_encode(report), digest_size=8).hexdigest()
        entries = store.history.journal(place, limit)
        if not (entries or anew or digest != ask.known):
            return None
        fullest = Page(
            after=ask.after,
            to=Cursor(run, store.position),
            digest=digest,
            anew=anew,
            behind=store.position,
            rest=9999.99,
            report=report if anew or digest != ask.known else None,
            lines=Raw(b"[]"),
        )
        lines, left = list[bytes](), size - len(_encode(fullest))
        for entry in entries:
            line = _encode(line_of(entry))
            left -= len(line) + 1
            if lines and left < 0:
                break
            lines.append(line)
            place = entry.place
        is_last = len(lines) == len(entries) < limit
        return structs.replace(
            fullest,
            to=Cursor(run, place),
            behind=0 if is_last else store.position - place,
            rest=0.0,
            lines=Raw(b"[%s]" % b",".join(lines)),
        )


def line_of(entry: Journaled) -> Line:
    place, owner, record = entry
    if isinstance(record, Event):
        return EventLine(place, owner, Raw(_encode(record)))
    if isinstance(record, Action):
        return ActionLine(place, owner, Raw(_encode(record)))
    reading = record.reading if isinstance(record, Voided) else record
    values, end = reading.values, len(reading.values)
    while end and math.isnan(values[end - 1]):
        end -= 1
    rest = reading.origin, reading is not record, reading.doubtful_time, reading.moved_to, reading.invalid
    return ReadingLine(place, owner, reading.time, values[:end], *rest)
