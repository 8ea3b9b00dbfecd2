import signal

import pytest

from tests.support.broker import Mosquitto
from tests.support.command import records
from tests.support.gassing import T1_OVER_MQTT, arcing, as_csv, healthy
from tests.support.waiting import wait_for


def test_status_is_online_then_offline_by_clean_stop_or_last_will(site):
    site.restart(site.daemon.stop)
    site.daemon.kill()
    wait_for(lambda: len(site.seen.records("status")) == 4)
    seen = [(record["online"], record["reason"]) for record in site.seen.records("status")]
    assert seen == [(True, None), (False, "stopped"), (True, None), (False, "connection lost")]
    assert site.retained()["edgephm/north/status"]["online"] is False
    assert "STOPPING=1" in site.daemon.notifications


@pytest.mark.field_fault
def test_queued_alarms_survive_a_reload_and_a_kill(start_site, start_broker):
    output, source = start_broker(persistent=True), start_broker()
    site = start_site(output.toml() + source.toml("mqtt_input") + T1_OVER_MQTT, output)
    output.stop()
    monitor = source.client()
    for each in healthy(30) + arcing(30):
        monitor.publish("dga/T1", each)
    site.count("readings", 34)
    queued = records("ack", "T1", "-c", site.daemon.config)
    site.daemon.reload(site.toml)
    site.daemon.kill()
    site.seen.messages.clear()
    output.start()
    site.daemon.start()

    wait_for(lambda: len(site.seen.records("T1/reading")) >= 34)
    events = site.seen.records("T1/event")
    assert events[-len(queued) :] == queued
    assert events[0]["event"] == "raised"
    assert events[0]["time"] in [each["time"] for each in arcing(30)]
    numbers = [int(event["id"].rpartition("-")[2]) for event in events]
    assert numbers == sorted(set(numbers))
    topics = [message.topic for message in site.seen.messages if not message.retained]
    assert topics.index("edgephm/north/T1/alarm/gassing") < topics.index("edgephm/north/T1/event")
    assert topics.index("edgephm/north/T1/event") < topics.index("edgephm/north/T1/reading")


def acl(folder, *denied):
    (folder / "acl").write_text("".join(f"topic deny {topic}\n" for topic in denied) + "topic readwrite #\n")
    return f"acl_file {folder / 'acl'}"


@pytest.mark.field_fault
def test_a_denied_event_stays_queued_and_blocks_only_itself(start_site, start_broker, tmp_path):
    broker = start_broker(acl(tmp_path, "edgephm/north/T1/event"))
    site = start_site(broker.toml() + "keepalive = 5\n" + T1_OVER_MQTT, broker)  # for quick ticks
    site.raise_arcing()
    assert "edgephm/north/T1/event (Not authorized)" in site.seen.wait_for("gateway/event", alarm="system")["message"]
    assert site.daemon.status()["outbox"] > 0
    assert "Delivery: HELD UP" in (status := site.daemon.run("status").stdout)
    assert "Set aside: edgephm/north/T1/event" in status

    acl(tmp_path)
    broker.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "Reloading" in (broker.folder / "mosquitto.log").read_text())
    site.daemon.reload(site.toml)
    site.seen.wait_for("gateway/event", alarm="system", event="cleared")
    assert site.seen.records("T1/event")[0]["event"] == "raised"
    wait_for(lambda: site.daemon.status()["outbox"] == 0)


@pytest.mark.field_fault
def test_starts_degraded_and_picks_up_a_broker_that_appears(start_daemon, tmp_path):
    broker = Mosquitto(tmp_path)
    polled = f'[transformers.T2.modbus]\nurl = "rtu://{tmp_path}/tty"\nprofile = "vaisala-mht410"\npoll = 0.2\n'
    daemon = start_daemon(broker.toml() + "keepalive = 5\n" + T1_OVER_MQTT + polled)
    wait_for(lambda: any(line.startswith("STATUS=Degraded") and "T2" in line for line in daemon.notifications))
    assert daemon.status()["healthy"]
    assert daemon.status()["brokers"] == {"mqtt": False, "mqtt_input": False}
    broker.start()
    try:
        seen = broker.client("edgephm/#")
        seen.wait_for("status", online=True)
        assert seen.wait_for("T2/alarm/link")["active"]
    finally:
        broker.close()


@pytest.mark.field_fault
def test_an_emptied_broker_gets_the_retained_state_again(site):
    site.raise_arcing()
    wait_for(lambda: site.daemon.status()["outbox"] == 0)
    before = site.retained()
    site.broker.stop()
    site.broker.start()
    wait_for(lambda: site.retained().keys() == before.keys())
    for topic in ("edgephm/north/T1/alarm/gassing", "edgephm/north/T1/reading"):
        assert site.retained()[topic] == before[topic]


@pytest.mark.field_fault
def test_a_power_cut_that_empties_the_broker_too_leaves_every_latest_reading_retained(start_site, broker):
    site = start_site(broker.toml() + T1_OVER_MQTT + T1_OVER_MQTT.replace("T1", "T2"), broker)
    for name in ("T1", "T2"):
        site.send(healthy(1), f"dga/{name}")
        site.seen.wait_for(f"{name}/reading")
    site.restart(lambda: (site.daemon.kill(), broker.stop(), broker.start()))
    wait_for(lambda: {"edgephm/north/T1/reading", "edgephm/north/T2/reading"} <= site.retained().keys())


def test_a_broker_that_goes_back_to_an_old_save_gets_the_latest_reading_again(start_site, start_broker):
    site = start_site(broker=start_broker(persistent=True))
    old, latest = healthy(2)
    site.send([old])
    site.seen.wait_for("T1/reading")
    site.broker.process.send_signal(signal.SIGUSR1)  # as at its autosave
    wait_for((site.broker.folder / "mosquitto.db").exists)
    site.send([latest])
    site.seen.wait_for("T1/reading", time=latest["time"])
    wait_for(lambda: site.daemon.status()["outbox"] == 0)
    site.broker.process.kill()
    site.broker.process.wait()
    site.broker.start()
    wait_for(lambda: site.retained()["edgephm/north/T1/reading"]["time"] == latest["time"])


@pytest.mark.parametrize("is_running", [True, False])
def test_an_imported_reading_that_is_the_latest_is_the_retained_one(site, tmp_path, is_running):
    first, *later = healthy(4)
    (log := tmp_path / "log.csv").write_text(as_csv(later))
    site.send([first])
    site.seen.wait_for("T1/reading")
    if is_running:
        site.daemon.run("import", log)
    else:
        site.restart(lambda: (site.daemon.stop(), site.daemon.run("import", log)))
    site.seen.wait_for("T1/reading", time=later[-1]["time"])
    assert [record["time"] for record in site.seen.records("T1/reading")] == [first["time"], later[-1]["time"]]
    assert site.retained()["edgephm/north/T1/reading"]["time"] == later[-1]["time"]


def test_the_retained_reading_follows_a_rename_and_leaves_a_name_that_goes_to_another(start_site, broker):
    def named(first, second):
        tables = '[transformers.{}.mqtt]\ntopic = "dga/T1"\n[transformers.{}.mqtt]\ntopic = "dga/silent"\n'
        return broker.toml() + tables.format(first, second)

    site = start_site(named("T1", "T2"), broker)
    site.send(healthy(1))
    site.seen.wait_for("T1/reading")
    site.daemon.reload(named("T2", "T1"))
    site.seen.wait_for("T2/reading")
    wait_for(lambda: site.daemon.status()["outbox"] == 0)
    assert [topic for topic in site.retained() if topic.endswith("/reading")] == ["edgephm/north/T2/reading"]


def test_a_clean_stop_leaves_the_latest_values_in_the_summary(site):
    *earlier, last = healthy(6)
    site.send(earlier)
    site.seen.wait_for("T1/reading", time=earlier[-1]["time"])
    site.send([last | {"oil_temp": 61}])
    site.seen.wait_for("T1/reading", time=last["time"])
    site.daemon.stop()
    assert site.retained()["edgephm/north/T1/summary"]["values"]["oil_temp"]["value"] == 61


def test_the_summary_follows_the_state_is_coalesced_and_goes_with_its_name(start_site, start_broker):
    broker = start_broker()
    nameplate = '[transformers.T1]\ndescription = "No. 1"\nsite = "Hill"\nmva = 60\n'
    site = start_site(broker.toml() + nameplate + T1_OVER_MQTT, broker)
    site.seen.wait_for("T1/summary", state="unknown", reason="No readings yet", description="No. 1")
    site.raise_arcing()
    call = site.seen.wait_for("T1/event", severity="critical")
    assert (call["description"], call["site"], call["mva"]) == ("No. 1", "Hill", 60)
    assert site.seen.wait_for("T1/summary", severity="critical")["reason"].startswith("C2H2 ")
    assert len(site.seen.records("T1/summary")) < len(healthy(30)) / 2
    assert "C2H2" in site.daemon.run("status", "--format", "csv").stdout.splitlines()[1].rpartition("critical")[2]

    site.daemon.reload(site.toml.replace("transformers.T1", "transformers.T9"))
    wait_for(lambda: [topic for topic in site.retained() if "summary" in topic] == ["edgephm/north/T9/summary"])
    assert site.retained()["edgephm/north/T9/summary"]["state"] == "critical"
