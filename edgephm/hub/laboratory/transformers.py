"""Laboratory-only transformers, taken out of the database to be judged and put back."""

import secrets
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Final, NamedTuple

import msgspec
from django.db import transaction
from msgspec import Raw

from edgephm.config.asset import Asset
from edgephm.config.settings import Settings, TransformerSettings
from edgephm.daemon.setup import tracker_for
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.diagnosis.model import Model, load_model
from edgephm.errors import InputError
from edgephm.health.alarms import TEST_LASTS
from edgephm.health.inputs import Relearn, Tick
from edgephm.health.summary import summarise
from edgephm.health.tracker import Saved, Tracker
from edgephm.hub import models, project
from edgephm.hub.data import histories, hub_gateway, readings, states
from edgephm.reading import GASES, Origin, Reading
from edgephm.records.event import Action, Event
from edgephm.records.journal import ActionLine, EventLine, Line
from edgephm.store.packing import pack_values
from edgephm.times import as_datetime

AT_ONCE: Final = 50  # transformers in memory, where a tracker takes over 100 kB


class StoredReading(NamedTuple):
    place: int
    reading: Reading
    is_voided: bool = False


@lru_cache(maxsize=1)
def _model(path: Path | None) -> Model:
    return load_model(path)


@lru_cache(maxsize=256)
def _equipment(asset: bytes, model: Path | None) -> tuple[TransformerSettings, Diagnoser]:
    settings = TransformerSettings.model_validate_json(asset)
    return settings, Diagnoser(_model(model), settings)


def stored_readings(names: dict[int, str], times: Collection[float] = ()) -> dict[int, list[StoredReading]]:
    """The readings of some histories, voided or not, each under the name given: all, or those of some times."""
    query = f"SELECT history_id, place, voided, {readings.READING} FROM hub_reading"
    query += (
        f" WHERE history_id IN ({readings.placeholders(names)})"
        + f" AND time IN ({readings.placeholders(times)})" * bool(times)
    )
    found: dict[int, list[StoredReading]] = defaultdict(list)
    for history, place, voided, *row in readings.fetch(f"{query} ORDER BY place", *names, *times) if names else ():
        found[history].append(StoredReading(place, readings.reading_of(names[history], row), bool(voided)))
    return found


class LabTransformer:
    def __init__(self, editor: "LabEditor", row: models.Transformer, state: models.LabState, history: int) -> None:
        self.name, self.row, self.state, self.history = row.name, row, state, history
        self.stored: list[StoredReading] = []
        self.events: list[Event] = []  # that are new
        self._editor = editor
        self.restore((bytes(state.durable), zlib.decompress(state.learned)) if state.durable else None)

    def restore(self, saved: Saved | None) -> None:
        """Take up its asset, and a tracker's state."""
        own_settings, self.diagnoser = _equipment(msgspec.json.encode(self.state.asset), project.current().model)
        self.settings = self._editor.settings.model_copy(update={"transformers": {self.name: own_settings}})
        self.tracker: Tracker = tracker_for(self.settings, self.name, self.diagnoser, self._editor.epoch, saved)

    def describe(self, asset: dict[str, Any], by: str, now: float) -> None:
        """Its history is judged again, since limits depend on what it is. As on a gateway, that clears no alarm."""
        before, self.state.asset = self.state.asset, asset
        if before == asset:
            return
        self.restore(self.tracker.save())
        if self.stored:
            self.tracker.relearn_everything()
            note = f"Changed the description: {'; '.join(_differences(before, asset))}."
            self.log(Action(action="note", transformer=self.name, by=by, time=as_datetime(round(now, 3)), note=note))

    def file(self, reading: Reading, is_voided: bool = False) -> None:
        """Store a new reading. The tracker is not told."""
        place = self._editor.next_place()
        self.stored.append(StoredReading(place, reading, is_voided))
        self._editor.add(readings.line_of(reading, place, is_voided), self)

    def correct(self, corrected: Sequence[tuple[Reading, bool]]) -> None:
        """Likewise, readings that it may have already, each with whether it is voided."""
        keys = {(reading.time, pack_values(reading.values)) for reading, _ in corrected}
        self.stored = [it for it in self.stored if (it.reading.time, pack_values(it.reading.values)) not in keys]
        for reading, is_voided in corrected:
            self.file(reading, is_voided)

    def log(self, record: Event | Action) -> None:
        line = EventLine if isinstance(record, Event) else ActionLine
        self._editor.add(line(self._editor.next_place(), 0, Raw(msgspec.json.encode(record))), self)
        if isinstance(record, Event):
            self.events.append(record)

    def _history(self) -> list[tuple[int, Reading]]:
        """By judged time."""
        rows = [(place, reading) for place, reading, is_voided in self.stored if not is_voided]
        return sorted(rows, key=lambda row: (row[1].judged_time, row[0]))

    def assess(self, now: float) -> list[models.Outgoing]:
        """Judge whatever is waiting, bring its rows up to date, and return what is to be published."""
        tracker, history = self.tracker, self._history()

        def fetch(origin: Origin, after: float, until: float) -> list[tuple[int, Reading]]:
            return [row for row in history if row[1].origin == origin and after < row[1].judged_time <= until]

        events = tracker.step(Tick(now, 0.0))
        while tracker.has_backlog:
            events += tracker.step(Relearn(now, fetch))
        for event in events:
            self.log(event)
        latest = next((reading for _, reading in reversed(history) if reading.mentions(GASES)), None)
        summary, before, alarms = summarise(tracker, latest, now), states.alarms_of(self.row), tracker.alarms()
        self.row.published, self.row.alarms = (msgspec.json.encode(each).decode() for each in (summary, alarms))
        states.index(self.row, summary)
        self.state.durable, learned = tracker.save()
        self.state.learned = zlib.compress(learned, level=1)
        ends = [alarm.until.timestamp() for alarm in alarms if alarm.until]
        ends += (alarm.since.timestamp() + TEST_LASTS for alarm in alarms if alarm.alarm == "test" and alarm.since)
        self.state.review_at = max(min(ends), now + 1) if ends else None
        is_news = alarms != before or any(alarm.active for alarm in alarms)
        return hub_gateway.messages(summary, alarms if is_news else (), self.events)


class LabEditor:
    """Work on some units, in the open transaction. Nobody else can change any meanwhile."""

    def __init__(self) -> None:
        self.gateway = hub_gateway.locked()
        self.settings = Settings(gateway=self.gateway.name, timezone=project.current().timezone)
        self.epoch = secrets.token_hex(4)
        self._additions = histories.Additions()

    def next_place(self) -> int:
        self.gateway.place += 1
        return self.gateway.place

    def add(self, line: Line, unit: LabTransformer) -> None:
        self._additions.add(line, unit.history)

    def load(self, names: Collection[str]) -> dict[str, LabTransformer]:
        """Those that the hub does not have are begun."""
        gateway = self.gateway
        known = models.LabState.objects.filter(transformer__gateway=gateway, transformer__name__in=names)
        state = {each.transformer.name: each for each in known.select_related("transformer")}
        ids, _ = histories.begun([(gateway.id, name) for name in names])
        stored = stored_readings({ids[gateway.id, name]: name for name in state})
        units = {}
        for name in names:
            row = state[name].transformer if name in state else models.Transformer(gateway=gateway, name=name)
            units[name] = LabTransformer(self, row, state.get(name) or models.LabState(), ids[gateway.id, name])
            units[name].stored = stored[units[name].history]
        return units

    def one(self, name: str) -> LabTransformer:
        if not models.Transformer.objects.filter(gateway=self.gateway, name=histories.as_text(name)).exists():
            raise InputError(f"{name[:64]} is not a laboratory-only transformer")
        return self.load([name])[name]

    def save(self, units: Sequence[LabTransformer], now: float) -> None:
        outgoing = [message for unit in units for message in unit.assess(now)]
        states.save([unit.row for unit in units])
        ids = histories.by_name("hub_transformer", [(self.gateway.id, unit.name) for unit in units], "id")
        for unit in units:
            (unit.state.transformer_id,) = ids[self.gateway.id, unit.name]
        models.LabState.objects.bulk_create(
            [unit.state for unit in units],
            update_conflicts=True,
            unique_fields=["transformer"],
            update_fields=["asset", "durable", "learned", "review_at"],
        )
        self._additions.write()
        models.Outgoing.objects.bulk_create(outgoing)
        self.gateway.save(update_fields=["place"])


@transaction.atomic
def review(now: float) -> None:
    """End the shelves and tests that have run out, of some of the units that have any."""
    editor, due = LabEditor(), models.LabState.objects.filter(review_at__lte=now)
    editor.save(list(editor.load(list(due.values_list("transformer__name", flat=True)[:AT_ONCE])).values()), now)


def asset_of(name: str) -> Asset:
    found = models.LabState.objects.filter(transformer__name=histories.as_text(name)).only("asset").first()
    if not found:
        raise InputError(f"{name[:64]} is not a laboratory-only transformer")
    return Asset.model_validate(found.asset)


@transaction.atomic
def describe(name: str, asset: Asset, by: str, now: float) -> None:
    unit = (editor := LabEditor()).one(name)
    unit.describe(asset.model_dump(mode="json", exclude_defaults=True), by, now)
    editor.save([unit], now)


def _differences(before: dict[str, Any], after: dict[str, Any]) -> Iterable[str]:
    for field in before | after:
        if before.get(field) != after.get(field):
            yield f"{field} from {before.get(field, 'the default')} to {after.get(field, 'the default')}"
