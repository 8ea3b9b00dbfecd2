"""A transformer's whole present state, and its place when the worst come first. Every output shows this one record."""

import re
import textwrap
from collections.abc import Iterable
from datetime import datetime
from typing import Final, Literal, Self, get_args

from msgspec import Struct, structs

from edgephm.reading import DISCHARGE, FAULT_WORDS, Fault, Origin
from edgephm.records.assessment import LoadAnswer, Moisture, OilTest, Paper, Thermal
from edgephm.records.diagnosis import Diagnosis
from edgephm.records.event import GATEWAY, KINDS, RANK, Alarm, Severity

# Not knowing comes after the alarms that interrupt a person, and before those that can wait.
Condition = Literal["critical", "warning", "unknown", "advisory", "normal"]
CONDITIONS: Final[tuple[Condition, ...]] = get_args(Condition)
OVERDUE: Final = "its readings are overdue"
NO_READINGS: Final = "no readings yet"
OUT_OF_SERVICE: Final = "it is out of service"

_SILENCES: Final = {"link": "the link to its monitor is down", "stale": OVERDUE}
_GAS_KINDS: Final = ("gassing", "level")
_HAZARD: Final[dict[Fault | None, int]] = {"D2": 5, "D1": 4, "T3": 4, "T2": 4, "PD": 3, "T1": 2, None: 1}
_KIND_ORDER: Final = {kind: place for place, kind in enumerate(KINDS)}
_LONGEST_REASON: Final = 120


class Value(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The latest usable value of one quantity, in its unit."""

    value: float  # 0 if not detected
    time: datetime
    origin: Origin = "monitor"
    below: float | None = None  # the detection limit, if it was reported as "<limit"
    per_day: float | None = None  # the most recent rate that stands clear of its error, and is fast enough to matter
    typical: float | None = None  # a gas's limits: IEEE Tables 1 and 2, or the owner's
    high: float | None = None

    @property
    def over(self) -> Literal["typical", "high"] | None:
        """Which limit it exceeds."""
        if self.high is not None and self.value > self.high:
            return "high"
        return "typical" if self.typical is not None and self.value > self.typical else None


class Gassing(Struct, frozen=True, kw_only=True):
    """The episode behind an active `gassing` alarm."""

    origin: Origin
    onset: datetime
    gas: str  # the one that leads it
    rise: dict[str, float]  # ppm of each fault gas since the onset
    peak: float  # the highest that the leading gas has been
    days: float  # from the onset to its latest value
    per_day: float  # ppm of the leading gas, now
    energy_per_day: float  # kJ/kL, now
    rising: bool
    confirmed: bool  # its severity rests on more than one reading


class Summary(Struct, frozen=True, kw_only=True):
    """It is true at `time`. Use `at` for any later moment, and `unseen` if its gateway has gone quiet."""

    schema: int = 1
    gateway: str
    transformer: str
    time: datetime

    description: str | None = None
    site: str | None = None
    serial: str | None = None
    kv: float | None = None
    mva: float | None = None
    criticality: int = 3  # 1 to 5, which matters most
    fluid: str = "mineral"
    source: str | None = None  # where readings come from, in words; None when they are only imported

    state: Condition = "unknown"
    severity: Severity | None = None  # of the worst active alarm that is no test
    fault: Fault | None = None
    fault_words: str | None = None  # for people; just "discharge" while D1 and D2 are close
    possibly: bool = False  # the fault is only the best guess
    reason: str = ""  # for its place in the ranking, in one line
    unknown: str | None = None  # why the readings do not vouch for it; a warning still shows through
    is_silent: bool = False  # its latest gases may no longer be true
    current_until: datetime | None = None  # when the next reading is overdue; None if none is due
    next_sample: datetime | None = None  # when a laboratory sample is due

    alarms: list[Alarm] = []  # those that are not `normal`, with the one behind `reason` first
    gassing: Gassing | None = None
    values: dict[str, Value] = {}
    latest: Diagnosis | None = None  # of the latest gas reading, with the rates and forecast
    thermal: Thermal | None = None
    moisture: Moisture | None = None
    paper: Paper | None = None
    oil_tests: dict[str, OilTest] = {}
    follows_load: LoadAnswer | None = None

    @property
    def lead(self) -> Alarm | None:
        """The worst active alarm that is neither a test nor a silence."""
        return next(filter(_is_finding, self.alarms), None)

    @property
    def title(self) -> str:
        """Its state in a few words, as a heading."""
        if self.state == "unknown" or not (lead := self.lead):
            return "Condition unknown" if self.state == "unknown" else "No active alarm"
        title = KINDS[lead.alarm].title if lead.alarm in KINDS else lead.alarm
        words = self.fault_words or (self.fault and FAULT_WORDS[self.fault])
        return f"{title}: {'possibly ' * self.possibly}{words}" if words else title

    def judged(self, blind: str | None = None, gassing: str | None = None) -> Self:
        """Work out the state from the alarms. Unknown is never normal, and never hides a warning.

        `blind` is why the latest reading says nothing, and `gassing` is that alarm's reason in few words.
        """
        alarms = sorted((alarm for alarm in self.alarms if alarm.state != "normal"), key=_precedence)
        lead, named = next(filter(_is_finding, alarms), None), worst_named(alarms)
        if named and lead and named.severity != lead.severity:  # beside a worse alarm's title, it would mislead
            named = None
        words = (named.fault_words or FAULT_WORDS[named.fault]) if named and named.fault else None
        reason = _first_sentence(lead.message) if lead else "No active alarm"
        real = (alarm.severity for alarm in alarms if alarm.active and alarm.alarm != "test")
        seen = structs.replace(
            self,
            alarms=alarms,
            state=(lead and lead.severity) or "normal",
            severity=max(real, key=RANK.__getitem__, default=None),
            fault=named.fault if named else None,
            fault_words=words,
            possibly=bool(named and named.possibly),
            reason=gassing if gassing and lead and lead.alarm == "gassing" else reason,
            unknown=None,
            is_silent=False,
        )
        silence = next((_SILENCES[alarm.alarm] for alarm in alarms if alarm.active and is_silence(alarm)), None)
        if why := silence or (blind if self.latest or self.transformer == GATEWAY else NO_READINGS):
            return seen.unseen(why, is_silent=why in (silence, OVERDUE, NO_READINGS))
        is_away = any(alarm.state == "out_of_service" for alarm in alarms)
        return seen.unseen(OUT_OF_SERVICE, is_silent=False) if is_away else seen

    def at(self, now: float) -> Self:
        """Return it as it stands later, if nothing more has been heard."""
        return self.unseen(OVERDUE) if self.current_until and now > self.current_until.timestamp() else self

    def unseen(self, why: str, is_silent: bool = True) -> Self:
        """Return it as it stands when nothing vouches for it any more."""
        if self.unknown:
            return self if self.is_silent else structs.replace(self, unknown=why, is_silent=is_silent)
        if self.state in ("critical", "warning"):
            return structs.replace(self, unknown=why, is_silent=is_silent, reason=f"{self.reason}; {why}")
        was_news = self.lead is not None and self.lead.alarm != "sensor"  # which only says the same again
        reason = f"{why[0].upper()}{why[1:]}" + (f"; before that: {self.reason}" if was_news else "")
        return structs.replace(self, unknown=why, is_silent=is_silent, state="unknown", reason=reason)


def worst_first(summary: Summary) -> tuple[int, int, int, float, int, str]:
    """The ranking: state, active gassing before old gas, hazard, how fast energy is being made, criticality, name."""
    lead, gassing = summary.lead, summary.gassing
    is_about_gas = lead is not None and lead.alarm in _GAS_KINDS
    new_gas = _new_gas(summary) if is_about_gas else None
    return (
        CONDITIONS.index(summary.state),
        0 if new_gas else 1,
        -_hazard(new_gas or summary, gassing) if is_about_gas else 0,
        -gassing.energy_per_day if gassing else 0.0,
        -summary.criticality,
        natural(f"{summary.gateway}/{summary.transformer}"),
    )


def _new_gas(summary: Summary) -> Alarm | None:
    """The `gassing` alarm, unless its gas is known to have stopped or gone. An older gateway does not say."""
    gassing = summary.gassing
    if gassing and not (gassing.rising and gassing.rise.get(gassing.gas, 0.0) > 0):
        return None
    return next((alarm for alarm in summary.alarms if alarm.active and alarm.alarm == "gassing"), None)


def _hazard(named: Alarm | Summary, gassing: Gassing | None) -> int:
    """What may be an arc counts as one: a discharge of either kind, or new acetylene among the gas of another fault."""
    is_acetylene = gassing is not None and gassing.gas == "c2h2" and named.fault != "D1"
    return _HAZARD["D2" if is_acetylene or named.fault_words == DISCHARGE else named.fault]


def ranked(summaries: Iterable[Summary]) -> list[Summary]:
    return sorted(summaries, key=worst_first)


def natural(name: str) -> str:
    """A key by which T2 comes before T10."""
    return re.sub(r"0*(\d+)", lambda number: f"{len(number[1]):02}{number[1]}", name.casefold())


def worst_named(alarms: Iterable[Alarm]) -> Alarm | None:
    """The worst active alarm that names a fault; at equal severity, new gas comes before standing gas."""
    return min((alarm for alarm in alarms if alarm.active and alarm.fault), key=_precedence, default=None)


def is_silence(alarm: Alarm) -> bool:
    """Whether an alarm says that gas readings have stopped. The loss of any other input is only an advisory."""
    return alarm.alarm in _SILENCES and alarm.severity != "advisory"


def _is_finding(alarm: Alarm) -> bool:
    return alarm.active and alarm.alarm != "test" and not is_silence(alarm)


def _precedence(alarm: Alarm) -> tuple[bool, bool, int, int]:
    return not alarm.active, not _is_finding(alarm), -RANK[alarm.severity], _KIND_ORDER.get(alarm.alarm, len(KINDS))


def _first_sentence(message: str) -> str:
    sentence = " ".join(message.partition(". ")[0].removesuffix(".").split())
    if len(sentence) <= _LONGEST_REASON:  # `shorten` is slow to find that out
        return sentence
    return textwrap.shorten(sentence, _LONGEST_REASON, placeholder=" ...")
