"""Checks that one transformer's readings are one series. Several taken for one would look like a fault."""

from typing import Final

import numpy as np

from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.sources.files.remarks import Remarks
from edgephm.sources.files.spool import Readings
from edgephm.times import iso

_FEW: Final = 2
_CLASHING_SHARE: Final = 0.2


def check_series(readings: Readings, named: bool, options: FileOptions, remarks: Remarks) -> None:
    if len(readings) > _FEW and (time := _shared_time(readings)):
        doubt = (
            f"many rows share a time, such as {iso(time)}; name the column that tells them "
            "apart with --column transformer=HEADER or --column clock=HEADER"
        )
        if not named:
            raise InputError(f"{doubt}, or give --transformer if none does")
        remarks.caveat(f"{readings.name} may be several transformers: {doubt}")


def _shared_time(readings: Readings) -> float | None:
    """Return a time with two different readings, if there are many such."""
    count, example = 0, None
    for block in readings.blocks():
        at = np.flatnonzero(np.diff(block["times"]) == 0)
        values = np.nan_to_num(block["values"], nan=np.inf)
        at = at[(values[at] != values[at + 1]).any(axis=1)]
        count, example = count + len(at), example or next(iter(block["times"][at].tolist()), None)
    return example if count > max(_FEW, len(readings) * _CLASHING_SHARE) else None
