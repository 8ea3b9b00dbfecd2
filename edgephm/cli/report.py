"""`edgephm report`."""

import contextlib
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from edgephm.cli.file_options import FILE_HELP, with_file_options
from edgephm.cli.options import OptionalConfigOption
from edgephm.cli.printing import tell
from edgephm.cli.progress import Progress
from edgephm.config.files import FileOptions
from edgephm.errors import InputError

_STANDARD_STREAM = Path("-")
_HTML_SUFFIXES = (".html", ".htm")
_OTHER_FORMATS = (".pdf", ".doc", ".docx", ".odt", ".xls", ".xlsx", ".ods", ".csv", ".json", ".png")


@with_file_options
def report(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help=f"{FILE_HELP} Without it, the gateway's stored history.")
    ] = None,
    config: OptionalConfigOption = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write it; - for standard output.")
    ] = Path("report.html"),
    *,
    file_options: FileOptions,
) -> None:
    """Write the web page's view of a log, or of the stored history, as one HTML file."""
    _check_output(output, file)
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


def _check_output(output: Path, file: Path | None) -> None:
    if output == _STANDARD_STREAM:
        return
    if file and output.exists() and file.exists() and output.samefile(file):
        raise InputError(f"{output} is the file to be read; give --output another name")
    if output.is_file() and output.suffix.lower() not in _HTML_SUFFIXES:
        raise InputError(f"{output} exists and is no HTML file; give --output another name")
    if output.suffix.lower() in _OTHER_FORMATS:
        raise InputError(
            f"a report is HTML, so write it to {output.with_suffix('.html')}; for a PDF, print that from a browser"
        )


def _html(file: Path | None, config: Path | None, file_options: FileOptions, progress: Progress) -> str:
    from edgephm.cli.logs import opened_log
    from edgephm.config.loading import load_settings
    from edgephm.config.settings import Settings
    from edgephm.daemon.clock import Clock
    from edgephm.daemon.reporting import Reporting
    from edgephm.diagnosis.model import load_model
    from edgephm.outputs.web import report
    from edgephm.outputs.web.pages import Pages
    from edgephm.store.database import DATABASE
    from edgephm.store.history import History

    settings = Settings() if file and not config else load_settings(config)
    reporting, now = Reporting(settings, load_model(settings.model), progress, Clock()), datetime.now(settings.zone)
    with contextlib.ExitStack() as opened:
        if file is None:
            history = opened.enter_context(History.open(settings.state_dir / DATABASE))
            subject = reporting.of_store(history, [file_options.transformer] if file_options.transformer else [])
        else:
            today = now.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
            log = opened.enter_context(opened_log(file, replace(file_options, undated_at=today), settings, progress))
            subject = reporting.of_log("standard input" if file == _STANDARD_STREAM else file.name, log)
            # A report is handed on, and its reader has no use for the writer's folders.
            subject = subject._replace(caveats=[each.replace(str(file), file.name) for each in subject.caveats])
        progress.begin("Drawing")
        return report.report(Pages(settings.zone), subject, now)
