"""A scenario: one transformer, what goes wrong in it, and the monitor that watches it."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Final, Self

import numpy as np
from pydantic import Field, model_validator

from edgephm.config.section import Section, load
from edgephm.errors import InputError, did_you_mean
from edgephm.reading import LOAD, MAX_PPM
from edgephm.times import iso, spoken
from edgephm_sim.modbus import LineFaults
from edgephm_sim.monitor import MonitorModel
from edgephm_sim.oil import GasSource, OilModel
from edgephm_sim.plant import LONGEST, Curve, Plant
from edgephm_sim.series import Floats, Series, Span

BUILT_IN: Final = Path(__file__).with_name("scenarios")
TRACE_START: Final = datetime(2025, 1, 1, tzinfo=UTC).timestamp()  # fixed, so that a trace is the same every time
MAX_READINGS: Final = 1_000_000
MAX_SEED: Final = 2**32 - 1
_OVERLAY_DECIMALS: Final = 2  # as fine as any monitor


class Scenario(Section):
    description: str = ""
    seed: int = Field(1, ge=0, le=MAX_SEED)
    duration: Span
    oil: OilModel = Field(default_factory=OilModel)
    plant: Plant | None = None
    source: list[GasSource] = Field([], max_length=100)
    monitor: MonitorModel = Field(default_factory=MonitorModel)
    line: LineFaults = Field(default_factory=LineFaults)  # over Modbus only

    @model_validator(mode="after")
    def _not_too_long(self) -> Self:
        if self.duration / self.monitor.cycle >= MAX_READINGS:
            raise ValueError(f"that is over {MAX_READINGS:,} readings: shorten duration or lengthen monitor.cycle")
        if self.duration > LONGEST and (self.plant or any(source.lag for source in self.source)):
            raise ValueError(f"with a [plant] or a lag, duration is at most {spoken(LONGEST)}")
        if not self.plant and any(source.load_exponent for source in self.source):
            raise ValueError("a source with a load_exponent needs a [plant], which has the load")
        return self

    def series(self) -> Series:
        """Return all that the monitor reports, timed from zero."""
        return self.series_at(np.arange(self.duration // self.monitor.cycle + 1) * self.monitor.cycle)

    def series_at(self, elapsed: Floats) -> Series:
        monitor, running = self.monitor, self.plant.run(elapsed[-1], self.seed) if self.plant else None
        if running and "measures" not in monitor.model_fields_set:
            monitor = monitor.model_copy(update={"measures": [*monitor.measures, "load", "ambient_temp"]})
        return Series(elapsed, monitor.measure(elapsed, self.oil.contents(elapsed, self.source, running), self.seed))

    def measuring(self, quantities: Iterable[str]) -> Self:
        """Return the same scenario with a monitor of other quantities. One of load or heat brings a plant."""
        monitor = self.monitor.model_copy(update={"measures": list(quantities)})
        needs_plant = {"load", "ambient_temp", "winding_temp"}.intersection(
            monitor.measures
        ) and self.duration <= LONGEST
        return self.model_copy(update={"monitor": monitor, "plant": self.plant or (Plant() if needs_plant else None)})

    def laid_over(self, log: Series, start: float) -> Series:
        """Return a real log with the gas of this scenario's sources added, their times counted from `start`."""
        if not self.source:
            raise InputError("the scenario has no [[source]] of gas to lay over the log")
        if (begins := start + min(source.at for source in self.source)) >= log.times[-1]:
            raise InputError(
                f"the fault begins at {iso(begins)}, but the log ends at {iso(log.times[-1])}; see --start"
            )
        log, load = self._with_load(log, start)
        added = np.sum([source.made_by(log.times - start, load) for source in self.source], axis=0)
        total = np.minimum(np.maximum(log.values, 0) + added, MAX_PPM).round(_OVERLAY_DECIMALS)
        # A monitor that reports nothing but zeros would not have seen the fault either.
        measuring = (log.values[:, :LOAD] > 0).any(axis=1, keepdims=True)
        detected = total >= -log.values
        return Series(log.times, np.where((added > 0) & measuring & detected, total, log.values))

    def _with_load(self, log: Series, start: float) -> tuple[Series, Curve | None]:
        """A log's own load stands. One without takes the plant's."""
        if (known := ~np.isnan(log.values[:, LOAD])).any():
            return log, Curve(log.times[known] - start, log.values[known, LOAD])
        if not self.plant:
            return log, None
        load, values = self.plant.run(min(log.times[-1] - start, LONGEST), self.seed).load, log.values.copy()
        values[:, LOAD] = np.where(log.times >= start, load.at(log.times - start).round(_OVERLAY_DECIMALS), np.nan)
        return Series(log.times, values), load


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_scenario(name_or_path: str) -> Scenario:
    names = built_in_names()
    if name_or_path in names:
        return load(Scenario, BUILT_IN / f"{name_or_path}.toml")
    path = Path(name_or_path)
    if path.suffix or len(path.parts) > 1:
        return load(Scenario, path)
    hint = did_you_mean(name_or_path, names) or "; `edgephm simulate --list` names them"
    raise InputError(f"no scenario is called {name_or_path!r}{hint}")
