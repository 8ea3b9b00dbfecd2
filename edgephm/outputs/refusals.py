"""The topics that a broker has refused, and when to try each again."""

import math
from dataclasses import dataclass

_FIRST_WAIT, _LONGEST_WAIT = 5.0, 600.0


@dataclass
class _Refusal:
    reason: str
    wait: float
    retry_at: float


class Refusals:
    """They outlast a connection, and retries are few: Mosquitto 2.0.11 hangs up after each refusal."""

    def __init__(self) -> None:
        self.blocked: set[str] = set()
        self._refusals: dict[str, _Refusal] = {}

    @property
    def reasons(self) -> dict[str, str]:
        return {topic: refusal.reason for topic, refusal in self._refusals.items()}

    def refused(self, topic: str, reason: str, now: float = math.inf) -> None:
        """Without `now`, it is not tried again."""
        self.blocked.add(topic)
        last = self._refusals.get(topic)
        wait = min(2 * last.wait, _LONGEST_WAIT) if last else _FIRST_WAIT
        self._refusals[topic] = _Refusal(reason, wait, now + wait)

    def give_up(self, topic: str) -> None:
        self.blocked.add(topic)

    def forget(self, topic: str) -> None:
        self._refusals.pop(topic, None)

    def unblock_one(self, now: float) -> bool:
        """Unblock the topic that is longest overdue, if there is one."""
        due = [(refusal.retry_at, topic) for topic, refusal in self._refusals.items() if topic in self.blocked]
        if not due or min(due)[0] > now:
            return False
        self.blocked.remove(min(due)[1])
        return True
