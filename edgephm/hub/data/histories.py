"""Adds to transformers' histories, and joins two that turn out to be one."""

from collections.abc import Collection
from typing import Final

from django.db import connection
from django.db.models import Exists, OuterRef

from edgephm.errors import InputError
from edgephm.fleet.messages import decode
from edgephm.hub import models
from edgephm.hub.data import readings, sql
from edgephm.reading import Reading
from edgephm.records.event import Action, Event
from edgephm.records.journal import ActionLine, EventLine, Line, ReadingLine
from edgephm.times import DAY

_Key = tuple[int, str]  # a gateway's id, and a transformer's name

_LONGEST_ID: Final = 300
_IDENTITIES: Final[dict[type[models.JournalRow], tuple[str, ...]]] = {
    models.Reading: ("time", "digest"),
    models.Event: ("key",),
    models.Action: ("key",),
}
_KEY: Final = ("history_id", "key")
_CORRECTED: Final = ("place", "generation", "record")
_EVENT_COLUMNS: Final = (*_CORRECTED, "time", "alarm", "change", "severity", "fault", "historic")
_EVENTS: Final = sql.BulkWriter(models.Event, _KEY, _EVENT_COLUMNS, _CORRECTED)
_ACTIONS: Final = sql.BulkWriter(models.Action, _KEY, (*_CORRECTED, "time", "action"), _CORRECTED)


def as_text(text: str, longest: int = 500) -> str:
    """Others' words, as a column can hold them."""
    return text[:longest].replace("\0", " ")


class Additions:
    """Gathers readings, events and actions, to write them together."""

    def __init__(self, correcting: bool = True) -> None:
        """Unless `correcting`, what is stored already stays as it is."""
        self._correcting = correcting
        self._readings: list[sql.Row] = []
        self._new_readings: list[sql.Row] = []  # that are known not to be stored
        self._events: list[sql.Row] = []
        self._actions: list[sql.Row] = []

    def add_line(self, line: Line, history: int, generation: int = 0) -> Action | None:
        """Return the line's action, if it has one. Raises InputError for one that is unusable."""
        if isinstance(line, ReadingLine):
            self._readings.append(readings.row_of_line(line, history, generation))
            return None
        content = bytes(line.record)
        record = decode(content, Event) if isinstance(line, EventLine) else decode(content, Action)
        self.add_record(record, _text_of(line), history, line.place, generation)
        return record if isinstance(record, Action) else None

    def add_new_reading(self, reading: Reading, history: int, place: int) -> None:
        self._new_readings.append(readings.row_of(reading, history, place, is_voided=False))

    def add_correction(self, reading: Reading, history: int, place: int, is_voided: bool) -> None:
        self._readings.append(readings.row_of(reading, history, place, is_voided))

    def add_record(self, record: Event | Action, text: str, history: int, place: int, generation: int = 0) -> None:
        """`text` is its JSON, which may have fields that this release does not know."""
        time = record.time.timestamp()
        if isinstance(record, Action):
            key = f"{place} {record.action} {time}"
            self._actions.append((history, key, place, generation, text, time, record.action))
            return
        if record.id != as_text(record.id, _LONGEST_ID):
            raise InputError(f"an event's id has a NUL, or over {_LONGEST_ID} characters")
        about = as_text(record.alarm), record.event, record.severity, record.fault, record.historic
        self._events.append((history, record.id, place, generation, text, time, *about))

    def write(self) -> None:
        readings.store(self._new_readings, are_new=True)
        readings.store(self._readings, self._correcting)
        _EVENTS.upsert(self._events, self._correcting)
        _ACTIONS.upsert(self._actions, self._correcting)
        self._new_readings, self._readings, self._events, self._actions = [], [], [], []


def _text_of(line: EventLine | ActionLine) -> str:
    try:
        return bytes(line.record).decode()
    except UnicodeDecodeError:  # in a field that this release does not know, and so did not read
        raise InputError("a record is not UTF-8") from None


def begun(keys: Collection[_Key]) -> tuple[dict[_Key, int], set[int]]:
    """Return some transformers' histories, and the gateways for which any had to be begun."""
    found = {key: number for key, (number,) in by_name("hub_history", keys, "id").items()}
    new = [models.History(gateway_id=gateway, name=name) for gateway, name in keys if (gateway, name) not in found]
    found |= {(each.gateway_id, each.name): each.id for each in models.History.objects.bulk_create(new)}
    return found, {each.gateway_id for each in new}


def by_name(table: str, keys: Collection[_Key], *columns: str) -> dict[_Key, sql.Row]:
    if not keys:
        return {}
    query = (
        f"SELECT gateway_id, name, {', '.join(columns)} FROM (VALUES {', '.join('(%s, %s)' for _ in keys)}) AS wanted"
        f" JOIN {table} ON gateway_id = column1 AND name = column2"
    )
    return {row[:2]: row[2:] for row in sql.fetch(query, *(part for key in keys for part in key))}


def join(source: int, target: int, generation: int | None = None) -> None:
    """Give one history's records to another, whose own copy of any stands. With no `generation`, that ends it."""
    chosen = {"history_id": source} | ({} if generation is None else {"generation": generation})
    with connection.cursor() as cursor:
        for history in (source, target):
            cursor.execute(
                "INSERT INTO hub_changedday (history_id, day) SELECT DISTINCT %s, CAST(floor(time / %s) AS INTEGER)"
                " FROM hub_reading WHERE history_id = %s ON CONFLICT DO NOTHING",
                (history, DAY, source),
            )
    for table, identity in _IDENTITIES.items():
        rows = table._default_manager
        same = {column: OuterRef(column) for column in identity}
        theirs, ours = rows.filter(**chosen), rows.filter(history_id=target)
        # A copy that the journal has confirmed since is the better one.
        ours.filter(Exists(theirs.filter(**same, generation__gt=OuterRef("generation")))).delete()
        theirs.filter(Exists(ours.filter(**same))).delete()
        theirs.update(history_id=target)
    if generation is None:
        models.Rollup.objects.filter(history_id=source).delete()
        models.ChangedDay.objects.filter(history_id=source).delete()
        models.History.objects.filter(id=source).delete()
