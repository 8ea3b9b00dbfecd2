import threading

import pytest

from edgephm.config.inputs import ModbusSettings
from edgephm.sources.contract import LinkChange, Measured, SaveState
from edgephm.sources.modbus.monitor import resolve
from edgephm.sources.modbus.poller import Poller
from edgephm.sources.modbus.profile import TEMPLATE
from tests.support.modbus import MHT410, OIL, SCHEMES, Polls, monitor_keys, simulated
from tests.support.waiting import wait_for


@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_measurement_is_one_reading_and_only_reads_are_sent(serve, poll, scheme):
    monitor = simulated()
    line = serve(scheme, monitor)
    polls = poll(line.url)
    polls.wait_for_reading(OIL)
    monitor.set(OIL | {"water": 9.1})
    polls.wait_for_polls(2)
    monitor.set(risen := OIL | {"c2h2": 2.4})
    polls.wait_for_reading(risen)
    polls.wait_for_polls(1)
    assert (polls.readings(), polls.links()) == ([OIL, risen], [True])
    assert polls.signs_of_life() >= 3
    assert {request[1] for request in line.requests.copy()} == {3}


def test_the_last_block_survives_a_restart(serve, poll):
    line = serve("tcp", simulated())
    before = poll(line.url)
    before.wait_for_reading(OIL)
    before.poller.stop()
    after = poll(line.url, saved={"T1": before.of(SaveState)[0].state})
    wait_for(after.signs_of_life)
    assert after.readings() == []


def test_a_monitor_that_is_not_ready_proves_the_link_but_not_the_data(serve, poll):
    monitor = simulated("h2scan-gridscan-5000", {})
    polls = poll(serve("rtu", monitor).url, profile="h2scan-gridscan-5000")
    polls.wait_for_polls(5)
    assert (polls.readings(), polls.links(), polls.signs_of_life()) == ([{}], [True], 0)
    assert polls.of(Measured)[0].found["h2"].reason == "the monitor is not ready"


def test_input_registers_and_validity_in_discrete_inputs(serve, poll, tmp_path):
    (path := tmp_path / "mine.toml").write_text(TEMPLATE.read_text().replace("# function = 3", "function = 4"))
    monitor = simulated(path, OIL | {"oil_temp": -4.5, "c2h2": 0.1})
    monitor.cells[2, 14] = 0
    line = serve("rtu", monitor)
    polls = poll(line.url, profile=str(path))
    polls.wait_for_reading(
        {"h2": 12.3, "ch4": 4.1, "c2h6": 3.7, "c2h4": 2.9, "c2h2": -0.5, "water": 7.7, "oil_temp": -4.5}
    )
    assert polls.of(Measured)[0].found["co"].reason == "CO is out of range"
    assert {request[1] for request in line.requests.copy()} == {2, 4}


def test_units_with_different_settings_share_a_port_named_in_two_ways(serve, tmp_path):
    line = serve("rtu", simulated(), simulated("vaisala-mht410", MHT410, unit=2))
    monitors = {
        "T1": ModbusSettings(**monitor_keys(line.url)),
        "T2": ModbusSettings(
            **monitor_keys(f"rtu://{(tmp_path / 'port').resolve()}", profile="vaisala-mht410", unit=2)
        ),
    }
    polls = Polls()
    polls.poller = Poller(resolve(monitors), {}, polls.emit)
    polls.poller.start()
    polls.wait_for_polls(2, "T2")
    polls.poller.stop()
    assert (polls.readings("T1"), polls.readings("T2"), polls.count("failed_polls")) == ([OIL], [MHT410], 0)


def test_a_link_is_confirmed_down_and_its_cause_logged_once(poll, tmp_path, caplog):
    polls = poll(f"rtu://{tmp_path}/absent")
    polls.wait_for_polls(8)
    cause = f"unit 240 on rtu://{tmp_path}/absent: cannot open {tmp_path}/absent: there is no such device"
    assert polls.emitted == [LinkChange("T1", False, cause)]
    assert caplog.messages == [f"T1: {cause}"]


def test_a_file_is_no_serial_port(poll, tmp_path):
    (tmp_path / "file").touch()
    assert "not a serial port" in poll(f"rtu://{tmp_path}/file").wait_for_link(False).cause


@pytest.mark.parametrize("scheme", ["rtu", "tcp"])
def test_stop_interrupts_a_timeout_and_frees_the_port(serve, poll, scheme):
    line = serve(scheme, simulated(), silence=1)
    polls = poll(line.url, timeout=60)
    wait_for(lambda: line.requests)
    polls.poller.stop()
    wait_for(lambda: line.url not in [thread.name for thread in threading.enumerate()], "the thread to end", timeout=30)
    assert (polls.emitted, polls.poller.stalled()) == ([], [])
