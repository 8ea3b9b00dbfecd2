"""The figures that the papers draw. The curves come from one fold, in the papers' own form."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Final

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgephm.errors import InputError
from edgephm.reading import FAULTS
from edgephm.training.cases import Cases, shuffled_folds
from edgephm.training.comparison import Evaluation
from edgephm.training.methods import PAPERS
from edgephm.training.metrics import Predictions
from edgephm.training.optimisers import MBA, POPULATION
from edgephm.training.papers import RATIOS, Bpnn, PaperNetwork, Pnn
from edgephm.training.recipe import Effort

_PANEL_INCHES: Final = (5.5, 4.0)
_MATRIX_INCHES: Final = 3.2
_MATRICES_ACROSS: Final = 5
_CHECKPOINTS: Final = 6
_SIGMA_POINTS: Final = 25
_HIDDEN_UNITS: Final = range(6, 55, 6)


def draw_all(cases: Cases, evaluations: Sequence[Evaluation], effort: Effort, folder: Path) -> None:
    held = shuffled_folds(cases, seed=0)[0]
    training, test = cases[~held & cases.exact], cases[held & cases.exact]
    convergence, iterations = _searches(training, test, effort)
    figures = {
        "convergence": convergence,
        "iterations": iterations,
        "sigma": _sigma(training, test, effort),
        "hidden-units": _hidden_units(training, test, effort),
        "confusion": _confusion([each for each in evaluations if each.validation is evaluations[0].validation]),
    }
    for name, figure in figures.items():
        try:
            figure.savefig(folder / f"{name}.png")
        except OSError as error:
            raise InputError(f"cannot write {error.filename}: {error.strerror}") from None


def _searches(training: Cases, test: Cases, effort: Effort) -> tuple[Figure, Figure]:
    convergence, iterations = _figure(len(PAPERS)), _figure(len(PAPERS))
    checkpoints = np.unique(np.geomspace(1, effort.evaluations // POPULATION, _CHECKPOINTS).round())
    for (name, network_type, optimisers), costs, accuracies in zip(
        PAPERS, convergence.axes, iterations.axes, strict=True
    ):
        for label, optimiser in optimisers.items():
            network = network_type(training, 0, RATIOS, optimiser, effort)
            history = network.search.history
            spent = [*(step.evaluations for step in history), effort.evaluations]
            costs.step(spent, [step.cost for step in (*history, history[-1])], where="post", label=label)
            reached = []
            for iteration in checkpoints:
                network.settle([step for step in history if step.evaluations <= iteration * POPULATION][-1].position)
                reached.append(_answers(network, test).accuracy())
            accuracies.plot(checkpoints, np.array(reached), marker="o", label=label)
        _caption(costs, f"{name}: convergence", "evaluations", "best MSE in training")
        _caption(accuracies, f"{name}: accuracy by iterations", "iterations of the optimiser", "accuracy, %")
    return convergence, iterations


def _sigma(training: Cases, test: Cases, effort: Effort) -> Figure:
    network, figure = Pnn(training, 0, RATIOS, None, effort), _figure(1)
    positions = np.linspace(-1, 1, _SIGMA_POINTS)
    for label, cases in (("training, with their own patterns", training), ("held out", test)):
        accuracies = []
        for position in positions:
            network.settle(np.array([position]))
            accuracies.append(_answers(network, cases).accuracy())
        figure.axes[0].semilogx(network.objective.sigma(positions), np.array(accuracies), label=label)
    _caption(figure.axes[0], "PNN: accuracy by sigma", "sigma", "accuracy, %")
    return figure


def _hidden_units(training: Cases, test: Cases, effort: Effort) -> Figure:
    networks, figure = [Bpnn(training, 0, RATIOS, MBA, effort, units) for units in _HIDDEN_UNITS], _figure(1)
    for label, cases in (("training", training), ("held out", test)):
        errors = [_answers(network, cases).squared_error() for network in networks]
        figure.axes[0].plot(_HIDDEN_UNITS, errors, marker="o", label=label)
    _caption(figure.axes[0], "MBA-BPNN: error by hidden units", "hidden units", "MSE")
    return figure


def _confusion(evaluations: Sequence[Evaluation]) -> Figure:
    across, down = min(len(evaluations), _MATRICES_ACROSS), math.ceil(len(evaluations) / _MATRICES_ACROSS)
    figure = Figure((across * _MATRIX_INCHES, down * _MATRIX_INCHES))
    figure.subplots_adjust(0.2 / across, 0.16 / down, 1 - 0.05 / across, 1 - 0.1 / down, wspace=0.3, hspace=0.4)
    for number, evaluation in enumerate(evaluations, 1):
        answers = evaluation.answers().exact()
        named = answers.named()
        single = named.sum(axis=1, keepdims=True) == 1
        counts = answers.allowed.T.astype(int) @ np.hstack([named & single, ~single])
        shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        axes = figure.add_subplot(down, across, number)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
        for (row, column), share in np.ndenumerate(shares):
            axes.text(column, row, f"{share:.0f}", ha="center", va="center", color="white" if share > 50 else "black")
        axes.set_xticks(range(len(FAULTS) + 1), [*FAULTS, "other"])
        axes.set_yticks(range(len(FAULTS)), FAULTS)
        axes.set(title=evaluation.method.name, xlabel="answer, % of the label's cases", ylabel="label")
    return figure


def _answers(network: PaperNetwork, cases: Cases) -> Predictions:
    return Predictions(network.outputs(cases.gases), cases.allowed)


def _figure(panels: int) -> Figure:
    figure = Figure((_PANEL_INCHES[0] * panels, _PANEL_INCHES[1]), layout="tight")
    figure.subplots(1, panels)
    return figure


def _caption(axes: Axes, title: str, across: str, up: str) -> None:
    axes.set(title=title, xlabel=across, ylabel=up)
    axes.legend()
