import contextlib
import math
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

from edgephm.reading import CO2, QUANTITY
from edgephm.store.database import DATABASE
from edgephm.store.store import Store
from edgephm.store.trend import in_total


def tidy(store):
    store.commit()
    while store.tidy():
        pass


@contextlib.contextmanager
def stored(readings, name="T1"):
    """A store that holds these readings, rolled up."""
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Store(Path(folder, DATABASE))) as store:
        store._connection.execute("PRAGMA synchronous = OFF")
        entry = store.new_entry(name)
        for reading in readings:
            store.add_reading(entry, reading)
        tidy(store)
        yield store


def assert_adds_up(history, name, since, until, about, drawable=None):
    """Check a trend against the readings themselves, by plain arithmetic."""
    readings = list(history.readings(name, since, until))
    for origin, points in (drawable or history).trend(name, since, until, about)._asdict().items():
        own = [each for each in readings if each.origin == origin]
        blank = [each.values[CO2] == 0 and not any(ppm > 0 for ppm in each.values[:CO2]) for each in own]
        times = [each.time for each in own if not each.doubtful_time]
        total = in_total(points)
        assert total[["readings", "blank", "doubtful_time"]].tolist() == (len(own), sum(blank), len(own) - len(times))
        assert len(times) < 2 or total["longest_wait"] == np.diff(times).max()
        assert not 1 < len(times) <= len(own) == len(points) or total["usual_wait"] == np.median(np.diff(times))
        sound = [each for each, is_blank in zip(own, blank, strict=True) if not (is_blank or each.doubtful_time)]
        for index, quantity in enumerate(QUANTITY.values()):
            floor = 0 if quantity.is_concentration else -math.inf
            left = ((each.time, max(each.values[index], floor)) for each in sound if not math.isnan(each.values[index]))
            for count, *rest in points["values"][:, index].tolist():
                if count:
                    at, values = zip(*islice(left, int(count)), strict=True)
                    peak, mean = values.index(max(values)), rest.pop(3)
                    assert rest == [at[0], at[-1], min(values), values[peak], at[peak]]
                    assert math.isclose(mean, sum(values) / count, abs_tol=1e-9)
            assert not list(left)
