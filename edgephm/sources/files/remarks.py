"""Tells the user of bad rows: each by its number, and those with one cause on one line."""

from collections.abc import Iterable
from itertools import groupby
from typing import Final

from edgephm.config.files import FileOptions
from edgephm.errors import InputError

_LISTED: Final = 10  # causes in a result, and rows for each


class Caveats:
    """What a result must say for itself, as nobody may be reading the remarks: that it rests on less than the file."""

    def __init__(self) -> None:
        self._causes: dict[tuple[str, str], tuple[list[int], int]] = {}  # by place and cause: some rows, and how many

    def add(self, place: str, cause: str, rows: list[int]) -> None:
        listed, count = self._causes.get((place, cause), ([], 0))
        self._causes[place, cause] = (listed + rows)[:_LISTED], count + len(rows)

    def sentences(self) -> tuple[str, ...]:
        found = []
        for (place, cause), (listed, count) in list(self._causes.items())[:_LISTED]:
            more = f" and {count - len(listed):,} more" if count > len(listed) else ""
            found.append(f"{place}{_numbered(listed) + more if listed else ''}: {cause}.")
        if len(self._causes) > _LISTED:
            found.append(f"Standard error has {len(self._causes) - _LISTED:,} more such remarks.")
        return tuple(found)


class Remarks:
    def __init__(self, options: FileOptions, caveats: Caveats, place: str, row_word: str = "row") -> None:
        self._options = options
        self._caveats = caveats
        self._place = place
        self._row_word = row_word

    def on_sheet(self, sheet: str | None, row_word: str = "row") -> "Remarks":
        place = f"{self._place}, sheet {sheet}" if sheet else self._place
        return Remarks(self._options, self._caveats, place, row_word)

    def on_table(self, remark: str) -> None:
        self._options.tell(f"{self._place}: {remark}")

    def on_rows(self, numbers: Iterable[int], remark: str) -> None:
        if ordered := sorted(numbers):
            self.on_table(f"{self.place_of(ordered)}: {remark}")

    def caveat(self, cause: str) -> None:
        """Tell, in the result too, of measurements that go unused or that may be another transformer's."""
        self.on_table(cause)
        self._caveats.add(self._place, cause, [])

    def lose_rows(self, numbers: Iterable[int], cause: str, example: str = "") -> None:
        if ordered := sorted(numbers):
            self.on_rows(ordered, cause + example)
            self._caveats.add(f"{self._place}: {self._row_word}", cause, ordered)

    def for_result(self) -> tuple[str, ...]:
        """Return the caveats so far, unless the user would rather have no result than one with a caveat."""
        if (sentences := self._caveats.sentences()) and self._options.strict:
            raise InputError(f"is refused by --strict. {' '.join(sentences)}")
        return sentences

    def place_of(self, numbers: list[int]) -> str:
        return f"{self._row_word}{_numbered(numbers)}"


def _numbered(numbers: list[int]) -> str:
    """Return what follows the word `row`, as in `s 7-9, 12`."""
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    ranges = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"{'s' if numbers[1:] else ''} {ranges}"
