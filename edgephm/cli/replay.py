"""`edgephm replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgephm.cli.file_options import FileArgument, with_file_options
from edgephm.cli.options import EVENT_COLUMNS, Format, FormatOption, OptionalConfigOption
from edgephm.cli.printing import print_records
from edgephm.cli.telling import tell
from edgephm.config.files import FileOptions

if TYPE_CHECKING:
    from edgephm.config.settings import Settings
    from edgephm.reading import Reading
    from edgephm.sources.files import Log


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
    """Run a log through the daemon's own logic, flat out and storing nothing, and print the events."""
    from edgephm_sim.expectations import Expectations, Timeline
    from edgephm_sim.replay import replay_fleet

    from edgephm.config.loading import load_settings
    from edgephm.config.section import load
    from edgephm.config.settings import Settings
    from edgephm.sources.files import read_log

    settings = load_settings(config) if config else Settings()
    expectations = load(Expectations, expect) if expect else None
    readings = assigned(read_log(file, file_options.in_zone(settings.zone)), settings)
    events = replay_fleet(readings, settings)
    print_records(events, output, EVENT_COLUMNS)
    annunciations = sum(event.annunciates for event in events)
    tell(f"Readings: {sum(map(len, readings.values())):,}. Events: {len(events):,}. Annunciations: {annunciations:,}.")
    if expectations:
        timeline = Timeline({name: own[0].time for name, own in readings.items()}, settings.zone)
        differences = expectations.differences(events, timeline)
        tell(f"The alarms {'differ from' if differences else 'are'} those in {expect}.", *differences)
        raise typer.Exit(1 if differences else 0)


def assigned(log: "Log", settings: "Settings") -> dict[str, list["Reading"]]:
    """A setting that was meant for this log must not be passed over in silence."""
    from edgephm.daemon.importing import assign

    if not settings.transformers:
        return log.readings
    if not log.named:
        return assign(log, settings.transformers)
    if unknown := [name for name in log.readings if name not in settings.transformers]:
        others = f" and {len(unknown) - 1} more" if len(unknown) > 1 else ""
        tell(f"Default settings for {unknown[0]}{others}: not in the configuration.")
    return log.readings
