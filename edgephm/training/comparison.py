"""Runs methods on the same folds, and sums up how each did."""

import time
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, pstdev
from typing import Final, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from edgephm.config.asset import Asset
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.diagnosis.model import load_model
from edgephm.errors import InputError
from edgephm.training.cases import LEAST_OF_A_FAULT, Cases, origin_folds, shuffled_folds
from edgephm.training.methods import Method, all_methods
from edgephm.training.metrics import Predictions, percent, pooled
from edgephm.training.recipe import Effort

_ERROR_DIGITS: Final = 3


class Validation(NamedTuple):
    held_out: str
    rounds: list[list[NDArray[np.bool_]]]  # the folds for each seed, counting from 0


class Evaluation(NamedTuple):
    """One method's results under one validation."""

    method: Method
    validation: Validation
    tested: list[list[Predictions]]  # for each round and fold
    train_error: float
    seconds: float  # of processor time, for one fit

    def answers(self) -> Predictions:
        return pooled([fold for folds in self.tested for fold in folds])


class MethodScores(Struct):
    """Accuracies and coverage are percentages, over the exact labels unless said otherwise."""

    method: str
    held_out: str
    accuracy: float | None
    spread: float | None  # the standard deviation of accuracy over seeds
    family: float | None
    coarse_too: float | None  # accuracy over all cases: any fault that a coarse label allows is right
    mean: float  # of the faults' accuracies, which is what the papers report
    faults: dict[str, float | None]
    d2_as_d1: float | None  # how often arcing is called low-energy discharge
    folds: list[float | None]  # accuracy in each fold of the first seed; origins go alphabetically
    seconds: float
    train_mse: float | None = None
    test_mse: float | None = None
    ece: float | None = None  # expected calibration error
    coverage: float | None = None  # how often the candidates hold the fault
    candidates: float | None = None  # their mean number


def validations(cases: Cases, seeds: int) -> list[Validation]:
    if (np.bincount(cases.faults[cases.exact]) >= LEAST_OF_A_FAULT).sum() < 2:
        raise InputError(f"too few cases to compare methods on: two faults need {LEAST_OF_A_FAULT} exact labels each")
    shuffled = Validation("fold", [shuffled_folds(cases, seed) for seed in range(seeds)])
    by_origin = origin_folds(cases)
    return [shuffled, Validation("origin", [by_origin])] if by_origin else [shuffled]


def chosen_methods(effort: Effort, only: Sequence[str]) -> list[Method]:
    """Return those whose name holds one of the texts, or all of them."""
    every = list(all_methods(effort))
    for text in only:
        if not any(text.casefold() in method.name.casefold() for method in every):
            names = "; ".join(method.name for method in every)
            raise InputError(f"--only {text}: no method is called that; there are {names}")
    return [one for one in every if not only or any(text.casefold() in one.name.casefold() for text in only)]


def evaluations(
    cases: Cases, methods: Sequence[Method], validations: Sequence[Validation], tell: Callable[[str], None]
) -> Iterator[Evaluation]:
    for validation in validations:
        for number, method in enumerate(methods, 1):
            tell(f"holding out each {validation.held_out}, {number} of {len(methods)}: {method.name}")
            yield _evaluate(cases, method, validation)


def _evaluate(cases: Cases, method: Method, validation: Validation) -> Evaluation:
    tested: list[list[Predictions]] = []
    train_errors, seconds = [], []
    for seed, folds in enumerate(validation.rounds):
        tested.append([])
        for held in folds:
            started = time.process_time()
            predict = method.fit(cases[~held], seed)
            seconds.append(time.process_time() - started)
            answers = Predictions(predict(cases.gases), cases.allowed)
            tested[-1].append(answers.where(held))
            train_errors.append(answers.where(~held).exact().squared_error())
    # The median leaves out the first fit's compiling.
    return Evaluation(method, validation, tested, fmean(train_errors), float(np.median(seconds)))


def summarise(evaluation: Evaluation) -> MethodScores:
    exact = evaluation.answers().exact()
    by_seed = [pooled(folds).exact().accuracy() or 0.0 for folds in evaluation.tested]
    by_fault = exact.accuracy_by_fault()
    result = MethodScores(
        method=evaluation.method.name,
        held_out=evaluation.validation.held_out,
        accuracy=exact.accuracy(),
        spread=round(pstdev(by_seed), 1) if len(by_seed) > 1 else None,
        family=exact.family_accuracy(),
        coarse_too=evaluation.answers().accuracy(),
        mean=round(fmean(accuracy for accuracy in by_fault.values() if accuracy is not None), 1),
        faults=by_fault,
        d2_as_d1=exact.arcs_called_d1(),
        folds=[fold.exact().accuracy() for fold in evaluation.tested[0]],
        seconds=round(evaluation.seconds, 2),
    )
    if evaluation.method.graded:
        result.train_mse = round(evaluation.train_error, _ERROR_DIGITS)
        result.test_mse = round(exact.squared_error(), _ERROR_DIGITS)
        result.ece = round(exact.calibration_error(), _ERROR_DIGITS)
        result.coverage = exact.coverage()
        result.candidates = round(float(exact.candidates().sum(axis=1).mean()), 2)
    return result


def percent_named(values: NDArray[np.float64]) -> float | None:
    """Return how many of these readings get a fault's name, from a transformer of which nothing is known."""
    return percent(Diagnoser(load_model(), Asset()).diagnose_batch(values).fault >= 0)
