"""Diagnoses as CSV, made a column at a time, since a row at a time takes several times as long."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import repeat
from typing import Final

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgephm.cli.diagnosers import Diagnosers
from edgephm.diagnosis.answers import ANSWERS, METHODS
from edgephm.diagnosis.diagnoser import Diagnoser, DiagnosisColumns
from edgephm.diagnosis.notes import note_words
from edgephm.outputs.text import csv_line
from edgephm.reading import FAULTS, FURTHER, INDEX, MONITORED, Invalid
from edgephm.sources.cells import spell_value
from edgephm.sources.files import Batch
from edgephm.times import DAY, iso

COLUMNS: Final = (
    *("row", "transformer", "time", *MONITORED, "status", "fault", "candidates"),
    *(f"p_{fault}" for fault in FAULTS),
    *(*METHODS, "unfamiliar", "notes", *FURTHER),
)

_Column = Iterable[bytes]

_STEPS: Final = 1000  # of a probability
_REMEMBERED: Final = 4096
_ENCODER: Final = msgspec.json.Encoder()
# The cell for each code. A table's last cell is what the code -1 finds.
_STATUSES: Final = np.array([b"", b"1", b"2", b"3"], object)
_FLAGS: Final = np.array([b"false", b"true"], object)
_ANSWERS: Final = np.array([answer.encode() for answer in (*ANSWERS, "")], object)
_PROBABILITIES: Final = np.array([*(b"%r" % (step / _STEPS) for step in range(_STEPS + 1)), b""], object)
# A list of candidates is coded as a number, whose digits are places in FAULTS, plus one.
_BASE: Final = len(FAULTS) + 1


def csv_pieces(batches: Iterable[Batch], fleet: Diagnosers) -> Iterator[bytes]:
    for count, batch in enumerate(batches):
        if not count:  # held back till now, so that a file that is refused prints nothing
            yield csv_line(COLUMNS).encode() + b"\n"
        shares = [_lines(share, diagnoser) for diagnoser, share in fleet.shares(batch)]
        yield from sorted(b"".join(shares).splitlines(keepends=True), key=_row_number) if shares[1:] else shares


def _row_number(line: bytes) -> int:
    return int(line[: line.index(b",")])


def _lines(batch: Batch, diagnoser: Diagnoser) -> bytes:
    diagnoses = diagnoser.diagnose_batch(batch.values, np.where(batch.doubtful_times, np.nan, batch.times))
    columns = [
        *(_numbers(batch.rows), map(_cell, batch.names), _times(batch.times)),
        *(_values(batch, quantity) for quantity in MONITORED),
        *_diagnosis_cells(diagnoses, batch.caveats),
        *(_values(batch, quantity) for quantity in FURTHER),
    ]
    return b"\n".join([*map(b",".join, zip(*columns, strict=False)), b""])


def _numbers(numbers: Iterable[float]) -> list[bytes]:
    """JSON spells a number as CSV does, and its encoder is several times as fast as `repr`."""
    return _ENCODER.encode_lines(numbers).split()


@lru_cache(_REMEMBERED)
def _cell(text: str) -> bytes:
    return csv_line([text]).encode() if text else b""


def _spelled(numbers: NDArray[np.number], spell: Callable[..., object]) -> NDArray[np.object_]:
    """Spell each distinct number once."""
    distinct, places = np.unique(numbers, return_inverse=True)
    spelled: NDArray[np.object_] = np.fromiter(map(spell, distinct.tolist()), object)[places]
    return spelled


def _times(times: NDArray[np.float64]) -> _Column:
    days, clocks = np.divmod(times, DAY)
    return list((_spelled(days, _date) + _spelled(clocks, _clock)).tolist())


@lru_cache(_REMEMBERED)
def _date(day: float) -> bytes:
    return b"" if math.isnan(day) else iso(day * DAY).partition("T")[0].encode()


@lru_cache(_REMEMBERED)
def _clock(seconds: float) -> bytes:
    return b"" if math.isnan(seconds) else b"T" + iso(seconds).partition("T")[2].encode()


def _values(batch: Batch, quantity: str) -> _Column:
    def spell(value: float | Invalid) -> bytes:
        spelled = spell_value(quantity, value)
        return _cell(spelled) if isinstance(spelled, str) else b"" if math.isnan(spelled) else _ENCODER.encode(spelled)

    values = batch.values[:, INDEX[quantity]]
    invalid = {row: found[quantity] for row, found in batch.invalid.items() if quantity in found}
    unusual = ~(values >= 0)
    if not invalid and np.isnan(values).all():
        return repeat(b"")
    if not unusual.any():
        return _numbers(values.data)
    cells = np.fromiter(_numbers(values.data), object)
    cells[unusual] = _spelled(values[unusual], spell)
    cells[np.searchsorted(batch.rows, list(invalid))] = np.fromiter(map(spell, invalid.values()), object)
    return list(cells.tolist())


def _diagnosis_cells(diagnoses: DiagnosisColumns, caveats: tuple[str, ...]) -> list[_Column]:
    steps = np.nan_to_num(diagnoses.probabilities.astype(np.float64) * _STEPS + 0.5, nan=-1).astype(np.intp)
    ranked = np.argsort(-diagnoses.probabilities, axis=1, kind="stable")
    candidates = ((diagnoses.candidates[:, None] >> ranked & 1) * (ranked + 1)) @ _BASE ** np.arange(len(FAULTS))
    columns = [
        *(_STATUSES[diagnoses.status], _ANSWERS[diagnoses.fault], _spelled(candidates, _candidates)),
        *_PROBABILITIES[steps.T],
        *(_ANSWERS[answers] for answers in diagnoses.methods.values()),
        *(_FLAGS[diagnoses.unfamiliar.astype(np.intp)], _spelled(diagnoses.notes, partial(_notes, caveats))),
    ]
    return [column.tolist() for column in columns]


@lru_cache(_REMEMBERED)
def _candidates(code: int) -> bytes:
    digits = (code // _BASE**place % _BASE for place in range(len(FAULTS)))
    return _cell(" ".join(FAULTS[digit - 1] for digit in digits if digit))


@lru_cache(_REMEMBERED)
def _notes(caveats: tuple[str, ...], notes: int) -> bytes:
    return _cell(" ".join([*note_words(notes), *caveats]))
