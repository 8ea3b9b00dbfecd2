"""Laboratory-only transformers, loaded from the database, assessed and saved."""

import secrets
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import Any, Final, NamedTuple

import msgspec
from django.db import connection, transaction

from edgephm.config.asset import Asset, Nameplate
from edgephm.config.settings import Settings, TransformerSettings
from edgephm.daemon.trackers import tracker_for
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.diagnosis.model import Model, load_model
from edgephm.errors import InputError
from edgephm.health.alarms import TEST_LASTS
from edgephm.health.inputs import Relearn, Tick
from edgephm.health.summary import summarise
from edgephm.health.tracker import Saved, Tracker
from edgephm.hub import models, project
from edgephm.hub.data import histories, hub_gateway, readings, sql, states
from edgephm.reading import Origin, Reading
from edgephm.records.event import Action, Event
from edgephm.store.packing import pack_values
from edgephm.times import as_datetime

AT_ONCE: Final = 400  # transformers to a batch of queries
_REVIEWED_AT_ONCE: Final = 50  # since alarms are not heard meanwhile
_STATE: Final = ("asset", "durable", "learned", "review_at")
_STATES: Final = sql.BulkWriter(models.LabState, ["transformer_id"], _STATE, updated=_STATE)
_NAMEPLATE: Final = frozenset(Nameplate.model_fields)


class StoredReading(NamedTuple):
    place: int
    reading: Reading
    is_voided: bool = False


@lru_cache(maxsize=1)
def _model(path: Path | None) -> Model:
    return load_model(path)


@lru_cache(maxsize=64)
def _shared(traits: bytes, model: Path | None) -> tuple[TransformerSettings, Diagnoser]:
    settings = TransformerSettings.model_validate_json(traits)
    return settings, Diagnoser(_model(model), settings)


def _equipment(asset: dict[str, Any], model: Path | None) -> tuple[TransformerSettings, Diagnoser]:
    """Most of a fleet differ only in their nameplates, on which no limit depends, and so share the rest."""
    traits = {field: value for field, value in asset.items() if field not in _NAMEPLATE}
    settings, diagnoser = _shared(msgspec.json.encode(traits), model)
    nameplate = Nameplate.model_validate({field: asset[field] for field in asset.keys() & _NAMEPLATE})
    diagnoser = copy(diagnoser)
    diagnoser.asset = settings = settings.model_copy(update=vars(nameplate))
    return settings, diagnoser


def stored_readings(names: dict[int, str], times: Collection[float] = ()) -> dict[int, list[StoredReading]]:
    """The readings of some histories, voided or not, each under the name given: all, or those of some times."""
    query = f"SELECT history_id, place, voided, {readings.READING} FROM hub_reading"
    query += f" WHERE history_id IN ({sql.placeholders(names)})"
    # Until PostgreSQL has analysed a table that has just been loaded, it would read all of it for the list alone.
    query += f" AND history_id BETWEEN {min(names, default=0):d} AND {max(names, default=0):d}"
    if times:
        query += f" AND time IN ({sql.placeholders(times)})"
    found: dict[int, list[StoredReading]] = defaultdict(list)
    for history, place, voided, *row in sql.fetch(f"{query} ORDER BY place", *names, *times) if names else ():
        found[history].append(StoredReading(place, readings.reading_of(names[history], row), bool(voided)))
    return found


class LabTransformer:
    def __init__(self, editor: "LabEditor", row: models.Transformer, state: models.LabState, history: int) -> None:
        self.name, self.row, self.state, self.history = row.name, row, state, history
        self.stored: list[StoredReading] = []
        self.events: list[Event] = []  # that are new
        self._editor = editor
        self._tracker: Tracker | None = None  # it takes over 100 kB, so is kept only until it has been assessed

    @property
    def tracker(self) -> Tracker:
        if not self._tracker:
            state, (settings, diagnoser) = self.state, self.configuration()
            saved = (bytes(state.durable), zlib.decompress(state.learned)) if state.durable else None
            self._tracker = tracker_for(settings, self.name, diagnoser, self._editor.epoch, saved)
        return self._tracker

    def configuration(self) -> tuple[Settings, Diagnoser]:
        """As of a gateway that had only this transformer."""
        own, diagnoser = _equipment(self.state.asset, self._editor.model)
        return self._editor.settings.model_copy(update={"transformers": {self.name: own}}), diagnoser

    def keep(self, saved: Saved) -> None:
        """Take a tracker's state for its own."""
        self.state.durable, self.state.learned = saved[0], _compressed(saved[1])
        self._tracker = None

    def describe(self, asset: dict[str, Any], by: str, now: float) -> None:
        """Its history is judged again, since limits depend on what it is. As on a gateway, that clears no alarm."""
        before, self.state.asset = self.state.asset, asset
        if before == asset:
            return
        if self._tracker:
            self.keep(self._tracker.save())
        if self.stored:
            self.tracker.relearn_everything()
            note = f"Changed the description: {'; '.join(_differences(before, asset))}."
            self.log(Action(action="note", transformer=self.name, by=by, time=as_datetime(round(now, 3)), note=note))

    def file(self, reading: Reading) -> None:
        """Store a new reading. The tracker is not told."""
        place = self._editor.next_place()
        self.stored.append(StoredReading(place, reading))
        self._editor.additions.add_new_reading(reading, self.history, place)

    def correct(self, corrected: Sequence[tuple[Reading, bool]]) -> None:
        """Likewise, readings that it may have already, each with whether it is voided."""
        keys = {(reading.time, pack_values(reading.values)) for reading, _ in corrected}
        self.stored = [it for it in self.stored if (it.reading.time, pack_values(it.reading.values)) not in keys]
        for reading, is_voided in corrected:
            place = self._editor.next_place()
            self.stored.append(StoredReading(place, reading, is_voided))
            self._editor.additions.add_correction(reading, self.history, place, is_voided)

    def log(self, record: Event | Action) -> None:
        text = msgspec.json.encode(record).decode()
        self._editor.additions.add_record(record, text, self.history, self._editor.next_place())
        if isinstance(record, Event):
            self.events.append(record)

    def _history(self) -> list[tuple[int, Reading]]:
        """By judged time."""
        rows = [(place, reading) for place, reading, is_voided in self.stored if not is_voided]
        return sorted(rows, key=lambda row: (row[1].judged_time, row[0]))

    def assess(self, now: float) -> None:
        """Judge whatever is waiting, and bring its rows up to date for the editor to save."""
        tracker, history = self.tracker, self._history()

        def fetch(origin: Origin, after: float, until: float) -> list[tuple[int, Reading]]:
            return [row for row in history if row[1].origin == origin and after < row[1].judged_time <= until]

        events = tracker.step(Tick(now, 0.0))
        while tracker.has_backlog:
            events += tracker.step(Relearn(now, fetch))
        for event in events:
            self.log(event)
        latest = next((reading for _, reading in reversed(history) if reading.has_gas), None)
        summary, before, alarms = summarise(tracker, latest, now), states.alarms_of(self.row), tracker.alarms()
        self.row.published, self.row.alarms = (msgspec.json.encode(each).decode() for each in (summary, alarms))
        states.index(self.row, summary)
        self.keep(tracker.save())
        ends = [alarm.until.timestamp() for alarm in alarms if alarm.until]
        ends += (alarm.since.timestamp() + TEST_LASTS for alarm in alarms if alarm.alarm == "test" and alarm.since)
        self.state.review_at = max(min(ends), now + 1) if ends else None
        is_news = alarms != before or any(alarm.active for alarm in alarms)
        self._editor.note_assessed(self, hub_gateway.messages(summary, alarms if is_news else (), self.events))


class LabEditor:
    """Changes laboratory-only transformers, in the open transaction. Nobody else can change any meanwhile."""

    def __init__(self) -> None:
        self.gateway = hub_gateway.locked()
        self.settings = Settings(gateway=self.gateway.name, timezone=project.current().timezone)
        self.epoch = secrets.token_hex(4)
        self.model = project.current().model
        self.additions = histories.Additions()
        self._assessed: list[LabTransformer] = []
        self._outgoing: list[models.Outgoing] = []

    def next_place(self) -> int:
        self.gateway.place += 1
        return self.gateway.place

    def load(
        self, names: Collection[str], stored: Mapping[str, list[StoredReading]] | None = None
    ) -> dict[str, LabTransformer]:
        """Those that the hub does not have are begun. `stored` has their readings, if those have been fetched."""
        gateway = self.gateway.id
        ids, _ = histories.begun([(gateway, name) for name in names])
        if stored is None:
            by_history = stored_readings({ids[gateway, name]: name for name in names})
            stored = {name: by_history[ids[gateway, name]] for name in names}
        rows = histories.by_name("hub_transformer", [(gateway, name) for name in names], "id", "alarms")
        kept = models.LabState.objects.in_bulk([number for number, _ in rows.values()])
        loaded = {}
        for name in names:
            number, alarms = rows.get((gateway, name), (None, "[]"))
            row = models.Transformer(gateway_id=gateway, name=name, alarms=alarms)
            state = kept.get(number) or models.LabState()
            loaded[name] = LabTransformer(self, row, state, ids[gateway, name])
            loaded[name].stored = stored[name]
        return loaded

    def one(self, name: str) -> LabTransformer:
        if not models.Transformer.objects.filter(gateway=self.gateway, name=histories.as_text(name)).exists():
            raise InputError(f"{name[:64]} is not a laboratory-only transformer")
        return self.load([name])[name]

    def note_assessed(self, transformer: LabTransformer, outgoing: list[models.Outgoing]) -> None:
        self._assessed.append(transformer)
        self._outgoing += outgoing

    def save(self) -> None:
        """Write those that have been assessed since the last time."""
        gateway, assessed = self.gateway.id, self._assessed
        states.save(each.row for each in assessed)
        ids = histories.by_name("hub_transformer", [(gateway, each.name) for each in assessed], "id")
        _STATES.upsert([(*ids[gateway, each.name], *_columns_of(each.state)) for each in assessed])
        self.additions.write()
        models.Outgoing.objects.bulk_create(self._outgoing)
        self.gateway.save(update_fields=["place"])
        self._assessed, self._outgoing = [], []


def _compressed(learned: bytes) -> bytes:
    """With a small window, since setting up the usual one takes longer than compressing so little."""
    compressor = zlib.compressobj(level=1, wbits=12, memLevel=5)
    return compressor.compress(learned) + compressor.flush()


def _columns_of(state: models.LabState) -> sql.Row:
    asset = connection.ops.adapt_json_value(state.asset, None)
    return asset, state.durable, state.learned, state.review_at


@transaction.atomic
def review(now: float) -> None:
    """End the shelves and tests that have run out, of some of the transformers that have any."""
    editor, due = LabEditor(), models.LabState.objects.filter(review_at__lte=now)
    for transformer in editor.load(list(due.values_list("transformer__name", flat=True)[:_REVIEWED_AT_ONCE])).values():
        transformer.assess(now)
    editor.save()


def asset_of(name: str) -> Asset:
    found = models.LabState.objects.filter(transformer__name=histories.as_text(name)).only("asset").first()
    if not found:
        raise InputError(f"{name[:64]} is not a laboratory-only transformer")
    return Asset.model_validate(found.asset)


@transaction.atomic
def describe(name: str, asset: Asset, by: str, now: float) -> None:
    transformer = (editor := LabEditor()).one(name)
    transformer.describe(asset.model_dump(mode="json", exclude_defaults=True), by, now)
    transformer.assess(now)
    editor.save()


def _differences(before: dict[str, Any], after: dict[str, Any]) -> Iterable[str]:
    for field in before | after:
        if before.get(field) != after.get(field):
            yield f"{field} from {before.get(field, 'the default')} to {after.get(field, 'the default')}"
