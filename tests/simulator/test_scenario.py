import math

import numpy as np
import pytest
from edgephm_sim.oil import SIGNATURES, GasSource, OilModel
from edgephm_sim.scenario import Scenario, built_in_names, load_scenario
from edgephm_sim.series import Series
from hypothesis import given
from hypothesis import strategies as st

from edgephm.config.asset import Asset
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.diagnosis.model import load_model
from edgephm.errors import InputError
from edgephm.reading import C2H2, C2H4, CH4, CO, FAULTS, H2, KEY_GASES, MAX_PPM, O2, OIL_TEMP, WATER, Reading, values_of
from edgephm.times import DAY, HOUR, YEAR

DAYS = np.arange(101) * DAY
STEADY = {"levels": {"h2": 100}, "ageing": {"co": 0, "co2": 0}}


def exact(**monitor):
    """What a noiseless monitor reports of 100 ppm of hydrogen, once a day."""
    quiet = {"cycle": "1d", "relative_noise": 0, "noise": {"h2": 0, "co": 0}}
    return Scenario(duration="10d", oil=STEADY, monitor=quiet | monitor).series().values


@pytest.mark.parametrize("fault", FAULTS)
def test_the_standard_methods_name_each_signature_as_its_own_fault(fault):
    values, _ = values_of({gas: 20.0 * SIGNATURES[fault].get(gas, 0) for gas in KEY_GASES})
    methods = Diagnoser(load_model(), Asset()).diagnose(Reading("T1", 0, values)).methods
    assert (methods["triangle1"], methods["iec_ratio"]) == (fault, fault)


def test_a_source_makes_its_rate_of_gas_between_its_two_times():
    made = GasSource(fault="T3", at="10d", until="30d", rate=5).made_by(DAYS)
    assert made.sum(axis=1)[[0, 10, 11, 30, 100]] == pytest.approx([0, 0, 5, 100, 100])
    assert made[100, C2H4] == pytest.approx(55)


def test_a_source_doubles_its_rate():
    made = GasSource(mix={"c2h2": 3}, at=0, rate=1, doubling="10d").made_by(np.array([0, 60, 20 * DAY, 20 * DAY + 60]))
    assert np.diff(made[:, C2H2])[[0, 2]] * DAY / 60 == pytest.approx([1, 4], rel=1e-3)


def test_degassing_removes_old_gas_and_some_comes_back():
    oil = OilModel(**STEADY, degassing=[{"at": "10d", "removes": 0.9, "rebound": 0.2, "settling": "5d"}])
    hydrogen = oil.contents(DAYS, [])[:, H2]
    assert hydrogen[[9, 10, 15, 100]] == pytest.approx([100, 10, 10 + 18 * (1 - 1 / math.e), 28])


def test_a_second_degassing_removes_its_share_of_what_is_left_and_of_new_gas():
    oil = OilModel(**STEADY, degassing=[{"at": at, "removes": 0.5, "rebound": 0} for at in ("20d", "10d")])
    hydrogen = oil.contents(DAYS, [GasSource(mix={"h2": 1}, at="10d", rate=1)])[:, H2]
    assert hydrogen[[10, 20, 30]] == pytest.approx([50, 30, 40])


def test_seasons_swing_gases_water_and_temperature_together():
    oil = OilModel(**STEADY, seasons={"gases": 0.2, "degrees": 15})
    summer, winter = oil.contents(np.array([91, 274]) * DAY, [])
    assert (summer[H2], winter[H2]) == pytest.approx((120, 80), abs=0.01)
    assert summer[OIL_TEMP] - winter[OIL_TEMP] == pytest.approx(30, abs=0.01)
    assert summer[WATER] > 2 * winter[WATER]


def test_the_monitor_has_its_cycle_noise_limits_and_gases():
    series = Scenario(duration="1y", oil=STEADY, monitor={"noise": {"h2": 3}, "relative_noise": 0.04}).series()
    assert set(np.diff(series.times)) == {HOUR}
    assert series.times[-1] == YEAR
    assert (series.values[:, H2].mean(), series.values[:, H2].std()) == pytest.approx((100, 5), rel=0.03)
    assert set(series.values[:, C2H2]) == {-0.5}
    assert np.isnan(series.values[:, O2]).all()


def test_a_seed_fixes_the_noise():
    first, again, other = (Scenario(duration="1d", seed=seed).series().values for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first[:, CO] != other[:, CO]).any()


@pytest.mark.parametrize(
    ("monitor", "hydrogen"),
    [
        ({"spike": [{"at": "36h", "adds": {"h2": 50}}]}, [100, 100, 150, 100, 100]),
        ({"step": [{"at": "2d", "gain": 1.2, "adds": {"h2": 5}}]}, [100, 100, 125, 125, 125]),
        ({"warm_up": [{"at": "1d", "lasts": "1d"}]}, [100, -2, 98, 100, 100]),
        ({"zeros": [{"at": "1d", "lasts": "2d"}]}, [100, 0, 0, 100, 100]),
        ({"outage": [{"at": "1d", "lasts": "2d"}]}, [100, math.nan, math.nan, 100, 100]),
        ({"spike": [{"at": "99d", "adds": {"h2": 5}}], "freeze": [{"at": "99d", "lasts": "1d"}]}, [100] * 5),
    ],
)
def test_a_monitor_goes_wrong_as_told(monitor, hydrogen):
    np.testing.assert_array_equal(exact(**monitor)[:5, H2], hydrogen)


def test_a_frozen_gas_repeats_while_the_others_move():
    values = (
        Scenario(duration="1d", monitor={"freeze": [{"at": "2h", "lasts": "10h", "gases": ["co"]}]}).series().values
    )
    assert len(set(values[2:12, CO])) == 1
    assert values[12, CO] != values[11, CO]
    assert len(set(values[2:12, H2])) > 1


@given(
    rate=st.floats(1e-6, MAX_PPM),
    doubling=st.none() | st.floats(1e-3, YEAR),
    gain=st.floats(0.01, 100),
    offset=st.floats(-MAX_PPM, MAX_PPM),
    removes=st.floats(0, 1),
    temperature=st.floats(0, 120),
)
def test_any_scenario_gives_possible_values(rate, doubling, gain, offset, removes, temperature):
    scenario = Scenario(
        duration="3y",
        source=[{"fault": "D2", "at": "1d", "rate": rate, "doubling": doubling}],
        oil={"temperature": temperature, "degassing": [{"at": "2y", "removes": removes}]},
        monitor={"cycle": "30d", "step": [{"at": "1y", "gain": gain, "adds": {"h2": offset}}]},
    )
    with np.errstate(over="raise", invalid="raise"):
        gases = scenario.series().values[:, :O2]
    assert ((gases >= -10) & (gases <= MAX_PPM)).all()


def test_a_fault_laid_over_a_log_adds_only_what_the_monitor_would_have_seen():
    rows = [
        {"h2": 10.0, "c2h2": -0.5, "co": 200.0},
        {"h2": 11.0, "c2h2": -0.5, "co": 201.0},
        {"h2": 12.0, "c2h2": -0.5, "co": 202.0},
        {"h2": 0.0, "c2h2": 0.0, "co": 0.0},
        {"h2": 13.0, "c2h2": -0.5, "co": 203.0},
    ]
    log = Series.of([Reading("T1", (50 + day) * DAY, values_of(row)[0]) for day, row in enumerate(rows)])
    scenario = Scenario(duration="1d", source=[{"mix": {"h2": 5, "ch4": 4.7, "c2h2": 0.3}, "at": "1d", "rate": 10}])
    laid = scenario.laid_over(log, 50 * DAY).values
    assert laid[:, H2].tolist() == [10, 11, 17, 0, 28]
    assert laid[:, C2H2].tolist() == [-0.5, -0.5, -0.5, 0, 0.9]
    assert laid[:, CO].tolist() == [200, 201, 202, 0, 203]
    assert np.isnan(laid[:, CH4]).all()


def test_a_fault_that_would_miss_the_log_is_refused():
    log = Scenario(duration="5d").series()
    with pytest.raises(InputError, match="of gas to lay over"):
        load_scenario("healthy").laid_over(log, 0)
    with pytest.raises(InputError, match="begins at 1970-01-21T00:00:00Z, but the log ends at 1970-01-06"):
        load_scenario("arcing").laid_over(log, 0)


def test_every_built_in_scenario_says_what_it_is():
    assert all(load_scenario(name).description for name in built_in_names())


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("", "duration is missing"),
        ('duration = "1d"\n[monitor]\ncycel = "1h"', "unknown key monitor.cycel; did you mean cycle"),
        ('duration = "1d"\n[oil.levels]\nc2h3 = 1', "oil.levels.c2h3: is not one of h2"),
        ('duration = "1d"\n[[source]]\nat = 0\nrate = 1', "give either a fault"),
        ('duration = "1d"\n[[source]]\nfault = "T1"\nat = "2h"\nuntil = "1h"\nrate = 1', "until should come after"),
        ('duration = "99y"\n[monitor]\ncycle = "1m"', "over 1,000,000 readings"),
        ('duration = "1d"\n[line]\necho = 2', "line.echo: should be less than or equal to 1"),
    ],
)
def test_a_mistake_in_a_scenario_is_named(tmp_path, toml, message):
    (path := tmp_path / "mine.toml").write_text(toml)
    with pytest.raises(InputError, match=message):
        load_scenario(str(path))


def test_a_misspelled_name_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean arcing"):
        load_scenario("arching")
