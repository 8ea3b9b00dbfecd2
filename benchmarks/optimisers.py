"""MDE-WOA and the modified bat algorithm over our kernels, and over NumPy objectives, for equal evaluations.

The problems have the sizes that the papers' networks in `edgephm evaluate` have; the numbers in
them are random, which changes no timing. The NumPy objectives are float32, work in place, and get the better of
taking the whole population at once or one member at a time, which stays in the cache.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.networks import least_seconds
from benchmarks.row import Row
from edgephm.training import papers
from edgephm.training.objectives import Examples, SigmaObjective, WeightsObjective
from edgephm.training.optimisers import MBA, MDE_WOA, POPULATION, Objective, Optimiser, Search

EVALUATIONS = 200
REPEATS = 7
PAPER_PATTERNS = 835  # four fifths of the six-class cases


def numpy_pnn_error(problem: SigmaObjective, positions: np.ndarray) -> np.ndarray:
    sigma = problem.sigma(positions).astype(np.float32)[:, None, :]
    scaled = problem.centres / sigma
    kernels = (scaled / sigma) @ problem.examples.inputs
    kernels -= 0.5 * np.einsum("pcf,pcf->pc", scaled, scaled)[:, :, None]
    own = np.arange(len(problem.examples))
    kernels[:, own, own] = -np.inf
    kernels -= kernels.max(axis=1, keepdims=True)
    # Subnormal numbers would slow it severalfold.
    sums = problem.weights.T @ np.exp(np.maximum(kernels, -40, out=kernels), out=kernels)
    return _mean_square(sums / sums.sum(axis=1, keepdims=True), problem.examples)


def numpy_bpnn_error(problem: WeightsObjective, positions: np.ndarray) -> np.ndarray:
    signals = problem.examples.inputs
    for layers in zip(*map(problem.layers, -positions), strict=True):
        negated = np.stack(layers).transpose(0, 2, 1)
        signals = negated[:, :, :-1] @ signals
        signals += negated[:, :, -1:]
        np.reciprocal(np.add(np.exp(signals, out=signals), 1, out=signals), out=signals)
    return _mean_square(signals, problem.examples)


def _mean_square(outputs: np.ndarray, examples: Examples) -> np.ndarray:
    outputs -= examples.targets
    return np.einsum("pfn,pfn->p", outputs, outputs) / len(examples)


def _compare(what: str, optimiser: Optimiser, dimensions: int, ours: Objective, theirs: Objective) -> Row:
    positions = np.random.default_rng(0).uniform(-1, 1, (POPULATION, dimensions))
    np.testing.assert_allclose(ours(positions), theirs(positions), rtol=1e-3)

    def one_at_a_time(positions: np.ndarray) -> np.ndarray:
        return np.concatenate([theirs(position[None]) for position in positions])

    def optimise(objective: Objective) -> None:
        optimiser(Search(objective, dimensions, EVALUATIONS), np.random.default_rng(0))

    calls = [partial(optimise, objective) for objective in (ours, theirs, one_at_a_time)]
    mine, *others = (1e6 * seconds / EVALUATIONS for seconds in least_seconds(calls, repeats=REPEATS))
    return Row(what, "µs an evaluation", mine, "NumPy objective", min(others), goal=3)


def _examples(features: int, count: int) -> Examples:
    random = np.random.default_rng(0)
    inputs = random.uniform(-1, 1, (features, count)).astype(np.float32)
    return Examples(inputs, np.eye(6, dtype=np.float32)[:, random.integers(6, size=count)].copy())


def _pnn_row(what: str, features: int, centres: int, scored: int) -> Row:
    cases = _examples(features, centres)
    problem = SigmaObjective(cases.inputs.T.copy(), cases.targets.T, cases.first(scored), papers.SIGMA_BOUNDS)
    return _compare(what, MDE_WOA, 1, problem, partial(numpy_pnn_error, problem))


def _bpnn_row(what: str, features: int, units: int, scored: int) -> Row:
    problem = WeightsObjective(_examples(features, scored), units)
    return _compare(what, MBA, problem.dimensions, problem, partial(numpy_bpnn_error, problem))


def rows() -> Iterator[Row]:
    with threadpool_limits(1):
        yield _pnn_row("MDE-WOA, the paper's PNN", 3, PAPER_PATTERNS, papers.SCORED_CASES)
        yield _bpnn_row("MBA, the paper's BPNN", 3, papers.HIDDEN_UNITS, papers.SCORED_CASES)


if __name__ == "__main__":
    for row in rows():
        print(row)
