"""The vocabulary: quantities, faults, and the reading that carries them.

A reading's values are floats in the order of QUANTITIES, so that a batch is one array that kernels, the store and the
page all share. A concentration is encoded as:

    positive   measured, in ppm
    zero       not detected, limit unknown
    negative   below that detection limit: -0.5 is "<0.5"
    NaN        absent, or invalid (`Reading.invalid` then has the raw value and the reason)

`oil_temp` is no concentration: it is in °C and its sign is its own.
"""

import math
from collections.abc import Mapping
from typing import Final, Literal, get_args

from msgspec import Struct, structs

KEY_GASES: Final = ("h2", "ch4", "c2h6", "c2h4", "c2h2")
GASES: Final = (*KEY_GASES, "co", "co2", "o2", "n2")
QUANTITIES: Final = (*GASES, "water", "oil_temp")
H2, CH4, C2H6, C2H4, C2H2, CO, CO2, O2, N2, WATER, OIL_TEMP = range(len(QUANTITIES))
INDEX: Final = {quantity: index for index, quantity in enumerate(QUANTITIES)}
LABELS: Final = {gas: gas.upper() for gas in GASES} | {"water": "water", "oil_temp": "oil temperature"}

Fault = Literal["PD", "D1", "D2", "T1", "T2", "T3"]
FAULTS: Final[tuple[Fault, ...]] = get_args(Fault)
FAMILY: Final = {"PD": "PD", "D1": "D", "D2": "D", "T1": "T", "T2": "T", "T3": "T"}
FAULT_WORDS: Final = {
    "PD": "partial discharge",
    "D1": "low-energy discharge",
    "D2": "high-energy discharge (arcing)",
    "T1": "thermal fault below 300 °C",
    "T2": "thermal fault of 300-700 °C",
    "T3": "thermal fault above 700 °C",
}

Origin = Literal["monitor", "lab"]

ABSENT: Final = math.nan
MAX_PPM: Final = 1e6
# An analyser's zero wanders a little either way; anything lower is a code or a fault.
_ZERO_DRIFT_PPM: Final = -0.99
_OIL_TEMP_RANGE: Final = (-60.0, 200.0)


class Invalid(Struct, frozen=True):
    """A value that arrived but cannot be used."""

    raw: str
    reason: str


class Reading(Struct, frozen=True, gc=False):
    """One measurement of one transformer. Its identity is transformer, time and values."""

    transformer: str
    time: float
    values: tuple[float, ...]
    origin: Origin = "monitor"
    invalid: dict[str, Invalid] | None = None
    doubtful_time: bool = False  # stamped by a clock that was unset or had stepped: no rate may rest on it

    def moved_to(self, time: float, after: float | None) -> "Reading":
        """Return it at a better time than its own. That is in doubt if it falls before the last reading's."""
        return structs.replace(self, time=time, doubtful_time=after is not None and time < after)


class Instrument(Struct, frozen=True):
    """What is known of the monitor behind a transformer's readings; nothing, by default."""

    cycle: float | None = None  # the longest time between measurements, seconds
    accuracy: dict[str, tuple[float, float]] = {}  # quantity: (ppm, fraction of the value), whichever is larger


def checked(quantity: str, number: float) -> float | Invalid:
    """Return a reported number as a value of a reading, or say why it cannot be one."""
    low, high = _OIL_TEMP_RANGE if quantity == "oil_temp" else (_ZERO_DRIFT_PPM, MAX_PPM)
    if not low <= number <= high:
        return Invalid(repr(number), "not a number" if math.isnan(number) else "outside the possible range")
    return float(number) if number > 0 or quantity == "oil_temp" else 0.0


def values_of(found: Mapping[str, float | Invalid]) -> tuple[tuple[float, ...], dict[str, Invalid] | None]:
    """Split checked values, by quantity, into a reading's `values` and `invalid`."""
    values = [ABSENT] * len(QUANTITIES)
    invalid = {}
    for quantity, value in found.items():
        if isinstance(value, Invalid):
            invalid[quantity] = value
        else:
            values[INDEX[quantity]] = value
    return tuple(values), invalid or None
