"""What a user may say about a file of readings. Whatever is None is worked out from the file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import TYPE_CHECKING, Literal, Self

from edgephm.reading import Origin

if TYPE_CHECKING:
    from edgephm.config.asset import Nameplate

DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class FileOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # field: a header, a column's number, or "" for none
    columns_with: str | None = None  # take gases only from headers that hold this text
    units: Mapping[str, str] = field(default_factory=dict)  # by quantity, over what its header says
    rated_load: float | None = None  # the number that stands for the rating in a column of load
    nameplates: Mapping[str, "Nameplate"] = field(default_factory=dict)  # by transformer, for amperes and MVA
    sheet: str | None = None
    transformer: str | None = None  # names a file's only transformer, or picks one of several
    origin: Origin | None = None
    date_order: DateOrder | None = None
    swap_dates: bool = False  # day and month were swapped wherever both are 12 or less
    zone: tzinfo | None = None  # of times that state none; UTC by default
    undated_at: float | None = None  # the time of a lone sample in a table with no dates, which is otherwise refused
    decimal: str | None = None
    encoding: str | None = None
    strict: bool = False  # refuse a file whose result would have a caveat
    advance: Callable[[float], None] = lambda share: None  # hears what further share of a table has been read
    tell: Callable[[str], None] = lambda remark: None  # hears which columns were taken, and of every bad row
    ask: Callable[[str, Sequence[str]], str | None] = lambda question, answers: None  # None if nobody chooses

    def configured(self, zone: tzinfo, nameplates: Mapping[str, "Nameplate"]) -> Self:
        """Take the configuration's ratings, and fall back on its zone."""
        return replace(self, zone=self.zone or zone, nameplates=nameplates)
