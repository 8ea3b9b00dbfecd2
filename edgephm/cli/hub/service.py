"""`edgephm hub run`, `check`, `report`, `backup` and `restore`."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from edgephm.cli.hub.options import DEFAULT_HUB_CONFIG, HubConfigOption, hub_settings, opened_hub
from edgephm.cli.printing import tell
from edgephm.errors import InputError

_PRIVATE = 0o077  # a copy of the database holds password hashes


def run(
    config: HubConfigOption = DEFAULT_HUB_CONFIG,
    only: Annotated[
        Literal["web", "ingest"] | None, typer.Option(help="Run one part, so that there can be several of each.")
    ] = None,
    listen: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="In place of web.listen.")] = None,
) -> None:
    """Run the hub: follow the gateways, and serve the pages and the API. SIGTERM stops it cleanly."""
    hub = hub_settings(config, listen)
    from edgephm.hub import service

    service.run(hub, pages=only != "ingest", ingest=only != "web")


def check(config: HubConfigOption = DEFAULT_HUB_CONFIG) -> None:
    """Check the hub's configuration and the files that it names, without touching the database or the broker."""
    hub = hub_settings(config)
    from edgephm.hub import project, service

    warnings = list(service.check(hub))
    database = project.connection_parameters(hub) if hub.database else {}
    if "password" in database and config.stat().st_mode & 0o004:
        warnings.append(f"everyone on this machine can read the database's password in {config}; chmod o-r it")
    tell(f"database: {'PostgreSQL, ' + database['dbname'] if database else project.sqlite_file(hub)}")
    tell(f"pages: {service.address_of(hub)}")
    for warning in warnings:
        tell(f"warning: {warning}")
    tell("The configuration is valid.")


def report(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    days: Annotated[int, typer.Option(min=1, max=366, help="How far it looks back.")] = 7,
    config: HubConfigOption = DEFAULT_HUB_CONFIG,
) -> None:
    """Write the weekly fleet report as one file, to print or send."""
    opened_hub(config)
    from django.utils import timezone

    from edgephm.hub.web.fleet import written_report

    try:
        output.write_text(written_report(timezone.now(), days), encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from None
    tell(f"Wrote {output}")


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The new file.")],
    config: HubConfigOption = DEFAULT_HUB_CONFIG,
) -> None:
    """Copy the hub's histories, accounts and tokens to one file. Works while the hub runs."""
    hub = hub_settings(config)
    from edgephm.hub.backup import back_up

    os.umask(_PRIVATE)
    back_up(hub, file)
    tell(f"Backed up to {file}")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A backup.")],
    config: HubConfigOption = DEFAULT_HUB_CONFIG,
) -> None:
    """Put a backup in place: of the SQLite database, which is kept beside it, or into an empty PostgreSQL one."""
    hub = hub_settings(config)
    from edgephm.hub.backup import restore

    os.umask(_PRIVATE)
    replaced = restore(hub, file)
    tell(f"Restored {file}" + (f"; the database that it replaces is {replaced}" if replaced else ""))
    tell("Accounts and tokens are as they were then: disable or revoke again any that have been since.")
