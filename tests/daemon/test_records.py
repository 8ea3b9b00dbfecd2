"""Samples, notes, voids and moves, through the core and a real store."""

import contextlib
import random

import pytest

from edgephm.daemon import changes
from edgephm.daemon.moving import in_batches
from edgephm.daemon.requests import Adopt
from edgephm.errors import InputError
from edgephm.reading import Reading
from edgephm.records.event import Action, Event
from edgephm.records.logbook import logbook
from edgephm.store import transfer
from edgephm.store.history import Voided
from edgephm.store.packing import pack_values
from edgephm.times import DAY, HOUR, as_datetime
from tests.support.gassing import HEALTHY
from tests.support.gateway import Gateway, reading_of

TYPO = HEALTHY | {"h2": 400, "c2h2": 600}


def steady(hours):
    return [HEALTHY | {"h2": HEALTHY["h2"] + hour % 3 / 2} for hour in range(hours)]


def hot_spot(hours, start=0):
    return [
        HEALTHY | {"c2h4": HEALTHY["c2h4"] + hour / 4, "h2": HEALTHY["h2"] + hour / 9} for hour in range(start, hours)
    ]


@pytest.fixture
def make(tmp_path):
    with contextlib.ExitStack() as gateways:

        def make(name="north", **arguments):
            (tmp_path / name).mkdir()
            return gateways.enter_context(contextlib.closing(Gateway(tmp_path / name, **arguments)))

        yield make


@pytest.fixture
def gateway(make):
    return make()


def void(gateway, time, action="void", **details):
    return gateway.act(action, at=time, reason="mistyped", **details)


def entries(gateway, name="T1"):
    gateway.core.commit()
    return gateway.core.store.history.logbook(name)


def sample(gateway, days_ago, values):
    time = gateway.true_time - days_ago * DAY
    gateway.act("sample", at=time, values=values)
    return time


@pytest.mark.parametrize("entered", [[TYPO], [HEALTHY, TYPO], [TYPO, HEALTHY]], ids=["alone", "second", "first"])
def test_a_mistyped_sample_is_voided_with_its_alarm_and_stays_out_until_that_is_undone(gateway, entered):
    sample(gateway, 400, HEALTHY)
    for values in entered:
        time = sample(gateway, 2, values)
    assert gateway.active()["gassing"] == "critical"
    with pytest.raises(InputError, match="insist"):
        void(gateway, time, values={"c2h2": 600})

    events = void(gateway, time, values={"c2h2": 600}, insist=True)
    assert {(event.event, event.by) for event in events} == {("cleared", "ana"), ("acknowledged", "ana")}
    summary = gateway.status().summary
    assert (summary.alarms, summary.state, summary.values["h2"].value) == ([], "normal", HEALTHY["h2"])
    assert summary.latest.gases["h2"] == HEALTHY["h2"]

    gateway.restart()
    assert gateway.load([reading_of("T1", time, TYPO, "lab")], refile_by="bo") == []
    assert not gateway.core.take(reading_of("T1", time, TYPO, "lab"), "own")
    with pytest.raises(InputError, match="was voided"):
        sample(gateway, 2, TYPO)
    assert gateway.active() == {}

    assert [event.annunciates for event in void(gateway, time, "undo-void")] == [True, True]
    assert gateway.active()["gassing"] == "critical"


@pytest.mark.parametrize("slip", [{"c2h2": 9}, {"c2h4": 160}, {"co": 1900}, {"bdv": 15}, {"water": 60}], ids=str)
def test_any_slip_may_be_corrected_before_it_is_voided(gateway, slip):
    sound = HEALTHY | {"bdv": 70, "water": 5, "oil_temp": 20}
    for days_ago, values in ((400, sound), (2, sound | slip), (2, sound)):
        time = sample(gateway, days_ago, values)
    assert gateway.active()
    void(gateway, time, values=slip)
    assert gateway.status().alarms == []


def test_a_correction_beside_a_sample_lets_no_other_void_end_its_alarm(gateway):
    old = sample(gateway, 800, HEALTHY)
    for days_ago, values in ((400, HEALTHY), (2, TYPO), (2, HEALTHY)):
        sample(gateway, days_ago, values)
    assert void(gateway, old, insist=True) == []
    assert gateway.active()["gassing"] == "critical"


def test_a_void_that_leaves_an_alarm_no_worse_calls_nobody(gateway):
    sample(gateway, 400, HEALTHY)
    first = sample(gateway, 9, HEALTHY | {"c2h2": 40})
    sample(gateway, 2, HEALTHY | {"c2h2": 45})
    gateway.act("ack")
    assert gateway.active() == {"gassing": "critical", "level": "critical"}
    assert not any(event.annunciates for event in void(gateway, first, insist=True))
    assert gateway.active() == {"gassing": "warning", "level": "critical"}


def test_oil_tests_that_come_later_double_neither_the_sample_nor_its_events(gateway):
    sample(gateway, 400, HEALTHY)
    time = sample(gateway, 2, TYPO)
    gateway.new_events()
    sample(gateway, 2, TYPO | {"furfural": 0.3})
    gateway.load([reading_of("T1", time, TYPO | {"furfural": 0.3, "bdv": 12}, "lab")])
    assert [(event.alarm, event.historic) for event in gateway.new_events()] == [("oil", True), ("oil", False)]
    assert sum(reading.has_gas for reading in gateway.core.store.history.readings("T1")) == 2
    assert [entry.text for entry in entries(gateway) if entry.kind == "sample" and not entry.by] == [
        "Laboratory sample: breakdown voltage 12 kV."
    ]


def test_an_alarm_with_other_evidence_stands_and_is_heard_again_by_its_true_gas(make):
    gateway, control = make(), make("control")
    for each in (gateway, control):
        each.hourly(steady(200) + hot_spot(100))
        each.act("ack")
    gateway.hourly([TYPO])
    control.wait(HOUR)
    assert gateway.active()["gassing"] == "critical"
    void(gateway, gateway.true_time, insist=True)
    assert gateway.active() == control.active() == {"gassing": "warning"}
    assert gateway.status().summary.gassing == control.status().summary.gassing
    for each in (gateway, control):
        each.new_events()
        each.hourly(hot_spot(900, 101))
    assert [call.time for call in gateway.calls()] == [call.time for call in control.calls()] != []


def test_voiding_one_reading_clears_no_alarm_whose_evidence_was_purged(make):
    gateway = make(keep_readings="30d")
    gateway.hourly(steady(200) + hot_spot(200))
    gateway.hourly([each | {"c2h4": hot_spot(200)[-1]["c2h4"]} for each in steady(600)], every=HOUR / 10)
    gateway.core.store._connection.execute("DELETE FROM readings WHERE time < ?", (gateway.true_time - 50 * HOUR,))
    assert void(gateway, gateway.true_time, insist=True) == []
    assert gateway.active()["gassing"] == "warning"


def test_an_old_reading_needs_no_insistence_and_its_void_cannot_end_a_critical_alarm(gateway):
    gateway.hourly(steady(100))
    old = gateway.true_time - 50 * HOUR
    gateway.hourly([TYPO, TYPO | {"h2": 450}])
    assert void(gateway, old) == []
    assert gateway.active()["gassing"] == "critical"


def test_voiding_the_only_sample_or_the_one_that_disagreed(make):
    gateway = make()
    void(gateway, sample(gateway, 2, TYPO), insist=True)
    assert (gateway.status().summary.reason, gateway.status().alarms) == ("No readings yet", [])
    gateway.hourly(steady(100))
    time = sample(gateway, 1, HEALTHY | {"h2": 70})
    assert gateway.active()["sensor"] == "warning"
    void(gateway, time, origin="lab")
    assert gateway.status().alarms == []


def test_voiding_the_sample_that_cleared_an_alarm_brings_it_back(gateway):
    for days_ago, values in ((400, HEALTHY), (30, TYPO)):
        sample(gateway, days_ago, values)
    time = sample(gateway, 1, HEALTHY | {"h2": 13})
    assert gateway.active() == {}
    void(gateway, time)
    assert gateway.active()["gassing"] == "critical"


def test_each_action_is_one_entry_with_who_and_why(gateway):
    gateway.hourly(steady(200) + hot_spot(100))
    before = len(entries(gateway))
    for action, details in [
        ("ack", {"note": "Sample ordered."}),
        ("shelve", {"alarm": "gassing", "reason": "Known.", "lasts": DAY}),
        ("unshelve", {}),
        ("service", {"reason": "Filtering.", "lasts": HOUR}),
        ("test-alarm", {}),
        ("note", {"note": "Fans are noisy."}),
        ("sample", {"at": gateway.true_time - 200 * DAY, "values": {"c2h2": -0.5, "bdv": 60}}),
    ]:
        gateway.wait(1.2345)
        gateway.act(action, **details)
    gateway.wait(HOUR - 3)
    written = entries(gateway)[before:]
    assert [(entry.text, entry.by, entry.why) for entry in written] == [
        ("Acknowledged the gassing alarm.", "ana", "Sample ordered."),
        ("Shelved the gassing alarm.", "ana", "Known."),
        ("Took the gassing alarm off the shelf.", "ana", None),
        ("Took it out of service.", "ana", "Filtering."),
        ("Sent a test alarm.", "ana", None),
        ("Fans are noisy.", "ana", None),
        ("Entered a laboratory sample: C2H2 <0.5 ppm, breakdown voltage 60 kV.", "ana", None),
        ("The time ran out, so its alarms are back in use.", None, None),
    ]
    assert not any(time.microsecond for entry in written for time in (entry.time, entry.until) if time)


def move(source, target, name="T1", stop_after=None):
    source.core.commit()
    path = source.folder / f"{source.core.store.position}.edgephm"
    if not path.exists():
        transfer.write(source.core.store.history, "south", "T1", path, as_datetime(source.true_time))
    for batch in list(in_batches(name, transfer.records_of(path, name), "ana", size=100))[:stop_after]:
        changes.finish(target.core, batch)
    if stop_after is None:
        header = transfer.header_of(path)
        return changes.finish(target.core, Adopt(name, header.id, "south/T1", header.state, "ana"))
    return None


def handling(gateway):
    return [(each.alarm, each.state, each.severity, each.until, each.event_id) for each in gateway.status().alarms]


@pytest.mark.parametrize("watched_already", [0, 5])
def test_a_transformer_moves_whole_even_if_that_is_cut_short_or_repeated(make, watched_already):
    source = make("south")
    source.hourly(steady(100))
    source.act("rebaseline", reason="calibrated")
    source.hourly([*steady(100), TYPO])
    void(source, source.true_time, insist=True)
    source.hourly(hot_spot(500))
    source.act("ack", alarm="gassing")
    source.act("shelve", alarm="level", reason="known", lasts=80 * DAY)
    source.act("shelve", alarm="paper", reason="never raised", lasts=80 * DAY)
    target = make(now=source.true_time)
    target.hourly(hot_spot(500 + watched_already, 500))

    move(source, target, stop_after=3)
    target.restart()
    assert move(source, target) == []
    assert sorted(handling(target)) == sorted(handling(source))
    assert [
        entry for entry in entries(target) if entry.time.timestamp() <= source.true_time and entry.what != "move"
    ] == entries(source)
    position = target.core.store.position
    move(source, target)
    assert target.core.store.position == position
    assert target.core.store.history.count("T1") == source.core.store.history.count("T1") + watched_already
    assert len(list(target.core.store.history.voided("T1"))) == 1

    source.hourly(hot_spot(500 + watched_already, 500))
    for each in (source, target):
        each.new_events()
        each.hourly(hot_spot(1000, 500 + watched_already))
    assert [call.time for call in target.calls()] == [call.time for call in source.calls()] != []
    target.act("undo-rebaseline")


def test_a_void_and_its_undoing_follow_a_transformer_back_to_its_first_gateway(make):
    first, second = make("south"), make()
    sample(first, 400, HEALTHY)
    time = sample(first, 2, TYPO)
    move(first, second)
    void(second, time, insist=True)
    assert {(event.event, event.by) for event in move(second, first)} == {("cleared", "ana"), ("acknowledged", "ana")}
    assert first.status().alarms == []

    second.wait(HOUR)
    void(second, time, "undo-void")
    move(first, second)  # which has yet to hear of that
    move(second, first)
    for each in (first, second):
        assert (each.active()["gassing"], each.core.store.history.count("T1")) == ("critical", 2)


def test_a_move_lowers_no_alarm_of_the_new_gateway(make):
    source = make("south")
    source.hourly(steady(200) + hot_spot(100))
    source.act("service", reason="moving", lasts=9 * DAY)
    target = make(now=source.true_time)
    target.hourly([*hot_spot(110, 100), TYPO])
    move(source, target)
    assert (target.alarm("gassing").state, target.alarm("gassing").severity) == ("unacknowledged", "critical")


@pytest.mark.parametrize(
    ("kind", "values"),
    [("oil", {"bdv": 12}), ("moisture", {"water": 60, "oil_temp": 20}), ("thermal", {"oil_temp": 125})],
)
def test_alarms_on_oil_water_and_heat_move_and_are_voided_too(make, kind, values):
    source = make("south")
    source.hourly(steady(50))
    if kind == "thermal":
        source.hourly(each | values for each in steady(3))
    else:
        source.wait(HOUR)
        sample(source, 0, values)
    source.act("ack")
    target = make(now=source.true_time)
    assert move(source, target) == []
    assert (handling(target), list(target.active())) == (handling(source), [kind])
    void(target, target.true_time - 3 * HOUR, lasts=1, values=values, every=True, insist=True)
    assert target.status().alarms == []


class Mirror:
    """A consumer of the journal, by the rules in docs/architecture.md."""

    def __init__(self):
        self.cursor, self.readings, self.others = 0, {}, {}

    def read(self, history, limit):
        page = history.journal(self.cursor, limit)
        for place, owner, record in page:
            self.cursor = place
            readings, others = self.readings.setdefault(owner, {}), self.others.setdefault(owner, [])
            if isinstance(record, Action) and record.merged and record.merged != owner:
                self.readings[owner] = self.readings.pop(record.merged, {}) | readings
                others += self.others.pop(record.merged, [])
            if isinstance(record, Reading):
                readings[record.time, pack_values(record.values)] = record
            elif isinstance(record, Voided):
                readings.pop((record.reading.time, pack_values(record.reading.values)), None)
            else:
                others.append(record)
        return page


def told(entries):
    return sorted((entry.time, entry.what, entry.text, entry.by or "") for entry in entries)


@pytest.mark.parametrize("seed", range(8))
def test_a_consumer_of_the_journal_ends_with_the_same_records(make, monkeypatch, seed):
    monkeypatch.setattr("edgephm.store.store._MERGED_AT_ONCE", 2)
    rng, mirror, names = random.Random(seed), Mirror(), ["A0", "B0"]
    gateway, source = make(transformers={name: {} for name in names}), make("south")
    days = [gateway.true_time - 100 * DAY * number for number in range(1, 7)]
    source.load(reading_of("T1", day, HEALTHY, "lab") for day in sorted(days))
    void(source, days[2])
    for step in range(40):
        name, day, values, own = rng.choice(names), rng.choice(days), rng.choice([HEALTHY, TYPO]), rng.randrange(2)
        with contextlib.suppress(InputError):
            match rng.choice(["sample", "sample", "refile", "void", "void", "undo-void", "rename", "part", "move"]):
                case "sample":
                    gateway.act("sample", name, at=day, values=values)
                case "refile":
                    gateway.load([reading_of(name, day, values, rng.choice(["lab", "monitor"]))], name, "bo")
                case "move":
                    move(source, gateway, name, rng.choice([None, 1]))
                case "rename":  # from its last name, or from one that was left behind, which merges the two
                    left = [entry.name for entry in gateway.core.store.entries if not entry.configured]
                    former = rng.choice([names[own], *left])
                    names[own] = f"N{step}" if former == names[own] else names[own]
                    gateway.configure(**{each: {} for each in names} | {names[own]: {"renamed_from": former}})
                case "part":
                    names[own] = f"N{step}"
                    gateway.configure(**{each: {} for each in names})
                case action:
                    gateway.act(action, name, at=day, reason="wrong", every=True, insist=True)
        gateway.true_time += 1
        gateway.core.commit()
        mirror.read(gateway.core.store.history, rng.randrange(1, 8))
    gateway.purge()
    gateway.wait(0)
    gateway.core.commit()
    history, late = gateway.core.store.history, Mirror()
    for each in (mirror, late):
        while each.read(history, 7):
            pass
        for entry in history.entries():
            readings, others = each.readings.get(entry.id, {}), each.others.get(entry.id, [])
            stored = {(it.time, pack_values(it.values)): it.origin for it in history.readings(entry.name)}
            assert {key: it.origin for key, it in readings.items()} == stored
            events = [record for record in others if isinstance(record, Event)]
            assert sorted(event.id for event in events) == sorted(event.id for event in history.events(entry.name))
            actions = [record for record in others if isinstance(record, Action)]
            samples = [it for it in readings.values() if it.origin == "lab"]
            assert told(logbook(events, actions, samples)) == told(history.logbook(entry.name))
