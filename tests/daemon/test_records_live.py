import time

from edgephm.times import iso
from tests.support.command import records
from tests.support.waiting import wait_for


def test_samples_notes_and_voids_reach_a_running_daemon_by_mqtt_and_by_command(site):
    def command(id, **fields):
        site.monitor.publish(
            "edgephm/north/T1/command", {"id": id, "expires": iso(time.time() + 60), "by": "hub"} | fields
        )
        return site.seen.wait_for("T1/result", id=id)["error"]

    sound, at = {"h2": 10, "ch4": 5, "c2h6": 4, "c2h4": 3, "c2h2": "<0.5"}, "2025-03-14T00:00:00Z"
    assert command("1", action="sample", at="2024-03-14T00:00:00Z", values=sound) is None
    assert "did you mean c2h2" in command("2", action="sample", at=at, values={"c2h22": 50})
    assert command("3", action="sample", at=at, values=sound | {"h2": 110, "c2h2": 50}) is None
    site.seen.wait_for("T1/summary", state="critical")
    assert "this could clear it" in command("4", action="void", at=at, reason="mistyped")
    assert site.seen.wait_for("T1/result", id="4")["must_insist"]
    assert command("5", action="void", at=at, reason="mistyped", insist=True) is None
    site.seen.wait_for("T1/event", alarm="gassing", event="cleared", by="hub (over MQTT)")
    wait_for(lambda: site.retained()["edgephm/north/T1/summary"]["state"] == "normal")
    assert site.retained()["edgephm/north/T1/reading"]["gases"]["h2"] == 10
    assert command("6", action="note", note="Rang the laboratory.") is None

    site.daemon.run("void", "T1", "2025-03-14", "--undo")
    assert site.alarm("gassing")["severity"] == "critical"
    wait_for(lambda: site.retained()["edgephm/north/T1/reading"]["gases"]["h2"] == 110)
    written = [entry["what"] for entry in records("logbook", "-c", site.daemon.config) if entry["kind"] != "alarm"]
    assert written == ["sample", "sample", "void", "note", "undo-void"]


def test_a_sample_that_comes_as_a_command_is_assessed_without_waiting_for_a_tick(site):
    def send(id, **fields):
        site.monitor.publish(
            "edgephm/north/T1/command", {"id": id, "expires": iso(time.time() + 60), "by": "hub"} | fields
        )

    sound = {"h2": 10, "ch4": 5, "c2h6": 4, "c2h4": 3, "c2h2": 0}
    send("1", action="sample", at="2024-03-14T00:00:00Z", values=sound)
    send("2", action="sample", at="2025-03-14T00:00:00Z", values=sound | {"h2": 110, "c2h2": 50})
    site.seen.wait_for("T1/result", id="2")
    send("3", action="note", note="A round trip later.")
    site.seen.wait_for("T1/result", id="3")
    assert site.alarm("gassing")["severity"] == "critical"
