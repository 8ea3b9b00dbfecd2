import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.reading import Invalid
from edgephm.sources.modbus.profile import load_profile
from edgephm.sources.polling import Sampler, agreed

BAD = Invalid("0x7FC00000", "the monitor has no value")
OPT100, MHT410 = load_profile("vaisala-opt100"), load_profile("vaisala-mht410")  # cycles of 90 and 60 minutes
EPOCH = 1.8e9


def minutes_with_readings(profile, polls, restart_at=None, clock_step=0):
    """Poll once a minute."""
    sampler, state, taken = Sampler(profile, None, 0, EPOCH), None, []
    for minute, found in enumerate(polls):
        now = minute * 60.0
        if minute == restart_at:
            sampler = Sampler(profile, state, now, EPOCH + now + clock_step)
        if sampler.is_reading(found, now):
            sampler.taken(found, state := sampler.state_with(found, EPOCH + now), now)
            taken.append(minute)
    return taken


def test_only_gas_makes_a_measurement_and_an_unchanged_block_repeats_once_a_cycle():
    polls = [{"h2": 10.0 + (minute >= 70), "water": minute / 7, "oil_temp": minute / 3} for minute in range(260)]
    assert minutes_with_readings(OPT100, polls) == [0, 70, 160, 250]


def test_a_rolling_mean_is_sampled_once_a_cycle_even_across_a_restart():
    polls = [{"h2": 10 + minute / 10} for minute in range(130)]
    assert minutes_with_readings(MHT410, polls, restart_at=45) == [0, 60, 120]


def test_a_clock_set_back_delays_a_sample_by_at_most_a_cycle():
    assert minutes_with_readings(MHT410, [{"h2": 10.0}] * 130, restart_at=45, clock_step=-EPOCH) == [0, 105]


def test_a_monitor_with_no_valid_gas_says_so_once_a_cycle():
    polls = [{"h2": Invalid(str(minute), "not ready"), "water": 5.0} for minute in range(200)]
    assert minutes_with_readings(OPT100, polls) == [0, 90, 180]


def test_a_block_that_returns_unchanged_is_no_second_measurement():
    assert minutes_with_readings(OPT100, [{"h2": 900.0}, {"h2": BAD}, {"h2": 900.0}, {"h2": 901.0}]) == [0, 1, 3]


@given(st.sampled_from([OPT100, MHT410]), st.lists(st.tuples(st.booleans(), st.booleans()), max_size=59))
def test_flickering_flags_make_few_readings(profile, flags):
    drift = 0.1 * profile.rolling_mean
    polls = [{"h2": BAD if a else 9 + drift * n, "co": BAD if b else 99.0} for n, (a, b) in enumerate(flags)]
    assert len(minutes_with_readings(profile, polls)) <= 6


@given(st.lists(st.sampled_from([10.0, 11.0]), min_size=1, max_size=200), st.integers(0, 200))
def test_a_restart_changes_nothing(levels, restart_at):
    polls = [{"h2": level} for level in levels]
    assert minutes_with_readings(OPT100, polls, restart_at) == minutes_with_readings(OPT100, polls)


@pytest.mark.parametrize("saved", [b"\0\0\0", b'{"\xff": 1}', b'{"version": 9, "gases": {"h2": 1}, "measured_at": 0}'])
def test_unreadable_state_costs_one_reading(saved):
    assert Sampler(OPT100, saved, 0, 0).is_reading({"h2": 1.0}, 0)


@pytest.mark.parametrize(
    ("quantity", "reads", "expected"),
    [
        ("h2", (10.0, 50.0, 50.0), {"h2": 50.0}),
        ("h2", (100.2, 100.1, 100.4), {"h2": 100.2}),
        ("h2", (10.0, 50.0, 10.0), None),
        ("h2", (10.0, BAD, 10.0), None),
        ("water", (10.0, 50.0, 20.0), {"water": Invalid("20.0", "differs from one read to the next")}),
    ],
)
def test_three_reads_are_settled(quantity, reads, expected):
    assert agreed(*({quantity: read} for read in reads)) == expected
