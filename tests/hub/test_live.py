"""What gateways publish, and what pages then find."""

import contextlib
import random
import time
from datetime import timedelta

import msgspec
import pytest
from django.db import connection
from msgspec import structs

from edgephm.errors import InputError
from edgephm.hub import models
from edgephm.hub.data import commands, live, queries, sql
from edgephm.hub.data.history_queries import HistoryQueries
from edgephm.hub.data.queries import Filter
from edgephm.hub.web.fleet import ROWS_ON_A_PAGE
from edgephm.reading import QUANTITIES
from edgephm.records.command import EXPIRED, USED, Result
from edgephm.records.summary import Gassing, ranked
from edgephm.times import DAY, HOUR, as_datetime
from tests.hub.web.visiting import Visitor
from tests.outputs.records import DATE, alarm, diagnosis, event, presence, summary
from tests.support.gassing import arcing, healthy
from tests.support.mirroring import held_by_gateway, held_by_hub, take_pages

NOW = DATE.timestamp()


def hear(*messages, now=NOW, retained=False):
    """Each is a topic under `edgephm/`, and a record or bytes."""
    encoded = ((topic, each if isinstance(each, bytes) else msgspec.json.encode(each)) for topic, each in messages)
    live.take([live.read(f"edgephm/{topic}", payload, retained) for topic, payload in encoded], now)


def online(*names, gateway="north", **fields):
    defaults = {"time": DATE, "heartbeat_seconds": 60, "commands": True}
    return f"{gateway}/status", presence(gateway=gateway, transformers=list(names), **defaults | fields)


def published(record):
    return f"{record.gateway}/{record.transformer}/summary", record


def states(now=NOW, **wanted):
    return [(each.transformer, each.state) for each in queries.ranking(now, Filter(**wanted)).items]


def test_the_database_ranks_as_python_does_at_any_time(hub):
    chance, fleet = random.Random(1), []
    for number in range(150):
        severity, fault = chance.choice(["advisory", "warning", "critical", None]), chance.choice(["D2", "T1", None])
        pace = {"per_day": 1, "energy_per_day": chance.choice([0.0, 0.002, 3.5]), "rising": chance.random() < 0.5}
        gassing = Gassing(origin="monitor", onset=DATE, gas="h2", rise={}, peak=9, days=1, confirmed=True, **pace)
        fields = {"gateway": chance.choice(["north", "South"]), "criticality": chance.randint(1, 5), "gassing": gassing}
        due = DATE + timedelta(seconds=chance.choice([50, 5000]))
        alarms = [alarm(chance.choice(["gassing", "level", "link"]), severity, fault=fault)] if severity else []
        fleet.append(summary(f"T{number}", *alarms, current_until=due, **fields))
    hear(online(), online(gateway="South", heartbeat_seconds=3600), *map(published, fleet))
    for later in (0, 100, 1000):
        now = NOW + later
        seen = [each.unseen("silent") if each.gateway == "north" and later > 180 else each.at(now) for each in fleet]
        expected = [(each.transformer, each.state) for each in ranked(seen)]
        assert [(each.transformer, each.state) for each in queries.whole_ranking(now)] == expected
        page = queries.ranking(now, offset=20, limit=5)
        assert ([each.transformer for each in page.items], page.count) == ([name for name, _ in expected[20:25]], 150)
        assert (
            queries.tally(now)["unknown"] == len(states(now, state="unknown")) == sum("unknown" in e for e in expected)
        )


def test_filters_sisters_and_what_changed(hub):
    rated = {"kv": 132, "mva": 60}
    hear(
        online("T1", "T2", "T3", "T4"),
        published(summary("T1", alarm(fault="D2"), site="Mill Lane", description="Straße 100%", **rated)),
        published(summary("T2", alarm(severity="warning", state="acknowledged"), site="Quay", **rated)),
        published(summary("T3", site="Quay", next_sample=DATE + timedelta(days=9))),
        ("north/T1/event", event("a")),
        ("north/T2/event", event("b", transformer="T2", event="escalated")),
        ("north/T3/event", event("c", transformer="T3", event="cleared")),
        ("north/T3/event", event("d", transformer="T3", time=DATE - timedelta(days=9))),
    )

    def names(**wanted):
        return [name for name, _ in states(**wanted)]

    assert names(search="STRASSE 100%") == names(fault="D2") == names(acknowledged=False) == ["T1"]
    assert (names(site="Quay"), names(acknowledged=True), names(search="\0"), names(search="%%")) == (
        (["T2", "T3"], ["T2"], [], [])
    )
    assert queries.sites() == ["Mill Lane", "Quay"]
    assert [each.transformer for each in queries.sisters(queries.summary("north", "T1", NOW), NOW)] == ["T2"]
    new, worsened, ended, blind, due = queries.changes(NOW - DAY, NOW)
    assert [[each.event.id for each in some.items] for some in (new, worsened, ended)] == [["a"], ["b"], ["c"]]
    assert [[each.transformer for each in some.items] for some in (blind, due)] == [["T4"], ["T3"]]


@pytest.mark.parametrize(
    "silence",
    [
        lambda: hear(("north/status", presence(online=False))),
        lambda: hear(("north/bridge", b"0")),
        lambda: live.stop_vouching("the hub cannot reach the broker"),
    ],
)
def test_a_silent_gateways_transformers_are_unknown_and_a_warning_still_shows(sqlite_hub, silence):
    hear(published(summary("T1")), published(summary("T2", alarm(severity="warning"))))
    assert states() == [("T2", "warning"), ("T1", "unknown")]  # it has not said that it is online
    hear(online("T1", "T2"))
    assert states() == [("T2", "warning"), ("T1", "normal")]
    silence()
    assert states() == [("T2", "warning"), ("T1", "unknown")]
    assert queries.gateways(NOW)[0].away


def test_an_old_retained_status_vouches_for_nothing(sqlite_hub):
    hear(online("T1"), published(summary("T1")), now=NOW + HOUR, retained=True)
    assert states(NOW + HOUR) == [("T1", "unknown")]


def test_a_transformer_that_is_no_longer_watched_leaves_the_ranking(sqlite_hub):
    hear(online("T1", "T2"), published(summary("T1")), ("north/T1/event", event()))
    hear(("north/T1/summary", b""), online("T2"))
    assert states() == [("T2", "unknown")]
    assert queries.summary("north", "T1", NOW).state == "unknown"
    hear(("north/status", b""))
    assert states() == queries.gateways(NOW) == []
    hear(published(summary("T2")), retained=True)  # as at the hub's next start
    assert states() == []
    hear(online("T2"))
    assert states() == [("T2", "normal")]


def test_the_page_of_gateways_tells_when_no_ingest_has_the_broker(sqlite_hub):
    beat = msgspec.json.encode(online(gateway="hub")[1]).decode()
    models.Gateway.objects.create(name="hub", is_hub=True, away="", presence=beat, heard_at=NOW)
    assert queries.gateways(NOW + 60)[0].problems == []
    assert "No ingest process" in queries.gateways(NOW + 200)[0].problems[0]


def test_a_released_gateway_appears_with_what_it_publishes(hub):
    later = diagnosis(time=DATE + timedelta(hours=1), gases={"h2": 400.0, "c2h2": 0.0}, below={"c2h2": 0.5})
    status = ("north/status", {"gateway": "north", "online": True, "version": "1.0", "transformers": ["T1"]})
    hear(status, ("north/T1/reading", diagnosis()), ("north/T1/alarm/level", alarm("level", state="normal")))
    assert states() == [("T1", "normal")]
    for _ in range(2):
        hear(("north/T1/reading", later), ("north/T1/reading", diagnosis()), now=NOW + HOUR)
        hear(("north/T1/alarm/gassing", alarm(fault="D2")), ("north/T1/event", event()), now=NOW + HOUR)
    found = queries.summary("north", "T1", NOW)
    assert (found.state, found.fault, found.values["h2"].value) == ("critical", "D2", 400)
    assert [(each.values[0], each.values[4]) for each in HistoryQueries("north").readings("T1")] == [
        (310.5, 180),
        (400, -0.5),
    ]
    assert [each.id for each in HistoryQueries("north").events("T1")] == ["e1"]
    hear(("north/T1/alarm/gassing", alarm(active=False, state="normal")))
    assert (states(), states(NOW + 100)) == ([("T1", "normal")], [("T1", "unknown")])
    live.renew(["north"], NOW + 90)
    assert states(NOW + 100) == [("T1", "normal")]


def test_after_an_upgrade_the_journal_takes_the_place_of_what_came_live(hub, gateway):
    gateway.true_time += 0.1234567
    gateway.hourly(healthy(5))
    history, diagnoser = gateway.core.store.history, gateway.core.transformers["T1"].diagnoser
    heard = [("north/T1/reading", diagnoser.diagnose(each)) for each in history.readings("T1")]
    hear(online("T1", journal=True), *heard[2:])
    take_pages(gateway)
    hear(*heard)
    assert held_by_hub() == held_by_gateway(history)
    assert not queries.gateways(NOW)[0].problems


@pytest.mark.parametrize(
    ("topic", "payload"),
    [
        ("south/T1/summary", summary("T1")),
        ("north/T2/summary", summary("T1")),
        ("south/T1/event", event()),
        ("south/status", presence()),
        ("north/status", presence(transformers=["a/b"])),
        ("north/T1/alarm/level", alarm()),
        ("north/T 1/reading", diagnosis()),
        ("north/T1/reading", diagnosis(time=None)),
        ("north/T1/summary", summary("T1", alarm(since=DATE.replace(tzinfo=None)))),
        ("north/T1/summary", summary("T1", description="x" * 70_000)),
        ("north/T1/event", b"[" * 50_000),
        ("north/T1/event", b"\xff"),
        ("north/T1/reading", diagnosis(time=DATE.replace(year=1))),
        ("north/T1/reading", diagnosis(time=DATE.replace(year=9999, month=12, day=31))),
        ("north/T1/reading", msgspec.json.encode(diagnosis()).replace(b'Z"', b'"').replace(b"2026", b"\\u0032026")),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_message_that_is_unusable_or_speaks_for_another_is_refused(topic, payload):
    with pytest.raises(InputError):
        hear((topic, payload))


def test_a_gateway_cannot_take_the_hubs_name_nor_names_without_end(sqlite_hub):
    models.Gateway.objects.create(name="hub", is_hub=True)
    hear(online("T1", gateway="hub"))
    with pytest.raises(InputError, match="2,000"):
        hear(online(*(f"T{number}" for number in range(2001))))
    assert not models.Transformer.objects.exists()


@pytest.mark.parametrize(
    ("answer", "state"),
    [
        ({"done": True}, "done"),
        ({"done": False, "error": "T1 has no alarm"}, "refused"),
        ({"done": False, "error": EXPIRED}, "expired"),
        ({"done": False, "error": USED, "done_before": True}, "done"),
        ({"done": False, "error": USED, "done_before": False}, "refused"),
    ],
)
def test_only_its_own_gateways_answer_settles_a_command(sqlite_hub, answer, state):
    hear(online("T1"), online("T1", gateway="south"))
    order = commands.submit("north", "T1", "ana", "ack", NOW, event="e1")
    hear(("south/T1/result", Result(id=order.id, done=True)))
    assert [commands.get(order.id, now).state for now in (NOW, NOW + DAY)] == ["pending", "expired"]
    models.Command.objects.update(sent_at=NOW)
    assert commands.get(order.id, NOW + DAY).state == "unanswered"
    hear(("north/T1/result", Result(id=order.id, **answer)), ("north/T1/result", Result(id=order.id, done=False)))
    assert [each.state for each in commands.of("north", "T1", NOW)] == [state]


def test_a_command_that_a_gateway_would_not_take_is_not_sent(sqlite_hub):
    hear(online("T1", commands=False), online("T1", gateway="old", commands=None))
    with pytest.raises(InputError, match="takes no commands"):
        commands.submit("north", "T1", "ana", "ack", NOW, event="e1")
    with pytest.raises(InputError, match="upgrade"):
        commands.submit("old", "T1", "ana", "note", NOW, note="A leak")
    commands.submit("old", "T1", "ana", "ack", NOW, event="e1")
    assert msgspec.json.decode(models.Command.objects.get().record).keys() == {"id", "expires", "action", "by", "event"}


def test_the_sql_views(hub):
    now, odd = time.time(), event(message="a\0b \\u0000", by="ana")
    reading = diagnosis(gases={"h2": 9.5, "c2h2": 0.0, "oil_temp": -4.0}, below={"c2h2": 0.5})
    overdue = structs.replace(summary("T2"), current_until=as_datetime(now - 60))
    hear(online("T1", "T2"), published(summary("T1")), published(overdue), now=now)
    hear(("north/T1/reading", reading), ("north/T1/event", odd), now=now)

    def rows(query):
        return [tuple(row) for row in sql.fetch(query)]

    assert rows("SELECT rank, transformer, state FROM edgephm_transformers") == [
        (1, "T2", "unknown"),
        (2, "T1", "normal"),
    ]
    assert rows("SELECT epoch, origin, h2, ch4, c2h2, oil_temp FROM edgephm_readings") == [
        (NOW, "monitor", 9.5, None, 0, -4)
    ]
    assert str(rows(f"SELECT time, {', '.join(QUANTITIES)} FROM edgephm_readings")[0][0]).startswith(
        "2026-03-01 08:00:00"
    )
    assert rows('SELECT id, substr(message, 1, 3), "by", at_gateway FROM edgephm_events') == [
        ("e1", "a b", "ana", True)
    ]
    assert rows("SELECT gateway, version, online FROM edgephm_gateways") == [("north", "1", True)]
    assert rows("SELECT action, note FROM edgephm_actions") == []
    with pytest.raises(Exception, match="view"), connection.cursor() as cursor:
        cursor.execute("DELETE FROM edgephm_gateways")


@pytest.mark.parametrize(
    ("error", "tries", "state"), [(USED, 2, "unanswered"), (EXPIRED, 2, "unanswered"), (EXPIRED, 1, "expired")]
)
def test_a_released_gateway_cannot_say_how_a_repeated_command_ended(sqlite_hub, error, tries, state):
    hear(online("T1", commands=None))
    order = commands.submit("north", "T1", "ana", "ack", NOW, event="e1")
    models.Command.objects.update(sent_at=NOW, tries=tries)
    hear(("north/T1/result", Result(id=order.id, done=False, error=error)))
    assert commands.get(order.id, NOW).state == state


def oddities(part):
    """Copies of a record, each with one odd part."""
    if isinstance(part, dict):
        for key, value in part.items():
            yield from (part | {key: odd} for odd in oddities(value))
        yield from ({"xx": value} for value in list(part.values())[:1])
    elif isinstance(part, list):
        yield from ([odd, *part[1:]] for odd in oddities(part[0])) if part else ()
    elif isinstance(part, str):
        yield from ("9999-11-30T00:00:00Z", "0006-01-01T00:00:00Z") if part.endswith("Z") else ("xx", "\0", "")
    elif isinstance(part, float | int) and not isinstance(part, bool):
        yield from (-1e308, 1e308, 0) if isinstance(part, float) else (10**30,)
    yield None


def test_no_summary_that_is_taken_breaks_the_fleets_pages(sqlite_hub, gateway):
    gateway.true_time = time.time() - 40 * HOUR
    gateway.hourly([each | {"water": 9, "oil_temp": 60, "load": 0.7} for each in healthy(30) + arcing(30)])
    taken = []
    for number, odd in enumerate(oddities(msgspec.json.decode(msgspec.json.encode(gateway.status().summary)))):
        with contextlib.suppress(InputError):
            payload = msgspec.json.encode((odd or {}) | {"transformer": f"T{number}"})
            taken.append(live.read(f"edgephm/north/T{number}/summary", payload, False))
    live.take(taken, time.time())
    hear(online(), now=time.time())
    visitor = Visitor.of_role("viewer")
    fleet = [f"/?page={page}" for page in range(1, len(taken) // ROWS_ON_A_PAGE + 2)]
    for address in (
        *fleet,
        "/fleet.csv",
        "/changes",
        "/report",
        "/gateways",
        "/metrics",
        "/api/v1/transformers?limit=1000",
    ):
        answer = visitor.get(address)
        assert (answer.status_code, bool(answer.getvalue())) == (200, True), address
    assert queries.ranking(time.time()).count == len(taken) > 300
