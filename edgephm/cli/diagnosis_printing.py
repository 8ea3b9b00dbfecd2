"""Prints the diagnoses of a file's rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from msgspec import structs

from edgephm.cli.diagnosers import Diagnosers
from edgephm.cli.diagnosis_csv import csv_pieces
from edgephm.cli.options import Format
from edgephm.cli.printing import print_lines, print_records, write
from edgephm.diagnosis import notes
from edgephm.diagnosis.answers import MEANINGS, METHOD_NAMES
from edgephm.outputs.text import printable
from edgephm.reading import FURTHER, KEY_GASES, LABELS, QUANTITY
from edgephm.records.diagnosis import Diagnosis
from edgephm.sources.files import Batch

_STATUS_WORDS = {1: "gas levels are typical", 2: "some gas is above its typical level", 3: "some gas is high"}
_REMARKS = {
    notes.note_words(note)[0]: remark
    for note, remark in {
        notes.ACETYLENE: "acetylene is high",
        notes.TWO_FAULTS: "maybe two faults: discharge and heat",
        notes.MIXED: "discharge and heat",
        notes.EITHER_DISCHARGE: "D1 or D2: treat as arcing",
        notes.UNFAMILIAR: "unfamiliar mix",
        notes.SHARED_OIL: "maybe the tap changer",
        notes.TAP_CHANGER_LEAK: "maybe the tap changer",
        notes.STRAY_GASSING: "maybe stray gassing",
        notes.PAPER_IN_FAULT: "involves paper",
    }.items()
}


def print_diagnoses(batches: Iterable[Batch], fleet: Diagnosers, output: Format) -> None:
    if output is Format.CSV:
        write(csv_pieces(batches, fleet))
    elif output is Format.JSONL:
        print_records((diagnosis for batch in batches for diagnosis in _diagnoses(batch, fleet)), output, ())
    else:
        _print_for_a_person(batches, fleet)


def _diagnoses(batch: Batch, fleet: Diagnosers) -> Iterator[Diagnosis]:
    for reading in batch.readings():
        diagnosis = fleet.diagnoser(reading.transformer).diagnose(reading)
        yield structs.replace(diagnosis, notes=[*diagnosis.notes, *batch.caveats]) if batch.caveats else diagnosis


def _print_for_a_person(batches: Iterable[Batch], fleet: Diagnosers) -> None:
    """One diagnosis is told in full; several get a line each. The file's caveats follow, once."""
    caveats: list[str] = []

    def numbered() -> Iterator[tuple[int, Diagnosis]]:
        for batch in batches:
            caveats[:] = batch.caveats
            yield from zip(batch.rows, _diagnoses(replace(batch, caveats=()), fleet), strict=True)

    diagnoses = numbered()
    first, *second = islice(diagnoses, 2)
    if second:
        lines = (_line(row, diagnosis) for row, diagnosis in chain([first], second, diagnoses))
        print_records(lines, Format.TABLE, list(_line(*first)))
    else:
        print_lines(f"{topic:<20}{printable(words)}" for topic, words in _in_full(first[1]) if words)
    print_lines(map(printable, caveats))


def _line(row: int, diagnosis: Diagnosis) -> dict[str, object]:
    fault, methods = diagnosis.fault, diagnosis.methods
    return {
        "row": row,
        "transformer": diagnosis.transformer,
        "time": diagnosis.time,
        **{gas: _value(diagnosis, gas) for gas in KEY_GASES},
        "status": diagnosis.status,
        "fault": fault or "none",
        "probability": diagnosis.probabilities[fault] if fault and diagnosis.probabilities else None,
        "candidates": fault and diagnosis.candidates,
        "triangle": fault and (methods.get("triangle1") or methods.get("triangle3")),
        "remark": _doubts(diagnosis) if fault else _unnamed_fault(diagnosis),
    }


def _doubts(diagnosis: Diagnosis) -> str | None:
    """Say where the fault's name is not the whole story."""
    return "; ".join(_REMARKS[note] for note in diagnosis.notes if note in _REMARKS) or None


def _unnamed_fault(diagnosis: Diagnosis) -> str | None:
    """Say why high gas has no fault's name, so that `none` is not read as healthy."""
    high = not diagnosis.fault and diagnosis.status != 1
    return diagnosis.notes[0] if high and diagnosis.notes else None


def _value(diagnosis: Diagnosis, quantity: str) -> float | str | None:
    if quantity in (diagnosis.invalid or ()):
        return "invalid"
    return (
        f"<{diagnosis.below[quantity]:g}"
        if diagnosis.below and quantity in diagnosis.below
        else diagnosis.gases.get(quantity)
    )


def _in_full(diagnosis: Diagnosis) -> Iterator[tuple[str, str | None]]:
    fault, status = diagnosis.fault, diagnosis.status
    yield "Transformer", diagnosis.transformer
    yield "Time", diagnosis.time.isoformat().replace("+00:00", "Z") if diagnosis.time else None
    shown = {name: f"{LABELS[name]} {_value(diagnosis, name)}".removesuffix(".0") for name in diagnosis.gases}
    yield "Gases", ", ".join(words for name, words in shown.items() if name not in FURTHER)
    for topic, group in (("Load and heat", "operating"), ("Oil tests", "oil test")):
        names = (name for name in FURTHER if name in shown and QUANTITY[name].group == group)
        yield (
            topic,
            ", ".join(shown[name] + f" {QUANTITY[name].unit}" * (diagnosis.gases[name] is not None) for name in names),
        )
    yield "IEEE status", f"{status}: {_STATUS_WORDS[status]}" if status else None
    yield "Fault", f"{fault}: {diagnosis.fault_words}" if fault else "none named"
    if fault:  # every method names something for healthy oil too, which would only mislead
        chances = diagnosis.probabilities or {}
        yield "Candidates", ", ".join(f"{name} {chances[name]:.0%}" for name in diagnosis.candidates or ())
        for method, answer in diagnosis.methods.items():
            yield METHOD_NAMES[method], f"{answer}: {MEANINGS[answer].words}" if answer in MEANINGS else answer
    for note in diagnosis.notes:
        yield "Note", note
