"""The course of a spell of gassing: when it starts, how grave it is, when it worsens and when it is over."""

import math
from typing import Final

from edgephm.health.finding import ADVISORY, CRITICAL, NONE, WARNING
from edgephm.health.memory import (
    DOUBLED,
    FAST,
    FELL_BACK,
    FIRST_ACETYLENE,
    FIRST_ETHYLENE,
    GASSING,
    JUMP,
    KEY,
    NO_WORSE,
    NOT_CONFIRMED,
    RENAME,
    SOUND,
    SPANS,
    STOPPED,
    Episode,
    Memory,
    Rise,
    Scratch,
)
from edgephm.health.rises import CREEP_SHARE, SIGNIFICANT
from edgephm.health.sudden import is_sudden, leap_holds
from edgephm.health.thresholds import Thresholds
from edgephm.jit import kernel
from edgephm.reading import C2H2, C2H4
from edgephm.times import DAY

RESOLVED: Final = 4.0  # the score at which the mix of a rise is clear of the noise
QUIET_TO_CLEAR: Final = 30 * DAY

_LONG_CREEP: Final = 5.0  # a slow fault that has gone this many times past its limit is a warning
_LONGEST_QUIET: Final = 90 * DAY
_ADVANCE: Final = 0.3  # of the creep limit: a gas that passes its peak by this much is still rising
_FALLEN_SHARE: Final = 0.25
_FALLEN_READINGS: Final = 12
_PACE_SCORE: Final = 1.5
_PACE_SETTLES: Final = 2 * DAY  # the first figure comes from a span that the fault has not yet filled
_PACE_MEMORY: Final = 30 * DAY
_DOUBLE: Final = 1.9
_MIX_SHIFT: Final = 0.1
_SHIFT_READINGS: Final = 2


@kernel()
def judge_gassing(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    episode = memory.episode
    confirmed = False
    if episode.unconfirmed:
        if not _all_reporting(memory, scratch):
            return
        confirmed = leap_holds(memory, thresholds)
        episode.unconfirmed = False
        if not confirmed:
            memory.episode = memory.before_leap
            scratch.ending = NOT_CONFIRMED
            scratch.news |= GASSING
    grade = CRITICAL if confirmed else _grade(thresholds, scratch)
    if grade or episode.severity:
        _follow(memory, thresholds, scratch, grade, episode.rise if confirmed else _clearest(scratch))
    if not confirmed and is_sudden(memory, thresholds, scratch):
        _leap(memory, thresholds, scratch)


@kernel()
def _grade(thresholds: Thresholds, scratch: Scratch) -> int:
    """Return the severity that the rises call for now."""
    grade = NONE
    for index in range(len(SPANS)):
        rise = scratch.rises[index]
        if not rise.measured:
            continue
        if index < FAST and rise.score >= 1:
            grade = max(grade, WARNING)
            for gas in range(KEY):
                if rise.new[gas] >= max(thresholds.grave[gas], CREEP_SHARE * rise.start[gas]):
                    return CRITICAL
        if rise.creep >= 1:
            grave = rise.creep >= _LONG_CREEP or _has_crept(thresholds, scratch, rise, C2H2)
            grade = max(grade, WARNING if grave else ADVISORY)
    return grade


@kernel()
def _has_crept(thresholds: Thresholds, scratch: Scratch, rise: Rise, gas: int) -> bool:
    limit = max(thresholds.columns[scratch.column].creep[gas], CREEP_SHARE * rise.start[gas])
    return rise.measured and rise.mix[gas] > 0 and rise.new[gas] >= limit and max(rise.creep, rise.score) >= 1


@kernel()
def _clearest(scratch: Scratch) -> Rise:
    """Return the rise that shows the newest gas best: the shortest that is resolved, else the most significant."""
    fast = slow = JUMP
    best_score = best_creep = 0.0
    for index in range(len(SPANS)):
        rise = scratch.rises[index]
        if rise.measured and index < FAST and rise.score > best_score and best_score < RESOLVED:
            fast, best_score = index, rise.score
        if rise.measured and rise.creep > best_creep and best_creep < _LONG_CREEP:
            slow, best_creep = index, rise.creep
    return scratch.rises[fast if best_score >= 1 else slow]


@kernel()
def _follow(memory: Memory, thresholds: Thresholds, scratch: Scratch, grade: int, rise: Rise) -> None:
    episode = memory.episode
    if not episode.severity:
        _open(memory, rise)
    pace = _present_pace(thresholds, scratch)
    worse = _worsening(memory, thresholds, scratch, pace)
    if grade > episode.severity or worse:
        _announce(memory, thresholds, scratch, max(grade, episode.severity), rise, worse)
        episode.pace = max(episode.pace, pace)
        return
    if grade and _strength(rise) >= min(RESOLVED, _strength(episode.rise)):
        episode.rise = rise
    _check_mix(episode, scratch)
    if _all_reporting(memory, scratch):
        _wind_down(memory, thresholds, scratch, grade)


@kernel()
def _strength(rise: Rise) -> float:
    return max(rise.score, rise.creep)


@kernel()
def _open(memory: Memory, rise: Rise) -> None:
    episode = memory.episode
    episode.fault = episode.fallen = 0
    episode.acetylene = episode.ethylene = False
    episode.pace = 0.0
    for gas in range(KEY):
        episode.baseline[gas] = rise.start[gas]
        episode.peak[gas] = memory.channels[gas].level


@kernel()
def _announce(memory: Memory, thresholds: Thresholds, scratch: Scratch, severity: int, rise: Rise, worse: int) -> None:
    episode = memory.episode
    scratch.worse = worse if episode.severity else NO_WORSE
    scratch.news |= GASSING
    episode.severity, episode.announced_at, episode.rise = severity, memory.time, rise
    episode.pace = max(episode.pace, _pace(thresholds, rise))
    episode.quiet_for = episode.milder_for = 0.0
    _note_named(episode)


@kernel()
def _leap(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    """Alarm on the latest reading alone, unless people already know of gassing as bad."""
    episode, leap = memory.episode, scratch.leap
    acetylene = _has_crept(thresholds, scratch, leap, C2H2)
    first_acetylene = acetylene and not (episode.severity and episode.acetylene)
    settled = memory.time - episode.announced_at >= _PACE_SETTLES
    doubled = settled and _pace(thresholds, leap) >= _DOUBLE * episode.pace
    if episode.severity == CRITICAL and not (first_acetylene or doubled):
        return
    memory.before_leap = episode
    if not episode.severity:
        _open(memory, leap)
    if episode.severity < WARNING or first_acetylene or doubled:
        worse = FIRST_ACETYLENE if first_acetylene else DOUBLED if doubled else NO_WORSE
        _announce(memory, thresholds, scratch, max(episode.severity, WARNING), leap, worse)
    episode.rise, episode.unconfirmed = leap, True
    episode.acetylene = episode.acetylene or acetylene


@kernel()
def _pace(thresholds: Thresholds, rise: Rise) -> float:
    """Return the least rises made in a day, so that a gas counts by how much it matters."""
    made = 0.0
    for gas in range(KEY):
        if rise.mix[gas] > 0 and rise.new[gas] > 0:
            made += rise.new[gas] / thresholds.least[gas]
    return made * DAY / max(rise.span, DAY)


@kernel()
def _present_pace(thresholds: Thresholds, scratch: Scratch) -> float:
    pace = 0.0
    for index in range(FAST):
        if scratch.rises[index].measured and scratch.rises[index].score >= _PACE_SCORE:
            pace = max(pace, _pace(thresholds, scratch.rises[index]))
    return pace


@kernel()
def _worsening(memory: Memory, thresholds: Thresholds, scratch: Scratch, pace: float) -> int:
    episode = memory.episode
    worse = NO_WORSE
    if memory.time - max(episode.announced_at, memory.clock_stepped_at) < _PACE_SETTLES:
        episode.pace = max(episode.pace, pace)
    elif pace > _DOUBLE * episode.pace:
        worse = DOUBLED
    elif pace < episode.pace:
        episode.pace += (pace - episode.pace) * min(scratch.elapsed, DAY) / _PACE_MEMORY
    for index in range(len(SPANS)):
        rise = scratch.rises[index]
        if not episode.ethylene and _has_crept(thresholds, scratch, rise, C2H4):
            episode.ethylene = True
            worse = FIRST_ETHYLENE if episode.severity == ADVISORY and not worse else worse
        if not episode.acetylene and _has_crept(thresholds, scratch, rise, C2H2):
            episode.acetylene = True
            worse = FIRST_ACETYLENE
    return worse


@kernel()
def _check_mix(episode: Episode, scratch: Scratch) -> None:
    """Ask for a new name once the mix has moved, by the distance between the square roots of its shares."""
    now = then = overlap = 0.0
    for gas in range(KEY):
        if episode.rise.mix[gas] >= 0 and episode.named[gas] >= 0:
            now, then = now + episode.rise.mix[gas], then + episode.named[gas]
            overlap += math.sqrt(episode.rise.mix[gas] * episode.named[gas])
    shifted = overlap < (1 - _MIX_SHIFT**2 / 2) * math.sqrt(now * then)
    episode.shifted = episode.shifted + 1 if shifted else 0
    if episode.shifted >= _SHIFT_READINGS:
        _note_named(episode)
        scratch.news |= RENAME


@kernel()
def _note_named(episode: Episode) -> None:
    episode.shifted = 0
    for gas in range(KEY):
        episode.named[gas] = episode.rise.mix[gas]


@kernel()
def _all_reporting(memory: Memory, scratch: Scratch) -> bool:
    """Whether the gases of an episode are all being measured, without which it cannot wind down."""
    reporting = False
    for gas in range(KEY):
        if memory.episode.rise.mix[gas] > 0:
            if memory.channels[gas].trouble != SOUND:
                return False
            reporting = reporting or scratch.usable[gas]
    return reporting


@kernel()
def _wind_down(memory: Memory, thresholds: Thresholds, scratch: Scratch, grade: int) -> None:
    episode, watched = memory.episode, min(scratch.elapsed, DAY)
    back = grade == NONE
    for gas in range(KEY):
        channel = memory.channels[gas]
        advance = _ADVANCE * max(thresholds.columns[scratch.column].creep[gas], CREEP_SHARE * episode.peak[gas])
        if channel.level > episode.peak[gas] + max(advance, SIGNIFICANT * channel.noise / 2):
            episode.peak[gas], episode.quiet_for = channel.level, 0.0
        remaining = channel.level - episode.baseline[gas]
        if episode.rise.mix[gas] > 0 and remaining > max(advance, _FALLEN_SHARE * episode.rise.total[gas]):
            back = False
    episode.fallen = episode.fallen + 1 if back else 0
    episode.quiet_for += watched
    episode.milder_for = episode.milder_for + watched if grade < episode.severity > ADVISORY else 0.0
    if episode.fallen >= _FALLEN_READINGS:
        episode.severity, scratch.ending = NONE, FELL_BACK
    elif episode.quiet_for >= min(max(episode.rise.span / 2, QUIET_TO_CLEAR), _LONGEST_QUIET):
        episode.severity, scratch.ending = NONE, STOPPED
        memory.accepted_at = memory.time - episode.quiet_for
    elif episode.milder_for >= QUIET_TO_CLEAR:
        episode.severity, episode.milder_for = max(grade, ADVISORY), 0.0
    else:
        return
    scratch.news |= GASSING
