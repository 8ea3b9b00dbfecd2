"""What can be wrong with the gateway itself, in the words of its one `system` alarm."""

from itertools import product
from typing import Literal, NamedTuple

from edgephm.daemon.clock import Clock
from edgephm.health.inputs import Condition
from edgephm.records.event import RANK, Severity
from edgephm.store.store import MarkKind, Store

Cause = Literal["store", "clock", "broker", "topics", "servers", "reload"]
_NOTICES: dict[MarkKind, Severity] = {"notice": "warning", "remark": "advisory"}


class Problem(NamedTuple):
    severity: Severity
    message: str
    advice: str


class Problems:
    """Some stand while their cause does. Others are over, and stand until an operator acknowledges them."""

    def __init__(self, store: Store) -> None:
        self.standing: dict[Cause, Problem] = {}
        self._store = store
        self._unacknowledged = {text: _notice(text, kind) for kind in _NOTICES for text in store.marks(kind)}
        self._announced: list[Problem] | None = None
        self._heard = set(self._unacknowledged)

    @property
    def all(self) -> list[Problem]:
        return [*self.standing.copy().values(), *self._unacknowledged.copy().values()]

    def set(self, cause: Cause, problem: Problem | None) -> None:
        if problem:
            self.standing[cause] = problem
        else:
            self.standing.pop(cause, None)

    def notice(self, message: str, kind: MarkKind = "notice") -> None:
        self._store.set_mark(kind, message)
        self._unacknowledged[message] = _notice(message, kind)

    def internal_error(self, name: str) -> None:
        message = f"An internal error kept {name} from being assessed."
        self._unacknowledged[message] = Problem("critical", message, "See the log, and report it.")

    def acknowledged(self) -> None:
        for message, kind in product(self._unacknowledged, _NOTICES):
            self._store.set_mark(kind, message, present=False)
        self._unacknowledged.clear()

    def news(self, clock: Clock) -> Condition | None:
        """What the `system` alarm should now say, if that has changed."""
        if (present := self.all) == self._announced:
            return None
        causes = {*self.standing, *self._unacknowledged}
        self._announced, is_new, self._heard = present, not causes <= self._heard, causes
        if not present:
            return Condition(clock.now(), "system", None, "The gateway is working normally.", "No action is needed.")
        ranked = sorted(present, key=lambda problem: -RANK[problem.severity])
        message = " ".join(problem.message for problem in ranked)
        advice = " ".join(dict.fromkeys(problem.advice for problem in ranked))
        return Condition(clock.now(), "system", ranked[0].severity, message, advice, is_new)


def _notice(message: str, kind: MarkKind) -> Problem:
    return Problem(_NOTICES[kind], message, "Acknowledge this alarm once it is understood.")


def store_failing(cause: object) -> Problem:
    return Problem(
        "critical",
        f"Nothing can be stored ({cause}). Alarms still go out, from memory.",
        "Free disk space or replace the storage now, and do not restart edgephm first.",
    )


def broker_unreachable(cause: str) -> Problem:
    return Problem("advisory", f"Alarms are queued, as the broker is unreachable: {cause}.", "Run edgephm probe.")


def topics_refused(refused: dict[str, str]) -> Problem:
    topic, reason = min(refused.items())
    return Problem("warning", f"The broker refuses {topic} ({reason}).", "Allow the topic in the broker's ACL.")


def server_down(name: str, cause: object) -> Problem:
    return Problem("advisory", f"The {name} server is not running: {cause}.", "Check its listen address.")


def reload_refused(cause: object) -> Problem:
    message = f"The new configuration was refused, and the old one is still in use: {cause}."
    return Problem("advisory", message, "Correct it and reload: a restart would fail.")


CLOCK_UNSET = Problem("advisory", "The gateway's clock is not set, so times are in doubt.", "Check NTP and the RTC.")
