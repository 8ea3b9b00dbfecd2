"""Fixed limits, as a good commercial monitor treats levels: an alarm for each gas on each of IEEE Tables 1 and 2."""

from collections.abc import Iterator

import numpy as np
from edgephm_sim.series import Floats, Series

from edgephm.config.asset import Asset
from edgephm.diagnosis.limits import LIMITED_GASES, limits_for

_NO_JUMP = 0.75  # a reading alarms at once if the one before was at least this much of it
_READINGS_TO_CLEAR = 20
_LIMITS = limits_for(Asset())


def fixed_limit_alarms(log: Series) -> set[tuple[float, str, float]]:
    """Return the time, gas and limit of every alarm."""
    measuring = (log.values[:, : len(LIMITED_GASES)] > 0).any(axis=1)
    times, values = log.times[measuring], log.values[measuring]
    return {
        (float(times[row]), gas, limit)
        for index, gas in enumerate(LIMITED_GASES)
        for limit in (_LIMITS.typical[index], _LIMITS.high[index])
        for row in _raised(values[:, index], limit)
    }


def _raised(levels: Floats, limit: float) -> Iterator[int]:
    over = np.flatnonzero(levels > limit)
    for spell in np.split(over, np.flatnonzero(np.diff(over) > _READINGS_TO_CLEAR) + 1):
        before = levels[np.maximum(spell - 1, 0)]
        yield from spell[(before > limit) | (before >= _NO_JUMP * levels[spell])][:1].tolist()
