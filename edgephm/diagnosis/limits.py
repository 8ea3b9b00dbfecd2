"""IEEE C57.104-2019 Tables 1 to 4, and the limits that they give one transformer.

A value is over a limit only when it exceeds it. Infinity stands for no limit.
"""

import math
from typing import Final

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from edgephm.config.asset import Asset, GasLimits
from edgephm.reading import ABSENT, C2H6, CO, CO2, GASES, INDEX
from edgephm.times import YEAR

LIMITED_GASES: Final = GASES[: CO2 + 1]
TYPICAL, HIGH, CHANGE, SHORT_RATE, LONG_RATE = range(5)

_SEALED_O2_N2: Final = 0.2
_AGES: Final = 4  # unknown, under 10 years, 10 to 30, over 30

# A row for each of LIMITED_GASES. The left half is for O2/N2 up to 0.2 and the right half for above, each by age.
_TABLE_1: Final = (
    (80, 75, 75, 100, 40, 40, 40, 40),
    (90, 45, 90, 110, 20, 20, 20, 20),
    (90, 30, 90, 150, 15, 15, 15, 15),
    (50, 20, 50, 90, 50, 25, 60, 60),
    (1, 1, 1, 1, 2, 2, 2, 2),
    (900, 900, 900, 900, 500, 500, 500, 500),
    (9000, 5000, 10000, 10000, 5000, 3500, 5500, 5500),
)
_TABLE_2: Final = (
    (200, 200, 200, 200, 90, 90, 90, 90),
    (150, 100, 150, 200, 50, 60, 60, 30),  # the 30 is as published
    (175, 70, 175, 250, 40, 30, 40, 40),
    (100, 40, 95, 175, 100, 80, 125, 125),
    (2, 2, 2, 4, 7, 7, 7, 7),
    (1100, 1100, 1100, 1100, 600, 600, 600, 600),
    (12500, 7000, 14000, 14000, 7000, 5000, 8000, 8000),
)
# These do not depend on age. Acetylene's zero means "any increase".
_TABLE_3: Final = ((40, 25), (30, 10), (25, 7), (20, 20), (0, 0), (250, 175), (2500, 1750))
_TABLE_4_SHORT: Final = ((50, 25), (15, 4), (15, 3), (10, 7), (0, 0), (200, 100), (1750, 1000))
_TABLE_4_LONG: Final = ((20, 10), (10, 3), (9, 2), (7, 5), (0, 0), (100, 80), (1000, 800))
_AGELESS: Final = np.repeat([_TABLE_3, _TABLE_4_SHORT, _TABLE_4_LONG], _AGES, axis=2)
_IEEE_LIMITS: Final = np.concatenate([[_TABLE_1, _TABLE_2], _AGELESS], dtype=np.float64).transpose(2, 0, 1).copy()

# Esters and silicone give these off when healthy, so no mineral-oil limit is borrowed for them.
_FLUID_GASES: Final = [C2H6, CO, CO2]


class Limits(Struct, frozen=True):
    """One transformer's limits, each in the order of LIMITED_GASES."""

    typical: tuple[float, ...]  # Table 1: the 90th percentile, ppm
    high: tuple[float, ...]  # Table 2: the 95th percentile, ppm
    change: tuple[float, ...]  # Table 3: ppm between consecutive laboratory samples
    short_rate: tuple[float, ...]  # Table 4: ppm a year over 4 to 9 months
    long_rate: tuple[float, ...]  # Table 4: ppm a year over 10 to 24 months
    borrowed: bool  # from mineral oil for another fluid, which whoever shows them must say


def limits_for(asset: Asset, time: float | None = None, o2: float = ABSENT, n2: float = ABSENT) -> Limits:
    column = limit_column(o2, n2, ABSENT if time is None else time, bool(asset.sealed), asset.built or ABSENT)
    typical, high, change, short_rate, long_rate = map(tuple, limit_table(asset)[column].tolist())
    return Limits(typical, high, change, short_rate, long_rate, borrowed=asset.fluid != "mineral")


def limit_table(asset: Asset) -> NDArray[np.float64]:
    """Return every limit that a transformer could meet, as [limit_column, TYPICAL to LONG_RATE, gas]."""
    table = _IEEE_LIMITS.copy()
    if asset.fluid != "mineral":
        table[:, :, _FLUID_GASES] = math.inf
    for gas, own in asset.limits.items():
        _override(table[:, :, INDEX[gas]], own)
    return table


def _override(limits: NDArray[np.float64], own: GasLimits) -> None:
    """Where the owner gives one level, the other follows as far as it must to keep their order."""
    if own.typical:
        limits[:, TYPICAL] = own.typical
        limits[:, HIGH] = np.maximum(limits[:, HIGH], own.typical)
    if own.high:
        limits[:, HIGH] = own.high
        limits[:, TYPICAL] = np.minimum(limits[:, TYPICAL], own.high)
    if own.change:
        limits[:, CHANGE] = own.change
    if own.rate:
        limits[:, [SHORT_RATE, LONG_RATE]] = own.rate


def limit_column(o2: float, n2: float, time: float, sealed: bool, built: float) -> int:
    """Choose the tables' column; NaN is unknown. Plain enough for `kernel` to compile."""
    if n2 > 0 and not math.isnan(o2):
        sealed = abs(o2) <= _SEALED_O2_N2 * n2
    years = 1970 + time / YEAR - built
    age = 0 if not years >= 0 else 1 if years < 10 else 2 if years < 31 else 3
    return age if sealed else _AGES + age
