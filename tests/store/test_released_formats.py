"""Every later release must open these files whole. A new format adds a fixture; none is ever made again.

Their readings are simulated. In store-1.db, T1 has a laboratory sample, a rebaseline, and then arcing, with `gassing`
acknowledged and `level` shelved; T2 is healthy and has gone stale. No broker has taken anything. The others have a
transformer for each state, on day 30 of `GOES_ON`; the JSON beside each is what the release that wrote it showed.
"""

import contextlib
import json
import math
import shutil
import sqlite3
import struct
from pathlib import Path

import pytest
from msgspec import structs

from edgephm.errors import InputError
from edgephm.reading import Invalid, values_of
from edgephm.records.event import TRANSFORMER_KINDS
from edgephm.store.database import DATABASE, replace_damaged, restore
from edgephm.store.history import History
from edgephm.store.packing import pack_values, unpack_values
from edgephm.store.schema import MIGRATIONS
from edgephm.times import DAY, HOUR, parse_iso
from tests.health.rig import START, burst, course, ramp, reading, series
from tests.support.command import edgephm
from tests.support.gateway import Gateway
from tests.support.store import assert_adds_up, tidy

FIXTURES = Path(__file__).parent.parent / "fixtures"
FORMATS = range(1, len(MIGRATIONS) + 1)
GOES_ON = {
    "unacknowledged": ramp("T3", 10, 18),
    "shelved": ramp("PD", 10, 15),
    "returned": lambda day: {},
    "purged": ramp("T3", 10, 10, 22),
}


def _open(folder, fixture, now, names):
    shutil.copy(FIXTURES / fixture, folder / DATABASE)
    return contextlib.closing(Gateway(folder, now, {name: {"mqtt": {"topic": f"dga/{name}"}} for name in names}))


def test_the_first_store_opens_whole(tmp_path):
    with _open(tmp_path, "store-1.db", parse_iso("2026-03-04T16:00:00Z"), ["T1", "T2"]) as gateway:
        store = gateway.core.store
        sample, *monitored = store.history.readings("T1")
        assert (len(monitored), len(list(store.history.readings("T2")))) == (54, 10)
        assert (sample.origin, sample.values[:3], sample.values[10]) == ("lab", (11, -0.5, 0), -3)
        assert math.isnan(sample.values[3])
        assert sample.invalid == {"c2h4": Invalid("-999", "outside the possible range")}
        assert [action.action for action in store.history.actions("T1")] == ["rebaseline", "ack", "shelve"]
        assert [event.event for event in store.history.events("T1")][-2:] == ["acknowledged", "shelved"]
        assert store.outbox.unsent_events["edgephm/north/T1/event"] == len(list(store.history.events("T1")))
        assert store.outbox.waiting_readings == 5
        assert [problem.message for problem in gateway.core.problems.all] == ["A notice."]

        gateway.wait(0)
        states = {
            each.alarm: (each.state, each.severity, each.fault) for each in gateway.status().alarms if each.active
        }
        assert states == {"gassing": ("acknowledged", "critical", "D2"), "level": ("shelved", "critical", "D2")}
        assert gateway.status().latest.prognosis.baseline["h2"] == pytest.approx(12, abs=1)
        assert gateway.calls() == []


@pytest.fixture(params=FORMATS)
def expected(request):
    return request.param, json.loads((FIXTURES / f"store-{request.param}-every-state.json").read_text())


@pytest.fixture
def upgraded(expected, tmp_path):
    with _open(tmp_path, f"store-{expected[0]}-every-state.db", START + 30 * DAY, expected[1]) as gateway:
        yield gateway


def _shown(gateway, name):
    store = gateway.core.store
    return {
        "readings": len(list(store.history.readings(name))),
        "events": len(list(store.history.events(name))),
        "unsent": store.outbox.unsent_events.get(f"edgephm/north/{name}/event", 0),
        "actions": [action.action for action in store.history.actions(name)],
        "alarms": {
            each.alarm: [each.state, each.severity, each.fault, each.event_id, each.until and each.until.isoformat()]
            for each in gateway.status(name).alarms
        },
    }


def _live(gateway, name, readings):
    for each in readings:
        gateway.true_time = max(gateway.true_time, each.time)
        gateway.core.take(structs.replace(each, transformer=name), "own")
    return gateway.new_events()


def test_alarms_in_every_state_outlive_the_upgrade_and_the_relearning_without_an_event(upgraded, expected):
    assert {name: _shown(upgraded, name) for name in expected[1]} == expected[1]
    upgraded.wait(0)
    assert upgraded.new_events() == []
    assert {name: _shown(upgraded, name) for name in expected[1]} == expected[1]
    assert upgraded.act("undo-rebaseline", "acknowledged") == []
    with pytest.raises(InputError, match="no rebaseline"):
        upgraded.act("undo-rebaseline", "acknowledged")


def test_trends_add_up_from_the_rollups_that_were_stored_and_from_new_ones(upgraded, expected, monkeypatch):
    monkeypatch.setattr("edgephm.store.rollups.LEAST_READINGS", 2)
    store = upgraded.core.store
    for _ in range(2):
        for name in expected[1]:
            assert_adds_up(store.history, name, -math.inf, START + 30 * DAY, about=10)
        tidy(store)
    assert store._connection.execute("SELECT count(DISTINCT transformer) FROM reading_rollups").fetchone()[0] > 5


@pytest.mark.parametrize("relearned", [False, True])
@pytest.mark.parametrize("name", GOES_ON)
def test_readings_that_go_on_as_they_were_neither_call_nor_clear(upgraded, name, relearned):
    if relearned:
        upgraded.wait(0)
    more = series(32, GOES_ON[name], burst({"water": 30 * (name == "shelved")}, 0), start=30, every=8 * HOUR)
    events = [event for event in _live(upgraded, name, more) if event.alarm in TRANSFORMER_KINDS]
    assert [event for event in events if event.annunciates or event.event == "cleared"] == []


@pytest.mark.parametrize(("acetylene", "outcome"), [(6, ("escalated", "critical")), (0, ("cleared", "warning"))])
def test_a_rise_that_was_unconfirmed_is_settled_by_the_next_reading(upgraded, acetylene, outcome):
    upgraded.wait(0)
    assert course(_live(upgraded, "unconfirmed", [reading(30, c2h2=acetylene)])) == [outcome]


@pytest.mark.parametrize("name", ["purged", "sampled", "weekly", "clock"])
def test_an_acknowledged_alarm_from_before_the_upgrade_is_called_for_a_new_arc(upgraded, name):
    upgraded.wait(0)
    arc = reading(33, origin="lab" if name == "sampled" else "monitor", h2=400, ch4=200, c2h4=400, c2h2=200)
    assert course(_live(upgraded, name, [arc])) == [("escalated", "critical")]


def test_a_steady_fault_keeps_its_onset_and_pace_through_the_upgrade(upgraded):
    upgraded.wait(0)
    events = _live(upgraded, "unacknowledged", series(36, GOES_ON["unacknowledged"], start=30, every=8 * HOUR))
    message = upgraded.alarm("gassing", "unacknowledged").message
    assert not any(words in each for words in ("faster", "still small") for each in [message, *map(str, events)])


def test_an_alarm_whose_history_was_purged_ends_when_its_gas_has_stood_for_a_month(upgraded):
    events = _live(upgraded, "purged", series(80, GOES_ON["purged"], start=30, every=8 * HOUR))
    assert course(events) == [("cleared", "warning")]


def test_reading_or_restoring_an_old_store_leaves_it_for_the_release_that_wrote_it(tmp_path):
    restore(tmp_path, FIXTURES / "store-1.db")
    with History.open(tmp_path / DATABASE) as history:
        assert len(list(history.readings("T1"))) == 55
    with contextlib.closing(sqlite3.connect(tmp_path / DATABASE)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)


@pytest.mark.parametrize(("used_since", "state"), [(False, "shelved"), (True, "acknowledged")])
def test_after_going_back_to_the_first_release_what_it_did_outranks_the_store_that_was_set_aside(
    tmp_path, used_since, state
):
    now = parse_iso("2026-03-04T16:00:00Z")
    with _open(tmp_path, "store-1.db", now, ["T1", "T2"]) as gateway:
        gateway.act("shelve", alarm="gassing", reason="known", lasts=DAY, insist=True)
        gateway.core.commit()
    restore(tmp_path, FIXTURES / "store-1.db")
    if used_since:  # that release logs an action, and knows nothing of the restore
        with contextlib.closing(sqlite3.connect(tmp_path / DATABASE)) as database, database:
            database.execute("INSERT INTO actions SELECT NULL, transformer, record FROM actions WHERE sequence = 2")
    with contextlib.closing(Gateway(tmp_path, now)) as gateway:
        assert gateway.alarm("gassing").state == state
        assert gateway.core.store.marks("replaced") == gateway.core.store.marks("restored") == []


def test_alarms_are_rescued_from_a_damaged_store_of_any_format(expected, tmp_path):
    shutil.copy(FIXTURES / f"store-{expected[0]}-every-state.db", tmp_path / DATABASE)
    replace_damaged(tmp_path / DATABASE)
    with contextlib.closing(Gateway(tmp_path, START + 30 * DAY, {name: {} for name in expected[1]})) as gateway:
        gateway.wait(0)
        assert {name: _shown(gateway, name) for name in expected[1]} == {
            name: shown | {"readings": 0} for name, shown in expected[1].items()
        }


def test_an_old_store_knows_its_own_readings_again_and_takes_new_quantities(tmp_path):
    shutil.copy(FIXTURES / "store-1.db", tmp_path / DATABASE)
    (tmp_path / "edgephm.toml").write_text('state_dir = "."\n[transformers.T1]\n')
    (tmp_path / "new.csv").write_text("time,h2,load\n2026-03-04T17:00Z,900,0.8\n")

    def run(*arguments):
        return edgephm(*arguments, "-c", "edgephm.toml", cwd=tmp_path).stdout

    (tmp_path / "old.csv").write_text(run("export", "--transformer", "T1"))
    run("import", "old.csv")
    run("import", "new.csv")
    rows = [json.loads(line) for line in run("export", "--transformer", "T1", "--format", "jsonl").splitlines()]
    assert [row.get("load") for row in rows] == [None] * 55 + [0.8]
    assert '"load":{"waits"' in run("report", "-o", "-")


def test_a_reading_of_gases_is_stored_as_the_release_stored_it():
    gases, with_load = (values_of({"h2": 5.0} | more)[0] for more in ({}, {"load": 0.5}))
    assert pack_values(gases) == struct.pack("<11d", 5, *[math.nan] * 10)
    assert pack_values(with_load) == struct.pack("<12d", 5, *[math.nan] * 10, 0.5)
    assert repr(unpack_values(pack_values(with_load))) == repr(with_load)
