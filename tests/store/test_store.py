import contextlib
import math
import sqlite3

import msgspec
import pytest

from edgephm.errors import InputError
from edgephm.reading import QUANTITIES, Invalid, Reading
from edgephm.records.event import Action
from edgephm.store import database, history
from edgephm.store.history import History
from edgephm.store.store import Store
from edgephm.times import DAY, YEAR
from tests.outputs import records

VALUES = (12.5, -0.5, 0.0, *[math.nan] * 7, -5.0, *[math.nan] * 9)


@pytest.fixture
def store(tmp_path):
    with contextlib.closing(Store(tmp_path / "edgephm.db")) as store:
        yield store


def test_a_reading_comes_back_whole_and_is_stored_once(store, tmp_path):
    entry, reading = store.new_entry("T1"), Reading("T1", 1.5, VALUES, "lab", {"co": Invalid("-999", "a code")}, True)
    same = Reading("T1", 1.5, (12.5, -0.5, -0.0, *[-math.nan] * 7, -5.0, *[-math.nan] * 9))
    assert store.find(entry, reading) is None
    store.add_reading(entry, reading)
    assert store.find(entry, same) == (1, "lab")
    store.commit()
    assert store.find(entry, same) == (1, "lab")
    with History.open(tmp_path / "edgephm.db") as history:
        assert repr(list(history.readings("T1"))) == repr([reading])


@pytest.mark.parametrize("count", [5, 100, 257])
def test_of_a_files_readings_only_the_missing_are_added(store, count):
    entry, invalid = store.new_entry("T1"), {"co": Invalid("-999", "a code")}
    readings = [Reading("T1", time + 0.1, VALUES, "monitor", invalid if time % 3 else None) for time in range(count)]
    readings[1] = msgspec.structs.replace(readings[1], doubtful_time=True, moved_to=0.0)
    assert repr(store.add_missing(entry, readings[::2] + readings[:1])) == repr((readings[::2], []))
    store.commit()
    store.void(entry, readings[0], place=1)
    store.commit()

    as_samples = [msgspec.structs.replace(reading, origin="lab") for reading in readings[::2]]
    added, misfiled = store.add_missing(entry, readings[1::2] + as_samples)
    store.commit()
    assert (added, misfiled) == (readings[1::2], list(enumerate(as_samples[1:], 2)))
    assert repr(list(store.history.readings("T1"))) == repr(readings[1:])
    assert store.add_missing(entry, readings) == ([], [])


def test_an_event_is_not_offered_before_its_commit(store):
    store.add_event(store.new_entry("T1"), records.event(), "event")
    assert store.outbox.unsent_events == {}
    store.commit()
    assert store.outbox.unsent_events == {"event": 1}


def test_the_journal_gives_readings_events_and_actions_in_the_order_in_which_they_were_stored(store):
    entry, later, earlier = (
        store.new_entry("T1"),
        Reading("T1", 9, (1.0,) * len(QUANTITIES)),
        Reading("T1", 2, (2.0,) * len(QUANTITIES)),
    )
    event, action = records.event(), Action(action="ack", transformer="T1", by="ana", time=records.DATE)
    store.add_reading(entry, later)
    store.add_event(entry, event, None)
    store.add_reading(entry, earlier)
    store.add_action(entry, action)
    store.commit()
    assert store.history.journal(0, 10) == [
        (place, 1, record) for place, record in enumerate([later, event, earlier, action], 1)
    ]
    assert store.history.journal(1, 2) == [(2, 1, event), (3, 1, earlier)]

    store.refile(1, "lab")
    store.commit()
    assert store.history.journal(4, 10) == [(5, 1, msgspec.structs.replace(later, origin="lab"))]


def test_the_brokers_cursor_outlives_a_restart(store, tmp_path):
    entry = store.new_entry("T1")
    for number in range(3):
        store.add_event(entry, records.event(id=str(number)), "event")
    store.commit()
    store.outbox.event_sent(store.outbox.next_event("event"))
    store.commit()
    with contextlib.closing(Store(tmp_path / "edgephm.db")) as again:
        assert (again.outbox.unsent_events, again.outbox.next_event("event").sequence) == ({"event": 2}, 2)
        assert again.position == 3


def test_readings_are_judged_in_slices_that_never_part_those_of_one_time(store, monkeypatch):
    monkeypatch.setattr(history, "SLICE", 3)
    entry = store.new_entry("T1")
    for number, (time, moved_to) in enumerate([(1, None), (900, 2), (3, None), (3, None), (4, None), (5, None)]):
        store.add_reading(entry, Reading("T1", time, (float(number),) * len(QUANTITIES), moved_to=moved_to))
    store.add_reading(entry, Reading("T1", 2.5, VALUES, "lab"))
    store.commit()

    def judged(origin, after, until=math.inf):
        return [reading.judged_time for _, reading in store.history.to_judge("T1", origin, after, until)]

    assert (judged("monitor", 0), judged("monitor", 3, 4), judged("lab", 0)) == ([1, 2, 3, 3], [4], [2.5])
    assert store.history.latest("T1").time == 5


def test_commits_are_durable(store):
    pragmas = [store._connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("journal_mode", "synchronous")]
    assert pragmas == ["wal", 2]


@pytest.mark.field_fault
def test_without_a_broker_readings_are_shed_and_counted_but_no_event(store, tmp_path):
    outbox, entry = store.outbox, store.new_entry("T1")
    outbox.limit = 2000
    for number in range(100_000):
        outbox.add_reading("reading", b"%d" % number + bytes(200), retain=True)
        if number % 500 == 499:
            outbox.add_event(number, entry.id, 0, b"%d" % number, "event")
            store.commit()
            assert not outbox.has_changes
    assert (outbox.depth, outbox.shed, outbox.unsent_events) == (2200, 98_000, {"event": 200})
    assert outbox.next_event("event").payload == b"499"
    assert outbox.next_readings(0, 1, ())[0].payload.startswith(b"98000")
    assert (tmp_path / "edgephm.db").stat().st_size < 1_000_000


@pytest.mark.parametrize(("now", "kept"), [(1000 * DAY, 500 + 100), (100 * YEAR, 500 + 100), (0, 1000)])
def test_purging_survives_a_wrong_clock_and_spares_doubtful_times(store, now, kept, monkeypatch):
    monkeypatch.setattr("edgephm.store.store._PURGED_AT_ONCE", 30)
    entry = store.new_entry("T1")
    store.add_reading(entry, Reading("T1", -DAY, VALUES, doubtful_time=True))
    for day in range(1000):
        store.add_reading(entry, Reading("T1", day * DAY, VALUES))
    store.commit()
    store.purge(entry, now, keep=99 * DAY)
    while store.tidy():
        pass
    assert store.history.count("T1") == kept + 1


def test_a_newer_format_is_refused_and_left_alone(store, tmp_path):
    store._connection.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format 99, from a newer edgephm"):
        Store(tmp_path / "edgephm.db")


def test_a_migration_applies_whole_or_not_at_all(store, tmp_path, monkeypatch):
    released = database.MIGRATIONS
    monkeypatch.setattr(database, "MIGRATIONS", (*released, "CREATE TABLE extra (x); nonsense"))
    with pytest.raises(sqlite3.OperationalError):
        Store(tmp_path / "edgephm.db")
    monkeypatch.setattr(database, "MIGRATIONS", (*released, "CREATE TABLE extra (x)"))
    Store(tmp_path / "edgephm.db").close()
    assert store._connection.execute("PRAGMA user_version").fetchone() == (len(released) + 1,)
