"""Watches a monitor: its readings go through the kernel, and whatever that has to tell becomes a finding."""

import math
import zlib
from collections.abc import Iterator, Sequence
from typing import Final

import numpy as np
from msgspec import structs

from edgephm.diagnosis.diagnoser import Naming
from edgephm.health import forecast, memory, wording
from edgephm.health.advance import advance
from edgephm.health.energy import energy_intensity
from edgephm.health.finding import ADVISORY, SEVERITIES, Finding
from edgephm.health.gassing import NAMEABLE, RESOLVED, SETTLING
from edgephm.health.layout import allocate, plain
from edgephm.health.memory import KEY, TRACKED, Memory, Scratch
from edgephm.health.rebaseline import Work
from edgephm.health.reporter import CHANNELS, NewGas, Reporter, Seen
from edgephm.reading import CO, FAMILY, FAULTS, LABELS, Fault
from edgephm.records.event import Kind
from edgephm.records.prognosis import NextLimit, Prognosis, Rate, Rates
from edgephm.times import DAY, spoken

Row = tuple[float, ...]  # for `advance`

_RENAME_MARGIN: Final = 0.2  # of probability, by which a new name must beat the present one
_SURE_OF_FAMILY: Final = 0.75
_CHECKSUM_BYTES: Final = 4
_NEAR: Final = 2 * DAY
_STANDING_NEWS: Final[dict[Kind, int]] = {"level": memory.LEVEL, "paper": memory.PAPER, "moisture": memory.MOISTURE}
_WORSE: Final = {
    memory.DOUBLED: "Gassing has doubled.",
    memory.JUMPED_AGAIN: "Gas has jumped again.",
    memory.FIRST_ACETYLENE: "Acetylene has appeared.",
    memory.FIRST_ETHYLENE: "Ethylene is now rising too.",
}
_DOUBTS: Final = {
    memory.MAY_BE_STEP: "It came as one step, so the monitor may be the cause; if it was serviced, rebaseline.",
    memory.MAY_BE_REBOUND: "Part of it may be old gas coming back after degassing.",
    memory.MAY_BE_WARM_UP: "The monitor is newly started, and may still be settling.",
}
_ENDINGS: Final = {
    memory.STOPPED: "Gas has stopped rising. Its present level is the new baseline.",
    memory.FELL_BACK: "Gas is back at its baseline.",
    memory.NOT_CONFIRMED: "The next reading did not confirm the sudden rise, so it was probably a bad measurement.",
}
_TROUBLES: Final = {
    memory.INVALID: "invalid values",
    memory.ZERO: "impossible zeros",
    memory.MISSING: "no values any more",
    memory.FROZEN: "frozen values",
}
_SENSOR_ADVICE: Final = (
    "Check the monitor's own status, carrier gas and oil flow. If it was serviced or the oil degassed, rebaseline."
)


class Monitor:
    def __init__(self, reporter: Reporter, saved: bytes = b"") -> None:
        self._reporter, self._thresholds = reporter, reporter.thresholds
        self._memory = allocate(Memory, _verified(saved)) if saved else memory.blank_memory()
        self._scratch = allocate(Scratch)
        self._forecast = np.empty((TRACKED, forecast.COLUMNS))

    def save(self) -> bytes:
        content = self._memory.tobytes()
        return content + _checksum(content)

    def assess(self, rows: Sequence[Row], times: Sequence[float]) -> Iterator[Finding]:
        table, done = np.array(rows, np.float64), 0
        while done < len(rows):
            done, news = advance(self._memory, self._thresholds, self._scratch, table, done)
            if news:
                yield from self._findings(news, times[done - 1])

    def rebaseline(self, work: Work, time: float) -> None:
        """Forget the history up to a steady time. After degassing, only a bounded rebound is excused."""
        old, self._memory = self._memory[0], memory.blank_memory()
        new = self._memory[0]
        new.watched_for, new.sensor, new.rebound = old.watched_for, old.sensor, old.rebound
        new.o2, new.n2, new.column = old.o2, old.n2, old.column
        for index in range(len(CHANNELS)):
            new.channels[index].standing = old.channels[index].standing
        if work != "replaced":
            for index in range(memory.FAST):
                new.wander[index] = old.wander[index]
        if work == "degassed" and time - old.rebound.time > memory.TREATMENT_LASTS:
            new.rebound.time = time
            for gas in range(TRACKED):
                new.rebound.ceiling[gas] = old.channels[gas].level

    def levels_near(self, time: float) -> list[tuple[float, float]] | None:
        """Return each gas's level and noise at a steady time, unless they are unknown or changing fast."""
        known = self._memory[0]
        knots = (known.history.knots[index] for index in range(known.history.count))
        nearest = min(knots, key=lambda knot: abs(knot.time - time), default=None)
        # Older knots are wider, in proportion to their age.
        if nearest is None or abs(nearest.time - time) > _NEAR + (known.time - time) / 4:
            return None
        if known.episode.severity > ADVISORY or abs(known.rebound.time - time) < memory.TREATMENT_LASTS:
            return None
        return [(float(nearest.level[gas]), float(known.channels[gas].noise)) for gas in range(TRACKED)]

    def prognosis(self) -> Prognosis | None:
        forecast.forecast(self._memory, self._thresholds, self._forecast)
        baselines, rates, latest, soonest = {}, {}, [], None
        for gas, row in zip(CHANNELS, self._forecast.tolist(), strict=False):
            level, baseline, limit, earliest, last, day, day_error, week, week_error, month, month_error = row
            latest.append(level)
            if level >= 0:
                baselines[gas] = baseline
                rates[gas] = Rates(
                    Rate(day, day_error) if day_error >= 0 else None,
                    Rate(week, week_error) if week_error >= 0 else None,
                    Rate(month, month_error) if month_error >= 0 else None,
                )
            if limit > 0 and (soonest is None or last < soonest.latest_days):
                soonest = NextLimit(gas, limit, earliest, last)
        if not baselines:
            return None
        return Prognosis(baseline=baselines, rates=rates, energy_intensity=energy_intensity(latest), next_limit=soonest)

    def _findings(self, news: int, time: float) -> Iterator[Finding]:
        seen = self._seen(time)
        if news & memory.GASSING and not self._memory[0].episode.severity:
            yield Finding(time, "gassing", "monitor", None, _ENDINGS[self._scratch[0].ending])
        elif news & (memory.GASSING | memory.RENAME):
            yield from self._gassing(seen, announcing=bool(news & memory.GASSING))
        for kind, bit in _STANDING_NEWS.items():
            if news & bit:
                grades = [int(self._memory[0].channels[index].standing) for index in range(len(CHANNELS))]
                yield self._reporter.standing(seen, kind, grades, self._co_rise() if kind == "paper" else None)
        if news & memory.SENSOR:
            yield self._sensor(time)

    def _seen(self, time: float) -> Seen:
        known = self._memory[0]
        channels = plain(known.channels)
        latest = [each.latest if each.count else math.nan for each in channels]
        previous = [each.previous if each.count > 1 else math.nan for each in channels]
        readings = [(time - float(self._scratch[0].elapsed), previous)] if known.history.count else []
        return Seen(time, "monitor", int(known.column), latest, [*readings, (time, latest)])

    def _gassing(self, seen: Seen, announcing: bool) -> Iterator[Finding]:
        known, worse = self._memory[0], self._scratch[0].worse
        episode, rise = known.episode, plain(known.episode.rise)
        mix = list(rise.mix)
        naming = self._reporter.diagnoser.name(mix)
        before = FAULTS[episode.fault - 1] if episode.fault else None
        provisional = episode.named_strength < NAMEABLE
        if provisional and _is_a_guess(naming):
            naming = Naming(None, reason="The new gas does not yet point clearly to one fault.")
        fault = _steady_name(before, naming, eager=announcing or self._scratch[0].clearer)
        if not announcing and (fault == before or (_are_kin(fault, before) and not self._can_refine_name())):
            return
        episode.fault = FAULTS.index(fault) + 1 if fault else 0
        span = rise.span if rise.since > known.clock_stepped_at else None
        new = NewGas(list(rise.start)[:KEY], list(rise.total), mix, span)
        doubt = _DOUBTS.get(rise.doubt)
        if episode.unconfirmed:
            doubt = "This is one reading; the next will confirm or dismiss it."
        elif not doubt and fault and provisional:
            doubt = "The rise is still small, so the name may change."
        finding = self._reporter.gassing(seen, new, episode.severity, naming, fault, _WORSE.get(worse, ""), doubt)
        yield structs.replace(finding, worse=bool(worse != memory.NO_WORSE), acetylene=bool(episode.acetylene))

    def _can_refine_name(self) -> bool:
        """Noise alone can move a name within its family: while the rise is still small, or once it is over."""
        known = self._memory[0]
        episode = known.episode
        too_early = episode.named_strength < RESOLVED and known.time - episode.announced_at < SETTLING
        over = episode.rise.place < memory.FAST and episode.quiet_for > SETTLING
        return not (too_early or over)

    def _co_rise(self) -> str | None:
        month = self._scratch[0].rises[memory.MONTH]
        rises = (month, *(self._scratch[0].rises[index] for index in range(memory.MONTH - 1, -1, -1)))
        rise = next((rise for rise in rises if rise.measured), None)
        if (
            rise is None
            or not rise.total[CO] > self._reporter.figures.least[CO]
            or rise.since <= self._memory[0].clock_stepped_at
        ):
            return None
        return f"CO is up {wording.ppm(rise.total[CO])} ppm in {spoken(max(rise.span, 1.0))}."

    def _sensor(self, time: float) -> Finding:
        known = self._memory[0]
        troubled: dict[int, list[str]] = {}
        for index, quantity in enumerate(CHANNELS):
            if trouble := known.channels[index].trouble:
                troubled.setdefault(trouble, []).append(LABELS[quantity])
        if not known.sensor:
            return Finding(time, "sensor", "monitor", None, "The monitor's values are usable again.")
        parts = [f"{_TROUBLES[trouble]} for {wording.listed(labels)}" for trouble, labels in troubled.items()]
        message = f"The monitor gives {wording.listed(parts or ['unreliable values'])}, and may miss a fault."
        return Finding(time, "sensor", "monitor", SEVERITIES[known.sensor], message, _SENSOR_ADVICE)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def _verified(saved: bytes) -> bytes:
    """Kernels check no bounds, so they must never be given damaged counts."""
    content = saved[:-_CHECKSUM_BYTES]
    if saved[-_CHECKSUM_BYTES:] != _checksum(content):
        raise ValueError("its checksum is wrong")
    return content


def _is_a_guess(naming: Naming) -> bool:
    if not (naming.fault and naming.probabilities):
        return False
    family = FAMILY[naming.fault]
    return sum(chance for fault, chance in naming.probabilities.items() if FAMILY[fault] == family) < _SURE_OF_FAMILY


def _are_kin(one: Fault | None, other: Fault | None) -> bool:
    return bool(one and other and FAMILY[one] == FAMILY[other])


def _steady_name(before: Fault | None, naming: Naming, eager: bool) -> Fault | None:
    """Keep the present name unless another is clearly better, or there is new evidence to be eager about."""
    if eager or not (before and naming.fault and naming.probabilities):
        return naming.fault or before
    lead = naming.probabilities[naming.fault] - naming.probabilities[before]
    return naming.fault if lead >= _RENAME_MARGIN else before
