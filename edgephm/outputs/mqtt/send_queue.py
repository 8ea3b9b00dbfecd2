"""All that is waiting to go to the broker, and what goes next."""

from collections import deque
from collections.abc import Collection, Iterable
from typing import Literal

from edgephm.store.outbox import Message, Outbox

_MAX_REPLIES = 100
_READINGS_AT_ONCE = 200

# A state is the latest word on a retained topic. A repeat says a state again, and needs no answer.
MessageKind = Literal["subscription", "state", "event", "repeat", "reply", "reading", "page"]
Outgoing = tuple[MessageKind, Message]


class SendQueue:
    """In order: states that are news, repeats, events, replies, states that refresh the broker's, readings, pages."""

    def __init__(self, outbox: Outbox) -> None:
        self.unretained: Collection[str] = ()  # topics whose readings must leave nothing behind
        self.pages: deque[Message] = deque()  # of the journal; one stays here until it is taken
        self._outbox = outbox
        self._subscriptions: dict[str, None] = {}
        self._states: dict[str, bytes] = {}  # until the broker has taken them
        self._news: dict[str, None] = {}  # these two are ordered sets of the topics in `_states`
        self._refreshers: dict[str, None] = {}
        self._repeats: dict[str, bool] = {}  # and whether each is retained
        self._replies: deque[Message] = deque(maxlen=_MAX_REPLIES)
        self._readings: deque[Message] = deque()
        self._last_reading = 0  # the sequence number of the last one handed out
        self._readings_out = 0
        self._newest_retained: dict[str, int] = {}
        self._must_rewind = False
        self._busy: set[str] = set()  # topics whose next message must wait for the answer to the last

    def subscribe(self, topic: str) -> None:
        self._subscriptions[topic] = None

    def state(self, topic: str, payload: bytes, *, is_news: bool) -> None:
        self._states[topic] = payload
        if is_news:
            self._refreshers.pop(topic, None)
        if topic not in self._news:
            (self._news if is_news else self._refreshers)[topic] = None

    def repeat(self, topic: str, payload: bytes, *, retain: bool) -> None:
        if topic in self._news or topic in self._refreshers:  # it has yet to be said once
            self.state(topic, payload, is_news=True)
        else:
            self._states[topic], self._repeats[topic] = payload, retain

    def withdraw(self, topics: Iterable[str]) -> None:
        for topic in topics:
            for queue in (self._subscriptions, self._news, self._refreshers, self._repeats):
                queue.pop(topic, None)

    def reply(self, topic: str, payload: bytes) -> None:
        self._replies.append(Message(0, topic, payload, retain=False))

    def rewind(self) -> None:
        """Go back for the readings that were passed over, or not taken."""
        self._must_rewind = True

    def nothing_is_out(self) -> None:
        """Even a message that an error kept from being put back must not block its topic."""
        self._busy.clear()
        self._readings_out = 0
        self.rewind()

    def next(self, held: Collection[str]) -> Outgoing | None:
        """Hand out a message on a topic that is not held. Tell `taken` or `put_back` what became of it."""
        if self._subscriptions and (topic := self._claim(self._subscriptions, held)):
            del self._subscriptions[topic]
            return "subscription", Message(0, topic, b"", retain=False)
        if self._news and (state := self._next_state(self._news, held)):
            return state
        while self._repeats:
            topic, retain = self._repeats.popitem()
            if not (topic in held or topic in self._news or topic in self._refreshers):
                return "repeat", Message(0, topic, self._states[topic], retain)
        if (events := self._outbox.unsent_events) and any(topic not in held for topic in events):
            topic = self._claim(events, held)
            return ("event", self._outbox.next_event(topic)) if topic else None
        if self._replies and (reply := next((each for each in self._replies if each.topic not in held), None)):
            self._replies.remove(reply)
            return "reply", reply
        if self._refreshers and (state := self._next_state(self._refreshers, held)):
            return state
        return self._next_reading(held) or self._next_page(held)

    def _next_page(self, held: Collection[str]) -> Outgoing | None:
        return ("page", self.pages[0]) if self.pages and self._claim([self.pages[0].topic], held) else None

    def _claim(self, waiting: Iterable[str], held: Collection[str]) -> str | None:
        if topic := next((topic for topic in waiting if topic not in self._busy and topic not in held), None):
            self._busy.add(topic)
        return topic

    def _next_state(self, queue: dict[str, None], held: Collection[str]) -> Outgoing | None:
        if not (topic := self._claim(queue, held)):
            return None
        del queue[topic]
        return "state", Message(0, topic, self._states[topic], retain=True)

    def _next_reading(self, held: Collection[str]) -> Outgoing | None:
        if self._must_rewind:
            if self._readings_out:  # going back now would send these again
                return None
            self._readings.clear()
            self._last_reading, self._must_rewind = 0, False
        if not self._readings and self._outbox.waiting_readings:
            self._readings += self._outbox.next_readings(self._last_reading, _READINGS_AT_ONCE, held)
        if not self._readings:
            return None
        message = self._readings.popleft()
        self._last_reading = message.sequence
        self._readings_out += 1
        if message.topic in self.unretained or message.sequence < self._newest_retained.get(message.topic, 0):
            message = message._replace(retain=False)
        return "reading", message

    def taken(self, kind: MessageKind, message: Message) -> None:
        if kind == "reading":
            self._readings_out -= 1
            self._outbox.reading_sent(message)
            if message.retain:
                self._newest_retained[message.topic] = message.sequence
        else:
            self._busy.discard(message.topic)
            if kind == "event":
                self._outbox.event_sent(message)
            elif kind == "state" and not self._is_waiting(message.topic):
                self._states.pop(message.topic, None)
            elif kind == "page" and self.pages and self.pages[0] is message:
                self.pages.popleft()

    def _is_waiting(self, topic: str) -> bool:
        return topic in self._news or topic in self._refreshers or topic in self._repeats

    def put_back(self, kind: MessageKind, message: Message) -> None:
        self._busy.discard(message.topic)
        if kind == "subscription":
            self.subscribe(message.topic)
        elif kind == "state" and message.topic not in self._news:
            self._refreshers[message.topic] = None
        elif kind == "reply":
            self._replies.appendleft(message)
        elif kind == "reading":
            self._readings_out -= 1
            self.rewind()
