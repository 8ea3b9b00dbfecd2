"""`edgephm backup` and `edgephm restore`."""

from pathlib import Path
from typing import Annotated

import typer

from edgephm.cli.options import ConfigOption
from edgephm.cli.telling import tell
from edgephm.config.location import state_dir


def backup(file: Annotated[Path, typer.Argument(help="The new file.")], config: ConfigOption = None) -> None:
    """Copy the history, alarm states and outbox to one file. Works while the daemon runs."""
    from edgephm.store.database import back_up

    back_up(state_dir(config), file)
    tell(f"Backed up to {file}")


def restore(file: Annotated[Path, typer.Argument(help="A backup.")], config: ConfigOption = None) -> None:
    """Put a backup in place of the store, which is kept beside it. Stop the daemon first."""
    from edgephm.store.database import restore

    replaced = restore(state_dir(config), file)
    tell(f"Restored {file}" + (f"; the store that it replaces is {replaced}" if replaced else ""))
