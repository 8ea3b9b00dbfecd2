"""The fused PNN and BPNN."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Scores(NamedTuple):
    probabilities: NDArray[np.float32]
    pnn: NDArray[np.uint8]
    bpnn: NDArray[np.uint8]
    candidates: NDArray[np.uint8]
    unfamiliar: NDArray[np.bool_]


Score = tuple[tuple[float, ...], int, int, int, bool]


def features(values: NDArray[np.float64]) -> NDArray[np.float64]:
    gases = np.where(values[:, :5] > 0.05, values[:, :5], 0.0) + 1e-6
    shares = gases / gases.sum(axis=1, keepdims=True)
    triangle = gases[:, [1, 3, 4]] / gases[:, [1, 3, 4]].sum(axis=1, keepdims=True)
    return np.hstack([np.log(shares + 0.002) / 2, 4 * np.sqrt(shares), 3 * triangle])


def _softmax(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


class Model:
    def __init__(self, content: bytes) -> None:
        self.version = hashlib.sha256(content).hexdigest()[:12]
        self._arrays = {name: np.array(value) for name, value in json.loads(content).items()}

    def classify(self, values: NDArray[np.float64]) -> Scores:
        inputs, arrays = features(values), self._arrays
        distance = ((inputs[:, None] - arrays["centres"]) ** 2).sum(axis=2)
        pnn = _softmax(-distance / 0.5) @ arrays["classes"]
        bpnn = _softmax(np.maximum(inputs @ arrays["w0"] + arrays["b0"], 0) @ arrays["w1"] + arrays["b1"])
        fused = 0.3 * pnn + 0.7 * bpnn
        likelier = (fused[:, None, :] * (fused[:, None, :] > fused[:, :, None])).sum(axis=2)
        candidates = ((likelier < 0.9) << np.arange(6)).sum(axis=1)
        pnn_answer, bpnn_answer = pnn.argmax(axis=1).astype(np.uint8), bpnn.argmax(axis=1).astype(np.uint8)
        unfamiliar = distance.min(axis=1) > 8
        return Scores(fused.astype(np.float32), pnn_answer, bpnn_answer, candidates.astype(np.uint8), unfamiliar)

    def classify_one(self, values: Sequence[float]) -> Score:
        scores = self.classify(np.array([values]))
        answers = int(scores.pnn[0]), int(scores.bpnn[0]), int(scores.candidates[0]), bool(scores.unfamiliar[0])
        return (tuple(scores.probabilities[0].tolist()), *answers)


def load_model(path: Path | None = None) -> Model:
    return Model((path or Path(__file__).with_name("model.json")).read_bytes())
