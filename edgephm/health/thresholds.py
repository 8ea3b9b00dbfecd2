"""How much gas matters, in ppm: edgephm's own figures, beside the IEEE tables and a transformer's settings."""

from typing import Annotated, Final

import numpy as np

from edgephm.config.alarms import AlarmSettings
from edgephm.config.asset import Asset, Fluid
from edgephm.diagnosis.limits import CHANGE, HIGH, LIMITED_GASES, TYPICAL, limit_table
from edgephm.health.layout import Array, Flag, Float, Record, Time, allocate
from edgephm.health.memory import PerGas, PerKeyGas
from edgephm.reading import C2H2, C2H4, KEY_GASES, Instrument

# fmt: off
#                      H2   CH4  C2H6  C2H4  C2H2  CO   CO2
LEAST_RISE: Final =   (5.5,  3,    3,    2,    1.2,  20,  200)  # below this, no rise counts however clean the data
LARGE_RISE: Final =   (40,   20,   20,   20,   3)              # between two readings
GRAVE_RISE: Final =   (1000, 300,  300,  200,  10)             # within the fast spans
EXTREME: Final =      (1800, 1000, 1000, 500,  35)             # a level
# fmt: on

WATER_LIMITS: Final[dict[Fluid, tuple[float, float]]] = {  # advisory, warning
    "mineral": (20, 30),
    "soybean-ester": (200, 300),
    "sunflower-ester": (200, 300),
    "synthetic-ester": (400, 600),
    "silicone": (70, 100),
}

_LEAST_ACETYLENE_CREEP: Final = 1.5  # Table 3 says "any increase", which no instrument can honour
_ETHYLENE_CREEP_SHARE: Final = 0.4  # of Table 3, since ethylene means hot metal
_SHARED_OIL_FACTOR: Final = 10.0  # a tap changer makes acetylene whenever it switches
_EXTREME_OVER_HIGH: Final = 2.0  # at the least, where the owner has raised the high limit
_COLUMNS: Final = len(limit_table(Asset()))


class Column(Record):
    """The limits that depend on O2/N2 and age."""

    typical: PerGas
    high: PerGas
    creep: PerGas  # a rise that counts however long it took


class Thresholds(Record):
    built: Time
    sealed: Flag
    shared_oil: Flag
    sensitivity: Float
    water_advisory: Float
    water_warning: Float
    least: PerGas
    accuracy: PerGas  # the monitor's, where it states one
    large: PerKeyGas
    grave: PerKeyGas
    extreme: PerKeyGas
    columns: Annotated[Array[Column], _COLUMNS]


def thresholds_for(settings: AlarmSettings, asset: Asset, instrument: Instrument) -> Array[Thresholds]:
    table = limit_table(asset)
    leeway = np.ones(len(LIMITED_GASES))
    leeway[C2H2] = _SHARED_OIL_FACTOR if asset.tap_changer_shares_oil else 1.0
    scale, key = leeway / settings.sensitivity, slice(len(KEY_GASES))

    creep = table[:, CHANGE].copy()
    creep[:, C2H4] *= _ETHYLENE_CREEP_SHARE
    creep[:, C2H2] = np.maximum(creep[:, C2H2], _LEAST_ACETYLENE_CREEP)
    extreme = np.maximum(
        EXTREME * leeway[key], _EXTREME_OVER_HIGH * np.nan_to_num(table[:, HIGH, key], posinf=0).max(0)
    )
    water = (settings.water.advisory, settings.water.warning) if settings.water else WATER_LIMITS[asset.fluid]

    thresholds = allocate(Thresholds)
    fields = np.asarray(thresholds)
    fields["built"], fields["sealed"] = asset.built or np.nan, bool(asset.sealed)
    fields["shared_oil"], fields["sensitivity"] = asset.tap_changer_shares_oil, settings.sensitivity
    fields["water_advisory"], fields["water_warning"] = water
    fields["least"], fields["large"] = LEAST_RISE * scale, LARGE_RISE * scale[key]
    fields["grave"] = GRAVE_RISE * leeway[key]
    fields["accuracy"] = [instrument.accuracy.get(gas, (0.0, 0.0))[0] for gas in LIMITED_GASES]
    own_extremes: dict[str, float] = {gas: ppm for gas, ppm in settings.extreme.items()}  # noqa: C416
    fields["extreme"] = [own_extremes.get(gas, usual) for gas, usual in zip(KEY_GASES, extreme, strict=True)]
    columns = fields["columns"]
    columns["typical"], columns["high"], columns["creep"] = table[:, TYPICAL], table[:, HIGH], creep * scale
    return thresholds
