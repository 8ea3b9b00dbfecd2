"""What a broker does not take: certain topics, messages above some rate, and events that it only seems to take.

Many brokers refuse by hanging up, or by not answering, which says nothing of which message was at fault. So each topic
that was unanswered becomes a suspect, whose next message is sent alone. One that fails alone is set aside.
"""

import math
from dataclasses import dataclass

from edgephm.broker import topics

_CALM = 1.0  # after a failure only trusted topics are sent for this long, so that trials cannot crowd them out
_FIRST_WAIT, _LONGEST_WAIT = 5.0, 600.0
_WAIT_GROWTH = 4
_SLOWEST = 10
_HELD_SECONDS_BEFORE_RISING = 30
_RISE = 1.25
READBACK_WAIT = 30.0  # from the acknowledgement, which a slow link delays as much as the echo
_LOST = "it acknowledges events, but they do not come back; once that is mended, send a test alarm"


@dataclass
class _Refusal:
    reason: str
    is_certain: bool
    wait: float
    retry_at: float


class Refusals:
    """The topics that are in doubt. They outlast a connection. Retries are few, since each may cost one."""

    def __init__(self) -> None:
        self.doubted: set[str] = set()  # suspected or set aside
        self.held: set[str] = set()  # those that may not be tried yet
        self._set_aside: dict[str, _Refusal] = {}
        self._calm_until = self._next_retry = 0.0

    @property
    def reasons(self) -> dict[str, str]:
        """Safe on any thread."""
        return {topic: refusal.reason for topic, refusal in self._set_aside.copy().items()}

    @property
    def are_certain(self) -> bool:
        """Whether any is more than a passing failure at the wrong moment."""
        return any(refusal.is_certain for refusal in self._set_aside.values())

    @property
    def suspects_are_waiting(self) -> bool:
        return not self.held <= self._set_aside.keys()

    def suspect(self, topic: str, now: float) -> None:
        self.doubted.add(topic)
        self.held |= self.doubted
        self._calm_until = now + _CALM

    def set_aside(self, topic: str, reason: str, now: float, *, is_certain: bool) -> None:
        last = self._set_aside.get(topic)
        if last and topic in self.held:  # another message of the same burst
            return
        if last:
            self._next_retry = now + _FIRST_WAIT
        wait = min(last.wait * _WAIT_GROWTH, _LONGEST_WAIT) if last else _FIRST_WAIT
        self._set_aside[topic] = _Refusal(reason, is_certain or bool(last), wait, now + wait)
        self.suspect(topic, now)

    def taken(self, topic: str) -> None:
        """A message that was sent alone has been taken."""
        self.doubted.discard(topic)
        if self._set_aside.pop(topic, None):  # whatever mended it may have mended the rest
            self._next_retry = 0
            for refusal in self._set_aside.values():
                refusal.retry_at = 0

    def forget(self, topic: str) -> None:
        self.doubted.discard(topic)
        self.held.discard(topic)

    def release(self, now: float) -> bool:
        """Stop holding the topics whose time has come, and return whether there were any."""
        if not self.held or now < self._calm_until:
            return False
        before = self.held
        self.held = {topic for topic, each in self._set_aside.items() if now < max(each.retry_at, self._next_retry)}
        return bool(before - self.held)


class RateLimit:
    """How many messages a second a broker will take. There is no limit until it shows that it has one."""

    def __init__(self) -> None:
        self.limit = self._proven_limit = math.inf
        self._second = -math.inf  # when the present one began
        self._sent = self._sent_before = 0  # in it, and in the one before
        self._held_seconds = 0

    def has_room(self, now: float) -> bool:
        if now - self._second >= 1:
            self._held_seconds += self._sent >= self.limit
            if self._held_seconds >= _HELD_SECONDS_BEFORE_RISING:  # the limit may have been an accident, or lifted
                self.limit, self._held_seconds = math.ceil(self.limit * _RISE), 0
            self._sent_before = self._sent if now - self._second < 2 else 0
            self._second, self._sent = now, 0
        return self._sent < self.limit

    def count(self) -> float:
        """Count a message, and return the speed at which it is being sent."""
        self._sent += 1
        return min(self._sent + self._sent_before, self.limit)

    def too_fast(self, speed: float, *, is_guess: bool = False) -> None:
        """The broker would not take a message that was sent at that speed."""
        if speed > _SLOWEST:
            self.limit, self._held_seconds = min(self.limit, max(_SLOWEST, speed // 2)), 0
            if not is_guess:
                self._proven_limit = self.limit

    def take_back_guesses(self) -> None:
        self.limit = max(self.limit, self._proven_limit)


class Readback:
    """On MQTT 3.1.1 a broker may acknowledge a message that it has denied. So the gateway listens for its events."""

    def __init__(self, gateway: str) -> None:
        self._events = topics.event(gateway, "+")
        self._status = topics.status(gateway)
        self.filters = {self._events, f"{topics.ROOT}/{gateway}/+"}  # the second is for `status`, and not its equal
        self._is_listening = False
        self._can_read = False  # without which silence means nothing
        self._awaited: dict[str, float] = {}  # by topic, when the echo is overdue
        self.lost: dict[str, str] = {}  # the reason, by topic

    def subscribed(self, topic: str) -> None:
        self._is_listening |= topic == self._events

    def sent_event(self, topic: str) -> None:
        if self._is_listening:
            self._awaited.setdefault(topic, math.inf)

    def acknowledged(self, topic: str, now: float) -> None:
        if topic in self._awaited:
            self._awaited[topic] = min(self._awaited[topic], now + READBACK_WAIT)

    def heard(self, topic: str) -> None:
        self._can_read |= topic == self._status
        self._awaited.pop(topic, None)
        self.lost.pop(topic, None)

    def stop_listening(self) -> None:
        self._is_listening = False
        self._awaited.clear()

    def reconnected(self, resumed: bool, now: float) -> None:
        """Mosquitto 2.0.11 hangs up after such an acknowledgement. A true echo would have waited in the session."""
        self._is_listening &= resumed
        self._awaited = {topic: max(due, now + READBACK_WAIT) for topic, due in self._awaited.items() if resumed}

    def review(self, now: float) -> None:
        if self._can_read:
            self.lost |= {topic: _LOST for topic, due in self._awaited.items() if now >= due}
