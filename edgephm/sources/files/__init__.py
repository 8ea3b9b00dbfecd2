"""The one reader of users' files: grid (rows of text), header, layout (which column is what), table, reader."""

from edgephm.sources.files.batch import Batch
from edgephm.sources.files.reader import LabelledRows, Log, open_log, read_batches, read_cases, read_log
from edgephm.sources.files.sorting import Readings
from edgephm.sources.files.typed import typed_batch

__all__ = [
    "Batch",
    "LabelledRows",
    "Log",
    "Readings",
    "open_log",
    "read_batches",
    "read_cases",
    "read_log",
    "typed_batch",
]
