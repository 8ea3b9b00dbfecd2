"""The present state of a gateway: what `status`, the page, the metrics and SCADA all show."""

import math
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from edgephm.reading import OIL_TESTS, Fault
from edgephm.records.diagnosis import Diagnosis
from edgephm.records.event import RANK, Alarm, Severity
from edgephm.records.summary import OUT_OF_SERVICE, OVERDUE, Condition, Summary, worst_named


class Validity(NamedTuple):
    """How far the latest readings vouch for a transformer."""

    blind: str | None = None  # why they say nothing of it
    current_until: float = math.inf

    def why_unknown(self, now: float) -> str | None:
        return OVERDUE if now > self.current_until else self.blind


class Presence(Struct, frozen=True, kw_only=True):
    """Whether a gateway is running, on its retained `status` topic."""

    schema: int = 1
    gateway: str
    online: bool
    version: str
    time: datetime | None = None  # none in the last will, which is written beforehand
    reason: str | None = None  # why it is offline
    transformers: list[str] = []
    heartbeat_seconds: int | None = None  # while it is online, this record is sent again that often, with a new time
    calling: dict[str, str] = {}  # the `event_id` of each unacknowledged warning or critical alarm, by TRANSFORMER/KIND
    commands: bool | None = None  # whether it takes them
    journal: bool = False  # whether it gives a hub its journal


class DeliveryStatus(Struct, frozen=True, kw_only=True):
    """How messages are getting to the broker."""

    flowing: bool  # it is connected, steadily, and takes every topic
    events_waiting: int
    set_aside: dict[str, str]  # the topics that it does not take, and why
    pace: int | None  # messages a second, if it has shown that it has a limit


class TransformerStatus(Struct, frozen=True, kw_only=True):
    name: str
    source: str | None  # where readings come from, in words; None when they are only imported
    latest: Diagnosis | None
    age: float | None  # seconds since the latest reading
    alarms: list[Alarm]  # those whose state is not `normal`
    counters: dict[str, int]  # since the daemon started
    summary: Summary
    operating: dict[str, float] = {}  # load and temperatures as they are now, from the inputs that are working

    @property
    def state(self) -> Condition:
        return self.summary.state

    @property
    def unknown(self) -> str | None:
        """Why the latest reading does not vouch for it."""
        return None if self.summary.unknown == OUT_OF_SERVICE else self.summary.unknown

    @property
    def further(self) -> dict[str, float]:
        """The present load and temperatures, and the latest of each oil test."""
        return self.operating | {name: it.value for name, it in self.summary.values.items() if name in OIL_TESTS}

    @property
    def is_silent(self) -> bool:
        return self.summary.is_silent

    @property
    def is_watched(self) -> bool:
        return not self.unknown

    @property
    def severity(self) -> Severity | None:
        """The worst severity among the active alarms. A test counts, so that it reaches SCADA too."""
        return max((alarm.severity for alarm in self.alarms if alarm.active), key=RANK.__getitem__, default=None)

    @property
    def fault(self) -> Fault | None:
        return headline_fault(self.alarms)


def headline_fault(alarms: Iterable[Alarm]) -> Fault | None:
    """The summary's fault; or where its worst alarm is not about gas, that of a lesser one."""
    named = worst_named(alarms)
    return named.fault if named else None


class GatewayStatus(Struct, frozen=True, kw_only=True):
    schema: int = 1
    gateway: str
    version: str
    model: str
    time: datetime
    uptime: float
    heartbeat: int  # counts the core's ticks, so it stops if the core does
    healthy: bool  # every worker is making progress
    problems: list[str]  # what is degraded, in words
    brokers: dict[str, bool]  # whether `mqtt` and `mqtt_input`, where configured, are connected
    outbox: int
    delivery: DeliveryStatus | None = None  # None without `mqtt`
    counters: dict[str, int]
    alarms: list[Alarm]  # the gateway's own
    transformers: list[TransformerStatus]

    @property
    def every_alarm(self) -> list[Alarm]:
        return [*self.alarms, *(alarm for transformer in self.transformers for alarm in transformer.alarms)]
