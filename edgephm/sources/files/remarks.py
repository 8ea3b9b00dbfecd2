"""Tells the user of bad rows: each by its number, and those with one cause on one line."""

from collections.abc import Callable, Iterable
from itertools import groupby


class Remarks:
    def __init__(self, tell: Callable[[str], None], place: str, row_word: str) -> None:
        self._tell = tell
        self._place = place
        self._row_word = row_word

    def on_table(self, remark: str) -> None:
        self._tell(f"{self._place}: {remark}")

    def on_rows(self, numbers: Iterable[int], remark: str) -> None:
        if ordered := sorted(numbers):
            self.on_table(f"{self.place_of(ordered)}: {remark}")

    def place_of(self, numbers: list[int]) -> str:
        return f"{self._row_word}{'s' if numbers[1:] else ''} {_ranges(numbers)}"


def _ranges(numbers: list[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
