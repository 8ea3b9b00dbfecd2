"""Laboratory files, for any number of transformers: how one is understood, and then its import, whole or not at all."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Final, NamedTuple

import msgspec
from django.db import transaction

from edgephm.config.asset import Nameplate
from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.fleet.messages import is_name
from edgephm.health.timeline import in_the_past, refuse_the_future
from edgephm.hub import models, project
from edgephm.hub.data import commands, histories
from edgephm.hub.laboratory.matching import How, NameIndex
from edgephm.hub.laboratory.transformers import AT_ONCE, LabEditor, LabTransformer, StoredReading, stored_readings
from edgephm.reading import ORIGINS, Origin, Reading, values_of
from edgephm.records.command import Command
from edgephm.records.event import Action, Event
from edgephm.records.logbook import known_values
from edgephm.sources.files import Log, Readings, open_log
from edgephm.sources.files.field_columns import as_name
from edgephm.sources.files.nameplates import Facts
from edgephm.sources.files.typed import typed_values
from edgephm.store.packing import pack_values, what_it_adds
from edgephm.times import as_datetime

MOST_TRANSFORMERS: Final = 50_000  # in one file
MOST_READINGS: Final = 50_000  # of one of them
MOST_SENT: Final = 500  # samples of one that has a gateway
_MOST_REMARKS: Final = 200

_Stored = Mapping[tuple[str, str], list[StoredReading]]  # by gateway and name


@dataclass(slots=True)
class FileTransformer:
    """One of a file's transformers."""

    in_file: str  # what the file calls it
    gateway: str
    transformer: str
    how: How
    has_gateway: bool  # so its samples travel as commands
    readings: int
    origins: list[Origin]
    first: datetime
    last: datetime
    nameplate: Facts  # as the file has it
    new: int = 0  # of its readings
    candidates: list[str] = field(default_factory=list)  # GATEWAY/NAME, if its name is ambiguous
    problem: str | None = None  # why it cannot be imported


@dataclass
class ImportPlan:
    found: list[FileTransformer]
    remarks: list[str]  # which columns were taken, and every bad row
    caveats: tuple[str, ...]  # what was left out, or may be another transformer's
    events: list[Event] = field(default_factory=list)  # those that the import announced

    @property
    def new(self) -> int:
        return sum(each.new for each in self.found)

    @property
    def problems(self) -> list[str]:
        return [f"{each.in_file[:100]}: {each.problem}" for each in self.found if each.problem]


class _Difference(NamedTuple):
    new: list[Reading]
    misfiled: list[Reading]  # stored under the other origin


def plan(path: Path, options: FileOptions, now: float, chosen: Mapping[str, str] | None = None) -> ImportPlan:
    """Change nothing. `chosen` gives GATEWAY/NAME for some of the file's names. Raises InputError for a bad file."""
    with _opened(path, options, now, chosen or {}) as (planned, series):
        for some in _batches(planned):
            _compare(some, series, _stored(some, series, now), now)
    return planned


def commit(
    path: Path,
    options: FileOptions,
    by: str,
    now: float,
    chosen: Mapping[str, str] | None = None,
    skip_problems: bool = False,
    advance: Callable[[float], None] = lambda share: None,
) -> ImportPlan:
    """Import what is new. Unless `skip_problems`, one transformer that cannot be imported stops all."""
    with _opened(path, options, now, chosen or {}) as (planned, series), transaction.atomic():
        if (problems := planned.problems) and not skip_problems:
            more = f" ({len(problems) - 1:,} more have a problem)" if problems[1:] else ""
            raise InputError(f"nothing was imported. {problems[0]}{more}")
        editor = LabEditor()
        for some in _batches(planned):
            planned.events += _import(editor, some, series, by, now, is_refiling=bool(options.origin))
            advance(len(some) / len(planned.found))
    return planned


def _import(
    editor: LabEditor,
    some: list[FileTransformer],
    series: Mapping[str, Readings],
    by: str,
    now: float,
    is_refiling: bool,
) -> list[Event]:
    """Import one batch, and return the events that it announces."""
    stored = _stored(some, series, now)
    news = _compare(some, series, stored, now)
    for each in some:
        if each.has_gateway and each.new:
            _send(each, news[each.in_file].new, by, now)
    changed = [each for each in some if not each.has_gateway and (each.new or is_refiling)]
    own = {each.transformer: stored[each.gateway, each.transformer] for each in changed}
    loaded = editor.load(own.keys(), own)
    for name, under_its_names in groupby(changed, attrgetter("transformer")):
        for each in under_its_names:
            new, misfiled = news[each.in_file]
            _describe(loaded[name], each, by, now)
            _load(editor, loaded[name], new)
            if misfiled and is_refiling:
                _refile(editor, loaded[name], misfiled, by, now)
        loaded[name].assess(now)
    editor.save()
    return [event for transformer in loaded.values() for event in transformer.events if not event.historic]


@contextmanager
def _opened(
    path: Path, options: FileOptions, now: float, chosen: Mapping[str, str]
) -> Iterator[tuple[ImportPlan, Mapping[str, Readings]]]:
    hub, remarks = project.current(), list[str]()
    chosen = {as_name(given): choice for given, choice in chosen.items()}

    def tell(remark: str) -> None:
        options.tell(remark)
        if len(remarks) < _MOST_REMARKS:
            remarks.append(remark)

    with open_log(path, replace(options.configured(hub.zone, _ratings()), tell=tell), with_nameplates=True) as log:
        if not log.named:
            raise InputError("the file does not name its transformer; give its name (--transformer)")
        if len(log.readings) > MOST_TRANSFORMERS:
            raise InputError(f"the file has over {MOST_TRANSFORMERS:,} transformers; split it")
        if strays := chosen.keys() - log.readings.keys():
            raise InputError(f"the file has no transformer {min(strays)[:64]!r}")
        yield ImportPlan(_matched(log, chosen, now), remarks, log.caveats), log.readings


def _matched(log: Log[Readings], chosen: Mapping[str, str], now: float) -> list[FileTransformer]:
    index = NameIndex(project.current().gateway, chosen)
    gateways = {each.name: each for each in models.Gateway.objects.filter(is_hub=False).defer("report")}
    found = [_found(own, log.nameplates[name], index, gateways, now) for name, own in log.readings.items()]
    _keep_apart(found)
    return found


def _ratings() -> dict[str, Nameplate]:
    """Each rating is validated once, since a fleet has few."""
    rated = models.LabState.objects.filter(asset__has_any_keys=["mva", "amps"])
    nameplate = cache(lambda kv, mva, amps: Nameplate(kv=kv, mva=mva, amps=amps))
    return {
        name: nameplate(asset.get("kv"), asset.get("mva"), asset.get("amps"))
        for name, asset in rated.values_list("transformer__name", "asset").iterator()
    }


def _found(
    readings: Readings, nameplate: Facts, index: NameIndex, gateways: dict[str, models.Gateway], now: float
) -> FileTransformer:
    last, (how, candidates) = readings.last_time, index.match(readings.name, str(nameplate.get("site", "")))
    refuse_the_future(readings.name, last, now)
    (gateway, name), span = candidates[0], (as_datetime(readings.first_time), as_datetime(last))
    found = FileTransformer(
        readings.name, gateway, name, how, gateway in gateways, len(readings), readings.origins, *span, nameplate
    )
    if candidates[1:]:
        found.candidates = ["/".join(each) for each in candidates[:20]]
        found.problem = f"it could be {' or '.join(found.candidates[:3])}; say which (--match NAME=GATEWAY/NAME)"
    elif not is_name(name):
        found.problem = "its name has over 64 characters; give it a shorter one (--match NAME=GATEWAY/NAME)"
    elif found.has_gateway and (found.origins != ["lab"] or found.readings > MOST_SENT):
        found.problem = f"only up to {MOST_SENT} laboratory samples are sent to a gateway; import it on {gateway}"
    elif found.has_gateway:
        found.problem = commands.why_not(gateways[gateway], "sample")
    elif found.readings > MOST_READINGS:
        found.problem = f"it has over {MOST_READINGS:,} readings, as only a monitor gives; import it on a gateway"
    return found


def _keep_apart(found: list[FileTransformer]) -> None:
    """`Bay 1/2` and `Bay 1+2` come to the same name, and may well be two transformers."""
    first: dict[tuple[str, str], FileTransformer] = {}
    for each in found:
        if each.how in ("new", "name") and not each.problem:
            other = first.setdefault((each.gateway, each.transformer), each)
            if other is not each:
                each.problem = (
                    f"it and {other.in_file[:64]} would both be {each.gateway}/{each.transformer}; "
                    "give it that name or another (--match NAME=GATEWAY/NAME)"
                )


def _batches(planned: ImportPlan) -> Iterator[list[FileTransformer]]:
    """Those of one transformer stay together, and no batch has too many readings."""
    by_transformer = defaultdict(list)
    for each in planned.found:
        if not each.problem:
            by_transformer[each.gateway, each.transformer].append(each)
    batch: list[FileTransformer] = []
    size = 0
    for same in by_transformer.values():
        batch += same
        size += sum(each.readings for each in same)
        if len(batch) >= AT_ONCE or size >= MOST_READINGS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _compare(
    some: list[FileTransformer], series: Mapping[str, Readings], stored: _Stored, now: float
) -> dict[str, _Difference]:
    """Set each one's count of new readings, and return how it differs from what is stored."""
    known: dict[tuple[str, str], dict[float, list[StoredReading]]] = defaultdict(lambda: defaultdict(list))
    for key, rows in stored.items():
        for row in rows:
            known[key][row.reading.time].append(row)
    differences = {}
    for each in some:
        by_time, new, misfiled = known[each.gateway, each.transformer], [], []
        for given in in_the_past(series[each.in_file], now):
            reading, same = msgspec.structs.replace(given, transformer=each.transformer), None
            if at_that_time := by_time[given.time]:
                by_values = {pack_values(row.reading.values): row for row in at_that_time}
                if not (same := by_values.get(pack_values(reading.values))):
                    reading = what_it_adds(reading, list(by_values))
                    same = by_values.get(pack_values(reading.values))
            if not same:
                at_that_time.append(StoredReading(0, reading))
                new.append(reading)
            elif same.reading.origin != reading.origin and not same.is_voided:
                misfiled.append(reading)
        each.new, differences[each.in_file] = len(new), _Difference(new, misfiled)
    return differences


def _stored(some: list[FileTransformer], series: Mapping[str, Readings], now: float) -> _Stored:
    """All that the hub's own transformers have; and of a gateway's, what it has or will have at the file's times."""
    numbers = dict(models.Gateway.objects.filter(name__in={each.gateway for each in some}).values_list("name", "id"))
    keys = {each.in_file: (numbers.get(each.gateway, 0), each.transformer) for each in some}
    ids = {key: number for key, (number,) in histories.by_name("hub_history", set(keys.values()), "id").items()}
    own = {ids[key]: key[1] for each in some if not each.has_gateway and (key := keys[each.in_file]) in ids}
    by_history = stored_readings(own)
    stored: _Stored = defaultdict(list)
    for each in some:
        history, rows = ids.get(keys[each.in_file], 0), stored[each.gateway, each.transformer]
        if each.has_gateway:
            times = [reading.time for reading in series[each.in_file]]
            rows += [*stored_readings({history: each.transformer}, times)[history], *_on_their_way(each, now)]
        else:
            rows[:] = by_history[history]
    return stored


def _on_their_way(found: FileTransformer, now: float) -> Iterator[StoredReading]:
    """Samples that a gateway has been sent, and that may not have come back in its journal."""
    sent = models.Command.objects.filter(transformer__gateway__name=found.gateway, transformer__name=found.transformer)
    for record in (sent.filter(outcome=None) | sent.filter(outcome="done")).filter(expires__gte=now).values("record"):
        command = msgspec.json.decode(record["record"], type=Command)
        if command.action == "sample" and command.at and command.values:
            try:
                values, _ = values_of(typed_values(command.values))
            except InputError:  # so the gateway will refuse it
                continue
            yield StoredReading(0, Reading(found.transformer, command.at.timestamp(), values, "lab"))


def _send(found: FileTransformer, samples: list[Reading], by: str, now: float) -> None:
    orders = []
    for sample in samples:
        if values := commands.spell_values(known_values(sample)):
            orders.append(commands.command_of(by, "sample", now, at=as_datetime(sample.time), values=values))
    rows = models.Transformer.objects.select_related("gateway")
    commands.queue(rows.get(gateway__name=found.gateway, name=found.transformer), orders, now)


def _describe(transformer: LabTransformer, found: FileTransformer, by: str, now: float) -> None:
    """A file only fills in what nobody has said yet."""
    facts = dict(found.nameplate)
    if found.how == "new" and found.in_file != transformer.name and found.in_file.isprintable():
        facts["description"] = " ".join(found.in_file.split())[:200]
    transformer.describe(facts | transformer.state.asset, by, now)


def _load(editor: LabEditor, transformer: LabTransformer, new: list[Reading]) -> None:
    transformer.tracker.hold(new, editor.gateway.place)
    for reading in new:
        transformer.file(reading)


def _refile(editor: LabEditor, transformer: LabTransformer, misfiled: list[Reading], by: str, now: float) -> None:
    origin, times = misfiled[0].origin, [reading.judged_time for reading in misfiled]
    transformer.tracker.withdraw(ORIGINS[origin == "monitor"], min(times), max(times), by)
    transformer.tracker.hold(misfiled, editor.gateway.place)
    transformer.correct([(reading, False) for reading in misfiled])
    period = {"at": as_datetime(min(times)), "until": as_datetime(max(times))}
    about = {"origin": origin, "count": len(misfiled)}
    details = {"action": "refile", "transformer": transformer.name, "by": by, "time": as_datetime(now)}
    transformer.log(msgspec.convert(details | period | about, Action))
