"""Every method that `evaluate` compares."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import Final, NamedTuple

import numpy as np
from niapy.algorithms.basic import CuckooSearch, GeneticAlgorithm, ParticleSwarmAlgorithm
from niapy.problems import Problem
from niapy.task import Task
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from edgephm.config.asset import Asset
from edgephm.diagnosis.answers import ANSWERS, MEANINGS, METHOD_NAMES
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.diagnosis.duval import DETECTABLE_PPM
from edgephm.diagnosis.features import features_of
from edgephm.diagnosis.model import load_model
from edgephm.reading import ABSENT, FAULTS, N_KEY_GASES, QUANTITIES
from edgephm.training.cases import Cases
from edgephm.training.optimisers import BA, MBA, MDE_WOA, POPULATION, WOA, Optimiser, Search, random_search
from edgephm.training.papers import FEATURES, RATIOS, Bpnn, InputForm, Pnn
from edgephm.training.recipe import THOROUGH, Effort, fit_model


class _NiapyProblem(Problem):  # type: ignore[misc]
    def __init__(self, search: Search) -> None:
        super().__init__(search.dimensions, lower=-1.0, upper=1.0)
        self.search = search

    def _evaluate(self, position: NDArray[np.float64]) -> float:
        return float(self.search.evaluate(position[None])[0])


def _run_niapy(algorithm: type, search: Search, random: np.random.Generator, **settings: float) -> None:
    optimiser = algorithm(population_size=POPULATION, seed=random, **settings)
    optimiser.run(Task(_NiapyProblem(search), max_evals=search.budget))


# The optimisers that the papers compare theirs with, at the papers' settings.
PSO = partial(_run_niapy, ParticleSwarmAlgorithm)
GA = partial(_run_niapy, GeneticAlgorithm, mutation_rate=0.01, crossover_rate=0.7)
CS = partial(_run_niapy, CuckooSearch, pa=0.25)


Predict = Callable[[NDArray[np.float64]], NDArray[np.floating]]  # from key gases to [case, fault]

PNN_OPTIMISERS: Final[dict[str, Optimiser]] = {"Random": random_search, "WOA": WOA, "MDE-WOA": MDE_WOA}
BPNN_OPTIMISERS: Final[dict[str, Optimiser]] = {
    "Random": random_search,
    "BA": BA,
    "MBA": MBA,
    "PSO": PSO,
    "GA": GA,
    "CS": CS,
}
PAPERS: Final = (("PNN", Pnn, PNN_OPTIMISERS), ("BPNN", Bpnn, BPNN_OPTIMISERS))

# Those that speak of any case. The other triangles and pentagon only refine an answer.
_STANDARD_METHODS: Final = ("triangle1", "pentagon1", "iec_ratio", "rogers", "doernenburg", "dlt722", "key_gas")
_TREES: Final = 300
_SVM_PENALTY: Final = 5.0


class Method(NamedTuple):
    name: str
    fit: Callable[[Cases, int], Predict]  # from training cases and a seed
    graded: bool = True  # its outputs are degrees of belief, not just an answer


def all_methods(effort: Effort) -> Iterator[Method]:
    yield Method("edgephm", partial(_fit_recipe, effort=effort))
    yield Method("Random forest", partial(_fit_forest, trees=_TREES * effort.steps // THOROUGH.steps))
    yield Method("SVM", _fit_svm, graded=False)
    for form in (RATIOS, FEATURES):
        for name, network, optimisers in PAPERS:
            for prefix, optimiser in {"Plain ": None, **{f"{key}-": run for key, run in optimisers.items()}}.items():
                yield Method(f"{prefix}{name}, {form.name}", partial(_fit_paper, network, form, optimiser, effort))
    diagnoser = Diagnoser(load_model(), Asset())
    for method in _STANDARD_METHODS:
        yield Method(METHOD_NAMES[method], partial(_standard_method, diagnoser, method), graded=False)


def _fit_recipe(cases: Cases, seed: int, effort: Effort) -> Predict:
    model = fit_model(cases, seed, effort)
    return lambda gases: model.classify(gases).probabilities


def _fit_paper(
    network: type[Pnn | Bpnn], form: InputForm, optimiser: Optimiser | None, effort: Effort, cases: Cases, seed: int
) -> Predict:
    return network(cases, seed, form, optimiser, effort).outputs


def _fit_forest(cases: Cases, seed: int, trees: int) -> Predict:
    exact = cases[cases.exact]
    forest = RandomForestClassifier(trees, random_state=seed).fit(_log_ratios(exact.gases), exact.faults)
    return lambda gases: forest.predict_proba(_log_ratios(gases)) @ np.eye(len(FAULTS))[forest.classes_]


def _log_ratios(gases: NDArray[np.float64]) -> NDArray[np.float64]:
    logs = np.log(np.maximum(gases, DETECTABLE_PPM)).T
    return np.column_stack([first - second for first, second in combinations(logs, 2)])


def _fit_svm(cases: Cases, seed: int) -> Predict:
    exact = cases[cases.exact]
    machine = make_pipeline(StandardScaler(), SVC(C=_SVM_PENALTY, random_state=seed))
    machine.fit(features_of(exact.gases).T, exact.faults)
    return lambda gases: np.eye(len(FAULTS))[machine.predict(features_of(gases).T)]


def _standard_method(diagnoser: Diagnoser, method: str, _cases: Cases, _seed: int) -> Predict:
    # The last row is for NO_ANSWER.
    agreed = [MEANINGS[answer].agrees_with if answer in MEANINGS else () for answer in (*ANSWERS, "")]
    outputs = np.array([[fault in faults for fault in FAULTS] for faults in agreed], np.float32)

    def predict(gases: NDArray[np.float64]) -> NDArray[np.floating]:
        values = np.full((len(gases), len(QUANTITIES)), ABSENT)
        values[:, :N_KEY_GASES] = gases
        return outputs[diagnoser.diagnose_batch(values).methods[method]]

    return predict
