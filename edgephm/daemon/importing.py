"""Loads a file's readings into the history."""

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from edgephm.daemon.requests import Load, Loaded, Rebuild
from edgephm.daemon.writer import Writer
from edgephm.errors import InputError, did_you_mean
from edgephm.reading import Reading
from edgephm.records.event import Event

if TYPE_CHECKING:
    from edgephm.sources.files import Log

_BATCH = 5000  # small enough that live readings hardly wait for it


class Imported(NamedTuple):
    new: int
    other_origin: int
    events: list[Event]


def assign(log: "Log", configured: Collection[str]) -> dict[str, list[Reading]]:
    """Say whose readings these are, refusing the whole file rather than loading part of it."""
    if not log.named and len(configured) == 1:
        return dict(zip(configured, log.readings.values(), strict=False))
    if unknown := [name for name in log.readings if name not in configured]:
        if not log.named:
            raise InputError(
                f"the file does not name its transformer; give --transformer, one of: {', '.join(configured)}"
            )
        others = f" (nor are {len(unknown) - 1} more)" if len(unknown) > 1 else ""
        fix = (
            did_you_mean(unknown[0], configured) or f"; add [transformers.{unknown[0]}], or pick one with --transformer"
        )
        raise InputError(f"nothing was imported: {unknown[0]} is not in the configuration{others}{fix}")
    return log.readings


def import_readings(writer: Writer, name: str, readings: list[Reading], refile_by: str | None = None) -> Imported:
    loads = (Load(name, readings[at : at + _BATCH], refile_by) for at in range(0, len(readings), _BATCH))
    loaded = [msgspec.json.decode(writer.write(load), type=Loaded) for load in loads]
    # Even if none is new, so that an import which was cut short is completed by running it again.
    events = msgspec.json.decode(writer.write(Rebuild(name)), type=list[Event])
    return Imported(sum(each.new for each in loaded), sum(each.other_origin for each in loaded), events)
