"""The papers' optimisers, and random search as the control. Each works within a budget of evaluations.

Equation numbers are those of each optimiser's paper.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

POPULATION: Final = 20
_MAP_GAIN: Final = 2.3
# The sinusoidal map stays within this band. From outside it, it falls to zero.
_MAP_LOW: Final = 0.487
_MAP_HIGH: Final = 0.9195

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


@dataclass(frozen=True)
class BatOptimiser:
    """The bat algorithm, modified to start from a chaotic population (MBA)."""

    chaotic_start: bool = True
    loudness: float = 0.5  # A
    pulse_rate: float = 0.5  # r
    fading: float = 0.9  # α
    quickening: float = 0.9  # γ
    highest_frequency: float = 2.0

    def __call__(self, search: Search, random: np.random.Generator) -> None:
        bats = chaotic_population(search.dimensions, random) if self.chaotic_start else search.random_population(random)
        costs = search.evaluate(bats)
        velocities = np.zeros_like(bats)
        loudness, pulse_rates = np.full(POPULATION, self.loudness), np.full(POPULATION, self.pulse_rate)
        while not search.finished:
            best = search.best.position
            velocities += (bats - best) * random.uniform(0, self.highest_frequency, (POPULATION, 1))  # (2), (3)
            moved = bats + velocities
            walking = random.random(POPULATION) > pulse_rates
            moved[walking] = best + random.uniform(-1, 1, (walking.sum(), search.dimensions)) * loudness.mean()  # (4)
            moved_costs = search.evaluate(np.clip(moved, -1, 1, out=moved))
            taken = (moved_costs < costs) & (random.random(POPULATION) < loudness)
            bats[taken], costs[taken] = moved[taken], moved_costs[taken]
            loudness[taken] *= self.fading  # (5)
            pulse_rates[taken] = self.pulse_rate * (1 - math.exp(-self.quickening * search.spent / POPULATION))  # (6)


def chaotic_population(dimensions: int, random: np.random.Generator) -> Positions:
    """Each bat is the sinusoidal map (7) of the one before, stretched to fill -1 to 1 (8)."""
    orbit = [random.uniform(_MAP_LOW, _MAP_HIGH, dimensions)]
    for _ in range(POPULATION - 1):
        orbit.append(_MAP_GAIN * orbit[-1] ** 2 * np.sin(math.pi * orbit[-1]))
    return np.clip(2 * (np.array(orbit) - _MAP_LOW) / (_MAP_HIGH - _MAP_LOW) - 1, -1, 1)


MBA = BatOptimiser()
BA = BatOptimiser(chaotic_start=False)


@dataclass(frozen=True)
class WhaleOptimiser:
    """Whale optimisation with a modified differential-evolution operator (MDE-WOA)."""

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


MDE_WOA = WhaleOptimiser()
WOA = WhaleOptimiser(life_span=math.inf)
