"""`edgephm import`."""

import os

from edgephm.cli.file_options import FileArgument, with_file_options
from edgephm.cli.options import EVENT_COLUMNS, ConfigOption, Format, FormatOption
from edgephm.cli.printing import print_records
from edgephm.cli.telling import tell
from edgephm.config.files import FileOptions

_WHOSE = {"lab": "laboratory samples", "monitor": "a monitor's readings"}


@with_file_options
def import_(
    file: FileArgument, config: ConfigOption = None, output: FormatOption = Format.TABLE, *, file_options: FileOptions
) -> None:
    """Load monitor or laboratory history, judged at its own dates. Only what is new and still stands is announced.

    With --origin, readings that were stored under the other origin are corrected.
    """
    from edgephm.config.loading import load_settings
    from edgephm.daemon.importing import assign, import_readings
    from edgephm.daemon.writer import open_writer
    from edgephm.sources.files import read_log

    settings = load_settings(config)
    assigned = assign(read_log(file, file_options.in_zone(settings.zone)), settings.transformers)
    refile_by = os.environ.get("SUDO_USER", "") if file_options.origin else None
    events = []
    with open_writer(config) as writer:
        for name, readings in assigned.items():
            imported = import_readings(writer, name, readings, refile_by)
            events += imported.events
            origins = sorted({reading.origin for reading in readings})
            whose = " and ".join(_WHOSE[origin] for origin in origins)
            tell(
                f"{name}: {imported.new} new readings, {len(readings) - imported.new} already stored; taken for {whose}"
            )
            if imported.other_origin:
                fix = "and are now corrected" if file_options.origin else f"to correct that, give --origin {origins[0]}"
                tell(f"{name}: {imported.other_origin} were stored under the other origin, {fix}")
    print_records(events, output, EVENT_COLUMNS)
