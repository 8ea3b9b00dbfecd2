"""Operators' actions, reloads and renames."""

import getpass
import resource
import stat
import time

import pytest

from edgephm.store.database import DATABASE
from edgephm.store.history import History
from edgephm.times import iso
from tests.support.command import edgephm, records
from tests.support.gassing import T1_OVER_MQTT, arcing, as_csv, healthy, payload
from tests.support.ports import free_port
from tests.support.waiting import wait_for


def command(number, **fields):
    return {"id": f"c{number}", "expires": iso(time.time() + 600), "by": "control room", "action": "ack"} | fields


def test_actions_go_through_the_socket_and_are_logged_with_who(site):
    site.raise_arcing()
    assert stat.S_IMODE((site.daemon.state_dir / "control.sock").stat().st_mode) == 0o660
    site.daemon.run("ack", "T1", "gassing", "--by", "night shift")
    assert site.seen.wait_for("T1/event", event="acknowledged")["by"] == f"night shift (as {getpass.getuser()})"
    shelve = ("shelve", "T1", "gassing", "--for", "8h", "--reason", "sample on its way")
    assert "--insist" in site.daemon.run(*shelve, expect=2).stderr
    site.daemon.run(*shelve, "--insist")
    site.seen.wait_for("alarm/gassing", state="shelved")
    site.daemon.run("shelve", "T1", "gassing", "--end")
    site.daemon.run("service", "T1", "--reason", "oil treatment")
    site.daemon.run("service", "T1", "--end")
    site.daemon.run("rebaseline", "T1", "--reason", "calibrated", "--at", payload(10)["time"], "--insist")
    site.daemon.run("rebaseline", "T1", "--undo")
    site.daemon.run("test-alarm")
    site.seen.wait_for("gateway/event", alarm="test", event="raised", severity="warning")
    assert "did you mean T1?" in site.daemon.run("ack", "t1", expect=2).stderr

    site.restart()
    assert site.alarm("gassing")["active"]
    with History.open(site.daemon.state_dir / DATABASE) as history:
        logged = [action.action for action in history.actions("T1")]
    assert logged == ["ack", "shelve", "unshelve", "service", "return", "rebaseline", "undo-rebaseline"]
    shown = site.daemon.run("status").stdout
    assert all(word in shown for word in ("Gateway north", "connected", "critical", "gassing", "Outbox"))
    assert f"Advice on T1 gassing: {site.alarm('gassing')['advice']}" in shown


def test_an_action_while_the_daemon_is_down_is_published_when_it_starts(site):
    site.daemon.stop()
    assert "no daemon is running" in site.daemon.run("status", expect=1).stderr
    assert "not running" in site.daemon.run("test-alarm", "T1").stderr
    site.daemon.start()
    site.seen.wait_for("T1/event", alarm="test", event="raised")


def test_commands_run_once_before_they_expire_and_name_their_event(site):
    event = site.raise_arcing()["event_id"]
    good = command(5, alarm="gassing", event=event)
    commands = [
        command(1, alarm="gassing"),
        command(2, event=event, expires="2020-01-01T00:00:00Z"),
        command(3, event=event, expires="2999-01-01T00:00:00Z"),
        command(4, alarm="gassing", event="north-T1-0-0"),
        "ack",
        good,
        good,
    ]
    site.send(commands, "edgephm/north/T1/command")
    wait_for(lambda: len(site.seen.records("T1/result")) == len(commands))
    results = site.seen.records("T1/result")
    assert [result["done"] for result in results] == [False] * 5 + [True, False]
    for result, cause in zip(results, ["must name the event", "expired", "within a day"], strict=False):
        assert cause in result["error"]
    assert site.alarm("gassing")["state"] == "acknowledged"


def test_commands_are_off_by_default(start_site, broker):
    site = start_site(broker.toml() + T1_OVER_MQTT, broker)
    site.send([command(1, action="test-alarm")], "edgephm/north/T1/command")
    site.raise_arcing()
    assert site.alarm("test") is None


@pytest.mark.field_fault
def test_a_retained_ack_does_not_answer_a_new_alarm(site):
    first = records("test-alarm", "T1", "-c", site.daemon.config)[0]
    ack = command(1, event=first["id"])
    site.send([ack], "edgephm/north/T1/command", retain=True)
    site.seen.wait_for("T1/result", done=True)
    site.raise_arcing()
    site.restart()
    site.send([ack], "edgephm/north/T1/command")  # as a bridge would, without the flag
    wait_for(lambda: len(site.seen.records("T1/result", done=False)) == 2)
    assert site.alarm("gassing")["state"] == "unacknowledged"


def test_a_command_that_the_store_cannot_keep_says_so(site):
    called = records("test-alarm", "T1", "-c", site.daemon.config)[0]
    resource.prlimit(site.daemon.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    site.send([command(1, event=called["id"])], "edgephm/north/T1/command")
    assert "a restart would undo it" in site.seen.wait_for("T1/result", done=True)["error"]


def test_a_bad_reload_leaves_the_old_configuration_running(site):
    site.daemon.reload(site.toml + "topik = 1\n")
    assert "did you mean topic?" in site.seen.wait_for("gateway/event", alarm="system")["message"]
    site.raise_arcing()
    site.daemon.reload(site.toml)
    site.seen.wait_for("gateway/event", alarm="system", event="cleared")
    assert site.alarm("gassing")["active"]
    assert site.seen.records("status", online=False) == []


def test_alarms_and_history_follow_a_rename_and_old_topics_are_cleared(site):
    alarm = site.raise_arcing()
    site.daemon.reload(site.toml.replace("transformers.T1", "transformers.Main"))
    assert site.seen.wait_for("Main/alarm/gassing")["event_id"] == alarm["event_id"]
    site.daemon.reload(site.broker.toml() + '[transformers.GT]\nrenamed_from = "Main"\nmqtt.topic = "dga/GT"')
    assert site.seen.wait_for("GT/alarm/gassing")["active"]
    assert len(site.stored("GT")) == 34
    wait_for(lambda: {topic.split("/")[2] for topic in site.retained()} == {"status", "gateway", "GT"})
    assert site.seen.records("event", event="cleared") == []


def test_removing_a_transformer_in_alarm_stands_as_a_system_alarm_until_acknowledged(site):
    site.raise_arcing()
    site.daemon.reload(site.broker.toml())
    assert "T1 is no longer watched" in site.seen.wait_for("gateway/event", severity="warning")["message"]
    wait_for(lambda: not any("/T1/" in topic for topic in site.retained()))
    site.restart()
    assert site.alarm("system", "gateway")["active"]
    site.daemon.run("ack", "gateway")
    site.seen.wait_for("gateway/event", event="cleared")
    site.daemon.reload(site.toml)
    assert site.alarm("gassing")["active"]


def test_a_second_daemon_on_the_same_state_is_refused(site):
    assert "already using" in site.daemon.run("run", expect=2).stderr
    assert site.daemon.status()["healthy"]


def test_import_announces_only_what_is_active_and_twice_changes_nothing(site, tmp_path):
    log = tmp_path / "export.csv"
    log.write_text(as_csv(healthy(200) + arcing(200, hours=6)))
    site.send([arcing(200, hours=7)[-1]])
    site.count("readings", 1)
    assert "206 new" in site.daemon.run("import", log).stderr
    site.seen.wait_for("T1/alarm/gassing", active=True)
    assert len(site.seen.records("T1/event", alarm="gassing")) <= 1
    before = site.daemon.transformer()["alarms"]

    again = site.daemon.run("import", log)
    assert ("0 new" in again.stderr, again.stdout) == (True, "")
    assert site.daemon.transformer()["alarms"] == before
    assert len(site.stored()) == 207
    assert len(site.seen.records("T1/reading")) == 1


def test_import_before_commissioning_needs_to_know_whose_readings_they_are(tmp_path):
    config, log = tmp_path / "edgephm.toml", tmp_path / "export.csv"
    config.write_text('state_dir = "state"\n[transformers.T1]\n[transformers.T2]\n')
    log.write_text(as_csv(healthy(50)))
    assert "--transformer" in edgephm("import", log, "-c", config, expect=2).stderr
    assert records("import", log, "-c", config, "--transformer", "T2") == []
    with History.open(tmp_path / "state" / DATABASE) as history:
        assert (history.count("T1"), history.count("T2")) == (0, 50)


def test_a_backup_taken_while_running_restores_history_and_alarms(site, tmp_path):
    alarm = site.raise_arcing()
    site.daemon.run("backup", tmp_path / "backup.db")
    assert "overwrites nothing" in site.daemon.run("backup", tmp_path / "backup.db", expect=2).stderr
    assert "already using" in site.daemon.run("restore", tmp_path / "backup.db", expect=2).stderr
    site.daemon.run("ack", "T1")
    site.daemon.stop()
    assert "not a database" in site.daemon.run("restore", site.daemon.config, expect=2).stderr
    site.daemon.run("restore", tmp_path / "backup.db")
    site.daemon.start()
    assert site.alarm("gassing") == alarm
    assert len(site.stored()) == 34
    assert (site.daemon.state_dir / "replaced-1.db").exists()


def test_a_reload_onto_a_dead_broker_does_not_leave_the_gateway_looking_online(site):
    site.daemon.reload(site.toml.replace(str(site.broker.port), str(free_port())))
    assert site.seen.wait_for("status", online=False)["reason"] == "stopped"
