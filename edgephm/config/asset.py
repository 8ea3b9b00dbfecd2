"""What a diagnosis needs to know about the transformer itself."""

from typing import Literal

from pydantic import Field

from edgephm.config.section import Section


class Asset(Section):
    fluid: Literal["mineral", "soybean-ester", "sunflower-ester", "synthetic-ester", "silicone"] = "mineral"
    tap_changer_shares_oil: bool = False
    built: int | None = Field(None, ge=1900, le=2200)  # a year rather than an age, which would go stale
    sealed: bool | None = None  # stands in for O2/N2 where that is not measured
