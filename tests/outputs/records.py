"""Records for tests of what shows them."""

from datetime import UTC, datetime

from edgephm.records.diagnosis import Diagnosis
from edgephm.records.event import Alarm, Event
from edgephm.records.status import DeliveryStatus, GatewayStatus, Presence, TransformerStatus
from edgephm.records.summary import Summary

DATE = datetime(2026, 3, 1, 8, tzinfo=UTC)
GASES = {"h2": 310.5, "ch4": 95.0, "c2h6": 0.0, "c2h4": None, "c2h2": 180.0, "water": 7.0, "oil_temp": -4.5}


def diagnosis(**fields):
    defaults = {"transformer": "T1", "time": DATE, "gases": GASES, "status": 3, "fault": "D2", "methods": {}}
    return Diagnosis(**defaults | {"candidates": None, "probabilities": None, "notes": []} | fields)


def alarm(kind="gassing", severity="critical", **fields):
    defaults = {"gateway": "north", "transformer": "T1", "active": True, "state": "unacknowledged", "since": DATE}
    return Alarm(alarm=kind, severity=severity, **defaults | {"event_id": "e1", "message": "C2H2 up"} | fields)


def event(id="e1", **fields):
    defaults = {"gateway": "north", "transformer": "T1", "time": DATE, "alarm": "gassing", "event": "raised"}
    return Event(id=id, **defaults | {"severity": "critical", "message": "C2H2 up", "advice": "Sample it."} | fields)


def presence(online=True, gateway="north", **fields):
    return Presence(gateway=gateway, online=online, version="1", reason=None if online else "connection lost", **fields)


def summary(name="T1", *alarms, unknown=None, **fields):
    defaults = {"gateway": "north", "time": DATE, "latest": diagnosis()}
    return Summary(transformer=name, alarms=list(alarms), **defaults | fields).judged(unknown)


def transformer(name="T1", *alarms, unknown=None, **fields):
    defaults = {"source": "a monitor", "latest": diagnosis(), "age": 300.0, "counters": {"readings": 12}}
    fields = defaults | fields
    whole = summary(name, *alarms, unknown=unknown, latest=fields["latest"], source=fields["source"])
    return TransformerStatus(name=name, alarms=list(alarms), **{"summary": whole} | fields)


def gateway(*transformers, **fields):
    defaults = {"gateway": "north", "version": "1", "model": "abc", "time": DATE, "uptime": 9.0, "heartbeat": 41}
    defaults |= {"healthy": True, "problems": [], "brokers": {"mqtt": True}, "outbox": 0, "alarms": []}
    return GatewayStatus(transformers=list(transformers), **defaults | {"counters": {"shed": 0}} | fields)


def delivery(**set_aside):
    return DeliveryStatus(flowing=not set_aside, events_waiting=len(set_aside), set_aside=set_aside, pace=None)
