"""The diagnosis of one reading, and where its gas is heading."""

from datetime import datetime

from msgspec import Struct

from edgephm.reading import QUANTITIES, QUANTITY, Fault, Invalid, Origin, Reading


class Rate(Struct, frozen=True, gc=False):
    """A gassing rate and its standard error, in ppm a day."""

    ppm_per_day: float
    error: float


class Rates(Struct, frozen=True, gc=False):
    """None where the readings are too few or too far apart."""

    day: Rate | None
    week: Rate | None
    month: Rate | None


class NextLimit(Struct, frozen=True):
    """When a gas that is rising significantly will reach its next limit, if it keeps its pace."""

    gas: str
    limit: float
    earliest_days: float
    latest_days: float


class Prognosis(Struct, frozen=True, kw_only=True):
    baseline: dict[str, float]
    rates: dict[str, Rates]
    energy_intensity: float | None  # normalised energy intensity, kJ/kL
    next_limit: NextLimit | None  # acetylene's, or that of the gas which leads an episode, or else the soonest


class Diagnosis(Struct, kw_only=True):
    schema: int = 1
    transformer: str | None
    time: datetime | None
    origin: Origin = "monitor"
    doubtful_time: bool = False
    gases: dict[str, float | None]  # every quantity that arrived: 0 if not detected, null if invalid
    below: dict[str, float] | None = None  # the detection limits of gases reported as "<limit"
    invalid: dict[str, Invalid] | None = None
    status: int | None  # IEEE C57.104 status, where its tables apply
    fault: Fault | None
    fault_words: str | None = None  # for people; just "discharge" while D1 and D2 are close
    candidates: list[Fault] | None
    probabilities: dict[Fault, float] | None
    unfamiliar: bool = False  # unlike anything that the model was trained on
    methods: dict[str, str]
    notes: list[str]
    prognosis: Prognosis | None = None


def gases_and_below(reading: Reading) -> tuple[dict[str, float | None], dict[str, float] | None]:
    """Return a reading's values as they are published, in `gases` and `below`."""
    reported: dict[str, float | None] = {}
    below = {}
    for quantity, value in zip(QUANTITIES, reading.values, strict=True):
        if value >= 0 or (value < 0 and not QUANTITY[quantity].is_concentration):
            reported[quantity] = value
        elif value < 0:
            reported[quantity], below[quantity] = 0.0, -value
    if reading.invalid:
        reported.update(dict.fromkeys(reading.invalid))
    return reported, below or None
