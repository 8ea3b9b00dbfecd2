"""How `probe` lays out what it says."""

import shutil
import sys
import textwrap

from edgephm.cli.printing import printable


def say(text: str, lead: str = "") -> None:
    """Print a paragraph, wrapped in a terminal. Text that begins with a line break starts a section."""
    line = printable(text.removeprefix("\n"))
    lines = (
        textwrap.wrap(line, max(shutil.get_terminal_size().columns - len(lead), 40)) if sys.stdout.isatty() else [line]
    )
    print("\n" * text.startswith("\n") + lead + f"\n{' ' * len(lead)}".join(lines), flush=True)
