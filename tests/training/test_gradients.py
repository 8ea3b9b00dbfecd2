import numpy as np
import pytest
from scipy.special import expit

from edgephm.config.files import FileOptions
from edgephm.diagnosis.layers import pattern_layer, summation_layer
from edgephm.training.augmentation import augment
from edgephm.training.cases import load_cases
from edgephm.training.gradients import bpnn_gradients, quadratic, run_pnn
from edgephm.training.objectives import Examples, SigmaObjective, WeightsObjective
from tests.support import networks
from tests.support.cases import write_cases


def random_examples(count, features=3):
    random = np.random.default_rng(0)
    inputs = random.uniform(-1, 1, (features, count)).astype(np.float32)
    return Examples(inputs, np.eye(6, dtype=np.float32)[:, random.integers(6, size=count)].copy())


def random_layers(*shapes):
    return [np.random.default_rng(1).uniform(-1, 1, shape).astype(np.float32) for shape in shapes]


def finite_differences(loss, layers, step=1e-6):
    layers = [layer.astype(float) for layer in layers]
    for layer in layers:
        slopes = np.empty_like(layer)
        for place, value in np.ndenumerate(layer.copy()):
            layer[place] = value + step
            above = loss(*layers)
            layer[place] = value - step
            slopes[place] = (above - loss(*layers)) / (2 * step)
            layer[place] = value
        yield slopes


def test_the_bpnns_gradient_matches_finite_differences():
    batch, layers = random_examples(32), random_layers((4, 12), (13, 6))
    expected = finite_differences(
        lambda *moved: ((expit(networks.bpnn_scores(batch.inputs.T, *moved)) - batch.targets.T) ** 2).sum() / 2, layers
    )
    for found, slopes in zip(bpnn_gradients(*layers, batch, quadratic), expected, strict=True):
        np.testing.assert_allclose(found, slopes, atol=1e-3)


def test_the_errors_of_the_answers_match_finite_differences_of_the_cost(tmp_path):
    random = np.random.default_rng(0)
    training_set = augment(load_cases(write_cases(tmp_path / "cases.csv"), FileOptions())[0], 256, random)
    answers = random.normal(0, 2, (5, 256)).astype(np.float32)
    for question, step in enumerate(0.01 * np.eye(5, dtype=np.float32)[:, :, None]):
        slope = (training_set.cost(answers + step) - training_set.cost(answers - step)) / 0.02
        assert training_set.errors(answers)[question].sum() == pytest.approx(slope, abs=2e-3)


def test_the_weights_objective_matches_float64():
    examples = random_examples(37)
    objective = WeightsObjective(examples, units=30)
    assert objective.dimensions == 3 * 30 + 30 + 30 * 6 + 6
    positions = np.random.default_rng(0).uniform(-1, 1, (3, objective.dimensions))
    outputs = [expit(networks.bpnn_scores(examples.inputs.T, *objective.layers(position))) for position in positions]
    expected = [((output - examples.targets.T) ** 2).sum(axis=1).mean() for output in outputs]
    np.testing.assert_allclose(objective(positions), expected, rtol=1e-4)


@pytest.mark.parametrize("position", [[-1.0], [0.0], [0.5, -0.5, 1.0]])
def test_the_sigma_objective_scores_each_case_without_its_own_pattern(position):
    examples = random_examples(37)
    centres, weights = examples.inputs.T, examples.targets.T
    objective = SigmaObjective(centres, weights, examples, (0.01, 1))
    distances = networks.square_distances(centres, centres, 0.1 * 10 ** np.array(position))
    np.fill_diagonal(distances, np.inf)
    expected = ((networks.pnn(distances, weights) - weights) ** 2).sum(axis=1).mean()
    assert objective(np.array([position])) == pytest.approx([expected], rel=1e-3)


def test_where_every_kernel_would_underflow_the_nearest_pattern_answers():
    layers = pattern_layer(np.arange(6.0)[:, None], np.array([0.01])), summation_layer(np.eye(6))
    _, probabilities = run_pnn(*layers, np.full((1, 16), 3.6, np.float32))
    assert probabilities[:, 0] == pytest.approx([0, 0, 0, 0, 1, 0], abs=1e-6)
