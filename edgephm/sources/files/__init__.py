"""The one reader of users' files: grid (rows of text), header, layout (which column is what), table, reader, log."""

from edgephm.sources.files.batch import Batch
from edgephm.sources.files.log import Log, open_log, read_log
from edgephm.sources.files.reader import Cases, read_batches, read_cases
from edgephm.sources.files.spool import Readings
from edgephm.sources.files.typed import typed_batch

__all__ = ["Batch", "Cases", "Log", "Readings", "open_log", "read_batches", "read_cases", "read_log", "typed_batch"]
