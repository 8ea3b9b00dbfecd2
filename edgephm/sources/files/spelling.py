"""A reading as a row that the reader gives back unchanged."""

import math

from edgephm.reading import KEY_GASES, QUANTITIES, Reading
from edgephm.sources.cells import NOT_MEASURED, spell_value
from edgephm.times import iso


def row_of(reading: Reading) -> dict[str, object]:

    row: dict[str, object] = {"transformer": reading.transformer, "time": iso(reading.time), "origin": reading.origin}
    for quantity, value in zip(QUANTITIES, reading.values, strict=True):
        if not math.isnan(value):
            row[quantity] = spell_value(quantity, value)
        elif reading.invalid and quantity in reading.invalid:
            row[quantity] = spell_value(quantity, reading.invalid[quantity])
        elif reading.origin == "lab" and quantity in KEY_GASES:  # where an empty cell would mean "not detected"
            row[quantity] = NOT_MEASURED
    row["doubtful_time"] = reading.doubtful_time
    return row
