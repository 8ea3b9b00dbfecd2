"""Load and temperatures that come every few seconds."""

import pytest
from edgephm_sim.modbus import SimulatedLine

from edgephm.config.settings import Settings
from edgephm.daemon.startup import Plan
from edgephm.daemon.trackers import tracker_for
from edgephm.errors import InputError
from edgephm.health.replay import replay
from edgephm.outputs.metrics import render
from edgephm.reading import INDEX, LOAD
from edgephm.store.database import DATABASE
from edgephm.times import DAY, HOUR, MINUTE
from tests.daemon.test_inputs import inputs, send
from tests.outputs import records
from tests.outputs.scada.test_points import read
from tests.support.gassing import HEALTHY, T1_OVER_MQTT, payload
from tests.support.gateway import reading_of
from tests.support.modbus import simulated
from tests.support.waiting import wait_for

METER = 'unit = 1\naddress_base = 0\ncycle = "1m"\nvalues.load = { address = 0, type = "int16", unit = "A" }\n'


def stored(gateway):
    gateway.core.commit()
    return list(gateway.core.store.history.readings("T1"))


def poll(gateway, name, seconds, **values):
    for _ in range(int(seconds // 5)):
        gateway.wait(5)
        send(gateway, name, values)
        gateway.core.commit()


@pytest.mark.parametrize("name", ["T1", "T1/meter"])
def test_an_hour_of_polls_costs_a_dozen_readings_and_writes_and_no_message(gateway, name):
    gateway.configure(T1=inputs(**{"meter": {}} if "/" in name else {}))
    send(gateway, "T1", payload(0))
    poll(gateway, name, 5, load=0.6, ambient_temp=12)
    assert (len(stored(gateway)), gateway.status().operating["load"]) == (2, 0.6)
    statements = []
    gateway.core.store._connection.set_trace_callback(statements.append)
    poll(gateway, name, HOUR, load=0.62, ambient_temp=12)
    assert (len(stored(gateway)), statements.count("COMMIT"), gateway.core.store.outbox.depth) == (14, 12, 1)
    status = gateway.status()
    assert (status.summary.values["load"].value, status.latest.gases["h2"]) == (0.62, payload(0)["h2"])
    assert (status.counters["late"], gateway.active()) == (0, {})


def test_the_last_samples_are_stored_when_the_meter_falls_silent(gateway):
    gateway.configure(T1=inputs(meter={}))
    poll(gateway, "T1/meter", MINUTE, load=0.6)
    last = gateway.true_time
    gateway.wait(5 * MINUTE)
    assert [(each.time, each.values[LOAD]) for each in stored(gateway)] == [(last - 55, 0.6), (last, 0.6)]


def test_scada_and_metrics_have_a_load_while_its_own_input_works_and_an_oil_test_for_good(gateway):
    gateway.configure(T1=inputs(meter={}))
    gateway.load([reading_of("T1", gateway.true_time - 300 * DAY, {"bdv": 55.0, "furfural": -0.01}, "lab")])
    poll(gateway, "T1/meter", MINUTE, load=0.5, oil_temp=55)
    status = records.gateway(gateway.status())
    points = read(status)
    assert [points[name] for name in ("load", "oil_temp", "bdv", "furfural")] == [0.5, 55, 55, 0]
    assert [points[f"{name}_quality"] for name in ("load", "bdv", "furfural", "ift")] == [1, 1, 2, 5]
    assert b'edgephm_load_per_unit{transformer="T1"} 0.5' in render(status)
    gateway.wait(HOUR)
    gateway.restart()
    status = records.gateway(gateway.status())
    assert (read(status)["load_quality"], read(status)["bdv"], b"load_per_unit" in render(status)) == (3, 55, False)


def test_a_file_imported_again_with_more_of_it_read_doubles_no_sample(gateway):
    time = gateway.true_time - DAY
    for more in ({}, {"bdv": 55.0}, {"bdv": 55.0, "furfural": 0.3}, {"bdv": 55.0, "furfural": 0.3}, {"bdv": 55.0}):
        gateway.load([reading_of("T1", time, HEALTHY | more, "lab")])
    found = stored(gateway)
    assert ([each.has_gas for each in found], found[2].values[INDEX["furfural"]]) == ([True, False, False], 0.3)
    for more in ({"ift": 30.0, "bdv": 55.0}, {"ift": 30.0}, {}):
        gateway.load([reading_of("T1", time + HOUR, HEALTHY | more, "lab")])
    assert len(stored(gateway)) == 4


def test_amperes_with_no_rating_are_refused_with_the_fix(tmp_path):
    (tmp_path / "meter.toml").write_text(METER)
    polled = {"modbus": {"url": "tcp://127.0.0.1", "profile": str(tmp_path / "meter.toml")}}
    for meter in (polled, {"mqtt": {"topic": "meter", "units": {"load": "A"}}}):
        with pytest.raises(InputError, match=r"T1.inputs.meter.*give the transformer its kv and mva"):
            Plan(Settings(gateway="north", mqtt={}, transformers={"T1": {"mva": 60, "inputs": {"meter": meter}}}))


def test_a_polled_meter_in_amperes_wears_nothing_and_its_overload_is_stored_at_once(start_site, broker, tmp_path):
    (tmp_path / "meter.toml").write_text(METER)
    with SimulatedLine("tcp://127.0.0.1:0", [meter := simulated(tmp_path / "meter.toml", {"load": -200})]) as line:
        table = f'[transformers.T1.inputs.meter.modbus]\nurl = "{line.url}"\nprofile = "meter.toml"\npoll = 0.005\n'
        site = start_site(broker.toml() + "[transformers.T1]\namps = 250\n" + T1_OVER_MQTT + table, broker)
        site.send([payload(0)])
        site.seen.wait_for("T1/reading")
        wait_for(lambda: site.daemon.transformer()["operating"].get("load") == 0.8)
        wal, polls = site.daemon.state_dir / f"{DATABASE}-wal", site.daemon.transformer()["counters"]["polls"]
        before = wal.stat().st_size
        meter.set({"load": 205})
        wait_for(lambda: site.daemon.transformer()["counters"]["polls"] > polls + 200)
        assert wal.stat().st_size - before < 100_000  # five minutes of the clock may have ended meanwhile
        meter.set({"load": 400})
        wait_for(lambda: ",1.6," in site.daemon.run("export").stdout)
    assert len(site.seen.records("T1/reading")) == 1


def test_an_overload_is_called_within_minutes_and_the_history_tells_the_same(gateway):
    gateway.configure(T1=inputs(meter={}, yard={}) | {"thermal": {"cooling": "ONAF"}})
    for load, seconds in ((0.8, HOUR), (1.8, 20 * MINUTE)):
        for _ in range(int(seconds // MINUTE)):
            poll(gateway, "T1/meter", MINUTE, load=load)
            send(gateway, "T1/yard", {"ambient_temp": 25}, age=3)
    live = [(event.time, event.severity, event.message) for event in gateway.new_events() if event.alarm == "thermal"]
    again = tracker_for(gateway.core.settings, "T1", gateway.core.transformers["T1"].diagnoser)
    events = replay(again, stored(gateway))
    assert [(event.time, event.severity, event.message) for event in events if event.alarm == "thermal"] == live
    assert (gateway.active()["thermal"], gateway.status().counters["late"]) == ("warning", 0)
