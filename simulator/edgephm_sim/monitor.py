"""What a simulated monitor makes of the truth: its cycle, noise and detection limits, and its ways of being wrong."""

from typing import Annotated, Final

import numpy as np
from pydantic import Field

from edgephm.config.section import Duration, Section
from edgephm.reading import ABSENT, GASES, KEY_GASES, LOAD, MAX_PPM, MONITORED, OPERATING, QUANTITIES
from edgephm.times import DAY, HOUR
from edgephm_sim.oil import Ppm
from edgephm_sim.series import Dissolved, Floats, Fraction, Quantity, Span, TimeWindow, columns_of, row_of

# Standard deviations and limits in ppm (or the quantity's own unit), of the order that multi-gas monitors show.
_NOISE: Final = {
    "h2": 1.5, "ch4": 0.8, "c2h6": 0.8, "c2h4": 0.5, "c2h2": 0.1, "co": 2, "co2": 15, "o2": 150, "n2": 400,
    "water": 0.2, "oil_temp": 0.3, "load": 0.002, "ambient_temp": 0.3, "winding_temp": 0.5, "water_rs": 0.1,
}  # fmt: skip
_DETECTION_LIMITS: Final = {"h2": 2, "ch4": 1, "c2h6": 1, "c2h4": 1, "c2h2": 0.5, "co": 2, "co2": 10}
_DECIMALS: Final = 1
_LOAD_DECIMALS: Final = 3

_MOST_OF_A_KIND: Final = 100
Offsets = dict[Dissolved, Annotated[float, Field(ge=-MAX_PPM, le=MAX_PPM)]]


class Freeze(TimeWindow):
    gases: list[Quantity] = Field(list(QUANTITIES), min_length=1)

    def distort(self, elapsed: Floats, values: Floats) -> None:
        rows = np.flatnonzero(self.covers(elapsed))
        columns = columns_of(self.gases)
        values[rows] = np.where(columns, values[rows[:1]], values[rows])


class Spike(Section):
    """One reading, the first from `at` on, is too high."""

    at: Duration
    adds: Offsets

    def distort(self, elapsed: Floats, values: Floats) -> None:
        values[np.flatnonzero(elapsed >= self.at)[:1]] += row_of(self.adds)


class CalibrationStep(Section):
    """The calibration changes for good, as it can after service."""

    at: Duration
    gain: float = Field(1.0, gt=0, le=100)  # of every gas
    adds: Offsets = {}

    def distort(self, elapsed: Floats, values: Floats) -> None:
        later = elapsed >= self.at
        values[later] = values[later] * np.where(columns_of(GASES), self.gain, 1.0) + row_of(self.adds)


class WarmUp(Section):
    """After a start, the gases climb from nothing to their true values."""

    at: Duration = 0.0
    lasts: Span = 2 * DAY  # until they are within 2%

    def distort(self, elapsed: Floats, values: Floats) -> None:
        later = elapsed >= self.at
        reached = 1 - 0.02 ** ((elapsed[later] - self.at) / self.lasts)
        values[np.ix_(later, columns_of(GASES))] *= reached[:, None]


class MonitorModel(Section):
    cycle: Annotated[Duration, Field(ge=1)] = HOUR
    measures: list[Quantity] = Field([*KEY_GASES, "co", "co2", "water", "oil_temp"], min_length=1)
    noise: dict[Quantity, Ppm] = {}
    relative_noise: Fraction = 0.01
    detection_limits: dict[Dissolved, Ppm] = {}
    spike: list[Spike] = Field([], max_length=_MOST_OF_A_KIND)
    step: list[CalibrationStep] = Field([], max_length=_MOST_OF_A_KIND)
    warm_up: list[WarmUp] = Field([], max_length=_MOST_OF_A_KIND)
    freeze: list[Freeze] = Field([], max_length=_MOST_OF_A_KIND)
    zeros: list[TimeWindow] = Field([], max_length=_MOST_OF_A_KIND)
    outage: list[TimeWindow] = Field([], max_length=_MOST_OF_A_KIND)

    def measure(self, elapsed: Floats, truth: Floats, seed: int) -> Floats:
        """Return what the monitor reports of the true values at those times."""
        values = truth.copy()
        errors: list[CalibrationStep | WarmUp | Spike] = [*self.step, *self.warm_up, *self.spike]
        for error in errors:
            error.distort(elapsed, values)
        values = self._resolved(self._noisy(values, seed))
        for freeze in self.freeze:
            freeze.distort(elapsed, values)
        for window in self.zeros:
            values[window.covers(elapsed)] = 0.0
        values[:, ~columns_of(self.measures)] = ABSENT
        for window in self.outage:
            values[window.covers(elapsed)] = ABSENT
        return values

    def _noisy(self, values: Floats, seed: int) -> Floats:
        spread = np.hypot(row_of(_NOISE | self.noise), self.relative_noise * values)
        # RandomState is the one generator whose numbers NumPy promises never to change.
        random = np.random.RandomState(seed)
        widths = len(MONITORED), len(QUANTITIES) - len(MONITORED)  # drawn apart, so a new quantity changes no gas
        noisy: Floats = values + spread * np.hstack([random.standard_normal((len(values), each)) for each in widths])
        return noisy

    def _resolved(self, values: Floats) -> Floats:
        limits = row_of(_DETECTION_LIMITS | self.detection_limits)
        limits[columns_of([name for name in OPERATING if name.endswith("_temp")])] = -np.inf
        rounded = np.minimum(values, MAX_PPM).round(_DECIMALS)
        rounded[:, LOAD] = values[:, LOAD].round(_LOAD_DECIMALS)
        return np.where(rounded < limits, 0.0 - limits, rounded) + 0.0  # the sum turns -0.0 into 0.0
