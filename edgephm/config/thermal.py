"""How a transformer heats up, and what its insulation is like: the tables `thermal` and `insulation`."""

from typing import Annotated, Final, Literal, NamedTuple, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from edgephm.config.section import Duration, Section
from edgephm.times import DAY, HOUR, MINUTE

Cooling = Literal["distribution", "ONAN", "ONAF", "OF", "OD"]
DpFormula = Literal["chendong", "stebbins", "de-pablo", "pahlavanpour"]


class ThermalConstants(NamedTuple):
    """The last three are only examples, each giving a hot spot of 98 °C at rated load and 20 °C."""

    x: float
    y: float
    k11: float
    k21: float
    k22: float
    oil_time_constant: float
    winding_time_constant: float
    top_oil_rise: float
    hot_spot_rise: float
    loss_ratio: float


# IEC 60076-7:2005
GUIDE: Final[dict[Cooling, ThermalConstants]] = {
    "distribution": ThermalConstants(0.8, 1.6, 1, 1, 2, 180 * MINUTE, 4 * MINUTE, 55, 23, 5),
    "ONAN": ThermalConstants(0.8, 1.3, 0.5, 2, 2, 210 * MINUTE, 10 * MINUTE, 52, 26, 6),
    "ONAF": ThermalConstants(0.8, 1.3, 0.5, 2, 2, 150 * MINUTE, 7 * MINUTE, 52, 26, 6),
    "OF": ThermalConstants(1, 1.3, 1, 1.3, 1, 90 * MINUTE, 7 * MINUTE, 56, 22, 6),
    "OD": ThermalConstants(1, 2, 1, 1, 1, 90 * MINUTE, 7 * MINUTE, 49, 29, 6),
}
_MOST_HOT_SPOT_RISE: Final = 55


def _cooling(code: object) -> object:
    """Take a nameplate's code, such as OFAF or KNAN, for its row of the guide."""
    if not isinstance(code, str):
        return code
    if code.lower() == "distribution":
        return code.lower()
    as_oil = code.upper().replace("K", "O", 1)
    return as_oil[:2] if as_oil[:2] in GUIDE and as_oil[2:] in ("AN", "AF", "WF") else as_oil


def _over_top_oil(rise: float) -> float:
    if rise > _MOST_HOT_SPOT_RISE:
        raise ValueError("should be the rise over the top oil, not over the ambient: subtract top_oil_rise")
    return rise


def _rising(limits: tuple[float, ...]) -> tuple[float, ...]:
    if sorted(limits) != list(limits):
        raise ValueError("should be in rising order")
    return limits


_Limit = Annotated[float, Field(ge=50, le=220)]


class ThermalSettings(Section):
    cooling: Annotated[Cooling, BeforeValidator(_cooling)] | None = None
    top_oil_rise: float | None = Field(None, ge=10, le=120)  # K over the ambient, at rated load
    hot_spot_rise: Annotated[float, Field(ge=1), AfterValidator(_over_top_oil)] | None = None
    loss_ratio: float | None = Field(None, gt=0, le=1000)  # load loss over no-load loss
    paper: Literal["kraft", "upgraded"] = "kraft"
    oil_temp_is_top: bool | None = None  # unless this is stated it is taken to be, but load and ambient may object

    x: float | None = Field(None, ge=0.5, le=1.2)
    y: float | None = Field(None, ge=0.5, le=2.5)
    k11: float | None = Field(None, ge=0.1, le=2)
    k21: float | None = Field(None, ge=1, le=5)
    k22: float | None = Field(None, ge=0.5, le=5)
    oil_time_constant: Annotated[Duration, Field(ge=HOUR / 2, le=DAY)] | None = None
    winding_time_constant: Annotated[Duration, Field(ge=MINUTE, le=HOUR)] | None = None

    # Of normal cyclic loading, a long emergency and a short one.
    hot_spot_limits: Annotated[tuple[_Limit, _Limit, _Limit], AfterValidator(_rising)] = (120, 140, 160)
    top_oil_limits: Annotated[tuple[_Limit, _Limit], AfterValidator(_rising)] = (105, 115)
    max_load: float = Field(1.5, ge=0.5, le=3)  # that bushings, leads and tap changer allow

    @model_validator(mode="after")
    def _has_cooling(self) -> Self:
        if not self.cooling and any(getattr(self, name) for name in ThermalConstants._fields):
            raise ValueError(f"cooling is missing: one of {', '.join(GUIDE)}")
        return self

    @property
    def constants(self) -> ThermalConstants:
        stated = self.model_dump(include=set(ThermalConstants._fields), exclude_none=True)
        return GUIDE[self.cooling or "ONAN"]._replace(**stated)


class Saturation(Section):
    """The oil holds 10^(a - b/T) ppm of water at T kelvin."""

    a: float = Field(ge=3, le=10)
    b: float = Field(ge=300, le=2500)


class InsulationSettings(Section):
    saturation: Saturation | None = None  # by default that of the fluid
    cooled_to: float = Field(20.0, ge=-50, le=40)  # °C, unless the measured ambient is lower
    pressure: float = Field(760.0, ge=400, le=2000)  # torr, at the hot spot
    gas_content: float = Field(8.0, ge=0, le=12)  # percent of the oil's volume
    dp_formulas: tuple[DpFormula, ...] = Field(get_args(DpFormula), min_length=1)
