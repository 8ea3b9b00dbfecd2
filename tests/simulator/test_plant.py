import numpy as np
import pytest
from edgephm_sim.oil import GasSource
from edgephm_sim.plant import Curve, Plant
from edgephm_sim.playing import PolledMonitor
from edgephm_sim.scenario import Scenario, load_scenario

from edgephm.errors import InputError
from edgephm.reading import AMBIENT_TEMP, C2H4, LOAD, OIL_TEMP
from edgephm.sources.modbus.profile import Profile, RegisterSpan
from edgephm.times import DAY, HOUR

STILL = {"mean": 20, "daily": 0, "yearly": 0, "fronts": 0, "wind": 0, "sun": 0}


def steady(load, **keys):
    return Plant(load={"mean": load, "daily": 0, "weekend": 1, "variation": 0}, weather=STILL, **keys)


def test_at_rated_load_it_has_its_rated_rises():
    running = steady(1).run(DAY, 1)
    assert (running.top_oil.values[-1], running.hot_spot.values[-1]) == pytest.approx((20 + 48, 20 + 48 + 24))


def test_lost_cooling_warms_the_oil_until_it_is_mended():
    top_oil = steady(0.7, cooling_loss=[{"at": "2d", "until": "4d"}]).run(6 * DAY, 1).top_oil
    before, during, after = top_oil.at(np.array([1.9, 3.9, 6]) * DAY) - 20
    assert during / before == pytest.approx(1.5**0.85, rel=0.05)
    assert after == pytest.approx(before, abs=0.01)


def test_fans_hold_the_oil_between_their_two_temperatures():
    top_oil = steady(0.7, fans=[{"on": 54, "off": 50, "share": 0.3}]).run(2 * DAY, 1).top_oil.values[-288:]
    assert (top_oil.min(), top_oil.max()) == pytest.approx((50, 54), abs=0.3)


def test_a_longer_run_begins_the_same_and_another_seed_does_not():
    short, long, other = (Plant().run(days * DAY, seed).top_oil.values for days, seed in ((9, 1), (30, 1), (9, 2)))
    assert (long[: len(short)] == short).all()
    assert abs(other - short).mean() > 1


@pytest.mark.parametrize(("exponent", "ratio"), [(0, 1), (2, 4)])
def test_gas_follows_the_load_or_does_not_at_the_same_mean_rate(exponent, ratio):
    load = Curve(np.array([0, 10 * DAY, 10 * DAY + 1]), np.array([0.5, 0.5, 1.0]))
    source = GasSource(mix={"c2h4": 1}, at=0, rate=5, load_exponent=exponent, lag="3h")
    made = source.made_by(np.array([0, 5, 6, 15, 16, 20]) * DAY, load)[:, C2H4]
    assert (made[4] - made[3]) / (made[2] - made[1]) == pytest.approx(ratio)
    assert made[-1] == pytest.approx(100, abs=1.1)  # three hours' gas is still on its way


def test_a_monitor_reports_the_plant_with_noise():
    scenario = Scenario(duration="14d", plant={"overload": [{"at": "3d", "lasts": "2h", "load": 1.5}]})
    series = scenario.series()
    assert series.quantities[-3:] == ["oil_temp", "load", "ambient_temp"]
    assert series.times[series.values[:, LOAD] > 1.4].tolist() == [3 * DAY, 3 * DAY + HOUR]
    assert 15 < np.median(series.values[:, OIL_TEMP] - series.values[:, AMBIENT_TEMP]) < 30


def test_a_users_own_load_curve_is_played_and_begins_again(tmp_path):
    (tmp_path / "load.csv").write_text(
        "Date,Feeder\n2026-03-01 00:00,100\n2026-03-01 01:00,-200\n2026-03-01 02:00,150\n"
    )
    scenario = 'duration = "4h"\nmonitor = { relative_noise = 0, noise.load = 0 }\n[plant.load]\nfile = "load.csv"\n'
    (path := tmp_path / "mine.toml").write_text(scenario + 'column = "Feeder"\n')
    with pytest.raises(InputError, match="`rated`"):
        load_scenario(str(path)).series()
    path.write_text(scenario + 'column = "Feeder"\nrated = 250\n')
    assert load_scenario(str(path)).series().values[:, LOAD].tolist() == [0.4, 0.8, 0.6, 0.4, 0.8]


def test_a_meter_is_served_in_the_units_of_its_profile():
    values = {
        "load": {"address": 0, "type": "int16", "unit": "A"},
        "ambient_temp": {"address": 1, "type": "int16", "unit": "F"},
    }
    meter = PolledMonitor(Profile(address_base=0, cycle="1m", values=values).rated(Plant().rating))
    meter.report(0, {"load": 0.5, "ambient_temp": 20})
    assert meter.read(RegisterSpan(3, 0, 2)) == [131, 68]
