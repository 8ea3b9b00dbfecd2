import math
import os
import pty
import re
import subprocess
import sys
from itertools import product

import pytest

from edgephm.outputs.web.logged import Logged
from edgephm.outputs.web.report import MAX_DETAILED
from edgephm.sources.files import open_log
from edgephm.times import DAY
from tests.support import gassing
from tests.support.command import edgephm
from tests.support.store import assert_adds_up, stored

ARCING = gassing.as_csv([*gassing.healthy(300), *gassing.arcing(300)])


def headlines(html):
    verdicts = re.findall(r'class="card verdict.*?<h2>(.*?)(?: <span|</h2>)', html, re.DOTALL)
    return [" ".join(verdict.split()) for verdict in verdicts]


def test_a_log_becomes_one_file_that_works_in_a_browser(tmp_path, browser):
    (tmp_path / "T<b>1.csv").write_text(ARCING)
    edgephm("report", "T<b>1.csv", cwd=tmp_path)
    browser.get("about:blank")
    browser.get_log("browser")
    browser.get((tmp_path / "report.html").as_uri())

    def shown(selector):
        return [found for found in browser.find_elements("css selector", selector) if found.is_displayed()]

    assert shown("h1")[0].text == "T<b>1"
    assert "arcing" in shown(".verdict h2")[0].text
    assert len(shown("figure .new")) == 2
    assert [charts.get_attribute("data-span") for charts in shown(".charts")] == ["all"]
    shown(".spans label")[0].click()
    assert [charts.get_attribute("data-span") for charts in shown(".charts")] == ["day"]
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []


def test_a_fleet_is_listed_whole_with_the_worst_in_full():
    rows = [f"T{number},2025-0{month}-01,10,5,3,2,0" for number in range(MAX_DETAILED + 5) for month in (1, 4)]
    log = "\n".join(["transformer,time,h2,ch4,c2h6,c2h4,c2h2", *rows, "T9,2025-07-01,900,300,40,500,600"])
    html = edgephm("report", "-", "-o", "-", input=log).stdout
    assert re.findall(r"<h1>(.*?)</h1>", html)[1] == "T9"
    assert (html.count("<article"), html.count('<td class="state">')) == (MAX_DETAILED, MAX_DETAILED + 5)


def test_the_store_is_reported_with_its_alarm_and_its_age(tmp_path):
    config = tmp_path / "edgephm.toml"
    config.write_text(f'state_dir = "{tmp_path}"\n[transformers.T1]\n')
    edgephm("import", "-", "-c", config, input=ARCING)
    html = edgephm("report", "-c", config, "-o", "-").stdout
    assert "arcing" in headlines(html)[0]
    assert "Out of date." in html
    assert "did you mean T1?" in edgephm("report", "-c", config, "--transformer", "t1", expect=2).stderr


def test_rows_that_were_not_read_are_named_in_the_report():
    clean = edgephm("report", "-", "-o", "-", input=ARCING).stdout
    html = edgephm("report", "-", "-o", "-", input=ARCING + "<soon>,900,300,40,500,600,200,1500\n").stdout
    assert "may lack an alarm" not in clean
    assert re.search(r'class="banner.*may lack an alarm.*row 306: skipped', html)


def test_a_file_is_drawn_as_it_would_be_from_the_store(tmp_path, monkeypatch):
    monkeypatch.setattr("edgephm.outputs.web.logged.BLOCK", 100)
    rows = [row | {"origin": "lab" if hour % 97 == 0 else "monitor"} for hour, row in enumerate(gassing.healthy(900))]
    (path := tmp_path / "T1.csv").write_text(gassing.as_csv(rows[::-1]))
    with open_log(path) as log, stored(log.readings["T1"]) as store:
        for since, until, about in product([-math.inf, gassing.START + DAY], [gassing.START + 30 * DAY], [3, 380]):
            assert_adds_up(store.history, "T1", since, until, about, Logged(log.readings))
            from_file, from_store = (
                source.last_readings("T1", since, until, 168) for source in (Logged(log.readings), store.history)
            )
            assert repr(from_file) == repr(from_store)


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


def test_the_log_is_never_overwritten(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text(ARCING)
    assert "is no HTML file" in edgephm("report", log, "-o", log, expect=2).stderr
    assert log.read_text() == ARCING


def test_the_real_monitor_log_keeps_its_hydrogen_spike(shared_data):
    html = edgephm("report", shared_data / "logs" / "monitor-d.csv", "-o", "-").stdout
    assert re.search(r'class="peak.*↑[12],\d{3}', html)
    assert len(html) < 1_000_000
