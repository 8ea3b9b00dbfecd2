"""The topics that a broker may not be taking, and when to try each again.

Many brokers refuse by hanging up, or by not answering, which says nothing of which message was at fault. So each topic
that was unanswered becomes a suspect, whose next message is sent alone. One that fails alone is set aside.
"""

from dataclasses import dataclass

_CALM = 1.0  # after a failure only trusted topics are sent for this long, so that trials cannot crowd them out
_FIRST_WAIT, _LONGEST_WAIT = 5.0, 600.0
_WAIT_GROWTH = 4


@dataclass
class _Refusal:
    reason: str
    is_certain: bool
    wait: float
    retry_at: float


class Refusals:
    """They outlast a connection. Retries are few, since each may cost one."""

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
