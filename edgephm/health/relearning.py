"""Judges stored readings in their place, a slice at a time, beside the detector that takes the live ones.

Relearning is not evidence. What stands in the live detector is carried over at the reading that it has reached, so
only readings after that, or a person, can end it.
"""

import math
from bisect import bisect
from collections.abc import Iterable, Iterator
from copy import copy
from itertools import groupby

from msgspec import Struct, field, structs

from edgephm.health.alarms import AlarmSet
from edgephm.health.detect import codes
from edgephm.health.detector import READ_KINDS, Detector, Work
from edgephm.health.inputs import Fetch
from edgephm.health.lifecycle import Finding
from edgephm.health.reporter import Reporter, findings
from edgephm.reading import Origin, Reading
from edgephm.records.event import Event, Kind
from edgephm.times import DAY

_AFTER_OVERRIDE = "Confirm with a laboratory sample that the transformer is healthy."
# What the history tells of an episode better than a detector that had lost its own, as it has after an upgrade.
_COURSE = ("lead", "onset", "baseline", "named_at_size", "pace", "pace_from", "pace_settles", "known_at", "known")


class Rebaseline(Struct, frozen=True, order=True):
    """Work after which the old baseline no longer holds."""

    time: float
    work: Work

    def concerns(self, origin: Origin) -> bool:
        return origin == "monitor" or self.work == "degassed"


class Override(Struct, frozen=True):
    """A person's word, by which gassing that began up to a time may end."""

    by: str
    time: float
    message: str
    withdraws: bool = False  # the readings were not this instrument's at all


class Voiding(Struct, frozen=True):
    """Readings that a person has taken out of the history, each with the place in the journal that it had."""

    by: str
    rows: list[tuple[int, Reading]]
    insists: bool = False  # so a critical alarm may end, though its gas was rising

    @property
    def times(self) -> set[float]:
        return {reading.judged_time for _, reading in self.rows}

    def joined(self, earlier: "Voiding | None") -> "Voiding":
        if not earlier or earlier is self:
            return self
        by = self.by if self.by == earlier.by else f"{earlier.by} and {self.by}"
        return Voiding(by, earlier.rows + self.rows, self.insists or earlier.insists)


class Backlog(Struct, omit_defaults=True):
    """Why one instrument's stored readings are to be judged."""

    since: float  # people have heard whatever the readings before this had to tell
    until: float = -math.inf  # the latest reading that has never been judged
    position: float = math.inf  # in the journal: those readings come after it
    afresh: bool = False  # what was learned no longer holds
    override: Override | None = field(default=None, name="ruling")
    voiding: Voiding | None = None

    @property
    def corrected(self) -> tuple[float, float]:
        """The period in which a person has taken readings away, if any."""
        times = list(self.voiding.times) if self.voiding else []
        times += [self.since, self.override.time] if self.override and self.override.withdraws else []
        return min(times, default=math.inf), max(times, default=-math.inf)

    def joined(self, other: "Backlog | None") -> "Backlog":
        other = other or self
        extent = min(self.since, other.since), max(self.until, other.until), min(self.position, other.position)
        override = max(filter(None, (self.override, other.override)), key=lambda override: override.time, default=None)
        voiding = self.voiding.joined(other.voiding) if self.voiding else other.voiding
        return Backlog(*extent, self.afresh or other.afresh, override, voiding)


def _in_runs(detector: Detector, rebaselines: list[Rebaseline], readings: Iterable[Reading]) -> Iterator[list[Reading]]:
    """Yield the readings between rebaselines, having carried out those that come before."""
    times = [each.time for each in rebaselines]
    for _, run in groupby(readings, lambda each: bisect(times, each.judged_time)):
        together = list(run)
        _rebaseline_until(detector, rebaselines, together[0].judged_time)
        yield together


def _rebaseline_until(detector: Detector, rebaselines: list[Rebaseline], time: float) -> None:
    while rebaselines and rebaselines[0].time <= time:
        detector.rebaseline(*structs.astuple(rebaselines.pop(0)))


class _WithVoided:
    """Reads the history with the voided readings still in it, which shows what rested on them."""

    def __init__(self, live: Detector, voiding: Voiding, rebaselines: list[Rebaseline]) -> None:
        self.detector = live.blank()
        self._waiting, self._rebaselines = voiding.rows, rebaselines.copy()
        self._voided_times = voiding.times
        self._voided_calls: set[tuple[Kind, int, float]] = set()  # each with its severity and time

    def read(self, rows: list[tuple[int, Reading]], until: float) -> None:
        due = [row for row in self._waiting if row[1].judged_time <= until]
        self._waiting = [row for row in self._waiting if row[1].judged_time > until]
        in_order = sorted(rows + due, key=lambda row: (row[1].judged_time, row[0]))
        for readings in _in_runs(self.detector, self._rebaselines, (reading for _, reading in in_order)):
            voided = (each for each in findings(self.detector, readings) if each.time in self._voided_times)
            self._voided_calls.update((finding.kind, finding.rank, finding.time) for finding in voided)
        _rebaseline_until(self.detector, self._rebaselines, until)

    def accounts_for(self, kind: Kind, live: Detector, without: Detector) -> bool:
        """Whether the history explains a live alarm.

        A voided reading may have made its last call, and a correction have been filed beside it since. That ends the
        alarm here, but not for people, since relearning is not evidence.
        """
        (heard, call), with_them = live.stands(kind), self.detector.stands(kind)
        if with_them[0] == heard or (kind, heard, call.time) in self._voided_calls:
            return True
        return with_them[0] > heard and with_them != without.stands(kind)


class Relearning:
    def __init__(self, live: Detector, alarms: AlarmSet, backlog: Backlog, rebaselines: Iterable[Rebaseline]) -> None:
        self._live, self._alarms, self._backlog = live, alarms, backlog
        self._rebaselines = sorted(each for each in rebaselines if each.concerns(live.origin))
        self._log, self._logged = alarms.blank(), list[Event]()  # the events that the readings would have had
        if backlog.afresh or backlog.since <= max([live.pace.last, *(each.time for each in self._rebaselines)]):
            self._own, self._caught_up_to = live.blank(), -math.inf
        else:  # the readings only go on from where the live ones end
            self._own = live.copy()
            self._caught_up_to, self._rebaselines = live.pace.last, []
            for cause in alarms.causes(live.origin).values():
                self._log.take(cause)
        self._with_voided = _WithVoided(live, backlog.voiding, self._rebaselines) if backlog.voiding else None
        self._rejudged: set[Kind] = set()  # alarms that the history without the voided readings decides
        if backlog.voiding and live.standing.watched_since in backlog.voiding.times:
            self._own.standing.watched_since = math.inf

    def advance(self, fetch: Fetch) -> bool:
        """Judge one slice, and return whether that was the last."""
        own, backlog, reached = self._own, self._backlog, self._live.pace.last
        if rows := fetch(own.origin, own.pace.last, math.inf if self._caught_up_to == reached else reached):
            if self._with_voided:
                self._with_voided.read(rows, rows[-1][1].judged_time)
            self._read(rows)
            return False
        if self._caught_up_to == reached:
            return True
        _rebaseline_until(own, self._rebaselines, reached)
        if self._with_voided:
            self._with_voided.read([], reached)
            self._with_voided.detector.assessors.remember(self._live.assessors, backlog.corrected)
        self._caught_up_to = reached
        own.assessors.remember(self._live.assessors, backlog.corrected)
        if not (backlog.override and backlog.override.withdraws):
            self._carry_over()
        return self.advance(fetch)

    def _read(self, rows: list[tuple[int, Reading]]) -> None:
        """Log what the new readings have to tell. One that adds to an old one is read apart from it."""
        own, backlog = self._own, self._backlog
        old = {reading.judged_time for place, reading in rows if place <= backlog.position}
        for is_addition, run in groupby(rows, lambda row: row[0] > backlog.position and row[1].judged_time in old):
            for readings in _in_runs(own, self._rebaselines, (reading for _, reading in run)):
                for finding in findings(own, readings):
                    events, is_new = self._log.take(finding), is_addition or finding.time not in old
                    self._logged += events if is_new and finding.time <= backlog.until else ()

    def finish(self, time: float) -> tuple[Detector, list[Event]]:
        """Return the detector to go on with. Log what the readings had to tell, and announce what is new and stands."""
        own, alarms, override, events = self._own, self._alarms, self._backlog.override, []
        voiding = self._backlog.voiding
        _rebaseline_until(own, self._rebaselines, math.inf)
        own.clocks = self._live.clocks
        heard, found = alarms.causes(own.origin), self._log.causes(own.origin)
        kinds = [kind for kind in READ_KINDS if own.severity(kind) or alarms.is_active(kind)]
        for present in filter(None, map(Reporter(own).finding, kinds)) if kinds else ():
            kind, is_call = present.kind, self._has_new_call(present.kind)
            is_rejudged = kind in self._rejudged
            is_same = kind in heard and heard[kind].rank == present.rank and not (is_call or is_rejudged)
            if is_same and present.severity and present.time < heard[kind].time:  # a restored history ends too soon
                continue
            behind = heard[kind] if is_same else found.get(kind)
            if present.severity and behind:
                tell = "call" if is_call else None
                present = structs.replace(present.as_named_in(behind), tell=tell)
            elif voiding and is_rejudged and not present.severity:
                present = Finding(time, kind, own.origin, None, f"Withdrawn by {voiding.by}, who voided its readings.")
            elif override and not present.severity:
                present = Finding(time, kind, own.origin, None, override.message, _AFTER_OVERRIDE)
            events += alarms.take(present, time, since=self._log.since(kind, present.rank))
        events += (event for doubt in own.assessors.doubts(time) for event in alarms.take(doubt))
        if override:
            events += alarms.take(Finding(time, "sensor", "comparison", None, override.message))
        if voiding:
            events += self._settle_withdrawn(voiding, events, time)
        by = voiding.by if voiding else override and override.by
        return own, alarms.into_log(self._logged) + [structs.replace(each, by=by) for each in events]

    def _settle_withdrawn(self, voiding: Voiding, events: list[Event], time: float) -> list[Event]:
        """End a disagreement that a voided sample began. An alarm that has been withdrawn needs no further answer."""
        alarms, ended = self._alarms, []
        compared = alarms.causes("comparison").get("sensor")
        if compared and self._own.origin == "lab" and compared.time in voiding.times:
            ended = alarms.take(Finding(time, "sensor", "comparison", None, f"{voiding.by} voided that sample."))
        cleared = [event.alarm for event in (*events, *ended) if event.event == "cleared"]
        return ended + [event for kind in cleared for event in alarms.settle(kind, time)]

    def _is_for_the_history_to_say(self, kind: Kind) -> bool:
        """After a void: only if the history, with those readings, accounts for the live alarm."""
        if not (self._with_voided and (voiding := self._backlog.voiding)):
            return False
        cause = self._alarms.causes(self._own.origin).get(kind)
        is_lowered = self._own.severity(kind) < self._live.severity(kind)
        if cause and cause.severity == "critical" and cause.rising and is_lowered and not voiding.insists:
            return False
        return self._with_voided.accounts_for(kind, self._live, self._own)

    def _has_new_call(self, kind: Kind) -> bool:
        """Whether readings that had never been judged made a later call than the last that people heard."""
        (_, heard), (_, call) = self._live.stands(kind), self._own.stands(kind)
        return heard < call and self._backlog.since <= call.time <= self._backlog.until

    def _carry_over(self) -> None:
        live, own, override = self._live, self._own, self._backlog.override
        knows_better = live.has_forgotten and own.pace.last == live.pace.last
        reached = (self._with_voided.detector if self._with_voided else own).pace.last
        if reached < live.pace.last:  # the history ends too soon, and what fills the gap must count as late
            own.pace.last = live.pace.last
            for channel in own.state.channels:
                channel.heard_at = live.pace.last if channel.count else channel.heard_at
        relearned = copy(own.standing.episode)
        own.standing.started_at = own.standing.started_at if override else live.standing.started_at
        episode = live.standing.episode
        self._rejudged = set(filter(self._is_for_the_history_to_say, READ_KINDS))
        for kind in READ_KINDS:
            (heard, _), (found, call) = live.stands(kind), own.stands(kind)
            is_news = self._has_new_call(kind) if found == heard else found > heard and call.time >= self._backlog.since
            # A person may end gassing that had begun by then, give or take a reading; a level, only by degassing.
            begun = not heard or episode.onset <= override.time + DAY if override else False
            overruled = begun if kind == "gassing" else override and (kind == "sensor" or live.origin == "lab")
            if not (overruled or (is_news and found) or kind in self._rejudged):
                own.take_over(kind, live)
        if knows_better and {relearned.state, own.standing.episode.state} <= {codes.ACTIVE, codes.SUBSIDING}:
            for name in _COURSE:
                setattr(own.standing.episode, name, getattr(relearned, name))
        for each in (own.standing.episode, own.standing.confirmed):  # or old gas in an old log would now look new
            if relearned.ended_at > each.ended_at:
                each.ended_at, each.accepted = relearned.ended_at, relearned.accepted
