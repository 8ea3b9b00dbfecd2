"""A transformer's alarm settings: `[transformers.NAME.alarms]`."""

from typing import Annotated, Final, Literal, Self

from pydantic import Field, model_validator

from edgephm.config.section import Duration, Section
from edgephm.reading import MAX_PPM

_Ppm = Annotated[float, Field(gt=0, le=MAX_PPM)]
_Percent = Annotated[float, Field(gt=0, le=100)]
POOR_WHEN_LOW: Final = ("bdv", "ift")


class WaterLimits(Section):
    advisory: _Ppm
    warning: _Ppm

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.advisory > self.warning:
            raise ValueError("advisory should not be above warning")
        return self

    @property
    def pair(self) -> tuple[float, float]:
        return self.advisory, self.warning


class PercentLimits(WaterLimits):
    advisory: _Percent
    warning: _Percent


class OilTestLimits(Section):
    """With neither limit, the test raises nothing."""

    advisory: float | None = Field(None, gt=0)
    warning: float | None = Field(None, gt=0)


class OilLimits(Section):
    """By default, those of the transformer's voltage and fluid."""

    bdv: OilTestLimits | None = None
    acidity: OilTestLimits | None = None
    ift: OilTestLimits | None = None
    tan_delta: OilTestLimits | None = None
    furfural: OilTestLimits | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        for name, limits in self:
            sign, side = (-1, "below") if name in POOR_WHEN_LOW else (1, "above")
            if limits and limits.advisory and limits.warning and sign * limits.advisory > sign * limits.warning:
                raise ValueError(f"the advisory for {name} should not be {side} its warning")
        return self


class AlarmSettings(Section):
    # The expected time between readings; by default the profile's cycle, or learned.
    interval: Annotated[Duration, Field(gt=0)] | None = None
    sensitivity: float = Field(1.0, ge=0.1, le=4)  # 2 halves the rise that alarms, 0.5 doubles it
    extreme: dict[Literal["h2", "ch4", "c2h6", "c2h4", "c2h2"], _Ppm] = {}  # the levels that are critical
    water: WaterLimits | None = None  # ppm; by default those of the fluid, and only where saturation is not known
    water_rs: PercentLimits = Field(default_factory=lambda: PercentLimits(advisory=30, warning=50))
    water_in_paper: PercentLimits = Field(default_factory=lambda: PercentLimits(advisory=4, warning=5))
    oil: OilLimits = Field(default_factory=OilLimits)
