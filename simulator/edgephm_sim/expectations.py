"""Which alarms a log should give, and how the events of a replay differ from that."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, tzinfo
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from edgephm.config.section import Section
from edgephm.errors import InputError, did_you_mean
from edgephm.reading import FAMILY, Fault
from edgephm.records.event import RANK, Change, Event, Kind, Severity, known_kind
from edgephm.times import YEAR, as_seconds, iso, parse_duration, spoken

_STATES_THE_CONDITION: tuple[Change, ...] = ("raised", "escalated", "updated")
_MOST_PATTERNS = 1000
_MOST_SHOWN = 5
_LONGEST = 100 * YEAR


def _moment(given: object) -> datetime | float:
    if isinstance(given, datetime):
        return given
    if isinstance(given, date):
        return datetime.combine(given, time())
    with contextlib.suppress(InputError):
        if (seconds := parse_duration(str(given))) > _LONGEST:
            raise ValueError(f"should be at most {spoken(_LONGEST)}")
        return seconds
    try:
        return datetime.fromisoformat(given if isinstance(given, str) else "")
    except ValueError:
        raise ValueError('should be a time such as 2026-03-01T08:00:00Z, or a duration such as "20d"') from None


def _kind(name: str) -> Kind:
    try:
        return known_kind(name)
    except InputError as error:
        raise ValueError(str(error)) from None


# A time, or seconds since the transformer's first reading.
Moment = Annotated[datetime | float, PlainValidator(_moment)]
Names = Annotated[
    list[Literal[Fault, "D", "T", "none"]], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]


@dataclass(frozen=True)
class Timeline:
    """What turns a pattern's moments into times."""

    starts: Mapping[str, float]  # each transformer's first reading
    zone: tzinfo

    def time_of(self, moment: Moment, transformer: str) -> float:
        return as_seconds(moment, self.zone) if isinstance(moment, datetime) else self.starts[transformer] + moment

    def in_words(self, moment: Moment, transformers: Sequence[str]) -> str:
        if isinstance(moment, float) and len(transformers) > 1:
            return f"{spoken(moment)} of readings"
        return iso(self.time_of(moment, transformers[0]))


class Pattern(Section):
    """A description of events. What is left out matches anything."""

    alarm: Annotated[Kind, AfterValidator(_kind)]
    transformer: str | None = None
    event: Change | None = None  # by default raised, escalated or updated
    severity: Severity | None = None  # at least
    fault: Names = []
    says: str = ""  # in its message or advice
    after: Moment | None = None
    by: Moment | None = None

    def check_against(self, timeline: Timeline) -> None:
        """Refuse a pattern that nothing could match, since as a prohibition it would always pass."""
        if self.transformer is not None and self.transformer not in timeline.starts:
            hint = did_you_mean(self.transformer, timeline.starts)
            raise InputError(f"the expectations name {self.transformer!r}, which is not in the log{hint}")
        if self.after is None or self.by is None:
            return
        if all(timeline.time_of(self.by, name) < timeline.time_of(self.after, name) for name in self._names(timeline)):
            raise InputError(
                f"the expectations have by before after, so nothing could match: {self.in_words(timeline)}"
            )

    def _names(self, timeline: Timeline) -> list[str]:
        return list(timeline.starts) if self.transformer is None else [self.transformer]

    def matches(self, event: Event, timeline: Timeline) -> bool:
        return self.matches_or_is_late(event, timeline) and (
            self.by is None or event.time.timestamp() <= timeline.time_of(self.by, event.transformer)
        )

    def matches_or_is_late(self, event: Event, timeline: Timeline) -> bool:
        names = (event.fault, FAMILY[event.fault]) if event.fault else ("none",)
        return (
            self.concerns(event)
            and event.event in ((self.event,) if self.event else _STATES_THE_CONDITION)
            and RANK[event.severity] >= RANK[self.severity]
            and (not self.fault or any(name in self.fault for name in names))
            and self.says.casefold() in f"{event.message} {event.advice}".casefold()
            and (self.after is None or event.time.timestamp() >= timeline.time_of(self.after, event.transformer))
        )

    def concerns(self, event: Event) -> bool:
        return event.alarm == self.alarm and self.transformer in (None, event.transformer)

    def in_words(self, timeline: Timeline) -> str:
        words = [self.transformer, self.alarm, self.event]
        clauses = [" ".join(word for word in words if word)]
        if self.severity:
            clauses.append(f"at least {self.severity}")
        if self.fault:
            clauses.append(f"naming {' or '.join(self.fault)}")
        if self.says:
            clauses.append(f"saying {self.says!r}")
        for word, moment in (("after", self.after), ("by", self.by)):
            if moment is not None:
                clauses.append(f"{word} {timeline.in_words(moment, self._names(timeline))}")
        return ", ".join(clauses)


class Expectations(Section):
    """Any annunciation that is neither expected nor allowed is a difference, so an empty file expects quiet."""

    expect: list[Pattern] = Field([], max_length=_MOST_PATTERNS)
    allow: list[Pattern] = Field([], max_length=_MOST_PATTERNS)
    forbid: list[Pattern] = Field([], max_length=_MOST_PATTERNS)

    def differences(self, events: Sequence[Event], timeline: Timeline) -> list[str]:
        """Return each difference as a short paragraph."""
        for pattern in (*self.expect, *self.allow, *self.forbid):
            pattern.check_against(timeline)
        return [*self._missing(events, timeline), *self._unwanted(events, timeline)]

    def _missing(self, events: Sequence[Event], timeline: Timeline) -> Iterator[str]:
        for pattern in self.expect:
            related = [event for event in events if pattern.concerns(event)]
            if any(pattern.matches(event, timeline) for event in related):
                continue
            if late := next((event for event in related if pattern.matches_or_is_late(event, timeline)), None):
                yield _paragraph("late", pattern.in_words(timeline), [f"came: {_in_words(late)}"])
            else:
                instead = [f"instead: {_in_words(event)}" for event in related]
                yield _paragraph("missing", pattern.in_words(timeline), instead or [f"no {pattern.alarm} event at all"])

    def _unwanted(self, events: Sequence[Event], timeline: Timeline) -> Iterator[str]:
        for event in events:
            if rule := next((pattern for pattern in self.forbid if pattern.matches(event, timeline)), None):
                yield _paragraph("forbidden", _in_words(event), [f"matches: {rule.in_words(timeline)}"])
            elif event.annunciates and not self._accounts_for(event, timeline):
                yield _paragraph("unexpected", _in_words(event), [event.message])

    def _accounts_for(self, event: Event, timeline: Timeline) -> bool:
        # An expected alarm may go on escalating after its deadline.
        return any(pattern.matches_or_is_late(event, timeline) for pattern in self.expect) or any(
            pattern.matches(event, timeline) for pattern in self.allow
        )


def _in_words(event: Event) -> str:
    named = f", naming {event.fault}" if event.fault else ""
    return f"{event.transformer} {event.alarm} {event.event}, {event.severity}{named}, at {iso(event.time.timestamp())}"


def _paragraph(kind: str, subject: str, details: list[str]) -> str:
    if len(details) > _MOST_SHOWN:
        details = [*details[:_MOST_SHOWN], f"and {len(details) - _MOST_SHOWN} more"]
    return "\n    ".join([f"{kind}: {subject}", *details])
