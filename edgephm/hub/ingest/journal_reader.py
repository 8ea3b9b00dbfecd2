"""Reads the journals of this process's share of the gateways. Each has one request standing, and one page in hand."""

import logging
import math
import secrets
from dataclasses import dataclass, field
from typing import Final, cast

import msgspec
from paho.mqtt.client import MQTTMessage

from edgephm.broker import topics
from edgephm.broker.client import MAX_PACKET_BYTES, input_id
from edgephm.broker.session import Connector, Session
from edgephm.errors import InputError
from edgephm.fleet.messages import decode, is_name
from edgephm.hub import models
from edgephm.hub.data import mirror
from edgephm.hub.data.histories import as_text
from edgephm.hub.data.live import MOST_GATEWAYS
from edgephm.hub.ingest.coordination import IDLE, Share
from edgephm.hub.ingest.session_loop import OUTAGES, SessionLoop
from edgephm.records.journal import LARGEST_PAGE, SMALLEST_PAGE, Ask, Cursor, Page, Part
from edgephm.records.status import Presence
from edgephm.times import HOUR, MINUTE

_TIME_ON_THE_LINK: Final = 0.25  # for one page, since an alarm may have to wait behind it
_FIRST_PATIENCE, _LONGEST_PATIENCE = 2.0, MINUTE
_PAUSE: Final = 0.2  # once it has caught up, so that a busy gateway's entries come in batches
_LONGEST_STORING: Final = 0.2  # of storing pages, before alarms are listened for again
_COSTLY: Final = 1.0  # seconds to store a page
_REST_AFTER_COSTLY: Final = 5  # times as long
_NO_ANSWER: Final = "it does not answer; see that the broker's ACL and any bridge pass gateway/ask and gateway/journal"
_SHARED_NAME: Final = "two gateways answer to this name; give each its own `gateway`"
_DUPLICATE_IS_REFUSED: Final = HOUR  # then it may be the one that has kept the name

log = logging.getLogger(__name__)


@dataclass
class _Transfer:
    cursor: Cursor | None = None  # None when it must be read from the database
    known: str = ""  # the digest of its report; empty to have an answer even with no news
    ask_at: float = -math.inf  # infinite while a request stands
    is_behind: bool = False
    asked_at: float = 0.0  # by the session loop's clock
    size: int = SMALLEST_PAGE
    ceiling: float = LARGEST_PAGE  # a broker may drop larger pages without a word
    quickest: float = math.inf  # of its answers
    patience: float = _FIRST_PATIENCE
    parts: list[bytes] = field(default_factory=list)

    @property
    def is_awaited(self) -> bool:
        return self.ask_at == math.inf and (self.is_behind or not self.known)

    def answered(self, wait: float, size: int) -> None:
        """Fit the next page to the link."""
        self.quickest, self.patience = min(self.quickest, wait), min(_FIRST_PATIENCE + 4 * wait, _LONGEST_PATIENCE)
        self.ceiling = min(self.ceiling * 1.02, LARGEST_PAGE)
        if wait - self.quickest > _TIME_ON_THE_LINK:
            self.size = max(self.size // 2, SMALLEST_PAGE)
        elif wait - self.quickest < _TIME_ON_THE_LINK / 2 and size > self.size // 2:
            self.size = min(self.size * 2, int(self.ceiling))

    def unanswered(self) -> None:
        if self.size > SMALLEST_PAGE:
            self.ceiling = self.size = max(self.size // 2, SMALLEST_PAGE)
        self.cursor, self.ask_at, self.patience = None, -math.inf, min(2 * self.patience, _LONGEST_PATIENCE)


class JournalReader(Session):
    """Requests and pages need no session, since whatever is lost is asked for again."""

    persistent = False

    def __init__(self, connector: Connector, hub: str, session_loop: SessionLoop) -> None:
        super().__init__(
            connector, input_id(connector.broker.settings, hub, 2, secrets.token_hex(4)), [topics.status("+")]
        )
        self._session_loop, self._share = session_loop, IDLE
        self._offering: set[str] = set()  # the gateways that are online, and have a journal to give
        self._transfers: dict[str, _Transfer] = {}
        self._pages: dict[str, Page | InputError] = {}
        self._replaced: dict[str, tuple[str, float]] = {}  # each gateway's run that another store's took over, and when

    @property
    def next_due(self) -> float:
        """In how many seconds it has work."""
        soonest = min((each.ask_at for each in self._transfers.values()), default=math.inf)
        return 0 if self._pages else max(soonest - self._loop.time(), 0)

    @property
    def is_catching_up(self) -> bool:
        return any(each.is_behind for each in self._transfers.values())

    def take_share(self, share: Share) -> None:
        if share != self._share:
            self._share = share
            for name in self._offering:
                self._review(name)

    def _review(self, name: str) -> None:
        is_wanted = name in self._offering and self._share.has(name)
        if self.client and is_wanted and name not in self._transfers:
            self._transfers[name] = _Transfer()
            self.client.subscribe(topics.journal(name), qos=0)
        elif self.client and not is_wanted and self._transfers.pop(name, None):
            self._pages.pop(name, None)
            self.client.unsubscribe(topics.journal(name))

    def on_lost(self) -> None:
        for state in (self._offering, self._transfers, self._pages):
            state.clear()

    def on_message(self, message: MQTTMessage) -> None:
        name, payload = message.topic.split("/")[1], bytes(message.payload)
        transfer = self._transfers.get(name)
        if message.topic == topics.status(name):
            self._on_status(name, payload, is_heartbeat=not message.qos)
        elif transfer and transfer.ask_at == math.inf and name not in self._pages:
            try:
                self._on_page(name, transfer, payload)
            except InputError as error:
                self._pages[name] = error
        self._session_loop.wake()
        if self.client:
            self.client.ack(message.mid, message.qos)

    def _on_status(self, name: str, payload: bytes, is_heartbeat: bool) -> None:
        try:
            presence = decode(payload, Presence) if payload else None
        except InputError:  # the subscriber tells of it
            return
        if presence and presence.online and presence.journal and is_name(name):
            self._offering.update([name] if len(self._offering) < MOST_GATEWAYS else [])
        else:
            self._offering.discard(name)
        self._review(name)
        # A request is lost with the daemon that held it, and may be on the way.
        transfer = self._transfers.get(name)
        if transfer and transfer.ask_at == math.inf and not (is_heartbeat and transfer.is_awaited):
            transfer.ask_at = self._loop.time() + (_PAUSE if transfer.is_awaited else 0)
            if not is_heartbeat:
                transfer.known, transfer.patience = "", _FIRST_PATIENCE

    def _on_page(self, name: str, transfer: _Transfer, payload: bytes) -> None:
        answer = decode(payload, cast(type[Page | Part], Page | Part), MAX_PACKET_BYTES, has_times=False)
        if isinstance(answer, Part):
            transfer.asked_at = self._session_loop.time
            transfer.parts = [*transfer.parts[: answer.number - 1], answer.content]
            if len(transfer.parts) != answer.number or sum(map(len, transfer.parts)) > MAX_PACKET_BYTES:
                transfer.parts = []
            if len(transfer.parts) < answer.of:
                return
            payload, transfer.parts = b"".join(transfer.parts), []
            answer = decode(payload, Page, MAX_PACKET_BYTES, has_times=False)
        if answer.after == transfer.cursor:
            if transfer.is_awaited:
                transfer.answered(self._session_loop.time - transfer.asked_at, len(payload))
            self._pages[name] = answer

    def work(self) -> None:
        until = self._loop.time() + _LONGEST_STORING
        while self._pages and self._loop.time() < until:
            self._store_some()
        for name, transfer in list(self._transfers.items()):
            if name in self._pages:
                continue
            if transfer.is_awaited and self._session_loop.time - transfer.asked_at > transfer.patience:
                transfer.unanswered()
                if transfer.patience == _LONGEST_PATIENCE:
                    _note_trouble(name, _NO_ANSWER)
            if transfer.ask_at <= self._loop.time():
                self._ask(name, transfer)
        self.send()

    def _store_some(self) -> None:
        """Small pages share a transaction, which costs more than their lines do."""
        began, room, pages = self._loop.time(), LARGEST_PAGE, {}
        while self._pages and room > 0:
            name = next(iter(self._pages))
            page = self._pages.pop(name)
            try:
                if isinstance(page, InputError):
                    raise page
                self._move_on(name, page)
            except InputError as error:
                self._refuse(name, error)
            else:
                pages[name], room = page, room - max(len(page.lines), SMALLEST_PAGE)
        self.send()
        self._store(pages)
        if (took := self._loop.time() - began) > _COSTLY:
            for name in pages.keys() & self._transfers.keys():
                self._transfers[name].ask_at = self._loop.time() + _REST_AFTER_COSTLY * took

    def _move_on(self, name: str, page: Page) -> None:
        if page.anew:
            self._refuse_duplicate(name, page)
        transfer, rest = self._transfers[name], min(max(page.rest, 0 if page.behind else _PAUSE), HOUR)
        transfer.cursor, transfer.known, transfer.is_behind = page.to, page.digest, bool(page.behind)
        transfer.ask_at = self._loop.time() + rest
        if not rest:  # the gateway makes the next page while this one is stored
            self._ask(name, transfer)

    def _store(self, pages: dict[str, Page]) -> None:
        """If they cannot be stored together, each is stored apart, to find the cause."""
        try:
            taken = mirror.take_pages(pages)
        except OUTAGES:
            raise
        except Exception as error:  # noqa: BLE001  (no gateway may stop the rest)
            for name, page in pages.items():
                if len(pages) > 1:
                    self._store({name: page})
                else:
                    self._refuse(name, error)
            return
        for name in (pages.keys() - taken) & self._transfers.keys():
            transfer = self._transfers[name]
            transfer.cursor, transfer.known, transfer.ask_at = None, "", self._loop.time() + _PAUSE

    def _refuse(self, name: str, error: Exception) -> None:
        _note_trouble(name, f"a page was refused, as {error if isinstance(error, InputError) else repr(error)}")
        if transfer := self._transfers.get(name):  # none if the connection has been lost meanwhile
            transfer.unanswered()
            transfer.known, transfer.ask_at = "", self._loop.time() + transfer.patience + _LONGEST_PATIENCE / 4

    def _refuse_duplicate(self, name: str, page: Page) -> None:
        """A restore ends a run for good. If one is back, two daemons would have both journals read without end."""
        run, since = self._replaced.get(name, ("", -math.inf))
        if page.to.run == run and self._loop.time() - since < _DUPLICATE_IS_REFUSED:
            raise InputError(_SHARED_NAME)
        self._replaced[name] = page.after.run, self._loop.time()

    def _ask(self, name: str, transfer: _Transfer) -> None:
        if not transfer.cursor:
            if not (gateway := models.Gateway.objects.filter(name=name, is_hub=False).only("run", "place").first()):
                transfer.ask_at = self._loop.time() + _PAUSE  # the subscriber has yet to store it
                return
            transfer.cursor, transfer.known = mirror.cursor_of(gateway), ""
        ask = Ask(after=transfer.cursor, known=transfer.known, most_bytes=transfer.size)
        if self.client:
            self.client.publish(topics.ask(name), msgspec.json.encode(ask))
        transfer.ask_at, transfer.asked_at = math.inf, self._session_loop.time


def _note_trouble(name: str, trouble: str) -> None:
    trouble = as_text(trouble)
    if models.Gateway.objects.filter(name=name).exclude(journal_trouble=trouble).update(journal_trouble=trouble):
        log.warning("%s: its history is not arriving: %s", name, trouble)
