"""The truth: how much of each gas is in a simulated transformer's oil, at any time since its scenario began."""

import math
from collections.abc import Sequence
from typing import Annotated, Final, Self

import numpy as np
from pydantic import Field, model_validator

from edgephm.config.section import Duration, Section
from edgephm.reading import ABSENT, AMBIENT_TEMP, LOAD, MAX_PPM, OIL_TEMP, WATER, WATER_RS, WINDING_TEMP, Fault
from edgephm.times import DAY, YEAR
from edgephm_sim.plant import Curve, PlantState, lagged, steps_over
from edgephm_sim.series import DISSOLVED, Dissolved, Floats, Fraction, Span, columns_of, row_of

Ppm = Annotated[float, Field(ge=0, le=MAX_PPM)]

# Percent of the gas that a fault makes. Each mix lies inside its fault's IEC 60599 ratios and Duval triangle 1 zone.
SIGNATURES: Final[dict[Fault, dict[str, float]]] = {
    "PD": {"h2": 91, "ch4": 7.5, "c2h6": 1.45, "c2h4": 0.05},
    "D1": {"h2": 50, "ch4": 9, "c2h6": 2, "c2h4": 6, "c2h2": 33},
    "D2": {"h2": 36, "ch4": 14, "c2h6": 3, "c2h4": 24, "c2h2": 23},
    "T1": {"h2": 16, "ch4": 42, "c2h6": 35, "c2h4": 7},
    "T2": {"h2": 14, "ch4": 43, "c2h6": 14, "c2h4": 29},
    "T3": {"h2": 11, "ch4": 25, "c2h6": 8, "c2h4": 55, "c2h2": 1},
}

# A sound, free-breathing transformer: well under IEEE C57.104 Table 1, in ppm and ppm a day.
_SOUND_LEVELS: Final = {
    "h2": 15, "ch4": 8, "c2h6": 6, "c2h4": 5, "c2h2": 0, "co": 220, "co2": 1900, "o2": 22_000, "n2": 62_000, "water": 6
}  # fmt: skip
_NORMAL_AGEING: Final = {"co": 0.05, "co2": 0.5}

_DAILY_SWING_DEGREES: Final = 4.0
_DEGREES_TO_DOUBLE_WATER: Final = 25.0  # warm paper gives its water to the oil
_PAPER_LAG: Final = DAY
_SATURATION: Final = (7.42, 1670.0)  # log10 of ppm is a - b/T; one of several published fits
_MOST_DOUBLINGS: Final = 64.0  # far past saturation, and far short of overflow


class GasSource(Section):
    """Something that makes gas, from `at` on: one of the six faults, or any mix."""

    fault: Fault | None = None
    mix: dict[Dissolved, Ppm] = {}  # shares, in any unit
    at: Duration
    until: Duration | None = None
    rate: Annotated[Ppm, Field(gt=0)]  # ppm a day at `at`, all its gases together
    doubling: Span | None = None  # how long the rate takes to double
    load_exponent: float = Field(0.0, ge=0, le=8)  # 2 for a bad joint, 0 for a fault in the core; `rate` is the mean
    lag: Duration = 0.0  # the time constant with which its gas reaches the monitor

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.fault) == any(self.mix.values()):
            raise ValueError('give either a fault such as "T3", or a mix such as {c2h2 = 1}')
        if self.until is not None and self.until <= self.at:
            raise ValueError("until should come after at")
        return self

    def made_by(self, elapsed: Floats, load: Curve | None = None) -> Floats:
        """Return the ppm of each gas that has reached the monitor so far."""
        shares = row_of(SIGNATURES[self.fault] if self.fault else self.mix)
        total = self._arrived(elapsed, load) if self.load_exponent or self.lag else self._total(elapsed)
        made: Floats = np.outer(total, shares / shares.sum())
        return made

    def _arrived(self, elapsed: Floats, load: Curve | None) -> Floats:
        steps = steps_over(self.at, max(elapsed.max(), self.at))
        made = np.diff(self._total(steps), prepend=0.0)
        if load and (heat := load.at(steps) ** self.load_exponent).any():
            made *= heat / heat.mean()
        return np.interp(elapsed, steps, lagged(made.cumsum(), self.lag))

    def _total(self, elapsed: Floats) -> Floats:
        active = np.clip(elapsed, self.at, self.until) - self.at
        if self.doubling:
            doublings = np.minimum(active / self.doubling, _MOST_DOUBLINGS)
            active = (np.exp2(doublings) - 1) * self.doubling / math.log(2)
        return np.asarray(self.rate * active / DAY)


class Degassing(Section):
    """The oil is treated; afterwards the paper gives some of the old gas back."""

    at: Duration
    removes: Fraction = 0.9
    rebound: Fraction = 0.15  # of the gas removed
    settling: Span = 20 * DAY  # the rebound's time constant

    def lost_by(self, elapsed: Floats) -> Floats:
        """Return the share of the gas before the treatment that is missing at each time."""
        returned = self.rebound * -np.expm1(-np.maximum(elapsed - self.at, 0) / self.settling)
        return np.where(elapsed >= self.at, self.removes * (1 - returned), 0.0)


class Seasons(Section):
    """A yearly cycle, which peaks a quarter of a year after the start."""

    gases: Fraction = 0.0  # either way
    degrees: float = Field(0.0, ge=0, le=50)


class OilModel(Section):
    levels: dict[Dissolved, Ppm] = {}  # at the start
    ageing: dict[Dissolved, Ppm] = {}  # ppm a day
    temperature: float = Field(45.0, ge=0, le=120)
    seasons: Seasons = Field(default_factory=Seasons)
    degassing: list[Degassing] = Field([], max_length=100)

    def contents(self, elapsed: Floats, sources: Sequence[GasSource], plant: PlantState | None = None) -> Floats:
        """Return every quantity's true value at each time."""
        values = self._dissolved(elapsed, sources, plant.load if plant else None)
        values[:, LOAD:] = ABSENT
        season = np.sin(math.tau * elapsed / YEAR)
        warming = self.seasons.degrees * season + _DAILY_SWING_DEGREES * np.sin(math.tau * elapsed / DAY)
        values[:, :WATER] *= 1 + self.seasons.gases * season[:, None]
        values[:, OIL_TEMP] = self.temperature + warming
        if plant:
            for column, curve in zip((LOAD, AMBIENT_TEMP, OIL_TEMP, WINDING_TEMP), plant, strict=True):
                values[:, column] = curve.at(elapsed)
            paper = Curve(plant.top_oil.times, lagged(plant.top_oil.values, _PAPER_LAG))
            warming = paper.at(elapsed) - self.temperature
        values[:, WATER] *= np.exp2(warming / _DEGREES_TO_DOUBLE_WATER)
        saturation = 10 ** (_SATURATION[0] - _SATURATION[1] / (values[:, OIL_TEMP] + 273.15))
        values[:, WATER_RS] = np.minimum(100 * values[:, WATER] / saturation, 100)
        return values

    def _dissolved(self, elapsed: Floats, sources: Sequence[GasSource], load: Curve | None) -> Floats:
        treatments = sorted(self.degassing, key=lambda treatment: treatment.at)
        # The moments of treatment go first, since what each removes depends on those before it.
        moments = np.concatenate([[treatment.at for treatment in treatments], elapsed])
        values: Floats = np.outer(moments / DAY, row_of(_NORMAL_AGEING | self.ageing))
        values += row_of(_SOUND_LEVELS | self.levels)
        for source in sources:
            values += source.made_by(moments, load)
        for index, treatment in enumerate(treatments):
            values -= np.outer(treatment.lost_by(moments), values[index] * columns_of(DISSOLVED))
        return values[len(treatments) :]
