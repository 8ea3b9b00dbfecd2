"""The diagnosis of one reading."""

from datetime import datetime

from msgspec import Struct

from edgephm.reading import QUANTITIES, QUANTITY, Fault, Invalid, Origin, Reading
from edgephm.records.prognosis import Prognosis


class Diagnosis(Struct, kw_only=True):
    schema: int = 1
    transformer: str | None
    time: datetime | None
    origin: Origin = "monitor"
    doubtful_time: bool = False
    gases: dict[str, float | None]  # every quantity that arrived: 0 if not detected, null if invalid
    below: dict[str, float] | None = None  # the detection limits of gases reported as "<limit"
    invalid: dict[str, Invalid] | None = None
    status: int | None  # IEEE C57.104 status, where its tables apply
    fault: Fault | None
    fault_words: str | None = None  # for people; just "discharge" while D1 and D2 are close
    candidates: list[Fault] | None
    probabilities: dict[Fault, float] | None
    unfamiliar: bool = False  # unlike anything that the model was trained on
    methods: dict[str, str]
    notes: list[str]
    prognosis: Prognosis | None = None


def gases_and_below(reading: Reading) -> tuple[dict[str, float | None], dict[str, float] | None]:
    """Return a reading's values as they are published, in `gases` and `below`."""
    reported: dict[str, float | None] = {}
    below = {}
    for quantity, value in zip(QUANTITIES, reading.values, strict=True):
        if value >= 0 or (value < 0 and not QUANTITY[quantity].is_concentration):
            reported[quantity] = value
        elif value < 0:
            reported[quantity], below[quantity] = 0.0, -value
    if reading.invalid:
        reported.update(dict.fromkeys(reading.invalid))
    return reported, below or None
