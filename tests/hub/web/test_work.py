import csv
import io
import re
import subprocess
import time

import jsonschema
import msgspec
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from edgephm.hub import models
from edgephm.hub.data import queries
from edgephm.hub.web import fleet
from edgephm.hub.web.models import Upload
from tests.hub.test_live import hear, online
from tests.hub.web.visiting import ARCING, SAMPLES, SOUND, Visitor, words

DESCRIBED = {"criticality": 3, "fluid": "mineral", "kv": 33, "mva": 12}


@pytest.fixture
def operator(hub):
    """With two laboratory-only transformers."""
    (visitor := Visitor.of_role("operator")).enter()
    return visitor


def names(visitor, **query):
    return re.findall(r'<tr id="row-hub-(\w+)"', visitor.get("/", query).text)


def field(visitor, address, name):
    """The first value that a form offers."""
    return re.search(rf'name="{name}" value="([^"]*)"', visitor.get(address).text)[1].replace("&lt;", "<")


def test_an_upload_is_previewed_then_imported_and_changes_nothing_the_second_time(hub):
    operator = Visitor.of_role("operator")
    preview = operator.upload(SAMPLES)
    assert "Readings 5 New readings 5 Known transformers 0 New transformers 2" in operator.read(preview)
    assert names(operator) == []
    assert "Imported 5 readings of 2 transformers from samples.csv" in operator.submit(preview)
    assert not Upload.objects.exists()
    before = operator.api("transformers/hub/Arcing/logbook")
    again = operator.upload(SAMPLES.replace("Sound", "SOUND"))
    assert "has every reading of this file already" in (shown := operator.read(again))
    assert "SOUND hub/Sound spelled a little differently" in shown
    assert "no new reading" in operator.submit(again)
    assert operator.api("transformers/hub/Arcing/logbook") == before
    assert "Imported 2 readings" in operator.submit(operator.upload(SAMPLES) + "?match:Sound=hub/Twin")
    assert names(operator) == ["Arcing", "Sound", "Twin"]


def test_the_readers_questions_become_fields(sqlite_hub):
    operator = Visitor.of_role("operator")
    preview = operator.upload("Unit,Date,H2,CH4,C2H6,C2H4,C2H2,Furfural\nT1,01/02/2026,10,5,3,2,0,340\n")
    asking = operator.get(preview).text
    assert "“Date order” dmy" in asking
    assert asking.index('name="date_order"') < asking.index("<details")
    assert "--date-order" not in asking
    assert "edgephm-upload" not in asking
    question = re.search(r'name="(answer:[^"]*)"', operator.get(preview, {"date_order": "dmy"}).text)[1]
    answers = {"date_order": "dmy", question.replace("&#39;", "'"): "ppb"}
    operator.post(preview, query_params=answers)
    [sample] = operator.api("transformers/hub/T1/readings")["items"]
    assert (sample["time"], sample["gases"]["furfural"]) == ("2026-02-01T00:00:00Z", pytest.approx(0.34))


def test_an_import_that_is_sent_again_is_no_error(sqlite_hub):
    operator = Visitor.of_role("operator")
    operator.submit(preview := operator.upload(SAMPLES))
    assert "has been imported already" in (shown := operator.submit(preview))
    assert "Arcing" in shown


def at_sites(*rows):
    return "Substation,Transformer,Voltage (kV),MVA,Date,H2,CH4,C2H6,C2H4,C2H2\n" + "".join(
        f"{row},10,5,3,2,0\n" for row in rows
    )


def test_a_file_fills_what_a_description_lacks_so_that_there_are_sisters(sqlite_hub):
    def described(name):
        summary = operator.api(f"transformers/hub/{name}")
        return summary["site"], summary["kv"], summary["mva"]

    operator = Visitor.of_role("operator")
    preview = operator.upload(at_sites("Mill,A,132/33,45/60,2025-03-14", "Dock,B,132,,2025-03-14"))
    assert "A Mill · 132 kV · 60 MVA" in operator.read(preview)
    operator.submit(preview)
    assert (described("A"), described("B")) == (("Mill", 132, 60), ("Dock", 132, None))
    operator.enter(at_sites("Dock,B,66,50,2026-03-14"))
    assert described("B") == ("Dock", 132, 50)
    assert "B Dock" in operator.read("/transformers/hub/A/sisters")
    assert "mva from the default to 50" in operator.read("/transformers/hub/B")


def test_namesakes_at_other_sites_are_kept_apart_from_one_file_to_the_next(sqlite_hub):
    def counts():
        found = (each["transformer"] for each in operator.api("transformers")["items"])
        return {name: operator.api(f"transformers/hub/{name}/readings")["count"] for name in found}

    operator = Visitor.of_role("operator")
    operator.enter(at_sites("Mill,T1,,,2023-03-14"))
    preview = operator.upload(at_sites("Dock,T1,,,2024-03-14"))
    assert "it could be hub/T1 or hub/Dock-T1" in operator.read(preview)
    operator.submit(f"{preview}?match:T1=hub/Dock-T1")
    operator.enter(at_sites("Mill,T1,,,2025-03-14", "Dock,T1,,,2025-03-14"))
    operator.enter(at_sites("DOCK,T1,,,2026-03-14"))
    operator.enter(at_sites("Mill substation,T1,,,2026-03-15"))
    assert counts() == {"T1": 3, "Dock-T1": 3}
    operator.submit(operator.upload(at_sites("Spares,T1,,,2026-04-15")) + "?column=site%3D")
    assert counts() == {"T1": 4, "Dock-T1": 3}


def test_a_bad_or_large_upload_is_told_and_changes_nothing(sqlite_hub):
    sqlite_hub.configure("[web]\nmax_upload_mb = 1")
    operator = Visitor.of_role("operator")
    for size, cause in ((0, "is empty"), (1_000_001, "limit of 1 MB"), (2_000_000, "limit of 1 MB")):
        assert cause in operator.submit("/upload", file=SimpleUploadedFile("big.csv", b"x" * size))
    for content in ("Dear colleague,\nthe results follow.", SAMPLES.replace("2026-03-15", "2099-03-15")):
        refused = operator.post(operator.upload(content, "é" * 200 + ".csv"))
        assert 'class="banner critical"' in refused.text
    assert not models.Transformer.objects.exists()


def test_a_browser_may_save_a_description_whose_breathing_is_not_known(operator):
    [breathing] = re.findall(r'<select name="sealed"[^>]*>', operator.get(f"{SOUND}/describe").text)
    assert "required" not in breathing


def test_the_fleet_is_searched_filtered_paged_and_exported(operator, monkeypatch):
    operator.submit(f"{SOUND}/describe", **DESCRIBED, site="Docks", description="=1+1 <b>no. 2</b>")
    assert names(operator) == ["Arcing", "Sound"]
    assert "<b>no. 2" not in operator.get("/").text
    assert names(operator, search="docks") == names(operator, site="Docks") == ["Sound"]
    for query in ({"state": "critical"}, {"fault": "D2"}, {"search": "discharge"}, {"acknowledged": "no"}):
        assert names(operator, **query) == ["Arcing"]
    assert "No transformer matches" in operator.read("/", acknowledged="yes")
    assert operator.get("/", {"state": "grim"}).status_code == 400
    monkeypatch.setattr(fleet, "ROWS_ON_A_PAGE", 1)
    assert names(operator, page=2) == names(operator, page=9) == ["Sound"]
    assert "2 to 2 of 2" in operator.read("/", page=2)
    worst, sound = csv.DictReader(io.StringIO(operator.get("/fleet.csv").getvalue().decode("utf-8-sig")))
    assert [worst[key] for key in ("rank", "state", "acknowledged", "c2h2")] == ["1", "critical", "no", "180.0"]
    assert (sound["description"], sound["c2h2"]) == ("'=1+1 <b>no. 2</b>", "<0.5")


def test_each_action_is_done_in_the_persons_name(operator):
    def last_deed():
        entries = operator.api("transformers/hub/Arcing/logbook")["items"]
        return next(each for each in reversed(entries) if each["kind"] != "alarm" and each["by"])

    assert "Refused" in operator.submit(f"{ARCING}/ack", seen="gassing=earlier")
    shelf = {"alarm": "gassing", "length": 86400, "reason": "Outage booked"}
    refused = operator.submit(f"{ARCING}/shelve", **shelf)
    assert "Refused" in refused
    assert "tick the box below" in refused
    assert "--insist" not in refused + operator.read(ARCING)
    sample = {"day": "2026-04-01", "h2": "320", "ch4": "96", "c2h6": "14", "c2h4": "141", "c2h2": "181,5"}
    for action, fields in (
        ("ack", lambda: {"seen": field(operator, ARCING, "seen"), "note": "Crew on its way"}),
        ("note", lambda: {"note": "Relay checked"}),
        ("shelve", lambda: shelf | {"insist": "on", "length": 90 * 86400}),
        ("unshelve", dict),
        ("sample", lambda: sample | {"o2": "<500"}),
        ("void", lambda: {"which": field(operator, f"{ARCING}/void", "which"), "reason": "Leak", "insist": "on"}),
        ("undo-void", lambda: {"which": field(operator, f"{ARCING}/undo-void", "which")}),
        ("service", lambda: {"length": 86400, "reason": "Outage", "insist": "on"}),
        ("return", dict),
        ("rebaseline", lambda: {"reason": "degassed", "at": "2026-05-01T10:00", "insist": "on"}),
        ("undo-rebaseline", dict),
    ):
        answer = operator.post(f"{ARCING}/{action}", fields())
        assert answer.status_code == 302, words(answer)
        assert (last_deed()["what"], last_deed()["by"]) == (action, "operator")
    assert "Done: undoing of the rebaseline" in operator.read(ARCING)
    assert operator.api("transformers/hub/Arcing/readings")["items"][-1]["gases"]["c2h2"] == 181.5
    for mistake, cause in (({"h2": "lots"}, "not a number"), ({"day": "2099-01-01"}, "cannot have been taken")):
        assert cause in operator.submit(f"{ARCING}/sample", **sample | mistake)


def test_what_a_gateway_has_not_done_is_never_shown_as_done(operator):
    unit, long_ago = "/transformers/north/Arcing", time.time() - 86400
    told = msgspec.json.encode(queries.summary("hub", "Arcing", long_ago)).replace(b'"hub"', b'"north"')
    hear(online("Arcing", commands=False), ("north/Arcing/summary", told), now=long_ago)
    assert "takes no commands" in operator.read(unit)
    assert "<form" not in operator.get(unit).text
    assert "Not sent: the gateway north takes no commands" in operator.submit(f"{unit}/note", note="Checked")
    hear(online("Arcing"), now=long_ago)
    shown = operator.submit(f"{unit}/ack", seen=field(operator, unit, "seen"))
    assert "Pending: acknowledgement" in shown
    assert "north is silent" in shown
    assert "unacknowledged" in shown
    models.Command.objects.update(expires=time.time() - 1)
    assert "Not done: acknowledgement" in operator.read(unit)
    assert "north 1 transformer Silent 24 h ago" in operator.read("/gateways")


def test_a_description_is_checked_and_makes_sisters(operator):
    assert "No sister is known" in operator.read(f"{ARCING}/sisters")
    assert "less than or equal to 1200" in operator.submit(f"{ARCING}/describe", **DESCRIBED | {"kv": 33000})
    for unit in (ARCING, SOUND):
        assert "33 kV · 12 MVA" in operator.submit(f"{unit}/describe", **DESCRIBED, sealed="True")
    assert '<option value="True" selected>' in operator.get(f"{SOUND}/describe").text
    assert "Sisters’ median 11 7 5 4 0 285 2,450" in operator.read(f"{ARCING}/sisters")


def test_what_changed_and_the_report_tell_of_new_alarms_and_samples_due(operator):
    changed = operator.read("/changes", since="2020-01-01")
    assert re.search(r"New alarms \d Arcing Critical", changed)
    assert re.search(r"Samples due within 30 days \d Arcing .* overdue since", changed)
    assert "New alarms · none" in operator.read("/changes", since="2999-01-01")
    sent = operator.get("/report?download")
    assert "Critical 1 Warning 0" in words(sent)
    assert not re.search(r'(href|src)="(?!data:|#)', sent.text.partition("<script>")[0])


def test_the_api_pages_its_lists_and_keeps_to_its_description(operator):
    description = operator.api("openapi.json")
    for path, operations in description["paths"].items():
        schema = operations["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        answer = operator.get(path.format(gateway="hub", name="Arcing")).json()
        jsonschema.validate(answer, schema | {"components": description["components"]})
    ranked = operator.api("transformers", limit=1, offset=1)
    assert ([each["transformer"] for each in ranked["items"]], ranked["count"]) == (["Sound"], 2)
    readings = operator.api("transformers/hub/Arcing/readings", since="2025-01-01T00:00:00Z", limit=1)
    [first] = readings["items"]
    assert (readings["count"], first["time"]) == (2, "2025-03-14T00:00:00Z")
    assert (first["gases"]["h2"], first["gases"]["c2h2"], first["below"]) == (14, 0, {"c2h2": 0.5})
    assert operator.get("/api/v1/transformers", {"limit": 1001}).status_code == 422
    assert operator.api("transformers", limit=1001) == {"detail": "limit: Input should be less than or equal to 1000"}
    assert "no transformer" in operator.api("transformers/hub/T9/events")["detail"]


def test_the_metrics_count_the_fleet(operator):
    text = operator.get("/metrics").text
    assert 'edgephm_hub_transformers{state="critical"} 1.0' in text
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)


def test_an_oil_test_that_found_nothing_is_voided_and_restored(sqlite_hub):
    operator = Visitor.of_role("operator")
    operator.enter()
    operator.submit(f"{SOUND}/sample", day="2026-04-01", furfural="ND")
    for action, count in (("void", 2), ("undo-void", 3)):
        address = f"{SOUND}/{action}"
        operator.submit(address, which=field(operator, address, "which"), reason="Another's")
        assert operator.api(f"{SOUND[1:]}/readings")["count"] == count
