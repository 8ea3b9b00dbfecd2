"""Settles whether 01/02/2026 is in January or February, from the rest of its column."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Final, get_args

import numpy as np

from edgephm.config.files import DateOrder
from edgephm.errors import InputError
from edgephm.sources.files.dates import Floats, Moments, read_days
from edgephm.sources.moments import MICRO, NEEDS_ORDER
from edgephm.times import as_datetime

_STRAY_SHARE: Final = 0.05  # of the dates that show their order, so many may be slips of the pen
_MONTHS: Final = 12
# A header's word counts only where no date shows the order, since a template outlives the habits of its users.
_FORMATS: Final = {
    "dmy": r"(?:dd|jj|tt|дд)\W?(?:mm|мм)\W?(?:yy|aa|jj|гг)",
    "mdy": r"mm\W?dd\W?(?:yy|aa)",
    "ymd": r"(?:yy|aa)\W?mm\W?(?:dd|jj)",
}
_TOO_MANY_FOR_CHANCE: Final = 5


def settle_order(column: Iterable[Sequence[str]], header: str) -> DateOrder:
    """Return the order of day, month and year, reading as far down a column as it takes to show."""
    orders: list[DateOrder] = list(get_args(DateOrder))
    example = None
    for cells in column:
        dates = list(dict.fromkeys(Moments(cells).dates))
        settled = read_days(dates, None)
        if not (unsettled := [date.strip() for date, day in zip(dates, settled, strict=True) if day == NEEDS_ORDER]):
            continue
        days = {order: read_days(unsettled, order) for order in orders}
        _check_is_not_half_converted(settled[np.isfinite(settled)], days, unsettled[0])
        orders = _fitting(days, unsettled)
        if len(orders) == 1:
            return orders[0]
        differing = np.flatnonzero(np.ptp([days[order] for order in orders], axis=0) > 0)
        example = example or (unsettled[differing[0]] if len(differing) else None)
    if example and (stated := [order for order in orders if re.search(_FORMATS[order], header, re.IGNORECASE)]):
        return stated[0]
    if example:
        flags = " or ".join(f"--date-order {order}" for order in orders)
        raise InputError(f"no date shows the order of day and month in {example!r}; give {flags}")
    return orders[0]


def _fitting(days: dict[DateOrder, Floats], dates: list[str]) -> list[DateOrder]:
    """Return the orders in which the most texts are dates."""
    valid = {order: ~np.isnan(read) for order, read in days.items()}
    if "ymd" in days and _year_is_last(days):
        del valid["ymd"]
    most = max(map(np.count_nonzero, valid.values()))
    best = [order for order in valid if np.count_nonzero(valid[order]) == most]
    for rival in valid.values():
        ours, theirs = np.flatnonzero(valid[best[0]] & ~rival), np.flatnonzero(rival & ~valid[best[0]])
        if len(theirs) > _STRAY_SHARE * len(ours):
            raise InputError(
                f"the dates {dates[ours[0]]!r} and {dates[theirs[0]]!r} are in different orders; "
                "mend them, or give --date-order to read one kind and skip the other"
            )
    return best


def _year_is_last(days: dict[DateOrder, Floats]) -> bool:
    """Nearly any 31/12/24 is also a date in 2031, but a log's days taken for years scatter it over decades."""
    spans = {order: float(np.ptp(valid)) for order, read in days.items() if len(valid := read[~np.isnan(read)])}
    return len(spans) > 1 and spans.get("ymd", math.inf) > min(spans.values())


def _check_is_not_half_converted(converted: Floats, texts: dict[DateOrder, Floats], example: str) -> None:
    """A spreadsheet of another country turns the dates that it can into wrong ones, and leaves the rest as text."""
    days = [as_datetime(time / MICRO).day for time in converted.tolist()]
    either_way = np.isfinite(np.add(texts.get("dmy", math.nan), texts.get("mdy", math.nan)))
    if len(days) >= _TOO_MANY_FOR_CHANCE and max(days) <= _MONTHS and not either_way.any():
        raise InputError(
            f"dates such as {example!r} are text, and the others all fall on days 1 to 12, so a spreadsheet seems "
            "to have swapped their day and month; use the original, or give --date-order and, unless they are "
            "right, --swap-dates"
        )
