"""What alarms say: what rose and by how much, the likely fault and how sure that is, and what to do next."""

import math
from collections.abc import Iterable, Mapping
from typing import Final

from edgephm.diagnosis.diagnoser import Naming
from edgephm.health.finding import ADVISORY, CRITICAL, WARNING
from edgephm.reading import FAMILY, FAULT_WORDS, LABELS, QUANTITIES, Fault
from edgephm.times import spoken

_MOST_GASES: Final = 3
_WORTH_MENTIONING: Final = 0.15  # the probability of a second fault
_LIKELY: Final = 0.7

_URGENCY: Final = {
    ADVISORY: "Review at the next opportunity, and compare with a laboratory sample.",
    WARNING: "Take a laboratory sample within two days.",
    CRITICAL: "Call the responsible engineer now, and consider unloading or switching out. Sample once it is safe.",
}
_WHERE_TO_LOOK: Final = {
    "PD": "Consider a partial-discharge survey.",
    "D": "Check the Buchholz relay and recent protection events.",
    "T": "Check load, cooling and connections.",
}
PAPER_ADVICE: Final = {
    ADVISORY: "Have the next laboratory sample tested for furans, and review loading and cooling.",
    WARNING: "Check load and cooling, and have a sample tested for gases and furans within days.",
}
MOISTURE_ADVICE: Final = {
    ADVISORY: "Check the breather, and have the next sample tested for water and breakdown voltage.",
    WARNING: "Avoid overload. Check the breather and seals, and test water and breakdown voltage within days.",
}


def ppm(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 else f"{round(value, 1):g}"


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def sentences(*parts: str | None) -> str:
    text = " ".join(part for part in parts if part)
    return text[:1].upper() + text[1:]


def by_gas(values: Iterable[float], names: Iterable[str] = QUANTITIES) -> dict[str, float]:
    """Return figures for evidence, without those that are unknown."""
    return {name: round(float(value), 2) for name, value in zip(names, values, strict=False) if math.isfinite(value)}


def what_rose(changes: Mapping[str, tuple[float, float]], span: float | None) -> str:
    """`changes` has the levels before and after, for the gas that matters most first."""
    (lead, (before, after)), *others = list(changes.items())[:_MOST_GASES]
    parts = [f"{LABELS[lead]} up {ppm(after - before)} ppm ({ppm(before)} to {ppm(after)})"]
    parts += [f"{LABELS[gas]} up {ppm(after - before)}" for gas, (before, after) in others]
    when = "over a time that the clock cannot vouch for" if span is None else f"in {spoken(max(span, 1.0))}"
    return f"{listed(parts)} {when}."


def what_is_high(levels: Mapping[str, tuple[float, float]]) -> str:
    """`levels` has each level and the limit that it has passed."""
    parts = (f"{LABELS[gas]} is {ppm(level)} ppm (limit {ppm(limit)})" for gas, (level, limit) in levels.items())
    return f"{listed(parts)}."


def likely_fault(naming: Naming, fault: Fault | None) -> str:
    if not fault:
        return naming.reason or ""
    if naming.unfamiliar or not naming.fault:  # the model's percentages would claim too much
        return f"Possibly {FAULT_WORDS[fault]} ({fault})."
    if not naming.probabilities:
        return f"Likely {FAULT_WORDS[fault]} ({fault}), by Duval's triangle alone."
    chances = naming.probabilities
    rival = max((other for other in chances if other != fault), key=chances.__getitem__)
    sure = "Likely" if chances[fault] >= _LIKELY else "Possibly"
    second = f", or {rival} ({chances[rival]:.0%})" if chances[rival] >= _WORTH_MENTIONING else ""
    return f"{sure} {FAULT_WORDS[fault]} ({fault}, {min(chances[fault], 0.99):.0%}){second}."


def fault_advice(severity: int, fault: Fault | None) -> str:
    return sentences(_URGENCY[severity], _WHERE_TO_LOOK[FAMILY[fault]] if fault and severity > ADVISORY else None)
