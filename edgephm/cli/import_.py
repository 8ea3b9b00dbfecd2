"""`edgephm import`."""

import os
import time
from dataclasses import replace

from edgephm.cli.file_options import FileArgument, with_file_options
from edgephm.cli.options import EVENT_COLUMNS, ConfigOption, Format, FormatOption
from edgephm.cli.printing import print_records, tell
from edgephm.cli.progress import Progress
from edgephm.config.files import FileOptions
from edgephm.errors import InputError

_WHOSE = {"lab": "laboratory samples", "monitor": "a monitor's readings"}


@with_file_options
def import_(
    file: FileArgument, config: ConfigOption = None, output: FormatOption = Format.TABLE, *, file_options: FileOptions
) -> None:
    """Load monitor or laboratory history, and assess it at its own dates. Only new, active alarms are announced.

    With --origin, readings that were stored under the other origin are corrected.
    """
    from edgephm.cli.logs import caveat_events, opened_log
    from edgephm.config.loading import load_settings
    from edgephm.daemon.writer import assess_loaded, load_readings, open_writer
    from edgephm.health.timeline import refuse_the_future

    settings = load_settings(config)
    refile_by = os.environ.get("SUDO_USER", "") if file_options.origin else None
    events = []
    with (
        Progress() as progress,
        opened_log(file, replace(file_options, ask=progress.ask), settings, progress, only_configured=True) as log,
        open_writer(config) as writer,
    ):
        for name, readings in log.readings.items():
            refuse_the_future(name, readings.last_time, time.time())
        for name, readings in log.readings.items():
            progress.begin(f"Storing {name}", len(readings))
            try:
                loaded = load_readings(writer, name, progress.counting(readings), refile_by)
                progress.begin(f"Assessing {name}")
                events += assess_loaded(writer, name)
            except InputError as error:
                raise InputError(f"stopped at {name}; the same command will add the rest. {error}") from None
            whose = " and ".join(_WHOSE[origin] for origin in readings.origins)
            tell(f"{name}: {loaded.new} new readings, {len(readings) - loaded.new} already stored; taken for {whose}")
            if loaded.other_origin:
                fix = f"to correct that, give --origin {readings.origins[0]}"
                fix = "and are now corrected" if file_options.origin else fix
                tell(f"{name}: {loaded.other_origin} were stored under the other origin, {fix}")
        events += caveat_events(log, settings)
    print_records(events, output, EVENT_COLUMNS)
