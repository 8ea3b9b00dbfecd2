"""What a diagnosis needs to know about the transformer itself."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from edgephm.config.section import Section
from edgephm.reading import MAX_PPM

Fluid = Literal["mineral", "soybean-ester", "sunflower-ester", "synthetic-ester", "silicone"]
LimitedGas = Literal["h2", "ch4", "c2h6", "c2h4", "c2h2", "co", "co2"]
_Ppm = Annotated[float, Field(gt=0, le=MAX_PPM)]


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


class Asset(Section):
    fluid: Fluid = "mineral"
    tap_changer_shares_oil: bool = False
    built: int | None = Field(None, ge=1900, le=2200)  # a year rather than an age, which would go stale
    sealed: bool | None = None  # stands in for O2/N2 where that is not measured
    limits: dict[LimitedGas, GasLimits] = {}
