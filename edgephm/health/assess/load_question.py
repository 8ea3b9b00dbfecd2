"""Does the gas follow the load? A hot joint makes gas with the square of the current; a core fault makes it regardless.

While gas is rising, each day's gain is set against that day's load. Whole days are compared because a monitor has a
daily cycle of its own, which follows the load too.
"""

import math
from itertools import product
from typing import Annotated, Final, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edgephm.health.assess.assessor import Assessor, AssessorConfig, Rows, bits
from edgephm.health.assess.gauge import Gauge, is_current, take_load
from edgephm.health.detect import codes
from edgephm.health.detect.layout import Array, Code, Float, Record, Time, allocate, view
from edgephm.health.detect.state import NEVER
from edgephm.jit import kernel
from edgephm.reading import KEY_GASES, LOAD, N_KEY_GASES
from edgephm.records.assessment import Answer, LoadAnswer
from edgephm.times import DAY, HOUR, as_datetime

Floats = NDArray[np.float64]

_ANSWERS: Final[tuple[Answer, ...]] = ("too early", "yes", "no")
TOO_EARLY, YES, NO = range(len(_ANSWERS))
# A day's means, for each gas: days, days at rated load, days of unknown load, the load's square, and ppm.
_WHEN, _LOADED, _UNKNOWN, _SQUARED, _LEVEL = range(5)
_N_MEANS: Final = _LEVEL + 1

_LAG: Final = 6 * HOUR  # for gas to reach the monitor
_MOST_DAYS: Final = 40
_LEAST_DAYS: Final = 7
_MOST_UNKNOWN: Final = 0.15  # of a day's load
_ODDS: Final = 5  # by which one answer must beat the other,
_SETTLED_AFTER: Final = 24  # days; and before that by more, as it is asked every day and the noise is little known
_SHED: Final = 0.6  # of the usual squared load, over the last
_SHED_DAYS: Final = 3
_RECENT_DAYS: Final = 9  # which may then take back a "yes" by themselves,
_RECENT_ODDS: Final = 100  # if they are this much against it
_SHARES: Final = np.linspace(-1, 3, 41)  # of the gas that follows the load's square; above 1 it follows more steeply
_FOLLOWS, _IGNORES = (_SHARES > 0.75) & (_SHARES < 1.65), abs(_SHARES) < 0.15
# What else may move the gas, none of which is known: every combination is tried, and weighed by how well it fits.
_NOISES: Final = (0.7, 1.0, 1.4, 2.0, 4.0)  # times the scatter that is seen
_DRIFTS: Final = (0.03, 0.1, 0.4, 1.0)  # the part of that which stays, rather than being one day's error
_PACE_DRIFTS: Final = (0.01, 0.03, 0.1, 0.3)  # of the fault's own pace, in a day
_GROWTH: Final = 1 / 30  # of that pace, each day
_SOLUBILITY: Final = 0.05  # of a level, which a monitor may add as rated load warms the oil
_RESOLUTION: Final = 0.03  # ppm
_SHARED: Final = 0.8  # of the noise that gases seem to have in common, which a few weeks overstate
_WILD: Final = 5.0  # times the median misfit; such a day has a spike or a sudden rise
_FLAT_LOAD: Final = 0.05  # the spread of the days' squared loads, over their mean


class LoadStanding(Record):
    since: Time = NEVER  # of the episode's first day here
    time: Time = NEVER
    answer: Code
    days: Float
    spread: Float
    share: Float = math.nan
    error: Float = math.nan


class Sums(Record):
    count: Time
    totals: Annotated[Array[Time], _N_MEANS]


class LoadState(Record):
    meter: Gauge
    squared: Time  # lagging as the gas does
    loaded: Time
    unknown: Time
    gases: Annotated[Array[Sums], N_KEY_GASES]  # of the day so far


class Delay(Record):
    lag: Time = _LAG


@kernel()
def follow_load(standings: Array[LoadStanding], states: Array[LoadState], lag: float, rows: Rows, start: int) -> None:
    since, state, meter = standings[0].since, states[0], states[0].meter
    for row in rows[start:]:
        time, before, invalid = row[codes.TIME], meter.time, int(row[codes.INVALID_BITS]) >> LOAD & 1
        was_known = is_current(meter, time)
        if take_load(meter, time, row[codes.FIRST_VALUE + LOAD], invalid):
            change = -math.expm1((before - time) / lag) * (meter.value**2 - state.squared)
            state.squared += change
            if before > NEVER:
                state.loaded += (meter.value**2 * (time - before) - lag * change) / DAY
                # Switched out, no fault makes gas; so that is no evidence that this one needs load.
                state.unknown += 0.0 if was_known and meter.value > 0 else (time - before) / DAY
        for gas in range(N_KEY_GASES if since > NEVER and is_current(meter, time) else 0):
            level, sums = row[codes.FIRST_VALUE + gas], state.gases[gas]
            if not math.isnan(level):
                sums.count += 1
                sums.totals[_WHEN] += (time - since) / DAY
                sums.totals[_LOADED] += state.loaded + state.squared * (time - meter.time) / DAY
                sums.totals[_UNKNOWN] += state.unknown
                sums.totals[_SQUARED] += state.squared
                sums.totals[_LEVEL] += max(level, 0.0)


class LoadFit(NamedTuple):
    days: float
    spread: float = 0.0
    odds: float = 0.0  # their logarithm, for "yes"
    share: float = math.nan
    error: float = math.nan


def fit(rows: NDArray[np.float32]) -> LoadFit:
    """Each row has the means of a day, for each gas."""
    table = rows.reshape(-1, N_KEY_GASES, _N_MEANS).astype(float)
    seen = ~np.isnan(table[:, :, _LEVEL])
    usual = seen.sum(axis=0) >= 0.8 * seen.sum(axis=0).max(initial=1)
    table = table[seen[:, usual].all(axis=1)][:, usual]
    steps = np.diff(table, axis=0)
    if not steps.size:
        return LoadFit(0.0)
    sound = np.asarray((steps[:, :, _UNKNOWN] < _MOST_UNKNOWN * steps[:, :, _WHEN]).all(axis=1))
    days = float(steps[sound, 0, _WHEN].sum())
    if sound.sum() < _LEAST_DAYS:
        return LoadFit(days)
    # The gases are blended, each by its pace over its noise, into a level that gains 1 a day.
    paces = (steps[sound, :, _LEVEL].sum(axis=0) / days).clip(0)
    errors = np.array([_misfits(steps[sound, gas]) for gas in range(len(paces))])
    noise = errors @ errors.T / sound.sum()
    weights = np.linalg.solve(_SHARED * noise + np.diag((1 - _SHARED) * np.diag(noise) + _RESOLUTION**2), paces)
    if not weights.any():
        return LoadFit(days)
    blend = np.einsum("dgm,g->dm", table, weights * paces) / (weights @ paces)
    blend[:, _LEVEL] = table[:, :, _LEVEL] @ weights / (weights @ paces)
    misfits = abs(_misfits(np.diff(blend, axis=0)[sound]))
    sound[sound] = misfits <= _WILD * np.median(misfits) + _RESOLUTION
    return _weigh(blend, sound)


def _goes_on_without_load(rows: NDArray[np.float32]) -> bool:
    squares = np.fmax.reduce(rows[:, _SQUARED::_N_MEANS], axis=1)
    squares = squares[~np.isnan(squares)]
    is_shed = len(squares) > _SHED_DAYS and squares[-_SHED_DAYS:].mean() < _SHED * squares[:-_SHED_DAYS].mean()
    return bool(is_shed) and fit(rows[-_RECENT_DAYS:]).odds < -math.log(_RECENT_ODDS)


def _misfits(steps: Floats) -> Floats:
    """Return each day's gain, less what time, load and a steady growth can account for."""
    terms = np.column_stack([steps[:, _WHEN], steps[:, _LOADED], steps[:, _WHEN] * steps[:, _WHEN].cumsum()])
    misfits: Floats = steps[:, _LEVEL] - terms @ np.linalg.lstsq(terms, steps[:, _LEVEL], rcond=None)[0]
    return misfits


def _weigh(blend: Floats, sound: NDArray[np.bool_]) -> LoadFit:
    """Find how likely the days' gains are for each share, as Gaussian with any of the covariances."""
    steps, ages = np.diff(blend, axis=0)[sound], (blend[1:, _WHEN] - blend[0, _WHEN])[sound]
    spans, warmings, count = steps[:, _WHEN], steps[:, _SQUARED], len(steps)
    loads = steps[:, _LOADED] * spans.sum() / steps[:, _LOADED].sum()
    apart = abs(np.subtract.outer(*[np.flatnonzero(sound)] * 2))
    one_day = (apart == 0) - (apart == 1) / 2
    pace_drift, growth = np.minimum.outer(ages, ages) * np.outer(spans, spans), _GROWTH * (ages - ages.mean()) * spans
    warmings = _SOLUBILITY * blend[:, _LEVEL].mean() * warmings
    always = np.outer(spans, spans) + np.outer(growth, growth) + np.outer(warmings, warmings)
    scatter = max(float(np.square(_misfits(steps)).sum()) / max(count - 3, 1), 1e-4)
    covariances = np.array(
        [
            always + noise**2 * scatter * ((1 - drift) * one_day + drift * np.diag(spans)) + pace**2 * pace_drift
            for noise, drift, pace in product(_NOISES, _DRIFTS, _PACE_DRIFTS)
        ]
    )
    departures = np.column_stack([steps[:, _LEVEL] - spans, loads - spans])  # of the gas and the load, from steady
    products = departures.T @ np.linalg.solve(covariances, departures[None])
    misfit = products[:, 0, 0] - 2 * _SHARES[:, None] * products[:, 0, 1] + _SHARES[:, None] ** 2 * products[:, 1, 1]
    logs = np.logaddexp.reduce(-(misfit + np.linalg.slogdet(covariances)[1]) / 2, axis=1)
    follows, ignores = (np.logaddexp.reduce(logs[which]) - math.log(which.sum()) for which in (_FOLLOWS, _IGNORES))
    chances = np.exp(logs - np.logaddexp.reduce(logs))
    share = float(chances @ _SHARES)
    error = max(math.sqrt(chances @ (_SHARES - share) ** 2), (_SHARES[1] - _SHARES[0]) / 2)
    return LoadFit(float(spans.sum()), float((loads / spans).std()), follows - ignores, share, error)


class LoadAssessor(Assessor[LoadStanding, LoadState, Delay]):
    kind = "gassing"
    origins = ("monitor",)  # samples are too few to follow a load
    records = LoadStanding, LoadState
    needs, reads = bits("load"), bits("load", *KEY_GASES)
    columns = N_KEY_GASES * _N_MEANS

    @staticmethod
    def limits_for(config: AssessorConfig) -> Array[Delay]:
        return allocate(Delay)

    def advance(self, rows: Rows, start: int) -> tuple[int, int]:
        follow_load(self._standings, self._states, self.limits.lag, rows, start)
        return len(rows), 0

    def take_over(self, other: Self) -> None:
        """An answer stands, though the readings behind it are gone."""
        own, theirs = self.standing, other.standing
        if theirs.answer and not own.answer:
            own.time, own.answer, own.days = theirs.time, theirs.answer, theirs.days
            own.spread, own.share, own.error = theirs.spread, theirs.share, theirs.error

    def follow(self, episode_state: int, time: float, is_new_day: bool) -> bool:
        """Keep up with the episode, and return whether the answer has changed."""
        standing = self.standing
        if episode_state == codes.QUIET:
            self._standings[0], self.table = allocate(LoadStanding)[0], self.table[:0]
        elif standing.since == NEVER:
            standing.since, self.table = time, self.table[:0]
            self.state.loaded = self.state.unknown = 0.0
            self._close_day()
        elif is_new_day:
            self.table = np.vstack([self.table[1 - _MOST_DAYS :], self._close_day()])
            return episode_state == codes.ACTIVE and self._reconsider(time)
        return False

    def _close_day(self) -> NDArray[np.float32]:
        gases = self.state.gases
        means = [total / sums.count if sums.count else math.nan for sums in gases for total in sums.totals]
        for gas in range(N_KEY_GASES):
            gases[gas] = view(allocate(Sums))
        return np.array(means, self.table.dtype)

    def _reconsider(self, time: float) -> bool:
        """An answer stands, with the evidence that gave it, until there is as good a case for the other.

        But people shed load on a "yes". If the gas then goes on, the fault has changed, and its past is no guide.
        """
        standing = self.standing
        has_changed = standing.answer == YES and _goes_on_without_load(self.table)
        if has_changed:
            self.table = self.table[-_LEAST_DAYS:]
        found = fit(self.table)
        is_clear = abs(found.odds) > math.log(_ODDS * max(_SETTLED_AFTER / max(found.days, 1), 1) ** 4)
        answer = YES if is_clear and found.odds > 0 else NO if is_clear else TOO_EARLY
        if standing.answer and not (answer or has_changed):
            return False
        changed, standing.answer, standing.time = answer != standing.answer, answer, time
        standing.days, standing.spread, standing.share, standing.error = (
            found.days,
            found.spread,
            found.share,
            found.error,
        )
        return changed

    def answer(self, lead: float, now: float) -> LoadAnswer | None:
        """`lead` is how far judged times are ahead of the gateway's clock."""
        standing = self.standing
        if standing.since == NEVER and not standing.answer:
            return None
        if not standing.answer and self.state.meter.time < now - _MOST_DAYS * DAY:
            return None
        days = f"{standing.days:.0f} days"
        if standing.answer == YES:
            reason = f"Over {days} the gas has come faster with more load, and slower with less."
        elif standing.answer == NO:
            reason = f"Over {days} the gas has come at its own pace, whatever the load."
        elif math.isnan(standing.share):
            reason = f"It takes at least {_LEAST_DAYS} days of rising gas and known load to tell."
        elif standing.spread < _FLAT_LOAD:
            reason = f"The load has hardly changed in {days}; a few days at a much lower load would tell."
        else:
            reason = f"After {days}, the gas fits both answers or neither."
        return LoadAnswer(
            time=as_datetime(max(standing.time, standing.since) - lead),
            answer=_ANSWERS[standing.answer],
            reason=reason,
            days=round(standing.days, 1),
            share=None if math.isnan(standing.share) else round(standing.share, 2),
            error=None if math.isnan(standing.error) else round(standing.error, 2),
        )


def load_advice(answer: LoadAnswer | None, thermal: bool) -> str | None:
    """`thermal` says that the fault is known to be no discharge. Less load is no way to live with one of those.

    It sets no date for an outage, which would soften the advice in an emergency.
    """
    if answer and answer.answer == "no":
        core = " Suspect the core: measure its earth current." if thermal else ""
        return f"Shedding load will not hold this fault; only an outage will.{core}"
    if answer and answer.answer == "yes" and thermal:
        return "Shedding load should hold this fault until an outage. Suspect a joint, a lead or the tap selector."
    return None
