"""The course of a period of gassing, for monitors and samples alike: when people are called, and when it is over."""

import math
from typing import Final

import numpy as np

from edgephm.health.detect import codes
from edgephm.health.detect.backstop import BACKSTOP_RULE, enforce, heard_again, seen
from edgephm.health.detect.history import believed, place_at
from edgephm.health.detect.layout import inlined, inner
from edgephm.health.detect.rules import Thresholds
from edgephm.health.detect.state import PACE_MEMORY, SPANS, DetectorState, Episode, Scratch, Standing
from edgephm.reading import C2H2, N_GASES, N_KEY_GASES
from edgephm.records.event import ADVISORY, CRITICAL, NONE, WARNING
from edgephm.times import DAY, YEAR

# What can happen to an episode: one reading, or two, give cause for a call; its gas rises on, or not; it is over.
ONE_READING_RISE, CONFIRMED_RISE, ADVANCE, LULL, END = range(5)
# The next state. `unconfirmed` has no row, as it lasts one reading: the episode then goes back to the state that it
# came from, and is judged by what the two readings show together.
TRANSITIONS: Final = {
    codes.QUIET: {ONE_READING_RISE: codes.UNCONFIRMED, CONFIRMED_RISE: codes.ACTIVE},
    codes.ACTIVE: {ONE_READING_RISE: codes.UNCONFIRMED, LULL: codes.SUBSIDING, END: codes.QUIET},
    codes.SUBSIDING: {
        ONE_READING_RISE: codes.UNCONFIRMED,
        CONFIRMED_RISE: codes.ACTIVE,
        ADVANCE: codes.ACTIVE,
        END: codes.QUIET,
    },
}
_NEXT: Final = np.array(
    [[TRANSITIONS.get(now, {}).get(trigger, now) for trigger in range(END + 1)] for now in range(4)]
)


@inlined
def follow(standing: Standing, state: DetectorState, limits: Thresholds, scratch: Scratch) -> None:
    """Judge what readings bear out between them, and then what the latest alone would add."""
    episode = standing.episode
    why = _reason_to_call(episode, state, limits, scratch, True)
    if why:
        _call(episode, state, limits, scratch, why, CONFIRMED_RISE)
    if episode.state != codes.QUIET:
        why = _wind_down(episode, state, limits, scratch) or why
    just_told = scratch.reason.severity if codes.MORE_SEVERE <= why < codes.CONFIRMED else NONE
    why_latest = _reason_to_call(episode, state, limits, scratch, False)
    if why >= codes.STOPPED and scratch.reason.severity < WARNING:  # it was graded before the new baseline
        why_latest = codes.NO_CALL
    if why_latest and (why_latest != codes.FASTER or scratch.reason.severity > just_told or why > codes.ACETYLENE):
        standing.confirmed = episode
        _call(episode, state, limits, scratch, why_latest, ONE_READING_RISE)
        why = (
            why
            if scratch.announced.state == codes.UNCONFIRMED and codes.MORE_SEVERE <= why < codes.CONFIRMED
            else why_latest
        )
    _tell(episode, state, limits, scratch, why)


@inner
def _reason_to_call(
    episode: Episode, state: DetectorState, limits: Thresholds, scratch: Scratch, confirmed: bool
) -> int:
    """Return why people should be called, if they should, and leave the cause in `scratch`."""
    scratch.reason = scratch.grade.confirmed if confirmed else scratch.grade.latest
    cause = scratch.reason
    if episode.state == codes.SUBSIDING or (not confirmed and cause.severity <= scratch.grade.confirmed.severity):
        cause.severity = NONE  # old gas
    enforce(state, limits, episode, cause, confirmed)
    if cause.severity > episode.severity:
        return codes.MORE_SEVERE
    if episode.state == codes.QUIET:
        return codes.NO_CALL
    if confirmed and scratch.grade.acetylene.severity and not episode.acetylene:
        scratch.reason = scratch.grade.acetylene
        return codes.ACETYLENE
    scratch.reason = scratch.beyond_known.confirmed if confirmed else scratch.beyond_known.latest
    if cause.severity >= min(episode.severity, WARNING):
        return codes.FASTER
    if episode.severity < WARNING:
        return codes.NO_CALL
    for gas in range(N_KEY_GASES):
        level, high = seen(state.channels[gas], confirmed), limits.columns[state.column].high[gas]
        why = heard_again(level, episode.told[gas], high, gas == C2H2 or episode.lead == gas)
        if why:
            cause.severity, cause.rule, cause.span, cause.gas = episode.severity, BACKSTOP_RULE, 0, gas
            return why
    return codes.NO_CALL


@inner
def _call(episode: Episode, state: DetectorState, limits: Thresholds, scratch: Scratch, why: int, trigger: int) -> None:
    cause, opens = scratch.reason, episode.state == codes.QUIET
    channel, rise = state.channels[cause.gas], scratch.spans[cause.span].rises[cause.gas]
    confirming = trigger == CONFIRMED_RISE and (scratch.announced.state == codes.UNCONFIRMED or channel.sampled)
    level = float(channel.latest) if trigger == ONE_READING_RISE else seen(channel, True)
    if why <= codes.ACETYLENE:  # a new cause, and not more of the same
        reach = 2 * YEAR if cause.rule == BACKSTOP_RULE else 2 * (channel.time - rise.earliest)
        reach = min(reach, channel.time - episode.ended_at) if opens else max(reach, channel.time - episode.onset)
        onset = find_onset(state, cause.gas, level, reach)
        begins = opens or 2 * (channel.time - onset) < channel.time - episode.onset
        if begins:
            _begin(episode, state, onset)
        if begins or why != codes.ACETYLENE:  # a trace that a hot spot has made all along does not lead it
            episode.lead = cause.gas
        episode.pace_from = max(episode.onset, rise.since if why == codes.FASTER else -math.inf)
        episode.pace_settles = channel.time + min(max(channel.time - episode.pace_from, DAY), PACE_MEMORY / 2)
    if opens:
        episode.fault, episode.acetylene = 0, False
    episode.state, episode.severity = _NEXT[episode.state, trigger], max(episode.severity, cause.severity)
    episode.rule, episode.called_at, scratch.cause = cause.rule, scratch.time, cause
    episode.quiet_for, episode.fallen_for, episode.creeps = 0.0, 0.0, episode.creeps and why > codes.ACETYLENE
    # A confirmed rise dates from the first of its two readings.
    episode.advanced_at = channel.time - (channel.gap if trigger == CONFIRMED_RISE else 0.0)
    for gas in range(N_KEY_GASES):
        each = state.channels[gas]
        episode.known[gas] = seen(each, True) if confirming else each.latest
        episode.known_at[gas] = each.time - (each.gap if confirming and each.count > 1 else 0.0)
        episode.pace[gas], episode.peak[gas] = _pace(episode, state, gas), seen(each, True)
        if episode.severity >= WARNING and each.count:
            episode.told[gas] = episode.known[gas]
    episode.peak[cause.gas] = level
    new_acetylene = state.channels[C2H2].latest - episode.baseline[C2H2]
    episode.acetylene |= why == codes.ACETYLENE or (
        episode.severity >= WARNING and new_acetylene > limits.min_rise[C2H2] / 2
    )


@inner
def find_onset(state: DetectorState, gas: int, level: float, reach: float) -> float:
    """Return when a rise to a level began. Rise over root time is greatest there, for a step and for a ramp."""
    channel, history = state.channels[gas], state.histories[gas]
    onset, best = channel.time, -math.inf
    for index in range(history.count - 1, -1, -1):
        bucket = history.buckets[index]
        age = channel.time - bucket.time
        if age > reach and best > 0:
            break
        clarity = (level - bucket.level - 2 * channel.noise) / math.sqrt(age + 1e-3)
        if clarity > best:
            onset, best = bucket.time, clarity
    return onset


@inner
def _begin(episode: Episode, state: DetectorState, onset: float) -> None:
    episode.onset = onset
    for gas in range(N_GASES):
        history, channel = state.histories[gas], state.channels[gas]
        place = place_at(history, onset)
        level, earlier = history.buckets[place].level, history.buckets[max(place - 1, 0)].level
        steady = abs(level - earlier) < 3 * channel.noise and not channel.sampled
        episode.baseline[gas] = (level + earlier) / 2 if steady else level
        if history.count == 0:
            episode.baseline[gas] = min(channel.latest, episode.told[gas]) if gas < N_KEY_GASES else channel.latest


@inner
def _pace(episode: Episode, state: DetectorState, gas: int) -> float:
    """Return the most that a gas's mean pace can lately have been."""
    channel, history = state.channels[gas], state.histories[gas]
    if history.count == 0:
        return math.inf
    bucket = history.buckets[place_at(history, max(episode.pace_from, channel.time - PACE_MEMORY))]
    made, elapsed = max(channel.latest, channel.middle) - bucket.level, max(channel.time - bucket.time, 1.0)
    if made < 3 * channel.noise:
        elapsed = max(elapsed, DAY)
    return max(made, 0.0) / elapsed + 3 * channel.noise / max(elapsed, DAY)


@inner
def learn_pace(episode: Episode, state: DetectorState, scratch: Scratch) -> None:
    """A young fault's pace takes days to show. After that, what people know of only falls as the gassing does."""
    for gas in range(N_KEY_GASES):
        if scratch.fresh[gas] and not state.sampled:
            pace = _pace(episode, state, gas)
            if scratch.time < episode.pace_settles:  # it may only double in a day, or a renewed rise would hide in it
                episode.pace[gas] = min(pace, episode.pace[gas] * 2 ** min(scratch.watched / DAY, 1.0))
            elif pace < 0.8 * episode.pace[gas]:
                _slow_down(episode, state, gas, pace)


@inner
def _slow_down(episode: Episode, state: DetectorState, gas: int, pace: float) -> None:
    """The latest reading may be the start of something new, so it is not yet taken as known."""
    channel = state.channels[gas]
    episode.pace[gas], episode.known_at[gas], episode.known[gas] = pace, channel.time - channel.gap, channel.middle


@inner
def _wind_down(episode: Episode, state: DetectorState, limits: Thresholds, scratch: Scratch) -> int:
    """Count how long sound readings have shown no further rise. Return why the episode ends, if it does."""
    lead, tuning = episode.lead, limits.tuning
    channel = state.channels[lead]
    meets_a_rule = scratch.grade.soonest[min(episode.severity, WARNING)] < episode.quiet_for
    if meets_a_rule or _passes_a_peak(episode, state, limits):
        episode.creeps = episode.quiet_for >= tuning.emergency_within
        episode.state, episode.advanced_at, episode.quiet_for = _NEXT[episode.state, ADVANCE], scratch.time, 0.0
        for gas in range(N_KEY_GASES):
            episode.peak[gas] = max(episode.peak[gas], believed(state.channels[gas]))
        return codes.NO_CALL
    unseen = channel.trouble or channel.count == 0 or (episode.acetylene and state.channels[C2H2].trouble)
    if unseen or state.drop.in_doubt or scratch.undated or (state.sampled and not scratch.fresh[lead]):
        return codes.NO_CALL
    episode.quiet_for = min(episode.quiet_for + scratch.watched, scratch.time - episode.advanced_at)
    episode.fallen_for = episode.fallen_for + scratch.watched if _is_back(episode, state, limits) else 0.0
    if episode.fallen_for > tuning.calm_to_clear and scratch.grade.confirmed.severity < episode.severity:
        _accept(episode, state, scratch.time)
        return codes.FELL_BACK
    # A slow fault's progress takes longer to show, and in samples it must outgrow their accuracy.
    margin = max(_margin(state, limits, lead), tuning.lab_accuracy * episode.peak[lead] if channel.sampled else 0.0)
    expected = margin * (episode.advanced_at - episode.onset) / max(episode.peak[lead] - episode.baseline[lead], margin)
    patience = max(3 * expected, tuning.least_patience)
    if episode.quiet_for >= min(patience, SPANS[-1] if channel.sampled else tuning.most_patience):
        _accept(episode, state, scratch.time)
        return codes.STOPPED
    if episode.quiet_for >= max(3 * expected, tuning.lull):
        episode.state = _NEXT[episode.state, LULL]
        if episode.pace[lead]:
            _slow_down(episode, state, lead, 0.0)
    return codes.NO_CALL


@inner
def _margin(state: DetectorState, limits: Thresholds, gas: int) -> float:
    channel = state.channels[gas]
    return max(limits.min_rise[gas], 3 * channel.noise, limits.tuning.advance_share * channel.middle)


@inner
def _passes_a_peak(episode: Episode, state: DetectorState, limits: Thresholds) -> bool:
    """Whether any gas that the fault has made is higher than it has been."""
    tuning = limits.tuning
    for gas in range(N_KEY_GASES):
        margin, peak = _margin(state, limits, gas), episode.peak[gas]
        if gas != episode.lead:  # it must have been part of the fault, and now be clear of the drift of its level
            margin = margin + tuning.side_gas_share * peak if peak > episode.baseline[gas] + margin else math.inf
        if believed(state.channels[gas]) > peak + margin:
            return True
    return False


@inner
def _is_back(episode: Episode, state: DetectorState, limits: Thresholds) -> bool:
    """Whether every gas is where it began. One alone may be a dead channel, and far below, a blind monitor."""
    for gas in range(N_GASES):
        channel, start, margin = state.channels[gas], episode.baseline[gas], _margin(state, limits, gas)
        if channel.latest < limits.tuning.dropped_to * start - margin:
            return False
        if gas < N_KEY_GASES:
            left = max(limits.tuning.fallen_to * (episode.peak[gas] - start), 0.0 if gas == episode.lead else margin)
            if max(channel.latest, channel.middle) - start >= left:
                return False
    return True


@inner
def _accept(episode: Episode, state: DetectorState, time: float) -> None:
    """End an episode, and take the present levels for the new baseline."""
    for gas in range(N_KEY_GASES):
        episode.accepted[gas] = level = believed(state.channels[gas])
        if episode.severity > ADVISORY and level > episode.told[gas]:
            episode.told[gas] = level
    episode.state, episode.severity, episode.ended_at = _NEXT[episode.state, END], NONE, time


@inner
def _tell(episode: Episode, state: DetectorState, limits: Thresholds, scratch: Scratch, why: int) -> None:
    """Say what is news, beside what was announced before this reading."""
    announced, calls = scratch.announced, codes.NO_CALL < why < codes.CONFIRMED
    if announced.state == codes.UNCONFIRMED and episode.severity <= announced.severity:
        lead = state.channels[announced.lead]
        further = lead.sampled and lead.latest > announced.peak[announced.lead] * (1 + limits.tuning.lab_accuracy)
        for gas in range(N_KEY_GASES):  # a confirmation must not swallow a far greater rise
            high = limits.columns[state.column].high[gas]
            further |= heard_again(state.channels[gas].latest, announced.told[gas], high, False) > 0
        if not scratch.fresh[announced.lead] and episode.state == codes.UNCONFIRMED:
            why, calls = codes.NO_CALL, False
        elif calls:
            newly_critical = episode.severity == CRITICAL > scratch.confirmed_severity
            why, calls = codes.CONFIRMED, newly_critical or (further and episode.severity >= WARNING)
        elif not why:
            why = codes.DISMISSED
        if not calls:
            episode.called_at = min(episode.called_at, announced.called_at)
            for gas in range(N_KEY_GASES):
                episode.told[gas] = min(episode.told[gas], announced.told[gas])
    scratch.why = why
    scratch.news |= codes.GASSING if why and (episode.severity or announced.severity) else 0
    scratch.calls |= codes.GASSING if calls else 0
    size = 0.0
    for gas in range(N_KEY_GASES):
        channel = state.channels[gas]
        made = (channel.latest if episode.state == codes.UNCONFIRMED else believed(channel)) - episode.baseline[gas]
        size += made / limits.min_rise[gas] if made > 0 else 0.0
    if why or (episode.state == codes.ACTIVE and size > limits.tuning.rename_growth * episode.named_at_size):
        episode.named_at_size = size
        scratch.news |= codes.RENAME
