"""The course of a spell of gassing: when it starts, how grave it is, when it worsens and when it is over."""

import math
from typing import Final

from edgephm.health.finding import ADVISORY, CRITICAL, NONE, WARNING
from edgephm.health.inner import inlined, inner
from edgephm.health.memory import (
    DOUBLED,
    FAST,
    FELL_BACK,
    FIRST_ACETYLENE,
    FIRST_ETHYLENE,
    GASSING,
    JUMP,
    JUMPED_AGAIN,
    KEY,
    MAY_BE_STEP,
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
from edgephm.health.significance import creep_limit
from edgephm.health.sudden import can_confirm, is_fresh_burst, is_sudden, is_sudden_acetylene, leap_holds
from edgephm.health.thresholds import Thresholds
from edgephm.reading import C2H2, C2H4, FAULTS
from edgephm.times import DAY

NAMEABLE: Final = 2.0  # the score under which a name is provisional
RESOLVED: Final = 4.0  # the score at which the mix of a rise is clear of the noise
SETTLING: Final = 2 * DAY  # after an announcement, pace and mix come from spans that the fault has not yet filled
_QUIET_TO_CLEAR: Final = 30 * DAY

_LONG_CREEP: Final = (5.0, 5.0, 5.0, 2.0, 1.0)  # creep limits of each gas, at which a slow fault is a warning
_CLEAR_CREEP: Final = 2.0
_LONGEST_QUIET: Final = 90 * DAY
_ADVANCE: Final = 0.3  # of the creep limit: a gas that passes its peak by this much is still rising
_ADVANCE_NOISES: Final = 2.0
_FALLEN_SHARE: Final = 0.25
_FALLEN_READINGS: Final = 12
_PACE_SCORE: Final = 1.5
_PACE_MEMORY: Final = 30 * DAY
_TOLD_OF: Final = 0.6  # least rises of acetylene in an announcement, after which it is not new
_PARTIAL_DISCHARGE: Final = 1 + FAULTS.index("PD")
_DOUBLE: Final = 1.9
_MIX_SHIFT: Final = 0.1
_STILL_GASSING: Final = 0.25  # of a rise's span, since a gas last advanced
_SHIFT_READINGS, _SLOW_SHIFT_READINGS = 2, 30  # slow spans take turns at being clearest


@inlined
def judge_gassing(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    episode = memory.episode
    confirmed = False
    if episode.unconfirmed:
        if not can_confirm(memory, scratch):
            return
        confirmed = leap_holds(memory, thresholds)
        episode.unconfirmed = False
        if not confirmed:
            memory.episode = memory.before_leap
            scratch.ending = NOT_CONFIRMED
            scratch.news |= GASSING
    grade, decisive = _grade(memory, thresholds, scratch)
    if confirmed:
        _follow(memory, thresholds, scratch, max(grade, CRITICAL), episode.rise)
    elif grade or episode.severity:
        rise = scratch.rises[decisive if grade == CRITICAL > episode.severity else _clearest(scratch)]
        _follow(memory, thresholds, scratch, grade, rise)
    if not confirmed and is_sudden(memory, thresholds, scratch):
        _leap(memory, thresholds, scratch)


@inner
def _grade(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> tuple[int, int]:
    """Return the severity that the rises call for now, and the place of the shortest that is critical."""
    grade = NONE
    for index in range(len(SPANS)):
        rise = scratch.rises[index]
        if not rise.measured:
            continue
        if index < FAST and rise.score >= 1:
            grade = max(grade, WARNING)
            if is_sudden_acetylene(memory, thresholds, rise):
                return CRITICAL, index
            for gas in range(KEY):
                if rise.mix[gas] > 0 and rise.new[gas] >= thresholds.grave[gas]:
                    return CRITICAL, index
        if rise.creep >= 1:
            grade = max(grade, ADVISORY)
            for gas in range(KEY):
                may_be_the_monitor = rise.doubt == MAY_BE_STEP and gas != C2H2
                if _crept(thresholds, scratch, rise, gas) >= _LONG_CREEP[gas] and not may_be_the_monitor:
                    grade = WARNING
    return grade, JUMP


@inner
def _crept(thresholds: Thresholds, scratch: Scratch, rise: Rise, gas: int) -> float:
    """Return one gas's part in a significant rise, in creep limits."""
    if not (rise.measured and rise.mix[gas] > 0 and _strength(rise) >= 1):
        return 0.0
    return rise.new[gas] / creep_limit(thresholds, scratch.column, gas, rise.start[gas])


@inner
def _clearest(scratch: Scratch) -> int:
    """Return which rise shows the newest gas best: the shortest that is resolved, else the most significant."""
    fast = slow = JUMP
    best_score = best_creep = 0.0
    for index in range(len(SPANS)):
        rise = scratch.rises[index]
        if rise.measured and index < FAST and rise.score > best_score and best_score < RESOLVED:
            fast, best_score = index, rise.score
        if rise.measured and rise.creep > best_creep and best_creep < _CLEAR_CREEP:
            slow, best_creep = index, rise.creep
    return fast if best_score >= 1 else slow


@inner
def _follow(memory: Memory, thresholds: Thresholds, scratch: Scratch, grade: int, rise: Rise) -> None:
    episode = memory.episode
    if not episode.severity:
        _open(memory, rise)
    pace = _present_pace(thresholds, scratch)
    worse = _worsening(memory, thresholds, scratch, pace)
    if grade > episode.severity or (grade and worse):
        if worse in (FIRST_ACETYLENE, FIRST_ETHYLENE):
            rise = _showing(thresholds, scratch, C2H2 if worse == FIRST_ACETYLENE else C2H4, rise)
        _announce(memory, thresholds, scratch, max(grade, episode.severity), rise, worse)
        episode.pace = max(episode.pace, pace)
        return
    if grade and _describes_better(memory, rise):
        episode.rise = rise
    _check_mix(episode, scratch)
    if _all_reporting(memory, thresholds, scratch):
        _wind_down(memory, thresholds, scratch, grade)


@inner
def _showing(thresholds: Thresholds, scratch: Scratch, gas: int, clearest: Rise) -> Rise:
    """Return the rise by which to tell of a new gas, which the clearest may lack, or drown in months of old gas."""
    if clearest.place >= FAST or clearest.mix[gas] <= 0:
        for index in range(len(SPANS)):
            if _crept(thresholds, scratch, scratch.rises[index], gas) >= 1:
                return scratch.rises[index]
    return clearest


@inner
def _describes_better(memory: Memory, rise: Rise) -> bool:
    """A rise must be as clear as the present one to replace it, and old gas does not displace the news."""
    present = memory.episode.rise
    for gas in range(KEY):
        if present.mix[gas] > 0 and math.isnan(rise.total[gas]):
            return False
    hides_acetylene = memory.episode.acetylene and present.mix[C2H2] > 0 >= rise.mix[C2H2]
    is_news = memory.time - (present.since + present.span) < _QUIET_TO_CLEAR
    if is_news and (hides_acetylene or rise.place >= FAST > present.place):
        return False
    return _strength(rise) >= min(_strength(present), RESOLVED if rise.place < FAST else NAMEABLE)


@inner
def _strength(rise: Rise) -> float:
    return max(rise.score, rise.creep)


@inner
def _open(memory: Memory, rise: Rise) -> None:
    episode = memory.episode
    episode.fault = episode.fallen = 0
    episode.acetylene = episode.ethylene = False
    episode.pace = 0.0
    episode.quiet_to_clear = min(max(rise.span / 3, _QUIET_TO_CLEAR), _LONGEST_QUIET)
    for gas in range(KEY):
        episode.baseline[gas] = rise.start[gas]
        episode.peak[gas] = memory.channels[gas].level


@inner
def _announce(memory: Memory, thresholds: Thresholds, scratch: Scratch, severity: int, rise: Rise, worse: int) -> None:
    episode = memory.episode
    scratch.worse = worse if episode.severity else NO_WORSE
    scratch.news |= GASSING
    episode.severity, episode.announced_at, episode.rise = severity, memory.time, rise
    episode.pace = max(episode.pace, _pace(thresholds, rise))
    episode.quiet_for = episode.milder_for = 0.0
    episode.acetylene = episode.acetylene or rise.mix[C2H2] >= _TOLD_OF * thresholds.least[C2H2]
    _note_named(episode)


@inner
def _leap(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    """Alarm on the latest reading alone, unless people already know of gassing as bad."""
    episode, leap = memory.episode, scratch.leap
    acetylene = _crept(thresholds, scratch, leap, C2H2) >= 1
    worse = NO_WORSE
    if acetylene and not episode.acetylene:
        worse = FIRST_ACETYLENE
    elif episode.quiet_for >= SETTLING:
        worse = JUMPED_AGAIN
    elif memory.time - episode.announced_at >= SETTLING and _pace(thresholds, leap) >= _DOUBLE * episode.pace:
        worse = DOUBLED
    if episode.severity == CRITICAL and not worse:
        episode.milder_for = 0.0
        return
    memory.before_leap = episode
    if not episode.severity:
        _open(memory, leap)
    if episode.severity < WARNING or worse:
        _announce(memory, thresholds, scratch, max(episode.severity, WARNING), leap, worse)
    episode.rise, episode.unconfirmed = leap, True
    episode.acetylene = episode.acetylene or acetylene


@inner
def _pace(thresholds: Thresholds, rise: Rise) -> float:
    """Return the least rises made in a day, so that a gas counts by how much it matters."""
    made = 0.0
    for gas in range(KEY):
        if rise.mix[gas] > 0 and rise.new[gas] > 0:
            made += rise.new[gas] / thresholds.least[gas]
    return made * DAY / max(rise.span, DAY)


@inner
def _present_pace(thresholds: Thresholds, scratch: Scratch) -> float:
    pace = 0.0
    for index in range(FAST):
        if scratch.rises[index].measured and scratch.rises[index].score >= _PACE_SCORE:
            pace = max(pace, _pace(thresholds, scratch.rises[index]))
    return pace


@inner
def _worsening(memory: Memory, thresholds: Thresholds, scratch: Scratch, pace: float) -> int:
    episode = memory.episode
    worse = NO_WORSE
    if memory.time - max(episode.announced_at, memory.clock_stepped_at) < SETTLING:
        episode.pace = max(episode.pace, pace)
    elif pace > _DOUBLE * episode.pace:
        worse = DOUBLED
    elif episode.severity >= WARNING and is_fresh_burst(memory, thresholds, scratch):
        worse = JUMPED_AGAIN
    elif pace < episode.pace:
        episode.pace += (pace - episode.pace) * min(scratch.elapsed, DAY) / _PACE_MEMORY
    for index in range(len(SPANS)):
        rise = scratch.rises[index]
        if not episode.ethylene and _crept(thresholds, scratch, rise, C2H4) >= 1:
            episode.ethylene = True
            if not worse and (episode.severity == ADVISORY or episode.fault == _PARTIAL_DISCHARGE):
                worse = FIRST_ETHYLENE
        if not episode.acetylene and _crept(thresholds, scratch, rise, C2H2) >= 1:
            episode.acetylene = True
            worse = FIRST_ACETYLENE
    return worse


@inner
def _check_mix(episode: Episode, scratch: Scratch) -> None:
    """Ask for a new name once the mix has moved, by the distance between the square roots of its shares."""
    now = then = overlap = 0.0
    for gas in range(KEY):
        if episode.rise.mix[gas] >= 0 and episode.named[gas] >= 0:
            now, then = now + episode.rise.mix[gas], then + episode.named[gas]
            overlap += math.sqrt(episode.rise.mix[gas] * episode.named[gas])
    shifted = overlap < (1 - _MIX_SHIFT**2 / 2) * math.sqrt(now * then)
    if not shifted or _strength(episode.rise) < NAMEABLE:
        episode.shifted = 0
    elif episode.quiet_for <= _STILL_GASSING * episode.rise.span:  # or else only the noise has changed
        episode.shifted += 1
    scratch.clearer = episode.named_strength < min(2 * episode.named_strength, RESOLVED) <= _strength(episode.rise)
    if episode.shifted >= (_SHIFT_READINGS if episode.rise.place < FAST else _SLOW_SHIFT_READINGS) or scratch.clearer:
        _note_named(episode)
        scratch.news |= RENAME


@inner
def _note_named(episode: Episode) -> None:
    episode.shifted, episode.named_strength = 0, _strength(episode.rise)
    for gas in range(KEY):
        episode.named[gas] = episode.rise.mix[gas]


@inner
def _all_reporting(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> bool:
    """Whether the gases of an episode are all being measured, without which it cannot wind down."""
    reporting = False
    for gas in range(KEY):
        channel, episode = memory.channels[gas], memory.episode
        if episode.rise.mix[gas] > 0 or channel.level - episode.baseline[gas] > thresholds.least[gas]:
            if channel.trouble != SOUND:
                return False
            reporting = reporting or scratch.usable[gas]
    return reporting


@inner
def _wind_down(memory: Memory, thresholds: Thresholds, scratch: Scratch, grade: int) -> None:
    episode, watched = memory.episode, min(scratch.elapsed, DAY)
    back = grade == NONE
    for gas in range(KEY):
        channel = memory.channels[gas]
        advance = _ADVANCE * creep_limit(thresholds, scratch.column, gas, episode.peak[gas])
        if channel.level > episode.peak[gas] + max(advance, _ADVANCE_NOISES * channel.noise):
            episode.peak[gas], episode.quiet_for = channel.level, 0.0
        remaining = channel.level - episode.baseline[gas]
        if episode.rise.mix[gas] > 0 and remaining > max(advance, _FALLEN_SHARE * episode.rise.total[gas]):
            back = False
    if _rose_while_quiet(memory, scratch):
        episode.quiet_for = 0.0
    episode.fallen = episode.fallen + 1 if back else 0
    episode.quiet_for += watched
    episode.milder_for = episode.milder_for + watched if grade < episode.severity > ADVISORY else 0.0
    if episode.fallen >= _FALLEN_READINGS:
        episode.severity, scratch.ending = NONE, FELL_BACK
    elif episode.quiet_for >= episode.quiet_to_clear:
        episode.severity, scratch.ending = NONE, STOPPED
        memory.accepted_at = memory.time - episode.quiet_for
    elif episode.milder_for >= _QUIET_TO_CLEAR:
        episode.severity, episode.milder_for = max(grade, ADVISORY), 0.0
    else:
        return
    scratch.news |= GASSING


@inner
def _rose_while_quiet(memory: Memory, scratch: Scratch) -> bool:
    """Gas that has decayed can rise again without passing its peak."""
    for index in range(FAST):
        rise = scratch.rises[index]
        if rise.measured and rise.score >= 1 and memory.episode.quiet_for > max(2 * rise.span, SPANS[FAST - 1]):
            return True
    return False
