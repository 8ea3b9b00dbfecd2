"""Transformers with no gateway, and laboratory files."""

import time
from datetime import timedelta

import msgspec
import pytest

from edgephm.config.asset import Asset
from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.hub import models
from edgephm.hub.data import commands, queries
from edgephm.hub.data.history_queries import HistoryQueries
from edgephm.hub.laboratory import importing, transformers
from edgephm.sources.files import read_log
from edgephm.times import DAY, as_datetime, parse_iso
from tests.hub.test_live import hear, online, published
from tests.outputs.records import summary
from tests.support.command import edgephm
from tests.support.mirroring import held_by_hub

NOW = parse_iso("2026-06-01")
HEADER = "transformer,date,h2,ch4,c2h6,c2h4,c2h2,co,co2\n"
SOUND, ARCING = "12,8,6,4,<0.5,180,1500", "400,110,20,170,210,190,1550"


def rows(name, last=SOUND):
    return "".join(f"{name},{year}-03-14,{last if year == 2026 else SOUND}\n" for year in range(2022, 2027))


@pytest.fixture
def file(tmp_path):
    def write(*parts):
        (path := tmp_path / "results.csv").write_text(HEADER + "".join(parts))
        return path

    return write


def load(path, **more):
    return importing.commit(path, FileOptions(), "ana", NOW, **more)


def act(action, name="B", now=NOW, **fields):
    return commands.submit("hub", name, "ana", action, now, **fields)


def present(name="B", now=NOW):
    return queries.summary("hub", name, now)


def test_a_file_gives_what_a_gateway_would_and_a_second_time_nothing(hub, file, gateway):
    hub.configure("[mqtt]\n")
    path = file(rows("A"), rows("B", ARCING))
    assert (importing.plan(path, FileOptions(), NOW).new, models.Transformer.objects.count()) == (10, 0)
    done = load(path)
    gateway.true_time = NOW
    gateway.configure(B={})
    announced = gateway.load(read_log(path).readings["B"], "B")
    gateway.core.commit()

    def words(events):
        return [(each.alarm, each.event, each.severity, each.message) for each in events]

    assert words(done.events) == words(announced) != []
    assert words(HistoryQueries("hub").events("B")) == words(gateway.core.store.history.events("B"))
    theirs, (worst, sound) = gateway.status("B").summary, queries.ranking(NOW).items
    assert (worst.state, worst.reason, worst.next_sample) == ("critical", theirs.reason, theirs.next_sample)
    assert (sound.state, sound.next_sample.date().isoformat()) == ("normal", "2027-03-14")
    assert {row.topic.split("/")[2] for row in models.Outgoing.objects.all()} == {"B"}

    before = held_by_hub("hub"), list(models.Transformer.objects.values()), models.Outgoing.objects.count()
    assert load(path).new == 0
    assert before == (held_by_hub("hub"), list(models.Transformer.objects.values()), models.Outgoing.objects.count())


def test_a_samples_date_is_told_in_the_hubs_zone(sqlite_hub, file):
    sqlite_hub.configure('timezone = "Pacific/Auckland"\n')
    load(file(rows("B", ARCING)))
    assert present().alarms[0].timezone == "Pacific/Auckland"


def test_a_bad_file_changes_nothing(hub, file, monkeypatch):
    with pytest.raises(InputError, match="in the future"):
        load(file(rows("A"), f"B,2062-03-14,{SOUND}\n"))
    monkeypatch.setattr(importing, "AT_ONCE", 1)
    with pytest.raises(ZeroDivisionError):
        load(file(rows("A"), rows("B")), advance=lambda _: 1 / 0)
    assert models.Transformer.objects.count() == models.Reading.objects.count() == 0


def test_names_are_matched_and_samples_for_a_gateway_travel_as_commands(hub, file):
    load(file(rows("TR-7"), rows("Mill Lane 2")))
    assert present("Mill-Lane-2").description == "Mill Lane 2"
    hear(
        online("T1", "T2"), online("T1", "T5", gateway="south", commands=False), published(summary("T2", serial="X 91"))
    )
    path = file(*map(rows, ("tr 7", "Mill Lane 2", "X91", "T1", "T5", "T8")))
    found = {each.in_file: each for each in importing.plan(path, FileOptions(), NOW).found}
    assert {name: (each.transformer, each.how, each.new) for name, each in found.items() if not each.problem} == {
        "tr 7": ("TR-7", "spelling", 0),
        "Mill Lane 2": ("Mill-Lane-2", "name", 0),
        "X91": ("T2", "serial", 5),
        "T8": ("T8", "new", 5),
    }
    assert sorted(found["T1"].candidates) == ["north/T1", "south/T1"]
    assert "takes no commands" in found["T5"].problem
    with pytest.raises(InputError, match="nothing was imported"):
        load(path)
    assert [load(path, chosen={"T1": "north/T1"}, skip_problems=True).new for _ in range(2)] == [15, 0]
    sent = commands.of("north", "T2", NOW)
    assert [(each.state, each.command.by, each.command.values["c2h2"]) for each in sent] == [
        ("pending", "ana", "<0.5")
    ] * 5


def test_two_names_that_come_to_one_are_joined_only_when_somebody_says_so(sqlite_hub, file):
    path = file(rows("Bay 1+2"), rows("Bay 1/2", ARCING))
    with pytest.raises(InputError, match="would both be hub/Bay-1-2"):
        load(path)
    load(path, chosen={"Bay 1/2": "hub/Other"})
    assert (present("Bay-1-2").state, present("Other").state) == ("normal", "critical")
    with pytest.raises(InputError, match="would both be"):
        load(path)
    assert load(path, chosen={"Bay 1/2": "hub/Bay-1-2"}).new == 1


@pytest.mark.parametrize("typed", ["Bay\xa01", "Bay  1", "Bay 1"])
def test_a_name_is_matched_as_it_was_copied_from_the_file(sqlite_hub, file, typed):
    (found,) = load(file(rows("Bay\xa01")), chosen={typed: "hub/Other"}).found
    assert (found.in_file, found.transformer, found.new) == ("Bay 1", "Other", 5)


def test_people_act_on_it_as_on_any_other(hub, file):
    load(file(rows("B", ARCING)))
    lead = present().lead
    assert act("ack", event="an old one").state == "refused"
    assert act("ack", event=lead.event_id, note="Seen").state == "done"
    transformers.describe("B", Asset(site="Quay", kv=132), "ana", NOW)
    assert (present().site, present().lead.state, transformers.asset_of("B").kv) == ("Quay", "acknowledged", 132)

    until = as_datetime(NOW) + timedelta(days=2)
    assert act("shelve", alarm=lead.alarm, reason="Known", until=until).must_insist
    act("shelve", alarm=lead.alarm, reason="Known", until=until, insist=True)
    assert "shelved" in {alarm.state for alarm in present().alarms}
    transformers.review(NOW + 3 * DAY)
    assert "shelved" not in {alarm.state for alarm in present().alarms}

    later, taken = NOW + 4 * DAY, as_datetime(parse_iso("2026-03-14"))
    assert act("void", now=later, at=taken, reason="Another unit's", insist=True).state == "done"
    assert (present().state, HistoryQueries("hub").count_readings("B"), load(file(rows("B", ARCING))).new) == (
        "normal",
        4,
        0,
    )
    act("undo-void", now=later, at=taken, reason="Ours after all")
    assert present().state == "critical"
    act("sample", now=later, at=as_datetime(later), values={"h2": 900, "c2h2": "400 ppm"})
    assert present().values["c2h2"].value == 400
    by_people = [
        entry.what for entry in HistoryQueries("hub").logbook("B") if entry.by == "ana" and entry.kind != "alarm"
    ]
    assert by_people == ["ack", "note", "shelve", "void", "undo-void", "sample"]


def test_a_monitors_readings_that_were_samples_are_refiled(sqlite_hub, file):
    path = file(rows("A"))
    for origin in ("monitor", "lab"):
        importing.commit(path, FileOptions(origin=origin), "ana", NOW)
    assert [each.origin for each in HistoryQueries("hub").readings("A")] == ["lab"] * 5
    assert present("A").state == "normal"


def test_the_hub_can_change_its_name(sqlite_hub, file):
    load(file(rows("A")))
    sqlite_hub.configure('gateway = "centre"\n')
    transformers.review(NOW)
    assert [each.gateway for each in queries.ranking(NOW).items] == ["centre"]


def test_the_command_on_a_real_fleet(sqlite_hub, shared_data):
    path = shared_data / "logs" / "lab-fleet.csv"
    result = edgephm("hub", "import", path, "-c", sqlite_hub.config, "--format", "jsonl")
    log = read_log(path)
    assert f"{len(log.readings):,} transformers" in result.stderr
    assert models.Reading.objects.count() == len({repr(each) for own in log.readings.values() for each in own})
    calls = {msgspec.json.decode(line)["transformer"] for line in result.stdout.splitlines()}
    assert calls == {each.transformer for each in queries.whole_ranking(time.time()) if each.alarms}
