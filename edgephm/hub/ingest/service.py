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
from edgephm.hub.data import own, rollups
from edgephm.hub.ingest.crew import Crew
from edgephm.hub.ingest.follower import Follower
from edgephm.hub.ingest.listener import Listener
from edgephm.hub.ingest.network import OUTAGES, Network
from edgephm.hub.ingest.speaker import Speaker

_TICK: Final = 1.0
_LONGEST_WAIT: Final = 0.25
_RETRY: Final = 1.0
_CHORES_REST: Final = 10.0  # once there are none
_ROLLING_RESTS: Final = 2  # times as long as it took, and ten times that while pages are coming

_Session = TypeVar("_Session", Listener, Follower, Speaker)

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
        self._crew = Crew(settings.state_dir)
        stack.callback(self._crew.leave)
        self._network = stack.enter_context(contextlib.closing(Network()))
        self._connector = self._network.make(lambda: Connector(broker)) if broker else None
        if self._connector:
            stack.callback(self._connector.close)
        self._sessions: list[Listener | Follower | Speaker] = []
        self._follower = self._open(Follower)
        self._listener: Listener | None = None
        self._speaker: Speaker | None = None
        self._leads = False
        self._tick_at = self._chores_at = -math.inf

    def _open(self, sort: type[_Session]) -> _Session | None:
        if not (connector := self._connector):
            return None
        session = self._network.make(lambda: sort(connector, self._settings.gateway, self._network))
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
            if self._leads and time.monotonic() >= self._chores_at:
                self._do_chores()
            chores = self._chores_at - time.monotonic() if self._leads else math.inf
            self._network.listen(min(_LONGEST_WAIT, chores, self._follower.next_due if self._follower else math.inf))
        if self._speaker:
            self._speaker.say_goodbye()
        for session in self._sessions:
            session.close()

    def _tick(self) -> None:
        self._tick_at, share = time.monotonic() + _TICK, self._crew.share()
        if share.leads and not self._leads:
            log.info("this process hears the gateways, and speaks for the hub")
            own.take_name()
            self._leads, self._speaker, self._listener = True, self._open(Speaker), self._open(Listener)
        if self._follower:
            self._follower.take_share(share)
        if self._listener:
            self._listener.tick()
        for session in self._sessions:
            session.keep_alive()
        if self._leads and models.Assessment.objects.filter(review_at__lte=time.time()).exists():
            from edgephm.hub.laboratory.units import review  # most processes never need the kernels

            with own.unless_busy() as is_free:
                if is_free:
                    review(time.time())

    def _do_chores(self) -> None:
        began = time.monotonic()
        was_due = rollups.roll_up_some(time.time())
        rests = _ROLLING_RESTS * (10 if self._follower and self._follower.is_catching_up else 1)
        self._chores_at = time.monotonic() + ((time.monotonic() - began) * rests if was_due else _CHORES_REST)
