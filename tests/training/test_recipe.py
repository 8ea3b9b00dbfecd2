import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from edgephm.config.files import FileOptions
from edgephm.diagnosis import model_file
from edgephm.diagnosis.model import load_model
from edgephm.training import comparison
from edgephm.training.cases import Cases, load_cases
from edgephm.training.recipe import QUICK, THOROUGH, fit_model
from tests.support import networks
from tests.support.cases import MIXES, write_cases


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="module")
def real_cases(shared_data):
    return load_cases(shared_data / "cases.csv", FileOptions())


def distances(model, gases):
    """Return [case, familiar mix]."""
    roots = np.sqrt(gases / gases.sum(axis=1, keepdims=True))
    return np.sqrt(networks.square_distances(roots, model.parameters.familiar_mixes, 1))


def test_a_seed_gives_one_model(tmp_path):
    cases, _ = load_cases(write_cases(tmp_path / "cases.csv"), FileOptions())
    first, again, other = (fit_model(cases, seed, QUICK).version for seed in (0, 0, 1))
    assert first == again != other


def test_cases_that_hardly_differ_still_give_a_model_that_loads():
    gases = np.repeat([[10, 0, 0, 0, 0.01]], 30, axis=0) + np.arange(30)[:, None] * 1e-3
    model = fit_model(Cases(gases, np.tile(np.eye(6, dtype=bool), (5, 1)), np.full(30, "")), 0, QUICK)
    assert model_file.decode(model_file.encode(model.parameters)) == model.parameters


def test_a_lone_case_gets_no_mix_of_its_own(tmp_path):
    cases, _ = load_cases(write_cases(tmp_path / "cases.csv"), FileOptions())
    lone = Cases(np.array([[1.0, 0, 5000, 0, 5000]]), cases.allowed[:1], cases.origins[:1])
    model = fit_model(cases + lone, 0, QUICK)
    assert distances(model, lone.gases).min() > 0.3
    assert model.classify(np.array([*MIXES.values()])).probabilities.argmax(axis=1).tolist() == list(range(6))


def test_no_shipped_centre_or_mix_is_a_training_row(real_cases):
    cases, learned = real_cases[0], load_model().parameters
    centres = [centre.position for question in learned.questions for centre in (*question.yes, *question.no)]
    assert networks.square_distances(np.log(cases.gases.clip(0.5)), centres, 1).min() > 0.01
    apart = distances(load_model(), cases.gases)
    assert apart.min() > 0.002
    assert np.bincount(apart.argmin(axis=1)).min() >= 3


def test_with_each_origin_left_out_the_recipe_beats_a_forest_and_knows_its_doubts(real_cases):
    cases, _ = real_cases
    assert cases.exact.sum() == 1044
    methods = comparison.chosen_methods(THOROUGH, ["edgephm"])
    methods += comparison.chosen_methods(THOROUGH._replace(steps=800), ["forest", "triangle"])
    by_origin = comparison.validations(cases, seeds=1)[1:]
    ours, forest, triangle = map(comparison.summarise, comparison.evaluations(cases, methods, by_origin, print))

    assert len(ours.folds) == 4
    assert (triangle.accuracy, triangle.family) == pytest.approx((68.5, 85.1), abs=1)
    assert ours.accuracy >= forest.accuracy
    assert ours.family >= forest.family
    assert ours.d2_as_d1 <= forest.d2_as_d1
    assert ours.ece <= 0.05
    assert ours.coverage >= 92
    assert ours.candidates <= 2
