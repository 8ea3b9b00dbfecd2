"""A transformer's state in a few words, and its place when the worst come first."""

from typing import Final, NamedTuple

from edgephm.outputs.silence import SILENCES, is_silent
from edgephm.reading import FAULT_WORDS
from edgephm.records.event import KINDS, RANK, Alarm
from edgephm.records.status import TransformerStatus
from edgephm.times import spoken

# Not knowing comes after the alarms that interrupt a person, and before those that can wait.
_WORST_FIRST: Final = ("critical", "warning", "unknown", "advisory", "normal")


class Verdict(NamedTuple):
    tone: str  # one of _WORST_FIRST
    headline: str
    alarms: list[Alarm]  # the one behind the headline first, if any is active
    silent: bool  # what is shown may no longer be true

    @property
    def lead(self) -> Alarm | None:
        return self.alarms[0] if self.alarms and self.alarms[0].active else None

    @property
    def rank(self) -> int:
        return _WORST_FIRST.index(self.tone)


def verdict_on(status: TransformerStatus) -> Verdict:
    """Silence is never health, and never hides an alarm about the transformer itself."""
    alarms = sorted(status.alarms, key=_precedence)
    active = [alarm for alarm in alarms if alarm.active]
    silent = is_silent(status)
    if active and active[0].severity and active[0].alarm not in SILENCES:
        tone = "unknown" if silent and active[0].severity == "advisory" else active[0].severity
        return Verdict(tone, headline_of(active[0]), alarms, silent)
    if silent:
        headline = "No readings yet" if status.age is None else f"Condition unknown: last read {spoken(status.age)} ago"
        return Verdict("unknown", headline, alarms, silent)
    if any(alarm.state == "out_of_service" for alarm in alarms):
        return Verdict("unknown", "Out of service", alarms, silent)
    return Verdict("normal", "No active alarm", alarms, silent)


def headline_of(alarm: Alarm) -> str:
    title = KINDS[alarm.alarm].title
    return f"{title}: {FAULT_WORDS[alarm.fault]}" if alarm.fault else title


def _precedence(alarm: Alarm) -> tuple[bool, bool, int, int]:
    return not alarm.active, alarm.alarm in SILENCES, -RANK[alarm.severity], list(KINDS).index(alarm.alarm)
