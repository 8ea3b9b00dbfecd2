"""What `replay`, `import` and `report` share: opening a log, and saying whose it is and what it leaves out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from edgephm.cli.printing import tell
from edgephm.cli.progress import Progress
from edgephm.config.files import FileOptions
from edgephm.config.settings import Settings
from edgephm.errors import InputError, did_you_mean
from edgephm.records.event import GATEWAY, Event
from edgephm.sources.files import Log, Readings, open_log
from edgephm.times import as_datetime


@contextmanager
def opened_log(
    file: Path, options: FileOptions, settings: Settings, progress: Progress, only_configured: bool = False
) -> Iterator[Log[Readings]]:
    """Open a log in the configured zone, with its readings under the names of the configured transformers."""
    progress.begin("Reading the file", 1)
    with open_log(
        file, replace(options.configured(settings.zone, settings.transformers), advance=progress.advance)
    ) as log:
        yield replace(log, readings=_assigned(log, settings, only_configured))


def caveat_events(log: Log[Readings], settings: Settings) -> list[Event]:
    """Return the log's caveats as records to print after its events. They are never stored or sent."""
    end = max((own.last_time for own in log.readings.values()), default=0.0) if log.caveats else 0.0
    return [
        Event(
            id=f"file-{number}",
            gateway=settings.gateway,
            transformer=GATEWAY,
            time=as_datetime(end),
            alarm="system",
            event="raised",
            severity="advisory",
            message=caveat,
            advice="The result may lack an alarm, or have a false one. Mend the file or the flags, and run this again.",
        )
        for number, caveat in enumerate(log.caveats, 1)
    ]


def _assigned(log: Log[Readings], settings: Settings, only_configured: bool) -> Mapping[str, Readings]:
    """A setting that was meant for this log must not be passed over in silence, nor part of a file imported."""
    configured = settings.transformers
    if not log.named and len(configured) == 1:
        return {name: replace(own, name=name) for name in configured for own in log.readings.values()}
    unknown = [name for name in log.readings if name not in configured]
    if not unknown or not (configured or only_configured):
        return log.readings
    if not log.named:
        raise InputError(f"the file does not name its transformer; give --transformer, one of: {', '.join(configured)}")
    first, more = unknown[0], len(unknown) - 1
    if only_configured:
        others = f" (nor are {more} more)" if more else ""
        fix = did_you_mean(first, configured) or f"; add [transformers.{first}], or pick one with --transformer"
        raise InputError(f"nothing was imported: {first} is not in the configuration{others}{fix}")
    tell(f"Default settings for {first}{f' and {more} more' if more else ''}: not in the configuration.")
    return log.readings
