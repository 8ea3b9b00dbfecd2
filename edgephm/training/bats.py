"""The bat algorithm, modified to start from a chaotic population (MBA). Equation numbers are the paper's."""

import math
from dataclasses import dataclass
from typing import Final

import numpy as np

from edgephm.training.search import POPULATION, Positions, Search

_MAP_GAIN: Final = 2.3
# The sinusoidal map stays within this band. From outside it, it falls to zero.
_MAP_LOW: Final = 0.487
_MAP_HIGH: Final = 0.9195


@dataclass(frozen=True)
class Bats:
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


MBA = Bats()
BA = Bats(chaotic_start=False)
