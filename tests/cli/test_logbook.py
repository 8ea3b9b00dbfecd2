"""`sample`, `note`, `void`, `logbook` and the moves, as typed. They run in this process, standing in for the daemon."""

import contextlib
import gzip
import json
import shlex
import shutil
import sqlite3
from pathlib import Path

import pytest

from edgephm.cli.main import build_app
from edgephm.errors import InputError
from edgephm.store.database import DATABASE

MOVED = Path(__file__).parent.parent / "fixtures" / "move-1.edgephm"
SOUND = "--h2 10 --ch4 5 --c2h6 4 --c2h4 3 --c2h2 '<0.5'"


@pytest.fixture(scope="module")
def sampled_once(tmp_path_factory):
    return tmp_path_factory.mktemp("sampled") / "north"


@pytest.fixture
def run(tmp_path, capsys, monkeypatch, sampled_once):
    monkeypatch.chdir(tmp_path)
    for name in ("north", "south"):
        toml = f'gateway = "{name}"\nstate_dir = "{name}"\ntimezone = "Europe/Madrid"\n[transformers.T1]\n'
        (tmp_path / f"{name}.toml").write_text(toml + "amps = 400\n")

    def run(line, gateway="north"):
        arguments = [*shlex.split(line), "-c", f"{gateway}.toml"]
        build_app(arguments[0])(arguments, standalone_mode=False)
        return capsys.readouterr().out

    if not sampled_once.exists():
        run(f"sample T1 --at 2024-03-14 {SOUND} --furfural '340 ppb' --oil-temp '140 °F' --acidity 0,05 --by ana")
        shutil.copytree("north", sampled_once)
    shutil.copytree(sampled_once, "north", dirs_exist_ok=True)
    return run


def stored(gateway="north"):
    with contextlib.closing(sqlite3.connect(Path(gateway) / DATABASE)) as database:
        tables = ("readings", "voided", "events", "actions")
        return [database.execute(f"SELECT * FROM {table}").fetchall() for table in tables]


def test_a_mistyped_sample_from_entry_to_void_to_another_gateway(run):
    [row] = map(json.loads, run("export --format jsonl").splitlines())
    assert (row["time"], row["c2h2"], row["furfural"], row["oil_temp"]) == ("2024-03-13T23:00:00Z", "<0.5", 0.34, 60)
    assert "critical" in run("sample T1 --at 2025-03-14 --h2 110 --ch4 5 --c2h6 4 --c2h4 3 --c2h2 50")
    run("ack T1 --note 'Rang the laboratory.'")
    run(f"sample T1 --at 2025-03-14T09:30 {SOUND}")
    with pytest.raises(InputError, match=r"(?s)more than one reading.*C2H2 50 ppm"):
        run("void T1 2025-03-14 --reason mistyped")
    run("void T1 2025-03-14 --c2h2 50 --reason mistyped --by bo")
    run("note T1 =Fans are noisy")
    assert json.loads(run("export voided --format jsonl"))["c2h2"] == 50
    logbook = " ".join(run("logbook T1").split())
    assert "bo (as " in logbook
    assert "C2H2 50 ppm. Dated 2025-03-14 00:00 CET. Why: mistyped" in logbook
    assert "Why: Rang the laboratory." in logbook
    assert "'=Fans are noisy" in run("export logbook")

    run("move-out T1 T1.edgephm")
    for _ in range(2):
        run("move-in T1.edgephm", "south")
        *same, last = run("logbook --format csv", "south").splitlines()
        assert same == run("logbook --format csv").splitlines()
        assert "Moved here from north/T1." in last
    run("void T1 2025-03-14 --undo", "south")
    assert len(run("export", "south").splitlines()) == 1 + 3


def test_a_typed_load_is_divided_by_the_rating(run):
    run("sample T1 --at 2025-03-14 --load '300 A'")
    assert json.loads(run("export --format jsonl").splitlines()[-1])["load"] == 0.75


def test_the_first_version_of_a_moves_file_is_read_whole(run):
    run(f"move-in {MOVED} --transformer T1", "south")
    assert [len(rows) for rows in stored("south")] == [90, 1, 5, 5]
    assert "unshelved" in run("shelve T1 gassing --end", "south")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sample T9 --at 2025-01-01 --h2 5", "no transformer 'T9'"),
        ("sample gateway --at 2025-01-01 --h2 5", "name a transformer"),
        ("sample T1 --at 2025-01-01 --h2 n/a", "at least one result"),
        ("sample T1 --at 1/2/2025 --h2 5", "ISO 8601"),
        ("sample T1 --at 2205-01-01 --h2 5", "cannot have been taken"),
        ("sample T1 --at 0001-01-01 --h2 5", "0001-01-01"),
        ("sample T1 --at 2025-01-01 --h2 5 --tan-delta five", "--tan-delta 'five' is not a number"),
        ("sample T1 --at 2025-01-01 --h2 -5", "outside the possible range"),
        ("sample T1 --at 2025-01-01 --bdv '60 ppm'", "not in kV"),
        ("sample T1 --at 2025-01-01 --h2 1,234", "give --decimal"),
        (f"sample T1 --at 2024-03-14 {SOUND} --furfural 0.34 --oil-temp 60 --acidity 0.05", "has that sample already"),
        ("sample T1 --at 2025-01-01 --furfural 340", "a bare number is in ppm"),
        ("sample T1 --at 2025-01-01 --load '40 MVA'", "needs the rating"),
        ("note T1 soon --at 2205-01-01", "not one in the future"),
        ("note T1 ' '", "the note is empty"),
        (f"note T1 {'x' * 2001}", "at most 2,000"),
        ("note T1 caf\udce9", "not valid UTF-8"),
        ("ack T1 --note seen", "no alarm to acknowledge"),
        ("void T1 2024-03-14", "give a reason"),
        ("void T1 2024-03-15 --reason wrong", r"no reading from 2024-03-15T00:00:00\+01:00"),
        ("void T1 2024-03-14 --h2 n/a --reason wrong", "no value to choose a reading by"),
        ("void T1 2024-03-14 --h2 11 --reason wrong", "no reading with those values"),
        ("void T1 2024-03-14 --until 2023-01-01 --reason wrong", "before it begins"),
        ("void T1 2024-03-14 --until 9999-12-31 --origin monitor --reason wrong", "9999"),
        ("void T1 2024-03-14 --undo", "no voided reading"),
        ("logbook T2", "no transformer 'T2'"),
        ("logbook --since 2025-01-01 --until 2024-01-01", "before --since"),
        ("move-out T2 out", "no transformer 'T2'"),
        ("move-out T1 north.toml", "overwrites nothing"),
        ("move-out T1 nowhere/out", "cannot write"),
        ("move-in absent", "cannot read"),
        ("move-in north.toml", "not from `edgephm move-out`"),
        (f"move-in {MOVED}", "no transformer 'shelved'"),
        (f"move-in {MOVED} --transformer gateway", "name a transformer"),
        ("move-in short --transformer T1", "cut short"),
        ("move-in newer --transformer T1", "version 2, from a newer edgephm"),
        ("move-in stateless --transformer T1", "state of T1 is damaged"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_bad_input_is_named_and_changes_nothing(run, line, message):
    whole = gzip.decompress(MOVED.read_bytes())
    Path("short").write_bytes(MOVED.read_bytes()[:-20])
    Path("newer").write_bytes(gzip.compress(whole.replace(b'"version":1', b'"version":2', 1)))
    Path("stateless").write_bytes(gzip.compress(whole.replace(b'"state":"', b'"state":"wcHB', 1)))
    before = stored()
    with pytest.raises(InputError, match=message):
        run(line)
    assert stored() == before
