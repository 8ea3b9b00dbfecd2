import asyncio
import contextlib
import csv
import signal

import msgspec
import pytest
from rich.console import Console

from edgephm.broker import topics
from edgephm.broker.client import Broker
from edgephm.cli.live import overview
from edgephm.config.network import BrokerSettings
from edgephm.fleet.state import Fleet
from edgephm.fleet.watcher import Watcher
from edgephm.records.event import KINDS
from tests.outputs.records import DATE, alarm, diagnosis, event, presence, summary
from tests.support.command import edgephm
from tests.support.waiting import wait_for
from tests.support.watch import Watch, lines, publish


@pytest.fixture
def start_watch(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(Watch(tmp_path_factory.mktemp("watch"), *arguments))


def test_a_fleet_is_followed_through_rubbish_redelivery_and_a_broker_restart(broker, start_watch, tmp_path):
    calls = tmp_path / "calls"
    watch = start_watch("--port", broker.port, "--exec", f"echo noise; cat >> {calls}", "--offline-after", "0")
    watch.await_subscription(publisher := broker.client())
    for _ in range(30):
        publisher.publish("edgephm/north/T1/event", b"\x1b[2J{")
    for record in (event("n1", severity="warning"), event("n1", severity="warning"), event("s1", gateway="south")):
        publish(publisher, record)
    publisher.publish("edgephm/south/status", msgspec.json.encode(presence(False, "south")), retain=True)
    wait_for(lambda: len(lines(calls)) == 3)
    broker.stop()
    broker.start()
    watch.await_subscription(publisher := broker.client(), tag="probe again")
    for record in (event("n1", severity="warning"), event("n2", event="escalated")):
        publish(publisher, record)
    wait_for(lambda: len(lines(calls)) == 4)
    watch.process.terminate()
    assert watch.process.wait() == 0
    [offline] = [call for call in lines(calls) if call["alarm"] == "link"]
    assert offline["message"] == "Gateway south is offline: connection lost"
    assert watch.ids() == ["n1", "s1", offline["id"], "n2"]
    assert sorted(call["id"] for call in lines(calls)) == sorted(watch.ids())
    assert watch.log.count("ignoring a message on edgephm/north/T1/event") == 1


def test_a_configuration_gives_the_broker_and_the_gateway_but_not_the_daemons_client_id(broker, start_watch, tmp_path):
    (config := tmp_path / "edgephm.toml").write_text(f'gateway = "north"\n{broker.toml()}client_id = "daemons"\n')
    watch = start_watch("-c", config, "--format", "csv")
    watch.await_subscription(publisher := broker.client())
    publish(publisher, event("s1", gateway="south"))
    publish(publisher, event("n1", message="=1+1"))
    wait_for(lambda: "n1\n" in watch.output)
    rows = list(csv.DictReader(watch.output.splitlines()))
    assert [(row["id"], row["message"]) for row in rows[1:]] == [("n1", "'=1+1")]
    assert "daemons" not in (broker.folder / "mosquitto.log").read_text()
    watch.process.send_signal(signal.SIGINT)
    assert (watch.process.wait(), watch.log) == (0, "")


def test_a_named_session_gets_the_events_that_it_was_away_for(broker, start_watch):
    arguments = ("--port", broker.port, "--protocol", "3.1.1", "--session", "log")
    first = start_watch(*arguments)
    first.await_subscription(publisher := broker.client())
    first.process.terminate()
    first.process.wait()
    publish(publisher, event("meanwhile", event="cleared"))
    assert wait_for(start_watch(*arguments).ids) == ["meanwhile"]


def test_no_standing_alarm_is_missed_in_a_fleet_larger_than_the_brokers_queue(start_broker, monkeypatch):
    async def follow():
        watcher = Watcher(Broker(BrokerSettings(port=broker.port, protocol="3.1.1")), None, print, offline_after=5)
        watching = asyncio.create_task(watcher.run())
        await asyncio.to_thread(wait_for, lambda: len(watcher.fleet.alarms) >= len(standing))
        watching.cancel()
        return set(watcher.fleet.alarms)

    monkeypatch.setattr("edgephm.fleet.watcher._TICK", 0.02)
    broker = start_broker("max_queued_messages 1000")
    standing = {("north", f"T{number}", kind) for number in range(150) for kind in KINDS}
    publisher = broker.client()
    for key in standing:
        publisher.publish(topics.alarm(*key), msgspec.json.encode(alarm(key[2], transformer=key[1])), retain=True)
    assert asyncio.run(follow()) == standing


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--gateway", "north/#"], "becomes a level of a topic"),
        (["--repeat", "soon"], "--repeat: 'soon' is not a duration"),
        (["--exec", " "], "nobody would be notified"),
    ],
)
def test_bad_flags_are_refused(broker, arguments, message):
    assert message in edgephm("watch", "--port", broker.port, *arguments, expect=2).stderr


def screen(fleet, room=20):
    console = Console(width=100, color_system=None)
    with console.capture() as captured:
        console.print(*overview(fleet, DATE.timestamp() + 7200, room))
    return [" ".join(line.split()) for line in captured.get().splitlines()]


def test_the_table_is_worst_first_and_never_calls_silence_health():
    fleet = Fleet(None, 5, 0)
    fleet.broker_found(0, DATE)
    for topic, record in {
        "north/status": presence(transformers=["A", "B", "T1"]),
        "north/A/reading": diagnosis(below={"c2h6": 0.5}),
        "north/T1/alarm/gassing": alarm(fault="D2"),
        "[b]\x1b/status": presence(False),
    }.items():
        fleet.receive(f"edgephm/{topic}", msgspec.json.encode(record), 0)
    assert screen(fleet)[1:] == [
        "north T1 CRITICAL C2H2 up; no readings yet",
        "gassing D2",
        r"[b]\x1b gateway WARNING OFFLINE: connection lost",
        "north B UNKNOWN No readings yet",
        "north A normal 310 95.0 <0.5 bad 180 2 h",
        "1 of 2 gateways online",
    ]
    assert screen(fleet, room=1)[-1].endswith("3 less urgent rows do not fit")
    fleet.broker_lost("refused", 1)
    assert "normal" not in "".join(screen(fleet))
    assert screen(fleet)[-1] == "NOT LIVE: refused"


def test_the_table_follows_summaries_to_unknown_and_none_hides_an_alarm():
    fleet = Fleet(None, 5, 0)
    fleet.broker_found(0, DATE)
    for topic, record in {
        "north/status": presence(transformers=["A", "B", "T1"]),
        "north/A/summary": summary("A"),
        "north/B/summary": summary("B", current_until=DATE),
        "north/T1/summary": summary("T1"),
        "north/T1/alarm/gassing": alarm(fault="D2"),
    }.items():
        fleet.receive(f"edgephm/{topic}", msgspec.json.encode(record), 0)
    states = [(each.transformer, each.state) for each in fleet.worst_first(DATE.replace(hour=9))]
    assert states == [("T1", "critical"), ("B", "unknown"), ("A", "normal")]
    assert "north B UNKNOWN Its readings are overdue" in "".join(screen(fleet))
    fleet.receive("edgephm/north/status", msgspec.json.encode(presence(False)), 0)
    assert fleet.worst_first(DATE)[-2].reason == "Its gateway is offline"
    fleet.receive("edgephm/north/status", msgspec.json.encode(presence(transformers=["A", "B", "T1"])), 0)
    fleet.receive("edgephm/north/T1/alarm/gassing", b"", 0)
    assert {each.state for each in fleet.worst_first(DATE)} == {"normal"}
