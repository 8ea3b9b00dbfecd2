"""On MQTT 3.1.1 a broker may acknowledge a message that it has denied. So the gateway listens for its own events."""

import math

from edgephm.broker import topics

ECHO_WAIT = 30.0  # from the acknowledgement, which a slow link delays as much as the echo
_SWALLOWED = "it acknowledges events, but they do not come back; once that is mended, send a test alarm"


class Echoes:
    def __init__(self, gateway: str) -> None:
        self._events = topics.event(gateway, "+")
        self._status = topics.status(gateway)
        self.filters = {self._events, f"{topics.ROOT}/{gateway}/+"}  # the second is for `status`, and not its equal
        self._is_listening = False
        self._can_read = False  # without which silence means nothing
        self._awaited: dict[str, float] = {}  # by topic, when the echo is overdue
        self.swallowed: dict[str, str] = {}  # the reason, by topic

    def subscribed(self, topic: str) -> None:
        self._is_listening |= topic == self._events

    def sent_event(self, topic: str) -> None:
        if self._is_listening:
            self._awaited.setdefault(topic, math.inf)

    def acknowledged(self, topic: str, now: float) -> None:
        if topic in self._awaited:
            self._awaited[topic] = min(self._awaited[topic], now + ECHO_WAIT)

    def heard(self, topic: str) -> None:
        self._can_read |= topic == self._status
        self._awaited.pop(topic, None)
        self.swallowed.pop(topic, None)

    def stop_listening(self) -> None:
        self._is_listening = False
        self._awaited.clear()

    def reconnected(self, resumed: bool, now: float) -> None:
        """Mosquitto 2.0.11 hangs up after such an acknowledgement. A true echo would have waited in the session."""
        self._is_listening &= resumed
        self._awaited = {topic: max(due, now + ECHO_WAIT) for topic, due in self._awaited.items() if resumed}

    def review(self, now: float) -> None:
        if self._can_read:
            self.swallowed |= {topic: _SWALLOWED for topic, due in self._awaited.items() if now >= due}
