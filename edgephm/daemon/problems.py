"""What can be wrong with the gateway itself, in the words of its one `system` alarm."""

from collections.abc import Iterable
from typing import NamedTuple

from edgephm.health.inputs import Condition
from edgephm.records.event import RANK, Severity


class Problem(NamedTuple):
    severity: Severity
    message: str
    advice: str


def as_condition(time: float, problems: Iterable[Problem]) -> Condition:
    ranked = sorted(problems, key=lambda problem: -RANK[problem.severity])
    if not ranked:
        return Condition(time, "system", None, "The gateway is working normally.", "No action is needed.")
    message = " ".join(problem.message for problem in ranked)
    advice = " ".join(dict.fromkeys(problem.advice for problem in ranked))
    return Condition(time, "system", ranked[0].severity, message, advice)


def store_failing(cause: object) -> Problem:
    return Problem(
        "critical",
        f"Nothing can be stored ({cause}). Alarms still go out, from memory.",
        "Free disk space or replace the storage now, and do not restart edgephm first.",
    )


def notice(message: str) -> Problem:
    """Something that is over, but that someone must hear of: it stands until it is acknowledged."""
    return Problem("warning", message, "Acknowledge this alarm once it is understood.")


def internal_error(name: str) -> Problem:
    return Problem("critical", f"An internal error stops {name} from being assessed.", "See the log, and report it.")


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
