"""Normalised energy intensity."""

import math
from collections.abc import Sequence

from edgephm.reading import C2H2, C2H4, C2H6, CH4

_MICROLITRES_A_MILLIMOLE = 22400


def energy_intensity(levels: Sequence[float]) -> float | None:
    """Return the kJ/kL that it took to make the hydrocarbons, from their heats of formation in kJ/mol."""
    heat = 77.7 * levels[CH4] + 93.5 * levels[C2H6] + 104.1 * levels[C2H4] + 278.3 * levels[C2H2]
    return None if math.isnan(heat) else int(heat / _MICROLITRES_A_MILLIMOLE * 1e4 + 0.5) / 1e4
