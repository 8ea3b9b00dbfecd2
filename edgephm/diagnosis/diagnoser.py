"""Diagnoses the readings of one transformer: one at a time, or a batch as columns."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgephm.config.asset import Asset
from edgephm.diagnosis.answers import ANSWERS, METHODS, NO_ANSWER
from edgephm.diagnosis.duval import MAIN_TRIANGLES
from edgephm.diagnosis.examine import NO_OPINION, Opinion, examine, examine_rows
from edgephm.diagnosis.levels import NATURAL_ESTERS, gas_levels
from edgephm.diagnosis.model import COVERAGE, Model
from edgephm.diagnosis.notes import (
    EITHER_DISCHARGE,
    MIXED,
    TOO_FEW_GASES,
    TOO_LITTLE_GAS,
    TRIANGLE_ONLY,
    either_discharge,
    note_words,
)
from edgephm.diagnosis.rules import packed
from edgephm.reading import (
    ABSENT,
    DISCHARGE,
    FAULT_WORDS,
    FAULTS,
    GASES,
    KEY_GASES,
    Fault,
    Instrument,
    Reading,
)
from edgephm.records.diagnosis import Diagnosis, gases_and_below
from edgephm.times import as_datetime

_UNKNOWN_INSTRUMENT: Final = Instrument()
_NAMING_NOTES: Final = TOO_FEW_GASES | TOO_LITTLE_GAS | TRIANGLE_ONLY | MIXED
_PROBABILITY_STEPS: Final = 1000
_D1, _D2 = FAULTS.index("D1"), FAULTS.index("D2")
# Sixteen ways for the key gases to be a standard error too high or too low, in which no two gases err together.
_ERRORS: Final = np.array([[(-1) ** (way & gas).bit_count() for gas in (1, 2, 4, 8, 15)] for way in range(16)], float)


class Naming(NamedTuple):
    """If this mix of gases is a fault, which?"""

    fault: Fault | None
    probabilities: dict[Fault, float] | None = None  # None where the model does not apply
    candidates: list[Fault] | None = None
    unfamiliar: bool = False
    reason: str | None = None  # why there is no name, or only the triangle's


class DiagnosisColumns(NamedTuple):
    """The diagnoses of a batch, as columns."""

    status: NDArray[np.int64]  # 0 for none
    fault: NDArray[np.int64]  # a place in FAULTS, or NO_ANSWER
    notes: NDArray[np.int64]  # for `notes.note_words`
    methods: dict[str, NDArray[np.int8]]  # for each of METHODS, a place in ANSWERS or NO_ANSWER
    probabilities: NDArray[np.float32]  # [row, fault]; NaN where the model does not apply
    candidates: NDArray[np.uint8]  # a bit for each of FAULTS; 0 where the model does not apply
    unfamiliar: NDArray[np.bool_]


class Diagnoser:
    """Holds no state, so threads can share one."""

    def __init__(self, model: Model, asset: Asset, instrument: Instrument = _UNKNOWN_INSTRUMENT) -> None:
        self.model, self.asset, self.instrument = model, asset, instrument
        self._mineral = asset.fluid == "mineral"
        fluid = self._mineral, asset.fluid in NATURAL_ESTERS
        self._traits = (*fluid, asset.tap_changer_shares_oil, bool(asset.sealed), float(asset.built or ABSENT))
        self._triangle = packed(MAIN_TRIANGLES[asset.fluid].rules)
        self._levels = {"monitor": gas_levels(asset, instrument), "lab": gas_levels(asset, _UNKNOWN_INSTRUMENT)}
        self._zero_levels = np.zeros_like(self._levels["lab"])

    def diagnose(self, reading: Reading) -> Diagnosis:
        """A reading from a file may have no transformer ("") and no time (NaN)."""
        gases = _gases(reading.values)
        opinion, naming = self._ask_model(gases)
        time = ABSENT if reading.doubtful_time else float(reading.time)
        levels = self._levels[reading.origin]
        status, fault, notes, answers = examine(gases, time, opinion, self._traits, levels, self._triangle)
        chances = naming.probabilities
        if fault in (_D1, _D2) and chances and either_discharge(chances["D1"], chances["D2"]):
            notes |= EITHER_DISCHARGE
        named = None if fault == NO_ANSWER else FAULTS[fault]
        reported, below = gases_and_below(reading)
        return Diagnosis(
            transformer=reading.transformer or None,
            time=None if math.isnan(reading.time) else as_datetime(reading.time),
            origin=reading.origin,
            doubtful_time=reading.doubtful_time,
            gases=reported,
            below=below,
            invalid=reading.invalid,
            status=status or None,
            fault=named,
            fault_words=DISCHARGE if notes & EITHER_DISCHARGE else named and FAULT_WORDS[named],
            candidates=naming.candidates,
            probabilities=naming.probabilities,
            unfamiliar=naming.unfamiliar,
            methods=_method_words(answers).copy(),
            notes=list(note_words(notes)),
        )

    def name(self, values: Sequence[float], errors: Sequence[float] | None = None) -> Naming:
        """Name any mix, such as a rise, abnormal or not. `values` start with KEY_GASES; NaN is not measured.

        With each key gas's standard error in ppm, the probabilities are the mean over those errors.
        """
        gases = _gases([*values[: len(KEY_GASES)], *[ABSENT] * len(GASES)])
        if not any(gas > 0 for gas in gases):
            return Naming(None, reason="There is no hydrogen or hydrocarbon to name a fault by.")
        opinion, naming = self._ask_model(gases)
        if naming.fault:
            return self._within_errors(gases, errors, naming.unfamiliar) if errors else naming
        _, fault, notes, _ = examine(gases, ABSENT, opinion, self._traits, self._zero_levels, self._triangle)
        reason = " ".join(note_words(notes & _NAMING_NOTES)) or f"Duval triangle 3 for {self.asset.fluid} names it."
        return Naming(None if fault == NO_ANSWER else FAULTS[fault], reason=reason)

    def notes_on(self, values: Sequence[float], *, against_limits: bool = False) -> int:
        """Return the bits of `notes` for values that start with KEY_GASES, CO and CO2.

        Levels of gas are judged `against_limits`. Otherwise, as for a rise, any gas at all counts as abnormal.
        """
        gases = _gases([*values, *[ABSENT] * len(GASES)])
        levels = self._levels["lab"] if against_limits else self._zero_levels
        return examine(gases, ABSENT, self._ask_model(gases)[0], self._traits, levels, self._triangle)[2]

    def diagnose_batch(self, values: NDArray[np.float64], times: NDArray[np.float64] | None = None) -> DiagnosisColumns:
        """Diagnose a monitor's readings, a row of `values` each."""
        values = np.ascontiguousarray(values, dtype=np.float64)
        count = len(values)
        times = np.full(count, ABSENT) if times is None else np.ascontiguousarray(times, dtype=np.float64)
        scores = self.model.classify(values)
        likeliest = scores.probabilities.argmax(axis=1)
        opinions = np.stack([likeliest, scores.pnn, scores.bpnn, scores.unfamiliar], axis=1, dtype=np.int64)
        unscored = np.isnan(sum(values[:, gas] for gas in range(len(KEY_GASES)))) | (not self._mineral)
        opinions[unscored] = NO_OPINION
        scores.probabilities[unscored], scores.candidates[unscored], scores.unfamiliar[unscored] = ABSENT, 0, False

        results, answers = np.empty((3, count), np.int64), np.empty((len(METHODS), count), np.int8)
        examine_rows(values, times, opinions, self._traits, self._levels["monitor"], self._triangle, results, answers)
        status, fault, notes = results
        discharges = np.flatnonzero((fault == _D1) | (fault == _D2))
        steps = np.floor(scores.probabilities[discharges].astype(np.float64) * _PROBABILITY_STEPS + 0.5)
        notes[discharges[either_discharge(steps[:, _D1], steps[:, _D2])]] |= EITHER_DISCHARGE
        methods = dict(zip(METHODS, answers, strict=True))
        return DiagnosisColumns(
            status, fault, notes, methods, scores.probabilities, scores.candidates, scores.unfamiliar
        )

    def _ask_model(self, gases: tuple[float, ...]) -> tuple[Opinion, Naming]:
        if not self._mineral or math.isnan(sum(gases[: len(KEY_GASES)])):
            return NO_OPINION, Naming(None)
        exact, pnn, bpnn, mask, unfamiliar = self.model.classify_one(gases)
        return (exact.index(max(exact)), pnn, bpnn, unfamiliar), _naming(exact, mask, unfamiliar)

    def _within_errors(self, gases: tuple[float, ...], errors: Sequence[float], unfamiliar: bool) -> Naming:
        mixes = _ERRORS * errors + [max(gas, 0.0) for gas in gases[: len(KEY_GASES)]]
        # One at a time, which spares the daemon the 3 MiB of the kernel for batches.
        chances = np.array([self.model.classify_one(mix)[0] for mix in mixes.tolist()], np.float32)
        mean = (chances.sum(axis=0) / len(mixes)).tolist()
        likelier = (sum(other for other in mean if other > chance) for chance in mean)
        return _naming(mean, sum(1 << place for place, ahead in enumerate(likelier) if ahead < COVERAGE), unfamiliar)


def _naming(exact: Sequence[float], candidates: int, unfamiliar: bool) -> Naming:
    rounded = [int(share * _PROBABILITY_STEPS + 0.5) / _PROBABILITY_STEPS for share in exact]
    places = _places(candidates)
    if len(places) > 1:
        places = sorted(places, key=exact.__getitem__, reverse=True)
    probabilities = dict(zip(FAULTS, rounded, strict=True))
    return Naming(FAULTS[places[0]], probabilities, [FAULTS[place] for place in places], unfamiliar)


def _gases(values: Sequence[float]) -> tuple[float, ...]:
    """Always the same type, since any other would be compiled afresh."""
    return tuple(map(float, values[: len(GASES)]))


@lru_cache(maxsize=1 << len(FAULTS))
def _places(mask: int) -> Sequence[int]:
    return tuple(place for place in range(len(FAULTS)) if mask >> place & 1)


@lru_cache(maxsize=1024)
def _method_words(answers: tuple[int, ...]) -> dict[str, str]:
    return {method: ANSWERS[answer] for method, answer in zip(METHODS, answers, strict=True) if answer != NO_ANSWER}
