"""A transformer's alarm settings: `[transformers.NAME.alarms]`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from edgephm.config.section import Duration, Section
from edgephm.reading import MAX_PPM

_Ppm = Annotated[float, Field(gt=0, le=MAX_PPM)]


class WaterLimits(Section):
    advisory: _Ppm
    warning: _Ppm

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.advisory > self.warning:
            raise ValueError("advisory should not be above warning")
        return self


class AlarmSettings(Section):
    # The expected time between readings; by default the profile's cycle, or learned.
    interval: Annotated[Duration, Field(gt=0)] | None = None
    sensitivity: float = Field(1.0, ge=0.1, le=4)  # 2 halves the rise that alarms, 0.5 doubles it
    extreme: dict[Literal["h2", "ch4", "c2h6", "c2h4", "c2h2"], _Ppm] = {}  # the levels that are critical
    water: WaterLimits | None = None  # by default those of the fluid
