"""The ledger of the paper's life: a row for each period, which is a day at first and widens with its age.

It outlives the readings. Relearning can rewrite the periods whose readings are still stored, and leave the rest.
"""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.times import DAY

FIRST_DAY, USED, COVERED = range(3)  # the columns: days since 1970, and hours
Ledger = NDArray[np.float32]

_MOST_ROWS: Final = 64
_AGE_TO_WIDTH: Final = 3
_WIDTHS: Final = 2.0 ** np.arange(14)[:, None]  # days; so each period lies within one of every greater width
_ROUNDING: Final = 1e-5


def entered(ledger: Ledger, day: int, used: float, covered: float) -> Ledger:
    ledger = np.vstack([ledger, np.array([day, used, covered], ledger.dtype)])
    return ledger if len(ledger) <= _MOST_ROWS else _folded(ledger, day)


def merged(relearned: Ledger, former: Ledger, corrected: tuple[float, float]) -> Ledger:
    """Take each period from the ledger that covers more of it. What a person corrected is taken as relearned."""
    today = max([*relearned[:, FIRST_DAY].tolist(), *former[:, FIRST_DAY].tolist()], default=0)
    periods = {row[FIRST_DAY]: row for row in _folded(relearned, today).tolist()}
    old = _folded(former, today)
    for row, width in zip(old.tolist(), _widths(old[:, FIRST_DAY], today).tolist(), strict=True):
        day = row[FIRST_DAY]
        is_corrected = corrected[0] < (day + width + 1) * DAY and day * DAY <= corrected[1]
        if not is_corrected and (day not in periods or row[COVERED] > periods[day][COVERED] * (1 + _ROUNDING)):
            periods[day] = row
    return np.array(sorted(periods.values()), relearned.dtype).reshape(-1, relearned.shape[1])


def _widths(days: Ledger, today: float) -> NDArray[np.float64]:
    is_old_enough = today - (days // _WIDTHS + 1) * _WIDTHS >= _AGE_TO_WIDTH * _WIDTHS
    widths: NDArray[np.float64] = np.where(is_old_enough, _WIDTHS, 1).max(axis=0)
    return widths


def _folded(ledger: Ledger, today: float) -> Ledger:
    days = ledger[:, FIRST_DAY]
    starts, places = np.unique(days - days % _widths(days, today), return_inverse=True)
    totals = [np.bincount(places, ledger[:, column], len(starts)) for column in (USED, COVERED)]
    return np.column_stack([starts, *totals]).astype(ledger.dtype)
