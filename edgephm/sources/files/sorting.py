"""Sorts a file's rows by transformer and time in flat memory: in runs on a temporary file, merged as they are read."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, repeat
from typing import IO, Final

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgephm.errors import InputError
from edgephm.reading import ABSENT, QUANTITIES, Invalid, Origin, Reading
from edgephm.sources.files.batch import Batch

Rows = NDArray[np.void]  # readings of the type RECORD

RECORD: Final = np.dtype(
    [
        *(("times", "f8"), ("values", "f8", len(QUANTITIES)), ("lab", "?"), ("doubtful_time", "?")),
        ("owner", "u4"),  # the transformer's number
        ("order", "i8"),  # among the file's rows
        ("invalid", "i8", 2),  # where in the temporary file its invalid values start, and how many bytes they take
    ],
    align=True,
)
RUN: Final = 1 << 15  # readings that are in memory at once

_AT_ONCE: Final = 4096  # readings that are made into objects
_LEAST_READ: Final = 256
_IN_MEMORY_BYTES: Final = 1 << 22
_ON_DISK: Final = "/var/tmp"  # on many gateways /tmp is memory
_INVALID: Final = msgspec.msgpack.Decoder(dict[str, Invalid])


@dataclass
class _SortedRun:
    """A stretch of the temporary file with one transformer's readings."""

    start: int
    count: int


@contextmanager
def external_sort() -> Iterator["ExternalSort"]:
    folder = os.environ.get("TMPDIR") or (_ON_DISK if os.access(_ON_DISK, os.W_OK) else None)
    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, prefix="edgephm-", dir=folder) as file:
        yield ExternalSort(file, folder or tempfile.gettempdir())


class ExternalSort:
    def __init__(self, file: IO[bytes], folder: str) -> None:
        self._file, self._folder = file, folder
        self._owners: dict[str, int] = {}
        self._runs: dict[int, list[_SortedRun]] = defaultdict(list)
        self._waiting: list[Rows] = []
        self._count = self._end = 0

    def add(self, batch: Batch) -> None:
        block, owners = np.zeros(len(batch), RECORD), self._owners
        block["times"], block["values"], block["lab"] = batch.times, batch.values, batch.from_lab
        block["order"] = np.arange(self._count, self._count + len(batch))
        if "doubtful_time" in batch.texts:
            block["doubtful_time"] = batch.doubtful_times
        numbers = {name: owners.setdefault(name, len(owners)) for name in dict.fromkeys(batch.names)}
        block["owner"] = list(map(numbers.get, batch.names)) if len(numbers) > 1 else [*numbers.values()]
        if batch.invalid:
            packed = list(map(msgspec.msgpack.encode, batch.invalid.values()))
            sizes, places = np.array(list(map(len, packed))), np.searchsorted(batch.rows, list(batch.invalid))
            block["invalid"][places] = np.c_[self._append(b"".join(packed)) + sizes.cumsum() - sizes, sizes]
        self._count += len(batch)
        self._waiting.append(block)
        if sum(map(len, self._waiting)) >= RUN:
            self._write_runs()

    def finish(self) -> dict[str, "Readings"]:
        """Return each transformer's readings, by the name that the batches gave it."""
        if self._waiting:
            self._write_runs()
        return {name: self._sorted(name, self._runs[owner]) for name, owner in sorted(self._owners.items())}

    def read(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)

    def records(self, run: _SortedRun, first: int, count: int) -> Rows:
        size = RECORD.itemsize
        return np.frombuffer(self.read(run.start + first * size, min(count, run.count - first) * size), RECORD)

    def time_at(self, run: _SortedRun, index: int) -> float:
        return float(self.records(run, index, 1)["times"][0])

    def _write_runs(self) -> None:
        block, self._waiting = np.concatenate(self._waiting, dtype=RECORD), []
        if len(self._owners) > 1:
            block = block.take(np.argsort(block["owner"], kind="stable"))
        start = self._append(block.data.cast("B"))
        for owner, first, count in np.transpose(np.unique(block["owner"], True, return_counts=True)).tolist():
            self._runs[owner].append(_SortedRun(start + first * RECORD.itemsize, count))

    def _sorted(self, name: str, runs: list[_SortedRun]) -> "Readings":
        """A file that is newest first is read from its end, so that readings of one time keep their true order too."""
        first, last = self.time_at(runs[0], 0), self.time_at(runs[-1], runs[-1].count - 1)
        step, samples = -1 if first > last else 1, 0
        for run in runs:
            block = self.records(run, 0, run.count)[::step]
            samples += int(np.count_nonzero(block["lab"]))
            if step < 0 or (block["times"][1:] < block["times"][:-1]).any():
                self._write(run.start, block.take(np.argsort(block["times"], kind="stable")).tobytes())
        return Readings(name, self, runs[::step], samples)

    def _append(self, content: bytes | memoryview) -> int:
        start, self._end = self._end, self._end + len(content)
        self._write(start, content)
        return start

    def _write(self, start: int, content: bytes | memoryview) -> None:
        try:
            self._file.seek(start)
            self._file.write(content)
            self._file.flush()
        except OSError as error:
            raise InputError(f"cannot be sorted in {self._folder}: {error.strerror}; set TMPDIR to another") from None


@dataclass(frozen=True)
class Readings:
    """One transformer's, oldest first. They can be gone through again and again, while the sort is open."""

    name: str
    _sort: ExternalSort
    _runs: list[_SortedRun]
    _samples: int

    def __len__(self) -> int:
        return sum(run.count for run in self._runs)

    def __iter__(self) -> Iterator[Reading]:
        pieces = (block[at : at + _AT_ONCE] for block in self.blocks() for at in range(0, len(block), _AT_ONCE))
        return chain.from_iterable(map(self.of, pieces))

    @property
    def first_time(self) -> float:
        return min(self._sort.time_at(run, 0) for run in self._runs)

    @property
    def last_time(self) -> float:
        return max(self._sort.time_at(run, run.count - 1) for run in self._runs)

    @property
    def origins(self) -> list[Origin]:
        counts: dict[Origin, int] = {"lab": self._samples, "monitor": len(self) - self._samples}
        return [origin for origin, count in counts.items() if count]

    def blocks(self) -> Iterator[Rows]:
        """Yield the readings as arrays, with the fields `times`, `values`, `lab` and `doubtful_time`."""
        runs, size = self._runs, max(RUN // len(self._runs), _LEAST_READ)
        if not runs[1:]:
            yield self._sort.records(runs[0], 0, runs[0].count)
            return
        heads = {index: self._sort.records(run, 0, size) for index, run in enumerate(runs)}
        given = [0] * len(runs)
        while heads:
            # Nothing that is yet to be read can come before the end of the head that ends first.
            until, leader = min((head["times"][-1], index) for index, head in heads.items())
            due = []
            for index, head in list(heads.items()):
                if count := int(head["times"].searchsorted(until, "right" if index <= leader else "left")):
                    due.append(head[:count])
                    given[index] += count
                    heads[index] = self._sort.records(runs[index], given[index], size)
                    if not len(heads[index]):
                        del heads[index]
            block = np.concatenate(due, dtype=RECORD) if due[1:] else due[0]
            yield block.take(np.argsort(block["times"], kind="stable")) if due[1:] else block

    def of(self, block: Rows) -> Iterator[Reading]:
        """Make readings of some rows of `blocks`."""
        invalid: list[dict[str, Invalid] | None] = [None] * len(block)
        for index in block["invalid"][:, 1].nonzero()[0].tolist():
            invalid[index] = _INVALID.decode(self._sort.read(*block["invalid"][index].tolist()))
        origins: list[Origin] = ["lab" if from_lab else "monitor" for from_lab in block["lab"].tolist()]
        # Most columns are empty, and need no float of their own for each reading.
        table, empty = block["values"], [ABSENT] * len(block)
        are_empty = np.isnan(table).all(axis=0).tolist()
        columns = [empty if is_empty else table[:, index].tolist() for index, is_empty in enumerate(are_empty)]
        times, values = block["times"].tolist(), zip(*columns, strict=True)
        return map(Reading, repeat(self.name), times, values, origins, invalid, block["doubtful_time"].tolist())
