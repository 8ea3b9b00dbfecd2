"""Fits a model to a user's cases, and finds out whether it beats the built-in one on them."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Final

import numpy as np
from msgspec import Struct

from edgephm.diagnosis import model_file
from edgephm.diagnosis.model import Model, load_model
from edgephm.errors import InputError
from edgephm.reading import FAULTS, N_KEY_GASES
from edgephm.training.cases import FOLDS, LEAST_OF_A_FAULT, Cases, shuffled_folds
from edgephm.training.metrics import Predictions, pooled
from edgephm.training.recipe import Effort, fit_model

_STAND_INS: Final = 20  # for each scarce fault
_MIXES_TRIED: Final = 5000
_MIX_LOG_PPM: Final = (4.0, 2.0)  # mean and standard deviation


class ModelAccuracy(Struct):
    """In percent. `accuracy` and `family` are over the exact labels."""

    model: str
    version: str
    tested_on: str
    accuracy: float | None
    family: float | None
    coarse_too: float | None
    faults: dict[str, float | None]


def train(
    cases: Cases, seed: int, effort: Effort, borrow: bool, tell: Callable[[str], None]
) -> tuple[Model, ModelAccuracy, ModelAccuracy]:
    """Return the model, the held-out accuracy of its recipe, and the built-in model's accuracy on the same cases."""
    built_in, scarce = load_model(), cases.scarce_faults()
    if scarce and not borrow:
        counts = ", ".join(f"{fault} ({count})" for fault, count in scarce.items())
        raise InputError(
            f"too few cases of {counts}: each fault needs {LEAST_OF_A_FAULT}, or the model could never name it. "
            "Add cases, or pass --borrow to learn those faults from the built-in model"
        )
    stand_ins = _stand_ins(built_in, [FAULTS.index(fault) for fault in scarce], seed)
    tested = []
    for number, held in enumerate(shuffled_folds(cases, seed), 1):
        tell(f"fitting {number} of {FOLDS + 1}, with {held.sum()} cases held out")
        tested.append(_answers(fit_model(cases[~held] + stand_ins, seed, effort), cases[held]))
    tell(f"fitting {FOLDS + 1} of {FOLDS + 1}, to all {len(cases)} cases")
    model = fit_model(cases + stand_ins, seed, effort)
    return (
        model,
        _accuracy("new", model, "held-out cases", pooled(tested)),
        _accuracy("built in", built_in, "all cases", _answers(built_in, cases)),
    )


def save(model: Model, path: Path) -> None:
    """Replace the file in one step, since a daemon may be about to load it."""
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with unfinished.open("wb") as file:
            file.write(model_file.encode(model.parameters))
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    except OSError as error:
        unfinished.unlink(missing_ok=True)
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _stand_ins(model: Model, faults: list[int], seed: int) -> Cases:
    """Make cases of these faults: the random mixes that a model is surest of."""
    mixes = np.random.default_rng(seed).lognormal(*_MIX_LOG_PPM, (_MIXES_TRIED, N_KEY_GASES))
    scores = model.classify(mixes)
    sureness = scores.probabilities[:, faults] * ~scores.unfamiliar[:, None]
    chosen = sureness.argsort(axis=0)[-_STAND_INS:].T.ravel()
    allowed = np.eye(len(FAULTS), dtype=np.bool_)[faults].repeat(_STAND_INS, axis=0)
    return Cases(mixes[chosen], allowed, np.full(len(chosen), ""))


def _answers(model: Model, cases: Cases) -> Predictions:
    return Predictions(model.classify(cases.gases).probabilities, cases.allowed)


def _accuracy(name: str, model: Model, tested_on: str, answers: Predictions) -> ModelAccuracy:
    exact = answers.exact()
    scores = exact.accuracy(), exact.family_accuracy(), answers.accuracy(), exact.accuracy_by_fault()
    return ModelAccuracy(name, model.version, tested_on, *scores)
