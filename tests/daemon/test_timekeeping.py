from types import SimpleNamespace

from edgephm.daemon.clock import Clock
from edgephm.daemon.timekeeping import Stamp, Timekeeper, Timing
from edgephm.times import DAY, EARLIEST_TRUE_TIME, HOUR

NOW = EARLIEST_TRUE_TIME + 400 * DAY
TRACKER = SimpleNamespace(last_time=NOW, expected_interval=HOUR)


def timings(claimed_times, seconds_apart, start=NOW):
    elapsed = [0]
    keeper = Timekeeper(Clock(lambda: start + elapsed[0], lambda: elapsed[0]))
    for time in claimed_times:
        elapsed[0] += seconds_apart
        yield keeper.judge(time, Stamp.OWN, TRACKER)


def test_a_backlog_stays_late_but_a_clock_that_was_set_back_is_followed():
    past = [NOW - 100 * DAY + hour * HOUR for hour in range(4)]
    assert list(timings(past, seconds_apart=1)) == [Timing.LATE] * 4
    assert list(timings(past, seconds_apart=HOUR)) == [Timing.LATE] * 3 + [Timing.DOUBTFUL]


def test_a_backlog_of_messages_without_times_is_in_doubt_but_a_quick_poll_is_not():
    keeper = Timekeeper(Clock(lambda: NOW, lambda: 0))
    assert keeper.judge(NOW + 0.01, Stamp.DELIVERED, TRACKER) is Timing.DOUBTFUL
    assert keeper.judge(NOW + HOUR, Stamp.DELIVERED, TRACKER) is Timing.TIMELY
    assert keeper.judge(NOW + 0.01, Stamp.POLLED, TRACKER) is Timing.TIMELY


def test_only_a_run_of_future_times_is_taken_for_a_wrong_clock():
    claimed = [NOW + DAY, NOW + 60, NOW + DAY, NOW + DAY]
    assert list(timings(claimed, 1)) == [Timing.STRAY, Timing.TIMELY, Timing.STRAY, Timing.AHEAD]


def test_a_gateway_whose_own_clock_is_unset_believes_the_monitor():
    assert list(timings([NOW + DAY], 1, start=0)) == [Timing.TIMELY]


def test_silence_from_before_a_restart_counts_once_a_backlog_would_have_come():
    elapsed = [0]
    keeper = Timekeeper(Clock(lambda: NOW + DAY + elapsed[0], lambda: elapsed[0]))
    elapsed[0] = 60
    assert keeper.silence(TRACKER) == 60
    elapsed[0] = HOUR
    assert keeper.silence(TRACKER) == DAY + HOUR
    keeper.heard(reading=False)
    assert keeper.silence(TRACKER) == 0
