"""How `probe` lays out what it says."""

import shutil
import sys
import textwrap

from edgephm.outputs.text import printable
from edgephm.reading import QUANTITY, Invalid

SHOWN_BYTES = 300


def say(text: str, lead: str = "") -> None:
    """Print a paragraph, wrapped in a terminal. Text that begins with a line break starts a section."""
    line = printable(text.removeprefix("\n"))
    lines = (
        textwrap.wrap(line, max(shutil.get_terminal_size().columns - len(lead), 40)) if sys.stdout.isatty() else [line]
    )
    print("\n" * text.startswith("\n") + lead + f"\n{' ' * len(lead)}".join(lines), flush=True)


def in_words(name: str, value: float | Invalid | None) -> str:
    if value is None:
        return "good"
    if isinstance(value, Invalid):
        return f"INVALID{f' ({value.raw})' if value.raw else ''}: {value.reason}"
    known = QUANTITY.get(name, QUANTITY["h2"])
    return f"<{-value:.10g} {known.unit}" if value < 0 and known.is_concentration else f"{value:.10g} {known.unit}"
