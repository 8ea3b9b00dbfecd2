"""Readings as a CSV file that every edgephm command can read."""

from collections.abc import Iterator

from edgephm.sources.cells import NOT_MEASURED, spell_value
from edgephm.times import iso
from edgephm_sim.series import Series


def trace_lines(series: Series) -> Iterator[str]:
    """Yield the header, then a line for each reading. No cell holds a user's text, so none needs quoting."""
    quantities = series.quantities
    yield f"time,{','.join(quantities)}\n"
    for time, values in series:
        if values:
            cells = (str(spell_value(name, values[name])) if name in values else NOT_MEASURED for name in quantities)
            yield f"{iso(time)},{','.join(cells)}\n"
