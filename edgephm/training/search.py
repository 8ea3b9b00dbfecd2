"""What the optimisers share: a bounded objective with a budget of evaluations, and random search as the control."""

import math
from collections.abc import Callable
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

POPULATION: Final = 20

Positions = NDArray[np.float64]  # [individual, dimension]
Objective = Callable[[Positions], NDArray[np.float64]]


class Improvement(NamedTuple):
    evaluations: int
    cost: float
    position: NDArray[np.float64]


class Search:
    """Minimising `objective` within -1 to 1 in every dimension. No optimiser can exceed the budget."""

    def __init__(self, objective: Objective, dimensions: int, budget: int) -> None:
        self.objective, self.dimensions, self.budget = objective, dimensions, budget
        self.spent = 0
        self.history: list[Improvement] = []
        self.best = Improvement(0, math.inf, np.zeros(dimensions))

    @property
    def finished(self) -> bool:
        return self.spent >= self.budget

    def evaluate(self, positions: Positions) -> NDArray[np.float64]:
        """Return the costs, which are infinite for positions past the budget."""
        costs = np.full(len(positions), math.inf)
        if affordable := min(len(positions), self.budget - self.spent):
            costs[:affordable] = self.objective(positions[:affordable])
            self.spent += affordable
        fittest = costs.argmin()
        if costs[fittest] < self.best.cost:
            self.best = Improvement(self.spent, float(costs[fittest]), positions[fittest].copy())
            self.history.append(self.best)
        return costs

    def random_population(self, random: np.random.Generator) -> Positions:
        return random.uniform(-1, 1, (POPULATION, self.dimensions))


Optimiser = Callable[[Search, np.random.Generator], None]


def random_search(search: Search, random: np.random.Generator) -> None:
    while not search.finished:
        search.evaluate(search.random_population(random))
