"""The core in this process, on clocks that the test sets."""

import contextlib
from datetime import UTC, datetime

import pytest

from edgephm.config.settings import Settings
from edgephm.daemon.clock import Clock
from edgephm.daemon.core import Core
from edgephm.daemon.opening import diagnosers_for
from edgephm.daemon.requests import Act, Rebuild
from edgephm.daemon.timekeeping import Stamp
from edgephm.errors import InputError
from edgephm.reading import Reading, values_of
from edgephm.records.event import Action
from edgephm.store.store import Store
from edgephm.times import DAY, EARLIEST_TRUE_TIME, HOUR
from tests.support.gassing import arcing, healthy

SUBSCRIBED = {"mqtt": {"topic": "dga/T1"}}


class Gateway:
    def __init__(self, store):
        self.true_time, self.clock_error = EARLIEST_TRUE_TIME + 400 * DAY, 0
        self.core = Core(store, Clock(lambda: self.true_time + self.clock_error, lambda: self.true_time))
        self.configure(T1=SUBSCRIBED)

    def configure(self, **transformers):
        settings = Settings.model_validate({"gateway": "north", "mqtt": {}, "transformers": transformers})
        self.core.configure(settings, diagnosers_for(settings))

    def hourly(self, payloads, name="T1", monitor_error=0, stamp=Stamp.OWN, origin="monitor"):
        for payload in payloads:
            self.wait(HOUR)
            time = self.true_time + monitor_error if stamp is Stamp.OWN else self.core.clock.now()
            values, _ = values_of({gas: ppm for gas, ppm in payload.items() if gas != "time"})
            self.core.take(Reading(name, time, values, origin), stamp)
        self.core.commit()

    def wait(self, seconds):
        self.true_time += seconds
        self.core.tick()

    def act(self, action, name="T1", **details):
        now = datetime.fromtimestamp(self.true_time, UTC)
        return self.core.change(Act(Action(action=action, transformer=name, by="test", time=now, **details)))

    def active(self, name="T1"):
        self.core.commit()
        return {alarm.alarm: alarm.severity for alarm in self.core.transformers[name].alarms if alarm.active}


@pytest.fixture
def gateway(tmp_path):
    with contextlib.closing(Store(tmp_path / "edgephm.db")) as store:
        yield Gateway(store)


@pytest.mark.parametrize(
    ("clock_error", "arrival"),
    [
        pytest.param(0, {"monitor_error": 8 * HOUR}, id="monitor in another zone"),
        pytest.param(-30 * DAY, {}, id="gateway a month behind"),
        pytest.param(-EARLIEST_TRUE_TIME, {"stamp": Stamp.POLLED}, id="gateway in 1971"),
    ],
)
def test_a_wrong_clock_neither_hides_arcing_nor_lets_a_relearn_clear_it(gateway, clock_error, arrival):
    gateway.hourly(healthy(100))
    gateway.clock_error = clock_error
    gateway.hourly(arcing(100, hours=6), **arrival)
    assert gateway.active()["gassing"] == "critical"
    assert gateway.core.change(Rebuild("T1")) == []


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


def test_data_alarms_end_with_the_monitor_and_gas_alarms_do_not(gateway):
    gateway.hourly(healthy(50) + arcing(50))
    gateway.wait(DAY)
    gateway.core.link("T1", False, "no reply")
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
        patch.setattr(gateway.core.transformers["T1"].tracker, "step", lambda _: 1 / 0)
        gateway.hourly(healthy(1))
    assert gateway.active("gateway") == {"system": "critical"}
    gateway.act("ack", "gateway")
    assert gateway.active("gateway") == {}
