"""Importing with no daemon, when the disk matters."""

import resource

from edgephm.daemon.writer import BATCH_SIZE, assess_loaded, load_readings, open_writer
from edgephm.store.store import Store
from edgephm.times import HOUR
from tests.support.command import edgephm
from tests.support.gassing import HEALTHY, START, as_csv, healthy
from tests.support.gateway import reading_of

FULL = 2  # SQLite's number for commits that wait for the disk


def configured(folder):
    config = folder / "edgephm.toml"
    config.write_text('state_dir = "state"\n[transformers.T1]\n')
    return config


def test_an_import_waits_for_the_disk_with_its_last_write_and_not_for_each_batch(tmp_path, monkeypatch):
    waited, write = [], Store._write

    def noting(store):
        waited.append(store._connection.execute("PRAGMA synchronous").fetchone() == (FULL,))
        write(store)

    with open_writer(configured(tmp_path)) as writer:
        monkeypatch.setattr(Store, "_write", noting)
        load_readings(writer, "T1", (reading_of("T1", START - n * HOUR, HEALTHY) for n in range(BATCH_SIZE, -1, -1)))
        assert set(waited) == {False}
        assess_loaded(writer, "T1")
        assert waited[-1]


def test_an_import_that_fills_the_disk_says_where_it_stopped_and_can_be_finished(tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    log = tmp_path / "log.csv"
    log.write_text(as_csv(healthy(4000)))
    command = ("import", log, "-c", configured(tmp_path))
    told = edgephm(*command, expect=2, preexec_fn=small_disk).stderr
    assert "stopped at T1" in told
    assert "new readings" not in told
    assert "4000 new readings" in edgephm(*command).stderr
