"""When an instrument's readings come, and what their times are worth: no wrong clock may blind the alarms."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import median
from typing import Final

from msgspec import Struct, structs

from edgephm.errors import InputError
from edgephm.health.inputs import Arrival, Moment
from edgephm.reading import OIL_TESTS, Origin, Reading
from edgephm.times import DAY, EARLIEST_TRUE_TIME, HOUR, MINUTE, iso

STALE_INTERVALS: Final = 3
ASSUMED_INTERVAL: Final = 8 * HOUR  # until it is configured or learned; few monitors are slower
SAMPLE_SPACING: Final = 5 * DAY  # no monitor is this slow
BACKLOG_ARRIVES_WITHIN: Final = 10 * MINUTE
CLOCK_STEP: Final = MINUTE  # between the wall clock and the monotonic one, beyond which the first has been set

_SKEW: Final = 15 * MINUTE  # between two clocks that are both right
_INPUT_GONE_AFTER: Final = 5 * DAY
_CROWDED: Final = 1 / 600  # of the usual interval
_INSTANT: Final = 1e-3
_REMEMBERED: Final = 15  # gaps
_ALIKE: Final = 0.9
_HURRY_LASTS: Final = 14 * DAY
_SHORTEST_LEARNED: Final = 20.0  # a few quick readings on the bench set no deadline that a network hiccup would miss


def likely_origin(gaps: Sequence[float]) -> Origin:
    """Tell whose readings have these gaps between them. A monitor's come hours apart, or daily for a week and more."""
    if not gaps:
        return "lab"
    return "lab" if median(gaps) >= (SAMPLE_SPACING if len(gaps) >= 6 else DAY / 2) else "monitor"


def horizon(now: float) -> float:
    """The latest time that a reading can truly have. With the clock unset there is no telling."""
    return now + _SKEW if now >= EARLIEST_TRUE_TIME else math.inf


def latest_credible(now: float) -> float:
    """A wrong zone or clock gives hours. More is a slip, and the row would pass for the present state of the oil."""
    return horizon(now) + DAY


def refuse_the_future(name: str, newest: float, now: float) -> None:
    if newest > latest_credible(now):
        raise InputError(
            f"nothing was imported: a row for {name} is dated {iso(newest)}, which is in the future. "
            "Correct that date, or this computer's clock"
        )


def in_the_past(readings: Iterable[Reading], now: float) -> Iterator[Reading]:
    """Move a file's readings that claim to be from the future to the present, so that none makes later ones late."""
    limit, latest = horizon(now), now
    for reading in readings:
        if reading.time > limit:
            latest += _INSTANT
            yield structs.replace(reading, doubtful_time=True, moved_to=latest)
        else:
            latest = max(latest, reading.time)
            yield reading


def sets_pace(reading: Reading) -> bool:
    """A thermometer or a moisture probe has a pace and a clock of its own, and so have tests of the oil alone."""
    return reading.has_gas or (reading.origin == "lab" and not reading.mentions(OIL_TESTS))


def _usual_gap(gaps: list[float]) -> float:
    """The longest that another is like, or that a third of them exceed."""
    ranked = sorted(gaps, reverse=True)
    for place in range(1, len(gaps) // 3):
        if ranked[place] > _ALIKE * ranked[place - 1]:
            return ranked[place]
    return ranked[len(gaps) // 3]


class Pace(Struct, omit_defaults=True):
    """How far the judged readings have got, and how often they come."""

    last: float = -math.inf
    gaps: list[float] = []  # the latest, oldest first
    interval: float | None = None  # the longest usual gap
    quicker_for: float = 0.0  # how long every gap has been shorter than that
    timed: float | None = None  # the last reading that counts for the pace, where later ones do not

    @property
    def last_timed(self) -> float:
        return self.last if self.timed is None else self.timed

    @property
    def is_sparse(self) -> bool:
        return max(self.gaps, default=0.0) >= SAMPLE_SPACING and median(self.gaps) >= SAMPLE_SPACING

    def note(self, times: Iterable[float], reached: float = -math.inf) -> None:
        """A monitor speeds up for some days when gas rises or someone tends it, and an outage is not its pace.

        Readings that do not count for the pace have `reached` some time too.
        """
        gaps, last = self.gaps, self.last_timed
        for time in times:
            gap, known = time - last, self.interval or math.inf
            if gap > 0:
                last = time
            if not 0 < gap < math.inf:
                continue
            gaps.append(gap)
            if _ALIKE * known < gap <= known:
                self.quicker_for = 0.0
            elif len(gaps) >= 3:
                del gaps[:-_REMEMBERED]
                usual = max(_usual_gap(gaps), _SHORTEST_LEARNED)
                self.quicker_for += gap
                settled = known < SAMPLE_SPACING and len(gaps) == _REMEMBERED
                if not settled or usual > _ALIKE * known or self.quicker_for > _HURRY_LASTS:
                    self.interval, self.quicker_for = usual, 0.0
        del gaps[:-_REMEMBERED]
        self.last = max(self.last, last, reached)
        self.timed = last if last < self.last else None


class _Clock(Struct, omit_defaults=True):
    """What one input's live readings have shown of its clock and the gateway's."""

    last: float = -math.inf  # the latest time at which one was judged
    lead: float = 0.0
    wrong: int = 0  # readings in a row whose own time was not believed
    claimed: float = -math.inf  # the time that the last of them claimed
    arrived: Moment | None = None  # the last one that was judged
    late: Moment | None = None  # the first of the late ones since then that have kept pace, by its own time

    def place(
        self, arrival: Arrival, last: float, interval: float, is_behind: Callable[[Reading], bool]
    ) -> Reading | None:
        reading, now, waited = arrival.reading, arrival.at.time, arrival.at.since(self.arrived)
        if arrival.stamp != "own":
            stepped = self.arrived and waited is not None and abs(now - self.arrived.time - waited) > CLOCK_STEP
            queued = arrival.stamp == "delivered" and 0 <= now - last < _CROWDED * interval > 1
            believed = reading.time >= last
            doubtful = bool(stepped or queued or now < EARLIEST_TRUE_TIME or not (believed or self.lead))
        else:
            stuck = reading.time == last and (waited or 0.0) > interval / 2
            behind = stuck or (reading.time < last and is_behind(reading))
            if behind and not self._runs_behind(arrival, interval):
                return None
            believed = not behind and reading.time <= horizon(now)
            doubtful, self.wrong = not believed, 0 if believed else self.wrong + 1 + behind
        if doubtful or not believed:
            moved = None if believed else _next(last, now, None if reading.origin == "lab" else waited, interval)
            reading = structs.replace(reading, doubtful_time=doubtful, moved_to=moved)
        self.lead = ahead if (ahead := reading.judged_time - now) > 0 and not believed else 0.0
        self.last, self.arrived, self.late = max(last, reading.judged_time), arrival.at, None
        self.claimed = reading.time if self.wrong else -math.inf
        return reading

    def _runs_behind(self, arrival: Arrival, interval: float) -> bool:
        """A backlog comes in a rush. Late readings that keep the monitor's pace mean a clock that was set back."""
        passed = abs(arrival.at.time - self.arrived.time) if self.arrived else math.inf
        goes_on = 0 <= arrival.reading.time - self.claimed <= max(passed, interval) * STALE_INTERVALS
        if arrival.reading.origin == "lab" or (self.wrong > 1 and goes_on):
            return arrival.reading.origin == "monitor"
        waited = arrival.at.since(self.late)
        if not self.late or waited is None or not 0 <= arrival.reading.time - self.late.time <= 2 * waited:
            self.late = structs.replace(arrival.at, time=arrival.reading.time)
            return False
        return waited > min(interval, BACKLOG_ARRIVES_WITHIN) / 2


class Clocks(Struct, omit_defaults=True):
    """The clocks of a transformer's inputs, none of which says anything of another."""

    lead: float = 0.0  # by which judged times are ahead of the gateway's clock, since that went back
    inputs: dict[tuple[int, bool], _Clock] = {}

    def is_any_wrong(self, now: float) -> bool:
        """An input that has long been silent may have been removed."""
        for clock in self.inputs.values():
            if clock.wrong > 1 and clock.arrived and abs(now - clock.arrived.time) < _INPUT_GONE_AFTER:
                return True
        return False

    def lead_at(self, time: float) -> float:
        """That of the input which was judged nearest to a time. A polled meter may have one, and its monitor none."""
        if not self.inputs:
            return self.lead
        return min(self.inputs.values(), key=lambda clock: abs(clock.last - time)).lead

    def waited(self, arrival: Arrival) -> float | None:
        """Seconds since its input's last reading that was judged."""
        return arrival.at.since(self._of(arrival).arrived)

    def _of(self, arrival: Arrival) -> _Clock:
        key = arrival.input, sets_pace(arrival.reading)
        return self.inputs.get(key) or self.inputs.setdefault(key, _Clock())

    def place(
        self, arrival: Arrival, pace: Pace, interval: float, is_behind: Callable[[Reading], bool]
    ) -> Reading | None:
        """Return the reading with the time at which to judge it, or None if it is late."""
        clock = self._of(arrival)
        own_last = last = pace.last_timed if sets_pace(arrival.reading) else pace.last
        if any(other.last == last for other in self.inputs.values() if other is not clock):
            own_last = clock.last if clock.arrived else min(last, arrival.at.time) - _SKEW
        reading = clock.place(arrival, own_last, interval, is_behind)
        if reading and sets_pace(reading) and (own_last == last or reading.judged_time >= last):
            self.lead = clock.lead
        return reading


def _next(last: float, now: float, waited: float | None, interval: float) -> float:
    """The present, or less if the readings are still catching up on their past; and always after the last."""
    if now > last:
        return now if waited is None else min(now, last + max(waited, _INSTANT))
    return last + (interval if waited is None else max(waited, _INSTANT))
