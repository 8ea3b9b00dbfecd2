"""Errors whose message is written for the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Unusable arguments, configuration or input. The message names the cause, and the fix where there is one."""


class MustInsistError(InputError):
    """An action that is refused unless the person insists. Each interface has its own way to do that."""

    def __init__(self, risk: str) -> None:
        super().__init__(f"{risk}. To do that in your name, insist (--insist)")
        self.risk = risk


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a clause that suggests the nearest known word, or nothing when none is near."""
    by_folded = {name.casefold(): name for name in known}
    near = get_close_matches(word.casefold(), by_folded, n=1)
    return f"; did you mean {by_folded[near[0]]}?" if near else ""
