"""The hub ends with the gateway's journal. The gateway is its real core and store; only the broker is left out."""

import math
import random

import msgspec
import pytest
from msgspec import Raw, structs
from paho.mqtt.client import MQTTMessage

from edgephm.daemon.commands import run_command
from edgephm.errors import InputError
from edgephm.hub import models
from edgephm.hub.data import commands, live, mirror, queries, rollups
from edgephm.hub.data.history_queries import HistoryQueries
from edgephm.reading import Invalid
from edgephm.records.journal import Cursor, Page, ReadingLine, Report
from edgephm.records.status import Presence
from edgephm.store.database import DATABASE
from edgephm.times import DAY, HOUR, MINUTE
from tests.support.gassing import HEALTHY, arcing, healthy
from tests.support.gateway import reading_of
from tests.support.mirroring import confirmed_readings, held_by_gateway, held_by_hub, take_pages
from tests.support.store import assert_adds_up, tidy


def assert_mirrored(gateway):
    tidy(gateway.core.store)
    take_pages(gateway)
    assert held_by_hub() == held_by_gateway(gateway.core.store.history)


def subscribed(**topics):
    return {name: {"mqtt": {"topic": topic}} for name, topic in topics.items()}


def past_readings(gateway, count, name="T1", every=HOUR, before=400 * DAY, origin="monitor"):
    start = gateway.true_time - before
    return [reading_of(name, start + n * every, gases, origin) for n, gases in enumerate(healthy(count))]


def test_imports_corrections_and_odd_readings_arrive_exactly(hub, gateway):
    gateway.hourly(healthy(30) + arcing(30))
    assert len(take_pages(gateway, size=1024)) > 3
    old = past_readings(gateway, 30)
    gateway.load(old)
    gateway.hourly([{"h2": Invalid("\0?", "not a number"), "c2h2": -0.5, "oil_temp": -4.0, "tan_delta": 0.1}])
    gateway.hourly(healthy(2), monitor_error=90 * DAY)
    gateway.act("note", note="Oil leak\0 at the drain; 100% \\u0000")
    gateway.act("sample", at=gateway.true_time - DAY, values=HEALTHY)
    assert_mirrored(gateway)
    gateway.load([structs.replace(each, origin="lab") for each in old[:3]], refile_by="ana")
    gateway.act("void", at=old[5].time, reason="a spike")
    assert_mirrored(gateway)
    assert HistoryQueries("north").count_readings("T1") == 67
    gateway.act("undo-void", at=old[5].time, reason="it was real")
    assert_mirrored(gateway)
    assert HistoryQueries("north").count_readings("T1") == 68


@pytest.mark.parametrize("seed", range(3))
def test_renames_swaps_and_merges_arrive_however_far_behind_the_hub_is(hub, gateway, seed):
    chance = random.Random(seed)

    def go_on(names):
        for name in names:
            gateway.hourly(healthy(15, start=chance.randrange(1000)), name)
            gateway.load(past_readings(gateway, 3, name, before=gateway.true_time - 1.7e9), name)  # the same in each
        take_pages(gateway, most=chance.choice([0, 1, 2, 100]) if seed else 100, size=1024)

    for transformers in (
        subscribed(T1="a", T2="b"),
        subscribed(T2="a", T1="b"),
        subscribed(T2="a", T3="c"),
        subscribed(T2="a") | {"T3": {"mqtt": {"topic": "c"}, "renamed_from": "T1"}},
        subscribed(T2="a", T3="c", T9="d"),  # it is given the number that the merge set free
    ):
        gateway.configure(**transformers)
        go_on(transformers)
    assert "merge" in [action.action for action in gateway.core.store.history.actions("T3")]
    assert_mirrored(gateway)
    models.Gateway.objects.update(run="")  # and again from the start, over what it has
    assert_mirrored(gateway)
    assert not models.Gateway.objects.get().kept


def test_a_restore_is_noticed_though_the_journal_has_grown_past_the_cursor(hub, gateway):
    gateway.hourly(healthy(20))
    take_pages(gateway)
    gateway.back_up()
    first = next(gateway.core.store.history.readings("T1"))
    gateway.act("void", at=first.time, reason="a slip")
    gateway.hourly(healthy(5, start=20))
    take_pages(gateway)
    gateway.restart()
    assert not any(page.anew for page in take_pages(gateway))

    gateway.restore()
    gateway.hourly(healthy(40, start=100))
    assert take_pages(gateway)[0].anew
    stored = list(gateway.core.store.history.readings("T1"))
    assert msgspec.json.encode(confirmed_readings("T1")) == msgspec.json.encode(stored)
    assert HistoryQueries("north").count_readings("T1") == len(stored) + 5 == 65
    assert queries.gateways(0)[0].problems == [
        "The hub keeps what this gateway's store no longer has: 5 readings, 1 action."
    ]


def test_a_new_store_with_other_numbers_adds_to_the_same_histories(hub, gateway):
    gateway.configure(**subscribed(T1="a", T2="b"))
    gateway.hourly(healthy(3), "T1")
    gateway.hourly(healthy(5), "T2")
    take_pages(gateway)
    gateway._transformers = subscribed(T2="b", T1="a")
    with gateway.stopped():
        (gateway.folder / DATABASE).unlink()
    gateway.hourly(healthy(20), "T2")
    take_pages(gateway)
    assert [HistoryQueries("north").count_readings(name) for name in ("T1", "T2")] == [3, 25]


def announce(gateway, **abilities):
    status = Presence(gateway="north", online=True, version="1", transformers=["T1", "T2", "T3"], **abilities)
    live.take([live.read("edgephm/north/status", msgspec.json.encode(status), False)], gateway.true_time)


def test_a_gateway_that_has_gone_back_to_the_first_release_is_sent_no_field_that_it_would_refuse(sqlite_hub, gateway):
    announce(gateway, commands=True, journal=True)
    take_pages(gateway)
    announce(gateway)
    commands.submit("north", "T1", "ana", "ack", gateway.true_time, event="e1")
    sent = msgspec.json.decode(models.Command.objects.get().record)
    assert sent.keys() == {"id", "expires", "by", "action", "event"}


def test_a_waiting_command_is_not_obeyed_by_the_transformer_that_has_since_taken_the_name(sqlite_hub, gateway):
    def obeys(name):
        message = MQTTMessage()
        message.payload = models.Command.objects.get(transformer__name=name).record.encode()
        return run_command(gateway.core, name, message).done

    gateway.configure(**subscribed(T1="a", T2="b", T3="c"))
    announce(gateway, commands=True, journal=True)
    take_pages(gateway)
    for name in ("T1", "T3"):
        commands.submit("north", name, "ana", "note", gateway.true_time, note="A leak")
    gateway.configure(**subscribed(T2="a", T1="b", T3="c"))
    assert (obeys("T1"), obeys("T3")) == (False, True)


def test_pages_of_several_gateways_are_stored_together_each_in_its_own_histories(hub):
    pages = {}
    for name, count in (("north", 3), ("south", 25), ("late", 1)):
        models.Gateway.objects.create(name=name)
        lines = Raw(msgspec.json.encode([ReadingLine(place, 1, 1e9 + place, (place,)) for place in range(count)]))
        report, after = Report(transformers={1: "T1"}), Cursor("another") if name == "late" else Cursor()
        pages[name] = Page(after=after, to=Cursor("a", count), digest="a", lines=lines, anew=True, report=report)
    unusable = structs.replace(pages["south"], lines=Raw('[["reading", 1, 1, 1e300, [1]]]'))
    with pytest.raises(InputError):
        mirror.take_pages(pages | {"south": unusable})
    assert not models.History.objects.exists()
    assert mirror.take_pages(pages) == {"north", "south"}
    assert [HistoryQueries(name).count_readings("T1") for name in pages] == [3, 25, 0]
    assert dict(models.Gateway.objects.values_list("name", "place")) == {"north": 3, "south": 25, "late": 0}


def test_what_a_gateway_purges_stays(sqlite_hub, gateway):
    gateway._settings = {"keep_readings": "30d"}
    gateway.restart()
    gateway.load(past_readings(gateway, 10) + past_readings(gateway, 510, before=25 * DAY))
    take_pages(gateway)
    gateway.purge()
    take_pages(gateway)
    assert (gateway.core.store.history.count("T1"), HistoryQueries("north").count_readings("T1")) == (510, 520)


def test_a_page_counts_once_and_a_bad_one_changes_nothing(hub, gateway):
    gateway.hourly(healthy(3))
    (page,) = take_pages(gateway)
    before = held_by_hub()
    assert not mirror.take_pages({"north": page})
    following = structs.replace(page, after=page.to, to=Cursor(page.to.run, 99), anew=False, report=None)
    good = '["reading", 50, 2, 1e9, [1]]'
    for bad in (
        {"lines": Raw(f'[{good}, ["reading", 51, 2, 1e300, [1]]]')},
        {"lines": Raw(f'[{good}, ["reading", 51, 2, 2e9, {[1] * 99}]]')},
        {"lines": Raw(f'[{good}, ["event", 51, 2, {{"id": 1}}]]')},
        {"report": Report(transformers={1: "a/b"})},
        {"report": Report(transformers={number: f"T{number}" for number in range(6000)})},
        {"anew": True},
    ):
        with pytest.raises(InputError):
            mirror.take_pages({"north": structs.replace(following, **bad)})
    assert (held_by_hub(), mirror.cursor_of(models.Gateway.objects.get())) == (before, page.to)


def test_trends_add_up_with_rollups_and_after_they_go_out_of_date(hub, gateway):
    dense = past_readings(gateway, 700, every=3 * MINUTE, before=20 * DAY)
    gateway.load(past_readings(gateway, 300, every=7 * HOUR, before=120 * DAY) + dense)
    gateway.load(past_readings(gateway, 4, every=30 * DAY, origin="lab"))

    def check():
        take_pages(gateway)
        for since, about in ((-math.inf, 40), (dense[0].time - 5000, 100), (dense[0].time + 5000, 300)):
            until = gateway.true_time if about < 300 else dense[-1].time
            assert_adds_up(gateway.core.store.history, "T1", since, until, about, HistoryQueries("north"))

    def roll_up():
        while rollups.roll_up_some(gateway.true_time):
            pass

    take_pages(gateway)
    roll_up()
    assert set(models.Rollup.objects.values_list("width", flat=True)) == {600, 3600, 86400}
    check()
    gateway.act("void", at=dense[350].time, reason="a spike")
    check()
    roll_up()
    check()
    assert not models.ChangedDay.objects.exists()
