"""Reports, in Chromium and on paper."""

import json
import math
import os
import pty
import subprocess
import sys
import time
from itertools import combinations, product
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from edgephm.errors import InputError
from edgephm.outputs.web.histories import FileHistories
from edgephm.outputs.web.report import MAX_DETAILED
from edgephm.sources.files import open_log
from edgephm.times import DAY, HOUR, MINUTE, iso
from tests.outputs.web.reader import PAPERS, PHONE
from tests.store.test_without_writing import ORDINARY_USER
from tests.support import gassing
from tests.support.command import EDGEPHM, records
from tests.support.ports import free_port
from tests.support.store import assert_adds_up, stored
from tests.support.waiting import wait_for

NOTIFY = Path(__file__).parents[3] / "deploy" / "notify"
HEALTHY = gassing.as_csv(gassing.healthy(300))
ARCING = gassing.as_csv([*gassing.healthy(300), *gassing.arcing(300)])


@pytest.fixture
def saved(tmp_path):
    def save(text, name="T1.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def overlaps(words):
    """Pairs of words whose boxes share more than the fringe that lines of text do."""
    for (one, *box), (other, *rest) in combinations(words, 2):
        across, down = (min(box[axis + 2], rest[axis + 2]) - max(box[axis], rest[axis]) for axis in (0, 1))
        if across > 1 and down > 0.4 * min(box[3] - box[1], rest[3] - rest[1]):
            yield one, other


def text_of(words):
    return " ".join(word for word, *_ in words)


def test_a_log_becomes_one_file_that_works_offline_and_gives_its_readings_back(reader, report, saved, tmp_path):
    reader.visit(report(saved(ARCING, "T<b>1.csv")), PHONE)
    assert reader.text("h1") == "T<b>1"
    assert "discharge" in reader.text(".verdict h2")
    assert reader.count(".mixes .new") == 2
    assert reader.run(
        "return [performance.getEntriesByType('resource'), document.documentElement.scrollWidth <= 360]"
    ) == [[], True]
    reader.command("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path / "got")})
    reader.click("[data-span=day]")
    reader.click("[data-do=download]")
    rows = wait_for(lambda: list(tmp_path.glob("got/*.csv")))[0].read_text().splitlines()
    moment, *values = ARCING.splitlines()[-1].split(",")
    assert (len(rows), rows[-1]) == (26, ",".join([moment, "monitor", *(f"{float(each):g}" for each in values)]))


@pytest.mark.parametrize("paper", PAPERS)
def test_on_paper_the_first_page_says_what_to_do_and_the_whole_logbook_follows(reader, report, shared_data, paper):
    reader.visit(report(shared_data / "logs" / "monitor-d.csv"))
    first, *rest = pages = reader.printed(paper)
    assert [list(overlaps(page)) for page in pages] == [[]] * len(pages)
    assert all(words in text_of(first) for words in ("High level of fault gas", "What to do", "111", "Trends"))
    assert max(bottom for word, *_, bottom in first[:-3]) > 600  # points down the page
    assert (
        text_of(word for page in rest for word in page).count("cleared")
        == reader.text(".logbook").count("cleared")
        > 20
    )
    assert len(pages) <= 8


def test_a_fleet_is_a_ranked_table_and_the_worst_units(reader, report, shared_data):
    reader.visit(report(shared_data / "logs" / "lab-fleet.csv"))
    names = reader.texts("tbody th[scope=row].name")
    assert {"TX-0617", "TX-0287", "TX-0584"} <= set(names[:20])
    assert reader.texts("article h1") == names[:MAX_DETAILED]
    assert "possibly" in reader.text("td.why")
    pages = reader.printed("A4")
    assert len(pages) <= 45
    assert [pair for page in pages for pair in overlaps(page)] == []
    assert {word for page in pages for word, *_ in page} >= set(names)
    assert names[MAX_DETAILED - 1] in {word for word, *_ in pages[-1]}, "a loose sheet says whose it is"


def test_a_report_of_the_store_is_the_live_page_even_for_a_reader_with_the_daemon_stopped(
    reader, start_daemon, broker, saved, tmp_path
):
    port, now = free_port(), time.time()
    toml = f"""{broker.toml()}[web]\nlisten = "127.0.0.1:{port}"\n{gassing.T1_OVER_MQTT}[transformers.lab]\n"""
    daemon, seen = start_daemon(toml), broker.client("edgephm/#")
    seen.wait_for("status", online=True)
    payloads = [*gassing.healthy(30), *gassing.arcing(30)]
    for age, payload in enumerate(reversed(payloads)):
        payload["time"] = iso(round(now + 5 * MINUTE - age * HOUR))  # by a clock that is fast
    for payload in payloads:
        seen.publish("dga/T1", payload)
    daemon.run("import", saved("transformer,time,h2,ch4,c2h6,c2h4,c2h2\nlab,2024-03-14,9,4,3,2,0\n"))
    daemon.run("test-alarm", "gateway")
    wait_for(lambda: daemon.transformer()["summary"]["values"].get("h2", {}).get("value") == payloads[-1]["h2"])

    def shown(unit):
        parts = (".lead > :first-child", ".advice", ".grounds", ".alarm", ".diagnosis", ".logbook li", ".value")
        return reader.texts(", ".join(f"{unit} {part}" for part in parts))

    live = []
    for name in ("T1", "lab"):
        reader.visit(f"http://127.0.0.1:{port}/?transformer={name}")
        live.append(shown("article"))
    daemon.stop()
    daemon.configure(f"{toml}[transformers.added]\n")
    for each in (*daemon.state_dir.iterdir(), daemon.state_dir):
        each.chmod(0o550)
    subprocess.run([*ORDINARY_USER, *EDGEPHM, "report", "-c", daemon.config], cwd=tmp_path, check=True)
    daemon.state_dir.chmod(0o750)
    reader.visit(tmp_path / "report.html")
    assert [shown(f"[data-name={name}]") for name in ("T1", "lab")] == live
    assert reader.texts("tbody .badge") == ["Critical", "Unknown", "Normal"]
    assert reader.text("[data-name=T1] [data-quantity=h2] .value").endswith(f"to {payloads[-1]['h2']:g}")
    assert "Test alarm" in reader.text("#problems")
    assert "added is configured, but" in reader.text(".caveats")


@pytest.mark.parametrize(
    ("row", "words", "state"),
    [
        ("<soon>,900,300,40,500,600,200,1500", "row 302: skipped", "Normal on the rows that could be used"),
        ("2020-01-13T12:00:00Z,0,0,0,0,0,0,0", "the last row (13 Jan 2020) is all zeros", "on the rows that"),
        ("2051-01-13T12:00:00Z,9,4,3,2,0,99,999", "dated in the future (13 Jan 2051)", "on the rows that"),
    ],
)
def test_what_was_skipped_or_doubted_is_said_and_is_not_the_present_gas(reader, report, saved, row, words, state):
    reader.visit(report(saved(f"{HEALTHY}{row}\n")))
    assert words in reader.text(".caveats")
    assert state in reader.text(".verdict")
    assert "measured 13 Jan 2020, 11:00" in reader.text(".verdict")
    assert float(reader.texts(".present strong")[0]) == pytest.approx(gassing.payload(299)["h2"], abs=0.06)
    assert reader.period[1] < gassing.START + 20 * DAY


def test_a_laboratorys_zeros_and_future_rows_are_doubted_and_no_folder_is_named(reader, report, saved, tmp_path):
    rows = ["date,h2,ch4,c2h6,c2h4,c2h2", "2023-03-14,10,5,4,3,0", "2024-03-14,12,5,4,3,0", "2025-03-14,11,6,4,3,0"]
    reader.visit(
        report(saved("\n".join([*rows, "2026-01-14,0,0,0,0,0", "2051-03-14,300,200,40,300,50", "?,1,1,1,1,1"])))
    )
    assert "the last row (14 Jan 2026) is all zeros" in reader.text(".caveats")
    assert "row 7: skipped" in reader.text(".caveats")
    assert str(tmp_path) not in reader.text("body")
    assert "2051" not in reader.text(".logbook")
    assert reader.text(".reason") == "The latest sample has no usable fault gas."


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("h2,ch4,c2h6,c2h4,c2h2\n900,300,40,500,600\n", "has no dates, so it is shown as sampled today"),
        (
            "year,h2,ch4,c2h6,c2h4,c2h2\n2022,9,4,3,2,0\n2024,900,300,40,500,600\nTotal,909,304,43,502,600\n",
            "sampled 1 Jan 2024",
        ),
        ("date,h2,ch4,c2h6,c2h4,c2h2\n2022,9,4,3,2,0\n2024,900,300,40,500,600\n", "sampled 1 Jan 2024"),
    ],
)
def test_an_undated_sample_or_years_alone_give_a_report(reader, report, saved, text, words):
    reader.visit(report(saved(text)))
    assert reader.text(".lead .badge") == "Critical"
    assert words in reader.text("main")


def test_undated_samples_of_one_transformer_have_no_order(report, saved):
    with pytest.raises(InputError, match="no column holds the time"):
        report(saved("h2,ch4,c2h6,c2h4,c2h2\n9,4,3,2,0\n900,300,40,500,600\n"))


def test_a_report_and_a_call_are_in_the_configured_zone_and_records_in_utc(reader, report, saved):
    config = saved('timezone = "Europe/Madrid"\n', "edgephm.toml")
    log = saved("date,h2,ch4,c2h6,c2h4,c2h2\n2025-03-14,900,300,40,500,600\n")
    reader.visit(report(log, "-c", config), zone="America/Los_Angeles")
    reader.find(".charts").send_keys(Keys.LEFT)
    shown = reader.text("#page")
    assert all(
        words in shown for words in ("sampled 14 Mar 2025", "Sampled 2025-03-14:", "900 ppm, 14 March 2025", "Madrid")
    )
    assert not any(words in shown for words in ("13 Mar", "03-13", "UTC"))

    event = records("replay", log, "-c", config)[0]
    assert event["time"] == "2025-03-13T23:00:00Z"
    words = [sys.executable, "-c", "import wording; print(wording.read_call().body)"]
    call = subprocess.run(words, input=json.dumps(event), cwd=NOTIFY, capture_output=True, text=True, check=True)
    assert f"\n2025-03-14, event {event['id']}" in call.stdout


def test_a_clean_file_has_no_caveat(report, saved):
    assert "may lack an alarm" not in report(saved(ARCING)).read_text()


def test_the_input_is_never_overwritten_and_a_report_never_passes_for_another_format(report, saved, tmp_path):
    for name in ("report.html", "log.csv"):
        with pytest.raises(InputError, match="is the file to be read"):
            report(saved(ARCING, name), "-o", tmp_path / name)
        assert (tmp_path / name).read_text() == ARCING
    with pytest.raises(InputError, match="is no HTML file"):
        report(saved(ARCING), "-o", tmp_path / "log.csv")
    with pytest.raises(InputError, match=r"write it to .*out\.html; for a PDF, print that"):
        report(saved(ARCING), "-o", tmp_path / "out.pdf")


def test_a_transformer_that_is_not_there_is_named(report, saved, station):
    config = saved(f'state_dir = "{station.folder}"\n', "edgephm.toml")
    with pytest.raises(InputError, match="did you mean faulty"):
        report("-c", config, "--transformer", "Faulty")


def test_a_file_is_drawn_as_it_would_be_from_the_store(tmp_path, monkeypatch):
    monkeypatch.setattr("edgephm.outputs.web.histories.BLOCK", 100)
    rows = [row | {"origin": "lab" if hour % 97 == 0 else "monitor"} for hour, row in enumerate(gassing.healthy(900))]
    (path := tmp_path / "T1.csv").write_text(gassing.as_csv(rows[::-1]))
    with open_log(path) as log, stored(log.readings["T1"]) as store:
        for since, until, about in product([-math.inf, gassing.START + DAY], [gassing.START + 30 * DAY], [3, 380]):
            assert_adds_up(store.history, "T1", since, until, about, FileHistories(log.readings, {}))
            from_file = FileHistories(log.readings, {}).readings("T1", since, until)
            assert repr(list(from_file)) == repr(list(store.history.readings("T1", since, until)))


@pytest.mark.parametrize(("command", "stage"), [("export", b"Exporting readings"), ("report", b"Drawing")])
def test_a_terminal_is_shown_progress(command, stage, station, tmp_path):
    (tmp_path / "edgephm.toml").write_text(f'state_dir = "{station.database.parent}"\n[transformers.faulty]\n')
    impatient = "from edgephm.cli import main, progress; progress.PATIENCE = 0; main.main()"
    terminal, other_end = pty.openpty()
    options = {"cwd": tmp_path, "env": os.environ | {"TERM": "xterm"}, "stdout": subprocess.DEVNULL}
    subprocess.run(
        [sys.executable, "-c", impatient, command, "-c", "edgephm.toml"], stderr=other_end, check=True, **options
    )
    assert stage in os.read(terminal, 1 << 16)
    os.close(terminal)
    os.close(other_end)
