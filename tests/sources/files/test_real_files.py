"""Real files, against a plain reading of each that knows its layout."""

import csv
from datetime import UTC, datetime

import numpy as np
import pytest

from edgephm.reading import INDEX
from edgephm.sources.files import read_batches, read_cases, read_log

MONITOR = ["h2", "ch4", "c2h2", "c2h4", "c2h6", "co", "co2", "o2"]


def rows_of(path, separator=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(filter(None, csv.reader(file, delimiter=separator)))


@pytest.mark.parametrize(
    ("name", "separator", "clock"), [("monitor-d", ",", "%H:%M"), ("monitor-u5a", ";", "%H:%M:%S")]
)
def test_monitor_logs(shared_data, name, separator, clock):
    path = shared_data / "logs" / f"{name}.csv"
    expected = sorted(
        (
            datetime.strptime(row[0], f"%d/%m/%Y {clock}").replace(tzinfo=UTC).timestamp(),
            *(float(cell.replace(",", ".")) for cell in (*row[1:9], row[-1])),
        )
        for row in rows_of(path, separator)[1:]
    )
    readings = read_log(path).readings[name]
    found = [(each.time, *(each.values[INDEX[gas]] for gas in [*MONITOR, "water"])) for each in readings]
    assert sorted(found) == expected
    assert [reading.time for reading in readings] == [row[0] for row in expected]
    assert {reading.origin for reading in readings} == {"monitor"}


def test_a_laboratorys_fleet(shared_data):
    fleet = read_log(shared_data / "logs" / "lab-fleet.csv").readings
    readings = [reading for history in fleet.values() for reading in history]
    assert (len(fleet), len(readings)) == (628, 4563)
    assert {reading.origin for reading in readings} == {"lab"}
    assert [list(reading.invalid) for reading in readings if reading.invalid] == [["o2"]]


@pytest.mark.parametrize(("name", "count"), [("cases.csv", 2520), ("files/chinese-labels.xlsx", 355)])
def test_labelled_cases(shared_data, name, count):
    cases = read_cases(shared_data / name)
    assert len(cases.values) == sum(map(bool, cases.labels)) == count
    assert np.isnan(cases.values[:, :5]).sum() == 1  # an acetylene of -1


def test_misspelled_headers(shared_data):
    path = shared_data / "files" / "misspelled-headers.csv"
    order = [INDEX[gas] for gas in ("h2", "o2", "n2", "ch4", "co", "co2", "c2h4", "c2h6", "c2h2")]
    values = np.concatenate([batch.values for batch in read_batches(path)])
    assert values[:, order].tolist() == [list(map(float, row[:9])) for row in rows_of(path)[1:]]
