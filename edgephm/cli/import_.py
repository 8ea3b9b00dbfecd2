"""`edgephm import`."""

from edgephm.cli.file_options import FileArgument, with_file_options
from edgephm.cli.options import EVENT_COLUMNS, ConfigOption, Format, FormatOption
from edgephm.cli.printing import print_records
from edgephm.cli.telling import tell
from edgephm.config.files import FileOptions


@with_file_options
def import_(
    file: FileArgument, config: ConfigOption = None, output: FormatOption = Format.TABLE, *, file_options: FileOptions
) -> None:
    """Load monitor or laboratory history and rebuild the baselines. Only alarms that still hold are announced."""
    from edgephm.config.loading import load_settings
    from edgephm.daemon.importing import assign, import_readings
    from edgephm.daemon.writer import open_writer
    from edgephm.sources.files import read_log

    settings = load_settings(config)
    assigned = assign(read_log(file, file_options.in_zone(settings.zone)), settings.transformers)
    events = []
    with open_writer(config) as writer:
        for name, readings in assigned.items():
            imported = import_readings(writer, name, readings)
            events += imported.events
            tell(f"{name}: {imported.new} new readings, {len(readings) - imported.new} already stored")
    print_records(events, output, EVENT_COLUMNS)
