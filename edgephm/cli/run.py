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
        from edgephm.config.asset import Asset
        from edgephm.daemon.warming import warm_up
        from edgephm.diagnosis.diagnoser import Diagnoser
        from edgephm.diagnosis.model import load_model

        warm_up(Diagnoser(load_model(), Asset()))
    else:
        from edgephm.daemon import service

        service.run(config)
