"""What the model card promises of every model of the present format, whatever it learned from."""

import numpy as np
import pytest

from edgephm.diagnosis.model import load_model
from edgephm.reading import C2H2, C2H4, C2H6, H2
from edgephm.training.cases import Cases
from edgephm.training.recipe import QUICK, fit_model

PD, D1, D2, T1, T2, T3 = range(6)
ROUNDING = 1e-4
RANDOM = np.random.default_rng(20)
COUNT = 10_000
# From under detection to a million ppm, as close mixes and as wild ones, with gases missing.
MIXES = np.exp(RANDOM.uniform(-1, 11, (COUNT, 1)) + RANDOM.normal(0, RANDOM.uniform(0.3, 3, (COUNT, 1)), (COUNT, 5)))
MIXES = MIXES.clip(0, 1e6) * (RANDOM.random((COUNT, 5)) > 0.15)


def against_the_physics():
    """Cases whose labels teach the opposite of every property, and sharply."""
    gases = np.random.default_rng(0).lognormal(4, 1.5, (600, 5))
    faults = np.array([T1, D1, T3, T1, PD])[gases.argmax(axis=1)]
    faults[gases.argmin(axis=1) == C2H2], faults[gases.argmin(axis=1) == H2] = D2, T2
    return Cases(gases, np.eye(6, dtype=bool)[faults], np.full(600, ""))


@pytest.fixture(scope="module", params=["built in", "taught otherwise"])
def chances(request):
    model = load_model() if request.param == "built in" else fit_model(against_the_physics(), 0, QUICK)
    return lambda mixes: model.classify(mixes).probabilities.astype(float)


def with_more(gas, chances):
    """Return the probabilities before and after, and the names likewise."""
    more, random = MIXES.copy(), np.random.default_rng(gas)
    more[:, gas] += (MIXES[:, gas] + 1) * random.lognormal(-0.5, 2, COUNT)
    before, after = chances(MIXES), chances(more)
    return before, after, before.argmax(axis=1), after.argmax(axis=1)


def at_least_as_hot(chances):
    """Return P(T2 or T3) and P(T3), if the fault is thermal."""
    return np.array([chances[:, T2:].sum(axis=1), chances[:, T3]]) / chances[:, T1:].sum(axis=1)


def test_more_ethylene_never_means_cooler(chances):
    before, after, was, now = with_more(C2H4, chances)
    assert (at_least_as_hot(after) >= at_least_as_hot(before) - ROUNDING).all()
    assert not ((was >= T1) & (now < was) & ~np.isin(now, [D1, D2])).any()
    assert (after[:, T3] >= before[:, T3] - ROUNDING).all()
    assert (after[:, T2:].sum(axis=1) >= before[:, T2:].sum(axis=1) - 0.02).all()
    assert not ((was == D2) & (now == D1)).any()
    assert (now > was).any()


def test_more_acetylene_never_means_safer(chances):
    before, after, was, now = with_more(C2H2, chances)
    assert (after[:, [D1, D2]] >= before[:, [D1, D2]] - ROUNDING).all()
    assert ((now == was) | (np.isin(now, [D1, D2]) & ~np.isin(was, [D1, D2]))).all()


def test_hydrogen_does_not_cool_a_hot_spot(chances):
    before, after, was, now = with_more(H2, chances)
    np.testing.assert_allclose(at_least_as_hot(after), at_least_as_hot(before), atol=ROUNDING)
    assert not ((was >= T1) & (now >= T1) & (now != was)).any()
    assert not ((was >= T2) & (MIXES[:, C2H4] >= 20) & (now == PD)).any()


def test_gas_led_by_ethane_is_no_discharge_and_no_t3(chances):
    level_with_another = MIXES.copy()
    level_with_another[:, C2H6] = MIXES.max(axis=1)
    found = chances(level_with_another)
    assert np.isin(found.argmax(axis=1), [T1, T2]).all()
    assert found[:, [PD, T3]].max() < 0.12
    assert found[:, [D1, D2]].sum(axis=1).max() < 0.27


@pytest.mark.parametrize("gas", range(5))
@pytest.mark.parametrize("factor", [0.85, 1.15])
def test_no_error_of_15_percent_moves_a_probability_by_more_than_four_tenths(chances, gas, factor):
    assert abs(chances(MIXES * np.where(np.arange(5) == gas, factor, 1)) - chances(MIXES)).max() <= 0.4
