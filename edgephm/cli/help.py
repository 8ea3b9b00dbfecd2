"""Help as plain text under headings. Typer shows headings only through Rich, which is slow to load."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from typer.core import TyperCommand, TyperGroup

_LONGEST_SUMMARY = 200


class CommandWithHeadings(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        entries = (
            (_heading(parameter, f"{parameter.param_type_name.capitalize()}s"), record)
            for parameter in self.get_params(ctx)
            if (record := parameter.get_help_record(ctx))
        )
        _write(formatter, entries)


class GroupWithHeadings(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        entries = (
            (_heading(command, "Commands"), (name, command.get_short_help_str(_LONGEST_SUMMARY)))
            for name, command in self.commands.items()
        )
        _write(formatter, entries)


def _heading(listed: object, otherwise: str) -> str:
    return getattr(listed, "rich_help_panel", None) or otherwise


def _write(formatter: Any, entries: Iterable[tuple[str, tuple[str, str]]]) -> None:
    sections = defaultdict(list)
    for heading, entry in entries:
        sections[heading].append(entry)
    for heading, listed in sections.items():
        with formatter.section(heading):
            formatter.write_dl(listed)
