"""Where a transformer's gas is heading."""

from msgspec import Struct


class Rate(Struct, frozen=True):
    """A gassing rate and its standard error, in ppm a day."""

    ppm_per_day: float
    error: float


class Rates(Struct, frozen=True):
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
