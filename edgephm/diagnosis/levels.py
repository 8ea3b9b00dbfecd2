"""Detect first, name second: the IEEE status of one reading, and whether its gas is abnormal enough for a name."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.config.asset import Asset
from edgephm.diagnosis.limits import HIGH, LIMITED_GASES, TYPICAL, limit_table
from edgephm.jit import kernel
from edgephm.reading import C2H2, C2H4, C2H6, CH4, H2, LAB_ACCURACY, Instrument

CLEARLY_TYPICAL, CLEARLY_HIGH = 2, 3  # follow TYPICAL and HIGH: the least readings that surely exceed them
NO_STATUS: Final = 0

# A laboratory's, and assumed of a monitor that states none: its detection limit in service, or a share.
_USUAL_ACCURACY: Final = {
    gas: (ppm, LAB_ACCURACY) for gas, ppm in zip(LIMITED_GASES, (5, 1, 1, 1, 1, 25, 25), strict=True)
}
# IEC 60599's typical range for acetylene starts here when the tap changer shares the oil.
_SHARED_OIL_C2H2: Final = 60.0
# Methane and ethane are in company once hydrogen or ethylene reaches this much of its typical level.
_COMPANY: Final = 0.5
NATURAL_ESTERS: Final = ("soybean-ester", "sunflower-ester")


def gas_levels(asset: Asset, instrument: Instrument) -> NDArray[np.float64]:
    """Return the levels that each gas is compared with, as [limit_column, TYPICAL to CLEARLY_HIGH, gas]."""
    limits = limit_table(asset)[:, [TYPICAL, HIGH]]
    normal = limits.copy()
    if asset.tap_changer_shares_oil and "c2h2" not in asset.limits:
        normal[:, :, C2H2] = _SHARED_OIL_C2H2
    if asset.fluid in NATURAL_ESTERS and "h2" not in asset.limits:
        normal[:, :, H2] = np.inf
    ppm, fraction = np.array([instrument.accuracy.get(gas, usual) for gas, usual in _USUAL_ACCURACY.items()]).T
    return np.ascontiguousarray(np.concatenate([limits, np.maximum(normal + ppm, normal / (1 - fraction))], axis=1))


@kernel()
def level_status(values: tuple[float, ...], levels: NDArray[np.float64], column: int, first: int, last: int) -> int:
    """Return the worst status among some gases, by Tables 1 and 2, which are all that apply to one sample."""
    status = NO_STATUS
    for gas in range(first, last + 1):
        if values[gas] > levels[column, HIGH, gas]:
            return 3
        if values[gas] > levels[column, TYPICAL, gas]:
            status = 2
        elif values[gas] <= levels[column, TYPICAL, gas]:  # not NaN
            status = max(status, 1)
    return status


@kernel()
def is_abnormal(values: tuple[float, ...], levels: NDArray[np.float64], column: int) -> bool:
    """Healthy oil builds up methane and ethane as it ages, so on their own they count only from the higher level."""
    in_company = False
    for gas in (H2, C2H4):
        in_company |= values[gas] > _COMPANY * levels[column, TYPICAL, gas]
    for gas in range(C2H2 + 1):
        alone = gas in (CH4, C2H6) and not in_company
        if values[gas] > levels[column, CLEARLY_HIGH if alone else CLEARLY_TYPICAL, gas]:
            return True
    return False
