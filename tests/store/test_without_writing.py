"""A full disk, and a user who may only read."""

import contextlib
import os
import resource
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest

from edgephm.errors import InputError
from edgephm.reading import QUANTITIES, Reading
from edgephm.store import database
from edgephm.store.database import DATABASE, replace_damaged
from edgephm.store.history import History
from edgephm.store.store import Store
from tests.outputs import records
from tests.support.command import EDGEPHM
from tests.support.store import tidy

FIXTURES = Path(__file__).parent.parent / "fixtures"
# Root may write anywhere, unless it gives that up.
ORDINARY_USER = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []


@contextlib.contextmanager
def disk_full():
    """No file of this process can grow."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def add(store, time):
    store.add_reading(
        store.entries[0] if store.entries else store.new_entry("T1"), Reading("T1", time, (1.0,) * len(QUANTITIES))
    )


def left(folder, how):
    """A store with one reading, as a daemon leaves it. After a kill, the reading is only in the WAL."""
    (running := folder / "running").mkdir()
    with contextlib.closing(Store(running / DATABASE)) as store:
        add(store, 1)
        store.commit()
        if how == "killed":
            shutil.copytree(running, folder / "state")
    return (running.rename(folder / "state") if how == "stopped" else folder / "state") / DATABASE


@pytest.mark.parametrize(("how", "times"), [("stopped", [1]), ("killed", [1]), ("new", []), ("damaged", [])])
def test_on_a_full_disk_a_store_opens_again_and_again_and_catches_up_when_there_is_room(how, times, tmp_path):
    path = tmp_path / DATABASE if how == "new" else left(tmp_path, how.replace("damaged", "stopped"))
    with disk_full():
        if how == "damaged":
            replace_damaged(path)
        for _ in range(3):
            Store(path).close()
        store = Store(path)
        with pytest.raises(sqlite3.OperationalError):
            store.commit()  # of nothing, so that people hear before anything is at stake
        add(store, 2)
        store.add_event(store.entries[0], records.event(), "event")
        with pytest.raises(sqlite3.OperationalError):
            store.commit()
        store.outbox.release_events()
        assert b'"gassing"' in store.outbox.next_event("event").payload
        assert not store.tidy()
        assert [reading.time for reading in store.history.readings("T1")] == times
        if times:
            with History.open(path) as history:
                assert history.count("T1") == 1
    tidy(store)
    store.close()
    with History.open(path) as history:
        assert [reading.time for reading in history.readings("T1")] == [*times, 2]
        assert len(list(history.unsent_events())) == 1


def test_with_no_room_to_convert_an_old_store_it_is_left_for_the_release_that_wrote_it(tmp_path):
    shutil.copy(FIXTURES / "store-1.db", tmp_path / DATABASE)
    with disk_full(), pytest.raises(InputError, match=r"cannot convert .* needs free space"):
        Store(tmp_path / DATABASE)
    assert (tmp_path / DATABASE).read_bytes() == (FIXTURES / "store-1.db").read_bytes()


@pytest.mark.parametrize(
    ("how", "command", "shows"),
    [
        ("stopped", "export", "T1,1970-01-01T00:00:01Z"),
        ("killed", "export", "T1,1970-01-01T00:00:01Z"),
        ("released", "export", "T1,2026-03-0"),
        ("stopped", "report -o -", "Readings</dt><dd>1<"),
        ("stopped", "backup copy.db", "Backed up"),
    ],
)
def test_a_user_who_may_only_read_gets_the_history_with_the_daemon_stopped(how, command, shows, tmp_path):
    path = left(tmp_path, how.replace("released", "stopped"))
    if how == "released":
        shutil.copy(FIXTURES / "store-1.db", path)
    for each in (*path.parent.iterdir(), path.parent):
        each.chmod(0o550)
    (tmp_path / "edgephm.toml").write_text('state_dir = "state"\n[transformers.T1]\n')
    arguments = [*ORDINARY_USER, *EDGEPHM, *command.split(), "-c", "edgephm.toml"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=False)
    path.parent.chmod(0o750)
    assert (done.returncode, shows in done.stdout + done.stderr) == (0, True), done.stderr


def test_a_reader_without_locks_notices_a_writer(tmp_path):
    path = left(tmp_path, "stopped")
    os.utime(path, (0, 0))
    reader = contextlib.ExitStack()
    with disk_full():
        reader.enter_context(database.reading(path))
    with contextlib.closing(Store(path)) as store:
        add(store, 2)
        store.commit()
    with pytest.raises(InputError, match="changed while it was being read"):
        reader.close()
