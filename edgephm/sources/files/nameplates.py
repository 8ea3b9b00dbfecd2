"""What a file's columns say of the transformers themselves: their sites and ratings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Final

from pydantic import ValidationError

from edgephm.config.asset import Nameplate
from edgephm.sources.files.batch import Batch
from edgephm.sources.names import words_of
from edgephm.sources.words import any_of

Facts = dict[str, str | float]  # by the keys of a Nameplate

_RATED: Final = any_of("rated", "equipment", "link")
# A rating must state its unit, and have no other words: `Breakdown voltage, kV` is a test and `Load, MVA` a reading.
_HEADERS: Final = {
    "site": rf"(?:{any_of('name', 'link')} )*{any_of('site')} ?{any_of('name')}?",
    "kv": rf"(?:{_RATED} ?)*k ?v(?: {_RATED})*",
    "mva": rf"(?:{_RATED} ?)*mva(?: {_RATED})*",
}
FACTS: Final = tuple(_HEADERS)
_FIGURE: Final = r"\d+(?:[.,]\d\d?)?"  # three places may be thousands


def fact_columns(fact: str, headers: Sequence[str], columns: Iterable[int]) -> list[int]:
    return [index for index in columns if re.fullmatch(_HEADERS[fact], words_of(headers[index]))]


class Nameplates:
    """Rows that disagree say nothing: such a column is of something else, or nobody knows which row is right."""

    def __init__(self) -> None:
        self._said: dict[str, dict[str, str | float | None]] = defaultdict(dict)

    def note(self, batch: Batch) -> None:
        for fact in batch.texts.keys() & FACTS:
            for name, cell in set(zip(batch.names, batch.texts[fact], strict=True)):
                if (value := _value(fact, cell)) and self._said[name].setdefault(fact, value) != value:
                    self._said[name][fact] = None

    def of(self, name: str) -> Facts:
        return {fact: value for fact, value in self._said.get(name, {}).items() if value}


@lru_cache(maxsize=1024)
def _value(fact: str, cell: str) -> str | float | None:
    """Of several windings or stages of cooling, as in 132/33 or 30/40/50, the highest counts."""
    given: str | float = cell
    if fact == "site":
        if not words_of(cell) or re.fullmatch(any_of("not_measured"), cell.lower()):
            return None
    elif re.fullmatch(rf"{_FIGURE}(?: ?/ ?{_FIGURE})* ?(?:{fact})?", cell.lower()):
        given = max(float(figure.replace(",", ".")) for figure in re.findall(_FIGURE, cell))
    else:
        return None
    try:
        value: str | float = getattr(Nameplate.model_validate({fact: given}), fact)
    except ValidationError:
        return None
    return value
