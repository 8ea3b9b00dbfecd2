"""Ingest against Mosquitto, and real gateways."""

import contextlib
import json
import time

import msgspec
from django.db import transaction

from edgephm.config.files import FileOptions
from edgephm.hub import models
from edgephm.hub.data import commands, hub_gateway, queries
from edgephm.hub.data.history_queries import HistoryQueries
from edgephm.hub.ingest import publisher, subscriber
from edgephm.hub.laboratory import importing
from edgephm.records.journal import Cursor, Page, Report
from edgephm.store.database import DATABASE
from edgephm.store.history import History
from tests.hub.test_laboratory import ARCING, HEADER, rows
from tests.outputs.records import diagnosis, event, presence, summary
from tests.support.gassing import T1_OVER_MQTT, arcing, as_csv, healthy
from tests.support.mirroring import held_by_gateway, held_by_hub, ingesting
from tests.support.waiting import wait_for


def state(gateway="north", name="T1"):
    found = queries.summary(gateway, name, time.time())
    return found and found.state


def is_mirrored(daemon):
    time.sleep(0.1)  # comparing is not cheap
    with History.open(daemon.state_dir / DATABASE) as history:
        return held_by_hub() == held_by_gateway(history)


def test_a_late_hub_gets_everything_through_a_narrow_broker_and_is_obeyed(
    sqlite_hub, start_broker, start_daemon, tmp_path, monkeypatch
):
    broker = start_broker("max_packet_size 900")
    daemon = start_daemon(f"{broker.toml()}commands = true\n{T1_OVER_MQTT}")
    client = broker.client("edgephm/north/gateway/journal")
    for payload in healthy(30) + arcing(30):
        client.publish("dga/T1", payload)
    sqlite_hub.configure(broker.toml())
    with ingesting(sqlite_hub.settings):
        wait_for(lambda: HistoryQueries("north").count_readings("T1") == 34 and is_mirrored(daemon))
        assert client.records("journal", record="part")
        (call,) = [each for each in daemon.transformer()["alarms"] if each["alarm"] == "gassing"]
        ack = commands.submit("north", "T1", "ana", "ack", time.time(), event=call["event_id"], note="Crew sent")
        wait_for(lambda: commands.get(ack.id, time.time()).state == "done")

        monkeypatch.setattr(publisher, "_FIRST_WAIT", 0)
        models.Command.objects.update(outcome=None)  # as if the answer had been lost
        wait_for(lambda: commands.get(ack.id, time.time()).state == "done")
        wait_for(lambda: is_mirrored(daemon))
        assert [(each.by, each.note) for each in HistoryQueries("north").actions("T1")] == [
            ("ana (over MQTT)", "Crew sent")
        ]

        daemon.kill()
        wait_for(lambda: queries.gateways(time.time(), "north")[0].away)
        note = commands.submit("north", "T1", "ana", "note", time.time(), note="While it was away")
        daemon.start()
        wait_for(lambda: commands.get(note.id, time.time()).state == "done")


def test_catching_up_keeps_to_the_rate_and_lets_an_alarm_by(sqlite_hub, broker, start_daemon, tmp_path):
    daemon = start_daemon(f"{broker.toml()}journal_rate = 4000\n{T1_OVER_MQTT}")
    (tmp_path / "old.csv").write_text(as_csv(healthy(2000)))
    daemon.run("import", tmp_path / "old.csv")
    client = broker.client("edgephm/north/#")
    sqlite_hub.configure(broker.toml())
    began = time.monotonic()
    with ingesting(sqlite_hub.settings):
        wait_for(lambda: HistoryQueries("north").count_readings("T1") > 50)
        for payload in arcing(2000):
            client.publish("dga/T1", payload)
        wait_for(lambda: state() == "critical")
        (north,) = queries.gateways(time.time(), "north")
    sent = sum(len(json.dumps(page, separators=(",", ":"))) for page in client.records("journal"))
    assert sent <= 4000 * (time.monotonic() - began + 1)
    assert (north.backlog > 0, north.takes_commands, north.has_journal) == (True, False, True)


def test_neither_a_bad_message_nor_a_flood_stops_the_others(hub, broker, monkeypatch):
    monkeypatch.setattr(subscriber, "BURST", 200)
    monkeypatch.setattr(subscriber, "MESSAGES_A_SECOND", 50)
    monkeypatch.setattr(subscriber, "_CALM", 0.5)
    client, encode = broker.client(), msgspec.json.encode
    for gateway in ("north", "loud"):
        client.publish(f"edgephm/{gateway}/status", encode(presence(gateway=gateway)), retain=True)
        client.publish(f"edgephm/{gateway}/T1/summary", encode(summary(gateway=gateway)), retain=True)
    hub.configure(broker.toml())
    with ingesting(hub.settings):
        wait_for(lambda: state("loud") == "normal")
        client.paho.publish("edgephm/north/T1/event", encode(event("a\0")))
        client.paho.publish("edgephm/north/T1/event", b"{")
        client.paho.publish("edgephm/north/T1/event", encode(event("sound")))
        for _ in range(1000):
            client.paho.publish("edgephm/loud/T1/reading", encode(diagnosis()))
        wait_for(lambda: state("loud") == "unknown" and HistoryQueries("north").events("T1"))
        assert ([each.id for each in HistoryQueries("north").events("T1")], state()) == (["sound"], "normal")
        assert all("refused a message" in each.problems[0] for each in queries.gateways(time.time()) if not each.is_hub)
        wait_for(lambda: state("loud") == "normal")


def problems(gateway):
    return " ".join(each for found in queries.gateways(time.time(), gateway) for each in found.problems)


def test_two_gateways_with_one_name_are_reported_and_not_read_without_end(sqlite_hub, broker):
    client = broker.client("edgephm/north/gateway/ask")
    client.publish("edgephm/north/status", msgspec.json.encode(presence(journal=True)), retain=True)
    sqlite_hub.configure(broker.toml())
    with ingesting(sqlite_hub.settings):
        for after, run in (Cursor(), "a"), (Cursor("a"), "b"), (Cursor("b"), "a"):
            client.wait_for("ask", after=[after.run, 0])
            report = Report(transformers={1: "T1"})
            page = Page(after=after, to=Cursor(run), digest=run, anew=True, report=report, lines=msgspec.Raw(b"[]"))
            client.publish("edgephm/north/gateway/journal", msgspec.json.encode(page))
        wait_for(lambda: "two gateways" in problems("north"))
    assert models.Gateway.objects.get(name="north").run == "b"


def test_a_bad_page_does_not_cost_the_gateways_that_share_its_transaction_theirs(hub, broker):
    client, times = broker.client("edgephm/+/gateway/ask"), {"east": 1e9, "north": 1e300, "south": 1e9}
    for name in times:
        client.publish(f"edgephm/{name}/status", msgspec.json.encode(presence(gateway=name, journal=True)), retain=True)
    hub.configure(broker.toml())
    with ingesting(hub.settings):
        for name in times:
            client.wait_for(f"{name}/gateway/ask")
        for name, at in times.items():
            lines, report = msgspec.Raw(f'[["reading", 1, 1, {at}, [1]]]'), Report(transformers={1: "T1"})
            page = Page(after=Cursor(), to=Cursor("a", 1), digest="a", anew=True, report=report, lines=lines)
            client.paho.publish(f"edgephm/{name}/gateway/journal", msgspec.json.encode(page))
        wait_for(lambda: "a page was refused" in problems("north") and models.Reading.objects.count() == 2)
    assert [HistoryQueries(name).count_readings("T1") for name in times] == [1, 0, 1]
    assert "refused" not in problems("east") + problems("south")


def test_a_gateway_that_has_the_hubs_name_is_reported(sqlite_hub, broker):
    sqlite_hub.configure(broker.toml())
    client = broker.client("edgephm/hub/status")
    with ingesting(sqlite_hub.settings):
        client.wait_for("status", online=True)
        client.publish("edgephm/hub/status", msgspec.json.encode(presence(gateway="hub", transformers=["T1"])), True)
        wait_for(lambda: "has the hub's name" in problems("hub"))
    assert state("hub") is None


def test_the_hub_publishes_its_own_alarms_like_a_gateway(sqlite_hub, broker, tmp_path):
    sqlite_hub.configure(broker.toml())
    (tmp_path / "lab.csv").write_text(HEADER + rows("B", ARCING))
    importing.commit(tmp_path / "lab.csv", FileOptions(), "ana", time.time())
    client = broker.client("edgephm/hub/#")
    with ingesting(sqlite_hub.settings):
        call = client.wait_for("B/event", alarm="gassing", severity="critical", historic=False)
        assert client.wait_for("status", online=True)["calling"]["B/gassing"] == call["id"]
        commands.submit("hub", "B", "ana", "ack", time.time(), event=call["id"])
        client.wait_for("B/alarm/gassing", state="acknowledged")
        wait_for(lambda: not models.Outgoing.objects.exists())
    client.wait_for("status", online=False, reason="stopped")


def test_when_one_ingest_ends_the_other_takes_over(hub, broker):
    hub.configure(broker.toml())
    client = broker.client("edgephm/hub/status")
    with contextlib.ExitStack() as one, contextlib.ExitStack() as other:
        one.enter_context(ingesting(hub.settings))
        client.publish("edgephm/north/status", msgspec.json.encode(presence(transformers=["T1"])), retain=True)
        wait_for(state)
        other.enter_context(ingesting(hub.settings))
        one.close()
        client.publish("edgephm/north/T1/event", msgspec.json.encode(event()))
        wait_for(lambda: HistoryQueries("north").events("T1"))


def test_a_long_import_does_not_hold_up_ingest(postgres_hub, broker):
    postgres_hub.configure(broker.toml())
    client = broker.client("edgephm/hub/status")
    with ingesting(postgres_hub.settings):
        client.wait_for("status", online=True)
        with transaction.atomic():
            hub_gateway.locked()
            broker.stop()  # so that the hub has its own alarms to publish again
            broker.start()
            broker.client().publish(
                "edgephm/north/status", msgspec.json.encode(presence(transformers=["T1"])), retain=True
            )
            wait_for(state)
