"""Knows a row whose figures stand in the wrong columns. The signs are strong, so as to doubt no true fault."""

from typing import Final

import numpy as np

from edgephm.reading import CO2, INDEX, N2, N_KEY_GASES, O2
from edgephm.sources.files.batch import Batch, Mask
from edgephm.sources.files.dates import Floats

_AS_MUCH_AS_AIR: Final = 5000  # ppm; no oil has less O2 and N2 together, unless it is fresh from the degasser
_LEAP: Final = np.log(2)
_LEAST_LEAPS: Final = 4
_CLOSER: Final = 0.2  # of the distance between two rows, in logarithms of ppm


def slipped_rows(batch: Batch, columns: dict[str, int]) -> Mask:
    slipped, order = _lack_air(batch.values), [INDEX[name] for name in sorted(columns, key=columns.__getitem__)]
    for bulk in (CO2, N2):
        most = batch.values[:, bulk]
        for rows, step in ((np.arange(1, len(batch)), -1), (np.arange(len(batch) - 1), 1)):
            # Only where the gas that oil has most of is half gone, which no fault does.
            rows = rows[
                (most[rows + step] > 0) & ~(2 * most[rows] > most[rows + step]) & np.isfinite(batch.times[rows])
            ]
            rows = rows[np.fmax(batch.values[rows + step], 0).argmax(axis=1) == bulk]
            for row in rows[_are_shifted(batch.values[rows][:, order], batch.values[rows + step][:, order])].tolist():
                slipped[row] |= batch.names[row] == batch.names[row + step]
    return slipped


def _lack_air(values: Floats) -> Mask:
    """Air's figures under a fault gas, and next to none under O2 and N2.

    The same row is sound where air is given in percent, so it takes more O2 than N2, or other rows in ppm.
    """
    oxygen, nitrogen, greatest = values[:, O2], values[:, N2], np.fmax.reduce(values[:, :N_KEY_GASES], axis=1)
    air = oxygen + nitrogen
    lack_air = (greatest > _AS_MUCH_AS_AIR) & (air > 0) & (100 * air < greatest)
    return np.asarray(lack_air & ((oxygen > nitrogen) | (nitrogen > _AS_MUCH_AS_AIR).any()))


def _are_shifted(rows: Floats, neighbours: Floats) -> Mask:
    """Whether many values have leapt, and are far closer to the neighbour's if shifted back from some column on."""
    new, old = np.log1p(np.fmax(rows, 0)), np.log1p(np.fmax(neighbours, 0))
    apart = abs(new - old)
    shifts = np.array([abs(new[:, 1:] - old[:, :-1]), abs(new[:, :-1] - old[:, 1:])])
    before, after = (apart.cumsum(axis=1) - apart)[:, :-1], shifts[..., ::-1].cumsum(axis=2)[..., ::-1]
    are_closer = (before + after).min(axis=(0, 2), initial=np.inf) < _CLOSER * apart.sum(axis=1)
    return np.asarray(are_closer & (((apart > _LEAP) & (new > 0)).sum(axis=1) >= _LEAST_LEAPS))
