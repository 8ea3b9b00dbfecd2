"""`edgephm report`."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgephm.cli.file_options import FILE_HELP, with_file_options
from edgephm.cli.options import OptionalConfigOption
from edgephm.cli.progress import Progress
from edgephm.cli.telling import tell
from edgephm.config.files import FileOptions
from edgephm.errors import InputError

if TYPE_CHECKING:
    from edgephm.diagnosis.diagnoser import Diagnoser
    from edgephm.health.tracker import Saved, Tracker

_STANDARD_STREAM = Path("-")


@with_file_options
def report(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help=f"{FILE_HELP} Without it, the gateway's stored history.")
    ] = None,
    config: OptionalConfigOption = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write it; - for standard output.")
    ] = Path("report.html"),
    *,
    file_options: FileOptions,
) -> None:
    """Write the web page's view of a log, or of the stored history, as one HTML file."""
    if output.is_file() and output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output} exists and is no HTML file; give --output another name")
    with Progress() as progress:
        html = _html(file, config, file_options, progress).encode(errors="replace")
    if output == _STANDARD_STREAM:
        sys.stdout.buffer.write(html)
        return
    try:
        output.write_bytes(html)
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from None
    tell(f"Wrote {output}.")


def _html(file: Path | None, config: Path | None, file_options: FileOptions, progress: Progress) -> str:
    from edgephm.cli.logs import opened_log
    from edgephm.config.loading import load_settings
    from edgephm.config.settings import Settings
    from edgephm.daemon.setup import diagnoser_for, tracker_for
    from edgephm.diagnosis.model import load_model
    from edgephm.outputs.web.report import report_on_log, report_on_store
    from edgephm.store.database import DATABASE

    settings = Settings() if file and not config else load_settings(config)
    model = load_model(settings.model)

    def set_up(name: str, saved: "Saved | None") -> tuple["Diagnoser", "Tracker"]:
        diagnoser = diagnoser_for(settings, name, model)
        return diagnoser, tracker_for(settings, name, diagnoser, saved=saved)

    if file is None:
        names = [file_options.transformer] if file_options.transformer else list(settings.transformers)
        return report_on_store(settings.gateway, settings.state_dir / DATABASE, names, set_up, time.time(), progress)
    with opened_log(file, file_options, settings, progress) as log:
        title = "standard input" if file == _STANDARD_STREAM else file.name
        return report_on_log(title, log, set_up, time.time(), progress)
