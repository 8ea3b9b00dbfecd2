"""Adds to transformers' histories, and joins two that turn out to be one."""

from collections.abc import Collection, Iterable
from typing import Final

from django.db import connection
from django.db.models import Exists, Model, OuterRef

from edgephm.errors import InputError
from edgephm.fleet.messages import decode
from edgephm.hub import models
from edgephm.hub.data import readings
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


def as_text(text: str, longest: int = 500) -> str:
    """Others' words, as a column can hold them."""
    return text[:longest].replace("\0", " ")


class Additions:
    """Gathers lines of a journal, to write them together."""

    def __init__(self, correcting: bool = True) -> None:
        """Unless `correcting`, what is stored already stays as it is."""
        self._correcting = correcting
        self._readings: list[readings.Row] = []
        self._events: dict[tuple[int, str], models.Event] = {}
        self._actions: dict[tuple[int, str], models.Action] = {}

    def add(self, line: Line, history: int, generation: int = 0) -> Action | None:
        """Return the line's action, if it has one. Raises InputError for one that is unusable."""
        if isinstance(line, ReadingLine):
            self._readings.append(readings.row_of(line, history, generation))
            return None
        if isinstance(line, EventLine):
            self._add_event(line, history, generation)
            return None
        return self._add_action(line, history, generation)

    def _add_event(self, line: EventLine, history: int, generation: int) -> None:
        event = decode(bytes(line.record), Event)
        if event.id != as_text(event.id, _LONGEST_ID):
            raise InputError(f"an event's id has a NUL, or over {_LONGEST_ID} characters")
        self._events[history, event.id] = models.Event(
            history_id=history,
            time=event.time.timestamp(),
            place=line.place,
            generation=generation,
            key=event.id,
            alarm=as_text(event.alarm),
            change=event.event,
            severity=event.severity,
            fault=event.fault,
            historic=event.historic,
            record=_text_of(line),
        )

    def _add_action(self, line: ActionLine, history: int, generation: int) -> Action:
        action = decode(bytes(line.record), Action)
        key = f"{line.place} {action.action} {action.time.timestamp()}"
        self._actions[history, key] = models.Action(
            history_id=history,
            time=action.time.timestamp(),
            place=line.place,
            generation=generation,
            key=key,
            action=action.action,
            record=_text_of(line),
        )
        return action

    def write(self) -> None:
        readings.store(self._readings, self._correcting)
        self._upsert(models.Event, self._events.values())
        self._upsert(models.Action, self._actions.values())
        self._readings, self._events, self._actions = [], {}, {}

    def _upsert(self, table: type[Model], rows: Iterable[Model]) -> None:
        table._default_manager.bulk_create(
            rows,
            ignore_conflicts=not self._correcting,
            update_conflicts=self._correcting,
            unique_fields=["history", "key"],
            update_fields=["place", "generation", "record"],
        )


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


def by_name(table: str, keys: Collection[_Key], *columns: str) -> dict[_Key, readings.Row]:
    if not keys:
        return {}
    query = (
        f"SELECT gateway_id, name, {', '.join(columns)} FROM (VALUES {', '.join('(%s, %s)' for _ in keys)}) AS wanted"
        f" JOIN {table} ON gateway_id = column1 AND name = column2"
    )
    return {row[:2]: row[2:] for row in readings.fetch(query, *(part for key in keys for part in key))}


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
