"""Whale optimisation with a modified differential-evolution operator (MDE-WOA). Equation numbers are the paper's."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgephm.training.search import POPULATION, Positions, Search


@dataclass(frozen=True)
class Whales:
    # Iterations without a better best before MDE takes over. At the paper's 110, in its 4 iterations, it never does.
    life_span: float = 1
    scale: float = 0.8  # F
    crossover: float = 0.9  # Cr
    disturbance: float = 0.1  # λ, which the paper leaves open, as it does the radius
    radius: int = 2  # k
    spiral: float = 1.0  # b

    def __call__(self, search: Search, random: np.random.Generator) -> None:
        whales = search.random_population(random)
        costs = search.evaluate(whales)
        age = 0
        while not search.finished:
            leader = search.best
            spiralling = random.random(POPULATION) >= 0.5
            stale = age >= self.life_span
            if stale:
                moved = self._evolve(whales, costs, leader.position, random)
            else:
                moved = _hunt(whales, leader.position, search.spent / search.budget, random)
            moved[spiralling] = self._spiral(whales[spiralling], leader.position, random)
            moved_costs = search.evaluate(np.clip(moved, -1, 1, out=moved))
            taken = spiralling | (not stale) | (moved_costs <= costs)  # only MDE selects (10)
            whales[taken], costs[taken] = moved[taken], moved_costs[taken]
            age = age + 1 if search.best is leader else 0

    def _spiral(self, whales: Positions, leader: NDArray[np.float64], random: np.random.Generator) -> Positions:
        """The bubble-net attack (4)."""
        turn = random.random((len(whales), 1))
        return np.asarray(np.abs(leader - whales) * np.exp(self.spiral * turn) * np.cos(math.tau * turn) + leader)

    def _evolve(
        self, whales: Positions, costs: NDArray[np.float64], leader: NDArray[np.float64], random: np.random.Generator
    ) -> Positions:
        """Mutate by neighbourhood and by population (6 to 8), and cross over (9)."""
        each = np.arange(POPULATION)
        ring = (each[:, None] + np.arange(-self.radius, self.radius + 1)) % POPULATION
        local_best = whales[ring[each, costs[ring].argmin(axis=1)]]
        neighbours = random.permuted(np.delete(ring, self.radius, axis=1), axis=1)
        step = self.disturbance * random.random(whales.shape) + self.scale
        local = whales + step * (local_best - whales + whales[neighbours[:, 0]] - whales[neighbours[:, 1]])
        strangers = random.permutation(whales)
        overall = leader + self.scale * (leader - whales + strangers - np.roll(strangers, 1, axis=0))
        crossed = random.random(whales.shape) <= self.crossover
        crossed[each, random.integers(whales.shape[1], size=POPULATION)] = True
        return np.where(crossed, (local + overall) / 2, whales)


def _hunt(whales: Positions, leader: NDArray[np.float64], progress: float, random: np.random.Generator) -> Positions:
    """Search about a random whale while strides are long (1); then encircle the leader (3)."""
    stride = 2 * (1 - progress) * random.uniform(-1, 1, (POPULATION, 1))  # A
    swing = random.uniform(0, 2, (POPULATION, 1))  # C
    guide = np.where(np.abs(stride) >= 1, whales[random.integers(POPULATION, size=POPULATION)], leader)
    return np.asarray(guide - stride * np.abs(swing * guide - whales))


MDE_WOA = Whales()
WOA = Whales(life_span=math.inf)
