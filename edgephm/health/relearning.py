"""Judges stored readings in their place, a slice at a time, beside the detector that takes the live ones.

Relearning is not evidence. What stands in the live detector is carried over at the reading that it has reached, so
only readings after that, or a person, can end it.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from copy import copy

from msgspec import Struct

from edgephm.health.alarms import AlarmSet
from edgephm.health.detect.state import Condition, Episode, Standing
from edgephm.health.detector import Detector, Work
from edgephm.health.inputs import Fetch
from edgephm.health.reporter import CHANNELS_OF
from edgephm.reading import Reading
from edgephm.records.event import Event, Kind
from edgephm.times import DAY


class Rebaseline(Struct, frozen=True):
    """Work after which the old baseline no longer holds."""

    time: float
    work: Work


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
        if not other:
            return self
        extent = min(self.since, other.since), max(self.until, other.until), min(self.position, other.position)
        ruling = max(filter(None, (self.ruling, other.ruling)), key=lambda ruling: ruling.time, default=None)
        return Backlog(*extent, self.afresh or other.afresh, ruling)


class Relearning:
    def __init__(self, live: Detector, backlog: Backlog, rebaselines: Iterable[Rebaseline], log: AlarmSet) -> None:
        """`log` is an empty set of alarms, in which the readings have the events that they would have had."""
        self._live, self.backlog, self.log = live, backlog, log
        self.events: list[Event] = []  # of the readings that had never been judged
        self._rebaselines = sorted(rebaselines, key=lambda each: each.time)
        self._caught_up_to = live.pace.last
        if backlog.afresh or backlog.since <= max([live.pace.last, *(each.time for each in self._rebaselines)]):
            self.detector, self._caught_up_to = Detector(live.origin, live.judge), -math.inf
            self.detector.standing.watched_since = live.standing.watched_since
            self.goes_on = False
        else:
            self.detector, self._rebaselines = Detector(live.origin, live.judge, *live.save()), []
            self.goes_on = True

    def advance(self, fetch: Fetch) -> bool:
        """Judge one slice, and return whether that was the last."""
        detector, reached = self.detector, self._live.pace.last
        rows = fetch(detector.origin, detector.pace.last, math.inf if self._caught_up_to == reached else reached)
        if rows:
            backlog = self.backlog
            new = {reading.judged_time for place, reading in rows if place > backlog.position}
            for readings in self._between_rebaselines([reading for _, reading in rows]):
                for finding in detector.assess(readings):
                    events = self.log.take(finding)
                    self.events += events if finding.time in new and finding.time <= backlog.until else ()
            return False
        if self._caught_up_to != reached:
            self._rebaseline_until(reached)
            self._carry_over(self._live.standing, detector.standing)
            self._caught_up_to = reached
            if not (self.backlog.ruling and self.backlog.ruling.withdraws):
                detector.pace.last = max(detector.pace.last, reached)
            return self.advance(fetch)
        self._rebaseline_until(math.inf)
        return True

    def has_new_call(self, kind: Kind) -> bool:
        """Whether readings that had never been judged made a later call than the last that people heard."""
        pairs = zip(parts_of(kind, self._live.standing), parts_of(kind, self.detector.standing), strict=True)
        return any(own.severity and self._is_unheard(heard, own) for heard, own in pairs)

    def _is_unheard(self, heard: Episode | Condition, own: Episode | Condition) -> bool:
        return heard.called_at < own.called_at and self.backlog.since <= own.called_at <= self.backlog.until

    def _between_rebaselines(self, readings: list[Reading]) -> Iterator[list[Reading]]:
        while readings:
            self._rebaseline_until(readings[0].judged_time)
            next_at = self._rebaselines[0].time if self._rebaselines else math.inf
            cut = bisect_left(readings, next_at, key=lambda reading: reading.judged_time)
            yield readings[:cut]
            readings = readings[cut:]

    def _rebaseline_until(self, time: float) -> None:
        while self._rebaselines and self._rebaselines[0].time <= time:
            rebaseline = self._rebaselines.pop(0)
            self.detector.rebaseline(rebaseline.work, rebaseline.time)

    def _carry_over(self, live: Standing, own: Standing) -> None:
        def stands(heard: Episode | Condition, found: Episode | Condition) -> bool:
            if found.severity == heard.severity > 0:
                return not self._is_unheard(heard, found)
            return found.severity <= heard.severity or found.called_at < self.backlog.since

        ruling = self.backlog.ruling
        if ruling and ruling.withdraws:
            return
        own.started_at = own.started_at if ruling else live.started_at
        # An onset is known only to within a reading or so.
        overruled = ruling and (not live.episode.severity or live.episode.onset <= ruling.time + DAY)
        if not overruled and stands(live.episode, own.episode):
            ended_at, accepted = own.episode.ended_at, copy(own.episode.accepted)
            own.episode, own.confirmed = live.episode, live.confirmed
            for episode in (own.episode, own.confirmed):
                if ended_at > episode.ended_at:
                    episode.ended_at, episode.accepted = ended_at, accepted
        for index in range(len(own.levels)):
            if stands(live.levels[index], own.levels[index]) and not (ruling and self._live.origin == "lab"):
                own.levels[index] = live.levels[index]
        if stands(live.sensor, own.sensor) and not ruling:
            own.sensor, own.troubles = live.sensor, live.troubles


def parts_of(kind: Kind, standing: Standing) -> list[Episode | Condition]:
    if kind in CHANNELS_OF:
        return [standing.levels[index] for index in CHANNELS_OF[kind]]
    return [standing.episode if kind == "gassing" else standing.sensor]
