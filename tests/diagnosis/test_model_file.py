import json
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.diagnosis import model_file
from edgephm.diagnosis.model import Model, load_model
from edgephm.errors import InputError
from tests.support.cases import MIXES

FIXTURES = Path(__file__).parents[1] / "fixtures"
CONTENT = (FIXTURES / "model-2.json").read_bytes()
PARAMETERS = model_file.decode(CONTENT)
VALUES = np.array([*MIXES.values(), (0, 0, 0, 0, 0), (1e6, 0, 1e6, 0, 1)], float)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


@pytest.mark.parametrize("expectations", sorted(FIXTURES.glob("model-*.expected.json")), ids=lambda path: path.name)
def test_a_model_of_every_format_opens_and_answers_as_it_did(expectations):
    """These fixtures are never made again: a new format adds a pair of its own."""
    expected = json.loads(expectations.read_text())
    model = load_model(expectations.with_name(expectations.name.replace(".expected", "")))
    assert model.version == expected["version"]
    for reading in expected["readings"]:
        probabilities, *answers = model.classify_one(reading["gases"])
        assert probabilities == pytest.approx(reading["probabilities"], abs=1e-4)
        assert answers == reading["answers"]


@pytest.mark.parametrize("name", ["model-1.json", "model-2.json"])
def test_a_model_is_written_as_it_was_read(name):
    assert model_file.encode(model_file.read(FIXTURES / name)) == (FIXTURES / name).read_bytes()


def test_an_editor_may_lay_the_file_out_afresh():
    assert model_file.decode(json.dumps(json.loads(CONTENT), indent=2, sort_keys=True).encode()) == PARAMETERS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "damaged"),
        (CONTENT[: len(CONTENT) // 2], "damaged"),
        (b"h2,ch4\n1,2\n", "no model file"),
        (b'{"a":' + b"[" * 200_000, "damaged"),
        (CONTENT + b" " * model_file.MAX_BYTES, "over 1,000,000 bytes"),
        (CONTENT.replace(b'"sigma":[', b'"sigma":[1'), "checksum"),
        (b'{"format": "edgephm-model", "version": 3, "all": "new"}', "has format 3.*upgrade edgephm"),
    ],
    ids=["empty", "cut short", "a table", "deep", "huge", "one digit wrong", "too new"],
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, cause):
    (tmp_path / "site.model").write_bytes(content)
    with pytest.raises(InputError, match=rf"site\.model .*{cause}"):
        load_model(tmp_path / "site.model")


def test_a_missing_file_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"gone\.model: No such file"):
        load_model(tmp_path / "gone.model")


@given(st.integers(0, len(CONTENT)), st.integers(0, 20), st.binary(max_size=8))
def test_fuzzed_bytes_give_the_same_model_or_an_error(start, length, inserted):
    try:
        parameters = model_file.decode(CONTENT[:start] + inserted + CONTENT[start + length :])
    except InputError:
        return
    assert parameters == PARAMETERS


@given(st.data(), st.sampled_from([(1, model_file.Parameters1), (2, model_file.Parameters)]))
def test_fuzzed_parameters_with_a_true_checksum_give_probabilities_or_an_error(data, version):
    file = json.loads((FIXTURES / f"model-{version[0]}.json").read_bytes())
    parent, key = file, "parameters"
    while isinstance(parent[key], dict | list) and data.draw(st.integers(0, 5)):
        parent = parent[key]
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
    parent[key] = data.draw(st.sampled_from([0, 1e-6, 1e6, -1e6, 1e7]) | JSON_VALUES)
    try:
        file["checksum"] = model_file.checksum(msgspec.convert(file["parameters"], version[1]))
    except (msgspec.ValidationError, UnicodeError):
        file["checksum"] = "none"
    try:
        model = Model(model_file.decode(json.dumps(file).encode()))
    except InputError:
        return
    np.testing.assert_allclose(model.classify(VALUES).probabilities.sum(axis=1), 1, atol=1e-5)
