"""Diagnoses as CSV, made a column at a time, since a row at a time would take ten times as long."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Final

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgephm.cli.fleet import Fleet
from edgephm.cli.printing import csv_line
from edgephm.diagnosis.answers import ANSWERS, METHODS
from edgephm.diagnosis.diagnoser import Diagnoser, Findings
from edgephm.diagnosis.notes import note_words
from edgephm.reading import FAULTS, QUANTITIES
from edgephm.sources.cells import spell_value
from edgephm.sources.files import Batch
from edgephm.times import DAY, iso

COLUMNS: Final = (
    *("row", "transformer", "time", *QUANTITIES, "status", "fault", "candidates"),
    *(f"p_{fault}" for fault in FAULTS),
    *(*METHODS, "unfamiliar", "notes"),
)

_BELOW_LIMIT: Final = re.compile(rb"-(?<!e-)(?=[^,\]]*,)")  # any minus sign but the last column's, the temperature
_STEPS: Final = 1000  # of a probability
# The cell for each code, with its comma. Each table ends in an empty cell, which the code -1 finds.
_STATUSES: Final = np.array([b",", b"1,", b"2,", b"3,"])
_ANSWERS: Final = np.array([f"{answer},".encode() for answer in (*ANSWERS, "")])
_PROBABILITIES: Final = np.array([*(f"{step / _STEPS},".encode() for step in range(_STEPS + 1)), b","])
_CANDIDATES: Final = np.array([*(f"{fault} ".encode() for fault in FAULTS), b""])
_TRUTHS: Final = np.array([b"false,", b"true,"])


def csv_pieces(batches: Iterable[Batch], fleet: Fleet) -> Iterator[bytes]:
    header = csv_line(COLUMNS).encode() + b"\n"
    for batch in batches:
        shares = [(share.rows, _lines(share, diagnoser)) for diagnoser, share in fleet.shares(batch)]
        lines = shares[0][1]
        if shares[1:]:
            lines = [line for _, line in sorted(pair for share in shares for pair in zip(*share, strict=True))]
        yield header + b"\n".join([*lines, b""])
        header = b""  # held back till now, so that a file that is refused prints nothing


def _lines(batch: Batch, diagnoser: Diagnoser) -> list[bytes]:
    findings = diagnoser.diagnose_batch(batch.values, np.where(batch.doubtful_times, np.nan, batch.times))
    columns = (
        msgspec.json.encode(list(batch.rows))[1:-1].split(b","),
        map(_name, batch.names),
        _times(batch.times),
        _values(batch),
        _verdicts(findings),
        map(_notes, findings.notes.tolist()),
    )
    return list(map(b",".join, zip(*columns, strict=True)))


@lru_cache(maxsize=4096)
def _name(name: str) -> bytes:
    return csv_line([name]).encode() if name else b""


@lru_cache(maxsize=4096)
def _notes(notes: int) -> bytes:
    return csv_line([" ".join(note_words(notes))]).encode() if notes else b""


def _times(times: NDArray[np.float64]) -> list[bytes]:
    days, clocks = np.divmod(times, DAY)
    split = len("2026-03-01")
    dates = _spelled(days, lambda day: iso(day * DAY)[:split])
    return _side_by_side([dates, _spelled(clocks, lambda clock: iso(clock)[split:])]).split(b"\n")[:-1]


def _spelled(numbers: NDArray[np.float64], spell: Callable[[float], str]) -> NDArray[np.bytes_]:
    distinct, places = np.unique(numbers, return_inverse=True)
    return np.array([spell(number) if number == number else "" for number in distinct.tolist()], np.bytes_)[places]


def _values(batch: Batch) -> list[bytes]:
    """JSON's numbers are CSV's too, and its encoder is the fastest at hand."""
    text = _BELOW_LIMIT.sub(b"<", msgspec.json.encode(batch.values.tolist())).translate(None, b"null")
    lines = text.removeprefix(b"[[").removesuffix(b"]]").split(b"],[")
    for index in np.flatnonzero(np.isin(batch.rows, list(batch.invalid))).tolist() if batch.invalid else ():
        values = {
            name: value for name, value in zip(QUANTITIES, batch.values[index].tolist(), strict=True) if value == value
        }
        values |= batch.invalid[batch.rows[index]]
        lines[index] = csv_line(
            spell_value(name, values[name]) if name in values else None for name in QUANTITIES
        ).encode()
    return lines


def _verdicts(findings: Findings) -> list[bytes]:
    steps = np.nan_to_num(findings.probabilities.astype(np.float64) * _STEPS + 0.5, nan=-1).astype(np.intp)
    ranked = np.argsort(-findings.probabilities, axis=1, kind="stable")
    candidates = np.where(findings.candidates[:, None] >> ranked & 1, ranked, -1)
    columns = [
        _STATUSES[findings.status],
        _ANSWERS[findings.fault],
        _CANDIDATES[candidates],
        np.full(len(steps), b","),
        _PROBABILITIES[steps],
        *(_ANSWERS[answers] for answers in findings.methods.values()),
        _TRUTHS[findings.unfamiliar.astype(np.intp)],
    ]
    return _side_by_side(columns).replace(b" ,", b",").split(b",\n")[:-1]


def _side_by_side(columns: Sequence[NDArray[np.bytes_]]) -> bytes:
    """Join columns of text into lines. NumPy pads each cell with zeros, which are then taken out."""
    count = len(columns[0])
    cells = [column.reshape(count, -1).view(np.uint8) for column in (*columns, np.full(count, b"\n"))]
    return np.hstack(cells).tobytes().translate(None, b"\0")
