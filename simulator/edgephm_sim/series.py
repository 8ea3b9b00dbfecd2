"""A run of readings as arrays, which is how the simulator works on them, and as the CSV of a trace."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from edgephm.config.section import Duration, Section, one_of
from edgephm.reading import QUANTITIES, QUANTITY, Reading, values_of
from edgephm.sources.cells import NOT_MEASURED, spell_value
from edgephm.times import iso

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Fraction = Annotated[float, Field(ge=0, le=1)]
Span = Annotated[Duration, Field(gt=0)]

DISSOLVED = tuple(quantity for quantity in QUANTITIES if QUANTITY[quantity].group == "dissolved")


Quantity = Annotated[str, one_of(QUANTITIES)]
Dissolved = Annotated[str, one_of(DISSOLVED)]


class TimeWindow(Section):
    """A stretch of time in which something is wrong."""

    at: Duration
    lasts: Span

    def covers(self, elapsed: Floats) -> Mask:
        return (elapsed >= self.at) & (elapsed < self.at + self.lasts)


def row_of(by_quantity: Mapping[str, float], otherwise: float = 0.0) -> Floats:
    return np.array([by_quantity.get(quantity, otherwise) for quantity in QUANTITIES])


def columns_of(quantities: Sequence[str]) -> Mask:
    return np.isin(QUANTITIES, quantities)


@dataclass(frozen=True)
class Series:
    times: Floats  # seconds, oldest first
    values: Floats  # a row a time, encoded as a reading's values are; all absent while the monitor is off

    @classmethod
    def of(cls, readings: Sequence[Reading]) -> Self:
        return cls(np.array([each.time for each in readings]), np.array([each.values for each in readings]))

    def __iter__(self) -> Iterator[tuple[float, dict[str, float]]]:
        """Yield each time with the values that are present."""
        for time, row in zip(self.times, self.values, strict=True):
            values = zip(QUANTITIES, row.tolist(), strict=True)
            yield float(time), {quantity: value for quantity, value in values if not math.isnan(value)}

    @property
    def span(self) -> float:
        return float(self.times[-1] - self.times[0])

    @property
    def interval(self) -> float:
        """The usual time between readings."""
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.0

    @property
    def quantities(self) -> list[str]:
        """Those that have a value somewhere."""
        return [name for name, column in zip(QUANTITIES, self.values.T, strict=True) if not np.isnan(column).all()]

    def starting(self, start: float) -> "Series":
        return Series(self.times - self.times[0] + start, self.values)

    def between(self, after: float = -math.inf, until: float = math.inf) -> "Series":
        kept = (self.times > after) & (self.times <= until)
        return Series(self.times[kept], self.values[kept])

    def readings(self, transformer: str) -> list[Reading]:
        return [Reading(transformer, time, values_of(present)[0]) for time, present in self if present]


def trace_lines(series: Series) -> Iterator[str]:
    """Yield the header, then a line for each reading. No cell holds a user's text, so none needs quoting."""
    quantities = series.quantities
    yield f"time,{','.join(quantities)}\n"
    for time, values in series:
        if values:
            cells = (str(spell_value(name, values[name])) if name in values else NOT_MEASURED for name in quantities)
            yield f"{iso(time)},{','.join(cells)}\n"
