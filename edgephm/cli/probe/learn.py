"""`edgephm probe --learn`: one observation of a monitor, added to those that earlier runs have noted."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from edgephm.cli.options import Format
from edgephm.cli.printing import print_records
from edgephm.cli.probe.report import in_words, say
from edgephm.cli.progress import Progress
from edgephm.config.inputs import ModbusSettings, split_input
from edgephm.config.modbus import is_profile_path
from edgephm.config.section import validated
from edgephm.config.settings import Settings
from edgephm.errors import InputError
from edgephm.reading import GASES, LABELS
from edgephm.sources.contract import rating_of
from edgephm.sources.modbus.failures import RequestError
from edgephm.sources.modbus.learn.deciding import Decision, Hints, decide, not_found
from edgephm.sources.modbus.learn.display import DisplayedValue, parse_display
from edgephm.sources.modbus.learn.fitting import Observation, fits_of
from edgephm.sources.modbus.learn.survey import (
    DEFAULT_RANGE,
    LONGEST_REQUEST,
    ReadBlock,
    SurveyReader,
    parse_ranges,
    survey,
)
from edgephm.sources.modbus.learn.writing import profile_text
from edgephm.sources.modbus.monitor import ModbusMonitor, resolve
from edgephm.sources.modbus.port import Port
from edgephm.sources.modbus.probe.line import line_mistake
from edgephm.sources.modbus.probe.trial import try_reading
from edgephm.sources.modbus.profile import TEMPLATE, Profile, RegisterSpan
from edgephm.times import MINUTE, spoken

GENTLE_PAUSE = 0.05  # seconds between requests
DISPLAY_HOLDS_FOR = 2 * MINUTE  # over longer, the monitor may well measure again
_TURNAROUND, _BITS_A_REFUSAL, _BITS_A_REGISTER = 0.01, 150, 22
_MOST_OBSERVATIONS = 20
_WITHOUT_ACETYLENE = "Without C2H2, arcing raises no alarm until other gases show it, and no method can name a fault."


@dataclass(frozen=True)
class LearnRequest:
    words: list[str]  # the input's name, if there is a choice, and the display
    ranges: list[str]
    hints: Hints
    decimal: str | None
    output: Path | None
    partial: bool
    overwrite: bool
    afresh: bool


class _Notes(msgspec.Struct):
    place: str
    ranges: list[RegisterSpan]
    requests: list[RegisterSpan] = []  # that the device serves
    observations: list[Observation] = []


def learn_profile(settings: Settings, request: LearnRequest) -> bool:
    """Return whether a profile was written."""
    name, table, typed = _input(settings, request.words)
    shown = parse_display(typed, request.decimal, rating_of(settings, name))
    path = request.output or Path(table.profile)
    if not (request.output or is_profile_path(table.profile)):
        raise InputError(f'{name} has a built-in profile; give --output FILE, or set profile = "my-monitor.toml"')
    if path.exists() and not request.overwrite:
        raise InputError(f"{path} exists; give --overwrite to replace it, or --output FILE")
    notes_path = path.with_name(f"{path.name}.learning")
    notes = _notes(notes_path, table.place, request)
    _require_the_same_units(shown, notes.observations)
    _save(notes_path, msgspec.json.encode(notes))  # before the wait, so that a folder that is not writable costs none
    line = {"profile": str(TEMPLATE), "quantities": [], "request_pause": table.request_pause or GENTLE_PAUSE}
    [monitor] = resolve({name: table.model_copy(update=line)})
    say(f"{name}: {monitor}, {monitor.line}" if monitor.endpoint.is_serial else f"{name}: {monitor}")
    with Port() as port:
        read = SurveyReader(port, monitor)
        try:
            unfound = _observe(read, monitor, notes, shown)
            _save(notes_path, msgspec.json.encode(notes))
            if not (notes.observations or unfound):
                say(f"Now give the display's values, as in: edgephm probe --learn {name} h2=12.3 co=301")
                return False
            decision = decide(notes.observations, notes.ranges, request.hints, lambda span: read(span) is not None)
        except RequestError as error:
            _explain(port, monitor, error)
            return False
        decision.open |= unfound
        decision.settled = {quantity: fit for quantity, fit in decision.settled.items() if quantity not in unfound}
        for quantity, why in decision.open.items():
            say(f"{LABELS[quantity]} {why}", "  open: ")
        is_usable = bool(decision.settled.keys() & GASES or (decision.settled and split_input(name)[1]))
        if not is_usable or (decision.open and not request.partial):
            _say_how_to_go_on(decision, is_usable, notes_path)
            return False
        if not (text := _tried(port, monitor, settings, table, decision, notes)):
            return False
    _save(path, text.encode(), overwrite=request.overwrite)
    say(f"\nWrote {path}. Check now that the display agrees with these values: if not, it measured meanwhile.")
    if decision.open:
        say(f"It does NOT read {_listed(decision.open)}. To go on later, add --overwrite, which loses any edits.")
    else:
        notes_path.unlink()
    if "c2h2" in decision.open:
        say(f"{_WITHOUT_ACETYLENE} A comment in the profile says how to add it from the manual.", "  warning: ")
    elif "c2h2" not in decision.settled and decision.settled.keys() & {"ch4", "c2h4", "c2h6"}:
        say(f"{_WITHOUT_ACETYLENE} If the display has it, even at zero, learn again with c2h2 too.", "  warning: ")
    return True


def _input(settings: Settings, words: list[str]) -> tuple[str, ModbusSettings, str]:
    inputs = settings.inputs_by("modbus")
    if words and words[0] in inputs:
        return words[0], inputs[words[0]], " ".join(words[1:])
    if not inputs:
        raise InputError('first give the monitor a [transformers.NAME.modbus], with a url and profile = "mine.toml"')
    if len(inputs) > 1:
        raise InputError(f"say first which input to learn: {', '.join(inputs)}")
    [(name, table)] = inputs.items()
    return name, table, " ".join(words)


def _notes(path: Path, place: str, request: LearnRequest) -> _Notes:
    fresh = _Notes(place, parse_ranges(request.ranges or [DEFAULT_RANGE]))
    if request.afresh or not path.exists():
        return fresh
    try:
        notes = msgspec.json.decode(path.read_bytes(), type=_Notes)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot go on from {path} ({error}); start again with --afresh") from None
    if notes.place == place and (notes.ranges == fresh.ranges or not request.ranges):
        return notes
    if notes.observations:
        other = notes.place if notes.place != place else "another --range"
        raise InputError(f"the measurements in {path} are of {other}; start again with --afresh")
    return fresh


def _require_the_same_units(shown: dict[str, DisplayedValue], observations: list[Observation]) -> None:
    for quantity, now in shown.items():
        for before in (observed.shown[quantity] for observed in observations if quantity in observed.shown):
            if before.unit != now.unit and not (before.is_blank or now.is_blank):
                raise InputError(f"{quantity} was given as {before.text} before; give {now.text} in the same unit")


def _save(path: Path, content: bytes, overwrite: bool = True) -> None:
    draft = path.with_name(f"{path.name}.new")
    try:
        if not overwrite:
            path.touch(exist_ok=False)
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _observe(
    read: SurveyReader, monitor: ModbusMonitor, notes: _Notes, shown: dict[str, DisplayedValue]
) -> dict[str, str]:
    """Note an observation, less the values that fit nothing: they may be mistyped. Return why, for each."""
    if not notes.requests:
        began = time.monotonic()
        blocks = _survey(read, monitor, notes.ranges)
        notes.requests = [span for span, _ in blocks]
        if not blocks:
            raise InputError(f"{monitor} refuses every address in the range; give another --range")
        if time.monotonic() - began > DISPLAY_HOLDS_FOR:
            say("That took long enough for the display to change. The next run reads only the registers that exist.")
            return {}
    elif shown:
        say(f"Reading the same registers again takes about {spoken(_seconds(monitor, notes.requests))}.")
        blocks = [(span, words) for span in notes.requests if (words := read(span))]
    if not shown:
        return {}
    observations = [*notes.observations[1 - _MOST_OBSERVATIONS :], Observation(dict(shown), blocks)]
    seen = {
        quantity: [observed.shown[quantity] for observed in observations if quantity in observed.shown]
        for quantity in shown
    }
    unfound = {
        quantity: not_found(its)
        for quantity, its in seen.items()
        if not (fits_of(quantity, observations) or all(each.is_blank for each in its))
    }
    for quantity in unfound:
        del observations[-1].shown[quantity]
    notes.observations = observations if observations[-1].shown else notes.observations
    return unfound


def _seconds(monitor: ModbusMonitor, requests: list[RegisterSpan]) -> float:
    bits = sum(_BITS_A_REFUSAL + _BITS_A_REGISTER * span.size for span in requests)
    on_the_wire = 0 if monitor.endpoint.framing == "tcp" else bits / monitor.profile.baud
    return math.ceil(len(requests) * (monitor.profile.request_pause + _TURNAROUND) + on_the_wire)


def _survey(read: SurveyReader, monitor: ModbusMonitor, ranges: list[RegisterSpan]) -> list[ReadBlock]:
    longest, total = min(LONGEST_REQUEST, monitor.profile.max_registers), sum(span.size for span in ranges)
    best = _seconds(monitor, [RegisterSpan(0, 0, longest)] * math.ceil(total / longest))
    worst = _seconds(monitor, [RegisterSpan(0, 0, 0)] * 2 * total)
    say(
        f"Reading {total:,} addresses takes about {spoken(best)}, or up to {spoken(worst)} if the monitor refuses "
        "those that it does not use, and longer if it ignores them. A narrower --range is quicker."
    )
    with Progress() as progress:
        progress.begin("Reading registers", total)
        return [block for span in ranges for block in survey(read, span, longest, progress.advance)]


def _explain(port: Port, monitor: ModbusMonitor, error: RequestError) -> None:
    say(str(error), "  failed: ")
    if (trial := try_reading(port, monitor)).failure:
        say(line_mistake(port, trial, trial.failure, ()), "  hint: ")
    say(
        "Some monitors ignore a request for unused addresses: then start at a used one, as in --range 4:100-139.",
        "  hint: ",
    )


def _listed(quantities: Iterable[str]) -> str:
    return ", ".join(LABELS[quantity] for quantity in quantities)


def _say_how_to_go_on(decision: Decision, is_usable: bool, notes_path: Path) -> None:
    if decision.settled:
        say(f"{_listed(decision.settled)}.", "  settled: ")
    if not decision.open:
        say("A transformer's monitor must give a gas; an instrument for other quantities goes in `inputs`.")
    if is_usable and decision.open.keys() == {"c2h2"}:
        advice = "Healthy oil may never have any: then use --partial, and fill in its line from the manual."
        say(f"{_WITHOUT_ACETYLENE} {advice}", "  warning: ")
    say(
        f"\nNo profile yet. This is kept in {notes_path}: run the command again with the values of a later measurement."
        + (" To write what is settled and leave out the rest, add --partial." if is_usable else "")
    )


def _tried(
    port: Port, monitor: ModbusMonitor, settings: Settings, table: ModbusSettings, decision: Decision, notes: _Notes
) -> str | None:
    """Return the profile, once it has been polled as the daemon would poll it."""
    keys = {"unit": monitor.unit} | table.overrides()
    for limit in ({}, {"max_registers": max(2, *(span.size for span in notes.requests))}):
        text = profile_text(decision, notes.observations, keys | limit)
        profile = validated(Profile, msgspec.toml.decode(text), Path("the learned profile"))
        learned = replace(monitor, profile=profile.rated(rating_of(settings, monitor.name)))
        trial = try_reading(port, learned.varied(request_pause=monitor.profile.request_pause))
        refusal = trial.failure or next((reply for reply in trial.replies.values() if isinstance(reply, str)), None)
        if not refusal:
            rows = [
                entry._asdict() | {"type": profile.values[entry.name].type, "value": in_words(entry.name, entry.value)}
                for entry in trial.entries()
            ]
            print()
            print_records(rows, Format.TABLE, ("name", "function", "address", "type", "registers", "value"))
            return text
    say(f"The learned profile could not be polled, so it is not written: {refusal}", "  failed: ")
    return None
