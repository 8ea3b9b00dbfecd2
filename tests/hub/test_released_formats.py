"""A backup of each released format of the hub's database, on both databases, must open whole in every later release.

`python -m tests.hub.test_released_formats NUMBER` writes the next pair. Those that exist never change.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import msgspec
import pytest
from django.contrib.auth.hashers import make_password

import tests.support.hub  # noqa: F401  (sets Django up)
from edgephm.config.asset import Asset
from edgephm.config.files import FileOptions
from edgephm.hub import backup, models, project
from edgephm.hub.accounts.models import Token, User
from edgephm.hub.data import commands, mirror, queries, rollups
from edgephm.hub.data.history_queries import HistoryQueries
from edgephm.hub.laboratory import importing, transformers
from edgephm.reading import QUANTITIES
from edgephm.times import DAY, as_datetime
from tests.hub.test_laboratory import ARCING, HEADER, NOW, rows
from tests.hub.test_live import hear, online, published
from tests.outputs.records import alarm, diagnosis, event
from tests.support.gassing import arcing, healthy
from tests.support.gateway import Gateway
from tests.support.hub import Hub
from tests.support.mirroring import held_by_hub, take_pages
from tests.support.postgres import Postgres

FIXTURES = Path(__file__).parents[1] / "fixtures"
PASSWORD = "a password for the fixture"


def contents():
    """All that people could see."""
    seen = {
        f"{gateway.name}/{name} {sort}": list(map(json.loads, records))
        for gateway in models.Gateway.objects.all()
        for (name, sort), records in held_by_hub(gateway.name).items()
        if sort != "logbook"  # which is made from the others, in words that may change
    }
    for reading in (each for key, own in seen.items() if key.endswith("readings") for each in own):
        reading["values"] = dict(zip(QUANTITIES, reading["values"], strict=True))
    seen["ranking"] = [[each.gateway, each.transformer, each.state, each.site] for each in queries.whole_ranking(NOW)]
    seen["commands"] = [[each.command.note, each.state] for each in commands.of("north", "T1", NOW)]
    seen["cursor"] = msgspec.to_builtins(mirror.cursor_of(models.Gateway.objects.get(name="north")))
    seen["trend"] = (
        HistoryQueries("north").trend("T1", NOW - 30 * DAY, NOW, 2).monitor["values"]["greatest"][:, 0].tolist()
    )
    return json.loads(json.dumps(seen))


def holds(present, released):
    """A later release may add fields and quantities."""
    if isinstance(released, dict):
        return all(holds(present[key], value) for key, value in released.items())
    if isinstance(released, list):
        return len(present) == len(released) and all(map(holds, present, released))
    return present == released


@pytest.mark.parametrize(
    "fixture", sorted([*FIXTURES.glob("hub-*.db"), *FIXTURES.glob("hub-*.pgdump")]), ids=lambda path: path.name
)
def test_a_released_database_opens_whole(fixture, tmp_path, request):
    database = (
        None if fixture.suffix == ".db" else request.getfixturevalue("postgres").create(fixture.stem.replace("-", "_"))
    )
    expected = json.loads(fixture.with_name(f"{fixture.name}.json").read_text())
    with contextlib.closing(Hub(tmp_path, database)) as hub:
        backup.restore(hub.settings, fixture)
        project.prepare_database()
        assert holds(contents(), expected["contents"])
        assert User.objects.get(username="ana").check_password(PASSWORD)
        assert Token.presented(expected["token"], as_datetime(NOW))
        commands.submit("hub", "A", "ana", "note", NOW, note="Still here")
        transformers.describe("B", Asset(site="Another"), "ana", NOW)
        assert {each.alarm: each.state for each in queries.summary("hub", "B", NOW).alarms} == {
            "gassing": "acknowledged",
            "level": "shelved",
        }


def _fill(folder):
    with contextlib.closing(Gateway(folder, now=NOW - 10 * DAY)) as gateway:
        gateway.hourly(healthy(30) + arcing(30))
        gateway.act("void", at=next(gateway.core.store.history.readings("T1")).time, reason="A slip")
        hear(online("T1", journal=True), published(gateway.status().summary), now=NOW)
        take_pages(gateway)
    while rollups.roll_up_some(NOW):
        pass
    commands.submit("north", "T1", "ana", "note", NOW, note="On its way")
    old = {"gateway": "old"}
    hear(online("T1", **old), ("old/T1/reading", diagnosis()), ("old/T1/event", event(**old)), now=NOW)
    hear(("old/T1/alarm/gassing", alarm(**old)), now=NOW)
    (folder / "samples.csv").write_text(HEADER + rows("A") + rows("B", ARCING))
    importing.commit(folder / "samples.csv", FileOptions(), "ana", NOW)
    transformers.describe("B", Asset(site="Quay", kv=132), "ana", NOW)
    commands.submit("hub", "B", "ana", "ack", NOW, event=queries.summary("hub", "B", NOW).lead.event_id)
    until = as_datetime(NOW + 9 * DAY)
    commands.submit("hub", "B", "ana", "shelve", NOW, alarm="level", reason="Known", until=until, insist=True)
    user = User(username="ana", role="operator")
    user.password = make_password(PASSWORD, hasher="pbkdf2_sha256")
    user.save()
    return {"token": Token.issue("historian"), "contents": contents()}


if __name__ == "__main__":
    with contextlib.closing(Postgres()) as server:
        server.start()
        for suffix, url in (("db", None), ("pgdump", server.create("fixture"))):
            with tempfile.TemporaryDirectory() as scratch, contextlib.closing(Hub(Path(scratch), url)) as written:
                written.configure("[mqtt]\n")
                project.prepare_database()
                target, filled = FIXTURES / f"hub-{sys.argv[1]}.{suffix}", _fill(Path(scratch))
                backup.back_up(written.settings, target)
                target.with_name(f"{target.name}.json").write_text(json.dumps(filled, separators=(",", ":")) + "\n")
