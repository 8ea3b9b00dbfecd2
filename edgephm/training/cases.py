"""Labelled cases: reading them from a file, and holding some out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.reading import FAULTS, KEY_GASES, LABELS, N_KEY_GASES
from edgephm.sources.files import read_cases
from edgephm.training.labels import NORMAL, Label, parse_label

MAX_CASES: Final = 20_000
LEAST_CASES: Final = 30
LEAST_OF_A_FAULT: Final = 5
FOLDS: Final = 5
_ROWS_SHOWN: Final = 5
_LONGEST_NAME: Final = 80


@dataclass(frozen=True)
class Cases:
    gases: NDArray[np.float64]  # [case, key gas], ppm
    allowed: NDArray[np.bool_]  # [case, fault]: one fault, or several under a coarse label
    origins: NDArray[np.str_]

    def __len__(self) -> int:
        return len(self.gases)

    def __getitem__(self, chosen: NDArray[np.bool_]) -> "Cases":
        return Cases(self.gases[chosen], self.allowed[chosen], self.origins[chosen])

    def __add__(self, more: "Cases") -> "Cases":
        gases, allowed = np.vstack([self.gases, more.gases]), np.vstack([self.allowed, more.allowed])
        return Cases(gases, allowed, np.concatenate([self.origins, more.origins]))

    @property
    def exact(self) -> NDArray[np.bool_]:
        """Which cases name one fault."""
        return np.asarray(self.allowed.sum(axis=1) == 1)

    @property
    def faults(self) -> NDArray[np.intp]:
        """Each exact case's place in FAULTS."""
        return np.asarray(self.allowed.argmax(axis=1))

    def scarce_faults(self) -> dict[str, int]:
        """Count the faults that have too few cases to learn. A coarse label is shared among its faults."""
        counts = (self.allowed / self.allowed.sum(axis=1, keepdims=True)).sum(axis=0).round(6)
        return {fault: int(count) for fault, count in zip(FAULTS, counts, strict=True) if count < LEAST_OF_A_FAULT}


def load_cases(path: Path, options: FileOptions) -> tuple[Cases, NDArray[np.float64]]:
    """Return a file's fault cases, and the values of its normal ones. Every row that is left out is reported."""
    found = read_cases(path, options)
    gases = found.values[:, :N_KEY_GASES]
    for gas, column in zip(KEY_GASES, gases.T, strict=True):
        if np.isnan(column).all():
            raise InputError(f"{path}: no case has {LABELS[gas]}, and the model needs all five fault gases")
    gases = np.maximum(gases, 0.0)
    labels = [parse_label(text) for text in found.labels]
    _tell_labels(found.labels, options.tell)

    kept: dict[tuple[bytes, Label], int] = {}
    left_out = defaultdict(list)
    for place, (row, label) in enumerate(zip(found.rows, labels, strict=True)):
        if label is None:
            left_out["a label that is empty, unknown or of mixed faults"].append(row)
        elif label and np.isnan(gases[place]).any():
            left_out["a fault gas that is invalid or was not measured"].append(row)
        elif label and not gases[place].any():
            left_out["a fault but no gas"].append(row)
        elif label and kept.setdefault((gases[place].tobytes(), label), place) != place:
            left_out["the gases and label of an earlier row"].append(row)
    for cause, rows in left_out.items():
        shown = ", ".join(map(str, rows[:_ROWS_SHOWN])) + (", ..." if len(rows) > _ROWS_SHOWN else "")
        options.tell(f"left out {len(rows)} with {cause}: row {shown}")
    if not LEAST_CASES <= len(kept) <= MAX_CASES:
        raise InputError(
            f"{path}: {'too few' if len(kept) < LEAST_CASES else 'too many'} cases: {len(kept):,} usable ones have a "
            f"fault. It takes {LEAST_CASES} to {MAX_CASES:,}, with at least {LEAST_OF_A_FAULT} each of "
            f"{', '.join(FAULTS)}, labelled with those codes or with words such as 'partial discharge'"
        )

    places = list(kept.values())
    allowed = np.array([[fault in label for fault in FAULTS] for _, label in kept])
    normal = np.array([label == NORMAL for label in labels])
    return Cases(gases[places], allowed, _origins([found.sources[place] for place in places])), found.values[normal]


def _tell_labels(texts: Sequence[str], tell: Callable[[str], None]) -> None:
    """Show how each wording was understood, commonest first."""
    wordings: defaultdict[Label | None, Counter[str]] = defaultdict(Counter)
    for text in texts:
        wordings[parse_label(text)][text] += 1
    for label, counts in sorted(wordings.items(), key=lambda item: item[0] or ("~",)):
        meaning = "not understood" if label is None else " or ".join(label) or "normal, not learned from"
        examples = ", ".join(repr(text[:_LONGEST_NAME]) for text, _ in counts.most_common(_ROWS_SHOWN))
        tell(f"{meaning}: {counts.total()} labelled {examples}")


def _origins(sources: Sequence[str]) -> NDArray[np.str_]:
    """Sources named like `grid` and `grid_raw` share the origin `grid`, and so are held out together."""
    known = set(sources)

    def origin(source: str) -> str:
        stems = (source[:end] for end, letter in enumerate(source) if letter == "_")
        return next((stem for stem in stems if stem in known), source)

    return np.array([origin(source)[:_LONGEST_NAME] for source in sources])


def shuffled_folds(cases: Cases, seed: int) -> list[NDArray[np.bool_]]:
    """Return the cases that each fold holds out. Each has its share of every label."""
    order = np.lexsort((np.random.default_rng(seed).random(len(cases)), *cases.allowed.T))
    fold = np.empty(len(cases), np.intp)
    fold[order] = np.arange(len(cases)) % FOLDS
    return [fold == number for number in range(FOLDS)]


def origin_folds(cases: Cases) -> list[NDArray[np.bool_]]:
    """Hold out each origin that has exact labels, coarse ones and all; several together if there are many."""
    origins = np.unique(cases.origins[cases.exact])
    folds = [np.isin(cases.origins, origins[number::FOLDS]) for number in range(min(FOLDS, len(origins)))]
    return [held for held in folds if _can_teach(cases[cases.exact & ~held])]


def _can_teach(cases: Cases) -> bool:
    return len(cases) >= LEAST_CASES and len(set(cases.faults)) > 1
