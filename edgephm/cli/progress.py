"""Shows on a terminal how far a long command has got. A short command, or one in a script, shows nothing."""

import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Final, Self, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress as Display

_Item = TypeVar("_Item")

PATIENCE: Final = 1.0  # seconds before anything is shown
_COUNTED_TOGETHER: Final = 2048


class Progress:
    """One line on standard error, which is wiped at the end. What is told meanwhile goes above it."""

    def __init__(self, wanted: bool = True) -> None:
        self._wanted = wanted and sys.stderr.isatty()
        self._timer = threading.Timer(PATIENCE, self._show)
        self._display: Display | None = None

    def __enter__(self) -> Self:
        if self._wanted:
            from rich.console import Console
            from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
            from rich.progress import Progress as Display

            self._display = Display(
                *(TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()),
                TimeElapsedColumn(),
                console=Console(file=sys.stderr, soft_wrap=True),
                transient=True,
                redirect_stdout=False,
                refresh_per_second=2,
            )
            self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._display:
            self._timer.cancel()
            self._timer.join()
            if self._display.live.is_started:
                self._display.stop()

    def begin(self, what: str, total: float | None = None) -> None:
        """Go on to another stage. Without a `total`, only its time is shown."""
        if self._display:
            for task in self._display.task_ids:
                self._display.remove_task(task)
            self._display.add_task(what, total=total)

    def advance(self, amount: float) -> None:
        if self._display:
            self._display.advance(self._display.task_ids[0], amount)

    def counting(self, items: Iterable[_Item]) -> Iterator[_Item]:
        """Advance by one for each item that is taken."""
        return chain.from_iterable(self._counted(iter(items))) if self._display else iter(items)

    def _counted(self, items: Iterator[_Item]) -> Iterator[list[_Item]]:
        while some := list(islice(items, _COUNTED_TOGETHER)):
            yield some
            self.advance(len(some))

    def ask(self, question: str, answers: Sequence[str]) -> str | None:
        """Return the answer that a person chooses, if one is at the terminal."""
        if not (self._display and sys.stdin.isatty()):
            return None
        from rich.prompt import Prompt
        from rich.text import Text

        self.__exit__()
        words, console = Text(f"{question} Enter leaves it out."), self._display.console
        try:
            return Prompt.ask(words, console=console, choices=list(answers), case_sensitive=False, default=None)
        except EOFError:
            return None
        finally:
            self._display.start()

    def _show(self) -> None:
        if self._display:
            self._display.start()
