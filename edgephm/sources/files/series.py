"""Checks that one transformer's readings are one series, in its true order. Any other would look like a fault."""

from typing import Final

import numpy as np

from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.reading import N_GASES
from edgephm.sources.files.dates import Floats, with_day_and_month_swapped
from edgephm.sources.files.remarks import Remarks
from edgephm.sources.files.spool import RECORD, Block, Readings
from edgephm.times import HOUR, as_datetime, iso

_FEW: Final = 3
_CLASHING_SHARE: Final = 0.2
_SAMPLED: Final = 1000  # readings, about
_GOLDEN_RATIO: Final = 0.6180339887  # picks rows evenly, where a whole step could miss every second transformer
_TOO_MANY_FOR_CHANCE: Final = 12
_SMOOTHER: Final = 0.4  # of a path's length, in logarithms of ppm
_ROUGHER: Final = 1.5
_ZIGZAGS: Final = 6  # times across its whole range
_STRIDE: Final = 0.3  # between transformers, where one's own gases hardly move from a reading to the next


def check_series(readings: Readings, named: bool, options: FileOptions, remarks: Remarks) -> None:
    if len(readings) <= _FEW:
        return
    sample, shared_time = _survey(readings)
    is_long = len(sample) >= _TOO_MANY_FOR_CHANCE
    if is_long and not (options.date_order or options.swap_dates) and _has_swapped_dates(sample, options):
        raise InputError(
            f"the day and month seem to be swapped wherever both are 12 or less, since {readings.name} zigzags as "
            "dated and runs smoothly with them swapped back; use the original or give --swap-dates, or if the dates "
            "are right give their --date-order"
        )
    if shared_time:
        doubt = f"many rows share a time, such as {iso(shared_time)}"
    elif (is_long or not named) and _is_stacked(sample):
        doubt = "the gases zigzag by time, and run smoothly down the file"
    else:
        return
    doubt += "; name the column that tells the rows apart with --column transformer=HEADER or --column clock=HEADER"
    if not named:
        raise InputError(f"{doubt}, or give --transformer if there is only one")
    remarks.caveat(f"{readings.name} may be several transformers: {doubt}")


def _survey(readings: Readings) -> tuple[Block, float | None]:
    """Return a sample of the readings, and a time with two different ones if there are many such."""
    sample, clashes, example = [], 0, None
    share = _SAMPLED / len(readings)
    for block in readings.blocks():
        sample.append(block[block["order"] * _GOLDEN_RATIO % 1 < share] if share < 1 else block)
        times, values = block["times"], block["values"]
        if len(at := np.flatnonzero(times[1:] == times[:-1])):
            at = at[(abs(values[at] - values[at + 1]) > 0).any(axis=1)]
            clashes, example = clashes + len(at), example or next(iter(times[at].tolist()), None)
    are_many = clashes >= _FEW and clashes > len(readings) * _CLASHING_SHARE
    return np.concatenate(sample, dtype=RECORD) if sample[1:] else sample[0], example if are_many else None


def _has_swapped_dates(sample: Block, options: FileOptions) -> bool:
    """Swapping them back straightens a gas, or the order of the rows, and makes no gas worse."""
    ahead = as_datetime(sample["times"][0]).astimezone(options.zone).utcoffset() if options.zone else None
    local = sample["times"] + (ahead.total_seconds() + HOUR if ahead is not None else 0)  # an hour for summer time
    series = np.c_[_levels(sample), sample["order"]]
    as_dated, swapped = _path(series), _path(series[np.argsort(with_day_and_month_swapped(local), kind="stable")])
    straightened = (swapped < _SMOOTHER * as_dated) & (as_dated > _ZIGZAGS * np.ptp(series, axis=0))
    return bool(straightened.any() and (swapped <= _ROUGHER * as_dated)[:-1].all())


def _is_stacked(sample: Block) -> bool:
    """Whether the file has one series under another, over the same period."""
    levels = _levels(sample)
    by_time, by_row = _path(levels), _path(levels[np.argsort(sample["order"])])
    return bool(by_row.sum() < _SMOOTHER * by_time.sum() and by_time.max() > _STRIDE * len(sample))


def _levels(sample: Block) -> Floats:
    """Return the logarithms of the gases. Where one is missing or zero, its value before stands."""
    gases = sample["values"][:, :N_GASES]
    latest = np.maximum.accumulate(np.where(gases > 0, np.arange(len(gases))[:, None], (gases > 0).argmax(axis=0)))
    return np.asarray(np.log1p(np.fmax(np.take_along_axis(gases, latest, axis=0), 0)))


def _path(series: Floats) -> Floats:
    return np.asarray(abs(np.diff(series, axis=0)).sum(axis=0))
