"""What the broker has told us of the gateways. Messages and the time go in; events that are news come out."""

import re
import secrets
from collections import OrderedDict, defaultdict
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple, TypeVar

import msgspec

from edgephm.errors import InputError
from edgephm.fleet.messages import MISSED_BEATS, as_published, decode, of
from edgephm.records.diagnosis import Diagnosis
from edgephm.records.event import GATEWAY, NAMEPLATE, Alarm, Event, Kind
from edgephm.records.status import Presence
from edgephm.records.summary import Summary, worst_first

MAX_RECORDS = 50_000  # of each sort: gateways, readings, summaries, standing alarms and remembered event ids
# A gateway publishes an alarm's state ahead of its queued events, so the event itself may yet come.
EVENT_WAIT = 5.0
# After a broker restart, gateways and bridges take this long to find it again.
RECONNECT_WAIT = 45.0
_USUAL_BEAT = 60
_ALARM_NAME = re.compile(r"([\w.-]{1,64})/(\w{1,64})")  # it goes into a subscription, so it has no wildcard

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class AlarmKey(NamedTuple):
    gateway: str
    transformer: str
    alarm: str

    @classmethod
    def of(cls, record: Event | Alarm) -> "AlarmKey":
        return cls(record.gateway, record.transformer, record.alarm)


class Outage(msgspec.Struct):
    cause: str
    since: float
    announced: bool = False


class _Beat(NamedTuple):
    stamp: datetime | None  # by the gateway's clock, so it only tells one beat from another
    heard: float
    period: int


class _Row(NamedTuple):
    rank: tuple[object, ...]
    summary: Summary


class Fleet:
    """`now` is monotonic seconds throughout; `date` only stamps the events that are made here."""

    def __init__(self, gateway: str | None, offline_after: float, now: float) -> None:
        self.gateways: dict[str, Presence | None] = {gateway: None} if gateway else {}
        self.readings: dict[tuple[str, str], Diagnosis] = {}
        self.summaries: dict[tuple[str, str], Summary] = {}
        self.alarms: dict[AlarmKey, Alarm] = {}  # those that are not normal
        self.broker_outage: Outage | None = Outage("connecting to the broker", now)
        self._name = gateway or "fleet"
        self._offline_after = offline_after
        self._cut_off: set[str] = set()  # gateways whose bridge is down
        self._unconfirmed: set[str] = set()  # gateways with no status since the broker was lost
        self._beats: dict[str, _Beat] = {}
        self._silent: set[str] = set()  # gateways whose heartbeat is overdue
        self._named: dict[AlarmKey, str] = {}  # alarms that a status says are calling, with their event ids
        self._found_at = now
        self._retains = True
        self._outages: dict[str, Outage] = {}
        self._found_before = False
        self._patient_until = now
        self._seen: OrderedDict[int, None] = OrderedDict()
        self._awaited: dict[AlarmKey, float] = {}
        self._critical: dict[AlarmKey, Event] = {}
        self._rows: dict[tuple[str, ...], _Row] = {}  # as last heard, so that only those with news are ranked again

    def receive(self, topic: str, payload: bytes, now: float) -> Event | None:
        """Take one message; an empty one clears its topic. Raises InputError for one that is unusable."""
        levels = topic.split("/")[1:]
        self._rows.pop(tuple(levels[:2]), None)
        match levels:
            case [gateway, _, "event"] if payload:
                return self._if_new(of(gateway, decode(payload, Event)))
            case [gateway, transformer, "alarm", kind]:
                alarm = of(gateway, decode(payload, Alarm)) if payload else None
                self._set_alarm(AlarmKey(gateway, transformer, kind), alarm, now)
            case [gateway, transformer, "reading"]:
                _set(self.readings, (gateway, transformer), decode(payload, Diagnosis) if payload else None)
            case [gateway, transformer, "summary"]:
                summary = of(gateway, decode(payload, Summary), transformer) if payload else None
                _set(self.summaries, (gateway, transformer), summary)
            case [gateway, "status"] if payload:
                self._set_presence(gateway, decode(payload, Presence), now)
            case [gateway, "bridge"] if payload == b"0":
                _keep(self.gateways, gateway, self.gateways.get(gateway))
                self._cut_off.add(gateway)
            case [gateway, "bridge"]:
                self._cut_off.discard(gateway)
            case [gateway, "status"]:
                self.gateways.pop(gateway, None)
                self._beats.pop(gateway, None)
        return None

    def _set_presence(self, gateway: str, presence: Presence, now: float) -> None:
        _keep(self.gateways, gateway, presence)
        self._unconfirmed.discard(gateway)
        for name, event_id in presence.calling.items():
            if parts := _ALARM_NAME.fullmatch(name):
                _keep(self._named, AlarmKey(gateway, *parts.groups()), event_id)
        last = self._beats.get(gateway)
        if not presence.heartbeat_seconds:
            self._beats.pop(gateway, None)
        elif last and last.stamp == presence.time:  # the retained copy once more
            return
        else:
            self._beats[gateway] = _Beat(presence.time, now, presence.heartbeat_seconds)
        self._silent.discard(gateway)

    def take_unheard(self, most: int) -> list[AlarmKey]:
        """Alarms that are said to be calling, but whose state has not come: some brokers give a wildcard none."""
        unheard: list[AlarmKey] = []
        while self._named and len(unheard) < most:
            key, event_id = self._named.popitem()
            if key not in self.alarms or self.alarms[key].event_id != event_id:
                unheard.append(key)
        return unheard

    def broker_lost(self, cause: str, now: float) -> None:
        self.broker_outage = self.broker_outage or Outage(cause, now)
        self.broker_outage.cause = cause
        self._unconfirmed = set(self.gateways)

    def broker_found(self, now: float, date: datetime, retains: bool = True) -> Event | None:
        """A gateway that died meanwhile left no will, so each must be heard from afresh.

        Some may have been already: MQTT lets a broker send retained messages ahead of its answer to the subscription.
        """
        outage, self.broker_outage = self.broker_outage, None
        self.gateways |= dict.fromkeys(self._unconfirmed & self.gateways.keys())
        self._patient_until = now + RECONNECT_WAIT if self._found_before else now
        self._found_before, self._found_at, self._retains = True, now, retains
        return (
            _recovery(self._name, "stale", "The broker can be reached again", date)
            if outage and outage.announced
            else None
        )

    def why_offline(self, gateway: str) -> str | None:
        presence = self.gateways[gateway]
        if gateway in self._cut_off:
            return "its bridge to this broker is down"
        if presence is None:
            return "the broker has no word of it"
        if not presence.online:
            return presence.reason or "it gave no reason"
        return "its heartbeat has stopped" if gateway in self._silent else None

    def worst_first(self, date: datetime) -> list[Summary]:
        """Every transformer, and each gateway that is in trouble. Those of a gateway that is away are unknown."""
        alarms: dict[tuple[str, str], list[Alarm]] = defaultdict(list)
        for (gateway, transformer, _), alarm in self.alarms.items():
            alarms[gateway, transformer].append(alarm)
        offline = {gateway: cause for gateway in self.gateways if (cause := self.why_offline(gateway))}
        rows = {*alarms, *self.readings, *self.summaries, *((gateway, GATEWAY) for gateway in offline)}
        rows |= {(gateway, name) for gateway, seen in self.gateways.items() if seen for name in seen.transformers}
        self._rows = {key: self._rows.get(key) or self._row(*key, alarms[key], date) for key in rows}
        shown, now = [], date.timestamp()
        for (gateway, name), row in self._rows.items():
            summary = row.summary.at(now)
            if name == GATEWAY and gateway in offline:
                state = "critical" if summary.state == "critical" else "warning"
                summary = msgspec.structs.replace(summary, state=state, reason=f"OFFLINE: {offline[gateway]}")
            elif gateway in offline or self.broker_outage:
                summary = summary.unseen("its gateway is offline" if gateway in offline else "the broker is away")
            shown.append(row if summary is row.summary else _Row(worst_first(summary), summary))
        return [row.summary for row in sorted(shown, key=attrgetter("rank"))]

    def _row(self, gateway: str, name: str, alarms: list[Alarm], date: datetime) -> _Row:
        published, latest = self.summaries.get((gateway, name)), self.readings.get((gateway, name))
        summary = as_published(gateway, name, published, alarms, latest, date)
        return _Row(worst_first(summary), summary)

    def tick(self, now: float, date: datetime) -> list[Event]:
        """Return what the passing of time has made news: missed alarms, and outages that have lasted."""
        events = self._missed_alarms(now, date)
        if not (outage := self.broker_outage):
            return events + self._outage_events(now, date)
        if not outage.announced and now - outage.since >= self._offline_after + RECONNECT_WAIT:
            outage.announced = True
            events.append(_failure(self._name, "stale", f"No alarm can arrive: {outage.cause}", date))
        return events

    def unanswered(self, date: datetime) -> dict[AlarmKey, Event]:
        """The critical alarms that have been news, and that nobody has acknowledged."""
        told = ((key, alarm) for key, alarm in self.alarms.items() if key not in self._awaited)
        calls = {key: _as_event(alarm, date) for key, alarm in told if _needs_reminders(alarm)}
        return calls | {key: _up_to_date(call, self.alarms.get(key)) for key, call in self._critical.items()}

    def _if_new(self, event: Event) -> Event | None:
        identity = hash((event.gateway, event.id))
        if identity in self._seen:
            return None
        self._seen[identity] = None
        if len(self._seen) > MAX_RECORDS:
            self._seen.popitem(last=False)
        if event.severity != "critical" or event.event in ("acknowledged", "cleared", "shelved"):
            self._critical.pop(AlarmKey.of(event), None)
        elif event.annunciates and len(self._critical) < MAX_RECORDS:
            self._critical[AlarmKey.of(event)] = event
        return event

    def _set_alarm(self, key: AlarmKey, alarm: Alarm | None, now: float) -> None:
        before = self.alarms.get(key)
        _set(self.alarms, key, alarm if alarm and alarm.state != "normal" else None)
        if not alarm or not _needs_reminders(alarm):
            self._critical.pop(key, None)
        if not alarm or alarm.state not in ("unacknowledged", "returned"):
            self._awaited.pop(key, None)
        elif not before or before.event_id != alarm.event_id:
            self._awaited[key] = now + EVENT_WAIT

    def _missed_alarms(self, now: float, date: datetime) -> list[Event]:
        due = [key for key, deadline in self._awaited.items() if deadline <= now]
        events = []
        for key in due:
            del self._awaited[key]
            if event := self._if_new(_as_event(self.alarms[key], date)):
                events.append(event)
            if not self.alarms[key].active:  # told as `raised`, and no `cleared` will follow to end its reminders
                self._critical.pop(key, None)
        return events

    def _outage_events(self, now: float, date: datetime) -> list[Event]:
        events = []
        self._silent = {name for name, beat in self._beats.items() if now >= beat.heard + MISSED_BEATS * beat.period}
        causes = {gateway: cause for gateway in self.gateways if (cause := self.why_offline(gateway))}
        for gateway in self._outages.keys() - causes.keys():
            if self._outages.pop(gateway).announced and gateway in self.gateways:
                events.append(_recovery(gateway, "link", f"Gateway {gateway} is online again", date))
        for gateway, cause in causes.items():
            outage = self._outages.setdefault(gateway, Outage(cause, now))
            if not outage.announced and now >= max(outage.since + self._offline_after, self._patience(gateway)):
                outage.announced = True
                events.append(_failure(gateway, "link", f"Gateway {gateway} is offline: {cause}", date))
        return events

    def _patience(self, gateway: str) -> float:
        """Where the broker has given no retained status, a live gateway is known only by its next heartbeat."""
        beat = self._beats.get(gateway)
        if self.gateways[gateway] or (self._retains and not beat):
            return self._patient_until
        return max(self._patient_until, self._found_at + 1.5 * (beat.period if beat else _USUAL_BEAT))


def _keep(records: dict[_Key, _Value], key: _Key, value: _Value) -> None:
    if key not in records and len(records) >= MAX_RECORDS:
        raise InputError(f"there are already {MAX_RECORDS} of its sort; watch fewer gateways")
    records[key] = value


def _set(records: dict[_Key, _Value], key: _Key, value: _Value | None) -> None:
    if value is None:
        records.pop(key, None)
    else:
        _keep(records, key, value)


def _needs_reminders(alarm: Alarm) -> bool:
    return alarm.state == "unacknowledged" and alarm.severity == "critical"


def _as_event(alarm: Alarm, date: datetime) -> Event:
    """Rebuild, from an alarm's state, the event that an acknowledgement must name."""
    return Event(
        id=alarm.event_id or "-".join(AlarmKey.of(alarm)),
        gateway=alarm.gateway,
        transformer=alarm.transformer,
        time=alarm.since or date,
        alarm=alarm.alarm,
        event="raised",
        severity=alarm.severity or "advisory",
        fault=alarm.fault,
        fault_words=alarm.fault_words,
        message=alarm.message if alarm.active else f"Since cleared, but never acknowledged: {alarm.message}",
        advice=alarm.advice,
        measured=alarm.measured,
        **{field: getattr(alarm, field) for field in NAMEPLATE},
    )


def _up_to_date(call: Event, alarm: Alarm | None) -> Event:
    """A reminder gives the present figures."""
    if not alarm or alarm.event_id != call.id:
        return call
    return msgspec.structs.replace(
        call,
        fault=alarm.fault,
        fault_words=alarm.fault_words,
        message=alarm.message,
        advice=alarm.advice,
        measured=alarm.measured,
    )


def _failure(gateway: str, kind: Kind, message: str, date: datetime) -> Event:
    """A gateway never raises `link` or `stale` about itself, so these cannot be taken for its own alarms."""
    return Event(
        id=f"{gateway}-watch-{secrets.token_hex(6)}",
        gateway=gateway,
        transformer=GATEWAY,
        time=date,
        alarm=kind,
        event="raised",
        severity="warning",
        message=message,
        advice="A fault would go unreported. Check the power, the network, the broker and the edgephm service.",
    )


def _recovery(gateway: str, kind: Kind, message: str, date: datetime) -> Event:
    return msgspec.structs.replace(_failure(gateway, kind, message, date), event="cleared", advice="")
