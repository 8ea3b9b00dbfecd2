"""Which of the rules for rises the unexplained gas meets."""

import math

from edgephm.health.detect import codes
from edgephm.health.detect.layout import inner
from edgephm.health.detect.measure import START_OLDEST
from edgephm.health.detect.rules import ANY, Rule, Thresholds
from edgephm.health.detect.state import (
    N_SPANS,
    PACE_MEMORY,
    TWO_READINGS,
    Cause,
    Channel,
    DetectorState,
    Episode,
    Grade,
    Rise,
    Scratch,
)
from edgephm.reading import C2H2, C2H4, N_KEY_GASES
from edgephm.records.event import NONE, WARNING
from edgephm.times import DAY


@inner
def grade(state: DetectorState, limits: Thresholds, scratch: Scratch, episode: Episode, beyond_known: bool) -> None:
    """Grade all new gas or, with `beyond_known`, only what has come since the last call and faster than was said."""
    found = scratch.beyond_known if beyond_known else scratch.grade
    found.confirmed.severity = found.latest.severity = found.acetylene.severity = NONE
    for severity in range(WARNING + 1):
        found.soonest[severity] = math.inf
    rules = limits.columns[state.column].rules
    # Across a gap, a known fault's usual gas would look sudden. What is beyond that may well have been.
    scratch.bridges_gaps = beyond_known or episode.state == codes.QUIET
    for index in range(N_SPANS):
        span = scratch.spans[index]
        if not span.notable:
            continue
        shortest = math.inf
        for gas in range(N_KEY_GASES):
            rise = span.rises[gas]
            scratch.allowed[gas] = span.allowances[gas].ppm if rise.measured else math.inf
            if beyond_known and rise.measured:
                scratch.allowed[gas] += _known(episode, state.channels[gas], limits, rise, gas)
            if max(rise.confirmed, rise.latest) > scratch.allowed[gas]:
                shortest = min(shortest, rise.elapsed)
        for place in range(len(rules)):
            applies = rules[place].one_sample > NONE if state.sampled else not rules[place].samples_only
            if applies and shortest <= _longest(scratch, rules[place], index):
                _try(state, limits, scratch, rules[place], place, index, found)


@inner
def _known(episode: Episode, channel: Channel, limits: Thresholds, rise: Rise, gas: int) -> float:
    """Return the part of a rise that people have been told of, or could expect from the pace that they know."""
    reaches_back = rise.earliest - rise.elapsed / 4 < episode.known_at[gas]  # a bucket holds older readings too
    told = episode.known[gas] - rise.start if reaches_back and episode.known[gas] > rise.start else 0.0
    unevenly = min(DAY, channel.time - episode.pace_from)  # a day's load may make it so, once there has been a day
    elapsed = max(channel.time - max(rise.since, episode.known_at[gas]), unevenly)
    paced = channel.gap <= PACE_MEMORY  # between samples further apart, a ramp and a flashover look alike
    return told + (limits.tuning.faster * episode.pace[gas] * elapsed if paced else 0.0)


@inner
def _longest(scratch: Scratch, rule: Rule, index: int) -> float:
    bridges = index <= TWO_READINGS and (scratch.bridges_gaps or rule.longest_gap == ANY)
    return max(START_OLDEST * rule.within, rule.longest_gap if bridges else 0.0)


@inner
def _try(
    state: DetectorState, limits: Thresholds, scratch: Scratch, rule: Rule, place: int, index: int, found: Grade
) -> None:
    span = scratch.spans[index]
    gas, acetylene = _met(state, scratch, rule, limits.tuning.lab_accuracy, index, False)
    if gas >= 0:
        _note(found.confirmed, rule.confirmed, place, index, gas)
        if _is_hot_metal(state, limits, scratch, index):
            _note(found.confirmed, WARNING, place, index, C2H4)
        if acetylene and rule.confirmed >= WARNING:
            _note(found.acetylene, WARNING, place, index, C2H2)
        for severity in range(min(rule.confirmed, WARNING) + 1):
            found.soonest[severity] = min(found.soonest[severity], scratch.time - span.rises[gas].earliest)
    if index != TWO_READINGS and (rule.one_reading or scratch.any_alone):
        gas, _ = _met(state, scratch, rule, limits.tuning.lab_accuracy, index, True)
        if gas >= 0:
            _note(found.latest, _unconfirmed(state, rule, gas), place, index, gas)


@inner
def _is_hot_metal(state: DetectorState, limits: Thresholds, scratch: Scratch, index: int) -> bool:
    """Whether samples show ethylene high and still gaining. A monitor would see it quicken; they may not for a year."""
    rise, high = scratch.spans[index].rises[C2H4], limits.columns[state.column].high[C2H4]
    gains = rise.confirmed - scratch.allowed[C2H4] > limits.min_rise[C2H4]
    return state.sampled and gains and rise.start + rise.confirmed > high


@inner
def _unconfirmed(state: DetectorState, rule: Rule, gas: int) -> int:
    channel = state.channels[gas]
    if channel.sampled:
        return rule.one_sample
    return max(rule.one_reading, min(rule.confirmed, WARNING) if channel.alone else NONE)


@inner
def _met(
    state: DetectorState, scratch: Scratch, rule: Rule, lab_accuracy: float, index: int, latest: bool
) -> tuple[int, bool]:
    """Return the leading gas if a rule is met, or else -1, and whether acetylene meets it by itself."""
    span = scratch.spans[index]
    squares, most, lead, accompanied, acetylene = 0.0, 0.0, -1, False, False
    for gas in range(N_KEY_GASES):
        rise, channel = span.rises[gas], state.channels[gas]
        believed = latest and (rule.one_reading or channel.alone)
        new = (rise.latest if believed else rise.confirmed) - scratch.allowed[gas]
        if not (new > 0 and rise.elapsed <= _longest(scratch, rule, index)):
            continue
        level = rise.start + scratch.allowed[gas]
        error = lab_accuracy * level if channel.sampled else rise.latest_error if believed else rise.error
        ratio = new / max(rule.ppm[gas] + rule.share * level, error)
        squares += ratio * ratio
        accompanied |= new >= rule.with_one_of[gas]
        acetylene |= gas == C2H2 and ratio >= 1
        if ratio > most:
            most, lead = ratio, gas
    return lead if squares >= 1 and accompanied else -1, acetylene


@inner
def _note(cause: Cause, severity: int, rule: int, span: int, gas: int) -> None:
    if severity > cause.severity:
        cause.severity, cause.rule, cause.span, cause.gas = severity, rule, span, gas
