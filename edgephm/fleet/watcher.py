"""Joins a broker, the fleet's state and whoever is told of it."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Callable
from datetime import UTC, datetime

from paho.mqtt.client import MQTTMessage

from edgephm.broker import topics
from edgephm.broker.client import Broker
from edgephm.broker.session import FILTERS_AT_ONCE, Connector, Session
from edgephm.errors import InputError
from edgephm.fleet.notifier import Notifier
from edgephm.fleet.state import Fleet
from edgephm.records.event import KINDS, Event

_TICK = 0.5
_BROKER_QUEUE = 1000  # Mosquitto's default; it drops what a subscription brings beyond that, and tells nobody

log = logging.getLogger(__name__)


class Watcher(Session):
    """Follows one gateway, or all. Make it inside the event loop, then await `run` until cancelled.

    `show` gets each event once. With `draw`, which gets the fleet twice a second, readings and summaries are too.
    """

    def __init__(
        self,
        broker: Broker,
        gateway: str | None,
        show: Callable[[Event], None],
        draw: Callable[[Fleet], None] | None = None,
        *,
        offline_after: float,
        notifier: Notifier | None = None,
        session: str | None = None,
    ) -> None:
        level = gateway or "+"
        filters = [topics.event(level, "+"), topics.status(level), topics.bridge(level)]
        if draw:
            filters.append(topics.reading(level, "+"))
        self._narrow_filters = [*filters, *(topics.alarm(level, "+", kind) for kind in KINDS)]
        self._summaries = [topics.summary(level, "+")] if draw else []
        filters.append(topics.alarm(level, "+", "+"))  # a newer gateway may have more kinds
        super().__init__(Connector(broker), f"watch-{session or secrets.token_hex(8)}", filters)
        self.persistent = session is not None
        self._has_had_a_session = False
        self.fleet = Fleet(gateway, offline_after, self._loop.time())
        self._show, self._draw, self._notifier = show, draw, notifier
        self._news: list[Event] = []
        self._has_news = asyncio.Event()
        self._retained = self._retained_by_last_tick = 0
        self._to_ask_again: list[str] = []
        self._asked_by_name: list[str] = []

    async def run(self) -> None:
        self.start()
        next_tick = 0.0
        try:
            while True:
                if self._loop.time() >= next_tick:
                    self._tick()
                    next_tick = self._loop.time() + _TICK
                self._tell()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout_at(next_tick):
                        await self._has_news.wait()
        finally:
            self.close()
            self._connector.close()
            if self._notifier:
                await self._notifier.close()

    def on_ready(self, resumed: bool) -> None:
        if self._has_had_a_session and not resumed:
            log.warning("broker %s forgot the session, so events sent meanwhile are missing", self.broker)
        self._has_had_a_session = self.persistent
        self._to_ask_again = [*self._summaries, *self._narrow_filters]
        if self.client and self._summaries:  # apart, as an ACL that refuses them is no reason to hear no alarm
            self.client.subscribe([(topic, 1) for topic in self._summaries])
        self._note(self.fleet.broker_found(self._loop.time(), _date(), self.abilities.retain))

    def on_message(self, message: MQTTMessage) -> None:
        self._retained += message.retain
        try:
            self._note(self.fleet.receive(message.topic, bytes(message.payload), self._loop.time()))
        except InputError as error:
            log.warning("broker %s: ignoring a message on %.200s: %s", self.broker, message.topic, error)
        if self.client:
            self.client.ack(message.mid, message.qos)

    def on_lost(self) -> None:
        self._retained = 0
        self.fleet.broker_lost(f"broker {self.broker}: {self.trouble}", self._loop.time())

    def _note(self, event: Event | None) -> None:
        if event:
            self._news.append(event)
            self._has_news.set()

    def _tick(self) -> None:
        now, date = self._loop.time(), _date()
        self._ask_again()
        self._ask_by_name()
        self.keep_alive()
        self._news += self.fleet.tick(now, date)
        if self._notifier:
            self._notifier.remind(self.fleet.unanswered(date), now)
        if self._draw:
            self._draw(self.fleet)

    def _ask_again(self) -> None:
        """A large fleet's retained state may have been cut short, so fetch it again a filter at a time."""
        drained, self._retained_by_last_tick = self._retained == self._retained_by_last_tick, self._retained
        if self.client and self.ready and drained and self._retained >= _BROKER_QUEUE and self._to_ask_again:
            self.client.subscribe(self._to_ask_again.pop(), qos=1)

    def _ask_by_name(self) -> None:
        """Each is subscribed to only until the next tick, as a broker may allow few subscriptions."""
        if self.client and self.ready:
            if self._asked_by_name:
                self.client.unsubscribe(self._asked_by_name)
            self._asked_by_name = [topics.alarm(*key) for key in self.fleet.take_unheard(FILTERS_AT_ONCE)]
            if self._asked_by_name:
                self.client.subscribe([(topic, 1) for topic in self._asked_by_name])

    def _tell(self) -> None:
        news, self._news = self._news, []
        self._has_news.clear()
        for event in news:
            if self._notifier:
                self._notifier.notify(event)
            self._show(event)


def _date() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
