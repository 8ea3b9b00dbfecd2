"""`edgephm probe`."""

from typing import Annotated

import typer

from edgephm.cli.options import ConfigOption


def probe(
    transformers: Annotated[
        list[str] | None, typer.Argument(metavar="[TRANSFORMER]...", help="Only these; by default, all.")
    ] = None,
    config: ConfigOption = None,
    wait: Annotated[
        float, typer.Option(min=0, max=86400, metavar="SECONDS", help="How long to listen for MQTT monitors.")
    ] = 2,
) -> None:
    """Read each monitor once, try the broker, and name the likely mistake. Exits 1 if anything fails."""
    from edgephm.cli.probe_report import report
    from edgephm.config.loading import load_settings

    raise typer.Exit(0 if report(load_settings(config), transformers or [], wait) else 1)
