"""What can be wrong with the gateway itself, in the words of its one `system` alarm."""

import contextlib
import logging
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from itertools import product
from typing import Literal, NamedTuple

from edgephm.broker import topics
from edgephm.daemon.clock import Clock
from edgephm.health.inputs import Condition
from edgephm.health.lifecycle import NO_ACTION
from edgephm.records.event import RANK, Severity
from edgephm.store.store import MarkKind, Store

Cause = Literal["store", "clock", "broker", "calls", "topics", "unsteady", "lacks", "servers", "control", "reload"]
_NOTICES: dict[MarkKind, Severity] = {"notice": "warning", "remark": "advisory"}

log = logging.getLogger(__name__)


class Problem(NamedTuple):
    severity: Severity
    message: str
    advice: str
    subjects: frozenset[str] = frozenset()  # one more of these is a new call, whatever has been acknowledged


class Problems:
    """Some stand while their cause does. Others are over, and stand until an operator acknowledges them."""

    def __init__(self, store: Store) -> None:
        self.standing: dict[Cause, Problem] = {}
        self._store = store
        self._unacknowledged = {text: _notice(text, kind) for kind in _NOTICES for text in store.marks(kind)}
        self._announced: list[Problem] | None = None
        self._heard: set[object] = set(self._unacknowledged)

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

    @contextlib.contextmanager
    def guarding(self, name: str) -> Iterator[None]:
        """One transformer's trouble must neither stop the others nor pass unnoticed."""
        try:
            yield
        except sqlite3.Error:
            raise
        except Exception:
            log.exception("%s: internal error", name)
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
        causes: set[object] = {*self.standing, *self._unacknowledged}
        causes |= {(cause, subject) for cause, problem in self.standing.items() for subject in problem.subjects}
        self._announced, is_new, self._heard = present, not causes <= self._heard, causes
        if not present:
            return Condition(clock.now(), "system", None, "The gateway is working normally.", NO_ACTION)
        ranked = sorted(present, key=lambda problem: -RANK[problem.severity])
        message = " ".join(problem.message for problem in ranked)
        advice = " ".join(dict.fromkeys(problem.advice for problem in ranked))
        return Condition(clock.now(), "system", ranked[0].severity, message, advice, is_new)


def _notice(message: str, kind: MarkKind) -> Problem:
    return Problem(_NOTICES[kind], message, "Acknowledge this alarm once it is understood.")


def store_failing(cause: object) -> Problem:
    return Problem(
        "critical",
        f"Nothing can be stored ({cause}).",
        "Alarms still go out, from memory. "
        "Free disk space or replace the storage now, and do not restart edgephm first.",
    )


def broker_unreachable(cause: str) -> Problem:
    return Problem("advisory", f"Alarms are queued, as the broker is unreachable: {cause}.", "Run edgephm probe.")


def calls_held_up(transformers: Collection[str]) -> Problem:
    message = f"An alarm of {_some(sorted(transformers))} has not reached the broker, so nobody may have been notified."
    return Problem("warning", message, "See edgephm status, and pass the alarm on.", frozenset(transformers))


def topics_refused(refused: Mapping[str, str]) -> Problem:
    first, *rest = sorted(refused, key=lambda topic: (not topic.endswith("/event"), topic))
    message = f"The broker refuses {_some([f'{first} ({refused[first]})', *rest])}."
    transformers = frozenset(topic.split("/")[2] for topic in refused)
    severity: Severity = "advisory" if all(map(topics.calls_nobody, refused)) else "warning"
    return Problem(severity, message, "Check its ACL and its limit on size, with edgephm probe.", transformers)


def connection_unsteady(broker: object, client_id: str, cause: str) -> Problem:
    message = f"The broker {broker} keeps ending the connection of {client_id} ({cause})."
    return Problem("warning", message, "Check the network, and that no other gateway has this name or client_id.")


def broker_lacks(lacks: Mapping[str, Severity]) -> Problem:
    severity = max(lacks.values(), key=RANK.__getitem__)
    return Problem(severity, " ".join(lacks), "Change the broker's settings, or use another.", frozenset(lacks))


def session_lost(broker: str) -> str:
    return f"The broker {broker} forgot a session, so readings sent while the gateway was not connected are lost."


def _some(names: list[str]) -> str:
    return f"{names[0]} and {len(names) - 1} more" if names[1:] else names[0]


def servers_down(causes: Mapping[str, object]) -> Problem:
    message = " ".join(f"The {name} server is not running: {cause}." for name, cause in causes.items())
    return Problem("advisory", message, "Check its listen address.", frozenset(causes))


def control_down(cause: str) -> Problem:
    message = f"Commands such as `status` and `ack` cannot reach the daemon, which cannot make {cause}."
    return Problem("advisory", message, "Check that the state directory can be written.")


def reload_refused(cause: object) -> Problem:
    message = f"The new configuration was refused, and the old one is still in use: {cause}."
    return Problem("advisory", message, "Correct it and reload: a restart would fail.")


CLOCK_UNSET = Problem("advisory", "The gateway's clock is not set, so times are in doubt.", "Check NTP and the RTC.")
