"""What the times of live readings are worth."""

import pytest
from msgspec import structs

from edgephm.health.inputs import Arrival, Moment
from edgephm.health.timeline import likely_origin
from edgephm.records.summary import OVERDUE
from edgephm.times import DAY, HOUR, MINUTE, YEAR
from tests.health.rig import START, course, loud, ramp, reading, series, tracker

NOW = START + 10 * DAY


@pytest.fixture
def watcher():
    """It has had hourly readings until an hour ago, the last of them live."""
    made, [*past, last] = tracker(), series(10, every=HOUR)
    made.step(past)
    made.receive(Arrival(last, Moment(last.time, -HOUR)), 0)
    return made


def _receive(watcher, claimed, after, stamp="own", gateway_error=0):
    """Return what is made of readings that claim these times, and come so many seconds from now."""
    readings = (
        structs.replace(each, time=time) for each, time in zip(series(12, start=10, every=HOUR), claimed, strict=False)
    )
    arrivals = (
        Arrival(each, Moment(NOW + wait + gateway_error, wait), stamp)
        for each, wait in zip(readings, after, strict=False)
    )
    return [watcher.receive(arrival, 0) for arrival in arrivals]


def test_a_backlog_is_late(watcher):
    received = _receive(watcher, [NOW - 5 * DAY + hour * HOUR for hour in range(4)], range(4))
    assert ([each.late for each in received], watcher.has_backlog) == ([True] * 4, True)


@pytest.mark.parametrize("error", [-3 * HOUR, -20 * YEAR])
def test_a_clock_that_was_set_back_is_followed_from_its_second_reading_until_it_is_right(watcher, error):
    hours = [hour * HOUR for hour in range(4)]
    received = _receive(watcher, [NOW + wait + error for wait in hours[:2]] + [NOW + wait for wait in hours[2:]], hours)
    assert [each.late for each in received] == [True, False, False, False]
    assert [each.reading.moved_to for each in received] == [None, NOW + HOUR, None, None]


def test_a_clock_that_has_stopped_is_not_believed(watcher):
    received = _receive(watcher, [NOW - HOUR] * 4, [hour * HOUR for hour in range(4)])
    assert [each.reading.judged_time - NOW for each in received[1:]] == [HOUR, 2 * HOUR, 3 * HOUR]


def test_a_reading_from_the_future_is_judged_now_and_makes_no_other_late(watcher):
    claimed = [NOW + YEAR, NOW + HOUR, NOW + DAY, NOW + DAY + HOUR, NOW + 4 * HOUR]
    received = _receive(watcher, claimed, [hour * HOUR for hour in range(5)])
    assert [each.reading.judged_time - NOW for each in received] == [hour * HOUR for hour in range(5)]
    assert [each.reading.doubtful_time for each in received] == [True, False, True, True, False]
    assert [course(each.events, "sensor") for each in received[2:]] == [
        [],
        [("raised", "advisory")],
        [("cleared", "advisory")],
    ]


def test_a_gateway_whose_own_clock_is_unset_believes_the_monitor(watcher):
    [received] = _receive(watcher, [NOW + DAY], [0], gateway_error=-NOW)
    assert (received.reading.moved_to, received.reading.doubtful_time) == (None, False)


@pytest.mark.parametrize(("stamp", "doubtful"), [("delivered", [False, True]), ("polled", [False, False])])
def test_a_backlog_of_messages_without_times_is_in_doubt_but_a_quick_poll_is_not(watcher, stamp, doubtful):
    assert [each.reading.doubtful_time for each in _receive(watcher, [NOW, NOW + 0.01], [0, 0.01], stamp)] == doubtful


@pytest.mark.field_fault
def test_no_rate_spans_a_step_of_the_gateways_clock_and_doubtful_readings_still_alarm():
    watcher, truth = tracker(), series(12, ramp("T3", 10, 2), every=HOUR)

    def poll(readings, error):
        stamped = ((structs.replace(each, time=each.time + error), each.time) for each in readings)
        return [
            event
            for each, uptime in stamped
            for event in watcher.receive(Arrival(each, Moment(each.time, uptime), "polled"), 0).events
        ]

    [call] = loud(poll(truth[:10], 0) + poll(truth[10:150], -START))
    assert "The clock is in doubt" in call.message
    assert watcher.prognosis().rates["c2h4"].day is None
    events = poll(truth[150:200], 0) + poll(truth[200:201], -2 * HOUR)
    assert watcher.prognosis().rates["c2h4"].day is None
    events += poll(truth[201:], -2 * HOUR)
    assert watcher.prognosis().rates["c2h4"].day.ppm_per_day == pytest.approx(5.5, rel=0.2)
    assert (loud(events), watcher.expected_interval) == ([], pytest.approx(HOUR))


def test_one_old_reading_vouches_for_nothing_but_readings_that_keep_coming_do():
    watcher = tracker()
    watcher.receive(Arrival(reading(0), Moment(START + 200 * DAY, 0)), 0)
    assert watcher.validity().why_unknown(START + 200 * DAY) == OVERDUE
    watcher.receive(Arrival(reading(0.1, h2=16), Moment(START + 200 * DAY + 1, 1)), 0)
    assert [watcher.validity().why_unknown(START + 200 * DAY + wait) for wait in (MINUTE, HOUR)] == [None, OVERDUE]


@pytest.mark.parametrize(
    ("gaps", "origin"),
    [([], "lab"), ([DAY, 2 * DAY], "lab"), ([7 * DAY] * 50, "lab"), ([4 * HOUR], "monitor"), ([DAY] * 7, "monitor")],
)
def test_whose_readings_they_are_is_told_from_their_gaps(gaps, origin):
    assert likely_origin(gaps) == origin
