"""A whole file as history: each transformer's readings, oldest first."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

from edgephm.config.files import FileOptions
from edgephm.reading import Reading
from edgephm.sources.files.grid import STDIN
from edgephm.sources.files.nameplates import FACTS, Facts, Nameplates
from edgephm.sources.files.reader import HISTORY, NO_OPTIONS, batches_of, remarking
from edgephm.sources.files.series import check_series
from edgephm.sources.files.spool import Readings, open_spool

_Held = TypeVar("_Held", Readings, list[Reading])


@dataclass(frozen=True)
class Log(Generic[_Held]):
    readings: Mapping[str, _Held]  # by transformer
    named: bool  # if not, the one transformer is called after the file
    caveats: tuple[str, ...]  # sentences for the result: what was not read, or may be another transformer's
    nameplates: Mapping[str, Facts]  # by transformer, as far as they were asked for and the file states them


@contextmanager
def open_log(path: Path, options: FileOptions = NO_OPTIONS, with_nameplates: bool = False) -> Iterator[Log[Readings]]:
    """Read and check all of a file, in flat memory, before giving any of it."""
    purpose = HISTORY._replace(fields=(*HISTORY.fields, *FACTS)) if with_nameplates else HISTORY
    nameplates = Nameplates()
    with open_spool() as spool:
        with remarking(path, options) as remarks:
            named = is_export = False
            for batch in batches_of(path, options, purpose, remarks):
                named |= "transformer" in batch.texts
                is_export |= batch.is_export
                spool.add(batch)
                nameplates.note(batch)
            unnamed = "stdin" if path == STDIN else path.stem
            found = {name or unnamed: replace(own, name=name or unnamed) for name, own in spool.finish().items()}
            for own in () if is_export else found.values():
                check_series(own, named, options, remarks)
            caveats = remarks.for_result()
        yield Log(found, named, caveats, {name: nameplates.of(name if named else "") for name in found})


def read_log(path: Path, options: FileOptions = NO_OPTIONS) -> Log[list[Reading]]:
    """Hold a file's readings in memory."""
    with open_log(path, options) as log:
        return Log({name: list(own) for name, own in log.readings.items()}, log.named, log.caveats, log.nameplates)
