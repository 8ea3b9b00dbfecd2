import math
import threading

import pytest
from edgephm_sim import playing
from edgephm_sim.playing import PolledMonitor, PublishingMonitor, never_ahead, play, polling_for
from edgephm_sim.scenario import Scenario
from hypothesis import given
from hypothesis import strategies as st

from edgephm.config.network import BrokerSettings
from edgephm.errors import InputError
from edgephm.sources.modbus.profile import load_profile
from edgephm.times import HOUR
from tests.support.ports import free_port
from tests.support.waiting import wait_for

FOUR_HOURS = Scenario(duration="4h", monitor={"outage": [{"at": "2h", "lasts": "1h"}]}).series()


class Clock:
    """Stands in for both the monotonic clock and the event that `play` waits on."""

    now = 100.0

    def wait(self, seconds):
        self.now += max(seconds, 0)
        return False


def test_readings_keep_their_pace_however_long_each_takes_to_report(monkeypatch):
    clock, reported = Clock(), []
    monkeypatch.setattr(playing, "monotonic", lambda: clock.now)

    def report(_time, _values):
        reported.append(clock.now)
        clock.now += 0.5

    play(FOUR_HOURS, 1800, report, clock)
    assert reported == [100, 102, 104, 106, 108]


def test_playing_stops_when_told():
    stop, reported = threading.Event(), []
    play(FOUR_HOURS, 1, lambda time, _values: (reported.append(time), stop.set()), stop)
    assert reported == [0]


@given(speed=st.floats(0.001, 1e9) | st.just(math.inf), now=st.floats(1.7e9, 3e9))
def test_no_reading_is_dated_after_the_moment_that_it_is_sent(speed, now):
    times = never_ahead(FOUR_HOURS, speed, now).times
    sent = now + FOUR_HOURS.times / speed
    assert (times <= sent + 1e-6).all()
    assert speed < 1 or times[-1] >= sent[-1] - 1


def test_a_polled_monitor_is_silent_through_an_outage():
    monitor, silent = PolledMonitor(load_profile("vaisala-opt100")), []
    play(FOUR_HOURS, math.inf, lambda *reading: (monitor.report(*reading), silent.append(monitor.silent)))
    assert silent == [False, False, True, False, False]


def test_the_suggested_polling_keeps_up():
    assert polling_for(load_profile("vaisala-opt100"), HOUR) == {}
    assert polling_for(load_profile("vaisala-opt100"), 3) == {"poll": 1}
    assert polling_for(load_profile("vaisala-mht410"), 3) == {"poll": 1, "request_pause": 0, "cycle": 3}


def test_a_publisher_sends_each_reading_with_its_time_and_nothing_in_an_outage(broker):
    listener = broker.client("dga/T1")
    with PublishingMonitor(BrokerSettings(port=broker.port), "dga/T1") as publisher:
        play(FOUR_HOURS, math.inf, publisher.report)
    wait_for(lambda: len(listener.messages) == 4)
    assert [record["time"][11:13] for record in listener.records("T1")] == ["00", "01", "03", "04"]
    assert listener.records("T1")[0] == dict(FOUR_HOURS)[0] | {"time": "1970-01-01T00:00:00Z", "c2h2": "<0.5"}


def test_a_publisher_says_why_it_cannot_connect(start_broker):
    with (
        pytest.raises(InputError, match="cannot reach broker"),
        PublishingMonitor(BrokerSettings(port=free_port()), "t"),
    ):
        pass
    closed = start_broker("allow_anonymous false")
    with pytest.raises(InputError, match="not authorised"), PublishingMonitor(BrokerSettings(port=closed.port), "t"):
        pass
