"""The core in this process, on clocks that the test sets."""

import pytest

from edgephm.daemon import changes
from edgephm.daemon.requests import Load, Rebuild
from edgephm.daemon.startup import diagnosers_for
from edgephm.errors import InputError
from edgephm.sources.contract import LinkChange
from edgephm.store import history
from edgephm.store.database import restore
from edgephm.times import DAY, EARLIEST_TRUE_TIME, HOUR, MINUTE, YEAR
from tests.support.gassing import arcing, healthy
from tests.support.gateway import reading_of


@pytest.mark.parametrize(
    ("clock_error", "arrival"),
    [
        pytest.param(0, {"monitor_error": 8 * HOUR}, id="monitor in another zone"),
        pytest.param(0, {"monitor_error": -20 * YEAR}, id="monitor reset"),
        pytest.param(-30 * DAY, {}, id="gateway a month behind"),
        pytest.param(-EARLIEST_TRUE_TIME, {"stamp": "polled"}, id="gateway in 1971"),
    ],
)
def test_a_wrong_clock_neither_hides_arcing_nor_lets_a_relearn_clear_it(gateway, clock_error, arrival):
    gateway.hourly(healthy(100))
    gateway.clock_error = clock_error
    gateway.hourly(arcing(100, hours=6), **arrival)
    assert gateway.active()["gassing"] == "critical"
    assert gateway.load([reading_of("T1", gateway.true_time - 200 * HOUR, healthy(1)[0])]) == []
    assert gateway.active()["gassing"] == "critical"


def test_no_rebaseline_while_the_newest_readings_are_not_on_disk(gateway):
    gateway.hourly(healthy(50))
    gateway.core.store._connection.execute("PRAGMA query_only = ON")
    gateway.hourly(arcing(50))
    with pytest.raises(InputError, match="Nothing can be stored"):
        gateway.act("rebaseline", reason="calibrated")
    assert gateway.active()["gassing"] == "critical"


def test_a_rename_that_is_declared_late_joins_the_histories(gateway):
    faulty = arcing(50, hours=8)
    gateway.hourly(healthy(50) + faulty[:4])
    moved = {"mqtt": {"topic": "dga/GT"}}
    gateway.configure(GT=moved)
    gateway.hourly(faulty[4:], "GT")
    gateway.configure(GT=moved | {"renamed_from": "T1"})
    assert gateway.active("GT")["gassing"] == "critical"
    assert gateway.core.store.history.transformers() == ["GT"]
    assert len(list(gateway.core.store.history.readings("GT"))) == 58


def test_long_histories_are_joined_in_slices_and_judged_only_when_whole(gateway, monkeypatch):
    monkeypatch.setattr("edgephm.store.store._MERGED_AT_ONCE", 5)
    moved = {"mqtt": {"topic": "dga/GT"}}
    gateway.hourly(healthy(50))
    gateway.configure(GT=moved)
    gateway.hourly(healthy(50) + arcing(50, hours=8), "GT")
    settings = gateway.core.settings
    own = settings.transformers["GT"].model_copy(update={"renamed_from": "T1"})
    renamed = settings.model_copy(update={"transformers": {"GT": own}})
    gateway.core.configure(renamed, diagnosers_for(renamed))
    store, tracker = gateway.core.store, gateway.core.transformers["GT"].tracker
    assert store.history.count("GT") == 56
    while store.is_merging:
        assert tracker.has_backlog
        assert changes.relearn_what_is_due(gateway.core)
    assert store.history.count("GT") == 108
    while changes.relearn_what_is_due(gateway.core):
        pass
    assert gateway.active("GT")["gassing"] == "critical"


def test_data_alarms_end_with_the_monitor_and_gas_alarms_do_not(gateway):
    gateway.hourly(healthy(50) + arcing(50))
    gateway.wait(DAY)
    gateway.core.hear(LinkChange("T1", False, "no reply"))
    assert gateway.active().keys() == {"gassing", "level", "link", "stale"}
    gateway.configure(T1={})
    gateway.wait(DAY)
    assert gateway.active().keys() == {"gassing", "level"}


def test_laboratory_samples_are_not_overdue(gateway):
    gateway.configure(T1={"mqtt": {"topic": "lab/T1", "origin": "lab"}})
    gateway.hourly(healthy(1), origin="lab")
    gateway.wait(200 * DAY)
    assert gateway.active() == {}


def test_an_internal_error_is_critical_until_acknowledged(gateway, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(gateway.core.transformers["T1"].tracker, "receive", lambda *_: 1 / 0)
        gateway.hourly(healthy(1))
    assert gateway.active("gateway") == {"system": "critical"}
    gateway.act("ack", "gateway")
    assert gateway.active("gateway") == {}


def _hourly(gateway, payloads, name="T1", ending=0):
    start = gateway.true_time + ending - len(payloads) * HOUR
    return [reading_of(name, start + hour * HOUR, payload) for hour, payload in enumerate(payloads, 1)]


def test_a_backlog_that_comes_late_is_judged_in_its_place(gateway):
    story = _hourly(gateway, healthy(50) + arcing(50) + healthy(2, start=54))
    for reading in story[:50] + story[54:] + story[50:54]:
        gateway.core.take(reading, "own")
    assert (gateway.status().counters["late"], gateway.new_events()) == (4, [])
    gateway.wait(2 * MINUTE)
    past, *_, present = (event for event in gateway.new_events() if event.alarm == "gassing")
    assert (past.historic, past.time.timestamp(), past.severity) == (True, story[50].time, "critical")
    assert (present.annunciates, gateway.active()["gassing"]) == (True, "critical")


def test_live_alarms_go_on_between_the_slices_of_a_relearning(gateway, monkeypatch):
    monkeypatch.setattr(history, "SLICE", 10)
    gateway.hourly(healthy(100))
    changes.finish(gateway.core, Load("T1", _hourly(gateway, healthy(100), ending=-200 * HOUR)))
    steps = changes.carry_out(gateway.core, Rebuild("T1"))
    for payload in arcing(100):
        next(steps)
        gateway.true_time += HOUR
        gateway.core.take(reading_of("T1", gateway.true_time, payload), "own")
    assert gateway.active()["gassing"] == "critical"
    assert gateway.calls()
    assert len(list(steps)) > 15
    assert (gateway.calls(), gateway.active()["gassing"]) == ([], "critical")


def test_an_import_that_was_cut_short_is_judged_after_the_restart(gateway):
    changes.finish(gateway.core, Load("T1", _hourly(gateway, healthy(50) + arcing(50))))
    gateway.restart()
    gateway.wait(1)
    assert gateway.active()["gassing"] == "critical"


def test_imported_history_is_logged_at_its_own_dates_and_only_what_stands_is_sent(gateway):
    over = _hourly(gateway, healthy(50) + arcing(50) + healthy(100, start=54))
    assert gateway.load(over) == []
    logged = [event for event in gateway.new_events() if event.alarm == "gassing"]
    assert (logged[0].event, logged[0].time.timestamp(), logged[-1].event) == ("raised", over[50].time, "cleared")
    assert all(event.historic and not event.annunciates for event in logged)
    assert gateway.core.store.outbox.unsent_events == {}
    assert (gateway.load(over), gateway.new_events()) == ([], [])


def _two(gateway, **names):
    gateway.configure(**{name: {"mqtt": {"topic": topic}} | more for name, (topic, more) in names.items()})


@pytest.fixture
def pair(gateway):
    """T1 on the topic a is healthy, and T2 on b is arcing."""
    _two(gateway, T1=("a", {}), T2=("b", {}))
    gateway.hourly(healthy(30))
    gateway.hourly(healthy(30) + arcing(30), "T2")
    return gateway


def test_a_declared_renumbering_is_carried_out_once(pair):
    for _ in range(2):
        _two(pair, T2=("c", {"renamed_from": "T1"}), T3=("d", {"renamed_from": "T2"}))
        assert ("gassing" in pair.active("T2"), pair.active("T3")["gassing"]) == (False, "critical")
        pair.restart()


def test_an_exchange_of_monitors_is_taken_for_one_of_names_and_people_are_told_how_to_say_otherwise(pair):
    _two(pair, T1=("b", {}), T2=("a", {}))
    assert (pair.active("T1")["gassing"], "gassing" in pair.active("T2")) == ("critical", False)
    assert "T1 and T2 have exchanged monitors" in pair.core.transformers["gateway"].alarms[0].message
    _two(pair, T1=("b", {"renamed_from": "T2"}), T2=("a", {"renamed_from": "T1"}))
    assert ("gassing" in pair.active("T1"), pair.active("T2")["gassing"]) == (False, "critical")


def test_a_monitor_that_moves_to_a_new_transformer_leaves_the_alarm_behind(pair):
    pair.configure(T1={"mqtt": {"topic": "a"}}, T2={}, T3={"mqtt": {"topic": "b"}})
    assert (pair.active("T2")["gassing"], pair.active("T3")) == ("critical", {})


def test_a_transformer_whose_name_is_taken_keeps_its_history_and_its_alarm_is_not_forgotten(pair):
    _two(pair, T2=("a", {}))
    assert "gassing" not in pair.active("T2")
    assert [len(list(pair.core.store.history.readings(name))) for name in ("T2", "T2-former-3")] == [30, 34]
    assert "T2-former-3 is no longer watched" in pair.core.transformers["gateway"].alarms[0].message


def test_a_restore_onto_an_empty_machine_says_that_newer_alarms_are_lost(gateway):
    gateway.back_up()
    with gateway.stopped():
        (gateway.folder / "edgephm.db").unlink()
        restore(gateway.folder, gateway.folder / "backup.db")
    assert "any alarm raised since it was made is lost" in gateway.new_events()[0].message


@pytest.mark.parametrize("action", ["service", "rebaseline", "undo-rebaseline", "sample", "void"])
def test_the_gateway_refuses_what_only_a_transformer_can_have(gateway, action):
    with pytest.raises(InputError, match="stands for the gateway itself"):
        gateway.act(action, "gateway", lasts=HOUR, reason="degassed")
    assert gateway.new_events() == []
