"""`edgephm run`."""

from typing import Annotated

import typer

from edgephm.cli.options import ConfigOption


def run(
    config: ConfigOption = None,
    warm: Annotated[bool, typer.Option("--warm", help="Only compile the kernels into their cache, and exit.")] = False,
) -> None:
    """Run the daemon. SIGHUP reloads the configuration; SIGTERM stops it cleanly."""
    if warm:
        from edgephm.daemon.warming import warm_up

        warm_up()
    else:
        from edgephm.daemon import service

        service.run(config)
