"""Transformers with several inputs."""

import contextlib
import math
import random
import shutil
import sqlite3
from pathlib import Path

import pytest
from edgephm_sim.modbus import SimulatedLine

from edgephm.config.settings import Settings
from edgephm.daemon.startup import Plan
from edgephm.daemon.trackers import tracker_for
from edgephm.errors import InputError
from edgephm.health.replay import replay
from edgephm.reading import H2, OIL_TEMP, Invalid
from edgephm.sources.contract import Alive, LinkChange, Measured, SaveState, Unreadable
from edgephm.store.database import DATABASE
from edgephm.times import DAY, HOUR, MINUTE
from tests.support.gassing import T1_OVER_MQTT, arcing, healthy, payload
from tests.support.gateway import Gateway, reading_of
from tests.support.modbus import simulated
from tests.support.waiting import wait_for

METER = 'unit = 1\naddress_base = 0\ncycle = "1m"\nvalues.oil_temp = { address = 0, type = "int16", scale = 0.1 }\n'


def inputs(monitor=None, **named):
    tables = {label: {"mqtt": {"topic": label} | keys} for label, keys in named.items()}
    return {"mqtt": {"topic": "dga/T1"} | (monitor or {}), "inputs": tables}


def send(gateway, name, values, age=0):
    found = {quantity: float(value) for quantity, value in values.items() if quantity != "time"}
    gateway.core.hear(Measured(name, found, "own", gateway.true_time - age))


def run(gateway, payloads, other="T1/meter", values=None, name="T1"):
    """Each hour has a payload from the monitor, unless that is None, and four readings from the other input."""
    for each in payloads:
        for _ in range(4):
            gateway.wait(15 * MINUTE)
            send(gateway, other, values or {"oil_temp": 55})
        if each:
            send(gateway, name, each)


def test_a_meter_adds_to_the_latest_reading_and_never_replaces_it(gateway):
    gateway.configure(T1=inputs(meter={}))
    run(gateway, healthy(30))
    gateway.wait(MINUTE)
    send(gateway, "T1/meter", {"oil_temp": 61})
    for _ in range(2):
        status = gateway.status()
        assert (status.latest.gases["h2"], status.latest.gases["oil_temp"]) == (payload(29)["h2"], 61)
        assert (status.age, status.state, status.source) == (MINUTE, "normal", "MQTT dga/T1; meter: MQTT meter")
        gateway.restart()
    assert gateway.core.store.outbox.depth == 30
    assert len(list(gateway.core.store.history.readings("T1"))) == 151


@pytest.mark.parametrize("values", [{"oil_temp": 55}, {"water": 7}, {"o2": 9000}])
def test_a_live_input_does_not_hide_a_dead_monitor(gateway, values):
    gateway.configure(T1=inputs(meter={}))
    run(gateway, healthy(30), values=values)
    run(gateway, [None] * 2, values=values)
    assert gateway.calls() == []
    run(gateway, [None] * 2, values=values)
    gateway.restart()
    run(gateway, [None] * 8, values=values)
    (call,) = gateway.new_events()
    assert (call.alarm, call.message) == ("stale", "No reading from the monitor for 3 h; one is due every 60 min.")
    assert gateway.status().state == "unknown"
    run(gateway, healthy(1, start=42), values=values)
    assert gateway.active() == {}


def test_a_dead_meter_is_named_and_its_last_value_is_no_longer_shown(gateway):
    gateway.configure(T1=inputs(meter={"cycle": "15m"}))
    run(gateway, healthy(5))
    gateway.wait(40 * MINUTE)
    gateway.core.hear(Alive("T1/meter"))
    gateway.wait(40 * MINUTE)
    assert gateway.active() == {}
    gateway.wait(10 * MINUTE)
    assert "No reading from input meter" in gateway.alarm("stale").message
    assert gateway.status().latest.gases.get("oil_temp") is None


def test_only_the_loss_of_gas_readings_makes_the_state_unknown(gateway):
    gateway.configure(T1=inputs(meter={"cycle": "15m"}, lab={"origin": "lab"}))
    run(gateway, healthy(5))
    gateway.core.hear(LinkChange("T1/lab", False, "no reply"))
    gateway.wait(50 * MINUTE)
    assert gateway.active() == {"link": "advisory", "stale": "advisory"}
    assert (gateway.status().state, gateway.status().is_watched, gateway.calls()) == ("advisory", True, [])
    gateway.wait(3 * HOUR)
    assert (gateway.status().state, [call.alarm for call in gateway.calls()]) == ("unknown", ["stale"])
    send(gateway, "T1", payload(9))
    assert (gateway.status().state, gateway.active()["stale"]) == ("advisory", "advisory")


@pytest.mark.parametrize("values", [{"oil_temp": 55}, {"water": 7}])
def test_readings_with_no_gas_set_no_pace_and_hide_no_silence_by_any_route(gateway, values):
    run(gateway, healthy(30), "T1", values)
    assert (gateway.active(), gateway.status().latest.gases["h2"]) == ({}, payload(29)["h2"])
    run(gateway, [None] * 4, "T1", values)
    assert gateway.status().state == "unknown"
    live = [(event.alarm, event.event, event.message) for event in gateway.new_events()]
    again = tracker_for(gateway.core.settings, "T1", gateway.core.transformers["T1"].diagnoser)
    events = replay(again, gateway.core.store.history.readings("T1"))
    assert [(event.alarm, event.event, event.message) for event in events] == live
    assert live == [("stale", "raised", "No reading for 3 h; one is due every 60 min.")]


@pytest.mark.parametrize("quantity", ["h2", "water"])
def test_a_monitor_whose_clock_is_set_back_beside_another_input_is_still_judged_at_once(gateway, quantity):
    gateway.configure(T1=inputs(fast={"quantities": [quantity]}))
    for hour, each in enumerate(healthy(60) + arcing(60, hours=2)):
        run(gateway, [None], "T1/fast", {quantity: 12 + hour % 3 / 10})
        send(gateway, "T1", each, age=0 if hour < 50 else 400 * DAY)
    assert gateway.active() == {"gassing": "critical", "level": "critical", "sensor": "advisory"}
    assert gateway.core.transformers["T1"].counters["late"] == 1


def test_one_inputs_fast_clock_casts_no_doubt_on_a_polled_monitor(gateway):
    gateway.configure(T1=inputs(probe={}))
    for each in healthy(5):
        gateway.wait(HOUR)
        send(gateway, "T1/probe", {"water": 7}, age=-5 * MINUTE)
        gateway.core.hear(Measured("T1", {"h2": float(each["h2"])}, "polled"))
    gateway.core.commit()
    assert [(each.doubtful_time, each.moved_to) for each in gateway.core.store.history.readings("T1")] == [
        (False, None)
    ] * 10


def test_the_latest_reading_keeps_for_a_week_the_gases_that_were_not_sent_again(gateway):
    send(gateway, "T1", {"h2": 20, "ch4": 8, "c2h2": 30})
    gateway.wait(HOUR)
    gateway.core.hear(Measured("T1", {"h2": 21.0, "ch4": Invalid("nan", "not a number")}, "own", gateway.true_time))
    gateway.wait(HOUR)
    send(gateway, "T1", {"h2": 22})
    gateway.restart()
    assert [gateway.status().latest.gases.get(gas) for gas in ("h2", "ch4", "c2h2")] == [22, None, 30]
    gateway.wait(7 * DAY)
    send(gateway, "T1", {"h2": 23})
    assert gateway.status().latest.gases.get("c2h2") is None


def test_a_sample_is_never_completed_from_an_earlier_one(gateway):
    gateway.configure(T1=inputs({"origin": "lab"}))
    send(gateway, "T1", {"h2": 20, "c2h2": 30}, age=DAY)
    send(gateway, "T1", {"h2": 21})
    assert gateway.status().latest.gases.get("c2h2") is None


@pytest.mark.parametrize("named", [{}, {"meter": {"cycle": "30d"}}])
def test_messages_with_no_gas_raise_an_alarm_only_where_no_readings_come(gateway, named):
    gateway.configure(T1=inputs(**named))
    heartbeats = Unreadable("T1", "the payload has no gas", may_be_harmless=True)
    gateway.core.hear(heartbeats)
    assert gateway.active() == {"sensor": "warning"}
    gateway.core.hear(Unreadable("T1", None))
    for each in healthy(5):
        gateway.wait(HOUR)
        send(gateway, "T1", each)
        gateway.core.hear(heartbeats)
    assert gateway.active() == {}
    gateway.wait(4 * HOUR)
    gateway.core.hear(heartbeats)
    assert "no gas" in gateway.alarm("sensor").message


def test_a_meter_changes_no_gas_alarm_live_or_relearned(gateway):
    gateway.configure(T1=inputs(meter={}), T2={"mqtt": {"topic": "dga/T2"}})
    for each in healthy(30) + arcing(30):
        run(gateway, [each])
        send(gateway, "T2", each)
    calls = gateway.calls()
    own, alone = ([(e.time, e.severity, e.message) for e in calls if e.transformer == name] for name in ("T1", "T2"))
    assert own == alone != []
    gateway.load([reading_of("T1", gateway.true_time - 50 * HOUR, payload(0))])
    assert gateway.core.transformers["T1"].tracker.expected_interval == HOUR


def test_two_instruments_never_share_a_baseline(gateway):
    gateway.configure(T1=inputs(sensor={}))
    send(gateway, "T1", payload(0))
    run(gateway, healthy(40, start=1), "T1/sensor", {"h2": 95, "oil_temp": 55})
    (call,) = gateway.calls()
    assert (call.alarm, call.severity) == ("sensor", "warning")
    assert "Both the monitor and input sensor give H2" in call.message
    assert "`quantities`" in call.message
    stored = list(gateway.core.store.history.readings("T1"))
    assert max(each.values[H2] for each in stored if not math.isnan(each.values[H2])) < 50
    assert any(each.values[OIL_TEMP] == 55 for each in stored)
    gateway.restart()
    assert gateway.active() == {"sensor": "warning"}
    gateway.configure(T1=inputs(sensor={"quantities": ["oil_temp"]}))
    assert gateway.active() == {}


def test_a_gas_is_taken_from_the_input_that_lists_it(gateway):
    gateway.configure(T1=inputs(sensor={"quantities": ["h2"]}))
    run(gateway, healthy(3), "T1/sensor", {"h2": 40})
    assert {each.values[H2] for each in gateway.core.store.history.readings("T1") if each.values[H2] > 0} <= {40}
    gases = gateway.status().latest.gases
    assert (gases["h2"], gases["ch4"], gateway.active()) == (40, payload(2)["ch4"], {})


def test_values_that_are_not_wanted_are_no_sign_of_life(gateway):
    gateway.configure(T1=inputs({"quantities": ["h2"], "cycle": "1h"}))
    run(gateway, [None] * 4, "T1", {"ch4": 5})
    assert gateway.active() == {"stale": "warning"}
    gateway.configure(T1={"inputs": inputs(meter={})["inputs"]})
    assert gateway.active() == {}


def test_a_laboratory_input_has_its_own_baseline_and_is_never_overdue(gateway):
    gateway.configure(T1=inputs(lab={"origin": "lab"}))
    send(gateway, "T1/lab", payload(0))
    for each in healthy(10):
        gateway.wait(DAY / 2)
        send(gateway, "T1", each)
    assert gateway.active() == {}
    assert next(gateway.core.store.history.readings("T1")).origin == "lab"


@pytest.mark.parametrize(
    ("kind", "trouble", "end"),
    [
        ("link", lambda name: LinkChange(name, False, "no reply"), lambda name: LinkChange(name, True, "")),
        ("sensor", lambda name: Unreadable(name, "not JSON"), lambda name: Unreadable(name, None)),
    ],
)
def test_a_second_input_in_trouble_is_a_new_call_and_a_restart_is_not(gateway, kind, trouble, end):
    gateway.configure(T1=inputs(meter={"quantities": ["h2"]}))
    gateway.core.hear(trouble("T1/meter"))
    assert "input meter" in gateway.calls()[0].message
    gateway.act("ack")
    gateway.restart()
    gateway.core.hear(end("T1"))
    gateway.core.hear(trouble("T1/meter"))
    assert (gateway.calls(), gateway.alarm(kind).state) == ([], "acknowledged")
    gateway.core.hear(trouble("T1"))
    (call,) = gateway.calls()
    assert ("the monitor" in call.message, "input meter" in call.message) == (True, True)
    gateway.core.hear(end("T1/meter"))
    assert ("input meter" in gateway.alarm(kind).message, gateway.alarm(kind).active) == (False, True)
    gateway.core.hear(end("T1"))
    assert gateway.active() == {}


def test_what_is_known_of_inputs_follows_renames_and_ends_with_their_removal(gateway):
    gateway.configure(T1=inputs(meter={}))
    gateway.core.hear(SaveState("T1/meter", b"kept"))
    gateway.core.hear(LinkChange("T1/meter", False, "no reply"))
    gateway.calls()
    gateway.configure(GT=inputs(rtu={"topic": "meter"}, spare={}))
    assert gateway.core.transformers["GT"].inputs.memory("rtu") == b"kept"
    assert (gateway.calls(), gateway.active("GT")) == ([], {"link": "advisory"})
    gateway.configure(GT=inputs())
    assert gateway.active("GT") == {}


def test_two_inputs_from_one_unit_are_kept_apart(gateway):
    unit = {"url": "tcp://127.0.0.1", "profile": "vaisala-mht410"}
    gateway.configure(T1={"modbus": unit, "inputs": {"oil": {"modbus": unit | {"quantities": ["oil_temp"]}}}})
    for name in ("T1", "T1/oil"):
        gateway.core.hear(SaveState(name, name.encode()))
    gateway.restart()
    assert [gateway.core.transformers["T1"].inputs.memory(label) for label in ("", "oil")] == [b"T1", b"T1/oil"]


@pytest.mark.parametrize("quantity", ["h2", "water"])
def test_a_faster_input_neither_raises_an_alarm_nor_delays_one(gateway, quantity):
    gateway.configure(T1=inputs(fast={"quantities": [quantity]}))
    noise = random.Random(1)
    for hour, each in enumerate(healthy(200) + arcing(200, hours=2)):
        for _ in range(4):
            gateway.wait(15 * MINUTE)
            send(gateway, "T1/fast", {quantity: round(noise.gauss(12, 0.3), 2)})
        send(gateway, "T1", each, age=40 * MINUTE)
        assert hour >= 200 or gateway.active() == {}
    assert gateway.active()["gassing"] == "critical"


def test_the_poll_memory_of_the_released_store_is_the_monitors(tmp_path):
    released = b'{"version":1,"gases":{"h2":12.3},"invalid":[],"measured_at":1772352000.0}'
    database = shutil.copy(Path(__file__).parents[1] / "fixtures" / "store-1.db", tmp_path / DATABASE)
    with contextlib.closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE transformers SET poll_memory = ? WHERE name = 'T1'", (released,))
    with contextlib.closing(Gateway(tmp_path, transformers={"T1": inputs()})) as gateway:
        assert gateway.core.transformers["T1"].inputs.memory("") == released


def test_settings_that_would_mix_two_instruments_are_refused():
    def plan(**keys):
        def table(profile):
            return {"url": "tcp://127.0.0.1", "profile": profile, "unit": len(profile)}

        second = {"modbus": table("h2scan-gridscan-5000") | keys}
        return Plan(Settings(transformers={"T1": {"modbus": table("vaisala-opt100"), "inputs": {"fast": second}}}))

    with pytest.raises(InputError, match=r"T1.modbus and transformers.T1.inputs.fast.modbus both give h2.*quantities"):
        plan()
    with pytest.raises(InputError, match=r"inputs.fast.modbus: quantities lists ch4"):
        plan(quantities=["ch4"])
    assert list(plan(quantities=["oil_temp"]).sources["modbus"].quantities("T1/fast")) == ["oil_temp"]


def test_a_subscribed_monitor_and_a_polled_meter(start_site, broker, tmp_path):
    (tmp_path / "meter.toml").write_text(METER)
    with SimulatedLine("tcp://127.0.0.1:0", [meter := simulated(tmp_path / "meter.toml", {"oil_temp": 55.5})]) as line:
        table = f'[transformers.T1.inputs.meter.modbus]\nurl = "{line.url}"\nprofile = "meter.toml"\npoll = 0.1\n'
        site = start_site(broker.toml() + T1_OVER_MQTT + table, broker)
        site.send([payload(0)])
        site.seen.wait_for("T1/reading")
        meter.set({"oil_temp": 61.5})
        wait_for(lambda: site.daemon.transformer()["latest"]["gases"].get("oil_temp") == 61.5)
        line.unplug()
        assert "The link to input meter is down" in site.seen.wait_for("T1/event", alarm="link")["message"]
        assert "no link to T1's input meter" in site.daemon.status()["problems"]
        site.daemon.reload(broker.toml() + T1_OVER_MQTT)
        site.seen.wait_for("T1/event", alarm="link", event="cleared")
    assert {record["time"] for record in site.seen.records("T1/reading")} == {payload(0)["time"]}
