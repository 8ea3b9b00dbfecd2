import math
from dataclasses import dataclass

import openpyxl
import pytest

from edgephm.config.files import FileOptions
from edgephm.reading import QUANTITIES
from edgephm.sources.files import read_batches, read_log
from edgephm.times import iso


@dataclass
class Result:
    readings: list
    told: str
    caveats: str

    @property
    def values(self):
        """Each row's quantities that are not absent."""
        return [
            {name: value for name, value in zip(QUANTITIES, reading.values, strict=True) if not math.isnan(value)}
            for reading in self.readings
        ]

    @property
    def times(self):
        return [None if math.isnan(reading.time) else iso(reading.time) for reading in self.readings]

    @property
    def names(self):
        return [reading.transformer for reading in self.readings]


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    """Saves text, bytes, or a workbook given as rows by sheet, under a name that says nothing of its kind."""
    path = tmp_path_factory.mktemp("files") / "file"

    def save(content, merged=()):
        if isinstance(content, dict):
            workbook = openpyxl.Workbook()
            workbook.remove(workbook.active)
            for name, rows in content.items():
                sheet = workbook.create_sheet(name)
                for row in rows:
                    sheet.append(row)
                for cells in merged:
                    sheet.merge_cells(cells)
            workbook.save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def read(save):
    """Reads as `diagnose` does."""

    def read(content, merged=(), **options):
        told = []
        batches = list(read_batches(save(content, merged), FileOptions(tell=told.append, **options)))
        readings = [reading for batch in batches for reading in batch.readings()]
        return Result(readings, "\n".join(told), "\n".join(batches[-1].caveats))

    return read


@pytest.fixture(scope="session")
def log(save):
    """Reads as `import` and `replay` do."""

    def log(content, merged=(), **options):
        told = []
        found = read_log(save(content, merged), FileOptions(tell=told.append, **options))
        readings = [reading for history in found.readings.values() for reading in history]
        return Result(readings, "\n".join(told), "\n".join(found.caveats))

    return log
