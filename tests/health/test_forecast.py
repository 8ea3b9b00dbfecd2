import pytest

from edgephm.times import DAY, HOUR
from tests.health.rig import ramp, reading, series, tracker


def _prognosis(readings):
    watcher = tracker()
    watcher.step(readings)
    return watcher.prognosis()


def test_there_is_none_before_the_first_reading():
    assert tracker().prognosis() is None


def test_rates_cover_a_day_a_week_and_a_month():
    rates = _prognosis(series(60, lambda day: {"h2": day + 9 * max(day - 52, 0)}, every=HOUR)).rates["h2"]
    for rate in (rates.day, rates.week):
        assert abs(rate.ppm_per_day - 10) < 3 * rate.error < 3
    assert 1.5 < rates.month.ppm_per_day < 4


def test_a_rate_needs_readings_that_cover_its_span():
    young, slow = _prognosis(series(2)).rates["h2"], _prognosis(series(60, every=2 * DAY)).rates["h2"]
    assert (young.week, young.month, slow.day) == (None, None, None)
    assert None not in (young.day, slow.week, slow.month)


def test_energy_intensity_needs_all_four_hydrocarbons():
    prognosis = _prognosis([reading(0, ch4=95, c2h6=14, c2h4=140, c2h2=180)])
    assert prognosis.energy_intensity == pytest.approx(
        (77.7 * 95 + 93.5 * 14 + 104.1 * 140 + 278.3 * 180) / 22400, abs=1e-4
    )
    assert _prognosis([reading(0, {"h2": 5})]).energy_intensity is None


def test_steady_gas_heads_for_no_limit_and_undetected_gas_has_no_rate():
    assert _prognosis(series(100)).next_limit is None
    prognosis = _prognosis([reading(day / 6, c2h2=-0.5 if day < 20 else 0) for day in range(24)])
    assert (prognosis.baseline["c2h2"], prognosis.rates["c2h2"].day.ppm_per_day) == (0, 0)


def test_the_range_holds_the_true_days_to_the_next_limit_and_the_baseline_is_the_old_level():
    prognosis = _prognosis(series(26, ramp("PD", 10, 20)))
    heading, truth = prognosis.next_limit, (90 - 15) / 9.1 - (6 - 1 / 6)
    assert (heading.gas, heading.limit) == ("h2", 90)
    assert heading.earliest_days < truth < heading.latest_days < 3.3 * heading.earliest_days
    assert prognosis.baseline["h2"] == pytest.approx(15, abs=2)
