"""Loads a file's readings into the history."""

from collections.abc import Iterable
from itertools import islice

import msgspec

from edgephm.daemon.requests import Load, Loaded, Rebuild
from edgephm.daemon.writer import BATCH_SIZE, Writer
from edgephm.errors import InputError
from edgephm.health.timeline import horizon
from edgephm.reading import Reading
from edgephm.records.event import Event
from edgephm.times import DAY, iso


def latest_credible(now: float) -> float:
    """A wrong zone or clock gives hours. More is a slip, and the row would pass for the present state of the oil."""
    return horizon(now) + DAY


def refuse_the_future(name: str, newest: Reading, now: float) -> None:
    if newest.time > latest_credible(now):
        raise InputError(
            f"nothing was imported: a row for {name} is dated {iso(newest.time)}, which is in the future. "
            "Correct that date, or this computer's clock"
        )


def load_readings(writer: Writer, name: str, readings: Iterable[Reading], refile_by: str | None = None) -> Loaded:
    """Store readings, oldest first, for `judge_loaded`."""
    total, rest = Loaded(), iter(readings)
    while batch := list(islice(rest, BATCH_SIZE)):
        loaded = msgspec.json.decode(writer.write(Load(name, batch, refile_by)), type=Loaded)
        total = Loaded(total.new + loaded.new, total.other_origin + loaded.other_origin)
    return total


def judge_loaded(writer: Writer, name: str) -> list[Event]:
    """Call this even if no reading was new, so that an import which was cut short is completed by running it again."""
    return msgspec.json.decode(writer.write(Rebuild(name)), type=list[Event])
