"""Hears what all the gateways publish. A message is acknowledged once it is in the database."""

import contextlib
import logging
import math
import time
from collections import deque
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Final

from paho.mqtt.client import MQTTMessage

from edgephm.broker import topics
from edgephm.broker.client import input_id
from edgephm.broker.session import Connector, Session
from edgephm.errors import InputError
from edgephm.fleet.messages import decode
from edgephm.hub.data import hub_gateway, live
from edgephm.hub.ingest.session_loop import OUTAGES, SessionLoop
from edgephm.records.status import Presence

# Of one gateway, where a message counts once more for each 4 KiB. The burst holds its whole outbox and retained state.
MESSAGES_A_SECOND: Final = 500
BURST: Final = 150_000
_BYTES_A_MESSAGE: Final = 4096
_CALM: Final = 10.0  # seconds for which a flood is ignored
_BATCH: Final = 2000
_BROKER_QUEUE: Final = 1000  # Mosquitto's default; it drops what a subscription brings beyond that, and tells nobody
_REFETCH_PAUSE: Final = 0.1
_BROKER_IS_AWAY_AFTER: Final = 10.0
_NAME_CLASH: Final = "a real gateway has the hub's name, so nothing of it is taken; give one of them another `gateway`"

log = logging.getLogger(__name__)


@dataclass
class _Allowance:
    left: float
    at: float
    ignored_until: float = -math.inf


def _retained(gateway: str) -> list[str]:
    of_transformers = topics.summary(gateway, "+"), topics.alarm(gateway, "+", "+"), topics.reading(gateway, "+")
    return [topics.status(gateway), topics.bridge(gateway), *of_transformers]


def _watches_transformers(status: bytes) -> bool:
    """The hub's own status names none."""
    with contextlib.suppress(InputError):
        return bool(decode(status, Presence).transformers)
    return False


class LiveSubscriber(Session):
    """Whichever process leads takes over the same session, so the broker keeps what is sent in between."""

    def __init__(self, connector: Connector, hub: str, session_loop: SessionLoop) -> None:
        filters = [*_retained("+"), topics.event("+", "+"), topics.result("+", "+")]
        super().__init__(connector, input_id(connector.broker.settings, hub, 1), filters)
        self._hub, self._session_loop = hub, session_loop
        self._inbox: list[live.LiveMessage] = []
        self._unacknowledged: list[int] = []
        self._refusals: dict[str, str] = {}
        self._allowances: dict[str, _Allowance] = {}
        self._flooding: set[str] = set()
        self._online: dict[str, bool] = {}  # on this connection, and whether each has a heartbeat
        self._retained = 0  # how many such messages the subscription brought
        self._refetched: set[str] = set()
        self._to_refetch: deque[str] = deque()
        self._last_heard = self._renew_at = -math.inf
        self._lacks_broker = False

    def on_message(self, message: MQTTMessage) -> None:
        self._session_loop.wake()
        if message.qos:
            self._unacknowledged.append(message.mid)
        topic, payload, now = message.topic, bytes(message.payload), self._loop.time()
        gateway = topic.split("/", 2)[1]
        if message.retain:
            self._retained, self._last_heard = self._retained + 1, now
        if topic == topics.status(self._hub) and _watches_transformers(payload):
            self._refusals[gateway] = _NAME_CLASH
        if gateway == self._hub or not self._allows(gateway, len(payload), now):
            return
        try:
            heard = live.read(topic, payload, message.retain)
        except InputError as error:
            self._refusals[gateway] = f"on {topic[:200]}, {error}"
            return
        self._inbox.append(heard)
        if isinstance(heard.record, Presence) and len(self._online) < live.MOST_GATEWAYS:
            self._online[gateway] = bool(heard.record.heartbeat_seconds)

    def _allows(self, gateway: str, size: int, now: float) -> bool:
        if not (allowance := self._allowances.get(gateway)):
            allowance = self._allowances[gateway] = _Allowance(BURST, now)
        if now < allowance.ignored_until:
            return False
        earned = (now - allowance.at) * MESSAGES_A_SECOND
        allowance.left, allowance.at = min(allowance.left + earned, BURST) - 1 - size // _BYTES_A_MESSAGE, now
        if allowance.left < 0:
            allowance.ignored_until = now + _CALM
            self._flooding.add(gateway)
            self._refusals[gateway] = f"it sent over {MESSAGES_A_SECOND} a second for too long, so some were dropped"
        return allowance.left >= 0

    def on_lost(self) -> None:
        self._unacknowledged.clear()
        self._online.clear()
        self._refetched.clear()
        self._retained = 0

    def work(self) -> None:
        now, inbox, self._inbox = time.time(), self._inbox, []
        for start in range(0, len(inbox), _BATCH):
            self._store(inbox[start : start + _BATCH], now)
        if self._flooding:
            live.stop_vouching("it sends more than the hub takes", self._flooding)
            self._flooding.clear()
        for gateway, cause in self._refusals.items():
            log.warning("%.64s: refused a message: %s", gateway, cause)
        if of_its_name := self._refusals.pop(self._hub, None):
            hub_gateway.note_refusal(of_its_name, now)
        live.note_refusals(self._refusals, now)
        self._refusals.clear()
        if self.client:
            for message_id in self._unacknowledged:
                self.client.ack(message_id, 1)
        self._unacknowledged.clear()
        self._refetch()
        self.send()

    def _store(self, messages: list[live.LiveMessage], now: float) -> None:
        """If they cannot be stored together, each gateway's are stored apart, and then in halves, to find the cause."""
        try:
            live.take(messages, now)
        except OUTAGES:
            raise
        except Exception as error:  # noqa: BLE001  (no message may stop the rest)
            by_gateway = [list(its) for _, its in groupby(sorted(messages, key=_gateway), _gateway)]
            if len(messages) == 1:
                self._refusals[messages[0].gateway] = str(error) if isinstance(error, InputError) else repr(error)
                # Finding it was costly, so a stream of such messages counts as a flood.
                self._allows(messages[0].gateway, _BYTES_A_MESSAGE * BURST // 100, self._loop.time())
                return
            half = len(messages) // 2
            for some in by_gateway if by_gateway[1:] else (messages[:half], messages[half:]):
                if some[0].gateway not in self._flooding:
                    self._store(some, now)

    def _refetch(self) -> None:
        """Ask again for retained state that was dropped, or that the broker may have cut short."""
        if self.ready and self.client and self._loop.time() - self._last_heard >= _REFETCH_PAUSE and self._to_refetch:
            filters = _retained(self._to_refetch.popleft())
            self.client.subscribe([(each, 0) for each in filters])
            self.client.unsubscribe(filters)

    def tick(self) -> None:
        now = self._loop.time()
        for gateway, allowance in list(self._allowances.items()):
            if -math.inf < allowance.ignored_until <= now:
                allowance.ignored_until = -math.inf
                self._to_refetch += [gateway] * (gateway in self._online)
            elif now - allowance.at >= BURST / MESSAGES_A_SECOND or len(self._allowances) > 2 * live.MOST_GATEWAYS:
                del self._allowances[gateway]
        if self._retained >= _BROKER_QUEUE:
            self._to_refetch += sorted(self._online.keys() - self._refetched)
            self._refetched |= self._online.keys()
        lacks_broker = self.down_since is not None and now - self.down_since >= _BROKER_IS_AWAY_AFTER
        if lacks_broker and not self._lacks_broker:
            live.stop_vouching("the hub cannot reach the broker")
        self._lacks_broker = lacks_broker
        if self.ready and now >= self._renew_at:
            self._renew_at = now + live.RENEWAL
            live.renew([name for name, has_heartbeat in self._online.items() if not has_heartbeat], time.time())


_gateway = attrgetter("gateway")
