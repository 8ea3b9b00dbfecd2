"""What the hub publishes: people's commands, and the alarms of its own transformers, as a gateway would."""

import logging
import math
import time
from collections import Counter
from typing import Final

import msgspec
from django.db.models import F

from edgephm import __version__
from edgephm.broker import topics
from edgephm.broker.client import publisher_id
from edgephm.broker.session import Connector, Session
from edgephm.hub import models
from edgephm.hub.data import hub_gateway
from edgephm.hub.ingest.session_loop import SessionLoop
from edgephm.outputs.mqtt.sender import abridged
from edgephm.records.status import Presence
from edgephm.times import DAY, HOUR, as_datetime

_POLL: Final = 0.25
_FIRST_WAIT: Final = 5.0  # for the answer to a command
_UNANSWERED_AT_ONCE: Final = 20  # of one gateway, which keeps only so many answers waiting
_ASKS_FOR: Final = 30 * DAY  # after a command has expired
_REST_AFTER_REFUSAL: Final = 30.0

log = logging.getLogger(__name__)


class HubPublisher(Session):
    persistent = False

    def __init__(self, connector: Connector, hub: str, session_loop: SessionLoop) -> None:
        self._hub, self._session_loop = hub, session_loop
        will = topics.status(hub), self._offline("connection lost")
        super().__init__(connector, publisher_id(connector.broker.settings, hub), (), will)
        self._in_flight: dict[int, tuple[int, str]] = {}  # each row's id and topic, by message id
        self._taken: list[int] = []
        self._refused: dict[str, float] = {}  # topics, and when to try them again
        self._refusal: str | None = None
        self._is_new = self._must_refresh = False
        self._poll_at = self._beat_at = -math.inf
        self._asked_at: dict[int, float] = {}  # commands that were sent on this connection

    def on_ready(self, resumed: bool) -> None:
        self._is_new = self._must_refresh = True
        self._session_loop.wake()

    def on_lost(self) -> None:
        self._in_flight.clear()
        self._asked_at.clear()

    def on_answer(self, message_id: int, refusal: str | None) -> None:
        row, topic = self._in_flight.pop(message_id, (None, "a command or the hub's status"))
        if refusal:
            self._refusal = f"the broker refuses {topic} ({refusal}); check its ACL"
            self._refused[topic] = self._loop.time() + _REST_AFTER_REFUSAL
        elif row:
            self._taken.append(row)
            self._poll_at = -math.inf
            self._session_loop.wake()

    def work(self) -> None:
        now = self._loop.time()
        if now < self._poll_at:
            return
        self._poll_at = now + _POLL
        models.Outgoing.objects.filter(id__in=self._taken).delete()
        self._taken.clear()
        if self._refusal:
            log.warning("%s", self._refusal)
            hub_gateway.note_refusal(self._refusal, time.time())
            self._refusal = None
        if not self.ready:
            return
        if self._must_refresh:  # a broker that has restarted may have old retained messages, or none
            with hub_gateway.unless_busy() as is_free:
                if is_free:
                    hub_gateway.publish_standing_alarms()
                    self._must_refresh = False
        self._send_alarms(now)
        self._send_commands(time.time())
        if self._is_new or now >= self._beat_at:
            self._beat(qos=int(self._is_new))
            self._is_new, self._beat_at = False, now + self.broker.settings.keepalive
        self.send()

    def _publish(self, topic: str, payload: bytes, retain: bool = False, qos: int = 1) -> int:
        abilities = self.abilities
        if len(payload) > (room := abilities.room_for_payload(topic)) and not topic.endswith("/command"):
            payload = abridged(payload, room) or payload
        if not self.client or len(payload) > room:
            self._refusal = f"the broker takes only {abilities.largest_packet} bytes, too few for {topic}"
            self._refused[topic] = self._loop.time() + _REST_AFTER_REFUSAL
            return 0
        return self.client.publish(topic, payload, min(qos, abilities.qos), retain and abilities.retain).mid

    def _send_alarms(self, now: float) -> None:
        self._refused = {topic: until for topic, until in self._refused.items() if until > now}
        waiting = models.Outgoing.objects.exclude(id__in=[row for row, _ in self._in_flight.values()])
        room = self.abilities.window - len(self._in_flight)
        for row in waiting.exclude(topic__in=list(self._refused)).order_by("id")[:room]:
            if message_id := self._publish(row.topic, bytes(row.payload), row.retain):
                self._in_flight[message_id] = row.id, row.topic

    def _send_commands(self, now: float) -> None:
        """One goes only to a gateway that is online, and again until it is answered. A gateway runs each once."""
        waiting = models.Command.objects.filter(outcome=None)
        if not waiting.exists():
            self._asked_at.clear()
            return
        waiting.filter(sent_at=None, expires__lt=now).update(outcome="expired")
        waiting.filter(expires__lt=now - _ASKS_FOR).update(outcome="unanswered")
        reachable = waiting.filter(transformer__gateway__vouched_until__gte=now).order_by("id")
        counts, due = Counter[int](), []
        for number, gateway, tries, expires in reachable.values_list("id", "transformer__gateway", "tries", "expires"):
            counts[gateway] += expires >= now
            wait = min(_FIRST_WAIT * 2 ** min(tries - 1, 10), HOUR if expires < now else 60)
            if counts[gateway] <= _UNANSWERED_AT_ONCE and now >= self._asked_at.get(number, -math.inf) + wait:
                due.append(number)
        chosen = models.Command.objects.filter(id__in=due[: self.abilities.window]).order_by("id")
        chosen.update(sent_at=now, tries=F("tries") + 1)
        for number, owner, name, record in chosen.values_list(
            "id", "transformer__gateway__name", "transformer__name", "record"
        ):
            self._asked_at[number] = now
            self._publish(topics.command(owner, name), record.encode())

    def _beat(self, qos: int) -> None:
        presence = Presence(
            gateway=self._hub,
            online=True,
            version=__version__,
            time=as_datetime(round(time.time(), 3)),
            heartbeat_seconds=self.broker.settings.keepalive,
            calling=hub_gateway.calling(),
            commands=False,
        )
        payload = msgspec.json.encode(presence)
        self._publish(topics.status(self._hub), payload, retain=True, qos=qos)
        with hub_gateway.unless_busy() as is_free:
            if is_free:
                models.Gateway.objects.filter(is_hub=True).update(presence=payload.decode(), heard_at=time.time())

    def say_goodbye(self) -> None:
        if self.ready:
            self._publish(topics.status(self._hub), self._offline("stopped"), retain=True)

    def _offline(self, reason: str) -> bytes:
        return msgspec.json.encode(Presence(gateway=self._hub, online=False, version=__version__, reason=reason))
