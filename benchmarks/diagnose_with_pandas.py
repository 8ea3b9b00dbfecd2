"""The alternative to `edgephm diagnose FILE --format csv`: pandas, a scikit-learn MLP and a vectorised triangle.

It writes the same columns. It computes only the status, one network and one triangle, and repeats their answers in the
columns of the other methods; it checks no cell and passes times through as text.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPClassifier

FAULTS = np.array(["PD", "D1", "D2", "T1", "T2", "T3"], dtype=object)
KEY_GASES = ["h2", "ch4", "c2h6", "c2h4", "c2h2"]
TYPICAL = {"h2": 80, "ch4": 90, "c2h6": 90, "c2h4": 50, "c2h2": 1, "co": 900, "co2": 9000}
HIGH = {"h2": 200, "ch4": 150, "c2h6": 175, "c2h4": 100, "c2h2": 2, "co": 1100, "co2": 12500}
OTHER_METHODS = ["pentagon1", "pentagon2", "iec_ratio", "rogers", "dlt722", "key_gas"]


def features(gases: np.ndarray) -> np.ndarray:
    logs = np.log(gases + 0.5)
    total = gases.sum(axis=1, keepdims=True) + 1e-9
    return np.hstack([logs - logs.mean(axis=1, keepdims=True), np.sqrt(gases / total), np.log(total)])


def network() -> MLPClassifier:
    """Stands for loading a fitted model: the weights do not change the time."""
    gases = np.random.default_rng(0).lognormal(3, 1, (len(FAULTS), len(KEY_GASES)))
    classes = np.arange(len(FAULTS))
    return MLPClassifier((30,), random_state=0).partial_fit(features(gases), classes, classes=classes)


def triangle(table: pd.DataFrame) -> np.ndarray:
    three = table[["ch4", "c2h4", "c2h2"]].to_numpy()
    ch4, c2h4, c2h2 = (100 * three / (three.sum(axis=1, keepdims=True) + 1e-9)).T
    zones = {
        "PD": ch4 >= 98,
        "T1": (c2h2 < 4) & (c2h4 < 20),
        "T2": (c2h2 < 4) & (c2h4 < 50),
        "T3": (c2h2 < 15) & (c2h4 >= 50),
        "D1": (c2h2 >= 13) & (c2h4 < 23),
        "D2": (c2h2 >= 29) | ((c2h2 >= 13) & (c2h4 < 40)),
    }
    return np.array([*zones, "DT"], dtype=object)[np.select(list(zones.values()), range(len(zones)), len(zones))]


def main(path: str, columns: list[str]) -> None:
    table = pd.read_csv(path)
    probabilities = network().predict_proba(features(table[KEY_GASES].to_numpy()))
    likeliest = FAULTS[probabilities.argmax(axis=1)]
    levels = table[list(TYPICAL)]
    status = 1 + (levels > pd.Series(TYPICAL)).any(axis=1).astype(int) + (levels > pd.Series(HIGH)).any(axis=1)
    found = {
        "row": table.index + 2,
        "status": status,
        "fault": np.where(status > 1, likeliest, ""),
        **dict.fromkeys(["candidates", "pnn", "bpnn"], likeliest),
        **{f"p_{fault}": column for fault, column in zip(FAULTS, probabilities.round(3).T, strict=True)},
        **dict.fromkeys(["triangle1", *OTHER_METHODS], triangle(table)),
        "unfamiliar": False,
    }
    table = table.assign(**found)
    table.assign(**{name: "" for name in columns if name not in table})[columns].to_csv(sys.stdout, index=False)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
