"""`edgephm probe`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from edgephm.cli.options import DECIMAL_MARKS, ConfigOption, DecimalMark
from edgephm.cli.printing import write
from edgephm.errors import InputError


def _learning(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Learning a register map")


def probe(
    transformers: Annotated[
        list[str] | None,
        typer.Argument(metavar="TRANSFORMER", help="Only these; T1/NAME is one input."),
    ] = None,
    config: ConfigOption = None,
    wait: Annotated[
        float,
        typer.Option(min=0, max=86400, metavar="SECONDS", help="How long to wait for an MQTT message."),
    ] = 2,
    template: Annotated[
        bool,
        typer.Option("--template", help="Print a profile to fill in, and exit. Add hydrocal or load-meter for those."),
    ] = False,
    learn: Annotated[
        bool, _learning("Write a Modbus profile from the display's values: T1 h2=12.3 co=301 ...", "--learn")
    ] = False,
    ranges: Annotated[
        list[str] | None, _learning("Addresses to read: 0-2999 (the default), or 4:0-99.", "--range", metavar="A-B")
    ] = None,
    output: Annotated[
        Path | None, _learning("Where to write; by default the input's `profile`.", "--output", "-o", metavar="FILE")
    ] = None,
    overwrite: Annotated[bool, _learning("Replace that file.", "--overwrite")] = False,
    partial: Annotated[bool, _learning("Write what is settled, and leave out the rest.", "--partial")] = False,
    afresh: Annotated[bool, _learning("Forget the earlier measurements.", "--afresh")] = False,
    word_order: Annotated[Literal["high-first", "low-first"] | None, _learning("If the manual gives it.")] = None,
    bits: Annotated[Literal["16", "32"] | None, _learning("Of each gas, if the manual gives it.")] = None,
    decimal: Annotated[DecimalMark | None, _learning("The decimal mark, if 1,234 is unclear.")] = None,
) -> None:
    """Read each monitor once, try the broker, and name the likely mistake. Exits 1 if anything fails."""
    from edgephm.config.loading import load_settings

    words = transformers or []
    if not learn and any((ranges, output, overwrite, partial, afresh, word_order, bits, decimal)):
        raise InputError("those options are for --learn")
    if template:
        _print_template(words)
        return
    if learn:
        from edgephm.cli.probe.learn import LearnRequest, learn_profile
        from edgephm.sources.modbus.learn.deciding import Hints

        hints, mark = Hints(word_order, int(bits) if bits else None), DECIMAL_MARKS[decimal]
        request = LearnRequest(words, ranges or [], hints, mark, output, partial, overwrite, afresh)
        passed = learn_profile(load_settings(config), request)
    else:
        from edgephm.cli.probe.report import report

        passed = report(load_settings(config), words, wait)
    raise typer.Exit(0 if passed else 1)


def _print_template(names: list[str]) -> None:
    from edgephm.sources.modbus.profile import TEMPLATE, TEMPLATES

    if names and (len(names) > 1 or names[0] not in TEMPLATES):
        raise InputError(f"--template takes {' or '.join(TEMPLATES)}, or nothing for any monitor")
    write([(TEMPLATES[names[0]] if names else TEMPLATE).read_bytes()])
