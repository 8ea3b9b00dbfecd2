"""`edgephm replay`."""

from pathlib import Path
from typing import Annotated

import typer

from edgephm.cli.file_options import FileArgument, with_file_options
from edgephm.cli.options import EVENT_COLUMNS, Format, FormatOption, OptionalConfigOption
from edgephm.cli.printing import print_records, tell
from edgephm.cli.progress import Progress
from edgephm.config.files import FileOptions


@with_file_options
def replay(
    file: FileArgument,
    config: OptionalConfigOption = None,
    expect: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Exit with 1 unless the alarms are those that this describes.")
    ] = None,
    output: FormatOption = Format.TABLE,
    *,
    file_options: FileOptions,
) -> None:
    """Print the events that a log would have caused in the daemon. Nothing is stored."""
    from edgephm_sim.expectations import Expectations, Timeline

    from edgephm.cli.logs import caveat_events, opened_log
    from edgephm.config.loading import load_settings
    from edgephm.config.section import load
    from edgephm.config.settings import Settings
    from edgephm.daemon.trackers import replay_fleet

    settings = load_settings(config) if config else Settings()
    expectations = load(Expectations, expect) if expect else None
    with Progress() as progress, opened_log(file, file_options, settings, progress) as log:
        count = sum(map(len, log.readings.values()))
        progress.begin("Replaying", count)
        events = replay_fleet({name: progress.counting(own) for name, own in log.readings.items()}, settings)
        starts = {name: own.first_time for name, own in log.readings.items()} if expectations else {}
        caveats = caveat_events(log, settings)
    print_records(events + caveats, output, EVENT_COLUMNS)
    annunciations = sum(event.annunciates for event in events)
    tell(f"Readings: {count:,}. Events: {len(events):,}. Annunciations: {annunciations:,}.")
    if expectations:
        timeline = Timeline(starts, settings.zone)
        differences = expectations.differences(events, timeline)
        tell(f"The alarms {'differ from' if differences else 'are'} those in {expect}.", *differences)
        raise typer.Exit(1 if differences else 0)
