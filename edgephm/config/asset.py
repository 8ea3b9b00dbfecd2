"""What is known of the transformer itself."""

import math
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from edgephm.config.section import Section
from edgephm.config.thermal import InsulationSettings, ThermalSettings
from edgephm.reading import MAX_PPM

Fluid = Literal["mineral", "soybean-ester", "sunflower-ester", "synthetic-ester", "silicone"]
LimitedGas = Literal["h2", "ch4", "c2h6", "c2h4", "c2h2", "co", "co2"]
_Ppm = Annotated[float, Field(gt=0, le=MAX_PPM)]
_CRITICALITY = {"low": 2, "medium": 3, "high": 4}


class GasLimits(Section):
    """The owner's limits for one gas, in place of those of IEEE C57.104."""

    typical: _Ppm | None = None  # Table 1
    high: _Ppm | None = None  # Table 2
    change: _Ppm | None = None  # Table 3: between laboratory samples
    rate: _Ppm | None = None  # Table 4: a year, over laboratory samples

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.typical and self.high and self.typical > self.high:
            raise ValueError("typical should not be above high")
        return self


def _one_line(text: str) -> str:
    if not " ".join(text.split()).isprintable():
        raise ValueError("should hold no control characters")
    return " ".join(text.split())


def _criticality(value: object) -> object:
    if isinstance(value, str) and value.lower() not in _CRITICALITY:
        raise ValueError(f"should be 1 (least) to 5 (most), or one of {', '.join(_CRITICALITY)}")
    return _CRITICALITY[value.lower()] if isinstance(value, str) else value


_Text = Annotated[str, Field(max_length=200, coerce_numbers_to_str=True), AfterValidator(_one_line)]


class Nameplate(Section):
    """Which transformer it is, and its rating. No gas limit depends on these."""

    description: _Text | None = None
    site: _Text | None = None
    serial: _Text | None = None
    kv: float | None = Field(None, gt=0, le=1200)  # of the highest-voltage winding, between phases
    mva: float | None = Field(None, gt=0, le=3000)  # with all its cooling running
    amps: float | None = Field(None, gt=0, le=200_000)  # rated current where it is metered, if not on the `kv` winding
    criticality: Annotated[int, BeforeValidator(_criticality), Field(ge=1, le=5)] = 3  # 5 matters most

    @property
    def rated_amps(self) -> float | None:
        if self.amps or not (self.mva and self.kv):
            return self.amps
        return 1000 * self.mva / (math.sqrt(3) * self.kv)


class Asset(Nameplate):
    fluid: Fluid = "mineral"
    tap_changer_shares_oil: bool = False
    built: int | None = Field(None, ge=1900, le=2200)  # a year rather than an age, which would go stale
    sealed: bool | None = None  # stands in for O2/N2 where that is not measured
    limits: dict[LimitedGas, GasLimits] = {}
    thermal: ThermalSettings = Field(default_factory=ThermalSettings)
    insulation: InsulationSettings = Field(default_factory=InsulationSettings)
