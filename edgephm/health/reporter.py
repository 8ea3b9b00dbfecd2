"""Puts what a detector holds into findings, alike for a monitor and a laboratory."""

import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Final

import numpy as np
from msgspec import structs, to_builtins

from edgephm.diagnosis import notes
from edgephm.diagnosis.diagnoser import Naming
from edgephm.health import wording
from edgephm.health.assess.assessors import ASSESSED
from edgephm.health.assess.load_question import load_advice
from edgephm.health.detect import codes, forecast
from edgephm.health.detect.rules import MIN_RISE, RISE_RULES
from edgephm.health.detect.state import CHANNELS, Channel, GasHistory, Scratch
from edgephm.health.detector import NEWS, Detector
from edgephm.health.lifecycle import Finding
from edgephm.health.naming import (
    DISCHARGES,
    NAMEABLE,
    NAMES,
    UNNAMED,
    FaultName,
    as_discharge,
    has_heated_up,
    is_beyond_heat,
    name_of,
    renamed,
)
from edgephm.health.wording import by_gas, sentences
from edgephm.reading import (
    ABSENT,
    C2H2,
    C2H4,
    C2H6,
    CH4,
    CO,
    CO2,
    H2,
    LAB_ACCURACY,
    LABELS,
    N_GASES,
    N_KEY_GASES,
    QUANTITIES,
    Reading,
)
from edgephm.records.event import ADVISORY, CRITICAL, SEVERITIES, WARNING, Kind, Severity
from edgephm.times import DAY, iso, spoken

_ONLY_KEY_GASES: Final = (ABSENT,) * (len(QUANTITIES) - N_KEY_GASES)
_LEAST_ERROR: Final = 0.25  # of a minimum rise
_ONE_SIDED: Final = 0.5  # of the error, for a gas that shows no rise and so can only be more
_LATELY: Final = 8 * DAY
_ROUNDING: Final = 1.0  # ppm
_STRAY_PACE: Final = 25 / DAY  # ppm, at the most
_MOST_STRAY: Final = 500.0  # ppm
_ESTER_GAS: Final = Naming(None, reason=notes.note_words(notes.ESTER_GAS)[0])
_PAPER_IN_FAULT: Final = 3.0  # CO2/CO

# Between instruments, where the monitor states no accuracy: ppm of each gas, or this share of its level.
_USUAL_AGREEMENT: Final = [(ppm, LAB_ACCURACY) for ppm in (15, 10, 10, 10, 1, 25, 100)]
_NEAR: Final = 2 * DAY
_SETTLING: Final = 20 * DAY  # after a drop
_DISAGREEMENT_ADVICE: Final = (
    "Sample again. If the laboratory is confirmed, have the monitor calibrated, then rebaseline."
)


def findings(detector: Detector, readings: Sequence[Reading]) -> Iterator[Finding]:
    """Take readings in, and yield what each has to tell."""
    for news in detector.take(readings):
        if isinstance(news, Finding):
            yield news
            continue
        reporter, scratch = Reporter(detector), detector.scratch
        for kind, (bits, _) in NEWS.items():
            if news & bits and (finding := reporter.finding(kind, scratch)):
                tell = "call" if scratch.calls & bits else "update" if news & bits & codes.GASSING else None
                yield structs.replace(finding, tell=tell)


def compare(lab: Detector, monitor: Detector) -> Finding | None:
    """Report the gases on which the latest sample and the monitor differ by more than both their accuracies."""
    time, known = lab.pace.last, monitor.state
    if monitor.standing.episode.severity > ADVISORY or abs(known.drop.time - time) < _SETTLING:
        return None  # the gas is changing too fast
    stated, lab_accuracy = lab.config.diagnoser.instrument.accuracy, lab.limits.tuning.lab_accuracy
    apart, compared = {}, False
    for gas, sampled in enumerate(lab.state.channels[:N_GASES]):
        history = known.histories[gas]
        nearest = min(history.buckets[: history.count], key=lambda bucket: abs(bucket.time - time), default=None)
        # Older buckets are wider, in proportion to their age.
        if sampled.time < time or not nearest or abs(nearest.time - time) > _NEAR + (known.time - time) / 4:
            continue
        floor, share = stated.get(CHANNELS[gas], _USUAL_AGREEMENT[gas])
        of_monitor = max(floor, share * nearest.level, 2 * known.channels[gas].noise)
        compared = True
        if abs(sampled.latest - nearest.level) > of_monitor + max(MIN_RISE[gas] / 2, lab_accuracy * sampled.latest):
            apart[gas] = (
                f"{LABELS[CHANNELS[gas]]} {wording.ppm(sampled.latest)} ppm against {wording.ppm(nearest.level)}"
            )
    if not apart:
        return (
            Finding(time, "sensor", "comparison", None, "The laboratory agrees with the monitor.") if compared else None
        )
    severity: Severity = "warning" if min(apart) < N_KEY_GASES else "advisory"
    message = f"The laboratory disagrees with the monitor: {wording.listed(apart.values())}."
    return Finding(time, "sensor", "comparison", severity, message, _DISAGREEMENT_ADVICE)


def _about(finding: Finding, quoted: Naming, name: FaultName, acetylene: bool, rising: bool) -> Finding:
    return structs.replace(
        finding,
        fault=name.fault,
        either_discharge=name.either_discharge,
        possibly=wording.is_best_guess(quoted, name),
        acetylene=acetylene,
        rising=rising,
    )


def _to_quote(naming: Naming, by_acetylene: bool) -> Naming:
    """Where acetylene overrules the model, the percentages would be those of the other fault."""
    return Naming(None) if by_acetylene and naming.fault not in DISCHARGES else naming


def _level_near(channel: Channel, time: float) -> float:
    """A value holds from its measurement for as long as it is repeated."""
    until = channel.time if channel.trouble else channel.heard_at
    return channel.latest if channel.time - DAY < time < until + DAY else math.nan


def _level_at(history: GasHistory, time: float) -> float:
    """The buckets of two gases are not of the same times, so a level is read from between them."""
    after = bisect(history.buckets, time, hi=history.count, key=attrgetter("time"))
    buckets = history.buckets[max(after - 1, 0) : min(after + 1, history.count)]
    times, levels = [bucket.time for bucket in buckets], [bucket.level for bucket in buckets]
    return float(np.interp(time, times, levels)) if history.count else math.nan


@lru_cache(maxsize=32)
def _limits_evidence(*levels: tuple[float, ...]) -> dict[str, object]:
    return dict(zip(("typical", "high", "extreme"), map(by_gas, levels), strict=True))


class Reporter:
    """Reports on the moment of a detector's latest reading."""

    def __init__(self, detector: Detector) -> None:
        self._origin, self._diagnoser, self._limits = detector.origin, detector.config.diagnoser, detector.limits
        self._standing, self._state, self._lead = detector.standing, detector.state, detector.clocks.lead
        self._time = self._state.heard_at - self._lead if self._state.heard_at > -math.inf else detector.last_time
        self._episode, self._channels, self._trends = self._standing.episode, self._state.channels[:], detector.trends()
        self._column = self._limits.columns[self._state.column]
        self._levels = [channel.latest for channel in self._channels]
        self._is_first_look = self._state.time - self._standing.watched_since < self._limits.tuning.first_look
        self._noun = "sample" if self._state.sampled else "reading"
        self._assessors, self._zone, self._clocks = detector.assessors, detector.config.zone, detector.clocks
        answer = self._assessors.load_answer(self._lead, self._state.heard_at)
        self._follows_load = answer if answer and answer.answer != "too early" else None

    def finding(self, kind: Kind, scratch: Scratch | None = None) -> Finding | None:
        """Return the present word on an alarm, unless its gas is not known. With `scratch`, it is a reading's news."""
        if kind in ASSESSED:
            return self._assessors.finding(kind, self._time, self._clocks)
        if kind == "sensor":
            return self._sensor()
        finding = self._gassing(scratch) if kind == "gassing" else self._standing_level(kind, scratch is not None)
        if finding and finding.severity and not scratch:  # the latest reading may have had none of its quantities
            return structs.replace(finding, time=self._measured(kind) - self._lead)
        return finding

    def _gassing(self, scratch: Scratch | None) -> Finding | None:
        episode, why = self._episode, scratch.why if scratch else 0
        if episode.state == codes.QUIET:
            ending = wording.ENDINGS.get(why, "The readings show no gassing.").format(reading=self._noun)
            return Finding(self._time, "gassing", self._origin, None, ending)
        rises = [level - start for level, start in zip(self._levels, episode.baseline, strict=False)]
        if math.isnan(rises[episode.lead]):
            return None
        mix = [self._clear_of_noise(gas, rises[gas]) for gas in range(N_KEY_GASES)]
        whole = self._name_new_gas(mix)
        hotter = self._hotter_lately(whole)
        naming = hotter or whole
        by_acetylene = self._is_about_acetylene(mix) and is_beyond_heat(mix)
        if scratch:
            episode.fault = NAMES.index(self._next_name(naming, by_acetylene, episode.onset != scratch.announced.onset))
        name, quoted = NAMES[episode.fault], _to_quote(naming, by_acetylene)
        rising, severity, lead = episode.state != codes.SUBSIDING, episode.severity, episode.lead
        min_rise, channels = self._limits.min_rise, self._channels
        made = [gas for gas in range(N_KEY_GASES) if mix[gas] >= min_rise[gas] / 2 or (gas == lead and mix[gas] > 0)]
        told = sorted(made, key=lambda gas: (gas != lead, -mix[gas] / min_rise[gas]))
        told = [gas for gas in told if not channels[gas].trouble] or told or [lead]
        span = channels[told[0]].time - episode.onset
        steady = span > channels[told[0]].gap + DAY and not channels[told[0]].trouble
        pace, noted = self._trends[told[0]][forecast.PACE] if steady else math.nan, self._notes(mix, rises, span)
        changes = {CHANNELS[gas]: (episode.baseline[gas], self._levels[gas]) for gas in told}
        remark = wording.RISEN_FURTHER if why == codes.FASTER and self._state.sampled else wording.REMARKS.get(why, "")
        is_further = why == codes.CONFIRMED or self._standing.confirmed.state == codes.ACTIVE
        doubted = "the further rise" if is_further else "this"
        called_for = LABELS[CHANNELS[scratch.cause.gas]] if scratch else ""
        message = sentences(
            wording.what_rose(changes, span, pace, stopped=not rising),
            wording.has_been(lead, episode.peak[lead], self._levels[lead], min_rise[lead]),
            remark.format(gas=called_for, reading=self._noun),
            wording.likely_fault(quoted, name),
            f"That goes by the gas of the last {spoken(_LATELY)}." if hotter and hotter.fault == name.fault else None,
            f"Unconfirmed: {doubted} rests on one {self._noun}." if episode.state == codes.UNCONFIRMED else None,
            "The rise is still small, so the name may change."
            if name.fault and episode.named_at_size < NAMEABLE
            else None,
            wording.doubts(noted),
            self._follows_load.reason if self._follows_load else None,
            self._present("gassing", episode.onset),
        )
        advice = self._advice(severity, name, noted)
        evidence = self._evidence(naming) | self._rise_evidence(scratch, mix, span) if scratch else {}
        finding = Finding(self._time, "gassing", self._origin, SEVERITIES[severity], message, advice, evidence=evidence)
        return _about(finding, quoted, name, bool(episode.acetylene), rising)

    def _is_about_acetylene(self, mix: list[float]) -> bool:
        """Whether it leads the episode, by more than a laboratory's rounding, or is part of a critical one."""
        episode = self._episode
        if episode.acetylene:
            return episode.lead == C2H2 or episode.severity == CRITICAL
        return episode.lead == C2H2 and mix[C2H2] > _ROUNDING

    def _next_name(self, naming: Naming, by_acetylene: bool, new_cause: bool) -> FaultName:
        before, size = NAMES[self._episode.fault], self._episode.named_at_size
        if naming is _ESTER_GAS or (before.fault and new_cause and naming.fault in DISCHARGES):
            return name_of(naming)
        return as_discharge(naming, before, size) if by_acetylene else renamed(before, naming, size)

    def _advice(self, severity: int, name: FaultName, noted: int) -> str:
        """While gas is rising, every alarm on it gives the one advice. Methane and ethane are no emergency."""
        episode, levels = self._episode, [each.severity for each in self._standing.levels[:N_KEY_GASES]]
        rising = episode.state not in (codes.QUIET, codes.SUBSIDING)
        urgency = max(severity, episode.severity, *levels) if rising else severity
        quick = not episode.creeps and episode.quiet_for < self._limits.tuning.emergency_within
        hazard = episode.severity >= WARNING and episode.lead not in (CH4, C2H6)
        emergency = rising and quick and hazard and urgency == CRITICAL
        extreme = levels[C2H2] == CRITICAL and (rising or self._is_first_look)
        keep_away = extreme or (emergency and bool(episode.acetylene))
        thermal = NAMES[episode.fault].fault in ("T1", "T2", "T3") and not (keep_away or noted & notes.TWO_FAULTS)
        is_a_fault = rising and urgency >= WARNING and not noted & notes.STRAY_GASSING
        about_load = load_advice(self._follows_load, thermal) if is_a_fault else None
        return sentences(wording.fault_advice(urgency, name, noted, emergency, keep_away), about_load)

    def _clear_of_noise(self, gas: int, rise: float) -> float:
        lost = rise < max(0.3 * self._limits.min_rise[gas], 2 * self._channels[gas].noise)
        return 0.0 if lost and (gas != self._episode.lead or rise < 0) else rise

    def _name_new_gas(self, mix: list[float]) -> Naming:
        """A rise is the difference of two measurements, and has the error of both."""
        episode, min_rise = self._episode, self._limits.min_rise
        if episode.lead in (H2, C2H6) and not episode.acetylene and self._is_ester_gas():
            return _ESTER_GAS
        errors = [
            max(math.sqrt(2) * channel.noise, _LEAST_ERROR * min_rise[gas]) * (1.0 if mix[gas] else _ONE_SIDED)
            for gas, channel in enumerate(self._channels[:N_KEY_GASES])
        ]
        return self._diagnoser.name(mix, errors)

    def _hotter_lately(self, whole: Naming) -> Naming | None:
        """Name the gas of the last days apart, where ethylene has come to lead a fault that was cooler."""
        since = self._state.time - _LATELY
        if self._episode.lead != C2H4 or self._state.sampled or since < self._episode.onset:
            return None
        rises = [self._levels[gas] - _level_at(self._state.histories[gas], since) for gas in range(N_KEY_GASES)]
        if not rises[C2H4] >= NAMEABLE * self._limits.min_rise[C2H4]:
            return None
        recent = self._name_new_gas([self._clear_of_noise(gas, rise) for gas, rise in enumerate(rises)])
        return recent if has_heated_up(whole, recent) else None

    def _is_ester_gas(self) -> bool:
        return self._diagnoser.asset.fluid != "mineral" and bool(self._level_notes() & notes.ESTER_GAS)

    def _level_notes(self) -> int:
        return self._diagnoser.notes_on(self._levels[:N_GASES], against_limits=True)

    def _notes(self, mix: list[float], rises: list[float], span: float) -> int:
        """What `diagnose` would remark on in the new gas. Hydrogen's first few ppm may as well be stray as not."""
        noted = self._diagnoser.notes_on([*mix, rises[CO], max(rises[CO2], 1.0)])
        told_of = self._episode.acetylene and mix[C2H2] >= self._limits.min_rise[C2H2]
        if not (told_of or self._is_about_acetylene(mix)):
            noted &= ~(notes.TWO_FAULTS | notes.TAP_CHANGER_LEAK)
        mild = not (self._episode.acetylene or any(mix[gas] >= self._limits.min_rise[gas] for gas in (C2H4, C2H2)))
        too_early = not any(mix[gas] >= self._limits.min_rise[gas] for gas in (CH4, C2H6))
        modest = rises[self._episode.lead] < min(_STRAY_PACE * span, _MOST_STRAY)
        stray = mild and modest and (too_early or noted & notes.STRAY_GASSING)
        return noted | notes.STRAY_GASSING if stray else noted & ~notes.STRAY_GASSING

    def _standing_level(self, kind: Kind, with_evidence: bool) -> Finding | None:
        grades = {index: self._standing.levels[index].severity for index in NEWS[kind][1]}
        high = sorted((index for index, grade in grades.items() if grade), key=lambda index: -grades[index])
        if not high:
            return Finding(self._time, kind, self._origin, None, wording.BACK_TO_NORMAL[kind])
        if any(math.isnan(self._levels[index]) for index in high):
            return None
        severity, name = grades[high[0]], UNNAMED
        naming = quoted = Naming(None)
        passed = {CHANNELS[index]: (self._levels[index], self._limit(index, grades[index])) for index in high}
        unseen, acetylene = self._is_first_look, grades.get(C2H2, 0) >= WARNING
        rising = self._episode.state not in (codes.QUIET, codes.SUBSIDING)
        if kind == "level":
            noted = self._level_notes() & ~notes.PAPER_IN_FAULT  # `paper` speaks of standing CO
            naming = _ESTER_GAS if noted & notes.ESTER_GAS else self._diagnoser.name(self._levels)
            by_acetylene = (acetylene or high == [C2H2]) and is_beyond_heat(self._levels)
            name = as_discharge(naming) if by_acetylene else name_of(naming)
            quoted = _to_quote(naming, by_acetylene)
            if C2H2 in high:
                noted &= ~notes.STRAY_GASSING
            meaning = sentences(
                wording.likely_fault(quoted, name),
                wording.doubts(noted),
                "That level is extreme." if severity == CRITICAL else None,
                "It is too early to tell whether this gas is old or new." if unseen and not rising else None,
                "The limits are borrowed from mineral oil." if self._diagnoser.asset.fluid != "mineral" else None,
            )
            advised = NAMES[self._episode.fault] if rising and self._episode.fault else name
            advice = self._advice(severity, advised if severity >= WARNING else UNNAMED, noted)
        else:
            meaning, advice = self._about_paper(), wording.PAPER_ADVICE[severity]
        was = wording.has_been(high[0], self._standing.levels[high[0]].told, self._levels[high[0]], 0.0)
        message = sentences(wording.what_is_high(passed), was, meaning, self._present(kind, self._state.time))
        evidence = self._evidence(naming) if with_evidence else {}
        finding = Finding(self._time, kind, self._origin, SEVERITIES[severity], message, advice, evidence=evidence)
        return _about(finding, quoted, name, acetylene, rising or unseen)

    def _limit(self, index: int, grade: int) -> str | None:
        """Return any limit that a level has passed: the one for its severity, or else the highest below that."""
        above = self._column.levels
        limits = zip(wording.LIMITS, (above.critical, above.warning, above.advisory, above.sample), strict=True)
        passed = ((name, limit[index]) for name, limit in list(limits)[CRITICAL - grade :])
        return next((f"{name} {wording.ppm(limit)}" for name, limit in passed if self._levels[index] > limit), None)

    def _about_paper(self) -> str:
        co, co2, trend = self._levels[CO], self._levels[CO2], self._trends[CO]
        start, onset, rose = trend[forecast.START], trend[forecast.ONSET], None
        if co - start > self._limits.min_rise[CO]:
            rose = wording.what_rose({"co": (start, co)}, self._channels[CO].time - onset, trend[forecast.PACE], False)
        if co2 < _PAPER_IN_FAULT * co:
            return sentences(rose, f"CO2/CO is {co2 / co:.1f}: paper may be overheating.")
        return sentences(rose, "The paper insulation is ageing or running warm.")

    def _measured(self, kind: Kind) -> float:
        """Return when an alarm's own quantities were last measured, on the detector's timeline."""
        return max(self._channels[index].time for index in NEWS[kind][1] or range(N_KEY_GASES))

    def _present(self, kind: Kind, since: float) -> str:
        doubt = "The clock is in doubt, and so are these times." if self._state.doubted_at >= since else None
        measured = self._measured(kind)
        levels = [_level_near(channel, measured) for channel in self._channels[:N_GASES]]
        return sentences(wording.present(levels, measured - self._lead, self._zone, self._origin == "lab"), doubt)

    def _sensor(self) -> Finding:
        severity = self._standing.sensor.severity
        if not severity:
            return Finding(self._time, "sensor", self._origin, None, wording.BACK_TO_NORMAL["sensor"])
        troubled: dict[int, list[str]] = {}
        for quantity, channel in zip(CHANNELS, self._channels, strict=True):
            if channel.trouble:
                troubled.setdefault(channel.trouble, []).append(LABELS[quantity])
        parts = [f"{wording.TROUBLES[trouble]} for {wording.listed(labels)}" for trouble, labels in troubled.items()]
        whose = "The latest sample" if self._origin == "lab" else "The monitor"
        message = sentences(
            f"{whose} gives {wording.listed(parts)}, and may miss a fault." if parts else None,
            wording.COLLAPSE if self._state.drop.in_doubt else None,
        )
        message = message or "The monitor gave unusable values; if they stay good, this will clear."
        advice = wording.SENSOR_ADVICE[self._origin]
        return Finding(self._time, "sensor", self._origin, SEVERITIES[severity], message, advice)

    def _evidence(self, naming: Naming) -> dict[str, object]:
        column, newest = self._column, max(self._channels, key=lambda channel: channel.time)
        readings = [{"time": iso(self._time)} | by_gas(self._levels)]
        if newest.count > 1:
            readings.insert(0, {"time": iso(self._time - newest.gap)} | by_gas(c.previous for c in self._channels))
        limits = _limits_evidence(tuple(column.typical), tuple(column.levels.advisory), tuple(column.levels.critical))
        named = {"probabilities": naming.probabilities} if naming.probabilities else {}
        return {"origin": self._origin, "readings": readings, "limits": limits, **named}

    def _rise_evidence(self, scratch: Scratch, mix: list[float], elapsed: float) -> dict[str, object]:
        episode, span = self._episode, scratch.spans[scratch.cause.span]
        allowances = list(span.allowances) if span.notable and scratch.why and episode.rule >= 0 else []
        return {
            "rule": RISE_RULES[episode.rule].name if episode.rule >= 0 else "backstop",
            "confirmed": episode.state != codes.UNCONFIRMED,
            "onset": iso(episode.onset - self._lead),
            "baseline": by_gas(episode.baseline[:N_KEY_GASES]),
            "rise": by_gas(mix),
            "methods": self._diagnoser.diagnose(Reading("", ABSENT, (*mix, *_ONLY_KEY_GASES))).methods,
            "ppm_per_day": round(mix[episode.lead] * DAY / max(elapsed, 1.0), 3),
            **({"follows_load": to_builtins(self._follows_load)} if self._follows_load else {}),
            "discounted": {
                gas: {"ppm": round(allowance.ppm, 2), "reason": wording.LOOK_ALIKES[allowance.reason]}
                for gas, allowance, min_rise in zip(
                    CHANNELS[:N_KEY_GASES], allowances, self._limits.min_rise, strict=False
                )
                if allowance.ppm >= min_rise / 10
            },
        }
