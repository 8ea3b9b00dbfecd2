"""Sends the queue as fast as the broker allows, and learns from each message that it does not take."""

import asyncio
import logging
import math

import msgspec
from msgspec import Struct
from paho.mqtt.client import Client

from edgephm.broker.client import CLOSED, send_barrier
from edgephm.broker.session import Connector, Session
from edgephm.outputs.mqtt.refusals import RateLimit, Refusals
from edgephm.outputs.mqtt.send_queue import MessageKind, Outgoing, SendQueue
from edgephm.records.event import NAMEPLATE
from edgephm.store.outbox import Message

ANSWER_WAIT = 10.0  # then a request is sent behind the message, to tell a drop from a slow link
SILENCE_WAIT = 40.0
_UNANSWERED = "no answer to a message"
_THROTTLES = ("Quota exceeded", "Message rate too high")
# Other refusals may pass: RabbitMQ refuses a message while one of its subscribers is leaving.
_LASTING = ("Not authorized", "Topic name invalid", "Payload format invalid")
_CHECK_EVERY = 0.25
_HANGS_UP_WITHIN = 1.0  # of a refusal, as Mosquitto 2.0.11 and RabbitMQ do
_SAME_TROUBLE_WITHIN = 30.0
_EXTRAS: dict[str, object] = {"evidence": None, "prognosis": None, "transformers": [], "calling": {}}
# A record is valid without these. They go one by one, until it fits.
_OPTIONAL = (
    "latest", "source", "values", "oil_tests", "paper", "follows_load", "moisture", "thermal", "serial", *NAMEPLATE,
    "alarms", "gassing", "fluid", "next_sample", "possibly", "fault_words", "criticality",
    "done_before", "commands", "journal",
)  # fmt: skip
_TEXTS = ("advice", "message", "reason")
_CUT = "..."

log = logging.getLogger(__name__)


class _Sent(Struct, frozen=True, gc=False):
    kind: MessageKind
    message: Message
    speed: float
    alone: bool


class _Wait(Struct):
    """For the answer to the oldest message. Only that is timed, since a slow link is long in clearing a window."""

    sent: _Sent
    since: float
    barrier: int | None = None  # the id of the request behind it
    is_overtaken: bool = False


class Sender(Session):
    def __init__(self, connector: Connector, client_id: str, queue: SendQueue, will: tuple[str, bytes]) -> None:
        super().__init__(connector, client_id, (), will)
        self.queue = queue
        self.refusals = Refusals()
        self.rate = RateLimit()
        self.has_abridged = False  # on this connection
        self.loss_is_explained = False  # the last one was for a message, so the broker has not restarted
        self._in_flight: dict[int, _Sent] = {}
        # Both ways, the ids of a message and of a request that must be answered too.
        self._partners: dict[int, int] = {}
        self._last_taken = "", -math.inf  # its topic and time
        self._next_alone: Outgoing | None = None  # waits for the rest to be answered
        self._on_trial = False
        self._wait: _Wait | None = None
        self._refused_at = self._lost_a_burst_at = -math.inf
        self._timeout_check: asyncio.TimerHandle | None = None

    def on_sent(self, kind: MessageKind, topic: str) -> None:
        """A message that awaits an answer is on its way."""

    def on_taken(self, topic: str) -> None:
        """The broker has acknowledged one."""

    def give_up(self, message: Message) -> bool:
        """Return whether a message that the broker refuses is not worth insisting on."""
        return False

    def prepare(self, client: Client) -> None:
        client.on_unsubscribe = lambda _client, _data, message_id, *_: self.on_answer(message_id, None)

    def pump(self, patience: float = 0) -> None:
        """Fill the broker's window. With `patience`, go on for up to that long while readings are backed up."""
        self.on_read()
        self.send()
        self.await_answers(lambda: len(self._in_flight) >= self.abilities.window, patience)

    def finish(self, patience: float) -> None:
        """Send what the broker will take in that time."""
        self.pump()
        self.await_answers(lambda: bool(self._in_flight), patience)

    def on_read(self) -> None:
        if not (self.ready and self.client):
            return
        now, refusals, window = self._loop.time(), self.refusals, self.abilities.window
        if refusals.release(now):
            self.queue.rewind()
        while not self._on_trial and len(self._in_flight) < window and self.rate.has_room(now):
            if not (outgoing := self._next_alone or self.queue.next(refusals.held)):
                break
            alone = outgoing[1].topic in refusals.doubted
            self._next_alone = outgoing if alone and self._in_flight else None
            if self._next_alone:
                break
            self._dispatch(self.client, _Sent(*outgoing, self.rate.count(), alone))
        if not self._timeout_check and (
            self._in_flight or refusals.suspects_are_waiting or not self.rate.has_room(now)
        ):
            self._timeout_check = self._loop.call_later(_CHECK_EVERY, self._check_timeouts)

    def _dispatch(self, client: Client, sent: _Sent) -> None:
        (_, topic, payload, retain), abilities = sent.message, self.abilities
        if sent.kind == "subscription":
            if not abilities.wildcards:
                return self._refused(sent, "it has no wildcard subscriptions")
            message_id = client.subscribe(topic, qos=1)[1]
        else:
            if abilities.largest_packet < math.inf and len(payload) > (room := abilities.room_for_payload(topic)):
                if not (short := abridged(payload, room)):
                    return self._refused(sent, f"larger than its limit of {abilities.largest_packet} bytes")
                payload, self.has_abridged = short, True
            qos = 0 if sent.kind == "repeat" else abilities.qos
            message_id = client.publish(topic, payload, qos, bool(retain) and abilities.retain).mid
            if sent.kind == "repeat":
                return None
            if not qos:
                message_id = send_barrier(client)
            elif not self.broker.speaks_mqtt5 and (sent.alone or sent.kind == "event"):
                barrier = send_barrier(client)  # with no way to refuse, a broker may acknowledge and then hang up
                self._partners |= {message_id: barrier, barrier: message_id}
        self._in_flight[message_id or 0], self._on_trial = sent, sent.alone
        return self.on_sent(sent.kind, topic)

    def _check_timeouts(self) -> None:
        self._timeout_check, now, wait = None, self._loop.time(), self._wait
        if self.client and (oldest := next(iter(self._in_flight.values()), None)):
            if not wait or wait.sent is not oldest:
                self._wait = _Wait(oldest, now)
            elif wait.is_overtaken or now - wait.since >= SILENCE_WAIT:
                self.lose(_UNANSWERED)
            elif not wait.barrier and now - wait.since >= ANSWER_WAIT:
                wait.barrier = send_barrier(self.client)
        self.pump()

    def on_answer(self, message_id: int, refusal: str | None) -> None:
        if self._wait and message_id == self._wait.barrier:
            self._wait.is_overtaken = True
        sent = self._in_flight.pop(message_id, None)
        if partner := self._partners.pop(message_id, None):
            del self._partners[partner]
            if sent:
                self._in_flight[partner] = sent
            return
        if not sent:
            return
        self._on_trial = False
        if refusal is None:
            self.queue.taken(sent.kind, sent.message)
            self.on_taken(sent.message.topic)
            self._last_taken = sent.message.topic, self._loop.time()
            if sent.alone:
                self.refusals.taken(sent.message.topic)
        elif refusal in _THROTTLES and not sent.alone:
            self.rate.too_fast(sent.speed)
            self._suspect(sent)
        else:
            self._refused_at = self._loop.time()
            self._refused(sent, refusal, is_certain=refusal in _LASTING)

    def _suspect(self, sent: _Sent) -> None:
        self.queue.put_back(sent.kind, sent.message)
        self.queue.rewind()
        self.refusals.suspect(sent.message.topic, self._loop.time())

    def _refused(self, sent: _Sent, reason: str, is_certain: bool = True) -> None:
        log.warning("broker %s refuses %s: %s", self.broker, sent.message.topic, reason)
        self.queue.put_back(sent.kind, sent.message)
        self.queue.rewind()
        if self.give_up(sent.message):
            self.refusals.forget(sent.message.topic)
        else:
            self.refusals.set_aside(sent.message.topic, reason, self._loop.time(), is_certain=is_certain)

    def explain_loss(self, cause: str) -> bool:
        now, unanswered = self._loop.time(), list(self._in_flight.values())
        self.loss_is_explained = self._on_trial or now - self._refused_at < _HANGS_UP_WITHIN
        topic, taken_at = self._last_taken
        if not (self.loss_is_explained or self.broker.speaks_mqtt5) and now - taken_at < _HANGS_UP_WITHIN:
            self.refusals.suspect(topic, now)
        if self._on_trial:
            reason = {CLOSED: "it hangs up", _UNANSWERED: "it does not answer"}.get(cause, f"it hangs up: {cause}")
            self._refused(self._in_flight.popitem()[1], reason, is_certain=False)
            if self.refusals.are_certain:
                self.rate.take_back_guesses()
        elif unanswered and not self.loss_is_explained:
            is_throttled = cause in (_UNANSWERED, *_THROTTLES)
            if is_throttled or now - self._lost_a_burst_at < _SAME_TROUBLE_WITHIN:
                self.rate.too_fast(unanswered[0].speed, is_guess=not is_throttled)
            self._lost_a_burst_at = now
            self._in_flight.clear()
            for sent in unanswered:
                self._suspect(sent)
        return self.loss_is_explained

    def on_lost(self) -> None:
        if self._next_alone:
            self.queue.put_back(*self._next_alone)
        for sent in self._in_flight.values():
            self.queue.put_back(sent.kind, sent.message)
        self._in_flight.clear()
        self._partners.clear()
        self.queue.nothing_is_out()
        self._next_alone, self._on_trial, self.has_abridged = None, False, False


def abridged(payload: bytes, room: float) -> bytes | None:
    """Return a valid record of at most `room` bytes, if there is one: an alarm in few words is better than none."""
    record = msgspec.json.decode(payload or b"{}")
    record |= {field: nothing for field, nothing in _EXTRAS.items() if field in record}
    for field in _OPTIONAL:
        if field in record and len(msgspec.json.encode(record)) > room:
            del record[field]
    for field in _TEXTS:
        words = (record.get(field) or "").split()
        while words and len(msgspec.json.encode(record)) > room:
            words.pop()
            record[field] = " ".join([*words, _CUT])
    short = msgspec.json.encode(record)
    return short if len(short) <= room else None
