"""The vocabulary: quantities, faults, and the reading that carries them.

A reading's values are floats in the order of QUANTITIES, so that a batch is one array that kernels, the store and the
page all share. A concentration is encoded as:

    positive   measured, in ppm
    zero       not detected, limit unknown
    negative   below that detection limit: -0.5 is "<0.5"
    NaN        absent, or invalid (`Reading.invalid` then has the raw value and the reason)

Any other quantity, such as a temperature, has its own unit and its own sign.

A load is the root mean square over the time since the reading of load before it, as the loading guide takes it.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Final, Literal, NamedTuple, get_args

from msgspec import Struct

MAX_PPM: Final = 1e6
LAB_ACCURACY: Final = 0.15  # of a gas's value; IEC 60567 asks this of a laboratory


# Of a quantity's value and of its quality, in a transformer's block of SCADA points. With none, SCADA leaves it out.
Offsets = tuple[int, int] | None


class Quantity(NamedTuple):
    label: str  # as in a message
    words: str
    scada: Offsets
    metric: str = "gas_ppm"
    unit: str = "ppm"
    low: float = -0.99  # an analyser's zero drifts a little either way; anything lower is a code or a fault
    high: float = MAX_PPM
    is_concentration: bool = True  # so it can be below a detection limit
    group: Literal["dissolved", "operating", "oil test"] = "dissolved"
    large_change: float | None = None  # of what may come every few seconds: such a change is stored at once


def _operating(
    words: str, scada: Offsets, metric: str, unit: str, low: float, high: float, large_change: float = 5.0
) -> Quantity:
    """What changes by the minute, and may be measured every few seconds."""
    return Quantity(words, words, scada, metric, unit, low, high, False, "operating", large_change)


def _oil_test(
    words: str, scada: Offsets, metric: str, unit: str, low: float, high: float, is_concentration: bool = False
) -> Quantity:
    """What a laboratory measures, and stands until its next sample."""
    return Quantity(words, words, scada, metric, unit, low, high, is_concentration, "oil test")


# Stores keep values in this order, so a new quantity is a row at the end.
QUANTITY: Final = {
    "h2": Quantity("H2", "hydrogen", (20, 50)),
    "ch4": Quantity("CH4", "methane", (22, 51)),
    "c2h6": Quantity("C2H6", "ethane", (24, 52)),
    "c2h4": Quantity("C2H4", "ethylene", (26, 53)),
    "c2h2": Quantity("C2H2", "acetylene", (28, 54)),
    "co": Quantity("CO", "carbon monoxide", (30, 55)),
    "co2": Quantity("CO2", "carbon dioxide", (32, 56)),
    "o2": Quantity("O2", "oxygen", (34, 57)),
    "n2": Quantity("N2", "nitrogen", (36, 58)),
    "water": Quantity("water", "water", (38, 59), "water_ppm", large_change=5.0),
    "oil_temp": _operating("oil temperature", (40, 60), "oil_temperature_celsius", "°C", -60, 200),  # at the top
    "load": _operating("load", (62, 80), "load_per_unit", "pu", 0, 3, 0.1),  # of rated current, either way
    "ambient_temp": _operating("ambient temperature", (64, 81), "ambient_temperature_celsius", "°C", -70, 70),
    "winding_temp": _operating("winding temperature", (66, 82), "winding_temperature_celsius", "°C", -60, 250),
    "water_rs": _operating("relative saturation", (68, 83), "water_saturation_percent", "%", 0, 120),
    "furfural": _oil_test("furfural", (70, 84), "furfural_ppm", "ppm", 0, 100, is_concentration=True),
    "bdv": _oil_test("breakdown voltage", (72, 85), "breakdown_kilovolts", "kV", 1, 130),
    "acidity": _oil_test("acidity", (74, 86), "acidity_mg_koh_per_gram", "mg KOH/g", 0, 10, is_concentration=True),
    "ift": _oil_test("interfacial tension", (76, 87), "interfacial_tension_mn_per_metre", "mN/m", 1, 75),
    "tan_delta": _oil_test("tan delta", (78, 88), "tan_delta_percent", "%", 0, 500),
}
QUANTITIES: Final = tuple(QUANTITY)
INDEX: Final = {quantity: index for index, quantity in enumerate(QUANTITIES)}
LABELS: Final = {name: quantity.label for name, quantity in QUANTITY.items()}
H2, CH4, C2H6, C2H4, C2H2, CO, CO2, O2, N2, WATER, OIL_TEMP = range(INDEX["oil_temp"] + 1)
LOAD, AMBIENT_TEMP, WINDING_TEMP, WATER_RS = range(INDEX["load"], INDEX["water_rs"] + 1)
GASES: Final = QUANTITIES[: N2 + 1]
OPERATING: Final = tuple(name for name, quantity in QUANTITY.items() if quantity.group == "operating")
OIL_TESTS: Final = tuple(name for name, quantity in QUANTITY.items() if quantity.group == "oil test")
# What a gas monitor gives has a place in every stored reading and in the middle of a CSV row; the rest follow.
MONITORED: Final = QUANTITIES[:LOAD]
FURTHER: Final = QUANTITIES[LOAD:]
KEY_GASES: Final = GASES[: C2H2 + 1]
N_KEY_GASES: Final = C2H2 + 1  # those that faults make
N_GASES: Final = CO2 + 1  # those, CO and CO2, which have limits

Fault = Literal["PD", "D1", "D2", "T1", "T2", "T3"]
FAULTS: Final[tuple[Fault, ...]] = get_args(Fault)
FAMILY: Final = {"PD": "PD", "D1": "D", "D2": "D", "T1": "T", "T2": "T", "T3": "T"}
DISCHARGE: Final = "discharge"  # the words for D1 and D2 while they are close
FAULT_WORDS: Final = {
    "PD": "partial discharge",
    "D1": "low-energy discharge",
    "D2": "high-energy discharge (arcing)",
    "T1": "thermal fault below 300 °C",
    "T2": "thermal fault of 300-700 °C",
    "T3": "thermal fault above 700 °C",
}

Origin = Literal["monitor", "lab"]
ORIGINS: Final[tuple[Origin, ...]] = get_args(Origin)

ABSENT: Final = math.nan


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
    moved_to: float | None = None  # the time at which the alarms take it, where its own cannot be right

    @property
    def judged_time(self) -> float:
        return self.time if self.moved_to is None else self.moved_to

    @property
    def has_gas(self) -> bool:
        """Only such a reading shows that the transformer is being watched."""
        return self.values[H2] == self.values[H2] or self.mentions(GASES)

    @property
    def is_blank(self) -> bool:
        """No oil is free of CO2 and all else too: a monitor that says so has not measured."""
        return self.values[CO2] == 0 and not any(ppm > 0 for ppm in self.values[:CO2])

    def mentions(self, quantities: Iterable[str]) -> bool:
        """Whether it has a value, valid or not, for any of these."""
        return any(not math.isnan(self.values[INDEX[name]]) or name in (self.invalid or ()) for name in quantities)


class Instrument(Struct, frozen=True):
    """What is known of the monitor behind a transformer's readings; nothing, by default."""

    cycle: float | None = None  # the longest time between measurements, seconds
    accuracy: dict[str, tuple[float, float]] = {}  # quantity: (ppm, fraction of the value), whichever is larger
    assumed_units: frozenset[str] = frozenset()  # quantities that it may send unasked, in a unit that nobody has stated


def checked(quantity: str, number: float) -> float | Invalid:
    """Return a reported number as a value of a reading, or say why it cannot be one."""
    known = QUANTITY[quantity]
    if not known.low <= number <= known.high:
        return Invalid(repr(number), "not a number" if math.isnan(number) else "outside the possible range")
    return float(number) if number > 0 or not known.is_concentration else 0.0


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
