"""The truth about heat: a simulated transformer's load, its weather, and the temperatures that follow from them.

This is a balance of heat, and shares nothing with the loading guide's model that edgephm judges by. Its losses rise
with the copper's temperature, its fans switch, and it feels wind and sun that no thermometer reports.
"""

import math
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Final, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from edgephm.config.asset import Nameplate
from edgephm.config.files import FileOptions
from edgephm.config.section import Duration, FilePath, Section
from edgephm.errors import InputError
from edgephm.reading import LOAD
from edgephm.sources.units import Rating
from edgephm.times import DAY, HOUR, MINUTE, YEAR
from edgephm_sim.series import Floats, Fraction, Series, Span, TimeWindow

STEP: Final = 5 * MINUTE
LONGEST: Final = 10 * YEAR
_RUN_IN: Final = 2 * DAY  # before the start, so that the oil is already warm
_MOST_LOAD: Final = 3.0
_COPPER: Final = 235.0  # its resistance would vanish at minus this many °C
_RATED_AMBIENT: Final = 20.0
_HOTTEST: Final = 200.0  # protection has tripped long before
# A town's demand by the hour, from its least at night (-1) to its evening peak (1).
_DAY_SHAPE: Final = (
    -0.6, -0.8, -0.95, -1.0, -0.95, -0.75, -0.3, 0.2, 0.45, 0.45, 0.4, 0.4,
    0.35, 0.25, 0.2, 0.25, 0.45, 0.8, 1.0, 0.95, 0.7, 0.4, 0.05, -0.35,
)  # fmt: skip

_PerUnit = Annotated[float, Field(ge=0, le=_MOST_LOAD)]
_Degrees = Annotated[float, Field(ge=0, le=40)]


class Curve(NamedTuple):
    """A value over time, straight between its points."""

    times: Floats
    values: Floats

    def at(self, times: Floats) -> Floats:
        return np.interp(times, self.times, self.values)


def steps_over(start: float, end: float) -> Floats:
    return np.arange(start // STEP, end // STEP + 2) * STEP


def lagged(values: Floats, lag: float) -> Floats:
    """Return what follows values, one a step, with that time constant."""
    gain = -math.expm1(-STEP / lag) if lag else 1.0
    return np.fromiter(accumulate(values.tolist(), lambda now, target: now + gain * (target - now)), np.float64)


def _smooth_noise(times: Floats, lasting: float, seed: int, stream: int) -> Floats:
    """Return smooth noise of about unit size, whose moods last about so long. A longer run begins the same."""
    moods = np.random.RandomState([seed, stream]).standard_normal(int((times[-1] + _RUN_IN) / lasting) + 2)
    return np.interp(times + _RUN_IN, lasting * np.arange(len(moods)), moods) * math.sqrt(1.5)


class Overload(TimeWindow):
    load: _PerUnit


class LoadModel(Section):
    mean: _PerUnit = 0.65
    daily: Fraction = 0.3  # of the mean, either way
    weekend: Annotated[float, Field(ge=0, le=2)] = 0.85  # times a weekday's, on the sixth and seventh days
    variation: Fraction = 0.08
    file: FilePath | None = None  # a real curve, in place of all those
    column: str | None = None
    rated: float | None = Field(None, gt=0)  # the number in that column that is one per unit

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        of_file = {"file", "column", "rated"}
        if self.model_fields_set & of_file and not (self.file and self.model_fields_set <= of_file):
            raise ValueError("give either mean, daily, weekend and variation, or a file with its column and rated")
        return self

    def _recorded(self, file: Path, times: Floats) -> Curve:
        """It begins at the file's first row, and begins again when the file ends."""
        from edgephm.sources.files import read_log

        options = FileOptions(columns={"load": self.column} if self.column else {}, rated_load=self.rated)
        try:
            own, *others = read_log(file, options).readings.values()
        except InputError as error:
            raise InputError(
                f"{error}. In [plant.load], --column load is `column` and --rated-load is `rated`"
            ) from None
        log = Series.of([reading for reading in own if reading.values[LOAD] >= 0] or own).starting(0)
        if others or not log.span or "load" not in log.quantities:
            raise InputError(
                f"{file} should have one transformer's load at two times or more; see `column` and `rated`"
            )
        return Curve(times, np.interp(times, log.times, log.values[:, LOAD], period=log.span + log.interval))

    def curve(self, times: Floats, seed: int) -> Curve:
        if self.file:
            return self._recorded(self.file, times)
        day = np.interp(times / HOUR, np.arange(24), _DAY_SHAPE, period=24)
        week = np.interp(times / DAY, [0, 0.25, 5, 5.25], [self.weekend, 1, 1, self.weekend], period=7)
        chance = _smooth_noise(times, 2 * DAY, seed, 0) + 0.4 * _smooth_noise(times, HOUR, seed, 1)
        return Curve(times, self.mean * week * (1 + self.daily * day) * (1 + self.variation * chance))


class Weather(Section):
    mean: float = Field(15.0, ge=-30, le=40)  # °C
    daily: _Degrees = 4.0  # either way, warmest in the afternoon
    yearly: _Degrees = 8.0  # either way, warmest a quarter of a year after the start
    fronts: Annotated[float, Field(ge=0, le=10)] = 2.5  # a standard deviation, lasting days
    wind: Annotated[float, Field(ge=0, le=0.3)] = 0.05  # a standard deviation of the cooling
    sun: Fraction = 0.04  # of the rated losses, at noon on a clear day

    def ambient(self, times: Floats, seed: int) -> Floats:
        day, year = np.sin(math.tau * (times - 9 * HOUR) / DAY), np.sin(math.tau * times / YEAR)
        return self.mean + self.daily * day + self.yearly * year + self.fronts * _smooth_noise(times, 3 * DAY, seed, 2)

    def sunshine(self, times: Floats, seed: int) -> Floats:
        clear = np.clip(0.6 + 0.4 * _smooth_noise(times, DAY, seed, 3), 0, 1)
        return np.asarray(self.sun * clear * np.maximum(-np.cos(math.tau * times / DAY), 0))

    def draught(self, times: Floats, seed: int) -> Floats:
        return np.exp(self.wind * _smooth_noise(times, 12 * HOUR, seed, 4))


class Fans(Section):
    """A stage of cooling that the top oil switches."""

    on: float = Field(ge=0, le=120)
    off: float = Field(ge=0, le=120)
    share: Annotated[float, Field(gt=0, le=0.4)] = 0.25  # of the full cooling

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.off >= self.on:
            raise ValueError("off should be below on")
        return self


class CoolingLoss(Section):
    """Fans fail, a pump stops or a radiator's valve is shut."""

    at: Duration
    until: Duration | None = None
    loses: Annotated[float, Field(gt=0, le=0.9)] = 1 / 3  # of the heat that is shed at any one temperature

    def leaves(self, times: Floats) -> Floats:
        return 1 - self.loses * ((times >= self.at) & (times < (math.inf if self.until is None else self.until)))


class PlantState(NamedTuple):
    """A plant's true state at every step."""

    load: Curve
    ambient: Curve
    top_oil: Curve
    hot_spot: Curve


class Plant(Section):
    kv: float = Field(132.0, gt=0, le=1200)  # these two only for a meter that gives amperes or MVA
    mva: float = Field(60.0, gt=0, le=3000)
    top_oil_rise: float = Field(48.0, ge=10, le=80)  # K, at rated load with all its cooling
    hot_spot_rise: float = Field(24.0, ge=0, le=50)  # K over the top oil
    loss_ratio: float = Field(5.0, ge=1, le=30)
    oil_exponent: float = Field(0.85, ge=0.6, le=1)
    oil_time: Annotated[Duration, Field(ge=HOUR, le=DAY)] = 140 * MINUTE
    winding_time: Span = 9 * MINUTE
    load: LoadModel = Field(default_factory=LoadModel)
    weather: Weather = Field(default_factory=Weather)
    fans: list[Fans] = Field([], max_length=2)
    overload: list[Overload] = Field([], max_length=100)
    cooling_loss: list[CoolingLoss] = Field([], max_length=100)

    @property
    def rating(self) -> Rating:
        return Rating.of(Nameplate(kv=self.kv, mva=self.mva))

    def run(self, duration: float, seed: int, load: Curve | None = None) -> PlantState:
        """`load`, in per unit and timed from zero, takes the place of the plant's own curve."""
        times = steps_over(-_RUN_IN, duration)
        demand = self._overloaded(times, (load or self.load.curve(times, seed)).at(times))
        ambient = self.weather.ambient(times, seed)
        gradient = lagged(self.hot_spot_rise * demand**1.6, self.winding_time)
        cooling = np.prod([self.weather.draught(times, seed), *(loss.leaves(times) for loss in self.cooling_loss)], 0)
        top_oil = self._top_oil(demand, ambient, gradient, cooling, self.weather.sunshine(times, seed))
        return PlantState(*(Curve(times, values) for values in (demand, ambient, top_oil, top_oil + gradient)))

    def _overloaded(self, times: Floats, load: Floats) -> Floats:
        for overload in self.overload:
            load = np.where(overload.covers(times), overload.load, load)
        return np.clip(load, 0, _MOST_LOAD)

    def _top_oil(self, load: Floats, ambient: Floats, gradient: Floats, cooling: Floats, sun: Floats) -> Floats:
        """Heat made and shed are in parts of the rated losses."""
        rated_copper = _COPPER + _RATED_AMBIENT + self.top_oil_rise + self.hot_spot_rise
        copper_losses = self.loss_ratio * load**2 / (1 + self.loss_ratio) / rated_copper
        other_heat = 1 / (1 + self.loss_ratio) + sun
        rated_rise, power, warming = self.top_oil_rise, 1 / self.oil_exponent, STEP / self.oil_time
        oil, temperatures, are_on = float(ambient[0]), [], [False] * len(self.fans)
        steps = np.c_[copper_losses, other_heat, ambient, gradient, cooling].tolist()
        for copper, other, air, above_oil, available in steps:
            working = 1.0
            for stage, fans in enumerate(self.fans):
                are_on[stage] = oil >= (fans.off if are_on[stage] else fans.on)
                working -= 0 if are_on[stage] else fans.share
            shed = available * working * math.copysign(abs((oil - air) / rated_rise) ** power, oil - air)
            oil = min(oil + warming * rated_rise * (copper * (_COPPER + oil + above_oil) + other - shed), _HOTTEST)
            temperatures.append(oil)
        return np.array(temperatures)
