import contextlib
import random
import sqlite3

import pytest

from edgephm.outputs.scada.points import Quality
from edgephm.sources.contract import Measured
from edgephm.times import DAY, HOUR, MINUTE
from tests.outputs.scada.room import Room
from tests.support.gassing import HEALTHY, arcing, healthy
from tests.support.gateway import reading_of


@pytest.fixture
def room(tmp_path):
    with contextlib.closing(Room(tmp_path, event_limit=20)) as room:
        yield room


def values(samples):
    return [sample.value for sample in samples]


def test_past_the_limit_the_oldest_readings_go_and_every_alarm_stays(room):
    room.act("test-alarm")
    room.act("ack")
    room.hourly(readings := healthy(60))
    room.restart()
    sent = room.sent(room.stream())
    assert values(sent["alarm"])[:2] == [1, None]
    assert values(sent["h2"]) == [each["h2"] for each in readings[-18:]]


def test_each_protocol_is_sent_again_only_what_its_own_master_has_not_confirmed(room):
    room.serve(iec104={}, dnp3={})
    room.hourly(healthy(3))
    room.sent(room.stream(), confirm="iec104")
    room.hourly(healthy(2, 3))
    room.sent(room.stream("dnp3"))
    room.restart()
    assert [len(room.sent(room.stream(protocol))["h2"]) for protocol in ("iec104", "dnp3")] == [2, 5]


@pytest.mark.parametrize("before", [{}, {"dnp3": {}}], ids=["only Modbus", "another protocol"])
def test_a_protocol_that_is_new_to_a_store_rings_nothing_old(room, before):
    room.serve(**before)
    room.hourly(healthy(30) + arcing(30))
    room.serve(**before, iec104={})
    assert room.sent(stream := room.stream()) == {}
    assert {point.name: sample.value for point, sample in stream.interrogate()[1].items()}["gassing"] == 3


def test_an_import_sends_only_the_state_that_it_leaves(room):
    stream, history = room.stream(), healthy(30) + arcing(30)
    first = room.true_time - len(history) * HOUR
    room.load(reading_of("T1", first + hour * HOUR, gases) for hour, gases in enumerate(history))
    sent = room.sent(stream)
    assert [(each.value, each.time) for each in sent["h2"]] == [(history[-1]["h2"], room.true_time - HOUR)]
    assert values(sent["gassing_alarm"]) == [1]


def test_old_readings_end_in_the_stale_state_that_holds_now(room):
    room.hourly(readings := healthy(12))
    room.wait(2 * DAY)
    sent = room.sent(room.stream())
    assert [each.quality for each in sent["h2"]] == [Quality.GOOD] * 12 + [Quality.STALE]
    assert (sent["h2"][-1].value, values(sent["stale_alarm"])) == (readings[-1]["h2"], [1])


def test_values_go_stale_when_the_core_stops_committing(room, monkeypatch):
    room.hourly(healthy(3))
    room.sent(stream := room.stream())
    room.healthy = False
    assert stream.take() is None
    monkeypatch.setattr("edgephm.outputs.scada.events.CORE_IS_LATE_AFTER", 0)
    said = {point.name: sample for block, point, sample in stream.take().changes if block == 1}
    assert (said["h2"].quality, said["severity"][:2]) == (Quality.STALE, (None, Quality.STALE))


def test_an_alarm_that_the_disk_will_not_take_is_still_sent(room, monkeypatch):
    def refuse():
        raise sqlite3.OperationalError("database or disk is full")

    room.hourly(healthy(30))
    room.sent(stream := room.stream())
    monkeypatch.setattr(room.core.store, "commit", refuse)
    room.hourly(arcing(30))
    assert values(room.sent(stream)["gassing"]) == [3]


def test_an_alarm_that_calls_again_is_sent_again_though_it_is_no_worse(room):
    room.hourly(healthy(30) + arcing(30))
    calls = [event.time.timestamp() for event in room.calls() if event.alarm == "gassing"]
    sent = room.sent(room.stream())
    assert ([each.time for each in sent["gassing"]], values(sent["gassing_alarm"])) == (calls, [1])
    assert len(calls) > 1


def test_a_backlog_goes_in_order_until_a_new_alarm_overtakes_its_readings(room):
    room.serve(iec104={})
    room.hourly((readings := healthy(100))[:70])
    room.act("test-alarm", severity="advisory")
    room.act("ack")
    room.hourly(readings[70:])
    stream = room.stream()
    assert {change.point.type for change in stream.take().changes} == {"measurement"}

    room.act("test-alarm")
    room.show()
    ahead = [stream.take(), stream.take()]
    severities = [(block, it.value) for each in ahead for block, point, it in each.changes if point.name == "severity"]
    assert severities == [(1, 1), (1, 0), (1, 2), (0, 2)]
    assert [each.place for each in ahead] == [0, 0], "confirming them must not confirm the readings"
    sent = room.sent(stream, confirm="iec104")
    assert ("severity" in sent, values(sent["h2"])) == (False, [each["h2"] for each in readings[20:]])
    assert room.sent(room.stream()) == {}


def test_a_reading_of_nothing_but_zeros_is_sent_as_invalid(room):
    room.hourly(healthy(3))
    room.sent(stream := room.stream())
    room.hourly([dict.fromkeys(HEALTHY, 0.0)])
    sent = room.sent(stream)
    assert [[each[:2] for each in sent[name]] for name in ("c2h2", "ieee_status")] == [[(None, Quality.INVALID)]] * 2


@pytest.mark.parametrize("seed", range(4))
def test_whatever_happens_in_whatever_order_the_master_ends_up_showing_the_present(room, seed, monkeypatch):
    monkeypatch.setattr("edgephm.outputs.scada.events._BATCH", 1 + seed**2)  # so that backlogs are overtaken too
    chance, shows, hours = random.Random(seed), {}, iter(range(1000))

    def connect():
        nonlocal stream
        stream = room.stream()
        interrogate()

    def interrogate():
        shows.update(
            {(block, *said[:1]): said[1][:2] for block, all in stream.interrogate().items() for said in all.items()}
        )

    def take():
        if batch := stream.take():
            shows.update({(block, point): sample[:2] for block, point, sample in batch.changes})
            if chance.random() < 0.5:
                room.cursor().confirm(batch)
        return batch

    stream = None
    connect()
    steps = [
        lambda: room.hourly(healthy(1, next(hours))),
        lambda: room.hourly(arcing(next(hours), 1)),
        lambda: room.wait(2 * DAY),
        lambda: room.act("test-alarm"),
        *(room.show, room.show, connect, interrogate, interrogate, take, take),
    ]
    for step in range(1, 121):
        chance.choice(steps)()
        if step % 10 == 0:
            room.show()
            while take():
                pass
            blocks = room.table.present().blocks
            assert shows == {(block, point): it[:2] for block in blocks for point, it in blocks[block].items()}


def test_a_hot_spot_from_a_monitors_load_and_oil_is_sent_and_goes_stale_with_them(room):
    room.configure(T1={"mqtt": {"topic": "dga/T1"}, "thermal": {"cooling": "ONAF"}})
    stream = room.stream()
    for _ in range(12):
        room.wait(5 * MINUTE)
        room.core.hear(Measured("T1", HEALTHY | {"load": 1.0, "oil_temp": 70.0}, "polled"))
    [hot_spot] = room.sent(stream)["hot_spot"]
    assert (hot_spot.value, hot_spot.quality) == (pytest.approx(96, abs=1), Quality.GOOD)
    room.wait(DAY)
    assert [each[:2] for each in room.sent(stream)["hot_spot"]] == [(hot_spot.value, Quality.STALE)]
