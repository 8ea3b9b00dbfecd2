"""What alarms say: what rose and how fast, the likely fault and any doubt, the present gases, and what to do next."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import tzinfo
from typing import Final

from edgephm.diagnosis import notes
from edgephm.diagnosis.diagnoser import Naming
from edgephm.health.detect import codes
from edgephm.health.detect.state import CHANNELS
from edgephm.health.naming import FaultName
from edgephm.reading import FAMILY, FAULT_WORDS, LABELS
from edgephm.records.event import ADVISORY, CRITICAL, WARNING
from edgephm.times import DAY, as_datetime, spoken

_MOST_GASES: Final = 3
_WORTH_MENTIONING: Final = 0.15  # the probability of a second fault
_LIKELY: Final = 0.7

LIMITS: Final = ("critical above", "warning above", "high limit", "unusual above")  # the worst first
REMARKS: Final = {
    codes.FASTER: "It is rising afresh, or faster than before.",
    codes.ACETYLENE: "Acetylene has appeared.",
    codes.PASSED_LIMIT: "{gas} has passed IEEE Table 2.",
    codes.DOUBLED: "{gas} is now twice what you were last told.",
    codes.CONFIRMED: "A second {reading} confirms it.",
    codes.DISMISSED: "The latest {reading} did not confirm the sudden rise before it.",
}
RISEN_FURTHER: Final = "It has risen further since you were last told."  # samples cannot show how fast
ENDINGS: Final = {
    codes.STOPPED: "Gas has stopped rising. Its present level is the new baseline.",
    codes.FELL_BACK: "Gas is back at its baseline.",
    codes.DISMISSED: "The next {reading} did not confirm the rise, so it was probably a bad measurement.",
}
LOOK_ALIKES: Final = {
    codes.DEALT_WITH: "gas of an earlier alarm",
    codes.DIP: "recovery from a dip",
    codes.RETURN: "old gas coming back after a drop",
    codes.REBOUND: "rebound after degassing",
    codes.COMMON_GAIN: "a gain that CO and CO2 share",
    codes.WARM_UP: "warm-up",
}
DOUBTS: Final = {
    **{note: notes.note_words(note)[0] for note in (notes.TWO_FAULTS, notes.STRAY_GASSING, notes.TAP_CHANGER_LEAK)},
    notes.SHARED_OIL: "The tap changer shares this oil, and could be the source.",
    notes.PAPER_IN_FAULT: "CO is rising with it (CO2/CO is below 3), so paper is probably involved.",
}
TROUBLES: Final = {
    codes.INVALID: "invalid values",
    codes.ZERO: "impossible zeros",
    codes.AIR: "the values of plain air",
    codes.IMPOSSIBLE: "values too small to be ppm",
    codes.FROZEN: "frozen values, or none any more,",
}
COLLAPSE: Final = "Nearly all gas has gone at once: either the oil was degassed, or the monitor no longer sees it."
BACK_TO_NORMAL: Final = {
    "level": "Gas levels are back under their limits.",
    "paper": "CO and CO2 are under their limits, and not rising fast.",
    "sensor": "The values are usable again.",
}

SENSOR_ADVICE: Final = {
    "monitor": "Check the monitor's own status, units, carrier gas and oil flow. If the oil was degassed, rebaseline.",
    "lab": "Check the laboratory's report, or sample again.",
}
PAPER_ADVICE: Final = {
    ADVISORY: "Have the next laboratory sample tested for furans, and review loading and cooling.",
    WARNING: "Check load and cooling, and have a sample tested for gases and furans within a week.",
}
_URGENCY: Final = {
    ADVISORY: "Review at the next opportunity, and take a laboratory sample within a month.",
    WARNING: "Take a laboratory sample within two days.",
    CRITICAL: "Call the responsible engineer now, and take a laboratory sample within a day.",
}
_UNLOAD: Final = "Call the responsible engineer now, and consider unloading or switching out. Sample once it is safe."
_KEEP_AWAY: Final = "Keep people away from the tank."
_AS_ARCING: Final = "Treat it as arcing."
_WHERE_TO_LOOK: Final = {
    "PD": "Consider a partial-discharge survey.",
    "D": "Check the Buchholz relay and recent protection events.",
    "T": "Check load, cooling and connections.",
}


def ppm(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 else f"{round(value, 1):g}"


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def sentences(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)


def by_gas(values: Iterable[float]) -> dict[str, float]:
    """Return figures for evidence, without those that are unknown."""
    known = zip(CHANNELS, values, strict=False)  # `round` to decimals is several times slower
    return {gas: round(value * 100) / 100 for gas, value in known if -math.inf < value < math.inf}


def what_rose(changes: Mapping[str, tuple[float, float]], span: float, pace: float, stopped: bool) -> str:
    """`changes` has the levels at the onset and now, for the leading gas first; `pace` is its trend, if it has one."""
    (lead, (before, after)), *others = list(changes.items())[:_MOST_GASES]
    parts = [f"{LABELS[lead]} {_up(after - before)} ppm ({ppm(before)} to {ppm(after)})"]
    parts += [f"{LABELS[gas]} {_up(after - before)}" for gas, (before, after) in others]
    if span <= 0:
        return f"{listed(parts)}, at a rate that is not known."
    if pace > 0 and not stopped:
        return f"{listed(parts)} in {spoken(span)}; {LABELS[lead]} is now rising {rate(pace)}."
    mean = rate(max(after - before, 0.0) * DAY / max(span, 1.0))
    return f"{listed(parts)} in {spoken(max(span, 1.0))}: a mean of {mean}{'. It has stopped rising' * stopped}."


def has_been(channel: int, peak: float, level: float, min_rise: float) -> str | None:
    """An alarm whose gas has fallen must still show its cause."""
    return f"{LABELS[CHANNELS[channel]]} has been as high as {ppm(peak)} ppm." if level < peak / 2 - min_rise else None


def rate(pace: float) -> str:
    return f"{ppm(pace) if pace >= 1 else f'{pace:.2g}'} ppm a day"


def _up(rise: float) -> str:
    return f"up {ppm(rise)}" if rise >= 0 else f"down {ppm(-rise)}"


def what_is_high(levels: Mapping[str, tuple[float, str | None]]) -> str:
    """`levels` has each level and the limit that it has passed, in words."""
    parts = (
        f"{LABELS[gas]} is {ppm(level)} ppm{f' ({limit})' if limit else ''}" for gas, (level, limit) in levels.items()
    )
    text = listed(parts)
    return f"{text[0].upper()}{text[1:]}."


def moment(time: float, zone: tzinfo, sampled: bool = False) -> str:
    """A sample at midnight has only a date."""
    local = as_datetime(time).astimezone(zone)
    return f"{local:%Y-%m-%d}" if sampled and not (local.hour or local.minute) else f"{local:%Y-%m-%d %H:%M %Z}"


def present(levels: Sequence[float], time: float, zone: tzinfo, sampled: bool) -> str:
    known = [f"{LABELS[gas]} {ppm(level)}" for gas, level in zip(CHANNELS, levels, strict=False) if level >= 0]
    when = f"{'Sampled' if sampled else 'Measured'} {moment(time, zone, sampled)}"
    return f"{when}: {', '.join(known)} ppm." if known else f"{when}."


def is_best_guess(naming: Naming, name: FaultName) -> bool:
    """Whether a name is only possible, rather than likely."""
    chances = naming.probabilities
    if not name.fault:
        return False
    if name.either_discharge:
        return naming.unfamiliar or not chances or chances["D1"] + chances["D2"] < _LIKELY
    return naming.unfamiliar or not naming.fault or bool(chances and chances[name.fault] < _LIKELY)


def likely_fault(naming: Naming, name: FaultName) -> str:
    if not (fault := name.fault):
        return naming.reason or "The new gas does not yet point clearly to one fault."
    sure, chances = "Possibly" if is_best_guess(naming, name) else "Likely", naming.probabilities
    if name.either_discharge:
        if naming.unfamiliar or not chances:
            return f"{sure} discharge (D1 or D2)."
        return f"{sure} discharge (D1 {chances['D1']:.0%}, or D2 {chances['D2']:.0%})."
    if naming.unfamiliar or not naming.fault:  # the model's percentages would claim too much
        return f"{sure} {FAULT_WORDS[fault]} ({fault})."
    if not chances:
        return f"{sure} {FAULT_WORDS[fault]} ({fault}), by Duval's triangle alone."
    rival = max((other for other in chances if other != fault), key=chances.__getitem__)
    second = f", or {rival} ({chances[rival]:.0%})" if chances[rival] >= _WORTH_MENTIONING else ""
    return f"{sure} {FAULT_WORDS[fault]} ({fault}, {min(chances[fault], 0.99):.0%}){second}."


def doubts(noted: int) -> str:
    return sentences(*(words for note, words in DOUBTS.items() if noted & note))


def fault_advice(severity: int, name: FaultName, noted: int, emergency: bool, keep_away: bool) -> str:
    """Only a critical alarm whose gas is rising is an emergency."""
    where: list[str | None] = []
    if name.fault and severity > ADVISORY and not noted & notes.STRAY_GASSING:
        family = FAMILY[name.fault]
        second = _WHERE_TO_LOOK["T" if family == "D" else "D"] if noted & notes.TWO_FAULTS else None
        where = [_WHERE_TO_LOOK[family], _AS_ARCING if name.either_discharge else None, second]
    return sentences(_KEEP_AWAY if keep_away else None, _UNLOAD if emergency else _URGENCY[severity], *where)
