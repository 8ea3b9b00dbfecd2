"""The optimisers that the papers compare theirs with, from niapy and at the papers' settings."""

from functools import partial

import numpy as np
from niapy.algorithms.basic import CuckooSearch, GeneticAlgorithm, ParticleSwarmAlgorithm
from niapy.problems import Problem
from niapy.task import Task
from numpy.typing import NDArray

from edgephm.training.search import POPULATION, Search


class _Problem(Problem):  # type: ignore[misc]
    def __init__(self, search: Search) -> None:
        super().__init__(search.dimensions, lower=-1.0, upper=1.0)
        self.search = search

    def _evaluate(self, position: NDArray[np.float64]) -> float:
        return float(self.search.evaluate(position[None])[0])


def _run(algorithm: type, search: Search, random: np.random.Generator, **settings: float) -> None:
    optimiser = algorithm(population_size=POPULATION, seed=random, **settings)
    optimiser.run(Task(_Problem(search), max_evals=search.budget))


PSO = partial(_run, ParticleSwarmAlgorithm)
GA = partial(_run, GeneticAlgorithm, mutation_rate=0.01, crossover_rate=0.7)
CS = partial(_run, CuckooSearch, pa=0.25)
