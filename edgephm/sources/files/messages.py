"""Tells the user of bad rows: each by its number, and those with one cause on one line."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from typing import Final

from edgephm.config.files import FileOptions
from edgephm.errors import InputError

_LISTED: Final = 10  # causes in a result, and rows for each


@dataclass(frozen=True)
class FileMessages:
    """A caveat is a message that the result repeats, as nobody may read standard error: part of the file is unused."""

    _options: FileOptions
    _place: str
    _row_word: str = "row"
    _caveats: dict[tuple[str, str], tuple[list[int], int]] = field(default_factory=dict)  # some rows, and how many

    def on_sheet(self, sheet: str | None, row_word: str) -> "FileMessages":
        return replace(self, _place=f"{self._place}, sheet {sheet}" if sheet else self._place, _row_word=row_word)

    def on_table(self, message: str) -> None:
        self._options.tell(f"{self._place}: {message}")

    def on_rows(self, numbers: Iterable[int], message: str) -> None:
        if ordered := sorted(numbers):
            self.on_table(f"{self.place_of(ordered)}: {message}")

    def caveat(self, cause: str) -> None:
        """Tell, in the result too, of measurements that go unused or that may be another transformer's."""
        self.on_table(cause)
        self._caveats[self._place, cause] = [], 0

    def lose_rows(self, numbers: Iterable[int], cause: str, example: str = "") -> None:
        if ordered := sorted(numbers):
            self.on_rows(ordered, cause + example)
            listed, count = self._caveats.get(key := (f"{self._place}: {self._row_word}", cause), ([], 0))
            self._caveats[key] = (listed + ordered)[:_LISTED], count + len(ordered)

    def for_result(self) -> tuple[str, ...]:
        """Return the caveats so far, unless the user would rather have no result than one with a caveat."""
        sentences = []
        for (place, cause), (listed, count) in islice(self._caveats.items(), _LISTED):
            more = f" and {count - len(listed):,} more" if count > len(listed) else ""
            sentences.append(f"{place}{_numbered(listed) + more if listed else ''}: {cause}.")
        if len(self._caveats) > _LISTED:
            sentences.append(f"Standard error has {len(self._caveats) - _LISTED:,} more such remarks.")
        if sentences and self._options.strict:
            raise InputError(f"is refused by --strict. {' '.join(sentences)}")
        return tuple(sentences)

    def place_of(self, numbers: list[int]) -> str:
        return f"{self._row_word}{_numbered(numbers)}"


def _numbered(numbers: list[int]) -> str:
    """Return what follows the word `row`, as in `s 7-9, 12`."""
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    ranges = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"{'s' if numbers[1:] else ''} {ranges}"
