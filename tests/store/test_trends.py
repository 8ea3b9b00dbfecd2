"""Whatever happens to the readings, a trend is what they add up to."""

import math
import random
import zlib
from collections import defaultdict

import numpy as np
import pytest

from edgephm.reading import C2H2, CO2, H2, OIL_TEMP, QUANTITIES, Reading
from edgephm.records.event import Action
from edgephm.store import rollups
from edgephm.store.database import back_up, restore
from edgephm.store.store import Store
from edgephm.store.trend import POINT, in_total
from edgephm.times import DAY, HOUR, MINUTE, as_datetime
from tests.support.store import assert_adds_up, stored, tidy

START = 20_000 * DAY
CLEAN = (12.0, 8.0, 6.0, 4.0, -0.5, 180.0, 1500.0, math.nan, math.nan, 9.0, -5.0, *[math.nan] * 9)
MERGE = Action(action="merge", transformer="T1", by="", time=as_datetime(0))


def steady(every, days, start=START):
    return [Reading("T1", time, CLEAN) for time in np.arange(start, start + days * DAY, every).tolist()]


def with_values(time, changes):
    return Reading("T1", time, tuple(changes.get(index, value) for index, value in enumerate(CLEAN)))


def run(store, query):
    return store._connection.execute(query).fetchall()


class Story:
    def __init__(self, folder, seed):
        self.folder, self.random, self.store = folder, random.Random(seed), Store(folder / "edgephm.db")
        self.start = self.random.choice([START, -3 * DAY])
        self.store.new_entry("T1")
        self.store.commit()

    def add(self):
        """Readings for any time, as when they are late or imported, and often on the edge of an hour or a day."""
        choice, entry = self.random.choice, self.random.choice(self.store.entries)
        start, every = self.start + HOUR * self.random.randrange(8 * 24), choice([0.5, MINUTE, 10 * MINUTE, HOUR])
        for time in np.arange(start, start + every * choice([1, 20, 80]), every).tolist():
            values = [choice([math.nan, -0.5, self.random.uniform(0, 100)]) for _ in QUANTITIES]
            values[: CO2 + 1] = choice([[0.0] * (CO2 + 1), *[values[: CO2 + 1]] * 9])
            origin, doubtful = choice(["lab", *["monitor"] * 9]), choice([True, *[False] * 9])
            if not self.store.find(entry, reading := Reading(entry.name, time, tuple(values), origin, None, doubtful)):
                self.store.add_reading(entry, reading)

    def refile(self):
        for (place,) in run(
            self.store, f"SELECT sequence FROM readings WHERE sequence % 50 = {self.random.randrange(50)}"
        ):
            self.store.refile(place, self.random.choice(["lab", "monitor"]))

    def purge(self):
        self.store.purge(self.store.entries[0], self.start + 8 * DAY, self.random.uniform(3, 8) * DAY)
        self.store.tidy()

    def rename_or_merge(self):
        if len(self.store.entries) == 1:
            self.store.new_entry("T2")
        else:
            self.store.merge(*self.store.entries[::-1], MERGE)

    def restore(self):
        """To the last backup, if there is one."""
        if not (backup := self.folder / "backup.db").exists():
            return back_up(self.folder, backup)
        self.store.close()
        restore(self.folder, backup)
        self.store = Store(self.folder / "edgephm.db")
        return backup.unlink()

    def tidy(self):
        tidy(self.store)


@pytest.mark.parametrize("seed", range(12))
def test_a_trend_adds_up_through_late_readings_corrections_purges_merges_and_restores(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(rollups, "LEAST_READINGS", 4)
    monkeypatch.setattr(rollups, "BLOCK", 100)
    monkeypatch.setattr("edgephm.store.store._READINGS_TO_TRUST", 5)
    story, rolled_up = Story(tmp_path, seed), 0
    steps = [story.refile, story.purge, story.rename_or_merge, story.restore, *[story.add, story.add, story.tidy] * 3]
    for step in story.random.choices(steps, k=40):
        step()
        story.store.commit()
        since = story.random.choice([-math.inf, story.start + story.random.uniform(0, 3) * DAY])
        until, about = story.start + story.random.uniform(6, 12) * DAY, story.random.choice([1, 7, 50, 1000])
        assert_adds_up(story.store.history, story.random.choice(story.store.entries).name, since, until, about)
        rolled_up += len(run(story.store, "SELECT 1 FROM reading_rollups"))
    story.store.close()
    assert rolled_up


@pytest.fixture(scope="module")
def fast():
    """Forty days of a reading every half minute, with a spike, a dip and an outage."""
    readings = [each for each in steady(30, 40) if not 20 * DAY < each.time - START < 20 * DAY + 5 * HOUR]
    with stored([*readings, with_values(START + 9 * DAY + 1, {C2H2: 37.5, H2: 1.0})]) as store:
        yield store


@pytest.mark.parametrize("about", [10, 40, 380, 1000])
def test_no_number_of_points_hides_one_readings_spike_or_the_outage(fast, about):
    points = fast.history.trend("T1", -math.inf, START + 40 * DAY, about).monitor
    total = in_total(points)
    assert about / 1.5 <= len(points) <= about * 1.5
    assert total["values"][["least", "greatest", "greatest_at"]][C2H2].tolist() == (0, 37.5, START + 9 * DAY + 1)
    assert (total["values"]["least"][H2], total["values"]["mean"][OIL_TEMP]) == (1, -5)
    assert (total["readings"], total["usual_wait"], total["longest_wait"]) == (fast.history.count("T1"), 30, 5 * HOUR)


def test_a_long_period_is_drawn_without_reading_the_readings(fast, monkeypatch):
    read, decode = [], rollups._of_readings
    monkeypatch.setattr(rollups, "_of_readings", lambda rows: read.append(len(rows)) or decode(rows))
    fast.history.trend("T1", START + 1234, START + 37 * DAY + 4321, 100)
    assert sum(read) <= rollups.BLOCK + 2 * HOUR / 30  # to see that they are many, and at its two ends


def test_a_short_period_gives_the_stored_values_and_times(fast):
    points = fast.history.trend("T1", START + 9 * DAY, START + 9 * DAY + 30, 380).monitor
    assert (points["first"] - START - 9 * DAY).tolist() == [0, 1, 30]
    assert points["values"]["mean"][:, C2H2].tolist() == [0, 37.5, 0]


def test_a_wrong_clock_long_ago_does_not_coarsen_the_whole_history():
    with stored([Reading("T1", 5, CLEAN, doubtful_time=True), *steady(HOUR, 100)]) as store:
        points = store.history.trend("T1", -math.inf, START + 100 * DAY, 100).monitor
    assert (len(points), points["doubtful_time"].sum()) == (100, 1)


@pytest.mark.parametrize(("every", "rollups_a_day"), [(2 * HOUR, 0), (HOUR, 1), (30 * MINUTE, 1), (MINUTE, 25)])
def test_a_monitor_pays_for_its_rollups_once_a_day_and_a_slow_one_has_none(every, rollups_a_day):
    with stored([]) as store:
        rows_written = defaultdict(int)
        for reading in steady(every, 4):
            before = store._connection.total_changes
            store.add_reading(store.entries[0], reading)
            tidy(store)
            rows_written[reading.time % DAY] += store._connection.total_changes - before - 1
        assert [time for time, rows in rows_written.items() if rows] == [0]
        assert run(store, "SELECT count(*) FROM reading_rollups") == [
            (2 * rollups_a_day,)
        ]  # the last two days are open


def test_a_quantity_that_was_added_since_a_rollup_is_absent_from_it():
    with stored(steady(30 * MINUTE, 10)) as store:
        size = POINT["values"].base.itemsize
        store._connection.create_function("older", 1, lambda point: zlib.compress(zlib.decompress(point)[: -10 * size]))
        run(store, "UPDATE reading_rollups SET point = older(point)")
        values = in_total(store.history.trend("T1", START, START + 10 * DAY, 10).monitor)["values"]
    assert values[["count", "mean"]][[H2, OIL_TEMP]].tolist() == [(480, 12), (96, -5)]  # two days are not rolled up


def test_readings_come_back_in_slices_with_none_lost_where_they_share_a_time(monkeypatch):
    monkeypatch.setattr("edgephm.store.history.SLICE", 2)
    readings = [with_values(time, {H2: float(number)}) for number, time in enumerate([5, 5, 5, 1, 5, 9, 7])]
    with stored(readings) as store:
        assert [each.values[H2] for each in store.history.readings("T1", 1, 7)] == [3, 0, 1, 2, 4, 6]


def test_merges_that_are_cut_short_or_overtaken_by_another_lose_and_double_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("edgephm.store.store._MERGED_AT_ONCE", 7)
    store = Store(tmp_path / "edgephm.db")
    for day, name in enumerate(("T1", "T2", "T3")):
        entry = store.new_entry(name)
        for reading in steady(HOUR, 2, START + day * DAY):
            store.add_reading(entry, reading)
    for _ in range(2):
        store.merge(store.entries[-1], store.entries[-2], MERGE)
        store.commit()
        store.close()
        store = Store(tmp_path / "edgephm.db")
        assert store.is_merging
    store.new_entry("T4")
    store.commit()
    tidy(store)
    assert [reading.time for reading in store.history.readings("T1")] == [each.time for each in steady(HOUR, 4)]
    assert (store.is_merging, run(store, "SELECT count(*) FROM readings")) == (False, [(96,)])
    assert store.entries[-1].id == 4
    store.close()
