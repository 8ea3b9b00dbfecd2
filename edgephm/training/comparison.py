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
from edgephm.training.cases import LEAST_OF_A_FAULT, Cases
from edgephm.training.contenders import Contender, contenders
from edgephm.training.folds import origin_folds, shuffled_folds
from edgephm.training.metrics import Answers, percent, pooled
from edgephm.training.recipe import Effort

_ERROR_DIGITS: Final = 3


class Protocol(NamedTuple):
    held_out: str
    rounds: list[list[NDArray[np.bool_]]]  # the folds for each seed, counting from 0


class Trial(NamedTuple):
    """One method's results under one protocol."""

    contender: Contender
    protocol: Protocol
    tested: list[list[Answers]]  # for each round and fold
    train_error: float
    seconds: float  # of processor time, for one fit

    def answers(self) -> Answers:
        return pooled([fold for folds in self.tested for fold in folds])


class Result(Struct):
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


def protocols(cases: Cases, seeds: int) -> list[Protocol]:
    if (np.bincount(cases.faults[cases.exact]) >= LEAST_OF_A_FAULT).sum() < 2:
        raise InputError(f"too few cases to compare methods on: two faults need {LEAST_OF_A_FAULT} exact labels each")
    shuffled = Protocol("fold", [shuffled_folds(cases, seed) for seed in range(seeds)])
    by_origin = origin_folds(cases)
    return [shuffled, Protocol("origin", [by_origin])] if by_origin else [shuffled]


def chosen_contenders(effort: Effort, only: Sequence[str]) -> list[Contender]:
    """Return those whose name holds one of the texts, or all of them."""
    every = list(contenders(effort))
    for text in only:
        if not any(text.casefold() in contender.name.casefold() for contender in every):
            names = "; ".join(contender.name for contender in every)
            raise InputError(f"--only {text}: no method is called that; there are {names}")
    return [one for one in every if not only or any(text.casefold() in one.name.casefold() for text in only)]


def trials(
    cases: Cases, methods: Sequence[Contender], ways: Sequence[Protocol], tell: Callable[[str], None]
) -> Iterator[Trial]:
    for protocol in ways:
        for number, contender in enumerate(methods, 1):
            tell(f"holding out each {protocol.held_out}, {number} of {len(methods)}: {contender.name}")
            yield _trial(cases, contender, protocol)


def _trial(cases: Cases, contender: Contender, protocol: Protocol) -> Trial:
    tested: list[list[Answers]] = []
    train_errors, seconds = [], []
    for seed, folds in enumerate(protocol.rounds):
        tested.append([])
        for held in folds:
            started = time.process_time()
            predict = contender.fit(cases[~held], seed)
            seconds.append(time.process_time() - started)
            answers = Answers(predict(cases.gases), cases.allowed)
            tested[-1].append(answers.where(held))
            train_errors.append(answers.where(~held).exact().squared_error())
    # The median leaves out the first fit's compiling.
    return Trial(contender, protocol, tested, fmean(train_errors), float(np.median(seconds)))


def summarise(trial: Trial) -> Result:
    exact = trial.answers().exact()
    by_seed = [pooled(folds).exact().accuracy() or 0.0 for folds in trial.tested]
    by_fault = exact.accuracy_by_fault()
    result = Result(
        method=trial.contender.name,
        held_out=trial.protocol.held_out,
        accuracy=exact.accuracy(),
        spread=round(pstdev(by_seed), 1) if len(by_seed) > 1 else None,
        family=exact.family_accuracy(),
        coarse_too=trial.answers().accuracy(),
        mean=round(fmean(accuracy for accuracy in by_fault.values() if accuracy is not None), 1),
        faults=by_fault,
        d2_as_d1=exact.arcs_called_d1(),
        folds=[fold.exact().accuracy() for fold in trial.tested[0]],
        seconds=round(trial.seconds, 2),
    )
    if trial.contender.graded:
        result.train_mse = round(trial.train_error, _ERROR_DIGITS)
        result.test_mse = round(exact.squared_error(), _ERROR_DIGITS)
        result.ece = round(exact.calibration_error(), _ERROR_DIGITS)
        result.coverage = exact.coverage()
        result.candidates = round(float(exact.candidates().sum(axis=1).mean()), 2)
    return result


def percent_named(values: NDArray[np.float64]) -> float | None:
    """Return how many of these readings get a fault's name, from a transformer of which nothing is known."""
    return percent(Diagnoser(load_model(), Asset()).diagnose_batch(values).fault >= 0)
