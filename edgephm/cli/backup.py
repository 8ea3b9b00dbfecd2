"""Copies history: all of it with `backup` and `restore`, or one transformer's with `move-out` and `move-in`."""

import os
import time
from pathlib import Path
from typing import Annotated

import typer

from edgephm.cli.actions import By
from edgephm.cli.options import EVENT_COLUMNS, ConfigOption, Format, FormatOption
from edgephm.cli.printing import print_records, tell
from edgephm.cli.progress import Progress
from edgephm.config.location import state_dir
from edgephm.errors import InputError, did_you_mean
from edgephm.outputs.text import printable
from edgephm.times import as_datetime


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The new file.")], config: ConfigOption = None
) -> None:
    """Copy the history, alarm states and outbox to one file. Works while the daemon runs."""
    from edgephm.store.database import back_up

    back_up(state_dir(config), file)
    tell(f"Backed up to {file}")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A backup.")], config: ConfigOption = None
) -> None:
    """Put a backup in place of the store, which is kept beside it. Stop the daemon first."""
    from edgephm.store.database import restore

    replaced = restore(state_dir(config), file)
    tell(f"Restored {file}" + (f"; the store that it replaces is {replaced}" if replaced else ""))


def move_out(
    transformer: Annotated[str, typer.Argument(metavar="TRANSFORMER", show_default=False)],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The new file.", show_default=False)],
    config: ConfigOption = None,
) -> None:
    """Write a transformer's history, logbook and alarms to one file, for another gateway. Nothing changes here."""
    from edgephm.config.loading import load_settings
    from edgephm.store import transfer
    from edgephm.store.database import DATABASE
    from edgephm.store.history import History

    settings = load_settings(config)
    with History.open(settings.state_dir / DATABASE) as history, Progress() as progress:
        if transformer not in (stored := history.transformers()):
            raise InputError(f"the history has no transformer {transformer!r}{did_you_mean(transformer, stored)}")
        progress.begin(f"Writing {transformer}", history.count(transformer))
        transfer.write(history, settings.gateway, transformer, file, as_datetime(int(time.time())), progress.counting)
    tell(f"Wrote {file}. Give it to `edgephm move-in` on the other gateway, then remove {transformer} from this one.")


def move_in(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From `edgephm move-out`.", show_default=False)],
    transformer: Annotated[str | None, typer.Option(metavar="NAME", help="Its name here, if that differs.")] = None,
    by: By = "",
    config: ConfigOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Take in a transformer from another gateway. It must be configured here. If cut short, run it again."""
    import msgspec

    from edgephm.daemon.moving import in_batches
    from edgephm.daemon.requests import Adopt, Loaded
    from edgephm.daemon.writer import BATCH_SIZE, open_writer
    from edgephm.records.event import Event
    from edgephm.store import transfer

    header, by = transfer.header_of(file), by or os.environ.get("SUDO_USER", "")
    name, former = transformer or header.transformer, f"{header.gateway}/{header.transformer}"
    adoption = Adopt(name, header.id, former, header.state, by)
    with Progress() as progress, open_writer(config) as writer:
        if not msgspec.json.decode(writer.write(msgspec.structs.replace(adoption, is_trial=True)), type=Loaded).new:
            tell(f"{file} has been moved into {name} already.")
            return
        progress.begin("Checking the file")
        total = sum(1 for _ in progress.counting(transfer.records_of(file, name)))
        progress.begin(f"Storing {name}", total)
        for batch in in_batches(name, progress.counting(transfer.records_of(file, name)), by, BATCH_SIZE):
            writer.write(batch)
        progress.begin(f"Assessing {name}")
        events = msgspec.json.decode(writer.write(adoption), type=list[Event])
    print_records(events, output, EVENT_COLUMNS)
    tell(f"{name} has the {total:,} records and the alarms of {printable(former)}.")
