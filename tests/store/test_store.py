import contextlib
import math
import sqlite3

import pytest

from edgephm.errors import InputError
from edgephm.reading import Invalid, Reading
from edgephm.store import database
from edgephm.store.history import History
from edgephm.store.store import Store
from edgephm.times import DAY, YEAR

VALUES = (12.5, -0.5, 0.0, *[math.nan] * 7, -5.0)


@pytest.fixture
def store(tmp_path):
    with contextlib.closing(Store(tmp_path / "edgephm.db")) as store:
        yield store


def test_a_reading_comes_back_whole_and_is_stored_once(store, tmp_path):
    entry, reading = store.new_entry("T1"), Reading("T1", 1.5, VALUES, "lab", {"co": Invalid("-999", "a code")}, True)
    same = Reading("T1", 1.5, (12.5, -0.5, -0.0, *[-math.nan] * 7, -5.0))
    assert [store.add_reading(entry, reading), store.add_reading(entry, same)] == [True, False]
    store.commit()
    assert not store.add_reading(entry, same)
    with History.open(tmp_path / "edgephm.db") as history:
        assert repr(list(history.readings("T1"))) == repr([reading])


def test_an_event_is_not_offered_before_its_commit(store):
    store.outbox.add_event(store.new_entry("T1").id, b"{}", "event")
    assert store.outbox.unsent_events == {}
    store.commit()
    assert store.outbox.unsent_events == {"event": 1}


def test_commits_are_durable(store):
    pragmas = [store._connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("journal_mode", "synchronous")]
    assert pragmas == ["wal", 2]


def test_field_fault_20_without_a_broker_readings_are_shed_and_counted_but_no_event(store, tmp_path):
    outbox, entry = store.outbox, store.new_entry("T1")
    outbox.limit = 2000
    for number in range(100_000):
        outbox.add_reading("reading", b"%d" % number + bytes(200), retain=True)
        if number % 500 == 499:
            outbox.add_event(entry.id, b"%d" % number, "event")
            store.commit()
            assert not outbox.has_changes
    assert (outbox.depth, outbox.shed, outbox.unsent_events) == (2200, 98_000, {"event": 200})
    assert outbox.next_event("event").payload == b"499"
    assert outbox.next_readings(0, 1, ())[0].payload.startswith(b"98000")
    assert (tmp_path / "edgephm.db").stat().st_size < 1_000_000


@pytest.mark.parametrize(("now", "kept"), [(1000 * DAY, 500 + 100), (100 * YEAR, 500 + 100), (0, 1000)])
def test_purging_survives_a_wrong_clock_and_spares_doubtful_times(store, now, kept):
    entry = store.new_entry("T1")
    store.add_reading(entry, Reading("T1", -DAY, VALUES, doubtful_time=True))
    for day in range(1000):
        store.add_reading(entry, Reading("T1", day * DAY, VALUES))
    store.purge(entry, now, keep=99 * DAY)
    store.commit()
    assert len(store.history.series("T1").times) == kept + 1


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
