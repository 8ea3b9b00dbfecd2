import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.diagnosis.features import features_of
from edgephm.diagnosis.layers import block_outputs, dense, log_odds, sigmoid, softmax
from edgephm.diagnosis.model import BUILT_IN, load_model
from edgephm.diagnosis.questions import score_faults
from edgephm.jit import COMPILED
from edgephm.reading import FAMILY, FAULTS
from tests.support import networks
from tests.support.cases import MIXES

MODEL = load_model()
RANDOM = np.random.default_rng(0)
# No multiple of a tile, and with undetected gases.
VALUES = RANDOM.lognormal(3, 2.5, (1001, 11)) * (RANDOM.random((1001, 11)) > 0.15)


def named(gases):
    return FAULTS[np.argmax(MODEL.classify_one(gases)[0])]


def test_features_match_float64():
    np.testing.assert_allclose(features_of(VALUES).T, networks.features(VALUES), atol=5e-5)


@pytest.mark.parametrize("version", [1, 2])
def test_kernels_match_float64(version):
    if version == 1:
        model = load_model(Path(__file__).parents[1] / "fixtures" / "model-1.json")
        pnn, bpnn, distance = networks.run_format_1(model.parameters, VALUES)
        fused = (pnn + bpnn) / 2
    else:
        model, (pnn, bpnn, fused, distance) = MODEL, networks.run(MODEL.parameters, VALUES)
    scores, rows = model.classify(VALUES), np.arange(len(VALUES))

    np.testing.assert_allclose(scores.probabilities, fused, atol=1e-4)
    np.testing.assert_allclose(pnn[rows, scores.pnn], pnn.max(axis=1), atol=1e-4)
    np.testing.assert_allclose(bpnn[rows, scores.bpnn], bpnn.max(axis=1), atol=1e-4)
    total = np.where(VALUES[:, :5] >= 0.5, VALUES[:, :5], 0).sum(axis=1)
    beyond = distance - model.parameters.familiar_distance
    expected = (beyond > 0) | (total == 0) | (total > model.parameters.familiar_total)
    assert (scores.unfamiliar == expected)[abs(beyond) > 1e-3].all()


def test_candidates_are_the_fewest_faults_that_cover_90_percent():
    scores = MODEL.classify(VALUES)
    for probabilities, mask in zip(scores.probabilities, scores.candidates, strict=True):
        order = np.argsort(-probabilities)
        needed = np.searchsorted(probabilities[order].cumsum(), 0.9) + 1
        assert mask == sum(1 << place for place in range(6) if probabilities[place] >= probabilities[order[needed - 1]])


def test_one_reading_scores_as_it_does_anywhere_in_a_batch():
    scores = MODEL.classify(VALUES)
    for row, (probabilities, *answers) in enumerate(zip(*scores, strict=True)):
        assert MODEL.classify_one(VALUES[row]) == (tuple(probabilities), *answers)


def test_an_empty_batch_has_no_scores_and_a_narrow_one_is_refused():
    assert MODEL.classify(np.empty((0, 11))).probabilities.shape == (0, 6)
    with pytest.raises(ValueError, match="5 gases"):
        MODEL.classify(np.ones((3, 4)))


@given(st.tuples(*[st.floats()] * 5))
def test_any_numbers_give_probabilities(gases):
    probabilities, _, _, candidates, _ = MODEL.classify_one(gases)
    assert sum(probabilities) == pytest.approx(1, abs=1e-5)
    assert min(probabilities) >= 0
    assert candidates >> np.argmax(probabilities) & 1


@given(st.lists(st.floats(0, 1e4), min_size=5, max_size=5), st.integers(0, 4))
def test_every_way_of_saying_not_detected_gives_one_answer(gases, gas):
    spellings = (0, 0.0001, 0.01, 0.4, -0.5, -1, -5)
    assert len({MODEL.classify_one([*gases[:gas], value, *gases[gas + 1 :]]) for value in spellings}) == 1


@pytest.mark.parametrize(("fault", "mix"), MIXES.items())
def test_a_typical_mix_gets_its_fault_and_keeps_its_family_as_a_small_rise(fault, mix):
    assert named(mix) == fault
    assert not MODEL.classify_one(mix)[-1]
    for total in (10, 30, 100, 100_000):
        assert FAMILY[named(np.array(mix) * total / sum(mix))] == FAMILY[fault]


@pytest.mark.parametrize("ppm", [5, 50, 2000])
def test_one_gas_alone_gets_the_family_that_it_is_the_key_to(ppm):
    assert [FAMILY[named(gases)] for gases in ppm * np.eye(5)] == ["PD", "T", "T", "T", "D"]


@pytest.mark.parametrize("gases", [(0, 0, 0, 0, 0), (1, 0, 5000, 0, 5000), (3e5, 1e5, 14e3, 18e4, 19e4)])
def test_readings_unlike_any_case_are_flagged(gases):
    assert MODEL.classify_one(gases)[-1]


def test_the_built_in_model_is_small():
    assert BUILT_IN.stat().st_size < 200_000


@pytest.mark.field_fault
def test_without_numba_the_scores_are_the_same():
    script = (
        "import sys, json; sys.modules['numba'] = None; import numpy as np;"
        "from edgephm.diagnosis.model import load_model; values = np.array(json.load(sys.stdin)); model = load_model();"
        "print(json.dumps([[part.tolist() for part in model.classify(values)], model.classify_one(values[0])]))"
    )
    values = np.vstack([VALUES[:20, :5], [np.nan, np.inf, 1e300, -1, 0], np.zeros(5)])
    command = [sys.executable, "-W", "error", "-c", script]
    output = subprocess.run(command, input=json.dumps(values.tolist()), capture_output=True, text=True, check=True)
    (probabilities, *answers), one = json.loads(output.stdout)

    compiled = MODEL.classify(values)
    np.testing.assert_allclose(probabilities, compiled.probabilities, atol=1e-4)
    assert answers == [part.tolist() for part in compiled[1:]]
    assert one == [probabilities[0], *(answer[0] for answer in answers)]


@pytest.mark.skipif(not COMPILED, reason="nothing is compiled")
@pytest.mark.parametrize("kernel", [dense, sigmoid, softmax, block_outputs, log_odds, score_faults])
def test_the_layers_compile_to_float32_vectors_and_call_no_library(kernel):
    import numba

    fresh = numba.jit(**kernel.targetoptions)(kernel.py_func)  # the code of a cached kernel is not kept
    signature = (numba.float32[:, ::1],) * kernel.py_func.__code__.co_argcount
    fresh.compile(signature)
    code = fresh.inspect_llvm(signature)
    assert re.search(r"f(add|sub) contract <\d+ x float>", code)
    assert not re.search(r"\bfpext\b|masked\.gather|@(llvm\.)?(exp|log)", code)
