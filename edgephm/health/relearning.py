"""Judges stored readings in their place, a slice at a time, beside the detector that takes the live ones.

Relearning is not evidence. What stands in the live detector is carried over at the reading that it has reached, so
only readings after that, or a person, can end it.
"""

import math
from bisect import bisect
from collections.abc import Iterable
from copy import copy
from itertools import groupby

from msgspec import Struct, structs

from edgephm.health.alarms import AlarmSet
from edgephm.health.detect import codes
from edgephm.health.detector import NEWS, Detector, Work
from edgephm.health.inputs import Fetch
from edgephm.health.lifecycle import Finding
from edgephm.health.reporter import Reporter, findings
from edgephm.reading import Origin
from edgephm.records.event import Event, Kind
from edgephm.times import DAY

_AFTER_RULING = "Confirm with a laboratory sample that the transformer is sound."
# What the history tells of an episode better than a detector that had lost its own, as it has after an upgrade.
_COURSE = ("lead", "onset", "baseline", "named_at_size", "pace", "pace_from", "pace_settles", "known_at", "known")


class Rebaseline(Struct, frozen=True, order=True):
    """Work after which the old baseline no longer holds."""

    time: float
    work: Work

    def concerns(self, origin: Origin) -> bool:
        return origin == "monitor" or self.work == "degassed"


class Ruling(Struct, frozen=True):
    """A person's word, by which gassing that began up to a time may end."""

    by: str
    time: float
    message: str
    withdraws: bool = False  # the readings were not this instrument's at all


class Backlog(Struct, omit_defaults=True):
    """Why one instrument's stored readings are to be judged."""

    since: float  # people have heard whatever the readings before this had to tell
    until: float = -math.inf  # the latest reading that has never been judged
    position: float = math.inf  # in the journal: those readings come after it
    afresh: bool = False  # what was learned no longer holds
    ruling: Ruling | None = None

    def joined(self, other: "Backlog | None") -> "Backlog":
        other = other or self
        extent = min(self.since, other.since), max(self.until, other.until), min(self.position, other.position)
        ruling = max(filter(None, (self.ruling, other.ruling)), key=lambda ruling: ruling.time, default=None)
        return Backlog(*extent, self.afresh or other.afresh, ruling)


class Relearning:
    def __init__(self, live: Detector, alarms: AlarmSet, backlog: Backlog, rebaselines: Iterable[Rebaseline]) -> None:
        self._live, self._alarms, self._backlog = live, alarms, backlog
        self._rebaselines = sorted(each for each in rebaselines if each.concerns(live.origin))
        self._log, self._logged = alarms.blank(), list[Event]()  # the events that the readings would have had
        if backlog.afresh or backlog.since <= max([live.pace.last, *(each.time for each in self._rebaselines)]):
            self._own, self._caught_up_to = Detector(live.origin, live.settings, live.diagnoser), -math.inf
            self._own.standing.watched_since = live.standing.watched_since
        else:  # the readings only go on from where the live ones end
            self._own = Detector(live.origin, live.settings, live.diagnoser, *live.save())
            self._caught_up_to, self._rebaselines = live.pace.last, []
            for cause in alarms.causes(live.origin).values():
                self._log.take(cause)

    def advance(self, fetch: Fetch) -> bool:
        """Judge one slice, and return whether that was the last."""
        own, backlog, reached = self._own, self._backlog, self._live.pace.last
        if rows := fetch(own.origin, own.pace.last, math.inf if self._caught_up_to == reached else reached):
            new = {reading.judged_time for place, reading in rows if place > backlog.position}
            marks = [each.time for each in self._rebaselines]
            for _, run in groupby((reading for _, reading in rows), lambda each: bisect(marks, each.judged_time)):
                readings = list(run)
                self._rebaseline_until(readings[0].judged_time)
                for finding in findings(own, readings):
                    events = self._log.take(finding)
                    self._logged += events if finding.time in new and finding.time <= backlog.until else ()
            return False
        if self._caught_up_to == reached:
            return True
        self._rebaseline_until(reached)
        self._caught_up_to = reached
        if not (backlog.ruling and backlog.ruling.withdraws):
            self._carry_over()
        return self.advance(fetch)

    def finish(self, time: float) -> tuple[Detector, list[Event]]:
        """Return the detector to go on with. Log what the readings had to tell, and announce what is new and stands."""
        own, alarms, ruling, events = self._own, self._alarms, self._backlog.ruling, []
        self._rebaseline_until(math.inf)
        own.clocks = self._live.clocks
        heard, found, reporter = alarms.causes(own.origin), self._log.causes(own.origin), Reporter(own)
        for present in filter(None, map(reporter.finding, NEWS)):
            kind, is_call = present.kind, self._has_new_call(present.kind)
            is_same = kind in heard and heard[kind].rank == present.rank and not is_call
            if is_same and present.severity and present.time < heard[kind].time:  # a restored history ends too soon
                continue
            behind = heard[kind] if is_same else found.get(kind)
            if present.severity and behind:
                tell = "call" if is_call else None
                present = structs.replace(present.as_named_in(behind), tell=tell)
            elif ruling and not present.severity:
                present = Finding(time, kind, own.origin, None, ruling.message, _AFTER_RULING)
            events += alarms.take(present, time, since=self._log.since(kind, present.rank))
        if ruling:
            events += alarms.take(Finding(time, "sensor", "comparison", None, ruling.message))
        return own, alarms.into_log(self._logged) + [structs.replace(each, by=ruling and ruling.by) for each in events]

    def _rebaseline_until(self, time: float) -> None:
        while self._rebaselines and self._rebaselines[0].time <= time:
            self._own.rebaseline(*structs.astuple(self._rebaselines.pop(0)))

    def _has_new_call(self, kind: Kind) -> bool:
        """Whether readings that had never been judged made a later call than the last that people heard."""
        (_, heard), (_, call) = self._live.stands(kind), self._own.stands(kind)
        return heard < call and self._backlog.since <= call.time <= self._backlog.until

    def _carry_over(self) -> None:
        live, own, ruling = self._live, self._own, self._backlog.ruling
        knows_better = live.has_forgotten and own.pace.last == live.pace.last
        if own.pace.last < live.pace.last:  # the history ends too soon, and what fills the gap must count as late
            own.pace.last = live.pace.last
            for channel in own.state.channels:
                channel.heard_at = live.pace.last if channel.count else channel.heard_at
        relearned = copy(own.standing.episode)
        own.standing.started_at = own.standing.started_at if ruling else live.standing.started_at
        episode = live.standing.episode
        for kind in NEWS:
            (heard, _), (found, call) = live.stands(kind), own.stands(kind)
            is_news = self._has_new_call(kind) if found == heard else found > heard and call.time >= self._backlog.since
            # A person may end gassing that had begun by then, give or take a reading; a level, only by degassing.
            begun = not heard or episode.onset <= ruling.time + DAY if ruling else False
            overruled = begun if kind == "gassing" else ruling and (kind == "sensor" or live.origin == "lab")
            if not (overruled or (is_news and found)):
                own.take_over(kind, live)
        if knows_better and {relearned.state, own.standing.episode.state} <= {codes.ACTIVE, codes.SUBSIDING}:
            for name in _COURSE:
                setattr(own.standing.episode, name, getattr(relearned, name))
        for each in (own.standing.episode, own.standing.confirmed):  # or old gas in an old log would now look new
            if relearned.ended_at > each.ended_at:
                each.ended_at, each.accepted = relearned.ended_at, relearned.accepted
