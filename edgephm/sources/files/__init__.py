"""The one reader of users' files: grid (rows of text), header, layout (which column is what), table, reader."""

from edgephm.sources.files.batch import Batch
from edgephm.sources.files.reader import Cases, Log, read_batches, read_cases, read_log
from edgephm.sources.files.typed import typed_batch

__all__ = ["Batch", "Cases", "Log", "read_batches", "read_cases", "read_log", "typed_batch"]
