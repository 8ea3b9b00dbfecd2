"""An ingest process's life. It keeps nothing outside the database, so it meets any outage of that by starting again."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable
from typing import Final, TypeVar

from django.db import connection

from edgephm.broker.client import Broker
from edgephm.broker.session import Connector
from edgephm.config.hub import HubSettings
from edgephm.hub import models
from edgephm.hub.data import hub_gateway, rollups
from edgephm.hub.ingest.coordination import Coordinator
from edgephm.hub.ingest.journal_reader import JournalReader
from edgephm.hub.ingest.publisher import HubPublisher
from edgephm.hub.ingest.session_loop import OUTAGES, SessionLoop
from edgephm.hub.ingest.subscriber import LiveSubscriber

_TICK: Final = 1.0
_LONGEST_WAIT: Final = 0.25
_RETRY: Final = 1.0
_IDLE_REST: Final = 10.0  # once there is nothing to roll up
_ROLLING_RESTS: Final = 2  # times as long as it took, and ten times that while pages are coming

_Session = TypeVar("_Session", LiveSubscriber, JournalReader, HubPublisher)

log = logging.getLogger(__name__)


def run(settings: HubSettings, stop: threading.Event, progress: Callable[[], None] = lambda: None) -> None:
    """Run until `stop` is set. `progress` is called about once a second, unless the process is stuck."""
    broker = Broker(settings.mqtt) if settings.mqtt else None
    while not stop.is_set():
        try:
            with contextlib.ExitStack() as stack:
                stack.callback(connection.close)
                Ingest(settings, broker, stack).run(stop, progress)
        except OUTAGES as error:
            log.warning("the database is away: %s", " ".join(str(error).split())[:300])
            progress()
            stop.wait(_RETRY)


class Ingest:
    def __init__(self, settings: HubSettings, broker: Broker | None, stack: contextlib.ExitStack) -> None:
        self._settings, self._stack = settings, stack
        self._coordinator = Coordinator(settings.state_dir)
        stack.callback(self._coordinator.leave)
        self._session_loop = stack.enter_context(contextlib.closing(SessionLoop()))
        self._connector = self._session_loop.make(lambda: Connector(broker)) if broker else None
        if self._connector:
            stack.callback(self._connector.close)
        self._sessions: list[LiveSubscriber | JournalReader | HubPublisher] = []
        self._journals = self._open(JournalReader)
        self._subscriber: LiveSubscriber | None = None
        self._publisher: HubPublisher | None = None
        self._leads = False
        self._tick_at = self._roll_up_at = -math.inf

    def _open(self, sort: type[_Session]) -> _Session | None:
        if not (connector := self._connector):
            return None
        session = self._session_loop.make(lambda: sort(connector, self._settings.gateway, self._session_loop))
        self._stack.callback(session.close, cleanly=False)
        self._sessions.insert(0, session)
        session.start()
        return session

    def run(self, stop: threading.Event, progress: Callable[[], None]) -> None:
        while not stop.is_set():
            if time.monotonic() >= self._tick_at:
                self._tick()
                progress()
            for session in self._sessions:
                session.work()
            if self._leads and time.monotonic() >= self._roll_up_at:
                self._roll_up()
            roll_up_in = self._roll_up_at - time.monotonic() if self._leads else math.inf
            self._session_loop.wait_for_work(
                min(_LONGEST_WAIT, roll_up_in, self._journals.next_due if self._journals else math.inf)
            )
        if self._publisher:
            self._publisher.say_goodbye()
        for session in self._sessions:
            session.close()

    def _tick(self) -> None:
        self._tick_at, share = time.monotonic() + _TICK, self._coordinator.share()
        if share.leads and not self._leads:
            log.info("this process hears the gateways, and speaks for the hub")
            hub_gateway.take_name()
            self._leads, self._publisher, self._subscriber = True, self._open(HubPublisher), self._open(LiveSubscriber)
        if self._journals:
            self._journals.take_share(share)
        if self._subscriber:
            self._subscriber.tick()
        for session in self._sessions:
            session.keep_alive()
        if self._leads and models.LabState.objects.filter(review_at__lte=time.time()).exists():
            from edgephm.hub.laboratory.transformers import review  # most processes never need the kernels

            with hub_gateway.unless_busy() as is_free:
                if is_free:
                    review(time.time())

    def _roll_up(self) -> None:
        began = time.monotonic()
        was_due = rollups.roll_up_some(time.time())
        rests = _ROLLING_RESTS * (10 if self._journals and self._journals.is_catching_up else 1)
        self._roll_up_at = time.monotonic() + ((time.monotonic() - began) * rests if was_due else _IDLE_REST)
