"""A period's readings as CSV, made as it is sent."""

from collections.abc import Iterator
from itertools import islice
from typing import Final

import numpy as np

from edgephm.outputs.text import csv_line
from edgephm.outputs.web.excerpts import count_of
from edgephm.outputs.web.past import Past
from edgephm.outputs.web.replies import BadQueryError
from edgephm.reading import GASES, QUANTITIES
from edgephm.sources.cells import row_of

MAX_ROWS: Final = 1_000_000  # about what a spreadsheet holds
_ROWS_AT_ONCE: Final = 500


def table(past: Past, name: str, since: float, until: float) -> Iterator[bytes]:
    """The readings as `edgephm export` writes them, with the gases and whatever else was measured."""
    trend = past.trend(name, since, until, about=1)
    if (count := count_of(trend)) > MAX_ROWS:
        raise BadQueryError(
            f"This period has {count:,} readings, more than a spreadsheet holds. Choose a shorter one, or use "
            "`edgephm export`."
        )
    counts = np.concatenate(trend)["values"]["count"].sum(axis=0)
    measured = [each for each, count in zip(QUANTITIES, counts, strict=True) if count or each in GASES]
    columns = ["transformer", "time", "origin", *measured, "doubtful_time"]

    def pieces() -> Iterator[bytes]:
        yield f"\N{BYTE ORDER MARK}{csv_line(columns)}\n".encode()  # without the mark, Excel misreads all but ASCII
        lines = (f"{csv_line(map(row.get, columns))}\n" for row in map(row_of, past.readings(name, since, until)))
        while some := "".join(islice(lines, _ROWS_AT_ONCE)):
            yield some.encode()

    return pieces()
