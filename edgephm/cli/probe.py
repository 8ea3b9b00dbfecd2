"""`edgephm probe`."""

from typing import Annotated

import typer

from edgephm.cli.options import ConfigOption
from edgephm.cli.printing import write
from edgephm.errors import InputError


def probe(
    transformers: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TRANSFORMER]...", help="Only these; T1/NAME is one input."),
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
) -> None:
    """Read each monitor once, try the broker, and name the likely mistake. Exits 1 if anything fails."""
    from edgephm.cli.probe_report import report
    from edgephm.config.loading import load_settings
    from edgephm.sources.modbus.profile import TEMPLATE, TEMPLATES

    if template:
        if transformers and (len(transformers) > 1 or transformers[0] not in TEMPLATES):
            raise InputError(f"--template takes {' or '.join(TEMPLATES)}, or nothing for any monitor")
        write([(TEMPLATES[transformers[0]] if transformers else TEMPLATE).read_bytes()])
        return
    raise typer.Exit(0 if report(load_settings(config), transformers or [], wait) else 1)
