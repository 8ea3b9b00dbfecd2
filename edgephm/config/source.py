"""What the table of every source has, whatever its protocol."""

from typing import Annotated

from pydantic import AfterValidator, Field

from edgephm.config.section import Duration, Section
from edgephm.errors import did_you_mean
from edgephm.reading import QUANTITIES, Origin
from edgephm.times import DAY


def _known_quantity(name: str) -> str:
    if name not in QUANTITIES:
        raise ValueError(f"is not one of {', '.join(QUANTITIES)}{did_you_mean(name, QUANTITIES)}")
    return name


QuantityName = Annotated[str, AfterValidator(_known_quantity)]
Cycle = Annotated[Duration, Field(gt=0, le=30 * DAY)]


class SourceSettings(Section):
    cycle: Cycle | None = None  # the longest time between measurements; by default its profile's, or learned
    quantities: list[QuantityName] = []  # only these are taken from it, and from no other input

    @property
    def place(self) -> str:
        """Where its readings come from, in words. The same place under a new name is taken for a rename."""
        raise NotImplementedError

    @property
    def filed_as(self) -> Origin:
        return "monitor"

    @property
    def values_hold_for(self) -> float:
        """Seconds for which a value is still the present one, though later readings lack it."""
        return 0.0


def input_name(transformer: str, label: str) -> str:
    """`T1` is that transformer's monitor, and `T1/meter` its input called meter."""
    return f"{transformer}/{label}" if label else transformer


def split_input(name: str) -> tuple[str, str]:
    transformer, _, label = name.partition("/")
    return transformer, label


def table_of(name: str, protocol: str) -> str:
    """Return an input's table in the configuration."""
    return f"transformers.{name.replace('/', '.inputs.')}.{protocol}"
