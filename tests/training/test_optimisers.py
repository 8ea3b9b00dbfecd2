from statistics import median

import numpy as np
import pytest

from edgephm.training.methods import BPNN_OPTIMISERS, PNN_OPTIMISERS
from edgephm.training.optimisers import BA, MBA, MDE_WOA, WOA, Search, WhaleOptimiser, chaotic_population, random_search

# Off centre, because whales drift towards the origin whatever the function.
MINIMUM = np.array([0.4, -0.6, 0.25])


def sphere(positions):
    return ((positions - MINIMUM) ** 2).sum(axis=1)


def rosenbrock(positions):
    x = positions - MINIMUM + 1
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)


def rastrigin(positions):
    x = 2 * (positions - MINIMUM)
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


def run(optimiser, function, seed=0, budget=2000):
    search = Search(function, len(MINIMUM), budget)
    optimiser(search, np.random.default_rng(seed))
    return search


def typical_cost(optimiser, function):
    return median(run(optimiser, function, seed).best.cost for seed in range(5))


@pytest.mark.parametrize(("optimiser", "within"), [(MDE_WOA, 0.005), (WOA, 0.1), (MBA, 0.1), (BA, 0.1)])
def test_the_minimum_of_a_bowl_is_found(optimiser, within):
    np.testing.assert_allclose(run(optimiser, sphere).best.position, MINIMUM, atol=within)


@pytest.mark.parametrize("function", [sphere, rosenbrock])
def test_mde_improves_on_plain_whales_and_on_random_search(function):
    assert typical_cost(MDE_WOA, function) < min(typical_cost(WOA, function), typical_cost(random_search, function))


@pytest.mark.parametrize(
    ("optimiser", "function"), [(BA, sphere), (MBA, sphere), (WOA, rastrigin), (MDE_WOA, rastrigin)]
)
def test_each_improves_on_random_search(optimiser, function):
    assert typical_cost(optimiser, function) < typical_cost(random_search, function)


def test_at_the_papers_life_span_mde_never_runs():
    assert run(WhaleOptimiser(life_span=110), sphere).best.cost == run(WOA, sphere).best.cost


@pytest.mark.parametrize("name", PNN_OPTIMISERS | BPNN_OPTIMISERS)
def test_every_optimiser_spends_the_same_budget_within_the_bounds_and_repeats_itself(name):
    optimiser, asked = (PNN_OPTIMISERS | BPNN_OPTIMISERS)[name], []

    def watched(positions):
        asked.extend(positions.copy())
        return sphere(positions)

    search = run(optimiser, watched, budget=207)
    assert len(asked) == 207
    assert np.abs(asked).max() <= 1
    assert search.best.cost == sphere(np.array(asked)).min() == run(optimiser, sphere, budget=207).best.cost


def test_the_chaotic_start_spans_the_bounds_and_never_dies_out():
    population = chaotic_population(500, np.random.default_rng(0))
    assert population.min() < -0.99
    assert population.max() > 0.99
    assert (population[-5:].max(axis=0) > -0.9).all()
