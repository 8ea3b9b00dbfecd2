"""What is known of a transformer besides its gas: heat, water, paper and oil, and whether the gas follows the load.

Each part has its own time, at which its figures were true. Temperatures are °C, and loads per unit of rated current.
"""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from edgephm.records.event import Severity

HeatBasis = Literal["winding temperature", "top oil and load", "load and ambient"]
WaterBasis = Literal["probe", "water and oil temperature"]
Answer = Literal["yes", "no", "too early"]


class PaperLife(Struct, frozen=True, kw_only=True):
    """The ageing of the paper while edgephm has watched. Nothing is guessed for the gaps."""

    since: datetime
    time: datetime
    used_hours: float  # at the paper's normal rate of ageing
    covered_hours: float  # for which the hot spot was known
    gap_hours: float


class Capability(Struct, frozen=True, kw_only=True):
    """The steady loads that stay within the limits, starting from the present temperatures."""

    half_hour: float  # within the limits of a short emergency
    two_hours: float  # those of a long emergency
    day: float  # those of normal cyclic loading
    ambient: float | None  # that it allows for; None if the present top oil stands in for it
    assumed: bool = False  # as for the hot spot


class Cooling(Struct, frozen=True, kw_only=True):
    """The top oil, against what this transformer's own past predicts for the load and the ambient."""

    time: datetime
    excess: float  # K, over about the last day
    predicted_rise: float  # K over ambient, likewise
    learned_days: float


class Thermal(Struct, frozen=True, kw_only=True):
    time: datetime
    hot_spot: float | None = None  # None where only the top oil is known
    rests_on: HeatBasis | None = None  # of the hot spot
    assumed: bool = False  # it rests on the guide's example constants, not this transformer's own
    top_oil: float | None = None  # measured, unless the hot spot rests on load and ambient
    load: float | None = None
    ambient: float | None = None
    ageing_rate: float | None = None  # 1 is the paper's normal rate
    life: PaperLife | None = None
    can_carry: Capability | None = None
    cooling: Cooling | None = None


class Moisture(Struct, frozen=True, kw_only=True):
    time: datetime
    rs: float | None = None  # percent of saturation; None where the temperature is not known
    rests_on: WaterBasis | None = None  # of `rs`
    water: float | None = None  # ppm
    oil_temp: float | None = None
    rs_if_cooled: float | None = None  # if the same water stayed in the oil; above 100 it would be free water
    cooled_to: float | None = None
    water_in_paper: float | None = None  # percent by weight, give or take a point; it takes a week of warm oil
    bubbling_temp: float | None = None  # the hot spot at which that paper would give off steam


class Paper(Struct, frozen=True, kw_only=True):
    """The degree of polymerisation, by the lowest and highest of the published formulas."""

    time: datetime
    furfural: float  # ppm
    dp_low: int
    dp_high: int


class OilTest(Struct, frozen=True, kw_only=True):
    time: datetime
    value: float  # in the unit of its quantity
    severity: Severity | None = None
    limit: float | None = None  # the one that it has passed


class LoadAnswer(Struct, frozen=True, kw_only=True):
    """Whether the gas of an active episode is made in step with the square of the load."""

    time: datetime
    answer: Answer
    reason: str  # the evidence, in words
    days: float  # for which both gas and load are known
    share: float | None = None  # of the gas that follows the load: 1 for a loaded conductor, 0 for the core
    error: float | None = None  # the standard error of that


class Assessment(Struct, frozen=True, kw_only=True):
    thermal: Thermal | None = None
    moisture: Moisture | None = None
    paper: Paper | None = None
    oil_tests: dict[str, OilTest] = {}  # the latest of each, by quantity
    follows_load: LoadAnswer | None = None  # None unless gas is rising and the load is measured
