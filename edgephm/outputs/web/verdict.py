"""A transformer's state in a few words, and its place when the worst come first."""

from typing import Final, NamedTuple, get_args

from edgephm.reading import FAULT_WORDS
from edgephm.records.event import KINDS, RANK, Alarm
from edgephm.records.status import TransformerStatus
from edgephm.records.summary import Condition, is_silence
from edgephm.times import spoken

_WORST_FIRST: Final = get_args(Condition)


class Verdict(NamedTuple):
    tone: Condition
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
    if alarms and alarms[0].active and not is_silence(alarms[0]):
        headline = headline_of(alarms[0])
    elif status.age is None:
        headline = "No readings yet"
    elif not status.is_watched:
        headline = f"Condition unknown: {f'last read {spoken(status.age)} ago' if status.is_silent else status.unknown}"
    else:
        headline = "Out of service" if status.state == "unknown" else "No active alarm"
    return Verdict(status.state, headline, alarms, status.is_silent)


def headline_of(alarm: Alarm) -> str:
    title = KINDS[alarm.alarm].title
    return f"{title}: {FAULT_WORDS[alarm.fault]}" if alarm.fault else title


def _precedence(alarm: Alarm) -> tuple[bool, bool, int, int]:
    return not alarm.active, is_silence(alarm), -RANK[alarm.severity], list(KINDS).index(alarm.alarm)
